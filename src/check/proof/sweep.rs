//! Builds the goals anew from the inputs up, and on the way replaces each term of the first shader by one of the
//! second that provably may stand for it. Each question is then small, since all that lies below is shared.

use super::cone::Cone;
use super::goals::Goals;
use super::judge::Judge;
use super::simulate::{Signature, evaluate};
use crate::ir::{Op, Scalar};
use crate::semantics::symbolic::{Graph, Head, Node};
use crate::support::error::Error;
use crate::support::hash::HashMap;

/// The most terms that are tried as a replacement for one.
const MAX_CANDIDATES: usize = 4;
/// How far a question reaches into the shared terms, in successive tries.
const DEPTHS: [u32; 4] = [0, 1, 3, 8];
const MAX_CONE: usize = 400;
/// The most work on candidates and cones, in terms looked at.
const MAX_STEPS: usize = 400_000_000;

struct Sweeper<'s, 'j> {
    graph: Graph,
    signatures: Vec<Signature>,
    judge: &'s mut Judge<'j>,
    /// The terms of the second shader.
    targets: HashMap<Scalar, Vec<Node>>,
    /// The first term that is not one of those.
    boundary: usize,
    /// What stands for each term that has been looked at. `None` if the solver failed on a likely replacement.
    replacements: HashMap<Node, Option<Node>>,
    steps: usize,
}

/// Returns the graph that `goals` are in afterwards. `symbols` replace the values that loops carry.
pub fn sweep(old: &Graph, symbols: &HashMap<Node, Head>, goals: &mut Goals, judge: &mut Judge) -> Result<Graph, Error> {
    let mut sweeper = Sweeper {
        graph: Graph::for_comparison(),
        signatures: Vec::new(),
        judge,
        targets: HashMap::default(),
        boundary: usize::MAX,
        replacements: HashMap::default(),
        steps: 0,
    };
    let (mut is_used, mut new) = (vec![false; old.nodes().len()], vec![None; old.nodes().len()]);
    let seconds: Vec<Node> = goals.list.iter().map(|goal| goal.second).collect();
    let firsts =
        goals.list.iter().flat_map(|goal| [goal.guard, goal.first]).chain(goals.traps.iter().copied()).collect();
    let partners: HashMap<Node, Node> = goals.list.iter().map(|goal| (goal.first, goal.second)).collect();
    for roots in [seconds, firsts] {
        old.mark(roots, &mut is_used);
        for node in old.nodes().filter(|node| is_used[node.index()]) {
            if new[node.index()].is_none() {
                let args: Vec<Node> = old.args(node).iter().filter_map(|arg| new[arg.index()]).collect();
                let head = symbols.get(&node).copied().unwrap_or(old.head(node));
                let built = sweeper.graph.build(head, old.scalar(node), &args);
                let partner = partners.get(&node).and_then(|partner: &Node| new[partner.index()]);
                new[node.index()] = Some(sweeper.replace(built, partner)?);
            }
        }
        sweeper.close_targets();
    }
    let ends = goals.list.iter_mut().flat_map(|goal| [&mut goal.guard, &mut goal.first, &mut goal.second]);
    ends.chain(&mut goals.traps).for_each(|node| *node = new[node.index()].expect("it is a root"));
    Ok(sweeper.graph)
}

impl Sweeper<'_, '_> {
    fn close_targets(&mut self) {
        if self.boundary == usize::MAX {
            self.boundary = self.graph.nodes().len();
            self.graph.nodes().for_each(|node| self.targets.entry(self.graph.scalar(node)).or_default().push(node));
        }
    }

    fn simulate(&mut self) {
        for node in self.graph.nodes().skip(self.signatures.len()) {
            self.signatures.push(evaluate(&self.graph, node, |arg| &self.signatures[arg.index()]));
        }
    }

    /// `partner` is what a goal compares it with. A more defined replacement would make that goal fail.
    fn replace(&mut self, node: Node, partner: Option<Node>) -> Result<Node, Error> {
        if node.index() < self.boundary || !matches!(self.graph.head(node), Head::Op(_)) || self.steps > MAX_STEPS {
            return Ok(node);
        }
        if !self.replacements.contains_key(&node) {
            let replacement = self.search(node, partner)?;
            self.replacements.insert(node, replacement);
        }
        Ok(self.replacements[&node].unwrap_or(node))
    }

    fn search(&mut self, node: Node, partner: Option<Node>) -> Result<Option<Node>, Error> {
        // Above a term that the solver failed on it would fail again, unless a condition hides that term.
        let is_logic = matches!(self.graph.head(node), Head::Op(Op::Select | Op::And));
        let is_hopeless = self.graph.args(node).iter().any(|arg| self.replacements.get(arg) == Some(&None));
        if is_hopeless && !is_logic {
            return Ok(None);
        }
        let mut has_failed = is_hopeless;
        for candidate in self.candidates(node, partner) {
            let is_defined_arm = |arms: &[Node]| {
                arms.contains(&candidate) && arms.iter().any(|&it| self.graph.head(it) == Head::Undefined)
            };
            if self.graph.under(Op::Select, node).is_some_and(|args| is_defined_arm(&args[1..])) {
                return Ok(Some(candidate));
            }
            for depth in DEPTHS {
                let cone = Cone::new(&self.graph, [&[node], &[candidate]], depth, MAX_CONE);
                self.steps += 200 * cone.0.len();
                if !cone.refutes(&self.graph, node, candidate) {
                    match self.judge.lemma(&self.graph, &cone, [node, candidate], is_hopeless)? {
                        Some(true) => return Ok(Some(candidate)),
                        Some(false) => {}
                        None => {
                            has_failed = true;
                            break;
                        }
                    }
                }
                if !cone.has_unknown_terms(&self.graph) {
                    break;
                }
            }
        }
        Ok((!has_failed).then_some(node))
    }

    /// The terms that agree with `node` in the samples, the likeliest first.
    fn candidates(&mut self, node: Node, partner: Option<Node>) -> Vec<Node> {
        self.simulate();
        let (own, scalar) = (self.signatures[node.index()], self.graph.scalar(node));
        let targets = self.targets.get(&scalar).map_or(&[][..], |targets| targets);
        self.steps += targets.len();
        let is_never_defined = own.undefined == u16::MAX;
        let agrees = |target: &&Node| {
            let other = &self.signatures[target.index()];
            (if is_never_defined { own.bits == other.bits } else { own.allows(other) })
                && self.graph.bits(**target).is_none()
        };
        let mut candidates: Vec<Node> = targets.iter().filter(agrees).copied().collect();
        candidates.sort_by_key(|candidate| {
            let other = &self.signatures[candidate.index()];
            let distance = (own.support ^ other.support).count_ones();
            (partner != Some(*candidate), distance, own.bits != other.bits, own.undefined != other.undefined)
        });
        candidates.truncate(MAX_CANDIDATES);
        candidates.extend(own.constant().map(|bits| self.graph.constant(scalar, bits)));
        candidates
    }
}
