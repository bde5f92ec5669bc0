//! Load and store optimization within each block.
//!
//! Every access is first split into its components. [`forward`] replaces loads whose value is known and removes
//! overwritten stores. After dead-code elimination, [`merge`] packs the rest into the fewest legal accesses. Working on
//! components means that partial overlaps need no special cases.

mod forward;
mod history;
mod merge;

use super::rename::Renames;
use super::{Address, Inst, Kernel, Machine, Opcode, dce};
use history::Aliases;

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    let (cfg, aliases) = (kernel.cfg(), Aliases::new(machine.interface));
    let mut renames = Renames::new(machine, kernel);
    for &block in cfg.order() {
        let mut insts = Vec::with_capacity(kernel.blocks[block].insts.len());
        std::mem::take(&mut kernel.blocks[block].insts).into_iter().for_each(|inst| split(&aliases, inst, &mut insts));
        kernel.blocks[block].insts = forward::run(&aliases, kernel, &mut renames, insts);
    }
    renames.apply(kernel);
    dce::run(machine, kernel);
    for &block in cfg.order() {
        let mut insts = std::mem::take(&mut kernel.blocks[block].insts);
        merge::loads(machine, &aliases, kernel, &mut insts);
        merge::stores(machine, &aliases, kernel, &mut insts);
        kernel.blocks[block].insts = insts;
    }
}

fn split(aliases: &Aliases, inst: Inst, out: &mut Vec<Inst>) {
    let Some(address) = aliases.movable(&inst).filter(|_| inst.components() > 1) else { return out.push(inst) };
    let at =
        |index: u32| Address { offset: address.offset.wrapping_add(index * u32::from(inst.ty.bits / 8)), ..address };
    let loads =
        inst.dests.iter().zip(0..).map(|(&dest, index)| Inst::new(Opcode::Load(at(index)), inst.ty, [dest], []));
    let stores =
        inst.sources.iter().zip(0..).map(|(&source, index)| Inst::new(Opcode::Store(at(index)), inst.ty, [], [source]));
    out.extend(loads.chain(stores).map(|part| Inst { guard: inst.guard, ..part }));
}
