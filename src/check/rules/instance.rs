//! A rule at one typing, flattened into a list of nodes. The tester runs it, and the prover encodes it.

use super::case::{Case, Match};
use super::invocations;
use crate::ir::{Freedoms, Op, Shape};
use crate::rules::expr::{Expr, Function, Number, Query};
use crate::rules::plan::{Step, plan};
use crate::rules::syntax::{Claim, Index, Pattern, Rule, Slot, Sort, Term};
use crate::rules::typing::{Typing, each_typing};
use smallvec::SmallVec;
use std::ops::ControlFlow;

#[derive(Clone, Debug, PartialEq)]
pub enum NodeKind<'r> {
    Variable(Slot),
    /// A constant of the left side: the bits of every lane, and how it was written.
    Literal(u64, Number),
    /// A constant of the right side.
    Computed(&'r Expr),
    /// The operands are earlier nodes.
    Op(Op, Index, SmallVec<[usize; 4]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node<'r> {
    pub kind: NodeKind<'r>,
    pub shape: Shape,
}

/// How closely the two sides must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    /// Bit for bit, except as allowed by `nnan`, `ninf` and `nsz`.
    Exact,
    /// As real numbers.
    Real,
    /// Within the error that Vulkan allows the left side.
    Bounded,
}

#[derive(Clone, Debug)]
pub struct Instance<'r> {
    pub rule: &'r Rule,
    /// The nodes of the left side, ending with its root at index `left`, and then those of the right side.
    pub nodes: Vec<Node<'r>>,
    pub left: usize,
    pub right: usize,
    /// The shape of each variable. For a `$i`, it is the smallest composite that it indexes.
    pub shapes: Vec<Shape>,
    /// The node of each `?x` and `#c`.
    pub slots: Vec<Option<usize>>,
    /// Pairs of nodes that must be the same value, as when two `is` name the same variable.
    pub aliases: Vec<(usize, usize)>,
    /// The boolean hints in the rule. The rule must hold for either answer to each.
    pub hints: Vec<&'r Expr>,
}

/// The rule at each typing that fits both sides, with the commonest types first, and whether the list is complete.
pub fn instances<'r>(rule: &'r Rule) -> (Vec<Instance<'r>>, bool) {
    let mut all = Vec::new();
    let flow = each_typing(rule, &mut |typing| {
        let spread = |it: Instance<'r>| if it.ops().any(|op| op == Op::Across) { invocations::spread(&it) } else { it };
        all.extend(Instance::new(rule, typing).map(spread));
        ControlFlow::Continue(())
    });
    (all, flow == ControlFlow::Continue(true))
}

