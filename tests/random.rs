//! Random shaders through the whole pipeline, and through SPIR-V and the text IR and back.
//!
//! `EGGSHADE_CASES` sets how many, `EGGSHADE_SEED` which, and `EGGSHADE_STATEMENTS` how long they may be.
//! `EGGSHADE_INPUTS` sets how many inputs each is compared on, and `EGGSHADE_SETUP=Default` keeps the campaign to the
//! setups with that in their names. For a long hunt:
//!
//! ```sh
//! EGGSHADE_CASES=200000 EGGSHADE_SEED=1 cargo test --profile quick --test random campaign -- --nocapture
//! EGGSHADE_CASES=20000 EGGSHADE_TARGET=nv50 cargo test --profile quick --test random listings -- --nocapture
//! ```

mod random {
    pub mod campaign;
    pub mod validator;
}

use eggshade::{Checker, FloatMode, Level, Module, Optimizer, Options, RandomModules, Verdict};
use eggshade::{Error, Listing, Target};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestCaseResult, TestError, TestRunner};
use proptest::{prop_assert, prop_assert_eq};
use random::validator;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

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

fn strategy() -> RandomModules {
    RandomModules::new().with_fragment_shaders().with_statements(setting("EGGSHADE_STATEMENTS", 20).try_into().unwrap())
}

fn for_random_modules(cases: u32, test: impl Fn(Module) -> TestCaseResult) {
    match runner(cases).run(&strategy(), test) {
        Err(TestError::Fail(why, module)) => panic!("{why}\nThe smallest such input is:{module:?}"),
        other => other.unwrap(),
    }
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
        let check = Checker::new().float(float).cases(setting("EGGSHADE_INPUTS", INPUTS)).check(input, output);
        match check.verdict {
            Verdict::Same => self.same += 1,
            Verdict::Undecided { .. } => self.undecided += 1,
            _ => return Err(TestCaseError::fail(format!("{way}: {check}\nThe output is:{output:?}"))),
        }
        Ok(())
    }

    fn add(&mut self, other: Tally) {
        self.shaders += other.shaders;
        self.same += other.same;
        self.undecided += other.undecided;
        self.held_back += other.held_back;
        self.rules.extend(other.rules);
    }

    fn require_evidence(&self) {
        assert!(self.same > 4 * self.undecided && 20 * self.held_back < self.shaders, "{self}");
    }

    fn finish(&self) {
        println!("{self}");
        self.require_evidence();
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally { shaders, same, undecided, held_back, rules } = self;
        writeln!(f, "{shaders} shaders: {same} outputs agreed, {undecided} were undecided")?;
        write!(f, "{} rules fired, and {held_back} outputs were held back", rules.len())
    }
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
fn debug_information_does_not_change_the_code() {
    let stripping = Options::default().strip_debug(true).strip_nonsemantic(true);
    let [keeps, strips, only_strips] = [Options::default(), stripping.clone(), stripping.level(Level::O0)]
        .map(|options| Optimizer::new(options).unwrap());
    let code = |optimizers: &[&Optimizer], mut module: Module| -> Result<String, Error> {
        optimizers.iter().try_for_each(|optimizer| optimizer.optimize(&mut module).map(drop))?;
        Ok(module.to_text())
    };
    for_random_modules(200, |module| {
        if module.to_text().contains("DebugInfo") {
            prop_assert_eq!(code(&[&keeps, &only_strips], module.clone())?, code(&[&strips], module)?);
        }
        Ok(())
    });
}

#[test]
fn the_shaders_have_every_feature() {
    let mut runner = TestRunner::deterministic();
    let text: String = (0..400).map(|_| strategy().new_tree(&mut runner).unwrap().current().to_text()).collect();
    let features = "OpImageSampleExplicitLod OpImageSampleImplicitLod OpImageFetch OpImageWrite OpImageTexelPointer \
        nonuniform *Workgroup OpControlBarrier OpAtomicIAdd FPRoundingMode OpSpecConstant BufferBlock OpKill \
        debug_declare debug_value 1.6";
    let missing: Vec<&str> = features.split_whitespace().filter(|feature| !text.contains(feature)).collect();
    assert!(missing.is_empty(), "no shader has {missing:?}");
}

#[test]
fn a_function_on_its_own_is_valid_spirv_but_no_vulkan_shader() {
    let words = Module::from_text("fn @f(%x: f32) -> f32 {\nreturn %x\n}").unwrap().to_spirv().unwrap();
    let refusals = validator::refusals(&[("spv1.0", &words), ("vulkan1.0", &words)]);
    assert!(matches!(&refusals[..], [(1, message)] if message.contains("Linkage")), "{refusals:?}");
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
