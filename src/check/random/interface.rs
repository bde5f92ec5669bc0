//! What a shader reads and writes, and the module's header.
//!
//! In set 0, binding 0 is a uniform buffer of inputs and binding 1 a storage buffer of results. Each has just the
//! members that are used, so their types are only known at the end. Two more storage buffers are scratch memory:
//! binding 2 is declared twice, so that the two alias, and binding 3 is `Restrict`.

use super::dice::Dice;
use super::memory::SLOTS;
use super::program::Generator;
use super::style::Style;
use crate::ir::{
    Decls, Decoration, Domain, EntryPoint, Func, Global, GlobalKind, Module, Op, Operand, Raw, Scalar, Shape, Type,
    TypeKind, Value, spv,
};
use spv::StorageClass::{StorageBuffer, Uniform};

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
        self.op(Op::Load, ty, &[pointer])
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
        let args = [self.interface.stand_ins[1], self.module.decls.u32_constant(self.interface.results.len() as u32)];
        self.interface.results.push(self.type_of(value));
        let pointer = self.access(StorageBuffer, self.type_of(value), &args.map(Value::from));
        self.op(Op::Store, self.module.decls.void(), &[pointer, value]);
    }

    /// A buffer with a short array of integers and one of floats or float vectors.
    pub fn scratch(&mut self, slot: usize) -> Global {
        if let Some(known) = self.interface.scratch[slot] {
            return known;
        }
        let (dice, mut members) = (&mut self.style.dice.keyed(u64::MAX), Vec::new());
        for domain in [Domain::Int, Domain::Float] {
            let shape = self.style.shape(dice);
            let shape = Shape::vector(self.style.scalar(dice, domain), shape.rows);
            let (element, length) = (self.numeric_type(dice, shape), self.module.decls.u32_constant(SCRATCH_LENGTH));
            let decls = &mut self.module.decls;
            let array = decls.declare_type(TypeKind::Array { element, length: Some(length) });
            let stride = Decoration::new(None, spv::Decoration::ArrayStride, &[stride(decls, element)]);
            decls.type_notes_mut(array).decorations.push(stride);
            members.push(array);
        }
        let (name, binding) = [("a", 2), ("b", 2), ("c", 3)][slot];
        let global = declare_buffer(&mut self.module.decls, StorageBuffer, name, binding, members);
        let restrict = (binding == 3).then(|| Decoration::new(None, spv::Decoration::Restrict, &[]));
        self.module.decls.global_notes_mut(global).decorations.extend(restrict);
        *self.interface.scratch[slot].insert(global)
    }
}

/// The size and alignment that each scalar, vector or column gets, which suits every layout.
fn stride(decls: &Decls, ty: Type) -> u32 {
    match (decls.shape(ty), decls.part_type(ty, 0)) {
        (Some(shape), _) if shape.scalar.bits == 64 => 32,
        (None, Some(element)) => stride(decls, element),
        _ => 16,
    }
}

fn declare_buffer(decls: &mut Decls, class: spv::StorageClass, name: &str, binding: u32, members: Vec<Type>) -> Global {
    use spv::Decoration::*;
    let (mut decorations, mut offset) = (vec![Decoration::new(None, Block, &[])], 0u32);
    for (index, &member) in (0..).zip(&members) {
        let (stride, shape) = (stride(decls, member), decls.shape(member));
        offset = offset.next_multiple_of(stride);
        decorations.push(Decoration::new(Some(index), Offset, &[offset]));
        if shape.is_some_and(|shape| shape.is_matrix()) {
            decorations.push(Decoration::new(Some(index), ColMajor, &[]));
            decorations.push(Decoration::new(Some(index), MatrixStride, &[stride]));
        }
        offset += stride * shape.map_or(SCRATCH_LENGTH, |shape| shape.columns.into());
    }
    let block = decls.declare_type(TypeKind::Struct { members });
    decls.type_notes_mut(block).decorations = decorations;
    let ty = decls.pointer_type(class, block);
    let global = decls.declare_global(ty, GlobalKind::Variable { initializer: None });
    let notes = decls.global_notes_mut(global);
    notes.name = Some(name.into());
    notes.decorations = vec![Decoration::new(None, DescriptorSet, &[0]), Decoration::new(None, Binding, &[binding])];
    global
}

