//! Variables, and the arrays and structs that they hold.
//!
//! A shader has a few *slots*, each with a type. Every function has a local variable for each slot, unless it takes
//! its caller's by pointer, and the module has a private one. All are made when first used.

use super::dice::Dice;
use super::program::Generator;
use crate::ir::{Global, GlobalKind, InstData, Op, Scalar, Shape, Type, TypeKind, Value, spv};

pub const SLOTS: usize = 3;

#[derive(Default)]
pub struct Variables {
    types: [Option<Type>; SLOTS],
    privates: [Option<Global>; SLOTS],
}

#[derive(Clone, Copy)]
enum Space {
    Local,
    Private,
    Buffer,
}

impl Generator {
    pub fn slot_type(&mut self, slot: usize) -> Type {
        let ty = self.variables.types[slot]
            .unwrap_or_else(|| self.nested_type(&mut self.style.dice.keyed(slot as u64), slot));
        *self.variables.types[slot].insert(ty)
    }

    /// A type with at most `levels` of arrays and structs.
    fn nested_type(&mut self, dice: &mut Dice, levels: usize) -> Type {
        if levels == 0 || dice.chance(25) {
            let shape = self.style.shape(dice);
            return self.numeric_type(dice, shape);
        }
        if dice.chance(50) {
            let members = (0..2).map(|_| self.nested_type(dice, levels - 1)).collect();
            return self.module.decls.declare_type(TypeKind::Struct { members });
        }
        let element = self.nested_type(dice, levels - 1);
        let length = Some(self.module.decls.u32_constant(dice.pick(&[1, 2, 2, 3])));
        self.module.decls.intern_type(TypeKind::Array { element, length })
    }

    pub fn local(&mut self, slot: usize) -> Value {
        if let Some(local) = self.frame.locals[slot] {
            return local;
        }
        let (pointee, dice) = (self.slot_type(slot), &mut self.style.dice.keyed((SLOTS + slot) as u64));
        let ty = self.module.decls.pointer_type(spv::StorageClass::Function, pointee);
        let (initial, void) = (self.constant(dice, pointee), self.module.decls.void());
        let function = &mut self.frame.function;
        let var = function.insts.push(InstData::new(Op::Var, ty, []));
        let is_initialized = self.style.portable || dice.chance(95);
        let store =
            is_initialized.then(|| function.insts.push(InstData::new(Op::Store, void, [var.into(), initial.into()])));
        function.blocks[function.entry].insts.splice(..0, std::iter::once(var).chain(store));
        *self.frame.locals[slot].insert(var.into())
    }

    fn private(&mut self, slot: usize) -> Global {
        if let Some(private) = self.variables.privates[slot] {
            return private;
        }
        let pointee = self.slot_type(slot);
        let initializer = Some(self.constant(&mut self.style.dice.keyed((2 * SLOTS + slot) as u64), pointee));
        let ty = self.module.decls.pointer_type(spv::StorageClass::Private, pointee);
        *self.variables.privates[slot]
            .insert(self.module.decls.declare_global(ty, GlobalKind::Variable { initializer }))
    }

    fn pointer(&self, value: Value) -> (spv::StorageClass, Type) {
        self.module.decls.pointer(self.type_of(value)).expect("it is a pointer")
    }

