//! One typed number.

use super::types::Type;
use crate::ir::{self, literal};
use std::fmt;

/// A boolean, integer or float, with its type. Two are equal if their types and bits are.
///
/// ```
/// use eggshade::Scalar;
/// use eggshade::build::Type;
///
/// assert_eq!(Scalar::from(-1i8).bits(), 0xff);
/// assert_eq!(Scalar::from_bits(Type::F16, 0x3c00).and_then(Scalar::as_float), Some(1.0));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub(super) lane: ir::Scalar,
    pub(super) signed: bool,
    pub(super) bits: u64,
}

impl Scalar {
    /// The value of type `ty` with the low bits of `bits`. `None` if `ty` is not a scalar type.
    pub fn from_bits(ty: Type, bits: u64) -> Option<Scalar> {
        let lane = ty.shape().filter(|shape| (shape.rows, shape.columns) == (1, 1))?.scalar;
        Some(Scalar { lane, signed: ty.is_signed(), bits: bits & lane.mask() })
    }

    /// Its type.
    pub fn ty(self) -> Type {
        Type::number(self.lane.into(), self.signed)
    }

    /// Its bits, zero-extended. `true` is 1.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// Its value, if it is a boolean.
    pub fn as_bool(self) -> Option<bool> {
        self.ty().is_bool().then_some(self.bits != 0)
    }

    /// Its value, if it is an integer. Only one of a signed type can be negative.
    pub fn as_int(self) -> Option<i128> {
        self.ty().is_int().then(|| if self.signed { self.lane.signed(self.bits).into() } else { self.bits.into() })
    }

    /// Its value, if it is a float of any width.
    pub fn as_float(self) -> Option<f64> {
        self.lane.is_float().then(|| self.lane.decode(self.bits))
    }
}

macro_rules! conversions {
    ($($rust:ty, $lane:expr, $signed:literal, $bits:expr;)*) => {$(
        impl From<$rust> for Scalar {
            fn from(value: $rust) -> Scalar {
                Scalar { lane: $lane, signed: $signed, bits: u64::from($bits(value)) }
            }
        }
    )*};
}

conversions! {
    bool, ir::Scalar::BOOL, false, u8::from;
    i8, ir::Scalar::int(8), true, i8::cast_unsigned;
    i16, ir::Scalar::int(16), true, i16::cast_unsigned;
    i32, ir::Scalar::int(32), true, i32::cast_unsigned;
    i64, ir::Scalar::int(64), true, i64::cast_unsigned;
    u8, ir::Scalar::int(8), false, u8::from;
    u16, ir::Scalar::int(16), false, u16::from;
    u32, ir::Scalar::int(32), false, u32::from;
    u64, ir::Scalar::int(64), false, u64::from;
    f32, ir::Scalar::float(32), false, f32::to_bits;
    f64, ir::Scalar::float(64), false, f64::to_bits;
}

/// As in the text IR.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&literal::print_scalar(self.lane, self.signed, self.bits))
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {self}", self.ty())
    }
}
