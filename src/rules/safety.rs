//! Keeps rules from ruining a float result in the default float mode.
//!
//! Cancellation and new poles depend on the rule, so a rule that risks them has a [`Safety`] guard. Overflow and
//! underflow are checked here for every inexact rule, and so is all else at 16 bits.

use super::Rule;
use super::eval::Bindings;
use super::expr::Safety;
use super::plan::{Plan, Step, plan};
use super::syntax::{Slot, Sort};
use crate::analysis::float_safety::accuracy::{Estimate, Precision, stays_in_range};
use crate::analysis::float_safety::hints::Hints;
use crate::ir::{Freedoms, Op, Scalar, Shape};
use smallvec::SmallVec;

/// One match of a rule.
pub struct Candidate<'a, B> {
    pub rule: &'a Rule,
    pub bindings: &'a B,
    /// The shape of both sides.
    pub shape: Shape,
    /// Whether the float mode is `fast`.
    pub is_fast: bool,
    /// Whether the new ops will have `RelaxedPrecision`.
    pub is_relaxed: bool,
}

impl<B: Bindings> Candidate<'_, B> {
    /// Whether the analysis shows that `guard` holds.
    pub fn satisfies(&self, guard: Safety) -> bool {
        match guard {
            _ if self.is_fast => true,
            Safety::Fast => false,
            Safety::Accurate => {
                let plan = plan(&self.rule.right, Some(self.shape), &|slot| self.bindings.shape(slot));
                plan.is_some_and(|plan| self.estimate(&plan).is_some())
            }
            Safety::Finite(slot) => !self.hints(slot).contains(Hints::INFINITE),
            Safety::Projection(slot) => self.hints(slot).contains(Hints::PROJECTION),
            Safety::Direction(slot) if self.bindings.shape(slot).rows < 4 => !self.hints(slot).contains(Hints::POINT),
            Safety::Direction(slot) => self.hints(slot).contains(Hints::DIRECTION),
        }
    }

    /// Whether the float mode allows the right side, whose steps are `plan`, whatever the rule's guard says.
    pub fn is_allowed(&self, plan: &Plan) -> bool {
        let only_fuses = !self.rule.needs.intersects(Freedoms::REARRANGE - Freedoms::CONTRACT);
        match self.precision(plan) {
            _ if self.is_fast => true,
            _ if self.rule.is_fast => false,
            _ if only_fuses => true,
            Precision::Half => self.estimate(plan).is_some(),
            Precision::Full => self.stays_in_range(plan).is_some() && self.keeps_guards(plan),
        }
    }

    fn hints(&self, slot: Slot) -> Hints {
        self.bindings.facts(slot).hints
    }

    fn precision(&self, plan: &Plan) -> Precision {
        let has_halves = plan.iter().any(|(_, shape)| shape.scalar == Scalar::float(16));
        if self.is_relaxed || has_halves { Precision::Half } else { Precision::Full }
    }

    /// The estimate of the right side, or `None` unless every step is accurate.
    fn estimate(&self, plan: &Plan) -> Option<Estimate> {
        let (precision, mut estimates) = (self.precision(plan), SmallVec::<[Estimate; 8]>::new());
        for &(ref step, shape) in plan {
            estimates.push(match *step {
                Step::Variable(slot) => match self.bindings.constant(slot) {
                    Some(datum) => Estimate::constant(datum, true),
                    None => {
                        // The errors of a variable that is used twice may cancel. An infinity that is used once goes
                        // wherever it went on the left side.
                        let mut facts = self.bindings.facts(slot);
                        facts.hints -= if uses(plan, step) > 1 { Hints::APPROXIMATE } else { Hints::INFINITE };
                        Estimate::variable(shape, facts, slot)
                    }
                },
                Step::Constant(expr) => {
                    let datum = expr.constant(shape, self.bindings)?;
                    // A relaxed op may round its constants to 16 bits.
                    let scalar = if self.is_relaxed { Scalar::float(16) } else { shape.scalar };
                    Estimate::constant(&datum, !shape.scalar.is_float() || expr.is_exact(scalar, self.bindings))
                }
                Step::Op(op, _, ref steps) => {
                    let args: SmallVec<[Estimate; 4]> = steps.iter().map(|&at| estimates[usize::from(at)]).collect();
                    precision.step(op, shape, &args, estimates.len() + 1 == plan.len())?
                }
            });
        }
        estimates.pop()
    }

    /// `None` if a step may overflow or underflow at 32 bits, because the match has values that are not ordinary.
    fn stays_in_range(&self, plan: &Plan) -> Option<()> {
        let slots = self.rule.variables.iter().enumerate().filter(|(_, (_, sort))| *sort != Sort::Lane);
        let matched: Hints = slots.map(|(slot, _)| self.hints(slot)).collect();
        let mut hints = SmallVec::<[Hints; 8]>::new();
        for (step, _) in plan.iter().filter(|_| matched.intersects(Hints::MAGNITUDE)) {
            hints.push(match *step {
                Step::Variable(slot) => self.hints(slot),
                Step::Constant(_) => Hints::empty(),
                Step::Op(op, _, ref steps) => {
                    let operands: SmallVec<[Hints; 4]> = steps.iter().map(|&at| hints[usize::from(at)]).collect();
                    stays_in_range(op, &operands, matched.contains(Hints::EXTREME), hints.len() + 1 == plan.len())?
                }
            });
        }
        Some(())
    }

    /// Whether no intermediate product can underflow that has factors which are kept from 0, as by `max(x, 1e-12)`.
    fn keeps_guards(&self, plan: &Plan) -> bool {
        let steps = &plan[..plan.len() - 1];
        if !steps.iter().any(|(step, _)| matches!(step, Step::Op(Op::FMul, ..))) {
            return true;
        }
        let mut least = SmallVec::<[f64; 8]>::new();
        steps.iter().all(|(step, shape)| {
            let size = match *step {
                _ if !shape.scalar.is_float() => 0.0,
                Step::Variable(slot) => self.bindings.facts(slot).float.magnitude().lo,
                Step::Op(Op::FMul | Op::Splat, _, ref operands) => {
                    operands.iter().map(|&at| least[usize::from(at)]).product()
                }
                _ => 0.0,
            };
            least.push(size);
            !matches!(step, Step::Op(Op::FMul, ..)) || size == 0.0 || size >= shape.scalar.least_normal()
        })
    }
}

/// How many operands in `plan` are this step, or a splat of it.
fn uses(plan: &Plan, step: &Step) -> usize {
    let is_it = |at: &u8| match &plan[usize::from(*at)].0 {
        Step::Op(Op::Splat, _, lane) => plan[usize::from(lane[0])].0 == *step,
        other => other == step,
    };
    let operands = plan.iter().filter_map(|(user, _)| match user {
        Step::Op(op, _, operands) if *op != Op::Splat => Some(operands),
        _ => None,
    });
    operands.flatten().filter(|at| is_it(at)).count()
}
