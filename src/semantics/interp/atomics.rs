//! Atomic instructions. They take effect in the order in which the invocations run.

use super::access::Order;
use super::code::RawStep;
use super::machine::Machine;
use super::{Cell, Fault, mix};
use crate::ir::{Op, Scalar, spv};
use crate::semantics::eval::{float, integer};

/// Which invocations ran atomics between which barriers, as two hashes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schedule {
    unordered: u64,
    ordered: u64,
}

impl Schedule {
    fn add(&mut self, invocation: usize, phase: u32) {
        let event = mix(invocation as u64, phase.into());
        (self.unordered, self.ordered) = (self.unordered.wrapping_add(event), mix(self.ordered, event));
    }

    /// Whether the invocations ran as many atomics in both, but took turns differently. That happens when one shader
    /// has fewer derivatives or subgroup operations, at which an invocation waits. A GPU may choose either order.
    pub fn is_reordering_of(self, other: Schedule) -> bool {
        self.unordered == other.unordered && self.ordered != other.ordered
    }
}

pub fn is_atomic(opcode: spv::Op) -> bool {
    use spv::Op::*;
    (AtomicLoad as u32..=AtomicXor as u32).contains(&(opcode as u32))
        || matches!(opcode, AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT)
}

/// A binary op that is defined on all operands.
pub fn combine(op: Op, scalar: Scalar, a: Cell, b: Cell) -> Cell {
    let eval = if scalar.is_float() { float::eval } else { integer::eval };
    let result = eval(op, scalar, [a.bits, b.bits, 0, 0]);
    result.map_or(Cell::UNDEFINED, |bits| Cell::from_all(bits & scalar.mask(), [&a, &b]))
}

impl Machine<'_, '_> {
    /// Returns the value from before.
    pub fn atomic(&mut self, step: &RawStep) -> Result<Cell, Fault> {
        use spv::Op::*;
        let (pointer, (space, ty)) = (self.scalar_arg(step, 0)?, self.pointee(step.arg(0)?)?);
        let &[old] = self.read(pointer, space, ty, Order::Atomic)?.as_slice() else {
            return Err(Fault::unsupported("an atomic operation on a vector"));
        };
        self.outcome.atomics.add(self.number(), self.races.phase());
        let scalar = self.program.layouts.scalar(ty);
        let with = |op| Ok(combine(op, scalar, old, self.scalar_arg(step, 3)?));
        let new = match step.raw.opcode {
            AtomicLoad => return Ok(old),
            AtomicStore | AtomicExchange => self.scalar_arg(step, 3)?,
            AtomicCompareExchange | AtomicCompareExchangeWeak => {
                let (value, expected) = (self.scalar_arg(step, 4)?, self.scalar_arg(step, 5)?);
                if old.bits == expected.bits { value } else { old }.after(old).after(expected)
            }
            AtomicIIncrement => combine(Op::IAdd, scalar, old, Cell::new(1)),
            AtomicIDecrement => combine(Op::ISub, scalar, old, Cell::new(1)),
            opcode if scalar.is_float() != matches!(opcode, AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT) => {
                return Err(Fault::unsupported("an atomic operation on the wrong type"));
            }
            AtomicIAdd => with(Op::IAdd)?,
            AtomicISub => with(Op::ISub)?,
            AtomicSMin => with(Op::SMin)?,
            AtomicUMin => with(Op::UMin)?,
            AtomicSMax => with(Op::SMax)?,
            AtomicUMax => with(Op::UMax)?,
            AtomicAnd => with(Op::And)?,
            AtomicOr => with(Op::Or)?,
            AtomicXor => with(Op::Xor)?,
            AtomicFAddEXT => with(Op::FAdd)?,
            AtomicFMinEXT => with(Op::NMin)?,
            _ => with(Op::NMax)?,
        };
        self.write(pointer, space, ty, &[new], Order::Atomic)?;
        Ok(if self.invocations[self.current].is_helper { Cell::UNDEFINED } else { old })
    }
}
