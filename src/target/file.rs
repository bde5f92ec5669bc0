//! Reading a target file, and those that it extends.
//!
//! The files are merged as TOML, each table key by key, on top of the defaults that `generic.toml` gives, and are then
//! read as one. Each file is padded with as many spaces as the files before it are long, so that a span also tells
//! which file it is in.

use super::data::{Class, Cycles, Flow, Form, Memory, Operands, Space, Work};
use super::declared::Meaning;
use super::description::width_index;
use super::entry::{Entry, Instructions, op_named};
use super::limits::{Predication, Promotion};
use super::lint;
use super::tuning::{Overheads, Price, Thresholds, UNIT};
use super::{Description, builtin};
use crate::ir::Op;
use crate::support::error::Error;
use serde::Deserialize;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// The version of the format, which every file states.
const FORMAT: i64 = 1;
/// The tables that every target takes from `generic.toml`, whether or not it extends it.
const DEFAULTED: [&str; 3] = ["prices", "overheads", "thresholds"];
/// A longer chain of `extends` is taken to be circular.
const MAX_CHAIN: usize = 16;
const MAX_BYTES: usize = 1 << 20;

/// Gives the name and text of the file that another, whose name comes first, refers to.
pub type Resolver<'a> = &'a dyn Fn(&str, &str) -> Result<(String, String), String>;

/// A place in the padded files, and what is wrong there.
pub(super) struct Fault(pub Range<usize>, pub String);

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Fault {
        Fault(error.span().unwrap_or(0..0), error.message().to_owned())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub name: Spanned<String>,
    #[serde(default)]
    about: String,
    #[serde(default)]
    pub features: Vec<String>,
    #[serde(default)]
    rules: Vec<Spanned<String>>,
    pub uniform_price: Option<Cycles>,
    #[serde(default)]
    delay_slots: u8,
    #[serde(default)]
    pub operands: Operands,
    #[serde(default)]
    pub immediates: BTreeMap<String, Form>,
    #[serde(default)]
    pub op: Vec<Entry>,
    #[serde(default)]
    pub memory: BTreeMap<Space, Memory>,
    #[serde(default)]
    intrinsics: BTreeMap<Class, Work>,
    #[serde(default)]
    flow: Flow,
    #[serde(default)]
    pub predication: Predication,
    #[serde(default)]
    pub promotion: Promotion,
    prices: BTreeMap<Spanned<String>, Price>,
    overheads: Overheads,
    thresholds: Thresholds,
}

struct TargetText {
    name: String,
    /// Where its own text starts in `padded`.
    start: usize,
    padded: String,
}

struct Chain<'a> {
    /// The files read so far, the extending one first. Parsed tables borrow from them while more are added.
    sources: [OnceCell<TargetText>; MAX_CHAIN + 2],
    resolve: Resolver<'a>,
}

/// Only a file that `is_users` is searched for likely mistakes.
pub fn read(name: &str, text: &str, is_users: bool, resolve: Resolver) -> Result<Description, Error> {
    let chain = Chain { sources: Default::default(), resolve };
    chain.describe(name, text, is_users).map_err(|fault| chain.locate(fault))
}

