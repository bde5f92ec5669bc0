//! Gives integer operands and results the signedness that their instruction implies.
//!
//! Arithmetic in the IR ignores whether a type is signed. SPIR-V requires a signedness for a few instructions. naga
//! needs one for many more: it has a single `min`, `>>`, `/` and conversion, and takes their meaning from the types.
//! A bitcast is the last resort, after retyping a constant, looking through a cast and retyping the producer.

use super::uses::{self, Uses};
use crate::ir::{Block, Cfg, Decls, Function, Inst, InstData, Modes, Op, Type, Value};
use crate::support::hash::HashMap;
use cranelift_entity::EntitySet;

/// An op's first `operands` operands and its integer result must have one signedness.
#[derive(Clone, Copy)]
struct Demand {
    operands: usize,
    /// `None` if either will do.
    signed: Option<bool>,
}

fn demand(op: Op) -> Option<Demand> {
    use Op::*;
    let (operands, signed) = match op {
        FToU | PackHalf2x16 | PackUnorm2x16 | PackSnorm2x16 | PackUnorm4x8 | PackSnorm4x8 => (0, Some(false)),
        UnpackHalf2x16 | UnpackUnorm2x16 | UnpackSnorm2x16 | UnpackUnorm4x8 | UnpackSnorm4x8 => (1, Some(false)),
        UAddCarry | USubBorrow | UDot => (2, Some(false)),
        SDot | SUDot => (2, None),
        Ldexp => (2, Some(true)),
        FToS => (0, Some(true)),
        UShr | UBfe | FindUMsb | ZExt | UToF => (1, Some(false)),
        SShr | SBfe | FindSMsb | SExt | SToF | IAbs | ISign => (1, Some(true)),
        UDiv | UMod | UMin | UMax => (2, Some(false)),
        SDiv | SRem | SMod | SMin | SMax => (2, Some(true)),
        UClamp => (3, Some(false)),
        SClamp => (3, Some(true)),
        Shl | BitRev | Popcount | FindLsb | ExtractDyn => (1, None),
        Bfi | InsertDyn => (2, None),
        _ => return None,
    };
    Some(Demand { operands, signed })
}

/// Whether every consumer takes this op with any mix of signedness.
fn takes_any_sign(op: Op) -> bool {
    use Op::*;
    matches!(op, IAdd | ISub | IMul | And | Or | Xor | Not | Trunc | IEq | INe | ULt | ULe | SLt | SLe)
}

struct Reconciler<'a> {
    decls: &'a mut Decls,
    function: &'a mut Function,
    cfg: &'a Cfg,
    modes: &'a Modes,
    uses: Uses,
    block: Block,
    /// The latest cast of each value to the other signedness.
    casts: HashMap<Value, (Value, Block)>,
    /// The casts that some user may have bypassed.
    bypassed: EntitySet<Inst>,
}

pub fn reconcile(decls: &mut Decls, function: &mut Function, cfg: &Cfg, modes: &Modes) {
    let mut ops = cfg.order().iter().flat_map(|&block| &function.blocks[block].insts).map(|&at| function.insts[at].op);
    if !ops.any(|op| op == Op::INeg || demand(op).is_some()) {
        return;
    }
    let (uses, block, (casts, bypassed)) = (uses::count(function, cfg), function.entry, Default::default());
    let mut reconciler = Reconciler { decls, function, cfg, modes, uses, block, casts, bypassed };
    for &block in cfg.order() {
        reconciler.block = block;
        for inst in std::mem::take(&mut reconciler.function.blocks[block].insts) {
            reconciler.visit(inst);
            reconciler.function.blocks[block].insts.push(inst);
        }
    }
    let bypassed = reconciler.bypassed;
    if !bypassed.is_empty() {
        uses::sweep(function, cfg, |inst, _| bypassed.contains(inst));
    }
}

