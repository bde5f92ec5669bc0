//! Whether a loop ends, and after how many trips.

use super::control_flow::FunctionView;
use super::facts::Facts;
use super::facts::order::{self, Domain, Orders};
use super::structure;
use crate::ir::{Block, Datum, Inst, Op, Scalar, Terminator, Value};
use crate::semantics::eval::fold;
use crate::support::hash::HashMap;
use smallvec::SmallVec;

/// A loop is followed for so many trips.
const MAX_TRIPS: u32 = 32;
/// How many instructions deep a test or a counter's step may be.
const MAX_DEPTH: u32 = 8;
/// How many of the blocks that every trip runs are searched for exits, from the header on.
const MAX_SPINE: usize = 64;

/// A test that every trip makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    pub block: Block,
    pub condition: Value,
    pub leaves_when: bool,
}

/// A loop that can repeat.
pub struct Loop {
    pub header: Block,
    pub latch: Block,
    /// In the order in which they are tested.
    pub exits: SmallVec<[Exit; 2]>,
}

/// The course of a loop whose counters start as constants.
pub struct Course {
    /// How often it goes back to its header, unless a test of something else ends it sooner.
    pub trips: u32,
    /// The exits that are never taken.
    pub idle: SmallVec<[Exit; 2]>,
    /// Whether a GPU is sure to count the same, as it is not with floats or at relaxed precision.
    pub is_exact: bool,
}

/// An induction variable with a constant step, which reaches the limit of an exit before it can wrap.
struct Counter {
    /// The header's parameter, if the exit tests that or its value after the step.
    param: Option<Inst>,
    tests_next: bool,
    scalar: Scalar,
    domain: Domain,
    step: i128,
    /// The last value with which the test may let the loop go on.
    last: i128,
}

/// An integer as a comparison in `domain` reads it.
fn read(scalar: Scalar, domain: Domain, bits: u64) -> i128 {
    if domain == Domain::Signed { scalar.signed(bits).into() } else { bits.into() }
}

/// The least and the greatest integer in `domain`.
fn bounds(scalar: Scalar, domain: Domain) -> (i128, i128) {
    let least = if domain == Domain::Signed { read(scalar, domain, scalar.sign_bit()) } else { 0 };
    (least, least + i128::from(scalar.mask()))
}

fn fits(scalar: Scalar, domain: Domain, value: i128) -> bool {
    let (least, greatest) = bounds(scalar, domain);
    (least..=greatest).contains(&value)
}

impl Loop {
    pub fn new(view: &FunctionView, header: Block) -> Option<Loop> {
        let (latch, merge) = (structure::latch(view.cfg, header)?, view.function.blocks[header].merge.block()?);
        let exit = |&block: &Block| match &view.function.blocks[block].terminator {
            Terminator::Branch { condition, edges: [first, second] } if first.block != second.block => {
                Some(Exit { block, condition: *condition, leaves_when: first.block == merge })
            }
            _ => None,
        };
        let leaving = view.cfg.predecessors(merge).iter().take(MAX_SPINE);
        let on_every_trip = leaving.filter(|&&block| view.cfg.dominates(block, latch));
        Some(Loop { header, latch, exits: on_every_trip.filter_map(exit).collect() })
    }

    /// What a parameter of the header starts as, if there is one way in, and what a trip makes of it.
    pub fn recurrence(&self, view: &FunctionView, value: Value) -> Option<(Option<Value>, Value)> {
        view.function.defined_by(value, Op::Param)?;
        let index = view.function.blocks[self.header].params.iter().position(|&param| value == param.into())?;
        let passed = |from| view.function.edge_between(from, self.header).args[index];
        let first = if let &[from, _] = view.cfg.predecessors(self.header) { Some(passed(from)) } else { None };
        Some((first, passed(self.latch)))
    }

    /// The width of a counter that must reach its limit before it can wrap.
    pub fn counter_bits(&self, view: &FunctionView) -> Option<u8> {
        self.exits.iter().find_map(|exit| self.counter(view, exit)).map(|counter| counter.scalar.bits)
    }

    /// The counters that start as constants, and the facts that hold for them on every trip.
    pub fn counter_ranges(&self, view: &FunctionView) -> SmallVec<[(Inst, Facts); 2]> {
        let range = |exit| {
            let Counter { param, tests_next, scalar, domain, step, last } = self.counter(view, exit)?;
            let bits = view.decls.scalar_bits(self.recurrence(view, param?.into())?.0?)?;
            let first = read(scalar, domain, bits);
            // A loop that tests its counter after the step takes the first step without a test.
            let end = if tests_next { fits(scalar, domain, first + step).then_some(last)? } else { last + step };
            let span = if step > 0 { (first, end.max(first)) } else { (end.min(first), first) };
            let low_bits = !(u64::MAX << (bits | step as u64).trailing_zeros());
            let aligned = Facts { zeros: low_bits & scalar.mask(), ..Facts::unknown(scalar) };
            Some((param?, aligned.within(scalar, span)?))
        };
        self.exits.iter().filter_map(range).collect()
    }

    fn counter(&self, view: &FunctionView, exit: &Exit) -> Option<Counter> {
        let test = &view.function.insts[exit.condition.inst()?];
        let (domain, orders) = order::comparison(test.op).filter(|_| !test.flags.relaxed)?;
        let stays = if exit.leaves_when { domain.orders() - orders } else { orders };
        let (a, b) = (test.args[0], test.args[1]);
        self.closes_in(view, a, domain, stays, b).or_else(|| self.closes_in(view, b, domain, stays.mirrored(), a))
    }

