//! The instructions that a target file declares: an `[[op]]` with `sources` and a `meaning`.

use super::entry::{Entry, Instructions};
use super::file::Fault;
use super::{Class, Description, op_named};
use crate::ir::Scalar;
use crate::ir::literal::parse_shape;
use crate::rules::RuleFile;
use crate::rules::syntax::Declaration;
use crate::support::error::Error;
use std::ops::Range;
use std::sync::Arc;
use toml::Spanned;

/// The most instructions that a target may declare.
const MAX_DECLARED: usize = 256;

/// The words that mean something else where a rule or a listing has the name of an op.
const RESERVED: &str = "as is let has not and or rule type same exists nnan ninf nsz recip contract reassoc approx \
    ld st merge quit kernel fgt fge fugt fuge sgt sge ugt uge";

/// The rules that come with a declaration.
#[derive(Debug)]
pub struct Meaning {
    /// One rule, from the instruction to its meaning.
    pub definition: Arc<RuleFile>,
    /// The rules from the meaning to the instruction. `None` if the meaning cannot be a left side.
    pub selection: Option<Arc<RuleFile>>,
}

/// The instruction that `entry` declares, if any. `table` has those of the entries before it.
pub(super) fn declaration(entry: &Entry, table: &Instructions) -> Result<Option<Declaration>, Fault> {
    let (sources, meaning) = match (&entry.sources, &entry.meaning, &entry.result) {
        (None, None, None) => return Ok(None),
        (Some(sources), Some(meaning), _) => (sources, meaning),
        (sources, meaning, result) => {
            let given = sources.as_ref().map(Spanned::span).or(meaning.as_ref().or(result.as_ref()).map(Spanned::span));
            return Err(Fault(given.unwrap_or(0..0), "a declaration needs both `sources` and a `meaning`".into()));
        }
    };
    let [name] = &entry.names[..] else {
        return Err(Fault(meaning.span(), "an entry with a `meaning` declares one instruction: give one name".into()));
    };
    check_name(name.get_ref(), table).map_err(|cause| Fault(name.span(), cause))?;
    if !(1..=4).contains(&sources.get_ref().len()) {
        return Err(Fault(sources.span(), "an instruction has 1 to 4 sources".into()));
    }
    let mut typed: Vec<(String, Scalar)> = Vec::new();
    for text in sources.get_ref() {
        let fault = |cause: &str| Fault(text.span(), cause.into());
        let (name, ty) =
            source(text.get_ref()).ok_or_else(|| fault("expected a name and a type, as in \"?a: f32\""))?;
        if typed.iter().any(|(known, _)| known == name) {
            return Err(fault("another source has this name"));
        }
        typed.push((name.to_owned(), scalar(ty, text.span())?));
    }
    let result = entry.result.as_ref().map_or(Ok(typed[0].1), |ty| scalar(ty.get_ref(), ty.span()))?;
    Ok(Some(Declaration { name: name.get_ref().clone(), sources: typed, result, meaning: meaning.get_ref().clone() }))
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn check_name(name: &str, table: &Instructions) -> Result<(), String> {
    let is_listed = op_named(name).is_some_and(|op| table.rows[op as usize].iter().any(Option::is_some));
    if !is_word(name) {
        Err("the name of an instruction is a letter, and then letters, digits and `_`".into())
    } else if is_listed || table.find(name).is_some() {
        Err(format!("the GPU already has an instruction `{name}`; choose another name"))
    } else if RESERVED.split(' ').chain(Class::ALL.iter().map(|class| class.name())).any(|word| word == name) {
        Err(format!("`{name}` has another meaning in rules or in listings; choose another name"))
    } else if table.declared.len() == MAX_DECLARED {
        Err(format!("a target may declare at most {MAX_DECLARED} instructions"))
    } else {
        Ok(())
    }
}

/// The name and the type in `?a: f32`.
fn source(text: &str) -> Option<(&str, &str)> {
    let (name, ty) = text.split_once(':')?;
    name.trim().strip_prefix('?').is_some_and(is_word).then_some((name.trim(), ty))
}

fn scalar(text: &str, span: Range<usize>) -> Result<Scalar, Fault> {
    let shape = parse_shape(text.trim()).map(|(shape, _)| shape).filter(|shape| shape.is_scalar());
    let cause = "expected the type of one register: `bool`, `i8` to `i64`, or `f16` to `f64`";
    shape.map(|shape| shape.scalar).ok_or_else(|| Fault(span, cause.into()))
}

impl Meaning {
    /// Compiles the meaning of declaration `number`. It stands at `span`, on `line` of `file`, and `written` is the
    /// text there.
    pub(super) fn new(
        table: &Instructions,
        number: usize,
        (file, line): (&str, usize),
        (span, written): (Range<usize>, &str),
    ) -> Result<Meaning, Fault> {
        let declaration = &table.declared[number];
        let definition = declaration.definition(&table.declared).map_err(|error| {
            // Escapes in the string keep a place in it from being found in the file.
            let start = written.find(&declaration.meaning).map(|at| span.start + at);
            let span = start.map_or(span, |start| start + error.span.start..start + error.span.end);
            Fault(span, [error.message].into_iter().chain(error.help).collect::<Vec<_>>().join("; "))
        })?;
        let compile =
            |rules: &str| RuleFile::with_instructions(file, &("\n".repeat(line - 1) + rules), &table.declared).ok();
        let selection = declaration.pattern().and_then(|pattern| {
            let (name, call) = (&declaration.name, declaration.call());
            let select = format!("(rule meaning-of-{name} {pattern} => {call})");
            let root = compile(&select)?.compiled(0).0.left.root()?;
            // An op that the GPU lacks may be expanded before selection can see it.
            let bits = declaration.result.bits.max(declaration.sources[0].1.bits);
            let is_lacking = table.rows[root as usize][super::description::width_index(bits)].is_none();
            let lower = format!(" (rule lower-to-{name} {pattern} => {call} :lowers)");
            compile(&(select + if is_lacking { &lower } else { "" }))
        });
        Ok(Meaning { definition, selection })
    }
}

impl Description {
    /// The target's own rules, in the order in which they are tried: those of its files, before those of the files
    /// that it inherits, before those that its declarations bring.
    pub fn rule_files(&self) -> Result<Vec<Arc<RuleFile>>, Error> {
        let written =
            self.rules.iter().rev().map(|(name, text)| RuleFile::with_instructions(name, text, &self.declared));
        written.chain(self.meanings.iter().filter_map(|meaning| meaning.selection.clone().map(Ok))).collect()
    }
}
