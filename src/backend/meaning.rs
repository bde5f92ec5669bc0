//! Replaces the instructions that a target declares by their meanings, so that the interpreter can run them.
//!
//! No instruction traps, and so selection may run one on any path. Where its meaning has undefined behaviour, as in a
//! division by zero, the instruction gives an undefined value.

use super::lower::rewrite;
use crate::analysis::facts::Facts;
use crate::ir::{Builder, Effect, InstData, Module, Op, Scalar, Shape, Type, Value};
use crate::rules::matcher::Matcher;
use crate::rules::rewrite::{Site, Step};
use crate::support::error::Error;
use crate::target::Description;

pub fn inline_meanings(target: &Description, module: &mut Module) -> Result<(), Error> {
    for function in module.functions.values_mut() {
        if function.insts.values().any(|data| data.op == Op::Declared) {
            rewrite(&mut module.decls, function, |writer, _, data| {
                (data.op == Op::Declared).then(|| meaning(target, &mut writer.builder, data)).transpose()
            })?;
        }
    }
    Ok(())
}

fn meaning(target: &Description, builder: &mut Builder, data: &InstData) -> Result<Value, Error> {
    let (number, no_facts) = (data.imm as usize, |_, shape: Shape| Facts::unknown(shape.scalar));
    let definition = target.meanings[number].definition.compiled(0);
    let found = Site::new(builder.decls, builder.function, data, &no_facts)
        .and_then(|site| site.rewrite(&mut Matcher::default(), definition));
    let reason = || format!("a constant in the meaning of `{}` has no value", target.declared[number].name);
    let mut values = Vec::new();
    for (step, shape) in found.ok_or_else(|| Error::Unsupported { reason: reason() })?.steps {
        let ty = builder.decls.numeric_type(shape, false);
        values.push(match step {
            Step::Value(value) if builder.type_of(value) == ty => value,
            Step::Value(value) => builder.op(Op::Bitcast, ty, &[value]),
            Step::Constant(datum) => builder.decls.constant(ty, &datum.lanes).into(),
            Step::Op(op, index, operands) => {
                let args = operands.iter().map(|&step| values[usize::from(step)]);
                without_trap(builder, InstData::new(op, ty, args).with_imm(index))
            }
        });
    }
    Ok(values.pop().expect("a term has a step"))
}

/// Appends `data`. Where its operands would make it trap, it runs on others, and its result is undefined.
fn without_trap(builder: &mut Builder, mut data: InstData) -> Value {
    if data.op.effect() == Effect::Pure {
        return builder.push(data);
    }
    let slot = data.args.len() - 1;
    let (last, ty) = (data.args[slot], builder.type_of(data.args[slot]));
    let [shape, result] = [ty, data.ty].map(|ty| builder.decls.shape(ty).expect("a term is numeric"));
    let (scalar, truth) = (shape.scalar, builder.decls.numeric_type(shape.of(Scalar::BOOL), false));
    let compare = |builder: &mut Builder, op, value, bits| {
        let bound = splat(builder, ty, bits);
        builder.op(op, truth, &[value, bound])
    };
    let traps = match data.op {
        Op::FToU | Op::FToS => {
            let end = libm::exp2(f64::from(result.scalar.bits - u8::from(data.op == Op::FToS)));
            let least = if data.op == Op::FToS { -end } else { 0.0 };
            let whole = builder.op(Op::FTrunc, ty, &[last]);
            let low = compare(builder, Op::FLt, whole, scalar.encode(least));
            let is_below_end = compare(builder, Op::FLt, whole, scalar.encode(end));
            let (high, infinite) = (builder.op(Op::Not, truth, &[is_below_end]), builder.op(Op::IsInf, truth, &[last]));
            [high, infinite].into_iter().fold(low, |any, one| builder.op(Op::Or, truth, &[any, one]))
        }
        Op::UDiv | Op::UMod => compare(builder, Op::IEq, last, 0),
        op if op.is_division() => {
            let is_least = compare(builder, Op::IEq, data.args[0], scalar.sign_bit());
            let is_minus_one = compare(builder, Op::IEq, last, scalar.mask());
            let args = [builder.op(Op::And, truth, &[is_least, is_minus_one]), compare(builder, Op::IEq, last, 0)];
            builder.op(Op::Or, truth, &args)
        }
        // The index of a lane.
        _ => {
            let lanes = builder.decls.shape(builder.type_of(data.args[0])).map_or(1, Shape::lanes);
            let is_inside = compare(builder, Op::ULt, last, lanes as u64);
            builder.op(Op::Not, truth, &[is_inside])
        }
    };
    // 1 is a divisor, a lane of any vector, and a tiny float.
    let (harmless, result_type) = (splat(builder, ty, 1), data.ty);
    data.args[slot] = builder.op(Op::Select, ty, &[traps, harmless, last]);
    let condition = if result.rows == shape.rows {
        traps
    } else {
        let truths = builder.decls.numeric_type(result.of(Scalar::BOOL), false);
        builder.op(Op::Splat, truths, &[traps])
    };
    let args = [condition, builder.decls.undef(result_type).into(), builder.push(data)];
    builder.op(Op::Select, result_type, &args)
}

fn splat(builder: &mut Builder, ty: Type, bits: u64) -> Value {
    let lanes = builder.decls.shape(ty).map_or(1, Shape::lanes);
    builder.decls.constant(ty, &vec![bits; lanes]).into()
}
