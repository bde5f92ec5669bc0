//! Expands vector and matrix ops into scalar ones. The formulas and their order of operations match `semantics::eval`.

use super::Writer;
use super::scalarize::Lanes;
use crate::ir::{Op, Scalar, Shape, Value};

/// `first` is the shape of the first operand.
pub(super) fn expand(w: &mut Writer, op: Op, first: Shape, result: Shape, args: &[Lanes]) -> Lanes {
    let (a, b, c) = (&args[0], args.get(1).unwrap_or(&args[0]), &args[args.len() - 1]);
    let (rows, count) = (usize::from(result.rows), result.lanes());
    let one = |value: Value| [value].into_iter().collect();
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
            let turn = |v: &Lanes, by: usize| [0, 1, 2].map(|lane| v[(lane + by) % 3]);
            let (left, right) =
                (w.each(Op::FMul, &turn(a, 1), &turn(b, 2)), w.each(Op::FMul, &turn(b, 1), &turn(a, 2)));
            w.each(Op::FSub, &left, &right)
        }
        Op::Reflect => {
            let (two, cosine) = (w.float(a[0], 2.0), w.dot(b, a));
            let twice = w.same(Op::FMul, &[two, cosine]);
            let along = w.each(Op::FMul, b, &[twice]);
            w.each(Op::FSub, a, &along)
        }
        Op::Refract => w.refract(a, b, c[0]),
        Op::FaceForward => {
            let (zero, cosine) = (w.float(a[0], 0.0), w.dot(c, b));
            let faces = w.op(Op::FLt, Scalar::BOOL, &[cosine, zero]);
            let lane = |&lane: &Value| {
                let negated = w.same(Op::FNeg, &[lane]);
                w.same(Op::Select, &[faces, lane, negated])
            };
            a.iter().map(lane).collect()
        }
        Op::MatVec | Op::MatMul => {
            let inner = usize::from(first.columns);
            let row = |lane: usize| a.iter().copied().skip(lane % rows).step_by(rows).collect::<Lanes>();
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

impl Writer<'_> {
    fn float(&mut self, like: Value, value: f64) -> Value {
        let scalar = self.scalar(like);
        self.constant(scalar, scalar.encode(value))
    }

    /// Applies `op` to each pair of lanes. If `b` has one lane, it is used for all.
    fn each(&mut self, op: Op, a: &[Value], b: &[Value]) -> Lanes {
        a.iter().zip(b.iter().cycle()).map(|(&a, &b)| self.same(op, &[a, b])).collect()
    }

    fn reduce(&mut self, op: Op, lanes: &[Value]) -> Value {
        lanes[1..].iter().fold(lanes[0], |so_far, &lane| self.same(op, &[so_far, lane]))
    }

    fn dot(&mut self, a: &[Value], b: &[Value]) -> Value {
        let first = self.same(Op::FMul, &[a[0], b[0]]);
        a.iter().zip(b).skip(1).fold(first, |sum, (&a, &b)| {
            let product = self.same(Op::FMul, &[a, b]);
            self.same(Op::FAdd, &[sum, product])
        })
    }

    fn length(&mut self, a: &[Value]) -> Value {
        if a.len() == 1 {
            return self.same(Op::FAbs, a);
        }
        let square = self.dot(a, a);
        self.same(Op::Sqrt, &[square])
    }

    fn refract(&mut self, incident: &[Value], normal: &[Value], ratio: Value) -> Lanes {
        let (zero, one, cosine) = (self.float(ratio, 0.0), self.float(ratio, 1.0), self.dot(normal, incident));
        let squares = self.each(Op::FMul, &[ratio, cosine], &[ratio, cosine]);
        let sine_squared = self.same(Op::FSub, &[one, squares[1]]);
        let refracted = self.same(Op::FMul, &[squares[0], sine_squared]);
        let k = self.same(Op::FSub, &[one, refracted]);
        let terms = [self.same(Op::FMul, &[ratio, cosine]), self.same(Op::Sqrt, &[k])];
        let bend = self.same(Op::FAdd, &terms);
        let (straight, along) = (self.each(Op::FMul, incident, &[ratio]), self.each(Op::FMul, normal, &[bend]));
        let (lanes, is_reflected) =
            (self.each(Op::FSub, &straight, &along), self.op(Op::FLt, Scalar::BOOL, &[k, zero]));
        lanes.into_iter().map(|lane| self.same(Op::Select, &[is_reflected, zero, lane])).collect()
    }

    /// Selects `yes` if `index` equals `lane`, and otherwise `no`.
    fn if_at(&mut self, index: Value, lane: usize, yes: Value, no: Value) -> Value {
        let lane = self.constant(self.scalar(index), lane as u64);
        let is_there = self.op(Op::IEq, Scalar::BOOL, &[index, lane]);
        self.same(Op::Select, &[is_there, yes, no])
    }
}
