//! Telling what happened to the modules: messages, the report and the closing line.

use super::files;
use eggshade::{Report, Status};
use serde_json::json;
use std::path::PathBuf;

pub struct Written {
    pub report: Report,
    pub bytes_before: usize,
    pub bytes_after: usize,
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
            Ok(Written { report, .. }) => {
                let what = if report.status == Status::Unchanged { "left unchanged: " } else { "" };
                Some(format!(
                    "warning: {}",
                    files::about(&self.path, format_args!("{what}{}", report.reason.as_ref()?))
                ))
            }
        }
    }
}

pub fn json_lines(outcomes: &[Outcome]) -> String {
    let line = |Outcome { name, result, .. }: &Outcome| {
        let (status, reason, report) = match result {
            Err(message) => ("error", Some(message), None),
            Ok(Written { report, .. }) if report.status == Status::Unchanged => {
                ("unchanged", report.reason.as_ref(), None)
            }
            Ok(Written { report, .. }) => ("optimized", report.reason.as_ref(), Some(report)),
        };
        let object = json!({
            "file": name,
            "status": status,
            "reason": reason,
            "cost_before": report.map(|report| report.cost_before),
            "cost_after": report.map(|report| report.cost_after),
            "rules": report.map_or(json!({}), |report| json!(report.rules)),
        });
        format!("{object}\n")
    };
    outcomes.iter().map(line).collect()
}

/// What was saved. A lone file that was not optimized has had its message, and needs no more.
pub fn line(outcomes: &[Outcome]) -> Option<String> {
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
    if !optimized.is_empty() {
        let total = |figure: fn(&Written) -> f64| optimized.iter().copied().map(figure).sum::<f64>();
        let cost = change(total(|written| written.report.cost_before), total(|written| written.report.cost_after));
        let bytes = change(total(|written| written.bytes_before as f64), total(|written| written.bytes_after as f64));
        line += &format!(": estimated cost {cost}, bytes {bytes}");
    }
    Some(line)
}

fn change(before: f64, after: f64) -> String {
    let percent = if before > 0.0 { 100.0 * (after - before) / before } else { 0.0 };
    format!("{before:.0} -> {after:.0} ({percent:+.0}%)")
}
