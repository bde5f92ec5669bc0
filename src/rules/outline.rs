//! What the matcher needs to know of a rule before it is worth parsing.
//!
//! Parsing every built-in rule would take longer than optimizing a typical shader, and few of them can match one.
//! Even outlining them would show, so the build script does that.

use super::sketch::{CONSTANT, Sketch};
use crate::ir::Op;

/// A set of ops, and of "a constant". It may hold more than was put in, never less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpSet(u128);

impl OpSet {
    pub const CONSTANT: OpSet = OpSet(1 << 127);

    pub const fn of(op: Op) -> OpSet {
        OpSet(1 << (op as u32 % 127))
    }

    const fn with(self, other: OpSet) -> OpSet {
        OpSet(self.0 | other.0)
    }

    pub fn covers(self, other: OpSet) -> bool {
        other.0 & !self.0 == 0
    }
}

impl std::ops::BitOrAssign for OpSet {
    fn bitor_assign(&mut self, other: OpSet) {
        *self = self.with(other);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outline {
    pub root: Op,
    /// What the root's operands must hold between them.
    pub operands: OpSet,
    /// What their operands must hold.
    pub below: OpSet,
    /// How many ops lie on the longest path from the root.
    pub depth: u8,
}

impl Outline {
    pub fn of(sketch: &Sketch) -> Option<Outline> {
        let one = |name: &str| if name == CONSTANT { Some(OpSet::CONSTANT) } else { Op::named(name).map(OpSet::of) };
        let set = |names: &[&str]| names.iter().try_fold(OpSet::default(), |set, name| Some(set.with(one(name)?)));
        let [operands, below] = &sketch.levels;
        Some(Outline {
            root: Op::named(sketch.root)?,
            operands: set(operands)?,
            below: set(below)?,
            depth: sketch.depth,
        })
    }
}

/// For each rule of a built-in file: where its form starts, which of the form's rules it is, and its outline.
pub fn of_built_in(file: &str) -> &'static [(usize, usize, Outline)] {
    include!(concat!(env!("OUT_DIR"), "/outlines.rs"))
}
