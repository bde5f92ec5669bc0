//! Pointers of the wrong type. DXC passes a pointer into a buffer, into groupshared memory or to an output where the
//! callee expects one to a local variable, whose struct types also lack the buffer's layout.
//!
//! The reader casts such an argument, so that the IR stays well typed. Once the callee is inlined, this pass moves the
//! cast towards its users until it reaches a load or a store, which converts the value instead.

use crate::analysis::types;
use crate::ir::{
    Args, Builder, Decls, Func, Function, Inst, InstData, Kind, Module, Op, Operand, Raw, Type, Value, spv,
};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::Pass;

pub static PASS: Pass = Pass::function("casts", run).required();

/// The most scalars, vectors and matrices in a struct or array that is converted to another layout.
const MAX_PARTS: u64 = 1 << 16;

/// Casts each pointer argument whose parameter has another storage class or layout. The module need not be verified.
pub fn insert(module: &mut Module) {
    let types_of = |function: &Function| function.params().iter().map(|&param| function.insts[param].ty).collect();
    let params: Vec<Vec<Type>> = module.functions.values().map(types_of).collect();
    if params.iter().all(Vec::is_empty) {
        return;
    }
    let decls = &mut module.decls;
    for function in module.functions.values_mut() {
        for block in function.blocks.keys() {
            let misfits = |decls: &Decls, function: &Function, inst: Inst| -> Vec<(usize, Type)> {
                let data = &function.insts[inst];
                let wanted = data.callee().map_or(&[][..], |callee: Func| &params[callee.as_u32() as usize]);
                let needs_cast = |&(at, ty): &(usize, Type)| {
                    data.args.get(at).is_some_and(|&arg| is_castable(decls, function.type_of(decls, arg), ty))
                };
                wanted.iter().copied().enumerate().filter(needs_cast).collect()
            };
            if function.blocks[block].insts.iter().all(|&inst| misfits(decls, function, inst).is_empty()) {
                continue;
            }
            let insts = std::mem::take(&mut function.blocks[block].insts);
            let mut builder = Builder::new(decls, function, block);
            for inst in insts {
                builder.loc = builder.function.insts[inst].loc;
                for (at, ty) in misfits(builder.decls, builder.function, inst) {
                    let pointer = builder.function.insts[inst].args[at];
                    builder.function.insts[inst].args[at] = cast(&mut builder, pointer, ty);
                }
                builder.function.blocks[block].insts.push(inst);
            }
        }
    }
}

fn is_castable(decls: &Decls, from: Type, to: Type) -> bool {
    let pointees = decls.pointer(from).zip(decls.pointer(to)).filter(|_| from != to && types::is_resource(decls, to));
    pointees.is_some_and(|((_, from), (_, to))| is_convertible(decls, from, to, &mut { MAX_PARTS }))
}

/// Whether the two differ only in layout, or in that a buffer holds a `bool` as an integer.
fn is_convertible(decls: &Decls, from: Type, to: Type, parts_left: &mut u64) -> bool {
    if from == to {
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
    let template = builder.decls.intern_template(Raw::new(spv::Op::Bitcast, [Operand::Arg]));
    builder.push(InstData::new(Op::Raw, ty, [pointer]).with_imm(template.as_u32()))
}

/// The pointer that `value` is a cast of.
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
