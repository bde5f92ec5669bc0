//! Rules match GLSL as people write it, and do not match where that would be wrong.

use super::scratch::{Scratch, assert_has, assert_lacks};

const DECLARATIONS: &str = "#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : enable
layout(location = 0) in vec4 A;
layout(location = 1) flat in ivec4 I;
layout(location = 2) flat in uvec2 U;
layout(location = 3) in vec3 V;
layout(location = 4) in vec2 P;
layout(location = 5) in vec2 Q;
layout(binding = 0) uniform Block { vec2 scale; mat2 turn; int count; };
layout(binding = 1) buffer Points { vec2 points[]; };
layout(location = 0) out float o;
";

const INSIDE: &str = "(and (sle 0 ?a) (slt ?a ?n)) => (ult ?a ?n) :if (>= (slo ?n) 0)";
const OUTSIDE: &str = "(or (slt ?a 0) (sle ?n ?a)) => (ule ?n ?a) :if (>= (slo ?n) 0)";
const BOTH_ZERO: &str = "(and (ieq ?a 0) (ieq ?b 0)) => (ieq (or ?a ?b) 0)";
const DOT: &str = "(fadd (fmul (extract ?a 0) (extract ?b 0)) (fmul (extract ?a 1) (extract ?b 1))) => (dot ?a ?b)
    :if (= (lanes ?a) 2) :needs (contract)";

/// A folder with `a.spv`, whose `main` has this body, and the rule `mine` in `my.rules`.
fn compiled(body: &str, rule: &str) -> Scratch {
    let scratch = Scratch::empty();
    scratch.write("a.frag", format!("{DECLARATIONS}void main() {{\nint i = I.x, j = I.y;\n{body}\n}}\n"));
    scratch.write("my.rules", format!("(rule mine {rule})"));
    scratch.succeeds("glslang -V -g a.frag -o a.spv");
    scratch
}

fn explain(scratch: &Scratch, flags: &str) -> String {
    let ran = scratch.succeeds(&format!("eggshade explain a.spv --rules my.rules --rule mine {flags}"));
    String::from_utf8(ran.stdout).unwrap()
}

/// The rule wins, and the output is valid, agrees with the input and has `result`.
#[track_caller]
fn assert_wins(body: &str, rule: &str, result: &str) {
    let scratch = compiled(body, rule);
    assert_has(&explain(&scratch, ""), &["\nwon: "]);
    scratch.succeeds("eggshade opt a.spv --rules my.rules --verify -o b.spv && spirv-val b.spv");
    assert_has(&scratch.listing("b.spv"), &[result]);
}

#[test]
fn short_circuits_match_and_and_or() {
    assert_wins("o = i >= 0 && i < (j & 255) ? A.x : A.y;", INSIDE, "ult");
    assert_wins("if (i < 0 || i >= clamp(j, 0, 99)) discard; o = 1;", OUTSIDE, "ule");
    assert_wins("o = I.z == 0 && I.w == 0 && A.x > 0 ? 1 : 2;", BOTH_ZERO, " or ");
    assert_wins("o = 0; for (int k = i; k >= 0 && k < (j & 7); k += I.z | 1) o += A.x;", INSIDE, "ult");
    // If the shift is undefined, so is the first operand.
    assert_wins("int k = i >> j; o = k >= 0 && k < (I.z & 255) ? 1 : 2;", INSIDE, "ult");
}

#[test]
fn a_short_circuit_that_guards_an_undefined_value_does_not_match() {
    let told = explain(&compiled("o = i == 0 && j << I.z == 0 ? 1 : 2;", BOTH_ZERO), "");
    assert_has(&told, &["no match: ", "may be undefined when the first decides"]);
    let told = explain(&compiled("o = i >= 0 && i < (count & 255) ? 1 : 2;", INSIDE), "");
    assert_has(&told, &["no match: ", "(a.frag:14) stays a branch"]);
}

