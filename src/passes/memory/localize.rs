//! Turns private variables into local ones of the entry points that use them.
//!
//! A private variable keeps its value from call to call, so it stays if a function that can be called uses it.

use crate::analysis::locals;
use crate::ir::{Cfg, Decls, Func, Function, Global, GlobalKind, InstData, Op, Value, spv};
use crate::passes::ModuleContext;
use crate::passes::edit;
use crate::passes::pass::Pass;
use crate::support::hash::{HashMap, HashSet};

pub static PASS: Pass = Pass::module("private-to-local", run).alias("privates");

fn run(context: &mut ModuleContext) {
    let ModuleContext { module, live, .. } = context;
    let decls = &module.decls;
    let is_private = |&global: &Global| {
        matches!(decls.global_kind(global), GlobalKind::Variable { .. })
            && matches!(decls.pointer(decls.global_type(global)), Some((spv::StorageClass::Private, _)))
            && locals::is_plain(decls.global_notes(global))
    };
    let mut movable: HashSet<Global> = decls.globals().filter(is_private).collect();
    if movable.is_empty() {
        return;
    }
    for global in decls.globals() {
        if let &GlobalKind::Variable { initializer: Some(pointee) } = decls.global_kind(global) {
            movable.remove(&pointee);
        }
    }
    let called: HashSet<Func> = live.iter().flat_map(|&func| module.callees(func)).collect();
    let entries: HashSet<Func> = module.entry_points.iter().map(|entry| entry.func).collect();
    let runs_once = |func: Func| entries.contains(&func) && !called.contains(&func);
    let cfgs: Vec<Cfg> = live.iter().map(|&func| Cfg::new(&module.functions[func])).collect();
    for (&func, cfg) in live.iter().zip(&cfgs) {
        pin_escaping(&module.functions[func], cfg, runs_once(func), &mut movable);
    }
    for (&func, cfg) in live.iter().zip(&cfgs).filter(|&(&func, _)| runs_once(func)) {
        localize(&mut module.decls, &mut module.functions[func], cfg, &movable);
    }
}

/// Takes out of `movable` the variables that must stay for this function's sake.
fn pin_escaping(function: &Function, cfg: &Cfg, runs_once: bool, movable: &mut HashSet<Global>) {
    let operands = edit::insts(function, cfg).flat_map(|(.., data)| {
        let escapes = move |&(index, _): &(usize, Value)| !runs_once || !locals::only_follows(data, index);
        data.args.iter().copied().enumerate().filter(escapes).map(|(_, arg)| arg)
    });
    let passed = cfg.order().iter().flat_map(|&block| function.blocks[block].terminator.values());
    for global in operands.chain(passed).filter_map(|value| function.pointer_root(value).global()) {
        movable.remove(&global);
    }
}

fn localize(decls: &mut Decls, function: &mut Function, cfg: &Cfg, movable: &HashSet<Global>) {
    let mut vars = HashMap::default();
    let mut opening = Vec::new();
    let uses: Vec<_> = edit::insts(function, cfg)
        .filter(|(.., data)| locals::only_follows(data, 0))
        .map(|(_, inst, _)| inst)
        .collect();
    for inst in uses {
        let pointer = function.insts[inst].args[0];
        if let Some(global) = pointer.global().filter(|&global| movable.contains(&global)) {
            let var = *vars.entry(global).or_insert_with(|| declare(decls, function, global, &mut opening));
            function.insts[inst].args[0] = var;
        }
    }
    edit::open_with(function, opening);
    edit::retype_pointers(decls, function, cfg);
}

/// Adds a local variable like `global` to `opening`, with a store of its initializer.
fn declare(decls: &mut Decls, function: &mut Function, global: Global, opening: &mut Vec<crate::ir::Inst>) -> Value {
    let (_, ty) = decls.pointer(decls.global_type(global)).expect("a variable is a pointer");
    let var = edit::new_var(decls, function, ty);
    function.inst_notes.insert(var, decls.global_notes(global).clone());
    opening.push(var);
    if let &GlobalKind::Variable { initializer: Some(value) } = decls.global_kind(global) {
        opening.push(function.insts.push(InstData::new(Op::Store, decls.void(), [var.into(), value.into()])));
    }
    var.into()
}
