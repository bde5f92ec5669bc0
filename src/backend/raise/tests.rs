use crate::{Checker, FloatMode, Listing, Module, Verdict};

fn verdict(declarations: &str, source: &str, rest: &str) -> Verdict {
    let source = Module::from_text(&format!("{declarations}\nfn @main() {{\n{source}\nreturn\n}}")).unwrap();
    let text = format!("lir 1\ntarget nvc0\ninterface\n{declarations}\nfn @main() {{\nunreachable\n}}\nend\n{rest}");
    let raised = Listing::from_text(&text).unwrap().to_module().unwrap();
    Checker::new().float(FloatMode::Strict).cases(64).check(&source, &raised).verdict
}

const STAGE: &str = "
type $Item = struct(f32 Offset(0), f32x2x2 Offset(16) RowMajor MatrixStride(16), u32 Offset(48))
type $Items = [3 x $Item] ArrayStride(64)
type $Data = struct(u32 Offset(0), f32 Offset(4), $Items Offset(16)) Block
var @data: *Uniform $Data DescriptorSet(0) Binding(0)
var @out: *Output f32 Location(0)
entry Fragment @main (@out)";

const HEAD: &str = "resource c0 = @data\nresource rt0 = @out\nkernel @main\nb0:\n";

#[test]
fn an_indexed_offset_is_found_among_members_and_in_a_row_major_matrix() {
    let source = "%p = access @data, 0\n%n = load %p\n%i = and %n, 1
        %q = access @data, 2, %i, 1, 0, 1\n%x = load %q\nstore @out, %x";
    let listing = |offset: u32| {
        format!("{HEAD}ld %0, c0[0]\nand %1, %0, 1\nshl %2, %1, 6\nld %3, c0[%2:64+{offset}]\nst rt0[0], %3\nreturn")
    };
    assert_eq!(verdict(STAGE, source, &listing(48)), Verdict::Same);
    for wrong in [36, 50, 56, 1024] {
        assert!(matches!(verdict(STAGE, source, &listing(wrong)), Verdict::Different(_)), "{wrong}");
    }
}

#[test]
fn modifiers_scales_and_guards_have_their_meaning() {
    let source = "%p = access @data, 1\n%x = load %p\n%c = flt %x, 0.5\n%a = fabs %x\n%n = fneg %a\n%m = fmul %n, %x
        %h = fmul %m, 0.25\n%r = select %c, %h, %x\nstore @out, %r";
    let listing = |guard: &str, merged: &str| {
        format!(
            "{HEAD}ld %0, c0[4]\nfgt p0, 0.5, %0\n@{guard} fmul.d4 %1, -|%0|, c0[4]\nmerge %2, p0, {merged}
            st rt0[0], %2\nreturn"
        )
    };
    assert_eq!(verdict(STAGE, source, &listing("p0", "%1, %0")), Verdict::Same);
    assert!(matches!(verdict(STAGE, source, &listing("!p0", "%1, %0")), Verdict::Different(_)));
    assert!(matches!(verdict(STAGE, source, &listing("p0", "%0, %1")), Verdict::Different(_)));
}

#[test]
fn a_guarded_store_in_a_loop_of_one_block_runs_only_when_its_guard_holds() {
    let listing = |last: u32| {
        format!(
            "{HEAD}mov %0, 0\njump b1(%0)\nb1(%1):\nutof %2, %1\nieq p0, %1, {last}\n@p0 st rt0[0], %2\niadd %3, %1, 1
            ult p1, %3, 5\nbranch p1, b1(%3), b2 merge b2 continue b1\nb2:\nreturn"
        )
    };
    assert_eq!(verdict(STAGE, "store @out, 2.0", &listing(2)), Verdict::Same);
    assert!(matches!(verdict(STAGE, "store @out, 2.0", &listing(3)), Verdict::Different(_)));
}

#[test]
fn a_listing_that_is_not_structured_is_refused() {
    let text = format!(
        "lir 1\ntarget nvc0\ninterface\n{STAGE}\nfn @main() {{\nunreachable\n}}\nend\n{HEAD}jump b1\nb1:\njump b1"
    );
    let message = Listing::from_text(&text).unwrap().to_module().unwrap_err().to_string();
    assert!(message.starts_with("the listing cannot be run: a branch leads backwards"), "{message}");
}
