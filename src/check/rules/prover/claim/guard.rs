//! The guard and the computed constants of a claim.

use super::super::number::{Partial, Symbolic, Unsupported};
use super::{Encoding, is_same, variable};
use crate::check::rules::case::Match;
use crate::ir::{Scalar, Shape};
use crate::rules::expr::{Expr, Function, Number, Query};
use crate::rules::syntax::{self, Slot};
use crate::semantics::smt::ieee;
use crate::semantics::smt::ops::{Theory, Value};
use crate::semantics::smt::term::{Sort, Term};

impl<'t> Encoding<'t, '_> {
    pub(super) fn lanes(&self, expr: &Expr) -> usize {
        let mut lanes = 1;
        expr.walk(&mut |part| {
            if let &Expr::Constant(slot) | &Expr::Query(Query::Signed, slot) = part {
                lanes = lanes.max(self.value(slot).lanes.len());
            }
        });
        lanes
    }

    pub(super) fn constant(&self, expr: &Expr, shape: Shape) -> Result<Value<'t>, Unsupported> {
        if let &Expr::Constant(slot) = expr
            && self.value(slot).shape == shape
        {
            return Ok(self.value(slot).clone());
        }
        let mut lanes = Vec::new();
        for lane in 0..self.lanes(expr) {
            let (number, has_value) = self.expr(expr, lane)?;
            let nothing = || {
                [
                    variable(self.encoder, syntax::MAX_SLOTS, shape.scalar.bits.into(), shape.scalar),
                    self.encoder.terms.truth(false),
                ]
            };
            let [result, fits] = self.numbers.as_result(number, shape.scalar)?.unwrap_or_else(nothing);
            self.require(has_value & fits);
            lanes.push(result);
        }
        if lanes.len() != shape.lanes() {
            lanes.iter().for_each(|lane| self.require(lane.equals(lanes[0])));
            lanes = vec![lanes[0]; shape.lanes()];
        }
        Ok(Value::new(shape, lanes))
    }

    /// The value of an expression that depends on types and pins alone. Over the reals, reals are left to the solver.
    fn settled(&self, expr: &Expr) -> Option<Option<Number>> {
        let mut is_settled = true;
        expr.walk(&mut |part| {
            is_settled &= match *part {
                Expr::Constant(slot) | Expr::Query(Query::Signed, slot) => self.pins.iter().any(|pin| pin.0 == slot),
                _ => part.is_about_types(),
            }
        });
        let value =
            is_settled.then(|| expr.at(0, &Match { instance: self.instance, case: &self.pinned, nodes: &[] }))?;
        let is_rounded = matches!((value, expr), (Some(Number::Real(_)), Expr::Call(..)));
        (self.encoder.theory != Theory::Real || !is_rounded).then_some(value)
    }

    pub(super) fn expr(&self, expr: &Expr, lane: usize) -> Partial<'t> {
        let (numbers, terms) = (self.numbers, self.encoder.terms);
        if let Some(settled) = self.settled(expr) {
            return settled.map_or_else(|| numbers.nothing(), |number| numbers.total(Symbolic::Known(number)));
        }
        let hint = || {
            let place = self.instance.hints.iter().position(|hint| *hint == expr).expect("all hints are listed");
            terms.symbol(format!("hint_{place}"), Sort::Bool)
        };
        let variation = |slot| terms.symbol(format!("variation_{slot}"), Sort::Bits(8));
        numbers.total(match *expr {
            Expr::Constant(slot) | Expr::Query(Query::Signed, slot) => {
                let value = self.value(slot);
                match *expr {
                    _ if !value.shape.is_scalar() && lane >= value.lanes.len() => return numbers.nothing(),
                    Expr::Constant(_) => Symbolic::of_lane(value.shape.scalar, value.lane(lane).value),
                    _ => Symbolic::Int(as_bits(value.lane(lane).value)?),
                }
            }
            Expr::Lane(slot) => {
                let [low, high] = self.index(slot);
                Symbolic::Int(as_bits(high)?.above(as_bits(low)?).resized(3, false))
            }
            Expr::Part(slot, index) => {
                let value = self.value(slot);
                if !value.shape.is_vector() {
                    return numbers.nothing();
                }
                let places =
                    || (0..value.lanes.len()).map(|place| (self.is_part(index, place), value.lane(place).value));
                let lane = places().fold(value.lane(0).value, |others, (is_it, lane)| is_it.choose(lane, others));
                return Ok((Symbolic::of_lane(value.shape.scalar, lane), terms.any(places().map(|place| place.0))));
            }
            Expr::Query(Query::IsRelaxed, slot) => Symbolic::Bool(hint() & self.may_be_relaxed(self.value(slot))),
            Expr::Same(a, b) => Symbolic::Bool(hint() & is_same(self.value(a), self.value(b))),
            Expr::Exists(_)
            | Expr::Safety(_)
            | Expr::Query(Query::IsRisky | Query::IsModerate | Query::IsUsedOnce, _) => Symbolic::Bool(hint()),
            Expr::Query(Query::Variation, slot) => Symbolic::Int(variation(slot).resized(9, false)),
            Expr::Query(Query::IsUniform, slot) => Symbolic::Bool(variation(slot).below(terms.bits(2, 8))),
            Expr::Query(Query::IsConstant, slot) => Symbolic::Bool(variation(slot).is_zero()),
            Expr::Query(query, slot) => self.fact(query, slot)?,
            Expr::Call(function, ref args) => return self.call(function, args, lane),
            Expr::Literal(number) => Symbolic::Known(number),
        })
    }

    fn call(&self, function: Function, args: &[Expr], lane: usize) -> Partial<'t> {
        let (numbers, never) = (self.numbers, self.encoder.terms.truth(false));
        let condition = |expr| {
            let (number, has_value) = self.expr(expr, lane)?;
            Ok(numbers.truth(number).map_or((never, never), |truth| (truth, has_value)))
        };
        match function {
            Function::And | Function::Or => {
                // `goes_on` is that all the operands so far had the value that decides nothing.
                let (mut goes_on, mut has_value) = (!never, !never);
                for arg in args {
                    let (truth, has_truth) = condition(arg)?;
                    has_value = has_value & goes_on.implies(has_truth);
                    goes_on = goes_on & if function == Function::And { truth } else { !truth };
                }
                Ok((Symbolic::Bool(if function == Function::And { goes_on } else { !goes_on }), has_value))
            }
            Function::If => {
                let ((truth, has_truth), a, b) =
                    (condition(&args[0])?, self.expr(&args[1], lane)?, self.expr(&args[2], lane)?);
                let chosen = match (truth.known(), a.1.known(), b.1.known()) {
                    (Some(true), ..) | (None, _, Some(false)) => a.0,
                    (Some(false), ..) | (None, Some(false), _) => b.0,
                    _ => numbers.branch(truth, a.0, b.0)?,
                };
                Ok((chosen, has_truth & truth.choose(a.1, b.1)))
            }
            _ => {
                let (mut result, mut has_value) = self.expr(&args[0], lane)?;
                if args.len() == 1 {
                    return numbers.unary(function, result).map(|(result, is_so)| (result, has_value & is_so));
                }
                for arg in &args[1..] {
                    let (operand, has_operand) = self.expr(arg, lane)?;
                    let (next, has_next) = numbers.binary(function, result, operand)?;
                    (result, has_value) = (next, has_value & has_operand & has_next);
                }
                Ok((result, has_value))
            }
        }
    }

    /// A relaxed float has 32 bits, and a value that fits in 16.
    fn may_be_relaxed(&self, value: &Value<'t>) -> Term<'t> {
        let (terms, scalar) = (self.encoder.terms, value.shape.scalar);
        if scalar != Scalar::F32 || self.encoder.theory == Theory::Real {
            return terms.truth(!scalar.is_float() || scalar.bits == 32);
        }
        let fits = |lane: Term<'t>| ieee::is_nan(lane) | ieee::convert(ieee::convert(lane, 16), 32).equals(lane);
        !value.has_undefined() & terms.all(value.lanes.iter().map(|lane| fits(lane.value)))
    }

    /// Models an analysis: its answer is any that is true of every lane. If a lane is undefined, it must be trivial.
    fn fact(&self, query: Query, slot: Slot) -> Result<Symbolic<'t>, Unsupported> {
        let (terms, value) = (self.encoder.terms, self.value(slot));
        let (scalar, is_arbitrary) = (value.shape.scalar, value.has_undefined() | value.traps);
        let symbol = |sort| terms.symbol(format!("{}_{slot}", query.name()), sort);
        let lanes = value.lanes.iter().map(|lane| lane.value);
        let (answer, is_true, is_idle) = match (query, scalar.is_float()) {
            (Query::IsWhole | Query::IsNumber, true) => {
                let holds = lanes.map(|lane| self.encoder.float(lane)).map(|lane| match query {
                    Query::IsWhole => lane.is_nan() | lane.rounded("RTN").term.equals(lane.term),
                    _ => !lane.is_nan(),
                });
                let answer = symbol(Sort::Bool);
                (Symbolic::Bool(answer), answer.implies(terms.all(holds)), !answer)
            }
            (Query::Lo | Query::Hi, true) => {
                let bound = self.encoder.float(symbol(self.encoder.theory.sort(Scalar::float(64))));
                let mut holds = !bound.is_nan();
                for lane in lanes {
                    let lane = self.numbers.float(Symbolic::Real(lane), 64)?;
                    holds = holds & !if query == Query::Lo { lane.less(bound) } else { bound.less(lane) };
                }
                let widest = Number::Real(if query == Query::Lo { f64::NEG_INFINITY } else { f64::INFINITY });
                (Symbolic::Real(bound.term), holds, bound.equal(self.numbers.float(Symbolic::Known(widest), 64)?))
            }
            (Query::IsWhole | Query::IsNumber, false) | (_, true) => return Err(Unsupported),
            _ => {
                let answer = symbol(Sort::Bits(scalar.bits.into()));
                let holds = |lane: Term<'t>| match query {
                    Query::Zeros => (answer & lane).is_zero(),
                    Query::Ones => (answer & !lane).is_zero(),
                    Query::Lo => answer.at_most(lane),
                    Query::Hi => lane.at_most(answer),
                    Query::SignedLo => !lane.signed_below(answer),
                    _ => !answer.signed_below(lane),
                };
                let sign = i128::from(scalar.sign_bit());
                let is_idle = terms.all([0, -1, sign, sign - 1].map(|extreme| holds(answer.like(extreme))));
                let is_true = terms.all(lanes.map(as_bits).collect::<Result<Vec<_>, _>>()?.into_iter().map(holds));
                let signed = matches!(query, Query::SignedLo | Query::SignedHi);
                (Symbolic::Int(answer.resized(answer.width() + 1, signed)), is_true, is_idle)
            }
        };
        self.require(is_arbitrary.choose(is_idle, is_true));
        Ok(answer)
    }
}

/// A boolean becomes one bit.
fn as_bits(lane: Term) -> Result<Term, Unsupported> {
    match lane.sort {
        Sort::Bool => Ok(lane.choose(lane.terms.bits(1, 1), lane.terms.bits(0, 1))),
        Sort::Bits(_) => Ok(lane),
        _ => Err(Unsupported),
    }
}
