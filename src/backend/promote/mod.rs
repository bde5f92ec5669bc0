//! Constant promotion: moves immediates that their instructions cannot encode into shared registers or the constant
//! file.
//!
//! [`needs`] lists the values that could serve each instruction, and [`cover`] picks the fewest that serve them all.
//! Those go to the constant file or to [`slots`] of registers. Any immediate that is left gets its own move in
//! `legalize`.

mod cover;
mod needs;
mod slots;
#[cfg(test)]
mod tests;

use super::{Kernel, Machine, Operand, RegData};
use crate::ir::{Block, Cfg, Scalar};
use crate::support::hash::HashMap;
use needs::{Need, Value};

/// Where promoted values go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    File,
    Slots,
}

/// A value, and the sources that read it: the block, the instruction and the slot of each.
struct Promoted {
    value: Value,
    /// The type as which its first use reads it.
    ty: Scalar,
    uses: Vec<(Block, usize, usize)>,
}

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    let promotion = &machine.target.promotion;
    for (home, exists) in [(Home::File, promotion.file_words > 0), (Home::Slots, promotion.register_bytes >= 8)] {
        if exists {
            promote(machine, kernel, home);
        }
    }
}

fn promote(machine: Machine, kernel: &mut Kernel, home: Home) {
    let cfg = kernel.cfg();
    let room = match home {
        Home::File => machine.pool_capacity(kernel, &cfg).saturating_sub(kernel.pool.len()),
        Home::Slots => usize::MAX,
    };
    let needs = needs::find(machine, kernel, &cfg, home);
    let required = needs.iter().filter(|need| !need.is_optional);
    let choices: Vec<Vec<Value>> = required.map(Need::choices).collect();
    let values = most_used(cover::fewest(&choices), &choices, room);
    let promoted = bind(kernel, needs, &values);
    match home {
        Home::File => fill_pool(kernel, promoted),
        Home::Slots => load_registers(machine, kernel, &cfg, promoted),
    }
}

/// The `room` values with the most uses.
fn most_used(mut values: Vec<Value>, choices: &[Vec<Value>], room: usize) -> Vec<Value> {
    if values.len() > room {
        let mut counts = HashMap::<Value, usize>::default();
        choices.iter().flatten().for_each(|&value| *counts.entry(value).or_default() += 1);
        values.sort_by_key(|value| std::cmp::Reverse(counts[value]));
        values.truncate(room);
    }
    values
}

/// Rewrites each instruction for the first of its ways whose value is promoted. Returns the values in order of first
/// use.
fn bind(kernel: &mut Kernel, needs: Vec<Need>, values: &[Value]) -> Vec<Promoted> {
    let mut numbers: HashMap<Value, Option<usize>> = values.iter().map(|&value| (value, None)).collect();
    let mut promoted = Vec::new();
    for Need { block, index, ways, .. } in needs {
        let Some(way) = ways.into_iter().find(|way| numbers.contains_key(&way.value)) else { continue };
        let inst = &mut kernel.blocks[block].insts[index];
        way.prepare(inst);
        let number = *numbers.entry(way.value).or_default().get_or_insert_with(|| {
            promoted.push(Promoted { value: way.value, ty: inst.plain_source_type(way.slot), uses: Vec::new() });
            promoted.len() - 1
        });
        // A 16-bit float may need a wider slot than a 16-bit integer, so it decides the type.
        if inst.plain_source_type(way.slot) == Scalar::float(16) {
            promoted[number].ty = Scalar::float(16);
        }
        promoted[number].uses.push((block, index, way.slot));
    }
    promoted
}

fn redirect(kernel: &mut Kernel, promoted: &Promoted, operand: Operand) {
    promoted
        .uses
        .iter()
        .for_each(|&(block, index, slot)| kernel.blocks[block].insts[index].sources[slot].operand = operand);
}

fn fill_pool(kernel: &mut Kernel, promoted: Vec<Promoted>) {
    for one in promoted {
        redirect(kernel, &one, Operand::Pool(kernel.pool.len() as u32));
        kernel.pool.push(one.value.bits as u32);
    }
}

fn load_registers(machine: Machine, kernel: &mut Kernel, cfg: &Cfg, promoted: Vec<Promoted>) {
    let load = |one: &Promoted| {
        let reg = kernel.regs.push(RegData { bits: one.ty.bits, scalar: true });
        redirect(kernel, one, Operand::Reg(reg));
        slots::Load::new(cfg, reg, one)
    };
    let loads = promoted.iter().map(load).collect();
    slots::place(machine, kernel, cfg, loads);
}
