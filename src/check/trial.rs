//! Runs both shaders on one set of inputs, and compares the results.

use crate::ir::{Scalar, spv};
use crate::semantics::FloatMode;
use crate::semantics::interp::{
    Address, Arena, Cause, Cell, Fault, Goal, Input, Inputs, Outcome, Place, Places, Port, Program, Root, Settings,
    Taint, World, mix, run,
};

/// How often the first shader is run with noise before a mismatch counts as a difference.
const NOISY_RUNS: u64 = 40;
/// A float may be off by this many times the most that noise moved it.
const SPREAD_FACTOR: f64 = 4.0;
/// A result counts as lost if it is off by this many times the most that cautious noise moved it.
const LOSS_FACTOR: f64 = 16.0;
/// A result is accurate if cautious noise moves it by at most this share of its size.
const ACCURATE_SHARE: f64 = 1.0 / 8.0;
/// A result near zero has no such share. It is lost if noise moves it by at most the first amount, and the second
/// shader by at least the second.
const NEAR_ZERO: (f64, f64) = (1.0 / 8192.0, 1.0 / 32.0);
/// The second shader counts as not terminating after the first number of steps, plus the second number for each step
/// that the first shader took.
const PATIENCE: (u64, u64) = (4_000_000, 64);
/// Drivers check the bounds of a buffer in units of this many bytes.
const BOUNDS_GRAIN: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Mismatch {
    pub address: Address,
    pub scalar: Scalar,
    pub values: [Cell; 2],
}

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
}

