//! The e-graph as matching and extraction see it.
//!
//! Nodes are never removed from the e-graph. A view hides those that should no longer be used: everything but the leaf
//! or constant of a class that has one, subsumed nodes, and late additions to a protected class. The view for extraction
//! also redirects each use of a replaced class to its replacement.

use super::analysis::{ClassData, EGraph};
use super::node::{Head, Node};
use crate::ir::Datum;
use crate::support::hash::{HashMap, HashSet};
use egg::{Id, Language};

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// The visible members, sorted by op.
    pub nodes: &'a [Node],
    pub data: &'a ClassData,
}

pub struct View<'a> {
    pub egraph: &'a EGraph,
    /// The canonical ids, in ascending order.
    pub ids: Vec<Id>,
    entries: Vec<Option<Entry<'a>>>,
    redirects: Redirects,
}

impl<'a> View<'a> {
    /// The view for matching. `egraph` must have been rebuilt. `storage` holds the lists that differ from egg's.
    pub fn new(egraph: &'a EGraph, storage: &'a mut Vec<Node>) -> View<'a> {
        View::with_redirects(egraph, storage, Redirects::default())
    }

    /// The view for extraction, in which no node has a replaced class as an operand.
    pub fn with_replacements(egraph: &'a EGraph, storage: &'a mut Vec<Node>) -> View<'a> {
        View::with_redirects(egraph, storage, Redirects::new(egraph))
    }

    fn with_redirects(egraph: &'a EGraph, storage: &'a mut Vec<Node>, redirects: Redirects) -> View<'a> {
        let canonical = |nodes: &[Node]| -> HashSet<Node> {
            nodes.iter().map(|node| node.map_children(|arg| egraph.find(arg))).collect()
        };
        let (subsumed, protected) = (canonical(&egraph.analysis.subsumed), canonical(&egraph.analysis.protected));
        let is_redirected = |node: &Node| node.args().iter().any(|arg| redirects.0.contains_key(arg));
        let (mut entries, mut stored) = (vec![None; egraph.nodes().len()], Vec::new());
        storage.clear();
        for class in egraph.classes() {
            let (mut nodes, data) = (&class.nodes[..], &class.data);
            if data.is_atom {
                let constant = nodes.iter().take(2).position(|node| node.head == Head::Constant);
                nodes = &nodes[constant.unwrap_or(0)..][..1];
            } else if data.has_subsumed
                || data.is_protected
                || !redirects.0.is_empty() && nodes.iter().any(is_redirected)
            {
                let start = storage.len();
                let allowed = || nodes.iter().filter(|&node| !data.is_protected || protected.contains(node));
                storage.extend(allowed().filter(|&node| !subsumed.contains(node)));
                // Subsumed nodes are valid, only never better. They stay if the others might all be cyclic.
                let is_grounded = |node: &Node| node.args().iter().all(|&arg| egraph[arg].data.rank < data.rank);
                if !storage[start..].iter().any(is_grounded) {
                    storage.truncate(start);
                    storage.extend(allowed());
                }
                storage[start..].iter_mut().for_each(|node| node.update_children(|arg| redirects.resolve(arg)));
                stored.push((class.id, start..storage.len(), data));
            }
            entries[usize::from(class.id)] = Some(Entry { nodes, data });
        }
        for (id, range, data) in stored {
            entries[usize::from(id)] = Some(Entry { nodes: &storage[range], data });
        }
        let ids = (0..entries.len()).filter(|&index| entries[index].is_some()).map(Id::from).collect();
        View { egraph, ids, entries, redirects }
    }

    /// The class that stands for `id` in this view.
    pub fn find(&self, id: Id) -> Id {
        self.redirects.resolve(self.egraph.find(id))
    }

    /// The value of a class, if it is a constant.
    pub fn constant(&self, id: Id) -> Option<&'a Datum> {
        self[id].data.constant.map(|number| &self.egraph.analysis.constants[number as usize])
    }

    /// One more than the greatest id.
    pub fn len(&self) -> usize {
        self.entries.len()
    }
}

impl<'a> std::ops::Index<Id> for View<'a> {
    type Output = Entry<'a>;

    fn index(&self, id: Id) -> &Entry<'a> {
        self.entries[usize::from(id)].as_ref().expect("the id is canonical")
    }
}

/// The replacements that extraction uses, by canonical id.
#[derive(Default)]
struct Redirects(HashMap<Id, Id>);

impl Redirects {
    /// Skipping a replacement is always valid. One is skipped if the new class has a higher rank, since that class
    /// might then depend on the one that it replaces.
    fn new(egraph: &EGraph) -> Redirects {
        let mut redirects = Redirects::default();
        for replacement in &egraph.analysis.replacements {
            let (from, to) = (egraph.find(replacement.from), redirects.resolve(egraph.find(replacement.to)));
            let (old, new) = (&egraph[from].data, &egraph[to].data);
            let is_allowed = !old.is_atom && (!old.is_protected || replacement.is_protected);
            if from != to && is_allowed && new.rank <= old.rank {
                redirects.0.entry(from).or_insert(to);
            }
        }
        redirects
    }

    fn resolve(&self, mut id: Id) -> Id {
        while let Some(&next) = self.0.get(&id) {
            id = next;
        }
        id
    }
}
