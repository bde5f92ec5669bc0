//! Numeric types and values that need no module: what folding, rules and the e-graph work with.

use smallvec::SmallVec;
use std::fmt;

/// How the bits of a scalar are read. Integers have no sign here: the op decides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Bool,
    Int,
    Float,
}

/// A boolean (one bit), an integer of 8 to 64 bits, or an IEEE float of 16 to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scalar {
    pub kind: Kind,
    pub bits: u8,
}

impl Scalar {
    pub const BOOL: Scalar = Scalar { kind: Kind::Bool, bits: 1 };
    pub const I32: Scalar = Scalar::int(32);
    pub const F32: Scalar = Scalar::float(32);

    pub const fn int(bits: u8) -> Scalar {
        Scalar { kind: Kind::Int, bits }
    }

    pub const fn float(bits: u8) -> Scalar {
        Scalar { kind: Kind::Float, bits }
    }

    /// The type of so many bits when nothing says how to read them: a boolean or an integer.
    pub const fn untyped(bits: u8) -> Scalar {
        if bits == 1 { Scalar::BOOL } else { Scalar::int(bits) }
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    /// All of this type's bits.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// `lane` as a two's-complement number.
    pub fn signed(self, lane: u64) -> i64 {
        ((lane << (64 - self.bits)) as i64) >> (64 - self.bits)
    }

    /// The distance from 1 to the next float of this type.
    pub fn epsilon(self) -> f64 {
        match self.bits {
            16 => half::f16::EPSILON.to_f64_const(),
            32 => f32::EPSILON.into(),
            _ => f64::EPSILON,
        }
    }

    /// The least positive float of this type that is not denormal.
    pub fn least_normal(self) -> f64 {
        match self.bits {
            16 => half::f16::MIN_POSITIVE.to_f64_const(),
            32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        }
    }

    /// The value of a float lane. Exact.
    pub fn decode(self, lane: u64) -> f64 {
        match self.bits {
            16 => half::f16::from_bits(lane as u16).to_f64(),
            32 => f64::from(f32::from_bits(lane as u32)),
            _ => f64::from_bits(lane),
        }
    }

    /// The float lane nearest to `value`, ties to even. Every NaN becomes the same one, so that hosts agree.
    pub fn encode(self, value: f64) -> u64 {
        match self.bits {
            16 if value.is_nan() => 0x7e00,
            32 if value.is_nan() => 0x7fc0_0000,
            _ if value.is_nan() => 0x7ff8 << 48,
            16 => u64::from(half::f16::from_f32(round_to_odd(value)).to_bits()),
            32 => u64::from((value as f32).to_bits()),
            _ => value.to_bits(),
        }
    }
}

/// Narrows so that rounding the result again, to fewer bits, equals rounding `value` once.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || nearest.is_infinite() {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Bool => f.write_str("bool"),
            Kind::Int => write!(f, "i{}", self.bits),
            Kind::Float => write!(f, "f{}", self.bits),
        }
    }
}

/// A scalar (1×1), a vector (2 to 4 rows, one column) or a float matrix (2 to 4 of each).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape {
    pub scalar: Scalar,
    pub rows: u8,
    pub columns: u8,
}

impl Shape {
    pub const fn vector(scalar: Scalar, rows: u8) -> Shape {
        Shape { scalar, rows, columns: 1 }
    }

    pub fn lanes(self) -> usize {
        usize::from(self.rows * self.columns)
    }

    pub fn is_scalar(self) -> bool {
        self.lanes() == 1
    }

    pub fn is_vector(self) -> bool {
        self.rows > 1 && self.columns == 1
    }

    pub fn is_matrix(self) -> bool {
        self.columns > 1
    }

    /// The same rows and columns, of another scalar.
    pub fn of(self, scalar: Scalar) -> Shape {
        Shape { scalar, ..self }
    }

    /// What `extract` gives, and how many there are: a matrix's columns or a vector's scalars.
    pub fn parts(self) -> (Shape, u8) {
        if self.is_matrix() { (Shape { columns: 1, ..self }, self.columns) } else { (self.scalar.into(), self.rows) }
    }
}

impl From<Scalar> for Shape {
    fn from(scalar: Scalar) -> Self {
        Shape::vector(scalar, 1)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.rows, self.columns) {
            (1, 1) => self.scalar.fmt(f),
            (rows, 1) => write!(f, "{}x{rows}", self.scalar),
            (rows, columns) => write!(f, "{}x{rows}x{columns}", self.scalar),
        }
    }
}

/// A value of some [`Shape`], as bits: each lane zero-extended, matrices column by column.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Datum {
    pub shape: Shape,
    pub lanes: SmallVec<[u64; 4]>,
    /// Bit `i` is set when lane `i` holds an undefined value. Never set in a constant of a module.
    pub undefined: u16,
}

impl Datum {
    pub fn new(shape: Shape, lanes: impl IntoIterator<Item = u64>) -> Datum {
        let lanes: SmallVec<_> = lanes.into_iter().map(|lane| lane & shape.scalar.mask()).collect();
        debug_assert_eq!(lanes.len(), shape.lanes());
        Datum { shape, lanes, undefined: 0 }
    }

    pub fn splat(shape: Shape, lane: u64) -> Datum {
        Datum::new(shape, std::iter::repeat_n(lane, shape.lanes()))
    }

    /// The bits that every lane holds, if they all agree.
    pub fn uniform(&self) -> Option<u64> {
        self.lanes.iter().all(|&lane| lane == self.lanes[0]).then_some(self.lanes[0])
    }

    /// Whether `op`, a division or remainder by this, is defined for every dividend.
    pub fn is_safe_divisor(&self, op: super::Op) -> bool {
        let signed = !matches!(op, super::Op::UDiv | super::Op::UMod);
        self.lanes.iter().all(|&lane| lane != 0 && !(signed && lane == self.shape.scalar.mask()))
    }

    /// The lanes of a float value.
    pub fn floats(&self) -> impl Iterator<Item = f64> + '_ {
        self.lanes.iter().map(|&lane| self.shape.scalar.decode(lane))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_are_rounded_once() {
        let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        assert_eq!(Scalar::float(16).encode(just_above_a_tie), 0x3c01);
        assert_eq!(Scalar::float(16).encode(1.0 + 2f64.powi(-11)), 0x3c00);
    }
}
