//! Facts about the results of ops on integers and booleans.

use super::bits::{Bits, low_mask};
use super::{Facts, Known};
use crate::ir::{Op, Scalar};

/// The least and the greatest of some numbers, with room for them not to wrap.
type Span = (i128, i128);

/// Facts that are being gathered. Each step can only add to them.
#[derive(Clone, Copy)]
struct Gathered {
    ty: Scalar,
    facts: Facts,
}

impl Gathered {
    fn bits(mut self, bits: Bits) -> Gathered {
        self.facts.zeros |= bits.zeros & self.ty.mask();
        self.facts.ones |= bits.ones & self.ty.mask();
        self
    }

    /// The result is a number in this span, cut to the width. That bounds each reading in which the span does not wrap.
    fn within(mut self, (lo, hi): Span) -> Gathered {
        let (ty, Facts { unsigned, signed, .. }) = (self.ty, &mut self.facts);
        if hi.abs_diff(lo) > ty.mask().into() {
            return self;
        }
        let (lo, hi) = (lo as u64 & ty.mask(), hi as u64 & ty.mask());
        if lo <= hi {
            *unsigned = (unsigned.0.max(lo), unsigned.1.min(hi));
        }
        if ty.signed(lo) <= ty.signed(hi) {
            *signed = (signed.0.max(ty.signed(lo)), signed.1.min(ty.signed(hi)));
        }
        self
    }

    /// Lets the bits and the two intervals narrow each other.
    fn tightened(self) -> Facts {
        let (ty, sign) = (self.ty, self.ty.sign_bit());
        let (ones, possible) = (self.facts.ones, ty.mask() & !self.facts.zeros);
        let least_signed = ty.signed(ones | possible & sign);
        let greatest_signed = ty.signed(possible & !sign | ones & sign);
        let all = self.within((ones.into(), possible.into())).within((least_signed.into(), greatest_signed.into()));
        let all = all.within(signed(&all.facts)).within(unsigned(&all.facts));
        all.bits(Bits::between(all.facts.unsigned.0, all.facts.unsigned.1)).facts
    }
}

pub(super) fn unsigned(facts: &Facts) -> Span {
    (facts.unsigned.0.into(), facts.unsigned.1.into())
}

pub(super) fn signed(facts: &Facts) -> Span {
    (facts.signed.0.into(), facts.signed.1.into())
}

/// The facts of a number in this span, cut to the width of `ty`.
pub(super) fn of_span(ty: Scalar, span: Span) -> Facts {
    Gathered { ty, facts: Facts::unknown(ty) }.within(span).tightened()
}

/// The span of a function that is monotonic in each operand.
fn corners(a: Span, b: Span, function: impl Fn(i128, i128) -> i128) -> Span {
    let all = [function(a.0, b.0), function(a.0, b.1), function(a.1, b.0), function(a.1, b.1)];
    all.into_iter().fold((i128::MAX, i128::MIN), |(lo, hi), each| (lo.min(each), hi.max(each)))
}

/// As `corners` for a product, which may not fit even here.
fn product(a: Span, b: Span) -> Span {
    if a.1.checked_mul(b.1).is_some() { corners(a, b, i128::wrapping_mul) } else { (i128::MIN, i128::MAX) }
}

fn magnitude((lo, hi): Span) -> Span {
    (lo.max(-hi).max(0), hi.max(-lo))
}

