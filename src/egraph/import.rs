//! Builds the e-graph of a function's arithmetic. Effects, memory accesses and control flow stay outside it, as the
//! *skeleton*, whose values are the graph's leaves.

use super::analysis::{self, Analysis, EGraph};
use super::node::{Head, Mode, Node};
use super::{FunctionInfo, Settings, synonyms};
use crate::analysis::control_flow::FunctionView;
use crate::analysis::float_safety::FloatSafety;
use crate::analysis::float_safety::hints::Hints;
use crate::analysis::ranges::InitialRanges;
use crate::analysis::uniformity::{self, Variation};
use crate::ir::{Block, Effect, Global, Inst, InstData, Kind, Op, Shape, Value, ValueKind};
use crate::rules::Wants;
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;
use egg::Id;

/// How far an instruction's rank is above that of its highest operand. Nodes that rules add get ranks in between.
const RANK_STEP: u64 = 1 << 40;

/// A place in the function: before the instruction with this number, in the order of the blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub position: u32,
    pub block: Block,
}

/// How the graph relates to the function.
#[derive(Debug, Default)]
pub struct Skeleton {
    /// The class of each instruction that went into the graph.
    pub classes: SecondaryMap<Inst, Option<Id>>,
    /// The value of each leaf, and the first place that can use it. A [placeholder](synonyms) has those of a part.
    pub leaves: Vec<(Value, Point)>,
    /// Where each instruction that can trap was. Pin `n` is entry `n - 1`.
    pub pins: Vec<Point>,
    /// The classes that the skeleton uses.
    pub roots: Vec<Id>,
    /// How many instructions went into the graph.
    pub size: usize,
    /// Whether two of them are the same node.
    pub has_duplicates: bool,
    /// The selects whose arms have the type of their condition, as those from `&&` and `||` do.
    pub boolean_selects: Vec<(Inst, Node)>,
}

struct Importer<'a> {
    info: &'a FunctionInfo<'a>,
    settings: &'a Settings<'a>,
    variation: Variation,
    ranges: &'a InitialRanges,
    safety: FloatSafety,
    egraph: EGraph,
    skeleton: Skeleton,
    /// For the instructions of the skeleton: the point after each, and its leaf once it has one.
    defined: SecondaryMap<Inst, Option<(Point, Option<Id>)>>,
    globals: HashMap<Global, Id>,
}

pub fn import(info: &FunctionInfo, ranges: &InitialRanges, settings: &Settings) -> (EGraph, Skeleton) {
    let FunctionInfo { decls, function, cfg, loops, .. } = *info;
    let is_guarded = settings.needs_float_safety();
    let mut importer = Importer {
        info,
        settings,
        ranges,
        variation: settings.costs.variation(decls, (function, cfg, loops)),
        safety: if is_guarded { FloatSafety::new(decls, function, cfg) } else { FloatSafety::default() },
        egraph: EGraph::new(Analysis::default()),
        skeleton: Skeleton { classes: SecondaryMap::with_capacity(function.insts.len()), ..Skeleton::default() },
        defined: SecondaryMap::with_capacity(function.insts.len()),
        globals: HashMap::default(),
    };
    importer.egraph.analysis.is_fast = settings.is_fast;
    importer.egraph.analysis.shows_constructs = settings.rules.wants.includes(Wants::CONSTRUCTS);
    let mut position = 0;
    for &block in cfg.order() {
        position += 1;
        let data = &function.blocks[block];
        data.params.iter().for_each(|&param| importer.defined[param] = Some((Point { position, block }, None)));
        for &inst in &data.insts {
            importer.instruction(inst, Point { position, block });
            position += 1;
        }
        data.terminator.values().for_each(|value| importer.keep(value));
    }
    synonyms::add(&mut importer.egraph, &mut importer.skeleton, info, settings);
    importer.egraph.rebuild();
    (importer.egraph, importer.skeleton)
}

