//! Random shaders, as a proptest strategy.
//!
//! A shader is made from a list of [`Step`]s, each a seed for one statement. Any sublist is a shader too, and what a
//! step does hardly depends on the others: a construct covers the steps up to some *position*, and an operand is
//! the earlier value that wins a draw which the other candidates do not disturb. So dropping a step leaves the rest
//! as they were, and shrinking is only that, making expressions shallower, and taking features away.

mod constant;
mod control;
mod debug;
mod descriptors;
pub(super) mod dice;
mod expression;
mod features;
mod guard;
mod idiom;
mod images;
mod interface;
#[cfg(test)]
mod lavapipe;
mod memory;
mod narrow;
mod program;
mod style;
mod workgroup;

use crate::ir::Module;
use features::Features;
use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use style::Style;

/// How many levels of operations one step's expression may have.
const MAX_DEPTH: u8 = 3;

/// A [proptest](https://docs.rs/proptest) strategy for small compute shaders that are valid for Vulkan and always end.
///
/// They have branches, loops, switches, calls, local and buffer memory, and arithmetic on every type, in SPIR-V 1.0
/// to 1.6. Some have images, arrays of descriptors, shared memory, barriers, atomics, 8-bit and 16-bit storage,
/// specialization constants or debug information. Undefined behaviour is rare. A failing shader shrinks to a few
/// instructions, and prints as text IR.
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
    fragment_shaders: bool,
}

impl Default for RandomModules {
    fn default() -> Self {
        RandomModules { statements: 20, portable: false, fragment_shaders: false }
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

    /// Also fragment shaders, which may discard and take derivatives.
    #[must_use]
    pub fn with_fragment_shaders(self) -> Self {
        RandomModules { fragment_shaders: true, ..self }
    }

    /// Only compute shaders on which GPUs agree, given floats of modest size: nothing is undefined, a result that may
    /// be rounded in several ways is stored but not used, and the only resources are four buffers.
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
        let style = Style::new(dice.next(), self.portable, self.fragment_shaders);
        Ok(Shrinker { style, steps, before: None, edit, progressed: false })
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
    DropFeature { which: usize },
}

/// One shader on its way to being smaller: runs of steps are dropped, then single ones, then levels of expressions,
/// then features, and all that again while it helps.
#[derive(Clone, Debug)]
pub struct Shrinker {
    style: Style,
    steps: Vec<Step>,
    /// The steps and features before the edit that is on trial.
    before: Option<(Vec<Step>, Features)>,
    edit: Edit,
    /// Whether this round has kept an edit.
    progressed: bool,
}

impl ValueTree for Shrinker {
    type Value = Module;

    fn current(&self) -> Module {
        program::generate(self.style.clone(), &self.steps)
    }

    fn simplify(&mut self) -> bool {
        self.progressed |= self.before.take().is_some();
        let before = (self.steps.clone(), self.style.features);
        let (steps, features) = (&mut self.steps, &mut self.style.features);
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
                Edit::Flatten { .. } => Edit::DropFeature { which: 0 },
                Edit::DropFeature { which } => match features.without(which) {
                    Some(same) if same == *features => Edit::DropFeature { which: which + 1 },
                    Some(fewer) => {
                        *features = fewer;
                        break;
                    }
                    None if std::mem::take(&mut self.progressed) => Edit::Drop { at: 0, count: 1 },
                    None => return false,
                },
            };
        }
        self.before = Some(before);
        true
    }

    fn complicate(&mut self) -> bool {
        let Some(before) = self.before.take() else { return false };
        (self.steps, self.style.features) = before;
        match &mut self.edit {
            Edit::Drop { at, count } => *at += *count,
            Edit::Flatten { at } | Edit::DropFeature { which: at } => *at += 1,
        }
        true
    }
}
