//! The public API, which the crate root re-exports.

pub mod build;
pub mod compile;
pub mod explain;
pub mod formats;
pub mod hoist;
pub mod listing;
pub mod op;
pub mod optimizer;
pub mod options;
pub mod report;
pub mod scalar;
pub mod specialization;
pub mod target;
pub mod types;
pub mod view;
pub mod walk;
#[cfg(feature = "wgsl")]
pub mod wgsl;
