//! Finds glslang and the programs of SPIRV-Tools for tests. Old versions are refused, since they miss invalid modules.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// A line of `package=version` for each package. `.ci/test` installs exactly these; tests take newer ones too.
const VERSIONS: &str = include_str!("khronos-versions.txt");

/// A command that runs `program`, such as `glslang` or `spirv-val`. Panics if there is no current version of it.
pub fn command(program: &'static str) -> Command {
    static FOUND: Mutex<BTreeMap<&str, PathBuf>> = Mutex::new(BTreeMap::new());
    Command::new(FOUND.lock().unwrap_or_else(PoisonError::into_inner).entry(program).or_insert_with(|| find(program)))
}

/// Looks where `.ci/test` installs it, and then on the `PATH`.
fn find(program: &str) -> PathBuf {
    let package = if program == "glslang" { "glslang" } else { "spirv-tools" };
    let wanted = VERSIONS.lines().find_map(|line| line.strip_prefix(package)?.strip_prefix('=')).unwrap();
    let cache = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let installed = cache.map(|cache| cache.join("shader-bench/tools/bin").join(program));
    let is_current = |path: &PathBuf| {
        let printed = Command::new(path).arg("--version").output();
        printed.is_ok_and(|printed| version(&String::from_utf8_lossy(&printed.stdout)) >= version(wanted))
    };
    installed.into_iter().chain([program.into()]).find(is_current).unwrap_or_else(|| {
        panic!("{program} is missing or too old: run .ci/test, or put {package} {wanted} or later on the PATH")
    })
}

/// The parts of the first dotted number in `text`, such as `SPIRV-Tools v2023.1` or `Glslang Version: 11:16.6.0`.
fn version(text: &str) -> Option<Vec<u32>> {
    let mut numbers = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    numbers.find(|number| number.contains('.'))?.split('.').map(|part| part.parse().ok()).collect()
}
