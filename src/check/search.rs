//! Generates test cases, guided by coverage. Random inputs seldom get a real kernel past its early checks, so most
//! cases are mutations of earlier ones. The interpreter tracks which inputs each value depends on. A mutation changes
//! the inputs that led to a fault, to a branch that has only been taken one way, or to a difference that rounding might
//! explain.
//!
//! The cases that reached something new are then tried again: with special floats in the default float mode, among
//! more invocations if the shaders share memory, and [steered](super::steer) at each comparison.

use super::inputs::{self, Case, Drawn, TestedConstants};
use super::trial::{Difference, Judgement, Pair, Trial};
use crate::semantics::FloatMode;
use crate::semantics::interp::{Cause, Fault, Inputs, mix};
use proptest::prelude::Rng;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use std::rc::Rc;

/// The steps that a check may take, for each case asked for.
pub const STEPS_PER_CASE: u64 = 45_000;
/// Extra budget while almost no case has been compared: a factor, and the least number of cases to budget for. That
/// number is capped at four times the cases asked for.
const OVERTIME: (u64, u64) = (3, 128);
/// The first shader's step limit, at the start and at most.
const STEP_LIMITS: (u64, u64) = (200_000, 30_000_000);
/// When the step limit is raised, each invocation gets at least this many steps.
const STEPS_PER_INVOCATION: u64 = 8_000;
/// Cases that prove nothing are cheap, and this many may be tried for each case asked for.
const ATTEMPTS_PER_CASE: u64 = 8;
/// Out of every eight cases, this many mutate the latest suspect one, to find inputs on which rounding cannot explain
/// the difference.
const SUSPECT_EIGHTHS: usize = 3;
/// A crowd may take this many times the steps: it has up to four invocations for one, in two workgroups.
const CROWD_FACTOR: u64 = 8;
/// A repair is abandoned after this many mutations that made no progress.
const MAX_SETBACKS: u32 = 10;

/// The progress score of a case that hit the step limit. It ranks above doing nothing, and below any fault.
const ENDLESS: (usize, u64) = (0, 1);

/// What a search has seen.
#[derive(Default)]
pub struct Findings {
    /// Cases in which values were compared.
    pub cases: u32,
    /// Results that agreed, and results that could not be compared.
    pub equal: u64,
    pub open: u64,
    pub blocks: u32,
    pub blocks_reached: u32,
    /// Whether some case ran to its end and left nothing to compare.
    pub was_silent: bool,

    /// The faults that made cases useless, and how often each occurred.
    pub causes: Vec<(Cause, u32)>,
    pub difference: Option<Found>,
}

pub struct Found {
    pub difference: Difference,
    pub trial: Trial,
    pub seed: u64,
    pub is_crowded: bool,
}

impl Found {
    pub fn new(difference: Difference, trial: Trial, inputs: &dyn Inputs) -> Found {
        Found { difference, trial, seed: inputs.seed(), is_crowded: inputs.is_crowded() }
    }
}

#[derive(Clone, Default)]
struct GoalState {
    reached: bool,
    /// A case that almost reached this goal, and the inputs that decided against it.
    lead: Option<(Rc<Case>, u32)>,
}

/// A case that ended in a fault or had undefined results, and is being mutated to avoid that.
struct Repair {
    case: Rc<Case>,
    /// The inputs that the fault depends on.
    sources: u32,
    progress: (usize, u64),
    setbacks: u32,
}

/// A search ends as soon as the shaders differ.
pub type Searching<T> = Result<T, Box<Found>>;

/// The number of trials and of steps at which a phase of the search ends.
#[derive(Clone, Copy)]
pub struct Allowance(u64, u64);

