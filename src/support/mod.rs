//! What every layer may use.

pub mod error;
pub mod hash;
pub mod lists;
