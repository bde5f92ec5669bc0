//! One lane of the ops on integers and booleans, in SMT-LIB.

use super::ops::{Outcome, Theory};
use super::term::Term;
use crate::ir::Op;

/// Whether the op takes a multiplier or a divider.
pub fn multiplies(op: Op) -> bool {
    use Op::*;
    op.is_division()
        || matches!(op, IMul | IMad | UMulHi | SMulHi | UMadHi | SMadHi | UMul16 | UMad16 | UMadH16 | MadSh16)
        || matches!(op, UMulW | SMulW | UMulWH | UMul24 | UMad24)
}

/// `width` is that of the result.
pub fn encode<'t>(theory: Theory, op: Op, width: u32, args: &[Term<'t>]) -> Outcome<'t> {
    let [a, b, c, d] = [0, 1, 2, 3].map(|position| args[position.min(args.len() - 1)]);
    let outcome = Outcome::of;
    match op {
        _ if op.is_division() => division(theory, op, a, b),
        Op::UClamp => outcome(min(max(a, b, false), c, false)).undefined_if(c.below(b)),
        Op::SClamp => outcome(min(max(a, b, true), c, true)).undefined_if(c.signed_below(b)),
        Op::Shl | Op::UShr | Op::SShr => outcome(shift(theory, op, a, b)).undefined_if(b.like(width.into()).at_most(b)),
        Op::UBfe | Op::SBfe => {
            let (offset, count, whole) = (amount(b, width), amount(c, width), a.like(width.into()));
            let field = match op {
                Op::UBfe => a >> offset & !(a.like(-1) << count),
                _ => count.is_zero().choose(count, (a << (whole - offset - count)).with("bvashr", whole - count)),
            };
            outcome(field).undefined_if(is_past_the_end(b, c, width))
        }
        Op::Bfi => {
            let field = !(a.like(-1) << amount(d, width)) << amount(c, width);
            outcome(a & !field | b << amount(c, width) & field).undefined_if(is_past_the_end(c, d, width))
        }
        _ if op.is_machine() => outcome(machine(theory, op, width, [a, b, c])),
        _ => outcome(total(theory, op, width, a, b)),
    }
}

/// The portable ops that are defined for all operands.
fn total<'t>(theory: Theory, op: Op, width: u32, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    let positions = || 0..width;
    match op {
        Op::IAdd => a + b,
        Op::ISub => a - b,
        Op::IMul => product(theory, a, b),
        Op::UAddCarry => (a + b).below(a).choose(a.like(1), a.like(0)),
        Op::USubBorrow => a.below(b).choose(a.like(1), a.like(0)),
        Op::INeg => -a,
        Op::IAbs => magnitude(a),
        Op::ISign => a.is_negative().choose(a.like(-1), a.is_zero().choose(a, a.like(1))),
        Op::UMin | Op::SMin => min(a, b, op == Op::SMin),
        Op::UMax | Op::SMax => max(a, b, op == Op::SMax),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Popcount => ones(a).resized(width, false),
        Op::BitRev => positions().skip(1).fold(a.slice(0, 1), |high, at| high.above(a.slice(at, 1))),
        Op::FindLsb => lowest(a),
        Op::FindUMsb => highest(a),
        Op::FindSMsb => highest(a.is_negative().choose(!a, a)),
        Op::IEq => a.equals(b),
        Op::INe => !a.equals(b),
        Op::ULt => a.below(b),
        Op::ULe => a.at_most(b),
        Op::SLt => a.signed_below(b),
        Op::SLe => !b.signed_below(a),
        Op::ZExt | Op::Trunc | Op::SExt => a.resized(width, op == Op::SExt),
        _ => unreachable!("{op} is not a lanewise integer op"),
    }
}

