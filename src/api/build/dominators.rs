//! The dominator tree of a function that is still being built, so that a value is refused at the use that its
//! definition does not dominate.

use crate::ir::{Block, Inst};
use crate::support::hash::HashMap;

#[derive(Debug)]
pub struct Dominators {
    /// The path in the tree from the root to the current block.
    path: Vec<Block>,
    /// Each block's immediate dominator and its depth.
    nodes: HashMap<Block, (Block, usize)>,
    /// The block of each definition. One that is not here dominates the root.
    homes: HashMap<Inst, Block>,
}

impl Dominators {
    pub fn new(root: Block) -> Dominators {
        Dominators { path: vec![root], nodes: [(root, (root, 0))].into_iter().collect(), homes: HashMap::default() }
    }

    /// Makes a new block the current one.
    pub fn enter(&mut self, block: Block, idom: Block) {
        let (mut missing, mut at) = (Vec::new(), idom);
        while !self.dominates_current(at) {
            missing.push(at);
            at = self.nodes[&at].0;
        }
        self.path.truncate(self.nodes[&at].1 + 1);
        self.path.extend(missing.into_iter().rev());
        self.nodes.insert(block, (idom, self.path.len()));
        self.path.push(block);
    }

    /// Notes that the current block defines `inst`.
    pub fn define(&mut self, inst: Inst) {
        self.homes.extend(self.path.last().map(|&current| (inst, current)));
    }

    /// Whether the current block may use `inst`.
    pub fn is_available(&self, inst: Inst) -> bool {
        self.homes.get(&inst).is_none_or(|&home| self.dominates_current(home))
    }

    /// The nearest block that dominates both `block` and the current one.
    pub fn common(&self, mut block: Block) -> Block {
        while !self.dominates_current(block) {
            block = self.nodes[&block].0;
        }
        block
    }

    fn dominates_current(&self, block: Block) -> bool {
        self.path.get(self.nodes[&block].1) == Some(&block)
    }
}
