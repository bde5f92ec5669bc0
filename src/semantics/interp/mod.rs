//! The reference interpreter: what a whole module does.
//!
//! A [`Program`] is one entry point, specialized and laid out for running. It runs in a [`World`], which makes up
//! each input when it is first read and then remembers it, so that two programs see the same bytes whatever types
//! they read them through. All that a run lets others see (buffers, images, outputs, the log of effects) ends up in
//! one byte-addressed [`Memory`].
//!
//! Each invocation runs alone until it meets an instruction that needs its neighbours, so the order of atomics does
//! not depend on the shape of the control flow. Numbers come from [`eval`](super), lane by lane, with a [`Taint`]
//! that says how far each can be relied on.

mod access;
mod amplifiers;
mod atomics;
mod built_ins;
mod cautious;
pub(super) mod code;
mod compile;
pub(super) mod constants;
mod cooperative;
#[cfg(test)]
mod dispatch;
mod formats;
mod images;
pub(super) mod interface;
pub(super) mod layout;
mod library;
mod machine;
mod memory;
mod names;
mod numeric;
mod program;
mod races;
mod raw;
pub(super) mod sampling;
mod tangled;
#[cfg(test)]
pub mod tests;
mod world;

pub use amplifiers::Pins;
#[cfg(test)]
pub use dispatch::{Buffer, dispatch};
pub use machine::{Arena, Goal, Outcome, Probe, Settings, run};
pub use memory::Memory;
pub use names::show;
pub use numeric::rounds;
pub use program::{Crew, Program, Root};
pub use raw::DISCARD;
pub(super) use tangled::is_derivative;
pub use world::{Address, Input, InputGroup, Inputs, Place, Places, Port, World, mix};

use bitflags::bitflags;

bitflags! {
    /// Why a value might be another on a real GPU. It spreads to all that is computed from the value.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Taint: u8 {
        /// It may be anything. Its bits are 0.
        const UNDEFINED = 1;
        /// Its bits are the likely ones, but others are allowed, as after a NaN in code that assumes there is none.
        const LOOSE = 1 << 1;
        /// It was rounded by an operation that may be rearranged.
        const INEXACT = 1 << 2;
        /// In a cautious run: it comes from a division by zero.
        const POLE = 1 << 3;
        /// In a cautious run: it owes its extreme size to a tiny constant, such as one that keeps a divisor off zero.
        const EPSILON = 1 << 4;
        /// What keeps a value from being compared.
        const SPOILT = Self::UNDEFINED.bits() | Self::LOOSE.bits();
    }
}

/// One scalar, pointer or handle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    pub bits: u64,
    /// The [`InputGroup`]s that it was computed from, as the bits that [`Places::mask`] gives them.
    pub sources: u32,
    /// In a pointer into a buffer: how the matrices below it are laid out.
    matrix: layout::MatrixLayout,
    pub taint: Taint,
    /// In a run with noise: how many low bits of a float earlier cancellations have made unreliable.
    lost: u8,
}

impl Cell {
    const UNDEFINED: Cell = Cell { taint: Taint::UNDEFINED, ..Cell::new(0) };

    const fn new(bits: u64) -> Cell {
        Cell { bits, sources: 0, matrix: layout::MatrixLayout::NONE, taint: Taint::empty(), lost: 0 }
    }

    pub fn is_undefined(self) -> bool {
        self.taint.contains(Taint::UNDEFINED)
    }

    /// This value, now also depending on `other`.
    fn after(self, other: Cell) -> Cell {
        let taint = self.taint | other.taint;
        let bits = if taint.contains(Taint::UNDEFINED) { 0 } else { self.bits };
        Cell { bits, sources: self.sources | other.sources, taint, ..self }
    }

    /// `bits`, computed from all of `operands`.
    fn from_all<'a>(bits: u64, operands: impl IntoIterator<Item = &'a Cell>) -> Cell {
        operands.into_iter().fold(Cell::new(bits), |cell, &operand| cell.after(operand))
    }
}

/// The cells of one value.
type Cells = smallvec::SmallVec<[Cell; 4]>;

/// Why a run did not finish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("undefined behaviour ({0})")]
    Undefined(&'static str),
    #[error("no end within the step limit")]
    Steps,
    #[error("{0}, which the interpreter cannot run")]
    Unsupported(&'static str),
}

/// A [`Cause`], and the inputs that had a part in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub cause: Cause,
    pub sources: u32,
}

impl Fault {
    fn undefined(what: &'static str, culprit: Cell) -> Fault {
        Fault { cause: Cause::Undefined(what), sources: culprit.sources }
    }

    pub(super) fn unsupported(what: &'static str) -> Fault {
        Fault { cause: Cause::Unsupported(what), sources: 0 }
    }
}
