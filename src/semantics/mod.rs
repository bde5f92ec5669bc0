//! What each op means.

pub mod eval;
pub mod interp;
