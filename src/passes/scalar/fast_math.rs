//! Keeps infinities, NaNs and signed zeros intact through the moves that optimization has made or merged.
//!
//! With `SPV_KHR_float_controls2`, even a phi, a load or a shuffle may assume that its value is finite, unless its own
//! `FPFastMathMode` says otherwise. Passes create and merge such moves freely. So if any instruction of the input gave
//! up one of those assumptions, every move of floats in the output gives it up too.

use crate::ir::{Freedoms, Modes, Module, Op, spv};

/// The assumptions about special values that some instruction's `FPFastMathMode` leaves out.
pub fn waived(module: &Module) -> Freedoms {
    if !module.has_capability(spv::Capability::FloatControls2) {
        return Freedoms::empty();
    }
    let stated = module.functions.values().flat_map(|function| function.insts.values());
    stated.filter_map(|data| data.flags.fast_math).fold(Freedoms::empty(), |all, own| all | (Freedoms::FINITE - own))
}

/// Takes the `waived` assumptions from every move of floats.
pub fn restrict_moves(module: &mut Module, modes: &Modes, waived: Freedoms) {
    if waived.is_empty() {
        return;
    }
    let decls = &module.decls;
    for function in module.functions.values_mut() {
        let joins = function.blocks.iter().filter(|&(block, _)| block != function.entry);
        let phis = joins.flat_map(|(_, block)| &block.params);
        for &inst in phis.chain(function.blocks.values().flat_map(|block| &block.insts)) {
            let data = &mut function.insts[inst];
            let is_move = data.op.keeps_bits() || matches!(data.op, Op::Param | Op::Load);
            let shapes = decls.types_within(data.ty).filter_map(|ty| decls.shape(ty));
            let defaults = shapes.filter(|shape| shape.scalar.is_float()).map(|shape| modes.freedoms(shape.scalar));
            let Some(default) = defaults.reduce(|a, b| a & b).filter(|_| is_move) else { continue };
            let granted = data.flags.fast_math.unwrap_or(default);
            if granted.intersects(waived) && !data.flags.precise {
                data.flags.fast_math = Some(granted - waived);
            }
        }
    }
}
