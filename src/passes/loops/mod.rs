//! Passes over loops.

pub mod exits;
mod guards;
pub mod unroll;
