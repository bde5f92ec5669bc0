//! Types a right side for one match, and flattens it into a list of steps.
//!
//! Variables have their shapes from the match. Constants, splats and conversions take theirs from the other
//! operands, or from the op that uses them.

use super::expr::{Expr, Query};
use super::syntax::{Index, Slot, Term, TypeSpec, fits};
use crate::ir::{Op, Scalar, Shape, Signature, across};
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq)]
pub enum Step<'a> {
    Variable(Slot),
    Constant(&'a Expr),
    /// The operands are earlier steps.
    Op(Op, Index, SmallVec<[u8; 4]>),
}

/// Steps with their shapes. The last gives the result.
pub type Plan<'a> = SmallVec<[(Step<'a>, Shape); 8]>;

/// The plan of `term`, or `None` if it is ill-typed for these variables or cannot have the `expected` shape.
pub fn plan<'a>(term: &'a Term, expected: Option<Shape>, shapes: &dyn Fn(Slot) -> Shape) -> Option<Plan<'a>> {
    let mut planner = Planner { shapes, plan: Plan::new() };
    planner.lay_out(term, expected.or_else(|| planner.hint(term))?)?;
    Some(planner.plan)
}

struct Planner<'a, 's> {
    shapes: &'s dyn Fn(Slot) -> Shape,
    plan: Plan<'a>,
}

