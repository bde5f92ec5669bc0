//! What extraction knows of a GPU: a price for each op, and what comes free with it.

use crate::ir::{Flags, Op, Scalar, Shape};
use bitflags::bitflags;

/// The price of one simple scalar instruction.
pub const UNIT: u32 = 64;

bitflags! {
    /// One-operand ops that an instruction can apply to a source at no cost.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Absorbs: u8 {
        const FNEG = 1;
        const FABS = 1 << 1;
        const INEG = 1 << 2;
        const IABS = 1 << 3;
        const NOT = 1 << 4;
    }
}

impl Absorbs {
    /// The member that stands for `op`, or none.
    pub fn of(op: Op) -> Absorbs {
        match op {
            Op::FNeg => Absorbs::FNEG,
            Op::FAbs => Absorbs::FABS,
            Op::INeg => Absorbs::INEG,
            Op::IAbs => Absorbs::IABS,
            Op::Not => Absorbs::NOT,
            _ => Absorbs::empty(),
        }
    }
}

/// The costs of one op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OpCosts {
    /// The price of one lane, by [`Costs::width`]. `None` where the GPU lacks the op.
    pub prices: [Option<u32>; 4],
    /// What each source takes for free.
    pub absorbs: [Absorbs; 4],
    /// Whether clamping the result to [0, 1] is free.
    pub saturates: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Costs {
    /// Indexed by op.
    pub ops: Vec<OpCosts>,
    /// Whether a driver comes next. It fuses a product with the sum that it feeds, and expands the ops on whole
    /// vectors and matrices, so those are priced as their expansions.
    pub before_driver: bool,
    /// Whether that driver fuses integers too.
    pub fuses_integers: bool,
    /// What is paid, out of [`UNIT`], for work that is the same in every invocation.
    pub uniform_share: u32,
    /// The price of using a scalar constant other than 0 or 1, paid once for each function.
    pub constant: u32,
    /// The price of making a chain of instructions one longer.
    pub delay: u32,
    /// What `:target (has …)` asks about.
    pub features: Vec<String>,
}

impl Costs {
    /// A middle course between today's GPUs, for code that a driver compiles next.
    pub fn generic() -> Costs {
        let row = |&op: &Op| {
            let price = generic_price(op);
            let wide = if matches!(op, Op::IMul) || op.is_division() { 4 } else { 2 };
            OpCosts {
                prices: [Some(price), Some(price), Some(price), Some(price * wide)],
                absorbs: Default::default(),
                saturates: !op.is_move() && op != Op::Select,
            }
        };
        Costs {
            ops: Op::ALL.iter().map(row).collect(),
            before_driver: true,
            fuses_integers: false,
            uniform_share: UNIT * 3 / 4,
            constant: UNIT / 8,
            delay: 0,
            features: Vec::new(),
        }
    }

    /// The index into [`OpCosts::prices`]: booleans and bytes, then 16, 32 and 64 bits.
    pub fn width(scalar: Scalar) -> usize {
        (scalar.bits.max(8).ilog2() - 3) as usize
    }

    pub fn op(&self, op: Op) -> &OpCosts {
        &self.ops[op as usize]
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|known| known == feature)
    }

    /// The op of the product that a driver fuses into `sum`. A `distance` begins with a difference.
    pub fn fused_into(&self, sum: Op, flags: Flags) -> Option<Op> {
        match sum {
            Op::FAdd | Op::FSub | Op::Distance if self.before_driver && !flags.precise => Some(Op::FMul),
            Op::IAdd if self.fuses_integers => Some(Op::IMul),
            _ => None,
        }
    }

    /// The price of a whole instruction whose first operand is `operand`. It goes by the wider of the two types.
    pub fn price(&self, op: Op, operand: Shape, result: Shape) -> Option<u32> {
        let width = Costs::width(operand.scalar).max(Costs::width(result.scalar));
        let each = |op: Op| self.op(op).prices[width];
        let (inputs, outputs) = (operand.lanes() as u32, result.lanes() as u32);
        if op.is_move() {
            return Some(0);
        }
        if op.signature().is_lanewise() || !self.before_driver {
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
            Op::ExtractDyn | Op::InsertDyn => 2 * inputs * UNIT,
            _ => each(op)? * outputs,
        })
    }
}

/// The instructions that Mesa's compilers spend on one 32-bit lane, with a little more for slow ones.
fn generic_price(op: Op) -> u32 {
    use Op::*;
    let eighths = match op {
        FNeg | FAbs => 0,
        Not | INeg | Trunc => 6,
        IMul | Sqrt | Rsqrt | Exp2 | Log2 => 12,
        IAbs | FClamp | NClamp | UClamp | SClamp | Step | Mix | ISign | UBfe | SBfe => 14,
        FDiv | Exp | Log | Sin | Cos | FSign | FindUMsb | FindSMsb | Bfi => 20,
        Pow => 32,
        FMod | FRem => 36,
        Tan | Sinh | Cosh => 52,
        SmoothStep => 60,
        Tanh | Asinh | Acosh | Atanh => 72,
        Asin | Acos | Atan => 120,
        UDiv | UMod => 128,
        SDiv | SRem | SMod => 176,
        Atan2 => 200,
        _ => 8,
    };
    eighths * UNIT / 8
}
