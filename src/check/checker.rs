//! The public API of equivalence checking.

use super::inputs::TestedConstants;
use super::search::{Findings, Found, STEPS_PER_CASE, search};
use super::shrink::shrink;
use super::trial::Pair;
use crate::ir::Module;
use crate::semantics::FloatMode;
use crate::semantics::interp::Root;
use std::fmt;

/// Shrinking gets the steps of at least this many cases.
const SHRINKING_CASES: u32 = 512;
/// The percentage of results left uncompared from which a pass mentions them.
const NOTABLE_SHARE: u64 = 25;
/// A counterexample prints at most this many inputs, unless it is formatted with `{:#}`.
const SHOWN_INPUTS: usize = 40;

/// Tests whether one shader may stand in for another, by interpreting both on generated inputs.
///
/// The order matters: the second shader may define what the first leaves undefined, and not the reverse.
///
/// ```
/// use eggshade::{Checker, Module, Verdict};
///
/// let double = Module::from_text("fn @f(%x: u32) -> u32 {\n %y = imul %x, 2\n return %y\n}")?;
/// let shift = Module::from_text("fn @f(%x: u32) -> u32 {\n %y = shl %x, 1\n return %y\n}")?;
/// assert_eq!(Checker::new().check(&double, &shift).verdict, Verdict::Same);
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Checker {
    pub(super) float: FloatMode,
    seed: u64,
    pub(super) cases: u32,
}

/// The result of [`Checker::check`]. It prints as a message for people.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// Whether the shaders agree.
    pub verdict: Verdict,
    /// The cases in which results were compared and agreed, over all entry points.
    pub cases: u32,
    /// The blocks of the first shader, counted once for each entry point that can run them.
    pub blocks: u32,
    /// How many of those the cases reached.
    pub blocks_reached: u32,
    /// The scalars that the cases wrote or output.
    pub results: u64,
    /// How many of those were compared. The rest were undefined, or too sensitive to rounding.
    pub results_compared: u64,
}

/// Whether two shaders agree.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Results were compared for every entry point, and none differed. That is evidence, not proof.
    Same,
    /// They differ.
    Different(Counterexample),
    /// For some entry point, no case gave anything to compare.
    #[non_exhaustive]
    Undecided {
        /// Why nothing could be compared.
        reason: String,
    },
}

/// Inputs on which two shaders differ.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counterexample {
    /// The name of the entry point or function.
    pub entry_point: String,
    /// What differs, as a sentence.
    pub difference: String,
    /// The name and the value of each input that is not 0, and of each specialization constant that is set.
    pub inputs: Vec<(String, String)>,
    /// The seed with which the same check finds it again.
    pub seed: u64,
    /// False if the shaders differ without being run, so that no inputs or seed are worth showing.
    pub(super) was_run: bool,
}

impl Default for Checker {
    fn default() -> Self {
        Checker { float: FloatMode::Default, seed: 0, cases: 1024 }
    }
}

impl Checker {
    /// A checker with the default float mode, seed 0 and 1,024 cases.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how far floats may differ: not at all with `Strict`, and as far as the first shader's freedoms allow with
    /// `Fast`. `Default` is like `Fast`, but the second shader may not lose a result that the first computes accurately.
    pub fn float(self, float: FloatMode) -> Self {
        Checker { float, ..self }
    }

    /// Sets the seed of the inputs. The same settings give the same result on any machine.
    pub fn seed(self, seed: u64) -> Self {
        Checker { seed, ..self }
    }

    /// Sets the most cases to compare for each entry point, and in proportion the most work to do.
    pub fn cases(self, cases: u32) -> Self {
        Checker { cases: cases.max(1), ..self }
    }

    /// Compares each entry point of `first` with the one of that name and stage in `second`. Modules without entry
    /// points have their functions compared.
    pub fn check(&self, first: &Module, second: &Module) -> Check {
        self.check_with_progress(first, second, |_| ())
    }

