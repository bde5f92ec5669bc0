//! The rule language: files of s-expressions that say which expressions are equivalent.
//!
//! ```lisp
//! (rule shl-shl (shl (shl ?x #a) #b) => (shl ?x (+ #a #b)) :if (< (+ #a #b) (bits ?x)))
//! ```
//!
//! [`compile`] turns text into the [`syntax`] tree and stores it compactly. `build.rs` runs that same code on the
//! [`built_in`] rules, and lists the modules that it needs for it. A [`RuleSet`] indexes the rules of several files.
//!
//! A rule applies to every shape for which both sides are well typed. [`typing`] lists those shapes, [`plan`] types
//! the right side for one match, and [`eval`] evaluates guards and computed constants. Nothing here depends on the
//! e-graph, so the matcher, the tester and the prover all interpret a rule in the same way.

pub mod across;
pub mod built_in;
mod compile;
pub mod declared;
mod diagnostic;
mod encoding;
pub mod eval;
pub mod expr;
mod family;
mod file;
mod lexer;
pub mod matcher;
mod operand_index;
mod outline;
mod parse;
pub mod plan;
pub mod program;
#[cfg(test)]
mod reference;
pub mod requirement;
pub mod rewrite;
pub mod safety;
mod set;
mod sexp;
pub mod syntax;
#[cfg(test)]
mod tests;
pub mod typing;

pub use diagnostic::nearest;
pub use file::RuleFile;
pub use outline::{OpSet, Outline, Wants};
pub use set::{RuleId, RuleSet};
pub use syntax::Rule;
