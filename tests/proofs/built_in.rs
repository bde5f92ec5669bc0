//! Proves the built-in rules, and keeps the manual's list of exceptions true. `BLESS=1` rewrites that list.

use super::{expect, in_parallel};
use eggshade::{Rule, RuleVerdict};
use std::fs;
use std::process::Command;

const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md");
const HEADER: &str = "| Rule | File | What was shown |\n|---|---|---|\n";
/// The version of z3 for which the list is exact. Another may give up on other rules.
const LISTED_WITH: &str = "4.8.12";

/// The row that the manual must have for a rule, if it is proved neither at 32 bits nor over the reals.
fn row(rule: &Rule, verdict: &RuleVerdict) -> Option<String> {
    let shown = match verdict {
        RuleVerdict::Proved { .. } => return None,
        RuleVerdict::ProvedAt { widths, .. } if widths.contains(&32) => return None,
        RuleVerdict::Undecided => "tested only".to_owned(),
        _ => verdict.to_string(),
    };
    Some(format!("| `{}` | `{}` | {shown} |\n", rule.name(), rule.file()))
}

#[test]
fn the_built_in_rules_are_proved_but_for_those_that_the_manual_lists() {
    let rules = Rule::built_in();
    let verdicts = in_parallel(&rules, |prover, rule| prover.prove(rule).unwrap());
    expect(rules.iter().cloned().zip(verdicts.clone()), |verdict| !verdict.is_failure());
    let rows: Vec<String> = rules.iter().zip(&verdicts).filter_map(|(rule, verdict)| row(rule, verdict)).collect();
    println!("{} of {} rules are proved at 32 bits or over the reals", rules.len() - rows.len(), rules.len());

    let manual = fs::read_to_string(MANUAL).unwrap().replace("\r\n", "\n");
    let (before, rest) = manual.split_once(HEADER).expect("the manual has the table");
    let listed: String = rest.split_inclusive('\n').take_while(|line| line.starts_with('|')).collect();
    let version = Command::new("z3").arg("--version").output().unwrap().stdout;
    if std::env::var_os("BLESS").is_some() {
        fs::write(MANUAL, [before, HEADER, &rows.concat(), &rest[listed.len()..]].concat()).unwrap();
    } else if String::from_utf8_lossy(&version).contains(LISTED_WITH) {
        assert!(listed == rows.concat(), "docs/rules.md should list these; BLESS=1 writes them:\n{}", rows.concat());
    }
    assert!(rows.len() * 20 <= rules.len(), "fewer than 95% are proved:\n{}", rows.concat());
}
