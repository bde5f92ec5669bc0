//! The code of one entry point: blocks of instructions, in the structured control flow of the IR.

use super::{Inst, Reg};
use crate::ir::{Block, Cfg, Func, Graph, Merge, spv};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

pub type Regs = SmallVec<[Reg; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegData {
    /// One bit makes it a predicate.
    pub bits: u8,
    /// It holds one value for all invocations: a scalar register, or a slot that is read as a broadcast.
    pub scalar: bool,
}

/// An edge to a block, with a register for each of its parameters. The copies are left to a register allocator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub block: Block,
    pub args: Regs,
}

/// As [the IR's terminator](crate::ir::Terminator), but with registers only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    Branch {
        condition: Reg,
        edges: [Edge; 2],
    },
    Switch {
        selector: Reg,
        cases: Vec<u64>,
        edges: Vec<Edge>,
    },
    /// The lanes of the result.
    Return(Regs),
    Exit(spv::Op),
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Switch { edges, .. } => edges,
            _ => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Switch { edges, .. } => edges,
            _ => &mut [],
        }
    }

    /// The registers that it reads itself, leaving out those that its edges pass on.
    pub fn operands(&self) -> &[Reg] {
        match self {
            Terminator::Branch { condition: reg, .. } | Terminator::Switch { selector: reg, .. } => {
                std::slice::from_ref(reg)
            }
            Terminator::Return(regs) => regs,
            _ => &[],
        }
    }

    /// Its operands, then its edges' arguments.
    pub fn uses(&self) -> impl Iterator<Item = Reg> + '_ {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    /// Replaces each of [`Self::uses`].
    pub fn map_uses(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        match self {
            Terminator::Branch { condition: reg, .. } | Terminator::Switch { selector: reg, .. } => *reg = map(*reg),
            Terminator::Return(regs) => regs.iter_mut().for_each(|reg| *reg = map(*reg)),
            _ => {}
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(|reg| *reg = map(*reg));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockData {
    pub params: Vec<Reg>,
    pub insts: Vec<Inst>,
    pub merge: Merge,
    pub terminator: Terminator,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The function of the interface whose body this is. The entry block's parameters are the lanes of its own.
    pub func: Func,
    pub regs: PrimaryMap<Reg, RegData>,
    pub entry: Block,
    /// As in the IR, a block is dead when no path leads to it.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// Immediates that were promoted to the constant file.
    pub pool: Vec<u32>,
}

impl Kernel {
    /// A kernel with an empty entry block.
    pub fn new(func: Func) -> Kernel {
        let mut blocks = PrimaryMap::new();
        Kernel { func, regs: PrimaryMap::new(), entry: blocks.push(BlockData::default()), blocks, pool: Vec::new() }
    }

    pub fn add_reg(&mut self, bits: u8) -> Reg {
        self.regs.push(RegData { bits, scalar: false })
    }

    /// The order of the blocks, which is that of the listing, with their predecessors and dominators.
    pub fn cfg(&self) -> Cfg {
        Cfg::of_graph(self)
    }

    /// How many times each register is read in `blocks`.
    pub fn use_counts(&self, blocks: &[Block]) -> SecondaryMap<Reg, u32> {
        let mut counts = SecondaryMap::with_capacity(self.regs.len());
        for data in blocks.iter().map(|&block| &self.blocks[block]) {
            data.insts.iter().flat_map(Inst::uses).chain(data.terminator.uses()).for_each(|reg| counts[reg] += 1);
        }
        counts
    }

    /// Replaces every use of a register.
    pub fn map_uses(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        for data in self.blocks.values_mut() {
            data.insts.iter_mut().for_each(|inst| inst.map_uses(&mut map));
            data.terminator.map_uses(&mut map);
        }
    }
}

impl Graph for Kernel {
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
