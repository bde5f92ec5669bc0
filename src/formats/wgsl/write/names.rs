//! Identifiers. A name stays as it is wherever WGSL allows that.

use crate::support::hash::{HashMap, HashSet};
use naga::keywords::wgsl::{BUILTIN_IDENTIFIERS, RESERVED};

/// The names of one scope.
#[derive(Default)]
pub struct Names {
    taken: HashSet<String>,
    /// The built-in functions and types that the output needs, and that a declaration would hide.
    needed: Vec<&'static str>,
    /// The last number that was put after each stem.
    counts: HashMap<String, u32>,
}

impl Names {
    /// A new name, as near to `wanted` as can be.
    pub fn claim(&mut self, wanted: &str) -> String {
        if self.needed.contains(&wanted) { self.claim_first(&format!("{wanted}_")) } else { self.claim_first(wanted) }
    }

    /// The same for an entry point or an override, which the application knows by its name.
    pub fn claim_first(&mut self, wanted: &str) -> String {
        let mut name = wanted.replace(|letter: char| !letter.is_alphanumeric(), "_");
        if name.starts_with(char::is_numeric)
            || name.starts_with("__")
            || name.len() <= 1 && !name.starts_with(char::is_alphabetic)
        {
            name.insert(0, 'n');
        } else if RESERVED.contains(&&*name) {
            name.push('_');
        }
        if self.taken.insert(name.clone()) { name } else { self.numbered(&format!("{name}_")) }
    }

    /// `stem`, with the next free number after it.
    pub fn numbered(&mut self, stem: &str) -> String {
        let count = self.counts.entry(stem.into()).or_default();
        loop {
            *count += 1;
            let name = format!("{stem}{count}");
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }

    /// A built-in that the output needs, and that an entry point or an override hides.
    pub fn shadowed(&self) -> Option<&str> {
        self.needed.iter().copied().find(|&name| self.taken.contains(name))
    }

    /// If `text` declares a name that it also needs as a built-in, a fresh scope that avoids it.
    pub fn without_shadowing(&self, text: &str) -> Option<Names> {
        let is_called = |name: &&str| {
            let is_word = |at: usize| !text[..at].ends_with(|letter: char| letter.is_alphanumeric() || letter == '_');
            text.match_indices(name).any(|(at, _)| {
                is_word(at)
                    && !text[..at].ends_with("fn ")
                    && (text[at + name.len()..].starts_with(['(', '<', '>'])
                        || ["<", ": "].iter().any(|mark| text[..at].ends_with(mark)))
            })
        };
        let needed: Vec<_> =
            BUILTIN_IDENTIFIERS.iter().copied().filter(|&name| self.taken.contains(name)).filter(is_called).collect();
        (!needed.is_empty()).then(|| Names { needed, ..Names::default() })
    }
}
