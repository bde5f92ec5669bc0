//! Tokens, grouped into statements, and a cursor over one statement.
//!
//! A statement ends with its line, unless a round or square bracket is still open.

use super::{Fault, Parsed};
use std::fmt;

/// What follows `%`, `@` or `$`. The name is also the entity's name in SPIR-V; a bare number gives it none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub sigil: char,
    pub name: Option<String>,
    /// Tells apart the entities that have one name, or none.
    pub number: u32,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(name) = &self.name else { return write!(f, "{}{}", self.sigil, self.number) };
        write!(f, "{}{}", self.sigil, word_or_quoted(name))?;
        if self.number == 0 { Ok(()) } else { write!(f, "#{}", self.number) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Text(String),
    Label(Label),
    Mark(&'a str),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Token::Word(text) | Token::Number(text) | Token::Mark(text) => write!(f, "`{text}`"),
            Token::Text(_) => f.write_str("a string"),
            Token::Label(label) => write!(f, "`{label}`"),
            Token::End => f.write_str("the end of the line"),
        }
    }
}

fn starts_word(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_'
}

fn continues_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '.'
}

pub fn word_or_quoted(name: &str) -> String {
    if name.starts_with(starts_word) && name.chars().all(continues_word) { name.into() } else { quoted(name) }
}

pub fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        if c == '"' || c == '\\' || c.is_control() {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out + "\""
}

/// The tokens of `text` with their offsets. Every statement is followed by [`Token::End`], and none is empty.
pub fn tokenize(text: &str) -> Parsed<Vec<(Token<'_>, usize)>> {
    let mut lexer = Lexer { text, at: 0 };
    let (mut tokens, mut brackets) = (Vec::new(), Vec::new());
    loop {
        lexer.take_while(|c| matches!(c, ' ' | '\t' | '\r'));
        let start = lexer.at;
        if lexer.eat(";") {
            lexer.take_while(|c| c != '\n');
        }
        let finished = lexer.rest().is_empty();
        let token = if finished || lexer.eat("\n") { Token::End } else { lexer.token()? };
        match (&token, brackets.last()) {
            (Token::Mark("(" | "["), _) => brackets.push(start),
            (Token::Mark(")" | "]"), _) => _ = brackets.pop(),
            (_, Some(&open)) if finished || matches!(token, Token::Mark("{" | "}" | "=")) => {
                return Err(Fault::new(open, "this bracket is never closed"));
            }
            _ => {}
        }
        let is_empty = matches!(tokens.last(), None | Some((Token::End, _)));
        if token != Token::End || (brackets.is_empty() && !is_empty) {
            tokens.push((token, start));
        }
        if finished {
            return Ok(tokens);
        }
    }
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn token(&mut self) -> Parsed<Token<'a>> {
        const MARKS: [&str; 12] = ["->", "(", ")", "[", "]", "{", "}", ",", ":", "=", "*", "&"];
        if let Some(mark) = MARKS.into_iter().find(|mark| self.eat(mark)) {
            return Ok(Token::Mark(mark));
        }
        match self.rest().chars().next().unwrap_or_default() {
            '"' => self.string().map(Token::Text),
            sigil @ ('%' | '@' | '$') => self.label(sigil).map(Token::Label),
            '-' | '0'..='9' => {
                let mut previous = 'e';
                let wanted =
                    |c| matches!((std::mem::replace(&mut previous, c), c), ('e' | 'E', '-' | '+')) || continues_word(c);
                Ok(Token::Number(self.take_while(wanted)))
            }
            c if starts_word(c) => Ok(Token::Word(self.take_while(continues_word))),
            c => Err(Fault::new(self.at, format!("unexpected character {c:?}"))),
        }
    }

    fn label(&mut self, sigil: char) -> Parsed<Label> {
        self.at += 1;
        let name = match self.rest().chars().next() {
            Some('"') => Some(self.string()?),
            Some(c) if starts_word(c) => Some(self.take_while(continues_word).to_owned()),
            _ => None,
        };
        if name.is_some() && !self.eat("#") {
            return Ok(Label { sigil, name, number: 0 });
        }
        let start = self.at;
        let number = self.take_while(continues_word).parse();
        Ok(Label { sigil, name, number: number.map_err(|_| Fault::new(start, "expected a name or a number"))? })
    }

    fn string(&mut self) -> Parsed<String> {
        let start = self.at;
        self.at += 1;
        let mut text = String::new();
        loop {
            text += self.take_while(|c| !matches!(c, '"' | '\\' | '\n' | '\0'));
            if self.eat("\"") {
                return Ok(text);
            }
            let backslash = self.at;
            if !self.eat("\\") {
                return Err(Fault::new(start, "this string is never closed"));
            }
            text.push(self.escape().ok_or_else(|| Fault::new(backslash, "unknown escape in a string"))?);
        }
    }

    /// SPIR-V's strings cannot hold a NUL, so there is no escape for it.
    fn escape(&mut self) -> Option<char> {
        if self.eat("u{") {
            let code = u32::from_str_radix(self.take_while(|c| c.is_ascii_hexdigit()), 16).ok()?;
            return char::from_u32(code).filter(|&c| c != '\0' && self.eat("}"));
        }
        let escapes = [("n", '\n'), ("r", '\r'), ("t", '\t'), ("\"", '"'), ("\\", '\\')];
        escapes.into_iter().find(|(letter, _)| self.eat(letter)).map(|(_, c)| c)
    }
}

