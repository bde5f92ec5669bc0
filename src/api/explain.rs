//! What the rules do to a module, and why, as text for a person.

use crate::api::optimizer::Optimizer;
use crate::api::report::Report;
use crate::egraph::{Outcome, RewriteLog, Trace};
use crate::ir::Module;
use crate::rules::{self, Rule};
use crate::support::error::Error;
use std::cell::RefCell;
use std::fmt::Write;

/// How many places are shown for each reason that a rule did not win.
const MAX_PLACES: usize = 5;

/// These make the same run as [`Optimizer::optimize`], and describe it. Their wording may change.
impl Optimizer {
    /// Each expression that the rules change, numbered from 1: before, after, the rules behind it and the cost saved.
    pub fn explain(&self, module: &Module) -> Result<String, Error> {
        let (report, trace) = self.traced(module, Trace::default())?;
        let mut text = String::new();
        for (number, change) in (1..).zip(&trace.changes) {
            let names: Vec<&str> =
                change.rules.iter().map(|&rule| self.pipeline.rules.rule(rule).name.as_str()).collect();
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
        let (count, Report { cost_before, cost_after, reason, .. }) = (trace.changes.len() + trace.shuffles, report);
        let changed = if count == 1 { "1 expression".to_owned() } else { format!("{count} expressions") };
        let _ =
            writeln!(text, "{changed} changed; with the passes, estimated cost {cost_before:.1} -> {cost_after:.1}");
        Ok(text + &reason.map_or(String::new(), |reason| format!("note: {reason}\n")))
    }

    /// Where the rule with this name matches, and why it does or does not end up in the result there.
    pub fn explain_rule(&self, module: &Module, name: &str) -> Result<String, Error> {
        let names = || self.pipeline.rules.ids().map(|id| self.pipeline.rules.rule(id).name.as_str());
        // A user's rule comes after the built-in one that it replaces.
        let Some(id) = self.pipeline.rules.ids().filter(|&id| self.pipeline.rules.rule(id).name == name).max() else {
            let help = rules::nearest(name, names()).map_or(String::new(), |near| format!("; did you mean `{near}`?"));
            return Err(Error::Option { cause: format!("no rule for SPIR-V output is called `{name}`{help}") });
        };
        let (_, mut trace) = self.traced(module, Trace::following(id))?;
        let mut text = format!(
            "{}:{}: {}\n",
            self.pipeline.rules.file(id).name,
            self.pipeline.rules.line(id),
            self.pipeline.rules.source(id)
        );
        if self.options.disabled.iter().any(|disabled| disabled == name) {
            return Ok(text + "disabled: it was turned off\n");
        }
        if trace.outcomes.is_empty() {
            return Ok(text + "no match: nothing has the form of its left side, once the passes and folding are done\n");
        }
        trace.outcomes.sort_by_key(|&(_, outcome)| std::cmp::Reverse(outcome));
        for alike in trace.outcomes.chunk_by(|a, b| a.1 == b.1) {
            let _ = writeln!(text, "{}", describe(self.pipeline.rules.rule(id), alike[0].1));
            let places: Vec<&str> =
                alike.iter().map(|(place, _)| place.as_str()).filter(|place| !place.is_empty()).collect();
            places.iter().take(MAX_PLACES).for_each(|place| text.extend(["  at ", place, "\n"]));
            if places.len() > MAX_PLACES {
                let _ = writeln!(text, "  and at {} more", places.len() - MAX_PLACES);
            }
            if alike.len() > places.len() {
                let _ = writeln!(text, "  at {} of the forms that rules made", alike.len() - places.len());
            }
        }
        Ok(text)
    }

    /// The e-graph of the value that [`Self::explain`] gives this number, in Graphviz's language.
    pub fn explain_graph(&self, module: &Module, number: usize) -> Result<String, Error> {
        let (_, trace) = self.traced(module, Trace::drawing(number.wrapping_sub(1)))?;
        let count = trace.changes.len();
        trace
            .drawing
            .ok_or_else(|| Error::Option { cause: format!("there is no change {number}: the rules make {count}") })
    }

    fn traced(&self, module: &Module, trace: Trace) -> Result<(Report, Trace), Error> {
        let log = RefCell::new(RewriteLog { trace: Some(trace), ..RewriteLog::new(self.options.max_rewrites) });
        let report = self.run(&mut module.clone(), &log)?;
        Ok((report, log.into_inner().trace.unwrap_or_default().finish()))
    }
}

fn describe(rule: &Rule, outcome: Outcome) -> String {
    match outcome {
        Outcome::Won => "won: its right side is in the result".into(),
        Outcome::Applied => "cost: it fired, and another form was cheaper or no dearer".into(),
        Outcome::NothingNew => {
            "nothing new: its right side was there already, or is ill-typed or out of range here".into()
        }
        Outcome::GuardFailed => "guard: it matched, and its `:if` does not hold".into(),
        Outcome::OverBudget => "budget: it matched a value that already had all the choices it may have".into(),
        Outcome::MissingFreedom if rule.is_fast => {
            "missing freedom: it needs --float fast, and all that its `:needs` names".into()
        }
        Outcome::MissingFreedom if rule.needs.is_empty() => {
            "missing freedom: the matched ops differ in precision or float mode".into()
        }
        Outcome::MissingFreedom => format!(
            "missing freedom: it needs {}, which --float strict, the module, or a user that is precise, invariant, tests for NaN or depends on its last bits denies",
            rule.needs.names().collect::<Vec<_>>().join(", ")
        ),
        Outcome::WrongTarget => format!("target: it is for a GPU {}", rule.target),
    }
}
