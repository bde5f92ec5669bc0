//! Conversions between typed values and the untyped lanes that registers hold.

use crate::analysis::layout;
use crate::ir::{Block, Builder, Edge, InstData, Merge, Op, Operand, Raw, Scalar, Terminator, Type, Value, spv};

/// What raising adds to a [`Builder`].
pub trait Lanes {
    fn scalar_type(&mut self, scalar: Scalar) -> Type;
    fn number(&mut self, scalar: Scalar, bits: u64) -> Value;
    fn apply(&mut self, op: Op, result: Scalar, args: &[Value]) -> Value;
    /// The bits of one lane as another type of one lane. As in memory, a boolean is a word that holds 0 or 1.
    fn cast(&mut self, value: Value, to: Type) -> Value;
    /// The lanes of `value`, in the order of [`layout::lanes`].
    fn split(&mut self, value: Value) -> Vec<Value>;
    /// The reverse of [`Self::split`].
    fn gather(&mut self, ty: Type, lanes: &[Value]) -> Value;
    /// Ends the block with a branch. Returns the block that runs if `condition == when`, and the merge block. The other
    /// edge goes straight to the merge block, with `otherwise` as its arguments.
    fn only_if(&mut self, condition: Value, when: bool, otherwise: &[Value]) -> (Block, Block);
    fn end(&mut self, terminator: Terminator);
}

impl Lanes for Builder<'_> {
    fn scalar_type(&mut self, scalar: Scalar) -> Type {
        self.decls.numeric_type(scalar.into(), false)
    }

    fn number(&mut self, scalar: Scalar, bits: u64) -> Value {
        let ty = self.scalar_type(scalar);
        self.decls.constant(ty, &[bits & scalar.mask()]).into()
    }

    fn apply(&mut self, op: Op, result: Scalar, args: &[Value]) -> Value {
        let ty = self.scalar_type(result);
        self.op(op, ty, args)
    }

    fn cast(&mut self, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        if from == to {
            return value;
        }
        let convert = |builder: &mut Builder, opcode, ty, value| {
            let template = builder.decls.intern_template(Raw::new(opcode, [Operand::Arg]));
            builder.push(InstData::new(Op::Raw, ty, [value]).with_imm(template.as_u32()))
        };
        match [from, to].map(|ty| self.decls.shape(ty).map(|shape| shape.scalar)) {
            [None, _] => {
                let long = self.scalar_type(Scalar::int(64));
                let address = convert(self, spv::Op::ConvertPtrToU, long, value);
                self.cast(address, to)
            }
            [_, None] => {
                let long = self.scalar_type(Scalar::int(64));
                let address = self.cast(value, long);
                convert(self, spv::Op::ConvertUToPtr, to, address)
            }
            [Some(Scalar::BOOL), _] => {
                let word = self.apply(Op::BToI, Scalar::I32, &[value]);
                self.cast(word, to)
            }
            [_, Some(Scalar::BOOL)] => {
                let word = self.scalar_type(Scalar::I32);
                let args = [self.cast(value, word), self.number(Scalar::I32, 0)];
                self.op(Op::INe, to, &args)
            }
            _ => self.op(Op::Bitcast, to, &[value]),
        }
    }

    fn split(&mut self, value: Value) -> Vec<Value> {
        let (mut lanes, mut pending) = (Vec::new(), vec![value]);
        while let Some(value) = pending.pop() {
            let ty = self.type_of(value);
            if layout::scalar(self.decls, ty).is_some() {
                lanes.push(value);
            }
            let count = self.decls.part_count(ty).unwrap_or(0) as u32;
            pending.extend((0..count).rev().map(|index| self.extract(value, index)));
        }
        lanes
    }

    fn gather(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let mut lanes = lanes.iter();
        // The composites that still lack parts, outermost first.
        let mut open = vec![(ty, Vec::new())];
        loop {
            let (ty, parts) = open.pop().expect("the outermost is returned");
            let whole = match self.decls.part_count(ty) {
                Some(count) if count == parts.len() as u64 => self.construct(ty, &parts),
                Some(_) => {
                    let part = self.decls.part_type(ty, parts.len() as u64).expect("it has so many parts");
                    open.extend([(ty, parts), (part, Vec::new())]);
                    continue;
                }
                None => self.cast(*lanes.next().expect("the signature was checked"), ty),
            };
            match open.last_mut() {
                Some((_, parts)) => parts.push(whole),
                None => return whole,
            }
        }
    }

    fn only_if(&mut self, condition: Value, when: bool, otherwise: &[Value]) -> (Block, Block) {
        let (inner, merge) = (self.function.add_block(), self.function.add_block());
        let mut edges = [Edge { block: merge, args: otherwise.into() }, inner.into()];
        edges.rotate_left(when.into());
        self.function.blocks[self.block].merge = Merge::Selection { merge, control: 0 };
        self.end(Terminator::Branch { condition, edges });
        (inner, merge)
    }

    fn end(&mut self, terminator: Terminator) {
        self.function.blocks[self.block].terminator = terminator;
    }
}
