//! Control flow as a driver leaves it: without the branches that constants decide, with short branches flattened and
//! counted loops unrolled. What remains is priced from the target's `[flow]` table.

use super::Estimator;
use super::graph::{Lane, Rate, Repeats, Work};
use crate::analysis::control_flow::FunctionView;
use crate::analysis::trips::Loop;
use crate::ir::spv::{SelectionControl, StorageClass};
use crate::ir::{Block, Cfg, Edge, Effect, InstData, Loops, Merge, Op, Terminator};
use crate::semantics::geometry::{LaneBuilder, Lanes};
use crate::target::UNIT;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// A branch with more blocks than this is not flattened.
const MAX_FLATTENED_BLOCKS: usize = 16;
/// Nested loops count as at most this many trips together.
const MAX_REPEATS: u32 = 1 << 16;

impl Estimator<'_> {
    /// Adds every block that can run to the graph.
    pub(super) fn walk(&mut self, view: &FunctionView, loops: &Loops) {
        let FunctionView { function, cfg, .. } = *view;
        // The edges that can be taken to each block, and how many times each runs.
        let mut entries = SecondaryMap::<Block, SmallVec<[&Edge; 2]>>::new();
        let mut repeats = SecondaryMap::<Block, Repeats>::new();
        let mut latches = SecondaryMap::<Block, Option<Block>>::new();
        let mut joins = Vec::new();
        // The position of the merge block of the latest flattened branch.
        let mut flat_until = None;
        for (position, &block) in cfg.order().iter().enumerate() {
            let data = &function.blocks[block];
            if block != function.entry && entries[block].is_empty() {
                continue;
            }
            let is_flat = flat_until.is_some_and(|end| position <= end);
            // The arms of a flattened branch count as part of its header, so they can share work.
            if flat_until.is_none_or(|end| position >= end) {
                self.graph.block = if is_flat { self.graph.block } else { block };
                flat_until = self.flattened_merge(cfg, block);
            }
            let is_loop = loops.header(block) == Some(block);
            let of = is_loop.then(|| Loop::new(view, block)).flatten();
            if let Some(of) = &of {
                latches[block] = Some(of.latch);
            }
            let counted = of.and_then(|of| Some((of.course(view)?.trips.max(1), of)));
            let outer = cfg.idom(block).map_or(Repeats::ONCE, |before| repeats[before]);
            repeats[block] = match loops.header(block) {
                None => Repeats::ONCE,
                Some(_) if is_loop => {
                    let trips = counted.as_ref().map_or(1, |&(trips, _)| trips);
                    Repeats { all: (outer.all * trips).min(MAX_REPEATS), ..outer }
                }
                Some(header) => {
                    let is_on_every_trip = cfg.dominates(self.graph.block, latches[header].unwrap_or(header));
                    let Repeats { all, invariant } = repeats[header];
                    Repeats { all, invariant: if is_on_every_trip { invariant } else { all } }
                }
            };
            self.graph.repeats = repeats[block];

            if !is_loop && (entries[block].len() == 1 || is_flat && entries[block].len() > 1) {
                self.select_params(cfg, block, &entries[block]);
            } else {
                let is_counter = |param| counted.as_ref().is_some_and(|(_, of)| of.is_counter(view, param));
                for &param in &data.params {
                    let rate = if is_counter(param.into()) { Rate::Constant } else { Rate::Varying };
                    let lanes = self.unknown(function.insts[param].ty, rate);
                    lanes.iter().for_each(|&lane| self.graph.nodes[lane].repeats = self.graph.repeats.all);
                    self.values[param] = self.keep(&lanes);
                }
                joins.push(block);
            }
            for &inst in &data.insts {
                let lanes = self.instruction(&function.insts[inst]);
                self.values[inst] = self.keep(&lanes);
            }

            let operands = self.all_lanes(data.terminator.operands());
            let condition = operands.first().copied().filter(|_| data.terminator.edges().len() > 1);
            let is_decided = condition.is_some_and(|lane| self.graph.nodes[lane].rate == Rate::Constant);
            if flat_until.is_none() && !is_decided {
                self.graph.effect(self.ending(block).saturating_mul(UNIT), &operands);
            }
            if is_loop && counted.is_none() {
                let flow = &self.graph.costs.target.flow;
                self.graph.effect((u32::from(flow.repeat) + u32::from(flow.jump)) * UNIT, &[]);
            }
            for edge in taken_edges(&data.terminator, condition.and_then(|lane| self.graph.bits(lane))) {
                entries[edge.block].push(edge);
            }
        }
        joins.into_iter().for_each(|block| self.join(block, &entries[block]));
    }

    /// The position of the merge block of `header`, if its arms are cheap and harmless enough to run them all.
    fn flattened_merge(&self, cfg: &Cfg, header: Block) -> Option<usize> {
        let (costs, blocks) = (self.graph.costs, &self.function.blocks);
        let Merge::Selection { merge, control } = blocks[header].merge else { return None };
        let control = SelectionControl::from_bits_truncate(control);
        if control.contains(SelectionControl::DONT_FLATTEN) || !cfg.is_reachable(merge) {
            return None;
        }
        let (start, end) = (cfg.position(header), cfg.position(merge));
        let region = cfg.order().get(start..end).filter(|region| region.len() <= MAX_FLATTENED_BLOCKS)?;
        let stays_inside = |&block: &Block| {
            let edges = blocks[block].terminator.edges();
            let goes_on = |edge: &Edge| (cfg.position(block) + 1..=end).contains(&cfg.position(edge.block));
            !edges.is_empty() && edges.iter().all(goes_on)
        };
        if !region.iter().all(stays_inside) || blocks[merge].merge.continuing().is_some() {
            return None;
        }
        let is_requested = control.contains(SelectionControl::FLATTEN);
        let limit = if is_requested { costs.thresholds.if_convert_on_request } else { costs.thresholds.if_convert };
        let price = |data: &InstData| match data.op {
            Op::Access => Some(0),
            Op::Load => {
                let (class, _) = self.decls.pointer(self.function.type_of(self.decls, data.args[0]))?;
                matches!(class, StorageClass::Input | StorageClass::PushConstant).then_some(0)
            }
            _ => (self.decls.effect(data) == Effect::Pure).then(|| costs.instruction(self.decls, self.function, data)),
        };
        let mut insts = region[1..].iter().flat_map(|&block| &blocks[block].insts);
        insts.try_fold(limit.0, |left, &inst| left.checked_sub(price(&self.function.insts[inst])?)).map(|_| end)
    }

    /// Chooses the parameters of a block with one entry, or of the join of a flattened branch, by selects.
    fn select_params(&mut self, cfg: &Cfg, block: Block, entries: &[&Edge]) {
        let blocks = &self.function.blocks;
        let tested = cfg.idom(block).and_then(|header| blocks[header].terminator.operands().first());
        for (index, &param) in blocks[block].params.iter().enumerate() {
            let mut chosen = self.lanes(entries[0].args[index]);
            for (way, edge) in entries.iter().enumerate().skip(1) {
                let Some(&tested) = tested else { break };
                let mut condition = self.lanes(tested)[0];
                // A switch needs a compare for each way, and so does a chain of branches.
                if way > 1 || self.graph.nodes[condition].scalar.bits > 1 {
                    let case = self.graph.number(condition, way as u8);
                    condition = self.graph.compare(Op::IEq, condition, case);
                }
                for (lane, other) in chosen.iter_mut().zip(self.lanes(edge.args[index])) {
                    *lane = self.graph.same(Op::Select, &[condition, *lane, other]);
                }
            }
            self.values[param] = self.keep(&chosen);
        }
    }

    /// Makes each lane of a block's parameters need the lanes that are passed to it. A constant or a uniform needs a
    /// move into the parameter's register.
    fn join(&mut self, block: Block, entries: &[&Edge]) {
        let is_loop = self.function.blocks[block].merge.continuing().is_some();
        for (index, &param) in self.function.blocks[block].params.iter().enumerate() {
            let passed: SmallVec<[_; 2]> = entries.iter().map(|edge| self.lanes(edge.args[index])).collect();
            for (at, lane) in self.lanes(param.into()).into_iter().enumerate() {
                let inputs: Lanes<Lane> = passed.iter().map(|lanes| lanes[at]).collect();
                let moves = inputs.iter().filter(|&&input| self.graph.nodes[input].rate < Rate::Varying).count() as u32;
                // A loop's first values are moved once, and not on every trip.
                let trips = if is_loop { self.graph.nodes[lane].repeats } else { 1 };
                self.graph.nodes[lane].work = Work::Other(UNIT * moves / trips);
                self.graph.set_inputs(lane, &inputs);
            }
        }
    }

    /// How many instructions end `block`, with those where the arms of its branch meet.
    fn ending(&self, block: Block) -> u32 {
        let (flow, data) = (&self.graph.costs.target.flow, &self.function.blocks[block]);
        let [branch, jump, join] = [flow.branch, flow.jump, flow.join].map(u32::from);
        let does_work =
            |edge: &Edge| Some(edge.block) != data.merge.block() && !self.function.blocks[edge.block].insts.is_empty();
        match &data.terminator {
            Terminator::Branch { edges, .. } if edges.iter().all(does_work) => branch + jump + join,
            Terminator::Branch { .. } => branch + join,
            Terminator::Switch { cases, .. } => cases.len() as u32 * (1 + branch + join),
            Terminator::Exit { .. } => flow.exit.into(),
            _ => 0,
        }
    }
}

/// The edges that a terminator can take, given the bits of its condition or selector if they are known.
fn taken_edges(terminator: &Terminator, bits: Option<u64>) -> &[Edge] {
    let index = match (terminator, bits) {
        (Terminator::Branch { .. }, Some(bits)) => usize::from(bits == 0),
        (Terminator::Switch { cases, .. }, Some(bits)) => {
            cases.iter().position(|&case| case == bits).map_or(0, |at| at + 1)
        }
        _ => return terminator.edges(),
    };
    &terminator.edges()[index..=index]
}
