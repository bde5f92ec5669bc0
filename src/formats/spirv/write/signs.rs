//! Arithmetic in the IR ignores whether an integer type is signed. A few of SPIR-V's instructions do not, and get
//! bitcasts around them here.

use crate::ir::{Cfg, Decls, Function, Inst, InstData, Op, Type, Value};

pub fn reconcile(decls: &mut Decls, function: &mut Function, cfg: &Cfg) {
    for &block in cfg.order() {
        if function.blocks[block].insts.iter().any(|&inst| minds_signs(function.insts[inst].op)) {
            let mut insts = Vec::new();
            for inst in std::mem::take(&mut function.blocks[block].insts) {
                if minds_signs(function.insts[inst].op) {
                    cast_around(decls, function, inst, &mut insts);
                }
                insts.push(inst);
            }
            function.blocks[block].insts = insts;
        }
    }
}

fn minds_signs(op: Op) -> bool {
    use Op::*;
    matches!(op, UDiv | UMod | ZExt | FToU | BitRev | UBfe | SBfe | Bfi | ExtractDyn | InsertDyn)
}

/// Appends to `insts` what must precede `inst`. If its result needs a cast, `inst` becomes that cast.
fn cast_around(decls: &mut Decls, function: &mut Function, inst: Inst, insts: &mut Vec<Inst>) {
    let mut data = function.insts[inst].clone();
    let (result, loc) = (data.ty, data.loc);
    let signed = match data.op {
        Op::UDiv | Op::UMod | Op::ZExt | Op::FToU => false,
        _ => decls.is_signed(function.type_of(decls, data.args[0])),
    };
    // How many of the first operands have the sign of the result.
    let tied = match data.op {
        Op::ZExt | Op::FToU => 0,
        Op::UDiv | Op::UMod | Op::Bfi | Op::InsertDyn => 2,
        _ => 1,
    };
    let cast = |ty, value: Value| InstData { loc, ..InstData::new(Op::Bitcast, ty, [value]) };
    let mut append = |function: &mut Function, data| {
        insts.push(function.insts.push(data));
        Value::from(insts[insts.len() - 1])
    };
    for arg in &mut data.args[..tied] {
        if let Some(ty) = with_sign(decls, function.type_of(decls, *arg), signed) {
            *arg = match decls.datum(*arg) {
                Some(datum) => decls.constant(ty, &datum.lanes).into(),
                None => append(function, cast(ty, *arg)),
            };
        }
    }
    function.insts[inst] = match with_sign(decls, result, signed) {
        Some(ty) => cast(result, append(function, InstData { ty, ..data })),
        None => data,
    };
}

/// The type like `ty` that has this sign, unless `ty` has it.
fn with_sign(decls: &mut Decls, ty: Type, signed: bool) -> Option<Type> {
    let shape = decls.shape(ty).filter(|_| decls.is_signed(ty) != signed)?;
    Some(decls.numeric_type(shape, signed))
}

#[cfg(test)]
mod tests {
    use crate::Module;

    #[test]
    fn an_unsigned_division_gets_unsigned_types() {
        let module = Module::from_text("fn @f(%x: i32) -> i32 {\n%y = udiv %x, 3\nreturn %y\n}").unwrap();
        let text = Module::from_spirv(&module.to_spirv().unwrap()).unwrap().to_text();
        assert!(text.contains("%0: u32 = bitcast %x\n    %1 = udiv %0, 3\n    %2: i32 = bitcast %1\n"), "{text}");
    }
}