/// `ty` is the result's type. The operands are integers or booleans.
pub(super) fn transfer(op: Op, ty: Scalar, args: &[Known]) -> Facts {
    let any = Gathered { ty, facts: Facts::unknown(ty) };
    let (a, b) = (args[0].facts, args[args.len().min(2) - 1].facts);
    let gathered = match op {
        Op::IAdd | Op::ISub | Op::IMul | Op::INeg | Op::IAbs | Op::ISign | Op::UMulHi => arithmetic(op, any, a, b),
        Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod => division(op, any, a, b),
        Op::UMin | Op::UMax | Op::SMin | Op::SMax => extreme(op, any, a, b),
        Op::UClamp if b.unsigned.1 <= args[2].facts.unsigned.0 => {
            extreme(Op::UMin, any, &extreme(Op::UMax, any, a, b).tightened(), args[2].facts)
        }
        Op::SClamp if b.signed.1 <= args[2].facts.signed.0 => {
            extreme(Op::SMin, any, &extreme(Op::SMax, any, a, b).tightened(), args[2].facts)
        }
        Op::And | Op::Or | Op::Xor | Op::Not => logic(op, any, a, b),
        Op::Shl | Op::UShr | Op::SShr | Op::ShlM | Op::UShrM | Op::SShrM if b.unsigned.1 < ty.bits.into() => {
            shift(op, any, a, unsigned(b))
        }
        Op::Popcount | Op::FindLsb | Op::FindUMsb | Op::FindSMsb | Op::BitRev => count(op, any, a),
        Op::UBfe | Op::SBfe | Op::Bfi => field(op, any, args),
        Op::IEq | Op::INe | Op::ULt | Op::ULe | Op::SLt | Op::SLe => match compare(op, a, b) {
            Some(truth) => any.bits(Bits::exactly(truth.into())),
            None => return any.facts,
        },
        Op::Any | Op::All => return *a,
        Op::ZExt | Op::BToI => any.bits(Bits::of(a).extended(args[0].shape.scalar, false)).within(unsigned(a)),
        Op::SExt | Op::BMask => any.bits(Bits::of(a).extended(args[0].shape.scalar, true)).within(signed(a)),
        Op::Trunc => any.bits(Bits::of(a)).within(unsigned(a)).within(signed(a)),
        _ => return any.facts,
    };
    gathered.tightened()
}

fn arithmetic(op: Op, any: Gathered, a: &Facts, b: &Facts) -> Gathered {
    let (x, y) = (Bits::of(a), Bits::of(b));
    let both =
        |span: fn(Span, Span) -> Span| any.within(span(unsigned(a), unsigned(b))).within(span(signed(a), signed(b)));
    match op {
        Op::IAdd => both(|a, b| (a.0 + b.0, a.1 + b.1)).bits(x.plus(y, false)),
        Op::ISub => both(|a, b| (a.0 - b.1, a.1 - b.0)).bits(x.plus(!y, true)),
        Op::IMul => both(product).bits(x.times(y)),
        Op::INeg => both(|a, _| (-a.1, -a.0)).bits(Bits::exactly(0).plus(!x, true)),
        Op::IAbs => any.within(magnitude(signed(a))).bits(Bits::aligned(x.alignment())),
        Op::ISign => any.within((a.signed.0.signum().into(), a.signed.1.signum().into())),
        _ => any.within(corners(unsigned(a), unsigned(b), |a, b| ((a as u128 * b as u128) >> any.ty.bits) as i128)),
    }
}

/// Nothing is known unless every division that may take place is defined.
fn division(op: Op, any: Gathered, a: &Facts, b: &Facts) -> Gathered {
    let is_unsigned = matches!(op, Op::UDiv | Op::UMod);
    let (x, y) = if is_unsigned { (unsigned(a), unsigned(b)) } else { (signed(a), signed(b)) };
    let may_be = |value: i128| (y.0..=y.1).contains(&value);
    if may_be(0) || may_be(-1) && a.signed.0 == any.facts.signed.0 {
        return any;
    }
    // A remainder differs from the dividend by a multiple of the divisor.
    let remainder = any.bits(Bits::of(a).only(low_mask(Bits::of(b).alignment())));
    let most = magnitude(y).1 - 1;
    match op {
        Op::UDiv | Op::SDiv => any.within(corners(x, y, |a, b| a / b)),
        Op::UMod => remainder.within((0, x.1.min(most))),
        // Without `maintenance8`, Vulkan leaves these undefined for negative operands.
        _ if x.0 < 0 || y.0 < 0 => any,
        _ => remainder.within((0, x.1.min(most))),
    }
}

fn extreme(op: Op, any: Gathered, a: &Facts, b: &Facts) -> Gathered {
    let either = Gathered { facts: a.join(b), ..any };
    let (x, y) = if matches!(op, Op::UMin | Op::UMax) { (unsigned(a), unsigned(b)) } else { (signed(a), signed(b)) };
    let pick = if matches!(op, Op::UMin | Op::SMin) { i128::min } else { i128::max };
    either.within((pick(x.0, y.0), pick(x.1, y.1)))
}

