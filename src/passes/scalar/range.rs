//! Ranges of integers, and the orders that two numbers can be in.

use crate::ir::{Op, Scalar};
use bitflags::bitflags;

bitflags! {
    /// How a first number may compare with a second.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Orders: u8 {
        const LESS = 1;
        const EQUAL = 2;
        const GREATER = 4;
        /// One is a NaN.
        const UNORDERED = 8;
    }
}

impl Orders {
    /// How the second then compares with the first.
    pub fn mirrored(self) -> Orders {
        let mut mirrored = self;
        mirrored.set(Orders::LESS, self.contains(Orders::GREATER));
        mirrored.set(Orders::GREATER, self.contains(Orders::LESS));
        mirrored
    }
}

/// How a comparison reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Unsigned,
    Signed,
    Float,
}

impl Domain {
    pub fn orders(self) -> Orders {
        if self == Domain::Float { Orders::all() } else { Orders::all() - Orders::UNORDERED }
    }
}

/// The orders for which `op` is true, if it is a comparison.
pub fn comparison(op: Op) -> Option<(Domain, Orders)> {
    use Op::*;
    let orders = match op {
        IEq | FEq | FUEq => Orders::EQUAL,
        INe | FNe | FUNe => Orders::LESS | Orders::GREATER,
        ULt | SLt | FLt | FULt => Orders::LESS,
        ULe | SLe | FLe | FULe => Orders::LESS | Orders::EQUAL,
        _ => return None,
    };
    Some(match op {
        IEq | INe | ULt | ULe => (Domain::Unsigned, orders),
        SLt | SLe => (Domain::Signed, orders),
        FEq | FNe | FLt | FLe => (Domain::Float, orders),
        _ => (Domain::Float, orders | Orders::UNORDERED),
    })
}

/// The least and the greatest value, read as unsigned. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    low: u64,
    high: u64,
}

impl Range {
    pub fn of(bits: u64) -> Range {
        Range { low: bits, high: bits }
    }

    pub fn all(scalar: Scalar) -> Range {
        Range { low: 0, high: scalar.mask() }
    }

    /// `limit` must not be 0.
    pub fn below(limit: u64) -> Range {
        Range { low: 0, high: limit - 1 }
    }

