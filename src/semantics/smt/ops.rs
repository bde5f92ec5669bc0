//! Encodes each numeric op in SMT-LIB, on whole values.

use super::float::{self, Float};
use super::term::{Sort, Term, Terms};
use super::{integer, packing};
use crate::ir::{Kind, Op, Scalar, Shape, Signature};

/// How arithmetic is encoded. A proof in any theory but `Real` holds in IEEE 754.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Theory {
    /// Products, quotients and float sums are uninterpreted functions with a few axioms.
    Abstract,
    /// Bit for bit, with shifts and remainders written as products.
    Polynomial,
    /// Bit for bit, with one bit of the result traced back through the shifts. For integers only.
    Bitwise,
    /// Bit for bit.
    Exact,
    /// Floats are real numbers.
    Real,
}

impl Theory {
    pub fn sort(self, scalar: Scalar) -> Sort {
        match scalar.kind {
            Kind::Bool => Sort::Bool,
            Kind::Float if self == Theory::Real => Sort::Real,
            _ => Sort::Bits(scalar.bits.into()),
        }
    }
}

/// One lane of a result.
#[derive(Clone, Copy)]
pub struct Outcome<'t> {
    pub value: Term<'t>,
    pub undefined: Term<'t>,
    /// Whether computing it is undefined behaviour.
    pub traps: Term<'t>,
    /// Over the reals, whether it is undefined where IEEE 754 has a NaN, and where it has an infinity.
    pub poles: [Term<'t>; 2],
}

impl<'t> Outcome<'t> {
    pub fn of(value: Term<'t>) -> Self {
        let never = value.terms.truth(false);
        Outcome { value, undefined: never, traps: never, poles: [never; 2] }
    }

    pub fn undefined_if(self, condition: Term<'t>) -> Self {
        Outcome { undefined: self.undefined | condition, ..self }
    }

    pub fn trapping_if(self, condition: Term<'t>) -> Self {
        Outcome { traps: self.traps | condition, ..self }
    }

    pub fn at_pole(self, nan: Term<'t>, infinite: Term<'t>) -> Self {
        Outcome { poles: [nan, infinite], ..self.undefined_if(nan | infinite) }
    }

    /// This lane if `condition` holds, else `other`.
    fn or_else(self, condition: Term<'t>, other: Self) -> Self {
        let undefined = condition.choose(self.undefined, other.undefined);
        Outcome::of(condition.choose(self.value, other.value)).undefined_if(undefined)
    }
}

#[derive(Clone)]
pub struct Value<'t> {
    pub shape: Shape,
    pub lanes: Vec<Outcome<'t>>,
    /// Whether computing it, or anything that it is computed from, is undefined behaviour.
    pub traps: Term<'t>,
}

impl<'t> Value<'t> {
    pub fn new(shape: Shape, lanes: impl IntoIterator<Item = Term<'t>>) -> Self {
        let lanes: Vec<_> = lanes.into_iter().map(Outcome::of).collect();
        Value { shape, traps: lanes[0].traps, lanes }
    }

    /// A scalar has the same value in every lane.
    pub fn lane(&self, index: usize) -> Outcome<'t> {
        let lane = self.lanes[index % self.lanes.len()];
        Outcome::of(lane.value).undefined_if(lane.undefined)
    }

    pub fn has_undefined(&self) -> Term<'t> {
        self.traps.terms.any(self.lanes.iter().map(|lane| lane.undefined))
    }
}

#[derive(Clone, Copy)]
pub struct Encoder<'t> {
    pub terms: &'t Terms,
    pub theory: Theory,
    /// Where SPIR-V allows two results, encode the one that `eval` does not give.
    pub contrary: bool,
}