fn machine<'t>(theory: Theory, op: Op, width: u32, [a, b, c]: [Term<'t>; 3]) -> Term<'t> {
    let times = |a, b| product(theory, a, b);
    let low = |term: Term<'t>, count: u32, signed| term.resized(count.min(width), false).resized(width, signed);
    let high_half = |signed| times(a.resized(2 * width, signed), b.resized(2 * width, signed)).slice(width, width);
    let low_product = |count| times(low(a, count, false), low(b, count, false));
    let cross_product = || times(low(a, 16, false), b >> b.like(16));
    let wrapping = |op, value, by: Term<'t>| shift(theory, op, value, by & by.like(i128::from(width) - 1));
    let median = |signed| max(min(a, b, signed), min(max(a, b, signed), c, signed), signed);
    let literal = |value: i128| a.terms.bits(value as u128, width);
    match op {
        Op::BToI => a.choose(literal(1), literal(0)),
        Op::BMask => a.choose(literal(-1), literal(0)),
        Op::ISelLt => a.is_negative().choose(b, c),
        Op::ISelLe => (a.is_negative() | a.is_zero()).choose(b, c),
        Op::ISelEq => a.is_zero().choose(b, c),
        Op::UMulHi | Op::SMulHi => high_half(op == Op::SMulHi),
        Op::IMad => times(a, b) + c,
        Op::UMadHi | Op::SMadHi => high_half(op == Op::SMadHi) + c,
        Op::UMul16 => low_product(16),
        Op::UMad16 => low_product(16) + c,
        Op::UMadH16 => cross_product() + c,
        Op::MadSh16 => (cross_product() << a.like(16)) + c,
        Op::UMulW | Op::SMulW => times(a, low(b, 16, op == Op::SMulW)),
        Op::UMulWH => times(a, b >> b.like(16)),
        Op::UMul24 => low_product(24),
        Op::UMad24 => low_product(24) + c,
        Op::Sad | Op::USad => max(a, b, op == Op::Sad) - min(a, b, op == Op::Sad) + c,
        Op::Add3 => a + b + c,
        Op::ShlM => wrapping(Op::Shl, a, b),
        Op::UShrM => wrapping(Op::UShr, a, b),
        Op::SShrM => wrapping(Op::SShr, a, b),
        Op::RotL => wrapping(Op::Shl, a, b) | wrapping(Op::UShr, a, -b),
        Op::RotR => wrapping(Op::UShr, a, b) | wrapping(Op::Shl, a, -b),
        Op::ShlAdd => wrapping(Op::Shl, a, b) + c,
        Op::AddShl => wrapping(Op::Shl, a + b, c),
        Op::ShlOr => wrapping(Op::Shl, a, b) | c,
        Op::AndOr => a & b | c,
        Op::Or3 => a | b | c,
        Op::Xor3 => a ^ b ^ c,
        Op::XorAdd => (a ^ b) + c,
        Op::BitSel => a & b | !a & c,
        Op::UMin3 | Op::SMin3 => min(min(a, b, op == Op::SMin3), c, op == Op::SMin3),
        Op::UMax3 | Op::SMax3 => max(max(a, b, op == Op::SMax3), c, op == Op::SMax3),
        Op::UMed3 | Op::SMed3 => median(op == Op::SMed3),
        _ => unreachable!("{op} is not an integer op of a GPU"),
    }
}

pub fn min<'t>(a: Term<'t>, b: Term<'t>, signed: bool) -> Term<'t> {
    let [a, b] = a.sorted(b);
    if signed { a.signed_below(b) } else { a.below(b) }.choose(a, b)
}

pub fn max<'t>(a: Term<'t>, b: Term<'t>, signed: bool) -> Term<'t> {
    let [a, b] = a.sorted(b);
    if signed { a.signed_below(b) } else { a.below(b) }.choose(b, a)
}

pub fn magnitude(a: Term) -> Term {
    a.is_negative().choose(-a, a)
}

/// How many bits are set, in 8 bits.
pub fn ones(a: Term) -> Term {
    (0..a.width()).fold(a.terms.bits(0, 8), |sum, at| sum + a.slice(at, 1).resized(8, false))
}