pub struct Search<'p, 'a> {
    pub pair: &'p mut Pair<'a>,
    mentions: &'p TestedConstants,
    trials: u64,
    /// Is told of each trial.
    tick: &'p mut dyn FnMut(&Findings, u64),
    runner: TestRunner,
    targets: Vec<GoalState>,
    /// The cases that reached something new.
    useful: Vec<Rc<Case>>,
    repair: Option<Repair>,
    /// The latest case whose results differed in a way that rounding might explain, and their sources.
    suspect: Option<(Rc<Case>, u32)>,
    step_limit: u64,
    findings: Findings,
}

/// `tick` is given the findings and the steps so far, after each trial.
pub fn search(
    pair: &mut Pair,
    mentions: &TestedConstants,
    seed: u64,
    cases: u32,
    tick: &mut dyn FnMut(&Findings, u64),
) -> Findings {
    let bytes: Vec<u8> = [mix(seed, 1), mix(seed, 2)].iter().flat_map(|word| word.to_le_bytes()).collect();
    let runner = TestRunner::new_with_rng(Config::default(), TestRng::from_seed(RngAlgorithm::XorShift, &bytes));
    let mut search = Search {
        pair,
        mentions,
        trials: 0,
        tick,
        runner,
        targets: Vec::new(),
        useful: Vec::new(),
        repair: None,
        suspect: None,
        step_limit: STEP_LIMITS.0,
        findings: Findings::default(),
    };
    search.findings.difference = search.run(cases).err().map(|found| *found);
    search.findings
}

impl Search<'_, '_> {
    fn run(&mut self, cases: u32) -> Searching<()> {
        self.explore(cases)?;
        if self.pair.float == FloatMode::Default && self.findings.cases > 0 {
            self.try_special_floats(cases.div_ceil(2))?;
        }
        if self.pair.programs.iter().flatten().any(|program| program.shares_memory) {
            self.crowd(cases.div_ceil(8))?;
        }
        self.steer(cases.div_ceil(4))
    }

    fn explore(&mut self, cases: u32) -> Searching<()> {
        let overtime = OVERTIME.1.clamp(cases.into(), 4 * u64::from(cases)) * OVERTIME.0;
        loop {
            let share = if self.findings.cases <= cases / 32 { overtime } else { cases.into() };
            if self.findings.cases >= cases
                || !self.is_within(Allowance(share * ATTEMPTS_PER_CASE, share * STEPS_PER_CASE))
            {
                return Ok(());
            }
            let case = Rc::new(self.next_case());
            let trial = self.attempt(&case, false).inspect_err(|found| self.learn(&case, &found.trial, true))?;
            match trial.judgement {
                Judgement::Void(fault) => self.void(case, &trial, fault),
                Judgement::Agree { equal, open } => self.agreed(case, &trial, equal, open),
                Judgement::Differ(_) => unreachable!("a difference ends the search"),
            }
        }
    }

    fn crowd(&mut self, trials: u32) -> Searching<()> {
        let allowance = self.allowance(trials);
        while self.is_within(allowance) {
            let Some(case) = self.useful_case() else { break };
            let (is_changed, tame) = (self.below(4) != 0, self.below(2) == 0);
            let case = if is_changed { self.changed(&case, u32::MAX, tame) } else { case };
            self.attempt(&case, true)?;
        }
        Ok(())
    }

    fn try_special_floats(&mut self, trials: u32) -> Searching<()> {
        let allowance = self.allowance(trials);
        while self.is_within(allowance) {
            let (Some(case), seed) = (self.useful_case(), self.runner.rng().next_u64()) else { break };
            self.attempt(&case.with_special_floats(seed), false)?;
        }
        Ok(())
    }

    pub fn attempt(&mut self, case: &Case, is_crowded: bool) -> Searching<Trial> {
        let drawn = Drawn { case, mentions: self.mentions, is_crowded };
        let trial = self.pair.confirmed_trial(&drawn, self.step_limit * if is_crowded { CROWD_FACTOR } else { 1 });
        self.trials += 1;
        (self.tick)(&self.findings, self.pair.spent);
        match trial.judgement {
            Judgement::Differ(difference) => Err(Box::new(Found::new(difference, trial, &drawn))),
            _ => Ok(trial),
        }
    }

