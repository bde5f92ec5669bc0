//! What a cautious run does differently. It models the default float mode, which takes fewer liberties than a driver.
//!
//! That mode keeps a difference of two inputs accurate, and keeps the infinity from a division by zero. But it assumes
//! that floats of 32 bits or more have ordinary sizes, so a result that depends on an extreme one is loose.

use super::machine::Machine;
use super::{Cell, Taint, mix};
use crate::ir::{Datum, Op, Scalar, spv};

/// The greatest ordinary magnitude, and the reciprocal of the least. A product of three fits in 32 bits.
const ORDINARY: f64 = (1u64 << 40) as f64;

fn is_extreme(scalar: Scalar, lane: u64) -> bool {
    let size = scalar.decode(lane).abs();
    scalar.bits > 16 && size != 0.0 && size.is_finite() && !(1.0 / ORDINARY..=ORDINARY).contains(&size)
}

/// Whether the op only adds, compares or chooses, so that operands of any size are safe.
fn is_additive(op: Op, result: Scalar) -> bool {
    use Op::*;
    !result.is_float() || matches!(op, FAdd | FSub | FNeg | FAbs | FMin | FMax | NMin | NMax | FClamp | NClamp)
}

/// The taint that an op gets from an operand that the default mode does not expect.
pub fn of_operand(op: Op, from: Scalar, to: Scalar, operand: Cell) -> Taint {
    let (value, is_constant) = (from.decode(operand.bits), operand.sources == 0);
    let is_expected = match is_extreme(from, operand.bits) {
        true if is_additive(op, to) && is_constant && value.abs() < 1.0 => return Taint::EPSILON,
        true => is_additive(op, to) || is_constant && op == Op::FMul || operand.taint.contains(Taint::EPSILON),
        false => value.is_finite() || value.is_infinite() && operand.taint.contains(Taint::POLE) && !is_constant,
    };
    if is_expected { Taint::empty() } else { Taint::LOOSE }
}

/// The taint that an op's result gets from its own size. Noise accounts for an underflow.
pub fn of_result(value: f64, from_finite: bool) -> Taint {
    match value {
        _ if value.is_finite() => Taint::empty(),
        _ if value.is_infinite() && !from_finite => Taint::POLE,
        _ => Taint::LOOSE,
    }
}

/// `taint` without [`Taint::EPSILON`], once the value has an ordinary size again.
pub fn settled(taint: Taint, scalar: Scalar, lane: u64) -> Taint {
    if is_extreme(scalar, lane) { taint } else { taint - Taint::EPSILON }
}

fn is_translation(matrix: &Datum) -> bool {
    let is_fixed =
        |(lane, value): (usize, f64)| (12..15).contains(&lane) || value == f64::from(u8::from(lane % 5 == 0));
    matrix.lanes.len() == 16 && matrix.floats().enumerate().all(is_fixed)
}

impl Machine<'_, '_> {
    /// Makes the next noise depend only on the op and its operands. A hash then has one value for one argument, as on
    /// a GPU, and noise that is continuous stays so.
    pub fn key_noise(&mut self, op: Op, operands: impl Iterator<Item = u64>) {
        if let Some(state) = self.settings.noise.as_mut().filter(|_| self.settings.cautious) {
            *state = operands.fold(mix(self.noise_seed, op as u64), mix);
        }
    }

    /// Whether the op multiplies two translations, which only adds their offsets. In a stage that outputs a position,
    /// either may be the projection, which the default mode applies separately.
    pub fn adds_translations(&self, op: Op, operands: &[Datum]) -> bool {
        use spv::ExecutionModel::{Fragment, GLCompute};
        self.settings.cautious
            && op == Op::MatMul
            && matches!(self.program.root.model(), None | Some(GLCompute | Fragment))
            && operands.iter().all(is_translation)
    }
}
