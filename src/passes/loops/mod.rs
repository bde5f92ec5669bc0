//! Passes over loops.

pub mod exits;
pub mod trips;
pub mod unroll;
