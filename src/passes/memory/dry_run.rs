//! Runs the opening of a compute shader on constants, for the pass that divides the clearing of workgroup memory.

use crate::ir::spv::{BuiltIn, Decoration};
use crate::ir::{Block, Datum, Edge, Effect, Global, Inst, InstData, Op, Terminator, Value};
use crate::passes::Context;
use crate::semantics::eval::fold;
use crate::support::hash::HashMap;
use smallvec::SmallVec;
use std::cell::Cell;
use std::collections::BTreeMap;

/// How many instructions deep a test of the invocation may be.
const MAX_DEPTH: u32 = 6;
/// How many invocations are tried on a test. Few devices run more in a workgroup.
const MAX_INVOCATIONS: u32 = 1024;
/// How many instructions and blocks of an arm are run.
const MAX_STEPS: usize = 1 << 16;

type Path = SmallVec<[u64; 2]>;

/// One execution of a store.
pub struct Write {
    pub store: Inst,
    /// The indices from the variable to the place, if they are known.
    pub path: Option<Path>,
    pub value: Value,
}

/// If `condition` equals `outcome` for some invocation of every workgroup, gives the built-in that it tests.
pub fn is_met_by_an_invocation(cx: &Context, condition: Value, outcome: bool, size: [u32; 3]) -> Option<Global> {
    for index in 0..size.iter().product::<u32>().min(MAX_INVOCATIONS) {
        let id = [index % size[0], index / size[0] % size[1], index / size[0] / size[1]];
        let invocation = Invocation { cx, index, id, tested: Cell::new(None) };
        if invocation.value(condition, MAX_DEPTH)?.lanes[0] == u64::from(outcome) {
            return invocation.tested.get();
        }
    }
    None
}

struct Invocation<'a, 'b> {
    cx: &'a Context<'b>,
    index: u32,
    id: [u32; 3],
    /// The built-in that was last read.
    tested: Cell<Option<Global>>,
}

impl Invocation<'_, '_> {
    fn value(&self, value: Value, depth: u32) -> Option<Datum> {
        let Context { decls, function, .. } = self.cx;
        let Some(inst) = value.inst() else { return decls.datum(value) };
        let (data, depth) = (&function.insts[inst], depth.checked_sub(1)?);
        if data.op != Op::Load {
            return compute(self.cx, data, |arg| self.value(arg, depth));
        }
        let (var, path) = place(self.cx, data.args[0], |index| decls.datum(index))?;
        let lanes = match BuiltIn::from_u32(decls.global_notes(var).literal(None, Decoration::BuiltIn)?)? {
            BuiltIn::LocalInvocationIndex => std::slice::from_ref(&self.index),
            BuiltIn::LocalInvocationId => &self.id,
            _ => return None,
        };
        let lanes = path?.first().map_or(Some(lanes), |&lane| lanes.get(lane as usize..)?.get(..1))?;
        let shape = decls.shape(data.ty).filter(|shape| shape.scalar.bits == 32 && shape.lanes() == lanes.len())?;
        self.tested.set(Some(var));
        Some(Datum::new(shape, lanes.iter().map(|&lane| lane.into())))
    }
}

/// The writes to each variable from the edge `start` to the block `end`. Fails if the code has any other effect, reads
/// memory, or branches on anything but constants.
pub fn writes(cx: &Context, start: &Edge, end: Block) -> Option<BTreeMap<Global, Vec<Write>>> {
    let Context { decls, function, .. } = cx;
    let mut known = HashMap::<Inst, Option<Datum>>::default();
    let value = |known: &HashMap<Inst, Option<Datum>>, value: Value| match value.inst() {
        Some(inst) => known.get(&inst)?.clone(),
        None => decls.datum(value),
    };
    let (mut edge, mut steps, mut writes) = (start, MAX_STEPS, BTreeMap::<_, Vec<_>>::new());
    while edge.block != end {
        let block = &function.blocks[edge.block];
        steps = steps.checked_sub(1 + block.params.len() + block.insts.len())?;
        let args: Vec<_> = edge.args.iter().map(|&arg| value(&known, arg)).collect();
        known.extend(block.params.iter().copied().zip(args));
        for &inst in &block.insts {
            let data = &function.insts[inst];
            if data.op == Op::Store {
                let (var, path) = place(cx, data.args[0], |index| value(&known, index))?;
                writes.entry(var).or_default().push(Write { store: inst, path, value: data.args[1] });
            } else if data.op == Op::Access || decls.effect(data) == Effect::Pure {
                let result = compute(cx, data, |arg| value(&known, arg));
                known.insert(inst, result);
            } else {
                return None;
            }
        }
        edge = match &block.terminator {
            Terminator::Jump(edge) => edge,
            Terminator::Branch { condition, edges } => &edges[usize::from(value(&known, *condition)?.lanes[0] == 0)],
            _ => return None,
        };
    }
    Some(writes)
}

/// The global variable that `pointer` leads into, and the indices if all are known.
fn place(cx: &Context, pointer: Value, value: impl Fn(Value) -> Option<Datum>) -> Option<(Global, Option<Path>)> {
    let access = cx.function.defined_by(pointer, Op::Access);
    let (base, indices) = access.map_or((pointer, &[][..]), |access| (access.args[0], &access.args[1..]));
    Some((base.global()?, indices.iter().map(|&index| Some(value(index)?.lanes[0])).collect()))
}

/// The result of an instruction on integers or booleans, which every GPU computes alike.
fn compute(cx: &Context, data: &InstData, value: impl Fn(Value) -> Option<Datum>) -> Option<Datum> {
    let is_exact = data.op.is_numeric() && !data.flags.relaxed;
    let shape = cx.decls.shape(data.ty).filter(|shape| is_exact && !shape.scalar.is_float())?;
    let args = data.args.iter().map(|&arg| value(arg).filter(|datum| !datum.shape.scalar.is_float()));
    let args: SmallVec<[Datum; 3]> = args.collect::<Option<_>>()?;
    fold(data.op, data.imm, shape, &args.iter().collect::<SmallVec<[_; 3]>>())
}
