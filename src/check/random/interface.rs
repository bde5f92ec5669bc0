//! What a shader reads and writes, and the module's header.
//!
//! In set 0, binding 0 is a uniform buffer of inputs and binding 1 a storage buffer of results. Each has just the
//! members that are used, so their types are only known at the end. Two more storage buffers are scratch memory:
//! binding 2 is declared twice, so that the two alias, and binding 3 is `Restrict`. Later bindings belong to features.

use super::descriptors::Descriptors;
use super::dice::Dice;
use super::features::Stage;
use super::memory::SLOTS;
use super::program::Generator;
use crate::ir::{
    Decls, Decoration, Domain, EntryPoint, Global, GlobalKind, Module, Op, Operand, Raw, Scalar, Shape, Type, TypeKind,
    Value, spv,
};
use spv::StorageClass::{Input, Output, Uniform};

/// How many different inputs of one type there are.
const INPUTS_PER_TYPE: u32 = 3;
/// The length of each array in a scratch buffer.
const SCRATCH_LENGTH: u32 = 2;

pub struct Interface {
    inputs: Vec<(Type, u32)>,
    results: Vec<Type>,
    /// What stands for the two buffers until they are declared.
    stand_ins: [Global; 2],
    scratch: [Option<Global>; SLOTS],
    /// The buffer of 8-bit and 16-bit values.
    pub narrow: Option<Global>,
}

impl Interface {
    pub fn new(decls: &mut Decls) -> Interface {
        let ty = decls.intern_type(TypeKind::Bool);
        let stand_ins = [(); 2].map(|()| decls.declare_global(ty, GlobalKind::Undef));
        Interface { inputs: Vec::new(), results: Vec::new(), stand_ins, scratch: [None; SLOTS], narrow: None }
    }
}

impl Generator {
    pub fn input(&mut self, dice: &mut Dice, ty: Type) -> Value {
        let shape = self.shape(ty);
        if shape.scalar == Scalar::BOOL {
            let words = self.module.decls.numeric_type(shape.of(Scalar::I32), false);
            let word = self.input(dice, words);
            let args = [self.with_constant(Op::And, word, 1), self.splat(words, 0)];
            return self.op(Op::INe, ty, &args);
        }
        let (inputs, key) = (&mut self.interface.inputs, (ty, dice.below(INPUTS_PER_TYPE)));
        let member = inputs.iter().position(|&input| input == key).unwrap_or_else(|| {
            inputs.push(key);
            inputs.len() - 1
        });
        let args = [self.interface.stand_ins[0], self.module.decls.u32_constant(member as u32)];
        let pointer = self.access(Uniform, ty, &args.map(Value::from));
        self.read(pointer)
    }

    /// Stores every part of `value` as a result of its own.
    pub fn observe(&mut self, mut value: Value) {
        let Some(shape) = self.module.decls.shape(self.type_of(value)) else {
            for index in 0..self.parts(self.type_of(value)).len() {
                let part = self.extract(value, index as u32);
                self.observe(part);
            }
            return;
        };
        if shape.scalar == Scalar::BOOL {
            let words = self.module.decls.numeric_type(shape.of(Scalar::I32), false);
            let args = [value, self.splat(words, 1), self.splat(words, 0)];
            value = self.op(Op::Select, words, &args);
        }
        let mut args = vec![self.interface.stand_ins[1].into(), self.word(self.interface.results.len() as u32)];
        args.extend((self.style.features.invocations() > 1).then(|| self.invocation_index()));
        self.interface.results.push(self.type_of(value));
        let pointer = self.access(self.style.buffer_class(), self.type_of(value), &args);
        self.write(pointer, value);
    }

    /// A pointer to a buffer with a short array of integers, one of floats, and one of counters if there are atomics.
    pub fn scratch(&mut self, dice: &mut Dice, slot: usize) -> Value {
        let variable = self.interface.scratch[slot].unwrap_or_else(|| self.declare_scratch(slot));
        self.descriptor(dice, variable)
    }

