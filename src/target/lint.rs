//! Finds the entries of a user's target file that are allowed, but cannot do what they say.
//!
//! An `[[op]]` often lists ops with different numbers of sources, so a list of sources is a mistake only where it
//! suits none of them.

use super::data::{Form, Slots};
use super::description::op_typings;
use super::entry::{Entry, Instructions};
use super::file::{Fault, File};
use super::{Named, Space, op_named};
use crate::ir::{Kind, Scalar};
use crate::rules::{RuleSet, built_in, nearest};
use crate::support::error::Error;
use std::ops::Range;
use toml::de::DeValue;

/// Each warning quotes its file, so there is a limit on how many are kept.
const MAX_WARNINGS: usize = 50;

#[derive(Debug)]
pub struct Warnings {
    /// The impossible entries.
    pub entries: Vec<Error>,
    /// Each feature that no built-in rule and none of the target's own asks for, and the warning about it.
    pub features: Vec<(String, Error)>,
    /// A message without a cause at the target's name, for what concerns the whole file.
    pub heading: Error,
}

/// One way to use an instruction: the types of its sources and of its result.
type Typing = (Vec<Scalar>, Scalar);

struct Linter<'a> {
    file: &'a File,
    /// The merged files, which know the place of each value.
    written: &'a DeValue<'a>,
    table: &'a Instructions,
    faults: Vec<Fault>,
}

pub(super) fn run<'a>(
    file: &'a File,
    written: &'a DeValue<'a>,
    table: &'a Instructions,
    rules: &[(String, String)],
    locate: &dyn Fn(Fault) -> Error,
) -> Warnings {
    let mut linter = Linter { file, written, table, faults: Vec::new() };
    file.immediates.iter().for_each(|(name, form)| linter.form(name, form));
    file.op.iter().enumerate().for_each(|(number, entry)| linter.entry(number, entry));
    Space::ALL.iter().for_each(|&space| linter.memory(space));
    linter.limits();
    let features = linter.features(rules).into_iter().map(|(name, fault)| (name, locate(fault))).collect();
    linter.faults.sort_by_key(|fault| fault.0.start);
    let entries = linter.faults.into_iter().take(MAX_WARNINGS).map(locate).collect();
    Warnings { entries, features, heading: locate(Fault(file.name.span(), String::new())) }
}

/// Whether the text of a rule file has this word. It may stand in a `:for`, far from any `has`.
pub fn mentions(rules: &str, word: &str) -> bool {
    let code = rules.lines().filter_map(|line| line.split(';').next());
    code.flat_map(|line| line.split(|letter: char| letter.is_whitespace() || "()".contains(letter)))
        .any(|it| it == word)
}

fn may_hold(form: &Form, ty: Scalar) -> bool {
    let has_floats = !form.floats.is_empty() || form.high_bits > 0 || form.halves;
    ty.bits <= form.bits || if ty.is_float() { has_floats } else { form.integers.is_some() }
}

