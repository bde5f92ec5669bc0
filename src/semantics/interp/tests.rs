//! Holds the interpreter against results that were worked out without it.

use super::{Buffer, Cause, dispatch};
use crate::Module;
use crate::support::khronos;

/// Compiles GLSL, less its version and extensions. `stage` is a file's extension.
pub fn glsl(stage: &str, source: &str) -> Module {
    let features = ["basic", "vote", "ballot", "shuffle", "shuffle_relative", "arithmetic", "clustered", "quad"];
    let extensions = features.map(|name| format!("#extension GL_KHR_shader_subgroup_{name} : enable\n")).concat();
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("shader").with_extension(stage), folder.path().join("out.spv"));
    std::fs::write(&input, format!("#version 460\n{extensions}{source}")).unwrap();
    let environment = if matches!(stage, "rmiss" | "task") { "vulkan1.2" } else { "vulkan1.1" };
    let mut glslang = khronos::command("glslang");
    let done = glslang.args(["-V", "--target-env", environment]).arg(input).arg("-o").arg(&output).output().unwrap();
    assert!(done.status.success(), "{}{}", done.stdout.escape_ascii(), done.stderr.escape_ascii());
    Module::read(&std::fs::read(output).unwrap()).unwrap()
}

/// Runs `body` in `invocations` invocations, each with its index `i`, on the buffer `v`.
fn kernel(invocations: u32, body: &str, words: &[u32]) -> Result<Vec<Option<u32>>, Cause> {
    let source = format!(
        "layout(local_size_x = {invocations}) in;
        layout(binding = 0, std430) buffer Data {{ uint v[]; }};
        shared uint s[64];
        void main() {{ uint i = gl_LocalInvocationIndex; {body} }}"
    );
    Ok(dispatch(&glsl("comp", &source), &[Buffer { binding: 0, words: words.to_vec() }], &[])?.remove(0))
}

fn defined(words: &[u32]) -> Result<Vec<Option<u32>>, Cause> {
    Ok(words.iter().copied().map(Some).collect())
}

#[test]
fn a_barrier_orders_shared_memory() {
    assert_eq!(kernel(4, "s[i] = v[i]; barrier(); v[i] = s[3 - i];", &[1, 2, 3, 4]), defined(&[4, 3, 2, 1]));
    assert_eq!(kernel(2, "s[i] = v[i]; subgroupBarrier(); v[i] = s[1 - i];", &[1, 2]), defined(&[2, 1]));
    let across_subgroups = "s[i] = i; subgroupBarrier(); if (i == 0) { v[0] = s[1]; v[1] = s[32]; }";
    assert_eq!(kernel(64, across_subgroups, &[0, 0]), Ok(vec![Some(1), None]));
    assert!(matches!(kernel(2, "if (i == 0) barrier(); barrier();", &[]), Err(Cause::Undefined(_))));
}

#[test]
fn a_race_is_undefined_whichever_access_runs_first() {
    assert_eq!(kernel(2, "s[i] = 0; barrier(); s[i] = 7; v[i] = s[1 - i];", &[1, 2]), Ok(vec![None, None]));
    assert_eq!(kernel(2, "v[i] = v[1 - i] + 5;", &[1, 2]), Ok(vec![None, None]));
    assert_eq!(kernel(3, "v[0] = i; v[1] = 9;", &[0, 0]), Ok(vec![None, Some(9)]));
}

#[test]
fn atomics_act_in_the_order_of_the_invocations() {
    let body = "v[i + 3] = atomicAdd(v[0], i + 1); atomicMax(v[1], i); atomicCompSwap(v[2], i, i + 1);";
    assert_eq!(kernel(3, body, &[10, 1, 1, 0, 0, 0]), defined(&[16, 2, 3, 10, 11, 13]));
}

