//! A module's functions before and after, side by side, under the source lines that they come from.

use super::escape;
use crate::formats::text;
use crate::ir::source;
use eggshade::Module;
use similar::{Algorithm, DiffTag};
use std::collections::{BTreeMap, HashMap};

/// More makes a page that a browser is slow to open.
const MAX_ROWS: usize = 1200;
/// Comparing takes quadratic time at worst, so only so many instructions of one source line are looked at.
const MAX_COMPARED: usize = 4000;
/// How many equal instructions are shown beside a change.
const CONTEXT: usize = 2;

/// The rows of a table.
pub struct Diff(Vec<String>);

/// A file and a line in it.
type Position = (String, u64);

fn instructions(module: &Module) -> Vec<(Option<Position>, String)> {
    let lines = text::print_located(module).into_iter().filter(|(_, line)| !line.trim_start().starts_with("debug_"));
    lines
        .map(|(loc, line)| (source::line(&module.decls, loc).map(|(file, number)| (file.into(), number)), line))
        .collect()
}

/// The text of each line of the sources that the module holds.
fn source_lines(module: &Module) -> HashMap<Position, String> {
    let mut lines = HashMap::new();
    for (file, text) in source::files(module) {
        let mut number = 0u64;
        for line in text.lines() {
            number = number.saturating_add(1);
            match line.strip_prefix("#line ").and_then(|rest| rest.split_whitespace().next()?.parse::<u64>().ok()) {
                Some(next) => number = next.saturating_sub(1),
                None => _ = lines.insert((file.into(), number), line.trim().to_owned()),
            }
        }
    }
    lines
}

/// An instruction without the numbers of its values and blocks, which shift with every change before it.
fn likeness(line: &str) -> String {
    let is_label =
        |word: &str| word.strip_prefix(['%', 'b']).is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
    let words = line.split_inclusive([' ', '(', ',', ':', ')']);
    words.map(|word| if is_label(word) { &word[..1] } else { word }).collect()
}

impl Diff {
    pub fn new(before: &Module, after: &Module) -> Diff {
        let (sides, mut diff) = ([instructions(before), instructions(after)], Diff(Vec::new()));
        let has_lines = sides.iter().all(|side| side.iter().any(|(position, _)| position.is_some()));
        let mut groups = BTreeMap::<_, [Vec<&str>; 2]>::new();
        for (side, (position, line)) in (0..2).flat_map(|side| sides[side].iter().map(move |it| (side, it))) {
            let position = position.as_ref().filter(|_| has_lines);
            groups.entry((position.is_none(), position)).or_default()[side].push(line);
        }
        let source = source_lines(before);
        for ((_, position), [old, new]) in groups {
            let heading = position.map_or("without a source line".into(), |position @ (file, number)| {
                format!(
                    "{}:{number} <code>{}</code>",
                    escape(file),
                    escape(source.get(position).map_or("", String::as_str))
                )
            });
            diff.0.extend(has_lines.then(|| format!("<tr><th colspan=2>{heading}")));
            diff.compare(&old, &new);
        }
        diff
    }

    /// A listing shares no instruction with its source, so the two only stand side by side.
    pub fn with_listing(before: &Module, listing: &str) -> Diff {
        let (old, mut diff) = (instructions(before), Diff(Vec::new()));
        diff.push("", &Vec::from_iter(old.iter().map(|(_, line)| line.as_str())), &Vec::from_iter(listing.lines()));
        diff
    }

    fn compare(&mut self, old: &[&str], new: &[&str]) {
        let [first, second] =
            [old, new].map(|side| Vec::from_iter(side.iter().take(MAX_COMPARED).map(|line| likeness(line))));
        for (tag, left, right) in
            similar::capture_diff_slices(Algorithm::Myers, &first, &second).iter().map(|op| op.as_tag_tuple())
        {
            let (old, new) = (&old[left], &new[right]);
            match old.len().saturating_sub(2 * CONTEXT) {
                _ if tag != DiffTag::Equal => self.push(" class=changed", old, new),
                0 | 1 => self.push("", old, new),
                hidden => {
                    self.push("", &old[..CONTEXT], &new[..CONTEXT]);
                    self.0.push(format!("<tr><td colspan=2 class=aside>    … {hidden} unchanged"));
                    self.push("", &old[CONTEXT + hidden..], &new[CONTEXT + hidden..]);
                }
            }
        }
        let rest = old.len().max(new.len()).saturating_sub(MAX_COMPARED);
        self.0.extend((rest > 0).then(|| format!("<tr><td colspan=2 class=aside>    … {rest} more, not compared")));
    }

    fn push(&mut self, attributes: &str, old: &[&str], new: &[&str]) {
        let cell = |line: Option<&&str>| line.map_or(String::new(), |line| escape(line));
        self.0.extend(
            (0..old.len().max(new.len()))
                .map(|at| format!("<tr{attributes}><td>{}<td>{}", cell(old.get(at)), cell(new.get(at)))),
        );
    }

    pub fn html(&self) -> String {
        let (shown, rest) = self.0.split_at(self.0.len().min(MAX_ROWS));
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!("<tr><td colspan=2 class=aside>… {} more rows", rest.len())
        };
        format!(
            "<div class=diff tabindex=0><table><thead><tr><th>Before<th>After</thead>{}{more}</table></div>\n",
            shown.concat()
        )
    }
}
