//! Where promoted values are loaded, and which bytes of which register each takes.

use super::Promoted;
use crate::backend::{Inst, Kernel, Machine, Operand, Reg, Slot};
use crate::ir::{Block, Cfg};

/// The move that loads one value, in the nearest block that dominates all its uses.
pub struct Load {
    inst: Inst,
    block: Block,
    /// The instruction of that block that it precedes, or `usize::MAX` for the terminator.
    before: usize,
    /// The position of the block and the index of the instruction, for its last use and its first.
    span: [(usize, usize); 2],
    /// Whether all its uses are in that block.
    is_local: bool,
}

impl Load {
    /// The uses are in the order of the listing.
    pub fn new(cfg: &Cfg, reg: Reg, promoted: &Promoted) -> Load {
        let (first, last) = (promoted.uses[0], promoted.uses[promoted.uses.len() - 1]);
        let common = |home: Block, &(block, ..): &(Block, usize, usize)| {
            if cfg.dominates(home, block) { home } else { cfg.common_dominator(home, block) }
        };
        let block = promoted.uses.iter().fold(first.0, common);
        Load {
            inst: Inst::mov(promoted.ty, reg, Operand::Imm(promoted.value.bits)),
            block,
            before: if first.0 == block { first.1 } else { usize::MAX },
            span: [last, first].map(|(block, index, _)| (cfg.position(block), index)),
            is_local: last.0 == block,
        }
    }
}

/// Gives each load its slot, and inserts it. Values that die together come to share a register.
pub fn place(machine: Machine, kernel: &mut Kernel, cfg: &Cfg, mut loads: Vec<Load>) {
    let promotion = &machine.target.promotion;
    let is_freed = |load: &Load| load.is_local && promotion.reuse_slots;
    // These moves ignore the execution mask. In a loop, one could overwrite a value that invocations which have left
    // the loop still need. So values that outlive their blocks get their slots first, and never free them.
    loads.sort_by_key(|load| (is_freed(load), cfg.position(load.block), load.span));
    let taken = kernel.blocks.values().flat_map(|data| &data.insts).filter_map(|inst| inst.slot);
    let first = taken.map(|slot| slot.register.saturating_add(1)).max().unwrap_or(0);
    let mut registers = Registers::new(promotion.register_bytes, promotion.reuse_slots);
    for group in loads.chunk_by_mut(|a, b| (is_freed(a), a.block) == (is_freed(b), b.block)) {
        let mark = registers.mark();
        for load in group.iter_mut() {
            let slot = registers.take(machine.slot_bytes(load.inst.ty));
            load.inst.slot = Some(Slot { register: slot.register.saturating_add(first), ..slot });
        }
        if is_freed(&group[0]) {
            registers.free_since(mark);
        }
    }
    loads.sort_by_key(|load| (load.block, load.before));
    for group in loads.chunk_by(|a, b| a.block == b.block) {
        let insts = &mut kernel.blocks[group[0].block].insts;
        let mut pending = group.iter().peekable();
        for (index, inst) in std::mem::take(insts).into_iter().enumerate() {
            insts.extend(
                std::iter::from_fn(|| pending.next_if(|load| load.before == index)).map(|load| load.inst.clone()),
            );
            insts.push(inst);
        }
        insts.extend(pending.map(|load| load.inst.clone()));
    }
}

/// The bytes of consecutive registers.
struct Registers {
    size: usize,
    fills_gaps: bool,
    is_taken: Vec<bool>,
    /// For values of 2, 4 and 8 bytes: no slot before this one is free.
    starts: [usize; 3],
    /// The first byte and the size of each value so far.
    log: Vec<(usize, usize)>,
}

impl Registers {
    fn new(size: u8, fills_gaps: bool) -> Registers {
        Registers { size: usize::from(size / 8 * 8), fills_gaps, is_taken: Vec::new(), starts: [0; 3], log: Vec::new() }
    }

    fn take(&mut self, bytes: u8) -> Slot {
        let (class, bytes) = (bytes.ilog2() as usize - 1, usize::from(bytes));
        let from = if self.fills_gaps { self.starts[class] } else { self.is_taken.len().next_multiple_of(bytes) };
        let is_free = |&at: &usize| (at..at + bytes).all(|byte| self.is_taken.get(byte) != Some(&true));
        let at = (from..).step_by(bytes).find(is_free).expect("there is no last register");
        self.is_taken.resize(self.is_taken.len().max(at + bytes), false);
        self.is_taken[at..at + bytes].fill(true);
        self.starts[class] = at + bytes;
        self.log.push((at, bytes));
        Slot { register: (at / self.size) as u32, byte: (at % self.size) as u8 }
    }

    fn mark(&self) -> (usize, [usize; 3]) {
        (self.log.len(), self.starts)
    }

    fn free_since(&mut self, (count, starts): (usize, [usize; 3])) {
        self.log.drain(count..).for_each(|(at, bytes)| self.is_taken[at..at + bytes].fill(false));
        self.starts = starts;
    }
}
