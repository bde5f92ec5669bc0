//! `eggshade rules`: tools for those who write rules.

use super::{Exit, Stop, files, print, targets, tell};
use clap::{Args, Subcommand};
use eggshade::{Error, Optimizer, Options, Prover, Rule, RuleVerdict};
use rayon::prelude::*;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;

pub const EXAMPLES: &str = "\
Examples:
  eggshade rules list --name shl        the built-in rules with `shl` in their names
  eggshade rules test my.rules          try each rule on random values
  eggshade rules prove my.rules         prove each rule with z3";

#[derive(Subcommand)]
pub enum Command {
    /// Print the rules, one on a line
    List {
        #[command(flatten)]
        selection: Selection,
        /// Print an array of objects with "name", "file", "line" and "text"
        #[arg(long)]
        json: bool,
    },
    /// Run both sides of each rule on random values, at every type and shape that it admits
    Test {
        #[command(flatten)]
        checking: Checking,
        /// Print the rules that pass too
        #[arg(short, long)]
        verbose: bool,
    },
    /// Test each rule, and then prove it with z3
    Prove {
        #[command(flatten)]
        checking: Checking,
        /// Let the solver work so many times as long before it gives up
        #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
        effort: u32,
    },
}

#[derive(Args)]
pub struct Selection {
    /// Rule files; with none, the built-in rules, or those of the target file
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only the rules whose names contain this; may be repeated
    #[arg(long, value_name = "TEXT")]
    name: Vec<String>,
    /// A target file whose declared instructions the rules may use
    #[arg(long, value_name = "FILE")]
    target: Option<String>,
}

#[derive(Args)]
pub struct Checking {
    #[command(flatten)]
    selection: Selection,
    /// About how many random cases each rule gets
    #[arg(long, value_name = "N", default_value = "2000")]
    cases: NonZeroUsize,
    /// How many rules to check at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub fn run(command: &Command) -> Result<Exit, Stop> {
    match command {
        Command::List { selection, json } => list(&selection.rules()?, *json),
        Command::Test { checking, verbose } => test(checking, *verbose),
        Command::Prove { checking, effort } => prove(checking, *effort),
    }
}

impl Selection {
    fn rules(&self) -> Result<Vec<Rule>, Stop> {
        let target = self.target.as_deref().map(targets::open).transpose()?;
        let mut rules = match &target {
            _ if !self.files.is_empty() => Vec::new(),
            Some(target) => target.rules().map_err(Stop::failure)?,
            None => Rule::built_in(),
        };
        for path in &self.files {
            let text = files::read_text(path).map_err(Stop::failure)?;
            let parsed = match &target {
                Some(target) => Rule::parse_for(&files::name(path), &text, target),
                None => Rule::parse(&files::name(path), &text),
            };
            rules.extend(parsed.map_err(Stop::failure)?);
            let options = Options::default().target(target.clone().unwrap_or_default()).rules(files::name(path), text);
            let optimizer = Optimizer::new(options).map_err(Stop::failure)?;
            optimizer.warnings().iter().for_each(|warning| tell(format_args!("warning: {warning}")));
        }
        if let Some(part) = self.name.iter().find(|&part| !rules.iter().any(|rule| rule.name().contains(part))) {
            return Err(Stop::usage(format_args!("no rule has `{part}` in its name")));
        }
        rules.retain(|rule| self.name.is_empty() || self.name.iter().any(|part| rule.name().contains(part)));
        Ok(rules)
    }
}

fn list(rules: &[Rule], json: bool) -> Result<Exit, Stop> {
    let object = |rule: &Rule| serde_json::json!({ "name": rule.name(), "file": rule.file(), "line": rule.line(), "text": rule.to_string() });
    match json {
        true => say(format_args!("{:#}", rules.iter().map(object).collect::<serde_json::Value>()))?,
        false => rules.iter().try_for_each(say)?,
    }
    Ok(Exit::Success)
}

