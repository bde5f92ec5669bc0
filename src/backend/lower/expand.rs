//! Replaces each op that a GPU lacks by the right side of the first `:lowers` rule that matches it.
//!
//! These rules stay out of the e-graph. An expansion is not equal to its op, and which one is used must not depend on
//! costs or budgets, or a listing could not be compared with its source bit for bit.

use super::{Writer, rewrite, unsupported};
use crate::analysis::facts::Facts;
use crate::ir::{Datum, Decls, Flags, Freedoms, Function, Inst, InstData, Op, Scalar, Shape, Value};
use crate::rules::eval::Bindings;
use crate::rules::plan::{Step, plan};
use crate::rules::syntax::{Claim, MAX_SLOTS, Pattern, Slot, Sort, Term, fits};
use crate::rules::{Rule, RuleId, RuleSet};
use crate::support::error::Error;
use crate::target::Description;
use smallvec::SmallVec;

/// Expansions nest no deeper than this, unless the rules go round in a circle.
const MAX_DEPTH: usize = 16;
/// Nor does one op take more rules than this.
const MAX_STEPS: usize = 1000;

/// Which ops to expand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Those on floats. The expansions of the others are exact, so the e-graph can look for better ones first.
    Floats,
    All,
}

pub struct Expander<'a> {
    target: &'a Description,
    rules: &'a RuleSet,
    /// Whether the float mode is `fast`.
    pub is_fast: bool,
    /// Each rule that was applied, once for each time.
    pub applied: Vec<RuleId>,
}

/// The work on one instruction.
pub(super) struct Job<'a, 'e, 'w> {
    expander: &'a mut Expander<'e>,
    pub writer: &'a mut Writer<'w>,
    reach: Reach,
    freedoms: Freedoms,
    depth: usize,
    first_step: usize,
}

impl<'a> Expander<'a> {
    pub fn new(target: &'a Description, rules: &'a RuleSet) -> Expander<'a> {
        Expander { target, rules, is_fast: false, applied: Vec::new() }
    }

    /// `function` must be scalarized. `freedoms` gives those of an instruction on such floats. Returns whether
    /// anything was expanded.
    pub fn run(
        &mut self,
        decls: &mut Decls,
        function: &mut Function,
        reach: Reach,
        freedoms: &dyn Fn(Inst, Flags, Scalar) -> Freedoms,
    ) -> Result<bool, Error> {
        rewrite(decls, function, |writer, inst, data| {
            let result = writer.builder.decls.shape(data.ty).filter(|_| data.op.signature().is_lanewise());
            let Some(result) = result.map(|shape| shape.scalar) else { return Ok(None) };
            let (freedoms, first_step) = (freedoms(inst, data.flags, result), self.applied.len());
            let mut job = Job { expander: self, writer, reach, freedoms, depth: 0, first_step };
            if job.keeps(data.op, result, &data.args) {
                return Ok(None);
            }
            if !job.is_on_floats(result, &data.args) {
                // Floats on the way to an integer result must be computed as written.
                job.writer.builder.flags.fast_math = Some(Freedoms::empty());
            }
            job.expand(data.op, result, &data.args).map(Some)
        })
    }
}

