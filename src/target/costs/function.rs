//! The cost of a function's instructions, weighted by how often each runs.

use super::{Costs, LACKING};
use crate::analysis::variation::{self, UNIFORM, Variation};
use crate::ir::{Cfg, Decls, Func, Function, Loops, Module, Op};
use crate::target::UNIT;
use cranelift_entity::SecondaryMap;

/// Calls can nest to an exponential cost, which must not overflow.
const MAX_CALL: u64 = 1 << 32;
/// Each loop makes its body weigh this many times as much.
const LOOP_WEIGHT: u64 = 4;

impl Costs {
    /// What `price` comes to for a value with this [`variation`], inside `depth` loops.
    pub fn weigh(&self, price: u64, variation: u8, depth: u8) -> u64 {
        if variation <= UNIFORM && price < LACKING {
            return price * u64::from(self.uniform_share) / u64::from(UNIT);
        }
        price * LOOP_WEIGHT.pow(variation::loops_kept(variation, depth).into())
    }

    /// The cost of running a function once. `callee` gives that of each function it calls.
    pub fn function(
        &self,
        decls: &Decls,
        (function, cfg, loops): (&Function, &Cfg, &Loops),
        callee: &dyn Fn(Func) -> u64,
    ) -> u64 {
        let variation = Variation::new(decls, function, cfg, loops);
        let unfused = self.unfused_uses(function, cfg);
        let mut total = 0;
        for &block in cfg.order() {
            let (data, depth) = (&function.blocks[block], variation::depth(loops, block));
            total += self.weigh(u64::from(UNIT) * (data.terminator.edges().len().max(1) as u64 - 1), u8::MAX, depth);
            for &inst in &data.insts {
                let data = &function.insts[inst];
                if !matches!(data.op, Op::FMul | Op::IMul) || unfused[inst] > 0 {
                    let called = data.callee().map_or(0, callee).min(MAX_CALL);
                    let price = u64::from(self.instruction(decls, function, data)) + called;
                    total += self.weigh(price, variation.of(decls, inst.into()), depth);
                }
            }
        }
        total
    }

    /// The estimated cost of running each entry point once, in simple scalar instructions.
    pub fn estimate(&self, module: &Module) -> f64 {
        let mut totals = SecondaryMap::new();
        for func in module.call_order() {
            let (function, cfg) = (&module.functions[func], Cfg::new(&module.functions[func]));
            let loops = Loops::new(function, &cfg);
            totals[func] = self.function(&module.decls, (function, &cfg, &loops), &|callee| totals[callee]);
        }
        module.roots().into_iter().map(|func| totals[func] as f64).sum::<f64>() / f64::from(UNIT)
    }
}
