//! Runs a program: the loop over steps, and the choice of which invocation goes next.

use super::amplifiers::{Amplified, Pins};
use super::code::{Edge, Move, Position, Slot, Step, Typed};
use super::races::{LateWrites, Races, Stamp};
use super::{Cause, Cell, Cells, Crew, Fault, Memory, Program, Taint, World, mix};
use crate::ir::Scalar;
use crate::support::hash::HashSet;
use smallvec::SmallVec;

pub(super) const SUBGROUP_SIZE: usize = 32;
/// More than any GPU allows in a workgroup.
const MAX_INVOCATIONS: u64 = 2048;
/// The most cells of all invocations together: 512 MiB.
const MAX_ARENA: usize = 1 << 25;
/// Each repeat finds the races that the reads let through by the one before had hidden.
const MAX_REPEATS: usize = 3;
const MAX_PROBED_CASES: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub crew: Crew,
    /// They run one after another, and nothing orders their accesses.
    pub workgroups: usize,
    pub max_steps: u64,
    /// Whether to fill [`Outcome::probes`].
    pub probes: bool,
    /// Whether float operations have the freedoms that the module gives them, or none.
    pub freedoms: bool,
    /// Whether this is the shader that says what is allowed. Only its results are loose wherever a driver has a choice.
    pub reference: bool,
    /// Whether floats have only the liberties that the default float mode takes, and not all that a driver has.
    pub cautious: bool,
    /// Seeds small errors in each float operation that has the freedom to make them.
    pub noise: Option<u64>,
}

/// A block to enter, or a way for an operation to go.
#[derive(Clone, Copy, Debug, Default)]
pub struct Goal {
    pub reached: bool,
    /// The sources of the values that turned a run away from it.
    pub guards: u32,
}

/// The operands of a comparison, the first time that it ran.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    /// The first of the comparison's two goals, and the lane. For a case of a switch: its block and its rank.
    pub site: (usize, u32),
    pub scalar: Scalar,
    pub operands: [u64; 2],
    pub sources: u32,
}

#[derive(Default)]
pub struct Outcome {
    pub fault: Option<Fault>,
    pub memory: Memory,
    pub steps: u64,
    /// The blocks come first.
    pub goals: Vec<Goal>,
    /// Whether a loose value decided a branch or an address, so that anything might have been otherwise.
    pub loose: bool,
    /// When arithmetic or a race first gave an undefined or loose value, and the sources of that.
    pub spoilt: Option<(u64, u32)>,
    /// A hash of the branches taken and the indices used.
    pub path: u64,
    pub atomics: super::atomics::Schedule,
    /// In all workgroups.
    pub invocations: usize,
    pub has_race: bool,
    pub probes: Vec<Probe>,
    pub amplified: Vec<Amplified>,
}

/// What one run keeps for the next.
#[derive(Default)]
pub struct Arena {
    cells: Vec<Cell>,
    pub pins: Pins,
}

#[derive(Clone, Default)]
pub(super) struct Invocation {
    pub next: usize,
    /// The steps of the open calls.
    calls: Vec<usize>,
    /// Where it waits: the lower, the earlier. Empty when it has ended.
    waiting: SmallVec<[(u32, u64); 4]>,
    /// Whether it is a fragment that was discarded.
    pub is_helper: bool,
    pub effects: u64,
}

pub(super) struct Machine<'m, 'w> {
    pub program: &'m Program<'m>,
    pub world: &'m mut World<'w>,
    pub settings: Settings,
    /// The state of the noise at the start of the run.
    pub noise_seed: u64,
    pub cells: &'m mut [Cell],
    pub invocations: Vec<Invocation>,
    /// The invocation that is running, and where its cells start.
    pub current: usize,
    pub base: usize,
    /// The workgroup that is running, and the number of its first invocation among those of all.
    pub workgroup: usize,
    pub first_number: usize,
    /// The sites of the probes so far.
    pub probed: HashSet<(usize, u32)>,
    pub pins: &'m Pins,
    pub pins_used: usize,
    pub races: Races<'m>,
    /// For the shared cells.
    pub stamps: Vec<Stamp>,
    pub outcome: Outcome,
    /// The sources of the latest branch conditions, which are to blame for an endless loop.
    pub deciding: u32,
    passed: Vec<Cell>,
}

