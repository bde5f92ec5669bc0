//! The type checker. It enumerates the typings of a left side, and checks that the rest of the rule fits one of them.

use super::diagnostic::Diagnostic;
use super::expr::{Expr, Function, Number, Query};
use super::plan::{Step, plan};
use super::sexp::Sexp;
use super::syntax::{Index, Pattern, Rule, fits};
use crate::ir::{Kind, Op, Scalar, Shape, Signature, across};
use smallvec::{SmallVec, smallvec};
use std::ops::ControlFlow;

/// The most shapes that are tried while enumerating the typings of one rule.
const MAX_TRIALS: usize = 200_000;

const INTEGERS: [Scalar; 4] = [Scalar::I32, Scalar::int(8), Scalar::int(16), Scalar::int(64)];
const OTHERS: [Scalar; 4] = [Scalar::F32, Scalar::BOOL, Scalar::float(16), Scalar::float(64)];

/// Every shape: scalars first, then vectors, then matrices.
pub fn shapes() -> impl Iterator<Item = Shape> {
    let scalars = || INTEGERS.into_iter().chain(OTHERS);
    let sizes = (1..=4).flat_map(|columns| (1..=4).map(move |rows| (rows, columns)));
    let all = sizes.flat_map(move |(rows, columns)| scalars().map(move |scalar| Shape { scalar, rows, columns }));
    all.filter(|shape| !shape.is_matrix() || shape.rows > 1 && shape.scalar.is_float())
}

/// One way to type a left side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Typing {
    /// The shape of each pattern, in preorder. The first is that of the whole left side.
    pub patterns: Vec<Shape>,
    /// The shape of each variable. For a `$i`, it is the shape of the composite that it indexes.
    pub variables: Vec<Option<Shape>>,
}

/// Calls `visit` on each typing of the left side, until `visit` breaks. If it never does, returns whether the
/// enumeration was complete. It is cut short after [`MAX_TRIALS`].
pub fn each_typing(rule: &Rule, visit: &mut dyn FnMut(&Typing) -> ControlFlow<()>) -> ControlFlow<(), bool> {
    let typing = Typing { patterns: Vec::new(), variables: vec![None; rule.variables.len()] };
    let mut enumerator = Enumerator { typing, pending: Vec::new(), trials: 0, visit };
    shapes().try_for_each(|shape| enumerator.with(&[(&rule.left, shape)]))?;
    ControlFlow::Continue(enumerator.trials <= MAX_TRIALS)
}

