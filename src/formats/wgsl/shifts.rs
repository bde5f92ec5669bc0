//! Masks the amounts of shifts, which naga does not.
//!
//! WGSL takes the amount modulo the operand's width. In SPIR-V, a shift by the width or more is undefined.

use crate::ir::{Cfg, Module, Op};
use crate::passes::edit::{self, Action};

pub fn mask_amounts(module: &mut Module) {
    for function in module.functions.values_mut() {
        let cfg = Cfg::new(function);
        edit::rewrite(&mut module.decls, function, &cfg, |builder, inst| {
            let data = &builder.function.insts[inst];
            if let (Op::Shl | Op::UShr | Op::SShr, Some(shape)) = (data.op, builder.decls.shape(data.ty)) {
                let (amount, largest) = (data.args[1], u64::from(shape.scalar.bits) - 1);
                if builder.decls.datum(amount).is_none_or(|known| known.lanes.iter().any(|&lane| lane > largest)) {
                    let ty = builder.type_of(amount);
                    let mask = builder.decls.constant(ty, &vec![largest; shape.lanes()]);
                    builder.function.insts[inst].args[1] = builder.op(Op::And, ty, &[amount, mask.into()]);
                }
            }
            Action::Keep
        });
    }
}
