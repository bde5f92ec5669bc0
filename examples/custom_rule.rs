//! Adds a rule of one's own to the built-in ones, and sees from the report that it was used.

use eggshade::{Error, Module, Optimizer, Options};

/// `:needs` keeps it away from `precise` code, and from `FloatMode::Strict`.
const RULES: &str = "
(rule cosh-plus-sinh (fadd (cosh ?x) (sinh ?x)) => (exp ?x) :needs (approx nnan ninf))
";

const FUNCTION: &str = "
fn @growth(%x: f32x2) -> f32x2 {
    %odd = sinh %x
    %even = cosh %x
    %sum = fadd %odd, %even
    return %sum
}";

fn main() -> Result<(), Error> {
    let optimizer = Optimizer::new(Options::default().rules("hyperbolic.rules", RULES))?;
    let mut function = Module::from_text(FUNCTION)?;
    let report = optimizer.optimize(&mut function)?;
    println!("{}\ncost {} -> {}, by {:?}", function.to_text(), report.cost_before, report.cost_after, report.rules);
    assert!(report.rules.contains_key("cosh-plus-sinh"));
    Ok(())
}
