//! Builds the right side of a match and connects it to the left side.
//!
//! The two classes are merged only if each side is valid for the other's users. Any other rewrite is recorded as a
//! [`Replacement`], which extraction follows in one direction. Matching and congruence never see a replacement, so
//! nothing that is derived from the left side can reach the users of the right side.

use super::bindings::{Match, MatchBindings, Plans, operands};
use crate::analysis::float_safety::accuracy;
use crate::egraph::Settings;
use crate::egraph::analysis::{self, EGraph, Replacement};
use crate::egraph::node::Node;
use crate::ir::{Datum, Freedoms, Scalar};
use crate::rules::Rule;
use crate::rules::plan::Step;
use crate::rules::syntax::Claim;
use egg::{Id, Language};
use smallvec::SmallVec;

pub struct Applier<'a, 'r> {
    pub egraph: &'a mut EGraph,
    pub settings: &'a Settings<'r>,
    pub plans: &'a Plans<'r>,
    /// The top node of the latest right side that was built.
    pub built: Option<Node>,
}

impl<'r> Applier<'_, 'r> {
    /// Returns whether the match added anything.
    pub fn apply(&mut self, found: &Match) -> bool {
        let rule = self.settings.rules.rule(found.rule);
        let left = &self.egraph[found.root].data;
        let is_open = !left.is_atom && !left.is_replaced && left.freedoms().contains(rule.needs);
        is_open && self.build(rule, found).is_some_and(|(right, is_op)| self.connect(rule, found, right, is_op))
    }

    /// Adds the right side. Returns its class, and whether it is an op rather than a variable or a constant.
    fn build(&mut self, rule: &'r Rule, found: &Match) -> Option<(Id, bool)> {
        let is_exact = !rule.needs.intersects(Freedoms::REARRANGE);
        let bindings = MatchBindings::new(self.egraph, rule, found, self.plans, |id| &self.egraph[id].data);
        let plan = bindings.plan(&rule.right, Some(self.egraph[found.root].data.shape))?;
        bindings.candidate().is_allowed(&plan).then_some(())?;
        let mut constants = SmallVec::<[Datum; 2]>::new();
        for (step, shape) in plan.iter().rev() {
            match step {
                _ if !self.settings.modes.computes(shape.scalar) => return None,
                Step::Constant(expr) => constants.push(expr.constant(*shape, &bindings)?),
                &Step::Op(op, ..) if !self.settings.can_create(op, *shape) => return None,
                _ => {}
            }
        }
        let mut ids = SmallVec::<[Id; 8]>::new();
        for (step, shape) in plan.iter() {
            ids.push(match step {
                &Step::Variable(slot) => found.class(slot),
                Step::Constant(_) => self.constant(constants.pop()?, found, is_exact)?,
                Step::Op(op, index, steps) => {
                    let args = &operands(steps, &ids)[..steps.len()];
                    let is_root = ids.len() + 1 == plan.len();
                    let node = found.node(self.egraph, (*op, *index, *shape), args, is_root)?;
                    match analysis::fold(self.egraph, &node) {
                        Some(datum) if !is_exact && self.underflows(&node, &datum) => return None,
                        Some(datum) => self.constant(datum, found, is_exact)?,
                        None => self.add(node, found, is_root)?,
                    }
                }
            });
        }
        Some((*ids.last()?, matches!(plan.last()?.0, Step::Op(..))))
    }

    /// Whether `result`, which is `node` folded, underflowed to zero.
    fn underflows(&self, node: &Node, result: &Datum) -> bool {
        let constant = |&arg: &Id| self.egraph[arg].data.constant.map(|n| &self.egraph.analysis.constants[n as usize]);
        node.op().is_some_and(|op| accuracy::underflows(op, node.args().iter().filter_map(constant), result))
    }

    /// Adds a constant, unless an inexact or relaxed rewrite made it and it is out of the type's normal range.
    fn constant(&mut self, datum: Datum, found: &Match, is_exact: bool) -> Option<Id> {
        let scalar = if found.modes.relaxed { Scalar::float(16) } else { datum.shape.scalar };
        let is_checked = datum.shape.scalar.is_float() && (!is_exact || found.modes.relaxed);
        (!is_checked || accuracy::is_in_range(&datum, scalar)).then(|| analysis::add_constant(self.egraph, datum))
    }

    fn add(&mut self, mut node: Node, found: &Match, is_root: bool) -> Option<Id> {
        (node.rule, node.round) = (Some(found.rule), self.egraph.analysis.round);
        node.update_children(|arg| self.egraph.find(arg));
        self.built = is_root.then_some(node);
        let left = self.egraph[found.root].data;
        let highest = node.args().iter().map(|&arg| self.egraph[arg].data.rank).fold(0, u64::max);
        let gap = left.rank.saturating_sub(highest);
        let rank = highest.saturating_add(if is_root { gap } else { gap / 4 }.max(1));
        let before = self.egraph.nodes().len();
        let id = self.egraph.add(node);
        let class = &mut self.egraph[id].data;
        if class.is_atom {
            return Some(id);
        }
        if usize::from(id) >= before {
            (class.rank, class.depth, class.is_protected) = (rank, left.depth, left.is_protected);
            self.egraph.analysis.protected.extend(left.is_protected.then_some(node));
        } else if !class.is_protected {
            (class.rank, class.depth) = (class.rank.min(rank), class.depth.min(left.depth));
        }
        (!left.is_protected || self.egraph[id].data.is_protected).then_some(id)
    }

    /// Merges the two sides, or records that the right one replaces the left. Returns whether it did either.
    fn connect(&mut self, rule: &Rule, found: &Match, right: Id, is_op: bool) -> bool {
        let (left, right) = (self.egraph.find(found.root), self.egraph.find(right));
        let (old, new) = (self.egraph[left].data, self.egraph[right].data);
        if left == right || old.is_atom || old.is_protected && !new.is_protected && !new.is_atom {
            return false;
        }
        // A rule with a variable or a constant on the right claims nothing where its left side is undefined.
        let is_refinement = rule.claim == Claim::Refines || !is_op && found.may_be_undefined;
        let can_share = match new.constant {
            // Float results depend on rounding and freedoms, so one class could otherwise get two constants.
            Some(_) => !new.shape.scalar.is_float() && found.modes.mode.is_none(),
            None => new.is_atom || new.mode == old.mode && !found.modes.mixed,
        };
        let is_equal = can_share && !is_refinement;
        // If the left side's members go out of use, the right side must not depend on them.
        if (!is_equal || new.is_protected && !old.is_protected) && new.rank > old.rank {
            return false;
        }
        if !is_equal {
            self.egraph[left].data.is_replaced = true;
            self.egraph[right].data.depth = new.depth.min(old.depth);
            self.egraph.analysis.replacements.push(Replacement {
                from: left,
                to: right,
                is_protected: old.is_protected,
            });
            return true;
        }
        let subsumes = (rule.simplifies || !is_op) && !new.is_atom && new.rank <= old.rank;
        if subsumes {
            let nodes = SmallVec::<[Node; 4]>::from_slice(&self.egraph[left].nodes);
            self.egraph.analysis.subsumed.extend(nodes);
            self.egraph[left].data.has_subsumed = true;
        }
        // Sides that are equal only under some freedom can have different bounds. Keep those of the side in use.
        if subsumes || !rule.needs.is_empty() {
            let float = if subsumes || new.is_atom || new.born < old.born { new.facts.float } else { old.facts.float };
            [left, right].into_iter().for_each(|id| self.egraph[id].data.facts.float = float);
        }
        self.egraph.union(left, right)
    }
}
