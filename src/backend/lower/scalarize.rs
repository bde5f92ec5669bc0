//! Splits arithmetic on vectors and matrices into ops on single lanes, between `extract`s and a `construct`.

use super::{Writer, rewrite};
use crate::ir::{Decls, Function, InstData, Op, Scalar, Shape, Signature, Type, Value, spv};
use crate::semantics::geometry::{self, LaneBuilder};
use crate::target::Class;
use smallvec::SmallVec;

pub(super) type Lanes = SmallVec<[Value; 4]>;

/// Afterwards, shift amounts and bit positions have 32 bits, and no instruction is relaxed.
pub fn scalarize(decls: &mut Decls, function: &mut Function) {
    function.insts.values_mut().for_each(|data| data.flags.relaxed = false);
    scalarize_if(decls, function, |_, _| true);
}

/// Splits only the instructions that are `wanted`.
pub(super) fn scalarize_if(
    decls: &mut Decls,
    function: &mut Function,
    mut wanted: impl FnMut(&Writer, &InstData) -> bool,
) {
    rewrite(decls, function, |writer, _, data| Ok(if wanted(writer, data) { writer.split(data) } else { None }))
        .expect("splitting cannot fail");
}

impl Writer<'_> {
    fn split(&mut self, data: &InstData) -> Option<Value> {
        if data.op == Op::Raw {
            return self.split_raw(data);
        }
        let result = self.builder.decls.shape(data.ty).filter(|_| data.op.is_numeric())?;
        let shapes: SmallVec<[Shape; 4]> = data.args.iter().map(|&arg| self.shape(arg)).collect::<Option<_>>()?;
        let has_positions = matches!(data.op.signature(), Signature::Shift | Signature::BitField(_));
        let is_done = match data.op {
            Op::Bitcast => shapes[0].scalar.bits == result.scalar.bits,
            _ if has_positions => shapes.iter().all(|&shape| shape == Scalar::I32.into()),
            op => op.is_move() || op.signature().is_intrinsic() || op.signature().is_lanewise() && result.is_scalar(),
        };
        if is_done {
            return None;
        }
        let args: SmallVec<[Lanes; 4]> = data.args.iter().map(|&arg| self.lanes(arg)).collect();
        let lanes = match data.op {
            Op::Bitcast => self.reinterpret(&args[0], result),
            op if op.signature().is_lanewise() => {
                (0..result.lanes()).map(|lane| self.lane(op, result.scalar, &args, lane)).collect()
            }
            op => geometry::expand(self, op, shapes[0], result, &args),
        };
        Some(self.compose(data.ty, &lanes))
    }

    pub(super) fn shape(&self, value: Value) -> Option<Shape> {
        self.builder.decls.shape(self.builder.type_of(value))
    }

    fn lane(&mut self, op: Op, result: Scalar, args: &[Lanes], lane: usize) -> Value {
        let values = match op.signature() {
            Signature::Shift => 1,
            Signature::BitField(values) => values.into(),
            _ => args.len(),
        };
        let mut args: Lanes = args.iter().map(|arg| arg[lane % arg.len()]).collect();
        args[values..].iter_mut().for_each(|position| *position = self.resize(*position, 32, Op::ZExt));
        self.op(op, result, &args)
    }

    /// The scalars of a scalar, vector or matrix.
    fn lanes(&mut self, value: Value) -> Lanes {
        let shape = self.shape(value).expect("the value is numeric");
        if shape.is_scalar() {
            return [value].into_iter().collect();
        }
        let flags = std::mem::take(&mut self.builder.flags);
        let part = |index: u8| {
            let ty = self.builder.decls.part_type(self.builder.type_of(value), 0).expect("it has parts");
            let found = self.builder.find_part(value, index.into());
            let part =
                found.unwrap_or_else(|from| self.shared(InstData::new(Op::Extract, ty, [from]).with_imm(index.into())));
            self.lanes(part)
        };
        let lanes = (0..shape.parts().1).flat_map(part).collect();
        self.builder.flags = flags;
        lanes
    }

    fn compose(&mut self, ty: Type, lanes: &[Value]) -> Value {
        self.builder.flags = Default::default();
        let (Some(part), Some(count)) = (self.builder.decls.part_type(ty, 0), self.builder.decls.part_count(ty)) else {
            return self.retype(lanes[0], ty);
        };
        let parts: Lanes = lanes.chunks(lanes.len() / count as usize).map(|lanes| self.compose(part, lanes)).collect();
        self.builder.construct(ty, &parts)
    }

    /// A bitcast that changes the number of lanes.
    fn reinterpret(&mut self, from: &[Value], to: Shape) -> Lanes {
        let cast = |writer: &mut Self, value, to: Scalar| {
            if writer.scalar(value) == to { value } else { writer.op(Op::Bitcast, to, &[value]) }
        };
        let (old, new) = (Scalar::int(self.scalar(from[0]).bits), Scalar::int(to.scalar.bits));
        let from: Lanes = from.iter().map(|&lane| cast(self, lane, old)).collect();
        let shift = |writer: &mut Self, op, value, by: usize, ty| {
            let amount = writer.word(by as u32);
            if by == 0 { value } else { writer.op(op, ty, &[value, amount]) }
        };
        let (old_bits, new_bits) = (usize::from(old.bits), usize::from(new.bits));
        let lane = |lane: usize| {
            let start = lane * new_bits;
            let mut bits = shift(self, Op::UShr, from[start / old_bits], start % old_bits, old);
            bits = self.resize(bits, new.bits, Op::ZExt);
            for part in 1..new_bits / old_bits {
                let wide = self.resize(from[start / old_bits + part], new.bits, Op::ZExt);
                let placed = shift(self, Op::Shl, wide, part * old_bits, new);
                bits = self.same(Op::Or, &[bits, placed]);
            }
            cast(self, bits, to.scalar)
        };
        (0..to.lanes()).map(lane).collect()
    }

    /// Derivatives of vectors, and the integer instructions that give a pair.
    fn split_raw(&mut self, data: &InstData) -> Option<Value> {
        use spv::Op::{IAddCarry, ISubBorrow, SMulExtended, UMulExtended};
        let opcode = self.builder.decls.template(data)?.opcode;
        let shape = self.shape(*data.args.first()?)?;
        if Class::of(self.builder.decls, data) == Class::Derivative && shape.is_vector() {
            let (ty, lanes) = (self.ty(shape.scalar), self.lanes(data.args[0]));
            let each = |lane| self.builder.push(InstData::new(Op::Raw, ty, [lane]).with_imm(data.imm));
            let lanes: Lanes = lanes.into_iter().map(each).collect();
            return Some(self.compose(data.ty, &lanes));
        }
        let (low, high) = match opcode {
            UMulExtended => (Op::IMul, Op::UMulHi),
            SMulExtended => (Op::IMul, Op::SMulHi),
            IAddCarry => (Op::IAdd, Op::UAddCarry),
            ISubBorrow => (Op::ISub, Op::USubBorrow),
            _ => return None,
        };
        let (a, b) = (self.lanes(data.args[0]), self.lanes(*data.args.get(1)?));
        let (mut lows, mut highs) = (Lanes::new(), Lanes::new());
        for (a, b) in a.into_iter().zip(b) {
            lows.push(self.same(low, &[a, b]));
            highs.push(self.same(high, &[a, b]));
        }
        lows.extend(highs);
        Some(self.compose(data.ty, &lows))
    }
}

impl LaneBuilder for Writer<'_> {
    type Lane = Value;

    fn same(&mut self, op: Op, args: &[Value]) -> Value {
        Writer::same(self, op, args)
    }

    fn compare(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, Scalar::BOOL, &[a, b])
    }

    fn number(&mut self, like: Value, value: u8) -> Value {
        let scalar = self.scalar(like);
        self.constant(scalar, if scalar.is_float() { scalar.encode(value.into()) } else { value.into() })
    }
}
