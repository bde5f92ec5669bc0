//! Readers and writers.

pub mod listing;
pub mod spirv;
pub mod text;
#[cfg(feature = "wgsl")]
pub mod wgsl;
