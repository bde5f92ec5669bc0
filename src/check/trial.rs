//! Runs both shaders on one set of inputs, and compares the results.

use super::mismatch::Mismatch;
use crate::ir::Scalar;
use crate::semantics::FloatMode;
use crate::semantics::interp::{
    Address, Arena, Cause, Crew, Fault, Goal, Input, Inputs, Outcome, Pins, Place, Places, Probe, Program, Root,
    Settings, World, mix, run,
};

/// How often the first shader is run with noise before a mismatch counts as a difference.
const NOISY_RUNS: u64 = 40;
/// Before a difference is reported: the most runs with noise, and the steps that they may take. It can take several
/// roundings that all go one way to move a result.
const CONFIRMATION: (u64, u64) = (1000, 40_000_000);
/// The second shader counts as not terminating after the first number of steps, plus the second number for each step
/// that the first shader took.
const PATIENCE: (u64, u64) = (4_000_000, 64);
/// Drivers check the bounds of a buffer in units of this many bytes.
const BOUNDS_GRAIN: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub enum Difference {
    Value(Mismatch),
    /// A driver may cause this mismatch, but the default float mode may not.
    Loss(Mismatch),
    /// Only the second shader has this fault.
    Fault(Cause),
    /// The second shader accesses more of this region than the first needs there to be.
    Overrun(u16),
    WorkgroupSize,
}

#[derive(Clone, Copy, Debug)]
pub enum Judgement {
    /// The first shader did not finish, or one of them cannot be run.
    Void(Fault),
    /// `equal` results agreed. Another `open` results could not be compared, because the first shader leaves them
    /// undefined or too sensitive to rounding.
    Agree {
        equal: u64,
        open: u64,
    },
    Differ(Difference),
}

pub struct Trial {
    pub judgement: Judgement,
    /// The coverage of the first shader.
    pub goals: Vec<Goal>,
    pub steps: u64,
    pub spoilt: Option<(u64, u32)>,
    /// The inputs behind results that differed in a way that the first shader may allow.
    pub suspects: u32,
    pub invocations: usize,
    pub inputs: Vec<Input>,
    /// Whether the second shader lost a value to a data race.
    pub has_race: bool,
    /// Each with the shader that has it.
    pub probes: Vec<(usize, Probe)>,
}

