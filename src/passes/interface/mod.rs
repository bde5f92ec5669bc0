//! Changes to a module that a build asks for. Unlike optimizations they can be seen from outside, by reflection, a
//! debugger or the pipeline, so none is made by default. They are made at every level.

mod specialize;
mod strip;
#[cfg(test)]
mod tests;
pub mod unused;
pub mod values;

use crate::ir::{Module, spv};
use crate::support::error::Error;
pub use specialize::{SpecValue, Specialization};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edits {
    pub strip_debug: bool,
    pub strip_nonsemantic: bool,
    pub specialization: Specialization,
    pub remove_unused_bindings: bool,
    pub max_id_bound: Option<u32>,
    /// The pipeline does this, after the others.
    pub legalize_hlsl: bool,
    /// This and the next wait until the module is optimized.
    pub remove_unused_interface_variables: bool,
    pub trim_capabilities: bool,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        *self == Edits::default()
    }

    pub fn apply(&self, module: &mut Module) -> Result<(), Error> {
        module.max_id_bound = self.max_id_bound;
        if self.strip_debug {
            strip::debug(module);
        }
        if self.strip_nonsemantic {
            strip::nonsemantic(module);
        }
        self.specialization.apply(module)?;
        if self.remove_unused_bindings {
            for global in module.decls.globals() {
                if module.decls.global_notes(global).has(spv::Decoration::Binding) {
                    module.decls.release(global);
                }
            }
        }
        Ok(())
    }
}