#[test]
fn constants_match_a_construct() {
    let unit = "(dot ?v (construct 0.0 1.0 0.0)) => (extract ?v 1) :needs (nnan ninf nsz)";
    assert_wins("o = dot(V, vec3(0, 1, 0));", unit, "extract");
    let flat = "(dot ?v (construct #x #y 0.0)) => (dot (construct (extract ?v 0) (extract ?v 1)) (construct #x #y))
        :needs (nnan ninf nsz) :refines";
    assert_wins("o = dot(V, vec3(2, 3, 0));", flat, "f32x2");
    let even = "(length (fmul ?v (construct ?s ?s ?s))) => (fmul (length ?v) (fabs ?s)) :needs (approx)";
    assert_wins("o = length(V * 3);", even, "fmul");
    assert_wins("o = length(V * A.x);", even, "fabs");
}

#[test]
fn loaded_lanes_match_extracts() {
    assert_wins("o = P.x * Q.x + P.y * Q.y;", DOT, "dot");
    assert_wins("o = scale.x * points[i].x + scale.y * points[i].y;", DOT, "dot");
    assert_wins("o = turn[1].x * P.x + turn[1].y * P.y;", DOT, "dot");
    // The whole vector is loaded after its lane.
    assert_wins(
        "o = V.y / length(V) + 0.0;",
        "(fdiv (extract ?v $i) (length ?v)) => (extract (normalize ?v) $i) :needs (approx) :refines",
        "extract",
    );
    let square = "(fmul (extract (extract ?m 0) 1) (extract (extract ?m 1) 0)) => (fmul (extract (extract ?m 0) 1) (extract (extract (transpose ?m) 0) 1)) :refines";
    assert_wins("o = turn[0].y * turn[1].x;", square, "fmul");
}

#[test]
fn lanes_that_are_not_matched_are_not_loaded() {
    let sum = "(fadd (exp2 (log2 (extract (as f32x3 ?v) 0))) (extract ?v 1)) => (dot ?v (construct 1.0 1.0 0.0))
        :needs (nnan ninf nsz contract approx) :refines";
    let scratch = compiled("o = exp2(log2(V.x)) + V.y; if (i > 0) points[0].x = V.z;", sum);
    scratch.succeeds("eggshade opt a.spv --no-builtin-rules --rules my.rules --verify -o b.spv && spirv-val b.spv");
    assert_has(&explain(&scratch, "--no-builtin-rules"), &["\nwon: "]);
    let listing = scratch.listing("b.spv");
    assert_has(&listing, &["dot"]);
    assert_lacks(&listing, &["load @V"]);
}

#[test]
fn lanes_of_different_vectors_or_times_do_not_match() {
    let told = explain(&compiled("o = P.x * points[i].x + P.y * points[j].y;", DOT), "");
    assert_has(&told, &["no match: ", "is already points["]);
    let body = "float x = points[i].x; points[j].y = 2; o = P.x * x + P.y * points[i].y;";
    assert_has(&explain(&compiled(body, DOT), ""), &["no match: "]);
}

#[test]
fn a_rule_that_makes_a_machine_op_wins_in_a_listing() {
    let rule = "(trunc (ushr (imul (as i64 (zext ?a)) (zext ?b)) 32)) => (umulhi (as i32 ?a) ?b)";
    let scratch = compiled("o = uint(uint64_t(U.x) * uint64_t(U.y) >> 32);", rule);
    assert_has(&explain(&scratch, ""), &["output: SPIR-V has no `umulhi`", "--target"]);
    assert_has(&explain(&scratch, "--target rdna2"), &["\nwon: ", "the rdna2 listing"]);
    assert_has(&explain(&scratch, "--target rdna2 --emit linear"), &["\nwon: "]);
    scratch.succeeds("eggshade opt a.spv --rules my.rules --target rdna2 -o b.lir");
    assert_has(&scratch.text("b.lir"), &["umulhi"]);
}

const EXTENSIONS: &str = "#version 450
#extension GL_KHR_shader_subgroup_ballot : enable
#extension GL_KHR_shader_subgroup_vote : enable
#extension GL_KHR_shader_subgroup_arithmetic : enable
#extension GL_EXT_integer_dot_product : enable
layout(location = 0) in vec4 A;
layout(location = 1) flat in uvec4 U;
layout(binding = 0) uniform Block { uint count; mat3 turn; };
layout(binding = 1) uniform samplerCube sky;
layout(binding = 2) uniform sampler2D map;
layout(location = 0) out vec4 o;
";

