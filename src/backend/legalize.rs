//! Legalization: moves into a register each operand that its instruction cannot encode.

use super::{Address, Inst, Kernel, Machine, Opcode, Operand, Reg, SourceOperand};
use crate::ir::{Op, Scalar};
use crate::support::hash::HashMap;

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    rewrite(machine, kernel, |block, mut inst| {
        if let Opcode::Load(address) | Opcode::Store(address) = &mut inst.opcode {
            *address = block.within_reach(*address);
        }
        let slots = machine.misfits(block.kernel, &inst);
        block.push(inst, &slots);
    });
}

/// Gives every immediate a move, as if no instruction could hold one.
pub(super) fn unfold_immediates(machine: Machine, kernel: &mut Kernel) {
    rewrite(machine, kernel, |block, inst| {
        let is_held =
            |&slot: &usize| matches!(inst.sources[slot].operand, Operand::Imm(_)) && inst.op() != Some(Op::Copy);
        let slots: Vec<usize> = (0..inst.sources.len()).filter(is_held).collect();
        block.push(inst, &slots);
    });
}

/// A block that is being rebuilt. Equal moves and address sums within it are emitted once.
struct Rewritten<'a> {
    machine: Machine<'a>,
    kernel: &'a mut Kernel,
    insts: Vec<Inst>,
    moves: HashMap<(Operand, u8), Reg>,
    sums: HashMap<(Reg, u32), Reg>,
}

fn rewrite(machine: Machine, kernel: &mut Kernel, mut visit: impl FnMut(&mut Rewritten, Inst)) {
    for &block in kernel.cfg().order() {
        let old = std::mem::take(&mut kernel.blocks[block].insts);
        let (insts, moves, sums) = (Vec::with_capacity(old.len()), HashMap::default(), HashMap::default());
        let mut rewritten = Rewritten { machine, kernel, insts, moves, sums };
        old.into_iter().for_each(|inst| visit(&mut rewritten, inst));
        kernel.blocks[block].insts = rewritten.insts;
    }
}

impl Rewritten<'_> {
    /// Appends `inst`, after putting the sources in `slots` in registers.
    fn push(&mut self, mut inst: Inst, slots: &[usize]) {
        for &slot in slots {
            let (ty, operand) = (self.machine.interface.source_type(&inst, slot), inst.sources[slot].operand);
            let reg = self.moves.get(&(operand, ty.bits)).copied().unwrap_or_else(|| {
                let reg = self.kernel.add_reg(ty.bits);
                if let Operand::Memory(address) = operand {
                    let load = Inst::new(Opcode::Load(self.within_reach(address)), Scalar::int(ty.bits), [reg], []);
                    self.insts.push(Inst { guard: inst.guard, ..load });
                } else {
                    self.insts.push(Inst::mov(ty, reg, operand));
                    self.moves.insert((operand, ty.bits), reg);
                }
                reg
            });
            inst.sources[slot].operand = Operand::Reg(reg);
        }
        self.insts.push(inst);
    }

    /// An equivalent address whose offset the GPU can encode. If need be, it emits an add of the offset to the index.
    fn within_reach(&mut self, address: Address) -> Address {
        let Some(index) = address.index.filter(|_| !self.machine.takes_offset(address)) else { return address };
        let sum = self.sums.get(&(index, address.offset)).copied().unwrap_or_else(|| {
            let sum = self.kernel.add_reg(32);
            let sources = [index.into(), Operand::Imm(address.offset.into()).into()];
            let add = Inst::new(Opcode::Alu(Op::IAdd), Scalar::I32, [sum], sources);
            let slots = self.machine.misfits(self.kernel, &add);
            self.push(add, &slots);
            self.sums.insert((index, address.offset), sum);
            sum
        });
        Address {
            index: Some(sum),
            align: address.align.min(1 << address.offset.trailing_zeros()),
            offset: 0,
            ..address
        }
    }
}

impl Machine<'_> {
    /// The sources of `inst` that must be moved to ordinary registers to make it legal. The choice is greedy, so it may
    /// not be the smallest.
    pub fn misfits(&self, kernel: &mut Kernel, inst: &Inst) -> Vec<usize> {
        if self.admits(kernel, inst).is_ok() {
            return Vec::new();
        }
        let is_special = |source: &SourceOperand| source.reg().is_none_or(|reg| kernel.regs[reg].scalar);
        let mut slots: Vec<usize> = (0..inst.sources.len()).filter(|&slot| is_special(&inst.sources[slot])).collect();
        // Other operands get the first chance to stay, because an immediate's move can be shared and so is the
        // cheapest.
        slots.sort_by_key(|&slot| matches!(inst.sources[slot].operand, Operand::Imm(_)));
        let (mut trial, spare) = (inst.clone(), kernel.add_reg(32));
        slots.iter().for_each(|&slot| trial.sources[slot].operand = Operand::Reg(spare));
        slots.retain(|&slot| {
            trial.sources[slot] = inst.sources[slot];
            let is_misfit = self.admits(kernel, &trial).is_err();
            if is_misfit {
                trial.sources[slot].operand = Operand::Reg(spare);
            }
            is_misfit
        });
        slots
    }
}
