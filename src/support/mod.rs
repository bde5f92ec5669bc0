//! What every layer may use.

pub mod error;
pub mod hash;
#[cfg(test)]
#[path = "../../tests/support/khronos.rs"]
pub mod khronos;
pub mod lists;
pub mod text;
