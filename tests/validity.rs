//! Each `tests/validity/*.sir` is a valid module that tempts the optimizer to break one of `spirv-val`'s rules.
//!
//! A line `;! break OLD => NEW => CAUSE` makes an invalid variant: the last `OLD` in the file becomes `NEW`, in which
//! `|` is a line break. Our verifier must name `CAUSE`, which its own tests check.

#[path = "random/validator.rs"]
mod validator;

use eggshade::{Level, Module, Optimizer, Options, Status, Target};

/// The name and text of each file.
fn files() -> Vec<(String, String)> {
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/validity")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap())).collect()
}

fn assemble(name: &str, text: &str) -> Vec<u32> {
    Module::from_text(text).and_then(|module| module.to_spirv()).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn optimize(name: &str, optimizer: &Optimizer, words: &[u32]) -> Vec<u32> {
    let optimized = optimizer.optimize_spirv(words).unwrap_or_else(|error| panic!("{name}: {error}"));
    assert_eq!(optimized.report.status, Status::Optimized, "{name}");
    optimized.words
}

/// The index of each module that `spirv-val` refuses, and its message.
fn refusals(modules: &[(String, Vec<u32>)]) -> Vec<(usize, String)> {
    validator::refusals(&modules.iter().map(|(_, words)| (validator::vulkan(words), &words[..])).collect::<Vec<_>>())
}

#[test]
fn valid_modules_stay_valid_on_every_target() {
    let for_target = |name| (name, Options::default().target(Target::named(name).unwrap()));
    let setups = Target::names().map(for_target).chain([("O1", Options::default().level(Level::O1))]);
    let inputs: Vec<_> = files().into_iter().map(|(name, text)| (name.clone(), assemble(&name, &text))).collect();
    let mut modules = inputs.clone();
    for (setup, options) in setups {
        let optimizer = Optimizer::new(options).unwrap();
        modules
            .extend(inputs.iter().map(|(name, words)| (format!("{name}, {setup}"), optimize(name, &optimizer, words))));
    }
    let faults: Vec<_> =
        refusals(&modules).iter().map(|(index, why)| format!("{}: {why}", modules[*index].0)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn broken_variants_are_invalid_and_are_optimized_all_the_same() {
    let (optimizer, mut variants) = (Optimizer::new(Options::default()).unwrap(), Vec::new());
    for (name, text) in files() {
        for edit in text.lines().filter_map(|line| line.strip_prefix(";! break ")) {
            let &[old, new, _] = &edit.split(" => ").collect::<Vec<_>>()[..] else { panic!("cannot read `{edit}`") };
            let (name, (before, after)) = (format!("{name}, `{edit}`"), text.rsplit_once(old).unwrap());
            let words = assemble(&name, &format!("{before}{}{after}", new.replace('|', "\n")));
            optimize(&name, &optimizer, &words);
            variants.push((name, words));
        }
    }
    let refused: Vec<usize> = refusals(&variants).into_iter().map(|(index, _)| index).collect();
    let accepted: Vec<_> =
        (0..variants.len()).filter(|index| !refused.contains(index)).map(|index| &variants[index].0).collect();
    assert!(!refused.is_empty() && accepted.is_empty(), "spirv-val accepts {accepted:#?}");
}
