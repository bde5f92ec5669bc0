//! The ops on several numbers that are packed into one word, in SMT-LIB.

use super::float;
use super::ops::{Encoder, Theory};
use super::term::{Sort, Term};
use crate::ir::{Op, Scalar};

/// Lane `index` of the result. `operands` are the lanes of all operands.
pub fn encode<'t>(encoder: Encoder<'t>, op: Op, operands: &[Term<'t>], index: usize) -> Term<'t> {
    use Op::*;
    let Encoder { terms, theory, .. } = encoder;
    let width = if matches!(op, PackUnorm4x8 | PackSnorm4x8 | UnpackUnorm4x8 | UnpackSnorm4x8) { 8 } else { 16 };
    let is_signed = matches!(op, PackSnorm4x8 | PackSnorm2x16 | UnpackSnorm4x8 | UnpackSnorm2x16);
    let (scale, least) = if is_signed { ((1 << (width - 1)) - 1, -1.0) } else { ((1 << width) - 1, 0.0) };
    let convert = |op, to, from| float::convert(theory, op, to, from).value;
    let apply = |op, args: &[float::Float<'t>]| encoder.float(float::encode(op, args, false).value);
    // Over the reals, the bits of a half are an unknown function of it, and the other way round.
    let recast = |term: Term<'t>, sort| match theory {
        Theory::Real => terms.unknown("recast", &[term], sort, |_| terms.truth(true)),
        _ => term,
    };
    let pack = |narrow: &dyn Fn(Term<'t>) -> Term<'t>| {
        operands.iter().map(|&lane| narrow(lane)).reduce(|low, high| high.above(low)).expect("a vector has lanes")
    };
    let field = || operands[0].slice(index as u32 * width, width);
    match op {
        PackHalf2x16 => pack(&|lane| recast(convert(FConvert, Scalar::float(16), lane), Sort::Bits(16))),
        UnpackHalf2x16 => convert(FConvert, Scalar::F32, recast(field(), Sort::Real)),
        PackUnorm2x16 | PackSnorm2x16 | PackUnorm4x8 | PackSnorm4x8 => pack(&|lane| {
            let x = encoder.float(lane);
            let scaled = apply(NClamp, &[x, x.like(least), x.like(1.0)]) * x.like(f64::from(scale));
            convert(FToS, Scalar::I32, scaled.rounded("RNE").term).slice(0, width)
        }),
        SDot | UDot | SUDot => {
            let byte = |operand: usize, at: u32, signed| operands[operand].slice(8 * at, 8).resized(32, signed);
            (0..4)
                .map(|at| byte(0, at, op != UDot) * byte(1, at, op == SDot))
                .fold(terms.bits(0, 32), |sum, it| sum + it)
        }
        _ => {
            let whole = encoder.float(convert(
                if is_signed { SToF } else { UToF },
                Scalar::F32,
                field().resized(32, is_signed),
            ));
            let quotient = whole / whole.like(f64::from(scale));
            if is_signed { apply(NMax, &[quotient, whole.like(least)]).term } else { quotient.term }
        }
    }
}
