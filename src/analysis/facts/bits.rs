//! Known bits of integers and booleans.

use super::Facts;
use crate::ir::Scalar;
use std::ops::{BitAnd, BitOr, BitXor, Not};

/// The bits known to be 0, and those known to be 1. Those above the value's width mean nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bits {
    pub zeros: u64,
    pub ones: u64,
}

/// A mask of the lowest `count` bits, or of all.
pub(super) fn low_mask(count: u32) -> u64 {
    u64::MAX.checked_shl(count).map_or(u64::MAX, |high| !high)
}

impl Bits {
    pub fn of(facts: &Facts) -> Bits {
        Bits { zeros: facts.zeros, ones: facts.ones }
    }

    pub fn exactly(value: u64) -> Bits {
        Bits { zeros: !value, ones: value }
    }

    /// The leading bits that all the numbers from `lo` to `hi` share.
    pub fn between(lo: u64, hi: u64) -> Bits {
        Bits::exactly(lo).only(!low_mask(64 - (lo ^ hi).leading_zeros()))
    }

    /// Forgets all bits outside `mask`.
    pub fn only(self, mask: u64) -> Bits {
        Bits { zeros: self.zeros & mask, ones: self.ones & mask }
    }

    /// Of a multiple of 2 to this power.
    pub fn aligned(power: u32) -> Bits {
        Bits { zeros: low_mask(power), ones: 0 }
    }

    /// How many of the lowest bits are 0.
    pub fn alignment(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// A bit of a sum is known where both addends are, and the least and the greatest sums carry alike into it.
    pub fn plus(self, other: Bits, carry: bool) -> Bits {
        let least = self.ones.wrapping_add(other.ones).wrapping_add(carry.into());
        let greatest = (!self.zeros).wrapping_add(!other.zeros).wrapping_add(carry.into());
        let unsure_carries = (least ^ self.ones ^ other.ones) ^ (greatest ^ self.zeros ^ other.zeros);
        Bits::exactly(least).only((self.zeros | self.ones) & (other.zeros | other.ones) & !unsure_carries)
    }

    /// The low bits of a product depend only on the low bits of its factors, past their trailing zeros.
    pub fn times(self, other: Bits) -> Bits {
        let known = |bits: Bits| (bits.zeros | bits.ones).trailing_ones();
        let count = (known(self) + other.alignment()).min(known(other) + self.alignment());
        Bits::exactly(self.ones.wrapping_mul(other.ones)).only(low_mask(count))
    }

    pub fn shifted_left(self, by: u32) -> Bits {
        Bits { zeros: self.zeros << by | low_mask(by), ones: self.ones << by }
    }

    /// With copies of the sign bit, or else zeros, above the width of `ty`.
    pub fn extended(self, ty: Scalar, signed: bool) -> Bits {
        if signed {
            Bits { zeros: ty.signed(self.zeros) as u64, ones: ty.signed(self.ones) as u64 }
        } else {
            Bits { zeros: self.zeros | !ty.mask(), ones: self.ones & ty.mask() }
        }
    }

    pub fn shifted_right(self, by: u32, ty: Scalar, signed: bool) -> Bits {
        let Bits { zeros, ones } = self.extended(ty, signed);
        if signed {
            Bits { zeros: (zeros as i64 >> by) as u64, ones: (ones as i64 >> by) as u64 }
        } else {
            Bits { zeros: !(!zeros >> by), ones: ones >> by }
        }
    }

    pub fn reversed(self, ty: Scalar) -> Bits {
        let reverse = |bits: u64| bits.reverse_bits() >> (64 - ty.bits);
        Bits { zeros: reverse(self.zeros), ones: reverse(self.ones) }
    }
}

impl Not for Bits {
    type Output = Bits;

    fn not(self) -> Bits {
        Bits { zeros: self.ones, ones: self.zeros }
    }
}

impl BitAnd for Bits {
    type Output = Bits;

    fn bitand(self, other: Bits) -> Bits {
        Bits { zeros: self.zeros | other.zeros, ones: self.ones & other.ones }
    }
}

impl BitOr for Bits {
    type Output = Bits;

    fn bitor(self, other: Bits) -> Bits {
        Bits { zeros: self.zeros & other.zeros, ones: self.ones | other.ones }
    }
}

impl BitXor for Bits {
    type Output = Bits;

    fn bitxor(self, other: Bits) -> Bits {
        (self | other) & !(self & other)
    }
}
