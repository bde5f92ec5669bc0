//! Copy propagation for arrays: reads a local copy of uniform data from the uniform buffer itself.
//!
//! Front ends copy a uniform array into a local variable to pass it to a function, and the copy has another type,
//! since it has no layout. If the copy is indexed at run time, `sroa` cannot split it. When nothing else is stored to
//! the variable, its loads can read the buffer, and `dce` then removes the copy.

use crate::analysis::alias::AliasAnalysis;
use crate::analysis::locals::{self, Locals};
use crate::analysis::types;
use crate::ir::{Args, Block, Builder, Decls, Flags, Function, Inst, InstData, Op, Type, TypeKind, Value, spv};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::{Changes, Pass};
use crate::support::hash::HashMap;

pub static PASS: Pass = Pass::function("copy-arrays", run).also_after(&[Changes::REMOVED]);

/// How many levels of composites and copies a stored value is followed through.
const MAX_DEPTH: u32 = 32;

/// A part of a uniform buffer: the variable, and the indices that lead to the part.
#[derive(Clone)]
struct Origin {
    root: Value,
    path: Args,
}

/// What a local variable is known to be a copy of.
#[derive(Clone)]
struct LocalCopy {
    origin: Origin,
    /// The block that has all the stores to the variable.
    block: Block,
}

fn run(cx: &mut Context) -> bool {
    let Context { decls, function, cfg, modes, .. } = cx;
    let is_aggregate = |var: &InstData| decls.pointer(var.ty).is_some_and(|(_, ty)| types::is_aggregate(decls, ty));
    let Some(locals) = Locals::new(function, cfg, is_aggregate) else { return false };
    let mut stores_left = HashMap::<Inst, usize>::default();
    for touch in locals.touches.iter().filter(|touch| function.insts[touch.inst].op == Op::Store) {
        *stores_left.entry(touch.var).or_default() += 1;
    }
    let mut tracer = Tracer {
        function,
        follows_inputs: modes.is_legalizing,
        aliases: AliasAnalysis::default(),
        loads: HashMap::default(),
    };
    let mut copies = HashMap::<Inst, Option<LocalCopy>>::default();
    for touch in &locals.touches {
        let data = &function.insts[touch.inst];
        let (_, path) = locals::path(function, data.args[0]);
        if data.op == Op::Store {
            stores_left.entry(touch.var).and_modify(|count| *count -= 1);
            let known = copies.get(&touch.var);
            let copy = match (known, known.is_none_or(Option::is_some).then(|| tracer.stored(decls, data, &path))) {
                (None, Some(Some(origin))) if has_same_shape(decls, function, touch.var, &origin) => {
                    Some(LocalCopy { origin, block: touch.block })
                }
                (Some(Some(copy)), Some(Some(origin)))
                    if copy.block == touch.block && copy.origin.is(decls, &origin) =>
                {
                    continue;
                }
                _ => None,
            };
            copies.insert(touch.var, copy);
        } else if let Some(Some(copy)) = copies.get(&touch.var)
            && stores_left[&touch.var] == 0
            && cfg.dominates(copy.block, touch.block)
        {
            let path = copy.origin.path.iter().chain(&path).copied().collect();
            tracer.loads.insert(touch.inst, Origin { root: copy.origin.root, path });
        }
    }
    let loads = tracer.loads;
    !loads.is_empty()
        && edit::rewrite(decls, function, cfg, |builder, inst| match loads.get(&inst) {
            Some(origin) => read_in_place(builder, inst, origin),
            None => Action::Keep,
        })
}

impl Origin {
    fn is(&self, decls: &Decls, other: &Origin) -> bool {
        self.root == other.root && same_indices(decls, &self.path, &other.path)
    }

    /// What this is a part of, if `path` leads from there to it.
    fn without(mut self, decls: &Decls, path: &[Value]) -> Option<Origin> {
        let length = self.path.len().checked_sub(path.len())?;
        same_indices(decls, &self.path[length..], path).then(|| self.path.truncate(length))?;
        Some(self)
    }

    fn ty(&self, decls: &Decls, function: &Function) -> Option<Type> {
        let (_, whole) = decls.pointer(function.type_of(decls, self.root))?;
        self.path.iter().try_fold(whole, |ty, &index| decls.part_type(ty, decls.scalar_bits(index).unwrap_or(0)))
    }
}

fn same_indices(decls: &Decls, a: &[Value], b: &[Value]) -> bool {
    let key = |&index: &Value| decls.scalar_bits(index).ok_or(index);
    a.iter().map(key).eq(b.iter().map(key))
}

/// Finds where values were loaded from.
struct Tracer<'a> {
    function: &'a Function,
    /// Legalization needs this for an element that is interpolated.
    follows_inputs: bool,
    aliases: AliasAnalysis,
    /// The loads of local copies that have been traced so far.
    loads: HashMap<Inst, Origin>,
}

