//! The stages of linear IR, and their order.

use super::{Kernel, Machine, dce, flatten, legalize, memory, promote};

/// A stage that can be turned off. With all of them off, the result is the plain expansion of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The round of the e-graph that selects fused and cheaper instructions.
    Fusion,
    /// Folds negation, `abs`, `not`, saturation, output scales and combining compares.
    Modifiers,
    /// Folds immediates and memory into sources.
    Operands,
    /// Combines and forwards loads and stores.
    Memory,
    /// Flattens branches by predication.
    Predication,
    /// Shares the constants that no instruction can hold.
    Promotion,
}

impl Stage {
    pub const ALL: [Stage; 6] =
        [Stage::Fusion, Stage::Modifiers, Stage::Operands, Stage::Memory, Stage::Predication, Stage::Promotion];

    /// What `--disable` calls it.
    pub fn name(self) -> &'static str {
        ["fusion", "modifiers", "operands", "memory", "predication", "promotion"][self as usize]
    }

    pub fn named(name: &str) -> Option<Stage> {
        Stage::ALL.into_iter().find(|stage| stage.name() == name)
    }
}

/// Takes a kernel from its first form to a legal one.
///
/// Until [`legalize`], any source may be an immediate that its instruction cannot hold.
pub(super) fn run(machine: Machine, kernel: &mut Kernel, disabled: &[Stage]) {
    let stages: [(Stage, fn(Machine, &mut Kernel)); _] =
        [(Stage::Memory, memory::run), (Stage::Predication, flatten::run), (Stage::Promotion, promote::run)];
    dce::run(machine, kernel);
    for (_, run) in stages.into_iter().filter(|(stage, _)| !disabled.contains(stage)) {
        run(machine, kernel);
        dce::run(machine, kernel);
    }
    legalize::run(machine, kernel);
}
