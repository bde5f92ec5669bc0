//! A clean e-graph, laid out for reading: classes by number, with what the matcher's filters need.

use super::analysis::{Class, EGraph};
use super::node::{Head, Node};
use crate::ir::Op;
use crate::rules::OpSet;
use egg::Id;

/// Changes further below a class than this are not told apart.
const FAR: u8 = 3;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub nodes: &'a [Node],
    pub data: &'a Class,
    /// The ops of its members.
    pub ops: OpSet,
    /// How many levels down the nearest new member or changed class is.
    pub news: u8,
}

pub struct View<'a> {
    pub egraph: &'a EGraph,
    /// In the order of their ids.
    pub ids: Vec<Id>,
    entries: Vec<Option<Entry<'a>>>,
    /// The ops of all classes.
    pub ops: OpSet,
}

impl<'a> View<'a> {
    pub fn new(egraph: &'a EGraph) -> View<'a> {
        let (mut entries, mut all) = (vec![None; egraph.nodes().len()], OpSet::default());
        for class in egraph.classes() {
            let mut ops = if class.data.lane.is_some() { OpSet::of(Op::Splat) } else { OpSet::default() };
            for node in &class.nodes {
                match node.head {
                    Head::Leaf => {}
                    Head::Constant => ops |= OpSet::CONSTANT,
                    Head::Op(op) => ops |= OpSet::of(op),
                }
            }
            all |= ops;
            entries[usize::from(class.id)] = Some(Entry { nodes: &class.nodes, data: &class.data, ops, news: 0 });
        }
        let ids = (0..entries.len()).filter(|&index| entries[index].is_some()).map(Id::from).collect();
        View { egraph, ids, entries, ops: all }
    }

    /// One more than the greatest id.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Sets [`Entry::news`], for what iteration `since` or a later one first sees.
    pub fn find_news(&mut self, since: u8) {
        for entry in self.entries.iter_mut().flatten() {
            let is_new = entry.data.changed >= since || entry.nodes.iter().any(|node| node.round >= since);
            entry.news = if is_new { 0 } else { FAR };
        }
        for level in 1..FAR {
            for index in 0..self.entries.len() {
                let Some(Entry { nodes, news: FAR, .. }) = self.entries[index] else { continue };
                if nodes.iter().flat_map(Node::args).any(|&arg| self[arg].news < level) {
                    self.entries[index].iter_mut().for_each(|entry| entry.news = level);
                }
            }
        }
    }
}

impl<'a> std::ops::Index<Id> for View<'a> {
    type Output = Entry<'a>;

    fn index(&self, id: Id) -> &Entry<'a> {
        self.entries[usize::from(id)].as_ref().expect("the graph is clean")
    }
}
