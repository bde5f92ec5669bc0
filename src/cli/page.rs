//! The report as one page of HTML, which loads nothing and runs no script.

use super::summary::{self, Outcome, Written};
use eggshade::{Report, Status};
use std::collections::BTreeMap;

/// How many modules show their code, and how much of it. More makes a page that a browser is slow to open.
const MAX_LISTED: usize = 50;
const MAX_LISTING_BYTES: usize = 48 << 10;

/// The chart has a bar for no saving, and then one for each step of so many percent.
const STEP: usize = 10;

/// A module's functions as text, before and after. Its declarations hardly change, and are left out.
pub struct Listings([String; 2]);

impl Listings {
    pub fn new(before: &str, after: &str) -> Listings {
        Listings([before, after].map(|text| {
            let text = text.find("\nfn ").map_or(text, |start| &text[start + 1..]);
            if text.len() <= MAX_LISTING_BYTES {
                return text.to_owned();
            }
            let cut = text[..text.floor_char_boundary(MAX_LISTING_BYTES)].rfind('\n').unwrap_or(0);
            format!("{}\n; {} more lines", &text[..cut], text[cut..].trim().lines().count())
        }))
    }
}

/// In percent of the estimated cost.
fn saving(report: &Report) -> f64 {
    -summary::percent(report.cost_before, report.cost_after)
}

/// Every name, message and listing goes through this, and only ever into an element's content.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn render(outcomes: &[Outcome], hoists: bool) -> String {
    let written = outcomes.iter().filter_map(|outcome| Some((outcome.name.as_str(), outcome.result.as_ref().ok()?)));
    let mut modules: Vec<_> = written.filter(|(_, written)| written.report.status == Status::Optimized).collect();
    modules.sort_by(|(_, a), (_, b)| saving(&b.report).total_cmp(&saving(&a.report)));
    let reports: Vec<&Report> = modules.iter().map(|(_, written)| &written.report).collect();
    let messages: Vec<String> = outcomes.iter().filter_map(Outcome::message).collect();
    let mut body =
        format!("<p>{}</p>\n", escape(&summary::line(outcomes, hoists).unwrap_or_default().replace(" -> ", " → ")));
    if !messages.is_empty() {
        body += &format!("<h2>Errors and warnings</h2>\n<pre class=messages>{}</pre>\n", escape(&messages.join("\n")));
    }
    if !modules.is_empty() {
        if modules.len() > 1 {
            body += &pair(&chart(&reports), &rules(&reports));
        }
        body += &table(&modules);
    }
    format!(include_str!("page.html"), style = include_str!("page.css"), body = body)
}

/// Side by side, where the window is wide enough.
fn pair(left: &str, right: &str) -> String {
    format!("<div class=pair><section>{left}</section><section>{right}</section></div>\n")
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

fn rules(reports: &[&Report]) -> String {
    let row = |(name, (times, modules))| format!("<tr><td><code>{}</code><td>{times}<td>{modules}\n", escape(name));
    let rows: String = tally(reports).into_iter().map(row).collect();
    let table = if rows.is_empty() {
        "<p class=aside>None.</p>".into()
    } else {
        format!("<div class=rules tabindex=0><table><tr><th>Rule<th>Times<th>Modules\n{rows}</table></div>")
    };
    format!("<h2>Rules that fired</h2>\n{table}")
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

fn module(name: &str, Written { report, listings, .. }: &Written, is_listed: bool) -> String {
    let (name, before, after, saving) = (escape(name), report.cost_before, report.cost_after, saving(report).round());
    let rules: Vec<String> = tally(&[report]).iter().map(|(name, (times, _))| format!("{name} ×{times}")).collect();
    let rules = if rules.is_empty() { "No rule fired.".into() } else { escape(&rules.join(", ")) };
    let listing = |title, text| format!("<h3>{title}</h3><pre>{}</pre>", escape(text));
    let code = match listings {
        Some(Listings([before, after])) if is_listed => pair(&listing("Before", before), &listing("After", after)),
        _ => String::new(),
    };
    let (saving, width) = (saving as i64, saving.max(0.0) as i64);
    format!(
        "<summary class=row><span>{name}</span><span>{before:.0}</span><span>{after:.0}</span><span>{saving}%</span>\
         <span class=track><span class=bar style=\"width:{width}%\"></span></span></summary>\n<p>{rules}</p>\n{code}"
    )
}