/// What is left of one statement. It never moves past the closing [`Token::End`].
#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a [(Token<'a>, usize)]);

impl<'a> Cursor<'a> {
    pub fn statements(tokens: &'a [(Token<'a>, usize)]) -> impl Iterator<Item = Cursor<'a>> {
        tokens.split_inclusive(|(token, _)| *token == Token::End).map(Cursor)
    }

    pub fn peek(&self) -> &'a Token<'a> {
        &self.0[0].0
    }

    pub fn offset(&self) -> usize {
        self.0[0].1
    }

    pub fn advance(&mut self) {
        if self.0.len() > 1 {
            self.0 = &self.0[1..];
        }
    }

    /// The cursor one token further on.
    pub fn advanced(mut self) -> Cursor<'a> {
        self.advance();
        self
    }

    /// Whether the statement's last token is this mark.
    pub fn ends_with(&self, mark: &str) -> bool {
        matches!(self.0, [.., (Token::Mark(last), _), _] if *last == mark)
    }

    /// Whether this word or mark comes next.
    pub fn is_at(&self, wanted: &str) -> bool {
        matches!(self.peek(), Token::Word(text) | Token::Mark(text) if *text == wanted)
    }

    pub fn eat(&mut self, wanted: &str) -> bool {
        let found = self.is_at(wanted);
        if found {
            self.advance();
        }
        found
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::new(self.offset(), message)
    }

    pub fn expected(&self, what: &str) -> Fault {
        self.fault(format!("expected {what}, found {}", self.peek()))
    }

    pub fn expect(&mut self, wanted: &str) -> Parsed<()> {
        if self.eat(wanted) { Ok(()) } else { Err(self.expected(&format!("`{wanted}`"))) }
    }

    pub fn finish(&self) -> Parsed<()> {
        if *self.peek() == Token::End { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Takes the next token if `read` makes something of it.
    pub fn take<T>(&mut self, what: &str, read: impl FnOnce(&'a Token<'a>) -> Option<T>) -> Parsed<T> {
        let value = read(self.peek()).ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(value)
    }

    /// Takes the next word if `read` knows it.
    pub fn word<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.take(what, |token| if let Token::Word(word) = token { read(word) } else { None })
    }

    pub fn text(&mut self) -> Parsed<String> {
        self.take("a string", |token| if let Token::Text(text) = token { Some(text.clone()) } else { None })
    }

    pub fn label(&mut self, sigil: char) -> Parsed<&'a Label> {
        match self.peek() {
            Token::Label(label) if label.sigil == sigil => self.take("", |_| Some(label)),
            _ => Err(self.expected(&format!("a name that starts with `{sigil}`"))),
        }
    }
}
