//! The `eggshade` command, run as a user runs it.
#![cfg(unix)]

#[path = "support/khronos.rs"]
mod khronos;

mod cli {
    mod bad_input;
    mod check;
    mod debug_info;
    #[cfg(feature = "wgsl")]
    mod docs;
    mod dropin;
    mod encodings;
    mod estimate;
    mod explain;
    mod faults;
    mod hlsl;
    mod hoist;
    mod matching;
    mod measure;
    mod opt;
    mod own_instructions;
    mod report;
    mod scratch;
    mod spirv;
    mod targets;
    mod transformations;
    mod traps;
    #[cfg(feature = "wgsl")]
    mod wgsl;
    #[cfg(feature = "wgsl")]
    mod wgsl_out;
}
