//! Matches rules against the instructions of a function, for the passes and for lowering.
//!
//! Rules ignore the signedness of integer types, so a cast that only changes it is looked through. A constant
//! vector or matrix matches a `construct` of its parts.

use super::eval::Bindings;
use super::expr::Safety;
use super::matcher::{Handle, Matcher, Slots, Subject};
use super::plan::{self, plan};
use super::program::Program;
use super::safety::Candidate;
use super::syntax::{Index, MAX_SLOTS, Pattern, Slot, Sort, Term};
use super::{OpSet, Rule, across};
use crate::analysis::facts::Facts;
use crate::analysis::uniformity::Variation;
use crate::ir::{Datum, Decls, Function, Global, GlobalKind, Inst, InstData, Op, Shape, Value};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use std::ops::ControlFlow;

/// The handle of the instruction being rewritten, which need not be in the function yet.
const ROOT: Handle = Handle::MAX;

/// A right side, ready to be built. The last step is the result.
pub struct Rewrite {
    pub steps: SmallVec<[(Step, Shape); 4]>,
    /// The matched instructions below the root.
    pub matched: SmallVec<[Inst; 4]>,
}

impl Rewrite {
    pub fn ops(&self) -> impl Iterator<Item = Op> {
        self.steps.iter().filter_map(|(step, _)| if let Step::Op(op, ..) = *step { Some(op) } else { None })
    }
}

#[derive(PartialEq)]
pub enum Step {
    Value(Value),
    Constant(Datum),
    /// An op, its lane index if it is an `extract`, and the steps that are its operands.
    Op(Op, u32, SmallVec<[u8; 4]>),
}

/// The ops and constants one and two levels below `root`, to compare with a rule's outline. It looks at no types, so
/// a `bitcast` counts both as itself and as its operand.
pub fn outline(function: &Function, root: &InstData) -> (OpSet, OpSet) {
    fn add(function: &Function, mut value: Value, ops: &mut OpSet, mut visit: impl FnMut(&InstData)) {
        while let Some(data) = value.inst().map(|inst| &function.insts[inst]) {
            *ops |= OpSet::of(if data.op == Op::Raw { Op::Across } else { data.op });
            visit(data);
            if data.op != Op::Bitcast {
                return;
            }
            value = data.args[0];
        }
        *ops |= OpSet::CONSTANT;
        *ops |= OpSet::of(Op::Construct);
    }
    let (mut operands, mut below) = (OpSet::default(), OpSet::default());
    for &operand in root.args.iter().take(4) {
        add(function, operand, &mut operands, |data| {
            data.args.iter().take(4).for_each(|&inner| add(function, inner, &mut below, |_| ()));
        });
    }
    (operands, below)
}

/// One instruction, with the function that computes its operands.
pub struct Site<'a> {
    decls: &'a Decls,
    function: &'a Function,
    root: &'a InstData,
    /// What is known about a value that is not a constant.
    facts: &'a dyn Fn(Value, Shape) -> Facts,
    /// Whether the float mode is `fast`.
    is_fast: bool,
    /// With this, rules also see the instructions that involve other invocations.
    whole: Option<&'a WholeFunction>,
    /// The entry that a rule has at its root, if that is one of those.
    wanted: u32,
}

/// What it takes a walk over the whole function to know.
pub struct WholeFunction {
    pub variation: Variation,
    pub uses: SecondaryMap<Inst, u32>,
}

