//! The order in which a module is optimized.

pub mod manager;
pub mod schedule;
