//! `docs/transformations.md`: the rules, passes and tests that its rows name exist.

use super::scratch::Scratch;
use eggshade::{Optimizer, Options, Target};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The cells of each row that starts with an id.
fn rows(page: &str) -> Vec<Vec<&str>> {
    let cells = page.lines().filter_map(|line| Some(line.strip_prefix("| ")?.strip_suffix(" |")?.split(" | ")));
    let is_id = |cell: &str| cell.split_once('-').is_some_and(|(_, number)| number.parse::<u32>().is_ok());
    cells.map(Vec::from_iter).filter(|cells| is_id(cells[0])).collect()
}

fn read(path_in_docs: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(path_in_docs);
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{path_in_docs}: {error}"))
}

#[test]
fn every_row_names_rules_passes_and_tests_that_exist() {
    let listed: Vec<serde_json::Value> =
        serde_json::from_slice(&Scratch::empty().succeeds("eggshade rules list --json").stdout).unwrap();
    let mut passes = BTreeSet::new();
    let page = read("transformations.md");
    assert!(!rows(&page).is_empty(), "the page has no rows");
    for row in rows(&page) {
        let &[id, _, names, links] = &row[..] else { panic!("{row:?} should have four cells") };
        let tests: Vec<String> = links.split("](").skip(1).map(|rest| read(rest.split(')').next().unwrap())).collect();
        assert!(!tests.is_empty(), "{id} has no test");
        let demands = tests.iter().flat_map(|test| test.lines()).filter_map(|line| line.strip_prefix(";! fires "));
        let fired: Vec<&str> = demands.flat_map(str::split_whitespace).collect();
        // The test of a listing names the instructions that it expects instead, as it may be for several GPUs.
        let has_listing = tests.iter().any(|test| test.contains(";! target "));
        for name in names.split('`').skip(1).step_by(2) {
            if listed.iter().any(|rule| rule["name"] == name) {
                assert!(has_listing || fired.contains(&name), "{id}: no test of this row demands that `{name}` fires");
            } else {
                passes.insert(name.to_owned());
            }
        }
    }
    // Only a name that exists can be disabled.
    let options = Options::default().target(Target::named("nvc0").unwrap());
    Optimizer::new(passes.iter().fold(options, Options::disable)).unwrap_or_else(|error| panic!("{error}"));
}
