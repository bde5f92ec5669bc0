//! Pointers of the wrong type. DXC passes a pointer into a buffer, into groupshared memory or to an output where the
//! callee expects one to a local variable, whose struct types also lack the buffer's layout. It also forgets
//! the layout inside a local `ConstantBuffer`, and a `vk::image_format` anywhere but on the global itself.
//!
//! The reader casts such a pointer, so that the IR stays well typed. Once the callee is inlined, this pass moves the
//! cast towards its users until it reaches a load or a store, which converts the value instead. An image is converted by
//! another cast, which the instructions that use the image then bypass.

use crate::analysis::types;
use crate::ir::{
    Args, Builder, Decls, Function, Inst, InstData, Kind, Module, Op, Operand, Raw, Type, TypeKind, Value, spv,
};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::Pass;

pub static PASS: Pass = Pass::function("casts", run).required();

/// The most scalars, vectors and matrices in a struct or array that is converted to another layout.
const MAX_PARTS: u64 = 1 << 16;

/// Casts each pointer whose user expects another storage class, layout or image format. The module need not be verified.
pub fn insert(module: &mut Module) {
    let types_of = |function: &Function| function.params().iter().map(|&param| function.insts[param].ty).collect();
    let params: Vec<Vec<Type>> = module.functions.values().map(types_of).collect();
    for function in module.functions.values_mut() {
        for block in function.blocks.keys() {
            let insts = std::mem::take(&mut function.blocks[block].insts);
            let mut builder = Builder::new(&mut module.decls, function, block);
            for inst in insts {
                builder.loc = builder.function.insts[inst].loc;
                match builder.function.insts[inst].callee() {
                    Some(callee) => cast_arguments(&mut builder, inst, &params[callee.as_u32() as usize]),
                    None => _ = cast_access(&mut builder, inst),
                }
                builder.function.blocks[block].insts.push(inst);
            }
        }
    }
}

fn cast_arguments(builder: &mut Builder, call: Inst, params: &[Type]) {
    for (at, (arg, &ty)) in builder.function.insts[call].args.clone().into_iter().zip(params).enumerate() {
        if is_castable(builder.decls, builder.type_of(arg), ty) {
            builder.function.insts[call].args[at] = cast(builder, arg, ty);
        }
    }
}

/// Mends an access, a load or a store that names another struct, array or image than its pointer has.
fn cast_access(builder: &mut Builder, inst: Inst) -> Option<()> {
    let data = builder.function.insts[inst].clone();
    let (&pointer, rest) = data.args.split_first()?;
    let (class, whole) = builder.decls.pointer(builder.type_of(pointer))?;
    let step = |ty, &index| builder.decls.part_type(ty, builder.decls.scalar_bits(index).unwrap_or(0));
    let (actual, stated) = match data.op {
        Op::Access => (rest.iter().try_fold(whole, step)?, builder.decls.pointer(data.ty)?.1),
        Op::Load => (whole, data.ty),
        Op::Store => (whole, builder.type_of(*rest.first()?)),
        _ => return None,
    };
    if data.op == Op::Store && is_array_for_element(builder.decls, actual, stated) {
        builder.function.insts[inst].args[1] = builder.decls.undef(actual).into();
        return Some(());
    }
    let differs = actual != stated && builder.decls.shape(actual).is_none();
    (differs && is_convertible(builder.decls, actual, stated, &mut { MAX_PARTS })).then_some(())?;
    if data.op == Op::Access {
        let ty = builder.decls.pointer_type(class, actual);
        let part = builder.function.append(builder.block, InstData { ty, ..data.clone() });
        builder.function.insts[inst] = InstData { loc: data.loc, ..cast_of(builder.decls, part.into(), data.ty) };
    } else {
        let ty = builder.decls.pointer_type(class, stated);
        builder.function.insts[inst].args[0] = cast(builder, pointer, ty);
    }
    Some(())
}

/// Whether `given` points to an array of what `wanted` points to. For an element of an array of structured buffers, DXC
/// takes the whole array of counters. That is harmless unless the counter is used.
fn is_array_for_element(decls: &Decls, wanted: Type, given: Type) -> bool {
    let pointees = decls.pointer(wanted).zip(decls.pointer(given)).filter(|_| types::is_resource(decls, wanted));
    pointees.is_some_and(|((_, wanted), (_, given))| {
        matches!(*decls.type_kind(given), TypeKind::Array { element, .. } if element == wanted)
    })
}

fn is_castable(decls: &Decls, from: Type, to: Type) -> bool {
    let pointees = decls.pointer(from).zip(decls.pointer(to)).filter(|_| from != to && types::is_resource(decls, to));
    pointees.is_some_and(|((_, from), (_, to))| is_convertible(decls, from, to, &mut { MAX_PARTS }))
        || has_other_format(decls, from, to)
}

/// Whether they are images that differ in their format alone.
pub fn has_other_format(decls: &Decls, from: Type, to: Type) -> bool {
    const FORMAT: usize = 6;
    let rest = |ty| match decls.type_kind(ty) {
        TypeKind::Raw(raw) if raw.opcode == spv::Op::TypeImage => raw.operands.get(..FORMAT),
        _ => None,
    };
    from != to && rest(from).is_some() && rest(from) == rest(to)
}

