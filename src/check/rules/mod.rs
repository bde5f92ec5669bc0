//! Tests and proves rules.
//!
//! The [`tester`] runs both sides through `eval`. The [`prover`] encodes them in SMT-LIB, which is an independent
//! definition of the ops. Both work on an [`instance`]: the rule at one typing.

mod case;
#[cfg(test)]
mod firing;
mod freedoms;
mod instance;
mod invocations;
mod prover;
mod tester;

pub use prover::Prover;

use crate::ir::{Op, Scalar};
use crate::rules::syntax::Declaration;
use crate::rules::{RuleFile, RuleId, RuleSet, built_in, declared, syntax};
use crate::support::error::Error;
use crate::target::Target;
use std::fmt;
use std::sync::{Arc, OnceLock};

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
    /// The rule with the variables of other invocations, if it looks at any.
    spread: OnceLock<Option<Arc<syntax::Rule>>>,
    /// The rule with meanings in place of the instructions that a target declares, if it has any.
    inlined: Option<Arc<RuleFile>>,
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
        Rule::parse_with(name, text, &[])
    }

    /// As [`Rule::parse`], for rules that may use the instructions that `target` declares. Tests and proofs go by the
    /// meanings of those.
    pub fn parse_for(name: &str, text: &str, target: &Target) -> Result<Vec<Rule>, Error> {
        Rule::parse_with(name, text, &target.data().declared)
    }

    fn parse_with(name: &str, text: &str, declared: &[Declaration]) -> Result<Vec<Rule>, Error> {
        let mut set = RuleSet::new(vec![RuleFile::with_instructions(name, text, declared)?]);
        set.settle_names()?;
        Rule::all_of(set).into_iter().map(|rule| rule.inline(declared)).collect()
    }

    /// One rule of `set`, whose files may use the `declared` instructions.
    pub(crate) fn of(set: &Arc<RuleSet>, id: RuleId, declared: &[Declaration]) -> Result<Rule, Error> {
        Rule { set: Arc::clone(set), id, inlined: None, spread: OnceLock::new() }.inline(declared)
    }

    fn inline(self, declared: &[Declaration]) -> Result<Rule, Error> {
        let source = self.set.source(self.id);
        if !declared::uses_any(source, declared) {
            return Ok(self);
        }
        match declared::inline(source, declared).and_then(|text| RuleFile::checked(self.file(), &text).ok()) {
            Some(file) => Ok(Rule { inlined: Some(file), ..self }),
            None => Err(self.error(
                format!("`{}` cannot be tested with the meanings of its instructions written out", self.name()),
                "it is then too long, or its left side computes a constant; simplify the rule or those meanings",
            )),
        }
    }

    /// An error that points at the name of a user's rule.
    pub(crate) fn error(&self, message: String, help: &str) -> Error {
        self.set.error(self.id, message, help)
    }

    /// As [`Rule::test`], only on scalars, and only where `wanted` accepts the types of the left side's first operand
    /// and of its result.
    pub(crate) fn test_scalars(&self, cases: usize, wanted: &dyn Fn(Scalar, Scalar) -> bool) -> RuleVerdict {
        let mut instances = instance::instances(self.syntax()).0;
        instances.retain(|instance| {
            let root = &instance.nodes[instance.left];
            matches!(&root.kind, instance::NodeKind::Op(_, _, args)
                if root.shape.is_scalar() && wanted(instance.nodes[args[0]].shape.scalar, root.shape.scalar))
        });
        tester::test(&instances, cases)
    }

    fn all_of(set: RuleSet) -> Vec<Rule> {
        let set = Arc::new(set);
        set.ids().map(|id| Rule { set: Arc::clone(&set), id, inlined: None, spread: OnceLock::new() }).collect()
    }

    fn syntax(&self) -> &syntax::Rule {
        let (rule, _) = self.inlined.as_ref().map_or_else(|| self.set.compiled(self.id), |file| file.compiled(0));
        let spread = || rule.left.has(Op::Across).then(|| invocations::with_copies(rule))?.map(Arc::new);
        self.spread.get_or_init(spread).as_deref().unwrap_or(rule)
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
