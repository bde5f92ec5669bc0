//! From the text of a rule file to the tokens of each top-level form. The build script uses this too.

use std::ops::Range;

/// How deep the parentheses of a rule may nest.
pub const MAX_NESTING: usize = 32;
/// How many tokens a rule may have.
pub const MAX_TOKENS: usize = 2048;

pub type Span = Range<usize>;

/// A mistake in a rule file.
#[derive(Clone, Debug)]
pub struct Fault {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Fault {
    pub fn new(span: Span, message: impl Into<String>) -> Fault {
        Fault { span, message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Fault {
        Fault { help: Some(help.into()), ..self }
    }
}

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
