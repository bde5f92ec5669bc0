//! The ops on whole float vectors and matrices, by their defining formulas: sums run from the first lane, and
//! every step is rounded.

use crate::ir::{Datum, Op, Shape};
use smallvec::SmallVec;

type Floats = SmallVec<[f64; 16]>;

/// The lanes of the result, not yet rounded, or `None` if it is undefined.
pub(super) fn eval(op: Op, result: Shape, args: &[&Datum]) -> Option<Floats> {
    let ty = result.scalar;
    let round = |value| ty.decode(ty.encode(value));
    let sum = |count: usize, term: &dyn Fn(usize) -> f64| {
        (1..count).fold(round(term(0)), |sum, index| round(sum + round(term(index))))
    };
    let dot = |a: &[f64], b: &[f64]| sum(a.len(), &|index| a[index] * b[index]);
    let length = |a: &[f64]| if let [only] = a { only.abs() } else { round(libm::sqrt(dot(a, a))) };
    let each = |lane: &dyn Fn(usize) -> f64| (0..result.lanes()).map(lane).collect::<Floats>();
    let operand = |index: usize| args.get(index).map_or_else(Floats::new, |arg| arg.floats().collect());
    let (a, b, c) = (operand(0), operand(1), operand(2));
    let rows = usize::from(result.rows);
    Some(match op {
        Op::Dot => each(&|_| dot(&a, &b)),
        Op::Length => each(&|_| length(&a)),
        Op::Distance => each(&|_| length(&a.iter().zip(&b).map(|(a, b)| round(a - b)).collect::<Floats>())),
        Op::Normalize => {
            let length = Some(length(&a)).filter(|&length| length != 0.0)?;
            each(&|index| a[index] / length)
        }
        Op::Cross => each(&|index| {
            let (next, last) = ((index + 1) % 3, (index + 2) % 3);
            round(a[next] * b[last]) - round(b[next] * a[last])
        }),
        Op::Reflect => each(&|index| a[index] - round(round(2.0 * dot(&b, &a)) * b[index])),
        Op::Refract => {
            let (cosine, ratio) = (dot(&b, &a), c[0]);
            let k = round(1.0 - round(round(ratio * ratio) * round(1.0 - round(cosine * cosine))));
            let bend = round(round(ratio * cosine) + round(libm::sqrt(k)));
            each(&|index| if k < 0.0 { 0.0 } else { round(ratio * a[index]) - round(bend * b[index]) })
        }
        Op::FaceForward => each(&|index| if dot(&c, &b) < 0.0 { a[index] } else { -a[index] }),
        Op::MatVec | Op::MatMul => {
            let inner = usize::from(args[0].shape.columns);
            each(&|index| sum(inner, &|k| a[k * rows + index % rows] * b[index / rows * inner + k]))
        }
        Op::VecMat => each(&|index| dot(&a, &b[index * a.len()..][..a.len()])),
        Op::MatScale => each(&|index| a[index] * b[0]),
        Op::Outer => each(&|index| a[index % rows] * b[index / rows]),
        Op::Determinant => each(&|_| determinant(&a, &round)),
        _ => unreachable!("{op} is not an op on whole vectors"),
    })
}

/// Expands a square matrix along its first column.
pub fn determinant(matrix: &[f64], round: &dyn Fn(f64) -> f64) -> f64 {
    let term = |row: usize| round(matrix[row] * cofactor(matrix, 0, row, round));
    match matrix {
        &[only] => only,
        _ => (1..matrix.len().isqrt()).fold(term(0), |sum, row| round(sum + term(row))),
    }
}

pub fn cofactor(matrix: &[f64], column: usize, row: usize, round: &dyn Fn(f64) -> f64) -> f64 {
    let size = matrix.len().isqrt();
    let kept = (0..matrix.len()).filter(|index| index / size != column && index % size != row);
    let minor = determinant(&kept.map(|index| matrix[index]).collect::<Floats>(), round);
    if (column + row).is_multiple_of(2) { minor } else { -minor }
}
