//! Which types, constants and variables are written, and how.

use super::{Ids, Section, Writer, annotate};
use crate::formats::spirv::debug_info;
use crate::ir::spelling::literal;
use crate::ir::{Declared, Decls, Global, GlobalKind, Operand, Raw, Scalar, Type, TypeKind, Value, spv};

impl Writer {
    /// Writes the non-semantic instructions that must follow the function at this position.
    pub(super) fn write_late_declarations(&mut self, position: usize) {
        for global in self.placement.after(position).filter(|&global| !self.decls.is_released(global)) {
            write_global(&self.decls, &mut self.ids, &mut self.code, global);
        }
    }

    pub(super) fn write_declarations(&mut self) {
        for global in self.decls.globals().filter(|&global| is_visible(&self.decls, global)) {
            self.ids.global(global);
        }
        // Writing a declaration is what gives its operands ids, so a first draft finds all that is live.
        let mut draft = Section::default();
        while let Some(declared) = self.ids.unvisited.pop() {
            draft.words.clear();
            write(&self.decls, &mut self.ids, &mut draft, declared, None);
            let (id, notes) = match declared {
                Declared::Global(global) => (self.ids.globals[global], self.decls.global_notes(global)),
                Declared::Type(ty) | Declared::Forward(ty) => (self.ids.types[ty], self.decls.type_notes(ty)),
            };
            annotate(&mut self.names, &mut self.annotations, &mut self.ids, id, notes);
        }
        let mut no_info = 0;
        for &declared in self.decls.order() {
            let section = match declared {
                Declared::Type(ty) | Declared::Forward(ty) if self.ids.types[ty] == 0 => continue,
                Declared::Global(global) => match self.decls.global_kind(global) {
                    _ if self.ids.globals[global] == 0 || self.placement.is_late(global) => continue,
                    GlobalKind::Import(_) => &mut self.imports,
                    GlobalKind::Text(_) => &mut self.strings,
                    _ => &mut self.declarations,
                },
                _ => &mut self.declarations,
            };
            write(&self.decls, &mut self.ids, section, declared, Some(&mut no_info));
        }
    }
}

/// Whether it stays although no code uses it: reflection, the pipeline or a debugger can see it.
pub(super) fn is_visible(decls: &Decls, global: Global) -> bool {
    use spv::{Decoration, StorageClass};
    if decls.is_released(global) {
        return false;
    }
    let notes = decls.global_notes(global);
    let is_decorated = [Decoration::SpecId, Decoration::BuiltIn, Decoration::LinkageAttributes]
        .into_iter()
        .any(|kind| notes.has(kind));
    is_decorated
        || match decls.global_kind(global) {
            GlobalKind::Variable { .. } => !matches!(
                decls.pointer(decls.global_type(global)),
                Some((StorageClass::Private | StorageClass::Workgroup, _))
            ),
            GlobalKind::Raw(raw) => !raw.is_constant(),
            _ => false,
        }
}

/// `no_info` is the id of our `DebugInfoNone`, or 0 before it is needed. A draft has none.
fn write(decls: &Decls, ids: &mut Ids, out: &mut Section, declared: Declared, no_info: Option<&mut u32>) {
    match declared {
        Declared::Forward(ty) => {
            let class = decls.pointer(ty).map(|(class, _)| class as u32);
            out.begin(spv::Op::TypeForwardPointer).extend([ids.ty(ty)]).extend(class).end();
        }
        Declared::Type(ty) => write_type(decls, ids, out, ty),
        Declared::Global(global) => match decls.global_kind(global) {
            GlobalKind::Raw(raw) if decls.is_debug_info(raw) => write_debug_info(decls, ids, out, global, raw, no_info),
            _ => write_global(decls, ids, out, global),
        },
    }
}

fn write_type(decls: &Decls, ids: &mut Ids, out: &mut Section, ty: Type) {
    use spv::Op::*;
    let id = ids.ty(ty);
    match *decls.type_kind(ty) {
        TypeKind::Void => out.push(TypeVoid, [id]),
        TypeKind::Bool => out.push(TypeBool, [id]),
        TypeKind::Int { bits, signed } => out.push(TypeInt, [id, bits.into(), signed.into()]),
        TypeKind::Float { bits } => out.push(TypeFloat, [id, bits.into()]),
        TypeKind::Vector { element, count } => out.push(TypeVector, [id, ids.ty(element), count.into()]),
        TypeKind::Matrix { column, count } => out.push(TypeMatrix, [id, ids.ty(column), count.into()]),
        TypeKind::Array { element, length: Some(length) } => {
            out.push(TypeArray, [id, ids.ty(element), ids.global(length)])
        }
        TypeKind::Array { element, length: None } => out.push(TypeRuntimeArray, [id, ids.ty(element)]),
        TypeKind::Struct { ref members } => {
            out.begin(TypeStruct).extend([id]).extend(members.iter().map(|&ty| ids.ty(ty))).end()
        }
        TypeKind::Pointer { class, pointee } => out.push(TypePointer, [id, class as u32, ids.ty(pointee)]),
        TypeKind::Raw(ref raw) => out.begin(raw.number()).extend([id]).operands(ids, &raw.operands, &[]).end(),
    }
}