/// The rule at its first typing, with its ops as they are written.
pub fn first(rule: &Rule) -> Option<Instance<'_>> {
    let mut found = None;
    _ = each_typing(rule, &mut |typing| {
        found = Instance::new(rule, typing);
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}

impl<'r> Instance<'r> {
    /// `None` if the right side is ill-typed in this typing.
    pub fn new(rule: &'r Rule, typing: &Typing) -> Option<Instance<'r>> {
        let shape =
            |slot: Slot| typing.variables[slot].or_else(|| invocations::shape_of_copy(rule, slot, &typing.variables));
        let shapes: Vec<Shape> = (0..typing.variables.len()).map(shape).collect::<Option<_>>()?;
        let steps = plan(&rule.right, Some(typing.patterns[0]), &|slot| shapes[slot])?;
        let slots = vec![None; shapes.len()];
        let (nodes, aliases, hints) = Default::default();
        let mut instance = Instance { rule, nodes, left: 0, right: 0, shapes, slots, aliases, hints };
        let mut patterns = Vec::new();
        preorder(&rule.left, &mut patterns);
        let mut left = LeftSide { patterns, shapes: &typing.patterns, open: Vec::new(), done: Vec::new() };
        instance.left = left.lay_out(0, &mut instance);
        let mut placed = Vec::new();
        for (step, shape) in steps {
            placed.push(match step {
                Step::Variable(slot) => instance.slots[slot]?,
                Step::Constant(expr) => instance.push(NodeKind::Computed(expr), shape),
                Step::Op(op, index, args) => {
                    let args = args.iter().map(|&arg| placed[usize::from(arg)]).collect();
                    instance.push(NodeKind::Op(op, index, args), shape)
                }
            });
        }
        instance.right = placed.pop()?;
        instance.hints = instance.find_hints();
        Some(instance)
    }

    fn push(&mut self, kind: NodeKind<'r>, shape: Shape) -> usize {
        if let NodeKind::Op(_, Index::Bound(slot), args) = &kind {
            let indexed = self.nodes[args[0]].shape;
            if indexed.parts().1 < self.shapes[*slot].parts().1 {
                self.shapes[*slot] = indexed;
            }
        }
        self.nodes.push(Node { kind, shape });
        self.nodes.len() - 1
    }

    pub fn sort(&self, slot: Slot) -> Sort {
        self.rule.variables[slot].1
    }

    /// Whether the variable takes any value, and is not just an `is` name for part of the left side.
    pub fn is_free(&self, slot: Slot) -> bool {
        self.slots[slot].is_none_or(|node| self.nodes[node].kind == NodeKind::Variable(slot))
    }

    pub fn ops(&self) -> impl Iterator<Item = Op> + '_ {
        self.nodes.iter().filter_map(|node| if let NodeKind::Op(op, ..) = node.kind { Some(op) } else { None })
    }

    pub fn has_floats(&self) -> bool {
        self.nodes.iter().any(|node| node.shape.scalar.is_float())
    }

    pub fn accuracy(&self) -> Accuracy {
        if self.rule.needs.intersects(Freedoms::REARRANGE) && self.has_floats() {
            Accuracy::Real
        } else if self.rule.claim == Claim::Lowers && self.nodes[self.left].shape.scalar.is_float() {
            Accuracy::Bounded
        } else {
            Accuracy::Exact
        }
    }

    /// Whether the right side may be defined where the left is not, because the left never takes its place.
    pub fn is_one_way(&self) -> bool {
        let mut right = &self.rule.right;
        while let Term::Typed(_, inner) = right {
            right = inner;
        }
        self.rule.claim != Claim::Equals || !matches!(right, Term::Op(..))
    }

    /// Whether the rule uses an op for which SPIR-V allows two results, and so must hold for both. A rule for one GPU
    /// may rely on what that GPU does.
    pub fn depends_on_driver(&self) -> bool {
        let is_portable = self.rule.claim != Claim::Lowers && self.rule.target.is_empty();
        is_portable
            && self.accuracy() == Accuracy::Exact
            && !self.ops().any(Op::is_machine)
            && self.ops().any(|op| matches!(op, Op::FMin | Op::FMax | Op::FClamp | Op::Round))
    }

    /// The nodes that `nnan` and `ninf` apply to: the float operands and results of the left side's ops, except moves.
    pub fn assumed_floats(&self) -> impl Iterator<Item = usize> + '_ {
        let touched = self.nodes[..=self.left].iter().enumerate().filter_map(|(at, node)| match &node.kind {
            NodeKind::Op(op, _, args) if !op.is_move() => Some(args.iter().copied().chain([at])),
            _ => None,
        });
        touched.flatten().filter(|&at| self.nodes[at].shape.scalar.is_float())
    }

    /// Calls `visit` on each part of the guard and of the computed constants.
    pub fn walk(&self, visit: &mut impl FnMut(&'r Expr)) {
        fn within<'r>(expr: &'r Expr, visit: &mut impl FnMut(&'r Expr)) {
            visit(expr);
            if let Expr::Call(_, args) = expr {
                args.iter().for_each(|arg| within(arg, visit));
            }
        }
        self.rule.guard.iter().for_each(|guard| within(guard, visit));
        for node in &self.nodes {
            if let NodeKind::Computed(expr) = node.kind {
                within(expr, visit);
            }
        }
    }

    fn find_hints(&self) -> Vec<&'r Expr> {
        let mut hints = Vec::new();
        self.walk(&mut |expr| {
            if matches!(
                expr,
                Expr::Same(..)
                    | Expr::Exists(_)
                    | Expr::Safety(_)
                    | Expr::Query(Query::IsRisky | Query::IsModerate | Query::IsUsedOnce | Query::IsRelaxed, _)
            ) && !hints.contains(&expr)
            {
                hints.push(expr);
            }
        });
        hints
    }

    /// The rule's queries about bounds and known bits.
    pub fn analysed(&self) -> Vec<(Query, Slot)> {
        use Query::*;
        let mut asked = Vec::new();
        self.walk(&mut |expr| {
            if let &Expr::Query(query @ (Zeros | Ones | Lo | Hi | SignedLo | SignedHi | IsWhole | IsNumber), slot) =
                expr
                && !asked.contains(&(query, slot))
            {
                asked.push((query, slot));
            }
        });
        asked
    }

    /// Whether each lane of the result depends on that lane of each vector and on no other.
    pub fn is_lanewise(&self) -> bool {
        !self.reads_single_lanes()
            && self.nodes.iter().all(|node| match node.kind {
                NodeKind::Op(Op::Bitcast, _, ref args) => self.nodes[args[0]].shape.rows == node.shape.rows,
                NodeKind::Op(op, ..) => op == Op::Splat || op.signature().is_lanewise(),
                _ => true,
            })
    }

    /// Whether the guard or a computed constant has an `(extract #c …)`.
    pub fn reads_single_lanes(&self) -> bool {
        let mut is_found = false;
        self.walk(&mut |expr| is_found |= matches!(expr, Expr::Part(..)));
        is_found
    }

    /// Whether the guard rejects this typing, whatever the values are.
    pub fn is_ruled_out(&self) -> bool {
        self.conditions().iter().any(|condition| {
            let mut is_about_types = true;
            condition.walk(&mut |part| is_about_types &= part.is_about_types());
            is_about_types && !condition.holds(&Match { instance: self, case: &Case::new(self), nodes: &[] })
        })
    }

    /// The conditions that the guard joins with `and`.
    pub fn conditions(&self) -> &'r [Expr] {
        match &self.rule.guard {
            Some(Expr::Call(Function::And, all)) => all,
            guard => guard.as_slice(),
        }
    }
}

