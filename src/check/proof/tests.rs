//! The solver alone, without the testing that comes before it in [`Checker::prove`].

use super::cone::Cone;
use super::simulate::{Signature, awkward, evaluate};
use crate::check::tests::{fragment, kernel};
use crate::ir::{Op, Scalar, Shape};
use crate::semantics::interp::tests::glsl;
use crate::semantics::interp::{Address, mix};
use crate::semantics::smt::solver::Solver;
use crate::semantics::symbolic::{Graph, Head, Node};
use crate::{Checker, FloatMode, Module, Proof, RandomModules, Verdict};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

fn strict() -> Checker {
    Checker::new().float(FloatMode::Strict)
}

fn solve(first: &Module, second: &Module) -> Proof {
    strict().solve(first, second, &mut Solver::start().unwrap()).unwrap()
}

fn is_proved(proof: &Proof) -> bool {
    matches!(proof, Proof::Proved { .. })
}

/// The second body of each row is proved to stand in for the first, and the third is not.
fn assert_rows(shader: impl Fn(&str) -> Module, rows: &[[&str; 3]]) {
    for row in rows {
        let [first, same, other] = row.map(&shader);
        let proof = solve(&first, &same);
        assert!(is_proved(&proof), "{}: {proof}", row[1]);
        assert!(!is_proved(&solve(&first, &other)), "{}", row[2]);
    }
}

#[test]
fn arithmetic_branches_and_memory() {
    assert_rows(
        |body| kernel(1, body),
        &[
            ["data.k = n * (k + 3);", "data.k = n * k + 3 * n;", "data.k = n * k + 3;"],
            ["data.v[0] = (n | k) - (n & k);", "data.v[0] = n ^ k;", "data.v[0] = n + k;"],
            ["data.r = x / 4.0 - y;", "data.r = -(y * 1.0) + 0.25 * x;", "data.r = -(y - x * 0.25);"],
            ["data.r = floor(floor(x)) * y;", "data.r = y * floor(x);", "data.r = y * x;"],
            ["if (n > 3) return; data.v[n] = k;", "if (n < 4) data.v[n] = k;", "if (n < 5) data.v[n] = k;"],
            [
                "data.v[n] = 1; data.v[k] = 2;",
                "if (n != k) data.v[n] = 1; data.v[k] = 2;",
                "data.v[k] = 2; data.v[n] = 1;",
            ],
            ["if (n > 0) data.v[0] = k;", "if (n != 0) data.v[0] = k;", "data.v[0] = n > 0 ? k : data.v[0];"],
            [
                "uint t[2] = {n, k}; data.v[0] = t[n & 1];",
                "data.v[0] = n % 2 == 1 ? k : n;",
                "data.v[0] = n % 2 == 0 ? k : n;",
            ],
            [
                "switch (n) { case 1: k++; case 7: k *= 2; } data.k = k;",
                "data.k = n == 1 ? 2 * k + 2 : n == 7 ? k + k : k;",
                "data.k = n == 1 ? k + 1 : n == 7 ? k + k : k;",
            ],
            [
                "data.v[0] = floatBitsToUint(uintBitsToFloat(n));",
                "data.v[0] = n;",
                "data.v[0] = floatBitsToUint(uintBitsToFloat(n) * 1.0);",
            ],
        ],
    );
}

#[test]
fn the_second_shader_may_define_more_and_not_less() {
    assert_rows(
        |body| kernel(1, body),
        &[
            [
                "uint u; if (n > 2) u = k; data.k = u * n;",
                "data.k = k * n;",
                "uint u; if (n > 3) u = k; data.k = u * n;",
            ],
            [
                "if (n != 0) data.k = k / n;",
                "uint q = k / max(n, 1); if (n != 0) data.k = q;",
                "uint q = k / n; if (n != 0) data.k = q;",
            ],
            ["data.k = n << (k & 31);", "data.k = n << k % 32;", "data.k = n << k;"],
            [
                "if (k < n) data.k = data.v[k];",
                "if (n > k) data.k = data.v[k];",
                "uint w = data.v[k]; if (k < n) data.k = w;",
            ],
        ],
    );
}

#[test]
fn loops_are_unrolled_or_paired() {
    let each =
        |start: &str, trip: &str| format!("uint h = {start}; for (uint j = 0; j < n; j++) {{ {trip} }} data.k = h;");
    let nested = |step: &str| each("1", &format!("for (uint m = j; m < k; m++) {{ if (h > 99) break; h += {step}; }}"));
    assert_rows(
        |body| kernel(1, body),
        &[
            ["for (int j = 0; j < 3; j++) k += k; data.k = k;", "data.k = k * 8;", "data.k = k * 16;"],
            [&each("5", "h = h * 3 + j;"), &each("5", "h += j + h + h;"), &each("6", "h = h * 3 + j;")],
            [&each("5", "h += j;"), &each("5", "h = j + h;"), &each("5", "h += j == 123456 ? 0 : j;")],
            [
                &each("0", "data.v[j + 1] = data.v[j] * 2;"),
                &each("0", "data.v[j + 1] = data.v[j] << 1;"),
                &each("0", "data.v[j + 1] = data.v[0] * 2;"),
            ],
            [&each("0", "h++;"), &each("0", "h += 1;"), &each("0", "h++; if (j == 99999) break;")],
            [&nested("m * 2"), &nested("m + m"), &nested("m + j")],
        ],
    );
}