fn write_global(decls: &Decls, ids: &mut Ids, out: &mut Section, global: Global) {
    use spv::Op::*;
    let (ty, id) = (decls.global_type(global), ids.global(global));
    let null = zero_initializer(decls, global).map(|zero| {
        if ids.nulls[global] == 0 {
            ids.nulls[global] = ids.fresh();
        }
        out.push(ConstantNull, [ids.ty(decls.global_type(zero)), ids.nulls[global]]);
        ids.nulls[global]
    });
    let mut start = |opcode: spv::Op| {
        out.begin(opcode).extend([ids.ty(ty), id]);
    };
    match decls.global_kind(global) {
        GlobalKind::Import(name) => return out.begin(ExtInstImport).extend([id]).string(name).end(),
        GlobalKind::Text(text) => return out.begin(String).extend([id]).string(text).end(),
        GlobalKind::Null => start(ConstantNull),
        GlobalKind::Undef => start(Undef),
        &GlobalKind::Scalar(bits) => match decls.shape(ty).map(|shape| shape.scalar) {
            None | Some(Scalar::BOOL) => start(if bits == 0 { ConstantFalse } else { ConstantTrue }),
            Some(scalar) => {
                start(Constant);
                out.extend(literal(scalar, decls.is_signed(ty), bits));
            }
        },
        GlobalKind::Composite(parts) => {
            start(ConstantComposite);
            out.extend(parts.iter().map(|&part| ids.global(part)));
        }
        GlobalKind::Variable { initializer } => {
            start(Variable);
            out.extend(decls.pointer(ty).map(|(class, _)| class as u32))
                .extend(null.or_else(|| initializer.map(|value| ids.global(value))));
        }
        GlobalKind::Raw(raw) => {
            let operands = &raw.operands[..raw.operands.len() - usize::from(null.is_some())];
            out.begin(raw.number()).extend([ids.ty(ty), id]).operands(ids, operands, &[]).extend(null);
        }
    }
    out.end();
}

/// The initializer of a Workgroup variable, if it is a zero that the IR spells out. Vulkan allows only
/// `OpConstantNull` there. Other users of the same zero may need `OpConstant`, as the index of a member does.
fn zero_initializer(decls: &Decls, variable: Global) -> Option<Global> {
    let (class, initializer) = match decls.global_kind(variable) {
        &GlobalKind::Variable { initializer } => (decls.pointer(decls.global_type(variable))?.0 as u32, initializer?),
        GlobalKind::Raw(Raw { opcode: spv::Op::UntypedVariableKHR, operands, .. }) => match operands[..] {
            [Operand::Literal(class), _, Operand::Global(initializer)] => (class, initializer),
            _ => return None,
        },
        _ => return None,
    };
    let is_zero = decls.datum(Value::from(initializer))?.lanes.iter().all(|&bits| bits == 0);
    (is_zero && class == spv::StorageClass::Workgroup as u32).then_some(initializer)
}

/// Debug information keeps no variable or function alive: where it names a dead one, it gets `DebugInfoNone` instead.
fn write_debug_info(
    decls: &Decls,
    ids: &mut Ids,
    out: &mut Section,
    global: Global,
    raw: &Raw,
    mut no_info: Option<&mut u32>,
) {
    let head = [ids.ty(decls.global_type(global)), ids.global(global)];
    let mut operands = raw.operands.clone();
    for operand in &mut operands {
        let is_dead = match *operand {
            Operand::Global(named) => {
                matches!(decls.global_kind(named), GlobalKind::Variable { .. }) && ids.globals[named] == 0
            }
            Operand::Func(named) => ids.funcs[named] == 0,
            _ => false,
        };
        if is_dead {
            if let Some(id @ &mut 0) = no_info.as_deref_mut() {
                *id = ids.fresh();
                out.begin(spv::Op::ExtInst)
                    .extend([head[0], *id])
                    .operands(ids, &raw.operands[..1], &[])
                    .extend([debug_info::NONE])
                    .end();
            }
            *operand = Operand::Literal(no_info.as_deref().copied().unwrap_or(0));
        }
    }
    out.begin(raw.opcode).extend(head).operands(ids, &operands, &[]).end();
}