pub fn run(program: &Program, world: &mut World, settings: Settings, arena: &mut Arena) -> Outcome {
    let count = match crew_size(program, settings.crew) {
        Ok(count) => count,
        Err(fault) => return Outcome { fault: Some(fault), ..Outcome::default() },
    };
    let cells = program.fixed.len() + count * program.own_cells as usize;
    arena.cells.resize(cells.max(arena.cells.len()), Cell::UNDEFINED);
    let (mut late, mut steps, mut repeats) = (LateWrites::default(), 0, 0);
    loop {
        let goals = vec![Goal::default(); program.goals()];
        let mut machine = Machine {
            program,
            world,
            settings,
            noise_seed: settings.noise.unwrap_or(0),
            cells: &mut arena.cells[..cells],
            invocations: vec![Invocation::default(); count],
            workgroup: 0,
            first_number: 0,
            probed: HashSet::default(),
            pins: &arena.pins,
            pins_used: 0,
            current: 0,
            base: 0,
            races: Races::new(&mut late, count.next_multiple_of(SUBGROUP_SIZE) * settings.workgroups),
            stamps: Vec::new(),
            outcome: Outcome { goals, invocations: count * settings.workgroups, ..Outcome::default() },
            deciding: 0,
            passed: Vec::new(),
        };
        // A value that no input flows into, such as a loop counter, is what the branches made it.
        let blame = |fault: Fault, deciding| Fault {
            sources: if fault.sources == 0 { deciding } else { fault.sources },
            ..fault
        };
        let ran = (0..settings.workgroups).try_for_each(|workgroup| machine.run_workgroup(workgroup));
        let fault = ran.err().map(|fault| blame(fault, machine.deciding));
        machine.outcome.has_race |= machine.races.has_lost;
        steps += machine.outcome.steps;
        if !machine.races.must_repeat || fault.is_some() {
            return Outcome { fault, steps, ..machine.outcome };
        } else if repeats == MAX_REPEATS {
            return Outcome { fault: Some(Fault::undefined("a data race", Cell::UNDEFINED)), steps, ..machine.outcome };
        }
        repeats += 1;
    }
}

fn crew_size(program: &Program, crew: Crew) -> Result<usize, Fault> {
    let axes = program.workgroup.unwrap_or([Cell::new(4), Cell::new(1), Cell::new(1)]);
    let total = axes.iter().fold(1, |total: u64, axis| total.saturating_mul(axis.bits));
    if !(1..=MAX_INVOCATIONS).contains(&total) {
        return Err(Fault::undefined("a workgroup size that no GPU has", Cell::from_all(0, &axes)));
    }
    let count = (total as usize).min(match crew {
        Crew::One => 1,
        Crew::Quad => 4,
        Crew::Subgroup => SUBGROUP_SIZE,
        Crew::Workgroup => usize::MAX,
    });
    let fits = count * program.own_cells as usize <= MAX_ARENA;
    if fits { Ok(count) } else { Err(Fault::unsupported("a workgroup with over 32 million scalars")) }
}

impl Machine<'_, '_> {
    fn run_workgroup(&mut self, workgroup: usize) -> Result<(), Fault> {
        let program = self.program;
        self.workgroup = workgroup;
        self.first_number = workgroup * self.invocations.len().next_multiple_of(SUBGROUP_SIZE);
        self.cells[..program.fixed.len()].copy_from_slice(&program.fixed);
        self.stamps = vec![Stamp::default(); if self.outcome.invocations > 1 { program.fixed.len() } else { 0 }];
        self.invocations.fill(Invocation::default());
        self.races.next_workgroup();
        let first = program.functions[&program.root.func].0 as usize;
        self.outcome.goals[first].reached = true;
        for invocation in 0..self.invocations.len() {
            self.switch_to(invocation);
            self.invocations[invocation].next = program.starts[first] as usize;
            self.start()?;
        }
        let mut ready: Vec<usize> = (0..self.invocations.len()).collect();
        loop {
            for &invocation in &ready {
                self.switch_to(invocation);
                self.resume()?;
            }
            let waiting = self.invocations.iter().map(|invocation| &invocation.waiting).filter(|at| !at.is_empty());
            let Some(earliest) = waiting.min() else { return self.finish() };
            ready.clear();
            ready.extend((0..self.invocations.len()).filter(|&index| self.invocations[index].waiting == *earliest));
            self.spend(self.invocations.len() as u64)?;
            if let Step::Raw(step) = &program.steps[self.invocations[ready[0]].next - 1] {
                self.tangled(step, &ready)?;
            }
        }
    }

