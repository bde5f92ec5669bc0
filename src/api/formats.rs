//! The forms that a [`Module`] is read from and written to.

use crate::formats::{read_text, spirv, text};
use crate::ir::{self, Cfg, Module, Spelling, spv};
use crate::support::error::Error;
use crate::support::text::{decode_text, without_bom};

impl Module {
    /// Reads the contents of a file in any form that eggshade writes.
    pub fn read(bytes: &[u8]) -> Result<Module, Error> {
        let words = spirv_words(bytes)?;
        match (words.first() != Some(&spv::MAGIC_NUMBER)).then(|| decode_text(bytes)) {
            Some(source) if text::is_text_ir(&source) => Module::from_text(&source),
            _ => Module::from_spirv(&words),
        }
    }

    /// Reads the text IR.
    pub fn from_text(source: &str) -> Result<Module, Error> {
        read_text(without_bom(source))
    }

    /// The module in the text IR, less whatever no entry point uses.
    pub fn to_text(&self) -> String {
        text::print(self)
    }

    /// Reads SPIR-V in either byte order.
    pub fn from_spirv(words: &[u32]) -> Result<Module, Error> {
        spirv::read(words)
    }

    /// The module as SPIR-V of the version that it was read as.
    pub fn to_spirv(&self) -> Result<Vec<u32>, Error> {
        self.clone().into_spirv()
    }

    pub(crate) fn into_spirv(self) -> Result<Vec<u32>, Error> {
        if self.is_for_wgsl {
            return Err(Error::Option {
                cause: "this module was read for WGSL output, and lacks the checks that SPIR-V needs".into(),
            });
        }
        if self.functions.is_empty() && !self.has_capability(spv::Capability::Linkage) {
            let reason = "SPIR-V needs a function or the Linkage capability, and this module has neither".into();
            return Err(Error::Unsupported { reason });
        }
        if self.entry_points.is_empty() {
            self.refuse_missing_widths()?;
        }
        let limit = self.max_id_bound.unwrap_or(u32::MAX);
        let words = spirv::write(self)?;
        match words[3] {
            bound if bound <= limit => Ok(words),
            bound => Err(Error::Option {
                cause: format!("the output needs an id bound of {bound}, and the largest allowed is {limit}"),
            }),
        }
    }

    /// A function that was built or written by hand may use a `GLSL.std.450` op at a width that the set does not have.
    fn refuse_missing_widths(&self) -> Result<(), Error> {
        for function in self.call_order().into_iter().map(|func| &self.functions[func]) {
            for &inst in Cfg::new(function).order().iter().flat_map(|&block| &function.blocks[block].insts) {
                let data = &function.insts[inst];
                if let (Spelling::Glsl(_), Some(shape)) = (data.op.spelling(), self.decls.shape(data.ty))
                    && !ir::exists_for(data.op, shape.scalar)
                {
                    let reason = format!("SPIR-V has no {}-bit `{}`", shape.scalar.bits, data.op);
                    return Err(Error::Unsupported { reason });
                }
            }
        }
        Ok(())
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\n{}", text::print(self))
    }
}

/// The words of a SPIR-V file in either byte order.
pub fn spirv_words(bytes: &[u8]) -> Result<Vec<u32>, Error> {
    spirv::words_of(bytes)
}
