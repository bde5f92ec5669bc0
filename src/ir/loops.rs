//! Which loops each block lies in.

use super::{Block, Cfg, Function, Graph, Merge};
use cranelift_entity::SecondaryMap;

/// The loop constructs that can repeat. A block that breaks out of a loop is inside it, as in SPIR-V.
#[derive(Clone, Debug)]
pub struct Loops {
    /// The innermost header, and the number of loops, around each block.
    around: SecondaryMap<Block, (Option<Block>, u32)>,
}

impl Loops {
    pub fn new(function: &Function, cfg: &Cfg) -> Loops {
        Loops::of_graph(function, cfg)
    }

    pub fn of_graph(graph: &impl Graph, cfg: &Cfg) -> Loops {
        let mut around = SecondaryMap::new();
        // The header and merge block of each open loop. The layout keeps a construct in one piece.
        let mut open: Vec<(Block, Block)> = Vec::new();
        for &block in cfg.layout() {
            open.pop_if(|&mut (_, merge)| merge == block);
            if !cfg.is_reachable(block) {
                continue;
            }
            if let Merge::Loop { merge, .. } = *graph.merge(block)
                && cfg.predecessors(block).iter().any(|&from| cfg.position(from) >= cfg.position(block))
            {
                open.push((block, merge));
            }
            around[block] = (open.last().map(|&(header, _)| header), open.len() as u32);
        }
        Loops { around }
    }

    /// The header of the innermost loop that holds `block`, which may be `block` itself.
    pub fn header(&self, block: Block) -> Option<Block> {
        self.around[block].0
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.around[block].1
    }
}
