//! The public API of proving two shaders equal.

use super::checker::counterpart;
use super::proof::{Conclusion, prove};
use super::trial::Pair;
use super::{Checker, Counterexample, Verdict};
use crate::ir::Module;
use crate::semantics::FloatMode;
use crate::semantics::interp::Root;
use crate::semantics::smt::solver::Solver;
use crate::support::error::Error;
use std::fmt;

/// The solver gets this many steps for each case asked for, and for at least so many cases.
const SOLVER_STEPS_PER_CASE: u64 = 50_000;
const LEAST_CASES: u32 = 32;

/// What every proof assumes.
const ASSUMPTIONS: [&str; 3] = [
    "the first shader has no undefined behaviour and no data race",
    "no two bindings share memory",
    "floats follow IEEE 754, all NaNs are alike, and a function or a sample gives one result for the same operands",
];

/// The result of [`Checker::prove`]. It prints as a message for people.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Proof {
    /// For all inputs, the second shader gives the same bits wherever the first gives any.
    #[non_exhaustive]
    Proved {
        /// What the proof takes for granted, as clauses.
        assumptions: Vec<String>,
    },
    /// They differ, as the interpreter has shown.
    Different(Counterexample),
    /// Neither was shown.
    #[non_exhaustive]
    Undecided {
        /// Why not, and what testing found.
        reason: String,
    },
}

impl Checker {
    /// [Checks](Self::check) the shaders, and if that finds no difference, asks the z3 solver for a proof or a
    /// counterexample. A proof is of equal bits, so only [`FloatMode::Strict`] can give one; in the other modes the
    /// solver only searches. The work is limited in steps, not in time.
    ///
    /// # Errors
    ///
    /// If `z3` is not on the `PATH`, or stops answering.
    ///
    /// ```
    /// use eggshade::{Checker, FloatMode, Module, Proof};
    ///
    /// let sum = Module::from_text("fn @f(%x: u32) -> u32 {\n %s = shl %x, 5\n %y = iadd %s, %x\n return %y\n}")?;
    /// let product = Module::from_text("fn @f(%x: u32) -> u32 {\n %y = imul %x, 33\n return %y\n}")?;
    /// let proof = Checker::new().float(FloatMode::Strict).prove(&sum, &product)?;
    /// assert!(matches!(proof, Proof::Proved { .. }));
    /// # Ok::<(), eggshade::Error>(())
    /// ```
    pub fn prove(&self, first: &Module, second: &Module) -> Result<Proof, Error> {
        let mut solver = Solver::start()?;
        let check = self.check(first, second);
        let tested = match check.verdict {
            Verdict::Different(counterexample) => return Ok(Proof::Different(counterexample)),
            Verdict::Same => format!("testing found {check}"),
            Verdict::Undecided { reason } => format!("in testing, {reason}"),
        };
        Ok(match self.solve(first, second, &mut solver)? {
            Proof::Different(counterexample) => Proof::Different(counterexample),
            _ if self.float != FloatMode::Strict => Proof::Undecided {
                reason: format!(
                    "a proof is of equal bits and needs the strict float mode, so the solver only searched, in vain; {tested}"
                ),
            },
            Proof::Undecided { reason } => Proof::Undecided { reason: format!("{reason}; {tested}") },
            proved => proved,
        })
    }

    /// What the solver alone makes of the shaders.
    pub(super) fn solve(&self, first: &Module, second: &Module, solver: &mut Solver) -> Result<Proof, Error> {
        let (roots, others) = (Root::all(first), Root::all(second));
        let mut doubt = roots.is_empty().then(|| "the first shader has no function".to_owned());
        let mut pinned = Vec::new();
        for (index, &root) in roots.iter().enumerate() {
            let Some(other) = counterpart(&roots, index, &others) else {
                return Ok(Proof::Undecided { reason: "the entry points do not pair up".into() });
            };
            let mut pair = Pair::new([root, other], self.mode_for(first));
            match prove(&mut pair, solver, SOLVER_STEPS_PER_CASE * u64::from(self.cases.max(LEAST_CASES)))? {
                Conclusion::Proved(names) => pinned.extend(names),
                Conclusion::Different(found) => return Ok(Proof::Different(self.describe(&mut pair, *found))),
                Conclusion::Undecided(reason) if roots.len() == 1 => doubt = Some(reason),
                Conclusion::Undecided(reason) => {
                    doubt = doubt.or(Some(format!("in `{}`, {reason}", root.name().escape_debug())))
                }
            }
        }
        pinned.sort();
        pinned.dedup();
        let sizes = (!pinned.is_empty())
            .then(|| format!("the specialization constants that set sizes keep their defaults: {}", pinned.join(", ")));
        let assumptions = ASSUMPTIONS.into_iter().map(String::from).chain(sizes).collect();
        Ok(doubt.map_or(Proof::Proved { assumptions }, |reason| Proof::Undecided { reason }))
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Proof::Proved { assumptions } => {
                write!(f, "proved equal, bit for bit, assuming that")?;
                assumptions.iter().try_for_each(|assumption| write!(f, "\n  {assumption}"))
            }
            Proof::Different(counterexample) => counterexample.fmt(f),
            Proof::Undecided { reason } => write!(f, "could not decide: {reason}"),
        }
    }
}
