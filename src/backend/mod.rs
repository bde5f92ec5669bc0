//! Linear IR: one GPU's instructions on virtual registers, as a back end would hand them to its register allocator.
//!
//! A [`Listing`] has a [`Kernel`] for each entry point, and one [`Interface`] that declares the memory and the
//! intrinsics that they use. Each stage takes a kernel and asks its [`Machine`] what is legal.

mod dce;
mod if_convert;
mod inst;
mod interface;
mod kernel;
pub mod layout;
pub mod legal;
mod legalize;
mod limits;
mod listing;
mod lower;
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

use crate::target::Description;
pub use inst::{Address, Guard, Inst, Intr, Opcode, Operand, Reg, Res, Slot, SourceOperand};
pub use interface::{Interface, Intrinsic, Resource};
pub use kernel::{BlockData, Edge, Kernel, RegData, Regs, Terminator};
pub use listing::Listing;
pub use lower::{Expander, Reach, Unit, scalarize};
pub use stages::Stage;
pub use statistics::Statistics;

/// What a stage knows besides its kernel.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    target: &'a Description,
    interface: &'a Interface,
}
