//! Applies the rules that need no cost model: those marked `:simplifies` or `:refines`, and those whose right side
//! only moves bits or is a constant.
//!
//! Whether float arithmetic may be rewritten depends on its users, anywhere in the module, and those restrictions go
//! out of date with every pass. So [`PASS`], which runs among the other simplifications, leaves float arithmetic alone.
//! [`FLOAT_PASS`] computes the restrictions first and then applies every rule.

use crate::analysis::facts::Facts;
use crate::analysis::float_safety::FloatSafety;
use crate::analysis::float_safety::hints::Hints;
use crate::analysis::ranges;
use crate::egraph::{self, Outcome, PassTrace, Restricted, Restrictions, RewriteLog};
use crate::ir::{
    self, Args, Builder, Decls, Effect, Flags, Freedoms, Function, Inst, InstData, Kind, Modes, Op, Shape, Value,
};
use crate::passes::edit::{self, Action};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Context, ModuleContext};
use crate::rules::matcher::{Handle, Matcher};
use crate::rules::rewrite::{self, Rewrite, Site, Step};
use crate::rules::syntax::Term;
use crate::rules::{Rule, RuleId, across};
use crate::semantics::eval::fold_inst;
use std::cell::RefCell;

pub static PASS: Pass = Pass::function("peephole", |cx| run(cx, None)).also_after(&[Changes::SELECTS, Changes::SHARED]);
pub static FLOAT_PASS: Pass = Pass::module("float-peephole", run_with_floats);

/// Rewrites may add this many instructions to a function, plus one for each that it has. Only a user's rules that
/// expand without end get that far.
pub(super) const MIN_GROWTH: usize = 64;

fn run_with_floats(context: &mut ModuleContext) {
    let ModuleContext { module, live, settings, clean_up } = context;
    let restrictions = Restrictions::new(module, live, settings.invariant_position);
    for &func in live.iter() {
        let workgroup = ranges::workgroup_size(module, func);
        let mut cx = Context { workgroup, ..Context::new(&mut module.decls, &mut module.functions[func], *settings) };
        if run(&mut cx, Some(restrictions.of(func))) {
            clean_up(&mut cx);
        }
    }
}

fn run(cx: &mut Context, restricted: Option<Restricted>) -> bool {
    let mut peephole = Peephole::new(cx, restricted);
    let growth_left = cx.rewrite_growth_left.get_or_insert(peephole.first_new + MIN_GROWTH);
    edit::rewrite(cx.decls, cx.function, &cx.cfg, |builder, inst| {
        let Some((rule, rewrite)) = peephole.find(builder.decls, builder.function, inst, &no_facts, |_| true) else {
            return Action::Keep;
        };
        let Some(left) = growth_left.checked_sub(rewrite.ops().count().saturating_sub(1)) else { return Action::Keep };
        *growth_left = left;
        Action::Replace(peephole.apply(builder, inst, rule, &rewrite))
    })
}

/// Bounds on floats may only be used in the e-graph, which protects what they come from.
pub fn no_facts(_: Value, shape: Shape) -> Facts {
    Facts { hints: Hints::RISKY, ..Facts::unknown(shape.scalar) }
}

/// Finds the rules that apply to the instructions of one function, during one pass.
pub struct Peephole<'a> {
    settings: egraph::Settings<'a>,
    log: &'a RefCell<RewriteLog>,
    /// With `None`, float arithmetic is left alone.
    restricted: Option<Restricted<'a>>,
    /// Empty unless float arithmetic is rewritten in the default float mode.
    safety: FloatSafety,
    /// The restrictions say nothing about instructions from this index on.
    first_new: usize,
    matcher: Matcher<Handle>,
    trace: Option<PassTrace>,
}

