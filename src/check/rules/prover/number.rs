//! The arithmetic of guards and computed constants, in SMT-LIB. A test compares it with `rules::eval`.

use crate::ir::{Kind, Op, Scalar};
use crate::rules::expr::{Function, Number};
use crate::semantics::smt::float::{self, Float};
use crate::semantics::smt::ops::{Encoder, Theory};
use crate::semantics::smt::term::{Sort, Term};
use crate::semantics::smt::{ieee, integer, real};

/// The width at which integers wrap. Until then each is as narrow as its values allow.
const WIDEST: u32 = 128;

#[derive(Clone, Copy)]
pub enum Symbolic<'t> {
    Bool(Term<'t>),
    /// In two's complement.
    Int(Term<'t>),
    /// A real, or the bits of a float of any width.
    Real(Term<'t>),
    /// A literal. It is encoded in the sort of the other operand.
    Known(Number),
}

/// The rule does something that the prover cannot state.
#[derive(Clone, Copy, Debug)]
pub struct Unsupported;

/// A number, and the condition under which it has a value.
pub type Partial<'t> = Result<(Symbolic<'t>, Term<'t>), Unsupported>;

/// One of the forms of a [`Symbolic`].
type Wrap<'t> = fn(Term<'t>) -> Symbolic<'t>;

#[derive(Clone, Copy)]
pub struct Numbers<'t> {
    pub encoder: Encoder<'t>,
    /// At which precision a literal is taken for a constant such as π.
    pub precision: Scalar,
}

impl<'t> Symbolic<'t> {
    pub fn of_lane(scalar: Scalar, lane: Term<'t>) -> Self {
        match scalar.kind {
            Kind::Bool => Symbolic::Bool(lane),
            Kind::Int => Symbolic::Int(lane.resized(lane.width() + 1, false)),
            Kind::Float => Symbolic::Real(lane),
        }
    }

    fn kind(self) -> Kind {
        match self {
            Symbolic::Bool(_) | Symbolic::Known(Number::Bool(_)) => Kind::Bool,
            Symbolic::Int(_) | Symbolic::Known(Number::Int(_)) => Kind::Int,
            _ => Kind::Float,
        }
    }
}

impl<'t> Numbers<'t> {
    pub fn total(self, number: Symbolic<'t>) -> Partial<'t> {
        Ok((number, self.encoder.terms.truth(true)))
    }

    /// What an ill-typed expression gives.
    pub fn nothing(self) -> Partial<'t> {
        Ok((Symbolic::Known(Number::Int(0)), self.encoder.terms.truth(false)))
    }

