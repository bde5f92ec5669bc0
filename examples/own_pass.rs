//! Writes a pass, and tests it with proptest on random shaders.

use eggshade::build::{Builder, Instruction, Value};
use eggshade::proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use eggshade::{Checker, Error, Module, RandomModules, Verdict};

/// Turns `division` by a power of two into `shift`.
fn divide_by_shifting(module: &mut Module, division: &str, shift: &str) -> Result<usize, Error> {
    module.rewrite(|builder: &mut Builder, instruction: &Instruction| -> Result<Option<Value>, Error> {
        let &[dividend, divisor] = &instruction.operands[..] else { return Ok(None) };
        match builder.as_int(divisor) {
            Some(divisor) if instruction.op == division && divisor.is_power_of_two() => {
                let amount = builder.int(instruction.ty, divisor.ilog2().into())?;
                builder.op(shift, &[dividend, amount]).map(Some)
            }
            _ => Ok(None),
        }
    })
}

fn test(division: &str, shift: &str, cases: u32) -> Result<(), Box<TestError<Module>>> {
    let config = Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&RandomModules::new(), |before| {
        let mut after = before.clone();
        if divide_by_shifting(&mut after, division, shift)? == 0 {
            return Ok(());
        }
        match Checker::new().cases(16).check(&before, &after).verdict {
            Verdict::Different(counterexample) => Err(TestCaseError::fail(counterexample.to_string())),
            _ => Ok(()),
        }
    });
    outcome.map_err(Box::new)
}

fn main() {
    test("udiv", "ushr", 300).expect("this one is right");
    // A signed division rounds toward zero, and a shift rounds down.
    let failure = test("sdiv", "sshr", 10_000).expect_err("this one is wrong");
    println!("{failure}");
}
