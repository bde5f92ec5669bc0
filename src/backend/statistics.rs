//! What a kernel costs, by its target's data.

use super::{Inst, Kernel, Machine, Opcode, Operand, Reg, Res, SourceOperand, Terminator};
use crate::ir::{Block, Cfg, Merge, spv};
use crate::support::hash::HashSet;
use cranelift_entity::{EntitySet, SecondaryMap};
use std::fmt;

/// The figures at the end of a listing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// Machine instructions, with those for control flow. A register allocator's moves are not among them.
    pub instructions: u64,
    /// An estimate of the cycles that it takes to issue each instruction once.
    pub cycles: f64,
    /// The most 32-bit registers that are live at once, leaving out predicates and scalar registers.
    pub registers: u64,
    /// Constants that were promoted to a register slot or to the constant file.
    pub promoted: u64,
}

impl Statistics {
    /// The figures of two kernels together.
    pub(super) fn and(self, other: Statistics) -> Statistics {
        Statistics {
            instructions: self.instructions + other.instructions,
            cycles: self.cycles + other.cycles,
            registers: self.registers.max(other.registers),
            promoted: self.promoted + other.promoted,
        }
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Statistics { instructions, cycles, registers, promoted } = self;
        write!(f, "instructions {instructions}, estimated cycles {cycles:.0}, ")?;
        write!(f, "peak live registers {registers}, promoted constants {promoted}")
    }
}

impl Machine<'_> {
    pub fn statistics(&self, kernel: &Kernel) -> Statistics {
        let (cfg, flow) = (kernel.cfg(), &self.target.flow);
        let mut total = Statistics { promoted: kernel.pool.len() as u64, ..Statistics::default() };
        let (mut control, mut accessed) = (u64::from(flow.frame), EntitySet::<Res>::new());
        let uses = kernel.use_counts(cfg.order());
        for &block in cfg.order() {
            let mut indices = HashSet::default();
            for inst in &kernel.blocks[block].insts {
                let (instructions, cycles) = self.cost(kernel, inst);
                total.instructions += u64::from(instructions) + self.set_up(inst, &mut accessed, &mut indices);
                total.cycles += cycles;
                total.promoted += u64::from(inst.slot.is_some());
                if let Opcode::Intrinsic(intrinsic) = inst.opcode {
                    let work = self.target.work(self.interface.intrinsics[intrinsic].class);
                    let used = inst.dests.iter().filter(|&&dest| uses[dest] > 0).count() as u64;
                    total.instructions += used * u64::from(work.per_result);
                }
            }
            control += self.control(kernel, &cfg, block);
        }
        total.instructions += control;
        total.cycles += control as f64 * flow.cycles.0;
        Statistics { registers: peak_registers(kernel, &cfg), ..total }
    }

    /// The extra instructions for the first access to each variable, and for the first use of each index register in a
    /// block.
    fn set_up(&self, inst: &Inst, accessed: &mut EntitySet<Res>, indices: &mut HashSet<Reg>) -> u64 {
        let memory = |address| self.target.memory(self.space(address));
        let first = inst.address().filter(|address| accessed.insert(address.resource));
        let index = |source: &SourceOperand| match source.operand {
            Operand::Memory(at) if at.index.is_some_and(|index| indices.insert(index)) => memory(at).per_index.into(),
            _ => 0,
        };
        inst.sources.iter().map(index).sum::<u64>() + first.map_or(0, |address| memory(address).per_variable.into())
    }

    /// The machine instructions and the cycles of `inst`.
    pub fn cost(&self, kernel: &Kernel, inst: &Inst) -> (u32, f64) {
        match inst.opcode {
            Opcode::Alu(_) => {
                let delay = if self.misses_co_issue(inst) { self.target.promotion.co_issue_cycles.0 } else { 0.0 };
                self.row(kernel, inst).map_or((1, 1.0), |row| (row.instructions.into(), row.cycles + delay))
            }
            Opcode::Load(address) | Opcode::Store(address) => {
                let memory = self.target.memory(self.space(address));
                let index = if address.index.is_some() { memory.per_index } else { 0 };
                let parts = u32::from(memory.per_component) * inst.components();
                (u32::from(memory.instructions) + u32::from(index) + parts, memory.cycles.0)
            }
            Opcode::Intrinsic(intrinsic) => {
                let intrinsic = &self.interface.intrinsics[intrinsic];
                let (work, sources) = (self.target.work(intrinsic.class), intrinsic.params.len() as u32);
                (u32::from(work.instructions) + u32::from(work.per_source) * sources, work.cycles.0)
            }
            Opcode::Merge => (0, 0.0),
            Opcode::Exit(spv::Op::Return) => (self.target.flow.branch.into(), self.target.flow.cycles.0),
            Opcode::Exit(_) => (self.target.flow.exit.into(), self.target.flow.cycles.0),
        }
    }

    /// The instructions that end `block`, and that close the construct which it heads.
    fn control(&self, kernel: &Kernel, cfg: &Cfg, block: Block) -> u64 {
        let (flow, data) = (&self.target.flow, &kernel.blocks[block]);
        let next = cfg.order().get(cfg.position(block) + 1).copied();
        let jump = |to: Block| if Some(to) == next { 0 } else { u64::from(flow.jump) };
        let is_flagged = |block: Block| kernel.blocks[block].insts.last().is_some_and(|inst| inst.join);
        let ending = match &data.terminator {
            Terminator::Jump(_) if is_flagged(block) => 0,
            Terminator::Jump(edge) => jump(edge.block),
            Terminator::Branch { edges, .. } => u64::from(flow.branch) + jump(edges[0].block).min(jump(edges[1].block)),
            Terminator::Switch { cases, edges, .. } => {
                cases.len() as u64 * (1 + u64::from(flow.branch)) + jump(edges[0].block)
            }
            Terminator::Return(_) if next.is_some() => flow.jump.into(),
            Terminator::Exit(_) => flow.exit.into(),
            Terminator::Return(_) | Terminator::Unreachable => 0,
        };
        let closing = match data.merge {
            Merge::Selection { merge, .. } if cfg.is_reachable(merge) => {
                flow.join.saturating_sub(is_flagged(cfg.order()[cfg.position(merge).saturating_sub(1)]).into())
            }
            Merge::Loop { .. } => flow.repeat,
            _ => 0,
        };
        ending + u64::from(closing)
    }
}

