//! Builds the right side of a match, and joins it to the left.
//!
//! There are two ways to join. A *union* makes each side a choice for the other's users. A *replacement* retires the
//! members of the left side first, so that its users get the right side and nobody gets the left: that is what a
//! refinement needs, and an inexact rule whose right side has stricter users.

use super::bound::{Bound, Match, Plans, operands};
use crate::analysis::facts::Facts;
use crate::egraph::Settings;
use crate::egraph::analysis::{self, EGraph};
use crate::egraph::node::Node;
use crate::ir::{Datum, Freedoms, Op, Scalar, Shape};
use crate::rules::Rule;
use crate::rules::plan::Step;
use crate::rules::syntax::{Claim, Term};
use egg::{Id, Language};
use smallvec::SmallVec;

/// A node that was replaced by something it is not exactly equal to.
pub struct Retired {
    node: Node,
    class: Id,
    /// What made the two equal. `None` if nothing does.
    needs: Option<Freedoms>,
}

pub struct Applier<'a, 'r> {
    pub egraph: &'a mut EGraph,
    pub settings: &'a Settings<'r>,
    pub plans: &'a Plans<'r>,
    pub retired: Vec<Retired>,
}

impl<'r> Applier<'_, 'r> {
    /// Returns whether the graph learnt something.
    pub fn apply(&mut self, found: &Match) -> bool {
        let rule = self.settings.rules.rule(found.rule);
        let left = self.egraph[found.root].data;
        let is_open = !left.is_atom && left.tolerance.contains(rule.needs);
        is_open && self.build(rule, found).is_some_and(|(right, is_equal)| self.join(rule, found, right, is_equal))
    }

    /// The class of the right side, and whether that is its exact value rather than a replacement for it.
    fn build(&mut self, rule: &'r Rule, found: &Match) -> Option<(Id, bool)> {
        let is_exact = !rule.needs.intersects(Freedoms::REARRANGE);
        let bound = Bound::new(self.egraph, rule, found, self.plans, |id| &self.egraph[id].data);
        let plan = bound.plan(&rule.right, Some(self.egraph[found.root].data.shape))?;
        let mut constants = SmallVec::<[Datum; 2]>::new();
        for (step, shape) in plan.iter().rev() {
            match step {
                _ if !self.settings.modes.computes(shape.scalar) => return None,
                Step::Constant(expr) => constants.push(expr.constant(*shape, &bound)?),
                &Step::Op(op, ..) if !self.can_write(op, *shape) => return None,
                _ => {}
            }
        }
        let (mut ids, mut is_equal) = (SmallVec::<[Id; 8]>::new(), true);
        for (step, shape) in plan.iter() {
            ids.push(match step {
                &Step::Variable(slot) => found.class(slot),
                Step::Constant(_) => self.constant(constants.pop()?, found, is_exact)?,
                Step::Op(op, index, steps) => {
                    let args = &operands(steps, &ids)[..steps.len()];
                    let node = found.node(self.egraph, *op, *index, *shape, args)?;
                    match analysis::fold(self.egraph, &node) {
                        Some(datum) if is_exact || !self.vanishes(&node, &datum) => {
                            self.constant(datum, found, is_exact)?
                        }
                        Some(_) => return None,
                        None => self.add(node, found, ids.len() + 1 == plan.len(), &mut is_equal)?,
                    }
                }
            });
        }
        Some((*ids.last()?, is_equal && matches!(plan.last()?.0, Step::Op(..))))
    }

    /// Whether the output can hold this op.
    fn can_write(&self, op: Op, shape: Shape) -> bool {
        use Op::*;
        match op {
            _ if self.settings.output == crate::egraph::Output::Listing => true,
            Select => !shape.is_matrix() || self.settings.modes.selects_aggregates(),
            Popcount | BitRev | FindLsb | FindUMsb | FindSMsb | UBfe | SBfe | Bfi => shape.scalar.bits == 32,
            Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 => shape.scalar.bits < 64,
            Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Radians | Degrees => shape.scalar.bits < 64,
            _ => !op.is_machine(),
        }
    }

    /// Whether a product, quotient or power of constants came to zero by underflow.
    fn vanishes(&self, node: &Node, result: &Datum) -> bool {
        let zeros = |datum: &Datum| datum.floats().filter(|&lane| lane == 0.0).count();
        let operand =
            |&arg: &Id| self.egraph[arg].data.constant.map(|n| zeros(&self.egraph.analysis.constants[n as usize]));
        matches!(node.op(), Some(Op::FMul | Op::FDiv | Op::Pow | Op::Exp | Op::Exp2))
            && zeros(result) > node.args().iter().filter_map(operand).sum()
    }

    /// Regrouping must not change a result grossly, so it makes no new constant that is out of range.
    fn constant(&mut self, datum: Datum, found: &Match, is_exact: bool) -> Option<Id> {
        let scalar = if found.context.relaxed { Scalar::float(16) } else { datum.shape.scalar };
        let is_gross = |lane: f64| {
            lane != 0.0 && (lane.abs() < scalar.least_normal() || !scalar.decode(scalar.encode(lane)).is_finite())
        };
        let is_checked = datum.shape.scalar.is_float() && (!is_exact || found.context.relaxed);
        if is_checked && datum.floats().any(is_gross) {
            return None;
        }
        Some(analysis::add_constant(self.egraph, datum))
    }

    fn add(&mut self, mut node: Node, found: &Match, is_root: bool, is_equal: &mut bool) -> Option<Id> {
        (node.rule, node.round) = (Some(found.rule), self.egraph.analysis.round);
        node.update_children(|arg| self.egraph.find(arg));
        let left = self.egraph[found.root].data;
        let highest = node.args().iter().map(|&arg| self.egraph[arg].data.rank).fold(0, u64::max);
        let gap = left.rank.saturating_sub(highest);
        let rank = highest.saturating_add(if is_root { gap } else { gap / 4 }.max(1));
        let before = self.egraph.nodes().len();
        let id = self.egraph.add(node);
        let class = &mut self.egraph[id];
        let is_new = usize::from(id) >= before;
        let is_member = is_new || class.nodes.contains(&node);
        *is_equal &= is_member || !class.data.has_replaced;
        if class.data.is_atom {
            return Some(id);
        }
        if is_new {
            (class.data.rank, class.data.depth) = (rank, left.depth);
        } else if is_member {
            (class.data.rank, class.data.depth) = (class.data.rank.min(rank), class.data.depth.min(left.depth));
        }
        if !is_root {
            left.tolerance.contains(class.data.spread).then_some(())?;
            class.data.tolerance &= left.tolerance;
        }
        Some(id)
    }

    fn join(&mut self, rule: &Rule, found: &Match, right: Id, is_equal: bool) -> bool {
        let (left, right) = (self.egraph.find(found.root), self.egraph.find(right));
        let (old, new) = (self.egraph[left].data, self.egraph[right].data);
        let is_variable = !matches!(rule.right, Term::Op(..));
        if left == right || old.is_atom || !is_variable && !old.tolerance.contains(new.spread) {
            return false;
        }
        let is_symmetric = is_equal && !found.context.mixed && new.tolerance.contains(old.spread | rule.needs);
        let can_replace = new.rank <= old.rank;
        let unites = is_symmetric && !new.is_atom && rule.claim == Claim::Equals && !(rule.simplifies && can_replace);
        if unites {
            self.egraph[left].data.spread |= rule.needs;
        } else if can_replace {
            let is_refinement = !is_variable && (rule.claim == Claim::Refines || found.context.mixed);
            let needs = (!is_refinement).then_some(rule.needs | old.spread);
            let class = &mut self.egraph[left];
            let nodes = std::mem::take(&mut class.nodes);
            class.data.members = 0;
            class.data.facts = Facts::unknown(old.shape.scalar);
            class.data.facts.float = new.facts.float;
            (class.data.spread, class.data.tolerance) = (Freedoms::empty(), old.tolerance | new.spread);
            class.data.has_replaced |= needs != Some(Freedoms::empty());
            if class.data.has_replaced && !new.is_atom {
                self.retired.extend(nodes.into_iter().map(|node| Retired { node, class: left, needs }));
            }
        } else {
            return false;
        }
        self.egraph.union(left, right)
    }

    /// Restores congruence. That can bring a retired node back, with all that was found equal to it elsewhere.
    pub fn rebuild(&mut self) {
        self.egraph.analysis.is_rebuilding = true;
        self.egraph.rebuild();
        self.egraph.analysis.is_rebuilding = false;
        for retired in &mut self.retired {
            retired.node.update_children(|arg| self.egraph.find(arg));
            let class = &mut self.egraph[retired.class];
            if let Ok(at) = class.nodes.binary_search(&retired.node) {
                match retired.needs {
                    _ if !class.data.is_suspect && class.nodes.len() > 1 => drop(class.nodes.remove(at)),
                    Some(needs) if class.data.tolerance.contains(needs) => class.data.spread |= needs,
                    _ => self.egraph.analysis.conflict = Some("a replaced form became a choice again"),
                }
            }
        }
    }
}
