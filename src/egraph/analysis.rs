//! The e-class analysis: what is known about each class, and how that changes when classes merge.

use super::node::{Head, Mode, Node};
use super::synonyms;
use crate::analysis::facts::{self, Facts, Known};
use crate::ir::{Datum, Freedoms, Op, Shape};
use crate::semantics::eval;
use crate::support::hash::HashMap;
use egg::{DidMerge, Id};

pub type EGraph = egg::EGraph<Node, Analysis>;

/// How often a class may narrow its facts from its operands. Around a cycle, an interval could shrink for ever.
const MAX_NARROWINGS: u8 = 8;

#[derive(Clone, Copy, Debug)]
pub struct ClassData {
    pub shape: Shape,
    /// The [`Node::class_mode`] of all its members. It has no meaning for an atom.
    pub mode: Mode,
    /// Its index in [`Analysis::constants`].
    pub constant: Option<u32>,
    /// For a constant vector with equal lanes, the class of that scalar.
    pub lane: Option<Id>,
    /// It contains a leaf or a constant, which is then its only visible member.
    pub is_atom: bool,
    pub facts: Facts,
    /// See [`crate::analysis::variation`].
    pub variation: u8,
    /// The loop depth of the outermost place that computes it.
    pub depth: u8,
    /// How often the input function uses it. This is counted only if a rule asks.
    pub uses: u8,
    /// It is computed or loaded with `RelaxedPrecision`.
    pub is_relaxed: bool,
    /// Some member has only operands of lower rank. So every class has a finite term, made of classes of lower rank.
    pub rank: u64,
    /// Some member is in [`Analysis::subsumed`].
    pub has_subsumed: bool,
    /// It is in [`Analysis::replacements`], so rules are no longer applied to it.
    pub is_replaced: bool,
    /// A rule has relied on its float bounds. Only its members in [`Analysis::protected`] are visible.
    pub is_protected: bool,
    /// It is a vector or matrix put together from parts that were loaded one by one, which is one load to a driver.
    pub is_gathered: bool,
    /// The iteration in which it is new, and the latest in which it had changed.
    pub born: u8,
    pub changed: u8,
    narrowings: u8,
    /// This is recomputed data for one member, not the data of another class.
    is_update: bool,
}

impl ClassData {
    /// The freedoms that a rule may use to rewrite this class.
    pub fn freedoms(&self) -> Freedoms {
        if self.is_protected { self.mode.granted - Freedoms::REARRANGE } else { self.mode.granted }
    }
}

/// A one-way rewrite: users of `from` may use `to`, but not the reverse. The classes stay separate.
#[derive(Clone, Copy, Debug)]
pub struct Replacement {
    pub from: Id,
    pub to: Id,
    /// `to` keeps the float bounds of `from`, so this may be used even if `from` is protected.
    pub is_protected: bool,
}

#[derive(Debug, Default)]
pub struct Analysis {
    pub constants: Vec<Datum>,
    numbers: HashMap<Datum, u32>,
    /// Nodes that a rule has simplified. They stay in the graph, and views hide them.
    pub subsumed: Vec<Node>,
    /// The members of protected classes that are known to respect the bounds.
    pub protected: Vec<Node>,
    pub replacements: Vec<Replacement>,
    /// Each of the [`synonyms`], with its class.
    pub synonyms: Vec<(Id, Node)>,
    /// Whether patterns see constant vectors, constant matrices and `splat`s as `construct`s.
    pub shows_constructs: bool,
    /// The iteration in which nodes added now are new.
    pub round: u8,
    /// Whether the float mode is `fast`.
    pub is_fast: bool,
    /// Whether rules that change rounding may have been applied. Float bounds are only approximate after that.
    pub is_inexact: bool,
    /// Two values that cannot be equal were merged, which takes a false rule.
    pub has_contradiction: bool,
    /// How many nodes have been folded to constants.
    pub folds: usize,
}

impl Analysis {
    fn intern(&mut self, datum: Datum) -> u32 {
        *self.numbers.entry(datum).or_insert_with_key(|datum| {
            self.constants.push(datum.clone());
            self.constants.len() as u32 - 1
        })
    }

