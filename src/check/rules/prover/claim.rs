//! What a rule claims at one typing, as a formula that is satisfied by a counterexample.

use super::super::case::{Case, Match};
use super::super::instance::{Instance, Source};
use super::bitwise::bit_at;
use super::ieee;
use super::number::{Numbers, Partial, Symbolic, Unsupported};
use super::ops::{Encoder, Outcome, Theory, Value};
use super::solver::{self, Model};
use super::term::{Sort, Term};
use crate::facts::Facts;
use crate::ir::{Datum, Freedoms, Kind, Scalar, Shape};
use crate::rules::expr::{Expr, Function, Number, Query};
use crate::rules::syntax::{self, Claim, Index, Slot};
use std::cell::Cell;

/// A variable, and the bits that it is taken to have.
pub type Pin = (Slot, u64);

/// Both sides of an instance, as terms.
pub struct Encoding<'t, 'i> {
    instance: &'i Instance<'i>,
    encoder: Encoder<'t>,
    numbers: Numbers<'t>,
    pins: &'i [Pin],
    /// The pinned values, for working out what depends on nothing else.
    pinned: Case,
    is_one_lane: bool,
    nodes: Vec<Value<'t>>,
    /// That the rule matches, its guard holds, its constants have values and its freedoms' promises are kept.
    applies: Cell<Term<'t>>,
}

/// The condition under which the rule is wrong. Only a rule in which one lane stands for all may have `pins`.
pub fn failure<'t>(instance: &Instance, encoder: Encoder<'t>, pins: &[Pin]) -> Result<Term<'t>, Unsupported> {
    let folded = Encoding::new(instance, encoder, pins)?;
    let mut failure = folded.failure(None);
    if instance.minds_the_driver() {
        let contrary = Encoding::new(instance, Encoder { contrary: true, ..encoder }, pins)?;
        failure = failure | contrary.failure(instance.is_one_way().then(|| &folded.nodes[instance.left]));
    }
    Ok(failure)
}

/// The condition under which the rule applies and says something.
pub fn relevance<'t>(instance: &Instance, encoder: Encoder<'t>) -> Result<Term<'t>, Unsupported> {
    let encoding = Encoding::new(instance, encoder, &[])?;
    let left = &encoding.nodes[instance.left];
    Ok(encoding.applies.get() & !left.traps & encoder.terms.any(left.lanes.iter().map(|lane| !lane.undefined)))
}

/// The symbol for a lane of a variable.
pub fn variable<'t>(encoder: Encoder<'t>, slot: Slot, lane: usize, scalar: Scalar) -> Term<'t> {
    encoder.terms.symbol(format!("value_{slot}_{lane}"), encoder.theory.sort(scalar))
}

impl<'t, 'i> Encoding<'t, 'i> {
    fn new(instance: &'i Instance<'i>, encoder: Encoder<'t>, pins: &'i [Pin]) -> Result<Self, Unsupported> {
        let mut pinned = Case::new(instance);
        pins.iter().for_each(|&(slot, bits)| pinned.values[slot] = Datum::splat(instance.shapes[slot], bits));
        let floats = instance.nodes.iter().map(|node| node.shape.scalar).filter(|scalar| scalar.is_float());
        let numbers = Numbers { encoder, precision: floats.fold(Scalar::F32, Scalar::max) };
        let (is_one_lane, applies) = (instance.is_lanewise(), Cell::new(encoder.terms.truth(true)));
        let mut encoding =
            Encoding { instance, encoder, numbers, pins, pinned, is_one_lane, nodes: Vec::new(), applies };
        for node in &instance.nodes {
            let value = encoding.node(&node.source, encoding.shape(node.shape))?;
            encoding.nodes.push(value);
        }
        encoding.require_match()?;
        Ok(encoding)
    }

    fn shape(&self, shape: Shape) -> Shape {
        if self.is_one_lane { shape.scalar.into() } else { shape }
    }

    fn require(&self, condition: Term<'t>) {
        self.applies.set(self.applies.get() & condition);
    }

