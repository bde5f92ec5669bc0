//! Counts how often the function uses each class, for the `used-once` guard.

use super::analysis::EGraph;
use super::import::Skeleton;
use super::node::{Head, Node};
use crate::ir::{Cfg, Function, Inst, Value};
use crate::support::hash::HashMap;
use egg::Id;

/// Sets [`ClassData::uses`](super::analysis::ClassData::uses) in a graph that has just been imported.
pub fn count(egraph: &mut EGraph, skeleton: &Skeleton, function: &Function, cfg: &Cfg) {
    let leaf = |(id, node): (usize, &Node)| {
        (node.head == Head::Leaf).then(|| (skeleton.leaves[node.imm as usize].0, Id::from(id)))
    };
    // A placeholder has the value of an earlier leaf, which is the one to keep.
    let leaves: HashMap<Value, Id> = egraph.nodes().iter().enumerate().rev().filter_map(leaf).collect();
    let class = |value: Value| value.inst().and_then(|inst| skeleton.classes[inst]).or(leaves.get(&value).copied());
    for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
        // A cast between signs is in the class of its operand, and is no use of it.
        let operands = |&inst: &Inst| {
            function.insts[inst]
                .args
                .iter()
                .filter_map(|&arg| class(arg))
                .filter(move |&id| Some(id) != skeleton.classes[inst])
        };
        for id in block.insts.iter().flat_map(operands).chain(block.terminator.values().filter_map(class)) {
            egraph[id].data.uses = egraph[id].data.uses.saturating_add(1);
        }
    }
}
