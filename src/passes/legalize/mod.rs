//! The passes that only legalization needs. `pipeline::legalize` runs them.
//!
//! DXC's front end treats a resource as a value: it keeps handles and pointers to buffers in variables and structs, and
//! passes and returns them. Vulkan allows none of that, so each use has to be traced back to one global variable. The
//! ordinary passes do most of it, since they may keep resources in block parameters meanwhile.

pub mod casts;
pub mod diagnosis;
pub mod entry_points;
pub mod faults;
pub mod flatten;
pub mod interlock;
pub mod non_uniform;
pub mod operands;
mod origin;
pub mod resources;
