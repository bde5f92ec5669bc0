//! A function's work as a graph of scalars, in which equal work is shared and unused work is not paid for.

use crate::ir::{Block, Cfg, Datum, Flags, Op, Scalar, Shape};
use crate::support::hash::HashMap;
use crate::target::costs::price::depends_on_constants;
use crate::target::{Costs, UNIT};
use cranelift_entity::{PrimaryMap, entity_impl};
use std::ops::Range;

/// One scalar, or one piece of work that has no scalar result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(u32);
entity_impl!(Lane);

/// When a value can be computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rate {
    /// By the driver's compiler.
    Constant,
    /// Once for all invocations.
    Uniform,
    Varying,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// A constant with these bits.
    Constant(u64),
    /// A lanewise op, and whether it is `precise`.
    Op(Op, bool),
    /// Anything else, with its price.
    Other(u32),
}

/// How many times the work of a block is done once the loops around it are unrolled.
#[derive(Clone, Copy, Default)]
pub struct Repeats {
    pub all: u32,
    /// The same for work that does not change. Later trips reuse it, unless it is under a condition.
    pub invariant: u32,
}

impl Repeats {
    pub const ONCE: Repeats = Repeats { all: 1, invariant: 1 };
}

pub struct Node {
    pub work: Work,
    pub scalar: Scalar,
    pub rate: Rate,
    /// How many times it is computed.
    pub repeats: u32,
    block: Block,
    inputs: Range<u32>,
}

/// What makes two lanes equal.
#[derive(PartialEq, Eq, Hash)]
struct Key(Work, Scalar, [Lane; 4]);

pub struct Graph<'a> {
    pub costs: &'a Costs,
    cfg: &'a Cfg,
    /// The block that new lanes are in, how many times it runs, and their `precise` flag.
    pub block: Block,
    pub repeats: Repeats,
    pub precise: bool,
    pub nodes: PrimaryMap<Lane, Node>,
    inputs: Vec<Lane>,
    known: HashMap<Key, Lane>,
    /// The lanes of the effects.
    roots: Vec<Lane>,
}

