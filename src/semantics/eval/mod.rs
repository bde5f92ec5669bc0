//! What each numeric op computes. The folder and the interpreter both come here, so they cannot disagree.
//!
//! Results are the same on every host: floats go through `half` and `libm`, and every computed NaN is the same one.
//! Where SPIR-V lets a driver choose (the rounding of `ffma`, `fmin` of a NaN), one choice is made here.

pub mod float;
pub mod integer;
pub mod linear;
mod machine;
mod packing;

use crate::ir::{Datum, Decls, InstData, Modes, Op, Scalar, Shape, Signature, Value};
use smallvec::SmallVec;

/// The op has undefined behaviour on these operands, as a division by zero has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UndefinedBehaviour;

/// Why a lane has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    Value,
    Behaviour,
}

/// The result of a well-typed numeric op. A lane is undefined if the op leaves it so, or if a lane that it is
/// computed from is; its bits are then 0.
pub fn eval(op: Op, imm: u32, result: Shape, args: &[&Datum]) -> Result<Datum, UndefinedBehaviour> {
    let signature = op.signature();
    let mut out = Datum { shape: result, lanes: SmallVec::new(), undefined: 0 };
    match op {
        Op::Select => {
            for index in 0..result.lanes() {
                let condition = lane(args[0], index);
                out.push(condition.and_then(|taken| lane(args[if taken != 0 { 1 } else { 2 }], index)));
            }
        }
        _ if signature.is_lanewise() => {
            for index in 0..result.lanes() {
                out.push(lanewise(op, result.scalar, args, index)?);
            }
        }
        Op::Splat => (0..result.lanes()).for_each(|_| out.push(lane(args[0], 0))),
        Op::Construct => {
            args.iter().for_each(|part| (0..part.lanes.len()).for_each(|index| out.push(lane(part, index))))
        }
        Op::Extract => {
            (0..result.lanes()).for_each(|index| out.push(lane(args[0], imm as usize * result.lanes() + index)))
        }
        Op::Insert => {
            let size = args[1].lanes.len();
            let at =
                |index| if index / size == imm as usize { lane(args[1], index % size) } else { lane(args[0], index) };
            (0..result.lanes()).for_each(|index| out.push(at(index)));
        }
        Op::Ldexp => (0..result.lanes()).for_each(|index| {
            let operands = lane(args[0], index).zip(lane(args[1], index));
            out.push(operands.and_then(|(x, n)| float::ldexp(result.scalar, x, args[1].shape.scalar.signed(n))));
        }),
        Op::Across => (0..result.lanes()).for_each(|_| out.push(None)),
        Op::ExtractDyn => out.push(lane(args[0], dynamic_index(args[0], args[1])?)),
        Op::InsertDyn => {
            let at = dynamic_index(args[0], args[2])?;
            (0..result.lanes())
                .for_each(|index| out.push(if index == at { lane(args[1], 0) } else { lane(args[0], index) }));
        }
        Op::Transpose => {
            let (rows, columns) = (usize::from(result.rows), usize::from(result.columns));
            (0..result.lanes()).for_each(|index| out.push(lane(args[0], index % rows * columns + index / rows)));
        }
        Op::Bitcast => (0..result.lanes()).for_each(|index| out.push(reinterpret(args[0], result.scalar, index))),
        _ if args.iter().any(|arg| arg.undefined != 0) => (0..result.lanes()).for_each(|_| out.push(None)),
        _ if matches!(signature, Signature::Fixed(..)) => {
            packing::eval(op, result, args).into_iter().for_each(|bits| out.push(Some(bits)))
        }
        Op::Any => out.push(Some(args[0].lanes.contains(&1).into())),
        Op::All => out.push(Some((!args[0].lanes.contains(&0)).into())),
        _ => match linear::eval(op, result, args) {
            Some(floats) => floats.iter().for_each(|&float| out.push(Some(result.scalar.encode(float)))),
            None => (0..result.lanes()).for_each(|_| out.push(None)),
        },
    }
    Ok(out)
}

