//! The builder, the view and the walk of a listing, as a compiler engineer uses them.

#[path = "support/khronos.rs"]
mod khronos;

use eggshade::build::{Builder, Dimension, Effect, Type, Value};
use eggshade::view::{Constant, Construct, Definition, Detail, Operand, Storage, Terminator, View};
use eggshade::{
    Checker, Error, Module, Op, Optimizer, Options, RandomModules, Specialization, Target, Verdict, listing,
};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

type Built = Result<(), Error>;

/// The view of the optimized module. Before and after, it is valid SPIR-V and computes the same.
#[track_caller]
fn optimized(before: &Module) -> View {
    let mut after = before.clone();
    Optimizer::new(Options::default()).unwrap().optimize(&mut after).unwrap();
    for module in [before, &after] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let words = module.to_spirv().unwrap();
        std::fs::write(&file, words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>()).unwrap();
        let ran = khronos::command("spirv-val").arg(file.path()).output().unwrap();
        assert!(ran.status.success(), "{}\n{module:?}", String::from_utf8_lossy(&ran.stderr));
        Module::from_text(&module.to_text()).unwrap();
    }
    let check = Checker::new().cases(32).check(before, &after);
    assert!(!matches!(check.verdict, Verdict::Different(_)), "{check}");
    after.view()
}

fn ops(view: &View) -> Vec<Op> {
    let blocks = view.functions.iter().flat_map(|function| &function.blocks);
    blocks.flat_map(|block| &block.instructions).map(|instruction| instruction.op).collect()
}

fn params<const N: usize>(builder: &mut Builder, ty: Type) -> [Value; N] {
    [(); N].map(|()| builder.param(ty).unwrap())
}

fn switch_in_a_loop() -> Result<Module, Error> {
    let mut b = Builder::new("f");
    let ([n, x], zero, one) = (params(&mut b, Type::U32), b.constant(0u32)?, b.constant(1u32)?);
    let array = b.runtime_array(Type::U32)?;
    let buffer = b.buffer(0, 3, &[array])?;
    let variables = b.begin_loop(&[zero, x])?;
    let is_done = b.op("ule", &[n, variables[0]])?;
    b.break_if(is_done, &variables)?;
    let (next, word) = (b.op("iadd", &[variables[0], one])?, b.access(buffer, &[zero, variables[0]])?);
    let selector = b.load(word)?;
    b.begin_switch(selector, &[vec![0], vec![4, 9]])?;
    b.continue_loop(&[next, variables[1]])?;
    b.next_case(&[zero])?;
    b.store(word, variables[1])?;
    b.next_case(&[one])?;
    let chosen = b.end_switch(&[selector])?;
    let results = b.end_loop(&[next, chosen[0]])?;
    b.finish_with(&results)
}

#[test]
fn a_view_has_the_loop_the_switch_the_buffer_and_both_results() -> Built {
    let view = optimized(&switch_in_a_loop()?);
    let (function, buffer) = (&view.functions[0], &view.variables[0]);
    assert_eq!(function.results, [Type::U32; 2]);
    assert_eq!((buffer.storage, buffer.binding), (Storage::Buffer, Some((0, 3))));
    let Some(Definition::Struct { members, .. }) = view.definition(buffer.ty) else { panic!("{buffer:?}") };
    assert!(matches!(view.definition(members[0]), Some(Definition::Array { length: None, stride: Some(4), .. })));
    assert_eq!(function.blocks.iter().filter(|it| matches!(it.construct, Some(Construct::Loop { .. }))).count(), 1);
    let ends: Vec<&Terminator> = function.blocks.iter().map(|block| &block.terminator).collect();
    let cases = ends.iter().find_map(|end| if let Terminator::Switch { cases, .. } = end { Some(cases) } else { None });
    assert_eq!(cases.unwrap().iter().map(|(value, _)| value.bits()).collect::<Vec<_>>(), [0, 4, 9]);
    assert!(ends.iter().any(|end| matches!(end, Terminator::Return(results) if results.len() == 2)));
    assert!(!ops(&view).contains(&Op::Construct));
    Ok(())
}

#[test]
fn a_listing_has_the_kinds_of_its_terminators_and_opcodes() -> Built {
    let optimizer = Optimizer::new(Options::default().target(Target::named("rdna2")?))?;
    let blocks = optimizer.compile(&switch_in_a_loop()?)?.listing.kernels().remove(0).blocks;
    assert!(blocks.iter().any(|block| block.terminator == listing::Terminator::Switch(vec![0, 4, 9])));
    assert!(blocks.iter().any(|block| matches!(block.construct, Some(Construct::Loop { .. }))));
    for wanted in [listing::Opcode::Op(Op::IAdd), listing::Opcode::Load, listing::Opcode::Store] {
        assert!(blocks.iter().flat_map(|block| &block.instructions).any(|it| it.opcode == wanted), "{wanted:?}");
    }
    Ok(())
}

#[test]
fn calls_are_inlined_and_locals_promoted() -> Built {
    let mut b = Builder::new("f");
    b.begin_function("swap")?;
    let (pointer, [x]) = (b.pointer(Type::F32)?, params(&mut b, Type::F32));
    let place = b.param(pointer)?;
    let old = b.load(place)?;
    b.store(place, x)?;
    let swap = b.end_function(&[old, x])?;
    let ([x, y], local) = (params(&mut b, Type::F32), b.local(Type::F32)?);
    b.store(local, x)?;
    let results = [b.call(swap, &[y, local])?[0], b.load(local)?];
    let module = b.finish_with(&results)?;

    let call = module.view().functions[1].blocks[0].instructions.iter().find(|it| it.op == Op::Call).cloned().unwrap();
    assert_eq!((call.detail, call.results.len()), (Some(Detail::Callee(0)), 2));
    let view = optimized(&module);
    let entry = &view.functions[0].blocks[0];
    assert_eq!(entry.terminator, Terminator::Return(entry.params.iter().copied().map(Operand::Value).collect()));
    Ok(())
}

