//! The instructions whose results depend on which invocations run them together: barriers, derivatives,
//! implicit-LOD sampling and subgroup operations.

use super::atomics::combine;
use super::code::RawStep;
use super::machine::{Machine, SUBGROUP_SIZE};
use super::raw::Operands;
use super::{Cell, Cells, Crew, Fault};
use crate::ir::{Op, Scalar, spv};

/// Who must run `opcode` together, if anyone must.
pub fn crew(opcode: spv::Op) -> Option<Crew> {
    use spv::Op::*;
    match opcode {
        ControlBarrier => Some(Crew::Workgroup),
        CooperativeMatrixMulAddKHR => Some(Crew::Subgroup),
        ImageSampleImplicitLod | ImageSampleDrefImplicitLod | ImageQueryLod => Some(Crew::Quad),
        ImageSampleProjImplicitLod | ImageSampleProjDrefImplicitLod => Some(Crew::Quad),
        _ if is_derivative(opcode) => Some(Crew::Quad),
        _ if (GroupNonUniformElect as u32..=GroupNonUniformQuadSwap as u32).contains(&(opcode as u32)) => {
            Some(Crew::Subgroup)
        }
        _ => None,
    }
}

pub fn is_derivative(opcode: spv::Op) -> bool {
    (spv::Op::DPdx as u32..=spv::Op::FwidthCoarse as u32).contains(&(opcode as u32))
}

/// The op that a subgroup reduction applies, and its identity.
fn reduction(opcode: spv::Op, scalar: Scalar) -> Option<(Op, u64)> {
    use spv::Op::*;
    let (op, identity) = match opcode {
        GroupNonUniformIAdd => (Op::IAdd, 0),
        GroupNonUniformIMul => (Op::IMul, 1),
        GroupNonUniformSMin => (Op::SMin, scalar.sign_bit() - 1),
        GroupNonUniformUMin => (Op::UMin, scalar.mask()),
        GroupNonUniformSMax => (Op::SMax, scalar.sign_bit()),
        GroupNonUniformUMax => (Op::UMax, 0),
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd | GroupNonUniformAll => (Op::And, scalar.mask()),
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr | GroupNonUniformAny => (Op::Or, 0),
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => (Op::Xor, 0),
        GroupNonUniformFAdd => (Op::FAdd, 0),
        GroupNonUniformFMul => (Op::FMul, scalar.encode(1.0)),
        GroupNonUniformFMin => (Op::NMin, scalar.encode(f64::INFINITY)),
        GroupNonUniformFMax => (Op::NMax, scalar.encode(f64::NEG_INFINITY)),
        _ => return None,
    };
    (scalar.is_float() == matches!(op, Op::FAdd | Op::FMul | Op::NMin | Op::NMax)).then_some((op, identity))
}

impl Machine<'_, '_> {
    /// Runs `step` for the invocations in `tangle`, which is sorted.
    pub fn tangled(&mut self, step: &RawStep, tangle: &[usize]) -> Result<(), Fault> {
        let opcode = step.raw.opcode;
        if opcode == spv::Op::ControlBarrier {
            return self.barrier(step, tangle);
        }
        let size = if crew(opcode) == Some(Crew::Quad) { 4 } else { SUBGROUP_SIZE };
        for group in tangle.chunk_by(|a, b| a / size == b / size) {
            for &invocation in group {
                self.switch_to(invocation);
                let result = match size {
                    _ if opcode == spv::Op::CooperativeMatrixMulAddKHR => self.multiply_add(step, group)?,
                    SUBGROUP_SIZE => self.subgroup(step, group)?,
                    _ if is_derivative(opcode) => self.derivative(step, group)?,
                    _ => self.sample(step, group.len() == 4)?,
                };
                self.set_value(step.out, result);
            }
            self.spend((group.len() * group.len() / 2) as u64)?;
        }
        Ok(())
    }

    /// Invocations that have ended are not waited for, as on real GPUs.
    fn barrier(&mut self, step: &RawStep, tangle: &[usize]) -> Result<(), Fault> {
        self.switch_to(tangle[0]);
        if self.scalar_arg(step, 0)?.bits == spv::Scope::Subgroup as u64 {
            tangle.iter().for_each(|&invocation| self.races.subgroup_barrier(self.first_number + invocation));
        } else if tangle.len() == self.alive() {
            self.races.workgroup_barrier();
        } else {
            return Err(Fault {
                sources: u32::MAX,
                ..Fault::undefined("a barrier that only some invocations reach", Cell::UNDEFINED)
            });
        }
        Ok(())
    }

    /// The change in operand `index` along an axis of a whole quad: 1 for x, 2 for y.
    fn slope(&self, step: &RawStep, index: usize, axis: usize, coarse: bool) -> Result<Operands, Fault> {
        let arg = step.arg(index)?;
        let scalar = self.program.layouts.scalar(arg.ty);
        let from = self.current & if coarse { !3 } else { !axis };
        let pairs = self.value_in(from | axis, arg).into_iter().zip(self.value_in(from, arg));
        Ok(pairs
            .filter(|_| scalar.is_float())
            .map(|(to, from)| (scalar, combine(Op::FSub, scalar, to, from)))
            .collect())
    }

