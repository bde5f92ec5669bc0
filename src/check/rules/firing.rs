//! Checks that the optimizer can apply every built-in rule.
//!
//! The tester's sampler finds values that satisfy a rule's guard. From them this builds a function that computes the
//! rule's left side, optimizes it, and looks for the rule's name in the report. A rule that needs more than that to
//! fire can have a test in `tests/files` instead, with a `;! fires` line.

use super::case::{Case, Match, tightest};
use super::instance::{Instance, NodeKind};
use super::tester::run::{Arithmetic, Run};
use super::tester::sample::Sampler;
use super::tester::values::{self, Floats};
use crate::check::random::dice::Dice;
use crate::ir::literal::print_scalar;
use crate::ir::{Datum, Kind, Op, Scalar, Shape};
use crate::rules::expr::{Expr, Number, Query};
use crate::rules::plan::{Step, plan};
use crate::rules::syntax::{Claim, Index, Slot, Sort, Term};
use crate::rules::typing::each_typing;
use crate::rules::{Rule, RuleId, RuleSet, built_in};
use crate::{FloatMode, Level, Module, Optimizer, Options, Target};
use std::collections::BTreeSet;
use std::ops::ControlFlow;

/// How many typings of a rule are tried.
const TYPINGS: usize = 8;
/// How many functions are tried for a rule before it counts as never firing.
const ATTEMPTS: u64 = 400;
/// How many steps a search for values that satisfy a guard may take.
const PATIENCE: usize = 2000;

/// The float mode in which every rule is allowed.
const FLOAT_MODE: FloatMode = FloatMode::Fast;

const CAPABILITIES: &str = "capability Int8, Int16, Int64, Float16, Float64";

/// The passes that can simplify a left side before the rule sees it.
const SIMPLIFYING_PASSES: [&str; 4] = ["composites", "sccp", "paths", "forward"];

#[test]
fn every_built_in_rule_fires() {
    let rules = RuleSet::new(built_in::all());
    let tested = fired_in_file_tests();
    let fails = |id| fire(&rules, id).err().filter(|_| !tested.contains(rules.name(id)));
    let failures: Vec<String> = rules.ids().filter_map(fails).collect();
    assert!(failures.is_empty(), "fix or delete these {} rules:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn a_rule_that_the_optimizer_cannot_apply_is_reported() {
    // The rule is true, but the operands are folded before any rule can match them.
    let file = crate::rules::RuleFile::checked("my.rules", "(rule sum (iadd #a #b) => (iadd #b #a))").unwrap();
    let rules = RuleSet::new(vec![file]);
    assert!(rules.ids().all(|id| fire(&rules, id).is_err_and(|failure| failure.contains("`sum` never fired"))));
}

/// First tries the rule with all the others. If another rule or a pass always gets there first, tries it alone.
fn fire(rules: &RuleSet, id: RuleId) -> Result<(), String> {
    let (rule, file) = (rules.rule(id), rules.file(id));
    let instances = first_instances(rule);
    let is_for_listings = file.is_built_in() && !file.name.starts_with("rules/portable/");
    let mut options = Options::default().float(FLOAT_MODE);
    if is_for_listings || !rule.target.is_empty() {
        options = options.target(target_for(&instances[0]));
    }
    if rule.claim == Claim::Lowers {
        // Only the first lowering that matches is applied, so grant no freedom that an earlier one could use.
        options = options.level(Level::O0).float(if rule.needs.is_empty() { FloatMode::Strict } else { FLOAT_MODE });
    }
    let alone = options.clone().builtin_rules(false).rules("alone.rules", rules.source(id));
    let mut last = String::from("no values satisfy its guard");
    let alone = SIMPLIFYING_PASSES.into_iter().fold(alone, Options::disable);
    for (options, attempts) in [(options, ATTEMPTS / 10), (alone, ATTEMPTS)] {
        let optimizer = Optimizer::new(options).unwrap();
        for seed in 0..attempts {
            let Some(text) = function(&instances[seed as usize % instances.len()], &mut Dice::new(seed)) else {
                continue;
            };
            let report = Module::from_text(&text).and_then(|mut module| match is_for_listings {
                true => optimizer.compile(&module).map(|compiled| compiled.report),
                false => optimizer.optimize(&mut module),
            });
            if report.as_ref().is_ok_and(|report| report.rules.contains_key(&rule.name)) {
                return Ok(());
            }
            last = format!("{text}gave {:?}", report.map(|report| report.rules));
        }
    }
    Err(format!("`{}` never fired; the last attempt:\n{last}", rule.name))
}

fn fired_in_file_tests() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for entry in walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files")) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "sir") {
            let text = std::fs::read_to_string(path).unwrap();
            let lines = text.lines().filter_map(|line| line.strip_prefix(";! fires "));
            names.extend(lines.flat_map(str::split_whitespace).map(str::to_owned));
        }
    }
    names
}

