//! What can be known about a function without running it.

pub mod alias;
pub mod control_flow;
pub mod debug_values;
pub mod descriptors;
pub mod facts;
pub mod float_safety;
pub mod incoming;
pub mod layout;
pub mod locals;
pub mod pressure;
pub mod ranges;
pub mod structure;
pub mod trips;
pub mod types;
pub mod uniform_data;
pub mod uniformity;
