//! Restrictions flow backwards: the freedoms that an instruction loses because of what it feeds.
//!
//! Front ends do not mark every node of a `precise` expression, and none at all of one that feeds an `Invariant`
//! output or a test for NaN. So the marks are followed back through operands, block parameters, calls and the
//! invocation's own memory.

use crate::ir::spv::{BuiltIn, Decoration, StorageClass};
use crate::ir::{
    self, Decls, Effect, Freedoms, Func, Function, Inst, InstData, Module, Notes, Op, Signature, Terminator, Type,
    TypeKind, Value,
};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// The freedoms denied to the instructions of a module.
#[derive(Debug, Default)]
pub struct Restrictions {
    denied: Denied,
    /// Denies something to whatever feeds an invariant output.
    invariant: Denied,
}

type Denied = SecondaryMap<Func, SecondaryMap<Inst, Freedoms>>;

/// The restrictions on one function.
#[derive(Clone, Copy)]
pub struct Restricted<'a>(&'a Restrictions, Func);

impl Restricted<'_> {
    pub fn denied(self, inst: Inst) -> Freedoms {
        self.0.denied(self.1, inst)
    }

    /// Whether it feeds an invariant output. Its form must then not depend on the code around it, or another shader
    /// with the same expression could get another form.
    pub fn is_invariant(self, inst: Inst) -> bool {
        !self.0.invariant[self.1][inst].is_empty()
    }
}

/// A node of the dependency graph: something that a value can come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Origin {
    Inst(Func, Inst),
    /// What a function returns.
    Result(Func),
    /// What a local variable holds.
    Local(Func, Inst),
    /// What any other memory of this class holds.
    Memory(StorageClass),
    /// The conditions of a function's branches.
    Control(Func),
}

impl Restrictions {
    /// `live` lists the functions that can run.
    pub fn new(module: &Module, live: &[Func], invariant_position: bool) -> Restrictions {
        let walk = Walk { module, invariant_position, has_calls: live.len() > 1 };
        let (mut seeds, mut outputs) = (Vec::new(), Vec::new());
        live.iter().for_each(|&func| walk.seeds(func, &mut seeds, &mut outputs));
        seeds.extend_from_slice(&outputs);
        let mut feeds = Feeds::default();
        let linked = if seeds.is_empty() { &[] } else { live };
        linked.iter().for_each(|&func| walk.links(func, &mut |to, from| feeds.entry(to).or_default().push(from)));
        Restrictions { denied: propagate(module, &feeds, seeds), invariant: propagate(module, &feeds, outputs) }
    }

    pub fn of(&self, func: Func) -> Restricted<'_> {
        Restricted(self, func)
    }

    pub fn denied(&self, func: Func, inst: Inst) -> Freedoms {
        self.denied[func][inst]
    }
}

/// What feeds each origin, apart from an instruction's operands.
type Feeds = HashMap<Origin, SmallVec<[Origin; 3]>>;

/// Denies the freedoms in `pending` to their origins, and to all that feeds those.
fn propagate(module: &Module, feeds: &Feeds, mut pending: Vec<(Origin, Freedoms)>) -> Denied {
    let (mut denied, mut others) = (Denied::new(), HashMap::<Origin, Freedoms>::default());
    while let Some((origin, freedoms)) = pending.pop() {
        let known = match origin {
            Origin::Inst(func, inst) => &mut denied[func][inst],
            // Which way a branch goes can change how a value was rounded, but does not make it a NaN.
            Origin::Control(_) if !freedoms.contains(Freedoms::REARRANGE) => continue,
            _ => others.entry(origin).or_default(),
        };
        if known.contains(freedoms) {
            continue;
        }
        *known |= freedoms;
        if let Origin::Inst(func, inst) = origin {
            let operands = module.functions[func].insts[inst].args.iter().filter_map(|arg| arg.inst());
            pending.extend(operands.map(|from| (Origin::Inst(func, from), freedoms)));
        }
        pending.extend(feeds.get(&origin).into_iter().flatten().map(|&from| (from, freedoms)));
    }
    denied
}

struct Walk<'a> {
    module: &'a Module,
    invariant_position: bool,
    has_calls: bool,
}