    fn merge_facts(&mut self, a: &mut ClassData, b: &ClassData) -> DidMerge {
        let (mut ours, mut theirs) = (a.facts, b.facts);
        // Float bounds can be intersected only if both hold exactly. Otherwise keep those of the atom or the older class.
        let are_disjoint = ours.float.lo > theirs.float.hi || theirs.float.lo > ours.float.hi;
        if b.is_update || self.is_inexact || a.is_atom || b.is_atom || are_disjoint {
            let is_better = !b.is_update && (!b.is_atom, b.born) < (!a.is_atom, a.born);
            let float = if is_better { theirs.float } else { ours.float };
            (ours.float, theirs.float) = (float, float);
        }
        let Some(met) = ours.meet(&theirs) else {
            self.has_contradiction = true;
            return DidMerge(false, false);
        };
        let merged = DidMerge(met != a.facts, met != b.facts);
        if merged.0 && b.is_update && a.narrowings == MAX_NARROWINGS {
            return DidMerge(false, false);
        }
        a.narrowings += u8::from(merged.0 && b.is_update);
        a.facts = met;
        merged
    }
}

/// The class of a constant.
pub fn add_constant(egraph: &mut EGraph, datum: Datum) -> Id {
    let (shape, before) = (datum.shape, egraph.nodes().len());
    let number = egraph.analysis.intern(datum);
    let id = egraph.add(Node::atom(Head::Constant, shape, number));
    if egraph.analysis.shows_constructs && !shape.is_scalar() && usize::from(id) >= before {
        synonyms::split_constant(egraph, id, number);
    }
    id
}

/// The class of a constant, if the graph has it.
pub fn find_constant(egraph: &EGraph, datum: &Datum) -> Option<Id> {
    egraph.lookup(Node::atom(Head::Constant, datum.shape, *egraph.analysis.numbers.get(datum)?))
}

/// The value of `node` if its operands are constants and it is defined on them.
pub fn fold(egraph: &EGraph, node: &Node) -> Option<Datum> {
    let datum = |arg: Id| egraph[arg].data.constant.map(|number| &egraph.analysis.constants[number as usize]);
    let mut args = [datum(*node.args().first()?)?; 4];
    for (slot, &arg) in args.iter_mut().zip(node.args()).skip(1) {
        *slot = datum(arg)?;
    }
    eval::fold(node.op()?, node.imm, node.shape, &args[..node.args().len()])
}

/// The facts of `op`'s result, where `facts` gives those of each operand.
pub fn transfer<'a>(egraph: &'a EGraph, node: &Node, op: Op, facts: impl Fn(&'a ClassData) -> &'a Facts) -> Facts {
    let known = |&arg: &Id| {
        let class = &egraph[arg];
        Known { shape: class.data.shape, facts: facts(&class.data), identity: class.id.into() }
    };
    let mut args = [known(&node.args()[0]); 4];
    args.iter_mut().zip(node.args()).skip(1).for_each(|(slot, arg)| *slot = known(arg));
    facts::transfer(op, node.shape, &args[..node.args().len()])
}

impl egg::Analysis<Node> for Analysis {
    type Data = ClassData;

    /// The caller sets a leaf's variation and facts, and an op's rank and depth.
    fn make(egraph: &mut EGraph, node: &Node, _: Id) -> ClassData {
        let mut class = ClassData {
            shape: node.shape,
            mode: node.class_mode,
            constant: None,
            lane: None,
            is_atom: node.op().is_none(),
            facts: Facts::unknown(node.shape.scalar),
            variation: 0,
            depth: 0,
            uses: 0,
            is_relaxed: node.mode.relaxed,
            rank: 0,
            has_subsumed: false,
            is_replaced: false,
            is_protected: false,
            is_gathered: false,
            born: egraph.analysis.round,
            changed: 0,
            narrowings: 0,
            is_update: false,
        };
        match node.head {
            Head::Leaf => {}
            Head::Constant => {
                class.constant = Some(node.imm);
                class.facts = Facts::of_constant(&egraph.analysis.constants[node.imm as usize]);
            }
            Head::Op(op) => {
                class.variation = node.args().iter().map(|&arg| egraph[arg].data.variation).fold(1, u8::max);
                // A relaxed op may run at any precision from 16 bits up, so its result has no bounds.
                let facts = transfer(egraph, node, op, |class| &class.facts);
                class.facts = if node.mode.relaxed { Facts { hints: facts.hints, ..class.facts } } else { facts };
                let known = class.facts.only_value(node.shape.scalar).map(|bits| Datum::splat(node.shape, bits));
                class.constant = known.map(|datum| egraph.analysis.intern(datum));
            }
        }
        class
    }

