//! Evaluates guards and computed constants for a match.
//!
//! An expression is evaluated lane by lane, and a scalar counts as the same value in every lane. Integers are 128-bit
//! two's complement, with `#c` read as unsigned. Reals are `f64`. If an expression has no value, as after a division by
//! zero, its rule does not apply. A guard holds if it is true in every lane.

use super::expr::{Expr, Function, Number, Query, Safety};
use super::syntax::{Index, Slot, Term};
use crate::analysis::facts::Facts;
use crate::analysis::float_safety::hints::{self, Hints};
use crate::ir::{Datum, Kind, Scalar, Shape};
use std::cmp::Ordering;

/// What a match has bound a rule's variables to.
pub trait Bindings {
    /// Whether every constant is known to have one value in all its lanes, so that evaluating one lane is enough.
    fn has_one_lane(&self) -> bool {
        false
    }

    fn shape(&self, slot: Slot) -> Shape;
    fn constant(&self, slot: Slot) -> Option<&Datum>;
    fn lane(&self, slot: Slot) -> u32;
    fn facts(&self, slot: Slot) -> Facts;
    fn variation(&self, slot: Slot) -> u8;
    fn is_used_once(&self, slot: Slot) -> bool;
    fn is_relaxed(&self, slot: Slot) -> bool;
    fn same(&self, a: Slot, b: Slot) -> bool;
    fn exists(&self, term: &Term) -> bool;
    fn is_safe(&self, guard: Safety) -> bool;
}

impl Number {
    /// The bits of a computed constant. An integer wraps. A real is rounded, and has no value if it is out of range.
    fn as_result(self, scalar: Scalar) -> Option<u64> {
        match (self, scalar.kind) {
            (Number::Int(int), Kind::Int | Kind::Bool) => Some(int as u64 & scalar.mask()),
            (Number::Int(int), Kind::Float) => Number::Real(int as f64).as_literal(scalar),
            _ => self.as_literal(scalar),
        }
    }

    fn real(self) -> Option<f64> {
        match self {
            Number::Bool(_) => None,
            Number::Int(int) => Some(int as f64),
            Number::Real(real) => Some(real),
        }
    }

    fn truth(self) -> Option<bool> {
        if let Number::Bool(truth) = self { Some(truth) } else { None }
    }
}

impl Expr {
    /// Whether a guard holds.
    pub fn holds(&self, bindings: &impl Bindings) -> bool {
        let lanes = if bindings.has_one_lane() { 1 } else { self.lanes(bindings) };
        (0..lanes).all(|lane| self.at(lane, bindings) == Some(Number::Bool(true)))
    }

    /// The value as a constant of this shape. If its lanes differ, their number must match the shape.
    pub fn constant(&self, shape: Shape, bindings: &impl Bindings) -> Option<Datum> {
        if let &Expr::Constant(slot) = self
            && let Some(datum) = bindings.constant(slot).filter(|datum| datum.shape == shape)
        {
            return Some(datum.clone());
        }
        let lane = |lane| self.at(lane, bindings)?.as_result(shape.scalar);
        let count = if bindings.has_one_lane() { 1 } else { self.lanes(bindings) };
        let lanes: smallvec::SmallVec<[u64; 4]> = (0..count).map(lane).collect::<Option<_>>()?;
        if lanes.len() == shape.lanes() {
            return Some(Datum::new(shape, lanes));
        }
        lanes.iter().all(|&lane| lane == lanes[0]).then(|| Datum::splat(shape, lanes[0]))
    }

    /// Whether the value is a float of type `scalar` in every lane, with no rounding on the way.
    pub fn is_exact(&self, scalar: Scalar, bindings: &impl Bindings) -> bool {
        let fits = |real: f64| scalar.decode(scalar.encode(real)) == real;
        (0..self.lanes(bindings)).all(|lane| self.exactly_at(lane, bindings).is_some_and(fits))
    }

    /// The real value in one lane, if computing it in `f64` is known not to round.
    fn exactly_at(&self, lane: usize, bindings: &impl Bindings) -> Option<f64> {
        let result = self.at(lane, bindings)?.real()?;
        let Expr::Call(function, args) = self else { return Some(result) };
        let args: smallvec::SmallVec<[f64; 2]> =
            args.iter().map(|arg| arg.exactly_at(lane, bindings)).collect::<Option<_>>()?;
        let is_exact = match (function, &args[..]) {
            (Function::Add, &[a, b]) => result - a == b && result - b == a,
            (Function::Sub, &[a, b]) => a - result == b && result + b == a,
            (Function::Mul, &[a, b]) => libm::fma(a, b, -result) == 0.0,
            (Function::Div, &[a, b]) => libm::fma(result, b, -a) == 0.0,
            (Function::Sub | Function::Abs | Function::Min | Function::Max | Function::Floor | Function::Ceil, _) => {
                true
            }
            _ => false,
        };
        is_exact.then_some(result)
    }

