//! The instructions of the machine IR.
//!
//! Registers are virtual and in SSA form. A register has a width but no type: the instruction says how to read it.

use crate::ir::{Op, Scalar, Signature, spv};
use crate::target::Description;
use cranelift_entity::entity_impl;
use smallvec::SmallVec;

/// A virtual register of one kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(u32);
entity_impl!(Reg, "reg");

/// A variable in memory: an index into [`Interface::resources`](super::Interface).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Res(u32);
entity_impl!(Res, "resource");

/// An index into [`Interface::intrinsics`](super::Interface).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Intr(u32);
entity_impl!(Intr, "intrinsic");

/// A place in a resource: `index + offset` bytes from its start, modulo 2^32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub resource: Res,
    /// A 32-bit register that holds a number of bytes.
    pub index: Option<Reg>,
    /// A power of two that is known to divide the index. Without an index it is [`Self::MAX_ALIGN`].
    pub align: u32,
    pub offset: u32,
}

impl Address {
    /// The alignment of the start of every resource.
    pub const MAX_ALIGN: u32 = 256;

    pub fn is_aligned(&self, bytes: u32) -> bool {
        self.align.is_multiple_of(bytes) && self.offset.is_multiple_of(bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(Reg),
    /// An immediate: its bits, zero-extended from the width of the source.
    Imm(u64),
    /// Memory that the instruction reads itself. An op on 16-bit floats reads a 32-bit one, and narrows it.
    Memory(Address),
    /// A word of [`Kernel::pool`](super::Kernel). A 16-bit float is held there as a 32-bit one.
    Pool(u32),
}

/// An operand with its modifiers, which apply in the order `abs`, `neg`, `not`. The first two are those of the
/// source's type: float or integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceOperand {
    pub operand: Operand,
    pub abs: bool,
    pub neg: bool,
    pub not: bool,
}

impl SourceOperand {
    pub fn is_plain(&self) -> bool {
        !(self.abs || self.neg || self.not)
    }

    /// The register that it reads, ignoring modifiers.
    pub fn reg(&self) -> Option<Reg> {
        if let Operand::Reg(reg) = self.operand { Some(reg) } else { None }
    }

    /// Applies the modifiers to the constant `bits`.
    pub fn modify(&self, ty: Scalar, mut bits: u64) -> u64 {
        let negate = |bits: u64| if ty.is_float() { bits ^ ty.sign_bit() } else { bits.wrapping_neg() & ty.mask() };
        if self.abs && bits & ty.sign_bit() != 0 {
            bits = negate(bits);
        }
        if self.neg {
            bits = negate(bits);
        }
        if self.not { !bits & ty.mask() } else { bits }
    }
}

impl From<Operand> for SourceOperand {
    fn from(operand: Operand) -> SourceOperand {
        SourceOperand { operand, abs: false, neg: false, not: false }
    }
}

impl From<Reg> for SourceOperand {
    fn from(reg: Reg) -> SourceOperand {
        Operand::Reg(reg).into()
    }
}

/// A predicate register, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    pub reg: Reg,
    pub negated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opcode {
    /// An op on single lanes, with its sources in the IR's order. [`Op::Copy`] is a move.
    Alu(Op),
    /// Consecutive components, each of the instruction's width, into the destinations.
    Load(Address),
    /// The sources, to consecutive components.
    Store(Address),
    /// A call of a function of the interface, with a source for each parameter and a destination for each result.
    Intrinsic(Intr),
    /// A `select` that costs nothing, because a register allocator can put both values and the result in one register.
    /// It joins the results of predicated instructions.
    Merge,
    /// Ends the invocation like [`Terminator::Exit`](super::Terminator), or returns if the opcode is `OpReturn`. Unlike
    /// a terminator, it can be predicated.
    Exit(spv::Op),
}

/// Where a promoted constant lives: a register among those reserved for constants, and a byte offset in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub register: u32,
    pub byte: u8,
}

/// One of the instructions that the target declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Declared {
    /// An index into the target's declarations.
    pub number: u32,
    pub sources: [Option<Scalar>; 4],
}

