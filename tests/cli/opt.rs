//! `eggshade opt` on files, folders and pipes.

use super::scratch::{SHADER, Scratch, assert_has, assert_lacks, declined, spirv};
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_file_is_optimized_and_summed_up_in_one_line() {
    let scratch = Scratch::new();
    let ran = scratch.succeeds("eggshade opt in.spv -o new/folder/out.spv");
    let (before, after) = (spirv().len(), scratch.read("new/folder/out.spv").len());
    assert_has(&ran.stderr, &["in.spv: estimated cost", &format!("bytes {before} -> {after} (-")]);
    assert_eq!((ran.stderr.lines().count(), ran.stdout.len()), (1, 0));
    assert_has(&scratch.listing("new/folder/out.spv"), &["5.0"]);
    assert_eq!(scratch.succeeds("eggshade opt -q in.spv -o out.spv").stderr, "");
}

#[test]
fn the_last_level_wins_and_a_bare_one_takes_no_value() {
    let scratch = Scratch::new();
    scratch.succeeds("eggshade opt -O2 -O0 in.spv -o zero.spv && eggshade opt -O0 -O in.spv -o two.spv");
    assert_has(&scratch.listing("zero.spv"), &["fadd"]);
    assert_lacks(&scratch.listing("two.spv"), &["fadd"]);
    scratch.fails("eggshade opt -O3 in.spv -o out.spv", 2, &["'3'"]);
}

