//! The way a module takes.

use super::compile::Backend;
use crate::api::options::{Level, Options};
use crate::api::report::{Optimized, Report, Status};
use crate::backend::Stage;
use crate::egraph::{Budget, Output, Restrictions, Settings, Tally};
use crate::formats::spirv;
use crate::ir::{self, Func, Modes, Module};
use crate::passes::{self, pass::Changes};
use crate::pipeline::manager::PassManager;
use crate::pipeline::schedule;
use crate::rules::{self, RuleFile, RuleSet};
use crate::support::error::Error;
use crate::target::Costs;

/// Rules can decide a branch, and losing the branch can give the rules more to do. This many turns are taken.
const MAX_ROUNDS: usize = 2;
/// How many instructions unrolling one loop may add to SPIR-V output.
pub(crate) const MAX_UNROLL_GROWTH: usize = 128;

/// Optimizes any number of modules with one set of [`Options`]. It can be shared between threads.
#[derive(Debug)]
pub struct Optimizer {
    pub(crate) options: Options,
    pub(crate) rules: RuleSet,
    pub(crate) costs: Costs,
    /// `None` for the generic target.
    pub(crate) backend: Option<Backend>,
}

impl Optimizer {
    /// Reads the rules and checks the names in `options`.
    pub fn new(options: Options) -> Result<Optimizer, Error> {
        let mut files = if options.builtin_rules { rules::built_in::PORTABLE.clone() } else { Vec::new() };
        for (name, text) in &options.rule_files {
            files.push(RuleFile::checked(name, text)?);
        }
        let (mut rules, gpu) = (RuleSet::new(files.clone()), options.target.description());
        let mut backend = gpu.map(|gpu| Backend::new(gpu, files, options.builtin_rules)).transpose()?;
        if !options.rule_files.is_empty() || gpu.is_some_and(|gpu| !gpu.rules.is_empty()) {
            rules.settle_names()?;
            backend.as_mut().map_or(Ok(()), |backend| backend.rules.settle_names())?;
        }
        let costs = options.target.data().portable_costs(backend.as_ref().map_or(&rules, |backend| &backend.rules));
        let mut disable = |name: &str| {
            let is_rule = rules.disable(name) | backend.as_mut().is_some_and(|backend| backend.rules.disable(name));
            is_rule || schedule::passes().iter().any(|pass| pass.is_called(name)) || Stage::named(name).is_some()
        };
        if let Some(name) = options.disabled.iter().find(|name| !disable(name)) {
            let rules = backend.as_ref().map_or(&rules, |backend| &backend.rules);
            let known = rules.ids().map(|id| rules.name(id)).chain(Stage::ALL.map(Stage::name));
            let nearest = rules::nearest(name, known.chain(schedule::passes().into_iter().map(|pass| pass.name)));
            let help = nearest
                .map_or("`eggshade rules list` shows the rules".into(), |near| format!("did you mean `{near}`?"));
            return Err(Error::Option { cause: format!("no rule or pass is called `{name}`; {help}") });
        }
        Ok(Optimizer { options, rules, costs, backend })
    }

    /// Optimizes a SPIR-V module. One that uses something [unsupported](Error::Unsupported) comes back
    /// [unchanged](Status::Unchanged).
    pub fn optimize_spirv(&self, words: &[u32]) -> Result<Optimized, Error> {
        let optimized = spirv::read(words).and_then(|mut module| {
            let report = self.optimize(&mut module)?;
            Ok(Optimized { words: module.into_spirv()?, report })
        });
        match optimized {
            Err(Error::Unsupported { reason }) if self.options.edits.is_empty() => {
                let report = Report { status: Status::Unchanged, reason: Some(reason), ..Report::default() };
                Ok(Optimized { words: words.to_vec(), report })
            }
            Err(Error::Unsupported { reason }) => {
                Err(Error::Unsupported { reason: format!("{reason}, so the module cannot be changed as asked") })
            }
            other => other,
        }
    }

    /// Optimizes a module in place. After an error it must not be used.
    pub fn optimize(&self, module: &mut Module) -> Result<Report, Error> {
        self.run(module, &mut Tally::new(self.options.max_rewrites))
    }

    pub(crate) fn run(&self, module: &mut Module, tally: &mut Tally) -> Result<Report, Error> {
        self.options.edits.apply(module)?;
        module.must_validate = ir::validate(module).is_ok();
        let (cost_before, modes) = (self.costs.estimate(module), Modes::new(module));
        if self.options.level == Level::O0 {
            return Ok(Report { cost_before, cost_after: cost_before, ..Report::default() });
        }
        let max_unroll_growth = (!self.options.target.data().flow.driver_unrolls).then_some(MAX_UNROLL_GROWTH);
        let settings = passes::Settings { modes: &modes, max_unroll_growth };
        let mut manager = PassManager::new(module, settings, &self.options.disabled);
        manager.run(module, schedule::PREPARE);
        if self.options.level >= Level::O2 {
            self.saturate(module, &mut manager, tally);
        }
        manager.run(module, schedule::FINISH);
        ir::verify(module).map_err(|fault| Error::Internal { cause: fault.message })?;
        let rules = tally.applied.iter().map(|(&id, &count)| (self.rules.rule(id).name.clone(), count)).collect();
        let cost_after = self.costs.estimate(module);
        Ok(Report { status: Status::Optimized, reason: tally.hindrance(), cost_before, cost_after, rules })
    }

    /// Lets the e-graph and the flow passes take turns.
    pub(crate) fn saturate(&self, module: &mut Module, manager: &mut PassManager, tally: &mut Tally) {
        let (live, modes) = (manager.live().to_vec(), manager.settings.modes);
        let mut pending = live.clone();
        for _ in 0..MAX_ROUNDS {
            let freedoms = tally.freedoms(self.options.float);
            let settings = Settings {
                rules: &self.rules,
                costs: &self.costs,
                modes,
                freedoms,
                is_fast: self.options.float == crate::semantics::FloatMode::Fast,
                output: Output::Spirv,
                budget: Budget::PORTABLE,
                rejects_dearer: true,
            };
            let restrictions = Restrictions::new(module, &live, self.options.invariant_position);
            pending.retain(|&func| {
                let before = count_joins(manager, module, func);
                manager.optimize_arithmetic(module, func, restrictions.of(func), &settings, tally)
                    && manager.run_on(module, func, schedule::SIMPLIFY).intersects(Changes::VALUES | Changes::SELECTS)
                    && count_joins(manager, module, func) < before
            });
            if pending.is_empty() {
                break;
            }
        }
    }
}

/// The number of blocks and block parameters. When it falls, the e-graph can see through values that it saw apart.
fn count_joins(manager: &mut PassManager, module: &Module, func: Func) -> usize {
    let blocks = &module.functions[func].blocks;
    manager.control_flow(module, func).order().iter().map(|&block| 1 + blocks[block].params.len()).sum()
}
