//! The passes on machine IR, and their order.

use super::{Kernel, Machine, dce, if_convert, legalize, memory, modifiers, operands, promote, pseudo};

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
    /// If-conversion, by predicates and selects.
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

    /// Whether it already runs at `-O1`. The others need `-O2`.
    pub fn is_basic(self) -> bool {
        matches!(self, Stage::Operands | Stage::Promotion)
    }

    pub fn named(name: &str) -> Option<Stage> {
        Stage::ALL.into_iter().find(|stage| stage.name() == name)
    }
}

/// Optimizes and legalizes a freshly emitted kernel.
///
/// Until [`legalize`], any source may be an immediate that its instruction cannot hold, and any offset too large.
pub(super) fn run(machine: Machine, kernel: &mut Kernel, disabled: &[Stage]) {
    let stage = |stage: Stage, run: fn(Machine, &mut Kernel), kernel: &mut Kernel| {
        if !disabled.contains(&stage) {
            run(machine, kernel);
            dce::run(machine, kernel);
        }
    };
    dce::run(machine, kernel);
    stage(Stage::Modifiers, modifiers::run, kernel);
    pseudo::run(machine, kernel);
    stage(Stage::Operands, operands::run, kernel);
    if disabled.contains(&Stage::Operands) {
        legalize::unfold_immediates(machine, kernel);
    }
    stage(Stage::Memory, memory::run, kernel);
    stage(Stage::Predication, if_convert::run, kernel);
    stage(Stage::Promotion, promote::run, kernel);
    legalize::run(machine, kernel);
    stage(Stage::Predication, if_convert::flag_joins, kernel);
}
