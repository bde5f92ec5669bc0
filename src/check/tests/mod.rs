//! Pairs of shaders whose verdict is known.

mod images;
mod invocations;

use super::{Checker, Counterexample, Verdict};
use crate::semantics::interp::tests::glsl;
use crate::{FloatMode, Module};

const DATA: &str = "layout(binding = 0, std430) buffer Data { uint n, k; float x, y, z, r; uint v[]; } data;";

fn checker() -> Checker {
    Checker::new().cases(32)
}

pub(super) fn kernel(invocations: u32, body: &str) -> Module {
    let head = format!("layout(local_size_x = {invocations}) in; {DATA} shared uint s[4];");
    let locals = "uint i = gl_LocalInvocationIndex, n = data.n, k = data.k; float x = data.x, y = data.y, z = data.z;";
    glsl("comp", &format!("{head} void main() {{ {locals} {body} }}"))
}

pub(super) fn fragment(body: &str) -> Module {
    let head = "layout(binding = 0) uniform sampler2D image; layout(binding = 1) uniform sampler2D other;
        layout(location = 0) in vec2 uv; layout(location = 0) out vec4 colour;";
    glsl("frag", &format!("{head} void main() {{ {body} }}"))
}

fn alone(first: &str, second: &str) -> Verdict {
    checker().check(&kernel(1, first), &kernel(1, second)).verdict
}

fn together(first: &str, second: &str) -> Verdict {
    checker().check(&kernel(4, first), &kernel(4, second)).verdict
}

fn fragments(first: &str, second: &str) -> Verdict {
    Checker::new().check(&fragment(first), &fragment(second)).verdict
}

