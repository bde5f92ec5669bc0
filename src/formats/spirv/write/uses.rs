//! Use counts, for the steps that prepare a function for writing.

use crate::ir::{Cfg, Function, Inst, InstData, Value};
use cranelift_entity::SecondaryMap;

pub type Uses = SecondaryMap<Inst, u32>;

/// Drops the removable instructions that nothing uses, and counts the uses of the rest.
pub fn sweep(function: &mut Function, cfg: &Cfg, is_removable: impl Fn(Inst, &InstData) -> bool) -> Uses {
    let mut uses = Uses::with_capacity(function.insts.len());
    for &block in cfg.order().iter().rev() {
        let data = &mut function.blocks[block];
        data.terminator.values().filter_map(Value::inst).for_each(|used| uses[used] += 1);
        let is_dead = |uses: &Uses, inst| uses[inst] == 0 && is_removable(inst, &function.insts[inst]);
        for &inst in data.insts.iter().rev() {
            if !is_dead(&uses, inst) {
                function.insts[inst].args.iter().filter_map(|arg| arg.inst()).for_each(|used| uses[used] += 1);
            }
        }
        data.insts.retain(|&inst| !is_dead(&uses, inst));
    }
    uses
}

pub fn count(function: &mut Function, cfg: &Cfg) -> Uses {
    sweep(function, cfg, |_, _| false)
}
