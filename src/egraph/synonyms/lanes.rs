//! Lanes and columns that are loaded one by one, as `extract`s of one vector or matrix.
//!
//! If the function never loads the whole, a placeholder leaf stands for it. A right side that uses the whole gets a
//! `construct` of the parts that were matched, so no load is added, widened or moved.

use crate::analysis::alias::{AliasAnalysis, Index, Path, Region};
use crate::egraph::FunctionInfo;
use crate::egraph::analysis::EGraph;
use crate::egraph::import::Skeleton;
use crate::egraph::node::{Head, Node};
use crate::ir::{Effect, Inst, Op, Shape, Value};
use crate::support::hash::{HashMap, HashSet};
use egg::Id;

/// A load that a match took as an `extract`.
#[derive(Clone, Copy, Debug)]
pub struct LoadedPart {
    pub whole: Id,
    pub index: u32,
    pub part: Id,
}

/// Two loads of equal contents give the same value.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Contents {
    root: Value,
    path: Path,
    /// Changes wherever the memory may have. 0 for read-only memory.
    version: u32,
    is_relaxed: bool,
}

pub fn add(egraph: &mut EGraph, skeleton: &mut Skeleton, info: &FunctionInfo) {
    let loads = loads(egraph, skeleton, info);
    let mut classes: HashMap<Contents, Id> =
        loads.iter().rev().map(|(contents, id, _)| (contents.clone(), *id)).collect();
    let (mut placeholders, mut done) = (HashSet::default(), HashSet::default());
    for (mut contents, mut part, leaf) in loads {
        while let Some(Index::Constant(index)) = contents.path.pop()
            && let Some(shape) = shape(info, &contents).filter(|shape| index < shape.parts().1.into())
        {
            let known = egraph[part].data;
            let whole = *classes.entry(contents.clone()).or_insert_with(|| {
                let id = egraph.add(Node::atom(Head::Leaf, shape, skeleton.leaves.len() as u32));
                skeleton.leaves.push(skeleton.leaves[leaf]);
                (egraph[id].data.facts, egraph[id].data.is_relaxed) = (known.facts, known.is_relaxed);
                placeholders.insert(id);
                id
            });
            if placeholders.contains(&whole) {
                let class = &mut egraph[whole].data;
                (class.facts, class.variation) = (class.facts.join(&known.facts), class.variation.max(known.variation));
            }
            if done.insert(part) {
                super::add_move(egraph, part, (Op::Extract, known.shape, index as u32), &[whole]);
            }
            part = whole;
        }
    }
}

/// What each load that is a leaf reads, its class and its index among the leaves.
fn loads(egraph: &EGraph, skeleton: &Skeleton, info: &FunctionInfo) -> Vec<(Contents, Id, usize)> {
    let FunctionInfo { decls, function, cfg, .. } = *info;
    let leaves: HashMap<Inst, usize> =
        skeleton.leaves.iter().enumerate().filter_map(|(leaf, (value, _))| Some((value.inst()?, leaf))).collect();
    let (mut aliases, mut loads, mut version) = (AliasAnalysis::default(), Vec::new(), 0);
    for &block in cfg.order() {
        version += 1;
        for &inst in &function.blocks[block].insts {
            let data = &function.insts[inst];
            version += u32::from(decls.effect(data) > Effect::Reads);
            let Some(&leaf) = leaves.get(&inst).filter(|_| data.op == Op::Load) else { continue };
            let place = aliases.place(decls, function, data.args[0]);
            let id = decls.shape(data.ty).and_then(|shape| egraph.lookup(Node::atom(Head::Leaf, shape, leaf as u32)));
            if let Some(id) = id.filter(|_| !place.object.volatile && place.object.region != Region::Unknown) {
                let version = if place.is_constant() { 0 } else { version };
                let contents = Contents { root: place.root, path: place.path, version, is_relaxed: data.flags.relaxed };
                loads.push((contents, id, leaf));
            }
        }
    }
    loads
}

fn shape(&FunctionInfo { decls, function, .. }: &FunctionInfo, contents: &Contents) -> Option<Shape> {
    let (_, whole) = decls.pointer(function.type_of(decls, contents.root))?;
    let step = |ty, index: &Index| decls.part_type(ty, if let Index::Constant(index) = *index { index } else { 0 });
    decls.shape(contents.path.iter().try_fold(whole, step)?)
}
