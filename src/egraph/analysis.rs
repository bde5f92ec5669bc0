//! What is known of each class, and how that changes when classes merge.

use super::node::{Head, Mode, Node};
use crate::analysis::facts::{self, Facts, Known};
use crate::ir::{Datum, Freedoms, Op, Shape};
use crate::semantics::eval;
use crate::support::hash::HashMap;
use egg::{DidMerge, Id};

pub type EGraph = egg::EGraph<Node, Analysis>;

/// An interval can shrink by one for ever around a cycle, so a class learns from its operands only so often.
const MAX_REFINEMENTS: u8 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Class {
    pub shape: Shape,
    /// The number of its bits in [`Analysis::constants`].
    pub constant: Option<u32>,
    /// For a constant vector whose lanes agree, the class of that scalar.
    pub lane: Option<Id>,
    /// Its only member is a leaf or a constant.
    pub is_atom: bool,
    pub facts: Facts,
    /// As in `variation`.
    pub variation: u8,
    /// How many loops lie around the outermost place that computes it.
    pub depth: u8,
    /// Some member has only operands of lower rank. So every class has a finite term, and one that does not pass
    /// through any class of the same or a higher rank.
    pub rank: u64,
    /// The freedoms that all its users allow.
    pub tolerance: Freedoms,
    /// The freedoms that it took to call its members equal. Always within `tolerance`.
    pub spread: Freedoms,
    /// It has replaced a node that it is not exactly equal to. egg's table still leads from that node to here.
    pub has_replaced: bool,
    /// Since then congruence has brought in more than a single node, or a node that its rank rests on.
    pub is_suspect: bool,
    /// How many nodes have joined it.
    pub members: u16,
    /// The iteration that first sees it, and the one that first sees it as it now is.
    pub born: u8,
    pub changed: u8,
    refinements: u8,
    /// It is news about a member, not another class.
    is_update: bool,
}

#[derive(Debug, Default)]
pub struct Analysis {
    pub constants: Vec<Datum>,
    numbers: HashMap<Datum, u32>,
    /// The iteration that will see what is added now.
    pub round: u8,
    /// Whether rules that round differently may have fired. Bounds on floats are only approximate from then on.
    pub is_inexact: bool,
    /// Whether merges now come from congruence rather than from rules.
    pub is_rebuilding: bool,
    /// Why the graph can no longer be trusted. Merges by congruence cannot be refused, only noticed.
    pub conflict: Option<&'static str>,
    /// How many nodes have turned out to be constants.
    pub folds: usize,
}

impl Analysis {
    fn intern(&mut self, datum: Datum) -> u32 {
        *self.numbers.entry(datum).or_insert_with_key(|datum| {
            self.constants.push(datum.clone());
            self.constants.len() as u32 - 1
        })
    }

    fn merge_facts(&mut self, a: &mut Class, b: &Class) -> DidMerge {
        let (mut ours, mut theirs) = (a.facts, b.facts);
        if b.is_update || self.is_inexact || !(a.spread | b.spread).is_empty() {
            let is_better = !b.is_update && (!b.is_atom, b.born) < (!a.is_atom, a.born);
            let float = if is_better { theirs.float } else { ours.float };
            (ours.float, theirs.float) = (float, float);
        }
        let Some(met) = ours.meet(&theirs) else {
            self.conflict = Some("two equal values have no value in common");
            return DidMerge(false, false);
        };
        let merged = DidMerge(met != a.facts, met != b.facts);
        if merged.0 && b.is_update && a.refinements == MAX_REFINEMENTS {
            return DidMerge(false, false);
        }
        a.refinements += u8::from(merged.0 && b.is_update);
        a.facts = met;
        merged
    }
}

/// The class of a constant.
pub fn add_constant(egraph: &mut EGraph, datum: Datum) -> Id {
    let shape = datum.shape;
    let number = egraph.analysis.intern(datum);
    egraph.add(Node::new(Head::Constant, shape, Mode::default(), number, &[]))
}

/// The class of a constant, if the graph has it.
pub fn find_constant(egraph: &EGraph, datum: &Datum) -> Option<Id> {
    egraph.lookup(Node::new(Head::Constant, datum.shape, Mode::default(), *egraph.analysis.numbers.get(datum)?, &[]))
}

/// The value of `node` if its operands are constants and it is defined on them.
pub fn fold(egraph: &EGraph, node: &Node) -> Option<Datum> {
    let datum = |arg: Id| egraph[arg].data.constant.map(|number| &egraph.analysis.constants[number as usize]);
    let mut args = [datum(*node.args().first()?)?; 4];
    for (slot, &arg) in args.iter_mut().zip(node.args()).skip(1) {
        *slot = datum(arg)?;
    }
    eval::fold(node.op()?, node.imm, node.shape, &args[..node.args().len()]).map(|datum| with_plain_zeros(node, datum))
}

/// Rules that ignore the sign of zero give 0.0. A fold must too, or congruence would make 0.0 equal to -0.0.
/// What only moves bits keeps them.
fn with_plain_zeros(node: &Node, mut datum: Datum) -> Datum {
    let scalar = datum.shape.scalar;
    if scalar.is_float() && !node.op().is_some_and(Op::keeps_bits) && node.mode.granted.contains(Freedoms::NSZ) {
        datum.lanes.iter_mut().filter(|lane| **lane == scalar.sign_bit()).for_each(|lane| *lane = 0);
    }
    datum
}

