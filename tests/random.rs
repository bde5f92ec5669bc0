//! Random shaders through the whole pipeline, and through SPIR-V and the text IR and back.
//!
//! `EGGSHADE_CASES` sets how many, `EGGSHADE_SEED` which, and `EGGSHADE_STATEMENTS` how long they may be.
//! For a long hunt:
//!
//! ```sh
//! EGGSHADE_CASES=200000 EGGSHADE_SEED=1 cargo test --profile quick --test random pipeline -- --nocapture
//! EGGSHADE_CASES=20000 EGGSHADE_TARGET=nv50 cargo test --profile quick --test random listings -- --nocapture
//! ```

use eggshade::{Checker, FloatMode, Level, Module, Optimizer, Options, RandomModules, Verdict};
use eggshade::{Error, Listing, Target};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestCaseResult, TestError, TestRunner};
use proptest::{prop_assert, prop_assert_eq};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Write;
use std::process::Stdio;

#[path = "support/khronos.rs"]
mod khronos;

/// How many sets of inputs each output is compared on.
const INPUTS: u32 = 6;

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases: setting("EGGSHADE_CASES", cases),
        rng_seed: RngSeed::Fixed(setting("EGGSHADE_SEED", 0).into()),
        max_shrink_iters: 2000,
        max_global_rejects: setting("EGGSHADE_CASES", cases).saturating_mul(4),
        failure_persistence: None,
        ..Config::default()
    })
}

fn for_random_modules(cases: u32, test: impl Fn(Module) -> TestCaseResult) {
    match runner(cases)
        .run(&RandomModules::new().with_statements(setting("EGGSHADE_STATEMENTS", 20).try_into().unwrap()), test)
    {
        Err(TestError::Fail(why, module)) => panic!("{why}\nThe smallest such input is:{module:?}"),
        other => other.unwrap(),
    }
}

/// Every level, in strict mode and then in the default one.
fn optimizers() -> Vec<(Level, FloatMode, Optimizer)> {
    let levels = |float| [Level::O0, Level::O1, Level::O2].map(|level| (level, float));
    let settings = [FloatMode::Strict, FloatMode::Default].into_iter().flat_map(levels);
    let optimizer =
        |(level, float)| (level, float, Optimizer::new(Options::default().level(level).float(float)).unwrap());
    settings.map(optimizer).collect()
}

/// How much evidence a run has gathered.
#[derive(Default)]
struct Tally {
    shaders: u32,
    same: u32,
    undecided: u32,
    /// Outputs for which the optimizer gave up on some rules.
    held_back: u32,
    rules: BTreeSet<String>,
}

impl Tally {
    fn compare(&mut self, input: &Module, output: &Module, float: FloatMode, way: &str) -> TestCaseResult {
        let check = Checker::new().float(float).cases(INPUTS).check(input, output);
        match check.verdict {
            Verdict::Same => self.same += 1,
            Verdict::Undecided { .. } => self.undecided += 1,
            _ => return Err(TestCaseError::fail(format!("{way}: {check}\nThe output is:{output:?}"))),
        }
        Ok(())
    }

    fn finish(&self) {
        let Tally { shaders, same, undecided, held_back, rules } = self;
        println!("{shaders} shaders: {same} outputs agreed, {undecided} were undecided");
        println!("{} rules fired, and {held_back} outputs were held back", rules.len());
        assert!(*same > 4 * undecided && 20 * held_back < *shaders);
    }
}

/// The oldest Vulkan that takes this version of SPIR-V.
fn vulkan(words: &[u32]) -> &'static str {
    let minor = (words[1] >> 8 & 0xff) as usize;
    ["vulkan1.0", "vulkan1.1", "vulkan1.1", "vulkan1.1", "vulkan1.1spv1.4", "vulkan1.2", "vulkan1.3"][minor]
}