    pub fn single(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn union(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn is_natural(self, scalar: Scalar) -> bool {
        self.high < scalar.sign_bit()
    }

    /// How a value in this range may compare with one in `other`.
    pub fn orders(self, scalar: Scalar, domain: Domain, other: Range) -> Orders {
        let mut orders = domain.orders();
        if domain == Domain::Unsigned || self.is_natural(scalar) && other.is_natural(scalar) {
            orders.set(Orders::LESS, self.low < other.high);
            orders.set(Orders::EQUAL, self.low <= other.high && other.low <= self.high);
            orders.set(Orders::GREATER, self.high > other.low);
        }
        orders
    }

    /// The values in this range that are in one of `orders` with some value in `other`.
    pub fn given(self, scalar: Scalar, domain: Domain, orders: Orders, other: Range) -> Range {
        let Range { mut low, mut high } = self;
        if domain == Domain::Signed {
            if !other.is_natural(scalar) || orders.contains(Orders::LESS) && !self.is_natural(scalar) {
                return self;
            }
            high = high.min(scalar.sign_bit() - 1);
        }
        let strict = u64::from(!orders.contains(Orders::EQUAL));
        if !orders.contains(Orders::GREATER) {
            high = high.min(other.high.saturating_sub(strict));
        }
        if !orders.contains(Orders::LESS) {
            low = low.max(other.low.saturating_add(strict));
        }
        if other.single() == Some(low) {
            low = low.saturating_add(strict);
        }
        // No value is left only where no invocation gets, and there any range will do.
        if low <= high { Range { low, high } } else { self }
    }
}

/// The range of `a op b`, if it is known not to wrap.
pub fn binary(op: Op, scalar: Scalar, [a, b]: [Range; 2]) -> Option<Range> {
    let amount = || b.single().filter(|&amount| amount < scalar.bits.into());
    let (low, high) = match op {
        Op::IAdd => (a.low.checked_add(b.low)?, a.high.checked_add(b.high)?),
        Op::ISub => (a.low.checked_sub(b.high)?, a.high - b.low),
        Op::IMul => (a.low.checked_mul(b.low)?, a.high.checked_mul(b.high)?),
        Op::UDiv if b.low > 0 => (a.low / b.high, a.high / b.low),
        Op::UMod if b.low > 0 => (0, a.high.min(b.high - 1)),
        Op::UMin => (a.low.min(b.low), a.high.min(b.high)),
        Op::UMax => (a.low.max(b.low), a.high.max(b.high)),
        Op::And => (0, a.high.min(b.high)),
        Op::Shl => (a.low.checked_mul(1 << amount()?)?, a.high.checked_mul(1 << amount()?)?),
        Op::UShr => (a.low >> amount()?, a.high >> amount()?),
        _ => return None,
    };
    (high <= scalar.mask()).then_some(Range { low, high })
}

/// Which operand `a op b` is sure to equal.
pub fn unchanged_operand(op: Op, scalar: Scalar, [a, b]: [Range; 2]) -> Option<usize> {
    let are_natural = a.is_natural(scalar) && b.is_natural(scalar);
    let is_first = |a: Range, b: Range| match op {
        Op::UMin => a.high <= b.low,
        Op::UMax => a.low >= b.high,
        Op::SMin => are_natural && a.high <= b.low,
        Op::SMax => are_natural && a.low >= b.high,
        Op::UMod => a.high < b.low,
        Op::And => b.single().is_some_and(|mask| mask & mask.wrapping_add(1) == 0 && a.high <= mask),
        _ => false,
    };
    if is_first(a, b) { Some(0) } else { (op.is_commutative() && is_first(b, a)).then_some(1) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Datum;
    use crate::semantics::eval::fold;

    const BYTE: Scalar = Scalar::int(8);
    const EDGES: [u64; 8] = [0, 1, 3, 7, 127, 128, 254, 255];

    /// Pairs of ranges between edge values, each with such a value in it.
    fn cases() -> impl Iterator<Item = ([Range; 2], [u64; 2])> {
        let members = || {
            let ranges = EDGES.into_iter().flat_map(|low| EDGES.map(|high| Range { low, high }));
            ranges
                .flat_map(|range| EDGES.map(|value| (range, value)))
                .filter(|(r, value)| (r.low..=r.high).contains(value))
        };
        members().flat_map(move |(a, x)| members().map(move |(b, y)| ([a, b], [x, y])))
    }

    fn result(op: Op, scalar: Scalar, values: [u64; 2]) -> Option<u64> {
        let [x, y] = values.map(|value| Datum::splat(BYTE.into(), value));
        fold(op, 0, scalar.into(), &[&x, &y]).map(|datum| datum.lanes[0])
    }

    #[test]
    fn results_lie_in_their_ranges() {
        use Op::*;
        for (ranges, values) in cases() {
            for op in [IAdd, ISub, IMul, UDiv, UMod, UMin, UMax, SMin, SMax, And, Shl, UShr] {
                if let Some(Range { low, high }) = binary(op, BYTE, ranges) {
                    assert!((low..=high).contains(&result(op, BYTE, values).unwrap()), "{op} {ranges:?} {values:?}");
                }
                if let Some(index) = unchanged_operand(op, BYTE, ranges) {
                    assert_eq!(result(op, BYTE, values), Some(values[index]), "{op} {ranges:?}");
                }
            }
        }
    }

    #[test]
    fn comparisons_rule_out_no_value_that_passes_them() {
        for ([a, b], [x, y]) in cases() {
            for op in [Op::IEq, Op::INe, Op::ULt, Op::ULe, Op::SLt, Op::SLe] {
                let (domain, orders) = comparison(op).unwrap();
                let orders =
                    if result(op, Scalar::BOOL, [x, y]) == Some(1) { orders } else { domain.orders() - orders };
                assert!(a.orders(BYTE, domain, b).intersects(orders), "{op} {a:?} {b:?}");
                for (own, value, orders, other) in [(a, x, orders, b), (b, y, orders.mirrored(), a)] {
                    let Range { low, high } = own.given(BYTE, domain, orders, other);
                    assert!((low..=high).contains(&value), "{op} {a:?} {b:?} {x} {y}");
                }
            }
        }
    }
}
