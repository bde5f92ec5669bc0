//! Random compute shaders, as a proptest strategy.
//!
//! A shader is made from a list of [`Step`]s, each a seed for one statement. Any sublist is a shader too, and what a
//! step does hardly depends on the others: a construct covers the steps up to some *position*, and an operand is
//! the earlier value that wins a draw which the other candidates do not disturb. So dropping a step leaves the rest
//! as they were, and shrinking is only that, and making expressions shallower.

mod constant;
mod control;
pub(super) mod dice;
mod expression;
mod guard;
mod idiom;
mod interface;
#[cfg(test)]
mod lavapipe;
mod memory;
mod program;
mod style;

use crate::ir::Module;
use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

/// How many levels of operations one step's expression may have.
const MAX_DEPTH: u8 = 3;

/// A [proptest](https://docs.rs/proptest) strategy for small compute shaders that are valid for Vulkan and always end.
///
/// They have branches, loops, switches, calls, local and buffer memory, and arithmetic on every type. Undefined
/// behaviour is rare. A failing shader shrinks to a few instructions, and prints as text IR.
///
/// ```
/// use eggshade::{Module, RandomModules};
///
/// proptest::proptest!(|(module in RandomModules::new())| {
///     let text = module.to_text();
///     assert_eq!(Module::from_text(&text).unwrap().to_text(), text);
/// });
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RandomModules {
    statements: u16,
    portable: bool,
}

impl Default for RandomModules {
    fn default() -> Self {
        RandomModules { statements: 20, portable: false }
    }
}

impl RandomModules {
    /// Shaders of up to 20 statements, each of a few instructions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shaders of up to so many statements.
    #[must_use]
    pub fn with_statements(self, statements: u16) -> Self {
        RandomModules { statements, ..self }
    }

    /// Only shaders on which GPUs agree, given floats of modest size: nothing is undefined, and a result that may be
    /// rounded in several ways is stored but not used.
    #[must_use]
    pub fn portable(self) -> Self {
        RandomModules { portable: true, ..self }
    }
}

impl Strategy for RandomModules {
    type Tree = Shrinker;
    type Value = Module;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let mut dice = dice::Dice::new(runner.rng().next_u64());
        let count = 1 + dice.below(u32::from(self.statements.max(1)));
        let step = |position| Step { position, seed: dice.next(), depth: 1 + dice.below(MAX_DEPTH.into()) as u8 };
        let steps = (0..count).map(step).collect();
        let edit = Edit::Drop { at: 0, count: count.div_ceil(2) as usize };
        Ok(Shrinker { style: dice.next(), portable: self.portable, steps, before: None, edit, progressed: false })
    }
}

#[derive(Clone, Copy, Debug)]
struct Step {
    /// Its place in the list as first generated.
    position: u32,
    seed: u64,
    depth: u8,
}

/// The next simplification to try.
#[derive(Clone, Copy, Debug)]
enum Edit {
    Drop { at: usize, count: usize },
    Flatten { at: usize },
}

/// One shader on its way to being smaller: runs of steps are dropped, then single ones, then levels of expressions,
/// and all that again while it helps.
#[derive(Clone, Debug)]
pub struct Shrinker {
    style: u64,
    portable: bool,
    steps: Vec<Step>,
    /// The steps before the edit that is on trial.
    before: Option<Vec<Step>>,
    edit: Edit,
    /// Whether this round has kept an edit.
    progressed: bool,
}

impl ValueTree for Shrinker {
    type Value = Module;

    fn current(&self) -> Module {
        program::generate(style::Style::new(self.style, self.portable), &self.steps)
    }

    fn simplify(&mut self) -> bool {
        self.progressed |= self.before.take().is_some();
        let mut steps = self.steps.clone();
        loop {
            self.edit = match self.edit {
                Edit::Drop { at, count } if at < steps.len() => {
                    steps.drain(at..steps.len().min(at + count));
                    break;
                }
                Edit::Drop { count: 1, .. } => Edit::Flatten { at: 0 },
                Edit::Drop { count, .. } => Edit::Drop { at: 0, count: count / 2 },
                Edit::Flatten { at } if at < steps.len() && steps[at].depth > 0 => {
                    steps[at].depth -= 1;
                    break;
                }
                Edit::Flatten { at } if at < steps.len() => Edit::Flatten { at: at + 1 },
                Edit::Flatten { .. } if std::mem::take(&mut self.progressed) => Edit::Drop { at: 0, count: 1 },
                Edit::Flatten { .. } => return false,
            };
        }
        self.before = Some(std::mem::replace(&mut self.steps, steps));
        true
    }

    fn complicate(&mut self) -> bool {
        let Some(before) = self.before.take() else { return false };
        self.steps = before;
        match &mut self.edit {
            Edit::Drop { at, count } => *at += *count,
            Edit::Flatten { at } => *at += 1,
        }
        true
    }
}
