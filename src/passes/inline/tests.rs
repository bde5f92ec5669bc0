//! Long chains of functions, each of which calls the next.

use crate::{Checker, Level, Module, Optimizer, Options, Verdict};

/// How many calls are left of a chain whose functions have this body, where `NEXT` is the next function.
fn calls_left(length: usize, body: &str) -> usize {
    let link =
        |index| format!("fn @f{index}(%x: u32) -> u32 {{\n{}\n}}\n", body.replace("NEXT", &format!("@f{}", index + 1)));
    let source = format!(
        "var @in: *Input u32 Location(0) Flat\nvar @out: *Output u32 Location(0)
        entry Fragment @main (@in, @out) OriginUpperLeft
        fn @main() {{\n%x = load @in\n%y = call @f0(%x)\nstore @out, %y\nreturn\n}}
        {}fn @f{length}(%x: u32) -> u32 {{\nreturn %x\n}}",
        (0..length).map(link).collect::<String>()
    );
    let input = Module::from_text(&source).unwrap();
    let mut output = input.clone();
    Optimizer::new(Options::default().level(Level::O1)).unwrap().optimize(&mut output).unwrap();
    assert_eq!(Checker::new().cases(4).check(&input, &output).verdict, Verdict::Same);
    output.to_text().matches("call @").count()
}

#[test]
fn a_chain_is_inlined_whole() {
    assert_eq!(calls_left(400, "%a = imul %x, 3\n%b = call NEXT(%a)\n%c = xor %b, %x\nreturn %c"), 0);
}

#[test]
fn a_chain_with_early_returns_is_inlined_whole() {
    let body = "%t = ult %x, 9\nbranch %t, early, late merge late\nearly:\nreturn %x
        late:\n%a = ushr %x, 1\n%b = call NEXT(%a)\n%c = iadd %b, %x\nreturn %c";
    assert_eq!(calls_left(40, body), 0);
}

#[test]
fn inlining_goes_on_below_a_call_that_is_nested_too_deeply() {
    let body = "%t = ult %x, 9\nbranch %t, done(%x), more merge done
        more:\n%a = imul %x, %x\n%b = call NEXT(%a)\njump done(%b)\ndone(%y: u32):\nreturn %y";
    assert_eq!(calls_left(1100, body), 1);
}
