//! What a float may be when the shader's inputs are ordinary: finite, and either 0 or of moderate size.

use crate::analysis::facts::{FloatRange, Known};
use crate::ir::{Datum, Op};
use bitflags::bitflags;

/// The greatest ordinary magnitude, and the reciprocal of the least. A product of three fits in 32 bits.
const ORDINARY: f64 = (1u64 << 40) as f64;
/// The exponential of an operand up to this size is ordinary.
const ORDINARY_EXPONENT: f64 = 27.0;
/// A power up to this one is like a product of that many factors.
const ORDINARY_POWER: f64 = 5.0;

bitflags! {
    /// An input has none of these.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Hints: u16 {
        /// It may be a NaN, or slip past a bound of 0 once a driver rearranges it. A clamp may be there to fix that.
        const RISKY = 1;
        /// It may be infinite, as after a division by zero.
        const INFINITE = 1 << 1;
        /// It comes from a very large or very small constant. The values that it meets may then be extreme as well.
        const EXTREME = 1 << 2;
        /// It comes from an exponential or a high power, so it may lie anywhere in the type's range.
        const EXPONENTIAL = 1 << 3;
        /// It is computed from a whole number, so different places in the shader may expect the same bits.
        const DISCRETE = 1 << 4;
        /// It is a vector whose last lane was a constant other than 0, before any matrices were applied.
        const POINT = 1 << 5;
        /// The same, with a last lane of 0.
        const DIRECTION = 1 << 6;
        /// It is the last matrix that is applied to the vertex position.
        const PROJECTION = 1 << 7;
        /// It comes from a function that GPUs only approximate, so its last bit is in doubt unless it is 0 or ±1.
        const APPROXIMATE = 1 << 8;
    }
}

impl Hints {
    /// Those that a value has if any of its sources does.
    pub const CARRIED: Hints = Hints::DIRECTION.union(Hints::PROJECTION).union(Hints::APPROXIMATE).complement();
    /// Those that say that a magnitude may not be ordinary.
    pub const MAGNITUDE: Hints = Hints::EXTREME.union(Hints::EXPONENTIAL);

    pub fn of_constant(datum: &Datum) -> Hints {
        let mut hints = Hints::empty();
        let is_extreme = |lane: f64| lane.is_finite() && lane != 0.0 && !is_ordinary(lane.abs());
        hints.set(Hints::INFINITE, datum.floats().any(f64::is_infinite));
        hints.set(Hints::EXTREME, datum.floats().any(is_extreme));
        hints | datum.floats().last().filter(|_| datum.shape.is_vector()).map_or(Hints::empty(), of_last_lane)
    }

    /// The hints of a value that may be either of two.
    pub fn join(self, other: Hints) -> Hints {
        (self | other) & Hints::CARRIED | self & other
    }
}

/// Whether a constant term is neither so large that it rounds other terms, nor so small that they round it away.
pub fn is_moderate(term: &Datum) -> bool {
    let sizes = if term.shape.scalar.bits == 16 { 0.03..=32.0 } else { 0.002..=4096.0 };
    term.floats().all(|lane| lane == 0.0 || sizes.contains(&lane.abs()))
}

fn is_ordinary(magnitude: f64) -> bool {
    (1.0 / ORDINARY..=ORDINARY).contains(&magnitude)
}

fn of_last_lane(lane: f64) -> Hints {
    if lane == 0.0 { Hints::DIRECTION } else { Hints::POINT }
}

/// The hints of an op's float result, which lies in `range`.
pub fn transfer(op: Op, args: &[Known], range: FloatRange) -> Hints {
    let floats = || args.iter().filter(|arg| arg.shape.scalar.is_float()).map(|arg| arg.facts.hints);
    let mut hints = (floats().collect::<Hints>() & Hints::CARRIED) - Hints::POINT;
    if is_limiter(op) && !floats().all(|hints| hints.contains(Hints::RISKY)) || matches!(op, Op::FSat | Op::Step) {
        hints -= Hints::RISKY;
    }
    if forgets_magnitude(op) {
        hints -= Hints::MAGNITUDE;
    }
    hints |= introduced(op, args) | of_vector(op, args);
    hints.set(Hints::APPROXIMATE, is_approximate(op, args));
    let size = range.magnitude();
    if size.hi.is_finite() {
        hints -= Hints::INFINITE;
    }
    if is_ordinary(size.lo) && is_ordinary(size.hi) {
        hints -= Hints::MAGNITUDE;
    }
    hints
}

fn is_limiter(op: Op) -> bool {
    matches!(op, Op::FMin | Op::FMax | Op::NMin | Op::NMax | Op::FClamp | Op::NClamp)
}

