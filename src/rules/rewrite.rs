//! Matches rules against the instructions of a function, for the passes and for lowering.
//!
//! Rules ignore the signedness of integer types, so a cast that only changes it is looked through.

use super::eval::Bindings;
use super::matcher::{Handle, Matcher, Slots, Subject};
use super::plan::{self, plan};
use super::program::Program;
use super::syntax::{Index, MAX_SLOTS, Slot, Sort, Term};
use super::{OpSet, Rule};
use crate::analysis::facts::Facts;
use crate::ir::{Datum, Decls, Function, InstData, Op, Shape, Value};
use smallvec::SmallVec;
use std::ops::ControlFlow;

/// The handle of the instruction being rewritten, which need not be in the function yet.
const ROOT: Handle = Handle::MAX;

/// A right side, ready to be built. The last step is the result.
pub struct Rewrite {
    pub steps: SmallVec<[(Step, Shape); 4]>,
}

pub enum Step {
    Value(Value),
    Constant(Datum),
    /// An op, its lane index if it is an `extract`, and the steps that are its operands.
    #[allow(dead_code)]
    Op(Op, u32, SmallVec<[u8; 4]>),
}

/// One instruction, with the function that computes its operands.
pub struct Site<'a> {
    decls: &'a Decls,
    function: &'a Function,
    root: &'a InstData,
    /// What is known about a value that is not a constant.
    facts: &'a dyn Fn(Value, Shape) -> Facts,
    matcher: std::cell::RefCell<Matcher<&'a InstData>>,
}

