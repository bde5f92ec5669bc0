//! Finding out whether two shaders agree.

mod checker;
mod inputs;
mod mismatch;
mod proof;
mod prove;
mod random;
mod rules;
mod search;
mod shrink;
mod special;
mod steer;
#[cfg(test)]
mod tests;
mod trial;

pub use checker::{Check, Checker, Counterexample, Verdict};
pub use prove::Proof;
pub use random::RandomModules;
pub use rules::{Prover, Rule, RuleVerdict};
