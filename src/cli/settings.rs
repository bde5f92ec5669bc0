//! The flags that set up an optimizer.

use super::{Stop, files, targets, tell};
use clap::{Args, ValueEnum};
use eggshade::{Error, FloatMode, Level, Optimizer, Options};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Float {
    /// A finite, accurate result stays finite and accurate
    #[default]
    Default,
    /// Only rewrites that are exact in IEEE 754
    Strict,
    /// Any rewrite that Vulkan lets a driver make
    Fast,
}

impl From<Float> for FloatMode {
    fn from(float: Float) -> Self {
        match float {
            Float::Default => FloatMode::Default,
            Float::Strict => FloatMode::Strict,
            Float::Fast => FloatMode::Fast,
        }
    }
}

#[derive(Args)]
pub struct Settings {
    /// 0 only reads and writes, 1 runs the passes, 2 (or -O alone) adds the e-graph
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=2), overrides_with = "level")]
    level: u8,
    /// The GPU to optimize for: a name that `eggshade targets` lists, or a target file
    #[arg(long, default_value = "generic", value_name = "NAME|FILE")]
    pub target: String,
    /// How far float results may move
    #[arg(long, value_enum, default_value_t, value_name = "MODE")]
    pub float: Float,
    /// Treat the vertex position as Invariant, so that a depth pre-pass matches its main pass
    #[arg(long, overrides_with = "no_invariant_position")]
    invariant_position: bool,
    /// Undo an earlier --invariant-position, which spirv-opt's spelling of the command implies
    #[arg(long)]
    no_invariant_position: bool,
    /// Add the rules in this file; may be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// Leave out the built-in rules
    #[arg(long)]
    no_builtin_rules: bool,
    /// Turn off a rule or a pass; may be repeated
    #[arg(long, value_name = "NAME")]
    disable: Vec<String>,
    /// Stop applying rules to a module after this many rewrites
    #[arg(long, value_name = "N")]
    max_rewrites: Option<u64>,
}

impl Settings {
    /// What a report records of the run.
    pub fn describe(&self) -> String {
        let float = self.float.to_possible_value().map_or(String::new(), |value| value.get_name().into());
        let position = if self.invariant_position { ", invariant position" } else { "" };
        format!(
            "eggshade {}, target {}, float mode {float}, -O{}{position}",
            env!("CARGO_PKG_VERSION"),
            self.target,
            self.level
        )
    }

    pub fn options(&self) -> Result<Options, Stop> {
        let mut options = Options::default()
            .level([Level::O0, Level::O1, Level::O2][usize::from(self.level)])
            .target(targets::open(&self.target)?)
            .float(self.float.into())
            .invariant_position(self.invariant_position)
            .builtin_rules(!self.no_builtin_rules);
        for path in &self.rules {
            options = options.rules(path.display().to_string(), files::read_text(path).map_err(Stop::failure)?);
        }
        options = self.disable.iter().fold(options, Options::disable);
        Ok(self.max_rewrites.into_iter().fold(options, Options::max_rewrites))
    }

    /// The optimizer, with a subcommand's own additions to the options.
    pub fn optimizer_with(&self, add: impl FnOnce(Options) -> Options) -> Result<Optimizer, Stop> {
        Optimizer::new(add(self.options()?)).map_err(|error| match error {
            Error::Option { .. } => Stop::usage(error),
            _ => Stop::failure(error),
        })
    }
}

/// Prints the likely mistakes in an optimizer's rule files and target file.
pub fn warn(optimizer: &Optimizer) {
    optimizer.warnings().iter().for_each(|warning| tell(format_args!("warning: {warning}")));
}

/// `-O` alone is `-O2`; it must not take the next word as its value.
pub fn expand_bare_level(word: OsString) -> OsString {
    if word == "-O" { "-O2".into() } else { word }
}
