//! Each transfer function is given the facts of a few values, and must admit what `eval` makes of any of them.

use super::real::Format;
use super::*;
use crate::ir::{Kind, Signature};
use crate::semantics::eval::eval;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

const INTEGERS: [Scalar; 4] = [Scalar::int(8), Scalar::int(16), Scalar::I32, Scalar::int(64)];
const OTHERS: [Scalar; 4] = [Scalar::BOOL, Scalar::float(16), Scalar::F32, Scalar::float(64)];
const ROUNDS: usize = 600;

struct Sampler(TestRng);

impl Sampler {
    fn new() -> Sampler {
        Sampler(TestRng::deterministic_rng(RngAlgorithm::XorShift))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn lane(&mut self, ty: Scalar) -> u64 {
        let (bits, small) = (self.0.next_u64(), self.below(9) as u64);
        if ty.is_float() {
            let Format { least_normal, greatest, epsilon } = Format::of(ty);
            let edge = self.pick(&[0.0, 1.0, epsilon, least_normal / 2.0, greatest, f64::INFINITY, f64::NAN]);
            let share = (bits >> 11) as f64 * f64::EPSILON / 2.0;
            let size = self.pick(&[edge, small as f64, share, share, share * 100.0, ty.decode(bits).abs()]);
            return ty.encode(size * self.pick(&[1.0, 1.0, -1.0]));
        }
        let shift = self.below(ty.bits.into());
        self.pick(&[small, small, small.wrapping_neg(), bits, bits >> shift, bits << shift, ty.sign_bit() - 1 + small])
    }

    /// A few values, often close together so that their facts say something.
    fn values(&mut self, shape: Shape) -> Vec<Datum> {
        let (ty, centre, spread) = (shape.scalar, self.lane(shape.scalar), self.below(4));
        let lane = |source: &mut Sampler| match spread {
            0 => centre,
            1 if !ty.is_float() => centre.wrapping_add(source.below(5) as u64),
            2 if !ty.is_float() => centre ^ 1 << source.below(ty.bits.into()),
            _ => source.lane(ty),
        };
        (0..3).map(|_| Datum::new(shape, (0..shape.lanes()).map(|_| lane(self)))).collect()
    }

    /// Operands and a result that suit `op`.
    fn typing(&mut self, op: Op) -> (Vec<Shape>, Shape) {
        let signature = op.signature();
        if let Signature::Fixed(count, operand, result) = signature {
            return (vec![operand; count.into()], result);
        }
        loop {
            let scalars = [self.pick(&INTEGERS), self.pick(&OTHERS), self.pick(&INTEGERS), self.pick(&OTHERS)];
            let main = self.pick(&scalars);
            let mut shape = || {
                let scalar = if self.below(3) > 0 { main } else { self.pick(&scalars) };
                let sizes = [(1, 1), (2, 1), (3, 1), (2, 2), (3, 2)];
                let (rows, columns) = if signature.is_lanewise() { (1, 1) } else { self.pick(&sizes) };
                Shape { scalar, rows, columns: if scalar.is_float() { columns } else { 1 } }
            };
            let args: Vec<Shape> = (0..signature.arity().unwrap_or(2)).map(|_| shape()).collect();
            let result = signature.result(&args).unwrap_or_else(shape);
            if signature.admits(&args, 0, result) {
                return (args, result);
            }
        }
    }
}

fn facts_of(values: &[Datum]) -> Facts {
    values.iter().map(Facts::of_constant).reduce(|all, each| all.join(&each)).unwrap()
}

fn admits_real(range: FloatRange, real: f64) -> bool {
    let is_whole = real == libm::trunc(real);
    if real.is_nan() { !range.number } else { range.lo <= real && real <= range.hi && (is_whole || !range.whole) }
}

fn admits(facts: &Facts, datum: &Datum) -> bool {
    let ty = datum.shape.scalar;
    datum.lanes.iter().enumerate().all(|(index, &lane)| match (datum.undefined >> index & 1 == 1, ty.kind) {
        (true, Kind::Float) => !facts.float.number,
        (true, _) => *facts == Facts::unknown(ty),
        (false, Kind::Float) => admits_real(facts.float, ty.decode(lane)),
        (false, _) => facts.meet(&Facts::of_constant(&Datum::splat(ty.into(), lane))).is_some(),
    })
}

fn flushed(datum: &Datum) -> Datum {
    let ty = datum.shape.scalar;
    let is_tiny = |lane| ty.is_float() && ty.decode(lane).abs() < Format::of(ty).least_normal;
    let lanes = datum.lanes.iter().map(|&lane| if is_tiny(lane) { lane & ty.sign_bit() } else { lane });
    Datum { lanes: lanes.collect(), ..datum.clone() }
}

/// The same floats at 64 bits, where a result is as good as unrounded.
fn widened(datum: &Datum) -> Datum {
    let wide = Scalar::float(64);
    Datum::new(datum.shape.of(wide), datum.floats().map(|real| wide.encode(real)))
}

/// What GPUs may compute: the result, the same with denormals flushed, and the unrounded one.
fn check_outcomes(op: Op, result: Shape, args: &[Datum], facts: &Facts) {
    let run = |result, args: &[Datum]| eval(op, 0, result, &args.iter().collect::<Vec<_>>());
    let Ok(plain) = run(result, args) else {
        return assert_eq!(*facts, Facts::unknown(result.scalar), "{op} of {args:x?} is undefined");
    };
    let mut outcomes = vec![plain];
    let moves = op.is_move() || matches!(op, Op::Select | Op::Transpose | Op::ExtractDyn | Op::InsertDyn);
    if result.scalar.is_float() && !moves {
        outcomes.push(flushed(&outcomes[0]));
        outcomes.extend(run(result, &args.iter().map(flushed).collect::<Vec<_>>()));
        if matches!(op.signature(), Signature::Same(..)) {
            outcomes.extend(run(result.of(Scalar::float(64)), &args.iter().map(widened).collect::<Vec<_>>()));
        }
    }
    for outcome in outcomes {
        assert!(admits(facts, &outcome), "{op} of {args:x?} may be {outcome:x?}, against {facts:?}");
    }
}

#[test]
fn every_op_admits_every_result() {
    let mut source = Sampler::new();
    for op in Op::numeric() {
        for _ in 0..ROUNDS {
            let (shapes, result) = source.typing(op);
            let values: Vec<Vec<Datum>> = shapes.iter().map(|&shape| source.values(shape)).collect();
            let facts: Vec<Facts> = values.iter().map(|values| facts_of(values)).collect();
            let mut identities: Vec<usize> = (0..shapes.len()).collect();
            if shapes.get(1) == Some(&shapes[0]) && source.below(8) == 0 {
                identities[1] = 0;
            }
            let known = |&identity: &usize| Known { shape: shapes[identity], facts: &facts[identity], identity };
            let claimed = transfer(op, result, &identities.iter().map(known).collect::<Vec<_>>());
            assert_eq!(claimed.meet(&Facts::unknown(result.scalar)), Some(claimed), "{op} of {facts:?}");
            if (Facts { hints: Default::default(), ..claimed }) == Facts::unknown(result.scalar) {
                continue;
            }
            for _ in 0..6 {
                let chosen: Vec<&Datum> = values.iter().map(|values| &values[source.below(3)]).collect();
                let args: Vec<Datum> = identities.iter().map(|&identity| chosen[identity].clone()).collect();
                check_outcomes(op, result, &args, &claimed);
            }
        }
    }
}

fn apply(op: Op, from: Scalar, to: Scalar, args: &[Facts]) -> Facts {
    let known = |(identity, facts)| Known { shape: from.into(), facts, identity };
    transfer(op, to.into(), &args.iter().enumerate().map(known).collect::<Vec<_>>())
}

fn word(op: Op, args: &[Facts]) -> Facts {
    apply(op, Scalar::I32, Scalar::I32, args)
}

fn int(value: i32) -> Facts {
    Facts::of_constant(&Datum::splat(Scalar::I32.into(), value as u64))
}

fn real(op: Op, args: &[(f64, f64)]) -> (f64, f64) {
    let known =
        |&(lo, hi)| Facts { float: FloatRange { lo, hi, whole: false, number: true }, ..Facts::unknown(Scalar::F32) };
    let range = apply(op, Scalar::F32, Scalar::F32, &args.iter().map(known).collect::<Vec<_>>()).float;
    (range.lo, range.hi)
}

#[test]
fn bits_and_intervals_narrow_each_other() {
    let any = Facts::unknown(Scalar::I32);
    let digit = word(Op::UMod, &[any, int(10)]);
    assert_eq!((digit.unsigned, digit.signed, digit.zeros), ((0, 9), (0, 9), 0xffff_fff0));
    let offset = word(Op::IAdd, &[word(Op::IMul, &[digit, int(12)]), int(1)]);
    assert_eq!((offset.unsigned, offset.zeros & 3, offset.ones), ((1, 109), 2, 1));
    assert_eq!(word(Op::ISub, &[digit, int(5)]).signed, (-5, 4));
    assert_eq!(word(Op::SShr, &[any, int(24)]).signed, (-128, 127));
    assert_eq!(word(Op::Popcount, &[any]).zeros, 0xffff_ffc0);
    assert_eq!(apply(Op::ULt, Scalar::I32, Scalar::BOOL, &[digit, int(10)]).only_value(Scalar::BOOL), Some(1));
    assert_eq!(apply(Op::ULt, Scalar::I32, Scalar::BOOL, &[digit, int(9)]).only_value(Scalar::BOOL), None);
}

#[test]
fn integers_learn_nothing_from_floats() {
    let one = Facts::of_constant(&Datum::splat(Scalar::F32.into(), 0x3f80_0000));
    assert_eq!(apply(Op::FToU, Scalar::F32, Scalar::I32, &[one]), Facts::unknown(Scalar::I32));
    assert_eq!(apply(Op::Bitcast, Scalar::F32, Scalar::I32, &[one]), Facts::unknown(Scalar::I32));
    assert_eq!(apply(Op::FLt, Scalar::F32, Scalar::BOOL, &[one, one]), Facts::unknown(Scalar::BOOL));
}

#[test]
fn exact_float_bounds_stay_and_others_allow_for_error() {
    let (unit, one, step) = ((0.0, 1.0), (1.0, 1.0), f64::from(f32::EPSILON));
    assert_eq!([real(Op::FMul, &[unit, unit]), real(Op::FSub, &[one, unit])], [unit, unit]);
    assert_eq!(real(Op::FAdd, &[one, (1e-30, 1e-30)]), (1.0, 1.0 + step));
    let (lo, hi) = real(Op::FDiv, &[one, (1.0, 2.0)]);
    assert!((0.49..=0.5 - 1.25 * step).contains(&lo) && (1.0 + 2.5 * step..1.01).contains(&hi), "{lo} to {hi}");
    assert!(real(Op::Sin, &[(-3.0, 3.0)]).1 >= 1.0 + 1.0 / 2048.0);
    assert!(real(Op::Exp2, &[(0.0, 10.0)]).1 >= 1024.0 * (1.0 + 23.0 * step));
    assert_eq!(real(Op::Sqrt, &[(-4.0, 1.0)]), (0.0, f64::INFINITY));
}
