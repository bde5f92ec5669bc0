//! Builds the right side of a match and connects it to the left side.
//!
//! The two classes are merged only if each side is valid for the other's users. Any other rewrite is recorded as a
//! [`Replacement`], which extraction follows in one direction. Matching and congruence never see a replacement, so
//! nothing that is derived from the left side can reach the users of the right side.

use super::bindings::{Match, MatchBindings, Plans, operands};
use crate::analysis::float_safety::accuracy;
use crate::egraph::Settings;
use crate::egraph::analysis::{self, EGraph, Replacement};
use crate::egraph::explain::Outcome;
use crate::egraph::node::Node;
use crate::ir::{Datum, Freedoms, Op, Scalar};
use crate::rules::Rule;
use crate::rules::plan::Step;
use crate::rules::syntax::{Claim, Index};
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
    /// The error says why the match added nothing.
    pub fn apply(&mut self, found: &Match) -> Result<(), Outcome> {
        let rule = self.settings.rules.rule(found.rule);
        let left = &self.egraph[found.root].data;
        require(!left.is_atom && !left.is_replaced, Outcome::Preempted)?;
        require(left.freedoms().contains(rule.needs), Outcome::Blocked)?;
        let (right, is_op) = self.build(rule, found)?;
        self.connect(rule, found, right, is_op)
    }

    /// Adds the right side. Returns its class, and whether it is an op rather than a variable or a constant.
    fn build(&mut self, rule: &'r Rule, found: &Match) -> Result<(Id, bool), Outcome> {
        let is_exact = !rule.needs.intersects(Freedoms::REARRANGE);
        let bindings = MatchBindings::new(self.egraph, rule, found, self.plans, |id| &self.egraph[id].data);
        let plan = bindings.plan(&rule.right, Some(self.egraph[found.root].data.shape)).ok_or(Outcome::IllTyped)?;
        require(bindings.candidate().is_allowed(&plan), Outcome::Inaccurate)?;
        let mut constants = SmallVec::<[Datum; 2]>::new();
        for &(ref step, shape) in plan.iter().rev() {
            match *step {
                _ if !self.settings.modes.computes(shape.scalar) => return Err(Outcome::LacksType(shape.scalar)),
                Step::Constant(expr) => constants.push(expr.constant(shape, &bindings).ok_or(Outcome::OutOfRange)?),
                Step::Op(op, ..) if !self.settings.can_create(op, shape) => return Err(Outcome::LacksOp(op, shape)),
                _ => {}
            }
        }
        let mut ids = SmallVec::<[Id; 8]>::new();
        for (step, shape) in plan.iter() {
            let is_root = ids.len() + 1 == plan.len();
            ids.push(match step {
                &Step::Variable(slot) => self.gather(found.class(slot), found, is_root)?,
                Step::Constant(_) => self.constant(constants.pop().expect("it was computed"), found, is_exact)?,
                Step::Op(op, index, steps) => {
                    let args = &operands(steps, &ids)[..steps.len()];
                    let cause = if op.has_lane() { Outcome::OutOfRange } else { Outcome::MayTrap };
                    let node = found.node(self.egraph, (*op, *index, *shape), args, is_root).ok_or(cause)?;
                    match analysis::fold(self.egraph, &node) {
                        Some(datum) if !is_exact && self.underflows(&node, &datum) => return Err(Outcome::OutOfRange),
                        Some(datum) => self.constant(datum, found, is_exact)?,
                        None => self.gathered_part(&node).map_or_else(|| self.add(node, found, is_root), Ok)?,
                    }
                }
            });
        }
        Ok((ids[ids.len() - 1], matches!(plan[plan.len() - 1].0, Step::Op(..))))
    }

    /// The class to use for a variable's. If only loads of its parts matched, that is a `construct` of them. The rule
    /// holds for any value of the other parts, so they repeat one that matched.
    fn gather(&mut self, whole: Id, found: &Match, is_root: bool) -> Result<Id, Outcome> {
        let loaded = || found.loaded.iter().filter(|loaded| loaded.whole == whole);
        let Some(first) = loaded().next() else { return Ok(whole) };
        let (shape, mut parts) = (self.egraph[whole].data.shape, SmallVec::<[Id; 4]>::new());
        for index in 0..shape.parts().1.into() {
            parts.push(self.gather(
                loaded().find(|loaded| loaded.index == index).unwrap_or(first).part,
                found,
                false,
            )?);
        }
        let node = found.node(self.egraph, (Op::Construct, Index::Fixed(0), shape), &parts, is_root);
        let id = self.add(node.expect("it cannot trap"), found, is_root)?;
        self.egraph[id].data.is_gathered = true;
        Ok(id)
    }

    /// The part that `node` takes, if it is an `extract` of a gathered class.
    fn gathered_part(&self, node: &Node) -> Option<Id> {
        let whole = (node.op() == Some(Op::Extract)).then(|| &self.egraph[node.args()[0]])?;
        let construct = whole.iter().find(|member| whole.data.is_gathered && member.op() == Some(Op::Construct))?;
        Some(construct.args()[node.imm as usize])
    }

    /// Whether `result`, which is `node` folded, underflowed to zero.
    fn underflows(&self, node: &Node, result: &Datum) -> bool {
        let constant = |&arg: &Id| self.egraph[arg].data.constant.map(|n| &self.egraph.analysis.constants[n as usize]);
        node.op().is_some_and(|op| accuracy::underflows(op, node.args().iter().filter_map(constant), result))
    }

    /// Adds a constant, unless an inexact or relaxed rewrite made it and it is out of the type's normal range.
    fn constant(&mut self, datum: Datum, found: &Match, is_exact: bool) -> Result<Id, Outcome> {
        let scalar = if found.modes.relaxed { Scalar::float(16) } else { datum.shape.scalar };
        let is_checked = datum.shape.scalar.is_float() && (!is_exact || found.modes.relaxed);
        require(!is_checked || accuracy::is_in_range(&datum, scalar), Outcome::OutOfRange)?;
        Ok(analysis::add_constant(self.egraph, datum))
    }

    fn add(&mut self, mut node: Node, found: &Match, is_root: bool) -> Result<Id, Outcome> {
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
            return Ok(id);
        }
        if usize::from(id) >= before {
            (class.rank, class.depth, class.is_protected) = (rank, left.depth, left.is_protected);
            self.egraph.analysis.protected.extend(left.is_protected.then_some(node));
        } else if !class.is_protected {
            (class.rank, class.depth) = (class.rank.min(rank), class.depth.min(left.depth));
        }
        require(!left.is_protected || self.egraph[id].data.is_protected, Outcome::Blocked).map(|()| id)
    }

    /// Merges the two sides, or records that the right one replaces the left.
    fn connect(&mut self, rule: &Rule, found: &Match, right: Id, is_op: bool) -> Result<(), Outcome> {
        let (left, right) = (self.egraph.find(found.root), self.egraph.find(right));
        let (old, new) = (self.egraph[left].data, self.egraph[right].data);
        require(left != right && !old.is_atom, Outcome::NothingNew)?;
        require(!old.is_protected || new.is_protected || new.is_atom, Outcome::Blocked)?;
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
            return Err(Outcome::Blocked);
        }
        if !is_equal {
            self.egraph[left].data.is_replaced = true;
            self.egraph[right].data.depth = new.depth.min(old.depth);
            self.egraph.analysis.replacements.push(Replacement {
                from: left,
                to: right,
                is_protected: old.is_protected,
            });
            return Ok(());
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
        self.egraph.union(left, right);
        Ok(())
    }
}

fn require(condition: bool, otherwise: Outcome) -> Result<(), Outcome> {
    if condition { Ok(()) } else { Err(otherwise) }
}
