//! Which constructs surround each block. A construct is contiguous in the layout, so one walk finds them.

use crate::ir::{Block, Cfg, Edge, Function, Merge, Terminator, Value};
use cranelift_entity::SecondaryMap;

/// No pass nests constructs more deeply than this, which is a little within SPIR-V's limit.
pub const MAX_NESTING: u32 = 1000;

/// What surrounds a block. A header lies outside its own construct.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nesting {
    /// The header of the innermost construct.
    pub parent: Option<Block>,
    /// The header of the innermost loop, whether or not it repeats.
    pub in_loop: Option<Block>,
    pub depth: u32,
    /// Whether it lies in the continue construct of any loop, where every path must reach the back edge.
    pub continuing: bool,
    /// Whether it lies in a loop or switch within a continue construct, where folding a branch could cut that path.
    pub frozen: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    rank: u32,
    nesting: Nesting,
    merge_of: Option<Block>,
    continue_of: Option<Block>,
    has_breaks: bool,
}

/// A snapshot, like the [`Cfg`] that it is made from. It knows the blocks of the layout, reachable or not.
pub struct Structure {
    nodes: SecondaryMap<Block, Node>,
    /// The depth of the most deeply nested block.
    pub height: u32,
}

impl Structure {
    pub fn new(function: &Function, cfg: &Cfg) -> Structure {
        let mut nodes = SecondaryMap::<Block, Node>::with_capacity(function.blocks.len());
        nodes.resize(function.blocks.len());
        let mut open: Vec<Nesting> = Vec::new();
        let mut height = 0;
        for (rank, &block) in (0..).zip(cfg.layout()) {
            if let Some(header) = nodes[block].merge_of {
                open.pop();
                let is_plain = |from: Block| {
                    let data = &function.blocks[from];
                    nodes[from].nesting.parent == Some(header) && matches!(data.terminator, Terminator::Jump(_))
                };
                let inner = cfg.predecessors(block).iter().filter(|&&from| from != header);
                let is_earlier = |from: Block| cfg.position(from) < cfg.position(block);
                nodes[header].has_breaks = inner.copied().any(|from| is_earlier(from) && !is_plain(from));
            }
            if let (Some(_), Some(inner)) = (nodes[block].continue_of, open.last_mut()) {
                inner.continuing = true;
            }
            let outer = open.last().copied().unwrap_or_default();
            (nodes[block].rank, nodes[block].nesting) = (rank, outer);
            height = height.max(outer.depth);
            let data = &function.blocks[block];
            let Some(merge) = data.merge.block().filter(|_| cfg.is_reachable(block)) else { continue };
            nodes[merge].merge_of = Some(block);
            let mut inner = Nesting { parent: Some(block), depth: outer.depth + 1, ..outer };
            if let Merge::Loop { continuing, .. } = data.merge {
                nodes[continuing].continue_of = Some(block);
                inner.in_loop = Some(block);
            }
            inner.frozen |= outer.continuing && is_breakable(function, block);
            open.push(inner);
        }
        Structure { nodes, height }
    }

    /// The index of a block in the layout. A construct's blocks lie between its header and its merge block.
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block].rank
    }

    pub fn nesting(&self, block: Block) -> Nesting {
        self.nodes[block].nesting
    }

    /// The header whose merge block this is.
    pub fn merge_of(&self, block: Block) -> Option<Block> {
        self.nodes[block].merge_of
    }

    /// The header whose continue target this is.
    pub fn continue_of(&self, block: Block) -> Option<Block> {
        self.nodes[block].continue_of
    }

    /// Whether it is a merge block or a continue target.
    pub fn is_merge_or_continue(&self, block: Block) -> bool {
        self.merge_of(block).or(self.continue_of(block)).is_some()
    }

    /// Whether the merge block of `header` is reached other than from the header or by a jump at the end of an arm.
    pub fn has_breaks(&self, header: Block) -> bool {
        self.nodes[header].has_breaks
    }
}

/// Whether `block` heads a loop or a switch.
pub fn is_breakable(function: &Function, block: Block) -> bool {
    let data = &function.blocks[block];
    matches!(data.merge, Merge::Loop { .. }) || matches!(data.terminator, Terminator::Switch { .. })
}

/// The block with the back edge to `header`, if a path reaches it.
pub fn latch(cfg: &Cfg, header: Block) -> Option<Block> {
    cfg.predecessors(header).last().copied().filter(|&from| cfg.position(from) >= cfg.position(header))
}

/// If one branch alone decides which of its two predecessors `join` is reached from: the condition, and the predecessors
/// for true and for false.
pub fn choice(function: &Function, cfg: &Cfg, join: Block) -> Option<(Value, [Block; 2])> {
    let (header, &[first, second]) = (cfg.idom(join)?, cfg.predecessors(join)) else { return None };
    let Terminator::Branch { condition, ref edges } = function.blocks[header].terminator else { return None };
    let follows = |edge: &Edge, from: Block| match edge.block {
        block if block == join => from == header,
        block => cfg.predecessors(block) == [header] && cfg.dominates(block, from),
    };
    let mut orders = [[first, second], [second, first]].into_iter();
    let arms = orders.find(|arms| follows(&edges[0], arms[0]) && follows(&edges[1], arms[1]))?;
    latch(cfg, join).is_none().then_some((condition, arms))
}
