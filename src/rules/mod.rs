//! The rule language: files of s-expressions that say which expressions may stand for which.
//!
//! ```lisp
//! (rule shl-shl (shl (shl ?x #a) #b) => (shl ?x (+ #a #b)) :if (< (+ #a #b) (bits ?x)))
//! ```
//!
//! [`syntax`] has the parsed form and [`expr`] the guards. A rule applies to every shape for which both its sides are
//! well typed: [`plan`] types the right side for one match, and [`typing`] lists the shapes. Nothing here knows the
//! e-graph, so that the matcher, the tester and the prover share one reading of a rule.

mod diagnostic;
pub mod expr;
mod family;
mod file;
mod form;
mod outline;
mod parse;
pub mod plan;
pub mod program;
mod reader;
mod sketch;
pub mod syntax;
#[cfg(test)]
mod tests;
pub mod typing;

pub use diagnostic::nearest;
pub use file::{Entry, RuleFile};
pub use outline::{OpSet, Outline};
pub use syntax::Rule;

use crate::ir::Op;
use crate::support::error::Error;
use crate::support::hash::HashMap;
use reader::Fault;

macro_rules! built_in {
    ($($name:literal)*) => {
        &[$((concat!("rules/", $name, ".rules"), include_str!(concat!("../../rules/", $name, ".rules"))),)*]
    };
}

/// The portable rules: the name and the text of each file.
pub const BUILT_IN: &[(&str, &str)] = built_in!(
    "composite" "vector" "integer" "division" "bitwise" "shifts" "compare" "select" "limits" "float" "conversions"
    "regroup" "functions" "uniform"
);

/// The rules that every GPU adds for its own listing. They would gain nothing before a driver.
pub const LISTING: &[(&str, &str)] =
    built_in!("listing/multiply" "listing/divide" "listing/modifiers" "targets/select" "targets/lower");

/// A rule's place in a [`RuleSet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId(u32);

impl RuleId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The rules of several files, indexed by the op at their root.
#[derive(Debug)]
pub struct RuleSet {
    files: Vec<RuleFile>,
    /// The file and the entry of each rule.
    places: Vec<(u32, u32)>,
    by_root: Vec<Vec<(RuleId, Outline)>>,
}

impl RuleSet {
    pub fn new(files: Vec<RuleFile>) -> RuleSet {
        let (mut places, mut by_root) = (Vec::new(), vec![Vec::new(); Op::ALL.len()]);
        for (file_index, file) in (0..).zip(&files) {
            for (entry_index, entry) in (0..).zip(&file.entries) {
                by_root[entry.outline.root as usize].push((RuleId(places.len() as u32), entry.outline));
                places.push((file_index, entry_index));
            }
        }
        RuleSet { files, places, by_root }
    }

    /// The files of [`BUILT_IN`].
    pub fn built_in_files() -> Vec<RuleFile> {
        BUILT_IN.iter().map(|&(name, text)| RuleFile::built_in(name, text)).collect()
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = RuleId> + use<> {
        (0..self.places.len() as u32).map(RuleId)
    }

    pub fn place(&self, id: RuleId) -> (&RuleFile, &Entry) {
        let (file, entry) = self.places[id.index()];
        let file = &self.files[file as usize];
        (file, &file.entries[entry as usize])
    }

    pub fn rule(&self, id: RuleId) -> &Rule {
        let (file, entry) = self.place(id);
        file.rule(entry)
    }

    #[inline]
    pub fn compiled(&self, id: RuleId) -> &(Rule, program::Program) {
        let (file, entry) = self.place(id);
        file.compiled(entry)
    }

    /// The rules whose left side starts with `op`, in the order of their files.
    pub fn starting_with(&self, op: Op) -> &[(RuleId, Outline)] {
        &self.by_root[op as usize]
    }

    /// Keeps the rules with this name from matching. Returns whether there is one.
    pub fn disable(&mut self, name: &str) -> bool {
        let named: Vec<RuleId> = self.ids().filter(|&id| self.rule(id).name == name).collect();
        self.remove(&named);
        !named.is_empty()
    }

    fn remove(&mut self, ids: &[RuleId]) {
        self.by_root.iter_mut().for_each(|rules| rules.retain(|(id, _)| !ids.contains(id)));
    }

    /// Refuses two rules of one name, unless just one is built in: a user's rule takes the place of that, so that no
    /// new built-in rule can break a user's file. This parses them all.
    pub fn settle_names(&mut self) -> Result<(), Error> {
        let mut seen = HashMap::default();
        for id in self.ids() {
            let (name, (file, entry)) = (&self.rule(id).name, self.place(id));
            if let Some(first) = seen.insert((name, file.is_built_in), id) {
                let (first_file, first) = self.place(first);
                let fault =
                    Fault::new(file.tokens(entry)[2].span(), format!("there is already a rule called `{name}`"));
                let help = format!("rename this one; the other is at {}:{}", first_file.name, first_file.line(first));
                return Err(fault.help(help).in_file(&file.name, &file.text));
            }
        }
        let own = seen.keys().filter(|(_, is_built_in)| !is_built_in);
        let replaced: Vec<RuleId> = own.filter_map(|&(name, _)| seen.get(&(name, true)).copied()).collect();
        self.remove(&replaced);
        Ok(())
    }
}
