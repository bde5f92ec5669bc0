//! One bit of a term, at a place that the solver chooses.
//!
//! A shift by an unknown amount is a large circuit, and two in a row are too hard for the solver at 64 bits. Tracing
//! one bit back through them needs only small additions of bit positions.

use super::term::{Sort, Term};

/// Enough for the sum of two places in the widest term, which has 128 bits.
const PLACE_BITS: u32 = 8;
/// How many operands a bit is followed into, in all.
const MAX_STEPS: u32 = 200;

/// Bit `place` of `term`.
pub fn bit_at<'t>(term: Term<'t>, place: Term<'t>) -> Term<'t> {
    trace(term, place.resized(PLACE_BITS, false), &mut 0)
}

/// The result is unconstrained if the place is outside the term.
fn trace<'t>(term: Term<'t>, place: Term<'t>, steps: &mut u32) -> Term<'t> {
    let (head, args) = term.parts();
    let words: Vec<&str> = head.trim_matches(['(', ')']).split(' ').collect();
    let width = |of: Term| place.like(of.width().into());
    let is_small = |by: Term<'t>| by.below(by.like(term.width().into()));
    let amount = || args[1].resized(PLACE_BITS, false);
    *steps += 1;
    let is_spent = *steps > MAX_STEPS || args.iter().any(|arg| matches!(arg.sort, Sort::Bits(129..)));
    let mut operand = |position: usize, place| trace(args[position], place, steps);
    match words[..] {
        _ if is_spent || term.width() < PLACE_BITS => read(term, place),
        ["bvnot"] => !operand(0, place),
        ["bvand"] => operand(0, place) & operand(1, place),
        ["bvor"] => operand(0, place) | operand(1, place),
        ["bvxor"] => operand(0, place) ^ operand(1, place),
        ["ite"] => args[0].choose(operand(1, place), operand(2, place)),
        ["bvshl"] => is_small(args[1]) & amount().at_most(place) & operand(0, place - amount()),
        ["bvlshr"] => is_small(args[1]) & (place + amount()).below(width(term)) & operand(0, place + amount()),
        ["bvashr"] => {
            let is_inside = is_small(args[1]) & (place + amount()).below(width(term));
            is_inside.choose(operand(0, place + amount()), operand(0, width(term) - place.like(1)))
        }
        ["_", "extract", _, "0"] => operand(0, place),
        ["_", "zero_extend", _] => place.below(width(args[0])) & operand(0, place),
        ["_", "sign_extend", _] => place.below(width(args[0])).choose(operand(0, place), args[0].is_negative()),
        _ => read(term, place),
    }
}

/// Reads a bit, and adds the axiom that equal places hold equal bits. The solver is slow to derive that itself.
fn read<'t>(term: Term<'t>, place: Term<'t>) -> Term<'t> {
    let wide = term.resized(term.width().max(PLACE_BITS), false);
    let bit = (wide >> place.resized(wide.width(), false)).bit(0);
    let mut others = term.terms.calls("bit");
    others.retain(|other| other.args[0] == term);
    term.terms.call("bit", &[term, place], Sort::Bool, |result| {
        let agree = others.iter().map(|other| other.args[1].equals(place).implies(other.result.equals(result)));
        term.terms.all(agree) & result.equals(bit)
    })
}
