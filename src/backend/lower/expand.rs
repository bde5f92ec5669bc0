//! Replaces each op that a GPU lacks by the right side of the first `:lowers` rule that matches it.
//!
//! These rules stay out of the e-graph. An expansion is not equal to its op, and which one is used must not depend on
//! costs or budgets, or a listing could not be compared with its source bit for bit.

use super::{Writer, rewrite, unsupported};
use crate::analysis::facts::Facts;
use crate::ir::{Decls, Flags, Freedoms, Function, Inst, InstData, Op, Scalar, Shape, Value};
use crate::rules::matcher::Matcher;
use crate::rules::rewrite::{Rewrite, Site, Step};
use crate::rules::syntax::Claim;
use crate::rules::{RuleId, RuleSet};
use crate::support::error::Error;
use crate::target::Description;
use smallvec::SmallVec;
use std::collections::BTreeSet;

/// Expansions nest no deeper than this, unless the rules go round in a circle.
const MAX_DEPTH: usize = 16;
/// Nor does one op take more rules than this.
const MAX_STEPS: usize = 1000;

/// Which ops to expand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Those on floats. The expansions of the others are exact, so the e-graph can look for better ones first.
    Floats,
    /// Those on floats that may not be rearranged.
    ExactFloats,
    All,
}

pub struct Expander<'a> {
    target: &'a Description,
    rules: &'a RuleSet,
    /// Whether the float mode is `fast`.
    pub is_fast: bool,
    /// Whether the result is the reference that a listing is checked against, and not code for the GPU.
    pub is_reference: bool,
    /// Each rule that was applied, once for each time.
    pub applied: Vec<RuleId>,
    /// Those that are not built in, with the types of the first operand and the result of what they replaced.
    pub own: BTreeSet<(RuleId, Scalar, Scalar)>,
}

/// The work on one instruction.
pub(super) struct Job<'a, 'e, 'w> {
    pub expander: &'a mut Expander<'e>,
    pub writer: &'a mut Writer<'w>,
    reach: Reach,
    freedoms: Freedoms,
    depth: usize,
    first_step: usize,
}

impl<'a> Expander<'a> {
    pub fn new(target: &'a Description, rules: &'a RuleSet) -> Expander<'a> {
        Expander { target, rules, is_fast: false, is_reference: false, applied: Vec::new(), own: BTreeSet::new() }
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
            || op == Op::Declared
            || self.expander.target.computes(op, self.width(result, args))
            || self.reach != Reach::All && !self.is_on_floats(result, args)
            || self.reach == Reach::ExactFloats && self.freedoms.intersects(Freedoms::REARRANGE)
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
            if rule.claim == Claim::Lowers && self.freedoms.contains(rule.needs) && target.suits(rule) {
                value = self.apply(id, op, result, args)?;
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

    /// Appends the right side of a rule. `None` if the rule does not apply.
    fn apply(&mut self, id: RuleId, op: Op, result: Scalar, args: &[Value]) -> Result<Option<Value>, Error> {
        let root = InstData::new(op, self.writer.ty(result), args.iter().copied());
        let (builder, no_facts) = (&self.writer.builder, |_, shape: Shape| Facts::unknown(shape.scalar));
        let found = Site::new(builder.decls, builder.function, &root, &no_facts).and_then(|site| {
            site.fast(self.expander.is_fast).rewrite(&mut Matcher::default(), self.expander.rules.compiled(id))
        });
        let Some(Rewrite { steps, .. }) = found else { return Ok(None) };
        let is_narrow = matches!(self.width(result, args), 8 | 16);
        let is_usable = |(step, shape): &(Step, Shape)| match step {
            _ if !shape.is_scalar() => false,
            &Step::Op(Op::Declared, number, _) => self.expander.target.declared_row(number).is_some(),
            // Widening the whole op is shorter, and more accurate, than widening its parts.
            Step::Op(op, _, operands) if is_narrow => {
                self.expander.target.computes(*op, shape.scalar.bits.max(steps[usize::from(operands[0])].1.scalar.bits))
            }
            _ => true,
        };
        if !steps.iter().all(is_usable) {
            return Ok(None);
        }
        self.expander.applied.push(id);
        if !self.expander.rules.file(id).is_built_in() {
            self.expander.own.insert((id, self.writer.scalar(args[0]), result));
        }
        let mut values = SmallVec::<[Value; 8]>::new();
        for (step, shape) in &steps {
            values.push(match step {
                &Step::Value(value) => value,
                Step::Constant(datum) => self.writer.constant(shape.scalar, datum.lanes[0]),
                &Step::Op(op, index, ref operands) => {
                    let args: SmallVec<[Value; 4]> = operands.iter().map(|&step| values[usize::from(step)]).collect();
                    if op == Op::Declared {
                        let ty = self.writer.ty(shape.scalar);
                        self.writer.shared(InstData::new(op, ty, args).with_imm(index))
                    } else {
                        self.op(op, shape.scalar, &args)?
                    }
                }
            });
        }
        Ok(values.last().copied())
    }
}
