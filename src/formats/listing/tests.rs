use crate::Listing;
use crate::support::error::Error;

const HEAD: &str = "\
lir 1
target nvc0

interface
type $Data = struct([64 x f32] Offset(0)) Block
var @data: *Uniform $Data DescriptorSet(0) Binding(0)
var @out: *Output f32x4 Location(0)

entry Vertex @main (@out)

fn @main() {
    unreachable
}

fn @slope(%0: f32) -> f32 {
    %1: f32 = OpDPdx %0
    return %1
}
end

resource c0 = @data
resource o0 = @out

kernel @main
";

fn listing(code: &str) -> Result<Listing, Error> {
    Listing::from_text(&format!("{HEAD}{code}"))
}

#[test]
fn every_form_reads_back() {
    let code = "\
pool 0x3fc00000
b0:
    ld %0, %1, c0[0x0]
    fgt.and p0, -|%0|, -1e-9, !p0
    return
";
    assert!(listing(code).is_err(), "p0 is used in its own definition");
    let code = "\
pool 0x3fc00000
b0:
    ld %0, %1, c0[0x0]
    flt p0, %0, %1
    fgt.and p1, -|%0|, -1e-9, !p0
    @p0 mad.sat %2, -%0, |%1|, c0[%0:16+0x10]
    @!p0 fmul.d4 %3, %0, k[0x0]
    merge.f32 %4, p0, %2, %3
    mov s0, -5 at r1.4
    and %5, ~%4, 0x80000000
    fconvert.f16.f32 %6, %4
    isub.rev %7, %5, s0
    derivative %8, @slope(%4)
    @p1 quit OpKill
    jump b1(%6)
b1(%9:16):
    branch p1, b2, b3 merge b3 continue b2
b2:
    jump b1(%9)
b3:
    st.f32.join o0[0x0], %8, 1.0
    switch %7, default: b5, 3: b4 merge b5
b4:
    exit OpKill
b5:
    return
";
    let text = listing(code).unwrap().to_string();
    assert!(text.starts_with(&format!("{HEAD}{code}; instructions ")), "{text}");
    assert_eq!(Listing::from_text(&text).unwrap().to_string(), text);
}

#[test]
fn mistakes_have_a_place_and_a_cause() {
    for (line, column, cause) in [
        ("frob %1, %0", 5, "`frob` is not an instruction"),
        ("fadd %1, %0, %7", 18, "expected a register that is defined above, found `%7`"),
        ("fadd %1, %0", 5, "its operands do not fit the opcode"),
        ("fadd.f16 %1, %0, %0", 5, "a register has the wrong width"),
        ("mov %0, 1", 9, "`%0` is defined twice"),
        ("ld %1, g0[0x0]", 12, "expected a resource, found `g0`"),
    ] {
        let Err(Error::Text { line: 27, column: at, cause: said, .. }) =
            listing(&format!("b0:\n    ld %0, c0[0x0]\n    {line}\n    return\n"))
        else {
            panic!("`{line}` has no error on its line");
        };
        assert_eq!((at, said.as_str()), (column, cause));
    }
}

#[test]
fn no_prefix_of_a_listing_panics() {
    let text =
        format!("{HEAD}b0:\n    ld %0, c0[0x0]\n    fgt p0, |%0|, 1.0\n    @p0 st o0[%0:4+0x0], %0\n    return\n");
    assert!((0..text.len()).filter(|&end| Listing::from_text(&text[..end]).is_err()).count() > HEAD.len() / 2);
}

#[test]
fn the_checker_refuses_what_the_data_does_not_allow() {
    let verdict =
        |line: &str| listing(&format!("b0:\n    ld %0, c0[0x0]\n    {line}\n    return\n")).unwrap().check_legality();
    assert_eq!(verdict("ffma.sat %1, -%0, c0[0x4], %0"), Ok(()));
    for (line, cause) in [
        ("fdiv %1, %0, %0", "no such op"),
        ("ffma %1, |%0|, %0, %0", "takes no `abs`"),
        ("fadd %1, c0[0x4], %0", "cannot be in this memory"),
        ("ffma %1, %0, 0.1, %0", "cannot hold this immediate"),
        ("fadd.sat %1, %0, 0.1", "cannot hold this immediate"),
        ("ffma %1, %0, 2.0, c0[0x4]", "not ordinary registers"),
        ("iadd %1, -%0, -%0", "only one source"),
        ("fmul.x16 %1, %0, %0", "cannot scale"),
        ("fmin.sat %1, %0, %0", "cannot saturate"),
        ("ld %1, %2, %3, c0[0x0]", "size and alignment"),
        ("ld %1, %2, c0[0x4]", "size and alignment"),
        ("st c0[0x0], %0", "cannot be written"),
    ] {
        let message = verdict(line).unwrap_err().to_string();
        assert!(message.contains(line) && message.contains(cause), "{message}");
    }
}
