//! The basic operations of IEEE 754, on floats that are kept as their bits.
//!
//! Comparing two float multipliers is too hard for the solver, and most rules do not depend on what a product is. So in
//! the abstract theory the magnitude of a result is an uninterpreted function of the operands' magnitudes, and only
//! its sign is computed.

use super::integer::{max, min};
use super::term::{Sort, Term, Terms};
use crate::ir::Scalar;

pub fn scalar(float: Term) -> Scalar {
    Scalar::float(float.width() as u8)
}

pub fn literal(terms: &Terms, scalar: Scalar, value: f64) -> Term<'_> {
    terms.bits(scalar.encode(value).into(), scalar.bits.into())
}

fn format(width: u32) -> &'static str {
    match width {
        16 => "5 11",
        32 => "8 24",
        _ => "11 53",
    }
}

/// From bits to SMT-LIB's floats.
fn read(float: Term) -> Term {
    float.terms.apply(format!("(_ to_fp {})", format(float.width())), &[float], Sort::Float)
}

fn write(float: Term, width: u32) -> Term {
    let (terms, nan) = (float.terms, literal(float.terms, Scalar::float(width as u8), f64::NAN));
    terms.apply("fp.isNaN", &[float], Sort::Bool).choose(nan, terms.apply("fp.to_ieee_bv", &[float], Sort::Bits(width)))
}

/// An operation of SMT-LIB's, with its rounding mode: `fp.add RNE`, say.
pub fn compute<'t>(operation: &str, args: &[Term<'t>]) -> Term<'t> {
    let floats: Vec<Term> = args.iter().copied().map(read).collect();
    write(args[0].terms.apply(operation, &floats, Sort::Float), args[0].width())
}

pub fn convert(float: Term, width: u32) -> Term {
    if width >= float.width() {
        return if width == float.width() { float } else { widen(float, width) };
    }
    write(float.terms.apply(format!("(_ to_fp {}) RNE", format(width)), &[read(float)], Sort::Float), width)
}

/// `float` times 2 to a signed power of at most 1024. The product is exact in quadruple precision, and is rounded once.
pub fn scale<'t>(float: Term<'t>, power: Term<'t>) -> Term<'t> {
    let (terms, least) = (float.terms, power.like(-4096));
    let exponent = (power.signed_below(least).choose(least, power) + power.like(16383)).slice(0, 15);
    let factor = terms.apply("fp", &[terms.bits(0, 1), exponent, terms.bits(0, 112)], Sort::Float);
    let wide = terms.apply("(_ to_fp 15 113) RNE", &[read(float)], Sort::Float);
    let product = terms.apply("fp.mul RNE", &[wide, factor], Sort::Float);
    write(terms.apply(format!("(_ to_fp {}) RNE", format(float.width())), &[product], Sort::Float), float.width())
}

pub fn fraction_bits(width: u32) -> u32 {
    Scalar::float(width as u8).encode(f64::INFINITY).trailing_zeros()
}

/// Widening rounds nothing, and guards do much of it. Spelled out, it is a far smaller circuit than the solver's own.
fn widen(float: Term, width: u32) -> Term {
    let (terms, from, to) = (float.terms, scalar(float), Scalar::float(width as u8));
    let (kept, room) = (fraction_bits(float.width()), fraction_bits(width));
    let size = abs(float).resized(width, false);
    // Bit `top` is moved to the foot of the exponent, where it doubles half of the power of two that it stands for.
    let start = |top: u32| literal(terms, to, from.decode(1 << top) / 2.0);
    let placed =
        |count: u32, top: u32| size.slice(0, count).above(terms.bits(0, room - top)).resized(width, false) + start(top);
    let denormal = (0..kept).fold(size.like(0), |lower, top| size.bit(top).choose(placed(top + 1, top), lower));
    let finite = size.below(size.like(1 << kept)).choose(denormal, placed(float.width() - 1, kept));
    let size = is_infinite(float).choose(literal(terms, to, f64::INFINITY), finite);
    is_nan(float).choose(literal(terms, to, f64::NAN), with_sign(float.is_negative(), magnitude(size)))
}

pub fn from_integer(integer: Term, signed: bool, width: u32) -> Term {
    let head = format!("(_ {} {}) RNE", if signed { "to_fp" } else { "to_fp_unsigned" }, format(width));
    write(integer.terms.apply(head, &[integer], Sort::Float), width)
}

/// The whole part of a float, and whether an integer of this width holds it.
pub fn to_integer(float: Term, signed: bool, width: u32) -> [Term; 2] {
    let (terms, scalar) = (float.terms, scalar(float));
    let end = libm::exp2(f64::from(width - u32::from(signed)));
    // The greatest float whose whole part is too small. Beyond the range of a half it is an infinity.
    let nearest = scalar.encode(if signed { -end - 1.0 } else { -1.0 });
    let start = nearest + u64::from(signed && scalar.decode(nearest) == -end);
    let fits = less(float.like(start.into()), float) & less(float, literal(terms, scalar, end));
    let head = format!("(_ fp.to_{}bv {width}) RTZ", if signed { 's' } else { 'u' });
    [terms.apply(head, &[read(float)], Sort::Bits(width)), fits]
}

