//! The ops on whole vectors and matrices, lane by lane. The formulas and their order are those of `eval`.

use crate::ir::{Op, Shape};
use smallvec::SmallVec;

/// The scalars of a value. Those of a matrix go column by column.
pub type Lanes<L> = SmallVec<[L; 4]>;

/// Whatever builds scalar code: the back end, or the cost estimate.
pub trait LaneBuilder {
    type Lane: Copy;

    /// An op whose result has the type of its last operand.
    fn same(&mut self, op: Op, args: &[Self::Lane]) -> Self::Lane;
    fn compare(&mut self, op: Op, a: Self::Lane, b: Self::Lane) -> Self::Lane;
    /// A constant with the type of `like`.
    fn number(&mut self, like: Self::Lane, value: u8) -> Self::Lane;
}

/// The lanes of the result of an op that is not lanewise. `first` is the shape of the first operand.
pub fn expand<B: LaneBuilder>(
    w: &mut B,
    op: Op,
    first: Shape,
    result: Shape,
    args: &[Lanes<B::Lane>],
) -> Lanes<B::Lane> {
    let (a, b, c) = (&args[0], args.get(1).unwrap_or(&args[0]), &args[args.len() - 1]);
    let (rows, count) = (usize::from(result.rows), result.lanes());
    let one = |value| [value].into_iter().collect();
    match op {
        Op::Any | Op::All => one(w.reduce(if op == Op::Any { Op::Or } else { Op::And }, a)),
        Op::Dot => one(w.dot(a, b)),
        Op::Length => one(w.length(a)),
        Op::Distance => {
            let difference = w.each(Op::FSub, a, b);
            one(w.length(&difference))
        }
        Op::Normalize => {
            let length = w.length(a);
            w.each(Op::FDiv, a, &[length])
        }
        Op::Cross => {
            let turn = |v: &[B::Lane], by: usize| [0, 1, 2].map(|lane| v[(lane + by) % 3]);
            let (left, right) =
                (w.each(Op::FMul, &turn(a, 1), &turn(b, 2)), w.each(Op::FMul, &turn(b, 1), &turn(a, 2)));
            w.each(Op::FSub, &left, &right)
        }
        Op::Reflect => {
            let (two, cosine) = (w.number(a[0], 2), w.dot(b, a));
            let twice = w.same(Op::FMul, &[two, cosine]);
            let along = w.each(Op::FMul, b, &[twice]);
            w.each(Op::FSub, a, &along)
        }
        Op::Refract => w.refract(a, b, c[0]),
        Op::FaceForward => {
            let (zero, cosine) = (w.number(a[0], 0), w.dot(c, b));
            let faces = w.compare(Op::FLt, cosine, zero);
            let lane = |&lane: &B::Lane| {
                let negated = w.same(Op::FNeg, &[lane]);
                w.same(Op::Select, &[faces, lane, negated])
            };
            a.iter().map(lane).collect()
        }
        Op::MatVec | Op::MatMul => {
            let inner = usize::from(first.columns);
            let row = |lane: usize| a.iter().copied().skip(lane % rows).step_by(rows).collect::<Lanes<_>>();
            (0..count).map(|lane| w.dot(&row(lane), &b[lane / rows * inner..][..inner])).collect()
        }
        Op::VecMat => b.chunks(a.len()).map(|column| w.dot(a, column)).collect(),
        Op::MatScale => w.each(Op::FMul, a, b),
        Op::Outer => b.iter().flat_map(|&factor| w.each(Op::FMul, a, &[factor])).collect(),
        Op::Transpose => (0..count).map(|lane| a[lane % rows * usize::from(result.columns) + lane / rows]).collect(),
        Op::ExtractDyn => one((1..a.len()).fold(a[0], |rest, lane| w.if_at(c[0], lane, a[lane], rest))),
        Op::InsertDyn => (0..count).map(|lane| w.if_at(c[0], lane, b[0], a[lane])).collect(),
        _ => unreachable!("{op} is not an op on whole vectors"),
    }
}

impl<B: LaneBuilder> Formulas for B {}

trait Formulas: LaneBuilder {
    /// `op` on each lane of `a` and that of `b`, where one lane stands for all.
    fn each(&mut self, op: Op, a: &[Self::Lane], b: &[Self::Lane]) -> Lanes<Self::Lane> {
        a.iter().zip(b.iter().cycle()).map(|(&a, &b)| self.same(op, &[a, b])).collect()
    }

    fn reduce(&mut self, op: Op, lanes: &[Self::Lane]) -> Self::Lane {
        lanes[1..].iter().fold(lanes[0], |so_far, &lane| self.same(op, &[so_far, lane]))
    }

    fn dot(&mut self, a: &[Self::Lane], b: &[Self::Lane]) -> Self::Lane {
        let first = self.same(Op::FMul, &[a[0], b[0]]);
        a.iter().zip(b).skip(1).fold(first, |sum, (&a, &b)| {
            let product = self.same(Op::FMul, &[a, b]);
            self.same(Op::FAdd, &[sum, product])
        })
    }

    fn length(&mut self, a: &[Self::Lane]) -> Self::Lane {
        if a.len() == 1 {
            return self.same(Op::FAbs, a);
        }
        let square = self.dot(a, a);
        self.same(Op::Sqrt, &[square])
    }

    fn refract(&mut self, incident: &[Self::Lane], normal: &[Self::Lane], ratio: Self::Lane) -> Lanes<Self::Lane> {
        let (zero, one, cosine) = (self.number(ratio, 0), self.number(ratio, 1), self.dot(normal, incident));
        let squares = self.each(Op::FMul, &[ratio, cosine], &[ratio, cosine]);
        let sine_squared = self.same(Op::FSub, &[one, squares[1]]);
        let refracted = self.same(Op::FMul, &[squares[0], sine_squared]);
        let k = self.same(Op::FSub, &[one, refracted]);
        let terms = [self.same(Op::FMul, &[ratio, cosine]), self.same(Op::Sqrt, &[k])];
        let bend = self.same(Op::FAdd, &terms);
        let (straight, along) = (self.each(Op::FMul, incident, &[ratio]), self.each(Op::FMul, normal, &[bend]));
        let (lanes, is_reflected) = (self.each(Op::FSub, &straight, &along), self.compare(Op::FLt, k, zero));
        lanes.into_iter().map(|lane| self.same(Op::Select, &[is_reflected, zero, lane])).collect()
    }

    /// `yes` if `index` is `lane`.
    fn if_at(&mut self, index: Self::Lane, lane: usize, yes: Self::Lane, no: Self::Lane) -> Self::Lane {
        let lane = self.number(index, lane as u8);
        let is_there = self.compare(Op::IEq, index, lane);
        self.same(Op::Select, &[is_there, yes, no])
    }
}
