//! A compact copy of the e-graph for matching, with summaries that rule out most rules at once.

use crate::egraph::node::{Head, Node};
use crate::egraph::view::View;
use crate::ir::Op;
use crate::rules::OpSet;
use egg::Id;

/// A node as patterns see it. A constant vector whose lanes agree appears as a `splat`.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub op: Op,
    pub arity: u8,
    /// The latest iteration in which it was new, or one of its operands had changed.
    pub stamp: u8,
    pub args: [u32; 4],
    pub node: &'a Node,
}

#[derive(Clone, Default)]
pub struct Summary {
    /// The class's range in [`Index::members`].
    pub members: std::ops::Range<u32>,
    /// The ops of its members, and those of their operands' members.
    pub ops: OpSet,
    pub below: OpSet,
    /// The latest stamp among the members at most 0, 1 and 2 levels below the class.
    pub newest: [u8; 3],
}

pub struct Index<'a> {
    pub members: Vec<Member<'a>>,
    /// By class.
    pub summaries: Vec<Summary>,
}

impl<'a> Index<'a> {
    pub fn new(view: &View<'a>) -> Index<'a> {
        let mut index =
            Index { members: Vec::with_capacity(view.len()), summaries: vec![Summary::default(); view.len()] };
        for &id in &view.ids {
            index.add(view, id);
        }
        for level in 1..3 {
            for &id in &view.ids {
                let Summary { members, mut below, mut newest, .. } = index.summaries[usize::from(id)].clone();
                newest[level] = newest[level - 1];
                for member in &index.members[members.start as usize..members.end as usize] {
                    for operand in member.operands().iter().map(|&arg| &index.summaries[arg as usize]) {
                        newest[level] = newest[level].max(operand.newest[level - 1]);
                        below |= operand.ops;
                    }
                }
                let summary = &mut index.summaries[usize::from(id)];
                (summary.below, summary.newest) = (below, newest);
            }
        }
        index
    }

    fn add(&mut self, view: &View<'a>, id: Id) {
        let (start, mut summary) = (self.members.len() as u32, Summary::default());
        for node in view[id].nodes {
            let lane = view[id].data.lane.map(|lane| [view.egraph.find(lane)]);
            if node.head == Head::Constant {
                summary.ops |= OpSet::CONSTANT;
            }
            let (op, operands) = match (node.op(), &lane) {
                (Some(op), _) => (op, node.args()),
                (None, Some(lane)) => (Op::Splat, &lane[..]),
                (None, None) => continue,
            };
            let mut member = Member { op, arity: operands.len() as u8, stamp: node.round, args: [0; 4], node };
            for (slot, &arg) in member.args.iter_mut().zip(operands) {
                *slot = usize::from(arg) as u32;
                member.stamp = member.stamp.max(view[arg].data.changed);
            }
            summary.ops |= OpSet::of(op);
            summary.newest[0] = summary.newest[0].max(member.stamp);
            self.members.push(member);
        }
        self.summaries[usize::from(id)] = Summary { members: start..self.members.len() as u32, ..summary };
    }

    pub fn members(&self, class: u32) -> &[Member<'a>] {
        let range = &self.summaries[class as usize].members;
        &self.members[range.start as usize..range.end as usize]
    }
}

impl Member<'_> {
    pub fn operands(&self) -> &[u32] {
        &self.args[..self.arity.into()]
    }
}