impl<'a> Peephole<'a> {
    pub fn new<'b: 'a>(cx: &Context<'b>, restricted: Option<Restricted<'a>>) -> Peephole<'a> {
        let log = cx.settings.log;
        let is_traced = log.borrow().trace.is_some();
        let settings = cx.settings.for_rules();
        let is_guarded = restricted.is_some() && settings.needs_float_safety();
        Peephole {
            settings,
            safety: if is_guarded { FloatSafety::new(cx.decls, cx.function, &cx.cfg) } else { FloatSafety::default() },
            log,
            restricted,
            first_new: cx.function.insts.len(),
            matcher: Matcher::default(),
            trace: is_traced.then(|| PassTrace::new(cx.decls, cx.function, &cx.cfg)),
        }
    }

    /// The operand or earlier value that a rule with a guard finds `inst` equal to, given these facts. The caller must
    /// replace `inst` by it.
    pub fn equal_value(&mut self, cx: &Context, inst: Inst, facts: &dyn Fn(Value, Shape) -> Facts) -> Option<Value> {
        let is_wanted = |rule: &Rule| rule.guard.is_some() && matches!(rule.right, Term::Variable(_));
        let shape = |value| cx.decls.shape(cx.function.type_of(cx.decls, value));
        // Rules look through a cast between signs, but the facts and the type that are needed may be the cast's.
        let operand = |value: Value| {
            let is_cast = |&arg: &Value| {
                cx.function.defined_by(arg, Op::Bitcast).is_some_and(|cast| cast.args[0] == value)
                    && shape(arg) == shape(value)
            };
            cx.function.insts[inst].args.iter().copied().find(is_cast).unwrap_or(value)
        };
        let both = |value, shape| {
            let own = facts(value, shape);
            own.meet(&facts(operand(value), shape)).unwrap_or(own)
        };
        let (rule, rewrite) = self.find(cx.decls, cx.function, inst, &both, is_wanted)?;
        let &[(Step::Value(value), _)] = &rewrite.steps[..] else { return None };
        let has_type = |&value: &Value| cx.function.type_of(cx.decls, value) == cx.function.insts[inst].ty;
        let value = [value, operand(value)].into_iter().find(has_type)?;
        self.record(cx.decls, cx.function, (rule, &rewrite), (value, usize::MAX));
        Some(value)
    }

    /// Appends the right side of a rule that applies to `inst`, and returns the value that must replace it.
    pub(super) fn apply(&self, builder: &mut Builder, inst: Inst, rule: RuleId, rewrite: &Rewrite) -> Value {
        let first_built = builder.function.insts.len();
        let value = build(builder, self.settings.modes, inst, rewrite);
        self.record(builder.decls, builder.function, (rule, rewrite), (value, first_built));
        if self.trace.is_some()
            && let Some(name) = builder.function.inst_notes.get(&inst).and_then(|notes| notes.name.clone())
        {
            edit::name(builder.function, value, name);
        }
        value
    }

    /// What is known about a value, with the hints of the float-safety analysis.
    pub(super) fn with_hints(&self, value: Value, known: Facts) -> Facts {
        let is_old = |inst: Inst| (inst.as_u32() as usize) < self.first_new;
        let hints = value.inst().map(|inst| if is_old(inst) { self.safety.hints(inst) } else { Hints::CARRIED });
        Facts { hints: known.hints | hints.unwrap_or_default(), ..known }
    }

    /// The first rule that applies to `inst`, and its right side.
    fn find(
        &mut self,
        decls: &Decls,
        function: &Function,
        inst: Inst,
        facts: &dyn Fn(Value, Shape) -> Facts,
        is_wanted: impl Fn(&Rule) -> bool,
    ) -> Option<(RuleId, Rewrite)> {
        let (settings, root) = (self.settings, &function.insts[inst]);
        settings.rules.starting_with(root.op).first()?;
        // Most instructions match no rule, so the cheapest tests come first.
        let has_float_result = || decls.shape(root.ty).is_some_and(|shape| shape.scalar.is_float());
        if self.restricted.is_none() && !root.op.keeps_bits() && has_float_result() {
            return None;
        }
        let (operands, below) = rewrite::outline(function, root);
        let mut candidates = settings
            .rules
            .fitting(root.op, operands, below)
            .filter(|(_, outline)| !outline.only_offers)
            .map(|&(id, _)| (id, settings.rules.compiled(id)))
            .filter(|(_, (rule, _))| is_wanted(rule))
            .peekable();
        candidates.peek()?;
        let granted = self.freedoms(decls, function, inst)?;
        let mut matcher = std::mem::take(&mut self.matcher);
        let with_hints = |value, shape| self.with_hints(value, facts(value, shape));
        let site = Site::new(decls, function, root, &with_hints).filter(|_| self.log.borrow().allowance > 0)?;
        let site = site.fast(settings.is_fast);
        let found = candidates.find_map(|(id, compiled @ (rule, _))| {
            (granted.contains(rule.needs) && settings.allows(rule) && settings.suits(rule)).then_some(())?;
            let mut rewrite = site.rewrite(&mut matcher, compiled)?;
            rewrite.matched.push(inst);
            self.is_valid(decls, function, rule, &rewrite).then_some((id, rewrite))
        });
        self.matcher = matcher;
        found
    }

    /// The freedoms that a rule may use on `inst`, where one that only moves bits limits none. `None` if no rule may
    /// match it here.
    fn freedoms(&self, decls: &Decls, function: &Function, inst: Inst) -> Option<Freedoms> {
        let data = &function.insts[inst];
        let result = decls.shape(data.ty)?;
        let operand =
            if data.op == Op::Raw { result } else { decls.shape(function.type_of(decls, *data.args.first()?))? };
        let shapes = (operand, result);
        let is_float = is_float_arithmetic(data.op, shapes);
        let is_modelled = [shapes.0, shapes.1].iter().all(|shape| self.settings.modes.computes(shape.scalar));
        (is_modelled || data.op.keeps_bits()).then_some(())?;
        match self.restricted.filter(|_| (inst.as_u32() as usize) < self.first_new) {
            // Removing a decorated instruction would lift its restrictions from its operands.
            _ if is_float && (data.flags.precise || data.flags.fast_math.is_some()) => None,
            Some(restricted) if is_float && restricted.is_invariant(inst) => None,
            Some(restricted) => {
                let denied = restricted.denied(inst) | self.safety.denied(inst, data.op);
                Some(self.settings.granted(data.flags, denied, shapes))
            }
            None => (!is_float).then_some(Freedoms::empty()),
        }
    }

    /// Whether the matched instructions allow the rule, and its right side can be built in their place. Matches that
    /// need more care are left to the e-graph.
    pub(super) fn is_valid(&self, decls: &Decls, function: &Function, rule: &Rule, rewrite: &Rewrite) -> bool {
        let matched = || rewrite.matched.iter().map(|&inst| &function.insts[inst]);
        let root = matched().next_back().expect("the root is matched");
        let allows = |&inst: &Inst| self.freedoms(decls, function, inst).is_some_and(|own| own.contains(rule.needs));
        let is_exact = !rule.needs.intersects(Freedoms::REARRANGE) && !root.flags.relaxed;
        let is_constant = |&step: &u8| match rewrite.steps[usize::from(step)].0 {
            Step::Value(value) => value.global().is_some(),
            Step::Constant(_) => true,
            Step::Op(..) => false,
        };
        let can_build = |&(ref step, shape): &(Step, Shape)| match *step {
            Step::Value(_) => true,
            _ if !self.settings.modes.computes(shape.scalar) => false,
            Step::Constant(ref datum) => !root.flags.relaxed || !shape.scalar.is_float() || datum.uniform() == Some(0),
            Step::Op(op, _, ref operands) => {
                let is_float = is_float_arithmetic(op, (rewrite.steps[usize::from(operands[0])].1, shape));
                let may_trap = root.op.is_numeric() && root.op.effect() != Effect::Pure;
                (op == Op::Across || self.settings.can_create(op, shape))
                    && matched().all(|data| data.flags == root.flags)
                    && (op.effect() != Effect::Pinned || may_trap)
                    && (!is_float || self.restricted.is_some() && (is_exact || !operands.iter().all(is_constant)))
            }
        };
        rewrite.matched.iter().all(allows) && rewrite.steps.iter().all(can_build)
    }

    /// Tells `explain` why a rule that matched was not applied.
    pub(super) fn record_obstacle(
        &self,
        decls: &Decls,
        function: &Function,
        found: (RuleId, &Rewrite),
        outcome: Outcome,
    ) {
        if let Some((trace, pass)) = self.log.borrow_mut().trace.as_mut().zip(self.trace.as_ref()) {
            pass.record_obstacle(trace, (decls, function), found, outcome);
        }
    }

    /// Counts a rewrite whose result is `value`, and whose new instructions start at index `first_built`.
    fn record(&self, decls: &Decls, function: &Function, (rule, rewrite): (RuleId, &Rewrite), result: (Value, usize)) {
        let mut log = self.log.borrow_mut();
        log.count(rule);
        if let Some((trace, pass)) = log.trace.as_mut().zip(self.trace.as_ref()) {
            pass.record(trace, (decls, function, &self.settings), (rule, rewrite), result);
        }
    }
}

