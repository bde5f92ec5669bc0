//! Folds what only moves values about: copies, accesses of accesses, and composites that are built to be taken apart.
//!
//! The e-graph knows no structs or arrays, so they go here or not at all. A block parameter of such a type becomes
//! one parameter for each part.

use crate::analysis::types;
use crate::ir::{Args, Builder, Decls, Flags, Function, Inst, InstData, Op, Substitution, Type, Value, spv};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::{Changes, Pass};
use cranelift_entity::EntitySet;
use std::mem::take;

pub static PASS: Pass = Pass::function("composites", run).also_after(&[Changes::ACCESSES, Changes::BLOCKS]);

/// An `insert` into a `construct` of more parts than this stays, so that filling an array stays linear.
const MAX_REBUILT_PARTS: usize = 16;

fn run(cx: &mut Context) -> bool {
    split_params(cx) | edit::rewrite(cx.decls, cx.function, &cx.cfg, fold)
}

fn fold(builder: &mut Builder, inst: Inst) -> Action {
    let data = &builder.function.insts[inst];
    let folded = match data.op {
        Op::Access => fold_access(builder, inst),
        _ if data.flags.non_uniform => None,
        Op::Copy => Some(data.args[0]),
        Op::Extract if is_left_to_rules(builder.decls, builder.function, data.args[0]) => None,
        Op::Extract => fold_extract(builder, inst),
        Op::Construct if builder.decls.shape(data.ty).is_none() => source_of_parts(builder, data),
        Op::Insert => fold_insert(builder, inst),
        _ => None,
    };
    folded.map_or(Action::Keep, Action::Replace)
}

/// Whether `composite` is a vector or matrix made from its parts. Rules take those apart.
pub(super) fn is_left_to_rules(decls: &Decls, function: &Function, composite: Value) -> bool {
    let data = composite.inst().map(|inst| &function.insts[inst]);
    data.is_some_and(|data| matches!(data.op, Op::Construct | Op::Splat) && decls.shape(data.ty).is_some())
}

fn fold_access(builder: &mut Builder, inst: Inst) -> Option<Value> {
    let data = &builder.function.insts[inst];
    let base = data.args[0];
    if data.args.len() == 1 {
        return (!data.flags.non_uniform && builder.type_of(base) == data.ty).then_some(base);
    }
    let inner = builder.function.defined_by(base, Op::Access)?;
    let joined = InstData::new(Op::Access, data.ty, inner.args.iter().chain(&data.args[1..]).copied());
    builder.flags = Flags { non_uniform: data.flags.non_uniform || inner.flags.non_uniform, ..data.flags };
    Some(builder.push(joined))
}

/// What `value` is an `OpCopyLogical` of, and the template of that.
fn logical_source(builder: &Builder, value: Value) -> Option<(Value, u32)> {
    let data = builder.function.defined_by(value, Op::Raw)?;
    let raw = builder.decls.template(data)?;
    (raw.opcode == spv::Op::CopyLogical && raw.decorations.is_empty()).then(|| (data.args[0], data.imm))
}

/// The op for each of the two results of an `OpIAddCarry` or `OpISubBorrow`, and its operands.
fn with_carry(builder: &Builder, value: Value) -> Option<([Op; 2], [Value; 2])> {
    let data = builder.function.defined_by(value, Op::Raw)?;
    let ops = match builder.decls.template(data).filter(|raw| raw.decorations.is_empty())?.opcode {
        spv::Op::IAddCarry => [Op::IAdd, Op::UAddCarry],
        spv::Op::ISubBorrow => [Op::ISub, Op::USubBorrow],
        _ => return None,
    };
    let args: [Value; 2] = data.args[..].try_into().ok()?;
    let shape = builder.decls.shape(builder.type_of(args[0]))?;
    let is_typed = builder.decls.part_count(data.ty) == Some(2)
        && (0..2).all(|at| {
            [builder.decls.part_type(data.ty, at), Some(builder.type_of(args[at as usize]))]
                .map(|ty| builder.decls.shape(ty?))
                == [Some(shape); 2]
        });
    (is_typed && ops[0].signature().admits(&[shape; 2], 0, shape)).then_some((ops, args))
}

