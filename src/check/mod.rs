//! Finding out whether two shaders agree.

mod checker;
mod inputs;
mod random;
mod rules;
mod search;
mod shrink;
mod special;
#[cfg(test)]
mod tests;
mod trial;

pub use checker::{Check, Checker, Counterexample, Verdict};
pub use random::RandomModules;
pub use rules::{Prover, Rule, RuleVerdict};
