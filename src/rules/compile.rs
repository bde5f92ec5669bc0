//! The rule compiler: from the text of a rule file to [`Tables`].
//!
//! `build.rs` runs it on the built-in rules, and the library runs it on a user's. Each form goes through the lexer, is
//! expanded if it is a `:for` family, and is then parsed, type-checked and encoded.

use super::diagnostic::{Diagnostic, Span};
use super::family::Family;
use super::lexer::{Lexer, Token};
use super::outline::{Outline, Wants};
use super::sexp::Sexp;
use super::syntax::{Declaration, Rule};
use super::{encoding, parse, typing};
use std::borrow::Cow;
use std::ops::Range;

/// The newest version of the file format that can be read.
const VERSION: u32 = 1;

/// `<=>` makes a second rule, whose name has this at its end.
pub const REVERSE: &str = "-reverse";

const ONE_WAY_OPTIONS: [&str; 3] = [":simplifies", ":refines", ":lowers"];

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
    pub wants: Wants,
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

    /// Compiles one member of a family that starts on `line`. With `<=>` it is two rules.
    fn add_member(
        &mut self,
        family: &Family,
        member: usize,
        line: u32,
        declared: &[Declaration],
    ) -> Result<(), Diagnostic> {
        let (name, name_span) = (family.name(member), family.name_span());
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if name.is_empty() || !name.chars().all(is_allowed) {
            let help = "a name has letters, digits, `-`, `_` and `.`, as in `add-zero`";
            return Err(Diagnostic::new(name_span, "expected the rule's name").help(help));
        }
        let mut tokens = family.tokens(member);
        let arrow = end_of_term(&tokens, 3);
        if tokens.get(arrow).is_none_or(|token| token.0 != "<=>") {
            return self.add(name, &tokens, line, declared);
        }
        if let Some((option, span)) = tokens.iter().find(|token| ONE_WAY_OPTIONS.contains(&token.0)) {
            let error = Diagnostic::new(span.clone(), format!("a rule with `{option}` works in one direction"));
            return Err(error.help("write `=>`, or leave the option out"));
        }
        tokens[arrow].0 = "=>";
        self.add(name.clone(), &tokens, line, declared)?;
        let end = end_of_term(&tokens, arrow + 1);
        let parts = [0..3, arrow + 1..end, arrow..arrow + 1, 3..arrow, end..tokens.len()];
        self.add(name + REVERSE, &parts.map(|part| &tokens[part]).concat(), line, declared).map_err(|error| {
            error.help("with `<=>`, each side must also be able to take the other's place; write two rules with `=>`")
        })
    }

    fn add(
        &mut self,
        name: String,
        tokens: &[(&str, Span)],
        line: u32,
        declared: &[Declaration],
    ) -> Result<(), Diagnostic> {
        let sexp = Sexp::parse(tokens.iter().cloned())?;
        let rule = parse::rule(&sexp, name, declared)?;
        typing::check(&rule, &sexp)?;

        let (outline, wants) = (Outline::of(&rule), Wants::of(&rule));
        let name_span = tokens[2].1.start as u32..tokens[2].1.end as u32;
        let (source, code) = (self.sources.len(), self.code.len());
        self.entries.to_mut().push(Entry { outline, wants, line, name_span, source, code });
        encoding::encode(&rule, self.code.to_mut());
        let sources = self.sources.to_mut();
        sources.extend(["(rule ", &rule.name]);
        for &(text, _) in &tokens[3..] {
            let gap = if text == ")" || sources.ends_with('(') { "" } else { " " };
            sources.extend([gap, text]);
        }
        sources.push('\n');
        Ok(())
    }
}

/// The index of the token after the atom or list that starts at `start`.
fn end_of_term(tokens: &[(&str, Span)], start: usize) -> usize {
    let mut depth = 0;
    let is_last = |&(text, _): &(&str, Span)| {
        depth += i32::from(text == "(") - i32::from(text == ")");
        depth <= 0
    };
    tokens.iter().skip(start).position(is_last).map_or(tokens.len(), |last| start + last + 1)
}

/// Compiles a rule file that may use the `declared` instructions. It stops at the first mistake.
pub fn compile(text: &str, declared: &[Declaration]) -> Result<Tables, Diagnostic> {
    // A placeholder may start with `[` in a file that has no vector literals.
    compile_forms(text, Lexer::new(text), declared).or_else(|error| match text.contains('[') {
        true => compile_forms(text, Lexer::new(text).without_vectors(), declared).map_err(|_| error),
        false => Err(error),
    })
}

fn compile_forms(text: &str, mut lexer: Lexer, declared: &[Declaration]) -> Result<Tables, Diagnostic> {
    let (mut tables, mut line, mut line_counted_to) = (Tables::default(), 1, 0);
    while let Some(tokens) = lexer.next_form()? {
        match tokens[1].text {
            "rule" => {
                line += text[line_counted_to..tokens[0].start].matches('\n').count() as u32;
                line_counted_to = tokens[0].start;
                let family = Family::new(&tokens)?;
                (0..family.members()).try_for_each(|member| tables.add_member(&family, member, line, declared))?;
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