#[test]
fn an_opaque_operation_is_treated_as_its_effect_allows() -> Built {
    for (effect, left) in [(Effect::Pure, 1), (Effect::Convergent, 2), (Effect::Effectful, 3)] {
        let mut b = Builder::new("f");
        let [x] = params(&mut b, Type::F32);
        let results = [(); 3].map(|()| b.opaque("noise", effect, &[x], &[Type::F32, Type::I32]).unwrap());
        let module = b.finish_with(&[results[0][0], results[1][1]])?;
        let view = optimized(&Module::from_spirv(&module.to_spirv()?)?);
        assert_eq!(ops(&view), vec![Op::Opaque; left]);
        let first = &view.functions[0].blocks[0].instructions[0];
        assert_eq!((first.detail.clone(), first.effect), (Some(Detail::Opaque("noise".into())), effect));
    }
    Ok(())
}

#[test]
fn images_and_shared_memory_reach_the_view_and_a_listing() -> Built {
    let mut b = Builder::new("f");
    let ([uv], [at]) = (params(&mut b, Type::F32.vector(2)), params(&mut b, Type::I32.vector(2)));
    let (texture, image) =
        (b.texture(0, 0, Dimension::D2, Type::F32)?, b.storage_image(0, 1, Dimension::D2, Type::F32)?);
    let (level, zero, shared) = (b.constant(1f32)?, b.constant(0i32)?, b.shared(Type::F32.vector(4))?);
    let texels = [b.sample(texture, uv, Some(level))?, b.fetch(texture, at, zero)?];
    let (sum, read) = (b.op("fadd", &texels)?, b.read_image(image, at)?);
    b.write_image(image, at, sum)?;
    b.store(shared, read)?;
    let size = b.image_size(texture)?;
    let module = b.finish(size)?;

    let view = optimized(&module);
    let details = view.functions[0].blocks[0].instructions.iter().filter_map(|it| it.detail.as_ref());
    let names: Vec<_> =
        details.filter_map(|it| if let Detail::Spirv(it) = it { Some(&it.name) } else { None }).collect();
    assert!(
        ["ImageSampleExplicitLod", "ImageFetch", "ImageWrite"].iter().all(|name| names.iter().any(|it| it == name))
    );
    let kernels =
        Optimizer::new(Options::default().target(Target::named("gen12")?))?.compile(&module)?.listing.kernels();
    assert!(kernels[0].blocks[0].instructions.iter().any(|instruction| matches!(&instruction.opcode,
        listing::Opcode::Intrinsic(it) if it.instruction.as_ref().is_some_and(|it| it.name == "ImageFetch"))));
    Ok(())
}

#[test]
fn a_value_cannot_be_used_outside_its_arm() -> Built {
    let mut b = Builder::new("f");
    let [condition] = params(&mut b, Type::BOOL);
    b.begin_if(condition)?;
    let inner = b.op("not", &[condition])?;
    assert!(b.end_loop(&[]).unwrap_err().to_string().contains("has had no `end_if`"));
    b.end_if(&[])?;
    assert!(b.op("not", &[inner]).unwrap_err().to_string().contains("does not define it"));
    Ok(())
}

#[test]
fn every_operand_in_a_view_is_defined_and_every_edge_fits() {
    let mut runner = TestRunner::deterministic();
    for _ in 0..100 {
        let view = RandomModules::new().new_tree(&mut runner).unwrap().current().view();
        for function in &view.functions {
            let mut types = Vec::new();
            for block in &function.blocks {
                types.extend(block.params.iter().map(|param| param.ty));
                for instruction in &block.instructions {
                    assert!(instruction.operands.iter().all(|operand| match operand {
                        Operand::Value(value) => types[value.number] == value.ty,
                        Operand::Variable(_, number) => *number < view.variables.len(),
                        constant => constant.ty().is_number() || view.definition(constant.ty()).is_some(),
                    }));
                    types.extend(instruction.results.iter().map(|result| result.ty));
                }
                if let Terminator::Jump(edge) = &block.terminator {
                    let params = function.blocks[edge.block].params.iter().map(|param| param.ty);
                    assert!(edge.arguments.iter().map(Operand::ty).eq(params));
                }
            }
        }
    }
}

#[test]
fn specialization_constants_are_set_for_one_call_and_frozen_one_by_one() -> Built {
    let text = "const @a: u32 = OpSpecConstant 1 SpecId(0)\nconst @b: f32 = OpSpecConstant 0 SpecId(1)
        fn @f() -> f32 {\n%a: f32 = utof @a\n%sum = fadd %a, @b\nreturn %sum\n}";
    let (words, optimizer) = (Module::from_text(text)?.to_spirv()?, Optimizer::new(Options::default())?);
    let variant = Specialization::new().set(0, 7).freeze(0).set(1, 0.5);
    let view = Module::from_spirv(&optimizer.optimize_spirv_with(&words, &variant)?.words)?.view();
    let operands = &view.functions[0].blocks[0].instructions[0].operands;
    assert!(operands.contains(&Operand::Constant(Constant::Scalar(7f32.into()))));
    assert!(operands.contains(&Operand::Constant(Constant::Specialization(Some(1), 0.5f32.into()))));
    let refused = optimizer.optimize_spirv_with(&words, &Specialization::new().set(0, -1)).unwrap_err();
    assert!(refused.to_string().contains("constant 0 has the type u32"), "{refused}");
    Ok(())
}
