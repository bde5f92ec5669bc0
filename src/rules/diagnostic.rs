//! Mistakes in rule files, and suggestions for misspelt names.

use std::ops::Range;

/// A range of bytes in a rule file.
pub type Span = Range<usize>;

/// A mistake in a rule file.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span, message: message.into(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Diagnostic {
        Diagnostic { help: Some(help.into()), ..self }
    }

    /// Suggests the name in `known` that is closest to `given`. If none is close, the help is `otherwise`.
    pub fn suggest<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>, otherwise: &str) -> Diagnostic {
        self.help(nearest(given, known).map_or_else(|| otherwise.to_owned(), |name| format!("did you mean `{name}`?")))
    }
}

/// The name in `known` that is closest to `given`, if it is only a few edits away.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let limit = (given.len() / 3).clamp(1, 8);
    let close = known.into_iter().filter(|name| name.len().abs_diff(given.len()) <= limit);
    let scored = close.map(|name| (strsim::osa_distance(given, name), name)).filter(|&(edits, _)| edits <= limit);
    scored.min_by_key(|&(edits, _)| edits).map(|(_, name)| name)
}