    /// A pointer to a variable or to a part of one, reached by one `access` or by several.
    fn place(&mut self, dice: &mut Dice) -> Value {
        let slot = dice.below(SLOTS as u32) as usize;
        let base = match self.style.dice.keyed(dice.below(3).into()).weighted(&[
            (3, Space::Local),
            (1, Space::Private),
            (2, Space::Buffer),
        ]) {
            Space::Local => self.local(slot),
            Space::Private => self.private(slot).into(),
            Space::Buffer => self.scratch(slot).into(),
        };
        let ((class, mut pointee), mut args) = (self.pointer(base), vec![base]);
        // A buffer's arrays and structs have a layout, so they are not the types of values.
        let must_descend = |generator: &Self, ty| {
            class == spv::StorageClass::StorageBuffer && generator.module.decls.shape(ty).is_none()
        };
        while let parts @ [_, ..] = &self.parts(pointee)[..]
            && (dice.chance(60) || must_descend(self, pointee))
        {
            if args.len() > 1 && dice.chance(25) {
                args = vec![self.access(class, pointee, &args)];
            }
            let index = dice.below(parts.len() as u32);
            let is_dynamic =
                dice.chance(30) && !matches!(self.module.decls.type_kind(pointee), TypeKind::Struct { .. });
            let ty = self.numeric_type(dice, Scalar::I32.into());
            let any = if is_dynamic { self.operand(dice.fork(), ty) } else { self.splat(ty, index.into()) };
            args.push(self.below(dice, any, parts.len() as u32));
            pointee = parts[index as usize];
        }
        if args.len() == 1 { base } else { self.access(class, pointee, &args) }
    }

    pub fn access(&mut self, class: spv::StorageClass, pointee: Type, args: &[Value]) -> Value {
        let ty = self.module.decls.pointer_type(class, pointee);
        self.op(Op::Access, ty, args)
    }

    pub fn load(&mut self, dice: &mut Dice) {
        let pointer = self.place(&mut dice.fork());
        let value = self.op(Op::Load, self.pointer(pointer).1, &[pointer]);
        self.offer(dice, value);
    }

    /// Stores a new value, often computed from the old one.
    pub fn store(&mut self, dice: &mut Dice) {
        let pointer = self.place(&mut dice.fork());
        let (_, ty) = self.pointer(pointer);
        if dice.chance(40) {
            let old = self.op(Op::Load, ty, &[pointer]);
            self.recent.push(old);
        }
        let value = self.expression(dice.fork(), ty, self.step.depth.saturating_sub(1), None);
        self.op(Op::Store, self.module.decls.void(), &[pointer, value]);
    }

    /// Makes the last values of some of the function's variables visible.
    pub fn observe_variables(&mut self) {
        for slot in 0..SLOTS {
            let variables = [self.frame.locals[slot], self.variables.privates[slot].map(Value::from)];
            let is_observed = self.style.dice.keyed((3 * SLOTS + slot) as u64).chance(60);
            for pointer in variables.into_iter().flatten().filter(|_| is_observed) {
                let value = self.op(Op::Load, self.pointer(pointer).1, &[pointer]);
                self.observe(value);
            }
        }
    }

    /// An array or a struct, from operands.
    pub fn assemble(&mut self, dice: &mut Dice, ty: Type) -> Value {
        let parts: Vec<Value> = self.parts(ty).into_iter().map(|part| self.operand(dice.fork(), part)).collect();
        self.op(Op::Construct, ty, &parts)
    }

    /// A statement that copies, takes apart, changes or chooses a value of a slot's type.
    pub fn aggregate(&mut self, dice: &mut Dice) {
        let ty = self.slot_type(dice.below(SLOTS as u32) as usize);
        let (whole, parts) = (self.operand(dice.fork(), ty), self.parts(ty));
        let index = dice.below(parts.len().max(1) as u32);
        let is_aggregate = self.module.decls.shape(ty).is_none_or(Shape::is_matrix);
        let value = match dice.pick(&[Op::Extract, Op::Insert, Op::Select]) {
            Op::Extract if !parts.is_empty() => self.extract(whole, index),
            Op::Insert if is_aggregate => {
                let part = self.operand(dice.fork(), parts[index as usize]);
                self.push(InstData::new(Op::Insert, ty, [whole, part]).with_imm(index))
            }
            Op::Select if is_aggregate && self.style.version >= 0x0001_0400 => {
                let bool = self.numeric_type(dice, Scalar::BOOL.into());
                let args = [self.operand(dice.fork(), bool), whole, self.operand(dice.fork(), ty)];
                self.op(Op::Select, ty, &args)
            }
            _ => self.op(Op::Copy, ty, &[whole]),
        };
        self.offer(dice, value);
    }
}
