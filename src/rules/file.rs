//! A compiled rule file. Each rule is decoded when it is first needed, since few of them can match any one shader.

use super::compile::{Tables, compile};
use super::diagnostic::Diagnostic;
use super::family::Family;
use super::lexer::Lexer;
use super::program::Program;
use super::syntax::{Declaration, Rule};
use crate::support::error::Error;
use crate::support::hash::HashSet;
use crate::support::text::without_bom;
use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::{Arc, OnceLock};

/// The size limit of a rule file.
const MAX_BYTES: usize = 4 << 20;
/// A file gets at most this many warnings.
const MAX_WARNINGS: usize = 100;

#[derive(Debug)]
pub struct RuleFile {
    /// The name that messages use for it.
    pub name: Cow<'static, str>,
    pub(super) tables: Tables,
    /// The text of a user's file, to quote in error messages. `None` for a built-in file.
    text: Option<String>,
    /// One for each entry of the tables.
    decoded: Vec<OnceLock<Box<(Rule, Program)>>>,
}

impl RuleFile {
    pub(super) fn new(name: Cow<'static, str>, tables: Tables, text: Option<String>) -> Arc<RuleFile> {
        let decoded = tables.entries.iter().map(|_| OnceLock::new()).collect();
        Arc::new(RuleFile { name, tables, text, decoded })
    }

    /// Compiles a user's file, and checks the syntax and types of every rule.
    pub fn checked(name: &str, text: &str) -> Result<Arc<RuleFile>, Error> {
        RuleFile::with_instructions(name, text, &[])
    }

    /// The same for a file that may use the instructions that a target declares.
    pub fn with_instructions(name: &str, text: &str, declared: &[Declaration]) -> Result<Arc<RuleFile>, Error> {
        let text = without_bom(text);
        if text.len() > MAX_BYTES {
            let cause = format!("a rule file may have only {} MiB", MAX_BYTES >> 20);
            return Err(render(Diagnostic::new(0..0, cause), name, ""));
        }
        let tables = compile(text, declared).map_err(|diagnostic| render(diagnostic, name, text))?;
        Ok(RuleFile::new(name.to_owned().into(), tables, Some(text.to_owned())))
    }

    pub fn is_built_in(&self) -> bool {
        self.text.is_none()
    }

    /// The rule at this index in the file, and its matching program.
    #[inline]
    pub fn compiled(&self, index: usize) -> &(Rule, Program) {
        self.decoded[index].get_or_init(|| {
            let rule = self.tables.decode(&self.tables.entries[index]);
            let program = Program::new(&rule);
            Box::new((rule, program))
        })
    }

    /// A warning for each `(has NAME)` in a user's file whose name is not `known`, or for the first few of them.
    pub fn unknown_features(&self, known: impl Fn() -> Vec<String>) -> Vec<String> {
        let (mut lexer, known) = (Lexer::new(self.text.as_deref().unwrap_or_default()), LazyCell::new(known));
        let (mut seen, mut warnings) = (HashSet::default(), Vec::new());
        while let Ok(Some(tokens)) = lexer.next_form() {
            let Ok(family) = Family::new(&tokens) else { continue };
            for name in (0..family.members()).flat_map(|member| family.features(member)) {
                if warnings.len() < MAX_WARNINGS && seen.insert(name.start) && !known.iter().any(|it| it == name.text) {
                    let warning =
                        Diagnostic::new(name.span(), format!("no known target has the feature `{}`", name.text));
                    let help = "correct the name, or add it to the `features` of your target file";
                    warnings.push(
                        self.error(warning.suggest(name.text, known.iter().map(String::as_str), help)).to_string(),
                    );
                }
            }
        }
        warnings
    }

    /// The error for a mistake in this file, which must be a user's.
    pub(super) fn error(&self, diagnostic: Diagnostic) -> Error {
        render(diagnostic, &self.name, self.text.as_deref().unwrap_or_default())
    }
}

fn render(diagnostic: Diagnostic, file: &str, text: &str) -> Error {
    let mut error = Error::text(Some(file), text, diagnostic.span, diagnostic.message);
    if let (Error::Text { excerpt, .. }, Some(help)) = (&mut error, diagnostic.help) {
        excerpt.extend(["\nhelp: ", &help]);
    }
    error
}
