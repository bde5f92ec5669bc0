//! Drops the dead instructions and blocks from a function's arenas, once they are most of it.
//!
//! Every pass has tables with an entry for each of those, and after inlining nine in ten can be dead. The rest are
//! numbered in layout order, so that passes read memory from front to back.

use super::Context;
use super::pass::{Changes, Pass};
use crate::ir::{Block, BlockData, Inst, Value};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use std::mem::{replace, take};

pub static PASS: Pass = Pass::function("compact", run).also_after(&[Changes::REMOVED]).idempotent().required();

/// Fewer dead instructions than this are not worth a walk.
const MIN_DEAD: usize = 512;

fn run(cx: &mut Context) -> bool {
    let (function, cfg) = (&mut *cx.function, &cx.cfg);
    let live: usize =
        cfg.order().iter().map(|&block| &function.blocks[block]).map(|data| data.params.len() + data.insts.len()).sum();
    if function.insts.len() < live + MIN_DEAD.max(live / 2) {
        return false;
    }
    let (mut insts, mut blocks) =
        (SecondaryMap::<Inst, Option<Inst>>::new(), SecondaryMap::<Block, Option<Block>>::new());
    insts.resize(function.insts.len());
    blocks.resize(function.blocks.len());
    let old_insts = replace(&mut function.insts, PrimaryMap::with_capacity(live + live / 4));
    let mut old_blocks = replace(&mut function.blocks, PrimaryMap::with_capacity(cfg.layout().len()));
    for &block in cfg.layout() {
        let mut data = if cfg.is_reachable(block) { take(&mut old_blocks[block]) } else { BlockData::default() };
        for inst in data.params.iter_mut().chain(&mut data.insts) {
            *inst = *insts[*inst].insert(function.insts.push(old_insts[*inst].clone()));
        }
        blocks[block] = Some(function.blocks.push(data));
    }

    let find = |value: Value| value.inst().map_or(Some(value), |inst| insts[inst].map(Value::from));
    let value = |old| find(old).expect("a used value is live");
    let block = |old: Block| blocks[old].expect("a block that is named is in the layout");
    function.insts.values_mut().flat_map(|data| &mut data.args).for_each(|arg| *arg = value(*arg));
    for data in function.blocks.values_mut() {
        data.terminator.map_values(value);
        data.terminator.edges_mut().iter_mut().for_each(|edge| edge.block = block(edge.block));
        data.merge.map_blocks(block);
        for record in &mut data.debug_values {
            (record.value, record.after) = (record.value.and_then(find), record.after.and_then(|inst| insts[inst]));
        }
    }
    function.entry = block(function.entry);
    function.inst_notes =
        take(&mut function.inst_notes).into_iter().filter_map(|(inst, notes)| Some((insts[inst]?, notes))).collect();
    cx.invalidate_cfg();
    false
}
