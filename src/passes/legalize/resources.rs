//! Puts resources in the form in which the ordinary passes can follow them, and reads them from their descriptors.
//!
//! - A local array of resources that is indexed at run time is loaded whole, so that `mem2reg` can promote it.
//! - A part of a copy of a descriptor array is read from that array.
//! - Each descriptor with a constant index is loaded once, at the function's start. A resource that comes from both arms
//!   of a branch, or is set in only one, is then one value to `sccp`. The writer repeats the load at each use.

use super::origin::{self, Origin};
use crate::analysis::{locals, types};
use crate::ir::spv::StorageClass;
use crate::ir::{Args, Builder, Inst, InstData, Op, TypeKind, Value};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::Pass;
use crate::support::hash::{HashMap, HashSet};

pub static PASS: Pass = Pass::function("resources", run).required();

#[derive(Default)]
struct Descriptors {
    /// The accesses and loads in the entry block, by their operands.
    known: HashMap<(Op, Args), Value>,
    pointers: HashSet<Value>,
}

fn run(cx: &mut Context) -> bool {
    let mut descriptors = Descriptors::default();
    edit::rewrite(cx.decls, cx.function, &cx.cfg, |builder, inst| {
        let data = &builder.function.insts[inst];
        let is_constant_copy = data.op == Op::Copy && data.args[0].global().is_some();
        let replacement = match data.op {
            _ if is_constant_copy => Some(data.args[0]),
            Op::Access | Op::Load => descriptors.share(builder, inst).or_else(|| load_whole(builder, inst)),
            Op::Copy | Op::Extract | Op::Raw if types::holds_resource(builder.decls, data.ty) => resolve(builder, inst),
            _ => None,
        };
        replacement.map_or(Action::Keep, Action::Replace)
    })
}

impl Descriptors {
    /// The value in the entry block that stands for `inst`, unless that is `inst` itself.
    fn share(&mut self, builder: &mut Builder, inst: Inst) -> Option<Value> {
        let (decls, data) = (&*builder.decls, &builder.function.insts[inst]);
        let (class, pointee) = decls.pointer(builder.type_of(data.args[0]))?;
        let is_fixed = |&arg: &Value| arg.global().is_some() || self.pointers.contains(&arg);
        let is_descriptor = match class {
            StorageClass::UniformConstant => true,
            StorageClass::Uniform | StorageClass::StorageBuffer => {
                data.op == Op::Access
                    && data.args.len() == 2
                    && matches!(decls.type_kind(pointee), TypeKind::Array { .. })
                    && data.args[0].global().is_some()
            }
            _ => false,
        };
        (is_descriptor && data.args.iter().all(is_fixed)).then_some(())?;
        let (mut data, entry) = (data.clone(), builder.function.entry);
        // DXC's indices are signed or not, as the source has them.
        for index in &mut data.args[1..] {
            *index =
                builder.decls.scalar_bits(*index).map_or(*index, |bits| builder.decls.u32_constant(bits as u32).into());
        }
        let shared = *self.known.entry((data.op, data.args.clone())).or_insert_with(|| {
            if builder.block == entry { inst.into() } else { builder.function.append(entry, data).into() }
        });
        self.pointers.insert(shared);
        Some(shared).filter(|&shared| shared != inst.into())
    }
}

/// For a load through a run-time index into a local array of resources, the same from a load of all of the array.
fn load_whole(builder: &mut Builder, inst: Inst) -> Option<Value> {
    let data = builder
        .function
        .defined_by(inst.into(), Op::Load)
        .filter(|data| types::holds_resource(builder.decls, data.ty))?;
    let (root, path) = locals::path(builder.function, data.args[0]);
    let (class, mut ty) = builder.decls.pointer(builder.type_of(root))?;
    matches!(class, StorageClass::Function | StorageClass::Private).then_some(())?;
    let mut rest = &path[..];
    while let Some(index) =
        builder.decls.scalar_bits(*rest.first()?).filter(|&index| Some(index) < builder.decls.part_count(ty))
    {
        (ty, rest) = (builder.decls.part_type(ty, index)?, &rest[1..]);
    }
    let pointer = edit::access(builder, root, &path[..path.len() - rest.len()]);
    let mut value = builder.op(Op::Load, ty, &[pointer]);
    for &index in rest {
        ty = builder.decls.part_type(ty, builder.decls.scalar_bits(index).unwrap_or(0))?;
        value = origin::element(builder, value, index, ty);
    }
    Some(value)
}

/// A simpler form of a resource that is copied, or taken from a composite.
fn resolve(builder: &mut Builder, inst: Inst) -> Option<Value> {
    let data @ InstData { op, ty, .. } = builder.function.insts[inst].clone();
    let is_single = types::is_resource(builder.decls, ty);
    if op == Op::Copy {
        // `NonUniform` belongs on the access to a descriptor array, and is spread from there at the end.
        let is_fixed = Origin::of(builder.decls, builder.function, data.args[0]).is_some_and(|it| it.is_constant());
        return (!is_single || is_fixed).then_some(data.args[0]);
    }
    if op == Op::Raw {
        origin::is_element(builder.decls, &data).then_some(())?;
        let count = builder.decls.part_count(builder.type_of(data.args[0]));
        if let Some(index) = builder.decls.scalar_bits(data.args[1]).filter(|&index| Some(index) < count) {
            return Some(builder.extract(data.args[0], index as u32));
        }
    }
    is_single.then(|| Origin::of(builder.decls, builder.function, inst.into()))??.resource(builder, ty)
}
