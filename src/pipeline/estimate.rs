//! The costs in the report. Both are of the code as a driver would leave it, so they differ only by what we add.
//!
//! A normal run starts with the passes that every driver has, and is estimated right after them and at its end. If the
//! level or `--disable` leaves out any of those passes, they are run on a copy of each side.

use super::manager::PassManager;
use super::schedule::{self, Step};
use super::{Level, Pipeline};
use crate::ir::Module;
use crate::passes;

/// The estimated cost of a module before and after optimization, in simple scalar instructions.
#[derive(Clone, Copy, Debug)]
pub struct Estimates {
    pub before: f64,
    pub after: f64,
}

impl Pipeline {
    /// Runs `optimize`, and estimates the module before and after. Above `-O0` it must start with
    /// [`schedule::PREPARE`].
    pub(super) fn with_estimates(
        &self,
        module: &mut Module,
        manager: &mut PassManager,
        optimize: impl FnOnce(&mut Module, &mut PassManager),
    ) -> Estimates {
        if !self.estimates {
            manager.skips_estimates = true;
            optimize(module, manager);
            return Estimates { before: 0.0, after: 0.0 };
        }
        let is_disabled =
            |name: &String| schedule::passes_of(schedule::as_a_driver()).iter().any(|pass| pass.is_called(name));
        if self.level == Level::O0 || self.plain_costs.is_some() || self.disabled.iter().any(is_disabled) {
            let settings =
                passes::Settings { costs: self.plain_costs.as_ref().unwrap_or(&self.costs), ..manager.settings };
            let before = estimate_copy(module, settings);
            optimize(module, manager);
            let is_unchanged = self.level == Level::O0 && self.hoisting.is_none();
            let after = if is_unchanged { before } else { estimate_copy(module, settings) };
            return Estimates { before, after };
        }
        optimize(module, manager);
        let before = manager.estimate(module);
        manager.run(module, &[Step::Estimate(&[])]);
        Estimates { before, after: manager.estimate(module) }
    }
}

fn estimate_copy(module: &Module, settings: passes::Settings) -> f64 {
    let (mut copy, mut manager) = (module.clone(), PassManager::new(module, settings, &[]));
    manager.run(&mut copy, schedule::as_a_driver());
    manager.estimate(&copy)
}
