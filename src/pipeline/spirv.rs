//! The schedule for SPIR-V output: passes, then the e-graph and passes in turn. A driver compiles the result.

use super::manager::PassManager;
use super::{Estimates, Level, Pipeline, schedule};
use crate::egraph::{Budget, Output, Restrictions, RewriteLog, Settings};
use crate::ir::{self, Freedoms, Func, Modes, Module};
use crate::passes::uniforms::{self, Hoisted};
use crate::passes::{self, UnrollGrowth, pass::Changes};
use crate::semantics::FloatMode;
use crate::support::error::Error;
use std::cell::RefCell;

/// Rules can decide a branch, and losing the branch can give the rules more to do. This many turns are taken.
const MAX_ROUNDS: usize = 2;

impl Pipeline {
    /// The module must have been through [`Self::legalize`].
    pub fn optimize(
        &self,
        module: &mut Module,
        log: &RefCell<RewriteLog>,
    ) -> Result<(Estimates, Option<Hoisted>), Error> {
        let (modes, thresholds) = (Modes::new(module), self.costs.thresholds);
        let usual = if self.target.data().flow.driver_unrolls { 0 } else { thresholds.unroll_growth.into() };
        let growth = UnrollGrowth { usual, on_request: thresholds.unroll_growth_on_request.into() };
        let mut manager = PassManager::new(module, self.pass_settings(&modes, growth, log), &self.disabled);
        let mut hoisted = Ok(None);
        let estimates = self.with_estimates(module, &mut manager, |module, manager| {
            if self.level >= Level::O1 {
                manager.run(module, schedule::PREPARE);
            }
            if self.level >= Level::O2 {
                self.saturate(module, manager);
            }
            if let Some(hoisting) = self.hoisting {
                let options = (hoisting, self.backend.is_some());
                hoisted = uniforms::hoist(module, manager.live(), &manager.settings, options);
            }
            if let Ok(Some(_)) = hoisted {
                manager.run(module, schedule::AFTER_HOISTING);
            }
        });
        if self.level >= Level::O1 {
            manager.run(module, schedule::FINISH);
            ir::verify(module).map_err(|fault| Error::Internal { cause: fault.message })?;
        }
        Ok((estimates, hoisted?))
    }

    pub(super) fn pass_settings<'a>(
        &'a self,
        modes: &'a Modes,
        unroll_growth: UnrollGrowth,
        log: &'a RefCell<RewriteLog>,
    ) -> passes::Settings<'a> {
        let arithmetic = Settings {
            rules: &self.rules,
            costs: &self.costs,
            modes,
            freedoms: Freedoms::empty(),
            is_fast: self.float == FloatMode::Fast,
            output: Output::Spirv,
            budget: Budget::PORTABLE,
            rejects_dearer: true,
        };
        let Pipeline { float, invariant_position, .. } = *self;
        passes::Settings { modes, costs: &self.costs, unroll_growth, arithmetic, float, invariant_position, log }
    }

    /// Lets the e-graph and the passes take turns.
    pub(super) fn saturate(&self, module: &mut Module, manager: &mut PassManager) {
        let live = manager.live().to_vec();
        let mut pending = live.clone();
        for _ in 0..MAX_ROUNDS {
            let settings = manager.settings.for_rules();
            let restrictions = Restrictions::new(module, &live, self.invariant_position);
            pending.retain(|&func| {
                let before = count_joins(manager, module, func);
                manager.optimize_arithmetic(module, func, restrictions.of(func), &settings)
                    && manager.run_on(module, func, schedule::SIMPLIFY).intersects(Changes::VALUES | Changes::SELECTS)
                    && count_joins(manager, module, func) < before
            });
            if pending.is_empty() {
                break;
            }
        }
        // The e-graph does not match through its replacements, so their users may still simplify.
        if manager.settings.log.borrow().has_replacements {
            manager.run(module, schedule::FLOAT_PEEPHOLE);
        }
    }
}

/// The number of blocks and block parameters. When it falls, the e-graph can see through values that it saw apart.
fn count_joins(manager: &mut PassManager, module: &Module, func: Func) -> usize {
    let blocks = &module.functions[func].blocks;
    manager.control_flow(module, func).order().iter().map(|&block| 1 + blocks[block].params.len()).sum()
}
