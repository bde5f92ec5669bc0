//! The float-safety analysis: where an identity of real numbers could ruin a result that is finite and accurate.
//!
//! - [`hints`] runs forwards, beside the intervals of [`facts`](super::facts). It says where a value may be infinite,
//!   a NaN or of extreme size.
//! - [`edges`] runs backwards. It finds the values whose last bits matter, because they reach a jump such as `floor`
//!   or the border of a function's domain.
//! - [`accuracy`] runs forwards over the right side of a rule. It shows that no step cancels, overflows or underflows.
//!
//! Intervals hold on every input. The rest assumes ordinary inputs, as `docs/floats.md` describes, so it may keep a
//! rule from applying but never makes a false rule true.

pub mod accuracy;
mod edges;
pub mod hints;
#[cfg(test)]
mod tests;

use super::facts::{self, Facts, Known};
use crate::ir::spv::{BuiltIn, Decoration};
use crate::ir::{Cfg, Decls, Freedoms, Function, Inst, InstData, Op, Scalar, Shape, Value};
use crate::support::hash::{HashMap, HashSet};
use cranelift_entity::{EntitySet, SecondaryMap};
use edges::Demand;
use hints::Hints;
use smallvec::SmallVec;

/// Each pass carries hints once more around the loops. If they have not settled by then, the worst is assumed.
const MAX_PASSES: usize = 4;

/// The analysis of one function.
#[derive(Default)]
pub struct FloatSafety {
    facts: Vec<Facts>,
    /// One more than the index in `facts`, or 0 if nothing is known.
    slots: SecondaryMap<Inst, u32>,
    /// The hints of block parameters and of the contents of variables.
    joined: HashMap<Value, Hints>,
    demands: SecondaryMap<Inst, Demand>,
    projections: HashSet<Inst>,
}

/// A function, and the ways in which floats travel other than as operands.
struct Flow<'a> {
    decls: &'a Decls,
    function: &'a Function,
    /// The reachable instructions, each after its operands.
    insts: Vec<Inst>,
    /// The arguments of each block parameter, and the values stored in each variable.
    incoming: HashMap<Value, SmallVec<[Value; 2]>>,
}

impl FloatSafety {
    pub fn new(decls: &Decls, function: &Function, cfg: &Cfg) -> FloatSafety {
        let (flow, mut safety) = (Flow::new(decls, function, cfg), FloatSafety::default());
        safety.slots.resize(function.insts.len());
        safety.facts.reserve(flow.insts.len());
        for pass in 1.. {
            if !safety.propagate_hints(&flow, pass) {
                break;
            }
        }
        safety.demands = edges::demands(&flow, &|value| safety.facts_of(&flow, value));
        safety.projections = flow.insts.iter().filter_map(|&inst| flow.projection(inst)).collect();
        safety
    }

    pub fn hints(&self, inst: Inst) -> Hints {
        let own = self.known(inst).map(|facts| facts.hints).unwrap_or_default();
        if self.projections.contains(&inst) { own | Hints::PROJECTION } else { own }
    }

    fn known(&self, inst: Inst) -> Option<&Facts> {
        self.facts.get(self.slots[inst].checked_sub(1)? as usize)
    }

    /// Returns whether that is news.
    fn set(&mut self, inst: Inst, facts: Facts) -> bool {
        if let Some(slot) = self.slots[inst].checked_sub(1) {
            return std::mem::replace(&mut self.facts[slot as usize], facts) != facts;
        }
        self.facts.push(facts);
        self.slots[inst] = self.facts.len() as u32;
        true
    }

    /// The freedoms that `inst`, which computes `op`, loses in the default float mode, because its last bits matter.
    pub fn denied(&self, inst: Inst, op: Op) -> Freedoms {
        match self.demands[inst] {
            Demand::Nothing | Demand::Sign => Freedoms::empty(),
            // Two places that hash the same whole number must get the same bits, so they may not be fused differently.
            Demand::Jump if self.hints(inst).contains(Hints::DISCRETE) => Freedoms::REARRANGE,
            // Expanding a length to its definition changes nothing, and lets it share a dot product.
            _ if matches!(op, Op::Length | Op::Distance) => Freedoms::empty(),
            Demand::Border | Demand::Jump => Freedoms::REARRANGE - Freedoms::CONTRACT,
        }
    }

    /// One forward pass. Returns whether a block parameter or a variable gained a hint after it was read.
    fn propagate_hints(&mut self, flow: &Flow, pass: usize) -> bool {
        let (assumes_worst, mut changed) = (pass >= MAX_PASSES, EntitySet::new());
        for &inst in &flow.insts {
            let data = &flow.function.insts[inst];
            let join = flow.join_read_by(inst).filter(|join| flow.incoming.contains_key(join));
            let facts = match join {
                Some(join) => {
                    let first =
                        || if assumes_worst { Hints::CARRIED } else { self.carried(flow, &flow.incoming[&join]) };
                    let hints = self.joined.get(&join).copied().filter(|_| !assumes_worst).unwrap_or_else(first);
                    self.joined.insert(join, hints);
                    Some(with_hints(hints))
                }
                None if pass > 1
                    && !data.args.iter().any(|arg| arg.inst().is_some_and(|arg| changed.contains(arg))) =>
                {
                    None
                }
                None => self.transfer(flow, data),
            };
            if facts.is_some_and(|facts| self.set(inst, facts)) && pass > 1 {
                changed.insert(inst);
            }
        }
        let grown = |(&join, &old): (&Value, &Hints)| {
            let new = self.carried(flow, &flow.incoming[&join]);
            (!old.contains(new)).then_some((join, old | new))
        };
        let grown: Vec<(Value, Hints)> = self.joined.iter().filter_map(grown).collect();
        self.joined.extend(grown.iter().copied());
        !grown.is_empty()
    }

