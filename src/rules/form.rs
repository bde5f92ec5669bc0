//! S-expressions that know their place.
//!
//! `symbolic_expressions` has no comments or spans and stops after one form, so it is handed each form as clean
//! tokens, and what comes back is paired with where the tokens stood.

use super::reader::{Fault, Span, Token};
use symbolic_expressions::Sexp;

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
