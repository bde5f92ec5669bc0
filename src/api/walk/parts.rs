//! The plain data that a listing is copied into.

pub use crate::api::op::{Construct, Spirv};

use crate::api::op::{Effect, Op};
use crate::api::types::Type;

/// The code of one entry point or function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name in the listing.
    pub name: String,
    /// The words of its constant pool.
    pub pool: Vec<u32>,
    /// `blocks[n]` prints as `bn`. The first is the entry, and its parameters are the kernel's.
    pub blocks: Vec<Block>,
}

/// A basic block. One that no path reaches is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// The registers that each edge to it sets.
    pub params: Vec<Register>,
    /// All but its terminator.
    pub instructions: Vec<Instruction>,
    /// What its terminator reads: a condition, a selector, or the results that it returns.
    pub reads: Vec<Register>,
    /// Each block that may follow, with the values of its parameters. A branch has its true edge first, and a switch
    /// its default.
    pub successors: Vec<(usize, Vec<Register>)>,
    /// How it ends.
    pub terminator: Terminator,
    /// The branch, switch or loop that it heads.
    pub construct: Option<Construct>,
}

/// The kind of a block's end. [`Block::reads`] and [`Block::successors`] have its operands and edges.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Terminator {
    /// Takes its only edge.
    Jump,
    /// Takes its first edge if the condition holds, and else its second.
    Branch,
    /// Takes edge `n + 1` if the selector has the bits of case `n`, and else its first.
    Switch(Vec<u64>),
    /// Returns its operands.
    Return,
    /// Ends the invocation with an instruction such as `Kill`.
    Exit(Spirv),
    /// No run gets here.
    #[default]
    Unreachable,
}

/// One instruction of the GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// The opcode with its suffixes, such as `ffma.sat`.
    pub mnemonic: String,
    /// The registers that it writes.
    pub destinations: Vec<Register>,
    /// The address of a load or store, then the values that it reads, then a predicate that it combines with.
    pub sources: Vec<Source>,
    /// The predicate under which it runs.
    pub guard: Option<Source>,
    /// Its line in the listing.
    pub text: String,
    /// What it does.
    pub opcode: Opcode,
    /// The type of its data: of the operands of a compare or conversion, of the arms of a `select`, and of each
    /// component of an access. Integers are given as unsigned.
    pub ty: Type,
    /// Whether its first two values are exchanged before the op is applied.
    pub reversed: bool,
    /// The result is multiplied by two to this power.
    pub scale: i8,
    /// Whether the result is then clamped to [0, 1].
    pub saturate: bool,
    /// The op that combines the result of a compare with the last source.
    pub combine: Option<Op>,
    /// Whether it is the last of an arm, and goes on at the merge block without a jump.
    pub join: bool,
}

/// What an instruction does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Opcode {
    /// An op on single lanes. [`Op::Copy`] is a move.
    Op(Op),
    /// The instruction of this name that the target file declares.
    Declared(String),
    /// Reads consecutive components into the destinations.
    Load,
    /// Writes its values to consecutive components.
    Store,
    /// Work that linear IR does not model, such as a texture sample.
    Intrinsic(Intrinsic),
    /// A `select` that costs nothing, because both values and the result can share a register.
    Merge,
    /// Returns, under its guard.
    Return,
    /// Ends the invocation under its guard, with an instruction such as `Kill`.
    Exit(Spirv),
}

/// A function of the listing's interface, with a source for each parameter and a destination for each result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Intrinsic {
    /// Its name in the listing.
    pub name: String,
    /// The op that does its work: [`Op::Raw`], [`Op::Opaque`], or one such as [`Op::Load`] on a resource without bytes.
    pub op: Op,
    /// Which instruction an [`Op::Raw`] or [`Op::Opaque`] is.
    pub instruction: Option<Spirv>,
    /// What a later pass may do with it.
    pub effect: Effect,
    /// The type of each source.
    pub params: Vec<Type>,
    /// The type of each destination.
    pub results: Vec<Type>,
}

/// A virtual register, written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Register {
    /// Its number among the general, the predicate or the scalar registers.
    pub number: u32,
    /// Its width. A predicate has one bit.
    pub bits: u8,
    /// Whether it holds one value for all invocations.
    pub scalar: bool,
}

/// An operand with its modifiers, which apply in the order of these fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// What is read.
    pub operand: Operand,
    /// Takes the absolute value.
    pub abs: bool,
    /// Negates it.
    pub neg: bool,
    /// Inverts its bits.
    pub not: bool,
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand {
    /// A register.
    Register(Register),
    /// These bits.
    Immediate(u64),
    /// This word of [`Kernel::pool`].
    Pool(u32),
    /// The memory at `index + offset` bytes into a resource.
    #[non_exhaustive]
    Memory {
        /// The resource's name in the listing.
        resource: String,
        /// The part of the address that varies.
        index: Option<Register>,
        /// The part that does not.
        offset: u32,
    },
}