fn validate(words: &[u32], environment: &str) -> TestCaseResult {
    let mut child = khronos::command("spirv-val")
        .args(["--target-env", environment, "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let written = child.stdin.take().unwrap().write_all(&bytes);
    let output = child.wait_with_output()?;
    written?;
    if output.status.success() {
        Ok(())
    } else {
        Err(TestCaseError::fail(String::from_utf8_lossy(&output.stderr).into_owned()))
    }
}

#[test]
fn the_pipeline_keeps_the_meaning() {
    let (optimizers, tally) = (optimizers(), RefCell::new(Tally::default()));
    for_random_modules(200, |module| {
        let (input, mut tally, mut checked) =
            (Module::from_spirv(&module.to_spirv()?)?, tally.borrow_mut(), Vec::new());
        let undecided = tally.undecided;
        tally.shaders += 1;
        for (level, float, optimizer) in &optimizers {
            let mut output = input.clone();
            let (report, words) = (optimizer.optimize(&mut output)?, output.to_spirv()?);
            tally.held_back += u32::from(report.reason.is_some());
            tally.rules.extend(report.rules.into_keys());
            // What has passed in strict mode passes in any. An input that is never defined is dear to try again.
            if !checked.contains(&words) && tally.undecided == undecided {
                tally.compare(&module, &Module::from_spirv(&words)?, *float, &format!("{level:?}, {float:?}"))?;
                checked.push(words);
            }
        }
        Ok(())
    });
    tally.borrow().finish();
}

/// `EGGSHADE_TARGET` names one GPU. Shaders that it cannot run at all are passed over, and not counted.
#[test]
fn listings_are_legal_and_keep_the_meaning() {
    let wanted = std::env::var("EGGSHADE_TARGET").map(|name| vec![name]);
    for name in wanted.unwrap_or_else(|_| Target::names().skip(1).map(String::from).collect()) {
        let (target, tally) = (Target::named(&name).unwrap(), RefCell::new(Tally::default()));
        let optimizer = Optimizer::new(Options::default().target(target.clone()).float(FloatMode::Strict)).unwrap();
        let refusals = RefCell::new(BTreeSet::new());
        for_random_modules(25, |module| {
            let compiled = match optimizer.compile(&module) {
                Err(Error::Unsupported { reason, .. }) => {
                    refusals.borrow_mut().insert(reason);
                    return Err(TestCaseError::reject("the GPU lacks something"));
                }
                other => other?,
            };
            let (text, mut tally) = (compiled.listing.to_string(), tally.borrow_mut());
            let listing = Listing::from_text(&text)?;
            listing.check_legality()?;
            tally.shaders += 1;
            tally.rules.extend(compiled.report.rules.into_keys());
            let raised = listing.to_module().map_err(|error| TestCaseError::fail(format!("{error}\n{text}")))?;
            tally.compare(&target.expand(&module)?, &raised, FloatMode::Strict, &text)
        });
        print!("{name} refused {:?}\n{name}: ", refusals.borrow());
        tally.borrow().finish();
    }
}

/// With an instruction for every op nothing is expanded, so a listing is held against the source as it is.
#[test]
fn splitting_into_lanes_keeps_the_meaning() {
    let target = Target::from_text("everything.toml", include_str!("targets/everything.toml")).unwrap();
    let optimizer =
        Optimizer::new(Options::default().target(target).float(FloatMode::Strict).level(Level::O1)).unwrap();
    let tally = RefCell::new(Tally::default());
    for_random_modules(60, |module| {
        let mut tally = tally.borrow_mut();
        tally.shaders += 1;
        tally.compare(&module, &optimizer.compile(&module)?.listing.to_module()?, FloatMode::Strict, "in lanes")
    });
    tally.borrow().finish();
}

#[test]
fn the_text_reads_back() {
    let tally = RefCell::new(Tally::default());
    for_random_modules(100, |module| {
        let (text, mut tally) = (module.to_text(), tally.borrow_mut());
        let reread = Module::from_text(&text)?;
        prop_assert_eq!(reread.to_text(), text);
        tally.shaders += 1;
        tally.compare(&module, &reread, FloatMode::Strict, "through text")
    });
    tally.borrow().finish();
}

#[test]
fn inputs_and_outputs_are_valid_for_vulkan() {
    let optimizer = Optimizer::new(Options::default()).unwrap();
    for_random_modules(40, |module| {
        let words = module.to_spirv()?;
        validate(&words, vulkan(&words))?;
        validate(&optimizer.optimize_spirv(&words)?.words, vulkan(&words))
    });
}

#[test]
fn a_function_on_its_own_is_valid_spirv() {
    let function = Module::from_text("fn @f(%x: f32) -> f32 {\nreturn %x\n}").unwrap();
    validate(&function.to_spirv().unwrap(), "spv1.0").unwrap();
}

#[test]
fn a_wrong_rule_is_found() {
    let wrong = "(rule wrong (ult ?x ?y) => (slt ?x ?y) :refines)";
    let optimizer = Optimizer::new(Options::default().rules("wrong.rules", wrong)).unwrap();
    let outcome = runner(2000).run(&RandomModules::new(), |module| {
        let mut output = module.clone();
        optimizer.optimize(&mut output)?;
        Tally::default().compare(&module, &output, FloatMode::Default, "wrongly")
    });
    assert!(matches!(outcome, Err(TestError::Fail(_, module)) if module.to_text().contains("ult")));
}

#[test]
fn a_failure_shrinks_to_a_few_instructions() {
    let outcome = runner(1000).run(&RandomModules::new(), |module| {
        prop_assert!(!module.to_text().contains("= udiv"));
        Ok(())
    });
    let Err(TestError::Fail(_, module)) = outcome else { panic!("no shader divides") };
    assert!(module.to_text().matches(" = ").count() <= 25, "{module:?}");
}
