//! Merges block parameters that get the same value on every edge.

use crate::ir::{Args, Block, Substitution};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Context, edit};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;

pub static PASS: Pass =
    Pass::function("merge-params", run).alias("params").also_after(&[Changes::BLOCKS, Changes::MOVED, Changes::SHARED]);

fn run(cx: &mut Context) -> bool {
    let mut substitution = Substitution::default();
    let mut changed = false;
    let mut columns = arguments(cx);
    let mut seen = HashMap::default();
    for &block in &cx.cfg.order()[1..] {
        seen.clear();
        for (&param, mut column) in cx.function.blocks[block].params.iter().zip(std::mem::take(&mut columns[block])) {
            column.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            let first = *seen.entry((column, cx.function.insts[param].flags)).or_insert(param);
            if first != param {
                substitution.set(param, first.into());
                changed = true;
            }
        }
    }
    if changed {
        cx.function.substitute(cx.cfg.order(), &mut substitution);
        edit::retain_params(cx, |param| !substitution.replaces(param));
    }
    changed
}

/// For each parameter of each block that has several, what every edge passes.
fn arguments(cx: &Context) -> SecondaryMap<Block, Vec<Args>> {
    let mut columns = SecondaryMap::<Block, Vec<Args>>::new();
    let edges = cx.cfg.order().iter().flat_map(|&block| cx.function.blocks[block].terminator.edges());
    for edge in edges.filter(|edge| edge.args.len() > 1) {
        columns[edge.block].resize(edge.args.len(), Args::new());
        columns[edge.block].iter_mut().zip(&edge.args).for_each(|(column, &arg)| column.push(arg));
    }
    columns
}
