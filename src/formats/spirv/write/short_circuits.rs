//! Keeps derivatives, implicit-LOD samples and subgroup operations out of the arms of `?:`, `&&` and `||` in the
//! source code that SPIRV-Cross makes of our output.
//!
//! SPIRV-Cross prints a value with one use inside its user, if both are in one block. The arm of a `?:` runs only in
//! some invocations, so an operation that needs its neighbours would give wrong results there. SPIRV-Cross always
//! gives the result of `OpCopyObject` a variable of its own, so such an arm is copied first.

use super::uses;
use crate::ir::{Cfg, Decls, Effect, Function, Inst, InstData, Op, Shape, Value, spv};
use crate::support::hash::HashSet;

pub fn protect(decls: &Decls, function: &mut Function, cfg: &Cfg) {
    let insts = || cfg.order().iter().flat_map(|&block| &function.blocks[block].insts).map(|&at| &function.insts[at]);
    if !insts().any(|data| !arms(decls, function, data).is_empty()) || !insts().any(|data| is_tangled(decls, data)) {
        return;
    }
    let mut uses = uses::count(function, cfg);
    // A swizzle names its vector twice, and reads it once.
    for data in cfg.order().iter().flat_map(|&block| &function.blocks[block].insts).map(|&at| &function.insts[at]) {
        if decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::VectorShuffle)
            && let [first, second] = data.args[..]
            && let Some(vector) = first.inst().filter(|_| first == second)
        {
            uses[vector] -= 1;
        }
    }
    // The values of this block that would be printed inside their user, with a tangled operation in them.
    let mut inlined = HashSet::<Value>::default();
    for &block in cfg.order() {
        inlined.clear();
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            let data = &mut function.insts[inst];
            let is_logical = matches!(data.op, Op::And | Op::Or) && is_boolean(decls, data);
            // The left operand always runs.
            if is_logical && inlined.contains(&data.args[1]) && !inlined.contains(&data.args[0]) {
                data.args.swap(0, 1);
            }
            for index in arms(decls, function, &function.insts[inst]) {
                let arm = function.insts[inst].args[index];
                if let Some(arm) = arm.inst().filter(|_| inlined.contains(&arm)) {
                    function.insts[inst].args[index] = function.append(block, copy_of(function, arm)).into();
                }
            }
            let data = &function.insts[inst];
            let holds_one = is_tangled(decls, data) || data.args.iter().any(|arg| inlined.contains(arg));
            if holds_one && data.op != Op::Copy && (uses[inst] == 1 || is_printed_at_each_use(decls, function, data)) {
                inlined.insert(inst.into());
            }
            function.blocks[block].insts.push(inst);
        }
    }
}

pub fn copy_of(function: &Function, inst: Inst) -> InstData {
    let InstData { ty, loc, flags, .. } = function.insts[inst];
    let mut copy = InstData { loc, ..InstData::new(Op::Copy, ty, [inst.into()]) };
    copy.flags.relaxed = flags.relaxed;
    copy
}

fn is_boolean(decls: &Decls, data: &InstData) -> bool {
    decls.shape(data.ty) == Some(crate::ir::Scalar::BOOL.into())
}

/// The operands that would be evaluated only under a condition. Vectors are chosen with both sides evaluated.
fn arms(decls: &Decls, function: &Function, data: &InstData) -> std::ops::Range<usize> {
    match data.op {
        Op::Select if decls.shape(function.type_of(decls, data.args[0])).is_some_and(Shape::is_scalar) => 1..3,
        Op::And | Op::Or if is_boolean(decls, data) => 1..2,
        _ => 0..0,
    }
}

/// Whether its result may depend on which invocations run it together. A called function may hold such an
/// operation. The instructions of extensions are known by their names.
fn is_tangled(decls: &Decls, data: &InstData) -> bool {
    matches!(data.op, Op::Raw | Op::Call)
        && data.ty != decls.void()
        && decls.pointer(data.ty).is_none()
        && !decls.is_handle(data.ty)
        && match decls.effect(data) {
            Effect::Derivative | Effect::Convergent => true,
            Effect::Effectful => decls.template(data).is_none_or(|raw| {
                let name = raw.name();
                ["Group", "Subgroup", "ImplicitLod"].iter().any(|part| name.contains(part))
            }),
            _ => false,
        }
}

/// A member or a column is cheap, so SPIRV-Cross repeats it instead of giving it a variable.
fn is_printed_at_each_use(decls: &Decls, function: &Function, data: &InstData) -> bool {
    let is_extract = decls.template(data).map_or(data.op == Op::Extract, |raw| raw.opcode == spv::Op::CompositeExtract);
    let is_vector = |&from: &Value| decls.shape(function.type_of(decls, from)).is_some_and(Shape::is_vector);
    is_extract && !data.args.iter().all(is_vector)
}
