//! Tests and proves rules.
//!
//! The [`tester`] runs both sides through `eval`. The [`prover`] encodes them in SMT-LIB, which is an independent
//! definition of the ops. Both work on an [`instance`]: the rule at one typing.

mod case;
#[cfg(test)]
mod firing;
mod freedoms;
mod instance;
mod prover;
mod tester;

pub use prover::Prover;

use crate::rules::{RuleFile, RuleId, RuleSet, built_in, syntax};
use crate::support::error::Error;
use std::fmt;
use std::sync::Arc;

/// One rewrite rule, to look at, test or prove. To optimize with rules, give their text to
/// [`Options::rules`](crate::Options::rules).
///
/// ```
/// use eggshade::{Rule, RuleVerdict};
///
/// let rules = Rule::parse("my.rules", "(rule halve (sdiv ?x 2) => (sshr ?x 1))")?;
/// let RuleVerdict::Refuted { counterexample, .. } = rules[0].test(1000) else { panic!("it rounds the wrong way") };
/// assert!(counterexample.contains("(-1)"));
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone)]
pub struct Rule {
    set: Arc<RuleSet>,
    id: RuleId,
}

/// What testing or proving a rule found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuleVerdict {
    /// The sides disagree, or the right side ruins a float result that the left side computes accurately.
    #[non_exhaustive]
    Refuted {
        /// The values of the variables and of both sides, a line each.
        counterexample: String,
    },
    /// No case was found in which the rule applies and its left side is defined.
    #[non_exhaustive]
    Idle {
        /// Why not.
        reason: String,
    },
    /// It passed a test.
    #[non_exhaustive]
    Passed {
        /// The number of cases in which it applied and the sides agreed.
        cases: usize,
        /// How many ways of typing the rule those cases cover.
        typings: usize,
    },
    /// It is proved at every type and shape that it admits.
    #[non_exhaustive]
    Proved {
        /// With real numbers in place of floats.
        over_reals: bool,
    },
    /// It is proved at some widths, and the solver gave up on the next.
    #[non_exhaustive]
    ProvedAt {
        /// In bits, ascending. The width of a typing is that of its widest lane, not counting shift amounts and indices.
        widths: Vec<u32>,
    },
    /// The solver gave up, or the rule has too many typings to list.
    Undecided,
}

impl Rule {
    /// The rules that ship with eggshade: the portable ones, and then those for the listings of GPUs.
    pub fn built_in() -> Vec<Rule> {
        Rule::all_of(RuleSet::new(built_in::all()))
    }

    /// The rules in `text`, with each member of a family as a rule of its own. Messages call the text `name`.
    pub fn parse(name: &str, text: &str) -> Result<Vec<Rule>, Error> {
        let mut set = RuleSet::new(vec![RuleFile::checked(name, text)?]);
        set.settle_names()?;
        Ok(Rule::all_of(set))
    }

    fn all_of(set: RuleSet) -> Vec<Rule> {
        let set = Arc::new(set);
        set.ids().map(|id| Rule { set: Arc::clone(&set), id }).collect()
    }

    fn syntax(&self) -> &syntax::Rule {
        self.set.rule(self.id)
    }

    /// What reports and `--disable` call it.
    pub fn name(&self) -> &str {
        self.set.name(self.id)
    }

    /// The name of its file.
    pub fn file(&self) -> &str {
        &self.set.file(self.id).name
    }

    /// The line on which it starts, counting from 1.
    pub fn line(&self) -> usize {
        self.set.line(self.id)
    }

    /// Runs both sides on random values, at every type and shape that the rule admits. The values are the same each
    /// time. There are about `cases` of them, or more if it takes more to reach every shape.
    pub fn test(&self, cases: usize) -> RuleVerdict {
        tester::test(&instance::instances(self.syntax()).0, cases)
    }

    /// What to know about a rule that passes: that it can ruin a result at 16 bits, with an input that shows it. The
    /// default float mode applies such a rule to halves only where intervals show it safe.
    pub fn note(&self) -> Option<String> {
        let found = tester::ruin::at_16_bits(&instance::instances(self.syntax()).0)?;
        let effect =
            "it can ruin a result at 16 bits, so by default it applies there only where intervals show it safe";
        Some(format!("{effect}\n{found}"))
    }

    /// A likely mistake that does not make the rule false: its `:needs` names another freedom than the one it uses.
    pub fn warning(&self) -> Option<String> {
        freedoms::misnamed(instance::instances(self.syntax()).0.iter().find(|instance| instance.has_floats())?)
    }
}

/// The rule on one line, as it could be written in a file.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.set.source(self.id))
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl RuleVerdict {
    /// Whether the rule is wrong or useless.
    pub fn is_failure(&self) -> bool {
        matches!(self, RuleVerdict::Refuted { .. } | RuleVerdict::Idle { .. })
    }
}

impl fmt::Display for RuleVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RuleVerdict::Refuted { counterexample } => write!(f, "refuted\n  {}", counterexample.replace('\n', "\n  ")),
            RuleVerdict::Idle { reason } => write!(f, "idle: {reason}"),
            RuleVerdict::Passed { .. } => f.write_str("tested only"),
            RuleVerdict::Proved { over_reals: false } => f.write_str("proved"),
            RuleVerdict::Proved { over_reals: true } => f.write_str("proved over the reals"),
            RuleVerdict::ProvedAt { widths } => {
                let widths: Vec<String> = widths.iter().map(u32::to_string).collect();
                write!(f, "proved at {} bits only", widths.join(", "))
            }
            RuleVerdict::Undecided => f.write_str("undecided"),
        }
    }
}
