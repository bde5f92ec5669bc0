//! The part of the graph that one question is about. Below it, terms count as unknown values, which is always sound.

use super::simulate::{Signature, awkward, evaluate};
use crate::semantics::interp::mix;
use crate::semantics::symbolic::{Graph, Head, Node};
use crate::support::hash::HashMap;
use std::collections::BTreeMap;

/// How many times the samples are drawn before the solver is asked.
const ROUNDS: u64 = 6;

/// The terms in order, each with whether it counts as an unknown value.
#[derive(PartialEq, Eq)]
pub struct Cone(pub Vec<(Node, bool)>);

impl Cone {
    /// Follows each side down to the terms that both have, and `depth` steps into those, up to `size` terms in all.
    pub fn new(graph: &Graph, sides: [&[Node]; 2], depth: u32, size: usize) -> Cone {
        // For each term: which sides use it, and how many more steps may be taken.
        let mut open = BTreeMap::<Node, (u8, u32)>::new();
        for (side, roots) in sides.into_iter().enumerate() {
            roots.iter().for_each(|&root| open.entry(root).or_insert((0, depth)).0 |= 1 << side);
        }
        let mut terms = Vec::new();
        while let Some((node, (users, steps))) = open.pop_last() {
            let steps = if users == 0b11 { steps.checked_sub(1) } else { Some(steps) };
            let is_unknown = match graph.head(node) {
                Head::Constant(_) | Head::Undefined => false,
                Head::Across(_) => true,
                _ => graph.args(node).is_empty() || steps.is_none() || terms.len() >= size,
            };
            terms.push((node, is_unknown));
            for &arg in graph.args(node).iter().filter(|_| !is_unknown) {
                let entry = open.entry(arg).or_default();
                *entry = (entry.0 | users, entry.1.max(steps.unwrap_or(0)));
            }
        }
        terms.reverse();
        Cone(terms)
    }

    pub fn has_unknown_terms(&self, graph: &Graph) -> bool {
        self.0.iter().any(|&(node, is_unknown)| is_unknown && matches!(graph.head(node), Head::Op(_)))
    }

    /// Whether samples show that `second` cannot stand for `first`, for all values of the unknowns.
    pub fn refutes(&self, graph: &Graph, first: Node, second: Node) -> bool {
        let constants: Vec<u64> = self.0.iter().filter_map(|&(node, _)| graph.bits(node)).collect();
        let position: HashMap<Node, usize> = self.0.iter().enumerate().map(|(at, &(node, _))| (node, at)).collect();
        (0..ROUNDS).any(|round| {
            let mut values = Vec::<Signature>::with_capacity(self.0.len());
            for (at, &(node, is_unknown)) in (0..).zip(&self.0) {
                values.push(match is_unknown {
                    true => awkward(graph.scalar(node), mix(round, at), &constants, graph.may_be_undefined(node)),
                    false => evaluate(graph, node, |arg| &values[position[&arg]]),
                });
            }
            !values[position[&first]].allows(&values[position[&second]])
        })
    }
}
