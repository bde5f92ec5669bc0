//! Operand folding: replaces loaded registers by memory operands, and commutes sources so that as many constants as
//! possible can be encoded.

use super::{Address, Inst, Kernel, Machine, Opcode, Operand, Reg};
use crate::ir::{Block, Op, Scalar};
use crate::support::hash::HashMap;
use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::{SmallVec, smallvec};

struct Folder<'a> {
    machine: Machine<'a>,
    block: Block,
    homes: SecondaryMap<Reg, Option<Block>>,
    /// Where each register was read from, if that memory never changes.
    constant: SecondaryMap<Reg, Option<Address>>,
    /// The same for other memory, until the block ends or something may write.
    fresh: HashMap<Reg, Address>,
    /// Registers that an earlier instruction already reads, so that folding their load would save nothing.
    needed: EntitySet<Reg>,
}

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    let (homes, constant, fresh, needed) = Default::default();
    let mut folder = Folder { machine, block: kernel.entry, homes, constant, fresh, needed };
    for &block in kernel.cfg().order() {
        (folder.block, folder.fresh) = (block, HashMap::default());
        kernel.blocks[block].params.iter().for_each(|&param| folder.homes[param] = Some(block));
        for index in 0..kernel.blocks[block].insts.len() {
            let mut orders = kernel.blocks[block].insts[index].orders();
            orders.retain(|inst| machine.takes_modifiers(kernel, inst));
            let best = orders.into_iter().map(|inst| folder.fold(kernel, inst)).min_by_key(|&(left, _)| left);
            best.into_iter().for_each(|(_, best)| kernel.blocks[block].insts[index] = best);
            folder.note(kernel, &kernel.blocks[block].insts[index]);
        }
    }
}

impl Folder<'_> {
    /// Folds into `inst` each load that it can encode. Also returns how many extra loads and moves the result needs.
    fn fold(&self, kernel: &mut Kernel, mut inst: Inst) -> (usize, Inst) {
        let (misfits, mut loads) = (self.machine.misfits(kernel, &inst), 0);
        let is_needed = |inst: &Inst, slot: usize| inst.sources[slot].reg().is_none_or(|reg| self.needed.contains(reg));
        let mut slots: SmallVec<[usize; 4]> = (0..inst.sources.len()).collect();
        slots.sort_by_key(|&slot| is_needed(&inst, slot));
        for slot in slots {
            let before = inst.sources[slot];
            let Some(address) = before.reg().and_then(|reg| self.origin(reg)) else { continue };
            inst.sources[slot].operand = Operand::Memory(address);
            if self.machine.misfits(kernel, &inst) != misfits {
                inst.sources[slot] = before;
                loads += usize::from(!is_needed(&inst, slot));
            }
        }
        (misfits.len() + loads, inst)
    }

    fn origin(&self, reg: Reg) -> Option<Address> {
        let is_local = |index: Reg| !self.machine.target.operands.local_index || self.homes[index] == Some(self.block);
        let address = self.constant[reg].or_else(|| self.fresh.get(&reg).copied())?;
        (self.machine.reaches(address) && address.index.is_none_or(is_local)).then_some(address)
    }

    fn note(&mut self, kernel: &Kernel, inst: &Inst) {
        inst.uses().for_each(|reg| _ = self.needed.insert(reg));
        inst.dests.iter().for_each(|&dest| self.homes[dest] = Some(self.block));
        let is_read_only = |address| self.machine.space(address).is_read_only();
        match (inst.opcode, &inst.dests[..]) {
            _ if self.machine.interface.has_effect(inst) => self.fresh.clear(),
            (Opcode::Load(_), _) if inst.ty.bits < 32 => {}
            (Opcode::Load(address), &[dest]) if is_read_only(address) => self.constant[dest] = Some(address),
            (Opcode::Load(address), &[dest]) => _ = self.fresh.insert(dest, address),
            (Opcode::Alu(Op::FConvert), &[dest]) if inst.ty == Scalar::F32 && kernel.regs[dest].bits == 16 => {
                let is_plain = inst.sources[0].is_plain() && !inst.saturate && inst.scale == 0;
                if let Operand::Memory(address) = inst.sources[0].operand {
                    self.constant[dest] = Some(address).filter(|&address| is_plain && is_read_only(address));
                }
            }
            _ => {}
        }
    }
}

impl Inst {
    /// This instruction, followed by its equivalents with the sources in another order. They may be illegal.
    pub(super) fn orders(&self) -> SmallVec<[Inst; 2]> {
        let mut orders = smallvec![self.clone()];
        let Some(op) = self.op().filter(|_| self.sources.len() > 1) else { return orders };
        let swapped = |a: usize, b: usize| {
            let mut other = self.clone();
            other.sources.swap(a, b);
            other
        };
        match op {
            Op::Select if self.sources[0].reg().is_some() => {
                orders.push(swapped(1, 2));
                orders[1].sources[0].not ^= true;
            }
            Op::Add3 | Op::Or3 | Op::Xor3 => orders.extend([swapped(0, 1), swapped(0, 2), swapped(1, 2)]),
            _ if op.is_commutative() => orders.push(swapped(0, 1)),
            _ if self.plain_source_type(0) == self.plain_source_type(1) => {
                orders.push(Inst { reversed: !self.reversed, ..swapped(0, 1) });
            }
            _ => {}
        }
        orders
    }
}
