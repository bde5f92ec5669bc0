//! Keeping operands inside each op's domain, in the ways that real shaders do.

use super::dice::Dice;
use super::program::Generator;
use crate::ir::{Domain, Op, Scalar, Shape, Signature, Type, Value};
use Op::*;

/// The percentage of ops that go unguarded, unless the shader is portable.
const UNGUARDED: u32 = 2;
/// The bound on a portable shader's floats, low enough for the product of two to be a finite half.
const PORTABLE_RANGE: f64 = 100.0;

/// Whether Vulkan and this SPIR-V version have `op` for this result.
pub fn is_in_vulkan(op: Op, result: Shape, version: u32) -> bool {
    match op {
        Popcount | BitRev | FindLsb | FindUMsb | FindSMsb | UBfe | SBfe | Bfi => result.scalar.bits == 32,
        Exp | Exp2 | Log | Log2 | Pow | Radians | Degrees | Sin | Cos | Tan => result.scalar.bits <= 32,
        Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => result.scalar.bits <= 32,
        Select => !result.is_matrix() || version >= 0x0001_0400,
        _ => true,
    }
}

/// Whether every GPU gives the same result for finite operands.
pub fn is_exact(op: Op) -> bool {
    use {Domain::Float, Signature::*};
    match op.signature() {
        Same(Float, _) => {
            matches!(op, FAdd | FSub | FMul | FNeg | FAbs | FSign | Floor | Ceil | FTrunc | RoundEven | Step)
                || matches!(op, FMin | FMax | NMin | NMax | FClamp | NClamp)
        }
        Reduce(Float, _) | Measure(_) | Geometric(_) | CrossProduct | Refraction | Convert(Float, Float) => false,
        MatrixVector | VectorMatrix | MatrixMatrix | MatrixScalar | OuterProduct => false,
        _ => true,
    }
}

impl Generator {
    /// Appends `op`, and before it whatever makes it defined.
    pub fn guarded(&mut self, dice: &mut Dice, op: Op, ty: Type, mut args: Vec<Value>) -> Value {
        if op == Extract {
            let count = self.shape(self.type_of(args[0])).parts().1;
            return self.extract(args[0], dice.below(count.into()));
        }
        if self.style.portable {
            self.guard_portably(op, &mut args);
        }
        if self.style.portable || !dice.chance(UNGUARDED) {
            self.guard(dice, op, ty, &mut args);
        }
        let value = self.op(op, ty, &args);
        let may_grow = self.style.portable && matches!(op, FAdd | FSub | FMul);
        if may_grow { self.clamped(value, -PORTABLE_RANGE, PORTABLE_RANGE) } else { value }
    }

    pub fn guard(&mut self, dice: &mut Dice, op: Op, ty: Type, args: &mut [Value]) {
        let (last, bits) = (args.len() - 1, u32::from(self.shape(ty).scalar.bits));
        match op {
            _ if op.is_division() => args[1] = self.divisor(dice, op, args[1]),
            Shl | UShr | SShr => args[1] = self.below(dice, args[1], bits),
            UBfe | SBfe | Bfi => {
                let split = dice.pick(&[16, 16, 8, 1]);
                args[last - 1] = self.below(dice, args[last - 1], split);
                args[last] = self.below(dice, args[last], bits - split + 2);
            }
            ExtractDyn | InsertDyn => {
                args[last] = self.below(dice, args[last], self.shape(self.type_of(args[0])).rows.into());
            }
            UClamp => self.order(UMin, UMax, &mut args[1..]),
            SClamp => self.order(SMin, SMax, &mut args[1..]),
            FClamp | NClamp if dice.chance(50) => (args[1], args[2]) = (self.float(ty, 0.0), self.float(ty, 1.0)),
            FClamp | NClamp => self.order(NMin, NMax, &mut args[1..]),
            SmoothStep => {
                (args[0], args[1]) = (self.float(ty, dice.pick(&[0.0, -1.0])), self.float(ty, dice.pick(&[1.0, 2.5])))
            }
            FToU => args[0] = self.clamped(args[0], 0.0, 200.0),
            FToS => args[0] = self.clamped(args[0], -100.0, 100.0),
            Sqrt => {
                args[0] = if dice.chance(70) { self.op(FAbs, ty, &args[..1]) } else { self.op(FMul, ty, &[args[0]; 2]) }
            }
            Rsqrt | Log | Log2 | Pow | Acosh => args[0] = self.at_least_one(args[0]),
            FRem | FMod if !self.is_nonzero(args[1]) => args[1] = self.at_least_one(args[1]),
            FDiv if !self.is_nonzero(args[1]) && dice.chance(70) => args[1] = self.at_least_one(args[1]),
            Asin | Acos | Atanh => args[0] = self.clamped(args[0], -0.875, 0.875),
            _ => {}
        }
    }

