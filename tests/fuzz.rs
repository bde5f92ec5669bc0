//! Feeds damaged files to each parser through the public API. None may panic or find a fault of eggshade's own.
//!
//! A test tries a few hundred cases. `FUZZ_SECONDS` runs it for a time instead, from case `FUZZ_FIRST`, and
//! `FUZZ_SAMPLES` names a folder of more files to start from. A case depends only on its number and the samples.

mod fuzz {
    pub mod mutate;
}

use eggshade::{Error, Module, Optimizer, Options, RandomModules, Target};
use fuzz::mutate::{self, Random};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Larger samples slow the search and add little.
const MAX_SAMPLE_BYTES: usize = 16 << 10;

/// The files with this extension in the project, and in `FUZZ_SAMPLES`.
fn samples(extension: &str) -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = ["tests", "rules"].map(|name| root.join(name)).into_iter();
    let folders = folders.chain(std::env::var_os("FUZZ_SAMPLES").map(PathBuf::from));
    let entries = folders.flat_map(|folder| walkdir::WalkDir::new(folder).sort_by_file_name()).flatten();
    let files = entries.filter(|entry| entry.path().extension().is_some_and(|end| end == extension));
    files.map(|entry| std::fs::read(entry.path()).unwrap()).filter(|bytes| bytes.len() <= MAX_SAMPLE_BYTES).collect()
}

fn texts(extension: &str) -> Vec<String> {
    samples(extension).into_iter().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
}

fn modules() -> Vec<Module> {
    let texts = texts("sir").into_iter().filter_map(|text| Module::from_text(&text).ok());
    let mut runner = TestRunner::deterministic();
    let random = (0..10).map(|_| RandomModules::new().with_statements(6).new_tree(&mut runner).unwrap().current());
    texts.chain(random).chain(samples("spv").iter().filter_map(|bytes| Module::read(bytes).ok())).collect()
}

/// Runs `attempt` on what `make` gives for each case. A failing input is saved.
fn fuzz(extension: &str, make: impl Fn(&mut Random) -> Vec<u8>, attempt: impl Fn(&[u8]) -> Result<(), Error>) {
    let number = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let deadline = number("FUZZ_SECONDS").map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let (mut tried, mut accepted, mut faults) = (0, 0, Vec::new());
    let mut slowest = (Duration::ZERO, 0);
    while faults.len() < 20 && deadline.map_or(tried < 300, |deadline| Instant::now() < deadline) {
        let case = number("FUZZ_FIRST").unwrap_or(0) + tried;
        let input = make(&mut Random::new(case));
        tried += 1;
        let start = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| attempt(&input)));
        slowest = slowest.max((start.elapsed(), case));
        let fault = match outcome {
            Ok(Err(error @ Error::Internal { .. })) => error.to_string(),
            Err(_) => "it panicked".into(),
            Ok(result) => {
                accepted += u64::from(result.is_ok());
                continue;
            }
        };
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{case}.{extension}"));
        std::fs::write(&path, input).unwrap();
        faults.push(format!("{}: {fault}", path.display()));
    }
    println!("{extension}: {tried} cases, {accepted} accepted; case {} was slowest, at {:?}", slowest.1, slowest.0);
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
    assert!(0 < accepted && accepted < tried, "the cases are all alike");
}

/// Whatever was read can be optimized, edited and written, and what is written reads back.
fn exercise(mut module: Module, optimizer: &Optimizer) -> Result<(), Error> {
    optimizer.optimize(&mut module)?;
    let text = module.to_text();
    Module::from_text(&text).unwrap_or_else(|error| panic!("the text does not read back: {error}"));
    let words = module.to_spirv()?;
    if let Err(error @ Error::Spirv { .. }) = Module::from_spirv(&words) {
        panic!("the SPIR-V does not read back: {error}");
    }
    Ok(())
}

/// One that only optimizes, and one that makes every edit too.
fn optimizers() -> [Optimizer; 2] {
    let editing = Options::default().strip_debug(true).strip_nonsemantic(true).remove_unused_bindings(true);
    [Options::default(), editing.spec_constant(0, 1).freeze_spec_constants(true)]
        .map(|set| Optimizer::new(set).unwrap())
}

#[test]
fn spirv() {
    // Samples go in as they are too, since other tools write forms that eggshade does not.
    let written = modules().into_iter().filter_map(|module| module.to_spirv().ok());
    let seeds: Vec<_> =
        written.chain(samples("spv").iter().map(|bytes| eggshade::spirv_words(bytes).unwrap())).collect();
    let optimizers = optimizers();
    fuzz(
        "spv",
        |random| mutate::spirv(random, &seeds),
        |bytes| optimizers.iter().try_for_each(|optimizer| exercise(Module::read(bytes)?, optimizer)),
    );
}

#[test]
fn text_ir() {
    let (seeds, optimizers): (Vec<_>, _) = (modules().iter().map(Module::to_text).collect(), optimizers());
    fuzz(
        "sir",
        |random| mutate::text(random, &seeds),
        |bytes| {
            let text = String::from_utf8_lossy(bytes);
            optimizers.iter().try_for_each(|optimizer| exercise(Module::from_text(&text)?, optimizer))
        },
    );
}

#[test]
fn targets() {
    let seeds = texts("toml");
    fuzz(
        "toml",
        |random| mutate::text(random, &seeds),
        |bytes| Target::from_text("fuzz.toml", &String::from_utf8_lossy(bytes)).map(drop),
    );
}

#[test]
fn rules() {
    // A few rules at a time, so that a change to one is not lost among hundreds. Each starts a line with `(`.
    let forms: Vec<String> =
        texts("rules").iter().flat_map(|text| text.split("\n(").skip(1).map(|form| format!("({form}\n"))).collect();
    let (seeds, modules): (Vec<String>, _) = (forms.chunks(3).map(<[String]>::concat).collect(), modules());
    fuzz(
        "rules",
        |random| mutate::text(random, &seeds),
        |bytes| {
            let options = Options::default().builtin_rules(false).rules("fuzz.rules", String::from_utf8_lossy(bytes));
            Optimizer::new(options)?.optimize(&mut modules[bytes.len() % modules.len()].clone()).map(drop)
        },
    );
}