impl<'a> Site<'a> {
    /// `None` unless `root` is an op on numbers.
    pub fn new(
        decls: &'a Decls,
        function: &'a Function,
        root: &'a InstData,
        facts: &'a dyn Fn(Value, Shape) -> Facts,
    ) -> Option<Site<'a>> {
        let site = Site { decls, function, root, facts, matcher: Default::default() };
        (site.is_numeric(root) && !site.is_sign_cast(root)).then_some(site)
    }

    /// The ops and constants among the root's operands, to compare with a rule's outline.
    #[allow(dead_code)]
    pub fn operand_ops(&self) -> OpSet {
        let mut ops = OpSet::default();
        for operand in self.operands(self.root) {
            ops |= self.definition(operand).map_or(OpSet::CONSTANT, |data| OpSet::of(data.op));
        }
        ops
    }

    /// The right side for the first match of a rule whose guard holds. The rule's root op must be the instruction's.
    /// `admits` receives the matched instructions, root first, and may reject them.
    pub fn rewrite(
        &self,
        (rule, program): &(Rule, Program),
        mut admits: impl FnMut(&[&'a InstData]) -> bool,
    ) -> Option<Rewrite> {
        let mut found = None;
        self.matcher.borrow_mut().find(self, program, (ROOT, self.root), usize::MAX, |slots, matched| {
            if found.is_none() && admits(matched) {
                found = MatchBindings::new(self, rule, slots).right_side(rule);
            }
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    fn shape_of(&self, value: Value) -> Option<Shape> {
        self.decls.shape(self.function.type_of(self.decls, value))
    }

    /// `extract` and `select` also take structs and arrays, which rules cannot describe.
    fn is_numeric(&self, data: &InstData) -> bool {
        data.op.is_numeric()
            && !data.flags.non_uniform
            && self.decls.shape(data.ty).is_some()
            && data.args.iter().all(|&arg| self.shape_of(arg).is_some())
    }

    fn is_sign_cast(&self, data: &InstData) -> bool {
        data.op == Op::Bitcast && self.shape_of(data.args[0]) == self.decls.shape(data.ty)
    }

    fn definition(&self, value: Handle) -> Option<&'a InstData> {
        Value::from_bits(value).inst().map(|inst| &self.function.insts[inst])
    }

    fn datum(&self, value: Handle) -> Option<Datum> {
        self.decls.datum(Some(value).filter(|&value| value != ROOT).map(Value::from_bits)?)
    }
}

impl<'a> Subject for Site<'a> {
    type Node = &'a InstData;

    fn nodes(&self, value: Handle, op: Op) -> impl Iterator<Item = &'a InstData> {
        self.definition(value).filter(|data| data.op == op && self.is_numeric(data)).into_iter()
    }

    fn may_have(&self, value: Handle, op: Op) -> bool {
        self.definition(value).is_some_and(|data| data.op == op)
    }

    fn operands(&self, node: &'a InstData) -> impl ExactSizeIterator<Item = Handle> {
        node.args.iter().map(|&arg| {
            let mut value = arg.to_bits();
            while let Some(cast) = self.definition(value).filter(|data| self.is_sign_cast(data)) {
                value = cast.args[0].to_bits();
            }
            value
        })
    }

    fn lane(&self, node: &'a InstData) -> u32 {
        node.imm
    }

    fn shape(&self, value: Handle) -> Shape {
        let shape = if value == ROOT { self.decls.shape(self.root.ty) } else { self.shape_of(Value::from_bits(value)) };
        shape.expect("only ops on numbers are matched")
    }

    fn is_constant(&self, value: Handle) -> bool {
        self.datum(value).is_some()
    }

    fn splat_bits(&self, value: Handle) -> Option<u64> {
        self.datum(value)?.uniform()
    }
}

/// A match, as the rule's guard and computed constants see it.
struct MatchBindings<'s, 'a> {
    site: &'s Site<'a>,
    slots: Slots,
    constants: SmallVec<[Option<Datum>; MAX_SLOTS / 3]>,
}

impl<'s, 'a> MatchBindings<'s, 'a> {
    fn new(site: &'s Site<'a>, rule: &Rule, slots: Slots) -> Self {
        let constant =
            |((_, sort), value): (&(String, Sort), Handle)| if *sort == Sort::Lane { None } else { site.datum(value) };
        MatchBindings { site, slots, constants: rule.variables.iter().zip(slots).map(constant).collect() }
    }

    /// `None` if the guard does not hold, or the right side is ill-typed for this match or has a constant with no value.
    fn right_side(&self, rule: &Rule) -> Option<Rewrite> {
        rule.guard.as_ref().is_none_or(|guard| guard.holds(self)).then_some(())?;
        let plan = plan(&rule.right, Some(self.site.shape(ROOT)), &|slot| self.shape(slot))?;
        let step = |&(ref step, shape): &(plan::Step, Shape)| {
            let step = match *step {
                plan::Step::Variable(slot) if self.slots[slot] == ROOT => return None,
                plan::Step::Variable(slot) => Step::Value(Value::from_bits(self.slots[slot])),
                plan::Step::Constant(expr) => Step::Constant(expr.constant(shape, self)?),
                plan::Step::Op(op, Index::Fixed(lane), ref operands) => Step::Op(op, lane, operands.clone()),
                plan::Step::Op(op, Index::Bound(slot), ref operands) => {
                    let lanes = plan[usize::from(operands[0])].1.parts().1;
                    Step::Op(op, Some(self.slots[slot]).filter(|&lane| lane < lanes.into())?, operands.clone())
                }
            };
            Some((step, shape))
        };
        Some(Rewrite { steps: plan.iter().map(step).collect::<Option<_>>()? })
    }
}

/// The hints answer as if nothing were shared and every value that is not a constant varied.
impl Bindings for MatchBindings<'_, '_> {
    fn shape(&self, slot: Slot) -> Shape {
        self.site.shape(self.slots[slot])
    }

    fn constant(&self, slot: Slot) -> Option<&Datum> {
        self.constants[slot].as_ref()
    }

    fn lane(&self, slot: Slot) -> u32 {
        self.slots[slot]
    }

    fn facts(&self, slot: Slot) -> Facts {
        match (self.constant(slot), self.slots[slot]) {
            (Some(datum), _) => Facts::of_constant(datum),
            (None, ROOT) => Facts::unknown(self.shape(slot).scalar),
            (None, value) => (self.site.facts)(Value::from_bits(value), self.shape(slot)),
        }
    }

    fn variation(&self, slot: Slot) -> u8 {
        if self.constant(slot).is_some() { 0 } else { 2 }
    }

    fn same(&self, a: Slot, b: Slot) -> bool {
        self.slots[a] == self.slots[b]
    }

    fn exists(&self, _: &Term) -> bool {
        false
    }
}
