//! The back end. It produces machine IR: one GPU's instructions on virtual registers, ready for a register allocator.
//! The manual and the public API call it linear IR.
//!
//! [`lower`] turns a module into a [`Listing`], which has a [`Kernel`] for each entry point and one [`Interface`] that
//! declares the memory and intrinsics that they use. [`stages`] then optimizes and legalizes each kernel, and [`legal`]
//! checks the result. [`raise`] turns a listing back into IR, so that it can be run.

mod dce;
mod if_convert;
mod inst;
mod interface;
mod kernel;
pub mod legal;
mod legalize;
mod limits;
mod listing;
mod lower;
mod meaning;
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
pub use inst::{Address, Declared, Guard, Inst, Intr, Opcode, Operand, Reg, Res, Slot, SourceOperand};
pub use interface::{Interface, Intrinsic, Resource};
pub use kernel::{BlockData, Edge, Kernel, RegData, Regs, Terminator};
pub use listing::Listing;
pub use lower::{Expander, Reach, Unit, expand_exact_floats, scalarize};
pub use meaning::inline_meanings;
pub use stages::Stage;
pub use statistics::Statistics;

/// The context of every stage: the GPU's description and the listing's interface. Its methods answer what is legal and
/// what it costs.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    target: &'a Description,
    interface: &'a Interface,
}
