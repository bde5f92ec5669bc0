//! Variables, and the arrays and structs that they hold.
//!
//! A shader has a few *slots*, each with a type. Every function has a local variable for each slot, unless it takes
//! its caller's by pointer, and the module has a private one. All are made when first used.

use super::dice::Dice;
use super::program::Generator;
use crate::ir::{Global, InstData, Op, Scalar, Shape, Type, TypeKind, Value, spv};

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
    Shared,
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
        self.describe_variable(var);
        *self.frame.locals[slot].insert(var.into())
    }

    fn private(&mut self, slot: usize) -> Global {
        if let Some(private) = self.variables.privates[slot] {
            return private;
        }
        let pointee = self.slot_type(slot);
        let initializer = Some(self.constant(&mut self.style.dice.keyed((2 * SLOTS + slot) as u64), pointee));
        let private = self.variable(spv::StorageClass::Private, pointee, initializer);
        *self.variables.privates[slot].insert(private)
    }

    pub fn pointer(&self, value: Value) -> (spv::StorageClass, Type) {
        self.module.decls.pointer(self.type_of(value)).expect("it is a pointer")
    }

    /// A pointer to a variable, to one descriptor of an array, or to this invocation's element of shared memory.
    fn root(&mut self, dice: &mut Dice) -> Value {
        let slot = dice.below(SLOTS as u32) as usize;
        let buffers = 2 * u32::from(self.style.features.is_alone());
        let shared = 3 * u32::from(self.shared.is_some());
        let spaces = [(3, Space::Local), (1, Space::Private), (buffers, Space::Buffer), (shared, Space::Shared)];
        match self.style.dice.keyed(dice.below(3).into()).weighted(&spaces) {
            Space::Local => self.local(slot),
            Space::Private => self.private(slot).into(),
            Space::Buffer => self.scratch(dice, slot),
            Space::Shared => self.own_element(),
        }
    }

    /// An index below `count`, which is constant more often than not.
    pub fn any_index(&mut self, dice: &mut Dice, count: u32) -> Value {
        let (ty, fixed) = (self.numeric_type(dice, Scalar::I32.into()), dice.below(count));
        let any = if dice.chance(30) { self.operand(dice.fork(), ty) } else { self.splat(ty, fixed.into()) };
        self.below(dice, any, count)
    }

    /// An index into a composite, and the type of the part that it leads to.
    fn step_into(&mut self, dice: &mut Dice, whole: Type) -> (Value, Type) {
        let parts = self.parts(whole);
        let member = dice.below(parts.len() as u32);
        let index = match self.module.decls.type_kind(whole) {
            TypeKind::Struct { .. } => {
                let ty = self.numeric_type(dice, Scalar::I32.into());
                self.splat(ty, member.into())
            }
            _ => self.any_index(dice, parts.len() as u32),
        };
        (index, parts[member as usize])
    }

    /// A pointer to some part of the composite that `whole` points to.
    pub fn any_part(&mut self, dice: &mut Dice, whole: Value) -> Value {
        let (index, _) = self.step_into(dice, self.pointer(whole).1);
        self.part_at(whole, index)
    }

    pub fn part_at(&mut self, whole: Value, index: Value) -> Value {
        let ((class, ty), decls) = (self.pointer(whole), &self.module.decls);
        let part = decls.part_type(ty, decls.scalar_bits(index).unwrap_or(0)).expect("it points to a composite");
        self.access(class, part, &[whole, index])
    }

    /// A pointer to a variable or to a part of one, reached by one `access` or by several.
    fn place(&mut self, dice: &mut Dice) -> Value {
        let base = self.root(dice);
        let ((class, mut pointee), mut args) = (self.pointer(base), vec![base]);
        // A buffer's arrays and structs have a layout, so they are not the types of values.
        let is_buffer = class == self.style.buffer_class();
        while !self.parts(pointee).is_empty()
            && (dice.chance(60) || is_buffer && self.module.decls.shape(pointee).is_none())
        {
            if args.len() > 1 && dice.chance(25) {
                args = vec![self.access(class, pointee, &args)];
            }
            let (index, part) = self.step_into(dice, pointee);
            args.push(index);
            pointee = part;
        }
        if args.len() == 1 { base } else { self.access(class, pointee, &args) }
    }

    pub fn access(&mut self, class: spv::StorageClass, pointee: Type, args: &[Value]) -> Value {
        let ty = self.module.decls.pointer_type(class, pointee);
        let pointer = self.op(Op::Access, ty, args);
        self.inherit_non_uniform(pointer, args)
    }

    pub fn read(&mut self, pointer: Value) -> Value {
        let (_, ty) = self.pointer(pointer);
        let value = self.op(Op::Load, ty, &[pointer]);
        if self.module.decls.is_handle(ty) { self.inherit_non_uniform(value, &[pointer]) } else { value }
    }

    pub fn write(&mut self, pointer: Value, value: Value) {
        self.op(Op::Store, self.module.decls.void(), &[pointer, value]);
    }

    pub fn load(&mut self, dice: &mut Dice) {
        let pointer = self.place(&mut dice.fork());
        let value = self.read(pointer);
        self.offer(dice, value);
    }

    /// Stores a new value, often computed from the old one.
    pub fn store(&mut self, dice: &mut Dice) {
        let pointer = self.place(&mut dice.fork());
        if dice.chance(40) {
            let old = self.read(pointer);
            self.recent.push(old);
        }
        let value = self.expression(dice.fork(), self.pointer(pointer).1, self.step.depth.saturating_sub(1), None);
        self.write(pointer, value);
    }

    /// `if (i < length) array[i]`, where `i` is often out of range and often folds to a constant.
    pub fn guarded_index(&mut self, dice: &mut Dice) {
        let mut array = self.root(&mut dice.fork());
        while let TypeKind::Struct { .. } = self.module.decls.type_kind(self.pointer(array).1) {
            array = self.any_part(dice, array);
        }
        let parts = self.parts(self.pointer(array).1);
        let Some(&element) = parts.first() else { return };
        let ty = self.module.decls.numeric_type(Scalar::I32.into(), dice.chance(80));
        let near = if dice.chance(50) { self.splat(ty, dice.below(3).into()) } else { self.operand(dice.fork(), ty) };
        let index = self.with_constant(Op::IAdd, near, dice.pick(&[-1i64, -1, -2, 1, 3]) as u64);
        let tested = if dice.chance(60) { self.disguised(dice, index) } else { index };
        let (length, bool) = (self.splat(ty, parts.len() as u64), self.numeric_type(dice, Scalar::BOOL.into()));
        let (in_range, other) = (self.op(Op::ULt, bool, &[tested, length]), self.operand(dice.fork(), element));
        let stores = dice.chance(40);
        let value = self.only_if(in_range, Some(other), |generator| {
            let pointer = generator.part_at(array, index);
            let old = generator.read(pointer);
            if stores {
                generator.write(pointer, other);
            }
            Some(old)
        });
        self.offer(dice, value.expect("both ways give a value"));
    }

    /// `value + (x * (x + 1) & 1)`. That equals `value`, but a test of it does not fold when `value` does.
    fn disguised(&mut self, dice: &mut Dice, value: Value) -> Value {
        let ty = self.type_of(value);
        let any = self.input(dice, ty);
        let next = self.with_constant(Op::IAdd, any, 1);
        let even = self.op(Op::IMul, ty, &[any, next]);
        let zero = self.with_constant(Op::And, even, 1);
        self.op(Op::IAdd, ty, &[value, zero])
    }

    /// Makes the last values of some of the function's variables visible.
    pub fn observe_variables(&mut self) {
        for slot in 0..SLOTS {
            let variables = [self.frame.locals[slot], self.variables.privates[slot].map(Value::from)];
            let is_observed = self.style.dice.keyed((3 * SLOTS + slot) as u64).chance(60);
            for pointer in variables.into_iter().flatten().filter(|_| is_observed) {
                let value = self.read(pointer);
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
