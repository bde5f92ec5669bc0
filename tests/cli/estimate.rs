//! The costs in the report, and the thresholds that a target gives the passes.

use eggshade::{Level, Module, Optimizer, Options, Target};

/// A call, a local variable, a duplicate, a constant and a dead value around one multiply-add.
const VERBOSE: &str = "
fn @scale(%v: f32, %by: f32) -> f32 {
    %p = fmul %v, %by
    return %p
}
fn @main() {
    %slot = var f32
    %x = load @in
    store %slot, %x
    %again = load %slot
    %three = fadd 1.0, 2.0
    %a = call @scale(%again, %three)
    %dead = sin %a
    %b = fmul %x, 1.0
    %sum = fadd %a, %b
    store @out, %sum
    return
}";
const INTERFACE: &str =
    "var @in: *Input f32 Location(0)\nvar @out: *Output f32 Location(0)\nentry Vertex @main (@in, @out)\n";

fn optimize(options: Options, source: &str) -> (String, [f64; 2]) {
    let mut module = Module::from_text(source).unwrap();
    let report = Optimizer::new(options).unwrap().optimize(&mut module).unwrap();
    (module.to_text(), [report.cost_before, report.cost_after])
}

/// The cost of a function of `%v`, `%w` and `%x`, less that of starting and ending it.
fn cost(result: &str, body: &str) -> f64 {
    let cost = |result: &str, body: &str| {
        let source = format!("fn @f(%v: f32x4, %w: f32x4, %x: f32) -> {result} {{\n{body}\n}}");
        optimize(Options::default().level(Level::O0), &source).1[0]
    };
    cost(result, body) - cost("f32", "return %x")
}

#[test]
fn work_that_any_driver_does_is_no_saving() {
    let (source, plain) = (format!("{INTERFACE}{VERBOSE}"), Options::default().builtin_rules(false));
    // The frame costs 2, the input and the output a quarter each, and the multiply-add 1.
    for options in [plain.clone(), plain.clone().level(Level::O0), plain.clone().disable("inline").disable("mem2reg")] {
        assert_eq!(optimize(options, &source).1, [3.5, 3.5]);
    }
    let gpu = plain.target(Target::named("rdna2").unwrap());
    let listed = Optimizer::new(gpu.clone()).unwrap().compile(&Module::from_text(&source).unwrap()).unwrap().report;
    assert_eq!([listed.cost_before, listed.cost_after], optimize(gpu, &source).1);
}

#[test]
fn what_a_rule_removes_is_a_saving() {
    let source = "fn @f(%x: f32) -> f32 {\n%c = cos %x\n%n = fneg %x\n%d = cos %n\n%r = fmax %c, %d\nreturn %r\n}";
    let rules = "(rule even (cos (fneg ?x)) => (cos ?x))";
    let [before, after] = optimize(Options::default().builtin_rules(false).rules("even.rules", rules), source).1;
    assert_eq!(before - after, 2.5);
}

#[test]
fn scalars_are_counted_as_a_driver_leaves_them() {
    assert_eq!(cost("f32x4", "%p = fmul %v, %w\n%s = fadd %p, %v\nreturn %s"), 4.0);
    assert_eq!(cost("f32", "%p = fmul %v, %w\n%one = extract %p, 2\nreturn %one"), 1.0);
    assert_eq!(cost("f32", "%d = dot %v, %w\nreturn %d"), 4.0);
    // Four products share one reciprocal.
    assert_eq!(cost("f32x4", "%by: f32x4 = splat %x\n%q = fdiv %v, %by\nreturn %q"), 5.5);
}

fn counted_loop(trips: u32) -> String {
    format!(
        "jump head(0, %x)\nhead(%i: u32, %y: f32):\n%more = ult %i, {trips}\n\
         branch %more, body, done merge done continue body\n\
         body:\n%z = sin %y\n%next = iadd %i, 1\njump head(%next, %z)\ndone:\nreturn %y"
    )
}

#[test]
fn a_counted_loop_costs_what_its_trips_do() {
    assert_eq!(cost("f32", &counted_loop(6)), 6.0 * 2.5);
}

#[test]
fn the_passes_follow_the_target() {
    let output = |thresholds: &str, source: &str| {
        let text = format!("format = 1\nname = \"my\"\nextends = \"generic\"\n{thresholds}");
        optimize(Options::default().level(Level::O1).target(Target::from_text("my.toml", &text).unwrap()), source).0
    };
    let branch = "fn @f(%x: f32, %p: bool) -> f32 {\nbranch %p, arm, join(%x) merge join\n\
                  arm:\n%s = sin %x\njump join(%s)\njoin(%r: f32):\nreturn %r\n}";
    let is_converted = |change| output(change, branch).contains("select");
    assert_eq!(["", "[thresholds]\nif_convert = 1", "[prices]\nsin = 25"].map(is_converted), [true, false, false]);
    // The condition may differ between invocations.
    assert_eq!(
        ["[prices]\nsin = 13", "[prices]\nsin = 13\n[thresholds]\nif_convert_divergent = 1"].map(is_converted),
        [true, false]
    );

    // Both arms' results would be live at once.
    let diamond = "fn @f(%x: f32x4, %p: bool) -> f32x4 {\nbranch %p, one, other merge join\none:\n%a = floor %x\njump join(%a)\n\
                   other:\n%b = fract %x\njump join(%b)\njoin(%r: f32x4):\nreturn %r\n}";
    assert_eq!(
        ["", "[thresholds]\nregisters = 6"].map(|change| output(change, diamond).contains("select")),
        [true, false]
    );

    let repeated = format!("fn @f(%x: f32) -> f32 {{\n{}\n}}", counted_loop(6));
    let sines = |change| output(change, &repeated).matches("= sin ").count();
    assert_eq!(["", "[thresholds]\nunroll_growth = 4"].map(sines), [6, 1]);
}
