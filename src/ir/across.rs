//! The instructions that involve other invocations, as rules name them: derivatives, subgroup operations and samples.

use super::signature::Domain::{self, Bool, Float, Int};
use super::{Op, spv};
use Meaning::*;

pub struct Row {
    pub name: &'static str,
    /// The scalars that it works on. `None` is any.
    pub domain: Option<Domain>,
    pub meaning: Meaning,
    /// A sample has many.
    pub opcode: spv::Op,
    /// What a module needs to have it.
    pub capability: spv::Capability,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// The difference along these axes of a quad, x and y. With both, it is the sum of their magnitudes.
    Derivative([bool; 2], Detail),
    /// The value in the first active invocation.
    First,
    /// The value in the invocation that the second operand chooses.
    Chosen,
    /// The values of all active invocations, combined by this op.
    Reduction(Op),
    /// A sample of any kind, at the coordinate that is the operand. It counts as having the coordinate's type.
    Sample,
    /// The same on a cube, where only the direction of the coordinate matters.
    CubeSample,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Fine,
    Coarse,
    /// The driver chooses.
    Either,
}

macro_rules! rows {
    ($($name:literal $domain:expr, $meaning:expr, $opcode:ident $capability:ident;)*) => {
        pub static TABLE: &[Row] = &[$(Row {
            name: $name,
            domain: $domain,
            meaning: $meaning,
            opcode: spv::Op::$opcode,
            capability: spv::Capability::$capability,
        },)*];
    };
}

rows! {
    "dpdx" Some(Float), Derivative([true, false], Detail::Either), DPdx Shader;
    "dpdy" Some(Float), Derivative([false, true], Detail::Either), DPdy Shader;
    "fwidth" Some(Float), Derivative([true, true], Detail::Either), Fwidth Shader;
    "dpdxfine" Some(Float), Derivative([true, false], Detail::Fine), DPdxFine DerivativeControl;
    "dpdyfine" Some(Float), Derivative([false, true], Detail::Fine), DPdyFine DerivativeControl;
    "fwidthfine" Some(Float), Derivative([true, true], Detail::Fine), FwidthFine DerivativeControl;
    "dpdxcoarse" Some(Float), Derivative([true, false], Detail::Coarse), DPdxCoarse DerivativeControl;
    "dpdycoarse" Some(Float), Derivative([false, true], Detail::Coarse), DPdyCoarse DerivativeControl;
    "fwidthcoarse" Some(Float), Derivative([true, true], Detail::Coarse), FwidthCoarse DerivativeControl;
    "broadcastfirst" None, First, GroupNonUniformBroadcastFirst GroupNonUniformBallot;
    "broadcast" None, Chosen, GroupNonUniformBroadcast GroupNonUniformBallot;
    "shuffle" None, Chosen, GroupNonUniformShuffle GroupNonUniformShuffle;
    "shufflexor" None, Chosen, GroupNonUniformShuffleXor GroupNonUniformShuffle;
    "subgroupany" Some(Bool), Reduction(Op::Or), GroupNonUniformAny GroupNonUniformVote;
    "subgroupall" Some(Bool), Reduction(Op::And), GroupNonUniformAll GroupNonUniformVote;
    "subgroupiadd" Some(Int), Reduction(Op::IAdd), GroupNonUniformIAdd GroupNonUniformArithmetic;
    "subgroupumin" Some(Int), Reduction(Op::UMin), GroupNonUniformUMin GroupNonUniformArithmetic;
    "subgroupumax" Some(Int), Reduction(Op::UMax), GroupNonUniformUMax GroupNonUniformArithmetic;
    "subgroupsmin" Some(Int), Reduction(Op::SMin), GroupNonUniformSMin GroupNonUniformArithmetic;
    "subgroupsmax" Some(Int), Reduction(Op::SMax), GroupNonUniformSMax GroupNonUniformArithmetic;
    "subgroupand" Some(Int), Reduction(Op::And), GroupNonUniformBitwiseAnd GroupNonUniformArithmetic;
    "subgroupor" Some(Int), Reduction(Op::Or), GroupNonUniformBitwiseOr GroupNonUniformArithmetic;
    "sample" Some(Float), Sample, Nop Shader;
    "samplecube" Some(Float), CubeSample, Nop Shader;
}

impl Row {
    /// The entry with this name, and its index.
    pub fn named(name: &str) -> Option<(u32, &'static Row)> {
        (0..).zip(TABLE).find(|(_, row)| row.name == name)
    }

    pub fn arity(&self) -> usize {
        if self.meaning == Chosen { 2 } else { 1 }
    }

    pub fn is_sample(&self) -> bool {
        matches!(self.meaning, Sample | CubeSample)
    }

    /// Whether it works on values of this shape.
    pub fn takes(&self, shape: super::Shape) -> bool {
        let is_sized = match self.meaning {
            CubeSample => shape.rows == 3,
            _ => self.domain != Some(Bool) || shape.is_scalar(),
        };
        is_sized && self.domain.is_none_or(|domain| domain.contains(shape.scalar.kind))
    }
}
