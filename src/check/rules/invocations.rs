//! Gives meaning to a rule's derivatives, subgroup operations and samples, for the tester and the prover.
//!
//! Each variable gets a copy for every other invocation that the rule looks at, unless its guard says that it is uniform.
//! `(dpdx A)` is then a difference of two copies of `A`. The copies are unrelated, except that the guard's facts hold for
//! each, so the model allows all that a real quad or subgroup can do.

use super::instance::{self, Instance, Node, NodeKind};
use crate::ir::across::{self, Detail, Meaning};
use crate::ir::{Domain, Op, Scalar, Shape};
use crate::rules::expr::{Expr, Function, Number, Query};
use crate::rules::syntax::{Index, Rule, Slot, Sort};
use crate::support::hash::HashMap;

/// What sets an invocation apart from the one that the rule is about: which one of the subgroup it is, and its column
/// and row in a quad.
type Invocation = [String; 3];

const SEPARATOR: &str = " in ";
/// The name of a variable that says whether an invocation takes part in a sum.
const ACTIVE: &str = "is active";

/// `rule` with the variables and the guard of the other invocations. `None` if it looks at none.
pub fn with_copies(rule: &Rule) -> Option<Rule> {
    let first = instance::first(rule).filter(|instance| instance.ops().any(|op| op == Op::Across))?;
    let mut spreader = Spreader::new(&first);
    spreader.spread();
    let (mut whole, mut conditions) = (rule.clone(), first.conditions().to_vec());
    for invocation in &spreader.invocations[1..] {
        let mut slots: Vec<Slot> = (0..rule.variables.len()).collect();
        for slot in (0..slots.len()).filter(|&slot| varies(&first, slot)) {
            slots[slot] = whole.variables.len();
            whole.variables.push((name(&rule.variables[slot].0, invocation), Sort::Value));
        }
        conditions.extend(first.conditions().iter().filter_map(|condition| renamed(condition, &slots)));
    }
    whole.variables.extend(spreader.flags.into_iter().map(|flag| (flag, Sort::Value)));
    whole.guard = (!conditions.is_empty()).then_some(Expr::Call(Function::And, conditions));
    Some(whole)
}

/// The shape of a variable that [`with_copies`] added. `shapes` has those of the rule's own.
pub fn shape_of_copy(rule: &Rule, slot: Slot, shapes: &[Option<Shape>]) -> Option<Shape> {
    let (own, _) = rule.variables[slot].0.split_once(SEPARATOR)?;
    if own == ACTIVE {
        return Some(Scalar::BOOL.into());
    }
    // Each `_` is a variable of its own, and their copies are in the same order.
    let earlier = rule.variables[..slot].iter().filter(|other| other.0 == rule.variables[slot].0).count();
    shapes[(0..slot).filter(|&other| rule.variables[other].0 == own).nth(earlier)?]
}

/// Whether a large subgroup can do more than the model, as it can in a sum or a bitwise reduction of many values.
pub fn is_partial(rule: &Rule) -> bool {
    instance::first(rule).is_some_and(|instance| {
        let has_variables = (0..instance.slots.len()).any(|slot| varies(&instance, slot));
        rows(&instance).any(|row| match row.meaning {
            Meaning::Reduction(Op::And | Op::Or) => has_variables && row.domain != Some(Domain::Bool),
            meaning => meaning == Meaning::Reduction(Op::IAdd),
        })
    })
}

/// An instance of a rule from [`with_copies`], with ordinary ops only.
pub fn spread<'r>(instance: &Instance<'r>) -> Instance<'r> {
    let mut spreader = Spreader::new(instance);
    spreader.spread();
    spreader.out
}

fn rows<'a>(instance: &'a Instance) -> impl Iterator<Item = &'static across::Row> + 'a {
    instance.nodes.iter().filter_map(|node| match node.kind {
        NodeKind::Op(Op::Across, Index::Fixed(row), _) => Some(&across::TABLE[row as usize]),
        _ => None,
    })
}

fn name(variable: &str, invocation: &Invocation) -> String {
    let parts: Vec<&str> = invocation.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
    format!("{variable}{SEPARATOR}{}", parts.join(", "))
}

