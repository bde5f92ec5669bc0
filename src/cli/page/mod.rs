//! The report as one page of HTML, which loads nothing and runs no script.

mod diff;

pub use diff::Diff;

use super::measure::{self, Device, Measured, Row};
use super::opt::Arguments;
use super::summary::{self, Outcome, Written};
use base64::prelude::{BASE64_STANDARD, Engine};
use eggshade::{Optimizer, Report, Status};
use std::collections::BTreeMap;

/// How many modules show their code and their pictures. More makes a page that a browser is slow to open.
const MAX_LISTED: usize = 50;

/// The chart has a bar for no saving, and then one for each step of so many percent.
const STEP: usize = 10;

/// In percent of the estimated cost.
fn saving(report: &Report) -> f64 {
    -summary::percent(report.cost_before, report.cost_after)
}

/// Every name, message and listing goes through this, and only ever into an element's content.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn render(outcomes: &[Outcome], arguments: &Arguments, optimizer: &Optimizer, device: Option<&Device>) -> String {
    let written = outcomes.iter().filter_map(|outcome| Some((outcome.name.as_str(), outcome.result.as_ref().ok()?)));
    let mut modules: Vec<_> = written.filter(|(_, written)| written.report.status == Status::Optimized).collect();
    modules.sort_by(|(_, a), (_, b)| saving(&b.report).total_cmp(&saving(&a.report)));
    let reports: Vec<&Report> = modules.iter().map(|(_, written)| &written.report).collect();
    let messages: Vec<String> = outcomes.iter().filter_map(Outcome::message).collect();
    let line = summary::line(outcomes, arguments.hoist.is_on()).unwrap_or_default().replace(" -> ", " → ");
    let mut body = format!("<p class=aside>{}</p>\n<p>{}</p>\n", escape(&arguments.settings.describe()), escape(&line));
    if let Some(device) = device {
        let measured: Vec<&Measured> = modules.iter().flat_map(|(_, written)| &written.measured).collect();
        body += &format!("<p>On {}: {}</p>\n", escape(&device.description.name), measure::summary(&measured));
    }
    if !messages.is_empty() {
        body += &format!("<h2>Errors and warnings</h2>\n<pre class=messages>{}</pre>\n", escape(&messages.join("\n")));
    }
    if !modules.is_empty() {
        body.extend((modules.len() > 1).then(|| chart(&reports)));
        body += &(rules(&reports, optimizer) + &table(&modules));
    }
    format!(include_str!("page.html"), style = include_str!("page.css"), body = body)
}

fn chart(reports: &[&Report]) -> String {
    let mut counts = [0; 1 + 100 / STEP];
    for report in reports {
        counts[(saving(report).clamp(0.0, 100.0).ceil() as usize).div_ceil(STEP)] += 1;
    }
    let most = counts.into_iter().max().unwrap_or(1);
    let bars = counts.into_iter().enumerate().map(|(band, count)| {
        let label = if band == 0 { "none".into() } else { format!("up to {}%", band * STEP) };
        let height = 180 * count / most;
        format!("<div>{count}<div class=bar style=\"height:{height}px\"></div><span class=aside>{label}</span></div>\n")
    });
    format!("<h2>Modules by cost saved</h2>\n<div class=chart>\n{}</div>", bars.collect::<String>())
}

/// The rules by how often they were applied, each with that number and the number of modules.
fn tally<'a>(reports: &[&'a Report]) -> Vec<(&'a str, (u64, usize))> {
    let mut totals = BTreeMap::<&str, (u64, usize)>::new();
    for (name, times) in reports.iter().flat_map(|report| &report.rules) {
        let total = totals.entry(name).or_default();
        *total = (total.0 + times, total.1 + 1);
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|&(_, total)| std::cmp::Reverse(total));
    totals
}

/// What a rule does, from its text.
fn describe(rule: &str) -> Option<String> {
    let mut parts = rule.strip_suffix(')')?.splitn(3, ' ').nth(2)?.split(" :");
    let (left, right) = parts.next()?.split_once(" => ")?;
    let code = |text| format!("<code>{}</code>", escape(text));
    let conditions = parts.filter_map(|part| match part.split_once(' ').unwrap_or((part, "")) {
        ("if", guard) => Some(format!(", if {}", code(guard))),
        ("needs", freedoms) => Some(format!(", where floats allow {}", code(freedoms))),
        ("fast", _) => Some(", only with <code>--float fast</code>".into()),
        _ => None,
    });
    Some(format!("{} becomes {}{}", code(left), code(right), conditions.collect::<String>()))
}

