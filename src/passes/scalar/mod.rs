//! Passes over SSA values.

pub mod across;
pub mod composites;
pub mod dce;
pub mod fast_math;
pub mod merge_params;
pub mod peephole;
pub mod sccp;
pub mod value_ranges;