fn magnitude(float: Term) -> Term {
    float.slice(0, float.width() - 1)
}

fn with_sign<'t>(negative: Term<'t>, magnitude: Term<'t>) -> Term<'t> {
    let terms = magnitude.terms;
    negative.choose(terms.bits(1, 1), terms.bits(0, 1)).above(magnitude)
}

pub fn negate(float: Term) -> Term {
    (!float.slice(float.width() - 1, 1)).above(magnitude(float))
}

pub fn abs(float: Term) -> Term {
    magnitude(float).resized(float.width(), false)
}

fn infinity(float: Term) -> Term {
    literal(float.terms, scalar(float), f64::INFINITY)
}

pub fn is_nan(float: Term) -> Term {
    infinity(float).below(abs(float))
}

pub fn is_infinite(float: Term) -> Term {
    abs(float).equals(infinity(float))
}

pub fn is_zero(float: Term) -> Term {
    magnitude(float).is_zero()
}

/// Every NaN becomes the same one.
pub fn quiet(float: Term) -> Term {
    is_nan(float).choose(literal(float.terms, scalar(float), f64::NAN), float)
}

/// The order of floats that are not NaNs, with −0 before +0.
pub fn precedes<'t>(a: Term<'t>, b: Term<'t>) -> Term<'t> {
    let rank = |float: Term<'t>| float.is_negative().choose(!float, negate(float));
    rank(a).below(rank(b))
}

pub fn less<'t>(a: Term<'t>, b: Term<'t>) -> Term<'t> {
    !(is_nan(a) | is_nan(b) | is_zero(a) & is_zero(b)) & precedes(a, b)
}

pub fn equal<'t>(a: Term<'t>, b: Term<'t>) -> Term<'t> {
    !is_nan(a) & a.equals(b) | is_zero(a) & is_zero(b)
}

/// A function of which nothing is known, but that it does not tell NaNs apart.
pub fn unknown<'t>(function: &'static str, args: &[Term<'t>], width: u32) -> Term<'t> {
    let (terms, args) = (args[0].terms, args.iter().copied().map(quiet).collect::<Vec<_>>());
    quiet(terms.unknown(function, &args, Sort::Bits(width), |_| terms.truth(true)))
}

/// An abstract product or quotient, with axioms for an operand of 1 and for a product with a literal 0.
pub fn abstract_product<'t>(function: &'static str, a: Term<'t>, b: Term<'t>, commutes: bool) -> Term<'t> {
    let (x, y, one) = (abs(a), abs(b), literal(a.terms, scalar(a), 1.0));
    let size = unknown(function, &if commutes { [min(x, y, false), max(x, y, false)] } else { [x, y] }, a.width());
    let size = y.equals(one).choose(x, (x.equals(one) & a.terms.truth(commutes)).choose(y, size));
    let by_zero = (is_infinite(a) | is_infinite(b)).choose(a.like(-1), a.like(0));
    let size = if commutes && [a, b].contains(&a.like(0)) { by_zero } else { size };
    quiet(with_sign(a.is_negative() ^ b.is_negative(), magnitude(is_nan(a).choose(a, is_nan(b).choose(b, size)))))
}

/// A sum in the abstract theory. It has the sign of the larger operand, unless it is zero.
pub fn abstract_sum<'t>(a: Term<'t>, b: Term<'t>) -> Term<'t> {
    let [a, b] = a.sorted(b);
    let is_ascending = abs(a).below(abs(b));
    let (large, small) = (is_ascending.choose(b, a), is_ascending.choose(a, b));
    let opposed = a.is_negative() ^ b.is_negative();
    let size = unknown("sum", &[abs(large), with_sign(opposed, magnitude(small))], a.width());
    let cancels = opposed & abs(a).equals(abs(b));
    let size = cancels.choose(is_infinite(a).choose(a.like(-1), a.like(0)), size);
    let size = (is_zero(small) | is_nan(large)).choose(large, size);
    quiet(with_sign(large.is_negative() & !cancels, magnitude(size)))
}

/// An abstract fused multiply-add. It depends on the sign of the product, not on those of the factors. It is a sum if
/// a factor is a literal 1, and has the magnitude of the product if the addend is a literal 0.
pub fn abstract_fma<'t>(a: Term<'t>, b: Term<'t>, c: Term<'t>) -> Term<'t> {
    let is = |float: Term<'t>, value: f64| float == literal(a.terms, scalar(a), value);
    if is(a, 1.0) || is(b, 1.0) {
        return abstract_sum(if is(a, 1.0) { b } else { a }, c);
    }
    let (small, large) = (min(abs(a), abs(b), false), max(abs(a), abs(b), false));
    let result = unknown("fma", &[with_sign(a.is_negative() ^ b.is_negative(), magnitude(small)), large, c], a.width());
    if is(c, 0.0) || is(c, -0.0) {
        let product = abstract_product("times", a, b, true);
        a.terms.assume(result.equals(product) | is_zero(result) & is_zero(product));
    }
    result
}
