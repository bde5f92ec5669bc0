//! Invocations that share memory, payloads and cooperative matrices.

use super::{checker, different, kernel};
use crate::semantics::interp::tests::glsl;
use crate::{Checker, Module, Verdict};

#[test]
fn an_atomic_is_no_plain_sum() {
    let ticket = "data.v[atomicAdd(data.v[64], 1) & 63] = 7;";
    for size in [1, 64] {
        let verdict = |a, b| Checker::new().check(&kernel(size, a), &kernel(size, b)).verdict;
        assert!(different(verdict("atomicAdd(data.v[0], k);", "data.v[0] += k;")).difference.ends_with("a data race"));
        different(verdict(ticket, "data.v[data.v[64] & 63] = 7; atomicAdd(data.v[64], 1);"));
        assert_eq!(
            verdict("atomicAdd(data.v[0], k); atomicAdd(data.v[0], 1);", "atomicAdd(data.v[0], k + 1);"),
            Verdict::Same
        );
    }
}

#[test]
fn a_race_of_the_first_shader_is_no_fault_of_the_second() {
    let racy = |test| kernel(1, &format!("data.v[1] = gl_WorkGroupID.x; data.v[2] = 1; if ({test}) data.v[2] = 2;"));
    let [first, second] = ["n < 9 && data.v[1] + 0 < 9", "max(n, data.v[1]) < 9"].map(racy);
    assert_eq!(Checker::new().check(&first, &second).verdict, Verdict::Same);
}

#[test]
fn a_barrier_does_not_order_workgroups() {
    let sum = |last| kernel(4, &format!("s[i] = k; barrier(); if (i == 0) {last};"));
    different(Checker::new().check(&sum("atomicAdd(data.v[0], s[3])"), &sum("data.v[0] += s[3]")).verdict);
}

#[test]
fn a_counterexample_has_ids_that_a_gpu_could_give() {
    let found = different(
        Checker::new().check(&kernel(8, "data.v[0] = 1;"), &kernel(8, "data.v[0] = i == 5 ? 2 : 1;")).verdict,
    );
    assert_eq!(found.inputs, [("gl_LocalInvocationIndex".into(), "5".into())]);
}

#[test]
fn a_payload_is_compared_by_what_it_holds() {
    let miss = |body| {
        glsl(
            "rmiss",
            &format!(
                "#extension GL_EXT_ray_tracing : require\nlayout(location = 0) rayPayloadInEXT vec4 p; void main() {{ {body} }}"
            ),
        )
    };
    for [a, b] in [["vec4 q = p; p = q;", ""], ["", "vec4 q = p; p = q;"]] {
        assert_eq!(checker().check(&miss(a), &miss(b)).verdict, Verdict::Same);
    }
    different(checker().check(&miss(""), &miss("p.w = 1.0;")).verdict);
    let task = |body| {
        let head = "#extension GL_EXT_mesh_shader : require\nlayout(local_size_x = 1) in; taskPayloadSharedEXT uint p;";
        glsl("task", &format!("{head} void main() {{ {body} EmitMeshTasksEXT(1, 1, 1); }}"))
    };
    assert_eq!(checker().check(&task("uint k = 3; p = k + k;"), &task("p = 6;")).verdict, Verdict::Same);
    different(checker().check(&task("p = 5;"), &task("p = 6;")).verdict);
}

fn matrices(body: &str) -> Module {
    let extensions =
        "#extension GL_KHR_cooperative_matrix : require\n#extension GL_KHR_memory_scope_semantics : require\n";
    let head = "layout(local_size_x = 32) in; layout(binding = 0, std430) buffer From { int v[]; };
        layout(binding = 1, std430) buffer To { int r[]; }; shared int s[64];";
    let locals =
        "coopmat<int, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA> a; coopmat<int, gl_ScopeSubgroup, 8, 8, gl_MatrixUseB> b;
        #define SUM coopmat<int, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
        SUM c = SUM(3); uint i = gl_LocalInvocationIndex;";
    glsl("comp", &format!("{extensions}{head} void main() {{ {locals} {body} }}"))
}

#[test]
fn a_product_of_cooperative_matrices_is_the_product() {
    let plain = matrices(
        "for (uint at = i; at < 64; at += 32) { int sum = 3;
            for (uint k = 0; k < 8; k++) sum += v[at / 8 * 8 + k] * v[64 + at % 8 * 8 + k];
            r[at] = 2 * sum + 1; }",
    );
    let product = |load| {
        let rest = "c = coopMatMulAdd(a, b, c) * 2; for (int e = 0; e < c.length(); e++) c[e] += 1; coopMatStore(c, r, 0, 8, 0);";
        Checker::new().cases(8).check(&plain, &matrices(&format!("coopMatLoad(a, v, 0, 8, 0); {load} {rest}"))).verdict
    };
    assert_eq!(product("coopMatLoad(b, v, 64, 8, 1);"), Verdict::Same);
    assert_eq!(
        product("s[i] = v[64 + i]; s[32 + i] = v[96 + i]; barrier(); coopMatLoad(b, s, 0, 8, 1);"),
        Verdict::Same
    );
    different(product("coopMatLoad(b, v, 64, 8, 0);"));
}
