//! A rule, parsed.

use super::expr::{Expr, Number};
use crate::ir::{Freedoms, Op, Shape};

/// The index of a variable in [`Rule::variables`].
pub type Slot = usize;

/// How many variables a rule may have.
pub const MAX_SLOTS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// `?x`.
    Value,
    /// `#c`.
    Constant,
    /// `$i`, the index of an `extract`.
    Lane,
}

/// The part that an `extract` takes. Other ops have `Fixed(0)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    Fixed(u32),
    Bound(Slot),
}

/// What `as` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeSpec {
    /// `f32` is any number of lanes of that scalar, and `f32x3` exactly that shape.
    Named(Shape),
    /// `(type ?x)`. Only on the right.
    Of(Slot),
}

/// The left side.
#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    /// `?x` or `#c`. All mentions of a variable are the same value.
    Variable(Slot),
    /// A constant with this in every lane.
    Literal(Number),
    Op(Op, Index, Vec<Pattern>),
    /// `(as TYPE pattern)`.
    Typed(Shape, Box<Pattern>),
    /// `(is ?x pattern)`.
    Named(Slot, Box<Pattern>),
}

/// The right side.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// `?x`.
    Variable(Slot),
    /// A constant of the type that its place calls for.
    Constant(Expr),
    Op(Op, Index, Vec<Term>),
    Typed(TypeSpec, Box<Term>),
}

/// What a rule claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Either side may stand for the other: they agree, and are undefined on the same inputs.
    Equals,
    /// The right side agrees wherever the left is defined. It replaces the left, whatever it costs.
    Refines,
    /// The right side is how a GPU computes the left, within Vulkan's error bounds. It replaces the left.
    Lowers,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub name: String,
    /// Their names, with the sigil.
    pub variables: Vec<(String, Sort)>,
    pub left: Pattern,
    pub right: Term,
    pub guard: Option<Expr>,
    pub needs: Freedoms,
    /// Each feature, and whether the target must have it or lack it.
    pub target: Vec<(String, bool)>,
    pub claim: Claim,
    /// The right side is never the worse one, so the left need not stay a choice.
    pub simplifies: bool,
}

/// Whether `shape` is what `as` means by `named`.
pub fn fits(named: Shape, shape: Shape) -> bool {
    named == shape || named.is_scalar() && named.scalar == shape.scalar
}

impl Rule {
    /// Whether the variable is a `#c`.
    pub fn is_constant(&self, slot: Slot) -> bool {
        self.variables[slot].1 == Sort::Constant
    }
}

impl Term {
    /// Whether it has an op that does more than move bits.
    pub fn computes(&self) -> bool {
        match self {
            Term::Variable(_) | Term::Constant(_) => false,
            Term::Op(op, _, args) => !op.is_move() || args.iter().any(Term::computes),
            Term::Typed(_, term) => term.computes(),
        }
    }
}
