//! Block order, predecessors and dominators, for the IR and the machine IR alike.

use super::{Block, Function, Merge};
use cranelift_entity::{EntitySet, SecondaryMap};

/// A structured control-flow graph: all that [`Cfg`] and [`Loops`](super::Loops) need to know about a function.
pub trait Graph {
    fn entry(&self) -> Block;

    /// The number of blocks, including unreachable ones.
    fn block_count(&self) -> usize;

    /// The target of each edge that leaves `block`, in the terminator's order.
    fn successors(&self, block: Block) -> impl Iterator<Item = Block>;

    /// The selection or loop of which `block` is the header.
    fn merge(&self, block: Block) -> &Merge;
}

impl Graph for Function {
    fn entry(&self) -> Block {
        self.entry
    }

    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block].terminator.edges().iter().map(|edge| edge.block)
    }

    fn merge(&self, block: Block) -> &Merge {
        &self.blocks[block].merge
    }
}

/// A range of [`Cfg::lists`].
#[derive(Clone, Copy, Debug, Default)]
struct List {
    start: u32,
    length: u32,
}

impl List {
    /// Reserves `length` entries starting at `end`, and leaves the list empty.
    fn reserve(&mut self, end: &mut u32) {
        self.start = *end;
        *end += std::mem::take(&mut self.length);
    }

    fn push(&mut self, lists: &mut [Block], block: Block) {
        lists[(self.start + self.length) as usize] = block;
        self.length += 1;
    }

    fn of(self, lists: &[Block]) -> &[Block] {
        &lists[self.start as usize..][..self.length as usize]
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    /// One more than the index in `order`; 0 if unreachable.
    rank: u32,
    predecessors: List,
    idom: Option<Block>,
    children: List,
    /// The range of this block's subtree in a preorder walk of the dominator tree.
    subtree: (u32, u32),
}

/// A snapshot of the control-flow graph. Only blocks that a path from the entry reaches take part.
#[derive(Clone, Debug)]
pub struct Cfg {
    layout: Vec<Block>,
    order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
    /// All blocks' predecessors and children. Passes rebuild the graph often, so it takes few allocations.
    lists: Vec<Block>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        Cfg::of_graph(function)
    }

    pub fn of_graph(graph: &impl Graph) -> Cfg {
        let reachable = reachable(graph);
        let layout = layout(graph, &reachable);
        let mut order = layout.clone();
        order.retain(|&block| reachable.contains(block));
        let mut nodes = SecondaryMap::new();
        nodes.resize(graph.block_count());
        let mut cfg = Cfg { layout, order, nodes, lists: Vec::new() };
        cfg.find_predecessors(graph);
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

    /// Each predecessor once, in the order of [`Self::order`].
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.nodes[block].predecessors.of(&self.lists)
    }

    pub fn idom(&self, block: Block) -> Option<Block> {
        self.nodes[block].idom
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

    fn find_predecessors(&mut self, graph: &impl Graph) {
        let Cfg { order, nodes, lists, .. } = self;
        for (rank, &block) in (1..).zip(&*order) {
            nodes[block].rank = rank;
            graph.successors(block).for_each(|target| nodes[target].predecessors.length += 1);
        }
        let mut end = 0;
        order.iter().for_each(|&block| nodes[block].predecessors.reserve(&mut end));
        // The children, one for each block, come after the predecessors.
        lists.resize(end as usize + order.len(), graph.entry());
        for &block in &*order {
            for target in graph.successors(block) {
                let list = &mut nodes[target].predecessors;
                if list.of(lists).last() != Some(&block) {
                    list.push(lists, block);
                }
            }
        }
    }

    /// One sweep suffices, as structured control flow is reducible; the verifier refuses any other.
    fn find_dominators(&mut self) {
        for index in 1..self.order.len() {
            let block = self.order[index];
            // Taking the last predecessor first keeps each walk up the tree short in a long chain of breaks.
            let forward = self.predecessors(block).iter().rev().copied().filter(|&from| self.position(from) < index);
            let idom = forward.reduce(|a, b| self.common_dominator(a, b)).unwrap_or(self.order[0]);
            self.nodes[block].idom = Some(idom);
            self.nodes[idom].children.length += 1;
        }
        let Cfg { order, nodes, lists, .. } = self;
        let mut end = (lists.len() - order.len()) as u32;
        // First each subtree is numbered from 0, and then moved to its place within its parent's.
        for &block in order.iter().rev() {
            let node = &mut nodes[block];
            node.children.reserve(&mut end);
            node.subtree.1 += 1;
            if let (Some(idom), (_, size)) = (node.idom, node.subtree) {
                nodes[idom].subtree.1 += size;
            }
        }
        for &block in &*order {
            let Some(idom) = nodes[block].idom else { continue };
            let elder = nodes[idom].children.of(lists).last();
            let start = elder.map_or(nodes[idom].subtree.0 + 1, |&elder| nodes[elder].subtree.1);
            nodes[block].subtree = (start, start + nodes[block].subtree.1);
            nodes[idom].children.push(lists, block);
        }
    }
}

/// The blocks that a path from the entry reaches.
pub fn reachable(graph: &impl Graph) -> EntitySet<Block> {
    let mut reached = EntitySet::with_capacity(graph.block_count());
    reached.insert(graph.entry());
    let mut pending = Vec::with_capacity(16);
    pending.push(graph.entry());
    while let Some(block) = pending.pop() {
        pending.extend(graph.successors(block).filter(|&target| reached.insert(target)));
    }
    reached
}

/// Reverse postorder of a search that takes a header's merge block first, then its continue target, then its
/// edges from last to first.
fn layout(graph: &impl Graph, reachable: &EntitySet<Block>) -> Vec<Block> {
    let mut seen = EntitySet::with_capacity(graph.block_count());
    let mut postorder = Vec::with_capacity(graph.block_count());
    let mut stack = Vec::with_capacity(graph.block_count() + 1);
    stack.push((graph.entry(), false));
    while let Some((block, finished)) = stack.pop() {
        if finished {
            postorder.push(block);
        } else if seen.insert(block) {
            stack.push((block, true));
            if reachable.contains(block) {
                let merge = graph.merge(block);
                let next = graph.successors(block).chain(merge.continuing()).chain(merge.block());
                stack.extend(next.filter(|&next| !seen.contains(next)).map(|next| (next, false)));
            }
        }
    }
    postorder.reverse();
    postorder
}