fn varies(instance: &Instance, slot: Slot) -> bool {
    let is_uniform =
        |condition: &Expr| matches!(*condition, Expr::Query(Query::IsUniform | Query::IsConstant, of) if of == slot);
    instance.sort(slot) == Sort::Value
        && instance.slots[slot].is_some()
        && !instance.conditions().iter().any(is_uniform)
}

/// A condition of the guard about other variables. `None` if it has a hint, which says nothing about them.
fn renamed(expr: &Expr, slots: &[Slot]) -> Option<Expr> {
    use Query::*;
    Some(match *expr {
        Expr::Query(Variation | IsUniform | IsConstant | IsUsedOnce | IsRisky | IsModerate, _) => return None,
        Expr::Same(..) | Expr::Exists(_) | Expr::Safety(_) => return None,
        Expr::Query(query, slot) => Expr::Query(query, slots[slot]),
        Expr::Call(function, ref args) => {
            Expr::Call(function, args.iter().map(|arg| renamed(arg, slots)).collect::<Option<_>>()?)
        }
        _ => expr.clone(),
    })
}

struct Spreader<'a, 'r> {
    source: &'a Instance<'r>,
    out: Instance<'r>,
    /// The rule's own comes first.
    invocations: Vec<Invocation>,
    flags: Vec<String>,
    /// The new node for a node of the source in an invocation.
    placed: HashMap<(usize, Invocation), usize>,
}

impl<'a, 'r> Spreader<'a, 'r> {
    fn new(source: &'a Instance<'r>) -> Self {
        let out = Instance { nodes: Vec::new(), aliases: Vec::new(), ..source.clone() };
        Spreader {
            source,
            out,
            invocations: vec![Invocation::default()],
            flags: Vec::new(),
            placed: HashMap::default(),
        }
    }

    fn spread(&mut self) {
        let (source, own) = (self.source, Invocation::default());
        // A first run finds the invocations, so that all of their variables can be laid out with the left side.
        [source.left, source.right].into_iter().for_each(|root| _ = self.at(root, &own));
        (self.out.nodes, self.placed) = Default::default();
        self.out.slots.fill(None);
        let mut next = 0;
        while let Some(invocation) = self.invocations.get(next).cloned() {
            for slot in (0..source.slots.len()).filter(|&slot| next == 0 || varies(source, slot)) {
                let Some(node) = source.slots[slot] else { continue };
                let (node, copy) = (self.at(node, &invocation), self.slot(slot, &invocation));
                self.out.slots[copy] = Some(node);
            }
            next += 1;
        }
        self.flags.clone().into_iter().for_each(|flag| _ = self.flag(flag));
        self.out.aliases = source.aliases.iter().map(|&(a, b)| (self.at(a, &own), self.at(b, &own))).collect();
        // The left side ends with its root.
        let left = self.at(source.left, &own);
        self.out.left = self.push(self.out.nodes[left].kind.clone(), self.out.nodes[left].shape);
        self.out.right = self.at(source.right, &own);
    }

    /// The copy of a variable. Until the rule has its copies, it is the variable itself.
    fn slot(&self, slot: Slot, invocation: &Invocation) -> Slot {
        let variables = &self.source.rule.variables;
        let wanted = name(&variables[slot].0, invocation);
        let earlier = variables[..slot].iter().filter(|variable| variable.0 == variables[slot].0).count();
        (0..variables.len()).filter(|&copy| variables[copy].0 == wanted).nth(earlier).unwrap_or(slot)
    }

    fn push(&mut self, kind: NodeKind<'r>, shape: Shape) -> usize {
        self.out.nodes.push(Node { kind, shape });
        self.out.nodes.len() - 1
    }

    fn op(&mut self, op: Op, shape: Shape, args: &[usize]) -> usize {
        self.push(NodeKind::Op(op, Index::Fixed(0), args.into()), shape)
    }

    fn flag(&mut self, name: String) -> usize {
        let slot = self.source.rule.variables.iter().position(|variable| variable.0 == name);
        if !self.flags.contains(&name) {
            self.flags.push(name);
        }
        let kind = slot.map_or(NodeKind::Literal(1, Number::Bool(true)), NodeKind::Variable);
        let node = self.push(kind, Scalar::BOOL.into());
        slot.into_iter().for_each(|slot| _ = self.out.slots[slot].get_or_insert(node));
        node
    }

