//! What is known of each GPU.
//!
//! A [`Description`] is read from a file under `rules/targets/`, or from a user's own. The passes and the
//! e-graph see it as [`Costs`], and the back end asks it what is legal. No code names a GPU.

mod builtin;
mod classify;
mod costs;
mod data;
mod declared;
mod description;
mod entry;
mod file;
mod handle;
mod limits;
mod lint;
mod table;
mod tuning;

pub use costs::{Absorbs, Costs, Estimate, LACKING};
pub use data::{Class, Row, Space};
pub use description::{Description, WIDTHS, op_name, op_named, op_typings};
pub use handle::Target;
pub use limits::Named;
pub use lint::mentions;
pub use tuning::UNIT;
