//! The shaders of `tests/traps`, through the runner of `benches/score traps`.

use std::process::Command;

#[track_caller]
fn all_pass_with(flags: &str) {
    let mut score = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/score"));
    score.args(["traps", "--tool", env!("CARGO_BIN_EXE_eggshade"), &format!("--flags={flags}")]);
    let done = score.output().expect("the runner needs python3: run .ci/test");
    let printed = [done.stdout, done.stderr].concat();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&printed));
}

/// lavapipe tolerates much undefined behaviour, which the interpreter behind `--verify` does not.
#[test]
fn all_pass_by_default() {
    all_pass_with("--verify");
}

#[test]
fn all_pass_with_strict_floats() {
    all_pass_with("--float strict");
}
