//! Builds a function by hand, optimizes it, and lowers it for a GPU.

use eggshade::build::{Builder, Type};
use eggshade::{Error, Module, Optimizer, Options, Target};

/// `clamp(ambient + light * (-cosine) * 1.0, 0.0, 1.0)`
fn shade() -> Result<Module, Error> {
    let mut builder = Builder::new("shade");
    let [ambient, light, cosine] = [builder.param(Type::F32)?, builder.param(Type::F32)?, builder.param(Type::F32)?];
    let [zero, one] = [builder.float(Type::F32, 0.0)?, builder.float(Type::F32, 1.0)?];
    let facing = builder.op("fneg", &[cosine])?;
    let lit = builder.op("fmul", &[light, facing])?;
    let tinted = builder.op("fmul", &[lit, one])?;
    let sum = builder.op("fadd", &[ambient, tinted])?;
    let clamped = builder.op("fclamp", &[sum, zero, one])?;
    builder.finish(clamped)
}

fn main() -> Result<(), Error> {
    let optimizer = Optimizer::new(Options::default().target(Target::named("nvc0")?))?;
    let mut function = shade()?;
    optimizer.optimize(&mut function)?;
    println!("{}", function.to_text());

    let kernels = optimizer.compile(&function)?.listing.kernels();
    let instructions: Vec<_> = kernels[0].blocks.iter().flat_map(|block| &block.instructions).collect();
    instructions.iter().for_each(|instruction| println!("{}", instruction.text));
    // The negation, the product, the sum and the clamp are one instruction there.
    assert_eq!(instructions.len(), 1);
    Ok(())
}
