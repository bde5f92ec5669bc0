//! Adjusts the code to WGSL before it is printed.

use crate::formats::spirv::uses;
use crate::ir::{
    Builder, Cfg, Constraints, Decls, Effect, Function, GlobalKind, InstData, Kind, Module, Op, Scalar, Value, spv,
};
use crate::passes::edit::{self, Action};
use crate::passes::legalize::casts;

pub fn run(module: &mut Module) {
    let constraints = Constraints::new(module);
    for func in module.call_order() {
        let (decls, function) = (&mut module.decls, &mut module.functions[func]);
        let cfg = Cfg::new(function);
        edit::rewrite(decls, function, &cfg, |builder, inst| {
            let data = &builder.function.insts[inst];
            if builder.decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::CopyLogical) {
                let (value, ty) = (data.args[0], data.ty);
                return Action::Replace(casts::convert(builder, value, ty));
            }
            if let Some(operand) = unguarded(builder.decls, builder.function, data) {
                builder.function.insts[inst].args[1] = operand;
            }
            if let Some(operand) = unclamped(builder.decls, builder.function, &builder.function.insts[inst]) {
                builder.function.insts[inst].args[0] = operand;
            }
            clamp_constant_indices(builder, inst);
            let data = &builder.function.insts[inst];
            let mut hidden = constraints.violations(builder.decls, builder.function, data);
            hidden.extend(refused_constant(builder.decls, data));
            hidden.extend(refused_overrides(builder.decls, data));
            hidden.sort_unstable();
            hidden.dedup();
            hidden.into_iter().for_each(|at| hide(builder, inst, at));
            Action::Keep
        });
        uses::sweep(function, &cfg, |_, data| data.op != Op::Var && decls.effect(data) <= Effect::Pinned);
    }
}

/// The second operand without the guard that WGSL applies anyway: a shift's mask, or 1 in place of a divisor of 0.
fn unguarded(decls: &Decls, function: &Function, data: &InstData) -> Option<Value> {
    let is = |value: Value, bits: u64| decls.datum(value).and_then(|datum| datum.uniform()) == Some(bits);
    let beside = |inner: &InstData, bits| (0..2).find(|&at| is(inner.args[at], bits)).map(|at| inner.args[1 - at]);
    let guard = &function.insts[data.args.get(1)?.inst()?];
    match (data.op, guard.op) {
        (Op::Shl | Op::UShr | Op::SShr, Op::And) => beside(guard, 31),
        (Op::UDiv | Op::UMod, Op::UMax) => beside(guard, 1),
        (Op::UDiv | Op::UMod, Op::Select) if is(guard.args[1], 1) => {
            beside(function.defined_by(guard.args[0], Op::IEq)?, 0).filter(|&tested| tested == guard.args[2])
        }
        _ => None,
    }
}

/// The operand of a conversion to an integer, without a clamp to the integer's range. WGSL's conversions have that.
fn unclamped(decls: &Decls, function: &Function, data: &InstData) -> Option<Value> {
    let range = match data.op {
        Op::FToU => [0.0, (u32::MAX as f32).next_down()],
        Op::FToS => [i32::MIN as f32, (i32::MAX as f32).next_down()],
        _ => return None,
    };
    let clamp = function.defined_by(data.args[0], Op::FClamp)?;
    let is_end = |at: usize| {
        decls.datum(clamp.args[1 + at]).is_some_and(|end| end.floats().all(|lane| lane == f64::from(range[at])))
    };
    (is_end(0) && is_end(1)).then_some(clamp.args[0])
}

/// Optimizing can make a constant of an index that is out of bounds, which WGSL would clamp at run time and now refuses.
fn clamp_constant_indices(builder: &mut Builder, inst: crate::ir::Inst) {
    let data = builder.function.insts[inst].clone();
    let Some((_, mut ty)) =
        (data.op == Op::Access).then(|| builder.decls.pointer(builder.type_of(data.args[0]))).flatten()
    else {
        return;
    };
    for (at, &index) in data.args.iter().enumerate().skip(1) {
        let (bits, count) =
            (builder.decls.scalar_bits(index).unwrap_or(0), builder.decls.part_count(ty).unwrap_or(1 << 31));
        if bits >= count {
            builder.function.insts[inst].args[at] = builder.decls.u32_constant(count.saturating_sub(1) as u32).into();
        }
        ty = builder.decls.part_type(ty, bits).unwrap_or(ty);
    }
}

/// An operand that must not be seen to be a constant. WGSL evaluates what it can as it compiles, and refuses a module
/// for an overflow or a pair of limits that would do no harm at run time.
fn refused_constant(decls: &Decls, data: &InstData) -> Option<usize> {
    let lanes = |at: usize| decls.datum(data.args[at]);
    let are_global = |range: std::ops::Range<usize>| data.args[range].iter().all(|arg| arg.global().is_some());
    let is_ascending = |low: usize| {
        lanes(low).zip(lanes(low + 1)).is_some_and(|(low, high)| match (data.op, low.shape.scalar) {
            (Op::UClamp, _) => low.lanes.iter().zip(&high.lanes).all(|(low, high)| low <= high),
            (Op::SClamp, scalar) => {
                low.lanes.iter().zip(&high.lanes).all(|(&low, &high)| scalar.signed(low) <= scalar.signed(high))
            }
            _ => low.floats().zip(high.floats()).all(|(low, high)| low < high),
        })
    };
    let is_condition = decls.shape(data.ty).is_some_and(|shape| shape.scalar == Scalar::BOOL);
    match data.op {
        Op::SmoothStep if are_global(0..2) && !is_ascending(0) => Some(0),
        Op::FClamp | Op::NClamp | Op::UClamp | Op::SClamp if are_global(1..3) && !is_ascending(1) => Some(1),
        Op::UBfe | Op::SBfe | Op::Bfi => {
            let [offset, count] = [2, 1].map(|back| decls.scalar_bits(data.args[data.args.len() - back]));
            offset.zip(count).filter(|(offset, count)| offset + count > 32).map(|_| data.args.len() - 1)
        }
        Op::Ldexp if are_global(1..2) => Some(1),
        op if op.is_numeric() && !op.keeps_bits() && !is_condition && are_global(0..data.args.len()) => Some(0),
        _ => None,
    }
}

/// The operands that must not be seen to be overrides. WebGPU refuses a pipeline in which one makes a divisor 0 or puts an
/// index out of range, even in a branch that is not taken.
fn refused_overrides(decls: &Decls, data: &InstData) -> impl Iterator<Item = usize> {
    let is_integer = decls.shape(data.ty).is_some_and(|shape| shape.scalar.kind == Kind::Int);
    let risky = match data.op {
        Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod | Op::ExtractDyn | Op::Access => 1..data.args.len(),
        Op::UBfe | Op::SBfe | Op::Bfi => data.args.len() - 2..data.args.len(),
        Op::InsertDyn => 2..3,
        // Its result might be such an operand.
        op if op.is_numeric()
            && op.keeps_bits()
            && is_integer
            && data.args.iter().all(|arg| arg.global().is_some()) =>
        {
            0..data.args.len()
        }
        _ => 0..0,
    };
    let is_open = |global| matches!(decls.global_kind(global), GlobalKind::Raw(_));
    risky.filter(move |&at| data.args[at].global().is_some_and(is_open))
}

/// Passes an operand through a `copy`, which is printed as a `var`: naga would look through a `let`.
fn hide(builder: &mut Builder, inst: crate::ir::Inst, at: usize) {
    let value = builder.function.insts[inst].args[at];
    builder.function.insts[inst].args[at] = builder.op(Op::Copy, builder.type_of(value), &[value]);
}
