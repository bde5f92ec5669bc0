use super::FloatSafety;
use super::accuracy::{Estimate, Precision};
use super::hints::Hints;
use crate::analysis::facts::{Facts, FloatRange};
use crate::ir::{Cfg, Freedoms, Module, Op, Scalar};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The hints and the denied freedoms of the first instruction with this op, in a function of `%x`, `%y` and `%p`.
fn analyse(body: &str, op: Op) -> (Hints, Freedoms) {
    let module = Module::from_text(&format!("fn @f(%x: f32, %y: f32, %p: bool) -> f32 {{\n{body}\n}}")).unwrap();
    let function = module.functions.values().next().unwrap();
    let safety = FloatSafety::new(&module.decls, function, &Cfg::new(function));
    let (inst, _) = function.insts.iter().find(|(_, data)| data.op == op).unwrap();
    (safety.hints(inst), safety.denied(inst, op))
}

#[test]
fn a_root_is_risky_until_it_is_clamped() {
    let body = "%r = sqrt %x\n%s = fmul %r, %y\n%c = fmax %s, %y\n%a = fabs %x\n%t = pow %a, 2.0\nreturn %c";
    let is_risky = |op| analyse(body, op).0.contains(Hints::RISKY);
    assert_eq!([Op::Sqrt, Op::FMul, Op::FMax, Op::Pow].map(is_risky), [true, true, false, false]);
}

#[test]
fn hints_travel_around_loops_and_through_variables() {
    let looped = "jump head(%x)\nhead(%t: f32):\n%n = fneg %t\nbranch %p, body, done merge done continue body\n\
                  body:\n%q = fdiv %t, %y\njump head(%q)\ndone:\nreturn %n";
    assert!(analyse(looped, Op::FNeg).0.contains(Hints::INFINITE));
    assert!(!analyse(&looped.replace("fdiv", "fadd"), Op::FNeg).0.contains(Hints::INFINITE));
    let stored = "%v = var f32\n%s = fmax %x, 1e-30\nstore %v, %s\n%l = load %v\n%n = fneg %l\nreturn %n";
    assert_eq!(analyse(stored, Op::FNeg).0, Hints::EXTREME);
}

#[test]
fn a_product_is_kept_as_written_only_where_its_last_bits_matter() {
    let denied = |rest: &str| analyse(&format!("%m = fmul %x, %y\n{rest}\nreturn %r"), Op::FMul).1;
    let kept = Freedoms::REARRANGE - Freedoms::CONTRACT;
    assert_eq!(denied("%r = sqrt %m"), Freedoms::empty());
    assert_eq!(denied("%d = fsub 1.0, %m\n%r = sqrt %d"), kept);
    assert_eq!(denied("%d = fsub 1.0, %m\n%c = fmax %d, 0.0\n%r = sqrt %c"), Freedoms::empty());
    assert_eq!(denied("%r = acos %m"), kept);
    assert_eq!(denied("%s = sin %m\n%r = fract %s"), kept);
    assert_eq!(denied("%e = exp %m\n%r = floor %e"), Freedoms::empty());
}

#[test]
fn a_hash_of_a_whole_number_is_not_even_fused() {
    let body = "%i = floor %x\n%m = fmul %i, %y\n%s = sqrt %m\n%r = fract %s\nreturn %r";
    assert_eq!(analyse(body, Op::FMul).1, Freedoms::REARRANGE);
}

/// Bounds, and a value within them.
fn operand() -> impl Strategy<Value = [f32; 3]> {
    let number = || prop_oneof![Just(0.0), Just(1.0), Just(-1.0), -4.0f32..4.0, -1e6f32..1e6];
    [number(), number(), number()].prop_map(|mut numbers| {
        numbers.sort_by(f32::total_cmp);
        numbers
    })
}

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_accepted_sum_of_products_is_accurate(a in operand(), b in operand(), offset in 0.0f32..1.0, tight: bool) {
        // The third operand is drawn to cancel the product.
        let c = -(a[1] * b[1]) * (1.0 + offset.powi(12));
        let operands = [a, b, [c; 3]].map(|bounds| if tight { [bounds[1]; 3] } else { bounds });
        let shape = Scalar::F32.into();
        let [x, y, z] = [0, 1, 2].map(|at| {
            let float = FloatRange { lo: operands[at][0].into(), hi: operands[at][2].into(), whole: false, number: true };
            Estimate::variable(shape, Facts { float, ..Facts::unknown(Scalar::F32) }, at)
        });
        let product = Precision::Full.step(Op::FMul, shape, &[x, y], false).unwrap();
        let is_accepted = Precision::Full.step(Op::FAdd, shape, &[product, z], true).is_some();
        let real = f64::from(a[1]) * f64::from(b[1]) + f64::from(c);
        let error = (f64::from(a[1] * b[1] + c) - real).abs();
        prop_assert!(!is_accepted || error <= 32.0 * f64::from(f32::EPSILON) * real.abs());
        prop_assert!(is_accepted || !tight || offset < 0.9);
    }
}
