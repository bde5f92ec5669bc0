//! The last stage: moves into registers whatever an instruction cannot take as it is.

use super::{Inst, Kernel, Machine, Opcode, Operand, Reg, Source};
use crate::hash::HashMap;

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    for &block in kernel.cfg().order() {
        let insts = std::mem::take(&mut kernel.blocks[block].insts);
        let mut out = Vec::with_capacity(insts.len());
        let mut loaded = HashMap::<(Operand, u8), Reg>::default();
        for mut inst in insts {
            for slot in machine.misfits(kernel, &inst) {
                let (ty, operand) = (machine.interface.source_type(&inst, slot), inst.sources[slot].operand);
                if !matches!(operand, Operand::Imm(_)) {
                    loaded.remove(&(operand, ty.bits));
                }
                let reg = *loaded.entry((operand, ty.bits)).or_insert_with(|| {
                    let reg = kernel.add_reg(ty.bits);
                    out.push(match operand {
                        Operand::Memory(address) => Inst {
                            guard: inst.guard,
                            ..Inst::new(Opcode::Load(address), crate::ir::Scalar::int(ty.bits), [reg], [])
                        },
                        _ => Inst::mov(ty, reg, operand),
                    });
                    reg
                });
                inst.sources[slot].operand = Operand::Reg(reg);
            }
            out.push(inst);
        }
        kernel.blocks[block].insts = out;
    }
}

impl Machine<'_> {
    /// The sources of `inst` that have to be put in ordinary registers for it to be legal: few, if not the fewest.
    pub fn misfits(&self, kernel: &mut Kernel, inst: &Inst) -> Vec<usize> {
        if self.admits(kernel, inst).is_ok() {
            return Vec::new();
        }
        let is_special = |source: &Source| source.reg().is_none_or(|reg| kernel.regs[reg].scalar);
        let mut slots: Vec<usize> = (0..inst.sources.len()).filter(|&slot| is_special(&inst.sources[slot])).collect();
        // An immediate is the cheapest to move, as its move can be shared, so the others get their turn first.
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