    fn lanes(&self, bindings: &impl Bindings) -> usize {
        match self {
            &Expr::Constant(slot) | &Expr::Query(Query::Signed, slot) => bindings.shape(slot).lanes(),
            Expr::Call(_, args) => args.iter().map(|arg| arg.lanes(bindings)).max().unwrap_or(1),
            _ => 1,
        }
    }

    /// The value in one lane.
    pub fn at(&self, lane: usize, bindings: &impl Bindings) -> Option<Number> {
        let bits = |slot| {
            let datum = bindings.constant(slot)?;
            datum.lanes.get(if datum.lanes.len() == 1 { 0 } else { lane }).copied()
        };
        Some(match *self {
            Expr::Literal(number) => number,
            Expr::Constant(slot) => Number::of_lane(bindings.shape(slot).scalar, bits(slot)?),
            Expr::Lane(slot) => Number::Int(bindings.lane(slot).into()),
            Expr::Part(slot, index) => {
                let datum = bindings.constant(slot).filter(|datum| datum.shape.is_vector())?;
                let lane = match index {
                    Index::Fixed(lane) => lane,
                    Index::Bound(slot) => bindings.lane(slot),
                };
                Number::of_lane(datum.shape.scalar, *datum.lanes.get(lane as usize)?)
            }
            Expr::Query(Query::Signed, slot) => Number::Int(bindings.shape(slot).scalar.signed(bits(slot)?).into()),
            Expr::Query(query, slot) => ask(query, slot, bindings),
            Expr::Same(a, b) => Number::Bool(bindings.same(a, b)),
            Expr::Exists(ref term) => Number::Bool(bindings.exists(term)),
            Expr::Safety(guard) => Number::Bool(bindings.is_safe(guard)),
            Expr::Call(function, ref args) => call(function, args, |arg| arg.at(lane, bindings))?,
        })
    }
}

fn ask(query: Query, slot: Slot, bindings: &impl Bindings) -> Number {
    use Number::{Bool, Int, Real};
    let (shape, facts) = (bindings.shape(slot), || bindings.facts(slot));
    match query {
        Query::Bits => Int(shape.scalar.bits.into()),
        Query::Lanes => Int(shape.lanes() as i128),
        Query::Mask => Int(shape.scalar.mask().into()),
        Query::IsBool => Bool(shape.scalar.kind == Kind::Bool),
        Query::IsInt => Bool(shape.scalar.kind == Kind::Int),
        Query::IsFloat => Bool(shape.scalar.is_float()),
        Query::Zeros => Int(facts().zeros.into()),
        Query::Ones => Int(facts().ones.into()),
        Query::Lo if shape.scalar.is_float() => Real(facts().float.lo),
        Query::Hi if shape.scalar.is_float() => Real(facts().float.hi),
        Query::Lo => Int(facts().unsigned.0.into()),
        Query::Hi => Int(facts().unsigned.1.into()),
        Query::SignedLo => Int(facts().signed.0.into()),
        Query::SignedHi => Int(facts().signed.1.into()),
        Query::IsWhole => Bool(facts().float.whole),
        Query::IsNumber => Bool(facts().float.number),
        Query::IsRisky => Bool(facts().hints.contains(Hints::RISKY)),
        Query::IsModerate => Bool(bindings.constant(slot).is_none_or(hints::is_moderate)),
        Query::Variation => Int(bindings.variation(slot).into()),
        Query::IsUniform => Bool(bindings.variation(slot) <= 1),
        Query::IsConstant => Bool(bindings.variation(slot) == 0),
        Query::IsUsedOnce => Bool(bindings.is_used_once(slot)),
        Query::IsRelaxed => Bool(bindings.is_relaxed(slot)),
        Query::Signed => unreachable!("it is read lane by lane"),
    }
}

fn call(function: Function, args: &[Expr], value: impl Fn(&Expr) -> Option<Number>) -> Option<Number> {
    match function {
        Function::And | Function::Or => {
            let decisive = function == Function::Or;
            for arg in args {
                if value(arg)?.truth()? == decisive {
                    return Some(Number::Bool(decisive));
                }
            }
            Some(Number::Bool(!decisive))
        }
        Function::If => value(&args[if value(&args[0])?.truth()? { 1 } else { 2 }]),
        _ if args.len() == 1 => unary(function, value(&args[0])?),
        _ => args[1..].iter().try_fold(value(&args[0])?, |sum, arg| binary(function, sum, value(arg)?)),
    }
}

