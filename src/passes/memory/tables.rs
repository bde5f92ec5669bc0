//! Merges local copies of a constant array, and fills the one that remains on entry to the function.
//!
//! To index a constant array, front ends copy it to a new local variable at every use.

use crate::analysis::locals::Locals;
use crate::analysis::types;
use crate::ir::{Global, Inst, InstData, Op};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::{Changes, Pass};
use crate::support::hash::HashMap;

pub static PASS: Pass = Pass::function("constant-tables", run)
    .alias("tables")
    .also_after(&[Changes::REMOVED])
    .makes(Changes::ACCESSES)
    .idempotent();

fn run(cx: &mut Context) -> bool {
    let Context { decls, function, cfg, .. } = cx;
    let is_table = |var: &InstData| decls.pointer(var.ty).is_some_and(|(_, ty)| types::is_aggregate(decls, ty));
    let Some(locals) = Locals::new(function, cfg, is_table) else { return false };
    let stores = || locals.touches.iter().filter(|touch| function.insts[touch.inst].op == Op::Store);
    let mut contents: HashMap<Inst, Option<Global>> = HashMap::default();
    for touch in stores() {
        let data = &function.insts[touch.inst];
        let constant = data.args[1].global().filter(|_| data.args[0] == touch.var.into());
        contents.entry(touch.var).and_modify(|known| *known = known.filter(|_| *known == constant)).or_insert(constant);
    }
    // For each table, the first store of it: that one moves to the entry, and its variable serves all.
    let (mut firsts, mut shared, mut moved) = (HashMap::default(), HashMap::default(), Vec::new());
    let mut is_settled = true;
    for touch in stores() {
        let Some(constant) = contents[&touch.var] else { continue };
        let var = &function.insts[touch.var];
        let first = *firsts
            .entry((
                constant,
                var.ty,
                var.flags,
                function.inst_notes.get(&touch.var).map(|notes| &notes.decorations[..]).unwrap_or(&[]),
            ))
            .or_insert(*touch);
        shared.insert(touch.var, first.var);
        moved.extend((first.inst == touch.inst).then_some(touch.inst));
        is_settled &= first.inst == touch.inst && touch.block == function.entry;
    }
    if is_settled {
        return false;
    }
    edit::rewrite(decls, function, cfg, |builder, inst| {
        let first = locals.var_of(builder.function, inst).and_then(|var| shared.get(&var));
        match (builder.function.insts[inst].op, first) {
            (Op::Store, Some(_)) => Action::Drop,
            (Op::Var, Some(&first)) if first != inst => Action::Replace(first.into()),
            _ => Action::Keep,
        }
    });
    edit::open_with(function, moved);
    true
}
