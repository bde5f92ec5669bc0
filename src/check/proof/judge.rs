//! Asks the solver, with more and more of the truth about arithmetic, and keeps count of its steps.

use super::cone::Cone;
use super::goals::Goal;
use super::lower::{Lowered, Precision, is_costly};
use crate::check::inputs::Listed;
use crate::check::search::Found;
use crate::check::trial::{Judgement, Pair};
use crate::ir::{Op, Scalar, spv};
use crate::semantics::interp::{Address, Input, Place, Places, Port};
use crate::semantics::smt::ieee;
use crate::semantics::smt::solver::{Answer, Literal, Model, Solver, Tactic};
use crate::semantics::smt::term::{Script, Term, Terms};
use crate::semantics::symbolic::{Graph, Head, Node, Region};
use crate::support::error::Error;
use crate::support::hash::HashMap;

/// The budget is divided by these to give the steps for all of sweeping, for one lemma, and for one question on a goal.
const SWEEP_SHARE: u64 = 2;
const LEMMA_SHARE: u64 = 24;
const GOAL_SHARE: u64 = 4;
/// What a question costs besides the steps that the solver counts, for each byte of its text and in all.
const OVERHEAD: (u64, u64) = (4, 10_000);
/// The most costly ops that a lemma and a goal may have for their arithmetic to be spelled out.
const MAX_COSTLY: [usize; 2] = [12, 60];
const MAX_CONE: usize = 20_000;
/// The step limit for running a model in the interpreter.
const REPRODUCTION_STEPS: u64 = 20_000_000;

pub enum Ruling {
    Holds,
    /// The interpreter has reproduced a model.
    Refuted(Box<Found>),
    /// The solver has a model, which may rest on what it was not told.
    Doubted,
    Unknown,
}

pub struct Judge<'s> {
    solver: &'s mut Solver,
    budget: u64,
    spent: u64,
    lemmas: HashMap<Script, Option<bool>>,
}

fn costly_ops(graph: &Graph, cone: &Cone) -> usize {
    cone.0.iter().filter(|&&(node, is_unknown)| !is_unknown && is_costly(graph, node)).count()
}

impl<'s> Judge<'s> {
    pub fn new(solver: &'s mut Solver, budget: u64) -> Result<Self, Error> {
        solver.reset()?;
        Ok(Judge { solver, budget, spent: 0, lemmas: HashMap::default() })
    }

    /// Leaves at least the steps for one question on a goal, and one on its model.
    pub fn top_up(&mut self) {
        self.spent = self.spent.min(self.budget - self.budget / GOAL_SHARE * 3 / 2);
    }

    fn ask(&mut self, script: &Script, precision: Precision, steps: u64) -> Result<Answer, Error> {
        self.spent += OVERHEAD.0 * script.text.len() as u64 + OVERHEAD.1;
        let Some(steps @ 1..) = self.budget.checked_sub(self.spent).map(|left| left.min(steps)) else {
            return Ok(Answer::Unknown);
        };
        let has_functions = precision == Precision::Opaque && script.text.contains("declare-fun");
        let before = self.solver.steps()?;
        let answer =
            self.solver.check(script, if has_functions { Tactic::Congruence } else { Tactic::Ackermann }, steps)?;
        self.spent +=
            if matches!(answer, Answer::Unknown) { steps } else { self.solver.steps()?.saturating_sub(before) };
        Ok(answer)
    }

    /// Whether `second` may stand for `first` whatever the cone's unknowns are, if the solver can tell.
    pub fn lemma(
        &mut self,
        graph: &Graph,
        cone: &Cone,
        [first, second]: [Node; 2],
        is_opaque: bool,
    ) -> Result<Option<bool>, Error> {
        let costly = costly_ops(graph, cone);
        let mut verdict = None;
        for precision in [Precision::Opaque, Precision::Abstract, Precision::Exact] {
            if self.spent > self.budget / SWEEP_SHARE
                || precision != Precision::Opaque && (is_opaque || costly > MAX_COSTLY[0])
            {
                return Ok(None);
            }
            let terms = Terms::default();
            let script = terms.script(Lowered::new(&terms, graph, cone, precision).differs(first, second));
            verdict = match self.lemmas.get(&script) {
                Some(&known) => known,
                None => match self.ask(&script, precision, self.budget / LEMMA_SHARE)? {
                    Answer::Unknown => None,
                    answer => Some(matches!(answer, Answer::Unsat)),
                },
            };
            self.lemmas.insert(script, verdict);
            if verdict == Some(true) || costly == 0 {
                break;
            }
        }
        Ok(verdict)
    }

