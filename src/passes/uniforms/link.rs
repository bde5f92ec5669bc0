//! Joins an evaluator and its shader into one module, which can be checked against the original like any other.

use crate::analysis::layout::Placed;
use crate::ir::spv::{Decoration, StorageClass};
use crate::ir::{Cfg, Declared, Decls, Function, Global, GlobalKind, InstData, Loc, Module, Op, Type, TypeKind, Value};
use crate::passes::edit;
use crate::support::error::Error;
use crate::support::hash::HashMap;

/// `shader`, with each entry point first running `evaluator`. The block between them becomes a private variable.
pub fn link(shader: &Module, evaluator: &Module) -> Result<Module, Error> {
    let unfit = |cause: &str| Error::Option { cause: format!("this is not an evaluator for the shader: {cause}") };
    let [entry] = &evaluator.entry_points[..] else { return Err(unfit("it must have one entry point")) };
    let mut outputs = evaluator.decls.globals().filter(|&global| is_storage_buffer(&evaluator.decls, global));
    let (Some(output), None) = (outputs.next(), outputs.next()) else {
        return Err(unfit("it must write one storage buffer"));
    };
    let place @ (set, binding) = evaluator.decls.global_notes(output).binding().unwrap_or_default();
    let Some(block) = shader.decls.globals().find(|&global| shader.decls.global_notes(global).binding() == Some(place))
    else {
        return Err(unfit(&format!("it fills set {set}, binding {binding}, and the shader has nothing there")));
    };
    let members = |decls: &Decls, variable: Global| {
        let members = Placed::from(decls.pointer(decls.global_type(variable))?.1).members(decls).into_iter();
        members.map(|member| member.and_then(|(offset, it)| Some((offset, decls.numeric_name(it.ty)?)))).collect()
    };
    let filled: Option<Vec<_>> = members(&evaluator.decls, output);
    if filled.is_none() || filled != members(&shader.decls, block) || is_storage_buffer(&shader.decls, block) {
        return Err(unfit(&format!("their blocks at set {set}, binding {binding} differ")));
    }
    let mut module = shader.clone();
    let (_, ty) = module.decls.pointer(module.decls.global_type(block)).expect("it has members");
    let ty = module.decls.pointer_type(StorageClass::Private, ty);
    let private = module.decls.declare_global(ty, GlobalKind::Variable { initializer: None });
    let mut copier = Copier::new(&evaluator.decls, &mut module.decls);
    copier.globals.insert(output, private);
    let function = copier.function(&evaluator.functions[entry.func]);
    let func = module.functions.push(function.ok_or_else(|| unfit("it does more than arithmetic on its blocks"))?);
    for function in module.functions.values_mut() {
        let args = function.insts.values_mut().flat_map(|data| &mut data.args);
        args.filter(|arg| **arg == block.into()).for_each(|arg| *arg = private.into());
        edit::retype_pointers(&mut module.decls, function, &Cfg::new(function));
    }
    for root in module.roots() {
        let function = &mut module.functions[root];
        let call = function.insts.push(InstData::new(Op::Call, module.decls.void(), []).with_imm(func.as_u32()));
        edit::open_with(function, [call]);
    }
    Ok(module)
}

fn is_storage_buffer(decls: &Decls, global: Global) -> bool {
    match decls.pointer(decls.global_type(global)) {
        Some((StorageClass::Uniform, ty)) => decls.type_notes(ty).has(Decoration::BufferBlock),
        pointer => matches!(pointer, Some((StorageClass::StorageBuffer, _))),
    }
}

/// Copies a function into another module. What is `raw` has no copy.
struct Copier {
    types: HashMap<Type, Type>,
    globals: HashMap<Global, Global>,
}

impl Copier {
    fn new(from: &Decls, to: &mut Decls) -> Copier {
        let mut copier = Copier { types: HashMap::default(), globals: HashMap::default() };
        for &declared in from.order() {
            match declared {
                Declared::Type(ty) => {
                    let copy = copier.copy_type(from, to, ty);
                    copier.types.extend(copy.map(|copy| (ty, copy)));
                }
                Declared::Global(global) => {
                    let copy = copier.copy_global(from, to, global);
                    copier.globals.extend(copy.map(|copy| (global, copy)));
                }
                Declared::Forward(_) => {}
            }
        }
        copier
    }

    fn copy_type(&self, from: &Decls, to: &mut Decls, ty: Type) -> Option<Type> {
        let mut kind = from.type_kind(ty).clone();
        let parts = match &mut kind {
            TypeKind::Struct { members } => members.as_mut_slice(),
            TypeKind::Array { element, length } => {
                *length = Some(*self.globals.get(&(*length)?)?);
                std::slice::from_mut(element)
            }
            TypeKind::Vector { element: part, .. }
            | TypeKind::Matrix { column: part, .. }
            | TypeKind::Pointer { pointee: part, .. } => std::slice::from_mut(part),
            TypeKind::Raw(_) => return None,
            _ => &mut [],
        };
        parts.iter_mut().try_for_each(|part| self.types.get(part).map(|&copy| *part = copy))?;
        if !matches!(kind, TypeKind::Struct { .. } | TypeKind::Array { .. }) {
            return Some(to.intern_type(kind));
        }
        let copy = to.declare_type(kind);
        *to.type_notes_mut(copy) = from.type_notes(ty).clone();
        Some(copy)
    }

    fn copy_global(&self, from: &Decls, to: &mut Decls, global: Global) -> Option<Global> {
        let (ty, mut kind) = (*self.types.get(&from.global_type(global))?, from.global_kind(global).clone());
        match &mut kind {
            GlobalKind::Variable { initializer: None } => {
                let copy = to.declare_global(ty, kind);
                *to.global_notes_mut(copy) = from.global_notes(global).clone();
                return Some(copy);
            }
            GlobalKind::Composite(parts) => {
                parts.iter_mut().try_for_each(|part| self.globals.get(part).map(|&copy| *part = copy))?;
            }
            GlobalKind::Scalar(_) | GlobalKind::Null | GlobalKind::Undef => {}
            _ => return None,
        }
        Some(to.intern_global(ty, kind))
    }

    fn function(&self, original: &Function) -> Option<Function> {
        let (mut function, mut is_whole) = (original.clone(), true);
        let mut copy_of = |value: Value| {
            let copy = value.global().map(|global| self.globals.get(&global));
            is_whole &= copy != Some(None);
            copy.flatten().map_or(value, |&copy| copy.into())
        };
        for data in function.insts.values_mut() {
            let ty = self.types.get(&data.ty).filter(|_| !matches!(data.op, Op::Raw | Op::Call))?;
            (data.ty, data.loc) = (*ty, Loc::NONE);
            data.args.iter_mut().for_each(|arg| *arg = copy_of(*arg));
        }
        for block in function.blocks.values_mut() {
            (block.loc, block.debug_values) = (Loc::NONE, Vec::new());
            block.terminator.map_values(&mut copy_of);
        }
        is_whole.then(|| Function { notes: Default::default(), ..function })
    }
}
