//! A compact copy of the e-graph for matching, with summaries that rule out most rules at once.

use crate::egraph::node::{Head, Node};
use crate::egraph::view::View;
use crate::ir::Op;
use crate::rules::OpSet;
use egg::{Id, Language};

/// A node or a [synonym](crate::egraph::synonyms) as patterns see it. A constant vector whose lanes agree appears as a
/// `splat`, and a `splat` also as a `construct`.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub op: Op,
    pub arity: u8,
    /// The latest iteration in which it was new, or one of its operands had changed.
    pub stamp: u8,
    pub class: u32,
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
        let mut synonyms: Vec<(Id, &Node)> =
            view.egraph.analysis.synonyms.iter().map(|(id, node)| (view.egraph.find(*id), node)).collect();
        synonyms.sort_by_key(|&(id, _)| id);
        let mut synonyms = synonyms.into_iter().peekable();
        for &id in &view.ids {
            index.add(view, id, std::iter::from_fn(|| synonyms.next_if(|&(of, _)| of == id)).map(|(_, node)| node));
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

    fn add(&mut self, view: &View<'a>, id: Id, synonyms: impl Iterator<Item = &'a Node>) {
        let (start, mut summary) = (self.members.len() as u32, Summary::default());
        let mut push = |op, operands: &[Id], node: &'a Node| {
            let (arity, class) = (operands.len() as u8, usize::from(id) as u32);
            let mut member = Member { op, arity, stamp: node.round, class, args: [0; 4], node };
            for (slot, &arg) in member.args.iter_mut().zip(operands) {
                *slot = usize::from(arg) as u32;
                member.stamp = member.stamp.max(view[arg].data.changed);
            }
            summary.ops |= OpSet::of(op);
            summary.newest[0] = summary.newest[0].max(member.stamp);
            self.members.push(member);
        };
        for node in view[id].nodes {
            match (node.op(), view[id].data.lane) {
                (Some(Op::Splat), _) if view.egraph.analysis.shows_constructs => {
                    push(Op::Splat, node.args(), node);
                    push(Op::Construct, &[node.args()[0]; 4][..node.shape.rows.into()], node);
                }
                (Some(op), _) => push(op, node.args(), node),
                (None, Some(lane)) => push(Op::Splat, &[view.egraph.find(lane)], node),
                (None, None) => {}
            }
        }
        for node in synonyms {
            if let Some(op) = node.op().filter(|op| op.is_move() || !view[id].data.is_atom) {
                push(op, node.map_children(|arg| view.egraph.find(arg)).args(), node);
            }
        }
        if view[id].nodes.first().is_some_and(|node| node.head == Head::Constant) {
            summary.ops |= OpSet::CONSTANT;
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
