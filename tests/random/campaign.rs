//! Optimizes many random shaders, validates each input and output, and compares what the two compute.
//!
//! A shader depends only on the seed and its number. Each is optimized in one setup, and the setups take turns.

use super::validator::{refusals, vulkan, write};
use crate::{Tally, setting, strategy};
use eggshade::hoist::Hoisting;
use eggshade::{FloatMode, Level, Module, Optimizer, Options, Status, Target};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

/// How many shaders go to `spirv-val` together.
const BATCH: u32 = 500;
/// How many failures are shrunk, and in how many steps each. All failures are listed and saved.
const SHRUNK: usize = 3;
const SHRINKING_STEPS: usize = 200;
/// How many setups leave out some passes.
const PARTIAL_SETUPS: usize = 12;
const PASSES: &str = "inline private-to-local sroa mem2reg composites sccp peephole constant-tables copy-arrays gvn \
                      value-ranges merge-params dce narrow-loads dissolve simplify-cfg hoist sink if-convert workgroup \
                      dead-exits unroll speculate defer-scale";

struct Setup {
    name: String,
    float: FloatMode,
    /// They run one after the other.
    optimizers: Vec<Optimizer>,
}

impl Setup {
    fn new(name: String, float: FloatMode, runs: impl IntoIterator<Item = Options>) -> Setup {
        let optimizers = runs.into_iter().map(|options| Optimizer::new(options.float(float)).unwrap()).collect();
        Setup { name: format!("{name}, {float:?} floats"), float, optimizers }
    }

    /// Every target and every level in each float mode, and some selections of passes.
    fn all() -> Vec<Setup> {
        let (mut setups, plain) = (Vec::new(), Options::default);
        for float in [FloatMode::Strict, FloatMode::Default, FloatMode::Fast] {
            let for_target =
                |name| Setup::new(format!("for {name}"), float, [plain().target(Target::named(name).unwrap())]);
            setups.extend(Target::names().map(for_target));
            let at_level = |level| Setup::new(format!("at {level:?}"), float, [plain().level(level)]);
            setups.extend([Level::O0, Level::O1, Level::O2].map(at_level));
            setups.push(Setup::new("with --strip-debug".into(), float, [plain().strip_debug(true)]));
            let hoisting = |name| plain().hoist_uniforms(Hoisting::default()).target(Target::named(name).unwrap());
            setups.extend(
                ["generic", "rdna2"].map(|name| Setup::new(format!("hoisting for {name}"), float, [hoisting(name)])),
            );
            setups.push(Setup::new(
                "with --trim-capabilities".into(),
                float,
                [plain().trim_capabilities(true).legalize_hlsl(true)],
            ));
        }
        let mut runner = TestRunner::deterministic();
        for index in 0..PARTIAL_SETUPS {
            let mut is_left_out = |_: &&str| proptest::bool::weighted(0.25).new_tree(&mut runner).unwrap().current();
            let left_out: Vec<&str> = PASSES.split_whitespace().filter(&mut is_left_out).collect();
            let partial = left_out.iter().copied().fold(plain().level(Level::O1), Options::disable);
            // In a second run, the passes that were left out meet code that the others have optimized.
            let (again, second) = if index % 2 == 0 { ("", None) } else { (", then with all passes", Some(plain())) };
            let name = format!("at O1 without {}{again}", left_out.join(" "));
            setups.push(Setup::new(name, FloatMode::Strict, std::iter::once(partial).chain(second)));
        }
        setups
    }

    /// Optimizes and compares. `written` gets the SPIR-V of the input, then that of each output.
    fn run(&self, module: &Module, written: &mut Vec<Vec<u32>>, tally: &mut Tally) -> Result<(), TestCaseError> {
        written.push(module.to_spirv()?);
        tally.shaders += 1;
        let mut evaluator = None;
        for optimizer in &self.optimizers {
            let optimized = optimizer.optimize_spirv(&written[written.len() - 1])?;
            proptest::prop_assert_eq!(optimized.report.status, Status::Optimized, "{:?}", optimized.report.reason);
            tally.held_back += u32::from(optimized.report.reason.is_some());
            tally.rules.extend(optimized.report.rules.into_keys());
            written.push(optimized.words);
            evaluator = optimized.report.evaluator;
        }
        let mut output = Module::from_spirv(&written[written.len() - 1])?;
        if let Some(evaluator) = evaluator {
            written.push(evaluator.to_module().to_spirv()?);
            output = output.with_evaluator(&Module::from_spirv(&written[written.len() - 1])?)?;
        }
        tally.compare(module, &output, self.float, "the output")
    }
}