impl Linter<'_> {
    /// The place of the value at `path`, or else of the last table on the way to it.
    fn place(&self, path: &[&str]) -> Range<usize> {
        let (mut value, mut span) = (self.written, 0..0);
        for key in path {
            let next =
                if value.is_array() { key.parse::<usize>().ok().and_then(|at| value.get(at)) } else { value.get(*key) };
            let Some(next) = next else { break };
            (value, span) = (next.get_ref(), next.span());
        }
        span
    }

    fn warn_if(&mut self, is_wrong: bool, path: &[&str], cause: &str) {
        if is_wrong {
            self.faults.push(Fault(self.place(path), cause.into()));
        }
    }

    fn features(&self, rules: &[(String, String)]) -> Vec<(String, Fault)> {
        let built_in = RuleSet::new(built_in::all());
        let asked = built_in.ids().flat_map(|id| built_in.source(id).split("(has ").skip(1));
        let known: Vec<&str> = asked.filter_map(|rest| rest.split(')').next()).collect();
        let is_unknown = |(_, name): &(usize, &String)| {
            !known.contains(&name.as_str()) && !rules.iter().any(|(_, text)| mentions(text, name))
        };
        let fault = |(number, name): (usize, &String)| {
            let help = nearest(name, known.iter().copied())
                .map_or("remove it, or ask for it in a rule's `:target`".into(), |near| {
                    format!("did you mean `{near}`?")
                });
            let cause = format!("unknown feature `{}`: no rule asks for it; {help}", name.escape_debug());
            (name.clone(), Fault(self.place(&["features", &number.to_string()]), cause))
        };
        self.file.features.iter().enumerate().filter(is_unknown).take(MAX_WARNINGS).map(fault).collect()
    }

    fn form(&mut self, name: &str, form: &Form) {
        let at = |field| ["immediates", name, field];
        let is_reversed = form.integers.is_some_and(|[least, greatest]| least > greatest);
        self.warn_if(is_reversed, &at("integers"), "no integer is in this range; give the least first");
        self.warn_if(form.bits > 64, &at("bits"), "no type has more than 64 bits");
        self.warn_if(form.high_bits > 64, &at("high_bits"), "no float has more than 64 bits");
        let is_empty = ![Scalar::int(8), Scalar::float(16)].into_iter().any(|ty| may_hold(form, ty));
        let help = "give it `bits` of 8 or more, `integers`, `floats`, `high_bits` or `halves`";
        let cause = format!("the form `{}` holds no number; {help}", name.escape_debug());
        self.warn_if(is_empty, &["immediates", name], &cause);
    }

    fn typings(&self, name: &str, widths: &[u8]) -> Vec<Typing> {
        match (self.table.find(name), op_named(name)) {
            (Some((_, it)), _) => vec![(it.sources.iter().map(|&(_, ty)| ty).collect(), it.result)],
            (None, op) => {
                let is_wanted = |(sources, result): &Typing| widths.contains(&sources[0].bits.max(result.bits));
                op.into_iter().flat_map(op_typings).filter(is_wanted).collect()
            }
        }
    }

    fn entry(&mut self, number: usize, entry: &Entry) {
        let number = number.to_string();
        let at = |field| ["op", &number, field];
        if self.faults.len() >= MAX_WARNINGS {
            return;
        }
        self.warn_if(entry.names.is_empty(), &at("names"), "the entry names no op; remove it");
        self.warn_if(entry.widths().is_empty(), &at("bits"), "the entry has no width; remove `bits` for 32");
        let mut names: Vec<&str> = entry.names.iter().map(|name| name.get_ref().as_str()).collect();
        names.sort_unstable();
        names.dedup();
        if names.is_empty() || entry.widths().is_empty() {
            return;
        }
        if entry.absent {
            return self.removal(&number);
        }
        let mut all = Vec::new();
        for name in &names {
            let typings = self.typings(name, entry.widths());
            let has_float = typings.iter().any(|(_, result)| result.is_float());
            let is_compare = typings.iter().any(|(sources, result)| *result == Scalar::BOOL && sources[0] != *result);
            let can_swap = typings.iter().any(|(sources, _)| sources.get(1) == Some(&sources[0]));
            if typings.is_empty() {
                self.warn_if(true, &at("bits"), &format!("`{name}` does not exist at such a width; change `bits`"));
                continue;
            }
            for (field, is_wrong, reason) in [
                ("saturate", entry.saturate == Some(true) && !has_float, "does not give a float"),
                ("scale", entry.scale.is_some_and(|scale| scale != [0, 0]) && !has_float, "does not give a float"),
                ("combine", entry.combine == Some(true) && !is_compare, "is not a compare"),
                ("reversible", entry.reversible == Some(true) && !can_swap, "has no two like sources to swap"),
                ("bits", entry.bits.is_some() && self.table.find(name).is_some(), "has the types of its declaration"),
            ] {
                self.warn_if(
                    is_wrong,
                    &at(field),
                    &format!("`{name}` {reason}, so `{field}` has no effect; remove it"),
                );
            }
            all.extend(typings);
        }
        let is_reversed = entry.scale.is_some_and(|[least, greatest]| least > greatest);
        self.warn_if(is_reversed, &at("scale"), "no power is in this range; give the least first");
        let subject = if let [name] = names[..] { format!("`{name}`") } else { "these ops".into() };
        if !all.is_empty() {
            self.sources(&number, entry, &subject, &all);
        }
    }

    fn removal(&mut self, number: &str) {
        let entry = self.written.get("op").and_then(|all| all.get_ref().get(number.parse::<usize>().ok()?));
        let keys = entry.and_then(|entry| entry.get_ref().as_table()).into_iter().flat_map(|table| table.keys());
        for key in keys.map(|key| &**key.get_ref()) {
            let cause = format!("the entry removes its ops, so `{key}` has no effect; remove it or `absent`");
            self.warn_if(!matches!(key, "names" | "bits" | "absent"), &["op", number, key], &cause);
        }
    }

    /// Checks the lists of sources against the ways in which any of the entry's ops can be used.
    fn sources(&mut self, number: &str, entry: &Entry, subject: &str, typings: &[Typing]) {
        let forms = &self.file.immediates;
        let mut check = |field: &str, slots: Option<Slots>, suits: &dyn Fn(Scalar) -> bool, what: &str| {
            let types = |slot: usize| typings.iter().filter_map(move |(sources, _)| sources.get(slot).copied());
            let is_wrong = |&slot: &usize| slots.is_some_and(|slots| slots.contains(slot)) && !types(slot).any(suits);
            let Some(slot) = (0..4).find(is_wrong) else { return };
            let cause = match types(slot).next() {
                None => format!("there is no source {slot} of {subject}; sources are numbered from 0"),
                Some(_) => format!("source {slot} of {subject} has a type that {what}; remove it from the list"),
            };
            self.warn_if(true, &["op", number, field], &cause);
        };
        check("neg", entry.neg, &|ty| ty.kind != Kind::Bool, "cannot be negated");
        check("abs", entry.abs, &|ty| ty.kind != Kind::Bool, "has no absolute value");
        check("not", entry.not, &|ty| !ty.is_float(), "takes no `not`");
        check("constant", entry.constant, &|_| true, "");
        check("input", entry.input, &|_| true, "");
        check("indexed", entry.indexed, &|_| true, "");
        check("offset_needed", entry.offset_needed, &|_| true, "");
        for (name, &slots) in entry.immediate.iter().flatten() {
            let (form, what) = (&forms[name.get_ref()], format!("the form `{}` cannot hold", name.get_ref()));
            check("immediate", Some(slots), &|ty| may_hold(form, ty), &what);
        }
    }

    fn memory(&mut self, space: Space) {
        let Some(memory) = self.file.memory.get(&space) else { return };
        let at = |field| ["memory", space.name(), field];
        let is_odd = memory.line != 0 && !memory.line.is_power_of_two();
        self.warn_if(is_odd, &at("line"), "a line is aligned, so give a power of two");
        let is_too_wide = memory.line != 0 && memory.widths.iter().any(|width| width.size > memory.line);
        self.warn_if(is_too_wide && !is_odd, &at("widths"), "an access wider than `line` is never made; remove it");
        self.warn_if(memory.narrow_components == 0, &at("narrow_components"), "any access has a component; give 1");
        let cause = "nothing is stored to this memory; remove `stores_constants`";
        self.warn_if(memory.stores_constants && space.is_read_only(), &at("stores_constants"), cause);
    }

    fn limits(&mut self) {
        let File { predication, promotion, uniform_price, .. } = self.file;
        let is_dearer = uniform_price.is_some_and(|price| price.0 > 1.0);
        self.warn_if(is_dearer, &["uniform_price"], "this is a fraction, and counts as 1; give at most 1");
        let cause = "a register must hold a 64-bit constant, or nothing is promoted; give at least 8";
        self.warn_if((1..8).contains(&promotion.register_bytes), &["promotion", "register_bytes"], cause);
        let is_float = |named: &Named| matches!(*named, Named::Op(op) if op_typings(op).iter().any(|(sources, _)| sources.contains(&Scalar::F32)));
        let cause = "only ops on 32-bit floats issue alongside others; remove the rest";
        self.warn_if(!promotion.co_issue.iter().all(is_float), &["promotion", "co_issue"], cause);
        let cause = "no instruction can be predicated anyway; remove this, or set `guards`";
        self.warn_if(!predication.unguarded.is_empty() && !predication.guards, &["predication", "unguarded"], cause);
    }
}