impl Reconciler<'_> {
    fn visit(&mut self, inst: Inst) {
        let InstData { op, ty, flags, .. } = self.function.insts[inst];
        if let Some(demand) = demand(op) {
            self.satisfy(inst, demand);
        } else if op == Op::INeg && !self.decls.is_signed(ty) {
            // naga cannot negate an unsigned integer.
            let data = &mut self.function.insts[inst];
            data.op = Op::ISub;
            data.args.insert(0, self.decls.zero(ty).into());
        } else if takes_any_sign(op) && !flags.relaxed {
            for index in 0..self.function.insts[inst].args.len() {
                let arg = self.function.insts[inst].args[index];
                if let Some(cast) = arg.inst().filter(|&cast| self.bypassed.contains(cast)) {
                    self.function.insts[inst].args[index] = self.function.insts[cast].args[0];
                }
            }
        }
    }

    /// Appends what must precede `inst`. If its result needs a cast, `inst` becomes that cast.
    fn satisfy(&mut self, inst: Inst, demand: Demand) {
        let mut data = self.function.insts[inst].clone();
        let signed = demand.signed.unwrap_or_else(|| {
            let is_constant = self.decls.datum(data.args[0]).is_some();
            self.decls.is_signed(if is_constant { data.ty } else { self.function.type_of(self.decls, data.args[0]) })
        });
        for index in 0..demand.operands {
            data.args[index] = self.operand(data.args[index], signed, &data);
        }
        let signed = signed || matches!(data.op, Op::SDot | Op::SUDot);
        self.function.insts[inst] = match self.with_sign(data.ty, signed) {
            Some(ty) => {
                self.bypassed.insert(inst);
                let (result, loc) = (data.ty, data.loc);
                let inner = self.function.append(self.block, InstData { ty, ..data });
                InstData { loc, ..InstData::new(Op::Bitcast, result, [inner.into()]) }
            }
            None => data,
        };
    }

    /// `value` with this signedness.
    fn operand(&mut self, value: Value, signed: bool, user: &InstData) -> Value {
        let Some(ty) = self.with_sign(self.function.type_of(self.decls, value), signed) else { return value };
        if let Some(datum) = self.decls.datum(value) {
            return self.decls.constant(ty, &datum.lanes).into();
        }
        if let Some(producer) = value.inst().filter(|&inst| self.function.insts[inst].flags == Default::default()) {
            let data = &self.function.insts[producer];
            if data.op == Op::Bitcast && self.function.type_of(self.decls, data.args[0]) == ty {
                self.bypassed.insert(producer);
                return data.args[0];
            }
            if takes_any_sign(data.op) && self.uses[producer] == 1 {
                self.function.insts[producer].ty = ty;
                return value;
            }
        }
        if let Some(&(cast, _)) = self.casts.get(&value).filter(|&&(_, block)| self.cfg.dominates(block, self.block)) {
            return cast;
        }
        let cast = InstData { loc: user.loc, ..InstData::new(Op::Bitcast, ty, [value]) };
        let cast = self.function.append(self.block, cast).into();
        self.casts.insert(value, (cast, self.block));
        cast
    }

    /// The integer type like `ty` that has this signedness, if `ty` has the other. A narrow type that the module
    /// can only load, store and convert allows no cast.
    fn with_sign(&mut self, ty: Type, signed: bool) -> Option<Type> {
        let shape = self.decls.shape(ty).filter(|shape| shape.scalar.kind == crate::ir::Kind::Int)?;
        let can_cast = shape.scalar.bits >= 32 || self.modes.computes(shape.scalar);
        (can_cast && self.decls.is_signed(ty) != signed).then(|| self.decls.numeric_type(shape, signed))
    }
}

#[cfg(test)]
mod tests {
    use crate::Module;

    /// The text of a function of `%x: i32, %u: u32`, after it has been written as SPIR-V.
    fn written(body: &str) -> String {
        let module = Module::from_text(&format!("fn @f(%x: i32, %u: u32) -> i32 {{\n{body}\nreturn %y\n}}")).unwrap();
        Module::from_spirv(&module.to_spirv().unwrap()).unwrap().to_text()
    }

    #[test]
    fn an_unsigned_division_gets_unsigned_types() {
        let text = written("%y = udiv %x, 3");
        assert!(text.contains("%0: u32 = bitcast %x\n    %1 = udiv %0, 3\n    %2: i32 = bitcast %1\n"), "{text}");
    }

    #[test]
    fn casts_are_shared_and_avoided() {
        for (body, casts) in [
            ("%a: u32 = iadd %x, %u\n%y: i32 = smax %a, %x", 0),
            ("%a: u32 = bitcast %x\n%y: i32 = smax %a, %x", 0),
            ("%a: i32 = smax %u, %x\n%y: i32 = smin %u, %a", 1),
            ("%a: i32 = ushr %u, 1\n%y: i32 = iadd %a, %x", 0),
        ] {
            let text = written(body);
            assert_eq!(text.matches("bitcast").count(), casts, "{text}");
        }
    }
}
