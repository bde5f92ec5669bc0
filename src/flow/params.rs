//! Drops block parameters that are not needed to choose anything.
//!
//! Two parameters that get the same value on every edge are one. A parameter whose arguments are all the same
//! computation, made for it alone in each arm, is that computation made once after the join.

use super::{Body, edit, structure};
use crate::hash::HashMap;
use crate::ir::{Args, Block, Effect, Inst, InstData, Loc, Op, Substitution, Value};
use cranelift_entity::{EntitySet, SecondaryMap};

pub fn run(body: &mut Body) -> bool {
    let mut substitution = Substitution::default();
    let mut dropped = EntitySet::new();
    let mut uses = None;
    let columns = arguments(body);
    for position in 1..body.cfg.order().len() {
        let block = body.cfg.order()[position];
        let mut seen = HashMap::default();
        for (index, mut column) in columns[block].iter().cloned().enumerate() {
            let param = body.function.blocks[block].params[index];
            column.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            let by = if let Some(common) = common_computation(body, block, &column)
                && !body.function.insts[param].flags.non_uniform
                && used_once(uses.get_or_insert_with(|| count_uses(body)), &column)
            {
                let inst = body.function.insts.push(common);
                body.function.blocks[block].insts.insert(0, inst);
                inst
            } else {
                *seen.entry((column, body.function.insts[param].flags)).or_insert(param)
            };
            if by != param {
                substitution.set(param, by.into());
                dropped.insert(param);
            }
        }
    }
    if !dropped.is_empty() {
        body.function.substitute(body.cfg.order(), &mut substitution);
    }
    edit::retain_params(body, |param| !dropped.contains(param))
}

/// For each parameter of each block, what every edge passes.
fn arguments(body: &Body) -> SecondaryMap<Block, Vec<Args>> {
    let mut columns = SecondaryMap::<Block, Vec<Args>>::new();
    let edges = body.cfg.order().iter().flat_map(|&block| body.function.blocks[block].terminator.edges());
    for edge in edges.filter(|edge| !edge.args.is_empty()) {
        columns[edge.block].resize(edge.args.len(), Args::new());
        columns[edge.block].iter_mut().zip(&edge.args).for_each(|(column, &arg)| column.push(arg));
    }
    columns
}

/// What all of `column` compute. Its operands dominate every predecessor, and so the join.
fn common_computation(body: &Body, join: Block, column: &[Value]) -> Option<InstData> {
    let first = &body.function.insts[column[0].inst()?];
    let key = |data: &InstData| InstData { loc: Loc::NONE, ..data.clone() };
    let is_twin =
        |inst: Inst| body.function.insts[inst].op == first.op && key(&body.function.insts[inst]) == key(first);
    let can_move = first.op != Op::Param
        && body.decls.effect(first) <= Effect::Pinned
        && structure::latch(&body.cfg, join).is_none();
    (can_move && column[1..].iter().all(|arg| arg.inst().is_some_and(is_twin))).then(|| first.clone())
}

fn count_uses(body: &Body) -> SecondaryMap<Inst, u32> {
    let mut uses = SecondaryMap::new();
    let operands = edit::insts(body.function, &body.cfg).flat_map(|(.., data)| data.args.iter().copied());
    let passed = body.cfg.order().iter().flat_map(|&block| body.function.blocks[block].terminator.values());
    operands.chain(passed).filter_map(Value::inst).for_each(|inst| uses[inst] += 1);
    uses
}

fn used_once(uses: &SecondaryMap<Inst, u32>, column: &[Value]) -> bool {
    column.iter().all(|arg| arg.inst().is_some_and(|inst| uses[inst] == 1))
}
