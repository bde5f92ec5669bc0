//! Finds the sums whose result may land exactly on the edge of a function's domain, or on a discontinuity.
//!
//! In `pow((clamp(x, 0.1, 0.7) - 0.1) / 0.6, 2.2)` the base is exactly 0 for every small `x`. Multiplied out and fused
//! it is a little below 0, and the power is a NaN. Vulkan allows that, but no author expects it.

use crate::analysis::variation::{UNIFORM, Variation};
use crate::ir::{Cfg, Decls, Function, Inst, InstData, Loops, Op, Value};
use crate::support::hash::{HashMap, HashSet};

/// The sums of `function` that feed a root, a logarithm, a power, an inverse sine or a rounding with no clamp
/// between, and whose terms may cancel exactly only as they are written.
pub fn fragile(decls: &Decls, function: &Function) -> Vec<Inst> {
    use Op::*;
    let insts = function.blocks.values().flat_map(|block| &block.insts).map(|&inst| &function.insts[inst]);
    let partial = insts.filter(|data| {
        matches!(data.op, Sqrt | Rsqrt | Log | Log2 | Pow | Asin | Acos | Acosh | Floor | Ceil | Fract | FSign | FMod)
    });
    let mut pending: Vec<Value> = partial.map(|data| data.args[0]).collect();
    let (mut seen, mut passed, mut variation, mut found) = (HashSet::default(), None, None, Vec::new());
    while let Some(value) = pending.pop() {
        let Some(inst) = value.inst().filter(|&inst| seen.insert(inst)) else { continue };
        let data = &function.insts[inst];
        if data.op == Param {
            pending.extend(passed.get_or_insert_with(|| arguments(function)).remove(&inst).unwrap_or_default());
        } else if passes_sign(data) {
            pending.extend(&data.args);
        }
        // Multiplying out rounds a term that was exact, unless that is a power of two.
        if matches!(data.op, FAdd | FSub) && !data.args.iter().any(|&arg| is_power_of_two(decls, arg)) {
            let is_steady = |&arg: &Value| {
                let variation = variation.get_or_insert_with(|| {
                    let cfg = Cfg::new(function);
                    Variation::new(decls, function, &cfg, &Loops::new(function, &cfg))
                });
                variation.of(decls, arg) <= UNIFORM
            };
            found.extend((data.op == FSub || data.args.iter().any(is_steady)).then_some(inst));
        }
    }
    found
}

/// Whether an operand that slips below zero can take the result with it.
fn passes_sign(data: &InstData) -> bool {
    use Op::*;
    match data.op {
        FMul | Dot => data.args[0] != data.args[1],
        FMax | NMax => data.args.iter().all(|arg| arg.inst().is_some()),
        FAdd | FSub | FDiv | FNeg | FFma | Mix | FMin | NMin | MatVec | VecMat | FConvert | Select => true,
        op => op.is_move(),
    }
}

fn is_power_of_two(decls: &Decls, value: Value) -> bool {
    decls.datum(value).is_some_and(|datum| datum.floats().all(|lane| [0.0, 0.5].contains(&libm::frexp(lane).0.abs())))
}

/// What the edges pass to each block parameter.
fn arguments(function: &Function) -> HashMap<Inst, Vec<Value>> {
    let mut passed = HashMap::<Inst, Vec<Value>>::default();
    for edge in function.blocks.values().flat_map(|block| block.terminator.edges()) {
        for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
            passed.entry(param).or_default().push(arg);
        }
    }
    passed
}
