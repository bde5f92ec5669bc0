//! What each op computes, as SMT-LIB terms, and the z3 process that answers queries about them.
//!
//! This is a second definition of the ops, written independently of [`eval`](super::eval), so that a mistake in one is
//! caught by the other. The tests in `check/rules/prover` compare the two. [`ops::Encoder`] is the entry point.

pub mod bitwise;
pub mod float;
pub mod ieee;
pub mod integer;
pub mod ops;
mod packing;
pub mod real;
pub mod solver;
pub mod term;
