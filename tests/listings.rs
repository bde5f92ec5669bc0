//! Random shaders compiled for each GPU in the float modes that allow inexact rules. `random.rs` has strict mode.
//!
//! `EGGSHADE_CASES` sets how many shaders each GPU gets, and `EGGSHADE_SEED` which. For a long run:
//!
//! ```sh
//! EGGSHADE_CASES=5000 EGGSHADE_SEED=1 cargo test --profile quick --test listings -- --nocapture
//! ```

use eggshade::{Checker, Error, FloatMode, Listing, Module, Optimizer, Options, RandomModules, Target, Verdict};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use std::cell::Cell;

/// How many sets of inputs each listing is compared on.
const INPUTS: u32 = 6;

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Compiles `module`, reads the listing back, and returns whether the checker could compare it with its source.
/// A shader that needs something the GPU lacks is rejected.
fn compare(optimizer: &Optimizer, target: &Target, float: FloatMode, module: &Module) -> Result<bool, TestCaseError> {
    let fail_or_skip = |error| match error {
        Error::Unsupported { reason, .. } => TestCaseError::reject(reason),
        other => other.into(),
    };
    let source = target.expand(module).map_err(fail_or_skip)?;
    let text = optimizer.compile(module).map_err(fail_or_skip)?.listing.to_string();
    let listing = Listing::from_text(&text)?;
    listing.check_legality()?;
    let (checker, raised) = (Checker::new().float(float).cases(INPUTS), listing.to_module()?);
    let check = checker.check(&source, &raised);
    match check.verdict {
        Verdict::Same => Ok(true),
        Verdict::Undecided { .. } => Ok(false),
        // The expansion of `atan` is a polynomial. Where it was folded away, the listing has the source's exact value.
        _ if checker.check(module, &raised).verdict == Verdict::Same => Ok(true),
        _ => Err(TestCaseError::fail(format!("{check}\n{text}"))),
    }
}

fn check_every_gpu(float: FloatMode) {
    let cases = setting("EGGSHADE_CASES", 20);
    for (name, number) in Target::names().skip(1).zip(0..) {
        let target = Target::named(name).unwrap();
        let optimizer = Optimizer::new(Options::default().target(target.clone()).float(float)).unwrap();
        let mut runner = TestRunner::new(Config {
            cases,
            rng_seed: RngSeed::Fixed(u64::from(setting("EGGSHADE_SEED", 0)) << 8 | number),
            max_shrink_iters: 400,
            max_global_rejects: cases.saturating_mul(20),
            failure_persistence: None,
            ..Config::default()
        });
        let compared = Cell::new(0);
        let outcome = runner.run(&RandomModules::new(), |module| {
            compared.set(compared.get() + u32::from(compare(&optimizer, &target, float, &module)?));
            Ok(())
        });
        match outcome {
            Err(TestError::Fail(why, module)) => panic!("on {name}: {why}\nThe smallest such input is:{module:?}"),
            other => other.unwrap(),
        }
        println!("{name}: {} of {cases} listings agreed, and the rest were undecided", compared.get());
        assert!(2 * compared.get() > cases);
    }
}

#[test]
fn listings_keep_the_meaning_in_default_mode() {
    check_every_gpu(FloatMode::Default);
}

#[test]
fn listings_keep_the_meaning_in_fast_mode() {
    check_every_gpu(FloatMode::Fast);
}

/// `asinh(x)` is `log(x + sqrt(x * x + 1))` on the GPU, which rounds differently from the folded value.
#[test]
fn a_precise_op_on_a_constant_has_the_value_of_its_expansion() {
    let module = Module::from_text("fn @f() -> f32x2 {\n%y = asinh f32x2 1e-7 precise\nreturn %y\n}").unwrap();
    let target = Target::named("nv50").unwrap();
    let optimizer = Optimizer::new(Options::default().target(target.clone())).unwrap();
    let listing = optimizer.compile(&module).unwrap().listing.to_module().unwrap();
    assert_eq!(Checker::new().check(&target.expand(&module).unwrap(), &listing).verdict, Verdict::Same);
}

#[test]
fn a_precise_op_that_the_gpu_cannot_expand_is_still_folded() {
    let module =
        Module::from_text("capability Float64\nfn @f() -> f64 {\n%y = fdiv f64 1.0, 4.0 precise\nreturn %y\n}")
            .unwrap();
    let optimizer = Optimizer::new(Options::default().target(Target::named("nv50").unwrap())).unwrap();
    let text = optimizer.compile(&module).unwrap().listing.to_string();
    assert!(text.contains("mov.f64 %0, 0.25"), "{text}");
}

/// The source loses bits when it rounds the difference to 16 bits. The listing has no such difference.
#[test]
fn widened_halves_keep_their_tolerance() {
    let text = "capability Float16
        fn @f(%x: f16) -> f16 {\n%c = fclamp %x, 1.0, 1.5\n%a = atan2 %c, 0.0\n%d = fsub %a, %c\n%y = sin %d\nreturn %y\n}";
    let (module, target) = (Module::from_text(text).unwrap(), Target::named("nv50").unwrap());
    let optimizer = Optimizer::new(Options::default().target(target.clone())).unwrap();
    let listing = optimizer.compile(&module).unwrap().listing.to_module().unwrap();
    assert_eq!(Checker::new().check(&target.expand(&module).unwrap(), &listing).verdict, Verdict::Same);
}
