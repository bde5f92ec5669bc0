//! Copy propagation: replaces one register by another instead of emitting a move.

use super::{Address, Inst, Kernel, Machine, Operand, Reg};
use crate::ir::Scalar;
use cranelift_entity::{EntitySet, SecondaryMap};

pub(super) struct Renames {
    by: SecondaryMap<Reg, Option<Reg>>,
    /// Index registers that cannot be replaced, because the GPU needs them defined in the block that uses them.
    kept: EntitySet<Reg>,
}

impl Renames {
    pub fn new(machine: Machine, kernel: &Kernel) -> Renames {
        let insts = kernel.blocks.values().filter(|_| machine.target.operands.local_index).flat_map(|data| &data.insts);
        let mut kept = EntitySet::new();
        kept.extend(insts.flat_map(|inst| &inst.sources).filter_map(|source| match source.operand {
            Operand::Memory(Address { index, .. }) => index,
            _ => None,
        }));
        Renames { by: SecondaryMap::new(), kept }
    }

    /// Gives `dest` the value of `operand`. Returns a move if renaming is not possible.
    pub fn define(&mut self, kernel: &Kernel, ty: Scalar, dest: Reg, operand: Operand) -> Option<Inst> {
        match operand {
            Operand::Reg(reg)
                if !self.kept.contains(dest) && (kernel.regs[reg].scalar || !kernel.regs[dest].scalar) =>
            {
                self.by[dest] = Some(self.resolve(reg));
                None
            }
            _ => Some(Inst::mov(ty, dest, operand)),
        }
    }

    pub fn resolve(&mut self, reg: Reg) -> Reg {
        let end = std::iter::successors(Some(reg), |&reg| self.by[reg]).last().unwrap_or(reg);
        let mut at = reg;
        while at != end {
            at = self.by[at].replace(end).unwrap_or(end);
        }
        end
    }

    pub fn apply(mut self, kernel: &mut Kernel) {
        kernel.map_uses(|reg| self.resolve(reg));
    }
}
