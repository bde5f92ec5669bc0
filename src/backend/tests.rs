//! File tests of the stages after selection: `tests/stages/STAGE/NAME.lir`.
//!
//! A file has comments, a line `; in HEAD` that names its interface (`tests/stages/HEAD.head`), and a kernel's code.
//! Each line `; --- TARGET` or `; --- TARGET with KEY = VALUE` then starts the code that the stage must make of it.
//! `BLESS=1 cargo test --lib backend::tests` writes those parts. Blessed or not, each must be legal, read back, and do
//! what the input does.

use super::{Kernel, Listing, Machine, dce, if_convert, legalize, memory, promote};
use crate::{Checker, FloatMode, Target, Verdict};
use std::fs;
use std::path::{Path, PathBuf};

const SEPARATOR: &str = "; --- ";

type Step = fn(Machine, &mut Kernel);

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stages")
}

pub(super) fn listing(head: &str, target: &str, code: &str) -> Listing {
    let target = match target.split_once(" with ") {
        Some((base, change)) => {
            Target::from_text("test", &format!("format = 1\nname = \"test\"\nextends = \"{base}\"\n{change}"))
        }
        None => Target::named(target),
    };
    let (target, head) = (target.unwrap(), fs::read_to_string(folder().join(format!("{head}.head"))).unwrap());
    let text = format!("lir 1\ntarget {}\n{head}kernel @main\n{code}", target.name());
    Listing::from_text_for(&text, &target).unwrap_or_else(|error| panic!("{error}"))
}

/// `input` after `steps`, if that is legal and does the same.
pub(super) fn after(input: &Listing, steps: &[Step]) -> Result<Listing, String> {
    let mut output = input.clone();
    steps.iter().for_each(|step| step(input.machine(), &mut output.kernels[0]));
    let explain = |error: crate::support::error::Error| format!("{error}\n{}", code(&output));
    let reread = Listing::from_text_for(&output.to_string(), input.target()).map_err(explain)?;
    reread.check_legality().map_err(explain)?;
    let [before, after] = [input.to_module().map_err(explain)?, reread.to_module().map_err(explain)?];
    match Checker::new().float(FloatMode::Strict).cases(24).check(&before, &after) {
        check if check.verdict == Verdict::Same => Ok(output),
        check => Err(format!("{check}\n{}", code(&output))),
    }
}

fn code(listing: &Listing) -> String {
    let text = crate::formats::listing::Printer::new(listing, &listing.kernels[0]).to_string();
    let lines = text.lines().skip(1).filter(|line| !line.starts_with(';'));
    lines.map(|line| format!("{line}\n")).collect()
}

fn check_file(path: &Path, steps: &[Step]) -> Result<(), String> {
    let text = fs::read_to_string(path).unwrap();
    let mut parts = text.split(SEPARATOR);
    let input = parts.next().unwrap_or_default();
    let head = input.lines().find_map(|line| line.strip_prefix("; in ")).ok_or("no line names its interface")?;
    let mut actual = input.to_owned();
    for target in parts.map(|part| part.lines().next().unwrap_or_default()) {
        let output = after(&listing(head, target, input), steps).map_err(|cause| format!("on {target}: {cause}"))?;
        actual += &format!("{SEPARATOR}{target}\n{}", code(&output));
    }
    match actual == text {
        _ if actual == input => Err("it names no target".into()),
        true => Ok(()),
        false if std::env::var_os("BLESS").is_some() => fs::write(path, actual).map_err(|error| error.to_string()),
        false => Err(similar::TextDiff::from_lines(&text, &actual).unified_diff().to_string()),
    }
}

fn check_folder(stage: &str, steps: &[Step]) {
    let paths: Vec<_> = fs::read_dir(folder().join(stage)).unwrap().map(|entry| entry.unwrap().path()).collect();
    let failure = |path: &PathBuf| Some(format!("{}: {}", path.display(), check_file(path, steps).err()?));
    let failures: Vec<_> = paths.iter().filter_map(failure).collect();
    assert!(!paths.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn memory() {
    check_folder("memory", &[memory::run, dce::run, legalize::run]);
}

#[test]
fn flatten() {
    check_folder("flatten", &[if_convert::run, dce::run, legalize::run, if_convert::flag_joins]);
}

#[test]
fn promote() {
    check_folder("promote", &[promote::run, legalize::run]);
}

#[test]
fn the_checker_knows_the_limits_of_these_stages() {
    for (target, lines, cause) in [
        ("rdna2", "@p0 fadd %1, %0, %0", "cannot be predicated"),
        ("gen8", "@p0 select %1, p0, %0, %0", "cannot be predicated"),
        ("nvc0", "@p0 barrier @barrier()", "cannot be predicated"),
        ("gen8", "@p0 quit OpReturn", "cannot be predicated"),
        ("adreno6", "merge %1, p0, %0, %0", "no predication"),
        ("nvc0", "fadd.join %1, %0, %0", "cannot have a join flag"),
        ("adreno6", "ld %1, %2, c0[0xc]", "size and alignment"),
        ("rdna2", "ld %1, %2, %3, %4, %5, %6, %7, %8, c0[%0:32+0]", "size and alignment"),
        ("nvc0", "ld.i16 %1, %2, %3, %4, g5[0]", "size and alignment"),
        ("nvc0", "mov s0, 1 at r0.0", "no register has such a slot"),
        ("gen8", "mov s0, 1 at r0.2", "no register has such a slot"),
        ("gen8", "mov s0, 1 at r0.32", "no register has such a slot"),
        ("gen8", "mov.f64 s0, 1.0 at r0.0\nmov s1, 2 at r0.4", "the slot holds another value"),
        ("gen8", "mov s0, 1 at r0.0\njump b1\nb1:\nmov s1, 2 at r0.0\niadd %1, s0, s1", "the slot holds another value"),
        ("gen7", "mov s0, 1 at r0.0\njump b1\nb1:\nmov s1, 2 at r0.0", "the slot holds another value"),
    ] {
        let code = format!("b0:\nld %0, c0[0]\nflt p0, %0, %0\n{lines}\nreturn");
        let message = listing("compute", target, &code).check_legality().expect_err(lines).to_string();
        assert!(message.contains(cause), "{message}");
    }
    let pooled = |target| listing("compute", target, "pool 1\nb0:\nmov %0, k[0]\nreturn").check_legality();
    assert_eq!(pooled("adreno6"), Ok(()));
    assert!(pooled("nvc0").unwrap_err().to_string().contains("no room for the pool"));
}