impl<'a> Planner<'a, '_> {
    /// The shape of `term`, if that does not depend on where it is used.
    fn own(&self, term: &Term) -> Option<Shape> {
        match term {
            &Term::Variable(slot) | &Term::Typed(TypeSpec::Of(slot), _) => Some((self.shapes)(slot)),
            Term::Constant(_) => None,
            Term::Typed(TypeSpec::Named(named), _) if !named.is_scalar() => Some(*named),
            Term::Typed(TypeSpec::Named(named), inner) => Some(self.rows(inner)?.of(named.scalar)),
            Term::Op(op, _, args) => self.result(*op, args, &|arg| self.own(arg)),
        }
    }

    /// Like [`Self::own`], but falls back on the shapes of the matched constants in `term`.
    fn hint(&self, term: &Term) -> Option<Shape> {
        self.own(term).or_else(|| match term {
            Term::Constant(expr) => {
                let mut first = None;
                expr.walk(&mut |part| match *part {
                    Expr::Constant(slot) | Expr::Query(Query::Signed, slot) => {
                        first = first.or(Some((self.shapes)(slot)))
                    }
                    Expr::Part(slot, _) => first = first.or(Some((self.shapes)(slot).scalar.into())),
                    _ => {}
                });
                first
            }
            Term::Typed(TypeSpec::Named(named), inner) => Some(self.hint(inner).unwrap_or(*named).of(named.scalar)),
            Term::Op(op, _, args) => self.result(*op, args, &|arg| self.hint(arg)),
            _ => None,
        })
    }

    /// Some shape with as many lanes as `term`.
    fn rows(&self, term: &Term) -> Option<Shape> {
        match term {
            Term::Op(op, _, args) if op.signature().is_lanewise() => args.iter().find_map(|arg| self.rows(arg)),
            _ => self.own(term),
        }
    }

    fn result(&self, op: Op, args: &[Term], shape: &dyn Fn(&Term) -> Option<Shape>) -> Option<Shape> {
        use Signature::*;
        let any = |args: &[Term]| args.iter().find_map(shape);
        match op.signature() {
            Same(..) | Geometric(_) | CrossProduct => any(args),
            Shift | MatrixScalar | Update | Replace | Scale | Shared => shape(&args[0]),
            Fixed(_, _, result) => Some(result),
            BitField(count) => any(&args[..count.into()]),
            Refraction => any(&args[..2]),
            Choose => any(&args[1..]),
            signature @ (Compare(_) | Reduce(..) | Measure(_) | Compose) => {
                signature.result(&[any(args)?; 4][..args.len()])
            }
            signature if signature.needs_result() => None,
            signature => {
                signature.result(&args.iter().map(|arg| self.hint(arg)).collect::<Option<SmallVec<[_; 4]>>>()?)
            }
        }
    }

    /// The shape of a shift amount or an index. A bare `#c` keeps its width: narrowing could wrap it into range.
    fn amount(&self, term: &Term, rows: u8) -> Option<Shape> {
        match *term {
            Term::Constant(Expr::Constant(slot)) => Some(Shape::vector((self.shapes)(slot).scalar, rows)),
            _ => self.own(term),
        }
    }

    /// The shape of operand `index` of an op whose result is `result`.
    fn operand(&self, op: Op, args: &[Term], index: usize, result: Shape) -> Option<Shape> {
        use Signature::*;
        let hint = || self.hint(&args[index]);
        let shared =
            || args.iter().find_map(|arg| self.own(arg)).or_else(|| args.iter().find_map(|arg| self.hint(arg)));
        match (op.signature(), index) {
            (Same(..) | Geometric(_) | CrossProduct, _) | (Shift | MatrixScalar | Update, 0) => Some(result),
            (Replace | Scale | Shared, 0) => Some(result),
            (Fixed(_, operand, _), _) => Some(operand),
            (Scale, _) => self.amount(&args[1], result.rows).or(Some(result.of(Scalar::I32))),
            (Shared, _) => Some(Scalar::I32.into()),
            (Choose, 1 | 2) | (Refraction, 0 | 1) => Some(result),
            (BitField(count), _) if index < count.into() => Some(result),
            (Shift, _) => Some(self.amount(&args[1], result.rows).unwrap_or(result)),
            (BitField(_), _) | (Signature::Index, 1) | (Update, 2) => {
                self.amount(&args[index], 1).or(Some(Scalar::I32.into()))
            }
            (Choose, _) => Some(Shape::vector(Scalar::BOOL, if result.is_matrix() { 1 } else { result.rows })),
            (Refraction | MatrixScalar | Update | Broadcast, _) => Some(result.scalar.into()),
            (Compose | Replace, _) => Some(result.parts().0),
            (Compare(_) | Test | Widen | Narrow | Convert(..), _) => Some(result.of(shared()?.scalar)),
            (Reduce(..) | Measure(_), _) => shared(),
            _ => hint(),
        }
    }

    fn lay_out(&mut self, term: &'a Term, shape: Shape) -> Option<u8> {
        let step = match term {
            &Term::Variable(slot) => ((self.shapes)(slot) == shape).then_some(Step::Variable(slot))?,
            Term::Constant(expr) => Step::Constant(expr),
            &Term::Typed(TypeSpec::Of(slot), _) if (self.shapes)(slot) != shape => return None,
            &Term::Typed(TypeSpec::Named(named), _) if !fits(named, shape) => return None,
            Term::Typed(_, inner) => return self.lay_out(inner, shape),
            Term::Op(Op::Splat, _, args) if shape.is_scalar() => return self.lay_out(&args[0], shape),
            &Term::Op(Op::Across, Index::Fixed(row), _) if !across::TABLE[row as usize].takes(shape) => return None,
            &Term::Op(op, index, ref args) => {
                let (mut steps, mut shapes) = (SmallVec::new(), SmallVec::<[Shape; 4]>::new());
                for (position, arg) in args.iter().enumerate() {
                    shapes.push(self.operand(op, args, position, shape)?);
                    steps.push(self.lay_out(arg, shapes[position])?);
                }
                let least = if let Index::Fixed(index) = index { index } else { 0 };
                op.signature().admits(&shapes, least, shape).then_some(Step::Op(op, index, steps))?
            }
        };
        // The parser copies a `let` term to each of its uses, so equal steps are shared here.
        let planned = self.plan.iter().position(|(known, of)| *of == shape && *known == step);
        let index = planned.unwrap_or_else(|| {
            self.plan.push((step, shape));
            self.plan.len() - 1
        });
        u8::try_from(index).ok()
    }
}
