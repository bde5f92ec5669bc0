//! Reads a value given for a specialization constant or a WGSL override, in the spellings that `spirv-opt` takes.

use crate::ir::literal::parse_scalar;
use crate::ir::{Kind, Scalar};

/// The bits of `text` as a value of this type, if it is one.
pub fn parse(scalar: Scalar, signed: bool, text: &str) -> Option<u64> {
    let (negative, magnitude) = match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    };
    if magnitude.contains(['+', '-']) && !scalar.is_float() || magnitude.starts_with(['+', '-']) {
        return None;
    }
    let hexadecimal = magnitude.strip_prefix("0x").or(magnitude.strip_prefix("0X"));
    match (scalar.kind, hexadecimal) {
        (Kind::Bool, _) => match text {
            "true" | "1" => Some(1),
            "false" | "0" => Some(0),
            _ => None,
        },
        (Kind::Float, None) => parse_scalar(scalar, text),
        (Kind::Float, Some(digits)) if digits.contains(['p', 'P']) => {
            hexadecimal_float(scalar, digits).map(|bits| if negative { bits | scalar.sign_bit() } else { bits })
        }
        // Hexadecimal with no minus sign gives the bits, of a float or a signed integer too.
        (_, Some(digits)) if !negative => u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= scalar.mask()),
        (Kind::Float, Some(_)) => None,
        (Kind::Int, _) => {
            let radix = if magnitude.starts_with('0') { 8 } else { 10 };
            let (digits, radix) = hexadecimal.map_or((magnitude, radix), |digits| (digits, 16));
            let largest = match (signed, negative) {
                (true, true) => scalar.sign_bit(),
                (true, false) => scalar.sign_bit() - 1,
                (false, true) => 0,
                (false, false) => scalar.mask(),
            };
            let number = u64::from_str_radix(digits, radix).ok().filter(|&number| number <= largest)?;
            Some(if negative { number.wrapping_neg() & scalar.mask() } else { number })
        }
    }
}

/// The bits of a float such as `1.8p+3`, whose sign and `0x` have been removed.
fn hexadecimal_float(scalar: Scalar, text: &str) -> Option<u64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let significand = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(i32::try_from(4 * fraction.len()).ok()?)?;
    let scaled = |exponent| scalar.encode(libm::scalbn(significand as f64, exponent));
    let is_finite = |&bits: &u64| scalar.decode(bits).is_finite();
    // `spirv-dis` prints infinity and NaN as if their exponent were an ordinary one, one above the largest.
    let exponent_step = scalar.encode(2.0) - scalar.encode(1.0);
    let special = || Some(scaled(exponent - 1)).filter(is_finite).map(|half| half + exponent_step);
    Some(scaled(exponent)).filter(is_finite).or_else(special)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_are_spelled_as_in_c() {
        let read = |signed, texts: &str| -> Vec<_> {
            texts.split(' ').map(|text| parse(Scalar::int(16), signed, text)).collect()
        };
        for signed in [false, true] {
            assert_eq!(read(signed, "010 0X10 0x10 -0 +5 +0xf 0 0xffff"), [8, 16, 16, 0, 5, 15, 0, 0xffff].map(Some));
            assert_eq!(read(signed, "08 0x 0x+1 +-1 --1 1.0 0x10000 65536 -32769 1u"), [None; 10]);
        }
        assert_eq!(read(true, "-010 -0X10 -32768 32768"), [Some(0xfff8), Some(0xfff0), Some(0x8000), None]);
        assert_eq!(read(false, "-1 -0x1 65535"), [None, None, Some(0xffff)]);
    }

    #[test]
    fn floats_are_spelled_as_in_c_or_as_spirv_dis_prints_them() {
        for (bits, text, expected) in [
            (32, "010", Some(0x4120_0000)),
            (32, "-0", Some(0x8000_0000)),
            (32, "+.5", Some(0x3f00_0000)),
            (32, "1E+2", Some(0x42c8_0000)),
            (32, "0X1P3", Some(0x4100_0000)),
            (32, "-0x.8p1", Some(0xbf80_0000)),
            (32, "0x1p-149", Some(1)),
            (32, "0x1p+128", Some(0x7f80_0000)),
            (32, "0x1.8p+128", Some(0x7fc0_0000)),
            (16, "-0x1p+16", Some(0xfc00)),
            (64, "0x1p+1024", Some(0x7ff0 << 48)),
            (32, "0X3F800000", Some(0x3f80_0000)),
            (32, "0x1p129", None),
            (32, "-0x10", None),
            (32, "1e39", None),
        ] {
            assert_eq!(parse(Scalar::float(bits), false, text), expected, "{text}");
        }
    }
}