impl Interface {
    pub fn new(decls: &mut Decls) -> Interface {
        let ty = decls.intern_type(TypeKind::Bool);
        let stand_ins = [(); 2].map(|()| decls.declare_global(ty, GlobalKind::Undef));
        Interface { inputs: Vec::new(), results: Vec::new(), stand_ins, scratch: [None; SLOTS] }
    }

    /// Declares the buffers, the entry point, and the capabilities that the module's types need.
    pub fn finish(self, module: &mut Module, main: Func, style: &Style) {
        let inputs = self.inputs.into_iter().map(|(ty, _)| ty).collect();
        let buffers = [(Uniform, "inputs", inputs), (StorageBuffer, "results", self.results)];
        for ((binding, stand_in), (class, name, members)) in (0..).zip(self.stand_ins).zip(buffers) {
            if members.is_empty() {
                continue;
            }
            let buffer = declare_buffer(&mut module.decls, class, name, binding, members);
            let args = module
                .functions
                .values_mut()
                .flat_map(|function| function.insts.values_mut())
                .flat_map(|data| &mut data.args);
            args.filter(|arg| **arg == stand_in.into()).for_each(|arg| *arg = buffer.into());
        }
        let decls = &module.decls;
        let is_listed = |&global: &Global| {
            module.version >= 0x0001_0400 && matches!(decls.global_kind(global), GlobalKind::Variable { .. })
        };
        let mode = |words: &[u32]| Raw::new(spv::Op::ExecutionMode, words.iter().map(|&word| Operand::Literal(word)));
        let mut modes = vec![mode(&[spv::ExecutionMode::LocalSize as u32, 1, 1, 1])];
        let mut scalars: Vec<Scalar> = decls.types().filter_map(|ty| Some(decls.shape(ty)?.scalar)).collect();
        scalars.sort_unstable();
        scalars.dedup();
        let preserved = scalars.iter().filter(|scalar| style.preserves && scalar.is_float());
        modes.extend(
            preserved.map(|scalar| mode(&[spv::ExecutionMode::SignedZeroInfNanPreserve as u32, scalar.bits.into()])),
        );
        let (interface, preserves) = (decls.globals().filter(is_listed).collect(), modes.len() > 1);
        let model = spv::ExecutionModel::GLCompute;
        module.entry_points.push(EntryPoint { model, func: main, name: "main".into(), interface, modes });
        require(module, &scalars, preserves);
    }
}

fn require(module: &mut Module, scalars: &[Scalar], preserves: bool) {
    use spv::Capability::*;
    let has_width = |bits| scalars.iter().any(|scalar| scalar.bits == bits);
    let capabilities = [
        (Int8, scalars.contains(&Scalar::int(8))),
        (Int16, scalars.contains(&Scalar::int(16))),
        (Int64, scalars.contains(&Scalar::int(64))),
        (Float16, scalars.contains(&Scalar::float(16))),
        (Float64, scalars.contains(&Scalar::float(64))),
        (UniformAndStorageBuffer8BitAccess, has_width(8)),
        (UniformAndStorageBuffer16BitAccess, has_width(16)),
        (SignedZeroInfNanPreserve, preserves),
    ];
    module.capabilities.extend(capabilities.into_iter().filter(|&(_, needed)| needed).map(|(one, _)| one as u32));
    // Each with the version that made it part of SPIR-V.
    let extensions = [
        ("SPV_KHR_storage_buffer_storage_class", 0x0001_0300, true),
        ("SPV_KHR_16bit_storage", 0x0001_0300, has_width(16)),
        ("SPV_KHR_float_controls", 0x0001_0400, preserves),
        ("SPV_KHR_8bit_storage", 0x0001_0500, has_width(8)),
    ];
    let needed = extensions.into_iter().filter(|&(_, since, needed)| needed && module.version < since);
    module.extensions.extend(needed.map(|(name, ..)| name.to_owned()));
}
