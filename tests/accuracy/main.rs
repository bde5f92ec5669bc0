//! The default float mode keeps accurate results accurate. `kernels.txt` aims a kernel at every inexact rule.
//!
//! Each kernel is optimized and compiled for several targets, and the outputs are run on the kernel's inputs by folding
//! a call. They must agree with the source in over half of their bits.

mod kernel;

use eggshade::{FloatMode, Module, Optimizer, Options, Report, Rule, Target};
use kernel::Kernel;
use std::collections::BTreeSet;

/// A GPU with a preamble, to which every portable rule applies.
const WITH_PREAMBLE: &str = "adreno6";
const LISTINGS: [&str; 3] = [WITH_PREAMBLE, "rdna2", "nvc0"];

fn optimizer(target: &str, float: FloatMode) -> Optimizer {
    Optimizer::new(Options::default().target(Target::named(target).unwrap()).float(float)).unwrap()
}

fn optimize(optimizer: &Optimizer, kernel: &Kernel) -> (String, Report) {
    let mut module = kernel.module();
    let report = optimizer.optimize(&mut module).unwrap();
    (module.to_text(), report)
}

fn compile(optimizer: &Optimizer, kernel: &Kernel) -> (String, Report) {
    let compiled = optimizer.compile(&kernel.module()).unwrap();
    // A module with exports would keep only those, and lose the call that `run` adds.
    let text = compiled.listing.to_module().unwrap().to_text().replace(r#" LinkageAttributes("f", 0)"#, "");
    (text.replace(", Linkage", ""), compiled.report)
}

/// The lanes that the function in `text` returns for the kernel's inputs.
fn run(kernel: &Kernel, text: &str) -> Vec<f64> {
    let probe = format!("{text}\nfn @probe() -> {} {{\n%r = call {}\nreturn %r\n}}", kernel.result, kernel.call());
    let mut module = Module::from_text(&probe).unwrap_or_else(|error| panic!("{kernel}: {error}"));
    let options = Options::default().float(FloatMode::Strict).builtin_rules(false).freeze_spec_constants(true);
    Optimizer::new(options).unwrap().optimize(&mut module).unwrap();
    let folded = module.to_text();
    let body = folded.lines().skip_while(|line| !line.starts_with("fn @probe(")).nth(1);
    let body = body.unwrap_or_else(|| panic!("{kernel}: the probe is gone from:\n{folded}"));
    // A call that is not folded has an undefined result.
    let Some(lanes) = body.trim().strip_prefix("return ") else { return vec![f64::NAN] };
    lanes.split(',').map(|lane| lane.trim_matches([' ', '(', ')']).parse().unwrap_or(f64::NAN)).collect()
}

fn is_close(kernel: &Kernel, expected: &[f64], found: &[f64]) -> bool {
    let tolerance = if kernel.has_halves() { 1.0 / 64.0 } else { 1.0 / 8192.0 };
    let lane = |at: usize| found[at % found.len()];
    expected.iter().enumerate().all(|(at, expected)| (expected - lane(at)).abs() <= tolerance * expected.abs())
}

fn assert_none(failures: &[String]) {
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn the_default_mode_keeps_every_result() {
    let portable = ["generic", WITH_PREAMBLE].map(|name| (name, optimizer(name, FloatMode::Default)));
    let listings = LISTINGS.map(|name| (name, optimizer(name, FloatMode::Default)));
    let mut failures = Vec::new();
    for kernel in kernel::all() {
        let expected = run(&kernel, &kernel.module().to_text());
        if !expected.iter().all(|lane| lane.is_finite()) {
            failures.push(format!("{kernel}: the source gives {expected:?}"));
            continue;
        }
        let optimized = portable.iter().map(|(name, optimizer)| (name, optimize(optimizer, &kernel).0));
        let compiled = listings.iter().map(|(name, optimizer)| (name, compile(optimizer, &kernel).0));
        for (name, text) in optimized.chain(compiled) {
            let found = run(&kernel, &text);
            if !is_close(&kernel, &expected, &found) {
                failures.push(format!("{kernel}: {expected:?} became {found:?} on {name}:\n{text}"));
            }
        }
    }
    assert_none(&failures);
}

fn fires(rule: &Rule, kernel: &Kernel, float: FloatMode) -> bool {
    if rule.file().starts_with("rules/portable/") {
        return optimize(&optimizer(WITH_PREAMBLE, float), kernel).1.rules.contains_key(rule.name());
    }
    // The portable rules run first, and could leave nothing for a rule of the listings to do.
    let alone = Options::default().float(float).builtin_rules(false).rules("alone.rules", rule.to_string());
    let on = |name| Optimizer::new(alone.clone().target(Target::named(name).unwrap())).unwrap();
    LISTINGS.into_iter().any(|name| compile(&on(name), kernel).1.rules.contains_key(rule.name()))
}

/// The values alone would show nothing where a rule's result happens to lose on cost.
#[test]
fn rules_fire_by_default_only_where_they_are_safe() {
    let (rules, modes) = (Rule::built_in(), [FloatMode::Default, FloatMode::Fast]);
    let mut failures = Vec::new();
    for kernel in kernel::all() {
        let rule =
            rules.iter().find(|rule| rule.name() == kernel.rule).unwrap_or_else(|| panic!("{kernel} is unknown"));
        let [by_default, when_fast] = modes.map(|float| fires(rule, &kernel, float));
        if !when_fast || by_default != kernel.is_safe {
            failures.push(format!("{kernel}: fires by default: {by_default}; in the fast mode: {when_fast}"));
        }
    }
    assert_none(&failures);
}

#[test]
fn a_users_rule_is_kept_from_overflowing_halves() {
    let text =
        "(rule rescale (fmul (fmul ?x ?y) #c) => (fmul (fmul (fmul ?x 1024.0) ?y) (/ #c 1024.0)) :needs (reassoc))";
    let fires = |float, line| {
        let options = Options::default().builtin_rules(false).rules("own.rules", text).float(float);
        optimize(&Optimizer::new(options).unwrap(), &Kernel::parse(0, line)).1.rules.contains_key("rescale")
    };
    let halves = "unsafe rescale | (fmul:f16 (fmul x y) 3.0) | x: f16 = 99.0; y: f16 = 1.0";
    assert!(!fires(FloatMode::Default, halves) && fires(FloatMode::Fast, halves));
    assert!(!fires(FloatMode::Default, "unsafe rescale | (fmul~ (fmul~ x y) 3.0) | x = 99.0; y = 1.0"));
    assert!(fires(FloatMode::Default, "safe rescale | (fmul (fmul x y) 3.0) | x = 99.0; y = 1.0"));
    let bounded =
        "safe rescale | (fmul:f16 (fmul (nclamp x 1.0 2.0) (nclamp y 1.0 2.0)) 3.0) | x: f16 = 1.0; y: f16 = 1.0";
    assert!(fires(FloatMode::Default, bounded));
}

#[test]
fn every_inexact_rule_has_a_kernel() {
    let (rules, kernels) = (Rule::built_in(), kernel::all());
    let place = |rule: &Rule| (rule.file().to_owned(), rule.line());
    let is_named = |rule: &&Rule| kernels.iter().any(|kernel| kernel.rule == rule.name());
    // One member stands for a family. Rules that only fuse a product are harmless, and some apply only by default.
    let covered: BTreeSet<_> = rules.iter().filter(is_named).map(place).collect();
    let needs_kernel = |rule: &&Rule| {
        let text = rule.to_string();
        // A kernel has no images. `rules test` covers the coordinates of samples.
        let is_exempt = text.contains("(not (fast))") || text.contains("(samplecube");
        ["recip", "reassoc", "approx"].iter().any(|name| text.contains(name)) && !is_exempt
    };
    let missing = rules.iter().filter(needs_kernel).filter(|rule| !covered.contains(&place(rule)));
    assert_none(&missing.map(|rule| format!("add a kernel for `{}`", rule.name())).collect::<Vec<_>>());
}
