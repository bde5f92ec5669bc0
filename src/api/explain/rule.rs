//! What became of one rule, as text.

use crate::api::optimizer::Optimizer;
use crate::egraph::{Finding, Outcome, Output, Trace};
use crate::ir::Module;
use crate::pipeline::Level;
use crate::rules::syntax::Claim;
use crate::rules::{self, Rule, RuleId, RuleSet, built_in};
use crate::support::error::Error;
use std::fmt::Write;

/// How many places are shown for each outcome.
const MAX_PLACES: usize = 5;
/// How many differences are shown for the nearest miss.
const MAX_DIFFERENCES: usize = 3;

const NEEDS_A_GPU: &str = "only a GPU's listing can use it; add --target, with a name that `eggshade targets` lists";

pub fn explain(optimizer: &Optimizer, module: &Module, name: &str, output: Output) -> Result<String, Error> {
    let Some(id) = optimizer.rule_named(name) else { return unused(optimizer, name) };
    let (rules, pipeline) = (optimizer.all_rules(), &optimizer.pipeline);
    let (rule, heading) = (rules.rule(id), heading(rules, id));
    if !rules.is_enabled(id) {
        return Ok(heading + "disabled: it was turned off\n");
    }
    let follow = |output| Ok::<_, Error>(optimizer.traced(module, output, Trace::following(id))?.1);
    let in_listing = || match rule.claim {
        Claim::Lowers => lowering(optimizer, module, rule),
        _ => Ok(findings(optimizer, id, &follow(Output::Listing)?)),
    };
    if output == Output::Listing {
        return Ok(heading + &in_listing()?);
    }
    let furthest = |trace: &Trace| trace.findings.first().map(|finding| finding.outcome);
    let is_portable = id.index() < pipeline.rules.ids().len() && rule.claim != Claim::Lowers;
    let trace = is_portable.then(|| follow(Output::Spirv)).transpose()?;
    let (has_gpu, target) = (pipeline.backend.is_some(), pipeline.target.name());
    let needs_listing = |trace: &Trace| matches!(furthest(trace), Some(Outcome::LacksOp(op, _)) if op.is_machine());
    let text = match trace.filter(|trace| !(has_gpu && needs_listing(trace))) {
        None if has_gpu => in_listing()? + &format!("note: this is the {target} listing; SPIR-V cannot use the rule\n"),
        None => format!("target: {NEEDS_A_GPU}\n"),
        Some(trace) => {
            let may_go_on = has_gpu && matches!(furthest(&trace), None | Some(Outcome::WrongTarget));
            let goes_on = may_go_on && follow(Output::Listing).is_ok_and(|later| furthest(&later) > furthest(&trace));
            let note = format!("note: it gets further in the {target} listing; add --emit linear to see that\n");
            findings(optimizer, id, &trace) + if goes_on { &note } else { "" }
        }
    };
    Ok(heading + &text)
}

fn heading(rules: &RuleSet, id: RuleId) -> String {
    format!("{}:{}: {}\n", rules.file(id).name, rules.line(id), rules.source(id))
}

/// For a name that none of the optimizer's rules has.
fn unused(optimizer: &Optimizer, name: &str) -> Result<String, Error> {
    let (own, built_in) = (optimizer.all_rules(), RuleSet::new(built_in::all()));
    if let Some(id) = built_in.ids().find(|&id| built_in.name(id) == name) {
        let is_left_out = !optimizer.options.builtin_rules && built_in.rule(id).claim != Claim::Lowers;
        let cause =
            if is_left_out { "disabled: the built-in rules are left out" } else { &format!("target: {NEEDS_A_GPU}") };
        return Ok(format!("{}{cause}\n", heading(&built_in, id)));
    }
    let names = [own, &built_in].into_iter().flat_map(|rules| rules.ids().map(|id| rules.name(id)));
    let help = rules::nearest(name, names).map_or(String::new(), |near| format!("; did you mean `{near}`?"));
    Err(Error::Option { cause: format!("no rule is called `{name}`{help}") })
}

fn findings(optimizer: &Optimizer, id: RuleId, trace: &Trace) -> String {
    let (rule, program) = optimizer.all_rules().compiled(id);
    let level = optimizer.pipeline.level;
    if trace.findings.is_empty() && (level == Level::O0 || level == Level::O1 && program.only_offers) {
        return format!("level: it takes -O{} or more\n", if program.only_offers { 2 } else { 1 });
    }
    let mut text = if trace.findings.is_empty() { no_match(trace) } else { String::new() };
    for alike in trace.findings.chunk_by(|a, b| a.outcome == b.outcome) {
        let _ = writeln!(text, "{}", describe(rule, alike[0].outcome));
        let mut alike: Vec<&Finding> = alike.iter().collect();
        alike.sort_by_key(|finding| finding.inst.is_none());
        for finding in alike.iter().take(MAX_PLACES) {
            let _ = writeln!(text, "  at {}", finding.place);
            finding.details.iter().for_each(|detail| text.extend(["    ", detail, "\n"]));
        }
        if alike.len() > MAX_PLACES {
            let _ = writeln!(text, "  and at {} more", alike.len() - MAX_PLACES);
        }
    }
    text
}