    fn guard_portably(&mut self, op: Op, args: &mut [Value]) {
        let spare_bits = u64::from(self.shape(self.type_of(args[0])).scalar.bits).saturating_sub(6);
        match op {
            UToF => args[0] = self.with_constant(UShr, args[0], spare_bits),
            SToF => args[0] = self.with_constant(SShr, args[0], spare_bits),
            // Vulkan leaves them undefined for a negative operand.
            SRem | SMod => (0..2).for_each(|index| args[index] = self.with_constant(UShr, args[index], 1)),
            FDiv | Atan2 => args[1] = self.at_least_one(args[1]),
            _ => {}
        }
    }

    /// An integer below `bound`: a constant if `value` is one.
    pub fn below(&mut self, dice: &mut Dice, value: Value, bound: u32) -> Value {
        let (ty, bound, prefers_min) = (self.type_of(value), u64::from(bound), dice.chance(30));
        match self.module.decls.datum(value) {
            Some(datum) => {
                let lanes: Vec<u64> = datum.lanes.iter().map(|lane| lane % bound).collect();
                self.module.decls.constant(ty, &lanes).into()
            }
            None if prefers_min => self.with_constant(UMin, value, bound - 1),
            None if bound.is_power_of_two() => self.with_constant(And, value, bound - 1),
            None => self.with_constant(UMod, value, bound),
        }
    }

    fn divisor(&mut self, dice: &mut Dice, op: Op, value: Value) -> Value {
        let ty = self.type_of(value);
        match self.module.decls.datum(value) {
            Some(datum) if datum.is_safe_divisor(op) => value,
            Some(_) => self.splat(ty, dice.pick(&[1, 2, 3, 4, 7, 8, -4i64 as u64])),
            None if matches!(op, SDiv | SRem | SMod) => {
                let even = self.with_constant(And, value, !1);
                self.with_constant(Or, even, 2)
            }
            None if dice.chance(60) => self.with_constant(dice.pick(&[Or, UMax]), value, 1),
            None => {
                let bools = self.module.decls.numeric_type(self.shape(ty).of(Scalar::BOOL), false);
                let (zero, one) = (self.splat(ty, 0), self.splat(ty, 1));
                let is_zero = self.op(IEq, bools, &[value, zero]);
                self.op(Select, ty, &[is_zero, one, value])
            }
        }
    }

    /// Puts the lesser of two values first.
    fn order(&mut self, min: Op, max: Op, pair: &mut [Value]) {
        let ty = self.type_of(pair[0]);
        (pair[0], pair[1]) = (self.op(min, ty, pair), self.op(max, ty, pair));
    }

    fn clamped(&mut self, value: Value, low: f64, high: f64) -> Value {
        let ty = self.type_of(value);
        let args = [value, self.float(ty, low), self.float(ty, high)];
        self.op(NClamp, ty, &args)
    }

    fn at_least_one(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        let args = [self.op(FAbs, ty, &[value]), self.float(ty, 1.0)];
        self.op(FAdd, ty, &args)
    }

    fn is_nonzero(&self, value: Value) -> bool {
        self.module.decls.datum(value).is_some_and(|datum| datum.floats().all(|lane| lane != 0.0))
    }
}
