//! Equality saturation of one function's arithmetic.
//!
//! [`import`] puts the values into an `egg::EGraph` and leaves effects and control flow behind as a skeleton.
//! [`saturate`] applies the rules, and [`extract`] chooses the cheapest terms and writes them
//! back. `docs/architecture.md` states the invariants that keep this sound.

mod analysis;
mod explain;
mod extract;
mod import;
mod node;
mod restrict;
mod saturate;
mod synonyms;
mod undefined;
mod uses;
mod view;

pub use explain::{Finding, Outcome, PassTrace, Trace};
pub use restrict::{Restricted, Restrictions};
pub use saturate::Budget;

use crate::analysis::control_flow::ControlFlow;
use crate::analysis::ranges::InitialRanges;
use crate::ir::{Cfg, Decls, Flags, Freedoms, Function, Loops, Modes, Op, Scalar, Shape, Value};
use crate::rules::syntax::Claim;
use crate::rules::{Rule, RuleId, RuleSet, Wants};
use crate::semantics::FloatMode;
use crate::support::hash::HashMap;
use crate::target::Costs;
use extract::Extraction;
use node::Mode;
use view::View;

/// The form that the optimized function will be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Only the ops and widths that SPIR-V has.
    Spirv,
    /// Any op, since the back end expands those that the GPU lacks.
    Listing,
}

/// What stays the same for all functions of a module.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub rules: &'a RuleSet,
    pub costs: &'a Costs,
    pub modes: &'a Modes,
    /// No instruction is granted more freedoms than these.
    pub freedoms: Freedoms,
    /// Whether the float mode is `fast`.
    pub is_fast: bool,
    /// Which ops the rules may make.
    pub output: Output,
    pub budget: Budget,
    /// Whether a function stays as it was if the rewritten one costs more. Instruction selection has to take what it
    /// finds, since the function may have ops that the GPU lacks.
    pub rejects_dearer: bool,
}

impl Settings<'_> {
    /// Whether rules may change float results, but must keep them accurate.
    pub fn needs_float_safety(&self) -> bool {
        !self.is_fast && !self.freedoms.is_empty()
    }

    /// Whether the float mode allows this rule. Lowering rules are left to the back end.
    pub fn allows(&self, rule: &Rule) -> bool {
        rule.claim != Claim::Lowers && self.freedoms.contains(rule.needs) && (self.is_fast || !rule.is_fast)
    }

    /// Whether the target has the features that this rule asks for.
    pub fn suits(&self, rule: &Rule) -> bool {
        rule.target.holds(&|feature| self.costs.has(feature))
    }

    /// The freedoms of [`Self::mode`].
    pub fn granted(&self, flags: Flags, denied: Freedoms, shapes: (Shape, Shape)) -> Freedoms {
        self.mode(flags, denied, shapes).granted
    }

    /// The mode of an instruction with these flags, first operand and result, whose users deny it some freedoms.
    fn mode(&self, flags: Flags, denied: Freedoms, (operand, result): (Shape, Shape)) -> Mode {
        let floats = [operand, result].into_iter().map(|shape| shape.scalar).filter(|scalar| scalar.is_float());
        // Ops on integers and booleans get the usual mode, so that they can share a class with a float comparison.
        let default = floats.map(|scalar| self.modes.freedoms(scalar)).reduce(Freedoms::intersection);
        Mode::of_floats(flags, default.unwrap_or(self.modes.freedoms(Scalar::F32)), denied | !self.freedoms)
    }

    /// Whether a rule may create this op.
    pub fn can_create(&self, op: Op, shape: Shape) -> bool {
        use Op::*;
        match op {
            Across => false,
            // Intrinsics are made before instructions are selected.
            _ if self.output == Output::Listing => !op.signature().is_intrinsic(),
            SDot | UDot | SUDot => self.modes.has_packed_dots(),
            Select => !shape.is_matrix(),
            Popcount | BitRev | FindLsb | FindUMsb | FindSMsb | UBfe | SBfe | Bfi => shape.scalar.bits == 32,
            Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 => shape.scalar.bits < 64,
            Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Radians | Degrees => shape.scalar.bits < 64,
            _ => !op.is_machine(),
        }
    }
}

/// What the rules have done so far.
#[derive(Clone, Debug, Default)]
pub struct RewriteLog {
    /// How often each rule was applied, in the e-graph or by a pass.
    pub applied: HashMap<RuleId, u64>,
    /// How many more applications are allowed.
    pub allowance: u64,
    /// Some e-graph reached its budget before it was saturated.
    pub is_over_budget: bool,
    /// Why some function was left unchanged, or what legalization had to leave.
    pub failure: Option<String>,
    /// An exact rule has relied on the bounds of a float.
    pub relies_on_bounds: bool,
    /// Some e-graph had a one-way rewrite.
    pub has_replacements: bool,
    pub trace: Option<Trace>,
}

impl RewriteLog {
    pub fn new(allowance: Option<u64>) -> RewriteLog {
        RewriteLog { allowance: allowance.unwrap_or(u64::MAX), ..RewriteLog::default() }
    }

