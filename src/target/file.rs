//! Reading a target file, and those that it extends.
//!
//! The files are merged as TOML, each table key by key, on top of the defaults that `generic.toml` gives, and are then
//! read as one. Each file is padded with as many spaces as the files before it are long, so that a span also tells
//! which file it is in.

use super::data::{Class, Cycles, Flow, Form, Memory, Operands, Row, Slots, Space, Work};
use super::description::width_index;
use super::limits::{Predication, Promotion};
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

struct Fault(Range<usize>, String);

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Fault {
        Fault(error.span().unwrap_or(0..0), error.message().to_owned())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: Spanned<String>,
    #[serde(default)]
    about: String,
    #[serde(default)]
    features: Vec<String>,
    #[serde(default)]
    rules: Vec<Spanned<String>>,
    uniform_price: Option<Cycles>,
    #[serde(default)]
    delay_slots: u8,
    #[serde(default)]
    operands: Operands,
    #[serde(default)]
    immediates: BTreeMap<String, Form>,
    #[serde(default)]
    op: Vec<Entry>,
    #[serde(default)]
    memory: BTreeMap<Space, Memory>,
    #[serde(default)]
    intrinsics: BTreeMap<Class, Work>,
    #[serde(default)]
    flow: Flow,
    #[serde(default)]
    predication: Predication,
    #[serde(default)]
    promotion: Promotion,
    prices: BTreeMap<Spanned<String>, Price>,
    overheads: Overheads,
    thresholds: Thresholds,
}

/// An `[[op]]`. It changes the fields that it gives, for each of its names and widths.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    names: Vec<Spanned<String>>,
    bits: Option<Spanned<Vec<u8>>>,
    #[serde(default)]
    absent: bool,
    cycles: Option<Cycles>,
    instructions: Option<u8>,
    neg: Option<Slots>,
    abs: Option<Slots>,
    not: Option<Slots>,
    one_neg: Option<bool>,
    saturate: Option<bool>,
    scale: Option<[i8; 2]>,
    reversible: Option<bool>,
    combine: Option<bool>,
    constant: Option<Slots>,
    input: Option<Slots>,
    indexed: Option<Slots>,
    offset_needed: Option<Slots>,
    immediate: Option<BTreeMap<Spanned<String>, Slots>>,
    estimate: Option<bool>,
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

pub fn read(name: &str, text: &str, resolve: Resolver) -> Result<Description, Error> {
    let chain = Chain { sources: Default::default(), resolve };
    chain.describe(name, text).map_err(|fault| chain.locate(fault))
}

impl Chain<'_> {
    fn describe(&self, name: &str, text: &str) -> Result<Description, Fault> {
        let mut tables = self.gather(name, text)?;
        let generic = builtin::target(builtin::GENERIC).unwrap_or_default();
        let extends_generic = self.sources().last().is_some_and(|base| base.padded[base.start..] == *generic);
        if !extends_generic {
            let defaults = self.parse(builtin::GENERIC.to_owned(), generic)?.into_iter();
            tables.push(defaults.filter(|(key, _)| DEFAULTED.contains(&&**key.get_ref())).collect());
        }
        let mut merged = tables.pop().unwrap_or_default();
        tables.into_iter().rev().for_each(|table| merge(&mut merged, table));
        let file = File::deserialize(Deserializer::from(Spanned::new(0..0, merged)))?;
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if file.name.get_ref().is_empty() || !file.name.get_ref().chars().all(is_plain) {
            return Err(Fault(file.name.span(), "a name is made of letters, digits, `.`, `_` and `-`".into()));
        }
        let mut rows = vec![[const { None }; 5]; Op::ALL.len()];
        file.op.iter().try_for_each(|entry| entry.apply(&file.immediates, &mut rows))?;
        if !file.op.is_empty() && rows[Op::Copy as usize][width_index(32)].is_none() {
            return Err(Fault(0..0, "a target that lists instructions needs a 32-bit `mov`".into()));
        }
        let mut prices = vec![Price(UNIT); Op::ALL.len()];
        for (name, &price) in &file.prices {
            prices[op_named(name)? as usize] = price;
        }
        Ok(Description {
            rules: file.rules.iter().map(|name| self.open(name, |_| None)).collect::<Result<_, _>>()?,
            name: file.name.into_inner(),
            about: file.about,
            features: file.features,
            uniform_price: file.uniform_price.map_or(1.0, |price| price.0),
            delay_slots: file.delay_slots,
            operands: file.operands,
            lowering: Default::default(),
            rows,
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

fn op_named(name: &Spanned<String>) -> Result<Op, Fault> {
    super::op_named(name.get_ref())
        .ok_or_else(|| Fault(name.span(), format!("`{}` is not an op on single lanes", name.get_ref())))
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

impl Entry {
    fn apply(&self, forms: &BTreeMap<String, Form>, rows: &mut [[Option<Row>; 5]]) -> Result<(), Fault> {
        if let Some(bits) =
            self.bits.as_ref().filter(|bits| bits.get_ref().iter().any(|bits| !super::WIDTHS.contains(bits)))
        {
            return Err(Fault(bits.span(), "a width is 1 (booleans), 8, 16, 32 or 64".into()));
        }
        let form = |(name, &slots): (&Spanned<String>, &Slots)| match forms.get(name.get_ref()) {
            Some(form) => Ok((form.clone(), slots)),
            None => Err(Fault(name.span(), format!("there is no `[immediates.{}]`", name.get_ref()))),
        };
        let immediate: Option<Vec<_>> =
            self.immediate.as_ref().map(|forms| forms.iter().map(form).collect()).transpose()?;
        for name in &self.names {
            let op = op_named(name)?;
            for &bits in self.bits.as_ref().map_or(&[32][..], |bits| bits.get_ref()) {
                let row = &mut rows[op as usize][width_index(bits)];
                if self.absent {
                    *row = None;
                } else {
                    let row = row.get_or_insert_with(|| Row { cycles: 1.0, instructions: 1, ..Row::default() });
                    self.patch(row, immediate.as_ref());
                }
            }
        }
        Ok(())
    }

    fn patch(&self, row: &mut Row, immediate: Option<&Vec<(Form, Slots)>>) {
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
