//! What can go wrong.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::ops::Range;

/// Why a module, a rule file or an option could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is not well-formed SPIR-V, or is past one of the limits.
    #[error("word {word}: {cause}")]
    #[non_exhaustive]
    Spirv {
        /// Where the fault is, in 32-bit words from the start.
        word: usize,
        /// What is wrong there.
        cause: String,
    },
    /// A text is not well formed. It prints as `file:line:column: cause`, and then the excerpt.
    #[error("{}{line}:{column}: {cause}\n{excerpt}", .file.as_ref().map_or(String::new(), |file| format!("{file}:")))]
    #[non_exhaustive]
    Text {
        /// The name that the text was given under, if any.
        file: Option<String>,
        /// Where the fault is, counting from 1.
        line: usize,
        /// Where in that line, in characters and counting from 1.
        column: usize,
        /// What is wrong there.
        cause: String,
        /// That line, with carets under the place.
        excerpt: String,
    },
    /// The input may be valid, but uses something that eggshade cannot carry along safely.
    #[error("{reason}")]
    #[non_exhaustive]
    Unsupported {
        /// What that is.
        reason: String,
    },
    /// The input uses a resource in a way that Vulkan does not allow, and that [legalization](crate::Options::legalize_hlsl)
    /// cannot remove.
    #[error("{cause}")]
    #[non_exhaustive]
    Legalize {
        /// The source line if it is known, the resources, and what to change.
        cause: String,
    },
    /// A [`Builder`](crate::build::Builder) was asked for something ill-typed or ill-formed.
    #[error("{cause}")]
    #[non_exhaustive]
    Build {
        /// What that was.
        cause: String,
    },
    /// An option names something that does not exist.
    #[error("{cause}")]
    #[non_exhaustive]
    Option {
        /// Which option, and what it could have been.
        cause: String,
    },
    /// The solver that proves rules could not be run.
    #[error("{cause}")]
    #[non_exhaustive]
    Solver {
        /// What went wrong, and what to install if it is missing.
        cause: String,
    },
    /// eggshade caught a fault of its own, and withheld the result.
    #[error("internal error, please report it: {cause}")]
    #[non_exhaustive]
    Internal {
        /// The check that failed.
        cause: String,
    },
}

impl Error {
    /// A fault at the bytes `span` of `text`. The carets stop at the end of the span's first line.
    pub(crate) fn text(file: Option<&str>, text: &str, span: Range<usize>, cause: impl Into<String>) -> Error {
        let (before, after) = text.split_at(text.floor_char_boundary(span.start));
        let left = before.rsplit('\n').next().unwrap_or_default();
        let right = after.lines().next().unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let marked = left.len()..left.len() + right.floor_char_boundary(span.len());
        let source = &text[before.len() - left.len()..before.len() + right.len()];
        let snippet = Snippet::source(source).line_start(line).annotation(AnnotationKind::Primary.span(marked));
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        Error::Text { file: file.map(Into::into), line, column: left.chars().count() + 1, cause: cause.into(), excerpt }
    }
}