    /// The freedoms that rules may use from now on. Once a rule has relied on the bounds of a float, no later round may
    /// change rounding. Fusion is the exception: the bounds allow for it, since any driver may fuse.
    pub fn freedoms(&self, float: FloatMode) -> Freedoms {
        match float {
            FloatMode::Strict => Freedoms::empty(),
            FloatMode::Default | FloatMode::Fast if self.relies_on_bounds => Freedoms::FINITE | Freedoms::CONTRACT,
            FloatMode::Default | FloatMode::Fast => Freedoms::all(),
        }
    }

    /// What held the rules back, for the report.
    pub fn hindrance(&self) -> Option<String> {
        let budget = "an e-graph reached its budget, so the best code found until then was kept";
        self.failure.clone().or_else(|| self.is_over_budget.then(|| budget.to_owned()))
    }

    pub fn count(&mut self, rule: RuleId) {
        *self.applied.entry(rule).or_default() += 1;
        self.allowance -= 1;
    }
}

/// The input function and its analyses.
struct FunctionInfo<'a> {
    decls: &'a Decls,
    function: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    restricted: Restricted<'a>,
    /// Whether its arguments come from outside the module, and so are never undefined.
    has_defined_params: bool,
}

impl FunctionInfo<'_> {
    fn shape(&self, value: Value) -> Option<Shape> {
        self.decls.shape(self.function.type_of(self.decls, value))
    }
}

/// Rewrites `function` with the cheapest equivalent arithmetic found. Returns whether it may have changed.
pub fn optimize(
    decls: &mut Decls,
    function: &mut Function,
    (cfg, ranges, has_defined_params): (&ControlFlow, &InitialRanges, bool),
    restricted: Restricted,
    settings: &Settings,
    log: &mut RewriteLog,
) -> bool {
    let loops = cfg.loops(function);
    match without_clock(|| {
        rewrite(decls, (function, cfg, &loops), (ranges, has_defined_params), restricted, settings, log)
    }) {
        Ok(rewritten) => rewritten.map(|rewritten| *function = rewritten).is_some(),
        Err(cause) => {
            log.failure = Some(format!("the arithmetic of a function was left unchanged, because {cause}"));
            log.trace.iter_mut().for_each(Trace::forget_graph);
            false
        }
    }
}

/// egg times each rebuild for its log, and calibrating its clock takes longer than optimizing a typical shader.
fn without_clock<T>(work: impl FnOnce() -> T) -> T {
    quanta::with_clock(&quanta::Clock::mock().0, work)
}

/// The better function, if there is one.
fn rewrite(
    decls: &mut Decls,
    (function, cfg, loops): (&Function, &Cfg, &Loops),
    (ranges, has_defined_params): (&InitialRanges, bool),
    restricted: Restricted,
    settings: &Settings,
    log: &mut RewriteLog,
) -> Result<Option<Function>, &'static str> {
    let (mut egraph, skeleton) =
        import::import(&FunctionInfo { decls, function, cfg, loops, restricted, has_defined_params }, ranges, settings);
    if settings.rules.wants.includes(Wants::USES) {
        uses::count(&mut egraph, &skeleton, function, cfg);
    }
    let applied = saturate::saturate(&mut egraph, skeleton.size, settings, log);
    if egraph.analysis.has_contradiction {
        return Err("two rules contradict each other; check your rule files with `eggshade rules prove`");
    }
    log.has_replacements |= !egraph.analysis.replacements.is_empty();
    // Even if no rule applied, there may be duplicates to merge or loop invariants to hoist.
    let is_idle = !applied
        && egraph.analysis.folds == 0
        && !skeleton.has_duplicates
        && cfg.order().iter().all(|&block| loops.depth(block) == 0);
    // `explain` goes on, to report the matches that failed, but must get the same function.
    if is_idle && log.trace.is_none() {
        return Ok(None);
    }
    let mut storage = Vec::new();
    let view = View::with_replacements(&egraph, &mut storage);
    let extraction = Extraction::new(&view, &skeleton, settings.costs)
        .ok_or("a value had only cyclic forms; please report this as a bug")?;
    let placed = extract::place(decls, (function, cfg, loops), &view, &skeleton, &extraction, settings.costs);
    let placed = placed.ok_or("a value could not be placed; please report this as a bug")?;
    let cost = |function: &Function| settings.costs.function(decls, (function, cfg, loops));
    let is_kept = !is_idle && (!settings.rejects_dearer || cost(&placed) <= cost(function));
    if let Some(trace) = &mut log.trace {
        let info = FunctionInfo { decls, function, cfg, loops, restricted, has_defined_params };
        explain::Explainer::new(&info, settings, &view, &skeleton, &extraction).record(trace, is_kept);
    }
    Ok(is_kept.then_some(placed))
}

/// Whether an op with this first operand and result depends on a float mode.
fn computes_floats(op: Op, operand: Shape, result: Shape) -> bool {
    !op.is_move() && (operand.scalar.is_float() || result.scalar.is_float())
}
