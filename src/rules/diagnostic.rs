//! How mistakes in rule files are shown.

use super::reader::Fault;
use crate::support::error::Error;

impl Fault {
    /// Suggests the one of `known` that `given` looks most like, or else says `otherwise`.
    pub fn suggest<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>, otherwise: &str) -> Fault {
        self.help(nearest(given, known).map_or_else(|| otherwise.to_owned(), |name| format!("did you mean `{name}`?")))
    }

    /// The error for this fault in `text`, which messages call `file`.
    pub fn in_file(self, file: &str, text: &str) -> Error {
        let mut error = Error::text(Some(file), text, self.span, self.message);
        if let (Error::Text { excerpt, .. }, Some(help)) = (&mut error, self.help) {
            excerpt.extend(["\nhelp: ", &help]);
        }
        error
    }
}

/// The one of `known` that is at most a few edits from `given`.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let limit = (given.len() / 3).clamp(1, 8);
    let close = known.into_iter().filter(|name| name.len().abs_diff(given.len()) <= limit);
    let scored = close.map(|name| (strsim::osa_distance(given, name), name)).filter(|&(edits, _)| edits <= limit);
    scored.min_by_key(|&(edits, _)| edits).map(|(_, name)| name)
}
