//! What each op means.

pub mod eval;
mod float_mode;
pub mod geometry;
pub mod interp;
pub mod smt;
pub mod symbolic;

pub use float_mode::FloatMode;
