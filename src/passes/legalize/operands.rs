//! Operands that must be a pointer to a global, or a constant.
//!
//! An image atomic and an interpolation need the image or the input itself, and DXC gives them a local copy. The operand
//! first becomes the copy's value, which frees the variable, and then a pointer to where that value came from. A texel
//! offset must be a `ConstOffset`, which DXC can only give to a literal.

use super::origin::Origin;
use crate::ir::spv::{self, GlslStd450Op, ImageOperands, StorageClass};
use crate::ir::{Args, Builder, Decls, Function, Inst, InstData, Op, Operand, Raw, Value};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::Pass;

pub static PASS: Pass = Pass::function("operands", run).required();

fn run(cx: &mut Context) -> bool {
    let has_work =
        |data: &InstData| lacks_global(cx.decls, cx.function, data) || variable_offset(cx.decls, data).is_some();
    if !edit::insts(cx.function, &cx.cfg).any(|(.., data)| has_work(data)) {
        return false;
    }
    edit::rewrite(cx.decls, cx.function, &cx.cfg, |builder, inst| {
        let data = &builder.function.insts[inst];
        let fixed = if lacks_global(builder.decls, builder.function, data) {
            point_at_global(builder, data.clone())
        } else {
            fix_offset(builder, inst)
        };
        fixed.map_or(Action::Keep, Action::Replace)
    })
}

pub fn is_interpolation(decls: &Decls, raw: &Raw) -> bool {
    let numbers = GlslStd450Op::InterpolateAtCentroid as u32..=GlslStd450Op::InterpolateAtOffset as u32;
    raw.extended().is_some_and(|(set, number)| numbers.contains(&number) && decls.import_name(set) == Some(Decls::GLSL))
}

/// Whether its first operand should point to a global image or input, and does not.
pub fn lacks_global(decls: &Decls, function: &Function, data: &InstData) -> bool {
    let is_local = |&first: &Value| {
        let class = decls.pointer(function.type_of(decls, first)).map(|(class, _)| class);
        class.is_none_or(|class| matches!(class, StorageClass::Function | StorageClass::Private))
    };
    decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::ImageTexelPointer || is_interpolation(decls, raw))
        && data.args.first().is_some_and(is_local)
}

fn point_at_global(builder: &mut Builder, mut data: InstData) -> Option<Value> {
    let (operand, ty) = (data.args[0], builder.type_of(data.args[0]));
    if super::casts::source(builder.decls, builder.function, operand).is_some() {
        return None;
    } else if let Some((_, pointee)) = builder.decls.pointer(ty) {
        data.args[0] = builder.op(Op::Load, pointee, &[operand]);
    } else if let Some(origin) = Origin::of(builder.decls, builder.function, operand) {
        data.args[0] = origin.pointer(builder, ty)?;
    } else {
        // A swizzle is interpolated lane by lane.
        let vector = [Op::Construct, Op::Splat].into_iter().find_map(|op| builder.function.defined_by(operand, op));
        let lanes = vector.and(builder.decls.shape(ty)).filter(|shape| shape.is_vector())?.rows.into();
        let mut results = Args::new();
        for lane in 0..lanes {
            data.args[0] = builder.extract(operand, lane);
            results.push(builder.push(InstData { ty: builder.type_of(data.args[0]), ..data.clone() }));
        }
        return Some(builder.construct(ty, &results));
    }
    builder.flags = data.flags;
    Some(builder.push(data))
}

/// The `Offset` of an image instruction. Only a gather may have one, unless the device has `maintenance8`.
pub fn variable_offset(decls: &Decls, data: &InstData) -> Option<Value> {
    data.args.get(decls.template(data)?.texel_offset(ImageOperands::OFFSET)?).copied()
}

fn fix_offset(builder: &mut Builder, inst: Inst) -> Option<Value> {
    let data = &builder.function.insts[inst];
    builder.decls.datum(variable_offset(builder.decls, data)?)?;
    let mut raw = builder.decls.template(data)?.clone();
    let mask = (raw.image_operands() - ImageOperands::OFFSET) | ImageOperands::CONST_OFFSET;
    *raw.operands.iter_mut().find(|operand| **operand != Operand::Arg)? = Operand::Literal(mask.bits());
    let data = data.clone().with_imm(builder.decls.intern_template(raw).as_u32());
    builder.flags = data.flags;
    Some(builder.push(data))
}
