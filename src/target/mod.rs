//! What is known of each GPU.
//!
//! A [`Description`] is read from a file under `rules/targets/`, or from a user's own. Extraction sees it as
//! [`Costs`], and the stages of linear IR ask it what is legal. No code names a GPU.

mod builtin;
mod costs;
mod data;
mod description;
mod file;
mod handle;
mod limits;
mod prices;
mod table;

pub use costs::{Absorbs, Costs, OpCosts, UNIT};
pub use data::{Class, Row, Space};
pub use description::{Description, WIDTHS, op_name, op_named};
pub use handle::Target;
pub use limits::Named;