/// The facts of `op`'s result, given what `facts` says of each operand's class.
pub fn transfer<'a>(egraph: &'a EGraph, node: &Node, op: Op, facts: impl Fn(&'a Class) -> &'a Facts) -> Facts {
    let known = |&arg: &Id| {
        let class = &egraph[arg];
        Known { shape: class.data.shape, facts: facts(&class.data), identity: class.id.into() }
    };
    let mut args = [known(&node.args()[0]); 4];
    args.iter_mut().zip(node.args()).skip(1).for_each(|(slot, arg)| *slot = known(arg));
    facts::transfer(op, node.shape, &args[..node.args().len()])
}

impl egg::Analysis<Node> for Analysis {
    type Data = Class;

    /// Whoever adds a leaf sets its variation and facts, and whoever adds an op its rank, depth and tolerance.
    fn make(egraph: &mut EGraph, node: &Node, _: Id) -> Class {
        let round = egraph.analysis.round;
        let mut class = Class {
            shape: node.shape,
            constant: None,
            lane: None,
            is_atom: node.op().is_none(),
            facts: Facts::unknown(node.shape.scalar),
            variation: 0,
            depth: 0,
            rank: 0,
            tolerance: Freedoms::all(),
            spread: Freedoms::empty(),
            has_replaced: false,
            is_suspect: false,
            members: 1,
            born: round,
            changed: 0,
            refinements: 0,
            is_update: false,
        };
        match node.head {
            Head::Leaf => {}
            Head::Constant => {
                class.constant = Some(node.imm);
                class.facts = Facts::of_constant(&egraph.analysis.constants[node.imm as usize]);
            }
            Head::Op(op) => {
                class.variation = node.args().iter().map(|&arg| egraph[arg].data.variation).fold(0, u8::max);
                // A relaxed op may run at any precision from 16 bits up, so its result may be anything.
                if !node.mode.relaxed {
                    class.facts = transfer(egraph, node, op, |class| &class.facts);
                }
                let known = class.facts.only_value(node.shape.scalar).map(|bits| Datum::splat(node.shape, bits));
                let folded = if class.variation == 0 { fold(egraph, node) } else { None };
                class.constant = folded.or(known).map(|datum| egraph.analysis.intern(datum));
                class.variation = class.variation.max(1);
            }
        }
        class
    }

    fn remake(egraph: &mut EGraph, node: &Node, id: Id) -> Class {
        Class { is_update: true, ..Self::make(egraph, node, id) }
    }

    fn merge(&mut self, a: &mut Class, b: Class) -> DidMerge {
        if b.is_update && a.is_atom {
            return DidMerge(false, false);
        }
        let mut merged = self.merge_facts(a, &b);
        merged = merged | DidMerge(a.variation > b.variation, a.variation < b.variation);
        merged = merged | DidMerge(a.constant.is_none() && b.constant.is_some(), a.constant != b.constant);
        a.variation = a.variation.min(b.variation);
        if b.is_atom || a.constant.is_none() && !a.is_atom {
            (a.constant, a.lane) = (b.constant, b.lane);
        }
        if b.is_update {
            a.changed = if merged.0 { self.round } else { a.changed };
            return merged;
        }
        if a.is_atom && b.is_atom {
            self.conflict = Some("two different constants or inputs were found equal");
        } else if !a.tolerance.contains(b.spread) || !b.tolerance.contains(a.spread) {
            self.conflict = Some("an inexact form became a choice for precise code");
        }
        // Patterns see something new here only if both classes had users before.
        let were_known = a.born.max(b.born) < self.round;
        let has_learnt = if a.born <= b.born { merged.0 } else { merged.1 };
        a.changed = if were_known || has_learnt { self.round } else { a.changed.max(b.changed) };
        let brings = |to: &Class, from: &Class| to.has_replaced && (from.members > 1 || from.rank < to.rank);
        a.is_suspect |= b.is_suspect || self.is_rebuilding && (brings(a, &b) || brings(&b, a));
        a.members = a.members.saturating_add(b.members);
        a.is_atom |= b.is_atom;
        (a.rank, a.depth, a.born) = (a.rank.min(b.rank), a.depth.min(b.depth), a.born.min(b.born));
        (a.tolerance, a.spread) = if a.is_atom {
            (Freedoms::all(), Freedoms::empty())
        } else {
            (a.tolerance & b.tolerance, a.spread | b.spread)
        };
        a.has_replaced |= b.has_replaced;
        merged
    }

    /// Leaves a constant or a leaf alone in its class.
    fn modify(egraph: &mut EGraph, id: Id) {
        let class = &mut egraph[id];
        match class.data.constant {
            _ if class.data.is_atom && class.nodes.len() > 1 => class.nodes.retain(|node| node.op().is_none()),
            Some(number) if !class.data.is_atom => {
                class.data.facts = Facts::unknown(class.data.shape.scalar);
                egraph.analysis.folds += 1;
                let constant = add_constant(egraph, egraph.analysis.constants[number as usize].clone());
                egraph.union(id, constant);
            }
            Some(number) if class.data.shape.is_vector() && class.data.lane.is_none() => {
                let datum = &egraph.analysis.constants[number as usize];
                if let Some(scalar) = datum.uniform().map(|bits| Datum::splat(datum.shape.scalar.into(), bits)) {
                    egraph[id].data.lane = Some(add_constant(egraph, scalar));
                }
            }
            _ => {}
        }
    }
}
