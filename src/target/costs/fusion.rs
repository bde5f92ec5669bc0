//! Multiply-add fusion: a sum takes one product as an operand at no extra cost.

use super::Costs;
use super::price::large_lanes;
use crate::ir::{Cfg, Datum, Flags, Function, Inst, Op};
use cranelift_entity::SecondaryMap;

impl Costs {
    /// The op of the product that a driver fuses into `sum`. A `distance` begins with a difference.
    pub fn fused_into(&self, sum: Op, flags: Flags) -> Option<Op> {
        match sum {
            Op::FAdd | Op::FSub | Op::Distance if self.fuses_floats && !flags.precise => Some(Op::FMul),
            Op::IAdd if self.fuses_integers => Some(Op::IMul),
            _ => None,
        }
    }

    /// What a multiply-add pays for its constant operands. GPUs encode one at most, and move the others to registers.
    pub fn fused_constants<'a>(&self, operands: impl Iterator<Item = &'a Datum>) -> u64 {
        let (sum, most) = operands.map(large_lanes).fold((0, 0), |(sum, most), each| (sum + each, each.max(most)));
        (sum - most) * u64::from(self.target.overheads.moved_constant.0)
    }

    /// The operand that `sum` takes in, given each operand's op and number of uses. Of two products it is the one
    /// with fewer uses, which is the likelier to disappear.
    pub(super) fn fused_operand<T>(
        &self,
        sum: Op,
        flags: Flags,
        operands: impl Iterator<Item = (T, Op, u32)>,
    ) -> Option<T> {
        let product = self.fused_into(sum, flags)?;
        operands.filter(|&(_, op, _)| op == product).min_by_key(|&(_, _, uses)| uses).map(|(operand, ..)| operand)
    }

    /// How many uses of each instruction are left when every sum has taken in one product.
    pub(super) fn unfused_uses(&self, function: &Function, cfg: &Cfg) -> SecondaryMap<Inst, u32> {
        let mut uses = SecondaryMap::<Inst, u32>::with_capacity(function.insts.len());
        let insts =
            || cfg.order().iter().flat_map(|&block| &function.blocks[block].insts).map(|&inst| &function.insts[inst]);
        let exits = cfg.order().iter().flat_map(|&block| function.blocks[block].terminator.values());
        let values = insts().flat_map(|data| data.args.iter().copied()).chain(exits);
        values.filter_map(|value| value.inst()).for_each(|inst| uses[inst] += 1);
        for sum in insts() {
            let operands =
                sum.args.iter().filter_map(|arg| arg.inst()).map(|arg| (arg, function.insts[arg].op, uses[arg]));
            if let Some(product) = self.fused_operand(sum.op, sum.flags, operands) {
                uses[product] -= 1;
            }
        }
        uses
    }
}
