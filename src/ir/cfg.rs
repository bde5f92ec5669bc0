//! The order, predecessors and dominators of a function's blocks.

use super::{Block, Function};
use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

#[derive(Clone, Debug, Default)]
struct Node {
    /// One more than the index in `order`; 0 if unreachable.
    rank: u32,
    predecessors: SmallVec<[Block; 2]>,
    idom: Option<Block>,
    children: SmallVec<[Block; 2]>,
    /// The range of this block's subtree in a preorder walk of the dominator tree.
    subtree: (u32, u32),
}

/// A snapshot of the control-flow graph. Only blocks that a path from the entry reaches take part.
#[derive(Clone, Debug)]
pub struct Cfg {
    layout: Vec<Block>,
    order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let reachable = reachable(function);
        let layout = layout(function, &reachable);
        let order: Vec<Block> = layout.iter().copied().filter(|&block| reachable.contains(block)).collect();
        let mut nodes = SecondaryMap::<Block, Node>::with_capacity(function.blocks.len());
        for (rank, &block) in (1..).zip(&order) {
            nodes[block].rank = rank;
            for edge in function.blocks[block].terminator.edges() {
                if nodes[edge.block].predecessors.last() != Some(&block) {
                    nodes[edge.block].predecessors.push(block);
                }
            }
        }
        let mut cfg = Cfg { layout, order, nodes };
        cfg.find_dominators();
        cfg
    }

    /// The reachable blocks as a structured program would list them: each after its dominators and after all its
    /// predecessors but back edges, and each construct in one piece, with a loop's continue construct last.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// [`Self::order`], with the merge blocks and continue targets that are declared but never reached.
    pub fn layout(&self) -> &[Block] {
        &self.layout
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].rank != 0
    }

    /// The index of a reachable block in [`Self::order`].
    pub fn position(&self, block: Block) -> usize {
        self.nodes[block].rank as usize - 1
    }

    /// Each once, in order.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.nodes[block].predecessors
    }

    pub fn idom(&self, block: Block) -> Option<Block> {
        self.nodes[block].idom
    }

    /// The blocks that `block` immediately dominates, in order.
    pub fn children(&self, block: Block) -> &[Block] {
        &self.nodes[block].children
    }

    /// Whether every path to `b` passes through `a`. A block dominates itself. Both must be reachable.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let ((start, end), (at, _)) = (self.nodes[a].subtree, self.nodes[b].subtree);
        start <= at && at < end
    }

    /// The numbers of the blocks that `block` dominates, its own first, in a preorder walk of the dominator tree.
    pub fn subtree(&self, block: Block) -> std::ops::Range<u32> {
        self.nodes[block].subtree.0..self.nodes[block].subtree.1
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.nodes[a].rank > self.nodes[b].rank { &mut a } else { &mut b };
            let Some(idom) = self.nodes[*later].idom else { break };
            *later = idom;
        }
        a
    }

    /// One sweep suffices, as structured control flow is reducible; the verifier refuses any other.
    fn find_dominators(&mut self) {
        for index in 1..self.order.len() {
            let block = self.order[index];
            // Latest first: along a chain of breaks each step then climbs a short way only.
            let forward = self.predecessors(block).iter().rev().copied().filter(|&from| self.position(from) < index);
            let idom = forward.reduce(|a, b| self.common_dominator(a, b)).unwrap_or(self.order[0]);
            self.nodes[block].idom = Some(idom);
            self.nodes[idom].children.push(block);
        }
        let mut sizes = SecondaryMap::<Block, u32>::with_default(1);
        for &block in self.order.iter().rev() {
            if let Some(idom) = self.nodes[block].idom {
                sizes[idom] += sizes[block];
            }
        }
        for &block in &self.order {
            let start = self.nodes[block].subtree.0;
            self.nodes[block].subtree.1 = start + sizes[block];
            let mut next = start + 1;
            for index in 0..self.nodes[block].children.len() {
                let child = self.nodes[block].children[index];
                self.nodes[child].subtree.0 = next;
                next += sizes[child];
            }
        }
    }
}

fn reachable(function: &Function) -> EntitySet<Block> {
    let mut reached = EntitySet::with_capacity(function.blocks.len());
    reached.insert(function.entry);
    let mut pending = vec![function.entry];
    while let Some(block) = pending.pop() {
        let targets = function.blocks[block].terminator.edges().iter().map(|edge| edge.block);
        pending.extend(targets.filter(|&target| reached.insert(target)));
    }
    reached
}

/// Reverse postorder of a search that takes a header's merge block first, then its continue target, then its
/// edges from last to first.
fn layout(function: &Function, reachable: &EntitySet<Block>) -> Vec<Block> {
    let mut seen = EntitySet::with_capacity(function.blocks.len());
    let mut postorder = Vec::with_capacity(function.blocks.len());
    let mut stack = vec![(function.entry, false)];
    while let Some((block, finished)) = stack.pop() {
        if finished {
            postorder.push(block);
        } else if seen.insert(block) {
            stack.push((block, true));
            if reachable.contains(block) {
                let data = &function.blocks[block];
                let targets = data.terminator.edges().iter().map(|edge| edge.block);
                let next = targets.chain(data.merge.continuing()).chain(data.merge.block());
                stack.extend(next.filter(|&next| !seen.contains(next)).map(|next| (next, false)));
            }
        }
    }
    postorder.reverse();
    postorder
}
