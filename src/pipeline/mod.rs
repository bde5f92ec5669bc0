//! The order in which a module is optimized.
//!
//! [`spirv`] and [`gpu`] are the two schedules. Both run lists of passes from [`schedule`] through the [`manager`].

pub mod audit;
mod estimate;
pub mod gpu;
mod legalize;
mod manager;
pub mod schedule;
mod spirv;

pub use estimate::Estimates;

use crate::passes::uniforms::Hoisting;
use crate::rules::RuleSet;
use crate::semantics::FloatMode;
use crate::target::{Costs, Target};

/// How much work to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// Only read and write.
    O0,
    /// The control-flow and memory passes, constant folding, and the rules that only simplify.
    O1,
    /// All of that, and equality saturation.
    #[default]
    O2,
}

/// Everything that decides how a module is optimized.
#[derive(Debug)]
pub struct Pipeline {
    pub level: Level,
    pub target: Target,
    pub float: FloatMode,
    pub invariant_position: bool,
    pub hoisting: Option<Hoisting>,
    /// Whether anyone will read the estimated costs.
    pub estimates: bool,
    /// The names of the passes, stages and rules that are turned off.
    pub disabled: Vec<String>,
    /// The rules and costs for SPIR-V output.
    pub rules: RuleSet,
    pub costs: Costs,
    /// With hoisting, `costs` take uniform work to be free. Estimates need these, which do not.
    pub plain_costs: Option<Costs>,
    /// `None` for the generic target.
    pub backend: Option<gpu::Backend>,
}
