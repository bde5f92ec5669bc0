//! The text form of the IR, for people to read and write. `docs/ir.md` gives the syntax.
//!
//! The printer leaves out whatever the parser can infer, and both ask [`infer`] what that is, so printing what was
//! parsed from printed text gives the same text.

mod infer;
mod lexer;
mod literal;
mod parse;
mod print;
#[cfg(test)]
mod tests;

pub use parse::parse;
pub use print::print;

/// The version of the format, which a file may state as `sir 1`.
const VERSION: u32 = 1;

/// Why a text is not a module. Lines and columns count from 1, columns in characters.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct TextError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// A [`TextError`] whose place is still a byte offset.
#[derive(Debug)]
struct Fault {
    offset: usize,
    message: String,
}

type Parsed<T> = Result<T, Fault>;

impl Fault {
    fn new(offset: usize, message: impl Into<String>) -> Fault {
        Fault { offset, message: message.into() }
    }

    fn locate(self, text: &str) -> TextError {
        let before = &text[..self.offset];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        TextError {
            line: before.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
            message: self.message,
        }
    }
}
