//! One lane of the ops on floats, in SMT-LIB. One definition serves both IEEE 754 and the reals.

use super::ops::{Outcome, Theory};
use super::term::{Sort, Term};
use super::{ieee, real};
use crate::ir::{Op, Scalar};
use std::f64::consts::PI;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A float's bits, or a real.
#[derive(Clone, Copy)]
pub struct Float<'t> {
    pub term: Term<'t>,
    pub theory: Theory,
}

impl<'t> Float<'t> {
    fn is_real(self) -> bool {
        self.term.sort == Sort::Real
    }

    fn with(self, term: Term<'t>) -> Self {
        Float { term, ..self }
    }

    /// A constant of this one's type.
    pub fn like(self, value: f64) -> Self {
        let terms = self.term.terms;
        self.with(match self.is_real() {
            true => real::literal(terms, value, Scalar::float(64)),
            false => ieee::literal(terms, ieee::scalar(self.term), value),
        })
    }

    pub fn is_nan(self) -> Term<'t> {
        if self.is_real() { self.term.terms.truth(false) } else { ieee::is_nan(self.term) }
    }

    pub fn is_infinite(self) -> Term<'t> {
        if self.is_real() { self.term.terms.truth(false) } else { ieee::is_infinite(self.term) }
    }

    pub fn is_zero(self) -> Term<'t> {
        if self.is_real() { self.term.is_zero() } else { ieee::is_zero(self.term) }
    }

    pub fn less(self, other: Self) -> Term<'t> {
        if self.is_real() { self.term.below(other.term) } else { ieee::less(self.term, other.term) }
    }

    pub fn equal(self, other: Self) -> Term<'t> {
        if self.is_real() { self.term.equals(other.term) } else { ieee::equal(self.term, other.term) }
    }

    pub fn at_most(self, other: Self) -> Term<'t> {
        !(self.is_nan() | other.is_nan() | other.less(self))
    }

    /// This if `condition` holds, else `other`.
    pub fn or_else(self, condition: Term<'t>, other: Self) -> Self {
        self.with(condition.choose(self.term, other.term))
    }

    pub fn quiet(self) -> Self {
        if self.is_real() { self } else { self.with(ieee::quiet(self.term)) }
    }

    pub fn abs(self) -> Self {
        if self.is_real() { (-self).or_else(self.less(self.like(0.0)), self) } else { self.with(ieee::abs(self.term)) }
    }

    /// The minimum, or with `last` the maximum. A NaN operand is ignored.
    fn extreme(self, other: Self, last: bool) -> Self {
        let [a, b] = self.term.sorted(other.term).map(|term| self.with(term));
        let (first, second) = if last { (b, a) } else { (a, b) };
        let precedes = if self.is_real() { first.less(second) } else { ieee::precedes(first.term, second.term) };
        a.or_else(b.is_nan() | !a.is_nan() & precedes, b).quiet()
    }

    fn min(self, other: Self) -> Self {
        self.extreme(other, false)
    }

    fn max(self, other: Self) -> Self {
        self.extreme(other, true)
    }

    pub fn sqrt(self) -> Self {
        self.with(match self.theory {
            Theory::Real => real::sqrt(self.term),
            Theory::Abstract => ieee::unknown("sqrt", &[self.term], self.term.width()),
            _ => ieee::compute("fp.sqrt RNE", &[self.term]),
        })
    }

    /// A whole number, by one of SMT-LIB's rounding modes.
    pub fn rounded(self, mode: &str) -> Self {
        let (x, floor) = (self.term, real::floor);
        let by_magnitude = |rounded: Term<'t>| x.below(x.like(0)).choose(-rounded, rounded);
        self.with(match mode {
            _ if !self.is_real() => ieee::compute(&format!("fp.roundToIntegral {mode}"), &[x]),
            "RTN" => floor(x),
            "RTP" => -floor(-x),
            "RTZ" => by_magnitude(floor(self.abs().term)),
            _ => real::round_to_even(x),
        })
    }

    fn fused(self, factor: Self, addend: Self) -> Self {
        let [a, b] = self.term.sorted(factor.term);
        self.with(match self.theory {
            Theory::Real => a * b + addend.term,
            Theory::Abstract => ieee::abstract_fma(a, b, addend.term),
            _ => ieee::compute("fp.fma RNE", &[a, b, addend.term]),
        })
    }

    /// A product that is rounded to nearest, or toward zero.
    fn times(self, other: Self, truncates: bool) -> Self {
        let [a, b] = self.term.sorted(other.term);
        self.with(match self.theory {
            Theory::Real => a * b,
            Theory::Abstract => ieee::abstract_product(if truncates { "truncated" } else { "times" }, a, b, true),
            _ => ieee::compute(if truncates { "fp.mul RTZ" } else { "fp.mul RNE" }, &[a, b]),
        })
    }

    /// In IEEE 754 these are unknown, as each library rounds them its own way.
    fn function(self, op: Op, other: Self) -> Self {
        self.with(match self.is_real() {
            true => real::function(op, self.term, other.term),
            false => ieee::unknown(op.name(), &[self.term, other.term], self.term.width()),
        })
    }
}