impl<'a> Site<'a> {
    /// `None` unless `root` is an op on numbers, other than a cast between signs.
    pub fn new(
        decls: &'a Decls,
        function: &'a Function,
        root: &'a InstData,
        facts: &'a dyn Fn(Value, Shape) -> Facts,
    ) -> Option<Site<'a>> {
        let site = Site { decls, function, root, facts, is_fast: false, whole: None, wanted: u32::MAX };
        let changes_sign = || site.is_sign_cast(root) && function.type_of(decls, root.args[0]) != root.ty;
        (site.is_numeric(root) && !changes_sign()).then_some(site)
    }

    /// For a rule that matches an instruction that involves other invocations. `None` if `root` cannot be its root.
    pub fn across(
        (decls, function, whole): (&'a Decls, &'a Function, &'a WholeFunction),
        root: &'a InstData,
        facts: &'a dyn Fn(Value, Shape) -> Facts,
        rule: &Rule,
    ) -> Option<Site<'a>> {
        let wanted = match *rule.left.bare() {
            Pattern::Op(Op::Across, Index::Fixed(row), _) => row,
            _ => return Site::new(decls, function, root, facts).map(|site| Site { whole: Some(whole), ..site }),
        };
        let site = Site { decls, function, root, facts, is_fast: false, whole: Some(whole), wanted };
        site.entry(root).is_some_and(|(row, _)| row == wanted).then_some(site)
    }

    /// The entry and the operands of an instruction that involves other invocations, if rules are to see it.
    #[inline]
    fn entry(&self, data: &'a InstData) -> Option<(u32, &'a [Value])> {
        self.whole.filter(|_| !data.flags.non_uniform)?;
        let wanted = if std::ptr::eq(data, self.root) { self.wanted } else { u32::MAX };
        let entry = across::entry(self.decls, self.function, data, wanted)?;
        entry.1.iter().all(|&operand| self.shape_of(operand).is_some()).then_some(entry)
    }

    /// Sets whether the float mode is `fast`. By default it is not.
    pub fn fast(self, is_fast: bool) -> Site<'a> {
        Site { is_fast, ..self }
    }

    /// The right side for the first match of a rule whose guard holds. The rule's root op must be the instruction's.
    pub fn rewrite(&self, matcher: &mut Matcher<Handle>, (rule, program): &(Rule, Program)) -> Option<Rewrite> {
        let mut found = None;
        matcher.find(self, program, (ROOT, ROOT), usize::MAX, |slots, nodes| {
            found = found.take().or_else(|| MatchBindings::new(self, rule, slots).right_side(nodes));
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
        if value == ROOT {
            Some(self.root)
        } else {
            Value::from_bits(value).inst().map(|inst| &self.function.insts[inst])
        }
    }

    /// The parts of a constant vector or matrix. Any other value has none.
    fn constant_parts(&self, value: Handle) -> &'a [Global] {
        let global = Some(value).filter(|&value| value != ROOT).and_then(|value| Value::from_bits(value).global());
        match global.map(|global| self.decls.global_kind(global)) {
            Some(GlobalKind::Composite(parts)) => parts,
            _ => &[],
        }
    }

    fn datum(&self, value: Handle) -> Option<Datum> {
        self.decls.datum(Some(value).filter(|&value| value != ROOT).map(Value::from_bits)?)
    }
}

impl Subject for Site<'_> {
    type Node = Handle;

    fn nodes(&self, value: Handle, op: Op) -> impl Iterator<Item = Handle> {
        let is_node = self.may_have(value, op)
            && self.definition(value).is_none_or(|data| op == Op::Across || self.is_numeric(data));
        is_node.then_some(value).into_iter()
    }

    fn may_have(&self, value: Handle, op: Op) -> bool {
        match self.definition(value) {
            Some(data) if op == Op::Across => self.entry(data).is_some(),
            Some(data) => data.op == op,
            None => op == Op::Construct && !self.constant_parts(value).is_empty(),
        }
    }

    fn operands(&self, node: Handle) -> impl ExactSizeIterator<Item = Handle> {
        let (args, parts) = match self.definition(node) {
            Some(data) => (self.entry(data).map_or(&data.args[..], |entry| entry.1), &[][..]),
            None => (&[][..], self.constant_parts(node)),
        };
        (0..args.len() + parts.len()).map(move |at| {
            let mut value = args.get(at).map_or_else(|| parts[at].into(), |&arg| arg).to_bits();
            while let Some(cast) = self.definition(value).filter(|data| self.is_sign_cast(data)) {
                value = cast.args[0].to_bits();
            }
            value
        })
    }

    fn lane(&self, node: Handle) -> u32 {
        self.definition(node).map_or(0, |data| self.entry(data).map_or(data.imm, |entry| entry.0))
    }

    fn shape(&self, value: Handle) -> Shape {
        let shape = match value {
            ROOT => self.entry(self.root).map_or(self.decls.shape(self.root.ty), |entry| self.shape_of(entry.1[0])),
            _ => self.shape_of(Value::from_bits(value)),
        };
        shape.expect("only ops on numbers are matched")
    }

    fn is_constant(&self, value: Handle) -> bool {
        let is_scalar = |global| matches!(self.decls.global_kind(global), GlobalKind::Scalar(_));
        value != ROOT
            && Value::from_bits(value).global().is_some_and(|global| is_scalar(global) || self.datum(value).is_some())
    }

    fn splat_bits(&self, value: Handle) -> Option<u64> {
        let scalar = Some(value)
            .filter(|&value| value != ROOT)
            .and_then(|value| self.decls.scalar_bits(Value::from_bits(value)));
        scalar.or_else(|| self.datum(value)?.uniform())
    }
}

