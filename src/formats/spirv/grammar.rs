//! Which words of an unmodelled instruction are ids, so that it can be carried along and renumbered.

use super::binary::{Instruction, unsupported};
use crate::ir::spv;
use crate::support::error::Error;
use rspirv::dr;
use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OperandKind as Kind, OperandQuantifier};

/// Opcodes from here on belong to extensions.
pub const FIRST_EXTENSION_OPCODE: u32 = 4096;

pub enum Word {
    Id(u32),
    Literal(u32),
    Text(String),
}

fn grammar(opcode: spv::Op) -> &'static [LogicalOperand] {
    INSTRUCTION_TABLE.lookup_opcode(opcode as u32).map_or(&[], |entry| entry.operands)
}

/// Whether the instruction starts with a result type, and whether it has a result.
pub fn results(opcode: spv::Op) -> (bool, bool) {
    let has = |kind| grammar(opcode).iter().take(2).any(|operand| operand.kind == kind);
    (has(Kind::IdResultType), has(Kind::IdResult))
}

/// The operands of an instruction whose result type and result have been taken.
pub fn operands(mut inst: Instruction) -> Result<Vec<Word>, Error> {
    let mut words = Vec::with_capacity(inst.rest.len());
    take_all(grammar(inst.opcode), &mut inst, &mut words)?;
    // Extensions are revised, and their instructions gain operands.
    if !inst.rest.is_empty() && inst.opcode as u32 >= FIRST_EXTENSION_OPCODE {
        let (opcode, at) = (inst.opcode, inst.at);
        return Err(unsupported(format!("Op{opcode:?} at word {at} has more operands than this build's grammar")));
    }
    inst.finish()?;
    Ok(words)
}

fn take_all(expected: &[LogicalOperand], inst: &mut Instruction, words: &mut Vec<Word>) -> Result<(), Error> {
    for operand in expected.iter().filter(|operand| !matches!(operand.kind, Kind::IdResultType | Kind::IdResult)) {
        match operand.quantifier {
            OperandQuantifier::ZeroOrOne if inst.rest.is_empty() => {}
            OperandQuantifier::One | OperandQuantifier::ZeroOrOne => take(operand.kind, inst, words)?,
            OperandQuantifier::ZeroOrMore => {
                while !inst.rest.is_empty() {
                    take(operand.kind, inst, words)?;
                }
            }
        }
    }
    Ok(())
}

fn take(kind: Kind, inst: &mut Instruction, words: &mut Vec<Word>) -> Result<(), Error> {
    match kind {
        Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => words.push(Word::Id(inst.word()?)),
        Kind::LiteralString => words.push(Word::Text(inst.string()?)),
        Kind::PairIdRefIdRef => words.extend([Word::Id(inst.word()?), Word::Id(inst.word()?)]),
        Kind::PairIdRefLiteralInteger => words.extend([Word::Id(inst.word()?), Word::Literal(inst.word()?)]),
        Kind::LiteralContextDependentNumber => {
            words.extend(std::mem::take(&mut inst.rest).iter().map(|&word| Word::Literal(word)))
        }
        Kind::LiteralSpecConstantOpInteger => {
            let number = inst.word()?;
            let inner = spv::Op::from_u32(number).filter(|&inner| inner != spv::Op::SpecConstantOp);
            words.push(Word::Literal(number));
            take_all(grammar(inner.ok_or_else(|| inst.error(format!("{number} is not an operation")))?), inst, words)?;
        }
        _ => {
            let word = inst.word()?;
            words.push(Word::Literal(word));
            // The operands of a mask follow in the order of its bits.
            for bit in (0..u32::BITS - word.leading_zeros()).map(|bit| word & 1 << bit).filter(|&bit| bit != 0) {
                let newer =
                    || unsupported(format!("the {kind:?} mask at word {} is newer than this build's grammar", inst.at));
                take_all(&parameters(kind, bit).ok_or_else(newer)?, inst, words)?;
            }
        }
    }
    Ok(())
}

/// The operands that one bit of a mask calls for, or `None` if the bit is unknown.
fn parameters(kind: Kind, mask: u32) -> Option<Vec<LogicalOperand>> {
    let operand = match kind {
        Kind::ImageOperands => dr::Operand::ImageOperands(spv::ImageOperands::from_bits(mask)?),
        Kind::MemoryAccess => dr::Operand::MemoryAccess(spv::MemoryAccess::from_bits(mask)?),
        Kind::TensorOperands => dr::Operand::TensorOperands(spv::TensorOperands::from_bits(mask)?),
        Kind::TensorAddressingOperands => {
            dr::Operand::TensorAddressingOperands(spv::TensorAddressingOperands::from_bits(mask)?)
        }
        _ => return Some(Vec::new()),
    };
    Some(operand.additional_operands())
}
