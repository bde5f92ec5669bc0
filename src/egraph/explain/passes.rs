//! Records the rewrites that passes make with rules, outside the e-graph.

use super::changes::Change;
use super::labels::{self, Labels, Roles};
use super::{Finding, Outcome, Trace};
use crate::analysis::facts::Facts;
use crate::egraph::Settings;
use crate::ir::{Cfg, Decls, Function, Inst, Shape, Value};
use crate::rules::RuleId;
use crate::rules::matcher::Matcher;
use crate::rules::rewrite::{Rewrite, Site};
use crate::target::UNIT;
use cranelift_entity::SecondaryMap;
use std::rc::Rc;
use symbolic_expressions::Sexp;

/// What is known about a function before a pass starts to edit it.
pub struct PassTrace {
    roles: Rc<Roles>,
    uses: SecondaryMap<Inst, u32>,
}

impl PassTrace {
    pub fn new(decls: &Decls, function: &Function, cfg: &Cfg) -> PassTrace {
        let mut uses = SecondaryMap::<Inst, u32>::new();
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            let operands = block.insts.iter().flat_map(|&inst| function.insts[inst].args.iter().copied());
            operands.chain(block.terminator.values()).filter_map(Value::inst).for_each(|inst| uses[inst] += 1);
        }
        PassTrace { roles: Labels::new(decls, function, cfg).roles, uses }
    }

    /// Records that `rule` matched, and what kept it from making this rewrite.
    pub fn record_obstacle(
        &self,
        trace: &mut Trace,
        (decls, function): (&Decls, &Function),
        (rule, Rewrite { matched, .. }): (RuleId, &Rewrite),
        outcome: Outcome,
    ) {
        if trace.follows(rule) {
            let (labels, root) = (Labels { decls, function, roles: self.roles.clone() }, matched[matched.len() - 1]);
            let place = labels.definition(root, &spell(&labels, root.into(), &|inst| matched.contains(&inst)));
            trace.findings.push(Finding { outcome, inst: Some(root), place, details: Vec::new() });
        }
    }

    /// Records that `rule` made this rewrite, and replaced the last matched instruction by `value`. The instructions that it
    /// built start at index `first_built`.
    pub fn record(
        &self,
        trace: &mut Trace,
        (decls, function, settings): (&Decls, &Function, &Settings),
        (rule, rewrite): (RuleId, &Rewrite),
        (value, first_built): (Value, usize),
    ) {
        let (matched, costs) = (&rewrite.matched, settings.costs);
        let (labels, root) = (Labels { decls, function, roles: self.roles.clone() }, matched[matched.len() - 1]);
        let before = spell(&labels, root.into(), &|inst| matched.contains(&inst));
        if let Some(outcome) = trace.followed_in(settings.rules).and_then(|followed| {
            if followed == rule { Some(Outcome::Won) } else { rival(&labels, settings, followed, (root, rewrite)) }
        }) {
            let details = (outcome != Outcome::Won).then(|| format!("replaced by rule {}", settings.rules.name(rule)));
            let (place, details) = (labels.definition(root, &before), details.into_iter().collect());
            trace.findings.push(Finding { outcome, inst: Some(root), place, details });
        }
        // Taking vectors apart and rebuilding them is too common to be worth listing.
        if matched.iter().all(|&inst| function.insts[inst].op.is_move()) {
            trace.shuffles += 1;
            return;
        }
        let after = spell(&labels, value, &|inst| inst.as_u32() as usize >= first_built);
        let price = |inst: Inst| f64::from(costs.instruction(decls, function, &function.insts[inst])) / f64::from(UNIT);
        let is_dead = |&inst: &Inst| inst == root || self.uses[inst] == 1 && value != inst.into();
        let built: f64 = function.insts.keys().skip(first_built).map(price).sum();
        let saved = matched.iter().copied().filter(is_dead).map(price).sum::<f64>() - built;
        let (place, rules) = (labels.place(root), [rule].into());
        let change = Change { place, before: before.to_string(), after: after.to_string(), rules, saved };
        trace.pass_changes.push(change);
    }
}

/// What comes of the followed rule at `root`, where another rule made the rewrite. `None` if it does not apply there.
fn rival(labels: &Labels, settings: &Settings, followed: RuleId, (root, made): (Inst, &Rewrite)) -> Option<Outcome> {
    let (root, compiled @ (rule, _)) = (&labels.function.insts[root], settings.rules.compiled(followed));
    (rule.left.root() == Some(root.op) && settings.allows(rule) && settings.suits(rule)).then_some(())?;
    let no_facts = |_, shape: Shape| Facts::unknown(shape.scalar);
    let site = Site::new(labels.decls, labels.function, root, &no_facts)?.fast(settings.is_fast);
    let own = site.rewrite(&mut Matcher::default(), compiled)?;
    Some(if own.steps == made.steps { Outcome::Won } else { Outcome::Preempted })
}

/// `value` as a term, in which the instructions that `is_open` accepts are spelled out and the others are named.
fn spell(labels: &Labels, value: Value, is_open: &dyn Fn(Inst) -> bool) -> Sexp {
    let Some(data) = value.inst().filter(|&inst| is_open(inst)).map(|inst| &labels.function.insts[inst]) else {
        return Sexp::String(labels.value(value));
    };
    labels::term(data.op, data.imm, data.args.iter().map(|&arg| spell(labels, arg, is_open)).collect())
}