impl Neg for Float<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.with(if self.is_real() { -self.term } else { ieee::negate(self.term) })
    }
}

impl Add for Float<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.with(match self.theory {
            Theory::Real => self.term + other.term,
            Theory::Abstract => ieee::abstract_sum(self.term, other.term),
            _ => ieee::compute("fp.add RNE", &self.term.sorted(other.term)),
        })
    }
}

impl Sub for Float<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl Mul for Float<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.times(other, false)
    }
}

impl Div for Float<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.with(match self.theory {
            Theory::Real => self.term.mul(real::inverse(other.term)),
            Theory::Abstract => ieee::abstract_product("over", self.term, other.term, false),
            _ => ieee::compute("fp.div RNE", &[self.term, other.term]),
        })
    }
}

/// A lanewise op from floats to floats of the same type, or to a boolean. See `Encoder::contrary`.
pub fn encode<'t>(op: Op, args: &[Float<'t>], contrary: bool) -> Outcome<'t> {
    let [a, b, c] = [0, 1, 2].map(|position| args[position.min(args.len() - 1)]);
    let unordered = a.is_nan() | b.is_nan();
    let value = match op {
        Op::FEq => a.equal(b),
        Op::FNe => !unordered & !a.equal(b),
        Op::FLt => a.less(b),
        Op::FLe => a.at_most(b),
        Op::FUEq => unordered | a.equal(b),
        Op::FUNe => !a.equal(b),
        Op::FULt => unordered | a.less(b),
        Op::FULe => !b.less(a),
        Op::IsNan => a.is_nan(),
        Op::IsInf => a.is_infinite(),
        Op::Round if contrary => a.rounded("RNA").term,
        Op::FMin | Op::FMax | Op::FClamp if contrary => {
            a.like(f64::NAN).or_else(unordered | c.is_nan(), arithmetic(op, a, b, c)).term
        }
        _ => arithmetic(op, a, b, c).term,
    };
    let outcome = Outcome::of(value).undefined_if(is_outside_domain(op, a, b, c));
    if !a.is_real() {
        return outcome;
    }
    let (never, zero) = (a.term.terms.truth(false), a.like(0.0));
    match op {
        Op::FDiv => outcome.at_pole(a.is_zero() & b.is_zero(), !a.is_zero() & b.is_zero()),
        Op::Rcp => outcome.at_pole(never, a.is_zero()),
        Op::Rsq | Op::Lg2 => outcome.at_pole(a.less(zero), a.is_zero()),
        _ => outcome,
    }
}

pub fn is_outside_domain<'t>(op: Op, a: Float<'t>, b: Float<'t>, c: Float<'t>) -> Term<'t> {
    let (zero, one) = (a.like(0.0), a.like(1.0));
    match op {
        Op::FRem | Op::FMod => b.is_zero(),
        Op::FClamp | Op::NClamp => c.less(b),
        Op::SmoothStep => b.at_most(a),
        Op::Sqrt => a.less(zero),
        Op::Rsqrt | Op::Log | Op::Log2 => a.at_most(zero),
        Op::Pow => a.less(zero) | a.is_zero() & b.at_most(zero),
        Op::Asin | Op::Acos => one.less(a.abs()),
        Op::Atan2 => a.is_zero() & b.is_zero(),
        Op::Acosh => a.less(one),
        Op::Atanh => one.at_most(a.abs()),
        _ => a.term.terms.truth(false),
    }
}