impl Walk<'_> {
    /// Adds the writes to invariant outputs to `outputs`, and the instructions with demands of their own to `seeds`.
    fn seeds(&self, func: Func, seeds: &mut Vec<(Origin, Freedoms)>, outputs: &mut Vec<(Origin, Freedoms)>) {
        let (decls, function) = (&self.module.decls, &self.module.functions[func]);
        for &inst in ir::reachable(function).iter().flat_map(|block| &function.blocks[block].insts) {
            let data = &function.insts[inst];
            let writes = if data.op == Op::Store { &data.args[..1] } else { &data.args[..] };
            if decls.effect(data) != Effect::Effectful {
                let denied = own_demands(decls, function, data);
                seeds.extend((!denied.is_empty()).then_some((Origin::Inst(func, inst), denied)));
            } else if writes.iter().any(|&pointer| self.is_invariant(function, pointer)) {
                if data.op != Op::Store {
                    outputs.push((Origin::Memory(StorageClass::Output), Freedoms::all()));
                }
                outputs.push((Origin::Inst(func, inst), Freedoms::all()));
            }
        }
    }

    /// Whether `pointer` leads to an invariant output, or to something that holds one.
    fn is_invariant(&self, function: &Function, pointer: Value) -> bool {
        let decls = &self.module.decls;
        let Some((StorageClass::Output, pointee)) = decls.pointer(function.type_of(decls, pointer)) else {
            return false;
        };
        let root = function.pointer_root(pointer);
        let is_marked = |notes: &Notes, member| {
            let is_position = notes.literal(member, Decoration::BuiltIn) == Some(BuiltIn::Position as u32);
            notes.find(member, Decoration::Invariant).is_some() || self.invariant_position && is_position
        };
        let holds_marked = |ty| {
            let ty = element(decls, ty);
            let members = if let TypeKind::Struct { members } = decls.type_kind(ty) { members.len() } else { 0 };
            (0..members as u32).any(|member| is_marked(decls.type_notes(ty), Some(member)))
        };
        let Some(global) = root.global() else { return false };
        let mut ty = decls.pointer(decls.global_type(global)).map_or(pointee, |(_, whole)| whole);
        if is_marked(decls.global_notes(global), None) {
            return true;
        }
        let Some(access) = function.defined_by(pointer, Op::Access).filter(|access| access.args[0] == root) else {
            return holds_marked(ty);
        };
        for &index in &access.args[1..] {
            let index = decls.scalar_bits(index).unwrap_or(0);
            if is_marked(decls.type_notes(ty), Some(index as u32)) {
                return true;
            }
            ty = decls.part_type(ty, index).unwrap_or(ty);
        }
        holds_marked(ty)
    }

    /// The memory behind `value`, if it is a pointer to memory of the invocation's own.
    fn memory(&self, func: Func, value: Value) -> Option<Origin> {
        let function = &self.module.functions[func];
        let (class, _) = self.module.decls.pointer(function.type_of(&self.module.decls, value))?;
        let local = function.pointer_root(value).inst().filter(|&root| function.insts[root].op == Op::Var);
        match (class, local) {
            (StorageClass::Function, Some(local)) if !self.has_calls => Some(Origin::Local(func, local)),
            (StorageClass::Function | StorageClass::Private | StorageClass::Output, _) => Some(Origin::Memory(class)),
            _ => None,
        }
    }

    /// Calls `link(to, from)` for each way in which something in `func` feeds something else, other than as its operand.
    fn links(&self, func: Func, link: &mut impl FnMut(Origin, Origin)) {
        let (decls, function) = (&self.module.decls, &self.module.functions[func]);
        let origin = |value: &Value| value.inst().map(|inst| Origin::Inst(func, inst));
        for block in ir::reachable(function).iter() {
            let data = &function.blocks[block];
            for &inst in &data.insts {
                let (to, data) = (Origin::Inst(func, inst), &function.insts[inst]);
                let effect = decls.effect(data);

                for memory in
                    data.args.iter().filter(|_| effect >= Effect::Reads).filter_map(|&arg| self.memory(func, arg))
                {
                    if data.op != Op::Store {
                        link(to, memory);
                    }
                    if effect == Effect::Effectful {
                        link(memory, to);
                    }
                }
                if effect == Effect::Effectful && (block != function.entry || self.has_calls) {
                    link(to, Origin::Control(func));
                }
                if let Some(callee) = data.callee() {
                    link(to, Origin::Result(callee));
                    link(Origin::Control(callee), Origin::Control(func));
                    for (&param, arg) in self.module.functions[callee].params().iter().zip(&data.args) {
                        origin(arg).into_iter().for_each(|from| link(Origin::Inst(callee, param), from));
                    }
                }
            }
            for edge in data.terminator.edges() {
                for (&param, arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                    let froms = origin(arg).into_iter().chain([Origin::Control(func)]);
                    froms.for_each(|from| link(Origin::Inst(func, param), from));
                }
            }
            let returns = matches!(data.terminator, Terminator::Return(_));
            let to = if returns { Origin::Result(func) } else { Origin::Control(func) };
            data.terminator.operands().iter().filter_map(origin).for_each(|from| link(to, from));
        }
        link(Origin::Result(func), Origin::Control(func));
    }
}

fn element(decls: &Decls, mut ty: Type) -> Type {
    while let &TypeKind::Array { element, .. } = decls.type_kind(ty) {
        ty = element;
    }
    ty
}

/// The freedoms that an instruction denies itself and all that feeds it.
fn own_demands(decls: &Decls, function: &Function, data: &InstData) -> Freedoms {
    const SPECIAL_VALUES: Freedoms = Freedoms::NNAN.union(Freedoms::NINF);
    // Regrouping can turn an infinity into a NaN, which a test would tell apart.
    const TESTED: Freedoms = SPECIAL_VALUES.union(Freedoms::REASSOC).union(Freedoms::APPROX);
    let is_float = |ty| decls.shape(ty).is_some_and(|shape| shape.scalar.is_float());
    let takes_floats = || data.args.first().is_some_and(|&arg| is_float(function.type_of(decls, arg)));
    let is_unfused = data.flags.fast_math.is_some_and(|own| !own.intersects(Freedoms::CONTRACT | Freedoms::REASSOC));
    // Comparing with the largest floats is a way of testing for infinity.
    let is_huge = |&arg: &Value| {
        decls.datum(arg).is_some_and(|datum| {
            let limit = if datum.shape.scalar.bits == 16 { 6e4 } else { 1e38 };
            datum.floats().any(|lane| lane.abs() >= limit || lane.is_nan())
        })
    };
    match data.op {
        _ if (data.flags.precise || is_unfused) && (is_float(data.ty) || takes_floats()) => Freedoms::all(),
        Op::IsNan | Op::IsInf => TESTED,
        Op::NMin | Op::NMax | Op::NClamp => SPECIAL_VALUES,
        Op::Bitcast if takes_floats() => Freedoms::FINITE,
        op if matches!(op.signature(), Signature::Compare(_)) && takes_floats() => {
            if data.args[0] == data.args[1] || data.args.iter().any(is_huge) { TESTED } else { Freedoms::empty() }
        }
        _ => Freedoms::empty(),
    }
}
