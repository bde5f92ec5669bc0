//! How far Vulkan lets a GPU's result be from the real one ("Precision of Individual Operations").
//!
//! Some ops have a bound of their own. The others inherit one from a formula, whose steps may each be as wrong as
//! their own bounds allow. Vulkan gives 64-bit floats the bounds of 32-bit ones; here they get as many of their own ULPs.

use crate::ir::{Op, Scalar};
use std::f64::consts::{LN_2, PI, TAU};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The absolute error that `op` may have on these finite operands. It is infinite where nothing is promised, and
/// `None` for an op on whole vectors.
pub fn allowance(op: Op, scalar: Scalar, operands: &[f64]) -> Option<f64> {
    let exact = |value: f64| Estimate { value, error: 0.0, scalar };
    let [a, b, c] = [0, 1, 2].map(|position| exact(operands.get(position).copied().unwrap_or(0.0)));
    let (one, half, two) = (exact(1.0), exact(0.5), exact(2.0));
    let leg = || (one - a * a).sqrt();
    let estimate = match op {
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::FFma | Op::Mad | Op::MadZ => a * b + c,
        Op::Rcp => one / a,
        Op::FRem => a - b * (a / b).stepped(libm::trunc),
        Op::FMod => a - b * (a / b).stepped(libm::floor),
        Op::Fract => a - a.stepped(libm::floor),
        Op::Round if (a.value - libm::trunc(a.value)).abs() == 0.5 => return Some(1.0),
        Op::Mix => a * (one - c) + b * c,
        Op::SmoothStep => {
            let t = (c - a) / (b - a);
            let t = Estimate { value: t.value.clamp(0.0, 1.0), ..t };
            t * t * (exact(3.0) - two * t)
        }
        Op::Sqrt => a.sqrt(),
        Op::Rsqrt | Op::Rsq => a.rsqrt(),
        Op::Exp => a.exp(1.0),
        Op::Exp2 | Op::Ex2 => a.exp(LN_2),
        Op::Log => a.log(1.0),
        Op::Log2 | Op::Lg2 => a.log(LN_2),
        Op::Pow if a.value == 0.0 => a,
        Op::Pow => (b * a.log(LN_2)).exp(LN_2),
        Op::Sin | Op::SinR => a.wave(libm::sin),
        Op::Cos | Op::CosR => a.wave(libm::cos),
        Op::SinT => exact(a.value * TAU).wave(libm::sin),
        Op::CosT => exact(a.value * TAU).wave(libm::cos),
        Op::Tan => a.wave(libm::sin) / a.wave(libm::cos),
        Op::Asin => a.atan2(leg()),
        Op::Acos => leg().atan2(a),
        Op::Atan => a.atan2(one),
        Op::Atan2 => a.atan2(b),
        Op::Sinh => (a.exp(1.0) - (-a).exp(1.0)) * half,
        Op::Cosh => (a.exp(1.0) + (-a).exp(1.0)) * half,
        Op::Tanh => ((a.exp(1.0) - (-a).exp(1.0)) * half) / ((a.exp(1.0) + (-a).exp(1.0)) * half),
        Op::Asinh => (a + (a * a + one).sqrt()).log(1.0),
        Op::Acosh => (a + (a * a - one).sqrt()).log(1.0),
        Op::Atanh => ((one + a) / (one - a)).log(1.0) * half,
        Op::Radians => a * one.step(PI / 180.0, 0.0, 1.0),
        Op::Degrees => a * one.step(180.0 / PI, 0.0, 1.0),
        Op::FConvert => one.step(a.value, 0.0, 1.0),
        _ if op.signature().is_lanewise() && !op.is_machine() && !matches!(op, Op::UToF | Op::SToF) => one,
        _ => return None,
    };
    Some(if estimate.error.is_nan() { f64::INFINITY } else { estimate.error })
}

/// A real value, and how far from it the computed one may be.
#[derive(Clone, Copy)]
struct Estimate {
    value: f64,
    error: f64,
    scalar: Scalar,
}

