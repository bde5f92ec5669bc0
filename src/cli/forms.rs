//! The forms that shaders are read and written in.

use super::constants::Constants;
use super::files;
use super::languages::Language;
use clap::ValueEnum;
use eggshade::{Error, Module, Optimizer, Report};
use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Form {
    /// A SPIR-V binary (.spv)
    #[default]
    Spirv,
    /// The text IR (.sir)
    Ir,
    /// The linear IR of the GPU that --target names (.lir)
    Linear,
    /// WGSL, for WebGPU (.wgsl)
    #[cfg_attr(not(feature = "wgsl"), value(skip))]
    Wgsl,
}

impl Form {
    pub fn extension(self) -> &'static str {
        match self {
            Form::Spirv => "spv",
            Form::Ir => "sir",
            Form::Linear => "lir",
            Form::Wgsl => "wgsl",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Form::Spirv => "a SPIR-V binary",
            Form::Ir => "eggshade's text IR",
            Form::Linear => "a listing in eggshade's linear IR",
            Form::Wgsl => "WGSL",
        }
    }

    /// The form that a file's name stands for.
    pub fn of(path: &Path) -> Option<Form> {
        let extension = path.extension()?;
        Form::value_variants().iter().copied().find(|form| extension.eq_ignore_ascii_case(form.extension()))
    }

    /// What `optimizer` makes of `module`, in this form.
    pub fn produce(self, optimizer: &Optimizer, mut module: Module) -> Result<(Vec<u8>, Report), Error> {
        if self == Form::Linear {
            return optimizer.compile(&module).map(|done| (done.listing.to_string().into_bytes(), done.report));
        }
        let report = optimizer.optimize(&mut module)?;
        let bytes = match self {
            Form::Spirv => spirv_bytes(&module.to_spirv()?),
            #[cfg(feature = "wgsl")]
            Form::Wgsl => module.to_wgsl()?.into_bytes(),
            _ => module.to_text().into_bytes(),
        };
        Ok((bytes, report))
    }
}

pub fn spirv_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Whether it starts with SPIR-V's magic number, in either byte order.
pub fn is_spirv(bytes: &[u8]) -> bool {
    matches!(bytes, [0x03, 0x02, 0x23, 0x07, ..] | [0x07, 0x23, 0x02, 0x03, ..])
}

/// How to compile a shader if it is in WGSL.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "wgsl"), expect(dead_code))]
pub struct Wgsl<'a> {
    pub overrides: &'a Constants,
    pub point_size: bool,
    pub is_for_wgsl: bool,
    pub has_lines: bool,
}

impl Wgsl<'_> {
    pub fn with(overrides: &Constants) -> Wgsl<'_> {
        Wgsl { overrides, point_size: true, is_for_wgsl: false, has_lines: false }
    }

    /// For a shader that will be written in this form.
    pub fn for_output(self, form: Form) -> Self {
        Wgsl { is_for_wgsl: form == Form::Wgsl, point_size: form != Form::Wgsl, ..self }
    }
}

/// The module in `bytes`, which came from `path`.
pub fn read(path: &Path, bytes: &[u8], wgsl: Wgsl) -> Result<Module, String> {
    let explain = |error| explain(path, &error);
    if is_spirv(bytes) {
        return Module::read(bytes).map_err(explain);
    }
    let text = eggshade::decode_text(bytes);
    // The name comes first, so that a fault in the first line is told as one.
    let language = match Language::named(path) {
        Some(language) => language,
        None => match Module::read(bytes) {
            Err(error @ Error::Spirv { .. }) => Language::guess(path, &text).ok_or_else(|| explain(error))?,
            other => return other.map_err(explain),
        },
    };
    match language.advice(path) {
        Some(advice) => Err(advice),
        None if language == Language::Wgsl => read_wgsl(path, &text, wgsl),
        None => Module::from_text(&text).map_err(explain),
    }
}

#[cfg(feature = "wgsl")]
fn read_wgsl(path: &Path, text: &str, wgsl: Wgsl) -> Result<Module, String> {
    let options = eggshade::WgslOptions::default().point_size(wgsl.point_size).for_wgsl_output(wgsl.is_for_wgsl);
    let options = if wgsl.has_lines { options.source_lines(files::name(path)) } else { options };
    let options = wgsl.overrides.values().fold(options, |options, (key, value)| options.override_value(key, value));
    Module::from_wgsl_with_options(text, &options).map_err(|error| explain(path, &error))
}

#[cfg(not(feature = "wgsl"))]
fn read_wgsl(path: &Path, _: &str, _: Wgsl) -> Result<Module, String> {
    Err(files::about(path, "this is WGSL, and eggshade was built without its `wgsl` feature"))
}

/// `error`, after the name of the file that was being read.
pub fn explain(path: &Path, error: &Error) -> String {
    match error {
        Error::Text { file: None, .. } => format!("{}:{error}", files::name(path)),
        _ => files::about(path, error),
    }
}
