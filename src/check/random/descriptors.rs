//! Arrays of descriptors, and `NonUniform` indices into them.

use super::dice::Dice;
use super::program::Generator;
use crate::ir::{Global, Op, Type, TypeKind, Value, spv};
use spv::Capability::*;

const LENGTH: u32 = 3;

/// A kind of descriptor, as the capabilities that it takes to index an array of them.
#[derive(Clone, Copy)]
pub struct Descriptors([spv::Capability; 2]);

impl Descriptors {
    pub const BUFFERS: Self = Self([StorageBufferArrayDynamicIndexing, StorageBufferArrayNonUniformIndexing]);
    pub const SAMPLED: Self = Self([SampledImageArrayDynamicIndexing, SampledImageArrayNonUniformIndexing]);
    pub const STORAGE: Self = Self([StorageImageArrayDynamicIndexing, StorageImageArrayNonUniformIndexing]);
}

impl Generator {
    /// The type of a variable that holds `element`: an array, if the shader has arrays of descriptors.
    pub fn descriptors(&mut self, element: Type, kind: Descriptors) -> Type {
        if !self.style.features.descriptor_arrays {
            return element;
        }
        kind.0.into_iter().chain([ShaderNonUniform]).for_each(|capability| self.capability(capability));
        self.extension("SPV_EXT_descriptor_indexing", 0x0001_0500);
        let length = Some(self.module.decls.u32_constant(LENGTH));
        self.module.decls.intern_type(TypeKind::Array { element, length })
    }

    /// A pointer to one descriptor of such a variable.
    pub fn descriptor(&mut self, dice: &mut Dice, variable: Global) -> Value {
        if !self.style.features.descriptor_arrays {
            return variable.into();
        }
        let mut index = self.any_index(dice, LENGTH);
        if dice.chance(40) {
            index = self.op(Op::Copy, self.type_of(index), &[index]);
            self.set_non_uniform(index);
        }
        self.part_at(variable.into(), index)
    }

    /// Makes a pointer or handle `NonUniform` if one of the values that it comes from is. Returns it.
    pub fn inherit_non_uniform(&mut self, value: Value, sources: &[Value]) -> Value {
        let insts = &self.frame.function.insts;
        if sources.iter().filter_map(|source| source.inst()).any(|inst| insts[inst].flags.non_uniform) {
            self.set_non_uniform(value);
        }
        value
    }

    fn set_non_uniform(&mut self, value: Value) {
        self.frame.function.insts[value.inst().expect("it is an instruction")].flags.non_uniform = true;
    }
}
