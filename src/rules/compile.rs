//! The rule compiler: from the text of a rule file to [`Tables`].
//!
//! `build.rs` runs it on the built-in rules, and the library runs it on a user's. Each form goes through the lexer, is
//! expanded if it is a `:for` family, and is then parsed, type-checked and encoded.

use super::diagnostic::Diagnostic;
use super::family::Family;
use super::lexer::{Lexer, Token};
use super::outline::Outline;
use super::sexp::Sexp;
use super::syntax::Rule;
use super::{encoding, parse, typing};
use std::borrow::Cow;
use std::ops::Range;

/// The newest version of the file format that can be read.
const VERSION: u32 = 1;

/// The compiled rules of one file. Entries refer to the other two tables by offset, and hold no pointers.
#[derive(Debug, Default)]
pub struct Tables {
    pub entries: Cow<'static, [Entry]>,
    /// The text of each rule on one line, with `:for` expanded.
    pub sources: Cow<'static, str>,
    /// Each rule in its binary [`encoding`].
    pub code: Cow<'static, [u8]>,
}

/// What is known of a rule without decoding it. `build.rs` prints this with `Debug` and compiles the result as Rust.
#[derive(Clone, Debug)]
pub struct Entry {
    pub outline: Outline,
    /// The line of the file on which the rule starts, counting from 1.
    pub line: u32,
    /// The bytes of the file that hold the rule's name.
    pub name_span: Range<u32>,
    /// Where the rule starts in [`Tables::sources`].
    pub source: usize,
    /// Where the rule starts in [`Tables::code`].
    pub code: usize,
}

impl Tables {
    /// The rule on one line, as it could be written in a file.
    pub fn source(&self, entry: &Entry) -> &str {
        self.sources[entry.source..].lines().next().expect("each rule has a line")
    }

    pub fn name(&self, entry: &Entry) -> &str {
        self.sources[entry.source..].split(' ').nth(1).expect("the name follows `(rule`")
    }

    pub fn decode(&self, entry: &Entry) -> Rule {
        encoding::decode(&self.code[entry.code..])
    }

    /// Compiles one member of a family that starts on `line`.
    fn add(&mut self, family: &Family, member: usize, line: u32) -> Result<(), Diagnostic> {
        let (name, name_span) = (family.name(member), family.name_span());
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if name.is_empty() || !name.chars().all(is_allowed) {
            let help = "a name has letters, digits, `-`, `_` and `.`, as in `add-zero`";
            return Err(Diagnostic::new(name_span, "expected the rule's name").help(help));
        }
        let sexp = Sexp::parse(family.tokens(member))?;
        let rule = parse::rule(&sexp, name)?;
        typing::check(&rule, &sexp)?;

        let (outline, name_span) = (Outline::of(&rule), name_span.start as u32..name_span.end as u32);
        let (source, code) = (self.sources.len(), self.code.len());
        self.entries.to_mut().push(Entry { outline, line, name_span, source, code });
        encoding::encode(&rule, self.code.to_mut());
        let sources = self.sources.to_mut();
        sources.extend(["(rule ", &rule.name]);
        for (text, _) in family.tokens(member).skip(3) {
            let gap = if text == ")" || sources.ends_with('(') { "" } else { " " };
            sources.extend([gap, text]);
        }
        sources.push('\n');
        Ok(())
    }
}

/// Compiles a rule file. It stops at the first mistake.
pub fn compile(text: &str) -> Result<Tables, Diagnostic> {
    let (mut lexer, mut tables) = (Lexer::new(text), Tables::default());
    let (mut line, mut line_counted_to) = (1, 0);
    while let Some(tokens) = lexer.next_form()? {
        match tokens[1].text {
            "rule" => {
                line += text[line_counted_to..tokens[0].start].matches('\n').count() as u32;
                line_counted_to = tokens[0].start;
                let family = Family::new(&tokens)?;
                (0..family.members()).try_for_each(|member| tables.add(&family, member, line))?;
            }
            "version" => check_version(&tokens, tables.entries.is_empty())?,
            other => {
                let error = Diagnostic::new(tokens[1].span(), format!("expected `rule`, found `{other}`"));
                return Err(error.suggest(other, ["rule", "version"], "a file holds `(rule …)` forms"));
            }
        }
    }
    Ok(tables)
}

fn check_version(tokens: &[Token], is_first: bool) -> Result<(), Diagnostic> {
    let error = |message: String| Diagnostic::new(tokens[2].span(), message);
    match tokens[2].text.parse::<u32>() {
        _ if !is_first => Err(error("the version comes before the rules".to_owned())),
        Ok(1..=VERSION) if tokens.len() == 4 => Ok(()),
        Ok(version) if version > VERSION => {
            let message = format!("this is format {version}, and this eggshade reads up to {VERSION}");
            Err(error(message).help("use a newer eggshade"))
        }
        _ => Err(error(format!("expected `(version {VERSION})`"))),
    }
}
