//! Sees a `raw` instruction as the entry of the [`across`] table that it is, and makes one from an entry.

use crate::ir::across::{self, Meaning, Row};
use crate::ir::{Args, Builder, Decls, Function, InstData, Op, Operand, Raw, TypeKind, Value, spv};

/// Where a sample has its coordinate among its arguments.
const COORDINATE: usize = 1;

/// The index of the entry that `data` is, and its operands. A sample of a cube is also a plain sample, so a sample is
/// described only as the entry `wanted`.
pub fn entry<'a>(decls: &Decls, function: &Function, data: &'a InstData, wanted: u32) -> Option<(u32, &'a [Value])> {
    let raw = decls.template(data).filter(|raw| raw.decorations.is_empty())?;
    if (spv::Op::ImageSampleImplicitLod as u32..=spv::Op::ImageSampleProjDrefExplicitLod as u32).contains(&raw.number())
    {
        let fits = match across::TABLE.get(wanted as usize)?.meaning {
            Meaning::Sample => true,
            Meaning::CubeSample => samples_direction(decls, function, raw, data),
            _ => false,
        };
        return data.args.get(COORDINATE..=COORDINATE).filter(|_| fits).map(|operands| (wanted, operands));
    }
    let (index, row) = (0..).zip(across::TABLE).find(|(_, row)| row.opcode == raw.opcode && !row.is_sample())?;
    let operands = match row.meaning {
        Meaning::Derivative(..) => &data.args[..],
        _ if decls.scalar_bits(*data.args.first()?) != Some(spv::Scope::Subgroup as u64) => return None,
        _ if raw.literal(1).is_some_and(|operation| operation != spv::GroupOperation::Reduce as u32) => return None,
        _ => &data.args[1..],
    };
    (operands.len() == row.arity()).then_some((index, operands))
}

/// Whether the length of the coordinate makes no difference to the sample. It does to explicit gradients.
fn samples_direction(decls: &Decls, function: &Function, raw: &Raw, data: &InstData) -> bool {
    let raw_type = |ty| if let TypeKind::Raw(raw) = decls.type_kind(ty) { Some(raw) } else { None };
    let image = data.args.first().and_then(|&image| match raw_type(function.type_of(decls, image))?.operands[..] {
        [Operand::Type(image)] => raw_type(image),
        _ => None,
    });
    image.is_some_and(|image| image.literal(1) == Some(spv::Dim::DimCube as u32))
        && !raw.image_operands().contains(spv::ImageOperands::GRAD)
}

/// Appends the instruction of `row`. A sample is a copy of `root` with another coordinate.
pub fn build(builder: &mut Builder, row: &Row, operands: &[Value], root: &InstData) -> Value {
    if row.is_sample() {
        let mut sample = root.clone();
        sample.args[COORDINATE] = operands[0];
        builder.flags = root.flags;
        return builder.push(sample);
    }
    let (mut words, mut args) = (Vec::new(), Args::new());
    if !matches!(row.meaning, Meaning::Derivative(..)) {
        words.push(Operand::Arg);
        args.push(builder.decls.u32_constant(spv::Scope::Subgroup as u32).into());
    }
    if row.capability == spv::Capability::GroupNonUniformArithmetic {
        words.push(Operand::Literal(spv::GroupOperation::Reduce as u32));
    }
    words.extend(operands.iter().map(|_| Operand::Arg));
    args.extend_from_slice(operands);
    let template = builder.decls.intern_template(Raw::new(row.opcode, words));
    builder.push(InstData::new(Op::Raw, builder.type_of(operands[0]), args).with_imm(template.as_u32()))
}