    pub fn truth(self, number: Symbolic<'t>) -> Option<Term<'t>> {
        match number {
            Symbolic::Bool(truth) => Some(truth),
            Symbolic::Known(Number::Bool(truth)) => Some(self.encoder.terms.truth(truth)),
            _ => None,
        }
    }

    fn int(self, number: Symbolic<'t>) -> Option<Term<'t>> {
        match number {
            Symbolic::Int(int) => Some(int),
            Symbolic::Known(Number::Int(int)) => {
                Some(self.encoder.terms.bits(int as u128, (WIDEST + 1 - int.max(!int).leading_zeros()).max(2)))
            }
            _ => None,
        }
    }

    /// The narrowest float that holds the number.
    fn width(number: Symbolic<'t>) -> u32 {
        let holds = |real: f64| {
            [16, 32].into_iter().find(|&bits| Scalar::float(bits).decode(Scalar::float(bits).encode(real)) == real)
        };
        match number {
            Symbolic::Real(float) if float.sort != Sort::Real => float.width(),
            Symbolic::Known(Number::Real(real)) => holds(real).map_or(64, u32::from),
            Symbolic::Known(Number::Int(int)) => holds(int as f64).map_or(64, u32::from),
            _ => 64,
        }
    }

    /// The number as a real, or as a float of a width that holds it.
    pub fn float(self, number: Symbolic<'t>, width: u32) -> Result<Float<'t>, Unsupported> {
        let (terms, is_real) = (self.encoder.terms, self.encoder.theory == Theory::Real);
        let term = match number {
            Symbolic::Known(Number::Int(int)) => return self.float(Symbolic::Known(Number::Real(int as f64)), width),
            Symbolic::Known(Number::Real(real)) if !is_real => ieee::literal(terms, Scalar::float(width as u8), real),
            Symbolic::Known(Number::Real(real)) if real.is_finite() => real::literal(terms, real, self.precision),
            // Bounds may be infinite. Some real that is far enough out compares with the others in the same way.
            Symbolic::Known(Number::Real(real)) => {
                terms.symbol("infinity".into(), Sort::Real) * terms.real(real.signum())
            }
            Symbolic::Real(real) if is_real => real,
            Symbolic::Real(float) => ieee::convert(float, width),
            Symbolic::Int(int) if !is_real => ieee::from_integer(int, true, width),
            Symbolic::Int(int) => float::convert(Theory::Real, Op::SToF, self.precision, int).value,
            _ => return Err(Unsupported),
        };
        Ok(self.encoder.float(term))
    }

    /// Two numbers as terms of one sort, and the constructor for a number of that sort.
    fn alike(self, a: Symbolic<'t>, b: Symbolic<'t>) -> Result<([Term<'t>; 2], Wrap<'t>), Unsupported> {
        if let (Some(a), Some(b)) = (self.truth(a), self.truth(b)) {
            return Ok(([a, b], Symbolic::Bool));
        }
        if let (Some(a), Some(b)) = (self.int(a), self.int(b)) {
            return Ok(([a, b].map(|int| int.resized(a.width().max(b.width()), true)), Symbolic::Int));
        }
        let width = Self::width(a).max(Self::width(b));
        Ok(([self.float(a, width)?.term, self.float(b, width)?.term], Symbolic::Real))
    }

    pub fn choose(self, condition: Term<'t>, a: Symbolic<'t>, b: Symbolic<'t>) -> Result<Symbolic<'t>, Unsupported> {
        let ([a, b], wrap) = self.alike(a, b)?;
        Ok(wrap(condition.choose(a, b)))
    }

    /// [`Self::choose`], where an integer stays an integer even if the other is a real.
    pub fn branch(self, condition: Term<'t>, a: Symbolic<'t>, b: Symbolic<'t>) -> Result<Symbolic<'t>, Unsupported> {
        if a.kind() == b.kind() { self.choose(condition, a, b) } else { Err(Unsupported) }
    }

    pub fn unary(self, function: Function, number: Symbolic<'t>) -> Partial<'t> {
        use Symbolic::{Bool, Int, Real};
        if let Some(truth) = self.truth(number) {
            return if function == Function::Not { self.total(Bool(!truth)) } else { self.nothing() };
        }
        if function == Function::Sqrt {
            let real = self.float(number, 64)?;
            return Ok((Real(real.sqrt().term), real.like(0.0).at_most(real)));
        }
        if let Some(int) = self.int(number) {
            let (wider, is_positive) =
                (int.resized((int.width() + 1).min(WIDEST), true), int.like(0).signed_below(int));
            let place = |place: Term<'t>| Int(place.resized(8, false));
            return match function {
                Function::Sub => self.total(Int(-wider)),
                Function::Abs => self.total(Int(integer::magnitude(wider))),
                Function::BitNot => self.total(Int(!int)),
                Function::IsPow2 => self.total(Bool(is_positive & (int & (int - int.like(1))).is_zero())),
                Function::ILog2 => Ok((place(integer::highest(int)), is_positive)),
                Function::Popcount => Ok((Int(integer::ones(int).resized(9, false)), !int.is_negative())),
                Function::Floor | Function::Ceil => self.total(Int(int)),
                Function::Ctz => Ok((place(integer::lowest(int)), !int.is_zero())),
                _ => self.nothing(),
            };
        }
        let (real, terms) = (self.float(number, Self::width(number))?, self.encoder.terms);
        let is_positive = real.like(0.0).less(real) & !real.is_infinite();
        let wide = || self.float(number, 64).map(|wide| wide.term);
        let unknown = |name, sort| terms.unknown(name, &[real.term], sort, |_| terms.truth(true));
        match (function, self.encoder.theory) {
            (Function::Sub, _) => self.total(Real((-real).term)),
            (Function::Abs, _) => self.total(Real(real.abs().term)),
            (Function::Floor, _) => self.total(Real(real.rounded("RTN").term)),
            (Function::Ceil, _) => self.total(Real(real.rounded("RTP").term)),
            (Function::IsPow2, Theory::Real) => self.total(Bool(is_positive & unknown("is_power", Sort::Bool))),
            (Function::ILog2, Theory::Real) => Ok((Int(unknown("exponent", Sort::Bits(12))), is_positive)),
            (Function::IsPow2, _) => {
                let (bits, fraction) = (real.term, real.term.slice(0, ieee::fraction_bits(real.term.width())));
                let is_denormal = bits.equals(fraction.resized(bits.width(), false));
                let is_single = (bits & (bits - bits.like(1))).is_zero();
                self.total(Bool(is_positive & is_denormal.choose(is_single, fraction.is_zero())))
            }
            (Function::ILog2, _) => {
                let (bits, exponent) = (wide()?, wide()?.slice(52, 12));
                let of_denormal = integer::highest(bits).resized(12, false) - exponent.like(1074);
                Ok((Int(exponent.is_zero().choose(of_denormal, exponent - exponent.like(1023))), is_positive))
            }
            _ => self.nothing(),
        }
    }

    pub fn binary(self, function: Function, a: Symbolic<'t>, b: Symbolic<'t>) -> Partial<'t> {
        use Function::*;
        if (a.kind() == Kind::Bool) != (b.kind() == Kind::Bool) {
            return self.nothing();
        }
        if !matches!(function, Eq | Ne | Lt | Le | Gt | Ge | Min | Max) {
            return match (self.int(a), self.int(b)) {
                (Some(a), Some(b)) => self.on_integers(function, a, b),
                _ if a.kind() == Kind::Bool => self.nothing(),
                _ => self.on_reals(function, self.float(a, 64)?, self.float(b, 64)?),
            };
        }
        let [x, y] = self.alike(a, b)?.0;
        let (real_x, real_y) = (self.encoder.float(x), self.encoder.float(y));
        let (less, equal, greater) = match a.kind().max(b.kind()) {
            Kind::Bool => (!x & y, x.equals(y), x & !y),
            Kind::Int => (x.signed_below(y), x.equals(y), y.signed_below(x)),
            Kind::Float => (real_x.less(real_y), real_x.equal(real_y), real_y.less(real_x)),
        };
        let is_ordered = match a.kind().max(b.kind()) {
            Kind::Float => !(real_x.is_nan() | real_y.is_nan()),
            _ => self.encoder.terms.truth(true),
        };
        self.total(Symbolic::Bool(match function {
            Eq => equal,
            Ne => !equal,
            Lt => less,
            Le => is_ordered & !greater,
            Gt => greater,
            Ge => is_ordered & !less,
            _ => return Ok((self.choose(if function == Min { greater } else { less }, b, a)?, is_ordered)),
        }))
    }

    fn on_integers(self, function: Function, a: Term<'t>, b: Term<'t>) -> Partial<'t> {
        let at = |width: u32| [a, b].map(|int| int.resized(width.min(WIDEST), true));
        let ([x, y], [wide_x, wide_y]) = (at(a.width().max(b.width())), at(a.width().max(b.width()) + 1));
        let by = b.resized(b.width().max(9), true);
        let (always, is_amount) = (self.encoder.terms.truth(true), by.below(by.like(WIDEST.into())));
        let overflows =
            wide_x.equals(wide_x.like(i128::MIN >> (WIDEST - wide_x.width()))) & wide_y.equals(wide_y.like(-1));
        let shift = |op, width| integer::shift(self.encoder.theory, op, a.resized(width, true), by);
        let (int, has_value) = match function {
            Function::Add => (wide_x + wide_y, always),
            Function::Sub => (wide_x - wide_y, always),
            Function::Mul => (at(a.width() + b.width())[0] * at(a.width() + b.width())[1], always),
            Function::Div => (wide_x.with("bvsdiv", wide_y), !b.is_zero() & !overflows),
            Function::Rem => (wide_x.with("bvsrem", wide_y), !b.is_zero() & !overflows),
            Function::BitAnd => (x & y, always),
            Function::BitOr => (x | y, always),
            Function::BitXor => (x ^ y, always),
            Function::Shl => (shift(Op::Shl, WIDEST), is_amount),
            Function::Shr => (shift(Op::SShr, a.width().max(8)), is_amount),
            _ => return self.nothing(),
        };
        Ok((Symbolic::Int(int), has_value))
    }

    fn on_reals(self, function: Function, a: Float<'t>, b: Float<'t>) -> Partial<'t> {
        let (always, is_real) = (self.encoder.terms.truth(true), self.encoder.theory == Theory::Real);
        let (result, has_value) = match function {
            Function::Add => (a + b, always),
            Function::Sub => (a - b, always),
            Function::Mul if is_real => (a * b, always),
            Function::Mul => (a * b, (a * b).is_zero().implies(a.is_zero() | b.is_zero())),
            Function::Div if is_real => (a / b, !b.is_zero()),
            Function::Div => (a / b, (a / b).is_zero().implies(a.is_zero())),
            Function::Rem if is_real => (a - b * (a / b).rounded("RTZ"), !b.is_zero()),
            Function::Rem => (self.encoder.float(ieee::unknown("fmod", &[a.term, b.term], 64)), always),
            _ => return self.nothing(),
        };
        Ok((Symbolic::Real(result.term), has_value & !result.is_nan() & !result.is_infinite()))
    }

    /// A computed constant, and the condition under which it has a value. An integer wraps, and a real is rounded.
    pub fn as_result(self, number: Symbolic<'t>, scalar: Scalar) -> Result<Option<[Term<'t>; 2]>, Unsupported> {
        let (always, width) = (self.encoder.terms.truth(true), u32::from(scalar.bits));
        Ok(match (scalar.kind, number.kind()) {
            (Kind::Bool, Kind::Bool) => self.truth(number).map(|truth| [truth, always]),
            (Kind::Bool, _) => self.int(number).map(|int| [int.bit(0), always]),
            (Kind::Int, _) => self.int(number).map(|int| [int.resized(width, true), always]),
            (Kind::Float, Kind::Bool) => None,
            (Kind::Float, _) if self.encoder.theory == Theory::Real => match number {
                Symbolic::Known(Number::Real(real)) if !real.is_finite() => return Err(Unsupported),
                _ => Some([self.float(number, width)?.term, always]),
            },
            (Kind::Float, _) => {
                let real = self.float(number, Self::width(number))?;
                let rounded = self.encoder.float(ieee::convert(real.term, width));
                let is_normal = rounded.like(scalar.least_normal()).at_most(rounded.abs()) & !rounded.is_infinite();
                Some([rounded.term, real.is_zero() | real.is_infinite() | is_normal])
            }
        })
    }
}