impl<'a> Graph<'a> {
    /// `size` is about how many lanes there will be.
    pub fn new(costs: &'a Costs, cfg: &'a Cfg, size: usize) -> Graph<'a> {
        Graph {
            costs,
            cfg,
            block: cfg.order()[0],
            repeats: Repeats::ONCE,
            precise: false,
            nodes: PrimaryMap::with_capacity(size),
            inputs: Vec::with_capacity(2 * size),
            known: HashMap::with_capacity_and_hasher(size, Default::default()),
            roots: Vec::new(),
        }
    }

    pub fn inputs(&self, lane: Lane) -> &[Lane] {
        let inputs = &self.nodes[lane].inputs;
        &self.inputs[inputs.start as usize..inputs.end as usize]
    }

    pub fn set_inputs(&mut self, lane: Lane, inputs: &[Lane]) {
        let start = self.inputs.len() as u32;
        self.inputs.extend_from_slice(inputs);
        self.nodes[lane].inputs = start..self.inputs.len() as u32;
    }

    /// A new lane, which varies as much as its inputs do and at least at `rate`. It is computed again only
    /// when they change.
    pub fn push(&mut self, work: Work, scalar: Scalar, rate: Rate, inputs: &[Lane]) -> Lane {
        let rate = inputs.iter().map(|&input| self.nodes[input].rate).fold(rate, Rate::max);
        let repeats = inputs
            .iter()
            .map(|&input| self.nodes[input].repeats)
            .fold(self.repeats.invariant, u32::max)
            .min(self.repeats.all);
        let lane = self.nodes.push(Node { work, scalar, rate, repeats, block: self.block, inputs: 0..0 });
        self.set_inputs(lane, inputs);
        lane
    }

    /// A new lane that is computed every time that its block runs.
    pub fn push_repeated(&mut self, work: Work, scalar: Scalar, rate: Rate, inputs: &[Lane]) -> Lane {
        let lane = self.push(work, scalar, rate, inputs);
        self.nodes[lane].repeats = self.repeats.all;
        lane
    }

    /// Adds work that is needed even if nothing uses its result.
    pub fn effect(&mut self, price: u32, inputs: &[Lane]) -> Lane {
        let lane = self.push_repeated(Work::Other(price), Scalar::I32, Rate::Varying, inputs);
        self.roots.push(lane);
        lane
    }

    /// The lane for this work on at most four inputs: one from a dominating block, or else a new one.
    pub fn shared(&mut self, work: Work, scalar: Scalar, inputs: &[Lane]) -> Lane {
        let key = Key(work, scalar, std::array::from_fn(|at| inputs.get(at).copied().unwrap_or(Lane(0))));
        let next = self.nodes.next_key();
        let lane = self.known.entry(key).or_insert(next);
        let is_available = |node: &Node| {
            node.rate == Rate::Constant || node.block == self.block || self.cfg.dominates(node.block, self.block)
        };
        if self.nodes.get(*lane).is_some_and(is_available) {
            return *lane;
        }
        *lane = next;
        self.push(work, scalar, Rate::Constant, inputs)
    }

    pub fn constant(&mut self, scalar: Scalar, bits: u64) -> Lane {
        self.shared(Work::Constant(bits & scalar.mask()), scalar, &[])
    }

    pub fn bits(&self, lane: Lane) -> Option<u64> {
        if let Work::Constant(bits) = self.nodes[lane].work { Some(bits) } else { None }
    }

    /// The operands of `lane`, if this op computes it.
    pub fn computed_by(&self, lane: Lane, op: Op) -> Option<&[Lane]> {
        matches!(self.nodes[lane].work, Work::Op(own, _) if own == op).then(|| self.inputs(lane))
    }

    /// The price of the effects and of all that they need.
    pub fn total(&self) -> u64 {
        let mut uses = vec![0u32; self.nodes.len()];
        let mut pending = self.roots.clone();
        while let Some(lane) = pending.pop() {
            uses[lane.0 as usize] += 1;
            if uses[lane.0 as usize] == 1 {
                pending.extend_from_slice(self.inputs(lane));
            }
        }
        // Users come after their operands, so each product is reached after every sum that takes it in.
        let mut total = 0;
        for (lane, node) in self.nodes.iter().rev() {
            if uses[lane.0 as usize] == 0 || node.rate == Rate::Constant {
                continue;
            }
            let price = match node.work {
                Work::Constant(_) => 0,
                Work::Other(price) => price,
                Work::Op(op, precise) => {
                    let operands = self.inputs(lane).iter().filter_map(|&input| {
                        let input = self.computed_by(input, Op::FNeg).map_or(input, |negated| negated[0]);
                        let Work::Op(op, _) = self.nodes[input].work else { return None };
                        Some((input, op, uses[input.0 as usize])).filter(|&(.., uses)| uses > 0)
                    });
                    if let Some(product) = self.costs.fused_operand(op, Flags { precise, ..Flags::default() }, operands)
                    {
                        uses[product.0 as usize] -= 1;
                    }
                    self.price(lane, op)
                }
            };
            let price = u64::from(price) * u64::from(node.repeats);
            let price = match node.rate {
                Rate::Varying => price,
                _ => price * u64::from(self.costs.uniform_share) / u64::from(UNIT),
            };
            total = price.saturating_add(total);
        }
        total
    }

    fn price(&self, lane: Lane, op: Op) -> u32 {
        let inputs = self.inputs(lane);
        let (first, result) = (&self.nodes[inputs[0]], Shape::from(self.nodes[lane].scalar));
        let datum = |&input: &Lane| Some(Datum::splat(self.nodes[input].scalar.into(), self.bits(input)?));
        let is_read = depends_on_constants(op);
        let constants: [_; 3] = std::array::from_fn(|at| inputs.get(at).filter(|_| is_read).and_then(datum));
        let saturates = || matches!(first.work, Work::Op(op, _) if self.costs.op(op).saturates);
        let shapes = (first.scalar.into(), result);
        self.costs.price(op, shapes, &constants.each_ref().map(Option::as_ref), saturates).unwrap_or(UNIT)
    }
}