    /// Folds a node whose operands have become constants since it was added.
    fn remake(egraph: &mut EGraph, node: &Node, id: Id) -> ClassData {
        let mut class = ClassData { is_update: true, ..Self::make(egraph, node, id) };
        let Some(datum) = fold(egraph, node).filter(|_| !egraph[id].data.is_atom) else { return class };
        if !involves_floats(egraph, node) {
            class.constant = Some(egraph.analysis.intern(datum));
        } else if !egraph[id].data.is_replaced {
            // Members that round differently fold to different constants, which must not become equal.
            let to = add_constant(egraph, datum);
            egraph[id].data.is_replaced = true;
            egraph.analysis.replacements.push(Replacement { from: id, to, is_protected: !egraph.analysis.is_inexact });
            egraph.analysis.folds += 1;
        }
        class
    }

    fn merge(&mut self, a: &mut ClassData, b: ClassData) -> DidMerge {
        if b.is_update && a.is_atom {
            return DidMerge(false, false);
        }
        self.has_contradiction |= a.is_atom && b.is_atom && a.constant.is_some() == b.constant.is_some();
        let mut merged = self.merge_facts(a, &b);
        merged = merged | DidMerge(a.variation > b.variation, a.variation < b.variation);
        merged = merged | DidMerge(a.constant.is_none() && b.constant.is_some(), a.constant != b.constant);
        a.variation = a.variation.min(b.variation);
        let is_constant = a.is_atom && a.constant.is_some();
        if b.is_atom && !is_constant || a.constant.is_none() && !a.is_atom {
            (a.constant, a.lane) = (b.constant, b.lane);
        }
        if b.is_update {
            a.changed = if merged.0 { self.round } else { a.changed };
            return merged;
        }
        debug_assert!(a.is_atom || b.is_atom || a.mode == b.mode, "classes with different modes were merged");
        // The merge can enable new matches only if both classes had users, or if the older one has new facts.
        let were_known = a.born.max(b.born) < self.round;
        let has_learnt = if a.born <= b.born { merged.0 } else { merged.1 };
        a.changed = if were_known || has_learnt { self.round } else { a.changed.max(b.changed) };
        (a.rank, a.depth, a.born) = (a.rank.min(b.rank), a.depth.min(b.depth), a.born.min(b.born));
        a.uses = a.uses.saturating_add(b.uses);
        a.is_relaxed &= b.is_relaxed;
        a.is_atom |= b.is_atom;
        a.has_subsumed |= b.has_subsumed;
        a.is_replaced |= b.is_replaced;
        a.is_protected |= b.is_protected;
        a.is_gathered |= b.is_gathered;
        merged
    }

    /// Adds the constant node to a class whose value has become known, and the scalar of a constant splat.
    fn modify(egraph: &mut EGraph, id: Id) {
        let data = &egraph[id].data;
        let Some(datum) = data.constant.map(|number| &egraph.analysis.constants[number as usize]) else { return };
        if !data.is_atom {
            let constant = add_constant(egraph, datum.clone());
            egraph.analysis.folds += 1;
            egraph.union(id, constant);
        } else if data.shape.is_vector()
            && data.lane.is_none()
            && let Some(bits) = datum.uniform()
        {
            let scalar = Datum::splat(datum.shape.scalar.into(), bits);
            egraph[id].data.lane = Some(add_constant(egraph, scalar));
        }
    }
}

fn involves_floats(egraph: &EGraph, node: &Node) -> bool {
    node.shape.scalar.is_float() || egraph[node.args()[0]].data.shape.scalar.is_float()
}