/// What went wrong with each of these shaders that failed, by its position among them.
fn failures<'a>(shaders: impl Iterator<Item = (Module, &'a Setup)>, tally: &mut Tally) -> Vec<(usize, String)> {
    let (mut failures, mut files) = (Vec::new(), Vec::new());
    for (position, (module, setup)) in shaders.enumerate() {
        let mut written = Vec::new();
        match catch_unwind(AssertUnwindSafe(|| setup.run(&module, &mut written, tally))) {
            Ok(outcome) => failures.extend(outcome.err().map(|error| (position, error.to_string()))),
            Err(_) => failures.push((position, "it panicked".into())),
        }
        let roles = std::iter::once("input").chain(std::iter::repeat("output"));
        files.extend(written.into_iter().zip(roles).map(|(words, role)| (position, role, words)));
    }
    let modules: Vec<_> = files.iter().map(|(.., words)| (vulkan(words), &words[..])).collect();
    let invalid = refusals(&modules).into_iter().map(|(file, message)| {
        let (position, role, _) = files[file];
        (position, file, format!("the {role} is invalid: {message}"))
    });
    // An invalid input explains everything else, so a shader keeps the message about its first file.
    let mut all: Vec<_> =
        invalid.chain(failures.into_iter().map(|(position, why)| (position, usize::MAX, why))).collect();
    all.sort();
    all.dedup_by_key(|&mut (position, ..)| position);
    all.into_iter().map(|(position, _, why)| (position, why)).collect()
}

struct Campaign {
    seed: u32,
    setups: Vec<Setup>,
}

impl Campaign {
    fn shader(&self, number: u32) -> impl ValueTree<Value = Module> {
        let rng_seed = RngSeed::Fixed(u64::from(self.seed) << 32 | u64::from(number));
        let mut runner = TestRunner::new(Config { rng_seed, failure_persistence: None, ..Config::default() });
        strategy().new_tree(&mut runner).unwrap()
    }

    fn setup(&self, number: u32) -> &Setup {
        &self.setups[number as usize % self.setups.len()]
    }

    /// Takes batches from `next` until it reaches `end`.
    fn work(&self, next: &AtomicU32, end: u32) -> (Tally, Vec<(u32, String)>) {
        let (mut tally, mut failed) = (Tally::default(), Vec::new());
        for start in
            std::iter::repeat_with(|| next.fetch_add(BATCH, Ordering::Relaxed)).take_while(|&start| start < end)
        {
            let shaders =
                (start..end.min(start + BATCH)).map(|number| (self.shader(number).current(), self.setup(number)));
            failed.extend(
                failures(shaders, &mut tally).into_iter().map(|(position, why)| (start + position as u32, why)),
            );
        }
        (tally, failed)
    }

    /// The smallest form of a failing shader that still fails, and how it does.
    fn shrink(&self, number: u32, why: &str) -> (Module, String) {
        let mut tree = self.shader(number);
        let mut smallest = (tree.current(), why.to_owned());
        for _ in 0..SHRINKING_STEPS {
            if !tree.simplify() {
                break;
            }
            match failures([(tree.current(), self.setup(number))].into_iter(), &mut Tally::default()).pop() {
                Some((_, why)) => smallest = (tree.current(), why),
                None => _ = tree.complicate(),
            }
        }
        smallest
    }

    fn report(&self, failed: &[(u32, String)]) {
        for (index, (number, why)) in failed.iter().enumerate() {
            let is_shrunk = index < SHRUNK;
            let (module, why) =
                if is_shrunk { self.shrink(*number, why) } else { (self.shader(*number).current(), why.clone()) };
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random-{}-{number}.spv", self.seed));
            module.to_spirv().into_iter().for_each(|words| write(&path, &words));
            let why = if is_shrunk { format!("{why}\nThe input is:{module:?}") } else { why.lines().take(1).collect() };
            println!("shader {number} ({}), {}: {why}", path.display(), self.setup(*number).name);
        }
    }
}

#[test]
fn outputs_are_valid_and_keep_the_meaning() {
    let (mut setups, wanted) = (Setup::all(), std::env::var("EGGSHADE_SETUP").unwrap_or_default());
    setups.retain(|setup| setup.name.contains(&wanted));
    assert!(!setups.is_empty(), "no setup has `{wanted}` in its name");
    let campaign = Campaign { seed: setting("EGGSHADE_SEED", 0), setups };
    let (first, count) = (setting("EGGSHADE_FIRST", 0), setting("EGGSHADE_CASES", BATCH));
    let (next, threads) = (AtomicU32::new(first), std::thread::available_parallelism().map_or(1, usize::from));
    let (mut tally, mut failed) = (Tally::default(), Vec::new());
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(|| campaign.work(&next, first + count))).collect();
        for (part, failures) in workers.into_iter().map(|worker| worker.join().unwrap()) {
            tally.add(part);
            failed.extend(failures);
        }
    });
    failed.sort();
    campaign.report(&failed);
    println!("{tally}");
    assert!(
        failed.is_empty(),
        "{} of {count} shaders failed; repeat one with EGGSHADE_FIRST and EGGSHADE_CASES=1",
        failed.len()
    );
    tally.require_evidence();
}