    pub fn switch_to(&mut self, invocation: usize) {
        self.current = invocation;
        self.base = self.base_of(invocation);
    }

    /// The number of the current invocation, among those of all workgroups.
    pub fn number(&self) -> usize {
        self.first_number + self.current
    }

    pub fn base_of(&self, invocation: usize) -> usize {
        self.program.fixed.len() + invocation * self.program.own_cells as usize
    }

    /// How many invocations have not ended.
    pub fn alive(&self) -> usize {
        self.invocations.iter().filter(|invocation| !invocation.waiting.is_empty()).count()
    }

    /// Runs the current invocation until it ends or needs others.
    fn resume(&mut self) -> Result<(), Fault> {
        let steps = &self.program.steps;
        let mut next = self.invocations[self.current].next;
        self.invocations[self.current].waiting.clear();
        loop {
            let step = &steps[next];
            next += 1;
            self.outcome.steps += 1;
            match step {
                Step::Lanewise(step) => self.lanewise(step)?,
                Step::Whole(step) => self.whole(step)?,
                &Step::Move(moved) => self.copy(moved),
                &Step::Select { condition, stride, choices, floats, out, count } => {
                    for lane in 0..count {
                        let condition = self.get(condition.plus(lane * stride));
                        let mut chosen = self.get(choices[usize::from(condition.bits != 0)].plus(lane));
                        if let Some((scalar, freedoms)) = floats {
                            chosen.bits = self.disturb(scalar, chosen.bits, self.granted(freedoms), false);
                        }
                        self.set(
                            out.plus(lane),
                            chosen.after(Cell { taint: condition.taint - Taint::INEXACT, ..condition }),
                        );
                    }
                    self.outcome.steps += u64::from(count / 4);
                }
                &Step::Clear { slot, count } => self.clear(slot, count),
                Step::Access { base, space, path, out } => self.access(*base, *space, path, *out)?,
                &Step::Load { pointer, space, out } => self.load(self.get(pointer), space, out)?,
                &Step::Store { pointer, space, value } => self.store(self.get(pointer), space, value)?,
                Step::Raw(step) => match &step.position {
                    Some(position) => {
                        self.wait(position, next);
                        return Ok(());
                    }
                    None => self.raw(step)?,
                },
                Step::Call { edge, .. } => {
                    self.invocations[self.current].calls.push(next - 1);
                    next = self.follow(edge)?;
                }
                Step::Jump(edge) => next = self.follow(edge)?,
                Step::Switch { selector, cases, edges } => next = self.branch(self.get(*selector), cases, edges)?,
                &Step::Return { value, count } => {
                    let call = self.invocations[self.current].calls.pop();
                    let to = match call.map(|call| &steps[call]) {
                        Some(&Step::Call { out, .. }) => out,
                        _ => self.program.result.slot,
                    };
                    self.copy(Move { to, from: value, count });
                    let Some(call) = call else { return Ok(()) };
                    next = call + 1;
                }
                Step::Exit(step) => return self.exit(step),
                Step::Unreachable => {
                    return Err(Fault { cause: Cause::Undefined("OpUnreachable is reached"), sources: self.deciding });
                }
            }
        }
    }

    fn wait(&mut self, position: &Position, next: usize) {
        let calls = self.invocations[self.current].calls.iter().filter_map(|&call| match &self.program.steps[call] {
            Step::Call { position, .. } => Some((position, call)),
            _ => None,
        });
        let mut waiting = SmallVec::new();
        for (position, step) in calls.chain([(position, next)]) {
            waiting.extend(position.loops.iter().map(|&(header, counter)| (2 * header, self.get(counter).bits)));
            waiting.push((2 * position.block + 1, step as u64));
        }
        let invocation = &mut self.invocations[self.current];
        (invocation.waiting, invocation.next) = (waiting, next);
    }

