//! The text of a listing. `docs/targets.md` gives the syntax.

mod print;
mod read;
mod read_kernel;
#[cfg(test)]
mod tests;

use crate::ir::{Domain, Op, Scalar, Signature};
use crate::target::Space;
pub use print::{Printer, print};
pub use read::read;

/// The version of the format, which a listing states as `lir 1`.
const VERSION: &str = "1";

/// Each compare, and what it is called when its sources are reversed.
const MIRRORED: [(Op, &str); 8] = [
    (Op::FLt, "fgt"),
    (Op::FLe, "fge"),
    (Op::FULt, "fugt"),
    (Op::FULe, "fuge"),
    (Op::SLt, "sgt"),
    (Op::SLe, "sge"),
    (Op::ULt, "ugt"),
    (Op::ULe, "uge"),
];

/// Whether `text` starts as a listing does.
pub fn is_listing(text: &str) -> bool {
    text.lines().flat_map(|line| line.split(';').next().unwrap_or_default().split_whitespace()).next() == Some("lir")
}

/// What the names of a space's resources start with.
fn prefix(space: Space) -> &'static str {
    match space {
        Space::Constant => "c",
        Space::Input => "a",
        Space::Varying => "v",
        Space::System => "sv",
        Space::Output => "o",
        Space::Color => "rt",
        Space::Local => "l",
        Space::Shared => "sh",
        Space::Global => "g",
    }
}

/// The type of an instruction that states none.
fn usual_type(op: Option<Op>) -> Scalar {
    use Signature::{Compare, Convert, Same, Test};
    match op.map(Op::signature) {
        Some(Same(Domain::Float, _) | Compare(Domain::Float) | Convert(Domain::Float, _) | Test) => Scalar::F32,
        Some(Convert(Domain::Bool, _)) => Scalar::BOOL,
        _ => Scalar::I32,
    }
}

/// Whether its type leaves the width of its result open.
fn converts(op: Option<Op>) -> bool {
    op.is_some_and(|op| op.signature().needs_result() && op != Op::Declared)
}