    fn declare_scratch(&mut self, slot: usize) -> Global {
        let (dice, mut elements) = (&mut self.style.dice.keyed(u64::MAX), Vec::new());
        for domain in [Domain::Int, Domain::Float] {
            let shape = self.style.shape(dice);
            let shape = Shape::vector(self.style.scalar(dice, domain), shape.rows);
            elements.push(self.numeric_type(dice, shape));
        }
        elements.extend(self.style.features.atomics.then(|| self.word_type()));
        let members = elements.into_iter().map(|ty| buffer_array(&mut self.module.decls, ty, SCRATCH_LENGTH)).collect();
        let block = self.storage_block(members);
        let (ty, (name, binding)) =
            (self.descriptors(block, Descriptors::BUFFERS), [("a", 2), ("b", 2), ("c", 3)][slot]);
        let global = declare_resource(&mut self.module.decls, self.style.buffer_class(), ty, name, binding);
        let restrict = (binding == 3).then(|| Decoration::new(None, spv::Decoration::Restrict, &[]));
        self.module.decls.global_notes_mut(global).decorations.extend(restrict);
        *self.interface.scratch[slot].insert(global)
    }

    /// A pointer to one of the counters in a scratch buffer.
    pub fn counter_in_buffer(&mut self, dice: &mut Dice) -> Value {
        let slot = dice.below(SLOTS as u32) as usize;
        let (buffer, member) = (self.scratch(dice, slot), self.word(2));
        let counters = self.part_at(buffer, member);
        self.any_part(dice, counters)
    }

    /// The type of a storage buffer with these members.
    pub fn storage_block(&mut self, members: Vec<Type>) -> Type {
        let is_old = self.style.features.buffer_blocks;
        block(
            &mut self.module.decls,
            if is_old { spv::Decoration::BufferBlock } else { spv::Decoration::Block },
            members,
        )
    }
}

/// The size and alignment that each scalar, vector or column gets, which suits every layout.
fn alignment(decls: &Decls, ty: Type) -> u32 {
    match (decls.shape(ty), decls.part_type(ty, 0)) {
        (Some(shape), _) if shape.scalar.bits == 64 => 32,
        (None, Some(element)) => alignment(decls, element),
        _ => 16,
    }
}

/// The bytes that a numeric type or an array takes in a buffer.
fn size(decls: &Decls, ty: Type) -> u32 {
    match decls.shape(ty) {
        Some(shape) => alignment(decls, ty) * u32::from(shape.columns),
        None => {
            decls.part_count(ty).zip(decls.part_type(ty, 0)).map_or(0, |(count, of)| count as u32 * size(decls, of))
        }
    }
}

/// An array with a stride, to be a member of a buffer.
pub fn buffer_array(decls: &mut Decls, element: Type, length: u32) -> Type {
    let length = Some(decls.u32_constant(length));
    let array = decls.declare_type(TypeKind::Array { element, length });
    let stride = Decoration::new(None, spv::Decoration::ArrayStride, &[size(decls, element)]);
    decls.type_notes_mut(array).decorations.push(stride);
    array
}

fn block(decls: &mut Decls, kind: spv::Decoration, members: Vec<Type>) -> Type {
    use spv::Decoration::{ColMajor, MatrixStride, Offset};
    let (mut decorations, mut offset) = (vec![Decoration::new(None, kind, &[])], 0u32);
    for (index, &member) in (0..).zip(&members) {
        let alignment = alignment(decls, member);
        offset = offset.next_multiple_of(alignment);
        decorations.push(Decoration::new(Some(index), Offset, &[offset]));
        if decls.types_within(member).any(|ty| decls.shape(ty).is_some_and(Shape::is_matrix)) {
            decorations.push(Decoration::new(Some(index), ColMajor, &[]));
            decorations.push(Decoration::new(Some(index), MatrixStride, &[alignment]));
        }
        offset += size(decls, member);
    }
    let block = decls.declare_type(TypeKind::Struct { members });
    decls.type_notes_mut(block).decorations = decorations;
    block
}

/// A variable at a binding of set 0.
pub fn declare_resource(decls: &mut Decls, class: spv::StorageClass, ty: Type, name: &str, binding: u32) -> Global {
    use spv::Decoration::{Binding, DescriptorSet};
    let ty = decls.pointer_type(class, ty);
    let global = decls.declare_global(ty, GlobalKind::Variable { initializer: None });
    let notes = decls.global_notes_mut(global);
    notes.name = Some(name.into());
    notes.decorations = vec![Decoration::new(None, DescriptorSet, &[0]), Decoration::new(None, Binding, &[binding])];
    global
}

/// The module's header.
impl Generator {
    pub fn capability(&mut self, capability: spv::Capability) {
        if !self.module.has_capability(capability) {
            self.module.capabilities.push(capability as u32);
        }
    }

    /// Declares an extension, unless the module's version is `core_since` or later.
    pub fn extension(&mut self, name: &str, core_since: u32) {
        if self.module.version < core_since && !self.module.extensions.iter().any(|known| known == name) {
            self.module.extensions.push(name.into());
        }
    }

