//! The price of one instruction, in parts of a [`UNIT`].

use super::Costs;
use crate::ir::{Datum, Decls, Function, InstData, Kind, Op, Shape};
use crate::target::UNIT;

/// The price of an op that the GPU lacks: any way round it is cheaper.
pub const LACKING: u64 = 1 << 24;

impl Costs {
    /// The price of an instruction of `function`, before any fusion.
    pub fn instruction(&self, decls: &Decls, function: &Function, data: &InstData) -> u32 {
        let operand = data.args.first().and_then(|&arg| decls.shape(function.type_of(decls, arg)));
        match (data.op, operand.zip(decls.shape(data.ty))) {
            (op, Some(shapes)) if op.is_numeric() => {
                let is_read = data.args.iter().any(|arg| arg.global().is_some()) && depends_on_constants(op);
                let constants: [_; 3] = std::array::from_fn(|at| decls.datum(*data.args.get(at).filter(|_| is_read)?));
                let args = constants.each_ref().map(Option::as_ref);
                let source = data.args[0].inst().map(|inst| function.insts[inst].op);
                let saturates = || source.is_some_and(|op| op.is_numeric() && self.op(op).saturates);
                self.price(op, shapes, &args, saturates).unwrap_or(UNIT * shapes.1.lanes() as u32)
            }
            (Op::Var | Op::Access, _) => 0,
            (op, _) if op.is_move() => 0,
            (Op::Load | Op::Store | Op::Raw, _) => self.target.overheads.access.0,
            _ => UNIT,
        }
    }

    /// The price of an op, given the shapes of its first operand and its result, or `None` if the GPU lacks it.
    /// `args` has the operands that are constants. `saturates` tells whether the first operand comes from an
    /// instruction that can clamp its own result.
    pub fn price(
        &self,
        op: Op,
        (operand, result): (Shape, Shape),
        args: &[Option<&Datum>],
        saturates: impl Fn() -> bool,
    ) -> Option<u32> {
        let is = |at: usize, value: f64| args[at].is_some_and(|datum| datum.floats().all(|lane| lane == value));
        let lanes = result.lanes() as u32;
        let listed = self.listed_price(op, operand, result)?;
        let as_many = |times: u32, op| Some(times * self.listed_price(op, operand, result)?);
        let is_power_of_two = |datum: &Datum| datum.lanes.iter().all(|lane| lane.is_power_of_two());
        match (op, args.get(1).copied().flatten()) {
            (Op::FSat, _) if saturates() => Some(0),
            _ if !self.reduces_strength || !depends_on_constants(op) => Some(listed),
            (Op::FClamp | Op::NClamp, _) if is(1, 0.0) && is(2, 1.0) => {
                Some(lanes * if saturates() { UNIT / 8 } else { UNIT })
            }
            // A driver drops the terms that a constant 0 takes out.
            (Op::FMul | Op::Dot | Op::MatVec | Op::VecMat, _) if args.iter().any(Option::is_some) => {
                let by = args.iter().flatten().next()?;
                Some(listed * by.floats().filter(|&lane| lane != 0.0).count().max(1) as u32 / by.lanes.len() as u32)
            }
            (Op::Mix, Some(_)) if args[0].is_some() => Some(as_many(1, Op::FMul)? + lanes * UNIT / 8),
            (Op::FDiv, Some(_)) => as_many(1, Op::FMul),
            (Op::FMod, Some(_)) => as_many(3, Op::FMul),
            (Op::FDiv, None) if is(0, 1.0) => Some(listed.saturating_sub(as_many(1, Op::FMul)?)),
            (Op::UDiv | Op::UMod, Some(by)) if is_power_of_two(by) => Some(as_many(1, Op::And)? + 2),
            (Op::SDiv | Op::SRem | Op::SMod, Some(by)) if is_power_of_two(by) => as_many(4, Op::And),
            (Op::UDiv, Some(_)) => as_many(3, Op::IMul),
            (Op::UMod | Op::SDiv | Op::SRem | Op::SMod, Some(_)) => as_many(5, Op::IMul),
            (Op::IMul, _) if args.iter().flatten().any(|&by| is_power_of_two(by)) => as_many(1, Op::Shl),
            _ => Some(listed),
        }
    }

    /// The price of an op whose operands are unknown. It goes by the wider of the first operand and the result.
    fn listed_price(&self, op: Op, operand: Shape, result: Shape) -> Option<u32> {
        let width = Costs::width(operand.scalar).max(Costs::width(result.scalar));
        let each = |op: Op| self.op(op).prices[width];
        let (inputs, outputs) = (operand.lanes() as u32, result.lanes() as u32);
        if op.is_move() {
            return Some(0);
        }
        if op.signature().is_lanewise() || !self.expands_vector_ops {
            return Some(each(op)? * outputs);
        }
        let simple = each(Op::FMul)?;
        Some(match op {
            Op::Any | Op::All => (inputs - 1) * each(Op::And)?,
            Op::Dot | Op::MatScale => inputs * simple,
            Op::Length if inputs == 1 => each(Op::FAbs)?,
            Op::Length => inputs * simple + each(Op::Sqrt)?,
            Op::Distance => 2 * inputs * simple + each(Op::Sqrt)?,
            Op::Normalize => 2 * inputs * simple + each(Op::Rsqrt)?,
            Op::Cross => 6 * simple,
            Op::Reflect | Op::FaceForward => (2 * inputs + 1) * simple,
            Op::Refract => (4 * inputs + 5) * simple + each(Op::Sqrt)?,
            Op::MatVec | Op::MatMul => u32::from(operand.columns) * outputs * simple,
            Op::VecMat => inputs * outputs * simple,
            Op::Outer => outputs * simple,
            Op::Transpose => 0,
            Op::Determinant => [2, 9, 28][usize::from(operand.rows) - 2] * simple,
            _ if op.signature().is_intrinsic() => inputs.max(outputs) * UNIT,
            Op::ExtractDyn | Op::InsertDyn => 2 * inputs * UNIT,
            _ => each(op)? * outputs,
        })
    }

    /// The price of using a constant.
    pub fn constant(&self, datum: &Datum) -> u64 {
        large_lanes(datum) * u64::from(self.target.overheads.constant.0)
    }
}

/// How many lanes of a constant are too large to be free as an operand. A splat counts as one lane.
pub(super) fn large_lanes(datum: &Datum) -> u64 {
    let scalar = datum.shape.scalar;
    let is_free = |lane: u64| match scalar.kind {
        Kind::Float => [0.0, 1.0].contains(&scalar.decode(lane).abs()),
        _ => (-16..=64).contains(&scalar.signed(lane)),
    };
    let lanes = if datum.uniform().is_some() { &datum.lanes[..1] } else { &datum.lanes[..] };
    lanes.iter().filter(|&&lane| !is_free(lane)).count() as u64
}

/// Whether [`Costs::price`] looks at the constant operands of this op.
pub(super) fn depends_on_constants(op: Op) -> bool {
    use Op::*;
    op.is_division() || matches!(op, FClamp | NClamp | FMul | Dot | MatVec | VecMat | FDiv | FMod | IMul | Mix)
}