impl Job<'_, '_, '_> {
    fn is_on_floats(&self, result: Scalar, args: &[Value]) -> bool {
        result.is_float() || self.writer.scalar(args[0]).is_float()
    }

    fn width(&self, result: Scalar, args: &[Value]) -> u8 {
        result.bits.max(self.writer.scalar(args[0]).bits)
    }

    fn keeps(&self, op: Op, result: Scalar, args: &[Value]) -> bool {
        op.is_move()
            || self.expander.target.computes(op, self.width(result, args))
            || self.reach == Reach::Floats && !self.is_on_floats(result, args)
    }

    /// Appends `op`, or its expansion.
    pub fn op(&mut self, op: Op, result: Scalar, args: &[Value]) -> Result<Value, Error> {
        if !self.keeps(op, result, args) {
            return self.expand(op, result, args);
        }
        let flags = self.writer.builder.flags;
        if !self.is_on_floats(result, args) || op.is_move() {
            self.writer.builder.flags = Flags::default();
        }
        let value = self.writer.op(op, result, args);
        self.writer.builder.flags = flags;
        Ok(value)
    }

    fn expand(&mut self, op: Op, result: Scalar, args: &[Value]) -> Result<Value, Error> {
        let (target, rules, bits) = (self.expander.target, self.expander.rules, self.width(result, args));
        if self.depth == MAX_DEPTH || self.expander.applied.len() > self.first_step + MAX_STEPS {
            return Err(unsupported(format!("the rules that lower `{op}` for {} do not come to an end", target.name)));
        }
        self.depth += 1;
        let mut value = None;
        for &(id, _) in rules.starting_with(op) {
            let rule = rules.rule(id);
            let is_allowed = self.freedoms.contains(rule.needs) && (self.expander.is_fast || !rule.is_fast);
            if rule.claim == Claim::Lowers && is_allowed && target.suits(rule) {
                value = self.apply(id, result, args)?;
                if value.is_some() {
                    break;
                }
            }
        }
        let value = match value {
            Some(value) => value,
            None if matches!(bits, 8 | 16) => self.widen(op, result, args)?,
            None => {
                return Err(unsupported(format!("{} has no {bits}-bit `{op}`, and no rule lowers it", target.name)));
            }
        };
        self.depth -= 1;
        Ok(value)
    }

    /// `None` if the rule does not match.
    fn apply(&mut self, id: RuleId, result: Scalar, args: &[Value]) -> Result<Option<Value>, Error> {
        let rule: &Rule = self.expander.rules.rule(id);
        let mut bound = Bound::default();
        let has_sort =
            |bound: &Bound, slot: Slot| rule.variables[slot].1 != Sort::Constant || bound.constant(slot).is_some();
        let matches = bound.root(self.writer, &rule.left, result, args)
            && (0..rule.variables.len()).all(|slot| has_sort(&bound, slot))
            && rule.guard.as_ref().is_none_or(|guard| guard.holds(&bound));
        if !matches {
            return Ok(None);
        }
        let Some(plan) = plan(&rule.right, Some(result.into()), &|slot| bound.shape(slot)) else { return Ok(None) };
        let is_narrow = matches!(self.width(result, args), 8 | 16);
        let mut constants = SmallVec::<[Datum; 4]>::new();
        for (step, shape) in plan.iter().rev() {
            match step {
                _ if !shape.is_scalar() => return Ok(None),
                Step::Constant(expr) => match expr.constant(*shape, &bound) {
                    Some(datum) => constants.push(datum),
                    None => return Ok(None),
                },
                // Widening the whole op is shorter, and more accurate, than widening its parts.
                Step::Op(op, _, steps) if is_narrow => {
                    let bits = shape.scalar.bits.max(plan[usize::from(steps[0])].1.scalar.bits);
                    if !self.expander.target.computes(*op, bits) {
                        return Ok(None);
                    }
                }
                _ => {}
            }
        }
        self.expander.applied.push(id);
        let mut values = SmallVec::<[Value; 8]>::new();
        for (step, shape) in &plan {
            values.push(match step {
                &Step::Variable(slot) => bound.get(slot).value,
                Step::Constant(_) => self.writer.constant(shape.scalar, constants.pop().expect("it was made").lanes[0]),
                Step::Op(op, _, steps) => {
                    let args: SmallVec<[Value; 4]> = steps.iter().map(|&step| values[usize::from(step)]).collect();
                    self.op(*op, shape.scalar, &args)?
                }
            });
        }
        Ok(values.last().copied())
    }
}

struct Binding {
    value: Value,
    scalar: Scalar,
    constant: Option<Datum>,
}

/// A match against instructions. Operands are matched in the order in which they stand.
#[derive(Default)]
struct Bound([Option<Binding>; MAX_SLOTS]);

impl Bound {
    fn get(&self, slot: Slot) -> &Binding {
        self.0[slot].as_ref().expect("the left side binds every variable")
    }

    fn root(&mut self, writer: &Writer, pattern: &Pattern, result: Scalar, args: &[Value]) -> bool {
        match pattern {
            Pattern::Typed(shape, inner) => fits(*shape, result.into()) && self.root(writer, inner, result, args),
            Pattern::Op(_, _, patterns) => {
                patterns.iter().zip(args).all(|(each, &arg)| self.operand(writer, each, arg))
            }
            _ => false,
        }
    }

    fn operand(&mut self, writer: &Writer, pattern: &Pattern, value: Value) -> bool {
        let (scalar, decls) = (writer.scalar(value), &*writer.builder.decls);
        match *pattern {
            Pattern::Variable(slot) => {
                self.0[slot].get_or_insert(Binding { value, scalar, constant: decls.datum(value) }).value == value
            }
            Pattern::Literal(number) => {
                decls.scalar_bits(value).is_some_and(|bits| number.as_literal(scalar) == Some(bits))
            }
            Pattern::Typed(shape, ref inner) => fits(shape, scalar.into()) && self.operand(writer, inner, value),
            Pattern::Named(slot, ref inner) => {
                self.operand(writer, &Pattern::Variable(slot), value) && self.operand(writer, inner, value)
            }
            Pattern::Op(op, ..) => {
                let data: Option<&InstData> = writer.builder.function.defined_by(value, op);
                data.is_some_and(|data| op.signature().is_lanewise() && self.root(writer, pattern, scalar, &data.args))
            }
        }
    }
}

impl Bindings for Bound {
    fn shape(&self, slot: Slot) -> Shape {
        self.get(slot).scalar.into()
    }

    fn constant(&self, slot: Slot) -> Option<&Datum> {
        self.get(slot).constant.as_ref()
    }

    fn lane(&self, _: Slot) -> u32 {
        0
    }

    fn facts(&self, slot: Slot) -> Facts {
        self.constant(slot).map_or_else(|| Facts::unknown(self.get(slot).scalar), Facts::of_constant)
    }

    fn variation(&self, slot: Slot) -> u8 {
        if self.constant(slot).is_some() { 0 } else { 2 }
    }

    fn same(&self, a: Slot, b: Slot) -> bool {
        self.get(a).value == self.get(b).value
    }

    fn exists(&self, _: &Term) -> bool {
        false
    }
}
