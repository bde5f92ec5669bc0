//! Keeps infinities, NaNs and signed zeros intact through the moves that optimization has made or merged.
//!
//! With `SPV_KHR_float_controls2`, even a phi, a load or a shuffle may assume that its value is finite, unless its own
//! `FPFastMathMode` says otherwise. Passes create and merge such moves freely. So if any instruction of the input gave
//! up one of those assumptions, every move of floats in the output gives it up too.

use crate::ir::Op;
use crate::passes::Context;
use crate::passes::pass::Pass;

pub static PASS: Pass = Pass::function("fast-math-moves", run).required();

fn run(cx: &mut Context) -> bool {
    let Context { decls, function, cfg, modes, .. } = cx;
    let waived = modes.waived();
    let mut changed = false;
    for &block in cfg.order().iter().filter(|_| !waived.is_empty()) {
        let phis = function.blocks[block].params.iter().filter(|_| block != function.entry);
        for &inst in phis.chain(&function.blocks[block].insts) {
            let data = &mut function.insts[inst];
            let is_move = data.op.keeps_bits() || matches!(data.op, Op::Param | Op::Load);
            let shapes = decls.types_within(data.ty).filter_map(|ty| decls.shape(ty));
            let defaults = shapes.filter(|shape| shape.scalar.is_float()).map(|shape| modes.freedoms(shape.scalar));
            let Some(default) = defaults.reduce(|a, b| a & b).filter(|_| is_move) else { continue };
            let granted = data.flags.fast_math.unwrap_or(default);
            if granted.intersects(waived) && !data.flags.precise {
                data.flags.fast_math = Some(granted - waived);
                changed = true;
            }
        }
    }
    changed
}