/// Two entry points under comparison.
pub struct Pair<'a> {
    roots: [Root<'a>; 2],
    /// As specialized for the latest trial.
    pub programs: [Option<Program<'a>>; 2],
    pub places: Places,
    arena: Arena,
    pub float: FloatMode,
    /// All the steps taken so far.
    pub spent: u64,
}

impl<'a> Pair<'a> {
    pub fn new(roots: [Root<'a>; 2], float: FloatMode) -> Pair<'a> {
        Pair { roots, programs: [None, None], places: Places::default(), arena: Arena::default(), float, spent: 0 }
    }

    /// `max_steps` limits the first shader.
    pub fn trial(&mut self, inputs: &dyn Inputs, max_steps: u64) -> Trial {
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
            };
        };
        let crew = first.crew.max(second.crew);
        let freedoms = self.float != FloatMode::Strict;
        let settings = Settings { crew, max_steps, freedoms, reference: true, cautious: false, noise: None };
        let mut comparison = Comparison {
            programs: [first, second],
            world,
            arena: &mut self.arena,
            settings,
            spent: &mut self.spent,
            suspects: 0,
            far: Vec::new(),
            fault: None,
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
        }
    }
}

struct Comparison<'a> {
    programs: [&'a Program<'a>; 2],
    world: World<'a>,
    arena: &'a mut Arena,
    settings: Settings,
    spent: &'a mut u64,
    suspects: u32,
    /// The results that differ by enough to have been lost.
    far: Vec<Mismatch>,
    /// The fault of the second shader, which a lost result may have caused.
    fault: Option<Cause>,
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
        if first.loose || second.loose || first.atomics.is_reordering_of(second.atomics) {
            return unsure;
        }
        let mut close = 0;
        for round in 0..if self.settings.freedoms { NOISY_RUNS } else { 0 } {
            let noisy = self.run(
                0,
                Settings { noise: Some(mix(round, first.path)), max_steps: 4 * first.steps + 1000, ..self.settings },
            );
            if noisy.fault.is_some() || noisy.loose || failure.is_some() && noisy.path != first.path {
                return unsure;
            }
            mismatches.retain(|mismatch| {
                let is_excused =
                    mismatch.is_excused_by(noisy.memory.result(&mut self.world, mismatch.address, mismatch.scalar));
                close += u64::from(is_excused && mismatch.is_close());
                !is_excused
            });
            if failure.is_none() && mismatches.is_empty() {
                return Judgement::Agree { equal: equal + close, open: open + count - close };
            }
        }
        Judgement::Differ(mismatches.first().copied().map(Difference::Value).or(failure).expect("something is left"))
    }

    /// A result that only the second shader has lost, or a fault that only it has. The first shader must be steady in
    /// cautious runs: one without noise, and then several with.
    fn loss(&mut self, first: &Outcome) -> Option<Difference> {
        let mut far = std::mem::take(&mut self.far);
        for round in 0..=NOISY_RUNS {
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
        use spv::BuiltIn::{FragDepth, FragStencilRefEXT, SampleMask};
        let overrides = [FragDepth, FragStencilRefEXT, SampleMask].map(|built_in| Port::BuiltIn(built_in as u32));
        matches!(self.world.places.place(address.region()), Place::Output(port) if overrides.contains(&port))
            && !self.programs[0].has_output(address.region())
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

impl Mismatch {
    fn floats(&self) -> Option<[f64; 2]> {
        self.scalar.is_float().then(|| self.values.map(|cell| self.scalar.decode(cell.bits)))
    }

    /// The error that an inexact result is always allowed, even if it is well conditioned.
    fn slack(&self, value: f64) -> f64 {
        let units = if self.scalar.bits == 16 { 2.0 } else { 16.0 };
        units * self.scalar.epsilon() * value.abs() + self.scalar.least_normal()
    }

    /// Whether the values agree. `None` if the first shader leaves the result too open to tell.
    fn agrees(&self) -> Option<bool> {
        let [first, second] = self.values;
        let is_near = |[a, b]: [f64; 2]| {
            a.is_nan() && b.is_nan()
                || first.taint.contains(Taint::INEXACT) && a.is_finite() && (a - b).abs() <= self.slack(a)
        };
        match (first.is_undefined(), second.is_undefined()) {
            (true, _) => None,
            (_, false) if first.bits == second.bits || self.floats().is_some_and(is_near) => Some(true),
            _ if (first.taint | second.taint).contains(Taint::LOOSE) => None,
            _ => Some(false),
        }
    }

    /// Whether the first value is well within range, and the second has lost over half of its bits or is not finite.
    fn is_far(&self) -> bool {
        let ([first, second], scalar) = (self.values, self.scalar);
        match self.floats() {
            _ if first.is_undefined() || first.bits == second.bits && !second.is_undefined() => false,
            Some([a, b]) => {
                let is_near = (a - b).abs() <= libm::sqrt(scalar.epsilon()) * a.abs() + 2.0 * scalar.least_normal();
                scalar.decode(scalar.encode(2.0 * a)).is_finite() && (second.is_undefined() || !is_near)
            }
            None => true,
        }
    }

    /// Whether the second value still counts as lost, given that the first shader produced `moved` in a cautious run.
    fn is_lost_despite(&self, moved: Cell) -> bool {
        let has_moved = moved.bits != self.values[0].bits;
        let Some([a, b]) = self.floats() else { return !moved.taint.intersects(Taint::SPOILT) && !has_moved };
        let spread = (a - self.scalar.decode(moved.bits)).abs();
        let is_accurate = spread <= ACCURATE_SHARE * a.abs();
        let is_lost = match (a - b).abs() {
            error if self.values[1].is_undefined() || !error.is_finite() => is_accurate,
            error => is_accurate && error > LOSS_FACTOR * spread || spread <= NEAR_ZERO.0 && error >= NEAR_ZERO.1,
        };
        is_lost && !moved.taint.intersects(Taint::SPOILT)
    }

    /// Whether the values are within 1% of each other, so that they count as compared.
    fn is_close(&self) -> bool {
        !self.values[1].is_undefined() && self.floats().is_some_and(|[a, b]| (a - b).abs() <= a.abs() / 100.0)
    }

    /// Whether rounding alone could explain the difference, given that the first shader produced `noisy` in a run with
    /// rounding noise.
    fn is_excused_by(&self, noisy: Cell) -> bool {
        if noisy.is_undefined() || noisy.taint.contains(Taint::LOOSE) && !self.values[0].taint.contains(Taint::LOOSE) {
            return true;
        }
        let has_moved = noisy.bits != self.values[0].bits;
        match self.floats().map(|[a, b]| [a, b, self.scalar.decode(noisy.bits)]) {
            _ if self.values[1].is_undefined() => false,
            Some(all @ [a, b, moved]) if all.iter().all(|value| value.is_finite()) => {
                has_moved && (a - b).abs() <= SPREAD_FACTOR * (a - moved).abs() + self.slack(a)
            }
            Some([a, _, moved]) => has_moved && !(a.is_finite() && moved.is_finite()),
            None => has_moved,
        }
    }
}