impl Tracer<'_> {
    /// What a variable must be a copy of, given that `store` writes its part at `path`.
    fn stored(&mut self, decls: &mut Decls, store: &InstData, path: &[Value]) -> Option<Origin> {
        self.origin(decls, store.args[1], MAX_DEPTH)?.without(decls, path)
    }

    fn origin(&mut self, decls: &mut Decls, value: Value, depth: u32) -> Option<Origin> {
        let (inst, depth) = (value.inst()?, depth.checked_sub(1)?);
        let data = Some(&self.function.insts[inst]).filter(|data| !data.flags.non_uniform)?;
        match data.op {
            Op::Load => self.loads.get(&inst).cloned().or_else(|| self.uniform_part(decls, data.args[0])),
            Op::Extract => {
                let mut origin = self.origin(decls, data.args[0], depth)?;
                origin.path.push(decls.u32_constant(data.imm).into());
                Some(origin)
            }
            Op::Construct => {
                let mut whole: Option<Origin> = None;
                for (index, &part) in (0..).zip(&data.args) {
                    let index = decls.u32_constant(index).into();
                    let found = self.origin(decls, part, depth)?.without(decls, &[index])?;
                    whole.get_or_insert_with(|| found.clone()).is(decls, &found).then_some(())?;
                }
                whole
            }
            _ if decls.template(data)?.opcode == spv::Op::CopyLogical => self.origin(decls, data.args[0], depth),
            _ => None,
        }
    }

    /// Only uniform buffers qualify. Other buffers may be written, and Vulkan restricts run-time indices into push
    /// constants and arrays of descriptors.
    fn uniform_part(&mut self, decls: &Decls, pointer: Value) -> Option<Origin> {
        let (root, path) = locals::path(self.function, pointer);
        let (class, _) = decls.pointer(self.function.type_of(decls, root))?;
        let object = self.aliases.object(decls, self.function, root);
        let has_fixed_descriptor = path.get(..object.descriptors)?.iter().all(|index| index.global().is_some());
        let qualifies = class == spv::StorageClass::Uniform || self.follows_inputs && class == spv::StorageClass::Input;
        (qualifies && object.is_constant() && has_fixed_descriptor).then_some(Origin { root, path })
    }
}

/// Whether a variable and a part of a buffer have types that differ at most in their layout.
fn has_same_shape(decls: &Decls, function: &Function, var: Inst, origin: &Origin) -> bool {
    let is_descriptor = origin.path.len() < AliasAnalysis::default().object(decls, function, origin.root).descriptors;
    let types = decls.pointer(function.insts[var].ty).map(|(_, ty)| ty).zip(origin.ty(decls, function));
    let Some(outermost) = types.filter(|_| !is_descriptor) else { return false };
    let (mut pending, mut seen) = (vec![outermost], crate::support::hash::HashSet::default());
    while let Some((a, b)) = pending.pop() {
        match (decls.type_kind(a), decls.type_kind(b)) {
            _ if a == b || !seen.insert((a, b)) => {}
            (TypeKind::Struct { members: a }, TypeKind::Struct { members: b }) if a.len() == b.len() => {
                pending.extend(a.iter().copied().zip(b.iter().copied()))
            }
            (&TypeKind::Array { element: x, length: Some(m) }, &TypeKind::Array { element: y, length: Some(n) })
                if same_indices(decls, &[m.into()], &[n.into()]) =>
            {
                pending.push((x, y))
            }
            _ => return false,
        }
    }
    true
}

fn read_in_place(builder: &mut Builder, load: Inst, origin: &Origin) -> Action {
    let InstData { ty, flags, .. } = builder.function.insts[load];
    if origin.ty(builder.decls, builder.function) != Some(ty) && !types::is_small(builder.decls, ty, |_| true) {
        return Action::Keep;
    }
    let pointer = edit::access(builder, origin.root, &origin.path);
    let value = load_as(builder, pointer, ty, Flags { non_uniform: false, ..flags });
    Action::Replace(edit::keep_non_uniform(builder, value, flags))
}

/// Loads a value of type `ty`, part by part if the memory has another layout.
fn load_as(builder: &mut Builder, pointer: Value, ty: Type, flags: Flags) -> Value {
    if builder.decls.pointer(builder.type_of(pointer)).is_some_and(|(_, pointee)| pointee == ty) {
        builder.flags = flags;
        return builder.op(Op::Load, ty, &[pointer]);
    }
    let parts = types::parts(builder.decls, ty).into_iter().map(|(index, ty)| {
        let index = builder.decls.u32_constant(index).into();
        let part = edit::access(builder, pointer, &[index]);
        load_as(builder, part, ty, flags)
    });
    let parts: Args = parts.collect();
    builder.flags = Flags::default();
    builder.construct(ty, &parts)
}