#[test]
fn subgroup_operations_see_the_invocations_that_are_with_them() {
    let leaving = "while (true) { if (subgroupBroadcastFirst(v[i]) == v[i]) { v[i] = subgroupAdd(v[i]); break; } }";
    assert_eq!(kernel(4, leaving, &[5, 7, 5, 1]), defined(&[10, 7, 10, 1]));
    let rejoined = "uint n = 0; for (uint k = 0; k < i; k++) n += subgroupAdd(1); v[i] = n * 100 + subgroupAdd(1);";
    assert_eq!(kernel(3, rejoined, &[0; 3]), defined(&[3, 203, 303]));
    assert_eq!(kernel(4, "v[i] = subgroupExclusiveMul(v[i]);", &[2, 3, 4, 5]), defined(&[1, 2, 6, 24]));
    assert_eq!(kernel(4, "v[i] = subgroupClusteredMax(v[i], 2);", &[2, 3, 9, 5]), defined(&[3, 3, 9, 9]));
    assert_eq!(kernel(4, "v[i] = subgroupQuadSwapVertical(v[i]);", &[2, 3, 4, 5]), defined(&[4, 5, 2, 3]));
    assert_eq!(kernel(2, "v[i] = subgroupShuffleDown(v[i], 1);", &[2, 3]), Ok(vec![Some(3), None]));
    let counted = "uvec4 b = subgroupBallot(v[i] > 0); v[i] = b.x * 16 + subgroupBallotExclusiveBitCount(b);";
    assert_eq!(kernel(3, counted, &[1, 0, 1]), defined(&[80, 81, 81]));
}

#[test]
fn what_is_undefined_is_noticed() {
    assert_eq!(
        kernel(1, "uint x; v[0] = x + 1; v[1] = x & v[1]; v[2] = 1 << v[2];", &[0, 0, 32]),
        Ok(vec![None, Some(0), None])
    );
    for body in
        ["v[0] = 1 / v[0];", "uint a[2] = uint[](1, 2); v[0] = a[v[1]];", "uint x; if (x > 0) v[0] = 1;", "v[2] = 1;"]
    {
        assert!(matches!(kernel(1, body, &[0, 2]), Err(Cause::Undefined(_))), "{body}");
    }
}

#[test]
fn buffers_follow_their_layout() {
    let source = "layout(binding = 0, std140) uniform In { layout(row_major) mat2x3 m; uint a[2]; };
        layout(binding = 1, std430) buffer Out { vec3 column; uint last; uint rest[]; };
        void main() { column = m[a[0]]; last = a[1] + rest.length(); }";
    let mut words: Vec<u32> = (100..120).collect();
    words[12] = 1;
    let buffers = [Buffer { binding: 0, words }, Buffer { binding: 1, words: vec![0; 6] }];
    assert_eq!(
        dispatch(&glsl("comp", source), &buffers, &[]).map(|mut all| all.remove(1)),
        defined(&[101, 105, 109, 118, 0, 0])
    );
}

#[test]
fn library_functions_have_their_meaning() {
    let body = "float x = float(v[0]); uint high, low; int exponent; float whole;
        umulExtended(v[1], v[1], high, low); v[1] = high;
        v[2] = uaddCarry(low, 0xffffffffu, high); v[3] = high;
        v[4] = packUnorm4x8(vec4(0, 1, 2 * x, 0.2)); v[5] = packHalf2x16(vec2(x, -2));
        v[6] = uint(determinant(mat2(x, 1, 2, 4))); v[7] = uint(-inverse(mat2(x, 1, 2, 4))[1][0] * 100 + 0.5);
        v[8] = uint(frexp(x, exponent) * 100) + exponent; v[9] = uint(modf(ldexp(x, -1), whole) * 10 + whole);
        v[0] = uint(-unpackSnorm2x16(0x8000u << v[0] + 13).y);";
    let expected = [1, 0xffff_fffe, 0, 1, 0x33ff_ff00, 0xc000_4200, 10, 20, 77, 6];
    assert_eq!(kernel(1, body, &[3, u32::MAX, 0, 0, 0, 0, 0, 0, 0, 0]), defined(&expected));
}