    fn derivative(&mut self, step: &RawStep, quad: &[usize]) -> Result<Cells, Fault> {
        use spv::Op::*;
        if quad.len() < 4 {
            return Ok(Cells::new());
        }
        let coarse = matches!(step.raw.opcode, DPdxCoarse | DPdyCoarse | FwidthCoarse);
        let slopes = self.slope(step, 0, 1, coarse)?.into_iter().zip(self.slope(step, 0, 2, coarse)?);
        let lane = |((scalar, x), (_, y)): ((Scalar, Cell), (Scalar, Cell))| match step.raw.opcode {
            DPdx | DPdxFine | DPdxCoarse => x,
            DPdy | DPdyFine | DPdyCoarse => y,
            _ => combine(Op::FAdd, scalar, combine(Op::FAbs, scalar, x, x), combine(Op::FAbs, scalar, y, y)),
        };
        let (scalar, freedoms) = (self.program.layouts.scalar(step.out.ty), self.granted(step.freedoms));
        let with_either_zero = |cell: Cell| Cell { bits: self.disturb(scalar, cell.bits, freedoms, false), ..cell };
        Ok(slopes.map(lane).map(with_either_zero).collect())
    }

    fn subgroup(&mut self, step: &RawStep, group: &[usize]) -> Result<Cells, Fault> {
        use spv::Op::*;
        let (opcode, id) = (step.raw.opcode, (self.current % SUBGROUP_SIZE) as u64);
        let one = |cell| Ok(Cells::from_elem(cell, 1));
        if opcode == GroupNonUniformElect {
            return one(Cell::new((self.current == group[0]).into()));
        }
        let (arg, own) = (step.arg(1)?, self.scalar_arg(step, 1)?);
        let scalar = self.program.layouts.scalar(arg.ty);
        let other = if step.args.len() > 2 { self.scalar_arg(step, 2)? } else { Cell::new(0) };
        let operation = step.raw.literal(1).and_then(spv::GroupOperation::from_u32);
        let takes = |from: u64| match operation {
            Some(spv::GroupOperation::InclusiveScan) => from <= id,
            Some(spv::GroupOperation::ExclusiveScan) => from < id,
            Some(spv::GroupOperation::ClusteredReduce) => from / other.bits.max(1) == id / other.bits.max(1),
            _ => true,
        };
        let id_of = |invocation: usize| (invocation % SUBGROUP_SIZE) as u64;
        let lane_in = |invocation: usize, lane: u32| self.cells[arg.slot.plus(lane).index(self.base_of(invocation))];
        let lanes = 0..self.program.layouts[arg.ty].cells;
        if let Some((op, identity)) = reduction(opcode, scalar) {
            let reduce = |lane| {
                let cells = group.iter().filter(|&&from| takes(id_of(from))).map(|&from| lane_in(from, lane));
                cells.reduce(|total, cell| combine(op, scalar, total, cell)).unwrap_or(Cell::new(identity))
            };
            return Ok(lanes.map(reduce).collect());
        }
        let of_ballot =
            |bits: Option<u32>| one(bits.map_or(Cell::UNDEFINED, |bits| Cell::from_all(bits.into(), [&own, &other])));
        let from = match opcode {
            GroupNonUniformAllEqual => {
                let op = if scalar.is_float() { Op::FEq } else { Op::IEq };
                let pairs = lanes.flat_map(|lane| group.iter().map(move |&from| (from, lane)));
                let equal = pairs.map(|(from, lane)| combine(op, scalar, lane_in(from, lane), lane_in(group[0], lane)));
                return one(equal.fold(Cell::new(1), |all, cell| combine(Op::And, Scalar::BOOL, all, cell)));
            }
            GroupNonUniformBallot => {
                let vote = |all: Cell, &from: &usize| {
                    let own = self.value_in(from, arg).first().copied().unwrap_or(Cell::UNDEFINED);
                    Cell { bits: all.bits | (own.bits & 1) << id_of(from), ..all }.after(own)
                };
                return Ok([group.iter().fold(Cell::new(0), vote), Cell::new(0), Cell::new(0), Cell::new(0)].into());
            }
            GroupNonUniformInverseBallot => return of_ballot(Some((own.bits >> id) as u32 & 1)),
            GroupNonUniformBallotBitExtract => {
                return of_ballot((other.bits < 32).then(|| (own.bits >> other.bits) as u32 & 1));
            }
            GroupNonUniformBallotBitCount => {
                return of_ballot(Some((0..32).filter(|&bit| takes(bit) && own.bits >> bit & 1 != 0).count() as u32));
            }
            GroupNonUniformBallotFindLSB => return of_ballot((own.bits != 0).then(|| own.bits.trailing_zeros())),
            GroupNonUniformBallotFindMSB => return of_ballot(own.bits.checked_ilog2()),
            GroupNonUniformBroadcastFirst => id_of(group[0]),
            GroupNonUniformBroadcast | GroupNonUniformShuffle => other.bits,
            GroupNonUniformShuffleXor => id ^ other.bits,
            GroupNonUniformShuffleUp => id.wrapping_sub(other.bits),
            GroupNonUniformShuffleDown => id.wrapping_add(other.bits),
            GroupNonUniformQuadBroadcast if other.bits < 4 => id & !3 | other.bits,
            GroupNonUniformQuadSwap if other.bits < 3 => id ^ (other.bits + 1),
            _ => u64::MAX,
        };
        let from = group.iter().find(|&&invocation| id_of(invocation) == from);
        Ok(from
            .map_or_else(Cells::new, |&from| self.value_in(from, arg).iter().map(|cell| cell.after(other)).collect()))
    }
}
