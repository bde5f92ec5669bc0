//! From the text of a rule file to s-expressions that know their place.
//!
//! `symbolic_expressions` has no comments or spans and stops after one form, so this finds the forms, hands it each
//! as clean tokens, and pairs what comes back with where the tokens stood.

use super::diagnostic::Fault;
use std::ops::Range;
use symbolic_expressions::Sexp;

/// How deep the parentheses of a rule may nest.
pub const MAX_NESTING: usize = 32;
/// How many tokens a rule may have.
pub const MAX_TOKENS: usize = 2048;

pub type Span = Range<usize>;

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Span {
        self.start..self.start + self.text.len()
    }
}

/// Reads the top-level forms of a text, one after another.
pub struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    /// Starts at byte `at`.
    pub fn new(text: &'a str, at: usize) -> Reader<'a> {
        let mark = if at == 0 && text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Reader { text, at: at + mark }
    }

    fn token(&mut self) -> Option<Token<'a>> {
        let bytes = self.text.as_bytes();
        let start = loop {
            match *bytes.get(self.at)? {
                b';' => self.at += self.text[self.at..].find(['\n', '\r']).unwrap_or(bytes.len() - self.at),
                byte if byte <= b' ' => self.at += 1,
                _ => break self.at,
            }
        };
        let ends = |byte: &u8| *byte <= b' ' || matches!(byte, b'(' | b')' | b';');
        self.at += bytes[start..].iter().position(ends).unwrap_or(bytes.len() - start).max(1);
        Some(Token { text: &self.text[start..self.at], start })
    }

    /// Fills `tokens` with the next form, whose parentheses balance. Returns whether there was one.
    pub fn form(&mut self, tokens: &mut Vec<Token<'a>>) -> Result<bool, Fault> {
        tokens.clear();
        let mut depth = 0;
        while let Some(token) = self.token() {
            match token.text {
                "(" if depth == MAX_NESTING => {
                    return Err(Fault::new(token.span(), format!("a rule may nest only {MAX_NESTING} deep")));
                }
                "(" => depth += 1,
                ")" if depth == 0 => return Err(Fault::new(token.span(), "this `)` closes nothing").help("remove it")),
                ")" => depth -= 1,
                text if depth == 0 => {
                    let fault = Fault::new(token.span(), format!("expected `(rule …)`, found `{text}`"));
                    return Err(fault.help("a comment starts with `;`"));
                }
                "rule" if depth > 1 && tokens[tokens.len() - 1].text == "(" => break,
                _ => {}
            }
            if tokens.len() == MAX_TOKENS {
                return Err(Fault::new(tokens[0].span(), format!("a rule may have only {MAX_TOKENS} tokens")));
            }
            tokens.push(token);
            if depth == 0 {
                return Ok(true);
            }
        }
        match tokens.first() {
            Some(open) => Err(Fault::new(open.span(), "this `(` is never closed").help("add a `)` after the rule")),
            None => Ok(false),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Item {
    Atom(String),
    List(Vec<Form>),
}

#[derive(Clone, Debug)]
pub struct Form {
    pub item: Item,
    pub span: Span,
}

impl Form {
    /// Parses the tokens of one form, spelling each as `spell` says.
    pub fn parse<'a>(tokens: &[Token<'a>], spell: impl Fn(&'a str) -> &'a str) -> Result<Form, Fault> {
        let mut clean = String::with_capacity(tokens.len() * 6);
        for token in tokens {
            let text = spell(token.text);
            if let Some(odd) = text.chars().find(|&letter| !letter.is_ascii_graphic() || matches!(letter, '"' | '\\')) {
                let fault = Fault::new(token.span(), format!("unexpected character `{}`", odd.escape_debug()));
                return Err(fault.help("outside comments, rules are written in ASCII and without quotes"));
            }
            clean.extend([text, " "]);
        }
        let sexp = symbolic_expressions::parser::parse_str(&clean);
        let sexp = sexp.map_err(|error| Fault::new(tokens[0].span(), error.to_string()))?;
        Ok(locate(sexp, tokens, &mut 0))
    }

    pub fn atom(&self) -> Option<&str> {
        match &self.item {
            Item::Atom(text) => Some(text),
            Item::List(_) => None,
        }
    }

    pub fn list(&self) -> Option<&[Form]> {
        match &self.item {
            Item::Atom(_) => None,
            Item::List(items) => Some(items),
        }
    }

    /// The first item of a list, if that is an atom, and the other items.
    pub fn call(&self) -> Option<(&str, &[Form])> {
        let (head, rest) = self.list()?.split_first()?;
        Some((head.atom()?, rest))
    }

    /// The span of the first item of a list.
    pub fn head_span(&self) -> Span {
        self.list().and_then(<[Form]>::first).unwrap_or(self).span.clone()
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.span.clone(), message)
    }
}

fn locate(sexp: Sexp, tokens: &[Token], next: &mut usize) -> Form {
    let first = tokens[*next];
    *next += 1;
    let items = match sexp {
        Sexp::String(text) => return Form { item: Item::Atom(text), span: first.span() },
        Sexp::List(items) => items.into_iter().map(|item| locate(item, tokens, next)).collect(),
        Sexp::Empty => Vec::new(),
    };
    *next += 1;
    Form { item: Item::List(items), span: first.start..tokens[*next - 1].span().end }
}
