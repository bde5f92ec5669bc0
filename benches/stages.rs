//! The time of each stage, in one process: `cargo bench`. A level's own share is its difference from the one below.

use divan::Bencher;
use eggshade::{Checker, Level, Module, Optimizer, Options, Target};
use std::fmt::Write;

/// How many statements the shaders have. Time should grow in proportion.
const SIZES: [usize; 2] = [40, 400];

fn main() {
    divan::main();
}

/// A fragment shader as a front end leaves it: a variable, a call and a branch for each statement.
fn shader(statements: usize) -> Module {
    let mut text = "
        var @input: *Input f32x4 Location(0)
        var @color: *Output f32x4 Location(0)
        entry Fragment @main (@input, @color) OriginUpperLeft
        fn @tint(%v: f32x4, %a: f32, %b: f32) -> f32x4 {
            %sa: f32x4 = splat %a
            %sb: f32x4 = splat %b
            %scaled = fmul %v, %sa
            %twice = fmul %scaled, %sb
            %r = fadd %twice, 0.25
            return %r
        }
        fn @main() {
            %sum = var f32x4
            %in = load @input
            store %sum, %in
    "
    .to_owned();
    for i in 0..statements {
        let _ = writeln!(
            text,
            "%v{i} = load %sum
             %a{i} = extract %v{i}, {lane}
             %c{i} = flt %a{i}, {i}.5
             branch %c{i}, then{i}, next{i} merge next{i}
             then{i}:
             %t{i} = call @tint(%v{i}, %a{i}, 0.{i}5)
             %n{i} = normalize %t{i}
             store %sum, %n{i}
             jump next{i}
             next{i}:",
            lane = i % 4
        );
    }
    Module::from_text(&(text + "%out = load %sum\nstore @color, %out\nreturn\n}")).expect("the shader is well formed")
}

fn optimizer(options: Options) -> Optimizer {
    Optimizer::new(options).expect("the options are valid")
}

fn at_level(bencher: Bencher, statements: usize, level: Level) {
    let (module, optimizer) = (shader(statements), optimizer(Options::default().level(level)));
    bencher.with_inputs(|| module.clone()).bench_refs(|module| optimizer.optimize(module));
}

#[divan::bench]
fn start() -> Optimizer {
    optimizer(Options::default())
}

#[divan::bench(args = SIZES)]
fn read(bencher: Bencher, statements: usize) {
    let words = shader(statements).to_spirv().expect("it can be written");
    bencher.bench(|| Module::from_spirv(&words));
}

#[divan::bench(args = SIZES)]
fn flow(bencher: Bencher, statements: usize) {
    at_level(bencher, statements, Level::O1);
}

#[divan::bench(args = SIZES)]
fn flow_and_egraph(bencher: Bencher, statements: usize) {
    at_level(bencher, statements, Level::O2);
}

#[divan::bench(args = SIZES)]
fn write(bencher: Bencher, statements: usize) {
    let module = shader(statements);
    bencher.bench(|| module.to_spirv());
}

#[divan::bench(args = SIZES, sample_count = 10)]
fn listing(bencher: Bencher, statements: usize) {
    let target = Target::named("rdna2").expect("it is built in");
    let (module, optimizer) = (shader(statements), optimizer(Options::default().target(target)));
    bencher.bench(|| optimizer.compile(&module));
}

#[divan::bench(args = SIZES, sample_count = 10)]
fn check(bencher: Bencher, statements: usize) {
    let module = shader(statements);
    bencher.bench(|| Checker::new().check(&module, &module));
}
