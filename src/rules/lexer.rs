//! Splits the text of a rule file into the tokens of each top-level form.
//!
//! A vector literal is short for a `construct`, so `[1, 2]` gives the tokens of `(construct 1 2)`.

use super::diagnostic::{Diagnostic, Span};

/// How deep the parentheses of a rule may nest.
const MAX_NESTING: usize = 32;
/// How many tokens a rule may have.
const MAX_TOKENS: usize = 2048;

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    end: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Span {
        self.start..self.end
    }
}

/// Reads the top-level forms of a text, one after another.
pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
    has_vectors: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Lexer<'a> {
        Lexer { text, at: 0, has_vectors: true }
    }

    /// Makes `[` an ordinary letter.
    pub fn without_vectors(self) -> Lexer<'a> {
        Lexer { has_vectors: false, ..self }
    }

    /// Inside a vector literal, `]` is a token and a comma is a space.
    fn token(&mut self, in_vector: bool) -> Option<Token<'a>> {
        let bytes = self.text.as_bytes();
        let is_space = |byte: u8| byte <= b' ' || in_vector && byte == b',';
        let start = loop {
            match *bytes.get(self.at)? {
                b';' => self.at += self.text[self.at..].find(['\n', '\r']).unwrap_or(bytes.len() - self.at),
                byte if is_space(byte) => self.at += 1,
                _ => break self.at,
            }
        };
        let ends = |&byte: &u8| is_space(byte) || matches!(byte, b'(' | b')' | b';') || in_vector && byte == b']';
        self.at += match bytes[start] {
            b'[' if self.has_vectors => 1,
            _ => bytes[start..].iter().position(ends).unwrap_or(bytes.len() - start).max(1),
        };
        Some(Token { text: &self.text[start..self.at], start, end: self.at })
    }

    /// The tokens of the next form, whose parentheses balance. `None` at the end of the text.
    pub fn next_form(&mut self) -> Result<Option<Vec<Token<'a>>>, Diagnostic> {
        let (mut tokens, mut open) = (Vec::<Token>::new(), Vec::<Token>::new());
        while let Some(mut token) = self.token(open.iter().any(|token| token.text == "[")) {
            let innermost = open.last().copied();
            match (token.text, innermost.map(|token| token.text)) {
                (")", None) => return Err(Diagnostic::new(token.span(), "this `)` closes nothing").help("remove it")),
                (text, None) if text != "(" => {
                    let error = Diagnostic::new(token.span(), format!("expected `(rule …)`, found `{text}`"));
                    return Err(error.help("a comment starts with `;`"));
                }
                ("(" | "[", _) if open.len() == MAX_NESTING => {
                    return Err(Diagnostic::new(token.span(), format!("a rule may nest only {MAX_NESTING} deep")));
                }
                ("(", _) => open.push(token),
                ("[", _) if self.has_vectors => {
                    open.push(token);
                    tokens.push(Token { text: "(", ..token });
                    token.text = "construct";
                }
                (")", Some("(")) | ("]", Some("[")) => {
                    open.pop();
                    token.text = ")";
                }
                (")", _) => {
                    let error = Diagnostic::new(innermost.unwrap_or(token).span(), "this `[` is never closed");
                    return Err(error.help("add a `]` after the vector's lanes"));
                }
                // The next rule has begun, so the one before it lacks a `)`.
                ("rule", _) if open.len() > 1 && tokens[tokens.len() - 1].text == "(" => break,
                _ => {}
            }
            if tokens.len() >= MAX_TOKENS {
                return Err(Diagnostic::new(tokens[0].span(), format!("a rule may have only {MAX_TOKENS} tokens")));
            }
            tokens.push(token);
            if open.is_empty() {
                return Ok(Some(tokens));
            }
        }
        match tokens.first() {
            Some(open) => {
                Err(Diagnostic::new(open.span(), "this `(` is never closed").help("add a `)` after the rule"))
            }
            None => Ok(None),
        }
    }
}
