//! Finds the arithmetic of hashes like `fract(sin(dot(p, k)) * 43758.5)`.
//!
//! Value noise hashes each corner of a cell, and relies on the next cell getting the same bits for the corner that they
//! share. Regrouping `(i + 1) * k` in one place and not in the other is allowed, but shows as a seam.

use crate::ir::{Function, Inst, Op, Value};

/// How many ops may lie between the `fract` and the sine, and how many below the sine are kept as they are.
const TO_SINE: u8 = 3;
const BELOW_SINE: u8 = 4;

/// The instructions of `function` that are part of such a hash.
pub fn hashed(function: &Function) -> Vec<Inst> {
    let mut found = Vec::new();
    for &inst in function.blocks.values().flat_map(|block| &block.insts) {
        if function.insts[inst].op == Op::Fract {
            to_sine(function, function.insts[inst].args[0], TO_SINE, &mut found);
        }
    }
    found
}

fn is_linear(op: Op) -> bool {
    use Op::*;
    matches!(op, FAdd | FSub | FMul | Dot | MatVec | VecMat | Splat | Construct | Extract)
}

/// Whether `value` comes from a sine or a cosine. If so, adds all that lies on the way.
fn to_sine(function: &Function, value: Value, depth: u8, found: &mut Vec<Inst>) -> bool {
    let Some((inst, data)) = value.inst().map(|inst| (inst, &function.insts[inst])) else { return false };
    if matches!(data.op, Op::Sin | Op::Cos) {
        below_sine(function, data.args[0], BELOW_SINE, found);
        return true;
    }
    let operands = data.args.iter().take(4).filter(|_| depth > 0 && is_linear(data.op));
    let is_hashed = operands.filter(|&&arg| to_sine(function, arg, depth - 1, found)).count() > 0;
    found.extend(is_hashed.then_some(inst));
    is_hashed
}

fn below_sine(function: &Function, value: Value, depth: u8, found: &mut Vec<Inst>) {
    if let Some(inst) = value.inst().filter(|&inst| depth > 0 && is_linear(function.insts[inst].op)) {
        found.push(inst);
        function.insts[inst].args.iter().take(4).for_each(|&arg| below_sine(function, arg, depth - 1, found));
    }
}
