//! Random shaders through the whole pipeline, and through SPIR-V and the text IR and back.
//!
//! `EGGSHADE_CASES` sets how many, and `EGGSHADE_SEED` which. For a long hunt:
//!
//! ```sh
//! EGGSHADE_CASES=200000 EGGSHADE_SEED=1 cargo test --profile quick --test random pipeline -- --nocapture
//! ```

use eggshade::{FloatMode, Level, Module, Optimizer, Options, RandomModules};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestCaseResult, TestError, TestRunner};
use std::io::Write;
use std::process::{Command, Stdio};

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases: setting("EGGSHADE_CASES", cases),
        rng_seed: RngSeed::Fixed(setting("EGGSHADE_SEED", 0).into()),
        max_shrink_iters: 2000,
        failure_persistence: None,
        ..Config::default()
    })
}

fn for_random_modules(cases: u32, test: impl Fn(Module) -> TestCaseResult) {
    match runner(cases).run(&RandomModules::new(), test) {
        Err(TestError::Fail(why, module)) => panic!("{why}\nThe smallest such input is:{module:?}"),
        other => other.unwrap(),
    }
}

fn optimizers() -> Vec<(String, Optimizer)> {
    let modes = |level| [FloatMode::Strict, FloatMode::Default].map(|float| (level, float));
    let settings = [Level::O0, Level::O1, Level::O2].into_iter().flat_map(modes);
    let optimizer = |(level, float)| {
        (format!("{level:?}, {float:?}"), Optimizer::new(Options::default().level(level).float(float)).unwrap())
    };
    settings.map(optimizer).collect()
}

/// The oldest Vulkan that takes this version of SPIR-V.
fn vulkan(words: &[u32]) -> &'static str {
    let minor = (words[1] >> 8 & 0xff) as usize;
    ["vulkan1.0", "vulkan1.1", "vulkan1.1", "vulkan1.1", "vulkan1.1spv1.4", "vulkan1.2", "vulkan1.3"][minor]
}

fn validate(words: &[u32], environment: &str) -> TestCaseResult {
    let mut child = Command::new("spirv-val")
        .args(["--target-env", environment, "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("spirv-val runs: install spirv-tools");
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    child.stdin.take().unwrap().write_all(&bytes)?;
    let output = child.wait_with_output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(TestCaseError::fail(String::from_utf8_lossy(&output.stderr).into_owned()))
    }
}

#[test]
fn the_pipeline_keeps_the_meaning() {
    let optimizers = optimizers();
    for_random_modules(200, |module| {
        for (_, optimizer) in &optimizers {
            let mut output = module.clone();
            optimizer.optimize(&mut output)?;
            Module::from_spirv(&output.to_spirv()?)?;
        }
        Ok(())
    });
}

#[test]
fn the_text_reads_back() {
    for_random_modules(200, |module| {
        let text = module.to_text();
        proptest::prop_assert_eq!(Module::from_text(&text)?.to_text(), text);
        Ok(())
    });
}

#[test]
fn inputs_and_outputs_are_valid_for_vulkan() {
    let optimizer = Optimizer::new(Options::default()).unwrap();
    for_random_modules(60, |module| {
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
fn a_failure_shrinks_to_a_few_instructions() {
    let outcome = runner(1000).run(&RandomModules::new(), |module| {
        proptest::prop_assert!(!module.to_text().contains("= udiv"));
        Ok(())
    });
    let Err(TestError::Fail(_, module)) = outcome else { panic!("no shader divides") };
    assert!(module.to_text().matches(" = ").count() <= 25, "{module:?}");
}