fn rules(reports: &[&Report], optimizer: &Optimizer) -> String {
    let row = |(name, (times, modules))| {
        let effect = optimizer.rule_text(name).and_then(describe).unwrap_or_default();
        format!("<tr><td><code>{}</code><td>{times}<td>{modules}<td>{effect}\n", escape(name))
    };
    let rows: String = tally(reports).into_iter().map(row).collect();
    if rows.is_empty() {
        return "<h2>Rules that fired</h2>\n<p class=aside>None.</p>\n".into();
    }
    format!(
        "<h2>Rules that fired</h2>\n<p class=aside>A rule offers another form of an expression, and the cheapest form is kept. \
         <code>?x</code> is any value, and <code>#c</code> any constant.</p>\n\
         <div class=rules tabindex=0><table><tr><th>Rule<th>Times<th>Modules<th>What it does\n{rows}</table></div>\n"
    )
}

fn measurement(measured: &Measured, shows_picture: bool) -> String {
    let row = |Row { title, cells, change, is_regression }: &Row| {
        let flag = if *is_regression { " <strong>regression</strong>" } else { "" };
        format!("<tr><td>{title}<td>{}<td>{change}{flag}\n", cells.join("<td>"))
    };
    let mut text = format!("<h3>{} <code>{}</code></h3>\n", escape(&measured.stage), escape(&measured.entry));
    text.extend(measured.error.as_ref().map(|cause| format!("<p class=aside>Not timed: {}</p>\n", escape(cause))));
    let rows: String = measured.rows().iter().map(row).collect();
    text.extend(
        measured.has_any().then(|| format!("<table class=measured><tr><th><th>Before<th>After<th>\n{rows}</table>\n")),
    );
    text.extend(shows_picture.then(|| measured.png()).flatten().map(|png| {
        let caption = "Before, after, and 16 times their difference, on generated inputs";
        format!("<figure><img alt=\"\" src=\"data:image/png;base64,{}\"><figcaption class=aside>{caption}</figcaption></figure>\n", BASE64_STANDARD.encode(png))
    }));
    text
}

fn table(modules: &[(&str, &Written)]) -> String {
    let listed = if modules.len() > MAX_LISTED { format!(", for the first {MAX_LISTED},") } else { String::new() };
    let mut table = format!(
        "<h2>Modules</h2>\n<p class=aside>Cost is an estimate of one invocation's work, in simple scalar instructions. \
         Open a module for its rules and{listed} its code.</p>\n\
         <div class=\"row head\"><span>Module</span><span>Before</span><span>After</span><span>Saved</span></div>\n"
    );
    for (rank, &(name, written)) in modules.iter().enumerate() {
        let open = if modules.len() == 1 { " open" } else { "" };
        table += &format!("<details{open}>{}</details>\n", module(name, written, rank < MAX_LISTED));
    }
    table
}

fn module(name: &str, Written { report, diff, measured, .. }: &Written, is_listed: bool) -> String {
    let (name, before, after, saving) = (escape(name), report.cost_before, report.cost_after, saving(report).round());
    let rules: Vec<String> = tally(&[report]).iter().map(|(name, (times, _))| format!("{name} ×{times}")).collect();
    let rules = if rules.is_empty() { "No rule fired.".into() } else { escape(&rules.join(", ")) };
    let mut code: String = measured.iter().map(|measured| measurement(measured, is_listed)).collect();
    code.extend(diff.as_ref().filter(|_| is_listed).map(Diff::html));
    let flag = if measured.iter().flat_map(Measured::rows).any(|row| row.is_regression) {
        " <strong>regression</strong>"
    } else {
        ""
    };
    let (saving, width) = (saving as i64, saving.max(0.0) as i64);
    format!(
        "<summary class=row><span>{name}{flag}</span><span>{before:.0}</span><span>{after:.0}</span><span>{saving}%</span>\
         <span class=track><span class=bar style=\"width:{width}%\"></span></span></summary>\n<p>{rules}</p>\n{code}"
    )
}
