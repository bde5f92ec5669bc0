//! Readers and writers.

pub mod spirv;
pub mod text;
#[cfg(feature = "wgsl")]
pub mod wgsl;