impl Declared {
    pub fn new(target: &Description, number: u32) -> Declared {
        let sources = &target.declared[number as usize].sources;
        Declared { number, sources: std::array::from_fn(|slot| sources.get(slot).map(|&(_, ty)| ty)) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub opcode: Opcode,
    /// Which instruction an [`Op::Declared`] is. Its `ty` is that of its result.
    pub declared: Option<Declared>,
    /// The type of its data: of the operands of a compare or conversion, of the arms of a `select`, and of each
    /// component of an access. Intrinsics and exits have `i32`.
    pub ty: Scalar,
    pub dests: SmallVec<[Reg; 2]>,
    pub sources: SmallVec<[SourceOperand; 3]>,
    /// If the guard is false, the instruction does nothing and its destinations are undefined.
    pub guard: Option<Guard>,
    /// Sources 0 and 1 are exchanged before the op is applied.
    pub reversed: bool,
    /// The result is multiplied by two to this power, before it is saturated.
    pub scale: i8,
    pub saturate: bool,
    /// The result of a compare is combined with this predicate by `and`, `or` or `xor`.
    pub combine: Option<(Op, Guard)>,
    /// The join flag: this is the last instruction of an arm, and continues at the merge block without a separate jump
    /// or join instruction.
    pub join: bool,
    /// Set on the move that loads a promoted constant.
    pub slot: Option<Slot>,
}

impl Inst {
    pub fn new(
        opcode: Opcode,
        ty: Scalar,
        dests: impl IntoIterator<Item = Reg>,
        sources: impl IntoIterator<Item = SourceOperand>,
    ) -> Inst {
        Inst {
            opcode,
            declared: None,
            ty,
            dests: dests.into_iter().collect(),
            sources: sources.into_iter().collect(),
            guard: None,
            reversed: false,
            scale: 0,
            saturate: false,
            combine: None,
            join: false,
            slot: None,
        }
    }

    pub fn mov(ty: Scalar, dest: Reg, operand: Operand) -> Inst {
        Inst::new(Opcode::Alu(Op::Copy), ty, [dest], [operand.into()])
    }

    pub fn op(&self) -> Option<Op> {
        if let Opcode::Alu(op) = self.opcode { Some(op) } else { None }
    }

    /// How many sources an op takes.
    pub fn arity(&self) -> Option<usize> {
        self.declared.map(|it| it.sources.iter().flatten().count()).or_else(|| self.op()?.signature().arity())
    }

    /// The address of a load or store.
    pub fn address(&self) -> Option<Address> {
        if let Opcode::Load(address) | Opcode::Store(address) = self.opcode { Some(address) } else { None }
    }

    /// How many components a load or store has.
    pub fn components(&self) -> u32 {
        (self.dests.len() + self.sources.len()) as u32
    }

    /// How many bytes a load or store covers.
    pub fn bytes(&self) -> u32 {
        self.components() * u32::from(self.ty.bits / 8)
    }

    /// The type of source `slot`, for any instruction but an intrinsic. Shift amounts and bit positions have 32 bits.
    pub fn plain_source_type(&self, slot: usize) -> Scalar {
        let slot = if self.reversed && slot < 2 { 1 - slot } else { slot };
        match (self.opcode, self.op().map(Op::signature)) {
            (Opcode::Merge, _) | (_, Some(Signature::Choose)) if slot == 0 => Scalar::BOOL,
            (_, Some(Signature::Shift)) if slot == 1 => Scalar::I32,
            (_, Some(Signature::BitField(values))) if slot >= values.into() => Scalar::I32,
            _ => self.declared.and_then(|it| *it.sources.get(slot)?).unwrap_or(self.ty),
        }
    }

    /// Every register that it reads, once for each mention.
    pub fn uses(&self) -> impl Iterator<Item = Reg> + '_ {
        let sources = self.sources.iter().filter_map(|source| match source.operand {
            Operand::Reg(reg) => Some(reg),
            Operand::Memory(address) => address.index,
            _ => None,
        });
        let guards = self.guard.into_iter().chain(self.combine.map(|(_, guard)| guard)).map(|guard| guard.reg);
        sources.chain(self.address().and_then(|address| address.index)).chain(guards)
    }

    /// Replaces each of [`Self::uses`].
    pub fn map_uses(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        for source in &mut self.sources {
            if let Operand::Reg(reg) | Operand::Memory(Address { index: Some(reg), .. }) = &mut source.operand {
                *reg = map(*reg);
            }
        }
        if let Opcode::Load(address) | Opcode::Store(address) = &mut self.opcode {
            address.index = address.index.map(&mut map);
        }
        for guard in self.guard.iter_mut().chain(self.combine.iter_mut().map(|(_, guard)| guard)) {
            guard.reg = map(guard.reg);
        }
    }
}
