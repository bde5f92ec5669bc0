//! `spirv-opt`'s command line.

use super::scratch::{Scratch, assert_has, assert_lacks, declined};

/// The output as text, and what was printed.
#[track_caller]
fn run(flags: &str) -> (String, String) {
    let scratch = Scratch::new();
    let ran = scratch.succeeds(&format!("eggshade {flags} in.spv -o out.spv"));
    (scratch.listing("out.spv"), ran.stderr)
}

#[test]
fn a_build_script_works_in_any_order_and_silently() {
    let scratch = Scratch::new();
    let expected = scratch.succeeds("eggshade opt in.spv -o - --strip-debug --invariant-position").stdout;
    for line in [
        "eggshade in.spv -o - --strip-debug -Os",
        "eggshade -o - --target-env vulkan1.1 -O - --strip-debug -O --strip-debug < in.spv",
        "eggshade --strip-debug -O -o - < in.spv",
        "eggshade -O --strip-debug --target-env=vulkan1.2 in.spv -o in.spv && cat in.spv",
    ] {
        let ran = scratch.succeeds(line);
        assert_eq!((&ran.stdout, ran.stderr.as_str()), (&expected, ""), "{line}");
    }
    assert_lacks(&scratch.listing("in.spv"), &["color", "fadd"]);
}

#[test]
fn without_a_pass_nothing_is_optimized() {
    assert_has(&run("").0, &["fadd", "@color"]);
    assert_has(&run("--strip-nonsemantic --strip-reflect").0, &["fadd", "@color"]);
}

#[test]
fn flags_that_ask_for_what_is_done_anyway_are_accepted() {
    let flags = "--preserve-bindings --preserve-interface --preserve-spec-constants --compact-ids --skip-validation \
                 --validate-after-all --relax-block-layout --scalar-block-layout --workgroup-scalar-block-layout \
                 --skip-block-layout --uniform-buffer-standard-layout --max-id-bound=4194304";
    assert_eq!(run(&format!("-O {flags}")), run("-O"));
}

#[test]
fn passes_map_to_a_level_with_one_note() {
    let (text, note) = run("--ccp --scalar-replacement=100 --eliminate-dead-code-aggressive --time-report");
    assert_lacks(&text, &["fadd"]);
    assert_has(&note, &["note: ", "-O1 for --ccp and 2 more", "ignoring --time-report"]);
    assert_eq!(note.lines().count(), 1);
    assert_has(&run("--loop-unroll").1, &["-O2 for --loop-unroll\n"]);
}

#[test]
fn the_number_of_a_loop_pass_may_be_the_next_argument() {
    for pass in ["--loop-fission", "--loop-fusion", "--loop-peeling-threshold", "--loop-unroll-partial"] {
        for number in [" 2", "=2", ""] {
            assert_eq!(run(&format!("{pass}{number}")).0, run("-O").0, "{pass}{number}");
        }
    }
}

#[test]
fn ids_may_be_octal_or_hexadecimal() {
    for id in ["07", "0X7", "+7"] {
        assert_has(&run(&format!("--set-spec-const-default-value {id}:-0")).0, &["0x80000000 SpecId(7)"]);
    }
}

#[test]
fn specialization_constants_are_set_and_frozen() {
    assert_has(&run("-O --set-spec-const-default-value '1:3 7:2.0'").0, &["0x40000000 SpecId(7)"]);
    let (text, _) = run("--freeze-spec-const -O --set-spec-const-default-value=7:3");
    assert_has(&text, &["store @color, 15.0"]);
    assert_lacks(&text, &["SpecId"]);
}

#[test]
fn bindings_are_kept_unless_asked() {
    assert_has(&run("-O").0, &["Binding(4)"]);
    assert_lacks(&run("-O --remove-unused-bindings").0, &["Binding(4)"]);
    assert_has(&run("-O --preserve-bindings --remove-unused-bindings").0, &["Binding(4)"]);
}

#[test]
fn flags_come_from_a_file_too() {
    let scratch = Scratch::new();
    scratch.write(
        "a.cfg",
        "# it's for release\r\n-O\r\n--freeze-spec-const --set-spec-const-default-value \"7:3 8:1\"\r\n",
    );
    scratch.succeeds("eggshade -Oconfig=a.cfg in.spv -o out.spv");
    assert_has(&scratch.listing("out.spv"), &["15.0"]);
    for (text, part) in [("-Oconfig=a.cfg", "inside"), ("'-O", "quote"), ("--relax-float-ops", "--relax-float-ops")] {
        scratch.write("a.cfg", text);
        scratch.fails("eggshade -Oconfig=a.cfg in.spv -o new.spv", 2, &["a.cfg: ", part]);
    }
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let scratch = Scratch::new();
    let fails = |flags, code, part| scratch.fails(&format!("eggshade -O in.spv -o out.spv {flags}"), code, &[part]);
    fails("--relax-float-ops", 2, "--relax-float-ops changes what a shader means");
    fails("--switch-descriptorset=1:2", 2, "--switch-descriptorset changes");
    fails("--strip-debgu", 2, "'--strip-debgu'");
    fails("--target-env=vulkan9", 2, "vulkan9");
    fails("--set-spec-const-default-value 7", 2, "`7` is not ID:VALUE");
    fails("--set-spec-const-default-value 7:many", 1, "in.spv: specialization constant 7 has the type f32");
    fails("--target-env=vulkan1.0", 1, "this is SPIR-V 1.3, and vulkan1.0 takes nothing newer than 1.0");
    fails("--max-id-bound=3", 1, "the largest allowed is 3");
    scratch.succeeds("eggshade --target-env=vulkan1.0 --skip-validation in.spv -o -");
    scratch.write("in.spv", declined());
    fails("--strip-debug", 1, "opcode 65520");
}

#[test]
fn the_position_is_invariant_only_in_this_spelling() {
    let scratch = Scratch::empty();
    let shader = "
var @in: *Input f32x4 Location(0)
var @position: *Output f32x4 BuiltIn(Position)
entry Vertex @main (@in, @position)
fn @main() {
    %in = load @in
    %sum = fadd %in, 0.0
    store @position, %sum
    return
}";
    scratch.write("in.sir", shader);
    scratch.write("own.rules", "(rule add-zero (fadd ?x 0.0) => ?x :needs (nsz))");
    let flags = "-O in.sir --no-builtin-rules --rules own.rules";
    scratch.succeeds(&format!("eggshade {flags} -o same.sir && eggshade opt {flags} -o free.sir"));
    assert_has(&scratch.text("same.sir"), &["fadd"]);
    assert_lacks(&scratch.text("free.sir"), &["fadd"]);
    scratch.succeeds(&format!("eggshade {flags} --no-invariant-position -o undone.sir"));
    assert_eq!(scratch.text("undone.sir"), scratch.text("free.sir"));
    scratch.succeeds(&format!("eggshade {flags} --no-invariant-position --invariant-position -o redone.sir"));
    assert_eq!(scratch.text("redone.sir"), scratch.text("same.sir"));
}
