//! A small compiler with its own IR hands functions to eggshade, takes them back optimized, and tests that they still
//! compute the same.

mod export;
mod import;
mod language;

use eggshade::proptest::prelude::*;
use eggshade::proptest::test_runner::{Config, RngSeed, TestRunner};
use eggshade::proptest::{collection, sample};
use eggshade::{Error, Op, Optimizer, Options};
use language::Expression::{self, Load, Number, Read};
use language::Operator::{self, *};
use language::{BUFFER_WORDS, Function, Statement, binary};

/// The operators that eggshade has too.
const OPS: [(Operator, Op); 12] = [
    (Add, Op::IAdd),
    (Subtract, Op::ISub),
    (Multiply, Op::IMul),
    (And, Op::And),
    (Or, Op::Or),
    (Xor, Op::Xor),
    (ShiftLeft, Op::Shl),
    (ShiftRight, Op::UShr),
    (Min, Op::UMin),
    (Max, Op::UMax),
    (Less, Op::ULt),
    (Equal, Op::IEq),
];

/// The variables of the random functions: two parameters, a total and a loop counter.
const TOTAL: usize = 2;
const COUNTER: usize = 3;

fn optimize(optimizer: &Optimizer, function: &Function) -> Result<Function, Error> {
    let mut module = export::export(function)?;
    optimizer.optimize(&mut module)?;
    Ok(import::import(&module.view().functions[0]))
}

fn in_bounds(index: Expression) -> Expression {
    binary(And, index, Number(BUFFER_WORDS as u32 - 1))
}

fn expression() -> impl Strategy<Value = Expression> {
    let leaf = prop_oneof![sample::select(vec![0, 1, 2, 8, u32::MAX]).prop_map(Number), (0..=COUNTER).prop_map(Read)];
    let operators: Vec<Operator> = OPS.iter().map(|&(operator, _)| operator).chain([Crc]).collect();
    leaf.prop_recursive(3, 12, 2, move |inner| {
        let operator = sample::select(operators.clone());
        prop_oneof![
            1 => inner.clone().prop_map(|index| Load(Box::new(in_bounds(index)))),
            4 => (operator, inner.clone(), inner).prop_map(|(operator, a, b)| binary(operator, a, b)),
        ]
    })
}

/// A loop of at most 7 trips around a branch, whose arms change the total and the buffer, or leave early.
fn function() -> impl Strategy<Value = Function> {
    let arm = || {
        let statement = prop_oneof![
            4 => expression().prop_map(|term| Statement::Assign(TOTAL, binary(Add, Read(TOTAL), term))),
            3 => (expression(), expression()).prop_map(|(index, value)| Statement::Store(in_bounds(index), value)),
            1 => sample::select(vec![Statement::Break, Statement::Continue, Statement::Return(Read(COUNTER))]),
        ];
        collection::vec(statement, 0..4)
    };
    (expression(), arm(), arm()).prop_map(|(condition, yes, no)| {
        let body = vec![
            Statement::If(binary(Less, Read(COUNTER), in_bounds(Read(0))), vec![], vec![Statement::Break]),
            Statement::Assign(COUNTER, binary(Add, Read(COUNTER), Number(1))),
            Statement::If(condition, yes, no),
        ];
        Function { variables: COUNTER + 1, body: vec![Statement::Loop(body), Statement::Return(Read(TOTAL))] }
    })
}

fn main() -> Result<(), Error> {
    let optimizer = Optimizer::new(Options::default())?;

    let wasteful = binary(Subtract, binary(Add, Read(0), Read(1)), Read(1));
    let optimized = optimize(&optimizer, &Function { variables: 2, body: vec![Statement::Return(wasteful)] })?;
    assert!(matches!(optimized.body[..], [Statement::Return(Read(0))]));

    let config = Config { cases: 200, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let inputs = collection::vec(any::<([u32; 2], [u32; BUFFER_WORDS])>(), 8);
    let outcome = TestRunner::new(config).run(&(function(), inputs), |(before, inputs)| {
        let after = optimize(&optimizer, &before)?;
        for (arguments, buffer) in inputs {
            let (mut expected, mut found) = (buffer, buffer);
            prop_assert_eq!(after.run(arguments, &mut found), before.run(arguments, &mut expected));
            prop_assert_eq!(found, expected);
        }
        Ok(())
    });
    outcome.expect("a function computes the same after its round trip");
    println!("200 functions compute the same after their round trip");
    Ok(())
}
