//! A buffer of 8-bit and 16-bit values. Without the capabilities for arithmetic on them, they can only be loaded,
//! stored, copied and converted to another width.

use super::dice::Dice;
use super::interface::{buffer_array, declare_resource};
use super::program::Generator;
use crate::ir::{Decoration, Global, Op, Operand, Raw, Scalar, Shape, Type, Value, spv};

const BINDING: u32 = 4;
/// The length of the array of each type.
const LENGTH: u32 = 2;

impl Generator {
    fn narrow_buffer(&mut self) -> Global {
        if let Some(known) = self.interface.narrow {
            return known;
        }
        let (half, short) = (Scalar::float(16), Scalar::int(16));
        let shapes = [(half, 1), (half, 2), (short, 1), (short, 2), (Scalar::int(8), 1)];
        let (dice, mut members) = (&mut self.style.dice.keyed(u64::MAX - 1), Vec::new());
        for (scalar, rows) in shapes {
            // A `BufferBlock` has no 8-bit members.
            if scalar.bits == 16 || !self.style.features.buffer_blocks {
                let element = self.numeric_type(dice, Shape::vector(scalar, rows));
                members.push(buffer_array(&mut self.module.decls, element, LENGTH));
            }
        }
        let (class, block) = (self.style.buffer_class(), self.storage_block(members));
        *self.interface.narrow.insert(declare_resource(&mut self.module.decls, class, block, "narrow", BINDING))
    }

    /// A statement that widens a value from the buffer, and may first store or copy one to it.
    pub fn use_narrow(&mut self, dice: &mut Dice) {
        let buffer = self.narrow_buffer().into();
        let member = self.word(dice.below(self.parts(self.pointer(buffer).1).len() as u32));
        let array = self.part_at(buffer, member);
        let element = self.any_part(dice, array);
        let mut pointer = if dice.chance(40) { self.any_part(dice, array) } else { element };
        if self.style.features.is_alone() && dice.chance(60) {
            let value = if dice.chance(25) { self.read(pointer) } else { self.narrowed(dice, self.pointer(element).1) };
            self.write(element, value);
        }
        if self.shape(self.pointer(pointer).1).is_vector() && dice.chance(40) {
            pointer = self.any_part(dice, pointer);
        }
        let value = self.read(pointer);
        let (ty, wide) = (self.type_of(value), self.wide_type(dice, self.type_of(value)));
        let op = if self.shape(ty).scalar.is_float() { Op::FConvert } else { dice.pick(&[Op::ZExt, Op::SExt]) };
        let value = self.op(op, wide, &[value]);
        self.offer(dice, value);
    }

    fn wide_type(&mut self, dice: &mut Dice, narrow: Type) -> Type {
        let shape = self.shape(narrow);
        self.numeric_type(dice, shape.of(Scalar { bits: 32, ..shape.scalar }))
    }

    fn narrowed(&mut self, dice: &mut Dice, ty: Type) -> Value {
        let wide = self.wide_type(dice, ty);
        let value = self.operand(dice.fork(), wide);
        if !self.shape(ty).scalar.is_float() {
            return self.op(Op::Trunc, ty, &[value]);
        }
        if dice.chance(75) {
            return self.op(Op::FConvert, ty, &[value]);
        }
        let mode = dice.pick(&[spv::FPRoundingMode::RTE, spv::FPRoundingMode::RTZ]);
        let decorations = vec![Decoration::new(None, spv::Decoration::FPRoundingMode, &[mode as u32])];
        self.push_raw(Raw { decorations, ..Raw::new(spv::Op::FConvert, [Operand::Arg]) }, ty, &[value])
    }
}
