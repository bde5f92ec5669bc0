//! The syntax tree of a rule.

use super::expr::{Expr, Number};
use super::requirement::Requirement;
use crate::ir::{Freedoms, Op, Scalar, Shape};
use serde::{Deserialize, Serialize};

/// The index of a variable in [`Rule::variables`].
pub type Slot = usize;

/// How many variables a rule may have.
pub const MAX_SLOTS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sort {
    /// `?x`.
    Value,
    /// `#c`.
    Constant,
    /// `$i`, the index of an `extract`.
    Lane,
}

/// The part that an `extract` takes, or the number of a declared instruction. Other ops have `Fixed(0)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Index {
    Fixed(u32),
    Bound(Slot),
}

/// The type in an `as`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TypeSpec {
    /// `f32` is any number of lanes of that scalar, and `f32x3` exactly that shape.
    Named(Shape),
    /// `(type ?x)`. Only on the right.
    Of(Slot),
}

/// The left side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Term {
    /// `?x`.
    Variable(Slot),
    /// A constant, whose type is inferred from where it is used.
    Constant(Expr),
    Op(Op, Index, Vec<Term>),
    Typed(TypeSpec, Box<Term>),
}

/// What a rule claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Claim {
    /// The sides are interchangeable: they have the same value, and are undefined on the same inputs.
    Equals,
    /// The right side agrees wherever the left is defined. It replaces the left, whatever it costs.
    Refines,
    /// The right side is how a GPU computes the left, within Vulkan's error bounds. It replaces the left.
    Lowers,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    /// The name of each variable, with its `?`, `#` or `$`. Each `_` is a variable of its own.
    pub variables: Vec<(String, Sort)>,
    pub left: Pattern,
    pub right: Term,
    pub guard: Option<Expr>,
    pub needs: Freedoms,
    pub target: Requirement,
    pub claim: Claim,
    /// The right side is never more expensive, so it replaces the left instead of being an alternative to it.
    pub simplifies: bool,
    /// It may ruin a float result, so it applies only in the `fast` float mode.
    pub is_fast: bool,
}

/// An instruction that a target file declares. Rules for that target use it like an op.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: String,
    /// The name, with its `?`, and the type of each.
    pub sources: Vec<(String, Scalar)>,
    pub result: Scalar,
    /// The text of a term over the sources.
    pub meaning: String,
}

/// Whether a value of this `shape` matches `(as named …)`.
pub fn fits(named: Shape, shape: Shape) -> bool {
    named == shape || named.is_scalar() && named.scalar == shape.scalar
}

impl Rule {
    /// Whether it adds a choice that computes something, and takes none away.
    pub fn only_offers(&self) -> bool {
        self.claim == Claim::Equals && !self.simplifies && self.right.computes()
    }

    /// Whether the variable is a `#c`.
    pub fn is_constant(&self, slot: Slot) -> bool {
        self.variables[slot].1 == Sort::Constant
    }
}

impl Pattern {
    /// The op at the top, looking through `as` and `is`.
    pub fn root(&self) -> Option<Op> {
        if let Pattern::Op(op, ..) = *self.bare() { Some(op) } else { None }
    }

    pub fn has(&self, wanted: Op) -> bool {
        matches!(self.bare(), Pattern::Op(op, _, args) if *op == wanted || args.iter().any(|arg| arg.has(wanted)))
    }

    /// The pattern inside any `as` and `is`.
    pub fn bare(&self) -> &Pattern {
        match self {
            Pattern::Typed(_, inner) | Pattern::Named(_, inner) => inner.bare(),
            _ => self,
        }
    }
}

impl Term {
    pub fn has(&self, wanted: Op) -> bool {
        match self {
            Term::Variable(_) | Term::Constant(_) => false,
            Term::Op(op, _, args) => *op == wanted || args.iter().any(|arg| arg.has(wanted)),
            Term::Typed(_, term) => term.has(wanted),
        }
    }

    /// Whether it has an op that does more than move bits.
    pub fn computes(&self) -> bool {
        match self {
            Term::Variable(_) | Term::Constant(_) => false,
            Term::Op(op, _, args) => !op.is_move() || args.iter().any(Term::computes),
            Term::Typed(_, term) => term.computes(),
        }
    }
}
