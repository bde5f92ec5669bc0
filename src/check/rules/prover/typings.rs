//! Which typings of a rule need a proof of their own, and into which cases a hard one can be split.

use super::super::instance::{Instance, Node, NodeKind};
use crate::ir::{Kind, Scalar, Shape, Signature};
use crate::rules::expr::{Expr, Function, Query};
use crate::rules::syntax::{Slot, Sort};
use crate::support::hash::HashSet;

/// The instances whose proofs cover all the others. Each comes with the width of its widest lane, ignoring amounts.
///
/// If every op is lanewise, a proof for scalars covers vectors. A proof for a wide shift amount covers narrower ones.
pub fn representatives<'a, 'r>(instances: &'a [Instance<'r>]) -> Vec<(u8, &'a Instance<'r>)> {
    let mut order: Vec<&Instance> = instances.iter().filter(|instance| !instance.is_ruled_out()).collect();
    order.sort_by_cached_key(|instance| std::cmp::Reverse(bits_of_amounts(instance)));
    let (mut seen, mut chosen) = (HashSet::default(), Vec::new());
    for instance in order {
        let mut counts_lanes = !instance.is_lanewise();
        instance.walk(&mut |expr| counts_lanes |= matches!(expr, Expr::Query(Query::Lanes, _)));
        let amounts = amounts(instance);
        let outline = |(at, node): (usize, &Node)| {
            let shape = if counts_lanes { node.shape } else { node.shape.scalar.into() };
            if amounts.contains(&at) { shape.of(Scalar::BOOL) } else { shape }
        };
        let shapes: Vec<Shape> = instance.nodes.iter().enumerate().map(outline).collect();
        let width = shapes.iter().map(|shape| shape.scalar.bits).max().unwrap_or(1);
        // An amount covers only narrower ones, and the guard may have ruled out the widest.
        let widths: Vec<u8> = amounts.iter().map(|&at| instance.nodes[at].shape.scalar.bits).collect();
        let covers =
            |(other, wider): &(Vec<Shape>, Vec<u8>)| *other == shapes && wider.iter().zip(&widths).all(|(a, b)| a >= b);
        if !seen.iter().any(covers) {
            seen.insert((shapes, widths));
            chosen.push((width, instance));
        }
    }
    chosen.sort_by_key(|&(width, _)| width);
    chosen
}

fn bits_of_amounts(instance: &Instance) -> u32 {
    amounts(instance).iter().map(|&at| u32::from(instance.nodes[at].shape.scalar.bits)).sum()
}

/// For each use of a node as an operand, whether it is a shift amount, a field's place or size, or an index.
fn uses<'a>(instance: &'a Instance, node: usize) -> impl Iterator<Item = bool> + 'a {
    instance.nodes.iter().flat_map(move |user| {
        let (first, args) = match &user.kind {
            NodeKind::Op(op, _, args) => match op.signature() {
                Signature::Shift | Signature::Index => (1, &args[..]),
                Signature::BitField(count) => (count.into(), &args[..]),
                Signature::Update => (2, &args[..]),
                _ => (args.len(), &args[..]),
            },
            _ => (0, &[][..]),
        };
        args.iter().enumerate().filter(move |&(_, &arg)| arg == node).map(move |(position, _)| position >= first)
    })
}

/// The nodes that are amounts and nothing else, and whose unsigned value is all that matters.
fn amounts(instance: &Instance) -> Vec<usize> {
    let mut probed = Vec::new();
    instance.walk(&mut |expr| match *expr {
        Expr::Query(Query::Lo | Query::Hi | Query::Ones | Query::Lanes, _) => {}
        Expr::Query(_, slot) => probed.push(slot),
        Expr::Same(a, b) => probed.extend([a, b]),
        _ => {}
    });
    let is_plain = |at: usize| match instance.nodes[at].kind {
        NodeKind::Variable(slot) => !probed.contains(&slot),
        NodeKind::Computed(&Expr::Constant(slot)) => {
            !probed.contains(&slot) && instance.nodes[at].shape.scalar == instance.shapes[slot].scalar
        }
        NodeKind::Literal(bits, _) => bits < 128,
        _ => false,
    };
    let is_amount = |&at: &usize| at != instance.right && is_plain(at) && uses(instance, at).all(|is_amount| is_amount);
    let mut amounts: Vec<usize> = (0..instance.nodes.len()).filter(is_amount).collect();
    // A copy of `#c` on the right is an amount only along with `#c` itself.
    let all = amounts.clone();
    amounts.retain(|&at| match instance.nodes[at].kind {
        NodeKind::Computed(&Expr::Constant(slot)) => instance.slots[slot].is_some_and(|node| all.contains(&node)),
        _ => true,
    });
    amounts
}

/// Variables whose interesting values are few, with those values: amounts, constants near a power of two, and
/// constants with few bits set.
pub fn splits(instance: &Instance) -> Vec<(Slot, Vec<u64>)> {
    let (mut powers, mut counted) = (Vec::new(), Vec::new());
    instance.walk(&mut |expr| {
        if let &Expr::Call(function @ (Function::IsPow2 | Function::Popcount), _) = expr {
            expr.walk(&mut |part| {
                if let &Expr::Constant(slot) | &Expr::Query(Query::Signed, slot) = part {
                    if function == Function::IsPow2 { &mut powers } else { &mut counted }.push(slot);
                }
            });
        }
    });
    let split = |slot: Slot| {
        let (node, scalar) = (instance.slots[slot]?, instance.shapes[slot].scalar);
        let mut values: Vec<u64> = match scalar.kind == Kind::Int && instance.is_free(slot) && instance.is_lanewise() {
            true if uses(instance, node).any(|is_amount| is_amount) => {
                let others = (0..instance.nodes.len()).filter(|&at| uses(instance, at).all(|is_amount| !is_amount));
                (0..=others.map(|at| instance.nodes[at].shape.scalar.bits).max()?.into()).collect()
            }
            true if powers.contains(&slot) => {
                let near = (0..scalar.bits).map(|log| 1u64 << log).flat_map(|power| [power, power - 1, power + 1]);
                near.flat_map(|value| [value, value.wrapping_neg() & scalar.mask()]).collect()
            }
            true if counted.contains(&slot) => {
                (0..scalar.bits).flat_map(|high| (0..=high).map(move |low| 1 << high | 1 << low)).chain([0]).collect()
            }
            _ => return None,
        };
        values.sort_unstable();
        values.dedup();
        Some((slot, values))
    };
    (0..instance.slots.len()).filter_map(split).collect()
}

/// The first constant that has only 256 values, with all of them.
pub fn byte(instance: &Instance) -> Vec<(Slot, Vec<u64>)> {
    let is_byte =
        |&slot: &Slot| instance.sort(slot) == Sort::Constant && instance.shapes[slot].scalar == Scalar::int(8);
    let first = (0..instance.slots.len()).find(is_byte).filter(|_| instance.is_lanewise());
    first.map(|slot| (slot, (0..256).collect())).into_iter().collect()
}