fn test(checking: &Checking, verbose: bool) -> Result<Exit, Stop> {
    let rules = checking.selection.rules()?;
    // Many built-in rules have a note, which is of no use to someone who only wants to see them pass.
    let has_remarks = verbose || !checking.selection.files.is_empty();
    let check = |rule: &Rule| {
        let verdict = rule.test(checking.cases.get());
        (if has_remarks { remarks(rule, &verdict) } else { String::new() }, verdict)
    };
    let verdicts: Vec<_> = checking.threads()?.install(|| rules.par_iter().map(check).collect());
    for (rule, (remarks, verdict)) in rules.iter().zip(&verdicts) {
        match verdict {
            RuleVerdict::Passed { cases, typings, .. } if verbose || !remarks.is_empty() => report(
                rule,
                format_args!("passed {} at {}{remarks}", count(*cases, "case"), count(*typings, "typing")),
            )?,
            _ if verdict.is_failure() => report(rule, format_args!("{verdict}{remarks}"))?,
            _ => {}
        }
    }
    let failed = verdicts.iter().filter(|(_, verdict)| verdict.is_failure()).count();
    say(format_args!("{}: {} passed, {failed} failed", count(rules.len(), "rule"), rules.len() - failed))?;
    Ok(if failed == 0 { Exit::Success } else { Exit::Failure })
}

fn prove(checking: &Checking, effort: u32) -> Result<Exit, Stop> {
    let (rules, threads) = (checking.selection.rules()?, checking.threads()?);
    let provers: Vec<Mutex<Option<Prover>>> = (0..threads.current_num_threads()).map(|_| Mutex::new(None)).collect();
    let check = |rule: &Rule| -> Result<(String, RuleVerdict), Error> {
        let mut own = provers[rayon::current_thread_index().unwrap_or(0)].lock().expect("no other thread holds it");
        let prover = match &mut *own {
            Some(prover) => prover,
            none => none.insert(Prover::new()?.effort(effort)),
        };
        let verdict = match rule.test(checking.cases.get()) {
            refuted @ RuleVerdict::Refuted { .. } => refuted,
            tested => Some(prover.prove(rule)?).filter(|verdict| *verdict != RuleVerdict::Undecided).unwrap_or(tested),
        };
        Ok((remarks(rule, &verdict), verdict))
    };
    let verdicts: Result<Vec<_>, _> = threads.install(|| rules.par_iter().with_max_len(1).map(check).collect());
    let mut tally = [0; 5];
    for (rule, (remarks, verdict)) in rules.iter().zip(verdicts.map_err(Stop::failure)?) {
        let class = match verdict {
            RuleVerdict::Proved { over_reals, .. } => usize::from(over_reals),
            RuleVerdict::ProvedAt { .. } => 2,
            _ => 3 + usize::from(verdict.is_failure()),
        };
        tally[class] += 1;
        report(rule, format_args!("{verdict}{remarks}"))?;
    }
    let classes = ["proved", "proved over the reals", "proved at some widths", "tested only", "failed"];
    let parts = tally.iter().zip(classes).filter(|&(&number, class)| number > 0 || class == "failed");
    let parts: Vec<String> = parts.map(|(number, class)| format!("{number} {class}")).collect();
    say(format_args!("{}: {}", count(rules.len(), "rule"), parts.join(", ")))?;
    Ok(match tally {
        [.., 0, 0, 0] => Exit::Success,
        [.., 0] => Exit::Undecided,
        _ => Exit::Failure,
    })
}

impl Checking {
    fn threads(&self) -> Result<rayon::ThreadPool, Stop> {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, NonZeroUsize::get));
        builder.build().map_err(Stop::failure)
    }
}

/// The rule's warning and note, as lines to follow its verdict.
fn remarks(rule: &Rule, verdict: &RuleVerdict) -> String {
    let note = if verdict.is_failure() { None } else { rule.note() };
    let line = |(label, text): (&str, Option<String>)| Some(format!("\n  {label}: {}", text?.replace('\n', "\n    ")));
    [("warning", rule.warning()), ("note", note)].into_iter().filter_map(line).collect()
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn report(rule: &Rule, verdict: impl std::fmt::Display) -> Result<(), Stop> {
    say(format_args!("{}:{}: {}: {verdict}", rule.file().escape_debug(), rule.line(), rule.name()))
}

fn say(line: impl std::fmt::Display) -> Result<(), Stop> {
    print(format_args!("{line}\n"))
}