fn is_float_arithmetic(op: Op, (operand, result): (Shape, Shape)) -> bool {
    !op.keeps_bits() && (operand.scalar.is_float() || result.scalar.is_float())
}

/// Appends the right side in place of `root`, and returns its result with the type of `root`.
fn build(builder: &mut Builder, modes: &Modes, root: Inst, rewrite: &Rewrite) -> Value {
    let InstData { ty, flags, .. } = builder.function.insts[root];
    let (is_signed, mut values) = (builder.decls.is_signed(ty), Args::new());
    for &(ref step, shape) in &rewrite.steps {
        let value = match *step {
            Step::Value(value) => value,
            Step::Constant(ref datum) => {
                let ty = builder.decls.numeric_type(shape, is_signed);
                builder.decls.constant(ty, &datum.lanes).into()
            }
            Step::Op(Op::Across, row, ref operands) => {
                let mut args: Args = operands.iter().map(|&step| values[usize::from(step)]).collect();
                args[1..].iter_mut().for_each(|id| *id = cast(builder, *id, false));
                let (row, root) = (&ir::across::TABLE[row as usize], builder.function.insts[root].clone());
                builder.flags = flags;
                across::build(builder, row, &args, &root)
            }
            Step::Op(Op::Insert, lane, ref operands) => {
                let [whole, part] = [0, 1].map(|at| cast(builder, values[usize::from(operands[at])], is_signed));
                builder.insert(whole, lane, part)
            }
            Step::Op(op, lane, ref operands) => {
                let mut args: Args = operands.iter().map(|&step| values[usize::from(step)]).collect();
                let is_signed = match op {
                    Op::UDiv | Op::UMod | Op::ZExt | Op::FToU => false,
                    Op::Extract | Op::ExtractDyn => builder.decls.is_signed(builder.type_of(args[0])),
                    _ => is_signed,
                };
                if matches!(op, Op::Select | Op::Splat | Op::Construct) {
                    args.iter_mut().for_each(|arg| *arg = cast(builder, *arg, is_signed));
                }
                let data = InstData::new(op, builder.decls.numeric_type(shape, is_signed), args).with_imm(lane);
                // An identity of integers need not hold at the 16 bits that a relaxed op may run at.
                let has_floats = shape.scalar.is_float() || rewrite.steps[usize::from(operands[0])].1.scalar.is_float();
                builder.flags = if has_floats { flags } else { Flags::default() };
                let is_constant = data.args.iter().all(|arg| arg.global().is_some());
                let folded = is_constant.then(|| fold_inst(builder.decls, modes, &data, &data.args)).flatten();
                folded.unwrap_or_else(|| builder.push(data))
            }
        };
        values.push(value);
    }
    cast(builder, values[values.len() - 1], is_signed)
}

/// An integer with this signedness. Other values are returned as they are.
fn cast(builder: &mut Builder, value: Value, is_signed: bool) -> Value {
    let from = builder.type_of(value);
    match builder.decls.shape(from) {
        Some(shape) if shape.scalar.kind == Kind::Int && builder.decls.is_signed(from) != is_signed => {
            let ty = builder.decls.numeric_type(shape, is_signed);
            builder.flags = Flags::default();
            builder.op(Op::Bitcast, ty, &[value])
        }
        _ => value,
    }
}