/// Whether the two differ only in layout or image format, or in that a buffer holds a `bool` as an integer.
fn is_convertible(decls: &Decls, from: Type, to: Type, parts_left: &mut u64) -> bool {
    if from == to || has_other_format(decls, from, to) {
        return true;
    }
    if let Some((from, to)) = decls.shape(from).zip(decls.shape(to)) {
        return from == to
            || from.rows == to.rows
                && matches!((from.scalar.kind, to.scalar.kind), (Kind::Int, Kind::Bool) | (Kind::Bool, Kind::Int));
    }
    let count = decls.part_count(from).filter(|&count| Some(count) == decls.part_count(to) && count <= *parts_left);
    let Some(count) = count.filter(|_| types::is_aggregate(decls, from) && types::is_aggregate(decls, to)) else {
        return false;
    };
    *parts_left -= count;
    (0..count).all(|index| {
        decls
            .part_type(from, index)
            .zip(decls.part_type(to, index))
            .is_some_and(|(from, to)| is_convertible(decls, from, to, parts_left))
    })
}

fn cast(builder: &mut Builder, pointer: Value, ty: Type) -> Value {
    if builder.type_of(pointer) == ty {
        return pointer;
    }
    let data = cast_of(builder.decls, pointer, ty);
    builder.push(data)
}

fn cast_of(decls: &mut Decls, value: Value, ty: Type) -> InstData {
    let template = decls.intern_template(Raw::new(spv::Op::Bitcast, [Operand::Arg]));
    InstData::new(Op::Raw, ty, [value]).with_imm(template.as_u32())
}

/// The pointer or image that `value` is a cast of.
pub fn source(decls: &Decls, function: &Function, value: Value) -> Option<Value> {
    let data = function
        .defined_by(value, Op::Raw)
        .filter(|data| decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::Bitcast))?;
    data.args.first().copied().filter(|&from| is_castable(decls, function.type_of(decls, from), data.ty))
}

fn run(cx: &mut Context) -> bool {
    if !edit::insts(cx.function, &cx.cfg).any(|(_, inst, _)| source(cx.decls, cx.function, inst.into()).is_some()) {
        return false;
    }
    edit::rewrite(cx.decls, cx.function, &cx.cfg, |builder, inst| {
        let uncast =
            |&arg: &Value| std::iter::successors(Some(arg), |&it| source(builder.decls, builder.function, it)).last();
        let old = builder.function.insts[inst].clone();
        let data = InstData { args: old.args.iter().filter_map(uncast).collect(), ..old };
        if data.args == old.args
            || data.op == Op::Call
            || source(builder.decls, builder.function, inst.into()).is_some()
        {
            return Action::Keep;
        }
        let pointee = builder.decls.pointer(builder.type_of(data.args[0])).map(|(_, pointee)| pointee);
        builder.flags = data.flags;
        Action::Replace(match (data.op, pointee) {
            // An image keeps its cast while it passes through a variable.
            (Op::Store, _) if data.args[0] == old.args[0] => return Action::Keep,
            (Op::Copy, None) => {
                let copy = builder.push(InstData { ty: builder.type_of(data.args[0]), ..data });
                cast(builder, copy, old.ty)
            }
            (Op::Access | Op::Copy, _) => {
                let pointer = edit::access(builder, data.args[0], &data.args[1..]);
                cast(builder, pointer, data.ty)
            }
            (Op::Load, Some(ty)) => {
                let value = builder.push(InstData { ty, ..data });
                convert(builder, value, old.ty)
            }
            (Op::Store, Some(ty)) => {
                let value = convert(builder, old.args[1], ty);
                builder.push(InstData { args: Args::from_slice(&[data.args[0], value]), ..data })
            }
            (Op::Raw, _) => builder.push(data),
            _ => return Action::Keep,
        })
    })
}

/// `value` as a type that differs from its own only in layout, or in holding a `bool` as an integer.
pub fn convert(builder: &mut Builder, value: Value, ty: Type) -> Value {
    let from = builder.type_of(value);
    let splat = |decls: &mut Decls, ty, lanes: usize, bits| decls.constant(ty, &[bits; 4][..lanes]).into();
    match builder.decls.shape(from).zip(builder.decls.shape(ty)) {
        _ if from == ty => value,
        _ if builder.decls.is_handle(ty) => cast(builder, value, ty),
        Some((_, to)) if to.scalar.kind == Kind::Bool => {
            let zero = splat(builder.decls, from, to.lanes(), 0);
            builder.op(Op::INe, ty, &[value, zero])
        }
        Some((own, to)) if own.scalar.kind == Kind::Bool => {
            let [one, zero] = [1, 0].map(|bits| splat(builder.decls, ty, to.lanes(), bits));
            builder.op(Op::Select, ty, &[value, one, zero])
        }
        Some((_, to)) if !to.is_matrix() => builder.op(Op::Bitcast, ty, &[value]),
        _ => {
            let mut parts = Args::new();
            for (index, part_type) in types::parts(builder.decls, ty) {
                let part = builder.extract(value, index);
                parts.push(convert(builder, part, part_type));
            }
            builder.construct(ty, &parts)
        }
    }
}