fn unary(function: Function, number: Number) -> Option<Number> {
    use Number::{Bool, Int, Real};
    Some(match (function, number) {
        (Function::Not, Bool(truth)) => Bool(!truth),
        (Function::Sub, Int(int)) => Int(int.wrapping_neg()),
        (Function::Sub, Real(real)) => Real(-real),
        (Function::Abs, Int(int)) => Int(int.wrapping_abs()),
        (Function::Abs, Real(real)) => Real(real.abs()),
        (Function::BitNot, Int(int)) => Int(!int),
        (Function::IsPow2, Int(int)) => Bool(int > 0 && int.count_ones() == 1),
        (Function::IsPow2, Real(real)) => Bool(libm::frexp(real).0 == 0.5),
        (Function::ILog2, Int(int)) => Int(int.checked_ilog2()?.into()),
        (Function::ILog2, Real(real)) if real > 0.0 && real.is_finite() => Int(libm::ilogb(real).into()),
        (Function::Ctz, Int(int)) if int != 0 => Int(int.trailing_zeros().into()),
        (Function::Popcount, Int(int)) if int >= 0 => Int(int.count_ones().into()),
        (Function::Floor | Function::Ceil, Int(int)) => Int(int),
        (Function::Floor, Real(real)) => Real(libm::floor(real)),
        (Function::Ceil, Real(real)) => Real(libm::ceil(real)),
        (Function::Sqrt, _) => Real(libm::sqrt(number.real().filter(|&real| real >= 0.0)?)),
        _ => return None,
    })
}

fn binary(function: Function, a: Number, b: Number) -> Option<Number> {
    let (a, b) = match (a, b) {
        (Number::Real(_), _) | (_, Number::Real(_)) => (Number::Real(a.real()?), Number::Real(b.real()?)),
        alike => alike,
    };
    let order = match (a, b) {
        (Number::Int(a), Number::Int(b)) => a.partial_cmp(&b),
        (Number::Bool(a), Number::Bool(b)) => a.partial_cmp(&b),
        _ => a.real()?.partial_cmp(&b.real()?),
    };
    Some(match function {
        Function::Eq => Number::Bool(order.is_some_and(Ordering::is_eq)),
        Function::Ne => Number::Bool(!order.is_some_and(Ordering::is_eq)),
        Function::Lt => Number::Bool(order.is_some_and(Ordering::is_lt)),
        Function::Le => Number::Bool(order.is_some_and(Ordering::is_le)),
        Function::Gt => Number::Bool(order.is_some_and(Ordering::is_gt)),
        Function::Ge => Number::Bool(order.is_some_and(Ordering::is_ge)),
        Function::Min => [a, b][usize::from(order?.is_gt())],
        Function::Max => [a, b][usize::from(order?.is_lt())],
        _ => match (a, b) {
            (Number::Int(a), Number::Int(b)) => Number::Int(on_integers(function, a, b)?),
            _ => Number::Real(on_reals(function, a.real()?, b.real()?)?),
        },
    })
}

fn on_integers(function: Function, a: i128, b: i128) -> Option<i128> {
    match function {
        Function::Add => Some(a.wrapping_add(b)),
        Function::Sub => Some(a.wrapping_sub(b)),
        Function::Mul => Some(a.wrapping_mul(b)),
        Function::Div => a.checked_div(b),
        Function::Rem => a.checked_rem(b),
        Function::BitAnd => Some(a & b),
        Function::BitOr => Some(a | b),
        Function::BitXor => Some(a ^ b),
        Function::Shl => a.checked_shl(b.try_into().ok()?),
        Function::Shr => a.checked_shr(b.try_into().ok()?),
        _ => None,
    }
}

/// A result that overflows, or a product or quotient that underflows to zero, has no value.
fn on_reals(function: Function, a: f64, b: f64) -> Option<f64> {
    let result = match function {
        Function::Add => a + b,
        Function::Sub => a - b,
        Function::Mul => Some(a * b).filter(|&product| product != 0.0 || a == 0.0 || b == 0.0)?,
        Function::Div => Some(a / b).filter(|&quotient| quotient != 0.0 || a == 0.0)?,
        Function::Rem => libm::fmod(a, b),
        _ => return None,
    };
    result.is_finite().then_some(result)
}
