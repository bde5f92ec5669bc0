//! The cost of a function's instructions, weighted by how often each runs.

use super::{Costs, LACKING};
use crate::analysis::uniformity::{self, UNIFORM};
use crate::ir::{Cfg, Decls, Function, Loops, Op};
use crate::target::UNIT;

/// Each loop makes its body weigh this many times as much.
const LOOP_WEIGHT: u64 = 4;

impl Costs {
    /// What `price` comes to for a value with this [`variation`], inside `depth` loops.
    pub fn weigh(&self, price: u64, variation: u8, depth: u8) -> u64 {
        if variation <= UNIFORM && price < LACKING {
            return price * u64::from(self.uniform_share) / u64::from(UNIT);
        }
        price * LOOP_WEIGHT.pow(uniformity::loops_kept(variation, depth).into())
    }

    /// The cost of running a function once, leaving out its callees. It compares two forms of one function.
    pub fn function(&self, decls: &Decls, (function, cfg, loops): (&Function, &Cfg, &Loops)) -> u64 {
        let variation = self.variation(decls, (function, cfg, loops));
        let unfused = self.unfused_uses(function, cfg);
        let mut total = 0;
        for &block in cfg.order() {
            let (data, depth) = (&function.blocks[block], uniformity::depth(loops, block));
            total += self.weigh(u64::from(UNIT) * (data.terminator.edges().len().max(1) as u64 - 1), u8::MAX, depth);
            for &inst in &data.insts {
                let data = &function.insts[inst];
                if !matches!(data.op, Op::FMul | Op::IMul) || unfused[inst] > 0 {
                    let price = u64::from(self.instruction(decls, function, data));
                    total += self.weigh(price, variation.of(decls, inst.into()), depth);
                }
            }
        }
        total
    }
}