fn preorder<'r>(pattern: &'r Pattern, into: &mut Vec<(&'r Pattern, usize)>) {
    let at = into.len();
    into.push((pattern, 0));
    match pattern {
        Pattern::Op(_, _, args) => args.iter().for_each(|arg| preorder(arg, into)),
        Pattern::Typed(_, inner) | Pattern::Named(_, inner) => preorder(inner, into),
        Pattern::Variable(_) | Pattern::Literal(_) => {}
    }
    into[at].1 = into.len();
}

/// Flattens a left side. Each mention of a variable that an `is` names becomes the node of that pattern.
struct LeftSide<'r, 't> {
    /// In preorder, each with the index of the first pattern after its own operands.
    patterns: Vec<(&'r Pattern, usize)>,
    shapes: &'t [Shape],
    /// The variables whose `is` is being laid out.
    open: Vec<Slot>,
    /// Each `is` that has been laid out, and its node.
    done: Vec<(usize, usize)>,
}

impl<'r> LeftSide<'r, '_> {
    fn lay_out(&mut self, at: usize, into: &mut Instance<'r>) -> usize {
        let shape = self.shapes[at];
        match *self.patterns[at].0 {
            Pattern::Variable(slot) => self.variable(slot, shape, into),
            Pattern::Literal(number) => {
                let bits = number.as_literal(shape.scalar).expect("a typing suits its literals");
                into.push(NodeKind::Literal(bits, number), shape)
            }
            Pattern::Typed(..) => self.lay_out(at + 1, into),
            Pattern::Named(slot, _) => self.named(at, slot, into),
            Pattern::Op(op, index, ref args) => {
                let (mut next, mut operands) = (at + 1, SmallVec::new());
                for _ in args {
                    operands.push(self.lay_out(next, into));
                    next = self.patterns[next].1;
                }
                into.push(NodeKind::Op(op, index, operands), shape)
            }
        }
    }

    fn variable(&mut self, slot: Slot, shape: Shape, into: &mut Instance<'r>) -> usize {
        let is_name = |(pattern, _): &(&Pattern, usize)| matches!(**pattern, Pattern::Named(named, _) if named == slot);
        match (into.slots[slot], self.patterns.iter().position(is_name)) {
            (Some(node), _) => node,
            (None, Some(at)) if !self.open.contains(&slot) => self.named(at, slot, into),
            _ => {
                let node = into.push(NodeKind::Variable(slot), shape);
                *into.slots[slot].insert(node)
            }
        }
    }

    fn named(&mut self, at: usize, slot: Slot, into: &mut Instance<'r>) -> usize {
        if let Some(&(_, node)) = self.done.iter().find(|&&(done, _)| done == at) {
            return node;
        }
        self.open.push(slot);
        let node = self.lay_out(at + 1, into);
        self.open.pop();
        self.done.push((at, node));
        let first = *into.slots[slot].get_or_insert(node);
        if first != node {
            into.aliases.push((first, node));
        }
        node
    }
}
