//! Whether a loop ends, and after how many trips.

use crate::analysis::structure;
use crate::ir::{Block, Datum, Inst, Op, Terminator, Value};
use crate::passes::scalar::range::{self, Domain, Orders};
use crate::passes::{Body, edit};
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

impl Loop {
    pub fn new(body: &Body, header: Block) -> Option<Loop> {
        let (latch, merge) = (structure::latch(&body.cfg, header)?, body.function.blocks[header].merge.block()?);
        let exit = |&block: &Block| match &body.function.blocks[block].terminator {
            Terminator::Branch { condition, edges: [first, second] } if first.block != second.block => {
                Some(Exit { block, condition: *condition, leaves_when: first.block == merge })
            }
            _ => None,
        };
        let leaving = body.cfg.predecessors(merge).iter().take(MAX_SPINE);
        let on_every_trip = leaving.filter(|&&block| body.cfg.dominates(block, latch));
        Some(Loop { header, latch, exits: on_every_trip.filter_map(exit).collect() })
    }

    /// What a parameter of the header starts as, if there is one way in, and what a trip makes of it.
    pub fn recurrence(&self, body: &Body, value: Value) -> Option<(Option<Value>, Value)> {
        body.function.defined_by(value, Op::Param)?;
        let index = body.function.blocks[self.header].params.iter().position(|&param| value == param.into())?;
        let passed = |from| edit::edge_between(body.function, from, self.header).args[index];
        let first = if let &[from, _] = body.cfg.predecessors(self.header) { Some(passed(from)) } else { None };
        Some((first, passed(self.latch)))
    }

    /// The width of a counter that must reach its limit before it can wrap.
    pub fn counter_bits(&self, body: &Body) -> Option<u8> {
        self.exits.iter().find_map(|exit| {
            let test = &body.function.insts[exit.condition.inst()?];
            let (domain, orders) = range::comparison(test.op).filter(|_| !test.flags.relaxed)?;
            let stays = if exit.leaves_when { domain.orders() - orders } else { orders };
            let (a, b) = (test.args[0], test.args[1]);
            self.closes_in(body, a, domain, stays, b).or_else(|| self.closes_in(body, b, domain, stays.mirrored(), a))
        })
    }

    /// The same, for a loop that goes on while `counter` and `limit` are in one of these orders.
    fn closes_in(&self, body: &Body, counter: Value, domain: Domain, stays: Orders, limit: Value) -> Option<u8> {
        let scalar = body.decls.shape(body.function.type_of(body.decls, counter))?.scalar;
        let next = self.recurrence(body, counter).map_or(counter, |(_, next)| next);
        let data = Some(&body.function.insts[next.inst()?]).filter(|data| !data.flags.relaxed)?;
        let (from, step) = match (data.op, data.args.as_slice()) {
            (Op::IAdd, &[a, b]) if a.global().is_some() => (b, a),
            (Op::IAdd | Op::ISub, &[a, b]) => (a, b),
            _ => return None,
        };
        self.recurrence(body, from).filter(|&(_, made)| made == next)?;
        let step = i128::from(scalar.signed(body.decls.scalar_bits(step)?)) * if data.op == Op::ISub { -1 } else { 1 };
        // Signed values are shifted, so that both kinds run from 0 to the mask.
        let shift = if domain == Domain::Signed { scalar.sign_bit() } else { 0 };
        let worst = if step > 0 { scalar.mask() } else { 0 };
        let limit = i128::from(body.decls.scalar_bits(limit).map_or(worst, |bits| bits ^ shift));
        let last = if stays.contains(Orders::EQUAL) { limit } else { limit - step.signum() };
        let is_towards = step != 0 && !stays.contains(if step > 0 { Orders::GREATER } else { Orders::LESS });
        (is_towards && (0..=scalar.mask().into()).contains(&(last + step))).then_some(scalar.bits)
    }

    /// What `value` is on an early trip, counting from 0, if constants decide that and a GPU is sure to agree.
    pub fn exact_value(&self, body: &Body, value: Value, trip: u32) -> Option<Datum> {
        let mut run = Run { body, of: self, values: HashMap::default(), is_exact: true };
        run.value(value, trip, MAX_DEPTH * (trip + 1)).filter(|_| run.is_exact)
    }

    /// Runs the tests that depend on constants alone, until one ends the loop.
    pub fn course(&self, body: &Body) -> Option<Course> {
        let mut run = Run { body, of: self, values: HashMap::default(), is_exact: true };
        let mut idle = self.exits.clone();
        for trips in 0..=MAX_TRIPS {
            let mut has_left = false;
            idle.retain(|exit| {
                let holds = (!has_left).then(|| run.value(exit.condition, trips, MAX_DEPTH));
                let leaves = holds.map_or(Some(false), |holds| Some(holds?.lanes[0] == exit.leaves_when.into()));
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
    body: &'a Body<'b>,
    of: &'a Loop,
    values: HashMap<(Inst, u32), Option<Datum>>,
    is_exact: bool,
}

impl Run<'_, '_> {
    /// What `value` is on this trip. Earlier trips are mostly remembered, so the search stays shallow.
    fn value(&mut self, value: Value, trip: u32, depth: u32) -> Option<Datum> {
        let Some(inst) = value.inst() else { return self.body.decls.datum(value) };
        if let Some(known) = self.values.get(&(inst, trip)) {
            return known.clone();
        }
        let found = self.compute(inst, trip, depth.checked_sub(1)?);
        self.values.insert((inst, trip), found.clone());
        found
    }

    fn compute(&mut self, inst: Inst, trip: u32, depth: u32) -> Option<Datum> {
        let body = self.body;
        let data = &body.function.insts[inst];
        let shape = body.decls.shape(data.ty).filter(|shape| body.modes.computes(shape.scalar))?;
        let found = if let Some((first, next)) = self.of.recurrence(body, inst.into()) {
            if trip == 0 { body.decls.datum(first?) } else { self.value(next, trip - 1, depth) }
        } else if data.op.is_numeric() {
            let computes = |datum: &Datum| body.modes.computes(datum.shape.scalar);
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