/// [`eval`], for making a constant: `None` unless every lane is defined.
pub fn fold(op: Op, imm: u32, result: Shape, args: &[&Datum]) -> Option<Datum> {
    eval(op, imm, result, args).ok().filter(|datum| datum.undefined == 0)
}

/// The constant that `inst` gives on `args`, which stand for its own, if they are constants and the module's
/// modes allow the fold.
pub fn fold_inst(decls: &mut Decls, modes: &Modes, inst: &InstData, args: &[Value]) -> Option<Value> {
    let result = decls.shape(inst.ty).filter(|shape| inst.op.is_numeric() && modes.computes(shape.scalar))?;
    let known = |&arg| decls.datum(arg).filter(|datum| modes.computes(datum.shape.scalar));
    let data: SmallVec<[Datum; 4]> = args.iter().map(known).collect::<Option<_>>()?;
    let folded = fold(inst.op, inst.imm, result, &data.iter().collect::<SmallVec<[_; 4]>>())?;
    Some(decls.constant(inst.ty, &folded.lanes).into())
}

impl Datum {
    fn push(&mut self, lane: Option<u64>) {
        self.undefined |= u16::from(lane.is_none()) << self.lanes.len();
        self.lanes.push(lane.unwrap_or(0) & self.shape.scalar.mask());
    }
}

/// Lane `index` if it is defined. A scalar stands for all lanes.
fn lane(datum: &Datum, index: usize) -> Option<u64> {
    let index = if datum.lanes.len() == 1 { 0 } else { index };
    (datum.undefined >> index & 1 == 0).then(|| datum.lanes[index])
}

fn dynamic_index(vector: &Datum, index: &Datum) -> Result<usize, UndefinedBehaviour> {
    lane(index, 0)
        .filter(|&index| index < vector.lanes.len() as u64)
        .map(|index| index as usize)
        .ok_or(UndefinedBehaviour)
}

fn lanewise(op: Op, result: Scalar, args: &[&Datum], index: usize) -> Result<Option<u64>, UndefinedBehaviour> {
    let mut lanes = [0; 4];
    for (position, arg) in args.iter().enumerate().rev() {
        match lane(arg, index) {
            Some(bits) => lanes[position] = bits,
            None if op.is_division() && (position == 1 || lanes[1] == 0) => return Err(UndefinedBehaviour),
            None => return Ok(None),
        }
    }
    match one_lane(op, args[0].shape.scalar, result, lanes) {
        Ok(bits) => Ok(Some(bits)),
        Err(Undefined::Value) => Ok(None),
        Err(Undefined::Behaviour) => Err(UndefinedBehaviour),
    }
}

/// One lane of a lanewise op other than `select`, not yet cut to its width. `from` is the first operand's type.
pub fn one_lane(op: Op, from: Scalar, result: Scalar, lanes: [u64; 4]) -> Result<u64, Undefined> {
    match op.signature() {
        Signature::Scalars => Err(Undefined::Value),
        _ if op.is_machine() => Ok(machine::eval(op, from, result, lanes)),
        Signature::Convert(..) => float::convert(op, from, result, lanes[0]),
        _ if from.is_float() => float::eval(op, from, lanes),
        _ => integer::eval(op, from, lanes),
    }
}

/// Lane `index` of `from` read as lanes of type `to`.
fn reinterpret(from: &Datum, to: Scalar, index: usize) -> Option<u64> {
    let (from_bits, to_bits) = (usize::from(from.shape.scalar.bits), usize::from(to.bits));
    let start = index * to_bits;
    if from_bits >= to_bits {
        return Some(lane(from, start / from_bits)? >> (start % from_bits));
    }
    (0..to_bits / from_bits)
        .try_fold(0, |bits, part| Some(bits | lane(from, start / from_bits + part)? << (part * from_bits)))
}