/// Whether the size of the result says little about that of the operands.
fn forgets_magnitude(op: Op) -> bool {
    use Op::*;
    matches!(op, Log | Log2 | Lg2 | Cos | CosR | CosT | Acos | Atan2 | Normalize | Step | SmoothStep | FSign | Fract)
}

fn is_approximate(op: Op, args: &[Known]) -> bool {
    use Op::*;
    let is_so = |arg: &Known| arg.facts.hints.contains(Hints::APPROXIMATE);
    let constant = |arg: &Known| Some(arg.facts.float.lo).filter(|&lo| lo == arg.facts.float.hi);
    match op {
        Sqrt | Rsqrt | Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2 | Tanh => true,
        Length | Distance | Normalize | SmoothStep | Rcp | Rsq | Lg2 | Ex2 | SinR | CosR | SinT | CosT => true,
        FDiv => is_so(&args[0]) || constant(&args[1]).is_none(),
        FAdd | FSub | FMul | FFma | Mad | MadZ | FNeg | FAbs | Dot | FSat => args.iter().any(is_so),
        _ if is_limiter(op) || matches!(op, Splat | Extract | Construct | Select) => {
            let mut floats = args.iter().filter(|arg| arg.shape.scalar.is_float());
            args.iter().any(is_so)
                && floats.all(|arg| is_so(arg) || constant(arg).is_some_and(|lane| [0.0, 1.0].contains(&lane.abs())))
        }
        _ => false,
    }
}

/// The hints that the op gives rise to by itself.
fn introduced(op: Op, args: &[Known]) -> Hints {
    use Op::*;
    let (a, b) = (args[0].facts.float, args[args.len().min(2) - 1].facts.float);
    let when = |condition: bool, hints: Hints| if condition { hints } else { Hints::empty() };
    let pole = Hints::RISKY | Hints::INFINITE;
    match op {
        FDiv => when(b.may_be_zero(), pole),
        Rcp => when(a.may_be_zero(), pole),
        Rsqrt | Log | Log2 | Rsq | Lg2 => when(a.lo <= 0.0, pole),
        Atanh => pole,
        FMod | FRem => when(b.may_be_zero(), Hints::RISKY),
        FSub => when(cancels(a.lo, b.hi) || cancels(a.hi, b.lo), Hints::RISKY),
        FAdd => when(cancels(a.lo, -b.lo) || cancels(a.hi, -b.hi), Hints::RISKY),
        Sqrt => when(a.lo < 0.0, Hints::RISKY),
        Asin | Acos => when(a.magnitude().hi > 1.0, Hints::RISKY),
        Normalize | Atan2 | Acosh => Hints::RISKY,
        Pow => {
            when(a.lo < 0.0 || a.lo == 0.0 && b.lo <= 0.0, Hints::RISKY)
                | when(a.lo <= 0.0 && b.lo < 0.0 || a.hi > 1.0 && b.hi > ORDINARY_POWER, Hints::INFINITE)
                | when(b.magnitude().hi > ORDINARY_POWER, Hints::EXPONENTIAL)
        }
        Exp | Exp2 | Ex2 | Sinh | Cosh => {
            let highest = if matches!(op, Sinh | Cosh) { a.magnitude().hi } else { a.hi };
            when(highest > ORDINARY_EXPONENT, Hints::INFINITE)
                | when(a.magnitude().hi > ORDINARY_EXPONENT, Hints::EXPONENTIAL)
        }
        Floor | Ceil | FTrunc | Round | RoundEven | UToF | SToF => Hints::DISCRETE,
        _ => Hints::empty(),
    }
}

/// Whether two bounds cancel only for as long as nobody, such as a driver, multiplies their difference out.
fn cancels(first: f64, second: f64) -> bool {
    first == second && first.is_finite() && !is_power_of_two(first)
}

/// Whether multiplying by this is exact. That includes 0 and negative powers.
pub(super) fn is_power_of_two(value: f64) -> bool {
    [0.0, 0.5].contains(&libm::frexp(value).0.abs())
}

/// Whether the result is a point or a direction in homogeneous coordinates.
fn of_vector(op: Op, args: &[Known]) -> Hints {
    let last = args[args.len() - 1];
    let kind = |arg: Known| arg.facts.hints & (Hints::POINT | Hints::DIRECTION);
    match op {
        Op::Construct if last.shape.is_scalar() && last.facts.float.lo == last.facts.float.hi => {
            of_last_lane(last.facts.float.lo)
        }
        Op::MatVec => kind(last),
        Op::VecMat => kind(args[0]),
        Op::Select => kind(args[1]).join(kind(last)),
        _ => Hints::empty(),
    }
}
