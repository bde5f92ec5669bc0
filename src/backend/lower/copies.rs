//! Finds the copies of arrays whose length is a specialization constant.
//!
//! Such an array cannot be split into registers, so its load and the store of it become one intrinsic.

use crate::analysis::layout;
use crate::ir::{Cfg, Decls, Effect, Function, Inst, Op, Value};
use crate::support::hash::HashSet;

/// The loads of such arrays whose only uses are stores, with no side effect in between.
pub(super) fn loads(decls: &Decls, function: &Function, cfg: &Cfg) -> HashSet<Inst> {
    let (mut copied, mut misused) = (HashSet::default(), HashSet::default());
    let is_candidate = |inst: &Inst| {
        let data = &function.insts[*inst];
        data.op == Op::Load && decls.part_type(data.ty, 0).is_some() && layout::lanes(decls, data.ty).is_none()
    };
    for data in cfg.order().iter().map(|&block| &function.blocks[block]) {
        let mut latest = None;
        for &inst in &data.insts {
            let data = &function.insts[inst];
            if data.op == Op::Store && latest.is_some() && data.args[1].inst() == latest {
                continue;
            }
            misused.extend(data.args.iter().filter_map(|arg| arg.inst()).filter(|arg| copied.contains(arg)));
            if is_candidate(&inst) {
                copied.insert(inst);
                latest = Some(inst);
            } else if decls.effect(data) == Effect::Effectful {
                latest = None;
            }
        }
        misused.extend(data.terminator.values().filter_map(Value::inst).filter(|arg| copied.contains(arg)));
    }
    &copied - &misused
}
