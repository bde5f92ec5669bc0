//! Readers and writers.

pub mod evaluator;
pub mod listing;
pub mod spirv;
pub mod text;
#[cfg(feature = "wgsl")]
pub mod wgsl;

use crate::ir::Module;
use crate::support::error::Error;

/// Parses the text IR, and checks it against SPIR-V's grammar.
pub fn read_text(source: &str) -> Result<Module, Error> {
    let module = text::parse(source)?;
    // The text can spell any SPIR-V instruction with any operands, and only the SPIR-V reader knows the grammar.
    match spirv::write(module.clone()).map(|words| spirv::read(&words)) {
        Ok(Err(error)) | Err(error @ Error::Spirv { .. }) if !module.functions.is_empty() => Err(without_offset(error)),
        _ => Ok(module),
    }
}

/// For a fault in SPIR-V that was made from a text, where a word's offset would mean nothing to the user.
pub fn without_offset(error: Error) -> Error {
    match error {
        Error::Spirv { cause, .. } => Error::Unsupported { reason: format!("this makes invalid SPIR-V: {cause}") },
        other => other,
    }
}
