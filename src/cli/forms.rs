//! The forms that shaders are read and written in.

use super::files;
use clap::ValueEnum;
use eggshade::{Error, Module};
use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Form {
    /// A SPIR-V binary (.spv)
    #[default]
    Spirv,
    /// The text IR (.sir)
    Ir,
}

impl Form {
    pub fn extension(self) -> &'static str {
        match self {
            Form::Spirv => "spv",
            Form::Ir => "sir",
        }
    }

    /// The form that a file's name stands for.
    pub fn of(path: &Path) -> Option<Form> {
        let extension = path.extension()?;
        Form::value_variants().iter().copied().find(|form| extension.eq_ignore_ascii_case(form.extension()))
    }

    pub fn write(self, module: &Module) -> Result<Vec<u8>, Error> {
        Ok(match self {
            Form::Spirv => module.to_spirv()?.iter().flat_map(|word| word.to_le_bytes()).collect(),
            Form::Ir => module.to_text().into_bytes(),
        })
    }
}

/// The module in `bytes`, which came from `path`. The name decides, so that a fault in the first line is told as one.
pub fn read(path: &Path, bytes: &[u8]) -> Result<Module, Error> {
    match Form::of(path) {
        Some(Form::Ir) => Module::from_text(&String::from_utf8_lossy(bytes)),
        _ => Module::read(bytes),
    }
}

/// `error`, after the name of the file that was being read.
pub fn explain(path: &Path, error: &Error) -> String {
    match error {
        Error::Text { file: None, .. } => format!("{}:{error}", path.display()),
        _ => files::about(path, error),
    }
}