/// The place of the highest set bit, or −1.
pub fn highest(a: Term) -> Term {
    (0..a.width()).fold(a.like(-1), |place, at| a.bit(at).choose(a.like(at.into()), place))
}

pub fn lowest(a: Term) -> Term {
    (0..a.width()).rev().fold(a.like(-1), |place, at| a.bit(at).choose(a.like(at.into()), place))
}

/// An amount that is known to be below 128, at this width.
pub fn amount(term: Term, width: u32) -> Term {
    term.resized(7, false).resized(width, false)
}

/// A shift by less than the width. To the left it is a product, where products are multiplied out.
pub fn shift<'t>(theory: Theory, op: Op, value: Term<'t>, by: Term<'t>) -> Term<'t> {
    match op {
        Op::Shl if theory == Theory::Polynomial => {
            value * (value.terms.bits(1, 128) << amount(by, 128)).resized(value.width(), false)
        }
        Op::Shl => value << amount(by, value.width()),
        Op::UShr => value >> amount(by, value.width()),
        _ => value.with("bvashr", amount(by, value.width())),
    }
}

fn is_past_the_end<'t>(offset: Term<'t>, count: Term<'t>, width: u32) -> Term<'t> {
    let is_past = |term: Term<'t>| term.like(width.into()).below(term);
    is_past(offset) | is_past(count) | is_past(amount(offset, 8) + amount(count, 8))
}

fn product<'t>(theory: Theory, a: Term<'t>, b: Term<'t>) -> Term<'t> {
    if theory != Theory::Abstract || a.is_literal() || b.is_literal() {
        return a * b;
    }
    a.terms.unknown("product", &[min(a, b, false), max(a, b, false)], a.sort, |product| {
        let by =
            |a: Term<'t>, b| a.is_zero().implies(product.is_zero()) & a.equals(a.like(1)).implies(product.equals(b));
        by(a, b) & by(b, a)
    })
}

/// The quotient and the remainder of unsigned numbers.
fn divide<'t>(theory: Theory, a: Term<'t>, b: Term<'t>) -> [Term<'t>; 2] {
    if theory != Theory::Abstract {
        let quotient = a.with("bvudiv", b);
        return [quotient, if theory == Theory::Polynomial { a - quotient * b } else { a.with("bvurem", b) }];
    }
    let quotient = a.terms.unknown("quotient", &[a, b], a.sort, |quotient| {
        let (once, by_one) = (b.at_most(a) & (a - b).below(b), b.equals(b.like(1)));
        let known = a.below(b).equals(quotient.is_zero()) & once.equals(quotient.equals(a.like(1)));
        (!b.is_zero()).implies(known & by_one.implies(quotient.equals(a)) & quotient.at_most(a))
    });
    let remainder = a - product(theory, quotient, b);
    a.terms.assume((!b.is_zero()).implies(remainder.below(b) & remainder.at_most(a)));
    [quotient, remainder]
}

fn division<'t>(theory: Theory, op: Op, a: Term<'t>, b: Term<'t>) -> Outcome<'t> {
    if matches!(op, Op::UDiv | Op::UMod) {
        return Outcome::of(divide(theory, a, b)[usize::from(op == Op::UMod)]).trapping_if(b.is_zero());
    }
    let [quotient, remainder] = divide(theory, magnitude(a), magnitude(b));
    let (differ, remainder) = (a.is_negative() ^ b.is_negative(), a.is_negative().choose(-remainder, remainder));
    let value = match op {
        Op::SDiv => differ.choose(-quotient, quotient),
        Op::SRem if theory == Theory::Polynomial => a - differ.choose(-quotient, quotient) * b,
        Op::SRem => remainder,
        _ => (differ & !remainder.is_zero()).choose(remainder + b, remainder),
    };
    let overflows = a.equals(a.like(1 << (a.width() - 1))) & b.equals(b.like(-1));
    Outcome::of(value).trapping_if(b.is_zero() | overflows)
}