    /// Makes the current function the entry point, and declares what the module has come to need.
    pub fn finish(mut self) -> Module {
        let func = self.module.functions.push(self.frame.function.clone());
        self.declare_inputs_and_results();
        let decls = &self.module.decls;
        let is_listed = |&global: &Global| {
            matches!(decls.global_kind(global), GlobalKind::Variable { .. })
                && (self.module.version >= 0x0001_0400 || matches!(self.pointer(global.into()).0, Input | Output))
        };
        let interface = decls.globals().filter(is_listed).collect();
        let mut scalars: Vec<Scalar> = decls.types().filter_map(|ty| Some(decls.shape(ty)?.scalar)).collect();
        scalars.sort_unstable();
        scalars.dedup();
        self.require_types(&scalars);
        let (model, modes) = self.execution_modes(&scalars);
        self.module.entry_points.push(EntryPoint { model, func, name: "main".into(), interface, modes });
        self.module
    }

    fn declare_inputs_and_results(&mut self) {
        let inputs: Vec<Type> = self.interface.inputs.iter().map(|&(ty, _)| ty).collect();
        let mut results = std::mem::take(&mut self.interface.results);
        if let invocations @ 2.. = self.style.features.invocations() {
            results.iter_mut().for_each(|ty| *ty = buffer_array(&mut self.module.decls, *ty, invocations));
        }
        let inputs = (!inputs.is_empty()).then(|| block(&mut self.module.decls, spv::Decoration::Block, inputs));
        let results = (!results.is_empty()).then(|| self.storage_block(results));
        let buffers = [(Uniform, "inputs", inputs), (self.style.buffer_class(), "results", results)];
        for ((binding, stand_in), (class, name, ty)) in (0..).zip(self.interface.stand_ins).zip(buffers) {
            let Some(ty) = ty else { continue };
            let buffer = declare_resource(&mut self.module.decls, class, ty, name, binding);
            let insts = self.module.functions.values_mut().flat_map(|function| function.insts.values_mut());
            let uses = insts.flat_map(|data| &mut data.args).filter(|arg| **arg == stand_in.into());
            uses.for_each(|arg| *arg = buffer.into());
        }
    }

    fn require_types(&mut self, scalars: &[Scalar]) {
        use spv::Capability::*;
        self.extension("SPV_KHR_storage_buffer_storage_class", 0x0001_0300);
        let arithmetic = [
            (Int8, Scalar::int(8)),
            (Int16, Scalar::int(16)),
            (Int64, Scalar::int(64)),
            (Float16, Scalar::float(16)),
            (Float64, Scalar::float(64)),
        ];
        for (capability, scalar) in arithmetic {
            if scalars.contains(&scalar) && self.style.computable(scalar) == scalar {
                self.capability(capability);
            }
        }
        let storage = [
            (8, UniformAndStorageBuffer8BitAccess, "SPV_KHR_8bit_storage", 0x0001_0500),
            (16, UniformAndStorageBuffer16BitAccess, "SPV_KHR_16bit_storage", 0x0001_0300),
        ];
        for (bits, capability, extension, core_since) in storage {
            if scalars.iter().any(|scalar| scalar.bits == bits) {
                self.capability(capability);
                self.extension(extension, core_since);
            }
        }
    }

    fn execution_modes(&mut self, scalars: &[Scalar]) -> (spv::ExecutionModel, Vec<Raw>) {
        use spv::ExecutionMode::*;
        let mode = |mode: spv::ExecutionMode, words: &[u32]| {
            Raw::new(spv::Op::ExecutionMode, [mode as u32].iter().chain(words).map(|&word| Operand::Literal(word)))
        };
        let (features, preserves) = (self.style.features, self.style.preserves);
        let (model, mut modes) = match features.stage {
            Stage::Fragment { .. } => (spv::ExecutionModel::Fragment, vec![mode(OriginUpperLeft, &[])]),
            _ => (spv::ExecutionModel::GLCompute, vec![mode(LocalSize, &[features.invocations(), 1, 1])]),
        };
        for scalar in scalars.iter().filter(|scalar| preserves && scalar.is_float()) {
            self.capability(spv::Capability::SignedZeroInfNanPreserve);
            self.extension("SPV_KHR_float_controls", 0x0001_0400);
            modes.push(mode(SignedZeroInfNanPreserve, &[scalar.bits.into()]));
        }
        if features.maximal_reconvergence {
            self.extension("SPV_KHR_maximal_reconvergence", u32::MAX);
            modes.push(mode(MaximallyReconvergesKHR, &[]));
        }
        (model, modes)
    }
}
