//! Records the rewrites that passes make with rules, outside the e-graph.

use super::changes::Change;
use super::labels::{self, Labels, Purposes};
use super::{Outcome, Trace};
use crate::ir::{Cfg, Decls, Function, Inst, Value};
use crate::rules::RuleId;
use crate::target::{Costs, UNIT};
use cranelift_entity::SecondaryMap;
use symbolic_expressions::Sexp;

/// What is known about a function before a pass starts to edit it.
pub struct PassTrace {
    purposes: Purposes,
    uses: SecondaryMap<Inst, u32>,
}

impl PassTrace {
    pub fn new(decls: &Decls, function: &Function, cfg: &Cfg) -> PassTrace {
        let mut uses = SecondaryMap::<Inst, u32>::new();
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            let operands = block.insts.iter().flat_map(|&inst| function.insts[inst].args.iter().copied());
            operands.chain(block.terminator.values()).filter_map(Value::inst).for_each(|inst| uses[inst] += 1);
        }
        PassTrace { purposes: Labels::new(decls, function, cfg).purposes, uses }
    }

    /// Records that `rule` matched these instructions, and replaced the last of them by `value`. The instructions that it
    /// built start at index `first_built`.
    pub fn record(
        &self,
        trace: &mut Trace,
        (decls, function, costs): (&Decls, &Function, &Costs),
        rule: RuleId,
        matched: &[Inst],
        (value, first_built): (Value, usize),
    ) {
        let (labels, root) = (Labels { decls, function, purposes: self.purposes.clone() }, matched[matched.len() - 1]);
        let before = spell(&labels, root.into(), &|inst| matched.contains(&inst));
        if trace.follows(rule) {
            trace.outcomes.push((format!("{} = {before}", labels.value(root.into())), Outcome::Won));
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

/// `value` as a term, in which the instructions that `is_open` accepts are spelled out and the others are named.
fn spell(labels: &Labels, value: Value, is_open: &dyn Fn(Inst) -> bool) -> Sexp {
    let Some(data) = value.inst().filter(|&inst| is_open(inst)).map(|inst| &labels.function.insts[inst]) else {
        return Sexp::String(labels.value(value));
    };
    labels::term(data.op, data.imm, data.args.iter().map(|&arg| spell(labels, arg, is_open)).collect())
}
