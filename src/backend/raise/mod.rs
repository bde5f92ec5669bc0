//! Turns a listing back into an IR module, which gives it its meaning and lets the interpreter run it.
//!
//! It shares no code with the stages, and takes only the meanings of declared instructions from the target, so it is an
//! independent check of them. Modifiers become ops, guards become selects and branches, and byte offsets become access
//! chains.

mod access;
mod kernel;
#[cfg(test)]
mod tests;
mod values;

use super::{Listing, inline_meanings};
use crate::ir::{self, Module};
use crate::support::error::Error;

impl Listing {
    /// A module that does what the listing does, for [`Checker`](crate::Checker). It has the GPU's own ops, so it
    /// cannot be written as SPIR-V.
    pub fn to_module(&self) -> Result<Module, Error> {
        let refuse = |cause: &str| Error::Unsupported { reason: format!("the listing cannot be run: {cause}") };
        let mut module = self.interface.module.clone();
        let mut memory = access::Memory::default();
        for kernel in &self.kernels {
            let function = kernel::raise(&self.interface, kernel, &mut module, &mut memory).map_err(refuse)?;
            module.functions[kernel.func] = function;
            if module.entry_points.is_empty() {
                module.export(kernel.func);
            }
        }
        ir::verify(&module).map_err(|error| refuse(&error.message))?;
        inline_meanings(self.target.data(), &mut module)?;
        Ok(module)
    }
}

/// `Err` says why a listing cannot be turned into IR.
type Raised<T> = Result<T, &'static str>;
