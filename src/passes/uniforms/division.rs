//! Unsigned division by a uniform, as a multiplication.
//!
//! This is figure 4.1 of Granlund and Montgomery, "Division by Invariant Integers using Multiplication" (1994). The
//! evaluator finds a multiplier `m` and two shifts. With `t` the high word of `n * m`, the quotient is
//! `(t + ((n - t) >> first)) >> second`, for every `n` and every divisor but 0.

use super::program::Id;
use super::translate::Translator;
use crate::ir::{Builder, InstData, Op, Operand, Raw, TypeKind, Value, spv};
use crate::semantics::geometry::LaneBuilder;

/// The ops that take the place of the division, with a product for the high word.
pub const OPS: [Op; 5] = [Op::IMul, Op::ISub, Op::UShr, Op::IAdd, Op::UShr];

/// The multiplier and the two shifts for `divisor`.
pub fn constants(to: &mut Translator, divisor: Id) -> [Id; 3] {
    let divisor = to.with_word(Op::UMax, divisor, 1);
    let below = to.with_word(Op::ISub, divisor, 1);
    let first = to.with_word(Op::UMin, below, 1);
    let odd = to.with_word(Op::Or, below, 1);
    let second = to.same(Op::FindUMsb, &[odd]);
    // The least power of two that is not below the divisor. It wraps to 0 at the top, which the difference undoes.
    let base = to.with_word(Op::IAdd, first, 1);
    let power = to.same(Op::Shl, &[base, second]);
    let excess = to.same(Op::ISub, &[power, divisor]);
    let fraction = fraction(to, excess, divisor);
    [to.with_word(Op::IAdd, fraction, 1), first, second]
}

/// `2³² * numerator / divisor` for a numerator below the divisor, by long division with 16-bit digits.
fn fraction(to: &mut Translator, numerator: Id, divisor: Id) -> Id {
    let top = to.same(Op::FindUMsb, &[divisor]);
    let spare = to.with_word(Op::Xor, top, 31);
    let [mut rest, divisor] = [numerator, divisor].map(|value| to.same(Op::Shl, &[value, spare]));
    let (high, low) = (to.with_word(Op::UShr, divisor, 16), to.with_word(Op::And, divisor, 0xffff));
    let greatest = to.word(0xffff);
    let [upper, lower] = [(); 2].map(|()| {
        // An estimate from the divisor's high digit is at most two too large.
        let (mut digit, mut left) = (to.same(Op::UDiv, &[rest, high]), to.same(Op::UMod, &[rest, high]));
        for _ in 0..2 {
            let (owed, held) = (to.same(Op::IMul, &[digit, low]), to.with_word(Op::Shl, left, 16));
            let signs = [to.compare(Op::ULt, greatest, digit), to.compare(Op::ULt, held, owed)];
            let tests = [to.same(Op::Or, &signs), to.compare(Op::ULe, left, greatest)];
            let is_too_large = to.same(Op::And, &tests);
            let (less, more) = (to.with_word(Op::ISub, digit, 1), to.same(Op::IAdd, &[left, high]));
            digit = to.same(Op::Select, &[is_too_large, less, digit]);
            left = to.same(Op::Select, &[is_too_large, more, left]);
        }
        let terms = [to.with_word(Op::Shl, rest, 16), to.same(Op::IMul, &[digit, divisor])];
        rest = to.same(Op::ISub, &terms);
        digit
    });
    let upper = to.with_word(Op::Shl, upper, 16);
    to.same(Op::Or, &[upper, lower])
}

/// What `division`, a `udiv` or a `umod`, gives, from the shader's copies of [`constants`].
pub fn divide(builder: &mut Builder, division: &InstData, [multiplier, first, second]: [Value; 3]) -> Value {
    let (ty, dividend) = (builder.type_of(multiplier), division.args[0]);
    let pair = builder.decls.intern_type(TypeKind::Struct { members: vec![ty; 2] });
    let template = builder.decls.intern_template(Raw::new(spv::Op::UMulExtended, [Operand::Arg, Operand::Arg]));
    let dividend = super::cast(builder, dividend, ty);
    let product = builder.push(InstData::new(Op::Raw, pair, [dividend, multiplier]).with_imm(template.as_u32()));
    let high = builder.extract(product, 1);
    let gap = builder.op(Op::ISub, ty, &[dividend, high]);
    let half = builder.op(Op::UShr, ty, &[gap, first]);
    let sum = builder.op(Op::IAdd, ty, &[half, high]);
    let mut result = builder.op(Op::UShr, ty, &[sum, second]);
    if division.op == Op::UMod {
        let multiple = builder.op(Op::IMul, ty, &[result, division.args[1]]);
        result = builder.op(Op::ISub, ty, &[dividend, multiple]);
    }
    super::cast(builder, result, division.ty)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Scalar;
    use crate::passes::uniforms::Source;
    use crate::semantics::interp::mix;

    #[test]
    fn the_constants_divide_exactly() {
        let mut to = Translator::default();
        let divisor = to.input(Source { binding: None, name: None, size: 4 }, 0, Scalar::I32);
        let constants = constants(&mut to, divisor).map(Some);
        let program = to.program.filling(&constants);
        let near_powers = (0..32).flat_map(|bit| [-1, 0, 1].map(|by| (1u32 << bit).wrapping_add_signed(by)));
        let random = (0..20_000).map(|seed| mix(seed, 1) as u32 >> (seed % 32));
        for divisor in near_powers.chain(random).chain([u32::MAX, 0x8000_ffff]).filter(|&divisor| divisor != 0) {
            let block = program.run(&[&divisor.to_le_bytes()]);
            let [multiplier, first, second] = [0, 1, 2].map(|at| u32::from_le_bytes(block.as_chunks().0[at]));
            let last = u32::MAX / divisor * divisor;
            for dividend in [0, divisor - 1, divisor, last - 1, last, u32::MAX, mix(divisor.into(), 2) as u32] {
                let high = ((u64::from(dividend) * u64::from(multiplier)) >> 32) as u32;
                assert_eq!(
                    (high + ((dividend - high) >> first)) >> second,
                    dividend / divisor,
                    "{dividend} / {divisor}"
                );
            }
        }
    }
}
