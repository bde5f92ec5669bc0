//! A summary of a rule's left side, with which the matcher rejects most rules without decoding them.

use super::expr::{Expr, Query};
use super::syntax::{Pattern, Rule, Term};
use crate::ir::{Freedoms, Op};

/// A set of ops, with one more member that stands for any constant. Ops share bits, so it can give false positives
/// but no false negatives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpSet(pub(super) u128);

impl OpSet {
    pub const CONSTANT: OpSet = OpSet(1 << 127);

    pub const fn of(op: Op) -> OpSet {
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

/// What rules need the e-graph to show them, beyond the arithmetic. Each takes extra work, so it is done on demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wants(pub(super) u8);

impl Wants {
    /// How often each value is used.
    pub const USES: Wants = Wants(1);
    /// The rule is for the pass that sees the instructions that involve other invocations.
    pub const ACROSS: Wants = Wants(1 << 2);
    /// A vector that differs from another in one lane as an `insert`.
    pub const INSERTS: Wants = Wants(1 << 1);
    /// A load of one lane or column as an `extract`.
    pub const LOADED_PARTS: Wants = Wants(1 << 6);
    /// A constant or a `splat` as a `construct`.
    pub const CONSTRUCTS: Wants = Wants(1 << 7);

    pub fn of(rule: &Rule) -> Wants {
        let mut wants = Wants::default();
        if let Some(guard) = &rule.guard {
            guard.walk(&mut |expr| {
                if let Expr::Query(Query::IsUsedOnce, _) = expr {
                    wants |= Wants::USES;
                }
            });
        }
        wants.add_for_operands(rule, &rule.left);
        wants
    }

    fn add_for_operands(&mut self, rule: &Rule, user: &Pattern) {
        let Pattern::Op(user, _, ref args) = *user.bare() else { return };
        match user {
            Op::Insert => *self |= Wants::INSERTS,
            Op::Across => *self |= Wants::ACROSS,
            _ => {}
        }
        for arg in args {
            match (user, arg.root()) {
                // Loads that are put together again would only be replaced by themselves.
                (Op::Construct, Some(Op::Extract)) if matches!(rule.right, Term::Variable(_)) => {}
                (_, Some(Op::Extract)) => *self |= Wants::LOADED_PARTS,
                // A part of a constant or of a `splat` is taken out without that.
                (Op::Extract, Some(Op::Construct)) => {}
                (_, Some(Op::Construct)) => *self |= Wants::CONSTRUCTS,
                _ => {}
            }
            self.add_for_operands(rule, arg);
        }
    }

    pub fn includes(self, other: Wants) -> bool {
        self.0 & other.0 != 0
    }
}

impl std::ops::BitOrAssign for Wants {
    fn bitor_assign(&mut self, other: Wants) {
        self.0 |= other.0;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outline {
    pub root: Op,
    /// The ops and constants among the root's operands.
    pub operands: OpSet,
    /// The ops and constants one level below those.
    pub below: OpSet,
    /// The number of ops on the longest path from the root.
    pub depth: u8,
    /// Whether the rule may round differently.
    pub is_inexact: bool,
    /// Whether it adds a choice that computes something, and takes none away.
    pub only_offers: bool,
}

impl Outline {
    pub fn of(rule: &Rule) -> Outline {
        let root = rule.left.root().expect("the parser has checked that the left side is an op");
        let mut outline = Outline {
            root,
            operands: OpSet::default(),
            below: OpSet::default(),
            depth: 0,
            is_inexact: rule.needs.intersects(Freedoms::REARRANGE),
            only_offers: rule.only_offers(),
        };
        outline.add(rule, &rule.left, 0);
        outline
    }

    /// Adds a part of the left side that has `level` ops above it.
    fn add(&mut self, rule: &Rule, pattern: &Pattern, level: u8) {
        let member = match *pattern {
            Pattern::Typed(_, ref inner) | Pattern::Named(_, ref inner) => return self.add(rule, inner, level),
            Pattern::Variable(slot) if !rule.is_constant(slot) => return,
            Pattern::Variable(_) | Pattern::Literal(_) => OpSet::CONSTANT,
            Pattern::Op(op, _, ref args) => {
                self.depth = self.depth.max(level + 1);
                let below = self.below;
                args.iter().for_each(|arg| self.add(rule, arg, level + 1));
                // A constant matches a `construct`, and the passes do not summarize its parts.
                if op == Op::Construct && level == 1 {
                    self.below = below;
                }
                OpSet::of(op)
            }
        };
        match level {
            1 => self.operands |= member,
            2 => self.below |= member,
            _ => {}
        }
    }
}