fn no_match(trace: &Trace) -> String {
    let mut text = match &trace.near_miss {
        Some(near) if near.differences.is_empty() => {
            return format!("budget: the search ended before it came to this match\n  at {}\n", near.place);
        }
        _ => "no match: nothing has the form of its left side, once the passes and folding are done\n".to_owned(),
    };
    if let Some(near) = &trace.near_miss {
        let _ = writeln!(text, "  nearest is {}", near.place);
        near.differences.iter().take(MAX_DIFFERENCES).for_each(|difference| text.extend(["    ", difference, "\n"]));
        if near.differences.len() > MAX_DIFFERENCES {
            let _ = writeln!(text, "    and {} more", near.differences.len() - MAX_DIFFERENCES);
        }
    }
    trace.out_of_reach.iter().take(MAX_PLACES).for_each(|code| text.extend(["note: ", code, "\n"]));
    text
}

/// A lowering rule has no rivals on cost: the first that fits an op is applied.
fn lowering(optimizer: &Optimizer, module: &Module, rule: &Rule) -> Result<String, Error> {
    let (report, _) = optimizer.traced(module, Output::Listing, Trace::default())?;
    let (rules, target) = (optimizer.all_rules(), optimizer.pipeline.target.data());
    let op = rule.left.root().expect("a left side is an op");
    let rivals = rules.starting_with(op).iter().filter(|&&(id, _)| rules.rule(id).claim == Claim::Lowers);
    let rivals: Vec<&str> =
        rivals.map(|&(id, _)| rules.name(id)).filter(|&name| report.rules.contains_key(name)).collect();
    let gpu = &target.name;
    Ok(match report.rules.get(&rule.name) {
        Some(1) => format!("won: it lowered 1 `{op}`\n"),
        Some(count) => format!("won: it lowered `{op}` {count} times\n"),
        None if !target.suits(rule) => describe(rule, Outcome::WrongTarget) + "\n",
        None if !rivals.is_empty() => {
            format!("preempted: the first rule that fits lowers an op, and for `{op}` that was {}\n", rivals.join(", "))
        }
        None if target.computes(op, 32) => format!("no match: {gpu} has a 32-bit `{op}`, which needs no lowering\n"),
        None => format!("no match: no `{op}` that fits it was left to lower\n"),
    })
}

fn describe(rule: &Rule, outcome: Outcome) -> String {
    match outcome {
        Outcome::Won => "won: its right side is in the result".into(),
        Outcome::Applied => "cost: it fired, and another form was cheaper or no dearer".into(),
        Outcome::NothingNew => "nothing new: its right side was there already, and was not the cheapest form".into(),
        Outcome::Blocked => {
            "blocked: its right side would depend on its left, or lose float bounds that another rule relies on".into()
        }
        Outcome::LacksOp(op, _) if op.is_machine() => format!("output: SPIR-V has no `{op}`, so {NEEDS_A_GPU}"),
        Outcome::LacksOp(op, shape) => format!("output: SPIR-V has no `{op}` that gives {shape}"),
        Outcome::LacksType(scalar) => format!("output: its right side computes on {scalar}, which the module does not"),
        Outcome::Inaccurate => {
            "accuracy: its right side might overflow or lose precision here, which only --float fast allows".into()
        }
        Outcome::WouldMove => {
            "convergence: its right side has a derivative or subgroup operation, and the left side has \
            none of that kind in the same block as its root"
                .into()
        }
        Outcome::MayTrap => "trap: its right side has an op that can trap, and its left side has none".into(),
        Outcome::OutOfRange => {
            "out of range: a constant or lane index on its right side has no value, or does not fit its type".into()
        }
        Outcome::IllTyped => "ill-typed: its right side cannot have the type of its left, with these types".into(),
        Outcome::Preempted | Outcome::NotYetTried => "preempted: it matched, but the value was replaced first".into(),
        Outcome::Matched => "budget: it matched after --max-rewrites or the e-graph's size limit was reached".into(),
        Outcome::GuardFailed => "guard: it matched, and its `:if` does not hold".into(),
        Outcome::OverBudget => "budget: it matched a value that already had all the choices it may have".into(),
        Outcome::MissingFreedom if rule.is_fast => {
            "missing freedom: it needs --float fast, and all that its `:needs` names".into()
        }
        Outcome::MissingFreedom if rule.needs.is_empty() => {
            "missing freedom: the matched ops differ in precision or float mode".into()
        }
        Outcome::MissingFreedom => format!(
            "missing freedom: it needs {}, which --float strict, the module, or a user that is precise, invariant, tests for NaN or depends on its last bits denies",
            rule.needs.names().collect::<Vec<_>>().join(", ")
        ),
        Outcome::WrongTarget => format!("target: it is for a GPU {}", rule.target),
    }
}
