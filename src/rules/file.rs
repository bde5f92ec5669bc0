//! A rule file: its forms, its version, and its rules, each parsed when it is first wanted.

use super::family::Family;
use super::form::Form;
use super::outline::{self, Outline};
use super::program::Program;
use super::reader::{Fault, Reader, Token};
use super::sketch::Sketch;
use super::syntax::Rule;
use super::{parse, typing};
use crate::support::error::Error;
use std::borrow::Cow;
use std::sync::OnceLock;

/// The newest format that is read.
pub const VERSION: u32 = 1;
/// How many bytes a rule file may have.
pub const MAX_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct RuleFile {
    /// What messages call it.
    pub name: Cow<'static, str>,
    pub text: Cow<'static, str>,
    pub entries: Vec<Entry>,
    pub is_built_in: bool,
}

/// One rule of a file.
#[derive(Debug)]
pub struct Entry {
    /// The byte at which its form starts.
    pub start: usize,
    /// Which of the form's rules it is.
    member: usize,
    pub outline: Outline,
    rule: OnceLock<Box<(Rule, Program)>>,
}

impl RuleFile {
    /// A file that ships with eggshade. A test checks those, and the build script has outlined them.
    pub fn built_in(name: &'static str, text: &'static str) -> RuleFile {
        let entry = |&(start, member, outline)| Entry { start, member, outline, rule: OnceLock::new() };
        let entries = outline::of_built_in(name).iter().map(entry).collect();
        RuleFile { name: name.into(), text: text.into(), entries, is_built_in: true }
    }

    /// Reads a file, and checks the syntax and types of every rule.
    pub fn checked(name: &str, text: &str) -> Result<RuleFile, Error> {
        if text.len() > MAX_BYTES {
            let cause = format!("a rule file may have only {} MiB", MAX_BYTES >> 20);
            return Err(Fault::new(0..0, cause).in_file(name, ""));
        }
        let entries = entries(text).map_err(|fault| fault.in_file(name, text))?;
        Ok(RuleFile { name: name.to_owned().into(), text: text.to_owned().into(), entries, is_built_in: false })
    }

    pub fn rule<'a>(&self, entry: &'a Entry) -> &'a Rule {
        &self.compiled(entry).0
    }

    #[inline]
    pub fn compiled<'a>(&self, entry: &'a Entry) -> &'a (Rule, Program) {
        entry.rule.get_or_init(|| {
            let tokens = self.tokens(entry);
            let parsed = Family::new(&tokens).and_then(|family| member(&family, &tokens, entry.member));
            compile(parsed.expect("the built-in rules are tested").0)
        })
    }

    /// The tokens of the form that `entry` comes from.
    pub fn tokens(&self, entry: &Entry) -> Vec<Token<'_>> {
        let mut tokens = Vec::with_capacity(64);
        Reader::new(&self.text, entry.start).form(&mut tokens).expect("it was read before");
        tokens
    }

    /// The rule on one line, with its family's placeholders replaced.
    pub fn source(&self, entry: &Entry) -> String {
        let tokens = self.tokens(entry);
        let family = Family::new(&tokens).expect("it was read before");
        let mut source = format!("(rule {}", family.name(entry.member));
        for token in &family.body[3..] {
            let gap = if token.text == ")" || source.ends_with('(') { "" } else { " " };
            source.extend([gap, family.spell(entry.member, token.text)]);
        }
        source + ")"
    }

    pub fn line(&self, entry: &Entry) -> usize {
        self.text[..entry.start].matches('\n').count() + 1
    }
}

fn compile(rule: Rule) -> Box<(Rule, Program)> {
    let program = Program::new(&rule);
    Box::new((rule, program))
}

fn entries(text: &str) -> Result<Vec<Entry>, Fault> {
    let (mut reader, mut tokens, mut entries) = (Reader::new(text, 0), Vec::with_capacity(128), Vec::new());
    while reader.form(&mut tokens)? {
        match tokens[1].text {
            "rule" => {}
            "version" => {
                version(&tokens, entries.is_empty())?;
                continue;
            }
            other => {
                let fault = Fault::new(tokens[1].span(), format!("expected `rule`, found `{other}`"));
                return Err(fault.suggest(other, ["rule", "version"], "a file holds `(rule …)` forms"));
            }
        }
        let family = Family::new(&tokens)?;
        for index in 0..family.members() {
            let (parsed, form) = member(&family, &tokens, index)?;
            typing::check(&parsed, &form)?;
            let outline = Sketch::new(&family, index).as_ref().and_then(Outline::of).expect("it has been parsed");
            let rule = OnceLock::from(compile(parsed));
            entries.push(Entry { start: tokens[0].start, member: index, outline, rule });
        }
    }
    Ok(entries)
}

fn member<'a>(family: &Family<'_, 'a>, tokens: &[Token<'a>], index: usize) -> Result<(Rule, Form), Fault> {
    let closed: Vec<Token> = family.body.iter().chain(tokens.last()).copied().collect();
    let name = family.name(index);
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    if name.is_empty() || !name.chars().all(is_plain) {
        let fault = Fault::new(closed[2].span(), "expected the rule's name");
        return Err(fault.help("a name has letters, digits, `-`, `_` and `.`, as in `add-zero`"));
    }
    let form = Form::parse(&closed, |text| family.spell(index, text))?;
    Ok((parse::rule(&form, name)?, form))
}

fn version(tokens: &[Token], is_first: bool) -> Result<(), Fault> {
    let fault = |message: String| Err(Fault::new(tokens[2].span(), message));
    match tokens[2].text.parse::<u32>() {
        _ if !is_first => fault("the version comes before the rules".to_owned()),
        Ok(1..=VERSION) if tokens.len() == 4 => Ok(()),
        Ok(version) if version > VERSION => {
            fault(format!("this is format {version}, and this eggshade reads up to {VERSION}"))
                .map_err(|fault| fault.help("use a newer eggshade"))
        }
        _ => fault(format!("expected `(version {VERSION})`")),
    }
}
