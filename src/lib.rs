//! A SPIR-V shader optimizer built on equality saturation.
//!
//! ```
//! use eggshade::{Optimizer, Options};
//!
//! # let words = eggshade::Module::from_text("entry GLCompute @main\nfn @main() {\nreturn\n}")?.to_spirv()?;
//! let optimizer = Optimizer::new(Options::default())?;
//! let optimized = optimizer.optimize_spirv(&words)?;
//! assert!(optimized.report.cost_after <= optimized.report.cost_before);
//! # Ok::<(), eggshade::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Optimize SPIR-V, or a [`Module`] read from any form | [`Optimizer`], with [`Options`] |
//! | Build a function by hand, or write a pass | [`build`] |
//! | See the code for one GPU | [`Optimizer::compile`], with a [`Target`] |
//! | Test whether two shaders agree | [`Checker`], and [`RandomModules`] for shaders to try |
//! | Test and prove a rule | [`Rule`] and [`Prover`] |

pub mod build;
mod check;
mod compile;
mod edits;
mod egraph;
mod error;
mod eval;
mod explain;
mod facts;
mod flow;
mod formats;
mod hash;
mod ir;
mod linear;
mod options;
mod pipeline;
mod report;
mod rules;
mod spirv;
mod target;
#[cfg(feature = "wgsl")]
mod wgsl;

pub use check::{Check, Checker, Counterexample, Prover, RandomModules, Rule, RuleVerdict, Verdict};
pub use compile::Compiled;
pub use error::Error;
pub use formats::spirv_words;
pub use ir::Module;
pub use linear::{Listing, Statistics};
pub use options::{FloatMode, Level, Options};
pub use pipeline::Optimizer;
pub use report::{Optimized, Report, Status};
pub use target::Target;

/// The parts of a [`Listing`], as [`Listing::kernels`] gives them.
pub mod listing {
    pub use crate::linear::walk::{Block, Instruction, Kernel, Operand, Register, Source};
}

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
