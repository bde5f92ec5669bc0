//! Loads the parts of a read-only struct or array where they are used, when nothing uses the whole.

use crate::analysis::alias::AliasAnalysis;
use crate::analysis::{descriptors, types};
use crate::ir::{Flags, Inst, InstData, Op, TypeKind, Value};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::{Changes, Pass};
use crate::support::hash::{HashMap, HashSet};

pub static PASS: Pass = Pass::function("narrow-loads", run)
    .alias("narrow")
    .also_after(&[Changes::REMOVED])
    .makes(Changes::ACCESSES)
    .idempotent();

/// An array is loaded whole if more elements than this are used, and they are most of it. A load for each element
/// would only make the module larger.
const MAX_ELEMENTS: u64 = 8;

fn run(cx: &mut Context) -> bool {
    let Context { decls, function, cfg, modes, .. } = cx;
    let mut aliases = AliasAnalysis::default();
    let mut pointers = HashMap::default();
    for (_, inst, data) in edit::insts(function, cfg) {
        let is_plain = data.op == Op::Load && types::is_aggregate(decls, data.ty) && !data.flags.non_uniform;
        if is_plain
            && types::is_made_of(decls, data.ty, |leaf| types::is_register(decls, modes, leaf))
            && aliases.place(decls, function, data.args[0]).is_constant()
            && !descriptors::needs_uniform_index(decls, function, data.args[0])
        {
            pointers.insert(inst, data.args[0]);
        }
    }
    if pointers.is_empty() {
        return false;
    }
    let operands =
        edit::insts(function, cfg).filter(|(.., data)| data.op != Op::Extract).flat_map(|(.., data)| &data.args);
    let passed = cfg.order().iter().flat_map(|&block| function.blocks[block].terminator.values());
    let mut used_whole: HashSet<_> = operands.copied().chain(passed).filter_map(Value::inst).collect();
    let mut extracts = HashMap::<Inst, u64>::default();
    for (.., data) in edit::insts(function, cfg).filter(|(.., data)| data.op == Op::Extract) {
        let Some(whole) = data.args[0].inst() else { continue };
        let (ty, count) = (function.insts[whole].ty, extracts.entry(whole).or_default());
        *count += 1;
        let is_array = matches!(decls.type_kind(ty), TypeKind::Array { .. });
        if is_array && *count > MAX_ELEMENTS && Some(*count * 2) > decls.part_count(ty) {
            used_whole.insert(whole);
        }
    }
    pointers.retain(|&load, _| !used_whole.contains(&load));
    edit::rewrite(decls, function, cfg, |builder, inst| {
        let InstData { op, ty, ref args, imm, flags, .. } = builder.function.insts[inst];
        let whole = match op {
            Op::Load if pointers.contains_key(&inst) => return Action::Drop,
            Op::Extract => args[0].inst().and_then(|whole| pointers.get(&whole)),
            _ => None,
        };
        let Some(&whole) = whole else { return Action::Keep };
        let index = builder.decls.u32_constant(imm).into();
        let pointer = edit::access(builder, whole, &[index]);
        if types::is_aggregate(builder.decls, ty) && !used_whole.contains(&inst) {
            pointers.insert(inst, pointer);
            return Action::Drop;
        }
        builder.flags = Flags { relaxed: flags.relaxed, ..Flags::default() };
        let part = builder.op(Op::Load, ty, &[pointer]);
        Action::Replace(edit::keep_non_uniform(builder, part, flags))
    })
}