    /// `traps` are taken not to happen.
    pub fn decide(&mut self, graph: &Graph, goal: Goal, traps: &[Node], pair: &mut Pair) -> Result<Ruling, Error> {
        let firsts: Vec<Node> = [goal.guard, goal.first].iter().chain(traps).copied().collect();
        let cones = [
            (Cone::new(graph, [&firsts[..2], &[goal.second]], 0, MAX_CONE), &[][..]),
            (Cone::new(graph, [&firsts, &[goal.second]], u32::MAX, MAX_CONE), traps),
        ];
        let mut ruling = Ruling::Unknown;
        for (precision, is_whole) in
            [(Precision::Opaque, false), (Precision::Opaque, true), (Precision::Exact, false), (Precision::Exact, true)]
        {
            let (cone, traps) = &cones[usize::from(is_whole)];
            if self.spent >= self.budget
                || precision == Precision::Exact && !(1..=MAX_COSTLY[1]).contains(&costly_ops(graph, cone))
            {
                continue;
            }
            let terms = Terms::default();
            let lowered = Lowered::new(&terms, graph, cone, precision);
            let is_defined = terms.all(traps.iter().map(|&trap| !lowered.holds(trap)));
            let fails = is_defined & lowered.holds(goal.guard) & lowered.differs(goal.first, goal.second);
            let steps = self.budget / if is_whole { GOAL_SHARE } else { LEMMA_SHARE };
            let fails = if is_whole { fails & name_inputs(graph, cone, &lowered) } else { fails };
            let model = match self.ask(&terms.script(fails), precision, steps)? {
                Answer::Unsat => return Ok(Ruling::Holds),
                _ if !is_whole => continue,
                Answer::Sat(model) => model,
                Answer::Unknown => {
                    ruling = Ruling::Unknown;
                    continue;
                }
            };
            ruling = Ruling::Doubted;
            let likelier = fails & is_plausible(graph, cone, &lowered, &pair.places);
            if let Some(found) = reproduce(graph, cone, &model, pair) {
                return Ok(Ruling::Refuted(found));
            }
            if let Answer::Sat(model) = self.ask(&terms.script(likelier), precision, steps)?
                && let Some(found) = reproduce(graph, cone, &model, pair)
            {
                return Ok(Ruling::Refuted(found));
            }
        }
        Ok(ruling)
    }
}

/// The terms whose values make up an input: the input itself, and for memory its place.
fn parts(graph: &Graph, node: Node) -> Vec<Node> {
    match graph.head(node) {
        Head::Input(_) | Head::Specialization(_) | Head::Texel { channel: Some(_), .. } => vec![node],
        Head::Memory { region: Region::Buffer(_), epoch: 0 } => [&[node], graph.args(node)].concat(),
        _ => Vec::new(),
    }
}

fn name(node: Node) -> String {
    format!("n{}", node.index())
}

/// Gives the parts of all inputs names, under which a model has their values.
fn name_inputs<'t>(graph: &Graph, cone: &Cone, lowered: &Lowered<'t>) -> Term<'t> {
    let whole = cone.0.iter().filter(|&&(node, is_unknown)| !is_unknown || graph.args(node).is_empty());
    lowered.terms.all(whole.flat_map(|&(node, _)| parts(graph, node)).map(|part| {
        let value = lowered.lane(part).value;
        lowered.terms.symbol(name(part), value.sort).equals(value)
    }))
}

/// Whether the inputs are of the kind that the interpreter runs and compares: finite, in an early workgroup, and with an
/// index inside the workgroup.
fn is_plausible<'t>(graph: &Graph, cone: &Cone, lowered: &Lowered<'t>, places: &Places) -> Term<'t> {
    let is = |node: Node, built_in: spv::BuiltIn| {
        let place = Place::Input(Port::BuiltIn(built_in as u32));
        matches!(graph.head(node), Head::Input(address) if places.place(address.region()) == place)
    };
    lowered.terms.all(cone.0.iter().filter_map(|&(node, _)| {
        let value = lowered.lane(node).value;
        match graph.head(node) {
            Head::Op(Op::UMin) if is(graph.args(node)[0], spv::BuiltIn::LocalInvocationIndex) => {
                let [index, last] = [0, 1].map(|at| graph.args(node)[at]);
                graph.bits(last).map(|_| lowered.lane(index).value.equals(value))
            }
            _ if is(node, spv::BuiltIn::WorkgroupId) => Some(value.below(value.like(1 << 15))),
            Head::Input(_) | Head::Texel { .. } | Head::Op(Op::Bitcast) if graph.scalar(node).is_float() => {
                Some(!(ieee::is_nan(value) | ieee::is_infinite(value)))
            }
            _ => None,
        }
    }))
}

/// The difference that the interpreter finds on the model's inputs, if any.
fn reproduce(graph: &Graph, cone: &Cone, model: &Model, pair: &mut Pair) -> Option<Box<Found>> {
    let listed = Listed::new(0, false, &inputs(graph, cone, model, &mut pair.places));
    let trial = pair.confirmed_trial(&listed, REPRODUCTION_STEPS);
    let Judgement::Differ(difference) = trial.judgement else { return None };
    Some(Box::new(Found::new(difference, trial, &listed)))
}

/// A sample's value fills the whole of its channel, so only one for each image can be reproduced.
fn inputs(graph: &Graph, cone: &Cone, model: &Model, places: &mut Places) -> Vec<Input> {
    let value = |node: Node| if let Some(&Literal::Bits(bits)) = model.get(&name(node)) { Some(bits) } else { None };
    let mut addresses = |node: Node| {
        let args = graph.args(node);
        match graph.head(node) {
            Head::Input(address) | Head::Specialization(address) => Some(vec![address]),
            Head::Memory { region: Region::Buffer(region), epoch: 0 } => {
                Some(vec![Address::new(places.element(region, value(args[0])?).ok()?, value(args[1])?)])
            }
            Head::Texel { channel: Some(channel), .. } => {
                let image = if graph.head(args[0]) == Head::SampledImage { graph.args(args[0])[0] } else { args[0] };
                let Head::Handle(region) = graph.head(image) else { return None };
                let image = places.element(region, graph.bits(graph.args(image)[0])?).ok()?;
                Some(Address::of_contents(places.region(Place::Contents(image)).ok()?, channel.into()).into())
            }
            _ => None,
        }
    };
    let mut inputs = Vec::new();
    for (node, bits) in cone.0.iter().filter_map(|&(node, _)| Some((node, value(node)?))) {
        let scalar: Scalar = graph.scalar(node);
        inputs.extend(addresses(node).into_iter().flatten().map(|address| Input { address, scalar, bits, sources: 0 }));
    }
    inputs
}
