//! The schedule for one GPU: the portable optimizations, lowering to its ops, instruction selection, and the stages on
//! machine IR.

use super::manager::PassManager;
use super::{Estimates, Level, Pipeline};
use super::{audit, schedule};
use crate::backend::{Expander, Listing, Reach, Stage, Unit, expand_exact_floats, inline_meanings, scalarize};
use crate::egraph::{Budget, Output, Restrictions, RewriteLog, Settings};
use crate::ir::{self, Flags, Freedoms, Func, Inst, Modes, Module, Scalar, spv};
use crate::passes::UnrollGrowth;
use crate::rules::{RuleFile, RuleSet, built_in};
use crate::semantics::FloatMode;
use crate::support::error::Error;
use crate::target::{Costs, Description, Target};
use std::cell::RefCell;
use std::sync::Arc;

/// What an optimizer needs for one GPU.
#[derive(Debug)]
pub struct Backend {
    /// The portable rules with the same ids, and then those for listings.
    pub rules: RuleSet,
    costs: Costs,
}

impl Backend {
    /// `files` are the portable ones.
    pub fn new(target: &Arc<Description>, files: Vec<Arc<RuleFile>>, has_built_in: bool) -> Result<Backend, Error> {
        let rules = rules_for(target, files, has_built_in)?;
        Ok(Backend { costs: target.machine_costs(&rules), rules })
    }
}

/// The first rule that lowers an op is the one used, so the target's own come before the built-in ones.
fn rules_for(target: &Description, mut files: Vec<Arc<RuleFile>>, has_built_in: bool) -> Result<RuleSet, Error> {
    files.extend(target.rule_files()?);
    if has_built_in {
        files.extend_from_slice(&built_in::SELECT);
    }
    files.extend_from_slice(&built_in::LOWER);
    Ok(RuleSet::new(files))
}

/// The target's own rules and the built-in lowerings.
pub(super) fn lowering(target: &Description) -> Result<&Arc<RuleSet>, Error> {
    target.lowering.get_or_init(|| rules_for(target, Vec::new(), false).map(Arc::new)).as_ref().map_err(Error::clone)
}

/// `module`, with the float ops that `target` lacks expanded as in strict mode. The listing has the same expansions, so
/// comparing the two cannot show a wrong one. Each of the target's own that the module needs is tested here instead.
pub fn expand(target: &Target, module: &Module) -> Result<Module, Error> {
    let (target, mut module) = (gpu(target)?, module.clone());
    let mut expander = Expander::new(target, lowering(target)?);
    expander.is_reference = true;
    expand_floats(&mut expander, &mut module, &|_, _, _, _| Freedoms::empty())?;
    if !target.rules.is_empty() {
        // The other ops stay, but a comparison may miss a rule that is wrong for few operands. An op that cannot be
        // lowered may be folded away in the listing.
        let mut copy = module.clone();
        for func in copy.call_order() {
            _ = expander.run(&mut copy.decls, &mut copy.functions[func], Reach::All, &|_, _, _| Freedoms::empty());
        }
    }
    expander.own.iter().try_for_each(|&(id, operand, result)| audit::test_lowering(target, id, operand, result))?;
    inline_meanings(target, &mut module)?;
    Ok(Module { is_expanded: true, ..module })
}

fn gpu(target: &Target) -> Result<&Description, Error> {
    let names = || Target::names().skip(1).collect::<Vec<_>>().join(", ");
    target
        .description()
        .ok_or_else(|| Error::Option { cause: format!("linear IR needs a GPU as its target: {}", names()) })
}

type FreedomsOf<'a> = &'a dyn Fn(Func, Inst, Flags, Scalar) -> Freedoms;

fn expand_floats(expander: &mut Expander, module: &mut Module, freedoms: FreedomsOf) -> Result<(), Error> {
    for func in module.call_order() {
        let (decls, function) = (&mut module.decls, &mut module.functions[func]);
        scalarize(decls, function);
        expander.run(decls, function, Reach::Floats, &|inst, flags, scalar| freedoms(func, inst, flags, scalar))?;
    }
    Ok(())
}

impl Pipeline {
    pub fn compile(&self, mut module: Module, log: &RefCell<RewriteLog>) -> Result<(Listing, Estimates), Error> {
        let target = gpu(&self.target)?;
        let backend = self.backend.as_ref().expect("a GPU has one");
        let modes = Modes::new(&module);
        let mut expander = Expander::new(target, &backend.rules);
        expander.is_fast = self.float == FloatMode::Fast;
        let estimates = self.scalarize(&mut module, &modes, &mut expander, log)?;

        let restrictions = Restrictions::new(&module, &module.call_order(), self.invariant_position);
        let mut unit = Unit::new(module, &|func, inst| restrictions.denied(func, inst))?;
        let (module, kernels) = unit.module();
        for func in kernels {
            self.select(module, func, &modes, &mut expander, log)?;
        }

        let mut listing = unit.into_listing(&self.target)?;
        listing.run_stages(&Stage::ALL.into_iter().filter(|&stage| !self.runs(stage)).collect::<Vec<_>>());
        // A user's target may lack what every listing needs, such as a move of an immediate.
        listing.check_legality().map_err(|error| {
            if Target::names().any(|name| name == target.name) {
                Error::Internal { cause: error.to_string() }
            } else {
                error
            }
        })?;
        expander.applied.iter().for_each(|&id| *log.borrow_mut().applied.entry(id).or_default() += 1);
        Ok((listing, estimates))
    }

