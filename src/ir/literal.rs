//! How numbers, numeric types and SPIR-V's names are spelled, in both directions.

use super::{Decls, Kind, Raw, Scalar, Shape, spv};
use crate::support::hash::HashMap;
use rspirv::grammar::{self, ExtendedInstruction};
use std::sync::LazyLock;

/// Unsigned numbers above this are more often masks than counts, and are printed in hexadecimal.
const LARGEST_DECIMAL: u64 = 0xffff;

/// A lane's bits as a literal. A float in hexadecimal is its bits, which is how a NaN keeps its payload.
pub fn print_scalar(scalar: Scalar, signed: bool, bits: u64) -> String {
    match scalar.kind {
        Kind::Bool => (bits != 0).to_string(),
        Kind::Int if signed => scalar.signed(bits).to_string(),
        Kind::Int if bits <= LARGEST_DECIMAL => bits.to_string(),
        Kind::Float if bits == scalar.encode(f64::NAN) => "nan".into(),
        Kind::Float if !scalar.decode(bits).is_nan() => print_float(scalar, bits),
        _ => format!("{bits:#x}"),
    }
}

/// The shortest decimal that reads back as `bits`.
fn print_float(scalar: Scalar, bits: u64) -> String {
    let value = scalar.decode(bits);
    match scalar.bits {
        16 => {
            let mut roundings = (0..5).filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok());
            format!("{:?}", roundings.find(|&short| scalar.encode(short) == bits).unwrap_or(value))
        }
        32 => format!("{:?}", value as f32),
        _ => format!("{value:?}"),
    }
}

/// The bits of a literal, if it fits. An integer may be written signed or unsigned.
pub fn parse_scalar(scalar: Scalar, text: &str) -> Option<u64> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let hexadecimal = digits.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16).ok());
    match (scalar.kind, hexadecimal) {
        (Kind::Bool, _) => text.parse::<bool>().ok().map(u64::from),
        (Kind::Float, None) => {
            let value = if scalar.bits == 32 { text.parse::<f32>().ok()?.into() } else { text.parse::<f64>().ok()? };
            let overflows = scalar.decode(scalar.encode(value)).is_infinite() && digits != "inf";
            (!overflows).then(|| scalar.encode(value))
        }
        (Kind::Int, magnitude) if negative => {
            let magnitude = magnitude.unwrap_or_else(|| digits.parse().ok())?;
            (magnitude <= scalar.sign_bit()).then(|| magnitude.wrapping_neg() & scalar.mask())
        }
        (_, bits) => bits.unwrap_or_else(|| digits.parse().ok()).filter(|&bits| !negative && bits <= scalar.mask()),
    }
}

/// The type of a literal that nothing else gives one: `bool`, `i32` or `f32`.
pub fn default_scalar(text: &str) -> Scalar {
    let digits = text.trim_start_matches('-');
    match digits {
        "true" | "false" => Scalar::BOOL,
        _ if digits.starts_with("0x") || digits.bytes().all(|byte| byte.is_ascii_digit()) => Scalar::I32,
        _ => Scalar::F32,
    }
}

/// The shape and signedness that a name such as `u32x2` stands for.
pub fn parse_shape(name: &str) -> Option<(Shape, bool)> {
    let mut parts = name.split('x');
    let (letter, bits) = parts.next()?.split_at_checked(1)?;
    let scalar = match (letter, bits) {
        ("b", "ool") => Scalar::BOOL,
        ("i" | "u", "8" | "16" | "32" | "64") => Scalar::int(bits.parse().ok()?),
        ("f", "16" | "32" | "64") => Scalar::float(bits.parse().ok()?),
        _ => return None,
    };
    let mut count = || parts.next().map_or(Some(1), |count| count.parse().ok().filter(|count| (2..=4).contains(count)));
    let shape = Shape { scalar, rows: count()?, columns: count()? };
    (parts.next().is_none() && (scalar.is_float() || !shape.is_matrix())).then_some((shape, letter == "i"))
}

/// The instruction with a name such as `OpImageFetch`, as yet without operands.
pub fn parse_instruction(name: &str) -> Option<Raw> {
    static NUMBERS: LazyLock<HashMap<String, u32>> = LazyLock::new(|| {
        let known =
            grammar::INSTRUCTION_TABLE.iter().map(|entry| (format!("Op{:?}", entry.opcode), entry.opcode as u32));
        known.chain(super::grammar::ROWS.iter().map(|row| (format!("Op{}", row.name), row.number))).collect()
    });
    Raw::numbered(*NUMBERS.get(name)?)
}

/// The opcode with such a name, if rspirv knows it.
pub fn parse_opcode(name: &str) -> Option<spv::Op> {
    spv::Op::from_u32(parse_instruction(name)?.number())
}

/// The number and name of each instruction of an extended set. Those of other sets are written as numbers.
pub fn extended_names(set: &str) -> impl Iterator<Item = (u32, &'static str)> + use<> {
    let table = match set {
        Decls::GLSL => Some(&grammar::GLSL_STD_450_INSTRUCTION_TABLE),
        "NonSemantic.Shader.DebugInfo.100" => Some(&grammar::NONSEMANTIC_SHADER_DEBUGINFO_100_INSTRUCTION_TABLE),
        Decls::OPENCL_DEBUG_INFO => Some(&grammar::OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE),
        _ => None,
    };
    let entry = |entry: &'static ExtendedInstruction<'static>| (entry.opcode.into(), entry.opname);
    table.into_iter().flat_map(|table| table.iter()).map(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_reads_back() {
        let half = Scalar::float(16);
        for bits in 0..=0xffff {
            assert_eq!(parse_scalar(half, &print_scalar(half, false, bits)), Some(bits));
        }
    }

    #[test]
    fn wider_numbers_read_back() {
        for scalar in [Scalar::F32, Scalar::float(64), Scalar::int(8), Scalar::I32, Scalar::int(64)] {
            let scattered = (0..2000u64).map(|step| step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            for bits in scattered.chain([1, scalar.sign_bit(), u64::MAX]).map(|bits| bits & scalar.mask()) {
                for signed in [false, true] {
                    assert_eq!(parse_scalar(scalar, &print_scalar(scalar, signed, bits)), Some(bits));
                }
            }
        }
    }

    #[test]
    fn numbers_that_do_not_fit_are_refused() {
        for (scalar, text) in [(Scalar::int(8), "256"), (Scalar::int(8), "-129"), (Scalar::I32, "1.5")] {
            assert_eq!(parse_scalar(scalar, text), None, "{text}");
        }
        for (scalar, text) in [(Scalar::F32, "1e39"), (Scalar::float(16), "0x10000"), (Scalar::BOOL, "1")] {
            assert_eq!(parse_scalar(scalar, text), None, "{text}");
        }
    }
}