    /// [`Self::check`], which often tells `progress` about how much of the work is done, from 0 to 1.
    pub fn check_with_progress(&self, first: &Module, second: &Module, mut progress: impl FnMut(f64)) -> Check {
        let (roots, others) = (Root::all(first), Root::all(second));
        let mentions = TestedConstants::new([first, second]);
        let mut check =
            Check { verdict: Verdict::Same, cases: 0, blocks: 0, blocks_reached: 0, results: 0, results_compared: 0 };
        if roots.is_empty() {
            check.verdict = Verdict::Undecided { reason: "the first shader has no function to run".into() };
        }
        for (index, &root) in roots.iter().enumerate() {
            let (entry_point, seed) = (root.name().to_owned(), self.seed);
            let Some(other) = counterpart(&roots, index, &others) else {
                let difference = "the second shader has no such entry point".into();
                let missing = Counterexample { entry_point, difference, inputs: Vec::new(), seed, was_run: false };
                return Check { verdict: Verdict::Different(missing), ..check };
            };
            let mut pair = Pair::new([root, other], self.mode_for(first));
            let mut tick = |findings: &Findings, steps: u64| {
                // The cases that come after the counted ones take about as long again.
                let cases = f64::from(findings.cases).max(steps as f64 / STEPS_PER_CASE as f64);
                progress((index as f64 + (cases / f64::from(self.cases) / 2.0).min(1.0)) / roots.len() as f64)
            };
            let mut findings = search(&mut pair, &mentions, seed, self.cases, &mut tick);
            check.cases = check.cases.saturating_add(findings.cases);
            check.results += findings.equal + findings.open;
            check.results_compared += findings.equal;
            check.blocks += findings.blocks;
            check.blocks_reached += findings.blocks_reached;
            if let Some(found) = findings.difference.take() {
                return Check { verdict: Verdict::Different(self.describe(&mut pair, found)), ..check };
            }
            if let (Verdict::Same, Some(obstacle)) = (&check.verdict, obstacle(&findings)) {
                let reason = if roots.len() > 1 { format!("in `{entry_point}`, {obstacle}") } else { obstacle };
                check.verdict = Verdict::Undecided { reason };
            }
        }
        check
    }

    /// A GPU's expansions may be less accurate than the source, or more, so they cannot be held to the default's promise.
    pub(super) fn mode_for(&self, first: &Module) -> FloatMode {
        if first.is_expanded && self.float == FloatMode::Default { FloatMode::Fast } else { self.float }
    }

    pub(super) fn describe(&self, pair: &mut Pair, found: Found) -> Counterexample {
        let shrunk = shrink(pair, found, u64::from(self.cases.max(SHRINKING_CASES)) * STEPS_PER_CASE);
        Counterexample { entry_point: pair.roots[0].name().into(), seed: self.seed, ..shrunk }
    }
}

/// The entry point of the second shader that matches `roots[index]`. Names may be stripped or differ between compilers,
/// so position is the fallback.
pub(super) fn counterpart<'a>(roots: &[Root], index: usize, others: &[Root<'a>]) -> Option<Root<'a>> {
    let root = &roots[index];
    let named = others
        .iter()
        .find(|other| other.model() == root.model() && other.name() == root.name() && !root.name().is_empty());
    let is_ordered =
        roots.len() == others.len() && (roots.len() == 1 || root.name().is_empty() || others[index].name().is_empty());
    named.or(others.get(index).filter(|other| is_ordered && other.model() == root.model())).copied()
}

/// Why the findings do not support a pass, or `None` if they do.
fn obstacle(findings: &Findings) -> Option<String> {
    let does_nothing = findings.was_silent && findings.open == 0 && findings.blocks_reached == findings.blocks;
    match findings.causes.iter().max_by_key(|(_, count)| count) {
        _ if findings.cases > 0 || does_nothing => None,
        _ if findings.open > 0 => Some("every result was undefined, or too sensitive to rounding to compare".into()),
        Some((cause, _)) if !findings.was_silent => Some(format!("no case ran to its end; most met {cause}")),
        Some((cause, _)) => Some(format!("no case wrote anything; most of those that did not end met {cause}")),
        None => Some("no case got far enough to write anything".into()),
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.verdict {
            Verdict::Same => {
                let share = 100 * u64::from(self.blocks_reached) / u64::from(self.blocks.max(1));
                let cases = if self.cases == 1 { "case" } else { "cases" };
                write!(
                    f,
                    "no difference in {} {cases}, which reached {share}% of the blocks ({} of {})",
                    self.cases, self.blocks_reached, self.blocks
                )?;
                match 100 * (self.results - self.results_compared) / self.results.max(1) {
                    open @ NOTABLE_SHARE.. => {
                        write!(f, "; {open}% of the results were undefined or too sensitive to compare")
                    }
                    _ => Ok(()),
                }
            }
            Verdict::Different(counterexample) => counterexample.fmt(f),
            Verdict::Undecided { reason } => write!(f, "could not decide: {reason}"),
        }
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.entry_point.as_str() {
            "" => write!(f, "different: {}", self.difference)?,
            name => write!(f, "different in `{}`: {}", name.escape_debug(), self.difference)?,
        }
        if !self.was_run {
            return Ok(());
        }
        let shown = if f.alternate() { usize::MAX } else { SHOWN_INPUTS };
        for (name, value) in self.inputs.iter().take(shown) {
            write!(f, "\n  {name} = {value}")?;
        }
        match self.inputs.len().saturating_sub(shown) {
            0 if self.inputs.is_empty() => write!(f, "\n  with all inputs 0")?,
            0 => write!(f, "\n  and all other inputs 0")?,
            more => write!(f, "\n  and {more} more inputs")?,
        }
        write!(f, "\nseed {} repeats this", self.seed)
    }
}
