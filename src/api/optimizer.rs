//! The way a module takes.

use super::compile::Backend;
use crate::api::options::{Level, Options};
use crate::api::report::{Optimized, Report, Status};
use crate::backend::Stage;
use crate::egraph::{self, Budget, Output, Restrictions, Settings, Tally};
use crate::formats::spirv;
use crate::ir::{self, Cfg, Decls, Function, Modes, Module};
use crate::passes::{self, Pass, PassSet};
use crate::rules::{self, RuleFile, RuleSet};
use crate::support::error::Error;
use crate::target::Costs;

/// Rules can decide a branch, and losing the branch can give the rules more to do. This many turns are taken.
const MAX_ROUNDS: usize = 2;

/// Optimizes any number of modules with one set of [`Options`]. It can be shared between threads.
#[derive(Debug)]
pub struct Optimizer {
    pub(crate) options: Options,
    pub(crate) rules: RuleSet,
    pub(crate) costs: Costs,
    pub(crate) disabled: PassSet,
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
            is_rule || Pass::named(name).is_some() || Stage::named(name).is_some()
        };
        if let Some(name) = options.disabled.iter().find(|name| !disable(name)) {
            let rules = backend.as_ref().map_or(&rules, |backend| &backend.rules);
            let known = rules.ids().map(|id| rules.name(id)).chain(Stage::ALL.map(Stage::name));
            let nearest = rules::nearest(name, known.chain(Pass::ALL.iter().map(|pass| pass.name())));
            let help = nearest
                .map_or("`eggshade rules list` shows the rules".into(), |near| format!("did you mean `{near}`?"));
            return Err(Error::Option { cause: format!("no rule or pass is called `{name}`; {help}") });
        }
        let disabled = options.disabled.iter().filter_map(|name| Pass::named(name)).collect();
        Ok(Optimizer { options, rules, costs, disabled, backend })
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
        let mut disabled = self.disabled;
        if self.options.target.data().flow.driver_unrolls {
            disabled.insert(Pass::Unroll);
        }
        let waived = passes::fast_math::waived(module);
        passes::prepare(module, &modes, disabled);
        if self.options.level >= Level::O2 {
            self.saturate(module, &modes, tally);
        }
        passes::fast_math::restrict_moves(module, &modes, waived);
        ir::verify(module).map_err(|fault| Error::Internal { cause: fault.message })?;
        let rules = tally.applied.iter().map(|(&id, &count)| (self.rules.rule(id).name.clone(), count)).collect();
        let cost_after = self.costs.estimate(module);
        Ok(Report { status: Status::Optimized, reason: tally.hindrance(), cost_before, cost_after, rules })
    }

    /// Returns whether that removed a block or a block parameter, and so joined values that the e-graph saw apart.
    fn cleans_up(&self, decls: &mut Decls, function: &mut Function, modes: &Modes) -> bool {
        let joins = |function: &Function| {
            Cfg::new(function).order().iter().map(|&block| 1 + function.blocks[block].params.len()).sum::<usize>()
        };
        let before = joins(function);
        passes::cleanup(decls, function, modes, self.disabled) && joins(function) < before
    }

    /// Lets the e-graph and the flow passes take turns.
    pub(crate) fn saturate(&self, module: &mut Module, modes: &Modes, tally: &mut Tally) {
        let live = module.call_order();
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
                let (decls, function) = (&mut module.decls, &mut module.functions[func]);
                egraph::optimize(decls, function, restrictions.of(func), &settings, tally)
                    && self.cleans_up(decls, function, modes)
            });
            if pending.is_empty() {
                break;
            }
        }
    }
}