/// What `explain` says of `rule` alone. The output is valid and agrees with the input.
fn outcome(body: &str, rule: &str) -> String {
    let scratch = Scratch::empty();
    scratch.write("a.frag", format!("{EXTENSIONS}void main() {{\no = vec4(0);\n{body}\n}}\n"));
    scratch.write("my.rules", format!("(rule mine {rule})"));
    scratch.succeeds("glslang -V --target-env vulkan1.3 a.frag -o a.spv");
    scratch.succeeds("eggshade opt a.spv --no-builtin-rules --rules my.rules --verify -o b.spv");
    scratch.succeeds("spirv-val --target-env vulkan1.3 b.spv");
    explain(&scratch, "--no-builtin-rules")
}

#[test]
fn packing_carries_dots_determinants_and_inserts_match() {
    for (body, rule) in [
        ("o.x = packUnorm4x8(unpackUnorm4x8(U.x));", "(packunorm4x8 (unpackunorm4x8 ?a)) => ?a"),
        ("o.x = A.x * exp2(float(int(U.x & 7)));", "(fmul ?a (exp2 (stof ?n))) => (ldexp ?a ?n) :needs (approx)"),
        ("o.x = U.x + U.y < U.x ? 1u : 0u;", "(select (ult (iadd ?a ?b) ?a) 1 0) => (uaddcarry ?a ?b)"),
        ("uint c; o.y = uaddCarry(U.x, U.x, c); o.x = c;", "(uaddcarry (as u32 ?a) ?a) => (ushr ?a 31) :simplifies"),
        ("o.x = dotPacked4x8EXT(U.x, 1u);", "(udot ?a 1) => (and ?a 255) :simplifies"),
        ("o.x = dotPacked4x8EXT(~int(U.x), 0) + dotPacked4x8EXT(int(U.x), U.y);", "(sdot ?a 0) => 0"),
        (
            "o.x = determinant(transpose(turn));",
            "(determinant (transpose ?m)) => (determinant ?m) :needs (reassoc) :simplifies",
        ),
        ("vec4 v = -A; v.y = -A.w; o = v;", "(insert (fneg ?v) (fneg ?x) $i) => (fneg (insert ?v ?x $i))"),
    ] {
        assert_has(&outcome(body, rule), &["\nwon: "]);
    }
}

#[test]
fn derivatives_subgroup_operations_and_samples_match() {
    for (body, rule) in [
        ("o = dFdx(-A);", "(dpdx (fneg ?a)) => (fneg (dpdx ?a)) :needs (nsz)"),
        ("o = abs(dFdx(A)) + abs(dFdy(A));", "(fadd (fabs (dpdx ?a)) (fabs (dpdy ?a))) => (fwidth ?a)"),
        ("o.x = subgroupBroadcastFirst(count * 3);", "(broadcastfirst ?a) => ?a :if (uniform ?a)"),
        ("o.x = subgroupAny(!(U.x == 1)) ? 1 : 2;", "(subgroupany (not ?p)) => (not (subgroupall ?p))"),
        (
            "o.x = subgroupAdd(U.x) + subgroupAdd(U.y);",
            "(iadd (subgroupiadd ?a) (subgroupiadd ?b)) => (subgroupiadd (iadd ?a ?b))",
        ),
        ("o = texture(map, -(-A.xy));", "(sample (fneg (fneg ?p))) => (sample ?p)"),
    ] {
        assert_has(&outcome(body, rule), &["\nwon: "]);
    }
    assert_lacks(
        &outcome("o.x = subgroupBroadcastFirst(U.x);", "(broadcastfirst ?a) => ?a :if (uniform ?a)"),
        &["won"],
    );
    let cube = "(samplecube (normalize ?d)) => (samplecube ?d) :needs (approx)";
    assert_lacks(&outcome("o = textureGrad(sky, normalize(A.xyz), A.yzw, A.zwx);", cube), &["won"]);
}

#[test]
fn a_subgroup_operation_never_moves_into_a_branch() {
    let body = "uint a = subgroupAdd(U.x), b = subgroupAdd(U.y); if (A.x > 0) o = texture(map, vec2(a + b));";
    let rule = "(iadd (subgroupiadd ?a) (subgroupiadd ?b)) => (subgroupiadd (iadd ?a ?b)) :simplifies";
    assert_has(&outcome(body, rule), &["\nconvergence: "]);
}
