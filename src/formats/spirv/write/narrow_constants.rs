//! Writes 8- and 16-bit integer constants as conversions of 32-bit ones.
//!
//! naga cannot read such a constant. If the input had none, folding must not add the first.

use crate::ir::{Cfg, Decls, Function, Inst, InstData, Kind, Op, Scalar, Type, Value};
use crate::support::hash::HashMap;

pub fn is_narrow_integer(decls: &Decls, ty: Type) -> bool {
    decls.shape(ty).is_some_and(|shape| shape.scalar.kind == Kind::Int && shape.scalar.bits < 32)
}

pub fn widen(decls: &mut Decls, function: &mut Function, cfg: &Cfg) {
    if !decls.types().any(|ty| is_narrow_integer(decls, ty)) {
        return;
    }
    let (mut known, mut conversions) = (HashMap::<Value, Inst>::default(), Vec::new());
    let Function { blocks, insts, entry, .. } = function;
    for &block in cfg.order() {
        let mut convert = |insts: &mut cranelift_entity::PrimaryMap<Inst, InstData>, value: Value| {
            let ty = value.global().map(|global| decls.global_type(global)).filter(|&ty| is_narrow_integer(decls, ty));
            let Some((ty, datum)) = ty.and_then(|ty| Some((ty, decls.datum(value)?))) else { return value };
            Value::from(*known.entry(value).or_insert_with(|| {
                let wide = decls.numeric_type(datum.shape.of(Scalar::I32), decls.is_signed(ty));
                let signed = decls.is_signed(ty);
                let extend =
                    |&bits: &u64| if signed { u64::from(datum.shape.scalar.signed(bits) as u32) } else { bits };
                let wide = decls.constant(wide, &datum.lanes.iter().map(extend).collect::<Vec<_>>());
                let conversion = insts.push(InstData::new(Op::Trunc, ty, [wide.into()]));
                conversions.push(conversion);
                conversion
            }))
        };
        for &inst in &blocks[block].insts {
            for index in 0..insts[inst].args.len() {
                let arg = insts[inst].args[index];
                insts[inst].args[index] = convert(insts, arg);
            }
        }
        blocks[block].terminator.map_values(|value| convert(insts, value));
    }
    blocks[*entry].insts.splice(..0, conversions);
}