/// A match, as the rule's guard and computed constants see it.
struct MatchBindings<'s, 'a> {
    site: &'s Site<'a>,
    rule: &'s Rule,
    slots: Slots,
    constants: SmallVec<[Option<Datum>; MAX_SLOTS / 3]>,
}

impl<'s, 'a> MatchBindings<'s, 'a> {
    fn new(site: &'s Site<'a>, rule: &'s Rule, slots: Slots) -> Self {
        let constant =
            |((_, sort), value): (&(String, Sort), Handle)| if *sort == Sort::Lane { None } else { site.datum(value) };
        MatchBindings { site, rule, slots, constants: rule.variables.iter().zip(slots).map(constant).collect() }
    }

    fn candidate(&self) -> Candidate<'_, Self> {
        let Site { is_fast, root, .. } = *self.site;
        Candidate {
            rule: self.rule,
            bindings: self,
            shape: self.site.shape(ROOT),
            is_fast,
            is_relaxed: root.flags.relaxed,
        }
    }

    /// `None` if the guard does not hold, or the right side is ill-typed for this match or has a constant with no value.
    fn right_side(&self, nodes: &[Handle]) -> Option<Rewrite> {
        let rule = self.rule;
        rule.guard.as_ref().is_none_or(|guard| guard.holds(self)).then_some(())?;
        let plan = plan(&rule.right, Some(self.site.shape(ROOT)), &|slot| self.shape(slot))?;
        self.candidate().is_allowed(&plan).then_some(())?;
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
        let matched = nodes[1..].iter().filter_map(|&node| Value::from_bits(node).inst()).collect();
        Some(Rewrite { steps: plan.iter().map(step).collect::<Option<_>>()?, matched })
    }
}

/// The hints answer as if no term existed yet. Without the [`WholeFunction`], every value has other users, and all but
/// constants vary.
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
        match self.site.whole.filter(|_| self.slots[slot] != ROOT) {
            _ if self.constant(slot).is_some() => 0,
            Some(whole) => whole.variation.of(self.site.decls, Value::from_bits(self.slots[slot])),
            None => 2,
        }
    }

    fn is_used_once(&self, slot: Slot) -> bool {
        let inst = Some(self.slots[slot]).filter(|&value| value != ROOT).and_then(|it| Value::from_bits(it).inst());
        self.site.whole.zip(inst).is_some_and(|(whole, inst)| whole.uses[inst] == 1)
    }

    fn is_relaxed(&self, slot: Slot) -> bool {
        self.site.definition(self.slots[slot]).is_some_and(|data| data.flags.relaxed)
    }

    fn same(&self, a: Slot, b: Slot) -> bool {
        self.slots[a] == self.slots[b]
    }

    fn exists(&self, _: &Term) -> bool {
        false
    }

    fn is_safe(&self, guard: Safety) -> bool {
        self.candidate().satisfies(guard)
    }
}
