//! What is known of each GPU.

mod costs;

pub use costs::{Absorbs, Costs, OpCosts, UNIT};