    fn runs(&self, stage: Stage) -> bool {
        let level = if stage.is_basic() { Level::O1 } else { Level::O2 };
        self.level >= level && !self.disabled.iter().any(|name| name == stage.name())
    }

    /// No driver comes next, so loops are unrolled as far as the GPU's own compiler would.
    fn pass_manager<'a>(&'a self, module: &Module, modes: &'a Modes, log: &'a RefCell<RewriteLog>) -> PassManager<'a> {
        let limit = self.target.data().flow.unroll.max(self.costs.thresholds.unroll_growth).into();
        let growth = UnrollGrowth { usual: limit, on_request: limit };
        PassManager::new(module, self.pass_settings(modes, growth, log), &self.disabled)
    }

    /// The portable round, and float arithmetic in single lanes of the GPU's own ops. The estimates are of the
    /// portable round alone.
    fn scalarize(
        &self,
        module: &mut Module,
        modes: &Modes,
        expander: &mut Expander,
        log: &RefCell<RewriteLog>,
    ) -> Result<Estimates, Error> {
        module
            .functions
            .values_mut()
            .for_each(|function| function.control &= !spv::FunctionControl::DONT_INLINE.bits());
        let prepare = if self.level == Level::O0 { schedule::PROMOTE_ALL } else { schedule::PREPARE };
        let is_strict = self.float == FloatMode::Strict;
        if is_strict {
            // Folding `1.0 / 3.0` first would give another value than the expansion has at run time.
            expand_floats(expander, module, &|_, _, _, _| Freedoms::empty())?;
        } else {
            expand_exact_floats(expander, gpu(&self.target)?, module, modes);
        }
        let mut manager = self.pass_manager(module, modes, log);
        let estimates = self.with_estimates(module, &mut manager, |module, manager| {
            manager.run(module, prepare);
            if self.level >= Level::O2 && !is_strict {
                self.saturate(module, manager);
            }
        });
        // Strict mode needs this too, since the passes make ops on vectors, as for a store to a lane chosen at run time.
        let live = module.call_order();
        live.iter().for_each(|&func| scalarize(&mut module.decls, &mut module.functions[func]));
        if !is_strict {
            let restrictions = Restrictions::new(module, &live, self.invariant_position);
            let freedoms = |func, inst, flags: Flags, scalar| {
                flags.freedoms(modes.freedoms(scalar)) - restrictions.denied(func, inst)
            };
            expand_floats(expander, module, &freedoms)?;
        }
        debug_assert_eq!(ir::verify(module), Ok(()), "after splitting arithmetic into lanes");
        Ok(estimates)
    }

    /// Chooses the instructions of a function in lanes. The integer ops that the GPU lacks are expanded only when the
    /// e-graph has found nothing cheaper, and a second round then tidies those expansions.
    fn select(
        &self,
        module: &mut Module,
        func: Func,
        modes: &Modes,
        expander: &mut Expander,
        log: &RefCell<RewriteLog>,
    ) -> Result<(), Error> {
        let backend = self.backend.as_ref().expect("a GPU has one");
        let mut freedoms = log.borrow().freedoms(self.float);
        let clean_up = if self.level == Level::O0 { schedule::PROMOTE } else { schedule::SIMPLIFY };
        let mut manager = self.pass_manager(module, modes, log);
        manager.run_on(module, func, clean_up);
        for is_last in [false, true] {
            let restrictions = Restrictions::new(module, &[func], false);
            let settings = Settings {
                rules: &backend.rules,
                costs: &backend.costs,
                modes,
                freedoms,
                is_fast: self.float == FloatMode::Fast,
                output: Output::Listing,
                budget: Budget::SELECTION,
                rejects_dearer: false,
            };
            if self.runs(Stage::Fusion) && manager.optimize_arithmetic(module, func, restrictions.of(func), &settings) {
                manager.run_on(module, func, clean_up);
            }
            let (decls, function) = (&mut module.decls, &mut module.functions[func]);
            // Rules and the passes may make ops on vectors, or with narrow shift amounts.
            scalarize(decls, function);
            if !expander.run(decls, function, Reach::All, &|_, _, _| Freedoms::empty())? || is_last {
                break;
            }
            freedoms = Freedoms::empty();
        }
        debug_assert_eq!(ir::verify_alone(&module.decls, &module.functions[func]), Ok(()), "after selection");
        Ok(())
    }
}
