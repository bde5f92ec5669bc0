//! How far one result of the two shaders may differ.

use crate::ir::Scalar;
use crate::semantics::interp::{Address, Cell, Taint};

/// A float may be off by this many times the most that noise moved it.
const SPREAD_FACTOR: f64 = 4.0;
/// A result counts as lost if it is off by this many times the most that cautious noise moved it.
const LOSS_FACTOR: f64 = 16.0;
/// A result is accurate if cautious noise moves it by at most this share of its size.
const ACCURATE_SHARE: f64 = 1.0 / 8.0;
/// A result near zero has no such share. It is lost if noise moves it by at most the first amount, and the second
/// shader by at least the second.
const NEAR_ZERO: (f64, f64) = (1.0 / 8192.0, 1.0 / 32.0);
/// A difference is plain if the values are at most the first amount, and at least the second apart.
const PLAIN: (f64, f64) = (16.0, 1.0 / 32.0);

#[derive(Clone, Copy, Debug)]
pub struct Mismatch {
    pub address: Address,
    pub scalar: Scalar,
    pub values: [Cell; 2],
}

impl Mismatch {
    fn floats(&self) -> Option<[f64; 2]> {
        self.scalar.is_float().then(|| self.values.map(|cell| self.scalar.decode(cell.bits)))
    }

    /// The error that an inexact result is always allowed, even if it is well conditioned.
    fn slack(&self, value: f64) -> f64 {
        let units = if self.scalar.bits == 16 { 2.0 } else { 16.0 };
        units * self.scalar.epsilon() * value.abs() + self.scalar.least_normal()
    }

    /// Whether the values agree. `None` if the first shader leaves the result too open to tell.
    pub fn agrees(&self) -> Option<bool> {
        let [first, second] = self.values;
        let is_near = |[a, b]: [f64; 2]| {
            a.is_nan() && b.is_nan()
                || first.taint.contains(Taint::INEXACT) && a.is_finite() && (a - b).abs() <= self.slack(a)
        };
        match (first.is_undefined(), second.is_undefined()) {
            (true, _) => None,
            (_, false) if first.bits == second.bits || self.floats().is_some_and(is_near) => Some(true),
            _ if (first.taint | second.taint).contains(Taint::LOOSE) => None,
            _ => Some(false),
        }
    }

    /// Whether the first value is well within range, and the second has lost over half of its bits or is not finite.
    pub fn is_far(&self) -> bool {
        let ([first, second], scalar) = (self.values, self.scalar);
        match self.floats() {
            _ if first.is_undefined() || first.bits == second.bits && !second.is_undefined() => false,
            Some([a, b]) => {
                let is_near = (a - b).abs() <= libm::sqrt(scalar.epsilon()) * a.abs() + 2.0 * scalar.least_normal();
                scalar.decode(scalar.encode(2.0 * a)).is_finite() && (second.is_undefined() || !is_near)
            }
            None => true,
        }
    }

    /// Whether the second value still counts as lost, given that the first shader produced `moved` in a cautious run.
    pub fn is_lost_despite(&self, moved: Cell) -> bool {
        let has_moved = moved.bits != self.values[0].bits;
        let Some([a, b]) = self.floats() else { return !moved.taint.intersects(Taint::SPOILT) && !has_moved };
        let spread = (a - self.scalar.decode(moved.bits)).abs();
        let is_accurate = spread <= ACCURATE_SHARE * a.abs();
        let is_lost = match (a - b).abs() {
            error if self.values[1].is_undefined() || !error.is_finite() => is_accurate,
            error => is_accurate && error > LOSS_FACTOR * spread || spread <= NEAR_ZERO.0 && error >= NEAR_ZERO.1,
        };
        is_lost && !moved.taint.intersects(Taint::SPOILT)
    }

    /// Whether it would show in a colour.
    pub fn is_plain(&self) -> bool {
        self.floats().is_some_and(|[a, b]| a.abs().max(b.abs()) <= PLAIN.0 && (a - b).abs() >= PLAIN.1)
    }

    /// Whether the values are within 1% of each other, so that they count as compared.
    pub fn is_close(&self) -> bool {
        !self.values[1].is_undefined() && self.floats().is_some_and(|[a, b]| (a - b).abs() <= a.abs() / 100.0)
    }

    /// Whether rounding alone could explain the difference, given that the first shader produced `noisy` in a run with
    /// rounding noise.
    pub fn is_excused_by(&self, noisy: Cell) -> bool {
        if noisy.is_undefined() || noisy.taint.contains(Taint::LOOSE) && !self.values[0].taint.contains(Taint::LOOSE) {
            return true;
        }
        let has_moved = noisy.bits != self.values[0].bits;
        match self.floats().map(|[a, b]| [a, b, self.scalar.decode(noisy.bits)]) {
            _ if self.values[1].is_undefined() => false,
            Some(all @ [a, b, moved]) if all.iter().all(|value| value.is_finite()) => {
                has_moved && (a - b).abs() <= SPREAD_FACTOR * (a - moved).abs() + self.slack(a)
            }
            Some([a, _, moved]) => has_moved && !(a.is_finite() && moved.is_finite()),
            None => has_moved,
        }
    }
}
