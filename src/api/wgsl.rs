//! Reading WGSL.

use crate::formats::wgsl::{self, Given};
use crate::formats::without_offset;
use crate::ir::Module;
use crate::support::error::Error;
use crate::support::text::without_bom;

/// How [`Module::from_wgsl_with_options`] compiles WGSL, made by chaining calls on the default.
#[derive(Clone, Debug)]
#[must_use]
pub struct WgslOptions {
    overrides: Vec<(String, Given)>,
    point_size: bool,
}

impl Default for WgslOptions {
    fn default() -> Self {
        WgslOptions { overrides: Vec::new(), point_size: true }
    }
}

impl WgslOptions {
    /// Sets the `override` with this name or `@id`, in sources that have one.
    ///
    /// `value` is read as the override's type, as for [`Options::spec_constant`](crate::Options::spec_constant).
    pub fn override_value(mut self, key: impl ToString, value: impl ToString) -> Self {
        self.overrides.push((key.to_string(), Given::Text(value.to_string())));
        self
    }

    /// Sets whether vertex shaders write a `PointSize` of 1, which Vulkan needs to draw points. They do by default.
    pub fn point_size(self, point_size: bool) -> Self {
        WgslOptions { point_size, ..self }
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
        Module::from_wgsl_with_options(source, &WgslOptions { overrides, ..WgslOptions::default() })
    }

    /// Compiles WGSL, with all its entry points.
    pub fn from_wgsl_with_options(source: &str, options: &WgslOptions) -> Result<Module, Error> {
        wgsl::read(without_bom(source), &options.overrides, options.point_size).map_err(without_offset)
    }
}
