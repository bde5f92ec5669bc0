//! Store-to-load forwarding, redundant-load elimination and dead-store elimination.

use super::history::{Aliases, Base, History, Watch, base};
use crate::backend::rename::Renames;
use crate::backend::{Guard, Inst, Kernel, Opcode, Operand};
use crate::support::hash::HashMap;

/// The latest access to one component.
#[derive(Clone, Copy)]
struct Known {
    time: usize,
    guard: Option<Guard>,
    value: Operand,
}

/// Whether an instruction with the guard `wider` runs whenever one with the guard `narrower` does.
fn covers(wider: Option<Guard>, narrower: Option<Guard>) -> bool {
    wider.is_none() || wider == narrower
}

/// `insts` are a block whose accesses have one component each.
pub fn run(aliases: &Aliases, kernel: &Kernel, renames: &mut Renames, insts: Vec<Inst>) -> Vec<Inst> {
    let (mut reads, mut writes) = (History::new(aliases, Watch::Reads), History::new(aliases, Watch::Writes));
    let (mut values, mut stores) = <(HashMap<(Base, u32, u8), Known>, HashMap<_, Known>)>::default();
    let mut out: Vec<Option<Inst>> = Vec::with_capacity(insts.len());
    for (time, mut inst) in (1..).zip(insts) {
        inst.map_uses(|reg| renames.resolve(reg));
        if let Some(address) = aliases.movable(&inst) {
            let (place, size, guard) = ((base(address), address.offset, inst.ty.bits), inst.bytes(), inst.guard);
            if let Opcode::Load(_) = inst.opcode {
                let holds = |known: &&Known| writes.latest(address, size) <= known.time && covers(known.guard, guard);
                if let Some(known) = values.get(&place).filter(holds) {
                    let copy = renames.define(kernel, inst.ty, inst.dests[0], known.value);
                    out.push(copy);
                    continue;
                }
                values.insert(place, Known { time, guard, value: Operand::Reg(inst.dests[0]) });
            } else {
                let stored = Known { time, guard, value: inst.sources[0].operand };
                let is_unseen = |old: &Known| reads.latest(address, size) < old.time && covers(guard, old.guard);
                stores.insert(place, stored).filter(is_unseen).into_iter().for_each(|old| out[old.time - 1] = None);
                // A value that the store read directly from memory is in no register, so it cannot be forwarded.
                if !matches!(stored.value, Operand::Memory(_)) {
                    values.insert(place, stored);
                }
            }
        }
        reads.note(&inst, time);
        writes.note(&inst, time);
        out.push(Some(inst));
    }
    out.into_iter().flatten().collect()
}
