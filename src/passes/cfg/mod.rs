//! Passes that reshape branches, or move code across them.

pub mod defer_scale;
pub mod dissolve;
pub mod hoist;
pub mod if_convert;
pub mod simplify;
pub mod sink;
pub mod speculate;
