//! Proves that one entry point may stand in for another.
//!
//! Both are executed symbolically into one graph, and what must hold of them is listed as [goals](goals). The loops
//! that were not unrolled are [paired](induction). Then the first shader's terms are [swept](sweep) into the second's
//! from the inputs up, which leaves most goals with the same term on both sides. The solver is asked about the rest.

mod cone;
mod goals;
mod induction;
mod judge;
mod lower;
mod simulate;
mod sweep;
#[cfg(test)]
mod tests;

use super::inputs::Listed;
use super::search::Found;
use super::trial::Pair;
use crate::semantics::interp::{Address, Place, Program, World};
use crate::semantics::smt::solver::Solver;
use crate::semantics::symbolic::{self, Graph, Obstacle, Settings, Unrolling};
use crate::support::error::Error;
use goals::Goals;
use judge::{Judge, Ruling};

/// The search for a counterexample ends after this many goals that were not settled.
const MAX_OPEN_GOALS: usize = 8;

pub enum Conclusion {
    /// With the names of the specialization constants that had to keep their defaults.
    Proved(Vec<String>),
    Different(Box<Found>),
    Undecided(String),
}

/// The solver takes about `budget` steps at most.
pub fn prove(pair: &mut Pair, solver: &mut Solver, budget: u64) -> Result<Conclusion, Error> {
    let defaults = Listed::new(0, false, &[]);
    let mut world = World::new(&mut pair.places, &defaults);
    let programs = match pair.roots.map(|root| Program::new(root, &mut world)) {
        [Ok(first), Ok(second)] => [first, second],
        [Err(fault), _] => return Ok(Conclusion::Undecided(obstructed(0, fault.into()))),
        [_, Err(fault)] => return Ok(Conclusion::Undecided(obstructed(1, fault.into()))),
    };
    if programs[0].workgroup_size() != programs[1].workgroup_size() || !programs[0].has_defaults_of(&programs[1]) {
        return Ok(Conclusion::Undecided(
            "the workgroup sizes or the specialization constants' defaults differ".into(),
        ));
    }
    let pinned = programs.iter().fold(0, |all, program| all | symbolic::sizing_constants(program));
    let mut attempt =
        Attempt { pair, programs: &programs, judge: Judge::new(solver, budget)?, pinned, has_loops: false };
    let conclusion = attempt.run(Unrolling::Counted)?;
    if !(matches!(conclusion, Conclusion::Undecided(_)) && attempt.has_loops) {
        return Ok(conclusion);
    }
    // One shader may have unrolled a loop of the other's.
    if let decided @ (Conclusion::Proved(_) | Conclusion::Different(_)) = attempt.run(Unrolling::All)? {
        return Ok(decided);
    }
    // A model of one trip of a summarized loop says nothing of how to get there.
    attempt.judge.top_up();
    Ok(if let found @ Conclusion::Different(_) = attempt.run(Unrolling::Cut)? { found } else { conclusion })
}

fn obstructed(side: usize, Obstacle(what): Obstacle) -> String {
    format!("the {} shader has {what}, which the prover cannot handle", ["first", "second"][side])
}

struct Attempt<'p, 'a> {
    pair: &'p mut Pair<'a>,
    programs: &'p [Program<'a>; 2],
    judge: Judge<'p>,
    pinned: u32,
    /// Whether some loop was not unrolled.
    has_loops: bool,
}

impl Attempt<'_, '_> {
    fn run(&mut self, unrolling: Unrolling) -> Result<Conclusion, Error> {
        let mut graph = Graph::for_execution();
        let mut traces = Vec::new();
        for (side, program) in self.programs.iter().enumerate() {
            let settings = Settings { side: side as u8, pinned: self.pinned, unrolling };
            match symbolic::execute(program, &mut graph, &mut self.pair.places, settings) {
                Ok(trace) => traces.push(trace),
                Err(obstacle) => return Ok(Conclusion::Undecided(obstructed(side, obstacle))),
            }
        }
        let Ok(mut traces) = <[_; 2]>::try_from(traces) else { unreachable!("there are two programs") };
        self.has_loops = traces.iter().any(|trace| !trace.loops.is_empty());
        let mut goals = match Goals::new(&mut graph, &mut traces, &self.pair.places) {
            Ok(goals) => goals,
            Err(reason) => return Ok(Conclusion::Undecided(reason)),
        };
        let paired = induction::pair(&graph, &traces, &mut goals);
        let graph = sweep::sweep(&graph, &paired, &mut goals, &mut self.judge)?;
        let mut open = Vec::new();
        for goal in goals.unsettled(&graph) {
            match self.judge.decide(&graph, goal, &goals.traps[..goal.traps], self.pair)? {
                Ruling::Holds => {}
                Ruling::Refuted(found) => return Ok(Conclusion::Different(found)),
                doubt => open.push((goal, doubt)),
            }
            if open.len() == MAX_OPEN_GOALS {
                break;
            }
        }
        let Some((goal, doubt)) = open.first() else { return Ok(Conclusion::Proved(self.pinned_names())) };
        let claim = goal.claim(self.programs, &traces[0], &self.pair.places);
        Ok(Conclusion::Undecided(match doubt {
            Ruling::Unknown => format!("the solver reached its step limit on whether {claim}"),
            _ => format!(
                "the solver could not show that {claim}, and the interpreter did not reproduce its counterexample"
            ),
        }))
    }

    fn pinned_names(&mut self) -> Vec<String> {
        let mut names = Vec::new();
        for program in self.programs {
            for id in program.specialization_ids(self.pinned) {
                let region = self.pair.places.region(Place::Specialization(id)).expect("the program has named it");
                names.push((id, program.name(&self.pair.places, Address::new(region, 0), false)));
            }
        }
        names.sort_by_key(|&(id, _)| id);
        names.dedup_by_key(|&mut (id, _)| id);
        names.into_iter().map(|(_, name)| name).collect()
    }
}