/// Two entry points under comparison.
pub struct Pair<'a> {
    pub roots: [Root<'a>; 2],
    /// As specialized for the latest trial.
    pub programs: [Option<Program<'a>>; 2],
    pub places: Places,
    arena: Arena,
    pub float: FloatMode,
    /// All the steps taken so far.
    pub spent: u64,
    /// Whether trials are to have probes.
    pub is_probing: bool,
}

impl<'a> Pair<'a> {
    pub fn new(roots: [Root<'a>; 2], float: FloatMode) -> Pair<'a> {
        Pair {
            roots,
            programs: [None, None],
            places: Places::default(),
            arena: Arena::default(),
            float,
            spent: 0,
            is_probing: false,
        }
    }

    /// A trial whose difference, if it has one, has withstood more noise.
    pub fn confirmed_trial(&mut self, inputs: &dyn Inputs, max_steps: u64) -> Trial {
        let trial = self.trial(inputs, max_steps);
        if self.float == FloatMode::Strict || !matches!(trial.judgement, Judgement::Differ(_)) {
            return trial;
        }
        self.noisy_trial(inputs, max_steps, (CONFIRMATION.1 / trial.steps.max(1)).clamp(NOISY_RUNS, CONFIRMATION.0))
    }

    /// `max_steps` limits the first shader.
    pub fn trial(&mut self, inputs: &dyn Inputs, max_steps: u64) -> Trial {
        self.noisy_trial(inputs, max_steps, NOISY_RUNS)
    }

    fn noisy_trial(&mut self, inputs: &dyn Inputs, max_steps: u64, noisy_runs: u64) -> Trial {
        let mut world = World::new(&mut self.places, inputs);
        let mut refusals = [None; 2];
        for ((program, &root), refusal) in self.programs.iter_mut().zip(&self.roots).zip(&mut refusals) {
            if !program.as_ref().is_some_and(|program| program.fits(&mut world)) {
                self.spent +=
                    root.module.functions.values().map(|function| 8 * function.insts.len() as u64).sum::<u64>();
                *program = Program::new(root, &mut world).map_err(|fault| *refusal = Some(fault)).ok();
            }
        }
        let [Some(first), Some(second)] = &self.programs else {
            let fault = refusals.into_iter().flatten().next().expect("a program is missing only after a fault");
            return Trial {
                judgement: Judgement::Void(fault),
                goals: Vec::new(),
                steps: 0,
                spoilt: None,
                suspects: 0,
                invocations: 0,
                inputs: world.read,
                has_race: false,
                probes: Vec::new(),
            };
        };
        let crew = first.crew.max(second.crew).max(if inputs.is_crowded() { Crew::Quad } else { Crew::One });
        let workgroups = 1 + usize::from(inputs.is_crowded() && first.has_workgroups() && second.has_workgroups());
        let freedoms = self.float != FloatMode::Strict;
        let settings = Settings {
            crew,
            workgroups,
            max_steps,
            probes: self.is_probing,
            freedoms,
            reference: true,
            cautious: false,
            noise: None,
        };
        let mut comparison = Comparison {
            programs: [first, second],
            world,
            arena: &mut self.arena,
            settings,
            noisy_runs,
            inputs,
            spent: &mut self.spent,
            suspects: 0,
            far: Vec::new(),
            fault: None,
            has_race: false,
            probes: Vec::new(),
        };
        let outcome = comparison.run(0, settings);
        let mut judgement = outcome.fault.map_or_else(|| comparison.judge(&outcome), Judgement::Void);
        if self.float == FloatMode::Default && matches!(judgement, Judgement::Agree { .. }) {
            judgement = comparison.loss(&outcome).map_or(judgement, Judgement::Differ);
        }
        Trial {
            judgement,
            goals: outcome.goals,
            steps: outcome.steps,
            spoilt: outcome.spoilt,
            suspects: comparison.suspects,
            invocations: outcome.invocations,
            inputs: comparison.world.read,
            has_race: comparison.has_race,
            probes: outcome.probes.into_iter().map(|probe| (0, probe)).chain(comparison.probes).collect(),
        }
    }
}

struct Comparison<'a> {
    programs: [&'a Program<'a>; 2],
    world: World<'a>,
    arena: &'a mut Arena,
    settings: Settings,
    noisy_runs: u64,
    inputs: &'a dyn Inputs,
    spent: &'a mut u64,
    suspects: u32,
    /// The results that differ by enough to have been lost.
    far: Vec<Mismatch>,
    /// The fault of the second shader, which a lost result may have caused.
    fault: Option<Cause>,
    /// These two are of the second shader.
    has_race: bool,
    probes: Vec<(usize, Probe)>,
}

impl Comparison<'_> {
    fn run(&mut self, side: usize, settings: Settings) -> Outcome {
        let outcome = run(self.programs[side], &mut self.world, settings, self.arena);
        *self.spent += outcome.steps + self.programs[side].size() / 8;
        outcome
    }

    fn judge(&mut self, first: &Outcome) -> Judgement {
        if self.programs[0].workgroup_size() != self.programs[1].workgroup_size() {
            return Judgement::Differ(Difference::WorkgroupSize);
        }
        let second = self
            .run(1, Settings { reference: false, max_steps: PATIENCE.0 + PATIENCE.1 * first.steps, ..self.settings });
        (self.has_race, self.probes) = (second.has_race, second.probes.iter().map(|&probe| (1, probe)).collect());
        self.fault = second.fault.filter(|_| first.invocations == 1).map(|fault| fault.cause);
        let (mut equal, mut open, mut mismatches) = (0, 0, Vec::new());
        let failure = match second.fault {
            Some(fault @ Fault { cause: Cause::Unsupported(_), .. }) => return Judgement::Void(fault),
            Some(fault) => Some(Difference::Fault(fault.cause)),
            None => {
                for (address, scalar) in self.observed(first, &second) {
                    let values =
                        [first, &second].map(|outcome| outcome.memory.result(&mut self.world, address, scalar));
                    let mismatch = Mismatch { address, scalar, values };
                    if self.is_new_override(address) {
                        return Judgement::Differ(Difference::Value(mismatch));
                    }
                    if mismatch.is_far() && !first.atomics.is_reordering_of(second.atomics) {
                        self.far.push(mismatch);
                    }
                    match mismatch.agrees() {
                        Some(true) => equal += 1,
                        Some(false) => mismatches.push(mismatch),
                        None => {
                            open += 1;
                            self.suspects |= if values[0].is_undefined() { 0 } else { values[0].sources };
                        }
                    }
                }
                self.overrun(first, &second)
            }
        };
        if failure.is_none() && mismatches.is_empty() {
            return Judgement::Agree { equal, open };
        }
        let (count, unsure) =
            (mismatches.len() as u64, Judgement::Agree { equal: 0, open: equal + open + mismatches.len() as u64 + 1 });
        self.suspects |= mismatches.iter().fold(0, |all, mismatch| all | mismatch.values[0].sources);
        if failure.is_some() || self.suspects == 0 {
            self.suspects = u32::MAX;
        }
        // A racy load has some value, so the second shader may use it where that cannot change the result.
        let is_undefined = |mismatch: &Mismatch| mismatch.values[1].is_undefined();
        let is_racy = self.inputs.is_crowded() && first.has_race && mismatches.iter().all(is_undefined);
        if is_racy {
            self.far.clear();
        }
        if is_racy || first.loose || second.loose || first.atomics.is_reordering_of(second.atomics) {
            return unsure;
        }
        // Noise may be all that a hash shows, so plain differences are first tried with the noise held back.
        let mut plain: Vec<Mismatch> = mismatches.iter().copied().filter(Mismatch::is_plain).collect();
        if !plain.is_empty() && failure.is_none() && self.settings.freedoms && !self.inputs.is_ill_conditioned() {
            self.arena.pins = Pins::new(&first.amplified, &second.amplified);
            let is_steady = !self.arena.pins.is_empty() && self.excuse(first, &mut plain, false).is_some();
            self.arena.pins = Pins::default();
            if let Some(&mismatch) = plain.first().filter(|_| is_steady) {
                return Judgement::Differ(Difference::Value(mismatch));
            }
        }
        let Some(close) = self.excuse(first, &mut mismatches, failure.is_some()) else { return unsure };
        if failure.is_none() && mismatches.is_empty() {
            return Judgement::Agree { equal: equal + close, open: open + count - close };
        }
        // An instruction that only one shader runs, such as a discard, is the cause of the other mismatches.
        let cause = mismatches.iter().find(|mismatch| Program::is_instruction(self.world.places, mismatch.address));
        let mismatch = cause.or(mismatches.first()).copied();
        Judgement::Differ(mismatch.map(Difference::Value).or(failure).expect("something is left"))
    }

    /// Removes the mismatches that noise in the first shader explains, and returns how many of those were close. `None`
    /// if the noise may explain anything, the second shader's failure included.
    fn excuse(&mut self, first: &Outcome, mismatches: &mut Vec<Mismatch>, has_failed: bool) -> Option<u64> {
        let mut close = 0;
        for round in 0..if self.settings.freedoms { self.noisy_runs } else { 0 } {
            let (noise, max_steps) = (Some(mix(round, first.path)), 4 * first.steps + 1000);
            let noisy = self.run(0, Settings { noise, max_steps, ..self.settings });
            if noisy.fault.is_some() || noisy.loose || has_failed && noisy.path != first.path {
                return None;
            }
            mismatches.retain(|mismatch| {
                let is_excused =
                    mismatch.is_excused_by(noisy.memory.result(&mut self.world, mismatch.address, mismatch.scalar));
                close += u64::from(is_excused && mismatch.is_close());
                !is_excused
            });
            if !has_failed && mismatches.is_empty() {
                break;
            }
        }
        Some(close)
    }

    /// A result that only the second shader has lost, or a fault that only it has. The first shader must be steady in
    /// cautious runs: one without noise, and then several with.
    fn loss(&mut self, first: &Outcome) -> Option<Difference> {
        let mut far = std::mem::take(&mut self.far);
        for round in 0..=self.noisy_runs {
            (self.fault.is_some() || !far.is_empty()).then_some(())?;
            let (noise, max_steps) = ((round > 0).then(|| mix(round, first.path)), 4 * first.steps + 1000);
            let run = self.run(0, Settings { cautious: true, noise, max_steps, ..self.settings });
            // Any value may be behind a fault, so they must all be firm.
            let explains_fault = self.fault.is_some() && (run.spoilt.is_some() || run.path != first.path);
            if run.fault.is_some() || run.loose || explains_fault {
                return None;
            }
            far.retain(|far| far.is_lost_despite(run.memory.result(&mut self.world, far.address, far.scalar)));
        }
        far.first().copied().map(Difference::Loss).or(self.fault.map(Difference::Fault))
    }

    /// Whether this is an output that replaces what the GPU would have used, and that only the second shader has.
    fn is_new_override(&self, address: Address) -> bool {
        self.world.places.place(address.region()).overrides_the_gpu() && !self.programs[0].has_output(address.region())
    }

    /// Every place that either shader wrote. If both did, the first shader's type is used.
    fn observed(&mut self, first: &Outcome, second: &Outcome) -> Vec<(Address, Scalar)> {
        let mut observed = first.memory.written(self.world.places);
        observed.extend(
            second
                .memory
                .written(self.world.places)
                .into_iter()
                .filter(|&(address, scalar)| !first.memory.has_written(address, scalar)),
        );
        *self.spent += 8 * observed.len() as u64;
        observed
    }

    fn overrun(&self, first: &Outcome, second: &Outcome) -> Option<Difference> {
        let places = &*self.world.places;
        let overruns = |&region: &u16| {
            let needed =
                first.memory.extents.get(usize::from(region)).map_or(0, |extent| extent.accessed.max(extent.implied));
            let size =
                self.programs.iter().map(|program| program.declared_bytes(places, region)).fold(needed, u64::max);
            matches!(places.place(region), Place::Resource(_) | Place::Element(..))
                && second.memory.extents[usize::from(region)].accessed.div_ceil(BOUNDS_GRAIN)
                    > size.div_ceil(BOUNDS_GRAIN)
        };
        (0..second.memory.extents.len()).map(|region| region as u16).find(overruns).map(Difference::Overrun)
    }
}