impl<'t> Encoder<'t> {
    pub fn float(self, term: Term<'t>) -> Float<'t> {
        Float { term, theory: self.theory }
    }

    /// The result of a well-typed numeric op. `part` says, for each part of a composite, whether it is the one that
    /// an `extract` takes.
    pub fn encode(self, op: Op, part: &dyn Fn(usize) -> Term<'t>, shape: Shape, args: &[&Value<'t>]) -> Value<'t> {
        let each = |lane: &dyn Fn(usize) -> Outcome<'t>| (0..shape.lanes()).map(lane).collect::<Vec<_>>();
        let pick = |count: usize, is_taken: &dyn Fn(usize) -> Term<'t>, lane: &dyn Fn(usize) -> Outcome<'t>| {
            (1..count).fold(lane(0), |others, index| lane(index).or_else(is_taken(index), others))
        };
        let is_at =
            |index: &Value<'t>, place: usize| index.lane(0).value.equals(index.lane(0).value.like(place as i128));
        let is_astray = |index: &Value<'t>| {
            index.has_undefined() | !self.terms.any((0..args[0].lanes.len()).map(|place| is_at(index, place)))
        };
        let (rows, columns) = (usize::from(shape.rows), usize::from(shape.columns));
        let lanes = match op {
            Op::Select => each(&|index| {
                let [condition, then, otherwise] = [0, 1, 2].map(|position| args[position].lane(index));
                then.or_else(condition.value, otherwise).undefined_if(condition.undefined)
            }),
            _ if op.signature().is_lanewise() => each(&|index| self.lanewise(op, shape.scalar, args, index)),
            Op::Splat => each(&|_| args[0].lane(0)),
            Op::Construct => each(&|index| args[index / args[0].lanes.len()].lane(index)),
            Op::Extract => {
                let count = args[0].shape.parts().1.into();
                each(&|index| pick(count, part, &|place| args[0].lane(place * shape.lanes() + index)))
            }
            Op::Insert => {
                each(&|index| args[1].lane(index).or_else(part(index / args[1].lanes.len()), args[0].lane(index)))
            }
            Op::Ldexp => each(&|index| {
                let (x, power) = (args[0].lane(index), args[1].lane(index));
                float::ldexp(self.float(x.value), power.value).undefined_if(x.undefined | power.undefined)
            }),
            _ if matches!(op.signature(), Signature::Fixed(..)) => {
                let operands: Vec<Term> = args.iter().flat_map(|arg| &arg.lanes).map(|lane| lane.value).collect();
                let inherited = self.terms.any(args.iter().map(|arg| arg.has_undefined()));
                each(&|index| Outcome::of(packing::encode(self, op, &operands, index)).undefined_if(inherited))
            }
            Op::ExtractDyn => {
                let lane = pick(args[0].lanes.len(), &|place| is_at(args[1], place), &|place| args[0].lane(place));
                vec![lane.trapping_if(is_astray(args[1]))]
            }
            Op::InsertDyn => each(&|index| {
                args[1].lane(0).or_else(is_at(args[2], index), args[0].lane(index)).trapping_if(is_astray(args[2]))
            }),
            Op::Transpose => each(&|index| args[0].lane(index % rows * columns + index / rows)),
            Op::Bitcast => each(&|index| self.reinterpret(args[0], shape.scalar, index)),
            _ => {
                let inherited = self.terms.any(args.iter().map(|arg| arg.has_undefined()));
                let (lanes, undefined) = self.on_whole_vectors(op, shape, args);
                lanes.into_iter().map(|lane| Outcome::of(lane).undefined_if(undefined | inherited)).collect()
            }
        };
        let traps = args.iter().map(|arg| arg.traps).chain(lanes.iter().map(|lane| lane.traps));
        Value { shape, traps: self.terms.any(traps), lanes }
    }

    fn lanewise(self, op: Op, result: Scalar, args: &[&Value<'t>], index: usize) -> Outcome<'t> {
        let lanes: Vec<Outcome> = args.iter().map(|arg| arg.lane(index)).collect();
        let values: Vec<Term> = lanes.iter().map(|lane| lane.value).collect();
        let from = args[0].shape.scalar;
        let outcome = match op.signature() {
            Signature::Convert(..) if from.is_float() || result.is_float() => {
                float::convert(self.theory, op, result, values[0])
            }
            _ if from.is_float() => {
                float::encode(op, &values.iter().map(|&value| self.float(value)).collect::<Vec<_>>(), self.contrary)
            }
            Signature::Compare(_) => integer::encode(self.theory, op, from.bits.into(), &values),
            _ => integer::encode(self.theory, op, result.bits.into(), &values),
        };
        let inherited = self.terms.any(lanes.iter().map(|lane| lane.undefined));
        let own = Outcome {
            traps: outcome.traps & !inherited,
            poles: outcome.poles.map(|pole| pole & !inherited),
            ..outcome
        };
        let own = own.undefined_if(inherited);
        if op.is_division() { own.trapping_if(lanes[1].undefined | values[1].is_zero()) } else { own }
    }

    /// Over the reals, the bits of a float are an unknown function of it, and the other way round.
    fn reinterpret(self, from: &Value<'t>, to: Scalar, index: usize) -> Outcome<'t> {
        let (from_bits, to_bits) = (u32::from(from.shape.scalar.bits), u32::from(to.bits));
        let recast = |term: Term<'t>, sort| match term.sort == sort {
            true => term,
            false => self.terms.unknown("recast", &[term], sort, |_| self.terms.truth(true)),
        };
        let start = index as u32 * to_bits;
        let parts: Vec<_> =
            (start / from_bits..(start + to_bits).div_ceil(from_bits)).map(|at| from.lane(at as usize)).collect();
        let bits =
            parts.iter().map(|part| recast(part.value, Sort::Bits(from_bits))).reduce(|low, high| high.above(low));
        let bits = bits.expect("a lane has bits").slice(start % from_bits, to_bits);
        Outcome::of(recast(bits, self.theory.sort(to)))
            .undefined_if(self.terms.any(parts.iter().map(|it| it.undefined)))
    }

    /// The lanes of the result, and whether they are undefined.
    fn on_whole_vectors(self, op: Op, shape: Shape, args: &[&Value<'t>]) -> (Vec<Term<'t>>, Term<'t>) {
        let never = self.terms.truth(false);
        let operand = |position: usize| args[position.min(args.len() - 1)].lanes.iter().map(|lane| lane.value);
        if matches!(op, Op::Any | Op::All) {
            return (vec![if op == Op::Any { self.terms.any(operand(0)) } else { self.terms.all(operand(0)) }], never);
        }
        let [a, b, c] = [0, 1, 2].map(|position| operand(position).map(|lane| self.float(lane)).collect::<Vec<_>>());
        let sum = |count: usize, term: &dyn Fn(usize) -> Float<'t>| (1..count).fold(term(0), |sum, at| sum + term(at));
        let dot = |a: &[Float<'t>], b: &[Float<'t>]| sum(a.len(), &|at| a[at] * b[at]);
        let length = |a: &[Float<'t>]| if let [only] = a { only.abs().quiet() } else { dot(a, a).sqrt() };
        let (rows, zero, one) = (usize::from(shape.rows), a[0].like(0.0), a[0].like(1.0));
        let lane = |at: usize| match op {
            Op::Dot => dot(&a, &b),
            Op::Length => length(&a),
            Op::Distance => length(&a.iter().zip(&b).map(|(&a, &b)| a - b).collect::<Vec<_>>()),
            Op::Normalize => a[at] / length(&a),
            Op::Cross => a[(at + 1) % 3] * b[(at + 2) % 3] - b[(at + 1) % 3] * a[(at + 2) % 3],
            Op::Reflect => a[at] - a[0].like(2.0) * dot(&b, &a) * b[at],
            Op::Refract => {
                let (cosine, ratio) = (dot(&b, &a), c[0]);
                let k = one - ratio * ratio * (one - cosine * cosine);
                zero.or_else(k.less(zero), ratio * a[at] - (ratio * cosine + k.sqrt()) * b[at])
            }
            Op::FaceForward => a[at].or_else(dot(&c, &b).less(zero), -a[at]).quiet(),
            Op::MatVec | Op::MatMul => {
                let inner = usize::from(args[0].shape.columns);
                sum(inner, &|k| a[k * rows + at % rows] * b[at / rows * inner + k])
            }
            Op::VecMat => dot(&a, &b[at * a.len()..][..a.len()]),
            Op::MatScale => a[at] * b[0],
            Op::Outer => a[at % rows] * b[at / rows],
            Op::Determinant => determinant(&a, usize::from(args[0].shape.rows)),
            _ => unreachable!("{op} is not an op on whole vectors"),
        };
        let undefined = if op == Op::Normalize { length(&a).is_zero() } else { never };
        ((0..shape.lanes()).map(|at| lane(at).term).collect(), undefined)
    }
}

/// Laplace's expansion along the first column.
fn determinant<'t>(matrix: &[Float<'t>], size: usize) -> Float<'t> {
    let term = |row: usize| {
        let minor: Vec<_> = (size..size * size).filter(|at| at % size != row).map(|at| matrix[at]).collect();
        let minor = determinant(&minor, size - 1);
        matrix[row] * if row % 2 == 1 { -minor } else { minor }
    };
    if size == 1 { matrix[0] } else { (1..size).fold(term(0), |sum, row| sum + term(row)) }
}
