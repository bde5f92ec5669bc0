//! What the matcher needs to know of a rule before it is worth parsing.
//!
//! Parsing every built-in rule would take longer than optimizing a typical shader, and few of them can match one.

use super::parse::number;
use crate::ir::Op;
use smallvec::SmallVec;

/// A set of ops, and of "a constant". It may hold more than was put in, never less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpSet(u128);

impl OpSet {
    pub const CONSTANT: OpSet = OpSet(1 << 127);

    pub fn of(op: Op) -> OpSet {
        OpSet(1 << (op as u32 % 127))
    }

    pub fn covers(self, other: OpSet) -> bool {
        other.0 & !self.0 == 0
    }
}

impl std::ops::BitOrAssign for OpSet {
    fn bitor_assign(&mut self, other: OpSet) {
        self.0 |= other.0;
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
    /// From the tokens that start with a left side. `None` if they are not one.
    pub fn scan<'a>(mut tokens: impl Iterator<Item = &'a str>) -> Option<Outline> {
        let (mut root, mut operands, mut below, mut depth) = (None, OpSet::default(), OpSet::default(), 0);
        // For each open list, how many ops are open up to and with it.
        let mut open = SmallVec::<[u8; 8]>::new();
        // The index of an `extract` looks like a constant.
        let mut has_index = false;
        loop {
            let level = open.last().copied().unwrap_or(0);
            match tokens.next()? {
                "(" => match Op::named(tokens.next()?) {
                    None => open.push(level),
                    Some(op) => {
                        match level {
                            0 => root = Some(op),
                            1 => operands |= OpSet::of(op),
                            2 => below |= OpSet::of(op),
                            _ => {}
                        }
                        has_index |= op == Op::Extract;
                        open.push(level + 1);
                        depth = depth.max(level + 1);
                    }
                },
                ")" => drop(open.pop()),
                _ if has_index => {}
                atom if atom.starts_with('#') || !atom.starts_with('?') && number(atom).is_some() => match level {
                    1 => operands |= OpSet::CONSTANT,
                    2 => below |= OpSet::CONSTANT,
                    _ => {}
                },
                _ => {}
            }
            if open.is_empty() {
                return Some(Outline { root: root?, operands, below, depth });
            }
        }
    }
}
