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
use cranelift_entity::SecondaryMap;
use edges::Demand;
use hints::Hints;
use smallvec::SmallVec;

/// Each pass carries hints once more around the loops. If they have not settled by then, the worst is assumed.
const MAX_PASSES: usize = 4;

/// The analysis of one function.
#[derive(Default)]
pub struct FloatSafety {
    facts: HashMap<Inst, Facts>,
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
        for pass in 1.. {
            if !safety.propagate_hints(&flow, pass >= MAX_PASSES) {
                break;
            }
        }
        safety.demands = edges::demands(&flow, &|value| safety.facts_of(&flow, value));
        safety.projections = flow.insts.iter().filter_map(|&inst| flow.projection(inst)).collect();
        safety
    }

    pub fn hints(&self, inst: Inst) -> Hints {
        let own = self.facts.get(&inst).map(|facts| facts.hints).unwrap_or_default();
        if self.projections.contains(&inst) { own | Hints::PROJECTION } else { own }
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
    fn propagate_hints(&mut self, flow: &Flow, assumes_worst: bool) -> bool {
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
                None => self.transfer(flow, data),
            };
            self.facts.extend(facts.map(|facts| (inst, facts)));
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
        let shapes: Option<SmallVec<[Shape; 4]>> = data.args.iter().map(|&arg| flow.shape(arg)).collect();
        let (result, shapes) = match (result, shapes) {
            (Some(result), Some(shapes))
                if data.op.is_numeric() && data.op.signature().admits(&shapes, data.imm, result) =>
            {
                (result, shapes)
            }
            _ => return edges::is_move(data.op).then(|| with_hints(self.carried(flow, &data.args))),
        };
        let facts: SmallVec<[Facts; 4]> = data.args.iter().map(|&arg| self.facts_of(flow, arg)).collect();
        let known = |at: usize| {
            let identity = data.args.iter().position(|&arg| arg == data.args[at]).unwrap_or(at);
            Known { shape: shapes[at], facts: &facts[at], identity }
        };
        Some(facts::transfer(data.op, result, &(0..facts.len()).map(known).collect::<SmallVec<[Known; 4]>>()))
    }

    fn facts_of(&self, flow: &Flow, value: Value) -> Facts {
        let known = match value.inst() {
            Some(inst) => self.facts.get(&inst).copied(),
            None => flow.decls.datum(value).as_ref().map(Facts::of_constant),
        };
        known.unwrap_or_else(|| Facts::unknown(flow.shape(value).map_or(Scalar::F32, |shape| shape.scalar)))
    }

    /// The hints of a value that may be any of these.
    fn carried(&self, flow: &Flow, values: &[Value]) -> Hints {
        values.iter().map(|&value| self.facts_of(flow, value).hints & Hints::CARRIED).collect()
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
