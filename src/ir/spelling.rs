//! How SPIR-V spells the IR's ops and numbers, for the reader, the writer and specialization constants.

use super::{Decls, Function, InstData, Op, Scalar, Spelling, spv};
use std::sync::LazyLock;

/// The op table, indexed by core opcode and by `GLSL.std.450` number.
static SPELLED: LazyLock<[[Option<Op>; 256]; 2]> = LazyLock::new(|| {
    let [mut core, mut glsl] = [[None; 256]; 2];
    for &op in Op::ALL {
        match op.spelling() {
            Spelling::Core(opcode) => core[opcode as usize] = Some(op),
            Spelling::Logic(int, logical) => (core[int as usize], core[logical as usize]) = (Some(op), Some(op)),
            Spelling::Glsl(number) => glsl[number as usize] = Some(op),
            Spelling::Special | Spelling::Machine => {}
        }
    }
    [core, glsl]
});

pub fn core_op(opcode: spv::Op) -> Option<Op> {
    SPELLED[0].get(opcode as usize).copied().flatten()
}

/// The comparison that a greater-than one is, with its operands swapped.
pub fn mirrored(opcode: spv::Op) -> Option<Op> {
    use spv::Op::*;
    Some(match opcode {
        UGreaterThan => Op::ULt,
        UGreaterThanEqual => Op::ULe,
        SGreaterThan => Op::SLt,
        SGreaterThanEqual => Op::SLe,
        FOrdGreaterThan => Op::FLt,
        FOrdGreaterThanEqual => Op::FLe,
        FUnordGreaterThan => Op::FULt,
        FUnordGreaterThanEqual => Op::FULe,
        _ => return None,
    })
}

/// The op for an instruction of `GLSL.std.450`.
pub fn glsl_op(number: u32) -> Option<Op> {
    SPELLED[1].get(number as usize).copied().flatten()
}

/// The one or two words of a number. A narrow signed integer is sign-extended.
pub fn literal(scalar: Scalar, signed: bool, bits: u64) -> impl Iterator<Item = u32> {
    let bits = if signed { scalar.signed(bits) as u64 } else { bits };
    [bits as u32, (bits >> 32) as u32].into_iter().take(if scalar.bits == 64 { 2 } else { 1 })
}

/// The op for a dot product of packed bytes.
pub fn dot_op(opcode: spv::Op) -> Option<Op> {
    match opcode {
        spv::Op::SDot => Some(Op::SDot),
        spv::Op::UDot => Some(Op::UDot),
        spv::Op::SUDot => Some(Op::SUDot),
        _ => None,
    }
}

impl Decls {
    /// The op that a `raw` instruction of `GLSL.std.450` stands for. It stays raw if it has unusual decorations, or
    /// comes from a file that is older than the op.
    pub fn spelled_op(&self, function: &Function, data: &InstData) -> Option<Op> {
        let (set, number) = self.template(data)?.extended()?;
        let op = glsl_op(number).filter(|_| self.import_name(set) == Some(Decls::GLSL))?;
        let args: Vec<_> =
            data.args.iter().map(|&arg| self.shape(function.type_of(self, arg))).collect::<Option<_>>()?;
        op.signature().admits(&args, 0, self.shape(data.ty)?).then_some(op)
    }
}
