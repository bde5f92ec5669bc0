//! The orders that two numbers can be in, and what a comparison says about its operands.

use super::Facts;
use super::integer::{self, signed, unsigned};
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

impl Facts {
    /// The least and the greatest value of an integer, as a comparison in `domain` reads it.
    fn span(&self, domain: Domain) -> (i128, i128) {
        if domain == Domain::Signed { signed(self) } else { unsigned(self) }
    }

    /// How an integer with these facts may compare with one that has the `other` facts.
    pub fn orders(&self, domain: Domain, other: &Facts) -> Orders {
        let (own_span, other_span) = (self.span(domain), other.span(domain));
        let mut orders = Orders::empty();
        orders.set(Orders::LESS, own_span.0 < other_span.1);
        orders.set(Orders::EQUAL, self.meet(other).is_some());
        orders.set(Orders::GREATER, own_span.1 > other_span.0);
        orders
    }

    /// The facts of an integer, given that it is in one of `orders` with one that has the `other` facts.
    pub fn given(&self, scalar: Scalar, domain: Domain, orders: Orders, other: &Facts) -> Facts {
        let ((mut low, mut high), (other_low, other_high)) = (self.span(domain), other.span(domain));
        let strict = i128::from(!orders.contains(Orders::EQUAL));
        if !orders.contains(Orders::GREATER) {
            high = high.min(other_high - strict);
        }
        if !orders.contains(Orders::LESS) {
            low = low.max(other_low + strict);
        }
        if (other_low, other_high) == (low, low) {
            low += strict;
        }
        // If no value is left, then no invocation gets here and any facts will do.
        self.within(scalar, (low, high)).unwrap_or(*self)
    }

    /// The facts of an integer, given that it lies in `span`, read as signed or as unsigned. `None` if it cannot.
    pub fn within(&self, scalar: Scalar, span: (i128, i128)) -> Option<Facts> {
        let met = self.meet(&(span.0 <= span.1).then(|| integer::of_span(scalar, span))?)?;
        Some(met).filter(|met| met.unsigned.1 >= met.ones && met.unsigned.0 <= scalar.mask() & !met.zeros)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Datum;
    use crate::semantics::eval::fold;

    const BYTE: Scalar = Scalar::int(8);
    const EDGES: [u64; 6] = [0, 1, 7, 127, 128, 255];

    /// Each edge value, with the facts that it shares with each other one.
    fn members() -> impl Iterator<Item = (Facts, u64)> {
        let facts = |value| Facts::of_constant(&Datum::splat(BYTE.into(), value));
        EDGES.into_iter().flat_map(move |value| EDGES.map(|other| (facts(value).join(&facts(other)), value)))
    }

    #[test]
    fn comparisons_rule_out_no_value_that_passes_them() {
        for ((a, x), (b, y)) in members().flat_map(|first| members().map(move |second| (first, second))) {
            for op in [Op::IEq, Op::INe, Op::ULt, Op::ULe, Op::SLt, Op::SLe] {
                let [left, right] = [x, y].map(|value| Datum::splat(BYTE.into(), value));
                let holds = fold(op, 0, Scalar::BOOL.into(), &[&left, &right]).unwrap().lanes[0] == 1;
                let (domain, orders) = comparison(op).unwrap();
                let orders = if holds { orders } else { domain.orders() - orders };
                assert!(a.orders(domain, &b).intersects(orders), "{op} {a:?} {b:?}");
                for (own, value, orders, other) in [(a, &left, orders, b), (b, &right, orders.mirrored(), a)] {
                    let narrowed = own.given(BYTE, domain, orders, &other);
                    assert!(narrowed.meet(&Facts::of_constant(value)).is_some(), "{op} {a:?} {b:?} {x} {y}");
                }
            }
        }
    }
}
