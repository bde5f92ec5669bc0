use super::{Builder, Instruction, Type, Value};
use crate::support::error::Error;
use crate::{Level, Module, Optimizer, Options, RandomModules};
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn refusal<T: std::fmt::Debug>(result: Result<T, Error>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn loops_and_branches_are_structured() -> Result<(), Error> {
    let mut builder = Builder::new("collatz");
    let start = [builder.param(Type::U64)?, builder.int(Type::U64, 0)?];
    let [one, three] = [builder.int(Type::U64, 1)?, builder.int(Type::U64, 3)?];
    let step = |builder: &mut Builder, [n, steps]: [Value; 2]| {
        let low = builder.op("and", &[n, one])?;
        let is_odd = builder.op("ieq", &[low, one])?;
        let [next] = builder.branch(
            is_odd,
            |builder| builder.op("imul", &[n, three]).and_then(|triple| Ok([builder.op("iadd", &[triple, one])?])),
            |builder| Ok([builder.op("ushr", &[n, one])?]),
        )?;
        Ok([next, builder.op("iadd", &[steps, one])?])
    };
    let [_, steps] = builder.repeat(start, |builder, [n, _]| builder.op("ult", &[one, n]), step)?;
    let expected = "capability Int64

fn @collatz(%0: u64) -> u64 {
    jump b1(%0, 0)
b1(%1: u64, %2: u64):
    %3 = ult 1, %1
    branch %3, b2, b7 merge b7 continue b6
b2:
    %4 = and %1, 1
    %5 = ieq %4, 1
    branch %5, b3, b4 merge b5
b3:
    %6 = imul %1, 3
    %7 = iadd %6, 1
    jump b5(%7)
b4:
    %8 = ushr %1, 1
    jump b5(%8)
b5(%9: u64):
    %10 = iadd %2, 1
    jump b6
b6:
    jump b1(%9, %10)
b7:
    return %2
}
";
    assert_eq!(builder.finish(steps)?.to_text(), expected);
    Ok(())
}

#[test]
fn misuse_is_an_error() -> Result<(), Error> {
    let mut builder = Builder::new("f");
    let (x, n, m) = (builder.param(Type::F32.vector(2))?, builder.param(Type::U32)?, builder.param(Type::I32)?);
    let foreign = Builder::new("g").param(Type::F32)?;
    assert_eq!(refusal(builder.op("fadd", &[x, n])), "`fadd` cannot take (f32x2, u32)");
    assert_eq!(refusal(builder.op("construct", &[])), "`construct` cannot take ()");
    assert_eq!(refusal(builder.op("construct", &[n, m])), "`construct` cannot take (u32, i32)");
    assert_eq!(refusal(builder.op("load", &[x])), "`load` is not an op on numbers that SPIR-V has");
    assert_eq!(refusal(builder.op("utof", &[n])), "`utof` needs the type of its result: use `convert`");
    assert_eq!(refusal(builder.convert("utof", x, Type::F32)), "`utof` cannot take (f32x2)");
    assert_eq!(refusal(builder.op("fneg", &[foreign])), "the value belongs to another function");
    assert_eq!(refusal(builder.extract(x, 2)), "f32x2 has no part 2");
    assert_eq!(refusal(builder.param(Type::U32.matrix(2, 2))), "there is no type u32x2x2");
    assert_eq!(refusal(builder.float(Type::F32.matrix(200, 200), 1.0)), "there is no type f32x200x200");
    assert_eq!(refusal(builder.int(Type::F32, 1)), "f32 holds no integers");
    assert_eq!(refusal(builder.branch(n, |_| Ok([]), |_| Ok([]))), "a condition must be a bool, not u32");
    let yes = builder.int(Type::BOOL, 1)?;
    assert_eq!(refusal(builder.branch(yes, |_| Ok([n]), |_| Ok([x]))), "expected (u32), found (f32x2)");
    Ok(())
}

#[test]
fn a_value_does_not_outlive_its_arm() -> Result<(), Error> {
    let (mut builder, mut leaked) = (Builder::new("f"), None);
    let condition = builder.param(Type::BOOL)?;
    let leak = |builder: &mut Builder| {
        leaked = Some(builder.op("not", &[condition])?);
        Ok([])
    };
    builder.branch(condition, leak, |_| Ok([]))?;
    assert!(matches!(builder.finish(leaked.unwrap()), Err(Error::Build { .. })));
    Ok(())
}

#[test]
fn a_pass_sees_what_it_has_replaced() -> Result<(), Error> {
    let mut module =
        Module::from_text("fn @f(%x: u32) -> i32 {\n%a = not %x\n%b = not %a\n%c: i32 = iadd %b, 0\nreturn %c\n}")?;
    let replaced = module.rewrite(|builder, Instruction { op, operands, .. }| {
        Ok(match *op {
            "not" => builder.definition(operands[0]).filter(|inner| inner.op == "not").map(|inner| inner.operands[0]),
            _ => {
                Some(operands[0]).filter(|&x| builder.definition(x).is_none() && builder.as_int(operands[1]) == Some(0))
            }
        })
    })?;
    assert_eq!(replaced, 2);
    assert_eq!(
        module.to_text(),
        "fn @f(%x: u32) -> i32 {\n    %0 = not %x\n    %1: i32 = bitcast %x\n    return %1\n}\n"
    );
    Ok(())
}

#[test]
fn a_failed_pass_changes_nothing() -> Result<(), Error> {
    let text = "fn @f(%x: u32) -> u32 {\n    %0 = not %x\n    return %0\n}\n";
    let mut module = Module::from_text(text)?;
    assert_eq!(
        refusal(module.rewrite(|builder, _| builder.float(Type::F64, 1.0).map(Some))),
        "f64 cannot replace the u32 of `not`"
    );
    assert_eq!(
        refusal(module.rewrite(|builder, _| builder.param(Type::U32).map(Some))),
        "a pass cannot add parameters"
    );
    assert_eq!(module.to_text(), text);
    Ok(())
}

#[test]
fn a_pass_may_branch_anywhere() {
    let config = Config { cases: 60, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&RandomModules::new(), |mut module| {
        module.rewrite(|builder, Instruction { op, operands, .. }| {
            if !matches!(*op, "iadd" | "ult") {
                return Ok(None);
            }
            let (yes, again) = (builder.int(Type::BOOL, 1)?, |builder: &mut Builder| Ok([builder.op(op, operands)?]));
            builder.branch(yes, again, again).map(|[value]| Some(value))
        })?;
        Ok(())
    });
    outcome.unwrap();
}

const SHADER: &str = r#"var @count: *Private f32 = 0.0
entry GLCompute @main LocalSize(1, 1, 1) DenormFlushToZero(32)
fn @"bump(f1;"(%x: f32) -> f32 {
    %tiny = fmul 1e-30, 1e-10
    store @count, %tiny
    return %x
}
fn @main() {
    %y = call @"bump(f1;"(1.0)
    return
}"#;

#[test]
fn a_function_taken_from_a_module_keeps_its_modes_and_effects() -> Result<(), Error> {
    let mut function = Module::from_text(SHADER)?.function("bump")?;
    Optimizer::new(Options::default().level(Level::O1))?.optimize(&mut function)?;
    let text = Module::from_spirv(&function.to_spirv()?)?.to_text();
    assert!(text.contains("= fmul ") && text.contains("store @count") && !text.contains("@main"), "{text}");
    Ok(())
}

#[test]
fn an_unknown_name_lists_the_functions() -> Result<(), Error> {
    let module = Module::from_text(SHADER)?;
    assert_eq!(refusal(module.function("shade")), "no function is named `shade`; there are `bump(f1;` `main`");
    assert_eq!(module.function("main")?.to_text(), module.to_text());
    Ok(())
}