    fn value(&self, slot: Slot) -> &Value<'t> {
        &self.nodes[self.instance.slots[slot].expect("only a `$i` has no node")]
    }

    fn literal(&self, scalar: Scalar, bits: u64) -> Term<'t> {
        let terms = self.encoder.terms;
        if scalar.kind == Kind::Bool { terms.truth(bits != 0) } else { terms.bits(bits.into(), scalar.bits.into()) }
    }

    /// The two bits of a `$i`, as truths, since a bit vector would bar the tactics for reals.
    fn index(&self, slot: Slot) -> [Term<'t>; 2] {
        [0, 1].map(|bit| self.encoder.terms.symbol(format!("index_{slot}_{bit}"), Sort::Bool))
    }

    fn is_part(&self, index: Index, place: usize) -> Term<'t> {
        match index {
            Index::Fixed(part) => self.encoder.terms.truth(part as usize == place),
            Index::Bound(slot) => {
                let bits = self.index(slot).into_iter().enumerate();
                self.encoder.terms.all(bits.map(|(at, bit)| if place >> at & 1 == 1 { bit } else { !bit }))
            }
        }
    }

    fn node(&self, source: &Source, shape: Shape) -> Result<Value<'t>, Unsupported> {
        let (lanes, scalar) = (0..shape.lanes(), shape.scalar);
        Ok(match *source {
            Source::Variable(slot) => match self.pins.iter().find(|pin| pin.0 == slot) {
                Some(&(_, bits)) => Value::new(shape, lanes.map(|_| self.literal(scalar, bits))),
                None => Value::new(shape, lanes.map(|lane| variable(self.encoder, slot, lane, scalar))),
            },
            Source::Literal(_, number) if self.encoder.theory.sort(scalar) == Sort::Real => {
                self.constant(&Expr::Literal(number), shape)?
            }
            Source::Literal(bits, _) => Value::new(shape, lanes.map(|_| self.literal(scalar, bits))),
            Source::Computed(expr) => self.constant(expr, shape)?,
            Source::Op(op, index, ref args) => {
                let args: Vec<&Value> = args.iter().map(|&arg| &self.nodes[arg]).collect();
                self.encoder.encode(op, &|place| self.is_part(index, place), shape, &args)
            }
        })
    }

    fn require_match(&self) -> Result<(), Unsupported> {
        let (instance, terms) = (self.instance, self.encoder.terms);
        for slot in (0..instance.slots.len()).filter(|&slot| instance.sort(slot) == syntax::Sort::Lane) {
            let count = instance.shapes[slot].parts().1.into();
            self.require(terms.any((0..count).map(|place| self.is_part(Index::Bound(slot), place))));
        }
        for &(a, b) in &instance.twins {
            self.require(is_same(&self.nodes[a], &self.nodes[b]));
        }
        for value in instance.assumed_floats().map(|at| &self.nodes[at]) {
            for lane in &value.lanes {
                let float = self.encoder.float(lane.value);
                for (freedom, is_so, pole) in [
                    (Freedoms::NNAN, float.is_nan(), lane.poles[0]),
                    (Freedoms::NINF, float.is_infinite(), lane.poles[1]),
                ] {
                    if instance.rule.needs.contains(freedom) {
                        self.require(value.traps | !(is_so & !lane.undefined | pole));
                    }
                }
            }
        }
        if let Some(guard) = &instance.rule.guard {
            for lane in 0..self.lanes(guard) {
                let (truth, has_value) = self.expr(guard, lane)?;
                self.require(has_value & self.numbers.truth(truth).unwrap_or(terms.truth(false)));
            }
        }
        Ok(())
    }

    /// `excuse` is what the left side may give instead.
    fn failure(&self, excuse: Option<&Value<'t>>) -> Term<'t> {
        let (instance, terms) = (self.instance, self.encoder.terms);
        let (left, right) = (&self.nodes[instance.left], &self.nodes[instance.right]);
        let both_ways = terms.truth(!instance.is_one_way());
        // A lowering may pass through an infinity on its way. The reals cannot follow it there, but the tester does.
        let counts = terms.truth(self.encoder.theory != Theory::Real || instance.rule.claim != Claim::Lowers);
        let lanes = (0..left.lanes.len()).map(|lane| {
            let (a, b) = (left.lane(lane), right.lane(lane));
            let is_excused = terms.any(excuse.map(|other| self.agree(other.lane(lane), b)));
            let is_lost = b.undefined & (counts | !self.meets_a_pole());
            !a.undefined & (is_lost | !b.undefined & !self.agree(a, b) & !is_excused)
                | both_ways & a.undefined & !b.undefined
        });
        self.applies.get() & (!left.traps & (right.traps | terms.any(lanes)) | both_ways & left.traps & !right.traps)
    }

    fn meets_a_pole(&self) -> Term<'t> {
        let lanes = self.nodes[self.instance.left + 1..].iter().flat_map(|value| &value.lanes);
        self.encoder.terms.any(lanes.map(|lane| lane.poles[1]))
    }

    fn agree(&self, a: Outcome<'t>, b: Outcome<'t>) -> Term<'t> {
        let (a, b, instance) = (a.value, b.value, self.instance);
        if self.encoder.theory == Theory::Bitwise && a.sort != Sort::Bool {
            // The sides differ if there is a place at which they do.
            let place = self.encoder.terms.symbol("place".into(), Sort::Bits(a.width().ilog2()));
            return bit_at(a, place).equals(bit_at(b, place));
        }
        if a.sort == Sort::Real || !instance.nodes[instance.left].shape.scalar.is_float() {
            return a.equals(b);
        }
        let zeros = self.encoder.terms.truth(instance.rule.needs.contains(Freedoms::NSZ));
        a.equals(b) | ieee::is_nan(a) & ieee::is_nan(b) | zeros & ieee::is_zero(a) & ieee::is_zero(b)
    }

    fn lanes(&self, expr: &Expr) -> usize {
        let mut lanes = 1;
        expr.walk(&mut |part| {
            if let &Expr::Constant(slot) | &Expr::Query(Query::Signed, slot) = part {
                lanes = lanes.max(self.value(slot).lanes.len());
            }
        });
        lanes
    }

    fn constant(&self, expr: &Expr, shape: Shape) -> Result<Value<'t>, Unsupported> {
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

    fn expr(&self, expr: &Expr, lane: usize) -> Partial<'t> {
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
            Expr::Same(a, b) => Symbolic::Bool(hint() & is_same(self.value(a), self.value(b))),
            Expr::Exists(_) | Expr::Query(Query::IsRisky | Query::IsModerate, _) => Symbolic::Bool(hint()),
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

    /// What an analysis answers: anything that is true of every lane, and of any value if a lane is undefined.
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