    fn at(&mut self, node: usize, invocation: &Invocation) -> usize {
        let source = self.source;
        let is_fixed = (0..source.slots.len()).any(|slot| source.slots[slot] == Some(node) && !varies(source, slot));
        let invocation = if is_fixed { &Invocation::default() } else { invocation };
        if !self.invocations.contains(invocation) {
            self.invocations.push(invocation.clone());
        }
        if let Some(&placed) = self.placed.get(&(node, invocation.clone())) {
            return placed;
        }
        let Node { kind, shape } = &source.nodes[node];
        let placed = match *kind {
            NodeKind::Variable(slot) => self.push(NodeKind::Variable(self.slot(slot, invocation)), *shape),
            NodeKind::Op(Op::Across, Index::Fixed(row), ref args) => self.across(row, args, *shape, invocation),
            NodeKind::Op(op, index, ref args) => {
                let args = args.iter().map(|&arg| self.at(arg, invocation)).collect();
                self.push(NodeKind::Op(op, index, args), *shape)
            }
            _ => self.push(kind.clone(), *shape),
        };
        self.placed.insert((node, invocation.clone()), placed);
        placed
    }

    fn across(&mut self, row: u32, args: &[usize], shape: Shape, here: &Invocation) -> usize {
        let (row, member) = (&across::TABLE[row as usize], |name: String| [name, String::new(), String::new()]);
        match row.meaning {
            Meaning::Derivative([true, true], detail) => {
                let slopes = [1, 2].map(|axis| self.slope(args[0], shape, here, axis, detail));
                let sizes = slopes.map(|slope| self.op(Op::FAbs, shape, &[slope]));
                self.op(Op::FAdd, shape, &sizes)
            }
            Meaning::Derivative([is_x, _], detail) => {
                self.slope(args[0], shape, here, if is_x { 1 } else { 2 }, detail)
            }
            Meaning::First => self.at(args[0], &member("invocation 0".into())),
            Meaning::Chosen => {
                let id = self.at(args[1], here);
                let id = match self.out.nodes[id].kind {
                    NodeKind::Variable(slot) | NodeKind::Computed(&Expr::Constant(slot))
                        if *here == Invocation::default() =>
                    {
                        self.source.rule.variables[slot].0.clone()
                    }
                    NodeKind::Literal(_, number) | NodeKind::Computed(&Expr::Literal(number)) => format!("{number:?}"),
                    _ => name(&format!("term {}", args[1]), here),
                };
                let from = if row.name == "shufflexor" { name(row.name, here) } else { "invocation".into() };
                self.at(args[0], &member(format!("{from} ({id})")))
            }
            // Each minimum or vote of a subgroup has one invocation that decides it.
            Meaning::Reduction(op) => {
                let others =
                    rows(self.source).filter(|row| matches!(row.meaning, Meaning::Reduction(_))).count().max(2);
                (0..others).fold(self.at(args[0], &Invocation::default()), |all, other| {
                    let other = member(format!("invocation {other}"));
                    let mut value = self.at(args[0], &other);
                    if op == Op::IAdd {
                        let mut is_active = self.flag(name(ACTIVE, &other));
                        if !shape.is_scalar() {
                            is_active = self.op(Op::Splat, shape.of(Scalar::BOOL), &[is_active]);
                        }
                        let zero = self.push(NodeKind::Literal(0, Number::Int(0)), shape);
                        value = self.op(Op::Select, shape, &[is_active, value, zero]);
                    }
                    self.op(op, shape, &[all, value])
                })
            }
            Meaning::Sample => self.at(args[0], here),
            Meaning::CubeSample => {
                let direction = self.at(args[0], here);
                self.op(Op::Normalize, shape, &[direction])
            }
        }
    }

    /// The difference of `node` along an axis, which is an index into an [`Invocation`].
    fn slope(&mut self, node: usize, shape: Shape, here: &Invocation, axis: usize, detail: Detail) -> usize {
        const AXES: [&str; 3] = ["", "column", "row"];
        let ends = [1, 0].map(|end| {
            let mut there = here.clone();
            there[axis] = format!("{}{} {end}", if detail == Detail::Either { "some " } else { "" }, AXES[axis]);
            if detail == Detail::Coarse {
                there[3 - axis] = format!("{} 0", AXES[3 - axis]);
            }
            self.at(node, &there)
        });
        self.op(Op::FSub, shape, &ends)
    }
}
