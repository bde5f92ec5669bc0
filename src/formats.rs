//! The forms that a [`Module`] is read from and written to.

use crate::ir::{Module, text};
use crate::{Error, spirv};

impl Module {
    /// Reads the contents of a file in any form that eggshade knows.
    pub fn read(bytes: &[u8]) -> Result<Module, Error> {
        match str::from_utf8(bytes) {
            Ok(source) if text::is_text_ir(source) => Module::from_text(source),
            _ => Module::from_spirv(&spirv_words(bytes)?),
        }
    }

    /// Reads the text IR.
    pub fn from_text(source: &str) -> Result<Module, Error> {
        text::parse(source)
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
        spirv::write(self.clone())
    }
}

/// The words of a SPIR-V file in either byte order.
pub fn spirv_words(bytes: &[u8]) -> Result<Vec<u32>, Error> {
    spirv::words_of(bytes)
}
