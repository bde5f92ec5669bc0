//! What the rules do to a module, and why, as text for a person.

mod rule;

use crate::api::optimizer::Optimizer;
use crate::api::report::Report;
use crate::egraph::{Output, RewriteLog, Trace};
use crate::ir::Module;
use crate::rules::RuleSet;
use crate::rules::syntax::Claim;
use crate::support::error::Error;
use std::cell::RefCell;
use std::fmt::Write;

/// These make the same run as [`Optimizer::optimize`], or for a listing as [`Optimizer::compile`], and describe it. Their
/// wording may change.
impl Optimizer {
    /// Each expression that the rules change, numbered from 1: before, after, the rules behind it and the cost saved.
    pub fn explain(&self, module: &Module) -> Result<String, Error> {
        self.changes(module, Output::Spirv)
    }

    /// Where the rule with this name matches, and why it does or does not end up in the result there. If it matches
    /// nowhere, the expression that comes nearest. A rule that only listings can use is followed into the target's.
    pub fn explain_rule(&self, module: &Module, name: &str) -> Result<String, Error> {
        rule::explain(self, module, name, Output::Spirv)
    }

    /// The e-graph of the value that [`Self::explain`] gives this number, in Graphviz's language.
    pub fn explain_graph(&self, module: &Module, number: usize) -> Result<String, Error> {
        self.graph(module, number, Output::Spirv)
    }

    /// [`Self::explain`] for the target's listing, with instruction selection and lowering.
    pub fn explain_listing(&self, module: &Module) -> Result<String, Error> {
        self.changes(module, Output::Listing)
    }

    /// [`Self::explain_rule`] for the target's listing.
    pub fn explain_listing_rule(&self, module: &Module, name: &str) -> Result<String, Error> {
        rule::explain(self, module, name, Output::Listing)
    }

    /// The e-graph of the value that [`Self::explain_listing`] gives this number.
    pub fn explain_listing_graph(&self, module: &Module, number: usize) -> Result<String, Error> {
        self.graph(module, number, Output::Listing)
    }

    fn changes(&self, module: &Module, output: Output) -> Result<String, Error> {
        let (report, trace) = self.traced(module, output, Trace::default())?;
        let (rules, mut text) = (self.all_rules(), String::new());
        for (number, change) in (1..).zip(&trace.changes) {
            let names: Vec<&str> = change.rules.iter().map(|&rule| rules.name(rule)).collect();
            let rules = if names.is_empty() { "folding".to_owned() } else { names.join(", ") };
            let _ =
                writeln!(text, "[{number}] {}\n  before  {}\n  after   {}", change.place, change.before, change.after);
            let _ = writeln!(text, "  rules   {rules}\n  saved   {:.1}\n", change.saved);
        }
        if trace.shuffles > 0 {
            let _ = writeln!(text, "not listed: {} that only take vectors apart and rebuild them", trace.shuffles);
        }
        if !trace.passes.is_empty() {
            let _ = writeln!(text, "passes that changed the code: {}", trace.passes.join(", "));
        }
        let is_lowering = |name| self.rule_named(name).is_some_and(|id| rules.rule(id).claim == Claim::Lowers);
        let lowerings = report.rules.iter().filter(|(name, _)| is_lowering(name));
        let lowerings: Vec<String> = lowerings.map(|(name, count)| format!("{name} ({count})")).collect();
        if !lowerings.is_empty() {
            let _ = writeln!(text, "rules that lowered ops: {}", lowerings.join(", "));
        }
        let (count, Report { cost_before, cost_after, reason, .. }) = (trace.changes.len() + trace.shuffles, report);
        let changed = if count == 1 { "1 expression".to_owned() } else { format!("{count} expressions") };
        let span = if output == Output::Listing { "before lowering" } else { "with the passes" };
        let _ = writeln!(text, "{changed} changed; {span}, estimated cost {cost_before:.1} -> {cost_after:.1}");
        Ok(text + &reason.map_or(String::new(), |reason| format!("note: {reason}\n")))
    }

    fn graph(&self, module: &Module, number: usize, output: Output) -> Result<String, Error> {
        let (_, trace) = self.traced(module, output, Trace::drawing(number.wrapping_sub(1)))?;
        let count = trace.changes.len();
        trace
            .drawing
            .ok_or_else(|| Error::Option { cause: format!("there is no change {number}: the rules make {count}") })
    }

    fn traced(&self, module: &Module, output: Output, mut trace: Trace) -> Result<(Report, Trace), Error> {
        trace.is_listing = output == Output::Listing;
        let log = RefCell::new(RewriteLog { trace: Some(trace), ..RewriteLog::new(self.options.max_rewrites) });
        let report = match output {
            Output::Spirv => self.run(&mut module.clone(), &log)?,
            Output::Listing => self.run_backend(module.clone(), &log)?.report,
        };
        Ok((report, log.into_inner().trace.unwrap_or_default().finish()))
    }

    /// The portable rules, and then those for the target's listings.
    pub(super) fn all_rules(&self) -> &RuleSet {
        self.pipeline.backend.as_ref().map_or(&self.pipeline.rules, |backend| &backend.rules)
    }

    /// The rule with this name, on one line.
    #[cfg(feature = "cli")]
    pub(crate) fn rule_text(&self, name: &str) -> Option<&str> {
        self.rule_named(name).map(|id| self.all_rules().source(id))
    }

    /// A user's rule replaces a built-in one of its name.
    fn rule_named(&self, name: &str) -> Option<crate::rules::RuleId> {
        let rules = self.all_rules();
        rules.ids().filter(|&id| rules.name(id) == name).min_by_key(|&id| rules.file(id).is_built_in())
    }
}
