//! The rules under `rules/`, as `build.rs` compiled them.

use super::compile::{Entry, Tables};
use super::file::RuleFile;
use super::outline::{OpSet, Outline, Wants};
use crate::ir::Op::*;
use std::sync::{Arc, LazyLock};

/// A file's path, and then its [`Tables`].
type Embedded = (&'static str, &'static [Entry], &'static str, &'static [u8]);

type Files = LazyLock<Vec<Arc<RuleFile>>>;

/// The rules that apply to every output.
pub static PORTABLE: Files = LazyLock::new(|| load(include!(concat!(env!("OUT_DIR"), "/portable.rs"))));

/// The rules that select instructions for a GPU's listing. SPIR-V output leaves that to the driver.
pub static SELECT: Files = LazyLock::new(|| load(include!(concat!(env!("OUT_DIR"), "/select.rs"))));

/// The rules that expand the ops that a GPU lacks.
pub static LOWER: Files = LazyLock::new(|| load(include!(concat!(env!("OUT_DIR"), "/lower.rs"))));

/// Rules that a release had and that were later deleted, renamed or split. The file describes its format.
const RETIRED: &str = include_str!("../../rules/retired.txt");

fn load(files: &[Embedded]) -> Vec<Arc<RuleFile>> {
    let load = |&(path, entries, sources, code): &Embedded| {
        let tables = Tables { entries: entries.into(), sources: sources.into(), code: code.into() };
        RuleFile::new(path.into(), tables, None)
    };
    files.iter().map(load).collect()
}

/// Every built-in file, in the order in which their rules are tried.
pub fn all() -> Vec<Arc<RuleFile>> {
    [&PORTABLE[..], &SELECT, &LOWER].concat()
}

/// Whether a built-in rule has this name, or had it in a release.
pub fn is_known(name: &str) -> bool {
    let has = |file: &Arc<RuleFile>| file.tables.entries.iter().any(|entry| file.tables.name(entry) == name);
    retired().any(|(old, _)| old == name) || all().iter().any(has)
}

/// Each retired name, and the names of the rules that replaced it.
pub(super) fn retired() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    RETIRED.lines().filter_map(|line| {
        let mut names = line.split(';').next()?.split_whitespace();
        Some((names.next()?, names.collect()))
    })
}
