//! Which words of an unmodelled instruction are ids, so that it can be carried along and renumbered.

use super::binary::{Instruction, unsupported};
use crate::ir::grammar::{FIRST_EXTENSION_OPCODE, MASK_BITS, Row};
use crate::ir::{Raw, spv};
use crate::support::error::Error;
use rspirv::dr;
use rspirv::grammar::{
    INSTRUCTION_TABLE, LogicalOperand, OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE, OperandKind as Kind, OperandQuantifier,
};

pub enum Word {
    Id(u32),
    Literal(u32),
    Text(String),
}

fn grammar(opcode: u32) -> &'static [LogicalOperand] {
    let known = || INSTRUCTION_TABLE.lookup_opcode(opcode).map(|entry| entry.operands);
    Row::numbered(opcode).map(|row| row.operands).or_else(known).unwrap_or_default()
}

/// Whether the instruction starts with a result type, and whether it has a result.
pub fn results(opcode: u32) -> (bool, bool) {
    let has = |kind| grammar(opcode).iter().take(2).any(|operand| operand.kind == kind);
    (has(Kind::IdResultType), has(Kind::IdResult))
}

/// The operands of an instruction whose result type and result have been taken.
pub fn operands(mut inst: Instruction) -> Result<Vec<Word>, Error> {
    let mut words = Vec::with_capacity(inst.rest.len());
    take_all(grammar(inst.number()), &mut inst, &mut words)?;
    // Extensions are revised, and their instructions gain operands.
    if !inst.rest.is_empty() && inst.number() >= FIRST_EXTENSION_OPCODE {
        let (name, at) = (inst.head().name(), inst.at);
        return Err(unsupported(format!("Op{name} at word {at} has more operands than this build's grammar")));
    }
    inst.finish()?;
    Ok(words)
}

/// [`operands`], for an instruction of `OpenCL.DebugInfo.100`. In the other sets, every operand is an id.
pub fn opencl_debug_operands(mut inst: Instruction) -> Result<Vec<Word>, Error> {
    let (set, number, at) = (inst.word()?, inst.word()?, inst.at);
    let newer = || unsupported(format!("the debug instruction at word {at} is newer than this build's grammar"));
    let entry = OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE.lookup_opcode(number).ok_or_else(newer)?;
    let mut words = vec![Word::Id(set), Word::Literal(number)];
    take_all(entry.operands, &mut inst, &mut words)?;
    if inst.rest.is_empty() { Ok(words) } else { Err(newer()) }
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
            let inner = Raw::numbered(number).filter(|inner| inner.opcode != spv::Op::SpecConstantOp).map(|_| number);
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
    if let Some(&(.., operands)) = MASK_BITS.iter().find(|&&(of, bit, _)| (of, bit) == (kind, mask)) {
        return Some(operands.to_vec());
    }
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
