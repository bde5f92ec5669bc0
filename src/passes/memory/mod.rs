//! Passes over variables, loads and stores.

pub mod copy_arrays;
mod dry_run;
pub mod gvn;
pub mod localize;
pub mod mem2reg;
pub mod narrow_loads;
mod overwritten;
pub mod sroa;
pub mod tables;
pub mod workgroup;
