//! The text form of the IR, for people to read and write. `docs/ir.md` gives the syntax.
//!
//! The printer leaves out whatever the parser can infer, and both ask [`infer`] what that is, so printing what was
//! parsed from printed text gives the same text.

mod infer;
mod lexer;
mod parse;
mod print;
#[cfg(test)]
mod tests;

pub use parse::parse;
#[cfg(feature = "cli")]
pub use print::print_located;
pub use print::{print, print_keeping};

/// The version of the format, which a file may state as `sir 1`.
const VERSION: u32 = 1;

/// Whether `text` starts as the text IR does, rather than as another language.
pub fn is_text_ir(text: &str) -> bool {
    let lines = text.lines();
    let mut words = lines.flat_map(|line| line.split(';').next().unwrap_or_default().split_whitespace());
    match (words.next(), words.next()) {
        (Some("fn" | "var" | "const" | "import" | "string"), Some(label)) => label.starts_with('@'),
        (Some("type" | "forward"), Some(label)) => label.starts_with('$'),
        (Some("sir" | "spirv" | "generator" | "capability" | "without" | "extension"), _) => true,
        (Some("memory_model" | "source" | "entry"), _) => true,
        _ => false,
    }
}

/// Why a text is not a module, and the byte offset of the place.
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

    fn locate(self, text: &str) -> crate::support::error::Error {
        crate::support::error::Error::text(None, text, self.offset..self.offset + 1, self.message)
    }
}
