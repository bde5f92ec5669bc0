//! Runs `spirv-val` on many modules at once. Starting it takes far longer than validating a small module.

#[path = "../support/khronos.rs"]
mod khronos;

use std::collections::BTreeMap;
use std::path::Path;

/// The oldest Vulkan that takes this version of SPIR-V.
pub fn vulkan(words: &[u32]) -> &'static str {
    let minor = (words[1] >> 8 & 0xff) as usize;
    ["vulkan1.0", "vulkan1.1", "vulkan1.1", "vulkan1.1", "vulkan1.1spv1.4", "vulkan1.2", "vulkan1.3"][minor]
}

pub fn write(path: &Path, words: &[u32]) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>()).unwrap();
}

/// The index of each module that is not valid in its environment, and what is wrong with it.
pub fn refusals(modules: &[(&str, &[u32])]) -> Vec<(usize, String)> {
    let mut groups = BTreeMap::<&str, Vec<_>>::new();
    for (index, &(environment, words)) in modules.iter().enumerate() {
        groups.entry(environment).or_default().push((index, words));
    }
    groups.iter().flat_map(|(environment, group)| refusals_in(environment, group)).collect()
}

fn refusals_in(environment: &str, modules: &[(usize, &[u32])]) -> Vec<(usize, String)> {
    let folder = tempfile::tempdir().unwrap();
    modules.iter().for_each(|(index, words)| write(&folder.path().join(format!("modules/{index}.spv")), words));
    let arguments = ["--target-env", environment, "modules"];
    let output = khronos::command("spirv-val").args(arguments).current_dir(&folder).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    if output.status.code().is_none() {
        // A crash names no file, so the culprit is found by halving.
        return match modules {
            &[(index, _)] => vec![(index, format!("spirv-val crashed: {printed}"))],
            _ => modules.chunks(modules.len().div_ceil(2)).flat_map(|half| refusals_in(environment, half)).collect(),
        };
    }
    let refusal = |error: &str| {
        let (index, message) = error.split_once(".spv:").expect("an error names its file");
        (index.parse().expect("the files are numbered"), message.trim().to_owned())
    };
    let refusals: Vec<_> = printed.split("error: modules/").skip(1).map(refusal).collect();
    assert_eq!(output.status.success(), refusals.is_empty(), "spirv-val printed: {printed}");
    refusals
}
