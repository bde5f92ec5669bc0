//! Linear IR: one GPU's instructions on virtual registers, as a back end would hand them to its register allocator.
//!
//! A [`Listing`] has a [`Kernel`] for each entry point, and one [`Interface`] that declares the memory and the
//! intrinsics that they use. Each stage takes a kernel and asks its [`Machine`] what is legal.

mod code;
mod dce;
mod flatten;
mod front;
mod interface;
mod kernel;
mod layout;
mod legal;
mod legalize;
mod limits;
mod listing;
mod memory;
mod modifiers;
mod operands;
mod promote;
mod pseudo;
mod raise;
mod rename;
mod stages;
mod statistics;
#[cfg(test)]
mod tests;
mod text;
pub mod walk;

use crate::target::Description;
use code::{Address, Guard, Inst, Intr, Opcode, Operand, Reg, Res, Slot, Source};
pub use front::{Expander, Reach, Unit, scalarize};
use interface::{Interface, Intrinsic, Resource};
use kernel::{BlockData, Edge, Kernel, RegData, Regs, Terminator};
pub use listing::Listing;
pub use stages::Stage;
pub use statistics::Statistics;

/// What a stage knows besides its kernel.
#[derive(Clone, Copy)]
struct Machine<'a> {
    target: &'a Description,
    interface: &'a Interface,
}
