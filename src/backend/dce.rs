//! Dead-code elimination: removes the instructions and block parameters that no side effect or branch depends on.

use super::{Kernel, Machine, Reg};
use crate::ir::Block;
use cranelift_entity::{EntitySet, SecondaryMap};

#[derive(Clone, Copy, Default)]
enum Definition {
    #[default]
    Nowhere,
    Inst(Block, usize),
    Param(Block, usize),
}

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    let cfg = kernel.cfg();
    let live = live_registers(machine, kernel, &cfg);
    let params: SecondaryMap<Block, Vec<Reg>> =
        cfg.order().iter().map(|&block| (block, kernel.blocks[block].params.clone())).collect();
    for &block in cfg.order() {
        let data = &mut kernel.blocks[block];
        data.insts
            .retain(|inst| machine.interface.has_effect(inst) || inst.dests.iter().any(|&dest| live.contains(dest)));
        data.params.retain(|&param| block == kernel.entry || live.contains(param));
        for edge in data.terminator.edges_mut() {
            let mut params = params[edge.block].iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| live.contains(param)));
        }
    }
}

fn live_registers(machine: Machine, kernel: &Kernel, cfg: &crate::ir::Cfg) -> EntitySet<Reg> {
    let (mut definitions, mut pending) = (SecondaryMap::<Reg, Definition>::new(), Vec::new());
    let mut incoming = SecondaryMap::<Block, Vec<&[Reg]>>::new();
    for &block in cfg.order() {
        let data = &kernel.blocks[block];
        data.params.iter().enumerate().for_each(|(index, &param)| definitions[param] = Definition::Param(block, index));
        for (index, inst) in data.insts.iter().enumerate() {
            inst.dests.iter().for_each(|&dest| definitions[dest] = Definition::Inst(block, index));
            if machine.interface.has_effect(inst) {
                pending.extend(inst.uses());
            }
        }
        pending.extend(data.terminator.operands());
        data.terminator.edges().iter().for_each(|edge| incoming[edge.block].push(&edge.args));
    }
    let mut live = EntitySet::with_capacity(kernel.regs.len());
    while let Some(reg) = pending.pop() {
        match definitions[reg] {
            _ if !live.insert(reg) => {}
            Definition::Inst(block, index) => pending.extend(kernel.blocks[block].insts[index].uses()),
            Definition::Param(block, index) => pending.extend(incoming[block].iter().map(|args| args[index])),
            Definition::Nowhere => {}
        }
    }
    live
}
