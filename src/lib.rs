//! A SPIR-V shader optimizer built on equality saturation.
#![allow(dead_code, unused_imports)]

mod eval;
mod flow;
mod hash;
mod ir;

pub use ir::Module;