fn first_instances(rule: &Rule) -> Vec<Instance<'_>> {
    let mut instances = Vec::new();
    _ = each_typing(rule, &mut |typing| {
        instances.extend(Instance::new(rule, typing).filter(|instance| !instance.is_ruled_out()));
        if instances.len() == TYPINGS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    instances
}

/// A GPU that has every portable op, and the ops and features that the rule names. It lacks the op that it lowers.
fn target_for(instance: &Instance) -> Target {
    let rule = instance.rule;
    let features = rule.target.wanted();
    let ops = instance.ops().chain(features.iter().filter_map(|name| Op::named(name)));
    let ops: Vec<&str> = ops.filter(|op| op.is_machine()).map(Op::name).collect();
    let entry =
        |names: &[&str], fields: &str| format!("[[op]]\nnames = {names:?}\nbits = [1, 8, 16, 32, 64]\n{fields}\n");
    let mut text = format!("features = {features:?}\n{}", include_str!("../../../tests/targets/everything.toml"));
    text += &entry(&ops, "");
    if rule.claim == Claim::Lowers {
        text += &entry(&[rule.left.root().unwrap().name()], "absent = true");
    }
    Target::from_text("test.toml", &text).unwrap_or_else(|error| panic!("{}: {error}", rule.name))
}

/// Text IR for a function that computes the left side, with operands that are likely to satisfy the guard.
fn function(instance: &Instance, dice: &mut Dice) -> Option<String> {
    let mut case = Sampler::new(instance, PATIENCE).next(dice)?;
    let others = second_values(instance, &mut case, dice)?;
    let mut text = FunctionText::default();
    let mut nodes: Vec<String> = Vec::new();
    for node in &instance.nodes[..=instance.left] {
        nodes.push(match node.kind {
            NodeKind::Variable(slot) => text.variable(instance, &case, slot, others[slot].as_ref()),
            NodeKind::Literal(bits, _) => constant(&Datum::splat(node.shape, bits)),
            NodeKind::Op(op, index, ref args) => {
                text.op(op, part(op, index, &case), node.shape, args.iter().map(|&arg| &nodes[arg]))
            }
            NodeKind::Computed(_) => unreachable!("only the right side computes constants"),
        });
    }
    for (bit, hint) in instance.hints.iter().enumerate() {
        if let Expr::Exists(term) = hint
            && case.hints >> bit & 1 == 1
        {
            text.also_compute(term, instance, &case, &nodes)?;
        }
    }
    let FunctionText { globals, params, body, .. } = text;
    let (params, shape, result) = (params.join(", "), instance.nodes[instance.left].shape, &nodes[instance.left]);
    Some(format!("{CAPABILITIES}\n{globals}fn @f({params}) -> {shape} {{\n{body}    return {result}\n}}\n"))
}

/// A second value for each `?x` whose bounds or bits the rule asks about, such that the guard still holds if `?x` may
/// be either. The function selects between the two, so that the analyses know a lot about `?x` but cannot fold it.
/// Sometimes the two are equal, which makes `?x` a constant.
fn second_values(instance: &Instance, case: &mut Case, dice: &mut Dice) -> Option<Vec<Option<Datum>>> {
    let mut slots: Vec<Slot> = instance.analysed().into_iter().map(|(_, slot)| slot).collect();
    slots.retain(|&slot| instance.sort(slot) == Sort::Value && instance.is_free(slot));
    case.widenings.fill(None);
    (0..PATIENCE / 10).find_map(|_| {
        let mut others = vec![None; case.values.len()];
        for &slot in &slots {
            let (shape, first) = (instance.shapes[slot], case.values[slot].lanes[0]);
            let lane = match dice.below(10) {
                0 => first,
                1..6 => first ^ 1 << dice.below(shape.scalar.bits.into()),
                _ => values::lane(shape.scalar, Floats::Moderate, Some(Number::of_lane(shape.scalar, first)), dice),
            };
            let other = Datum::splat(shape, lane);
            case.widenings[slot] = Some(tightest(&other));
            others[slot] = Some(other);
        }
        Run::new(instance, case, Arithmetic::Exact).map(|_| others)
    })
}

#[derive(Default)]
struct FunctionText {
    globals: String,
    params: Vec<String>,
    body: String,
    names_used: usize,
}

impl FunctionText {
    fn number(&mut self) -> usize {
        self.names_used += 1;
        self.names_used
    }

    fn param(&mut self, shape: Shape) -> String {
        let name = format!("%p{}", self.number());
        self.params.push(format!("{name}: {shape}"));
        name
    }

    fn op<'a>(
        &mut self,
        op: Op,
        part: Option<u64>,
        shape: Shape,
        args: impl IntoIterator<Item = &'a String>,
    ) -> String {
        let args: Vec<String> = args.into_iter().cloned().chain(part.map(|part| part.to_string())).collect();
        let name = format!("%v{}", self.number());
        self.body += &format!("    {name}: {shape} = {op} {}\n", args.join(", "));
        name
    }

    fn uniform(&mut self, shape: Shape) -> String {
        let (n, layout) = (self.number(), if shape.is_matrix() { " ColMajor MatrixStride(32)" } else { "" });
        self.globals += &format!("type $U{n} = struct(value: {shape} Offset(0){layout}) Block\n");
        self.globals += &format!("var @u{n}: *Uniform $U{n} DescriptorSet(0) Binding({n})\n");
        self.body += &format!("    %at{n} = access @u{n}, 0\n    %u{n} = load %at{n}\n");
        format!("%u{n}")
    }

    fn variable(&mut self, instance: &Instance, case: &Case, slot: Slot, other: Option<&Datum>) -> String {
        let (shape, value) = (instance.shapes[slot], constant(&case.values[slot]));
        if let Some(other) = other {
            if *other == case.values[slot] {
                return value;
            }
            let condition = self.param(Shape::vector(Scalar::BOOL, if shape.is_matrix() { 1 } else { shape.rows }));
            return self.op(Op::Select, None, shape, [&condition, &value, &constant(other)]);
        }
        let mut variation = None;
        instance.walk(&mut |expr| {
            if matches!(*expr, Expr::Query(Query::Variation | Query::IsUniform | Query::IsConstant, of) if of == slot) {
                variation = Some(case.variations[slot]);
            }
        });
        match (instance.sort(slot), variation) {
            (Sort::Constant, _) | (_, Some(0)) => value,
            (_, Some(1)) if shape.scalar.kind != Kind::Bool => self.uniform(shape),
            _ => self.param(shape),
        }
    }

    /// Computes the term of an `exists` hint, and stores it so that it is not dead. `nodes` names the left side's.
    fn also_compute(&mut self, term: &Term, instance: &Instance, case: &Case, nodes: &[String]) -> Option<()> {
        let (steps, mut names) = (plan(term, None, &|slot| instance.shapes[slot])?, Vec::new());
        let run = Run::to_names(instance, case, &mut Arithmetic::Exact);
        for (step, shape) in &steps {
            names.push(match *step {
                Step::Variable(slot) => nodes[instance.slots[slot]?].clone(),
                Step::Constant(expr) => {
                    constant(&expr.constant(*shape, &Match { instance, case, nodes: &run.values })?)
                }
                Step::Op(op, index, ref args) => {
                    self.op(op, part(op, index, case), *shape, args.iter().map(|&arg| &names[usize::from(arg)]))
                }
            });
        }
        let n = self.number();
        self.globals += &format!("var @out{n}: *Output {} Location({n})\n", steps.last()?.1);
        self.body += &format!("    store @out{n}, {}\n", names.last()?);
        Some(())
    }
}

/// The index of an `extract`.
fn part(op: Op, index: Index, case: &Case) -> Option<u64> {
    op.has_lane().then(|| case.part(index).into())
}

fn constant(Datum { shape, lanes, .. }: &Datum) -> String {
    let group = |items: Vec<String>| if items.len() == 1 { items.concat() } else { format!("({})", items.join(", ")) };
    let column = |lanes: &[u64]| group(lanes.iter().map(|&lane| print_scalar(shape.scalar, false, lane)).collect());
    format!("{shape} {}", group(lanes.chunks(shape.rows.into()).map(column).collect()))
}