/// The peak register pressure. A register is live from its definition to its last use in listing order, and to the end
/// of any loop that uses it but does not define it. Both arms of a divergent branch run, so what the second arm needs
/// is live in the first.
fn peak_registers(kernel: &Kernel, cfg: &Cfg) -> u64 {
    let mut spans = SecondaryMap::<Reg, (usize, usize)>::with_capacity(kernel.regs.len());
    // The start and the merge block of each open loop, and the registers that entered it.
    let mut loops: Vec<(usize, Block, Vec<Reg>)> = Vec::new();
    let mut now = 0;
    for &block in cfg.layout() {
        if let Some((.., entered)) = loops.pop_if(|(_, merge, _)| *merge == block) {
            entered.into_iter().for_each(|reg| spans[reg].1 = now + 1);
        }
        if !cfg.is_reachable(block) {
            continue;
        }
        let data = &kernel.blocks[block];
        now += 1;
        if let Merge::Loop { merge, .. } = data.merge {
            loops.push((now, merge, Vec::new()));
        }
        data.params.iter().for_each(|&param| spans[param] = (now, now + 1));
        let insts = data.insts.iter().map(|inst| (inst.uses().collect::<super::Regs>(), &inst.dests[..]));
        for (uses, dests) in insts.chain([(data.terminator.uses().collect(), &[][..])]) {
            now += 1;
            for reg in uses {
                spans[reg].1 = now;
                let outside = loops.partition_point(|&(start, ..)| start <= spans[reg].0);
                loops.get_mut(outside).into_iter().for_each(|(.., entered)| entered.push(reg));
            }
            dests.iter().for_each(|&dest| spans[dest] = (now, now + 1));
        }
    }
    let mut changes = vec![0i64; now + 2];
    for (reg, &(start, end)) in spans.iter().filter(|&(reg, _)| kernel.regs[reg].bits > 1 && !kernel.regs[reg].scalar) {
        let words = i64::from(kernel.regs[reg].bits.div_ceil(32));
        changes[start] += words;
        changes[end] -= words;
    }
    changes.iter().fold((0, 0), |(live, peak), change| (live + change, peak.max(live + change))).1 as u64
}