    fn branch(&mut self, selector: Cell, cases: &[(u64, u32)], edges: &[Edge]) -> Result<usize, Fault> {
        // Whichever way it goes, the result is the same.
        if let [first, second] = edges
            && first.block == second.block
        {
            return self.follow(first);
        }
        self.rely_on(selector, "a branch on an undefined value")?;
        if self.settings.probes && cases != [(0, 1)] && selector.sources != 0 {
            for (&(bits, edge), rank) in cases.iter().zip(0..MAX_PROBED_CASES) {
                let (site, operands) = ((edges[edge as usize].block as usize, rank), [selector.bits, bits]);
                let probe = Probe { site, scalar: Scalar::I32, operands, sources: selector.sources };
                self.outcome.probes.extend(self.probed.insert(site).then_some(probe));
            }
        }
        let may_be_endless = self.outcome.steps > self.settings.max_steps / 2;
        self.deciding = selector.sources | if may_be_endless || selector.sources == 0 { self.deciding } else { 0 };
        edges.iter().for_each(|edge| self.outcome.goals[edge.block as usize].guards |= selector.sources);
        let case = cases.binary_search_by_key(&selector.bits, |&(bits, _)| bits);
        self.follow(&edges[case.map_or(0, |case| cases[case].1 as usize)])
    }

    /// Notes that `cell` decides what happens next.
    pub fn rely_on(&mut self, cell: Cell, otherwise: &'static str) -> Result<(), Fault> {
        self.outcome.loose |= cell.taint.contains(Taint::LOOSE);
        if self.settings.freedoms {
            self.outcome.path = mix(self.outcome.path, cell.bits);
        }
        if cell.is_undefined() { Err(Fault::undefined(otherwise, cell)) } else { Ok(()) }
    }

    /// Returns the next step.
    fn follow(&mut self, edge: &Edge) -> Result<usize, Fault> {
        self.passed.clear();
        for moved in &edge.moves {
            self.passed.extend_from_slice(&self.cells[moved.from.index(self.base)..][..moved.count as usize]);
        }
        let mut passed = self.passed.as_slice();
        for moved in &edge.moves {
            let (cells, rest) = passed.split_at(moved.count as usize);
            self.cells[moved.to.index(self.base)..][..cells.len()].copy_from_slice(cells);
            passed = rest;
        }
        if let Some((counter, again)) = edge.counter {
            self.set(counter, Cell::new(if again { self.get(counter).bits + 1 } else { 0 }));
        }
        self.outcome.goals[edge.block as usize].reached = true;
        self.spend(self.passed.len() as u64 / 4)?;
        Ok(self.program.starts[edge.block as usize] as usize)
    }

    pub fn spend(&mut self, steps: u64) -> Result<(), Fault> {
        self.outcome.steps += steps;
        let is_over = self.outcome.steps > self.settings.max_steps;
        if is_over { Err(Fault { cause: Cause::Steps, sources: self.deciding }) } else { Ok(()) }
    }

    pub fn get(&self, slot: Slot) -> Cell {
        self.cells[slot.index(self.base)]
    }

    pub fn set(&mut self, slot: Slot, cell: Cell) {
        self.cells[slot.index(self.base)] = cell;
    }

    pub fn value(&self, value: Typed) -> Cells {
        self.value_in(self.current, value)
    }

    pub fn value_in(&self, invocation: usize, value: Typed) -> Cells {
        self.cells[value.slot.index(self.base_of(invocation))..][..self.program.layouts[value.ty].cells as usize].into()
    }

    /// Cells that `cells` does not supply are undefined.
    pub fn set_value(&mut self, value: Typed, cells: impl IntoIterator<Item = Cell>) {
        let slots = &mut self.cells[value.slot.index(self.base)..][..self.program.layouts[value.ty].cells as usize];
        slots
            .iter_mut()
            .zip(cells.into_iter().chain(std::iter::repeat(Cell::UNDEFINED)))
            .for_each(|(to, cell)| *to = cell);
    }

    pub fn copy(&mut self, Move { to, from, count }: Move) {
        if count == 1 {
            return self.set(to, self.get(from));
        }
        let from = from.index(self.base);
        self.cells.copy_within(from..from + count as usize, to.index(self.base));
        self.outcome.steps += u64::from(count / 16);
    }

    pub fn clear(&mut self, slot: Slot, count: u32) {
        self.cells[slot.index(self.base)..][..count as usize].fill(Cell::UNDEFINED);
        self.outcome.steps += u64::from(count / 16);
    }
}
