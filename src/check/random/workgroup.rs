//! Shared memory, barriers and atomics.
//!
//! Shared memory is an array with an element for each invocation. Between statements all elements are equal, and an
//! invocation accesses only its own.

use super::dice::Dice;
use super::memory::SLOTS;
use super::program::Generator;
use crate::ir::{Decoration, Global, GlobalKind, Op, Scalar, Type, TypeKind, Value, spv};
use spv::StorageClass::{Input, Workgroup};
use spv::{MemorySemantics, Scope};

#[derive(Clone, Copy)]
pub struct Shared {
    /// `LocalInvocationIndex`.
    index: Global,
    values: Global,
    /// Integers for atomics, if the shader has those.
    counters: Option<Global>,
}

impl Generator {
    /// Declares the shared variables and fills them, at the start of the entry point.
    pub fn open_workgroup(&mut self, dice: &mut Dice) {
        let word = self.word_type();
        let index = self.variable(Input, word, None);
        let built_in = Decoration::new(None, spv::Decoration::BuiltIn, &[spv::BuiltIn::LocalInvocationIndex as u32]);
        self.module.decls.global_notes_mut(index).decorations.push(built_in);
        let element = self.slot_type(dice.below(SLOTS as u32) as usize);
        let values = self.shared_array(dice, index, element);
        let counters = self.style.features.atomics.then(|| self.shared_array(dice, index, word));
        self.shared = Some(Shared { index, values, counters });
        self.barrier();
    }

    /// It is filled by an initializer, by the first invocation, or by each invocation for itself.
    fn shared_array(&mut self, dice: &mut Dice, index: Global, element: Type) -> Global {
        let length = Some(self.module.decls.u32_constant(self.style.features.invocations()));
        let ty = self.module.decls.intern_type(TypeKind::Array { element, length });
        let zero = self.module.decls.zero(ty);
        if dice.chance(20) {
            self.extension("SPV_KHR_zero_initialize_workgroup_memory", 0x0001_0600);
            return self.variable(Workgroup, ty, Some(zero));
        }
        let (array, index) = (self.variable(Workgroup, ty, None), self.read(index.into()));
        if dice.chance(50) {
            let is_first = self.is_invocation(index, 0);
            self.only_if(is_first, None, |generator| {
                generator.write(array.into(), zero.into());
                None
            });
        } else {
            let (own, value) = (self.access(Workgroup, element, &[array.into(), index]), self.constant(dice, element));
            self.write(own, value.into());
        }
        array
    }

    pub fn variable(&mut self, class: spv::StorageClass, pointee: Type, initializer: Option<Global>) -> Global {
        let ty = self.module.decls.pointer_type(class, pointee);
        self.module.decls.declare_global(ty, GlobalKind::Variable { initializer })
    }

    fn is_invocation(&mut self, index: Value, which: u32) -> Value {
        let (ty, which) = (self.module.decls.numeric_type(Scalar::BOOL.into(), false), self.word(which));
        self.op(Op::IEq, ty, &[index, which])
    }

    fn shared(&self) -> Shared {
        self.shared.expect("the shader has a workgroup")
    }

    pub fn invocation_index(&mut self) -> Value {
        self.read(self.shared().index.into())
    }

    /// A pointer to this invocation's element of shared memory.
    pub fn own_element(&mut self) -> Value {
        let index = self.invocation_index();
        self.part_at(self.shared().values.into(), index)
    }

    fn barrier(&mut self) {
        let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let args = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()].map(|word| self.word(word));
        self.raw(spv::Op::ControlBarrier, self.module.decls.void(), &args);
    }

    /// One invocation changes its element, and after a barrier the others read it.
    pub fn exchange(&mut self, dice: &mut Dice) {
        if dice.chance(20) {
            return self.barrier();
        }
        let (size, values) = (self.style.features.invocations(), self.shared().values.into());
        let (index, own) = (self.invocation_index(), self.own_element());
        let (value, is_writer) =
            (self.operand(dice.fork(), self.pointer(own).1), self.is_invocation(index, dice.below(size)));
        self.only_if(is_writer, None, |generator| {
            generator.write(own, value);
            None
        });
        self.barrier();
        let (neighbour, chosen) = (self.with_constant(Op::Xor, index, (size / 2).into()), self.word(dice.below(size)));
        let [varying, uniform] = [neighbour, chosen].map(|index| {
            let pointer = self.part_at(values, index);
            self.read(pointer)
        });
        self.observe(varying);
        self.barrier();
        self.write(own, uniform);
        self.offer(dice, uniform);
    }

    /// An atomic on a buffer, on shared memory or on a texel, often between plain accesses to the same place.
    pub fn atomic(&mut self, dice: &mut Dice) {
        let (features, word) = (self.style.features, self.word_type());
        let counters = self.shared.and_then(|shared| shared.counters).filter(|_| dice.keyed(0).chance(50));
        let is_texel = counters.is_none() && features.images && dice.chance(30);
        let (pointer, scope, memory) = if is_texel {
            (self.texel_pointer(dice), Scope::Device, MemorySemantics::IMAGE_MEMORY)
        } else if let Some(counters) = counters {
            (self.any_part(dice, counters.into()), Scope::Workgroup, MemorySemantics::WORKGROUP_MEMORY)
        } else {
            (self.counter_in_buffer(dice), Scope::Device, MemorySemantics::UNIFORM_MEMORY)
        };
        let mixes = features.is_alone() && !is_texel;
        if mixes && dice.chance(40) {
            let value = self.operand(dice.fork(), word);
            self.write(pointer, value);
        }
        let old = self.atomic_op(dice, pointer, scope, memory);
        match old.filter(|_| dice.chance(70)) {
            Some(old) if features.is_alone() => self.offer(dice, old),
            Some(old) => self.observe(old),
            None => {}
        }
        if dice.chance(15) {
            let args = [scope as u32, (MemorySemantics::ACQUIRE_RELEASE | memory).bits()].map(|word| self.word(word));
            self.raw(spv::Op::MemoryBarrier, self.module.decls.void(), &args);
        }
        if mixes && dice.chance(40) {
            let value = self.read(pointer);
            self.offer(dice, value);
        }
    }

    /// Returns the value from before, unless the atomic is a store.
    fn atomic_op(&mut self, dice: &mut Dice, pointer: Value, scope: Scope, memory: MemorySemantics) -> Option<Value> {
        use spv::Op::*;
        let updates = [AtomicIAdd, AtomicUMin, AtomicSMax, AtomicAnd, AtomicXor, AtomicExchange];
        let update = dice.pick(&updates);
        let (opcode, order, values) = dice.weighted(&[
            (6, (update, MemorySemantics::ACQUIRE_RELEASE, 1)),
            (1, (AtomicCompareExchange, MemorySemantics::ACQUIRE_RELEASE, 2)),
            (1, (AtomicLoad, MemorySemantics::ACQUIRE, 0)),
            (1, (AtomicStore, MemorySemantics::RELEASE, 1)),
        ]);
        let (word, semantics) = (self.word_type(), if dice.chance(30) { (order | memory).bits() } else { 0 });
        let mut args = vec![pointer, self.word(scope as u32), self.word(semantics)];
        args.extend((opcode == AtomicCompareExchange).then(|| self.word(0)));
        args.extend((0..values).map(|_| self.operand(dice.fork(), word)));
        let result = self.raw(opcode, if opcode == AtomicStore { self.module.decls.void() } else { word }, &args);
        (opcode != AtomicStore).then_some(result)
    }
}
