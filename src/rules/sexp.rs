//! S-expressions with their spans in the rule file.

use super::diagnostic::{Diagnostic, Span};

#[derive(Clone, Debug)]
enum Item<'a> {
    Atom(&'a str),
    List(Vec<Sexp<'a>>),
}

#[derive(Clone, Debug)]
pub struct Sexp<'a> {
    item: Item<'a>,
    span: Span,
}

impl<'a> Sexp<'a> {
    /// Builds the tree of one top-level form. The lexer has checked that its parentheses balance.
    pub fn parse(tokens: impl IntoIterator<Item = (&'a str, Span)>) -> Result<Sexp<'a>, Diagnostic> {
        // The start and the items of each list that is still open, the innermost last.
        let mut open: Vec<(usize, Vec<Sexp>)> = Vec::new();
        for (text, span) in tokens {
            let sexp = match text {
                "(" => {
                    open.push((span.start, Vec::new()));
                    continue;
                }
                ")" => {
                    let (start, items) = open.pop().expect("the parentheses balance");
                    Sexp { item: Item::List(items), span: start..span.end }
                }
                _ => Sexp::from_atom(text, span)?,
            };
            match open.last_mut() {
                Some((_, items)) => items.push(sexp),
                None => return Ok(sexp),
            }
        }
        unreachable!("the parentheses balance")
    }

    fn from_atom(text: &'a str, span: Span) -> Result<Sexp<'a>, Diagnostic> {
        match text.chars().find(|&letter| !letter.is_ascii_graphic() || matches!(letter, '"' | '\\')) {
            Some(odd) => Err(Diagnostic::new(span, format!("unexpected character `{}`", odd.escape_debug()))
                .help("outside comments, rules are written in ASCII and without quotes")),
            None => Ok(Sexp { item: Item::Atom(text), span }),
        }
    }

    pub fn atom(&self) -> Option<&'a str> {
        match self.item {
            Item::Atom(text) => Some(text),
            Item::List(_) => None,
        }
    }

    pub fn list(&self) -> Option<&[Sexp<'a>]> {
        match &self.item {
            Item::Atom(_) => None,
            Item::List(items) => Some(items),
        }
    }

    /// Splits `(head args…)` into its head and its arguments.
    pub fn call(&self) -> Option<(&'a str, &[Sexp<'a>])> {
        let (head, rest) = self.list()?.split_first()?;
        Some((head.atom()?, rest))
    }

    /// The span of the first item of a list.
    pub fn head_span(&self) -> Span {
        self.list().and_then(<[Sexp]>::first).unwrap_or(self).span.clone()
    }

    /// An error that points at this expression.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.span.clone(), message)
    }
}