    /// The counter of a loop that goes on while `tested` and `limit` are in one of these orders.
    fn closes_in(
        &self,
        view: &FunctionView,
        tested: Value,
        domain: Domain,
        stays: Orders,
        limit: Value,
    ) -> Option<Counter> {
        let scalar = view.decls.shape(view.function.type_of(view.decls, tested))?.scalar;
        let next = self.recurrence(view, tested).map_or(tested, |(_, next)| next);
        let data = Some(&view.function.insts[next.inst()?]).filter(|data| !data.flags.relaxed)?;
        let (from, step) = match (data.op, data.args.as_slice()) {
            (Op::IAdd, &[a, b]) if a.global().is_some() => (b, a),
            (Op::IAdd | Op::ISub, &[a, b]) => (a, b),
            _ => return None,
        };
        self.recurrence(view, from).filter(|&(_, made)| made == next)?;
        let step = i128::from(scalar.signed(view.decls.scalar_bits(step)?)) * if data.op == Op::ISub { -1 } else { 1 };
        let (least, greatest) = bounds(scalar, domain);
        let worst = if step > 0 { greatest } else { least };
        let limit = view.decls.scalar_bits(limit).map_or(worst, |bits| read(scalar, domain, bits));
        let last = if stays.contains(Orders::EQUAL) { limit } else { limit - step.signum() };
        let is_towards = step != 0 && !stays.contains(if step > 0 { Orders::GREATER } else { Orders::LESS });
        let param = from.inst().filter(|_| tested == from || tested == next);
        let counter = Counter { param, tests_next: tested == next, scalar, domain, step, last };
        (is_towards && fits(scalar, domain, last + step)).then_some(counter)
    }

    /// What `value` is on an early trip, counting from 0, if constants decide that and a GPU is sure to agree.
    pub fn exact_value(&self, view: &FunctionView, value: Value, trip: u32) -> Option<Datum> {
        let mut run = Run { view, of: self, values: HashMap::default(), is_exact: true };
        run.value(value, trip, MAX_DEPTH * (trip + 1)).filter(|_| run.is_exact)
    }

    /// Whether constants decide what a parameter of the header is on each trip, as they do for a counter.
    pub fn is_counter(&self, view: &FunctionView, param: Value) -> bool {
        Run { view, of: self, values: HashMap::default(), is_exact: true }.value(param, 1, 2 * MAX_DEPTH).is_some()
    }

    /// Runs the tests that depend on constants alone, until one ends the loop.
    pub fn course(&self, view: &FunctionView) -> Option<Course> {
        self.course_within(view, MAX_TRIPS)
    }

    /// [`Self::course`], for a loop of up to so many trips.
    pub fn course_within(&self, view: &FunctionView, max_trips: u32) -> Option<Course> {
        let mut run = Run { view, of: self, values: HashMap::default(), is_exact: true };
        let mut idle = self.exits.clone();
        for trips in 0..=max_trips {
            let mut has_left = false;
            idle.retain(|exit| {
                let holds = (!has_left).then(|| run.value(exit.condition, trips, MAX_DEPTH));
                let leaves = holds.map_or(Some(false), |holds| Some(holds?.lanes[0] == u64::from(exit.leaves_when)));
                has_left |= leaves == Some(true);
                leaves == Some(false)
            });
            if has_left {
                return Some(Course { trips, idle, is_exact: run.is_exact });
            } else if idle.is_empty() {
                break;
            }
        }
        None
    }
}

struct Run<'a, 'b> {
    view: &'a FunctionView<'b>,
    of: &'a Loop,
    values: HashMap<(Inst, u32), Option<Datum>>,
    is_exact: bool,
}

impl Run<'_, '_> {
    /// What `value` is on this trip. Earlier trips are mostly remembered, so the search stays shallow.
    fn value(&mut self, value: Value, trip: u32, depth: u32) -> Option<Datum> {
        let Some(inst) = value.inst() else { return self.view.decls.datum(value) };
        if let Some(known) = self.values.get(&(inst, trip)) {
            return known.clone();
        }
        let found = self.compute(inst, trip, depth.checked_sub(1)?);
        self.values.insert((inst, trip), found.clone());
        found
    }

    fn compute(&mut self, inst: Inst, trip: u32, depth: u32) -> Option<Datum> {
        let view = self.view;
        let data = &view.function.insts[inst];
        let shape = view.decls.shape(data.ty).filter(|shape| view.modes.computes(shape.scalar))?;
        let found = if let Some((first, next)) = self.of.recurrence(view, inst.into()) {
            if trip == 0 { view.decls.datum(first?) } else { self.value(next, trip - 1, depth) }
        } else if data.op.is_numeric() {
            let computes = |datum: &Datum| view.modes.computes(datum.shape.scalar);
            let args = data.args.iter().map(|&arg| self.value(arg, trip, depth).filter(computes));
            let args: SmallVec<[Datum; 3]> = args.collect::<Option<_>>()?;
            fold(data.op, data.imm, shape, &args.iter().collect::<SmallVec<[_; 3]>>())
        } else {
            None
        }?;
        self.is_exact &= !shape.scalar.is_float() && !data.flags.relaxed;
        Some(found)
    }
}
