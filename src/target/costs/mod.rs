//! The cost model: what the passes, extraction, placement, `explain` and the report know about a GPU.
//!
//! [`derive`] makes a [`Costs`] from a target file. [`price`] prices one instruction, [`fusion`] decides which
//! products come free with a sum, and [`function`] adds up a function to compare two forms of it. [`estimate`] gives the
//! figures of the report.

mod derive;
mod estimate;
mod function;
mod fusion;
mod price;

pub use estimate::Estimate;
pub use price::LACKING;

use super::Description;
use super::tuning::Thresholds;
use crate::analysis::uniformity::Variation;
use crate::ir::{Cfg, Decls, Function, Loops, Op, Scalar};
use bitflags::bitflags;
use std::sync::Arc;

bitflags! {
    /// One-operand ops that an instruction can apply to a source at no cost.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Absorbs: u8 {
        const FNEG = 1;
        const FABS = 1 << 1;
        const INEG = 1 << 2;
        const IABS = 1 << 3;
        const NOT = 1 << 4;
    }
}

impl Absorbs {
    /// The member that stands for `op`, or none.
    pub fn of(op: Op) -> Absorbs {
        match op {
            Op::FNeg => Absorbs::FNEG,
            Op::FAbs => Absorbs::FABS,
            Op::INeg => Absorbs::INEG,
            Op::IAbs => Absorbs::IABS,
            Op::Not => Absorbs::NOT,
            _ => Absorbs::empty(),
        }
    }
}

/// The costs of one op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpCosts {
    /// The price of one lane, by [`Costs::width`]. `None` where the GPU lacks the op.
    pub prices: [Option<u32>; 4],
    /// What each source takes for free.
    pub absorbs: [Absorbs; 4],
    /// Whether clamping the result to [0, 1] is free.
    pub saturates: bool,
}

/// A target's costs, either for SPIR-V that its driver will compile or for its own instructions.
#[derive(Clone, Debug)]
pub struct Costs {
    /// For the work that is not arithmetic: memory accesses, intrinsics and control flow.
    target: Arc<Description>,
    /// Indexed by op. Those of the declared instructions follow.
    ops: Vec<OpCosts>,
    /// Whether an op on whole vectors or matrices costs what its expansion does. Otherwise it has no price.
    expands_vector_ops: bool,
    /// Whether a constant operand can make an op cheaper, as when a driver turns a division into a multiplication.
    reduces_strength: bool,
    /// Whether a float product is fused into the sum that uses it, without a rule having to ask for that.
    fuses_floats: bool,
    /// The same for integers.
    fuses_integers: bool,
    /// What is paid, out of [`UNIT`](super::UNIT), for work that is the same in every invocation.
    uniform_share: u32,
    /// Whether an evaluator does that work, so that only what it can compute counts as uniform.
    hoists: bool,
    /// What `:target (has …)` asks about.
    features: Vec<String>,
    /// The price of making a chain of instructions one longer.
    pub delay: u32,
    pub thresholds: Thresholds,
}

impl Costs {
    /// The index into [`OpCosts::prices`]: booleans and bytes, then 16, 32 and 64 bits.
    fn width(scalar: Scalar) -> usize {
        (scalar.bits.max(8).ilog2() - 3) as usize
    }

    pub fn op(&self, op: Op) -> &OpCosts {
        &self.ops[op as usize]
    }

    /// The costs of an op with this [index](Op::has_index). A declared instruction has one price at every width.
    pub fn indexed(&self, op: Op, index: u32) -> &OpCosts {
        match op {
            Op::Declared => self.ops.get(Op::ALL.len() + index as usize).unwrap_or(self.op(op)),
            _ => self.op(op),
        }
    }

    /// The costs with `--hoist-uniforms`, which gives every GPU the equal of a preamble.
    pub fn for_hoisting(mut self) -> Costs {
        self.features.push("preamble".into());
        Costs { uniform_share: 1, hoists: true, ..self }
    }

    /// How often each value varies, as far as that decides its cost.
    pub fn variation(&self, decls: &Decls, (function, cfg, loops): (&Function, &Cfg, &Loops)) -> Variation {
        let analyse = if self.hoists { Variation::for_hoisting } else { Variation::new };
        analyse(decls, function, cfg, loops)
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|known| known == feature)
    }
}
