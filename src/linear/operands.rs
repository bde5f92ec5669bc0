//! Lets instructions read memory themselves, and orders their sources so that most constants fit.

use super::{Address, Inst, Kernel, Machine, Opcode, Operand, Reg};
use crate::hash::HashMap;
use crate::ir::{Block, Op};
use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    let order = kernel.cfg().order().to_vec();
    let mut homes = SecondaryMap::<Reg, Option<Block>>::new();
    // Where each loaded register came from: memory that never changes, and memory that has not changed yet.
    let mut constant = SecondaryMap::<Reg, Option<Address>>::new();
    for block in order {
        let mut fresh = HashMap::<Reg, Address>::default();
        kernel.blocks[block].params.iter().for_each(|&param| homes[param] = Some(block));
        for index in 0..kernel.blocks[block].insts.len() {
            let inst = kernel.blocks[block].insts[index].clone();
            let is_in_reach = |address: &Address| {
                !machine.target.operands.local_index || address.index.is_none_or(|index| homes[index] == Some(block))
            };
            let origin = |reg: Reg| constant[reg].or(fresh.get(&reg).copied()).filter(is_in_reach);
            let tries = inst.orders().into_iter().filter(|inst| machine.takes_modifiers(kernel, inst));
            let tries: SmallVec<[Inst; 2]> = tries.collect();
            let best = tries.into_iter().map(|inst| fold(machine, kernel, inst, origin)).min_by_key(|&(left, _)| left);
            best.into_iter().for_each(|(_, best)| kernel.blocks[block].insts[index] = best);
            inst.dests.iter().for_each(|&dest| homes[dest] = Some(block));
            match (inst.opcode, &inst.dests[..]) {
                (Opcode::Load(address), &[dest]) if machine.space(address).is_read_only() => {
                    constant[dest] = Some(address)
                }
                (Opcode::Load(address), &[dest]) => _ = fresh.insert(dest, address),
                _ if machine.interface.has_effect(&inst) => fresh.clear(),
                _ => {}
            }
        }
    }
}

/// Folds what it can into `inst`. Gives the number of sources that still need a load or a move.
fn fold(
    machine: Machine,
    kernel: &mut Kernel,
    mut inst: Inst,
    origin: impl Fn(Reg) -> Option<Address>,
) -> (usize, Inst) {
    let (mut misfits, mut loads) = (machine.misfits(kernel, &inst), 0);
    for slot in 0..inst.sources.len() {
        let before = inst.sources[slot];
        let Some(address) = before.reg().and_then(&origin).filter(|&address| machine.reaches(address)) else {
            continue;
        };
        inst.sources[slot].operand = Operand::Memory(address);
        match machine.misfits(kernel, &inst) {
            now if now == misfits => misfits = now,
            _ => (inst.sources[slot], loads) = (before, loads + 1),
        }
    }
    (misfits.len() + loads, inst)
}

impl Inst {
    /// Itself, then each instruction that computes the same from its sources in another order. They may be illegal.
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
