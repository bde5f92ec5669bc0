//! The `[[op]]` entries of a target file, and the table of instructions that they add up to.

use super::data::{Cycles, Form, Row, Slots};
use super::declared;
use super::description::width_index;
use super::file::Fault;
use crate::ir::Op;
use crate::rules::syntax::Declaration;
use serde::Deserialize;
use std::collections::BTreeMap;
use toml::Spanned;

/// An `[[op]]`. It changes the fields that it gives, for each of its names and widths.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    pub names: Vec<Spanned<String>>,
    pub bits: Option<Spanned<Vec<u8>>>,
    #[serde(default)]
    pub absent: bool,
    pub sources: Option<Spanned<Vec<Spanned<String>>>>,
    pub result: Option<Spanned<String>>,
    pub meaning: Option<Spanned<String>>,
    pub cycles: Option<Cycles>,
    pub instructions: Option<u16>,
    pub neg: Option<Slots>,
    pub abs: Option<Slots>,
    pub not: Option<Slots>,
    pub one_neg: Option<bool>,
    pub saturate: Option<bool>,
    pub scale: Option<[i8; 2]>,
    pub reversible: Option<bool>,
    pub combine: Option<bool>,
    pub constant: Option<Slots>,
    pub input: Option<Slots>,
    pub indexed: Option<Slots>,
    pub offset_needed: Option<Slots>,
    pub immediate: Option<BTreeMap<Spanned<String>, Slots>>,
    pub estimate: Option<bool>,
}

/// A GPU's instructions.
pub(super) struct Instructions {
    /// Indexed by op and width.
    pub rows: Vec<[Option<Row>; 5]>,
    pub declared: Vec<Declaration>,
    /// One for each declaration. `None` if a later entry removed it.
    pub declared_rows: Vec<Option<Row>>,
}

impl Instructions {
    /// Applies the entries in order.
    pub fn new(entries: &[Entry], forms: &BTreeMap<String, Form>) -> Result<Instructions, Fault> {
        let rows = vec![[const { None }; 5]; Op::ALL.len()];
        let mut table = Instructions { rows, declared: Vec::new(), declared_rows: Vec::new() };
        entries.iter().try_for_each(|entry| table.apply(entry, forms)).map(|()| table)
    }

    /// The declared instruction with this name, and its number.
    pub fn find(&self, name: &str) -> Option<(usize, &Declaration)> {
        self.declared.iter().enumerate().find(|(_, declaration)| declaration.name == name)
    }

    fn apply(&mut self, entry: &Entry, forms: &BTreeMap<String, Form>) -> Result<(), Fault> {
        if let Some(bits) =
            entry.bits.as_ref().filter(|bits| bits.get_ref().iter().any(|bits| !super::WIDTHS.contains(bits)))
        {
            return Err(Fault(bits.span(), "a width is 1 (booleans), 8, 16, 32 or 64".into()));
        }
        let form = |(name, &slots): (&Spanned<String>, &Slots)| match forms.get(name.get_ref()) {
            Some(form) => Ok((form.clone(), slots)),
            None => Err(Fault(name.span(), format!("there is no `[immediates.{}]`", name.get_ref()))),
        };
        let immediate: Option<Vec<_>> =
            entry.immediate.as_ref().map(|forms| forms.iter().map(form).collect()).transpose()?;
        if let Some(declaration) = declared::declaration(entry, self)? {
            self.declared.push(declaration);
            self.declared_rows.push(None);
        }
        for name in &entry.names {
            if let Some((number, _)) = self.find(name.get_ref()) {
                entry.patch(&mut self.declared_rows[number], immediate.as_ref());
                continue;
            }
            let rows = &mut self.rows[op_named(name)? as usize];
            entry.widths().iter().for_each(|&bits| entry.patch(&mut rows[width_index(bits)], immediate.as_ref()));
        }
        Ok(())
    }
}

pub(super) fn op_named(name: &Spanned<String>) -> Result<Op, Fault> {
    super::op_named(name.get_ref())
        .ok_or_else(|| Fault(name.span(), format!("`{}` is not an op on single lanes", name.get_ref())))
}

impl Entry {
    pub fn widths(&self) -> &[u8] {
        self.bits.as_ref().map_or(&[32], |bits| bits.get_ref())
    }

    fn patch(&self, row: &mut Option<Row>, immediate: Option<&Vec<(Form, Slots)>>) {
        if self.absent {
            return *row = None;
        }
        let row = row.get_or_insert_with(|| Row { cycles: 1.0, instructions: 1, ..Row::default() });
        macro_rules! patch {
            ($($field:ident)*) => { $(row.$field = self.$field.unwrap_or(row.$field);)* };
        }
        patch!(instructions neg abs not one_neg saturate scale reversible combine);
        patch!(constant input indexed offset_needed estimate);
        row.cycles = self.cycles.map_or(row.cycles, |cycles| cycles.0);
        if let Some(immediate) = immediate {
            row.immediate.clone_from(immediate);
        }
    }
}
