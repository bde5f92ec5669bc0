//! Telling what happened to the modules: messages, the report and the closing line.

use super::measure::{Measured, Pair};
use super::page::Diff;
use super::{files, hoist};
use eggshade::{Report, Status};
use serde_json::json;
use std::path::PathBuf;

pub struct Written {
    pub report: Report,
    /// The sizes of the input and the output, if both are SPIR-V.
    pub bytes: Option<[usize; 2]>,
    /// Only if a page is to be made.
    pub diff: Option<Diff>,
    /// With `--measure`, the entry points that wait for the device, and then what it found.
    pub pairs: Vec<Pair>,
    pub measured: Vec<Measured>,
}

pub struct Outcome {
    /// The path as given, or relative to the folder that was given.
    pub name: String,
    pub path: PathBuf,
    pub result: Result<Written, String>,
}

impl Outcome {
    /// The error or warning, if there is one.
    pub fn message(&self) -> Option<String> {
        match &self.result {
            Err(message) => Some(format!("error: {message}")),
            Ok(Written { report, .. }) => Some(format!("warning: {}", files::about(&self.path, warning(report)?))),
        }
    }
}

pub fn warning(report: &Report) -> Option<String> {
    let what = if report.status == Status::Unchanged { "left unchanged: " } else { "" };
    Some(format!("{what}{}", report.reason.as_ref()?))
}

pub fn json_lines(outcomes: &[Outcome]) -> String {
    let line = |Outcome { name, result, .. }: &Outcome| {
        let mut object = json(result.as_ref().map(|written| &written.report));
        object["file"] = name.as_str().into();
        if let Some(written) = result.as_ref().ok().filter(|written| !written.measured.is_empty()) {
            object["measured"] = written.measured.iter().map(Measured::json).collect();
        }
        format!("{object}\n")
    };
    outcomes.iter().map(line).collect()
}

/// What happened to one module.
pub fn json(result: Result<&Report, &String>) -> serde_json::Value {
    let (status, reason, report) = match result {
        Err(message) => ("error", Some(message), None),
        Ok(report) if report.status == Status::Unchanged => ("unchanged", report.reason.as_ref(), None),
        Ok(report) => ("optimized", report.reason.as_ref(), Some(report)),
    };
    json!({
        "status": status,
        "reason": reason,
        "cost_before": report.map(|report| report.cost_before),
        "cost_after": report.map(|report| report.cost_after),
        "rules": report.map_or(json!({}), |report| json!(report.rules)),
        "hoisted": report.and_then(|report| report.evaluator.as_ref()).map(hoist::layout),
    })
}

/// What was saved. A lone file that was not optimized has had its message, and needs no more.
pub fn line(outcomes: &[Outcome], hoists: bool) -> Option<String> {
    let written = || outcomes.iter().filter_map(|outcome| outcome.result.as_ref().ok());
    let optimized: Vec<&Written> = written().filter(|written| written.report.status == Status::Optimized).collect();
    let mut line = match outcomes {
        [_] if optimized.is_empty() => return None,
        [only] => only.name.clone(),
        _ => {
            let others =
                [(written().count() - optimized.len(), "unchanged"), (outcomes.len() - written().count(), "failed")];
            let others: String = others
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!(", {count} {what}"))
                .collect();
            format!("{} of {} modules optimized{others}", optimized.len(), outcomes.len())
        }
    };
    let costs = change(optimized.iter().map(|written| [written.report.cost_before, written.report.cost_after]));
    let bytes = change(optimized.iter().filter_map(|written| written.bytes).map(|sizes| sizes.map(|size| size as f64)));
    line.extend(costs.map(|costs| format!(": estimated cost {costs}")));
    line.extend(bytes.map(|bytes| format!(", bytes {bytes}")));
    let mut evaluators = optimized.iter().filter_map(|written| written.report.evaluator.as_ref());
    line.extend(hoists.then(|| match evaluators.next() {
        None => "; nothing was worth hoisting".into(),
        Some(it) if outcomes.len() == 1 => {
            format!("; {} bytes hoisted to set {}, binding {}", it.size(), it.set(), it.binding())
        }
        Some(_) => format!("; {} with a hoisted block", 1 + evaluators.count()),
    }));
    Some(line)
}

/// The totals of figures before and after, if there are any.
fn change(figures: impl Iterator<Item = [f64; 2]>) -> Option<String> {
    let [before, after] = figures.reduce(|sum, next| [sum[0] + next[0], sum[1] + next[1]])?;
    // Small costs get a decimal, or the percentage would not seem to follow from them.
    let digits = usize::from(before < 20.0 && (before.fract() != 0.0 || after.fract() != 0.0));
    Some(format!("{before:.digits$} -> {after:.digits$} ({:+.0}%)", percent(before, after)))
}

/// The growth from `before` to `after`.
pub fn percent(before: f64, after: f64) -> f64 {
    if before > 0.0 { 100.0 * (after - before) / before } else { 0.0 }
}