impl Chain<'_> {
    fn describe(&self, name: &str, text: &str, is_users: bool) -> Result<Description, Fault> {
        let mut tables = self.gather(name, text)?;
        let generic = builtin::target(builtin::GENERIC).unwrap_or_default();
        let extends_generic = self.sources().last().is_some_and(|base| base.padded[base.start..] == *generic);
        if !extends_generic {
            let defaults = self.parse(builtin::GENERIC.to_owned(), generic)?.into_iter();
            tables.push(defaults.filter(|(key, _)| DEFAULTED.contains(&&**key.get_ref())).collect());
        }
        let mut merged = tables.pop().unwrap_or_default();
        tables.into_iter().rev().for_each(|table| merge(&mut merged, table));
        let written = is_users.then(|| DeValue::Table(merged.clone()));
        let file = File::deserialize(Deserializer::from(Spanned::new(0..0, merged)))?;
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if file.name.get_ref().is_empty() || !file.name.get_ref().chars().all(is_plain) {
            return Err(Fault(file.name.span(), "a name is made of letters, digits, `.`, `_` and `-`".into()));
        }
        let table = Instructions::new(&file.op, &file.immediates)?;
        if !file.op.is_empty() && table.rows[Op::Copy as usize][width_index(32)].is_none() {
            return Err(Fault(0..0, "a target that lists instructions needs a 32-bit `mov`".into()));
        }
        let mut prices = vec![Price(UNIT); Op::ALL.len()];
        for (name, &price) in &file.prices {
            prices[op_named(name)? as usize] = price;
        }
        let rules: Vec<_> = file.rules.iter().map(|name| self.open(name, |_| None)).collect::<Result<_, _>>()?;
        let meanings = self.meanings(&file, &table)?;
        let warnings = written.map(|written| lint::run(&file, &written, &table, &rules, &|fault| self.locate(fault)));
        Ok(Description {
            rules,
            warnings,
            meanings,
            declared: table.declared,
            declared_rows: table.declared_rows,
            name: file.name.into_inner(),
            about: file.about,
            features: file.features,
            uniform_price: file.uniform_price.map_or(1.0, |price| price.0),
            delay_slots: file.delay_slots,
            operands: file.operands,
            lowering: Default::default(),
            rows: table.rows,
            memory: Space::ALL.iter().map(|space| file.memory.get(space).cloned().unwrap_or_default()).collect(),
            work: Class::ALL.iter().map(|class| file.intrinsics.get(class).cloned().unwrap_or_default()).collect(),
            flow: file.flow,
            predication: file.predication,
            promotion: file.promotion,
            prices,
            overheads: file.overheads,
            thresholds: file.thresholds,
        })
    }

    fn meanings(&self, file: &File, table: &Instructions) -> Result<Vec<Meaning>, Fault> {
        let compile = |(number, span): (usize, Range<usize>)| {
            let TargetText { name, padded, .. } = self.source(span.start);
            let line = padded[..span.start].matches('\n').count() + 1;
            Meaning::new(table, number, (name, line), (span.clone(), &padded[span]))
        };
        file.op.iter().filter_map(|entry| entry.meaning.as_ref()).map(Spanned::span).enumerate().map(compile).collect()
    }

    /// Parses a file and those that it extends, in that order.
    fn gather(&self, name: &str, text: &str) -> Result<Vec<DeTable<'_>>, Fault> {
        let mut tables = vec![self.parse(name.to_owned(), text)?];
        if !tables[0].contains_key("name") {
            return Err(Fault(0..0, "the target needs a `name`".into()));
        }
        while let Some(base) = tables.last_mut().and_then(|table| table.remove("extends")) {
            let DeValue::String(text) = base.get_ref() else {
                return Err(Fault(base.span(), "`extends` takes the name of a target or of a file".into()));
            };
            if tables.len() > MAX_CHAIN {
                return Err(Fault(base.span(), "the files extend one another in a circle".into()));
            }
            let (name, text) = self.open(&Spanned::new(base.span(), text.to_string()), builtin::target)?;
            tables.push(self.parse(name, &text)?);
        }
        Ok(tables)
    }

    /// Adds a file to the chain and parses it.
    fn parse(&self, name: String, text: &str) -> Result<DeTable<'_>, Fault> {
        let start = self.sources().last().map_or(0, |last| last.padded.len() + 1);
        let padded = " ".repeat(start) + text;
        let source = self.sources[self.sources().count()].get_or_init(|| TargetText { name, start, padded });
        if text.len() > MAX_BYTES {
            return Err(Fault(start..start, "a target file may have at most 1 MiB".into()));
        }
        let mut table = DeTable::parse(&source.padded)?.into_inner();
        check_format(table.remove("format"), start)?;
        Ok(table)
    }

    /// The file that `name` refers to: a built-in one, or else one beside the file that names it.
    fn open(&self, name: &Spanned<String>, find: fn(&str) -> Option<&'static str>) -> Result<(String, String), Fault> {
        match find(name.get_ref()) {
            Some(text) => Ok((name.get_ref().clone(), text.to_owned())),
            None => (self.resolve)(&self.source(name.span().start).name, name.get_ref())
                .map_err(|cause| Fault(name.span(), cause)),
        }
    }

    fn source(&self, offset: usize) -> &TargetText {
        self.sources().take_while(|source| source.start <= offset).last().expect("the first file starts at 0")
    }

    fn sources(&self) -> impl Iterator<Item = &TargetText> {
        self.sources.iter().map_while(OnceCell::get)
    }

    fn locate(&self, Fault(span, cause): Fault) -> Error {
        let TargetText { name, start, padded } = self.source(span.start);
        Error::text(Some(name), &padded[*start..], span.start - start..span.end - start, cause)
    }
}

fn check_format(format: Option<Spanned<DeValue>>, start: usize) -> Result<(), Fault> {
    let format = format.ok_or_else(|| Fault(start..start, format!("the file must state `format = {FORMAT}`")))?;
    match format.get_ref() {
        DeValue::Integer(number) if number.as_str().parse() == Ok(FORMAT) => Ok(()),
        _ => Err(Fault(format.span(), format!("this version of eggshade reads format {FORMAT} only"))),
    }
}

/// Lays `over` on `base`. Tables merge, `op`, `rules` and `features` grow, and any other value is replaced.
fn merge<'a>(base: &mut DeTable<'a>, over: DeTable<'a>) {
    for (key, value) in over {
        let (span, grows) = (value.span(), matches!(&**key.get_ref(), "op" | "rules" | "features"));
        match (base.get_mut(&key).map(Spanned::get_mut), value.into_inner()) {
            (Some(DeValue::Table(base)), DeValue::Table(over)) => merge(base, over),
            (Some(DeValue::Array(base)), DeValue::Array(over)) if grows => {
                over.into_iter().for_each(|item| base.push(item));
            }
            (_, value) => drop(base.insert(key, Spanned::new(span, value))),
        }
    }
}