impl Estimate {
    /// The result of a step that is off by so many ULPs, on top of what it inherits. A denormal may be flushed.
    fn step(self, value: f64, inherited: f64, ulps: f64) -> Estimate {
        let (scalar, least) = (self.scalar, self.scalar.least_normal());
        let nearest = scalar.encode(value.abs() + inherited);
        let ulp = scalar.decode(nearest + 1) - scalar.decode(nearest);
        let flushed = if value != 0.0 && value.abs() < least { least } else { 0.0 };
        Estimate { value, error: inherited + ulps * ulp + flushed, scalar }
    }

    fn is_half(self) -> bool {
        self.scalar.bits == 16
    }

    /// How far a monotonic function moves within the error.
    fn through(self, function: impl Fn(f64) -> f64) -> f64 {
        let moved = |by: f64| (function(self.value + by) - function(self.value)).abs();
        if moved(-self.error).is_nan() { f64::NAN } else { moved(self.error).max(moved(-self.error)) }
    }

    fn stepped(self, function: fn(f64) -> f64) -> Estimate {
        Estimate { value: function(self.value), error: self.through(function), ..self }
    }

    fn rsqrt(self) -> Estimate {
        self.step(1.0 / libm::sqrt(self.value), self.through(|x| 1.0 / libm::sqrt(x)), 2.0)
    }

    fn sqrt(self) -> Estimate {
        if self.value == 0.0 {
            return Estimate { error: libm::sqrt(self.error), ..self };
        }
        Estimate { value: 1.0, error: 0.0, ..self } / self.rsqrt()
    }

    /// `scale` is the natural logarithm of the base.
    fn exp(self, scale: f64) -> Estimate {
        let function = |x| libm::exp(x * scale);
        let ulps = if self.is_half() { 1.0 } else { 3.0 } + 2.0 * self.value.abs();
        self.step(function(self.value), self.through(function), ulps)
    }

    fn log(self, scale: f64) -> Estimate {
        let function = |x| libm::log(x) / scale;
        if (0.5..=2.0).contains(&self.value) {
            let own = libm::exp2(if self.is_half() { -7.0 } else { -21.0 });
            return self.step(function(self.value), self.through(function) + own, 0.0);
        }
        self.step(function(self.value), self.through(function), 3.0)
    }

    /// The sine or cosine. Nothing is promised beyond ±π, but a sane expansion loses no more than the angle's rounding.
    fn wave(self, function: fn(f64) -> f64) -> Estimate {
        let own = libm::exp2(if self.is_half() { -7.0 } else { -11.0 });
        let reduction = if self.value.abs() > PI { self.step(self.value, 0.0, 8.0).error } else { 0.0 };
        Estimate { value: function(self.value), error: self.error + own + reduction, ..self }
    }

    fn atan2(self, x: Estimate) -> Estimate {
        let inherited = self.through(|y| libm::atan2(y, x.value)) + x.through(|x| libm::atan2(self.value, x));
        self.step(libm::atan2(self.value, x.value), inherited, if self.is_half() { 5.0 } else { 4096.0 })
    }
}

impl Neg for Estimate {
    type Output = Estimate;

    fn neg(self) -> Estimate {
        Estimate { value: -self.value, ..self }
    }
}

impl Add for Estimate {
    type Output = Estimate;

    fn add(self, other: Estimate) -> Estimate {
        self.step(self.value + other.value, self.error + other.error, 1.0)
    }
}

impl Sub for Estimate {
    type Output = Estimate;

    fn sub(self, other: Estimate) -> Estimate {
        self.add(-other)
    }
}

impl Mul for Estimate {
    type Output = Estimate;

    fn mul(self, other: Estimate) -> Estimate {
        let inherited = self.error * other.value.abs() + other.error * (self.value.abs() + self.error);
        self.step(self.value * other.value, inherited, 1.0)
    }
}

impl Div for Estimate {
    type Output = Estimate;

    fn div(self, other: Estimate) -> Estimate {
        let (least, quotient) = (self.scalar.least_normal(), self.value / other.value);
        let smallest = other.value.abs() - other.error;
        let is_promised = smallest >= least && other.value.abs() <= 1.0 / least;
        let inherited = if is_promised { (self.error + quotient.abs() * other.error) / smallest } else { f64::NAN };
        self.step(quotient, inherited, 2.5)
    }
}