#[track_caller]
fn different(verdict: Verdict) -> Counterexample {
    match verdict {
        Verdict::Different(counterexample) => counterexample,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_counterexample_is_shrunk_and_named() {
    let found = different(alone("data.v[2] = n > 1000 ? k + 1 : 7;", "data.v[2] = n > 1000 ? k + 2 : 7;"));
    let expected = "different in `main`: data.v[2] is 1 in the first shader and 2 in the second\n  data.n = 1001\n  \
        and all other inputs 0\nseed 0 repeats this";
    assert_eq!(found.to_string(), expected);
}

#[test]
fn nested_guards_are_passed() {
    let guarded = |value| format!("data.v[0] = 0; if (n == 77777) if (k == 3) if (x < -0.5) data.v[0] = {value};");
    let found = different(Checker::new().check(&kernel(1, &guarded(1)), &kernel(1, &guarded(2))).verdict);
    let inputs: Vec<_> = found.inputs.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(inputs, ["data.n=77777", "data.k=3", "data.x=-1.0"]);
}

#[test]
fn the_share_of_blocks_is_reported() {
    let module = kernel(1, "data.v[0] = 1; if (n * 2 == 1) data.v[0] = 2;");
    let check = checker().check(&module, &module);
    assert_eq!(check.to_string(), "no difference in 32 cases, which reached 66% of the blocks (2 of 3)");
}

#[test]
fn floats_may_be_rearranged_only_where_that_is_allowed() {
    for (first, second) in [
        ("(x + y) + z", "x + (y + z)"),
        ("(x + 1000.0) - 999.0", "x + 1.0"),
        ("x * (y - z)", "x * y - x * z"),
        ("exp(x) * exp(y)", "exp(x + y)"),
        ("floor(x / 41.0 * 41.0)", "floor(x)"),
        ("x * y * z > x * (y * z) ? 1.0 : 2.0", "2.0"),
    ] {
        let [a, b] = [first, second].map(|value| kernel(1, &format!("data.r = {value};")));
        assert_eq!(Checker::new().float(FloatMode::Fast).check(&a, &b).verdict, Verdict::Same, "{first}");
        different(Checker::new().float(FloatMode::Strict).check(&a, &b).verdict);
    }
    different(alone("precise float r = (x + y) + z; data.r = r;", "data.r = x + (y + z);"));
    different(alone("data.r = x * y + z;", "data.r = x * y * 1.0001 + z;"));
}

#[test]
fn by_default_the_second_shader_may_not_lose_a_result() {
    for (first, second) in [
        ("(x + y) + z", "x + (y + z)"),
        ("y * x + (1.0 - x) * 1e30", "1e30 + x * (y - 1e30)"),
        ("min((1.0 - x) * abs(1.0 / y), z)", "min(abs(1.0 / y) - x * abs(1.0 / y), z)"),
        ("1.0 / (1.0 + exp(-x))", "exp(x) / (exp(x) + 1.0)"),
        ("cos(atan(y, x + 1e-30))", "(x + 1e-30) * inversesqrt((x + 1e-30) * (x + 1e-30) + y * y)"),
        ("float(float16_t(x) / float16_t(y) / float16_t(y))", "float(float16_t(x) / (float16_t(y) * float16_t(y)))"),
    ] {
        let halves = "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require\n";
        let locals = "float x = data.x, y = data.y, z = data.z;";
        let shader = |value| glsl("comp", &format!("{halves}{DATA} void main() {{ {locals} data.r = {value}; }}"));
        let verdict = Checker::new().check(&shader(first), &shader(second)).verdict;
        assert!(matches!(verdict, Verdict::Different(_)), "{first}");
    }
}

#[test]
fn a_loss_is_named_and_the_fast_mode_allows_it() {
    let [a, b] = ["(x - y) * z", "x * z - y * z"].map(|value| kernel(1, &format!("data.r = {value};")));
    assert!(different(Checker::new().check(&a, &b).verdict).difference.ends_with("which has lost the result"));
    assert_eq!(Checker::new().float(FloatMode::Fast).check(&a, &b).verdict, Verdict::Same);
}

#[test]
fn harmless_rewrites_lose_nothing() {
    for (first, second) in [
        ("x * y * z", "x * (y * z)"),
        ("x * z - y * z", "(x - y) * z"),
        ("x / y - z", "x * (1.0 / y) - z"),
        ("1.0 / (x * y - z)", "1.0 / fma(x, y, -z)"),
        ("(abs(x) + abs(y)) + abs(z)", "abs(x) + (abs(y) + abs(z))"),
        ("exp(x) * exp(y)", "exp(x + y)"),
        ("exp(x) - y", "exp2(x * 1.442695041) - y"),
        ("fract(sin(x * y * z) * 43758.5)", "fract(sin(x * (y * z)) * 43758.5)"),
        ("x * y * z > x * y * z ? 1.0 : 2.0", "x * y * z > x * (y * z) ? 1.0 : 2.0"),
    ] {
        let [a, b] = [first, second].map(|value| kernel(1, &format!("data.r = {value}; data.v[0] = n;")));
        assert_eq!(Checker::new().cases(256).check(&a, &b).verdict, Verdict::Same, "{first}");
    }
}

#[test]
fn translations_cancel_in_only_one_order() {
    let head = "layout(binding = 0, std430) buffer Data { mat4 view, model; vec4 p, r; };";
    let shader = |value| glsl("comp", &format!("{head} void main() {{ r = {value}; }}"));
    let point = ["view * model * vec4(p.xyz, 1)", "view * (model * vec4(p.xyz, 1))"].map(shader);
    different(Checker::new().check(&point[0], &point[1]).verdict);
    let direction = ["view * model * vec4(p.xyz, 0)", "view * (model * vec4(p.xyz, 0))"].map(shader);
    assert_eq!(Checker::new().check(&direction[0], &direction[1]).verdict, Verdict::Same);
}

#[test]
fn a_lost_result_may_not_decide_a_branch() {
    let body = |value| kernel(1, &format!("x += 1e-30; data.v[0] = n; if ({value} > 0.5) data.v[1] = k;"));
    different(Checker::new().check(&body("cos(atan(y, x))"), &body("x * inversesqrt(x * x + y * y)")).verdict);
}

#[test]
fn a_texel_may_be_zero() {
    let divided = "vec4 t = texture(image, uv); colour = t / t.a;";
    different(fragments(&format!("{divided} if (t.a == 0.0) colour = vec4(0);"), divided));
}

#[test]
fn the_second_shader_may_define_more_and_not_less() {
    for (loose, tight) in [
        ("data.v[0] = 100 / n;", "data.v[0] = n == 0 ? 0 : 100 / n;"),
        ("data.v[0] = n << k;", "data.v[0] = n << (k & 31);"),
        ("uint u; if (n > 2) u = k; data.v[0] = u;", "data.v[0] = k;"),
        ("while (n != 0) n -= 2 * (n >> 1); data.v[0] = k;", "data.v[0] = k;"),
    ] {
        let [loose, tight] = [loose, tight].map(|body| kernel(1, body));
        assert_eq!(Checker::new().cases(4).check(&loose, &tight).verdict, Verdict::Same);
    }
    let added = different(alone("data.v[0] = n == 0 ? 0 : 100 / n;", "uint q = 100 / n; data.v[0] = n == 0 ? 0 : q;"));
    assert_eq!(added.difference, "only the second shader has undefined behaviour (a division by zero or overflow)");
    let shifted = different(alone("data.v[0] = n << (k & 31);", "data.v[0] = n << k;"));
    assert_eq!(shifted.difference, "data.v[0] is 0 in the first shader and undefined in the second");
    let early = different(alone("if (k < n) data.r = data.v[k];", "uint w = data.v[k]; if (k < n) data.r = w;"));
    assert_eq!(early.difference, "the second shader reads further into data than the first needs it to go");
}

#[test]
fn zero_times_an_undefined_value_may_become_a_shift() {
    let with = |product| format!("uint by = min(clamp(k, 2u, 1u), 31u); data.v[0] = {product}; data.v[1] = n;");
    assert_eq!(alone(&with("n * (1u << by)"), &with("n << by")), Verdict::Same);
}

#[test]
fn a_loose_float_may_be_too_large_for_an_integer() {
    // Where x is infinite the blend may be anything, so the first shader is as undefined as the second always is.
    let first = "data.v[0] = uint(min(mix(x, -1.0, 1.0), 1.0));";
    let verdict =
        Checker::new().check(&kernel(1, first), &kernel(1, "data.v[0] = uint(min(y * 0.0 - 1.0, -1.0));")).verdict;
    assert!(matches!(verdict, Verdict::Undecided { .. }), "{verdict:?}");
}

#[test]
fn an_undefined_float_may_be_out_of_an_integers_range() {
    let body = |value| format!("float u, f = {value}; data.v[0] = uint(f); data.v[1] = n;");
    let verdict = alone(&body("u < u ? 2.0 : -1.0"), &body("-1.0"));
    assert!(matches!(verdict, Verdict::Undecided { .. }), "{verdict:?}");
}

#[test]
fn a_cancellation_may_tip_a_test_for_equality() {
    let verdict = alone("data.v[0] = uint(x - (x - y) == y); data.v[1] = n;", "data.v[0] = 1; data.v[1] = n;");
    assert_eq!(verdict, Verdict::Same);
}

#[test]
fn a_far_blend_of_equal_values_may_equal_them() {
    let first = "float a = 321.9 + fract(x); data.v[0] = uint(mix(a, a, a) == a); data.v[1] = n;";
    assert_eq!(alone(first, "data.v[0] = 1; data.v[1] = n;"), Verdict::Same);
    different(alone(&first.replace("== a", "== a + 50.0"), "data.v[0] = 1; data.v[1] = n;"));
}

#[test]
fn tests_may_be_merged_where_one_hides_an_undefined_value() {
    let body = |test| format!("uint u = 1u << (n & 63); bool p = u < 9, q = k < 9; data.v[0] = uint({test});");
    assert_eq!(alone(&body("p && q"), &body("max(u, k) < 9")), Verdict::Same);
    different(alone(&body("p && q"), &body("min(u, k) < 9")));
    different(alone(&body("q"), &body("q && u == u")));
}

#[test]
fn a_second_cancellation_may_leave_nothing() {
    let first = "float n = 64.0 + fract(y); float e = (n + (fract(x) - n)) - fract(x); data.r = 1.0 / (e * e + 1e-30);";
    let verdict = alone(&format!("{{ {first} }} data.v[0] = n;"), "data.r = 1e30; data.v[0] = n;");
    assert_eq!(verdict, Verdict::Same);
}

#[test]
fn a_cosine_may_be_zero() {
    let first = "data.v[0] = uint(cos(atan(1.0 + abs(x), 0.0)) == 0.0); data.v[1] = n;";
    assert_eq!(alone(first, "data.v[0] = 1; data.v[1] = n;"), Verdict::Same);
}

#[test]
fn values_far_apart_are_never_equal() {
    different(alone("data.r = abs(x) * 3.3 + 1.1 == 0.5 ? 1.0 : 0.0;", "data.r = 1.0;"));
}

#[test]
fn a_choice_between_zeros_may_give_either() {
    let verdict = alone("data.r = mix(x, -0.0, x <= 0.0); data.v[0] = n;", "data.r = max(x, 0.0); data.v[0] = n;");
    assert_eq!(verdict, Verdict::Same);
}

#[test]
fn a_regrouped_blend_may_overflow_inside() {
    let first = "float big = 1e30; data.r = big + (big - big) * (1e10 + min(abs(x), 1.0)); data.v[0] = n;";
    let second = "data.r = mix(1e30, 1e30, 1e10 + min(abs(x), 1.0)); data.v[0] = n;";
    let verdict = checker().float(FloatMode::Fast).check(&kernel(1, first), &kernel(1, second)).verdict;
    assert!(!matches!(verdict, Verdict::Different(_)));
    different(alone(first, second));
}

#[test]
fn no_evidence_is_no_pass() {
    for body in ["data.v[0] = n / (k - k);", "uint u; data.v[0] = u;", "if (n * 2 == 1) data.v[0] = 1;"] {
        assert!(matches!(alone(body, body), Verdict::Undecided { .. }), "{body}");
    }
}

#[test]
fn work_may_not_cross_a_barrier() {
    let exchange = "s[i] = n + i; barrier(); data.v[i] = s[3 - i];";
    different(together(exchange, "s[i] = n + i; uint t = s[3 - i]; barrier(); data.v[i] = t;"));
    let reads = "barrier(); data.v[i] = s[k % 4] + n;";
    let by_one = format!("if (i == 0) for (int j = 0; j < 4; j++) s[j] = 0; {reads}");
    assert_eq!(together(&by_one, &format!("s[i] = 0; {reads}")), Verdict::Same);
    different(together(&by_one, &format!("if (i < 3) s[i] = 0; {reads}")));
}

#[test]
fn the_order_of_atomics_does_not_depend_on_the_order_of_branches() {
    let [one, two] = ["data.v[i + 1] = atomicAdd(data.v[0], 1);", "data.v[i + 1] = atomicAdd(data.v[0], 2);"];
    let [first, second] = [format!("if (i < 2) {one} else {two}"), format!("if (i >= 2) {two} else {one}")];
    assert_eq!(together(&format!("barrier(); {first}"), &format!("barrier(); {second}")), Verdict::Same);
}

#[test]
fn convergent_work_may_not_sink_into_a_branch() {
    different(together("uint t = subgroupAdd(n); if (i < 2) data.v[i] = t;", "if (i < 2) data.v[i] = subgroupAdd(n);"));
    for value in ["vec4(dFdx(uv.x))", "texture(image, uv)"] {
        let test = "colour = vec4(0); if (fract(gl_FragCoord.x / 2) < 0.5)";
        let (outside, inside) = (format!("vec4 t = {value}; {test} colour = t;"), format!("{test} colour = {value};"));
        different(fragments(&outside, &inside));
        assert_eq!(fragments(&inside, &outside), Verdict::Same);
    }
}

#[test]
fn images_and_discards_are_seen() {
    assert_eq!(
        fragments("colour = texture(image, uv / 3);", "colour = texture(image, uv * (1.0 / 3));"),
        Verdict::Same
    );
    different(fragments("colour = texture(image, uv);", "colour = texture(other, uv);"));
    different(fragments("colour = textureLod(image, uv, 0);", "colour = textureLod(image, uv.yx, 0);"));
    different(fragments("colour = texelFetch(image, ivec2(1), 0);", "colour = texelFetch(image, ivec2(1), 1);"));
    let kept = different(fragments("if (uv.x < 0) discard; colour = vec4(1);", "colour = vec4(1);"));
    assert_eq!(kept.difference, "only the first shader discards the fragment");
    let added = different(fragments("colour = vec4(1);", "colour = vec4(1); if (uv.x < 0) discard;"));
    assert_eq!(added.difference, "only the second shader discards the fragment");
}

#[test]
fn a_depth_or_mask_that_only_the_second_writes_is_seen() {
    for write in ["gl_FragDepth = 0.5;", "gl_SampleMask[0] = 0;"] {
        different(fragments("colour = vec4(1.0);", &format!("colour = vec4(1.0); {write}")));
    }
}

#[test]
fn unmodelled_instructions_are_compared_by_their_operands() {
    let at = |offset| format!("colour = interpolateAtOffset(uv, vec2({offset})).xyxy;");
    assert_eq!(fragments(&at("0.25"), &at("0.5 * 0.5")), Verdict::Same);
    assert!(different(fragments(&at("0.25"), &at("0.5"))).difference.starts_with("operand 3 of effect 1 is 0.25"));
}

#[test]
fn buffers_are_compared_as_bytes() {
    let typed = "struct Item { vec2 at; uint id; }; layout(binding = 0, std430) buffer B { Item items[]; };
        void main() { items[1] = Item(items[0].at.yx, items[0].id + 1); }";
    let words = |last| {
        let body = format!("w[4] = w[1]; w[5] = w[0]; w[6] = w[{last}] + 1;");
        glsl("comp", &format!("layout(binding = 0, std430) buffer B {{ uint w[]; }}; void main() {{ {body} }}"))
    };
    assert_eq!(checker().check(&glsl("comp", typed), &words(2)).verdict, Verdict::Same);
    assert!(
        different(checker().check(&glsl("comp", typed), &words(3)).verdict).difference.starts_with("items[1].id is")
    );
}

#[test]
fn specialization_constants_are_inputs() {
    let scaled = |by| {
        glsl("comp", &format!("layout(constant_id = 3) const uint N = 4; {DATA} void main() {{ data.n = {by}; }}"))
    };
    let found = different(checker().check(&scaled("N"), &scaled("4")).verdict);
    assert_eq!(found.inputs, [("N".into(), "1".into())]);
}

#[test]
fn entry_points_must_match() {
    let found = different(checker().check(&kernel(1, ""), &fragment("")).verdict);
    assert_eq!(found.to_string(), "different in `main`: the second shader has no such entry point");
    assert_eq!(
        different(checker().check(&kernel(1, ""), &kernel(2, "")).verdict).difference,
        "the workgroup sizes differ"
    );
}

#[test]
fn sharing_a_sample_may_reorder_the_atomics_of_a_quad() {
    let shader = |second: &str, step: u32| {
        let counter = "layout(binding = 2) buffer Counter { uint n; };";
        let head = "layout(binding = 0) uniform sampler2D image; layout(location = 0) in vec2 uv;
            layout(location = 0) out vec4 colour; layout(location = 1) out uvec2 tickets;";
        let body = format!(
            "vec4 texel = texture(image, uv); tickets.x = atomicAdd(n, 1u);
            colour = texel + {second}; tickets.y = atomicAdd(n, {step}u);"
        );
        glsl("frag", &format!("{counter} {head} void main() {{ {body} }}"))
    };
    let twice = shader("texture(image, uv)", 1);
    assert!(!matches!(checker().check(&twice, &shader("texel", 1)).verdict, Verdict::Different(_)));
    different(checker().check(&twice, &shader("texture(image, uv)", 2)).verdict);
}

#[test]
fn a_derived_constant_is_met() {
    for test in [
        "n + 1000 == 77777",
        "n * 7 - k == 123456789",
        "(n ^ 0x5a5a5a5a) == 99999",
        "n == 1234 && k == 777",
        "n / 1000 == 77777",
        "n + k == 987654 && k - 5 == 31337",
        "x * 4.0 + 1.0 == 3001.0",
    ] {
        let second = kernel(1, &format!("data.v[0] = {test} ? 0 : 1;"));
        different(Checker::new().check(&kernel(1, "data.v[0] = 1;"), &second).verdict);
    }
}

#[test]
fn progress_is_told_as_a_growing_share() {
    let (module, mut shares) = (kernel(1, "data.v[0] = n;"), Vec::new());
    checker().check_with_progress(&module, &module, |share| shares.push(share));
    assert!(shares.is_sorted() && shares[0] < 0.1 && (0.5..=1.0).contains(shares.last().unwrap()), "{shares:?}");
}

#[test]
fn a_hash_does_not_hide_a_difference() {
    let noise = |[argument, after]: [&str; 2]| format!("data.r = fract(sin({argument}) * 43758.5) * z {after};");
    let first = noise(["x * 12.9 + y * 78.2", "+ 0.1 * z"]);
    different(alone(&first, &noise(["x * 12.9 + y * 78.2", "- 0.1 * z"])));
    different(alone(&first, &noise(["x * 12.9 - y * 78.2", "+ 0.1 * z"])));
    let fused = noise(["fma(x, 12.9, y * 78.2)", "+ 0.1 * z"]);
    assert_eq!(Checker::new().check(&kernel(1, &first), &kernel(1, &fused)).verdict, Verdict::Same);
}
