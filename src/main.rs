//! The `eggshade` command.
fn main() {}
