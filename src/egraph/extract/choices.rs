//! The ways to compute each class, with their prices.
//!
//! A choice is a member, or a member together with members of its operands that the same instruction takes for free:
//! source modifiers, and the product of a multiply-add that a driver will fuse.

use crate::egraph::analysis::ClassData;
use crate::egraph::node::{Head, Node};
use crate::egraph::view::View;
use crate::ir::{Datum, Op};
use crate::target::{Absorbs, Costs, LACKING};
use egg::Id;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// What any instruction costs beyond its work, so that ties go to shorter code; and what a new one costs on top, so
/// that they then go to the original.
const PRESENCE: u64 = 2;
const NOVELTY: u64 = 1;

/// The members that an operand is read through, outermost first: each one more than its index, or 0.
pub type Path = [u8; 2];

#[derive(Clone, Debug)]
pub struct Choice {
    /// The index of the member.
    pub member: u32,
    pub paths: [Path; 4],
    /// The classes that must be computed first.
    pub operands: SmallVec<[Id; 4]>,
    pub cost: u64,
    /// It is made of the function's own instructions.
    pub is_original: bool,
}

/// The choices of every class that the roots can reach.
pub struct Choices {
    pub all: Vec<Choice>,
    /// By class. Empty if it is not reached.
    pub ranges: Vec<Range<u32>>,
}

impl Choices {
    pub fn new(view: &View, costs: &Costs, roots: &[Id]) -> Choices {
        let mut choices = Choices { all: Vec::with_capacity(view.len()), ranges: vec![0..0; view.len()] };
        let mut pending = roots.to_vec();
        while let Some(id) = pending.pop() {
            if !choices.ranges[usize::from(id)].is_empty() {
                continue;
            }
            let start = choices.all.len() as u32;
            for (member, node) in (0..).zip(view[id].nodes) {
                choices.add(view, costs, view[id].data, member, node);
                pending.extend(node.args());
            }
            choices.ranges[usize::from(id)] = start..choices.all.len() as u32;
        }
        choices
    }

    pub fn of(&self, id: Id) -> impl Iterator<Item = (usize, &Choice)> + use<'_> {
        let range = &self.ranges[usize::from(id)];
        (range.start as usize..range.end as usize).map(|index| (index, &self.all[index]))
    }

    fn add(&mut self, view: &View, costs: &Costs, class: &ClassData, member: u32, node: &Node) {
        let cost = match node.head {
            Head::Leaf => 0,
            Head::Constant => costs.constant(&view.egraph.analysis.constants[node.imm as usize]),
            Head::Op(Op::Construct) if class.is_gathered => 0,
            Head::Op(op) => {
                let price = price(view, costs, op, node).map_or(LACKING, u64::from);
                costs.weigh(price, class.variation, class.depth) + overhead(node)
            }
        };
        let operands = SmallVec::from_slice(node.args());
        let plain = Choice { member, paths: Default::default(), operands, cost, is_original: node.rule.is_none() };
        let first = self.all.len();
        self.all.push(plain);
        let Some(op) = node.op() else { return };
        if let Some(product) = costs.fused_into(op, node.mode.flags()) {
            self.fuse(view, costs, node, product, first);
        } else {
            let absorbs = costs.indexed(op, node.imm).absorbs;
            for slot in (0..node.args().len()).filter(|&slot| !absorbs[slot].is_empty()) {
                self.absorb(view, absorbs[slot], slot, first);
            }
        }
    }

    /// Adds the choices that take one operand of a sum as the product that it is.
    fn fuse(&mut self, view: &View, costs: &Costs, sum: &Node, product: Op, plain: usize) {
        for (slot, &arg) in sum.args().iter().enumerate() {
            for (step, product) in steps(view, arg).filter(|(_, node)| node.op() == Some(product)) {
                let mut fused = self.all[plain].clone();
                fused.paths[slot] = [step, 0];
                fused.operands = smallvec![product.args()[0], product.args()[1], sum.args()[1 - slot]];
                fused.cost += overhead(product)
                    + costs.fused_constants(fused.operands.iter().filter_map(|&arg| datum(view, arg)));
                fused.is_original &= product.rule.is_none();
                self.all.push(fused);
            }
        }
    }

    /// Adds, for each choice from `first` on, those that read operand `slot` through modifiers.
    fn absorb(&mut self, view: &View, absorbs: Absorbs, slot: usize, first: usize) {
        let is_free = |(_, node): &(u8, &Node)| node.op().is_some_and(|op| absorbs.intersects(Absorbs::of(op)));
        for index in first..self.all.len() {
            let push = |all: &mut Vec<Choice>, path, inner: &Node| {
                let mut choice = all[index].clone();
                (choice.paths[slot], choice.operands[slot]) = (path, inner.args()[0]);
                choice.cost += overhead(inner);
                choice.is_original &= inner.rule.is_none();
                all.push(choice);
            };
            for (step, outer) in steps(view, self.all[index].operands[slot]).filter(is_free).take(2) {
                push(&mut self.all, [step, 0], outer);
                let inner = steps(view, outer.args()[0]).filter(is_free).find(|(_, inner)| {
                    matches!(
                        (outer.op(), inner.op()),
                        (Some(Op::FNeg), Some(Op::FAbs)) | (Some(Op::INeg), Some(Op::IAbs))
                    )
                });
                if let Some((next, inner)) = inner {
                    push(&mut self.all, [step, next], inner);
                }
            }
        }
    }
}

fn steps<'a>(view: &View<'a>, id: Id) -> impl Iterator<Item = (u8, &'a Node)> + use<'a> {
    (1..=u8::MAX).zip(view[id].nodes)
}

fn datum<'a>(view: &View<'a>, id: Id) -> Option<&'a Datum> {
    view[id].data.constant.map(|number| &view.egraph.analysis.constants[number as usize])
}

fn overhead(node: &Node) -> u64 {
    PRESENCE + if node.rule.is_some() { NOVELTY } else { 0 }
}

pub fn price(view: &View, costs: &Costs, op: Op, node: &Node) -> Option<u32> {
    if op == Op::Declared {
        return costs.indexed(op, node.imm).prices[0];
    }
    let args: [_; 4] = std::array::from_fn(|at| datum(view, *node.args().get(at)?));
    let source = &view[node.args()[0]];
    let saturates = || source.nodes.iter().any(|it| it.op().is_some_and(|op| costs.indexed(op, it.imm).saturates));
    costs.price(op, (source.data.shape, node.shape), &args, saturates)
}
