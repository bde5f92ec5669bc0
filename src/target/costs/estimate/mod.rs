//! The report's estimate: what a module costs once a driver has compiled it.
//!
//! A driver splits vectors into scalars, shares equal scalars, folds constants, drops the lanes that nothing uses and
//! fuses products into sums. So does the estimate, and a rewrite that only anticipates the driver shows no gain. It
//! does not inline calls or promote variables: the pipeline runs those passes first.
//!
//! A loop's body counts once for each trip if the number of trips is a small constant, and otherwise once. Both arms
//! of a branch count. Specialization constants have their default values.

mod arithmetic;
mod flow;
mod graph;
mod memory;

use super::Costs;
use crate::analysis::control_flow::FunctionView;
use crate::ir::{
    Decls, Func, Function, Global, GlobalKind, Inst, InstData, Loops, Op, Scalar, Type, Value, ValueKind, spv,
};
use crate::semantics::geometry::{self, Lanes};
use crate::support::hash::HashMap;
use crate::target::UNIT;
use cranelift_entity::SecondaryMap;
use graph::{Graph, Lane, Rate, Work};
use smallvec::{SmallVec, smallvec};

/// The estimated cost of one function.
#[derive(Clone, Debug, Default)]
pub struct Estimate {
    /// Without its callees.
    own: u64,
    /// Each call, and how many times it runs.
    calls: Vec<(Func, u32)>,
}

impl Costs {
    /// `is_fragment` says whether inputs are interpolated and outputs are colours.
    pub fn estimate(&self, view: &FunctionView, loops: &Loops, is_fragment: bool) -> Estimate {
        let FunctionView { decls, function, cfg, .. } = *view;
        let size = 2 * cfg.order().iter().map(|&block| function.blocks[block].insts.len()).sum::<usize>();
        let mut estimator = Estimator {
            decls,
            function,
            is_fragment,
            graph: Graph::new(self, cfg, size),
            values: SecondaryMap::with_capacity(function.insts.len()),
            globals: SecondaryMap::new(),
            lanes: Vec::with_capacity(size),
            variables: HashMap::default(),
            sizes: HashMap::default(),
            calls: Vec::new(),
        };
        estimator.walk(view, loops);
        Estimate { own: estimator.graph.total(), calls: estimator.calls }
    }

    /// The cost of running each of `roots` once, in simple scalar instructions. `live` has callees first.
    pub fn total(&self, live: &[Func], roots: &[Func], estimates: &SecondaryMap<Func, Estimate>) -> f64 {
        let mut totals = SecondaryMap::<Func, u64>::new();
        for &func in live {
            let calls =
                estimates[func].calls.iter().map(|&(callee, times)| totals[callee].saturating_mul(times.into()));
            totals[func] = calls.fold(estimates[func].own, u64::saturating_add);
        }
        let frame = f64::from(self.target.flow.frame);
        roots.iter().map(|&func| totals[func] as f64 / f64::from(UNIT) + frame).sum()
    }
}

/// Turns one function into a [`Graph`].
struct Estimator<'a> {
    decls: &'a Decls,
    function: &'a Function,
    is_fragment: bool,
    graph: Graph<'a>,
    /// Where the lanes of each instruction start in `lanes`, and how many it has. A value that is not a number, a
    /// vector or a matrix has one.
    values: SecondaryMap<Inst, (u32, u8)>,
    globals: SecondaryMap<Global, (u32, u8)>,
    lanes: Vec<Lane>,
    /// The work that comes with the first access to each variable.
    variables: HashMap<Value, Lane>,
    /// The bytes of each struct and array.
    sizes: HashMap<Type, u32>,
    calls: Vec<(Func, u32)>,
}

