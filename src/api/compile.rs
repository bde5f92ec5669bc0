//! Compiling a module for one GPU.

use super::optimizer::Optimizer;
use super::report::Report;
use crate::backend::Listing;
use crate::egraph::RewriteLog;
use crate::ir::Module;
use crate::pipeline::gpu;
use crate::support::error::Error;
use crate::target::Target;
use std::cell::RefCell;

/// The result of [`Optimizer::compile`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The linear IR.
    pub listing: Listing,
    /// What happened on the way.
    pub report: Report,
}

impl Target {
    /// `module`, with each float op that this GPU lacks replaced by its expansion, such as a division by a product
    /// with a reciprocal. A listing made with [`FloatMode::Strict`](crate::FloatMode::Strict) computes exactly what this does, so it is what
    /// to [check](crate::Checker) a listing against. It has ops that SPIR-V cannot hold.
    ///
    /// Each of the target's own `:lowers` rules that the module needs is first tested against Vulkan's error bounds. The
    /// error for one that fails names it, and shows a counterexample.
    pub fn expand(&self, module: &Module) -> Result<Module, Error> {
        gpu::expand(self, module)
    }
}

impl Optimizer {
    /// The linear IR of a module for the [target](crate::Options::target): a kernel for each entry point, or for each
    /// function if it has none. Every result has passed [`Listing::check_legality`].
    ///
    /// What the GPU cannot do at all is [`Error::Unsupported`].
    pub fn compile(&self, module: &Module) -> Result<Compiled, Error> {
        self.run_backend(module.clone(), &RefCell::new(RewriteLog::new(self.options.max_rewrites)))
    }

    pub(crate) fn run_backend(&self, mut module: Module, log: &RefCell<RewriteLog>) -> Result<Compiled, Error> {
        self.options.edits.apply(&mut module)?;
        self.pipeline.legalize(&mut module, self.options.edits.legalize_hlsl, log)?;
        let (listing, costs) = self.pipeline.compile(module, log)?;
        let rules = &self.pipeline.backend.as_ref().expect("a target with listings has a back end").rules;
        Ok(Compiled { listing, report: Report::new(costs, &log.borrow(), rules) })
    }
}
