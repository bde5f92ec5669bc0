//! The `flatten` stage.

use super::{Kernel, Machine};

pub(super) fn run(_machine: Machine, _kernel: &mut Kernel) {}
