//! Finds the values whose last bits matter, by following the operands of jumps and of partial functions backwards.
//!
//! In `sqrt(1 - x * a * b)` the operand may be exactly 0 as written, and just below 0 once the product is regrouped.
//! `floor` turns a last bit into a whole step, and a hash turns it into another value altogether.

use super::Flow;
use super::hints::Hints;
use crate::analysis::facts::{Facts, FloatRange};
use crate::ir::{Inst, InstData, Op, Value};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;

/// What a value's users need of it, beyond its being accurate. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Demand {
    #[default]
    Nothing,
    /// It must stay on its side of 0. Rounding a product differently does no harm.
    Sign,
    /// It may land exactly on the border of a domain, and must not move past it.
    Border,
    /// It may land exactly on a jump, or be hashed.
    Jump,
}

pub(super) fn demands(flow: &Flow, facts: &dyn Fn(Value) -> Facts) -> SecondaryMap<Inst, Demand> {
    let mut pending: Vec<(Value, Demand)> = Vec::new();
    for &inst in &flow.insts {
        let data = &flow.function.insts[inst];
        let (count, demand) = own_demand(data, facts);
        pending.extend(data.args.iter().take(count).map(|&arg| (arg, demand)));
    }
    let (mut demands, mut joins) = (SecondaryMap::<Inst, Demand>::new(), HashMap::<Value, Demand>::default());
    while let Some((value, mut demand)) = pending.pop() {
        let Some(inst) = value.inst().filter(|&inst| demands[inst] < demand) else { continue };
        let data = &flow.function.insts[inst];
        if demand == Demand::Sign && may_cancel(flow, data, facts) {
            demand = Demand::Border;
        }
        demands[inst] = demand;
        if let Some(join) = flow.join_read_by(inst) {
            let known = joins.entry(join).or_default();
            if *known < demand {
                *known = demand;
                pending.extend(flow.incoming.get(&join).into_iter().flatten().map(|&value| (value, demand)));
            }
        } else if passes_on(data, demand, facts(value).hints) {
            // The sign of a blend is that of its ends.
            let count = if data.op == Op::Mix && demand == Demand::Sign { 2 } else { data.args.len() };
            let floats =
                data.args[..count].iter().filter(|&&arg| flow.shape(arg).is_none_or(|shape| shape.scalar.is_float()));
            pending.extend(floats.map(|&arg| (arg, demand)));
        }
    }
    demands
}

/// How many of its first operands an instruction makes a demand of, and which.
fn own_demand(data: &InstData, facts: &dyn Fn(Value) -> Facts) -> (usize, Demand) {
    use Op::*;
    match data.op {
        Floor | Ceil | FTrunc | Round | RoundEven | Fract | FToU | FToS => (1, Demand::Jump),
        Bitcast if facts(data.args[0]).hints.contains(Hints::DISCRETE) => (1, Demand::Jump),
        FMod | FRem => (2, Demand::Jump),
        Declared => (data.args.len(), Demand::Jump),
        FEq | FNe | FUEq | FUNe => {
            let is_zero = |&arg: &Value| facts(arg).float.magnitude().hi == 0.0;
            (2, if data.args.iter().any(is_zero) { Demand::Sign } else { Demand::Border })
        }
        Asin | Acos | Acosh | Atanh => (1, Demand::Border),
        Sqrt | Rsqrt | Log | Log2 | Pow | Rsq | Lg2 | FSign => (1, Demand::Sign),
        _ => (0, Demand::Nothing),
    }
}

/// Whether it is a sum that is written to reach 0, so that its sign rests on the last bits of its terms.
fn may_cancel(flow: &Flow, data: &InstData, facts: &dyn Fn(Value) -> Facts) -> bool {
    use Op::*;
    let ranges = || data.args.iter().map(|&arg| facts(arg).float);
    let may_be_negative = || ranges().any(|range| range.lo < 0.0);
    match data.op {
        FSub | Cross | Reflect => true,
        Dot => data.args[0] != data.args[1] && may_be_negative(),
        // Sums of values of which nothing is known, such as the colours of several lights, are not meant to cancel.
        FAdd | FFma | Mad | MadZ | Mix => {
            let is_offset = |(&arg, range): (&Value, FloatRange)| {
                arg.inst().is_none() || range.hi <= 0.0 || range.lo < 0.0 && range.lo.is_finite()
            };
            let is_negated = |&arg: &Value| flow.function.defined_by(arg, FNeg).is_some();
            may_be_negative() && (data.args.iter().zip(ranges()).any(is_offset) || data.args.iter().any(is_negated))
        }
        _ => false,
    }
}

/// Whether a demand on the result, which has these hints, is a demand on the float operands too.
fn passes_on(data: &InstData, demand: Demand, hints: Hints) -> bool {
    use Op::*;
    match data.op {
        FMul | Dot if data.args[0] == data.args[1] => demand > Demand::Sign,
        FAbs => demand > Demand::Sign,
        FMax | NMax if data.args.iter().any(|arg| arg.inst().is_none()) => demand > Demand::Sign,
        // A clamp is how a shader keeps a value within a domain.
        FClamp | NClamp | FSat => demand == Demand::Jump,
        FAdd | FSub | FMul | FDiv | FNeg | FFma | Mad | MadZ | FMulZ | FScale | Rcp | Mix | FConvert => true,
        FMin | NMin | FMax | NMax | Dot | Cross | Reflect | MatVec | VecMat | MatMul | MatScale | Outer => true,
        // A periodic function turns a small relative error in a large operand into a large one.
        Sin | Cos | Tan | PreSin | SinR | CosR | SinT | CosT => demand == Demand::Jump,
        op if is_move(op) => true,
        // No shader can count on the last bits of other functions, except that equal operands give equal results.
        op => op.is_numeric() && demand == Demand::Jump && hints.contains(Hints::DISCRETE),
    }
}

/// Whether the result consists of parts of the operands.
pub(super) fn is_move(op: Op) -> bool {
    use Op::*;
    matches!(op, Splat | Construct | Extract | Insert | ExtractDyn | InsertDyn | Transpose | Copy | Select)
}