impl Importer<'_> {
    fn instruction(&mut self, inst: Inst, point: Point) {
        let data = &self.info.function.insts[inst];
        // A driver compiles an invariant expression alike in every shader, provided that it is written alike.
        let stays_as_written = |&(operand, result): &(Shape, Shape)| {
            self.settings.output == super::Output::Spirv
                && super::computes_floats(data.op, operand, result)
                && self.info.restricted.is_invariant(inst)
        };
        if let Some(shapes) = self.shapes(data).filter(|shapes| !stays_as_written(shapes)) {
            self.skeleton.classes[inst] = Some(self.node(inst, data, shapes, point));
            self.skeleton.size += 1;
        } else {
            data.args.iter().for_each(|&arg| self.keep(arg));
            self.defined[inst] = Some((Point { position: point.position + 1, ..point }, None));
        }
    }

    fn keep(&mut self, value: Value) {
        self.skeleton.roots.extend(value.inst().and_then(|inst| self.skeleton.classes[inst]));
    }

    fn shape(&self, value: Value) -> Option<Shape> {
        self.info.shape(value).filter(|shape| self.settings.modes.computes(shape.scalar))
    }

    /// The shapes of the first operand and of the result, if the instruction belongs in the graph.
    fn shapes(&self, data: &InstData) -> Option<(Shape, Shape)> {
        let result = self.info.decls.shape(data.ty).filter(|_| data.op.is_numeric() && !data.flags.non_uniform)?;
        let mut args = [result; 4];
        for (slot, &arg) in args.iter_mut().zip(&data.args) {
            *slot = self.shape(arg)?;
        }
        let args = args.get(..data.args.len())?;
        // The verifier has checked the types of the ops that compute something.
        let is_typed = self.settings.modes.computes(result.scalar)
            && (!data.op.keeps_bits() || data.op.signature().admits(args, data.imm, result));
        is_typed.then(|| (args[0], result))
    }

    fn node(&mut self, inst: Inst, data: &InstData, (operand, shape): (Shape, Shape), point: Point) -> Id {
        let mut args = [Id::from(0); 4];
        args.iter_mut().zip(&data.args).for_each(|(slot, &arg)| *slot = self.class(arg, point));
        let args = &args[..data.args.len()];
        if data.op == Op::Bitcast && operand == shape {
            return args[0];
        }
        let denied = self.info.restricted.denied(inst) | self.safety.denied(inst, data.op);
        let class_mode = self.settings.mode(data.flags, denied, (operand, shape));
        let is_float = super::computes_floats(data.op, operand, shape);
        let mode = if is_float { class_mode } else { Mode::exact(data.flags.relaxed) };
        let mut imm = data.imm;
        if self.info.decls.effect(data) != Effect::Pure {
            self.skeleton.pins.push(point);
            imm = self.skeleton.pins.len() as u32;
        }
        let node = Node::new(Head::Op(data.op), shape, (mode, class_mode), imm, args);
        if let Some(datum) = analysis::fold(&self.egraph, &node) {
            self.egraph.analysis.folds += 1;
            return analysis::add_constant(&mut self.egraph, datum);
        }
        let rank = args.iter().map(|&arg| self.egraph[arg].data.rank).fold(0, u64::max).saturating_add(RANK_STEP);
        let (before, depth) = (self.egraph.nodes().len(), uniformity::depth(self.info.loops, point.block));
        let id = self.egraph.add(node);
        if data.op == Op::Select && shape.scalar.kind == Kind::Bool && operand == shape {
            self.skeleton.boolean_selects.push((inst, node));
        }
        self.skeleton.has_duplicates |= usize::from(id) < before;
        let class = &mut self.egraph[id].data;
        if !class.is_atom {
            class.facts.hints |= self.safety.hints(inst) & Hints::PROJECTION;
            (class.rank, class.depth) = (rank, if usize::from(id) < before { class.depth.min(depth) } else { depth });
        }
        id
    }

    fn class(&mut self, value: Value, user: Point) -> Id {
        match value.kind() {
            ValueKind::Global(global) if self.globals.contains_key(&global) => self.globals[&global],
            ValueKind::Global(global) => {
                let id = match self.info.decls.datum(value) {
                    Some(datum) => analysis::add_constant(&mut self.egraph, datum),
                    None => self.leaf(value, Point { position: 0, block: self.info.function.entry }),
                };
                self.globals.insert(global, id);
                id
            }
            ValueKind::Inst(inst) => match (self.skeleton.classes[inst], self.defined[inst]) {
                (Some(id), _) | (_, Some((_, Some(id)))) => id,
                (None, defined) => {
                    let point = defined.map_or(user, |(point, _)| point);
                    let id = self.leaf(value, point);
                    self.defined[inst] = Some((point, Some(id)));
                    id
                }
            },
        }
    }

    fn leaf(&mut self, value: Value, point: Point) -> Id {
        let shape = self.shape(value).expect("its user is in the graph");
        let id = self.egraph.add(Node::atom(Head::Leaf, shape, self.skeleton.leaves.len() as u32));
        self.skeleton.leaves.push((value, point));
        self.egraph[id].data.variation = self.variation.of(self.info.decls, value).max(uniformity::UNIFORM);
        let FunctionInfo { decls, function, cfg, .. } = *self.info;
        self.egraph[id].data.is_relaxed = value.inst().is_some_and(|inst| function.insts[inst].flags.relaxed);
        let view = FunctionView { decls, function, cfg, modes: self.settings.modes };
        if let Some(facts) = value.inst().and_then(|inst| self.ranges.of(&view, inst)) {
            self.egraph[id].data.facts = facts;
        }
        self.egraph[id].data.facts.hints = value.inst().map(|inst| self.safety.hints(inst)).unwrap_or_default();
        id
    }
}
