//! Packs adjacent components into wide accesses. Loads move up to the first of them, and stores down to the last.

use super::history::{Aliases, History, Watch, base};
use crate::backend::{Address, Inst, Kernel, Machine, Opcode};
use crate::ir::Scalar;
use crate::support::hash::HashMap;

/// No access has more components than this.
const MAX_COMPONENTS: usize = 32;

/// One component, and the index of its instruction.
type Member = (Address, usize);

pub fn loads(machine: Machine, aliases: &Aliases, kernel: &Kernel, insts: &mut Vec<Inst>) {
    let groups = groups(aliases, kernel, insts, Watch::Writes, |inst| matches!(inst.opcode, Opcode::Load(_)));
    combine(machine, groups, insts);
}

/// Merges stores by treating the reversed block as for loads. Unlike a load, a store also cannot cross a read of its
/// memory.
pub fn stores(machine: Machine, aliases: &Aliases, kernel: &Kernel, insts: &mut Vec<Inst>) {
    insts.reverse();
    let groups = groups(aliases, kernel, insts, Watch::Both, |inst| matches!(inst.opcode, Opcode::Store(_)));
    combine(machine, groups, insts);
    insts.reverse();
}

/// Sets of accesses that differ only in their offsets, and that can all move up to the first.
fn groups(
    aliases: &Aliases,
    kernel: &Kernel,
    insts: &[Inst],
    watch: Watch,
    wanted: fn(&Inst) -> bool,
) -> Vec<Vec<Member>> {
    let (mut history, mut open) = (History::new(aliases, watch), HashMap::default());
    let mut groups: Vec<Vec<Member>> = Vec::new();
    for (index, inst) in insts.iter().enumerate() {
        if let Some(address) = aliases.movable(inst).filter(|_| wanted(inst)) {
            let is_scalar = inst.dests.iter().any(|&dest| kernel.regs[dest].scalar);
            let group = open.entry((base(address), inst.guard, inst.ty.bits, is_scalar)).or_insert(groups.len());
            // Start a new group if a conflicting access lies at or after the group's first member. Times are indices
            // plus 1.
            if groups.get(*group).is_none_or(|members| history.latest(address, inst.bytes()) > members[0].1) {
                *group = groups.len();
                groups.push(Vec::new());
            }
            groups[*group].push((address, index));
        }
        history.note(inst, index + 1);
    }
    groups
}

fn combine(machine: Machine, groups: Vec<Vec<Member>>, insts: &mut Vec<Inst>) {
    let mut is_kept = vec![true; insts.len()];
    for mut members in groups.into_iter().filter(|members| members.len() > 1) {
        let bits = insts[members[0].1].ty.bits;
        members.sort_by_key(|(address, _)| address.offset);
        let follows = |a: &Member, b: &Member| a.0.offset.checked_add((bits / 8).into()) == Some(b.0.offset);
        for parts in members.chunk_by(follows).flat_map(|run| partition(machine, run, bits)) {
            let first = parts.iter().map(|&(_, index)| index).min().expect("no part is empty");
            insts[first] = joined(parts.iter().map(|&(_, index)| &insts[index]));
            parts.iter().for_each(|&(_, index)| is_kept[index] = index == first);
        }
    }
    let mut is_kept = is_kept.into_iter();
    insts.retain(|_| is_kept.next() == Some(true));
}

/// The fewest legal accesses that cover adjacent components, the widest first among equals.
fn partition<'a>(machine: Machine, mut run: &'a [Member], bits: u8) -> Vec<&'a [Member]> {
    // For each suffix: how many accesses it needs, and the length of the first.
    let mut best = vec![(0, 0); run.len() + 1];
    for start in (0..run.len()).rev() {
        let lengths = (1..=MAX_COMPONENTS.min(run.len() - start)).rev();
        let legal = lengths.filter(|&length| machine.has_width(run[start].0, bits, length as u32));
        let choices = legal.map(|length| (best[start + length].0 + 1, length));
        best[start] = choices.min_by_key(|&(count, _)| count).expect("one component is legal");
    }
    let total = run.len();
    std::iter::from_fn(|| run.split_off(..best[total - run.len()].1).filter(|part| !part.is_empty())).collect()
}

fn joined<'a>(mut parts: impl Iterator<Item = &'a Inst>) -> Inst {
    let first = parts.next().expect("no part is empty").clone();
    parts.fold(first, |mut whole, part| {
        whole.dests.extend_from_slice(&part.dests);
        whole.sources.extend_from_slice(&part.sources);
        whole.ty = if whole.ty == part.ty { part.ty } else { Scalar::int(part.ty.bits) };
        whole
    })
}
