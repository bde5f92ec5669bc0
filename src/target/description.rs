//! Everything that is known of one GPU.

use super::data::{Class, Flow, Memory, Operands, Row, Space, Work};
use super::declared::Meaning;
use super::limits::{Predication, Promotion};
use super::lint::Warnings;
use super::tuning::{Overheads, Price, Thresholds};
use crate::ir::{Op, Scalar, Shape};
use crate::rules::RuleSet;
use crate::rules::syntax::Declaration;
use crate::support::error::Error;
use std::sync::{Arc, OnceLock};

/// The widths that an op can have a [`Row`] for. A boolean has one bit.
pub const WIDTHS: [u8; 5] = [1, 8, 16, 32, 64];

/// A target file, read and checked.
#[derive(Debug)]
pub struct Description {
    pub name: String,
    pub about: String,
    /// Names for `(has …)` in rules, beside those of the ops.
    pub features: Vec<String>,
    /// The name and text of each of its own rule files.
    pub rules: Vec<(String, String)>,
    /// Its own instructions. The index of one is the `imm` of an [`Op::Declared`].
    pub declared: Vec<Declaration>,
    /// One for each of those.
    pub meanings: Vec<Meaning>,
    /// The likely mistakes in a user's file. `None` for a built-in target.
    pub warnings: Option<Warnings>,
    /// What work on uniform values costs, as a fraction of the same work in every invocation.
    pub uniform_price: f64,
    /// How many instructions, no-ops if need be, must stand between one that computes a value and one that uses it.
    pub delay_slots: u8,
    pub operands: Operands,
    pub flow: Flow,
    pub predication: Predication,
    pub promotion: Promotion,
    pub overheads: Overheads,
    pub thresholds: Thresholds,
    /// The rules that expand what it lacks, once `Target::expand` has needed them.
    pub lowering: OnceLock<Result<Arc<RuleSet>, Error>>,
    /// Indexed by op: the price of one lane in SPIR-V output, where `rows` gives none.
    pub(super) prices: Vec<Price>,
    pub(super) rows: Vec<[Option<Row>; 5]>,
    pub(super) declared_rows: Vec<Option<Row>>,
    pub(super) memory: Vec<Memory>,
    pub(super) work: Vec<Work>,
}

impl Description {
    /// Whether the file describes the GPU's instructions, which a listing needs. `generic` does not.
    pub fn has_instructions(&self) -> bool {
        self.row(Op::Copy, 32).is_some()
    }

    /// The instruction for `op`, if the GPU has one. `bits` is the width of its data: of the operands of a compare,
    /// and of the wider side of a conversion. An op that only moves bits can use its 32-bit form for fewer.
    pub fn row(&self, op: Op, bits: u8) -> Option<&Row> {
        let row = |bits| self.rows[op as usize][width_index(bits)].as_ref();
        let fits_a_word = bits < 32 && (op == Op::Copy || op == Op::Select && bits > 1);
        row(bits).or_else(|| if fits_a_word { row(32) } else { None })
    }

    /// The data of a declared instruction, unless a later entry removed it.
    pub fn declared_row(&self, number: u32) -> Option<&Row> {
        self.declared_rows[number as usize].as_ref()
    }

    /// Whether the file lists this feature.
    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|listed| listed == feature)
    }

    pub fn memory(&self, space: Space) -> &Memory {
        &self.memory[space as usize]
    }

    pub fn work(&self, class: Class) -> &Work {
        &self.work[class as usize]
    }
}

pub(super) fn width_index(bits: u8) -> usize {
    WIDTHS.iter().position(|&width| width == bits).expect("a scalar has one of the widths")
}

/// The op that a target file or a listing means by `name`.
pub fn op_named(name: &str) -> Option<Op> {
    if name == "mov" { Some(Op::Copy) } else { Op::named(name).filter(|op| op.signature().is_lanewise()) }
}

/// The types of the sources and of the result, for each way in which an op on single lanes can be an instruction.
/// Shift amounts and bit positions have 32 bits.
pub fn op_typings(op: Op) -> Vec<(Vec<Scalar>, Scalar)> {
    let scalars = [8, 16, 32, 64].map(Scalar::int).into_iter().chain([16, 32, 64].map(Scalar::float));
    let scalars = scalars.chain([Scalar::BOOL]);
    if op == Op::Copy {
        return scalars.map(|ty| (vec![ty], ty)).collect();
    }
    let Some(arity) = op.signature().arity() else { return Vec::new() };
    let typing = |(ty, result): (Scalar, Scalar)| {
        let source = |slot, values| match slot {
            0 if op == Op::Select => Scalar::BOOL,
            _ if slot < values => ty,
            _ => Scalar::I32,
        };
        let fits = |sources: &Vec<Scalar>| {
            op.signature().admits(&sources.iter().map(|&ty| ty.into()).collect::<Vec<Shape>>(), 0, result.into())
        };
        let sources = (1..=arity).map(|values| (0..arity).map(|slot| source(slot, values)).collect()).find(fits)?;
        Some((sources, result))
    };
    let pairs = scalars.clone().flat_map(|ty| scalars.clone().map(move |result| (ty, result)));
    pairs.filter(|(ty, result)| op != Op::Select || ty == result).filter_map(typing).collect()
}

pub fn op_name(op: Op) -> &'static str {
    if op == Op::Copy { "mov" } else { op.name() }
}
