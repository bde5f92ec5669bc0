//! Splits the text of a rule file into the tokens of each top-level form.

use super::diagnostic::{Diagnostic, Span};

/// How deep the parentheses of a rule may nest.
const MAX_NESTING: usize = 32;
/// How many tokens a rule may have.
const MAX_TOKENS: usize = 2048;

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
pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Lexer<'a> {
        Lexer { text, at: 0 }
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

    /// The tokens of the next form, whose parentheses balance. `None` at the end of the text.
    pub fn next_form(&mut self) -> Result<Option<Vec<Token<'a>>>, Diagnostic> {
        let (mut tokens, mut depth) = (Vec::<Token>::new(), 0);
        while let Some(token) = self.token() {
            match token.text {
                "(" if depth == MAX_NESTING => {
                    return Err(Diagnostic::new(token.span(), format!("a rule may nest only {MAX_NESTING} deep")));
                }
                "(" => depth += 1,
                ")" if depth == 0 => {
                    return Err(Diagnostic::new(token.span(), "this `)` closes nothing").help("remove it"));
                }
                ")" => depth -= 1,
                text if depth == 0 => {
                    let error = Diagnostic::new(token.span(), format!("expected `(rule …)`, found `{text}`"));
                    return Err(error.help("a comment starts with `;`"));
                }
                // The next rule has begun, so the one before it lacks a `)`.
                "rule" if depth > 1 && tokens[tokens.len() - 1].text == "(" => break,
                _ => {}
            }
            if tokens.len() == MAX_TOKENS {
                return Err(Diagnostic::new(tokens[0].span(), format!("a rule may have only {MAX_TOKENS} tokens")));
            }
            tokens.push(token);
            if depth == 0 {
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