impl Estimator<'_> {
    fn instruction(&mut self, data: &InstData) -> Lanes<Lane> {
        let decls = self.decls;
        let shape = |&arg: &Value| decls.shape(self.function.type_of(decls, arg));
        let shapes = data.args.first().and_then(shape).zip(decls.shape(data.ty));
        match (data.op, shapes) {
            (Op::Var, _) => self.unknown(data.ty, Rate::Constant),
            (Op::Access, _) => smallvec![self.access(data)],
            (Op::Load | Op::Store, _) => self.memory(data),
            (Op::Raw, _) if decls.template(data).is_some_and(|raw| decls.is_debug_info(raw)) => {
                self.unknown(data.ty, Rate::Constant)
            }
            (Op::Raw | Op::Call, _) => {
                self.calls.extend(data.callee().map(|callee| (callee, self.graph.repeats.all)));
                self.intrinsic(data)
            }
            (Op::Copy, _) => self.lanes(data.args[0]),
            (Op::Construct, Some(_)) => self.all_lanes(&data.args),
            (Op::Splat, Some((_, result))) => smallvec![self.lanes(data.args[0])[0]; result.lanes()],
            (Op::Extract, Some((_, part))) => {
                self.lanes(data.args[0])[data.imm as usize * part.lanes()..][..part.lanes()].into()
            }
            (Op::Insert, Some(_)) => {
                let (mut whole, part) = (self.lanes(data.args[0]), self.lanes(data.args[1]));
                whole[data.imm as usize * part.len()..][..part.len()].copy_from_slice(&part);
                whole
            }
            (Op::Bitcast, Some((operand, result))) if operand == result => self.lanes(data.args[0]),
            (Op::Bitcast, Some((operand, result))) if operand.lanes() == result.lanes() => {
                let lanes = self.lanes(data.args[0]).into_iter();
                lanes.map(|lane| self.graph.shared(Work::Other(0), result.scalar, &[lane])).collect()
            }
            (op, _) if op.signature().is_intrinsic() => self.intrinsic(data),
            (op, Some((operand, result))) if !op.is_move() => {
                let args: SmallVec<[_; 4]> = data.args.iter().map(|&arg| self.lanes(arg)).collect();
                self.graph.precise = data.flags.precise;
                if !op.signature().is_lanewise() {
                    return geometry::expand(&mut self.graph, op, operand, result, &args);
                }
                let lane = |at: usize| {
                    let operands: Lanes<Lane> = args.iter().map(|lanes| lanes[at % lanes.len()]).collect();
                    self.graph.op(op, result.scalar, &operands)
                };
                (0..result.lanes()).map(lane).collect()
            }
            (op, _) => {
                let inputs = self.all_lanes(&data.args);
                let price = if op.is_move() { 0 } else { UNIT };
                let whole = self.graph.push(Work::Other(price), Scalar::I32, Rate::Constant, &inputs);
                self.results(data.ty, Work::Other(0), Rate::Constant, whole)
            }
        }
    }

    /// The lanes of a value of type `ty` that `source` produces. Each does `work` if it is used.
    fn results(&mut self, ty: Type, work: Work, rate: Rate, source: Lane) -> Lanes<Lane> {
        self.new_lanes(ty, work, rate, &[source])
    }

    fn unknown(&mut self, ty: Type, rate: Rate) -> Lanes<Lane> {
        self.new_lanes(ty, Work::Other(0), rate, &[])
    }

    fn new_lanes(&mut self, ty: Type, work: Work, rate: Rate, inputs: &[Lane]) -> Lanes<Lane> {
        let shape = self.decls.shape(ty).unwrap_or(Scalar::I32.into());
        (0..shape.lanes()).map(|_| self.graph.push(work, shape.scalar, rate, inputs)).collect()
    }

    fn keep(&mut self, lanes: &[Lane]) -> (u32, u8) {
        self.lanes.extend_from_slice(lanes);
        ((self.lanes.len() - lanes.len()) as u32, lanes.len() as u8)
    }

    fn lanes(&mut self, value: Value) -> Lanes<Lane> {
        let (start, count) = match value.kind() {
            ValueKind::Inst(inst) => self.values[inst],
            ValueKind::Global(global) => {
                if self.globals[global].1 == 0 {
                    let lanes = self.global(global);
                    self.globals[global] = self.keep(&lanes);
                }
                self.globals[global]
            }
        };
        Lanes::from_slice(&self.lanes[start as usize..][..count.into()])
    }

    fn all_lanes(&mut self, values: &[Value]) -> Lanes<Lane> {
        values.iter().flat_map(|&value| self.lanes(value)).collect()
    }

    fn global(&mut self, global: Global) -> Lanes<Lane> {
        let (decls, ty) = (self.decls, self.decls.global_type(global));
        if let Some(datum) = decls.datum(global.into()) {
            return datum.lanes.iter().map(|&bits| self.graph.constant(datum.shape.scalar, bits)).collect();
        }
        let default = match decls.global_kind(global) {
            GlobalKind::Raw(raw) if raw.opcode == spv::Op::SpecConstant => {
                raw.literal(0).map(|low| u64::from(low) | u64::from(raw.literal(1).unwrap_or(0)) << 32)
            }
            GlobalKind::Raw(raw) if raw.opcode == spv::Op::SpecConstantTrue => Some(1),
            GlobalKind::Raw(raw) if raw.opcode == spv::Op::SpecConstantFalse => Some(0),
            _ => None,
        };
        match default.zip(decls.shape(ty).filter(|shape| shape.is_scalar())) {
            Some((bits, shape)) => smallvec![self.graph.constant(shape.scalar, bits)],
            None => self.unknown(ty, Rate::Constant),
        }
    }
}