    pub fn allowance(&self, trials: u32) -> Allowance {
        Allowance(self.trials + u64::from(trials), self.pair.spent + u64::from(trials) * STEPS_PER_CASE)
    }

    pub fn is_within(&self, Allowance(trials, steps): Allowance) -> bool {
        self.trials < trials && self.pair.spent < steps
    }

    /// One of the cases that reached something new.
    pub fn useful_case(&mut self) -> Option<Case> {
        let index = self.below(self.useful.len().max(1));
        self.useful.get(index).map(|case| Case::clone(case))
    }

    /// Whether both goals of an op of the first shader have been reached.
    pub fn has_gone_both_ways(&self, goal: usize) -> bool {
        self.targets.get(goal..goal + 2).is_some_and(|ways| ways.iter().all(|way| way.reached))
    }

    fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.runner).expect("these strategies reject nothing").current()
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.runner.rng().next_u64() % count as u64) as usize
    }

    fn next_case(&mut self) -> Case {
        if let Some(Repair { case, sources, progress, .. }) = &self.repair {
            let (case, sources, was_endless) = (case.clone(), *sources, *progress == ENDLESS);
            let tame = self.below(4) != 0;
            if was_endless && tame {
                return self.shortened(&case, sources);
            }
            return self.changed(&case, sources, tame);
        }
        if let Some((case, sources)) = self.suspect.clone()
            && self.below(8) < SUSPECT_EIGHTHS
        {
            let tame = self.below(2) == 0;
            return self.changed(&case, sources, tame);
        }
        let blocks = self.pair.programs[0].as_ref().map_or(0, |program| program.blocks.len());
        // Prefer unreached blocks to other goals, since reaching one exposes more code.
        let among = match self.below(8) {
            0 | 1 => 0,
            2..=4 => blocks.min(self.targets.len()),
            _ => self.targets.len(),
        };
        let leads: Vec<usize> = (0..among).filter(|&goal| self.targets[goal].lead.is_some()).collect();
        let lead = (!leads.is_empty())
            .then(|| leads[self.below(leads.len())])
            .and_then(|goal| self.targets[goal].lead.clone());
        match lead {
            Some((case, sources)) => self.changed(&case, sources, false),
            None if among > 0 && !self.useful.is_empty() && self.below(2) == 0 => {
                let index = self.below(self.useful.len());
                self.changed(&self.useful[index].clone(), u32::MAX, false)
            }
            None => self.draw(inputs::cases()),
        }
    }

    /// `case`, with some of the sources in `mask` in new styles.
    fn changed(&mut self, case: &Case, mask: u32, tame: bool) -> Case {
        let sources: Vec<_> = self.pair.places.sources(mask).collect();
        if sources.is_empty() {
            return self.draw(inputs::cases());
        }
        let draw =
            |search: &mut Self| if tame { search.draw(inputs::tame_styles()) } else { search.draw(inputs::styles()) };
        let (mut case, mut style) = (case.clone(), draw(self));
        let (most, alike) = ([1, 2, sources.len(), 2 * sources.len()][self.below(4)], self.below(2) == 0);
        for _ in 0..=self.below(most) {
            case.restyle(sources[self.below(sources.len())], style);
            style = if alike { style } else { draw(self) };
        }
        case
    }

    /// `case`, with most of the sources in `mask` small.
    fn shortened(&mut self, case: &Case, mask: u32) -> Case {
        let mut case = case.clone();
        for source in self.pair.places.sources(mask).collect::<Vec<_>>() {
            if self.below(4) != 0 {
                case.restyle(source, self.draw(inputs::tame_styles()).brief());
            }
        }
        case
    }

    /// Records the goals that `trial` almost reached and, if it `counts`, those that it reached.
    fn learn(&mut self, case: &Rc<Case>, trial: &Trial, counts: bool) {
        self.targets.resize(trial.goals.len().max(self.targets.len()), GoalState::default());
        let (mut is_useful, replaces) = (false, self.below(4) == 0);
        for (target, goal) in self.targets.iter_mut().zip(&trial.goals).filter(|(target, _)| !target.reached) {
            if goal.reached && counts {
                (*target, is_useful) = (GoalState { reached: true, lead: None }, true);
            } else if (goal.guards != 0 || goal.reached) && (target.lead.is_none() || replaces && counts) {
                target.lead = Some((case.clone(), if goal.reached { u32::MAX } else { goal.guards }));
            }
        }
        if is_useful {
            self.useful.push(case.clone());
            self.step_limit = self.step_limit.max(3 * trial.steps).min(STEP_LIMITS.1);
        }
        if let Some(program) = &self.pair.programs[0] {
            let blocks = program.blocks.iter().zip(&self.targets).filter(|&(&ends, _)| ends);
            self.findings.blocks = blocks.clone().count() as u32;
            self.findings.blocks_reached = blocks.filter(|(_, target)| target.reached).count() as u32;
        }
    }

    fn agreed(&mut self, case: Rc<Case>, trial: &Trial, equal: u64, open: u64) {
        self.learn(&case, trial, equal > 0 || open == 0);
        if trial.suspects != 0 {
            self.suspect = Some((case.clone(), trial.suspects));
        }
        self.findings.cases += u32::from(equal > 0);
        self.findings.equal += equal;
        self.findings.open += open;
        self.findings.was_silent |= equal + open == 0;
        match trial.spoilt {
            // A mutation that avoids the fault by doing nothing at all is not progress.
            _ if equal + open == 0 && self.repair.is_some() => self.mend(case, 0, (0, 0), 1),
            Some((steps, sources)) if open > 0 && self.findings.open > self.findings.equal / 4 => {
                self.mend(case, sources, (usize::MAX, steps), 1);
            }
            _ => self.repair = None,
        }
    }

    fn void(&mut self, case: Rc<Case>, trial: &Trial, fault: Fault) {
        let causes = &mut self.findings.causes;
        let index = causes.iter().position(|&(cause, _)| cause == fault.cause).unwrap_or_else(|| {
            causes.push((fault.cause, 0));
            causes.len() - 1
        });
        causes[index].1 += 1;
        let times = causes[index].1;
        self.learn(&case, trial, false);
        let sources = if fault.sources == 0 { u32::MAX } else { fault.sources };
        if fault.cause != Cause::Steps {
            let reached = trial.goals.iter().filter(|goal| goal.reached).count();
            return self.mend(case, sources, (reached, trial.steps), 1);
        }
        // Most runs that hit the limit never end, and are expensive. Some shaders just need more steps, so raise the
        // limit now and then.
        if self.findings.cases == 0 && times.is_multiple_of(if trial.invocations > 1 { 3 } else { 8 }) {
            let least = STEPS_PER_INVOCATION * trial.invocations as u64;
            self.step_limit = (self.step_limit * 2).max(least).min(STEP_LIMITS.1);
        }
        self.mend(case, sources, ENDLESS, MAX_SETBACKS / 3);
    }

    /// Continues the repair from `case`, unless the case already under repair got further.
    fn mend(&mut self, case: Rc<Case>, sources: u32, progress: (usize, u64), setback: u32) {
        let repair = match self.repair.take() {
            Some(old) if progress < old.progress => Repair { setbacks: old.setbacks + setback, ..old },
            Some(old) if progress == old.progress => {
                Repair { case, sources, progress, setbacks: old.setbacks + setback }
            }
            _ => Repair { case, sources, progress, setbacks: 0 },
        };
        let patience = if self.findings.cases == 0 { 2 * MAX_SETBACKS } else { MAX_SETBACKS };
        self.repair = Some(repair).filter(|repair| repair.setbacks < patience);
    }
}
