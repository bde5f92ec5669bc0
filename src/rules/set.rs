//! The rules that one optimizer uses.

use super::built_in;
use super::compile::{Entry, REVERSE};
use super::diagnostic::Diagnostic;
use super::file::RuleFile;
use super::operand_index::OperandIndex;
use super::outline::{OpSet, Outline, Wants};
use super::program::Program;
use super::syntax::Rule;
use crate::ir::Op;
use crate::support::error::Error;
use crate::support::hash::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

/// A rule's index in a [`RuleSet`].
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
    files: Vec<Arc<RuleFile>>,
    /// For each rule, the index of its file and its index in that file.
    locations: Vec<(u32, u32)>,
    by_root: Vec<Vec<(RuleId, Outline)>>,
    /// For each op that has been asked about, its rules by what their operands must be.
    by_operand: Vec<OnceLock<Box<OperandIndex>>>,
    /// The rules that match an instruction that involves other invocations. They are not in `by_root`.
    across: Vec<(RuleId, Outline)>,
    pub wants: Wants,
}

impl RuleSet {
    pub fn new(files: Vec<Arc<RuleFile>>) -> RuleSet {
        // Counting first saves reallocations, which show in the start-up time.
        let mut counts = vec![0; Op::ALL.len()];
        files.iter().flat_map(|file| &*file.tables.entries).for_each(|entry| counts[entry.outline.root as usize] += 1);
        let mut locations = Vec::with_capacity(counts.iter().sum());
        let mut by_root: Vec<_> = counts.into_iter().map(Vec::with_capacity).collect();
        let (mut wants, mut across) = (Wants::default(), Vec::new());
        for (file_index, file) in (0..).zip(&files) {
            for (index, entry) in (0..).zip(&*file.tables.entries) {
                let is_across = entry.wants.includes(Wants::ACROSS);
                let list = if is_across { &mut across } else { &mut by_root[entry.outline.root as usize] };
                list.push((RuleId(locations.len() as u32), entry.outline));
                locations.push((file_index, index));
                wants |= entry.wants;
            }
        }
        let by_operand = by_root.iter().map(|_| OnceLock::new()).collect();
        RuleSet { files, locations, by_root, by_operand, across, wants }
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = RuleId> + use<> {
        (0..self.locations.len() as u32).map(RuleId)
    }

    /// The files that are not built in.
    pub fn own_files(&self) -> impl Iterator<Item = &RuleFile> {
        self.files.iter().map(|file| &**file).filter(|file| !file.is_built_in())
    }

    pub fn file(&self, id: RuleId) -> &RuleFile {
        &self.files[self.locations[id.index()].0 as usize]
    }

    fn entry(&self, id: RuleId) -> &Entry {
        &self.file(id).tables.entries[self.locations[id.index()].1 as usize]
    }

    /// The rule's name. Unlike [`Self::rule`], this does not decode the rule.
    pub fn name(&self, id: RuleId) -> &str {
        self.file(id).tables.name(self.entry(id))
    }

    /// The line of its file on which the rule starts, counting from 1.
    pub fn line(&self, id: RuleId) -> usize {
        self.entry(id).line as usize
    }

    /// The rule on one line, as it could be written in a file.
    pub fn source(&self, id: RuleId) -> &str {
        self.file(id).tables.source(self.entry(id))
    }

    pub fn rule(&self, id: RuleId) -> &Rule {
        &self.compiled(id).0
    }

    #[inline]
    pub fn compiled(&self, id: RuleId) -> &(Rule, Program) {
        self.file(id).compiled(self.locations[id.index()].1 as usize)
    }

    /// The enabled rules whose left side has `op` at its root, in file order.
    pub fn starting_with(&self, op: Op) -> &[(RuleId, Outline)] {
        &self.by_root[op as usize]
    }

    /// Those of [`Self::starting_with`] whose outline fits a root with these ops one and two levels below it.
    #[inline]
    pub fn fitting(&self, op: Op, operands: OpSet, below: OpSet) -> impl Iterator<Item = &(RuleId, Outline)> {
        let rules = self.starting_with(op);
        let index = self.by_operand[op as usize]
            .get_or_init(|| Box::new(OperandIndex::new(rules.iter().map(|(_, outline)| outline.operands))));
        let fits =
            move |(_, outline): &&(RuleId, Outline)| operands.covers(outline.operands) && below.covers(outline.below);
        index.candidates(operands).map(|at| &rules[at]).filter(fits)
    }

    /// The enabled rules that match an instruction that involves other invocations, in file order.
    pub fn across(&self) -> &[(RuleId, Outline)] {
        &self.across
    }

    pub fn is_enabled(&self, id: RuleId) -> bool {
        self.starting_with(self.entry(id).outline.root).iter().chain(&self.across).any(|&(enabled, _)| enabled == id)
    }

    /// Stops the rules with this name from matching, and also the rules that replaced a retired one of that name.
    /// Returns whether the name is valid. Any built-in rule's name is, so that one list of flags suits every target.
    pub fn disable(&mut self, name: &str) -> bool {
        let mut names = built_in::retired().find(|&(old, _)| old == name).map_or(Vec::new(), |(_, new)| new);
        names.push(name);
        let named: HashSet<RuleId> =
            self.ids().filter(|&id| names.contains(&self.name(id)) || self.reverses(id, name)).collect();
        self.remove(&named);
        !named.is_empty() || built_in::is_known(name)
    }

    /// Whether this is the second rule that `<=>` made from the one called `name`.
    fn reverses(&self, id: RuleId, name: &str) -> bool {
        let is_twin = |before: u32| self.entry(RuleId(before)).name_span == self.entry(id).name_span;
        self.name(id).strip_suffix(REVERSE) == Some(name) && id.0.checked_sub(1).is_some_and(is_twin)
    }

    /// An error that points at the name of a user's rule.
    pub fn error(&self, id: RuleId, message: String, help: &str) -> Error {
        let span = &self.entry(id).name_span;
        self.file(id).error(Diagnostic::new(span.start as usize..span.end as usize, message).help(help))
    }

    fn remove(&mut self, ids: &HashSet<RuleId>) {
        self.by_operand.iter_mut().for_each(|index| _ = index.take());
        self.by_root.iter_mut().chain([&mut self.across]).for_each(|rules| rules.retain(|(id, _)| !ids.contains(id)));
    }

    /// Checks that no two of the user's rules have the same name. A user's rule that is named like a built-in one
    /// replaces it, so that adding a built-in rule can never break a user's file.
    pub fn settle_names(&mut self) -> Result<(), Error> {
        let mut own = HashMap::default();
        for id in self.ids().filter(|&id| !self.file(id).is_built_in()) {
            if let Some(first) = own.insert(self.name(id), id) {
                let message = format!("there is already a rule called `{}`", self.name(id));
                let help = format!("rename this one; the other is at {}:{}", self.file(first).name, self.line(first));
                return Err(self.error(id, message, &help));
            }
        }
        let replaced =
            self.ids().filter(|&id| self.file(id).is_built_in() && own.contains_key(self.name(id))).collect();
        self.remove(&replaced);
        Ok(())
    }
}