fn fold_extract(builder: &mut Builder, inst: Inst) -> Option<Value> {
    let InstData { ref args, imm: index, ty, flags, .. } = builder.function.insts[inst];
    let composite = args[0];
    let from = match builder.find_part(composite, index) {
        Ok(part) => return Some(part),
        Err(from) => from,
    };
    builder.flags = flags;
    if let Some((ops, args)) = with_carry(builder, from) {
        builder.flags = Flags::default();
        return Some(builder.op(ops[index as usize], ty, &args));
    }
    let Some((source, template)) = logical_source(builder, from) else {
        return (from != composite).then(|| builder.extract(from, index));
    };
    let part = builder.extract(source, index);
    let is_same = builder.type_of(part) == ty;
    Some(if is_same { part } else { builder.push(InstData::new(Op::Raw, ty, [part]).with_imm(template)) })
}

/// The composite that a `construct` puts back together.
fn source_of_parts(builder: &Builder, construct: &InstData) -> Option<Value> {
    let source_of = |(index, &part): (u32, &Value)| {
        let extract = builder.function.defined_by(part, Op::Extract)?;
        (extract.imm == index && !extract.flags.non_uniform).then(|| extract.args[0])
    };
    let mut sources = (0..).zip(&construct.args).map(source_of);
    let source = sources.next()??;
    (builder.type_of(source) == construct.ty && sources.all(|other| other == Some(source))).then_some(source)
}

fn fold_insert(builder: &mut Builder, inst: Inst) -> Option<Value> {
    let InstData { ref args, imm: index, ty, .. } = builder.function.insts[inst];
    let (composite, part) = (args[0], args[1]);
    let is_known = builder.decls.is_undef(composite) || builder.function.defined_by(composite, Op::Construct).is_some();
    let count = builder.decls.part_count(ty).filter(|&count| is_known && count <= MAX_REBUILT_PARTS as u64)?;
    let part_at = |at| if at == index { part } else { builder.extract(composite, at) };
    let parts: Args = (0..count as u32).map(part_at).collect();
    Some(builder.construct(ty, &parts))
}

/// Replaces each small struct or array among the block parameters by its parts.
fn split_params(cx: &mut Context) -> bool {
    let mut split = EntitySet::new();
    for &param in cx.cfg.order()[1..].iter().flat_map(|&block| &cx.function.blocks[block].params) {
        let InstData { ty, flags, .. } = cx.function.insts[param];
        if types::is_aggregate(cx.decls, ty) && !flags.non_uniform && types::fits_registers(cx.decls, cx.modes, ty) {
            split.insert(param);
        }
    }
    if split.is_empty() {
        return false;
    }
    for &block in cx.cfg.order() {
        let mut terminator = take(&mut cx.function.blocks[block].terminator);
        let mut builder = Builder::new(cx.decls, cx.function, block);
        let mut done = crate::support::hash::HashMap::default();
        for edge in terminator.edges_mut() {
            let params = builder.function.blocks[edge.block].params.clone();
            for (index, _) in params.iter().enumerate().filter(|&(_, &param)| split.contains(param)) {
                // Two edges to one block must go on passing the same values.
                let whole = edge.args[index];
                edge.args.extend_from_slice(done.entry(whole).or_insert_with(|| leaves(&mut builder, whole)));
            }
        }
        cx.function.blocks[block].terminator = terminator;
    }
    let mut substitution = Substitution::default();
    for &block in &cx.cfg.order()[1..] {
        let rest = take(&mut cx.function.blocks[block].insts);
        let mut builder = Builder::new(cx.decls, cx.function, block);
        for param in builder.function.blocks[block].params.clone().into_iter().filter(|&param| split.contains(param)) {
            let ty = builder.type_of(param.into());
            substitution.set(param, from_new_params(&mut builder, ty));
        }
        cx.function.blocks[block].insts.extend(rest);
    }
    cx.function.substitute(cx.cfg.order(), &mut substitution);
    edit::retain_params(cx, |param| !split.contains(param))
}

fn leaves(builder: &mut Builder, value: Value) -> Args {
    let ty = builder.type_of(value);
    if !types::is_aggregate(builder.decls, ty) {
        return Args::from_slice(&[value]);
    }
    let parts = types::parts(builder.decls, ty);
    let leaves_of = |(index, _)| {
        let part = builder.extract(value, index);
        leaves(builder, part)
    };
    parts.into_iter().flat_map(leaves_of).collect()
}

fn from_new_params(builder: &mut Builder, ty: Type) -> Value {
    if !types::is_aggregate(builder.decls, ty) {
        return builder.function.add_param(builder.block, ty).into();
    }
    let parts: Args = types::parts(builder.decls, ty).into_iter().map(|(_, ty)| from_new_params(builder, ty)).collect();
    builder.construct(ty, &parts)
}