fn logic(op: Op, any: Gathered, a: &Facts, b: &Facts) -> Gathered {
    let (x, y, (a_lo, a_hi), (b_lo, b_hi)) = (Bits::of(a), Bits::of(b), unsigned(a), unsigned(b));
    // The result has as many copies of its sign as the operand with fewer.
    let digits = |facts: &Facts| 64 - (facts.signed.1.max(!facts.signed.0) as u64).leading_zeros();
    let reach = 1 << digits(a).max(digits(b));
    let any = any.within((-reach, reach - 1));
    match op {
        Op::And => any.bits(x & y).within((0, a_hi.min(b_hi))),
        Op::Or => any.bits(x | y).within((a_lo.max(b_lo), (a_hi + b_hi).min(any.ty.mask().into()))),
        Op::Xor => any.bits(x ^ y),
        _ => any.bits(!x).within((!a_hi, !a_lo)).within((!signed(a).1, !signed(a).0)),
    }
}

/// The amount is less than the width.
fn shift(op: Op, any: Gathered, a: &Facts, amount: Span) -> Gathered {
    let (x, least, is_fixed) = (Bits::of(a), amount.0 as u32, amount.0 == amount.1);
    if matches!(op, Op::Shl | Op::ShlM) {
        let factor = (1 << amount.0, 1 << amount.1);
        let bits = if is_fixed { x.shifted_left(least) } else { Bits::aligned(x.alignment() + least) };
        return any.bits(bits).within(product(unsigned(a), factor)).within(product(signed(a), factor));
    }
    let is_signed = matches!(op, Op::SShr | Op::SShrM);
    let bits = if is_fixed { x.shifted_right(least, any.ty, is_signed) } else { Bits::default() };
    any.bits(bits).within(corners(if is_signed { signed(a) } else { unsigned(a) }, amount, |a, by| a >> by))
}

fn count(op: Op, any: Gathered, a: &Facts) -> Gathered {
    let highest = |value: u64| value.checked_ilog2().map_or(-1, i128::from);
    match op {
        Op::Popcount => any.within((a.ones.count_ones().into(), (any.ty.mask() & !a.zeros).count_ones().into())),
        Op::FindUMsb => any.within((highest(a.unsigned.0), highest(a.unsigned.1))),
        Op::FindLsb => any.within((if a.unsigned.0 > 0 { 0 } else { -1 }, highest(a.unsigned.1))),
        Op::FindSMsb => any.within((-1, i128::from(any.ty.bits) - 2)),
        _ => any.bits(Bits::of(a).reversed(any.ty)),
    }
}

fn field(op: Op, any: Gathered, args: &[Known]) -> Gathered {
    let (offset, count) = (unsigned(args[args.len() - 2].facts), unsigned(args[args.len() - 1].facts));
    if offset.1 + count.1 > any.ty.bits.into() {
        return any;
    }
    let (base, mask) = (Bits::of(args[0].facts), low_mask(count.1 as u32));
    let at = (offset.0 == offset.1 && count.0 == count.1 && count.0 > 0).then_some(offset.0 as u32);
    match (op, at) {
        (Op::UBfe, Some(at)) => any.bits(base.shifted_right(at, any.ty, false) & Bits::exactly(mask)),
        (Op::UBfe, None) => any.within((0, mask.into())),
        (Op::SBfe, _) => any.within((!i128::from(mask >> 1), (mask >> 1).into())),
        (_, Some(at)) => {
            let inserted = (Bits::of(args[1].facts) & Bits::exactly(mask)).shifted_left(at);
            any.bits(base & Bits::exactly(!(mask << at)) | inserted)
        }
        _ => any,
    }
}

/// The outcome of a comparison, if it is always the same.
fn compare(op: Op, a: &Facts, b: &Facts) -> Option<bool> {
    let below = |a: Span, b: Span| (a.1 < b.0 || a.0 >= b.1).then_some(a.1 < b.0);
    let equal = || match a.meet(b) {
        None => Some(false),
        Some(_) => (a.unsigned.0 == a.unsigned.1 && a.unsigned == b.unsigned).then_some(true),
    };
    match op {
        Op::IEq => equal(),
        Op::INe => equal().map(|equal| !equal),
        Op::ULt => below(unsigned(a), unsigned(b)),
        Op::SLt => below(signed(a), signed(b)),
        Op::ULe => below(unsigned(b), unsigned(a)).map(|above| !above),
        _ => below(signed(b), signed(a)).map(|above| !above),
    }
}
