//! Tells the author of a shader about a fault that legalization could not remove.

use super::faults::{Fault, Kind};
use super::{operands, origin};
use crate::analysis::incoming::Incoming;
use crate::analysis::types;
use crate::ir::{Cfg, Decls, Function, Global, GlobalKind, Inst, Module, Op, Value, source, spv};
use crate::passes::edit;
use crate::support::hash::{HashMap, HashSet};

/// How many resources a message names.
const MAX_NAMES: usize = 6;

pub fn describe(module: &Module, fault: &Fault) -> String {
    let (decls, function) = (&module.decls, &module.functions[fault.func]);
    let cfg = Cfg::new(function);
    let (holder, resources) = trace(decls, function, &cfg, fault.inst);
    let holder = holder.map_or("a resource".into(), |name| format!("`{}`", name.escape_debug()));
    let is_interpolation =
        decls.template(&function.insts[fault.inst]).is_some_and(|raw| operands::is_interpolation(decls, raw));
    let cause = match &fault.kind {
        Kind::Choice => format!("{holder} is chosen at run time among {resources}, which Vulkan does not allow; use each in its own branch, or choose an index into one global array"),
        Kind::Index => format!("{holder} is picked from {resources} by an index that is known only at run time; use an [unroll] loop without break, continue or return, or index a global array of them"),
        Kind::Unassigned => format!("{holder} is used before it is assigned"),
        Kind::Indirect if is_interpolation => format!("what is interpolated is computed from {resources}; pass the input itself"),
        Kind::Indirect => format!("an atomic's image cannot be traced to one of {resources}; use the global itself"),
        Kind::Call => format!("{resources} is passed to or returned from a function that cannot be inlined here; use the global itself"),
        Kind::Held => format!("{holder} must stay in a variable, where Vulkan cannot hold {resources}; use the global itself"),
        Kind::Invalid(rule) => rule.clone(),
        Kind::Offset => "a texel offset is not a constant, which needs the device feature `maintenance8`; use an [unroll] loop without break, continue or return, or add the offset to the coordinate".into(),
    };
    match line(decls, function, &cfg, fault) {
        Some((file, line)) => format!("{}:{line}: {cause}", file.replace(char::is_control, "?")),
        None => format!("{cause} (compile with -fspv-debug=line to see the source line)"),
    }
}

/// The line of the faulty instruction, or else of its first user that has one.
fn line<'a>(decls: &'a Decls, function: &Function, cfg: &Cfg, fault: &Fault) -> Option<(&'a str, u64)> {
    let mut affected = HashSet::from_iter([Value::from(fault.inst)]);
    let users = edit::insts(function, cfg)
        .filter(|&(_, inst, data)| data.args.iter().any(|arg| affected.contains(arg)) && affected.insert(inst.into()));
    let places = [function.insts[fault.inst].loc].into_iter().chain(users.map(|(.., data)| data.loc));
    places.chain([function.blocks[fault.block].loc]).find_map(|loc| source::line(decls, loc))
}

/// The name of the source variable that `inst` concerns, and a list of the globals that can reach it.
fn trace(decls: &Decls, function: &Function, cfg: &Cfg, inst: Inst) -> (Option<String>, String) {
    let mut stored = HashMap::<Value, Vec<Value>>::default();
    for (.., data) in edit::insts(function, cfg).filter(|(.., data)| data.op == Op::Store) {
        stored.entry(function.pointer_root(data.args[0])).or_default().push(data.args[1]);
    }
    let (incoming, fault) = (Incoming::new(function, cfg), &function.insts[inst]);
    let follows_numbers = operands::lacks_global(decls, function, fault) && decls.shape(fault.ty).is_some();
    let (mut holder, mut globals, mut seen, mut pending) =
        (None, Vec::new(), HashSet::default(), vec![Value::from(inst)]);
    while let Some(value) = pending.pop() {
        let data = value.inst().map(|inst| &function.insts[inst]);
        let is_relevant =
            follows_numbers || value == inst.into() || types::holds_resource(decls, function.type_of(decls, value));
        if !is_relevant || !seen.insert(value) {
            continue;
        }
        pending.extend(stored.get(&value).into_iter().flatten());
        globals.extend(value.global().filter(|&global| is_external(decls, global)));
        let Some((inst, data)) = value.inst().zip(data) else { continue };
        if matches!(data.op, Op::Param | Op::Var | Op::Construct) || origin::is_element(decls, data) {
            let name = function.inst_notes.get(&inst).and_then(|notes| notes.name.as_deref()?.split('\'').next());
            holder = holder.or(name.filter(|name| !name.contains(".var.")).map(str::to_owned));
        }
        pending.extend(incoming.of(inst).unwrap_or(&data.args).iter().rev());
    }
    globals.sort_unstable();
    let mut names: Vec<String> = globals.iter().take(MAX_NAMES).map(|&global| name(decls, global)).collect();
    names.extend((globals.len() > MAX_NAMES).then(|| format!("{} more", globals.len() - MAX_NAMES)));
    let list = match names.split_last() {
        None => "resources".into(),
        Some((only, [])) if fault.op == Op::Param => format!("elements of {only}"),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    };
    (holder, list)
}

fn is_external(decls: &Decls, global: Global) -> bool {
    matches!(decls.global_kind(global), GlobalKind::Variable { .. })
        && decls.pointer(decls.global_type(global)).is_some_and(|(class, _)| class != spv::StorageClass::Private)
}

pub fn name(decls: &Decls, variable: Global) -> String {
    let notes = decls.global_notes(variable);
    match (&notes.name, notes.binding()) {
        (Some(name), _) if !name.is_empty() => format!("`{}`", name.escape_debug()),
        (_, Some((set, binding))) => format!("binding {binding} of set {set}"),
        _ => "an unnamed variable".into(),
    }
}
