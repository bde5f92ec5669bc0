//! The types that the text need not state: of an instruction's result, and of its constant operands.

use crate::ir::{Func, InstData, Module, Op, Shape, Signature, Type, spv};

/// A type, described so that it need not exist yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inferred {
    Known(Type),
    /// A shape, and whether its integers are signed.
    Numeric(Shape, bool),
    Pointer(spv::StorageClass, Type),
}

/// The result of `data` when its operands have `types`, if they decide it. Its own `ty` is not read.
pub fn result(module: &Module, data: &InstData, types: &[Type]) -> Option<Inferred> {
    let decls = &module.decls;
    let known = match data.op {
        Op::Store | Op::Raw => decls.void(),
        Op::Call => module.functions[Func::from_u32(data.imm)].result,
        Op::Copy | Op::Insert => *types.first()?,
        Op::Select => *types.get(1)?,
        Op::Extract => decls.part_type(*types.first()?, data.imm.into())?,
        Op::Load => decls.pointer(*types.first()?)?.1,
        Op::Access => {
            let (class, base) = decls.pointer(*types.first()?)?;
            let step = |ty, &index| decls.part_type(ty, decls.scalar_bits(index).unwrap_or(0));
            return Some(Inferred::Pointer(class, data.args[1..].iter().try_fold(base, step)?));
        }
        op => {
            let shapes: Vec<Shape> = types.iter().map(|&ty| decls.shape(ty)).collect::<Option<_>>()?;
            let shape = op.signature().result(&shapes)?;
            return Some(Inferred::Numeric(shape, shape.scalar == shapes[0].scalar && decls.is_signed(types[0])));
        }
    };
    Some(Inferred::Known(known))
}

/// The type of a bare constant as operand `index` of `op`. `known` has the types of the named operands and of the
/// constants to its left, and `stated` is the result's type if the text gives it.
pub fn operand(
    module: &Module,
    (op, imm): (Op, u32),
    index: usize,
    known: &[Option<Type>],
    stated: Option<Type>,
) -> Option<Type> {
    use Signature::*;
    let decls = &module.decls;
    let among = |start: usize, end: usize| {
        let peer = known.iter().take(end).skip(start).find_map(|&ty| ty);
        (start..end).contains(&index).then_some(peer)
    };
    match (op, op.signature()) {
        (_, Same(..) | Shift | Geometric(_) | CrossProduct) => among(0, 3)?.or(stated),
        (_, Fixed(..)) => among(0, 2)?,
        (_, Compare(_) | Reduce(..) | Measure(_)) => among(0, 2)?,
        (_, BitField(count)) => among(0, count.into())?.or(stated),
        (_, Refraction) => among(0, 2)?.or(stated),
        (_, Choose) => among(1, 3)?.or(stated),
        (_, Compose | Broadcast) => stated.map_or_else(|| among(0, 4)?, |ty| decls.part_type(ty, index as u64)),
        (Op::Insert | Op::InsertDyn, _) if index == 1 => decls.part_type(known[0]?, imm.into()),
        (Op::Insert | Op::InsertDyn | Op::Copy, _) if index == 0 => stated,
        (Op::Store, _) if index == 1 => Some(decls.pointer(known[0]?)?.1),
        (Op::Call, _) => {
            let callee = &module.functions[Func::from_u32(imm)];
            Some(callee.insts[*callee.params().get(index)?].ty)
        }
        _ => None,
    }
}
