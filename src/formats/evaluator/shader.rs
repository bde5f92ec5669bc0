//! An evaluator as a compute shader. It is SPIR-V 1.0, which every Vulkan device takes.

use crate::ir::{Builder, EntryPoint, Function, Module, Op, Operand, Raw, Scalar, Shape, Terminator, Value, spv};
use crate::passes::edit;
use crate::passes::uniforms::{Hoisted, Step, block};
use std::collections::BTreeMap;

pub fn shader(Hoisted { binding, program }: &Hoisted) -> Module {
    let mut module = Module::new();
    let decls = &mut module.decls;
    // Each source is declared with just the words that are read.
    let mut words = vec![BTreeMap::<u32, Shape>::new(); program.sources.len()];
    for &(ref step, scalar) in &program.steps {
        if let Step::Input { source, offset } = *step {
            words[source].insert(offset, scalar.into());
        }
    }
    let mut sources = Vec::new();
    for (source, words) in program.sources.iter().zip(&words) {
        let ty = block::declare_type(decls, spv::Decoration::Block, words.iter().map(|(&at, &shape)| (at, shape)));
        let variable = block::declare_variable(decls, ty, source.binding);
        decls.global_notes_mut(variable).name = source.name.clone();
        sources.push((Value::from(variable), words.keys().copied().collect::<Vec<u32>>()));
    }
    let ty = block::declare_type(decls, spv::Decoration::BufferBlock, block::members(program));
    decls.type_notes_mut(ty).name = Some(block::NAME.into());
    let output = block::declare_variable(decls, ty, Some(*binding)).into();

    let mut function = Function::new(decls.void());
    let entry = function.entry;
    let (mut builder, mut values) = (Builder::new(decls, &mut function, entry), Vec::<Value>::new());
    let member = |builder: &mut Builder, variable, index: usize| {
        let index = builder.decls.u32_constant(index as u32).into();
        edit::access(builder, variable, &[index])
    };
    for (step, scalar) in &program.steps {
        let ty = builder.decls.numeric_type((*scalar).into(), false);
        // Without fusion, the results are those of the other forms.
        builder.flags.precise = matches!(step, Step::Op(Op::FAdd | Op::FSub | Op::FMul, _));
        values.push(match step {
            &Step::Input { source, offset } => {
                let (variable, offsets) = &sources[source];
                let pointer = member(&mut builder, *variable, offsets.partition_point(|&other| other < offset));
                builder.op(Op::Load, ty, &[pointer])
            }
            &Step::Constant(bits) => builder.decls.constant(ty, &[bits.into()]).into(),
            Step::Op(op, operands) => builder.op(*op, ty, &operands.iter().map(|&id| values[id]).collect::<Vec<_>>()),
        });
    }
    builder.flags.precise = false;
    for (index, (words, (_, shape))) in program.words.chunks(4).zip(block::members(program)).enumerate() {
        let [lane, vector] = [Scalar::into(shape.scalar), shape].map(|it| builder.decls.numeric_type(it, false));
        let zero = builder.decls.zero(lane).into();
        let lanes: Vec<Value> = words.iter().map(|word| word.map_or(zero, |id| values[id])).collect();
        let (vector, pointer) = (builder.construct(vector, &lanes), member(&mut builder, output, index));
        edit::store(&mut builder, pointer, vector);
    }
    function.blocks[entry].terminator = Terminator::Return(None);
    function.notes.name = Some("main".into());
    let size = [spv::ExecutionMode::LocalSize as u32, 1, 1, 1].map(Operand::Literal);
    module.entry_points.push(EntryPoint {
        model: spv::ExecutionModel::GLCompute,
        func: module.functions.push(function),
        name: "main".into(),
        interface: Vec::new(),
        modes: vec![Raw::new(spv::Op::ExecutionMode, size)],
    });
    module
}