/// A backtracking search over the shapes of a left side.
struct Enumerator<'a, 'v> {
    typing: Typing,
    /// A stack of the patterns that are still to be typed.
    pending: Vec<(&'a Pattern, Shape)>,
    trials: usize,
    visit: &'v mut dyn FnMut(&Typing) -> ControlFlow<()>,
}

impl<'a> Enumerator<'a, '_> {
    /// Continues the search, typing the patterns in `first` before the pending ones.
    fn with(&mut self, first: &[(&'a Pattern, Shape)]) -> ControlFlow<()> {
        let kept = self.pending.len();
        self.pending.extend(first.iter().rev());
        self.trials += 1;
        let flow = match self.pending.pop() {
            _ if self.trials > MAX_TRIALS => ControlFlow::Continue(()),
            None => (self.visit)(&self.typing),
            Some((pattern, shape)) => {
                self.typing.patterns.push(shape);
                let flow = self.step(pattern, shape);
                self.typing.patterns.pop();
                self.pending.push((pattern, shape));
                flow
            }
        };
        self.pending.truncate(kept);
        flow
    }

    fn bind(&mut self, slot: usize, shape: Shape, first: &[(&'a Pattern, Shape)]) -> ControlFlow<()> {
        let before = self.typing.variables[slot];
        if before.is_some_and(|known| known != shape) {
            return ControlFlow::Continue(());
        }
        self.typing.variables[slot] = Some(shape);
        let flow = self.with(first);
        self.typing.variables[slot] = before;
        flow
    }

    fn step(&mut self, pattern: &'a Pattern, shape: Shape) -> ControlFlow<()> {
        match *pattern {
            Pattern::Variable(slot) => self.bind(slot, shape, &[]),
            Pattern::Literal(number) if number.as_literal(shape.scalar).is_some() => self.with(&[]),
            Pattern::Typed(named, ref inner) if fits(named, shape) => self.with(&[(inner, shape)]),
            Pattern::Named(slot, ref inner) => self.bind(slot, shape, &[(inner, shape)]),
            Pattern::Op(Op::Declared, _, ref args) => {
                let typed = |arg: &'a Pattern| if let Pattern::Typed(ty, _) = *arg { Some((arg, ty)) } else { None };
                self.with(&args.iter().filter_map(typed).collect::<SmallVec<[_; 4]>>())
            }
            Pattern::Op(Op::Across, Index::Fixed(row), _) if !across::TABLE[row as usize].takes(shape) => {
                ControlFlow::Continue(())
            }
            Pattern::Op(op, index, ref args) => {
                let least = if let Index::Fixed(index) = index { index } else { 0 };
                let choices = operand_shapes(op, args.len(), shape);
                choices.iter().filter(|shapes| op.signature().admits(shapes, least, shape)).try_for_each(|shapes| {
                    let operands: SmallVec<[_; 4]> = args.iter().zip(shapes.iter().copied()).collect();
                    match index {
                        Index::Bound(slot) if self.typing.variables[slot].is_none() => {
                            self.bind(slot, shapes[0], &operands)
                        }
                        _ => self.with(&operands),
                    }
                })
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

/// Candidate operand shapes for an op with this result. The caller filters out those that the op does not admit.
fn operand_shapes(op: Op, count: usize, result: Shape) -> Vec<SmallVec<[Shape; 4]>> {
    use Signature::*;
    let lane = Shape::from(result.scalar);
    let indices = INTEGERS.into_iter().map(Shape::from);
    let kin = || shapes().filter(move |shape| shape.scalar == result.scalar);
    match op.signature() {
        Same(..) | Geometric(_) | CrossProduct => vec![smallvec![result; count]],
        Replace => vec![smallvec![result, result.parts().0]],
        Shared => vec![[result, Scalar::I32.into()][..count].into()],
        Shift | Scale => INTEGERS.into_iter().map(|amount| smallvec![result, result.of(amount)]).collect(),
        BitField(_) => {
            indices.map(|field| (0..count).map(|at| if at + 2 < count { result } else { field }).collect()).collect()
        }
        Choose => [result.rows, 1].map(|rows| smallvec![Shape::vector(Scalar::BOOL, rows), result, result])
            [..if result.is_scalar() { 1 } else { 2 }]
            .to_vec(),
        Refraction => vec![smallvec![result, result, lane]],
        Update => indices.map(|index| smallvec![result, lane, index]).collect(),
        Signature::Index => {
            kin().flat_map(|vector| indices.clone().map(move |index| smallvec![vector, index])).collect()
        }
        MatrixVector | VectorMatrix | MatrixMatrix | MatrixScalar | OuterProduct => {
            kin().flat_map(|first| kin().map(move |second| smallvec![first, second])).collect()
        }
        _ => shapes().map(|shape| smallvec![shape; count]).collect(),
    }
}

/// Checks that both sides and the guard are well typed in at least one typing. `sexp` is the rule as it was written.
pub fn check(rule: &Rule, sexp: &Sexp) -> Result<(), Diagnostic> {
    // Where the best typing failed: 0 in the left side, 1 in the right side, 2 in the guard.
    let mut reached = 0;
    let found = each_typing(rule, &mut |typing| {
        let shapes = |slot: usize| typing.variables[slot].unwrap_or(typing.patterns[0]);
        let is_typed = |(step, shape): &(Step, Shape)| match (step, shape.scalar.kind) {
            (Step::Constant(expr), wanted) => {
                kind(expr, &shapes).is_some_and(|kind| kind == wanted || kind == Kind::Int)
            }
            _ => true,
        };
        let right = plan(&rule.right, Some(typing.patterns[0]), &shapes).is_some_and(|plan| plan.iter().all(is_typed));
        reached = reached.max(1 + usize::from(right));
        let guard = rule.guard.as_ref().is_none_or(|guard| kind(guard, &shapes) == Some(Kind::Bool));
        if right && guard { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let items = sexp.list().unwrap_or_default();
    if rule.right.has(Op::Across) && !rule.left.has(Op::Across) {
        let error = items[4].error("this needs other invocations, and the left side does not");
        return Err(error.help("a derivative or subgroup operation can only take the place of another"));
    }
    if found.is_break() {
        return Ok(());
    }
    let guard = items.windows(2).find(|pair| pair[0].atom() == Some(":if")).map_or(sexp, |pair| &pair[1]);
    let mixing = "integer ops take `1` and float ops `1.0`";
    Err(match reached {
        0 => items[2].error("type error: no value can match this").help(format!("check its ops' types: {mixing}")),
        1 => items[4]
            .error("type error: this cannot have the type of the left side")
            .help(format!("{mixing}; where a type is open, as under a conversion, state it with `(as (type ?x) …)`")),
        _ => guard.error("type error: this is not true or false").help("compare numbers, as in `(< #c 32)`"),
    })
}

/// Whether an expression is a boolean, an integer or a real. `None` if it is ill-typed.
fn kind(expr: &Expr, shapes: &dyn Fn(usize) -> Shape) -> Option<Kind> {
    use {Function::*, Query::*};
    Some(match *expr {
        Expr::Literal(Number::Bool(_)) | Expr::Same(..) => Kind::Bool,
        Expr::Exists(ref term) => plan(term, None, shapes).map(|_| Kind::Bool)?,
        Expr::Safety(guard) => {
            guard.variable().is_none_or(|slot| shapes(slot).scalar.is_float()).then_some(Kind::Bool)?
        }
        Expr::Literal(Number::Real(_)) => Kind::Float,
        Expr::Constant(slot) => shapes(slot).scalar.kind,
        Expr::Part(slot, index) => {
            let (shape, least) = (shapes(slot), if let Index::Fixed(lane) = index { lane } else { 0 });
            (shape.is_vector() && least < shape.rows.into()).then_some(shape.scalar.kind)?
        }
        Expr::Query(IsBool | IsInt | IsFloat | IsUniform | IsConstant | IsUsedOnce | IsRelaxed, _) => Kind::Bool,
        Expr::Query(IsWhole | IsNumber | IsRisky | IsModerate, slot) => {
            shapes(slot).scalar.is_float().then_some(Kind::Bool)?
        }
        Expr::Query(Lo | Hi, slot) => shapes(slot).scalar.kind.max(Kind::Int),
        Expr::Query(Signed | Zeros | Ones | SignedLo | SignedHi, slot) if shapes(slot).scalar.is_float() => {
            return None;
        }
        Expr::Literal(_) | Expr::Lane(_) | Expr::Query(..) => Kind::Int,
        Expr::Call(function, ref args) => {
            let kinds: Vec<Kind> = args.iter().map(|arg| kind(arg, shapes)).collect::<Option<_>>()?;
            let kinds = if function == If { (kinds[0] == Kind::Bool).then_some(&kinds[1..])? } else { &kinds };
            let (least, widest) = (*kinds.iter().min()?, *kinds.iter().max()?);
            let (truths, numbers) = (widest == Kind::Bool, least != Kind::Bool);
            match function {
                And | Or | Not => truths.then_some(Kind::Bool)?,
                Eq | Ne => (truths || numbers).then_some(Kind::Bool)?,
                If => (truths || numbers).then_some(widest)?,
                Lt | Le | Gt | Ge | IsPow2 => numbers.then_some(Kind::Bool)?,
                Add | Sub | Mul | Div | Rem | Abs | Min | Max | Floor | Ceil => numbers.then_some(widest)?,
                Sqrt => numbers.then_some(Kind::Float)?,
                ILog2 => numbers.then_some(Kind::Int)?,
                _ => (numbers && widest == Kind::Int).then_some(Kind::Int)?,
            }
        }
    })
}
