//! The syntax of guards and computed constants. [`eval`](super::eval) evaluates them.

use super::syntax::{Index, Slot, Term};
use crate::ir::{Kind, Scalar};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Bool(bool),
    Int(i128),
    Real(f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Expr {
    Literal(Number),
    /// `#c`.
    Constant(Slot),
    /// `$i`.
    Lane(Slot),
    /// `(extract #c 1)`: one lane of a constant vector.
    Part(Slot, Index),
    Query(Query, Slot),
    Call(Function, Vec<Expr>),
    /// `(same ?x ?y)`: the two are known to be one value. A hint.
    Same(Slot, Slot),
    /// `(exists TERM)`: the function already computes it, or it is a constant. A hint.
    Exists(Box<Term>),
    Safety(Safety),
}

/// A guard that keeps a rule from ruining a float result. All of them hold in the `fast` float mode, so the rule must
/// be true over the reals without them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Safety {
    /// `(fast)`: the float mode is `fast`.
    Fast,
    /// `(accurate)`: the right side, computed from the variables' values, is within a few bits of its real value.
    Accurate,
    /// `(finite ?x)` in an inexact rule: no lane is infinite.
    Finite(Slot),
    /// `(direction ?v)`: the vector is not a point, so the translations in matrices do not apply to it.
    Direction(Slot),
    /// `(projection ?m)`: the matrix is the last one that is applied to the vertex position.
    Projection(Slot),
}

impl Safety {
    pub const NAMES: [&str; 5] = ["fast", "accurate", "finite", "direction", "projection"];

    /// The variable that it asks about.
    pub fn variable(self) -> Option<Slot> {
        match self {
            Safety::Fast | Safety::Accurate => None,
            Safety::Finite(slot) | Safety::Direction(slot) | Safety::Projection(slot) => Some(slot),
        }
    }
}

macro_rules! named {
    ($(#[$about:meta])* $enum:ident { $($(#[$doc:meta])* $variant:ident $name:literal $($arity:expr)?;)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $enum { $($(#[$doc])* $variant,)* }

        impl $enum {
            pub const NAMES: &[&str] = &[$($name,)*];

            /// The variant with this name, and how many operands it takes.
            pub fn named(name: &str) -> Option<($enum, std::ops::RangeInclusive<usize>)> {
                match name {
                    $($name => Some(($enum::$variant, [$($arity,)? 1..=1][0].clone())),)*
                    _ => None,
                }
            }
        }
    };
}

impl Query {
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

const MANY: usize = usize::MAX;

named! {
    /// A question about a variable. A rule may use a *hint* to decide when to apply, but must be true without it.
    Query {
        /// The width of a lane.
        Bits "bits";
        Lanes "lanes";
        /// All the bits of a lane.
        Mask "mask";
        IsBool "bool";
        IsInt "int";
        IsFloat "float";
        /// A constant integer, read as two's complement.
        Signed "signed";
        /// The bits known to be 0.
        Zeros "zeros";
        Ones "ones";
        /// A lower bound: of an integer read as unsigned, or of a float unless it is a NaN.
        Lo "lo";
        Hi "hi";
        SignedLo "slo";
        SignedHi "shi";
        /// A float is known to be a whole number, infinite or a NaN.
        IsWhole "whole";
        /// A float is known not to be a NaN.
        IsNumber "number";
        /// A hint: the float may come from a function outside its domain, such as the root of a negative number.
        IsRisky "risky";
        /// A hint: the float is not a constant so large or small that regrouping a sum would lose a term.
        IsModerate "moderate";
        /// A hint: 0 for a constant, 1 if the same in all invocations, else 2 plus the number of loops that change it.
        Variation "variation";
        /// A hint: the variation is at most 1.
        IsUniform "uniform";
        /// A hint: the variation is 0.
        IsConstant "constant";
        /// A hint: the function uses the value in only one place.
        IsUsedOnce "used-once";
        /// The value has `RelaxedPrecision`. A rule may assume that such a float fits in 16 bits.
        IsRelaxed "relaxed";
    }
}

named! {
    /// If one operand is a real, integer operands are converted to reals.
    Function {
        Add "+" 2..=MANY;
        /// With one operand, its negation.
        Sub "-" 1..=2;
        Mul "*" 2..=MANY;
        /// Integers round toward zero.
        Div "/" 2..=2;
        Rem "%" 2..=2;
        BitAnd "&" 2..=MANY;
        BitOr "|" 2..=MANY;
        BitXor "^" 2..=MANY;
        BitNot "~";
        /// By 0 to 127.
        Shl "<<" 2..=2;
        Shr ">>" 2..=2;
        Eq "=" 2..=2;
        Ne "!=" 2..=2;
        Lt "<" 2..=2;
        Le "<=" 2..=2;
        Gt ">" 2..=2;
        Ge ">=" 2..=2;
        /// Stops at the first operand that is false.
        And "and" 1..=MANY;
        Or "or" 1..=MANY;
        Not "not";
        If "if" 3..=3;
        Abs "abs";
        Min "min" 2..=MANY;
        Max "max" 2..=MANY;
        /// Whether it is 2 to a whole power.
        IsPow2 "pow2";
        /// The base-2 logarithm of a positive number, rounded down.
        ILog2 "ilog2";
        /// The trailing zeros of an integer other than 0.
        Ctz "ctz";
        /// The set bits of an integer that is not negative.
        Popcount "popcount";
        Floor "floor";
        Ceil "ceil";
        /// A real, also for an integer.
        Sqrt "sqrt";
    }
}

impl Number {
    pub fn of_lane(scalar: Scalar, bits: u64) -> Number {
        match scalar.kind {
            Kind::Bool => Number::Bool(bits != 0),
            Kind::Int => Number::Int(bits.into()),
            Kind::Float => Number::Real(scalar.decode(bits)),
        }
    }

    /// The bits of this literal at the type `scalar`, if it fits. As booleans, `0` is false and `-1` is true.
    pub fn as_literal(self, scalar: Scalar) -> Option<u64> {
        let fitting = -i128::from(scalar.sign_bit())..=i128::from(scalar.mask());
        match (self, scalar.kind) {
            (Number::Bool(truth), Kind::Bool) => Some(truth.into()),
            (Number::Int(int), Kind::Int | Kind::Bool) if fitting.contains(&int) => Some(int as u64 & scalar.mask()),
            (Number::Real(real), Kind::Float) => {
                Some(scalar.encode(real)).filter(|&bits| is_faithful(scalar, bits, real))
            }
            _ => None,
        }
    }
}

/// Whether rounding `real` to `bits` neither overflowed nor underflowed, and gave no NaN.
fn is_faithful(scalar: Scalar, bits: u64, real: f64) -> bool {
    let rounded = scalar.decode(bits);
    if real == 0.0 || real.is_infinite() { true } else { rounded.is_finite() && rounded.abs() >= scalar.least_normal() }
}

impl Expr {
    /// Whether this node, not counting its operands, depends only on the types of a match.
    pub fn is_about_types(&self) -> bool {
        use Query::*;
        matches!(
            self,
            Expr::Literal(_) | Expr::Call(..) | Expr::Query(Bits | Lanes | Mask | IsBool | IsInt | IsFloat, _)
        )
    }

    /// Calls `visit` on this and each expression in it.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        if let Expr::Call(_, args) = self {
            args.iter().for_each(|arg| arg.walk(visit));
        }
    }
}
