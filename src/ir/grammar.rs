//! The part of SPIR-V's grammar that is newer than rspirv's. To carry a new instruction, add a row to [`ROWS`].
//!
//! A row also replaces rspirv's entry for an instruction that has gained operands. Capabilities, decorations,
//! execution modes and float encodings need no row, since they are carried as numbers.

use super::Effect;
use rspirv::grammar::OperandKind::{self, *};
use rspirv::grammar::{LogicalOperand, OperandQuantifier};

/// Opcodes from here on belong to extensions.
pub const FIRST_EXTENSION_OPCODE: u32 = 4096;

/// Where an instruction stands, and what the optimizer may do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// A constant, declared outside the functions. Its value is not looked at.
    Constant,
    /// It is read as `OpUndef`, which allows fewer behaviours.
    Undefined,
    /// An instruction inside a block.
    Inst(Effect),
    /// It ends the invocation. In the IR it is the last instruction of a block that ends in `unreachable`.
    Exit,
}

/// The grammar of one instruction.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Row {
    /// Without the `Op`.
    pub name: &'static str,
    pub number: u32,
    pub role: Role,
    pub operands: &'static [LogicalOperand],
}

const fn one(kind: OperandKind) -> LogicalOperand {
    LogicalOperand { kind, quantifier: OperandQuantifier::One }
}

const fn optional(kind: OperandKind) -> LogicalOperand {
    LogicalOperand { kind, quantifier: OperandQuantifier::ZeroOrOne }
}

const TYPE: LogicalOperand = one(IdResultType);
const RESULT: LogicalOperand = one(IdResult);
const ID: LogicalOperand = one(IdRef);
const LITERALS: LogicalOperand = LogicalOperand { kind: LiteralInteger, quantifier: OperandQuantifier::ZeroOrMore };

const PURE: Role = Role::Inst(Effect::Pure);
const PINNED: Role = Role::Inst(Effect::Pinned);
/// The safe choice for an instruction inside a block.
const EFFECTFUL: Role = Role::Inst(Effect::Effectful);

const fn row(name: &'static str, number: u32, role: Role, operands: &'static [LogicalOperand]) -> Row {
    Row { name, number, role, operands }
}

/// As of SPIRV-Tools 2026.4.
pub static ROWS: &[Row] = &[
    row("BitcastExtractEXT", 4195, PINNED, &[TYPE, RESULT, ID, ID]),
    row("ImageGatherQCOM", 4545, EFFECTFUL, &[TYPE, RESULT, ID, ID, ID, ID, optional(ImageOperands)]),
    row("AbortKHR", 5121, Role::Exit, &[ID, ID]),
    row("ConstantDataKHR", 5147, Role::Constant, &[TYPE, RESULT, LITERALS]),
    row("SpecConstantDataKHR", 5148, Role::Constant, &[TYPE, RESULT, LITERALS]),
    row("PoisonKHR", 5158, Role::Undefined, &[TYPE, RESULT]),
    row("FreezeKHR", 5159, PINNED, &[TYPE, RESULT, ID]),
    row("HitObjectRecordFromQueryEXT", 5304, EFFECTFUL, &[ID, ID, ID, ID, optional(IdRef)]),
    row("CooperativeMatrixGetCoordinateEXT", 5363, EFFECTFUL, &[TYPE, RESULT, ID, ID]),
    row("PredicatedLoadINTEL", 6258, EFFECTFUL, &[TYPE, RESULT, ID, ID, ID, optional(MemoryAccess)]),
    row("PredicatedStoreINTEL", 6259, EFFECTFUL, &[ID, ID, ID, optional(MemoryAccess)]),
    row("FDot2MixAcc32VALVE", 6916, PURE, &[TYPE, RESULT, ID, ID, ID]),
    row("FDot2MixAcc16VALVE", 6917, PURE, &[TYPE, RESULT, ID, ID, ID]),
    row("FDot4MixAcc32VALVE", 6918, PURE, &[TYPE, RESULT, ID, ID, ID]),
];

/// New bits of masks, and the operands that each calls for.
pub static MASK_BITS: &[(OperandKind, u32, &[LogicalOperand])] = &[
    // `DecodeVectorFunc`
    (TensorAddressingOperands, 0x4, &[ID]),
];

impl Row {
    pub fn numbered(number: u32) -> Option<&'static Row> {
        // Most instructions are from the core, and need no search.
        (number >= FIRST_EXTENSION_OPCODE).then(|| ROWS.iter().find(|row| row.number == number))?
    }
}