#[test]
fn nothing_crosses_a_barrier_or_an_atomic() {
    assert_rows(
        |body| kernel(4, body),
        &[
            [
                "s[i] = n; barrier(); data.v[i] = s[3 - i];",
                "s[i] = n; barrier(); data.v[i] = s[i ^ 3];",
                "s[i] = n; uint t = s[3 - i]; barrier(); data.v[i] = t;",
            ],
            [
                "s[i] = n * 2; barrier(); data.v[i] = s[0];",
                "s[i] = n + n; barrier(); data.v[i] = s[0];",
                "s[i] = n; barrier(); data.v[i] = s[0];",
            ],
            ["atomicAdd(data.v[0], n * 2);", "atomicAdd(data.v[0], n + n);", "data.v[0] += n * 2;"],
            [
                "uint t = subgroupAdd(i); if (i < 2) data.v[i] = t;",
                "uint t = subgroupAdd(i * 1); if (i <= 1) data.v[i] = t;",
                "if (i < 2) data.v[i] = subgroupAdd(i);",
            ],
        ],
    );
}

#[test]
fn samples_derivatives_and_discards() {
    let inside = "colour = vec4(0); if (uv.x < 0.5) colour = texture(image, uv);";
    let outside = "vec4 t = texture(image, uv); colour = vec4(0); if (uv.x < 0.5) colour = t;";
    assert_rows(
        fragment,
        &[
            [inside, outside, &outside.replace("image", "other")],
            [outside, "colour = mix(vec4(0), texture(image, uv), bvec4(uv.x < 0.5));", inside],
            [
                "colour = textureProj(image, vec3(uv, 2));",
                "vec2 p = uv * 0.5; colour = textureGrad(image, p, dFdx(p), dFdy(p));",
                "colour = texture(image, uv * 0.5, 1.0);",
            ],
            [
                "float d = dFdx(uv.x); colour = vec4(uv.x == 1 ? d : 0);",
                "float d = dFdx(uv.x * 1); colour = vec4(uv.x != 1 ? 0 : d);",
                "float d = dFdx(uv.x == 1 ? 1 : uv.y); colour = vec4(uv.x == 1 ? d : 0);",
            ],
            [
                "if (uv.x < 0) discard; colour = uv.xyxy;",
                "colour = uv.xyxy; if (0 > uv.x) discard;",
                "colour = uv.xyxy; if (uv.x <= 0) discard;",
            ],
            [
                "if (uv.x < 0 || uv.y < 0) discard; colour = uv.xyxy;",
                "if (uv.x < 0) discard; if (uv.y < 0) discard; colour = uv.xyxy;",
                "if (uv.x < 0) discard; colour = uv.xyxy;",
            ],
            ["colour = vec4(1);", "colour = vec4(0.5) * 2;", "colour = vec4(1); gl_FragDepth = 0.5;"],
        ],
    );
}

#[test]
fn a_needle_is_found_and_reproduced() {
    let needle = "(k * 0x9e3779b1u ^ k >> 15) == (0x6b1d40c7u * 0x9e3779b1u ^ 0x6b1d40c7u >> 15)";
    for body in
        ["data.v[1] = TEST ? 0 : 1;", "for (uint j = 0; j < n; j++) { k = data.v[j]; data.r += TEST ? 0.0 : 1.0; }"]
    {
        let [first, second] = ["false", needle].map(|test| kernel(1, &body.replace("TEST", test)));
        let proof = solve(&first, &second);
        assert!(matches!(proof, Proof::Different(_)), "{proof}");
    }
}

#[test]
fn a_counterexample_is_in_an_invocation_that_exists() {
    let body = "uint id = gl_GlobalInvocationID.x; data.v[id] = data.v[id] == 77777 && TEST ? 0 : 1;";
    let [first, second] =
        ["false", "i == 62 + gl_WorkGroupID.x % 2 && i > 62"].map(|test| kernel(64, &body.replace("TEST", test)));
    let Proof::Different(found) = solve(&first, &second) else { panic!() };
    assert!(found.to_string().contains("InvocationIndex = 63"), "{found}");
}

#[test]
fn a_proof_covers_all_specializations_but_those_of_sizes() {
    let head = "layout(constant_id = 0) const uint N = 4; layout(constant_id = 1) const uint SIZE = 2;
        layout(binding = 0) buffer B { uint r; };";
    let shader = |value| glsl("comp", &format!("{head} void main() {{ uint t[SIZE]; t[1] = {value}; r = t[1]; }}"));
    let Proof::Proved { assumptions } = solve(&shader("N * 2"), &shader("N + N")) else { panic!() };
    assert!(assumptions.last().unwrap().ends_with("keep their defaults: SIZE"));
    let Proof::Different(found) = solve(&shader("N * 2"), &shader("N == 77777 ? 0 : N + N")) else { panic!() };
    assert_eq!(found.inputs, [("N".into(), "77777".into())]);
}

