//! The ops on several numbers that are packed into one word. Low-numbered lanes are in the low bits.

use crate::ir::{Datum, Op, Scalar, Shape};
use smallvec::{SmallVec, smallvec};

pub(super) fn eval(op: Op, result: Shape, args: &[&Datum]) -> SmallVec<[u64; 4]> {
    use Op::*;
    let (half, field) = (Scalar::float(16), Scalar::int(32 / result.rows.max(args[0].shape.rows)));
    let fields = |word: u64, of: Scalar| (0..32).step_by(of.bits.into()).map(move |start| word >> start & of.mask());
    let pack = |narrow: &dyn Fn(f64) -> u64| {
        let placed = args[0].floats().zip((0..).step_by(field.bits.into()));
        smallvec![placed.map(|(lane, start): (f64, u32)| (narrow(lane) & field.mask()) << start).sum()]
    };
    let unpack = |widen: &dyn Fn(u64) -> f64| {
        fields(args[0].lanes[0], field).map(|bits| result.scalar.encode(widen(bits))).collect()
    };
    let (unsigned, signed) = (field.mask() as f64, (field.mask() >> 1) as f64);
    let quantize = |lane: f64, least: f64, scale: f64| {
        let ty = args[0].shape.scalar;
        libm::roundeven(ty.decode(ty.encode(super::float::min(super::float::max(lane, least), 1.0) * scale))) as i64
            as u64
    };
    match op {
        PackHalf2x16 => pack(&|lane| half.encode(lane)),
        PackUnorm2x16 | PackUnorm4x8 => pack(&|lane| quantize(lane, 0.0, unsigned)),
        PackSnorm2x16 | PackSnorm4x8 => pack(&|lane| quantize(lane, -1.0, signed)),
        UnpackHalf2x16 => unpack(&|bits| half.decode(bits)),
        UnpackUnorm2x16 | UnpackUnorm4x8 => unpack(&|bits| bits as f64 / unsigned),
        UnpackSnorm2x16 | UnpackSnorm4x8 => unpack(&|bits| (field.signed(bits) as f64 / signed).max(-1.0)),
        SDot | UDot | SUDot => {
            let bytes = |at: usize, is_signed: bool| {
                let read = move |bits| if is_signed { Scalar::int(8).signed(bits) } else { bits as i64 };
                fields(args[at].lanes[0], Scalar::int(8)).map(read)
            };
            smallvec![bytes(0, op != UDot).zip(bytes(1, op == SDot)).map(|(a, b)| a * b).sum::<i64>() as u64]
        }
        _ => unreachable!("{op} does not work on packed numbers"),
    }
}