#[test]
fn in_place_keeps_the_mode_and_follows_a_link() {
    let scratch = Scratch::new();
    scratch.succeeds("chmod 640 in.spv && ln -s in.spv link.spv && eggshade opt link.spv -o link.spv");
    assert_lacks(&scratch.listing("in.spv"), &["fadd"]);
    assert!(scratch.path("link.spv").is_symlink());
    assert_eq!(scratch.path("in.spv").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_old_output_is_replaced_and_nothing_is_left_over() {
    let scratch = Scratch::new();
    scratch.succeeds("echo old > out.spv && chmod 600 out.spv && eggshade opt in.spv -o out.spv");
    assert_has(&scratch.listing("out.spv"), &["5.0"]);
    assert_eq!(scratch.path("out.spv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(scratch.files(""), ["in.spv", "out.spv"]);
}

#[test]
fn every_way_in_gives_the_same_bytes() {
    let scratch = Scratch::new();
    scratch.write("swapped.spv", spirv().chunks(4).flat_map(|word| word.iter().rev().copied()).collect::<Vec<_>>());
    scratch.write("named.frag", spirv());
    let expected = scratch.succeeds("eggshade opt in.spv -o -").stdout;
    for line in ["eggshade opt - -o - < in.spv", "eggshade opt swapped.spv -o -", "eggshade opt named.frag -o -"] {
        assert_eq!(scratch.succeeds(line).stdout, expected, "{line}");
    }
}

#[test]
fn text_is_read_as_editors_save_it() {
    let scratch = Scratch::empty();
    let marked = format!("\u{feff}{}", SHADER.replace('\n', "\r\n"));
    scratch.write("plain.sir", SHADER);
    scratch.write("marked.sir", &marked);
    scratch.write("little.sir", marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    scratch.write("big.txt", marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    scratch.write("latin.sir", [b"; caf\xe9", SHADER.as_bytes()].concat());
    let result = |name| scratch.succeeds(&format!("eggshade opt {name} -o - --emit ir")).stdout;
    for name in ["marked.sir", "little.sir", "big.txt", "latin.sir", "- < plain.sir"] {
        assert_eq!(result(name), result("plain.sir"), "{name}");
    }
}

#[test]
fn a_declined_module_is_copied_with_a_warning() {
    let scratch = Scratch::empty();
    scratch.write("new.spv", declined());
    let ran = scratch.succeeds("eggshade opt new.spv -o out.spv");
    assert_has(&ran.stderr, &["warning: new.spv: left unchanged: opcode 65520"]);
    assert_eq!(scratch.read("out.spv"), declined());
}

fn tree() -> Scratch {
    let scratch = Scratch::empty();
    scratch.write("in/a.spv", spirv());
    scratch.write("in/deep/er/b.frag.SPV", spirv());
    scratch.write("in/c.sir", SHADER);
    scratch.write("in/notes.txt", "no shader");
    scratch.write("in/a.lir", "a listing is not optimized again");
    scratch
}

#[test]
fn a_folder_keeps_its_names_at_any_thread_count() {
    let scratch = tree();
    let ran = scratch.succeeds("eggshade opt in -o one -j 1 && eggshade opt -q in -o many -j 100000");
    assert!(ran.stderr.starts_with("3 of 3 modules optimized: "), "{}", ran.stderr);
    assert_eq!(scratch.files("one"), ["a.spv", "c.sir", "deep/er/b.frag.SPV"]);
    scratch.succeeds("diff -r one many && eggshade opt in -o text --emit ir");
    assert_eq!(scratch.files("text"), ["a.sir", "c.sir", "deep/er/b.frag.sir"]);
}

#[test]
fn one_bad_file_does_not_stop_a_folder() {
    let scratch = tree();
    scratch.write("in/bad.spv", &spirv()[..40]);
    scratch.write("in/new.spv", declined());
    let ran = scratch.run("ln -s nowhere in/lost.spv && ln -s nowhere in/lost.txt && eggshade opt in -o out");
    assert_eq!(ran.code, Some(1));
    assert_has(
        &ran.stderr,
        &["error: in/bad.spv: word", "lost.spv", "3 of 6 modules optimized, 1 unchanged, 2 failed"],
    );
    assert_eq!(scratch.files("out"), ["a.spv", "c.sir", "deep/er/b.frag.SPV", "new.spv"]);
}

#[test]
fn a_folder_can_be_its_own_output_or_hold_it() {
    let scratch = tree();
    scratch.succeeds("eggshade opt in -o in/out && eggshade opt in -o in/out");
    assert_eq!(scratch.files("in/out").len(), 3);
    scratch.succeeds("eggshade opt in -o in");
    assert_eq!(scratch.read("in/a.spv"), scratch.read("in/out/a.spv"));
}

#[test]
fn two_inputs_may_not_share_an_output() {
    let scratch = tree();
    scratch.write("in/a.sir", SHADER);
    let ran = scratch.run("eggshade opt in -o out --emit spirv");
    assert_eq!(ran.code, Some(1));
    assert_has(&ran.stderr, &["in/a.spv: its output out/a.spv is also that of in/a.sir"]);
}

#[test]
fn wrong_usage_is_told_apart() {
    let scratch = tree();
    scratch.write("empty/notes.txt", "");
    scratch.fails("eggshade", 2, &["Usage"]);
    scratch.fails("eggshade optt in/a.spv", 2, &["subcommand 'optt'", "'opt'"]);
    scratch.fails("eggshade opt in/a.spv", 2, &["--output"]);
    scratch.fails("eggshade opt in/a.spv -o in", 2, &["in: this is a folder"]);
    scratch.fails("eggshade opt in -o in/a.spv", 2, &["in/a.spv: this is not a folder"]);
    scratch.fails("eggshade opt in -o -", 2, &["-: this is not a folder"]);
    scratch.fails("eggshade opt in/a.spv -o a.hlsl", 2, &["a.hlsl: eggshade cannot write"]);
    scratch.fails("eggshade opt in/a.spv -o out.spv --report in/a.spv", 2, &["overwrite"]);
    scratch.fails("eggshade opt empty -o out", 1, &["empty: there are no .spv"]);
    scratch.fails("eggshade opt missing.spv -o out.spv", 1, &["missing.spv: No such file"]);
}

#[test]
fn help_has_examples_and_colour_is_for_terminals() {
    let scratch = Scratch::empty();
    for line in ["eggshade --help", "eggshade opt --help"] {
        let help = String::from_utf8(scratch.succeeds(line).stdout).unwrap();
        assert_has(&help, &["Examples:\n  eggshade opt "]);
        assert_lacks(&help, &["\u{1b}"]);
    }
    assert!(scratch.run("eggshade opt a.spv -o b.spv").stderr.starts_with("error: "));
    assert!(scratch.run("CLICOLOR_FORCE=1 eggshade opt a.spv -o b.spv").stderr.starts_with("\u{1b}["));
}

#[test]
fn the_examples_in_the_help_run() {
    let scratch = Scratch::new();
    scratch.write("shader.spv", spirv());
    scratch.write("shaders/a.spv", spirv());
    scratch.write("shader.wgsl", include_str!("../../examples/shaders/lit.wgsl"));
    let help = String::from_utf8(scratch.succeeds("eggshade --help && eggshade opt --help").stdout).unwrap();
    let examples = help.lines().filter(|line| line.starts_with("  eggshade "));
    let commands = examples.filter_map(|line| line.trim().split("  ").next());
    let runnable = commands.filter(|line| cfg!(feature = "wgsl") || !line.contains(".wgsl"));
    let ran: Vec<_> = runnable.map(|line| scratch.succeeds(line)).collect();
    assert!(ran.len() >= 6);
}

#[test]
fn a_name_that_suggests_another_format_earns_a_warning() {
    let scratch = Scratch::new();
    let binary = scratch.succeeds("eggshade opt in.spv -o -").stdout;
    for name in ["x.metal", "x.h", "x.TXT", "x.dxil", "x.frag", "x.sir --emit spirv"] {
        let ran = scratch.succeeds(&format!("eggshade -O in.spv -o {name}"));
        assert!(ran.stderr.starts_with("warning: x.") && ran.stderr.contains("is a SPIR-V binary"), "{}", ran.stderr);
    }
    assert_eq!(scratch.read("x.h"), binary);
    for flags in ["in.spv -o x", "in.spv -o x.bin", "in.spv -o x.frag.spv", "in.spv -o y.sir", "x.frag -o x.frag"] {
        assert_eq!(scratch.succeeds(&format!("eggshade -O {flags}")).stderr, "", "{flags}");
    }
}