    /// `None` if nothing is known, as for an input.
    fn transfer(&self, flow: &Flow, data: &InstData) -> Option<Facts> {
        let result = flow.decls.shape(data.ty);
        if result.is_some_and(|shape| !shape.scalar.is_float()) {
            return None;
        }
        let is_modelled =
            data.op.is_numeric() && data.args.len() <= 4 && data.args.iter().all(|&arg| flow.shape(arg).is_some());
        let shapes: [Option<Shape>; 4] = std::array::from_fn(|at| flow.shape(*data.args.get(at)?));
        // A scalar condition may choose between matrices, which no signature allows.
        let Some(result) = result.filter(|result| is_modelled && !(data.op == Op::Select && result.is_matrix())) else {
            return edges::is_move(data.op).then(|| with_hints(self.carried(flow, &data.args)));
        };
        let others: [Option<Facts>; 4] = std::array::from_fn(|at| {
            data.args
                .get(at)
                .filter(|arg| arg.inst().is_none_or(|arg| self.slots[arg] == 0))
                .map(|&arg| self.facts_of(flow, arg))
        });
        let known = |(at, &arg): (usize, &Value)| {
            let identity = data.args.iter().position(|&other| other == arg).unwrap_or(at);
            Some(Known {
                shape: shapes[at]?,
                facts: others[at].as_ref().or_else(|| self.known(arg.inst()?))?,
                identity,
            })
        };
        Some(facts::transfer(
            data.op,
            result,
            &data.args.iter().enumerate().filter_map(known).collect::<SmallVec<[Known; 4]>>(),
        ))
    }

    fn facts_of(&self, flow: &Flow, value: Value) -> Facts {
        let known = match value.inst() {
            Some(inst) => self.known(inst).copied(),
            None => flow.decls.datum(value).as_ref().map(Facts::of_constant),
        };
        known.unwrap_or_else(|| Facts::unknown(flow.shape(value).map_or(Scalar::F32, |shape| shape.scalar)))
    }

    /// The hints of a value that may be any of these.
    fn carried(&self, flow: &Flow, values: &[Value]) -> Hints {
        let hints = |value: Value| {
            value
                .inst()
                .and_then(|inst| self.known(inst))
                .map_or_else(|| self.facts_of(flow, value).hints, |facts| facts.hints)
        };
        values.iter().map(|&value| hints(value) & Hints::CARRIED).collect()
    }
}

/// The facts of floats of which only these hints are known.
fn with_hints(hints: Hints) -> Facts {
    Facts { hints, ..Facts::unknown(Scalar::F32) }
}

impl<'a> Flow<'a> {
    fn new(decls: &'a Decls, function: &'a Function, cfg: &Cfg) -> Flow<'a> {
        let mut flow = Flow { decls, function, insts: Vec::new(), incoming: HashMap::default() };
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            flow.insts.extend(block.params.iter().chain(&block.insts));
            let stores = block.insts.iter().map(|&inst| &function.insts[inst]).filter(|data| data.op == Op::Store);
            stores.for_each(|store| flow.connect(function.pointer_root(store.args[0]), store.args[1]));
            for edge in block.terminator.edges() {
                let params = function.blocks[edge.block].params.iter();
                params.zip(&edge.args).for_each(|(&param, &arg)| flow.connect(param.into(), arg));
            }
        }
        flow
    }

    fn connect(&mut self, join: Value, value: Value) {
        if self.shape(value).is_none_or(|shape| shape.scalar.is_float()) {
            self.incoming.entry(join).or_default().push(value);
        }
    }

    fn shape(&self, value: Value) -> Option<Shape> {
        self.decls.shape(self.function.type_of(self.decls, value))
    }

    /// The key in `incoming` of a block parameter, or of the variable that a load of floats reads.
    fn join_read_by(&self, inst: Inst) -> Option<Value> {
        let data = &self.function.insts[inst];
        match data.op {
            Op::Param => Some(inst.into()),
            Op::Load if self.decls.shape(data.ty).is_none_or(|shape| shape.scalar.is_float()) => {
                Some(self.function.pointer_root(data.args[0]))
            }
            _ => None,
        }
    }

    /// If `inst` stores a product of matrices and a vector as the vertex position, the matrix that is applied last.
    fn projection(&self, inst: Inst) -> Option<Inst> {
        let function = self.function;
        let store =
            Some(&function.insts[inst]).filter(|data| data.op == Op::Store && self.is_position(data.args[0]))?;
        // Shaders often adjust y or z afterwards, but leave w alone.
        let lanes = function.defined_by(store.args[1], Op::Construct);
        let w = lanes.and_then(|lanes| function.defined_by(*lanes.args.last()?, Op::Extract));
        let product = &function.insts[w.map_or(store.args[1], |w| w.args[0]).inst()?];
        let side = [Op::MatVec, Op::VecMat].iter().position(|&op| op == product.op)?;
        let outer = |&matrix: &Value| function.defined_by(matrix, Op::MatMul).map(|data| data.args[side]);
        std::iter::successors(Some(product.args[side]), outer).last()?.inst()
    }

    fn is_position(&self, pointer: Value) -> bool {
        let built_in = || match self.function.defined_by(pointer, Op::Access) {
            None => self.decls.global_notes(pointer.global()?).literal(None, Decoration::BuiltIn),
            Some(access) => {
                let &[block, member] = &access.args[..] else { return None };
                let (_, block) = self.decls.pointer(self.function.type_of(self.decls, block))?;
                self.decls.type_notes(block).literal(Some(self.decls.scalar_bits(member)? as u32), Decoration::BuiltIn)
            }
        };
        built_in() == Some(BuiltIn::Position as u32)
    }
}
