//! Inlining.

pub mod calls;
pub mod inlined_at;
pub mod returns;
#[cfg(test)]
mod tests;