fn arithmetic<'t>(op: Op, a: Float<'t>, b: Float<'t>, c: Float<'t>) -> Float<'t> {
    let (zero, one) = (a.like(0.0), a.like(1.0));
    match op {
        Op::FNeg => -a,
        Op::FAbs => a.abs(),
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul | Op::FScale => a * b,
        Op::FDiv => a / b,
        Op::FRem => a - b * (a / b).rounded("RTZ"),
        Op::FMod => a - b * (a / b).rounded("RTN"),
        Op::FFma => a.fused(b, c),
        Op::FSign => one.or_else(zero.less(a), (-one).or_else(a.less(zero), zero.or_else(a.is_nan(), a))),
        Op::Floor => a.rounded("RTN"),
        Op::Ceil => a.rounded("RTP"),
        Op::FTrunc => a.rounded("RTZ"),
        Op::Round | Op::RoundEven => a.rounded("RNE"),
        Op::Fract => a - a.rounded("RTN"),
        Op::FMin | Op::NMin => a.min(b),
        Op::FMax | Op::NMax => a.max(b),
        Op::FClamp | Op::NClamp => a.max(b).min(c),
        Op::Mix => a * (one - c) + b * c,
        Op::Step => zero.or_else(b.less(a), one),
        Op::SmoothStep => {
            let t = ((c - a) / (b - a)).max(zero).min(one);
            t * t * (a.like(3.0) - a.like(2.0) * t)
        }
        Op::Sqrt => a.sqrt(),
        Op::Radians => a * a.like(PI / 180.0),
        Op::Degrees => a * a.like(180.0 / PI),
        Op::Pow if !a.is_real() => a.abs().function(op, b),
        Op::Mad | Op::MadZ => a.times(b, op == Op::MadZ) + c,
        Op::FMulZ if a.is_real() => a * b,
        Op::FMulZ => {
            let least = a.like(ieee::scalar(a.term).least_normal());
            zero.or_else(a.abs().less(least) | b.abs().less(least), a * b)
        }
        Op::FSat => a.max(zero).min(one),
        Op::Rcp => one / a,
        Op::Rsq => a.function(Op::Rsqrt, b),
        Op::Lg2 => a.function(Op::Log2, b),
        Op::Ex2 => a.function(Op::Exp2, b),
        Op::SinR => a.function(Op::Sin, b),
        Op::CosR => a.function(Op::Cos, b),
        Op::PreEx2 | Op::PreSin => a,
        Op::FMin3 => a.min(b).min(c),
        Op::FMax3 => a.max(b).max(c),
        Op::FMed3 => a.min(b).max(a.max(b).min(c)),
        Op::FSelLt => b.or_else(a.less(zero), c),
        Op::FSelLe => b.or_else(a.at_most(zero), c),
        Op::FSelEq => b.or_else(a.is_zero(), c),
        _ => a.function(op, b),
    }
}

/// A conversion to or from a float. `to` is the type of the result.
pub fn convert<'t>(theory: Theory, op: Op, to: Scalar, from: Term<'t>) -> Outcome<'t> {
    let (terms, width, signed) = (from.terms, u32::from(to.bits), matches!(op, Op::SToF | Op::FToS));
    let unknown = |name, arg, sort| terms.unknown(name, &[arg], sort, |_| terms.truth(true));
    let literal = |value| if theory == Theory::Real { terms.real(value) } else { ieee::literal(terms, to, value) };
    match (op, theory) {
        (Op::BToF, _) => Outcome::of(from.choose(literal(1.0), literal(0.0))),
        (Op::FConvert, Theory::Real) => Outcome::of(from),
        (Op::FConvert, _) => Outcome::of(ieee::convert(from, width)),
        (Op::UToF | Op::SToF, Theory::Real) => {
            let weight = |bit: u32| libm::exp2(bit.into()) * if signed && bit + 1 == from.width() { -1.0 } else { 1.0 };
            let weighted =
                |bit| from.bit(bit).choose(terms.apply(exact_power(weight(bit)), &[], Sort::Real), literal(0.0));
            Outcome::of((0..from.width()).map(weighted).fold(literal(0.0), Add::add))
        }
        (Op::UToF | Op::SToF, _) => Outcome::of(ieee::from_integer(from, signed, width)),
        (_, Theory::Real) => {
            let whole = Float { term: from, theory }.rounded("RTZ").term;
            let end = terms.apply(exact_power(libm::exp2(f64::from(width - u32::from(signed)))), &[], Sort::Real);
            let fits = if signed { -end } else { literal(0.0) }.at_most(whole) & whole.below(end);
            Outcome::of(unknown(op.name(), whole, Sort::Bits(width))).trapping_if(!fits)
        }
        _ => {
            let [whole, fits] = ieee::to_integer(from, signed, width);
            Outcome::of(whole).trapping_if(!fits)
        }
    }
}

/// `x` times 2 to an integer power. The reals have no largest number, so there every power is defined.
pub fn ldexp<'t>(x: Float<'t>, power: Term<'t>) -> Outcome<'t> {
    if x.is_real() {
        let power = x.with(convert(x.theory, Op::SToF, Scalar::F32, power).value);
        return Outcome::of((x * power.function(Op::Exp2, power)).term);
    }
    let (width, power) = (x.term.width(), power.resized(power.width().max(16), true));
    let most = 1 << (width - ieee::fraction_bits(width) - 2);
    Outcome::of(ieee::scale(x.term, power)).undefined_if(power.like(most).signed_below(power))
}

/// A power of two, or the negation of one, with all its digits.
fn exact_power(power: f64) -> String {
    if power < 0.0 { format!("(- {}.0)", -power as u128) } else { format!("{}.0", power as u128) }
}
