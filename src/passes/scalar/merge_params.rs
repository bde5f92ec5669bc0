//! Merges block parameters that get the same value on every edge.

use crate::ir::{Args, Block, Substitution};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Context, edit};
use crate::support::hash::HashMap;

pub static PASS: Pass =
    Pass::function("merge-params", run).alias("params").also_after(&[Changes::BLOCKS, Changes::MOVED, Changes::SHARED]);

fn run(cx: &mut Context) -> bool {
    let mut substitution = Substitution::default();
    let mut changed = false;
    let mut columns = arguments(cx);
    for &block in &cx.cfg.order()[1..] {
        let Some(columns) = columns.remove(&block) else { continue };
        let mut seen = HashMap::default();
        for (&param, mut column) in cx.function.blocks[block].params.iter().zip(columns) {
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
fn arguments(cx: &Context) -> HashMap<Block, Vec<Args>> {
    let mut columns = HashMap::<Block, Vec<Args>>::default();
    let edges = cx.cfg.order().iter().flat_map(|&block| cx.function.blocks[block].terminator.edges());
    for edge in edges.filter(|edge| edge.args.len() > 1) {
        let columns = columns.entry(edge.block).or_insert_with(|| vec![Args::new(); edge.args.len()]);
        columns.iter_mut().zip(&edge.args).for_each(|(column, &arg)| column.push(arg));
    }
    columns
}
