//! The optimizer: checks a set of options once, and then runs the pipeline on any number of modules.

use super::hoist::Evaluator;
use super::options::Options;
use super::report::{Optimized, Report, Status};
use super::specialization::Specialization;
use crate::backend::Stage;
use crate::egraph::RewriteLog;
use crate::formats::spirv;
use crate::ir::Module;
use crate::passes::interface::{Edits, unused};
use crate::pipeline::gpu::Backend;
use crate::pipeline::{Pipeline, audit, schedule};
use crate::rules::{self, RuleFile, RuleSet};
use crate::support::error::Error;
use std::cell::RefCell;

/// Optimizes any number of modules with one set of [`Options`]. It can be shared between threads.
#[derive(Debug)]
pub struct Optimizer {
    pub(crate) options: Options,
    pub(crate) pipeline: Pipeline,
}

impl Optimizer {
    /// Reads the rules and checks the names in `options`.
    pub fn new(options: Options) -> Result<Optimizer, Error> {
        let mut files = if options.builtin_rules { rules::built_in::PORTABLE.clone() } else { Vec::new() };
        for (name, text) in &options.rule_files {
            files.push(RuleFile::with_instructions(name, text, &options.target.data().declared)?);
        }
        let (mut rules, gpu) = (RuleSet::new(files.clone()), options.target.description());
        let mut backend = gpu.map(|_| Backend::new(options.target.data(), files, options.builtin_rules)).transpose()?;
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
        let Options { level, float, invariant_position, hoisting, estimates, .. } = options;
        let plain_costs = hoisting.map(|_| costs.clone());
        let costs = if hoisting.is_some() { costs.for_hoisting() } else { costs };
        let (target, disabled) = (options.target.clone(), options.disabled.clone());
        let pipeline = Pipeline {
            level,
            target,
            float,
            invariant_position,
            hoisting,
            estimates,
            disabled,
            rules,
            costs,
            plain_costs,
            backend,
        };
        Ok(Optimizer { options, pipeline })
    }

    /// Likely mistakes in the rule files and the target file, each with its place and what to do about it.
    pub fn warnings(&self) -> Vec<String> {
        let target = self.pipeline.target.data();
        let texts: Vec<&str> = self.options.rule_files.iter().map(|(_, text)| text.as_str()).collect();
        let in_rules = self.all_rules().own_files().flat_map(|file| file.unknown_features(|| target.known_features()));
        audit::warnings(target, &texts).iter().map(Error::to_string).chain(in_rules).collect()
    }

    /// Optimizes a SPIR-V module. One that uses something [unsupported](Error::Unsupported) comes back
    /// [unchanged](Status::Unchanged).
    pub fn optimize_spirv(&self, words: &[u32]) -> Result<Optimized, Error> {
        self.edit_and_optimize(words, &self.options.edits)
    }

    /// [`Self::optimize_spirv`] with specialization constants for this call. Its values replace those in the options.
    pub fn optimize_spirv_with(&self, words: &[u32], specialization: &Specialization) -> Result<Optimized, Error> {
        let mut edits = self.options.edits.clone();
        edits.specialization.add(&specialization.0);
        self.edit_and_optimize(words, &edits)
    }

    fn edit_and_optimize(&self, words: &[u32], edits: &Edits) -> Result<Optimized, Error> {
        let optimized = spirv::read(words).and_then(|mut module| {
            let report =
                self.run_with(&mut module, edits, &RefCell::new(RewriteLog::new(self.options.max_rewrites)))?;
            Ok(Optimized { words: module.into_spirv()?, report })
        });
        match optimized {
            Err(Error::Unsupported { reason }) if edits.is_empty() => {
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
        self.run(module, &RefCell::new(RewriteLog::new(self.options.max_rewrites)))
    }

    pub(crate) fn run(&self, module: &mut Module, log: &RefCell<RewriteLog>) -> Result<Report, Error> {
        self.run_with(module, &self.options.edits, log)
    }

    fn run_with(&self, module: &mut Module, edits: &Edits, log: &RefCell<RewriteLog>) -> Result<Report, Error> {
        edits.apply(module)?;
        self.pipeline.legalize(module, edits.legalize_hlsl, log)?;
        let (costs, hoisted) = self.pipeline.optimize(module, log)?;
        if edits.remove_unused_interface_variables {
            unused::remove_variables(module);
        }
        if edits.trim_capabilities {
            spirv::trim_capabilities(module)?;
        }
        Ok(Report { evaluator: hoisted.map(Evaluator), ..Report::new(costs, &log.borrow(), &self.pipeline.rules) })
    }
}

#[cfg(any(feature = "cli", feature = "wgsl"))]
impl Module {
    /// A copy in which the entry points call nothing.
    pub(crate) fn inlined(&self) -> Result<Module, Error> {
        let mut module = self.clone();
        Optimizer::new(Options::default())?.pipeline.inline_all(&mut module).map(|()| module)
    }
}
