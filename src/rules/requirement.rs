//! The `:target` of a rule: which features a GPU must have or lack.

use super::diagnostic::Diagnostic;
use super::sexp::Sexp;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Requirement {
    /// A feature, and whether the target must have it or lack it.
    Feature(String, bool),
    All(Vec<Requirement>),
    Any(Vec<Requirement>),
}

impl Requirement {
    /// Parses `sexp`, or its negation unless it is `wanted`.
    pub fn parse(sexp: &Sexp, wanted: bool) -> Result<Requirement, Diagnostic> {
        match sexp.call() {
            Some(("has", [name])) if name.atom().is_some() => {
                Ok(Requirement::Feature(name.atom().unwrap_or_default().to_owned(), wanted))
            }
            Some(("not", [inner])) => Requirement::parse(inner, !wanted),
            Some((head @ ("and" | "or"), parts)) if head == "and" || !parts.is_empty() => {
                let parts = parts.iter().map(|part| Requirement::parse(part, wanted)).collect::<Result<_, _>>()?;
                Ok(if (head == "and") == wanted { Requirement::All(parts) } else { Requirement::Any(parts) })
            }
            _ => {
                let help = "write `(has NAME)`, and combine those with `not`, `and` and `or`";
                Err(sexp.error("expected a feature of the target").help(help))
            }
        }
    }

    /// Whether it names no feature, so that every target meets it.
    pub fn is_empty(&self) -> bool {
        matches!(self, Requirement::All(parts) if parts.iter().all(Requirement::is_empty))
    }

    /// Whether a target meets it. `has` says whether the target has a feature.
    pub fn holds(&self, has: &impl Fn(&str) -> bool) -> bool {
        match self {
            Requirement::Feature(name, wanted) => has(name) == *wanted,
            Requirement::All(parts) => parts.iter().all(|part| part.holds(has)),
            Requirement::Any(parts) => parts.iter().any(|part| part.holds(has)),
        }
    }

    /// The features that it asks a target to have.
    #[cfg(test)]
    pub fn wanted(&self) -> Vec<&str> {
        match self {
            Requirement::Feature(name, wanted) => wanted.then_some(name.as_str()).into_iter().collect(),
            Requirement::All(parts) | Requirement::Any(parts) => parts.iter().flat_map(Requirement::wanted).collect(),
        }
    }
}

/// Words that can follow "a GPU", such as "with `mad` and without `ffma`".
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (parts, word) = match self {
            Requirement::Feature(name, has) => return write!(f, "{} `{name}`", if *has { "with" } else { "without" }),
            Requirement::All(parts) => (parts, " and "),
            Requirement::Any(parts) => (parts, " or "),
        };
        let show = |part: &Requirement| match part {
            Requirement::All(inner) | Requirement::Any(inner) if inner.len() > 1 && parts.len() > 1 => {
                format!("({part})")
            }
            _ => part.to_string(),
        };
        f.write_str(&parts.iter().map(show).collect::<Vec<_>>().join(word))
    }
}
