//! Keeps the manual's list of ops equal to the op table.

use super::parse::MIRRORED;
use crate::ir::across::{self, Meaning};
use crate::ir::{Domain, Op, Signature, Spelling};

const MARK: &str = "<!-- `BLESS=1 cargo test --lib reference` writes from here. -->\n";

fn kind(domain: Domain) -> &'static str {
    match domain {
        Domain::Bool => "bool",
        Domain::Int => "int",
        Domain::Bits => "int or bool",
        Domain::Float => "float",
    }
}

fn types(signature: Signature) -> String {
    use Signature::*;
    let times = |count: u8, what: &str| if count == 1 { what.to_owned() } else { format!("{count} × {what}") };
    match signature {
        Same(domain, count) => times(count, kind(domain)),
        Geometric(count) => times(count, "float"),
        Shift => "int, int of any width".into(),
        Scale => "float, int of any width".into(),
        BitField(count) => format!("{}, 2 × scalar int", times(count, "int")),
        Compare(domain) => format!("2 × {} → bool", kind(domain)),
        Test => "float → bool".into(),
        Choose => "bool, 2 × any".into(),
        Widen => "int → wider int".into(),
        Narrow => "int → narrower int".into(),
        Convert(from, to) => format!("{} → {}", kind(from), kind(to)),
        Reinterpret => "int or float → any of that size".into(),
        Reduce(domain, count) => format!("{} vector → scalar", times(count, kind(domain))),
        Measure(count) => format!("{} → scalar", times(count, "float")),
        CrossProduct => "2 × vector of 3 floats".into(),
        Refraction => "2 × float, scalar".into(),
        MatrixVector => "matrix, vector → vector".into(),
        VectorMatrix => "vector, matrix".into(),
        MatrixMatrix => "2 × matrix".into(),
        MatrixScalar => "matrix, scalar".into(),
        OuterProduct => "2 × vector → matrix".into(),
        Transposed => "matrix".into(),
        Square => "square matrix → scalar".into(),
        Broadcast => "scalar → vector".into(),
        Compose => "2 to 4 parts → composite".into(),
        Project => "composite, lane → part".into(),
        Replace => "composite, part, lane".into(),
        Index => "vector, int → scalar".into(),
        Update => "vector, scalar, int".into(),
        Fixed(count, operand, result) => format!("{} → {result}", times(count, &operand.to_string())),
        Shared | Scalars | Structural => unreachable!("no op with a name in rules has this signature"),
    }
}

fn tables() -> String {
    let mut text = String::from("\n## Portable ops\n\n| Op | Operands | SPIR-V | Notes |\n|---|---|---|---|\n");
    let notes = |op: Op| {
        let commutes = if op.is_commutative() { " Commutes." } else { "" };
        (op.about().replace("`imm`", "`lane`").replace('|', "\\|") + commutes).trim().to_owned()
    };
    for op in Op::numeric().filter(|op| !op.is_machine()) {
        let spelling = match op.spelling() {
            Spelling::Core(opcode) | Spelling::Logic(opcode, _) => format!("`Op{opcode:?}`"),
            Spelling::Glsl(number) => format!("`{number:?}`"),
            _ => String::new(),
        };
        text += &format!("| `{op}` | {} | {spelling} | {} |\n", types(op.signature()), notes(op));
    }
    for (name, op) in MIRRORED {
        text +=
            &format!("| `{name}` | {} | | `{op}` with its operands swapped. Only in rules. |\n", types(op.signature()));
    }
    text += "\n## Ops that involve other invocations\n\n| Op | Operands | SPIR-V |\n|---|---|---|\n";
    for row in across::TABLE {
        let id = if row.arity() == 2 { ", i32" } else { "" };
        let spelling = match row.meaning {
            Meaning::Sample => "The coordinate of any `OpImageSample…`".into(),
            Meaning::CubeSample => "The same for a cube, without explicit gradients".into(),
            _ => format!("`Op{:?}`", row.opcode),
        };
        text += &format!("| `{}` | {}{id} | {spelling} |\n", row.name, row.domain.map_or("any", kind));
    }
    text += "\n## Machine ops\n\n| Op | Operands | Meaning |\n|---|---|---|\n";
    for op in Op::numeric().filter(|op| op.is_machine()) {
        text += &format!("| `{op}` | {} | {} |\n", types(op.signature()), notes(op));
    }
    text
}

#[test]
fn the_manual_lists_every_op() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/ops.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (head, listed) = page.split_once(MARK).unwrap();
    if std::env::var_os("BLESS").is_some_and(|value| value == "1") {
        std::fs::write(path, [head, MARK, &tables()].concat()).unwrap();
    } else {
        assert!(listed == tables(), "docs/ops.md is out of date: run `BLESS=1 cargo test --lib reference`");
    }
}
