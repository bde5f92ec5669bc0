//! One lane of the ops on integers and booleans.

use super::Undefined;
use crate::ir::{Op, Scalar};

/// `ty` is the type of the first operand. The caller cuts the result to its width.
pub fn eval(op: Op, ty: Scalar, [a, b, c, d]: [u64; 4]) -> Result<u64, Undefined> {
    let width = u64::from(ty.bits);
    let (sa, sb, sc) = (ty.signed(a), ty.signed(b), ty.signed(c));
    let highest = |bits: u64| bits.checked_ilog2().map_or(u64::MAX, u64::from);
    let low_bits = |count: u64| if count == 0 { 0 } else { u64::MAX >> (64 - count) };
    let past_the_end = |offset: u64, count: u64| offset.saturating_add(count) > width;
    Ok(match op {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UAddCarry => (b > !a & ty.mask()).into(),
        Op::USubBorrow => (a < b).into(),
        Op::INeg => a.wrapping_neg(),
        _ if op.is_division() && b == 0 => return Err(Undefined::Behaviour),
        Op::UDiv => a / b,
        Op::UMod => a % b,
        Op::SDiv | Op::SRem | Op::SMod if a == ty.sign_bit() && sb == -1 => return Err(Undefined::Behaviour),
        Op::SDiv => (sa / sb) as u64,
        Op::SRem => (sa % sb) as u64,
        Op::SMod => match sa % sb {
            rem if rem != 0 && (rem < 0) != (sb < 0) => (rem + sb) as u64,
            rem => rem as u64,
        },
        Op::IAbs => sa.unsigned_abs(),
        Op::ISign => sa.signum() as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => sa.min(sb) as u64,
        Op::SMax => sa.max(sb) as u64,
        Op::UClamp if b <= c => a.clamp(b, c),
        Op::SClamp if sb <= sc => sa.clamp(sb, sc) as u64,
        Op::UClamp | Op::SClamp => return Err(Undefined::Value),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl | Op::UShr | Op::SShr if b >= width => return Err(Undefined::Value),
        Op::Shl => a << b,
        Op::UShr => a >> b,
        Op::SShr => (sa >> b) as u64,
        Op::Popcount => a.count_ones().into(),
        Op::BitRev => a.reverse_bits() >> (64 - width),
        Op::FindLsb => highest(a & a.wrapping_neg()),
        Op::FindUMsb => highest(a),
        Op::FindSMsb => highest(if sa < 0 { !sa } else { sa } as u64),
        Op::UBfe | Op::SBfe if past_the_end(b, c) => return Err(Undefined::Value),
        Op::UBfe | Op::SBfe if c == 0 => 0,
        Op::UBfe => a >> b & low_bits(c),
        Op::SBfe => Scalar::int(c as u8).signed(a >> b) as u64,
        Op::Bfi if past_the_end(c, d) => return Err(Undefined::Value),
        Op::Bfi if d == 0 => a,
        Op::Bfi => a & !(low_bits(d) << c) | (b & low_bits(d)) << c,
        Op::IEq => (a == b).into(),
        Op::INe => (a != b).into(),
        Op::ULt => (a < b).into(),
        Op::ULe => (a <= b).into(),
        Op::SLt => (sa < sb).into(),
        Op::SLe => (sa <= sb).into(),
        Op::ZExt | Op::Trunc => a,
        Op::SExt => sa as u64,
        _ => unreachable!("{op} is not a lanewise integer op"),
    })
}