/// A truth is one bit.
fn as_bits(lane: Term) -> Result<Term, Unsupported> {
    match lane.sort {
        Sort::Bool => Ok(lane.choose(lane.terms.bits(1, 1), lane.terms.bits(0, 1))),
        Sort::Bits(_) => Ok(lane),
        _ => Err(Unsupported),
    }
}

fn is_same<'t>(a: &Value<'t>, b: &Value<'t>) -> Term<'t> {
    let terms = a.traps.terms;
    if a.shape != b.shape {
        return terms.truth(false);
    }
    let lanes = a.lanes.iter().zip(&b.lanes);
    terms.all(lanes.map(|(a, b)| a.undefined.equals(b.undefined) & (a.undefined | a.value.equals(b.value))))
}

/// The case that a model stands for. What the model leaves open is 0.
pub fn case(instance: &Instance, model: &Model, pins: &[Pin]) -> Case {
    let read = |name: String, scalar: Scalar| {
        let text = model.get(&name)?;
        solver::bits(text).or_else(|| Some(scalar.encode(text.parse().ok()?)))
    };
    let bits = |name| read(name, Scalar::float(64));
    let mut case = Case::new(instance);
    for (slot, value) in case.values.iter_mut().enumerate() {
        for lane in 0..value.lanes.len() {
            let name = format!("value_{slot}_{}", if instance.is_lanewise() { 0 } else { lane });
            let index = (0..2).filter_map(|bit| Some(bits(format!("index_{slot}_{bit}"))? << bit)).sum();
            let pinned = pins.iter().find(|pin| pin.0 == slot).map(|pin| pin.1);
            value.lanes[lane] = pinned.or_else(|| read(name, value.shape.scalar)).unwrap_or(index);
        }
        case.variations[slot] = bits(format!("variation_{slot}")).unwrap_or(0) as u8;
    }
    case.hints = (0..64).filter_map(|place| Some(bits(format!("hint_{place}"))? << place)).sum();
    for (query, slot) in instance.analysed() {
        let Some(answer) = bits(format!("{}_{slot}", query.name())) else { continue };
        let scalar = instance.shapes[slot].scalar;
        let facts = case.doubts[slot].get_or_insert(Facts::unknown(scalar));
        match query {
            Query::Zeros => facts.zeros = answer,
            Query::Ones => facts.ones = answer,
            Query::Lo if scalar.is_float() => facts.float.lo = f64::from_bits(answer),
            Query::Hi if scalar.is_float() => facts.float.hi = f64::from_bits(answer),
            Query::Lo => facts.unsigned.0 = answer,
            Query::Hi => facts.unsigned.1 = answer,
            Query::SignedLo => facts.signed.0 = scalar.signed(answer),
            Query::SignedHi => facts.signed.1 = scalar.signed(answer),
            Query::IsWhole => facts.float.whole = answer == 1,
            _ => facts.float.number = answer == 1,
        }
    }
    case
}
