//! Traces a value back to the descriptor or the input that it was read from.

use super::casts;
use crate::analysis::{locals, types};
use crate::ir::{Args, Builder, Decls, Function, InstData, Op, Operand, Raw, Type, Value, spv};
use crate::passes::edit;

/// How many composites and copies a value is followed through.
const MAX_DEPTH: u32 = 32;

/// A part of a global variable.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub variable: Value,
    pub path: Args,
}

/// An element of an array of resources, at an index that is not a constant. SPIR-V has no such instruction, so it must be
/// gone by the end.
pub fn element(builder: &mut Builder, array: Value, index: Value, ty: Type) -> Value {
    let template = builder.decls.intern_template(element_template());
    builder.push(InstData::new(Op::Raw, ty, [array, index]).with_imm(template.as_u32()))
}

fn element_template() -> Raw {
    Raw::new(spv::Op::CompositeExtract, [Operand::Arg, Operand::Arg])
}

pub fn is_element(decls: &Decls, data: &InstData) -> bool {
    decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::CompositeExtract && *raw == element_template())
}

impl Origin {
    /// What a value was loaded from, or what a pointer points to.
    pub fn of(decls: &mut Decls, function: &Function, value: Value) -> Option<Origin> {
        Origin::within(decls, function, value, MAX_DEPTH)
    }

    fn within(decls: &mut Decls, function: &Function, value: Value, depth: u32) -> Option<Origin> {
        if decls.pointer(function.type_of(decls, value)).is_some()
            && let (variable, path) = locals::path(function, value)
            && variable.global().is_some()
        {
            return (!decls.is_undef(variable)).then_some(Origin { variable, path });
        }
        let data = &function.insts[value.inst()?];
        let inner =
            |decls: &mut Decls, at: usize| Origin::within(decls, function, data.args[at], depth.checked_sub(1)?);
        let step = |mut origin: Origin, index: Value| {
            origin.path.push(index);
            origin
        };
        match data.op {
            Op::Copy => inner(decls, 0),
            Op::Load => {
                let (class, _) = decls.pointer(function.type_of(decls, data.args[0]))?;
                matches!(class, spv::StorageClass::UniformConstant | spv::StorageClass::Input)
                    .then(|| inner(decls, 0))?
            }
            Op::Extract => Some(step(inner(decls, 0)?, decls.u32_constant(data.imm).into())),
            Op::ExtractDyn => Some(step(inner(decls, 0)?, data.args[1])),
            Op::Raw if is_element(decls, data) => Some(step(inner(decls, 0)?, data.args[1])),
            Op::Raw if decls.is_handle(data.ty) && casts::source(decls, function, value).is_some() => inner(decls, 0),
            // DXC copies an array element by element.
            Op::Construct if types::is_aggregate(decls, data.ty) => {
                let mut whole: Option<Origin> = None;
                for index in 0..data.args.len() {
                    let mut part = inner(decls, index)?;
                    (decls.scalar_bits(part.path.pop()?)? == index as u64).then_some(())?;
                    whole.get_or_insert_with(|| part.clone()).is_same(decls, &part).then_some(())?;
                }
                whole
            }
            _ => None,
        }
    }

    /// Constant indices may differ in their type.
    fn is_same(&self, decls: &Decls, other: &Origin) -> bool {
        let number = |&index: &Value| decls.scalar_bits(index).ok_or(index);
        self.variable == other.variable && self.path.iter().map(number).eq(other.path.iter().map(number))
    }

    pub fn is_constant(&self) -> bool {
        self.path.iter().all(|index| index.global().is_some())
    }

    /// A pointer to it, if it has this type.
    pub fn pointer(&self, builder: &mut Builder, pointee: Type) -> Option<Value> {
        (self.ty(builder)? == pointee).then(|| edit::access(builder, self.variable, &self.path))
    }

    fn ty(&self, builder: &Builder) -> Option<Type> {
        let (_, whole) = builder.decls.pointer(builder.type_of(self.variable))?;
        let step = |ty, &index| builder.decls.part_type(ty, builder.decls.scalar_bits(index).unwrap_or(0));
        self.path.iter().try_fold(whole, step)
    }

    /// The resource itself: a handle, or a pointer to a buffer.
    pub fn resource(&self, builder: &mut Builder, ty: Type) -> Option<Value> {
        match builder.decls.pointer(ty) {
            Some((_, pointee)) => self.pointer(builder, pointee).filter(|&pointer| builder.type_of(pointer) == ty),
            None => {
                let own =
                    self.ty(builder).filter(|&own| own == ty || casts::has_other_format(builder.decls, own, ty))?;
                let pointer = self.pointer(builder, own)?;
                let handle = builder.op(Op::Load, own, &[pointer]);
                Some(casts::convert(builder, handle, ty))
            }
        }
    }
}
