//! The passes that need control flow or memory. Each has one file, which declares it as a [`pass::Pass`].
//!
//! A pass takes about linear time and reports whether it changed anything. `pipeline::schedule` puts them in order.

pub mod cfg;
pub mod compact;
mod context;
mod debug_values;
pub mod edit;
pub mod inline;
pub mod interface;
pub mod legalize;
pub mod loops;
pub mod memory;
pub mod pass;
mod room;
pub mod scalar;
pub mod uniforms;

pub use context::{Context, ModuleContext, Settings, UnrollGrowth};
