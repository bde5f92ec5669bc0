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
//! | Read a module back, instruction by instruction | [`Module::view`], and [`view`] |
//! | Set specialization constants for one call | [`Specialization`] |
//! | Compute uniform work once for each draw | [`hoist`] |
//! | See the code for one GPU | [`Optimizer::compile`], with a [`Target`] |
//! | Test or prove that two shaders agree | [`Checker`], and [`RandomModules`] for shaders to try |
//! | Test and prove a rule | [`Rule`] and [`Prover`] |
//! | Use the command's flags in place of [`Options`] | `cli` |

// The command names the public API as any other program would.
#[cfg(feature = "cli")]
extern crate self as eggshade;

mod analysis;
mod api;
mod backend;
mod check;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod device;
mod egraph;
mod formats;
mod ir;
mod passes;
mod pipeline;
mod rules;
mod semantics;
mod support;
mod target;

pub use api::build;
pub use api::compile::Compiled;
pub use api::formats::spirv_words;
pub use api::hoist;
pub use api::op::{Effect, Op};
pub use api::optimizer::Optimizer;
pub use api::options::Options;
pub use api::report::{Optimized, Report, Status};
pub use api::scalar::Scalar;
pub use api::specialization::Specialization;
pub use api::view;
#[cfg(feature = "wgsl")]
pub use api::wgsl::WgslOptions;
pub use backend::{Listing, Statistics};
pub use check::{Check, Checker, Counterexample, Proof, Prover, RandomModules, Rule, RuleVerdict, Verdict};
pub use ir::Module;
pub use pipeline::Level;
/// The version of proptest that [`RandomModules`] is a strategy for.
#[doc(no_inline)]
pub use proptest;
pub use semantics::FloatMode;
pub use support::error::Error;
pub use support::text::decode_text;
pub use target::Target;

/// The parts of a [`Listing`], as [`Listing::kernels`] gives them.
pub mod listing {
    pub use crate::api::walk::parts::*;
}

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;