#[test]
fn only_the_strict_mode_proves() {
    let module = kernel(1, "data.r = x * y;");
    assert!(is_proved(&strict().cases(4).prove(&module, &module).unwrap()));
    let Proof::Undecided { reason } = Checker::new().cases(4).prove(&module, &module).unwrap() else { panic!() };
    assert!(reason.contains("needs the strict float mode"));
}

/// `module` with one op replaced by another of its signature, or with two operands swapped.
fn mutant(module: &Module, seed: u64) -> Option<Module> {
    let mut module = module.clone();
    let mut sites: Vec<_> = module.functions.values_mut().flat_map(|function| function.insts.values_mut()).collect();
    sites.retain(|data| data.op.is_numeric() && data.op.signature().is_lanewise());
    let count = sites.len() as u64;
    let data = sites.get_mut(seed.checked_rem(count)? as usize)?;
    let others: Vec<Op> = Op::numeric()
        .filter(|&op| op != data.op && !op.is_machine() && op.signature() == data.op.signature())
        .collect();
    match others.get(mix(seed, 0) as usize % others.len().max(1)) {
        Some(&other) => data.op = other,
        None if data.op == Op::Select => data.args.swap(1, 2),
        None => return None,
    }
    Some(module)
}

#[test]
fn no_mutant_that_testing_tells_apart_is_proved() {
    let count: u64 = std::env::var("PROOF_MUTANTS").map_or(60, |count| count.parse().unwrap());
    let (mut runner, mut solver, checker) = (TestRunner::deterministic(), Solver::start().unwrap(), strict().cases(32));
    let (mut proved, mut told_apart) = (0, 0);
    for seed in 0..count {
        let module = RandomModules::new().new_tree(&mut runner).unwrap().current();
        let Some(mutant) = mutant(&module, mix(seed, 1)) else { continue };
        let is_different = matches!(checker.check(&module, &mutant).verdict, Verdict::Different(_));
        let is_proved = is_proved(&checker.solve(&module, &mutant, &mut solver).unwrap());
        assert!(
            !(is_proved && is_different),
            "{}\n{}\n{}",
            checker.check(&module, &mutant),
            module.to_text(),
            mutant.to_text()
        );
        (proved, told_apart) = (proved + u64::from(is_proved), told_apart + u64::from(is_different));
    }
    println!("{proved} proved, {told_apart} told apart");
    assert!(proved >= count / 10 && told_apart >= count / 10, "{proved} proved, {told_apart} told apart");
}

#[test]
fn the_normal_form_of_a_term_has_its_value() {
    let ops: Vec<Op> = Op::numeric().filter(|op| op.signature().is_lanewise() && !op.is_machine()).collect();
    let favoured = [Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::FNeg, Op::Select, Op::Not, Op::And, Op::Or];
    for seed in 0..40 {
        let (mut graph, mut pool, mut state) = (Graph::for_comparison(), vec![Node::FALSE, Node::TRUE], seed);
        let mut below = |count: usize| {
            state = mix(state, 1);
            state as usize % count
        };
        let scalars = [Scalar::BOOL, Scalar::I32, Scalar::F32];
        for (at, scalar) in (0..6).zip(scalars.into_iter().cycle()) {
            pool.push(graph.intern(Head::Input(Address::new(0, at)), scalar, &[]));
        }
        pool.extend([0, 1, 5].map(|bits| graph.word(bits)));
        pool.extend(
            [0.0, -0.0, 1.0, -1.0, -4.0, 3.0, 2f64.powi(-140)]
                .map(|it| graph.constant(Scalar::F32, Scalar::F32.encode(it))),
        );
        for _ in 0..6000 {
            let op = if below(2) == 0 { favoured[below(favoured.len())] } else { ops[below(ops.len())] };
            let (args, scalar): (Vec<Node>, _) =
                ((0..=below(3)).map(|_| pool[below(pool.len())]).collect(), scalars[below(3)]);
            let shapes: Vec<Shape> = args.iter().map(|&arg| Shape::vector(graph.scalar(arg), 1)).collect();
            if !op.signature().admits(&shapes, 0, Shape::vector(scalar, 1)) {
                continue;
            }
            let (normal, plain) = (graph.apply(op, scalar, &args), graph.intern(Head::Op(op), scalar, &args));
            let mut values = Vec::<Signature>::new();
            for node in graph.nodes() {
                values.push(match graph.head(node) {
                    Head::Input(_) => awkward(graph.scalar(node), mix(seed, node.index() as u64), &[], false),
                    _ => evaluate(&graph, node, |arg| &values[arg.index()]),
                });
            }
            assert!(values[plain.index()].allows(&values[normal.index()]), "{op} of {args:?} with seed {seed}");
            assert!(graph.may_be_undefined(plain) || values[plain.index()].undefined == 0, "{op}");
            if !graph.may_be_undefined(normal) && Cone::new(&graph, [&[normal], &[]], 0, 9).0.len() < 5 {
                pool.push(normal);
            }
        }
    }
}
