//! Reading and writing WGSL.

use crate::formats::wgsl::{self, Given, Settings};
use crate::formats::without_offset;
use crate::ir::Module;
use crate::support::error::Error;
use crate::support::text::without_bom;

/// How [`Module::from_wgsl_with_options`] compiles WGSL, made by chaining calls on the default.
#[derive(Clone, Debug)]
#[must_use]
pub struct WgslOptions(Settings);

impl Default for WgslOptions {
    fn default() -> Self {
        WgslOptions(Settings { overrides: Vec::new(), point_size: None, is_for_wgsl: false, file: None })
    }
}

impl WgslOptions {
    /// Sets the `override` with this name or `@id`, in sources that have one.
    ///
    /// `value` is read as the override's type, as for [`Options::spec_constant`](crate::Options::spec_constant).
    pub fn override_value(mut self, key: impl ToString, value: impl ToString) -> Self {
        self.0.overrides.push((key.to_string(), Given::Text(value.to_string())));
        self
    }

    /// Sets whether vertex shaders write a `PointSize` of 1, which Vulkan needs to draw points. They do by default.
    pub fn point_size(self, point_size: bool) -> Self {
        WgslOptions(Settings { point_size: Some(point_size), ..self.0 })
    }

    /// Says that the module will be written with [`Module::to_wgsl`], and not as SPIR-V. Overrides without a value
    /// then stay overrides, and the bounds checks and the clearing of workgroup memory are left to the browser.
    pub fn for_wgsl_output(self, is_for_wgsl: bool) -> Self {
        WgslOptions(Settings { is_for_wgsl, ..self.0 })
    }

    /// Keeps the source and its line numbers as debug information, under this file name.
    pub fn source_lines(self, file: impl Into<String>) -> Self {
        WgslOptions(Settings { file: Some(file.into()), ..self.0 })
    }
}

impl Module {
    /// Compiles WGSL, with all its entry points. Each `override` takes its default value.
    pub fn from_wgsl(source: &str) -> Result<Module, Error> {
        Module::from_wgsl_with_options(source, &WgslOptions::default())
    }

    /// Compiles WGSL with these values for its overrides, which are converted as in WebGPU. A key is an override's
    /// name, or its `@id` in decimal. Keys that the source lacks are ignored.
    pub fn from_wgsl_with(source: &str, overrides: &[(&str, f64)]) -> Result<Module, Error> {
        let overrides = overrides.iter().map(|&(key, value)| (key.to_owned(), Given::Number(value))).collect();
        Module::from_wgsl_with_options(source, &WgslOptions(Settings { overrides, ..WgslOptions::default().0 }))
    }

    /// Compiles WGSL, with all its entry points.
    pub fn from_wgsl_with_options(source: &str, options: &WgslOptions) -> Result<Module, Error> {
        wgsl::read(without_bom(source), &options.0).map_err(without_offset)
    }

    /// The module as WGSL, with every function inlined. What WebGPU cannot express is [`Error::Unsupported`].
    pub fn to_wgsl(&self) -> Result<String, Error> {
        wgsl::write(self.inlined()?)
    }
}
