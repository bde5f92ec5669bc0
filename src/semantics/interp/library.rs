//! Arithmetic that has no op in the IR: wide integers, dot products of vectors of integers, and the rest of `GLSL.std.450`.

use super::code::RawStep;
use super::machine::Machine;
use super::{Cell, Cells, Fault, Taint};
use crate::ir::{Freedoms, Scalar, spv};
use crate::semantics::eval::linear::{cofactor, determinant};

/// The result of `step`, if it is one of these.
pub fn eval(machine: &mut Machine, step: &RawStep) -> Result<Option<Cells>, Fault> {
    let layouts = &machine.program.layouts;
    let Some(&first) = step.args.first() else { return Ok(None) };
    let args: Vec<Cells> = step.args.iter().map(|&arg| machine.value(arg)).collect();
    let (from, to) = (layouts.scalar(first.ty), layouts.scalar(step.out.ty));
    let lanes = layouts[step.out.ty].cells as usize;
    let is_pointer = |ty| matches!(layouts.pointer(ty), Some((super::layout::Space::Physical, _)));
    let Some(glsl) = step.glsl else {
        use spv::Op::*;
        if matches!(step.raw.opcode, Bitcast | ConvertUToPtr | ConvertPtrToU)
            && (is_pointer(first.ty) || is_pointer(step.out.ty))
        {
            return Ok(Some(unpack(pack(args[0].iter().copied(), from.bits), to.bits, lanes).collect()));
        }
        return Ok(layouts.shape(first.ty).and_then(|_| core(step.raw.opcode, &args, from, to)));
    };
    let freedoms = machine.granted(step.freedoms);
    let jitter = freedoms.intersects(Freedoms::REARRANGE);
    let mut args = args;
    if from.is_float() {
        let is_loose = machine.settings.reference && args[0].iter().any(|cell| !from.decode(cell.bits).is_finite());
        let is_sum = glsl == spv::GlslStd450Op::MatrixInverse;
        for cell in &mut args[0] {
            cell.bits = machine.disturb(from, cell.bits, freedoms, jitter && is_sum);
            cell.taint |= if is_loose { Taint::LOOSE } else { Taint::empty() };
            cell.taint |= if jitter && is_sum { Taint::INEXACT } else { Taint::empty() };
        }
    }
    let Some(mut cells) = extended(glsl, &args, from) else {
        return Ok(None);
    };
    if matches!(glsl, spv::GlslStd450Op::Modf | spv::GlslStd450Op::Frexp) {
        machine.write_through(step.arg(1)?, &cells[args[0].len()..])?;
        cells.truncate(lanes);
    }
    Ok(Some(cells))
}

/// Low-numbered lanes go in the low bits.
fn pack(lanes: impl DoubleEndedIterator<Item = Cell>, bits: u8) -> Cell {
    let join = |all: Cell, lane: Cell| {
        Cell::from_all(all.bits.checked_shl(bits.into()).unwrap_or(0) | lane.bits, [&all, &lane])
    };
    lanes.rev().fold(Cell::new(0), join)
}

fn unpack(cell: Cell, bits: u8, lanes: usize) -> impl Iterator<Item = Cell> {
    let lane = move |lane: u32| cell.bits.checked_shr(lane * u32::from(bits)).unwrap_or(0) & Scalar::int(bits).mask();
    (0..lanes as u32).map(move |index| Cell::from_all(lane(index), [&cell]))
}

/// A struct of two vectors, from one pair for each lane.
fn two_results(pairs: impl Iterator<Item = [Cell; 2]> + Clone) -> Cells {
    pairs.clone().map(|[first, _]| first).chain(pairs.map(|[_, second]| second)).collect()
}

fn core(opcode: spv::Op, args: &[Cells], from: Scalar, to: Scalar) -> Option<Cells> {
    use spv::Op::*;
    let wide = |compute: &dyn Fn(u64, u64) -> u128, high_mask: u64| {
        Some(two_results(args[0].iter().zip(args.get(1)?).map(|(a, b)| {
            let whole = compute(a.bits, b.bits);
            [whole as u64 & from.mask(), (whole >> from.bits) as u64 & high_mask]
                .map(|bits| Cell::from_all(bits, [a, b]))
        })))
    };
    let each = |compute: &dyn Fn(u64) -> u64| {
        Some(args[0].iter().map(|cell| Cell::from_all(compute(cell.bits), [cell])).collect())
    };
    match opcode {
        IAddCarry => wide(&|a, b| u128::from(a) + u128::from(b), 1),
        ISubBorrow => wide(&|a, b| u128::from(a).wrapping_sub(b.into()), 1),
        UMulExtended => wide(&|a, b| u128::from(a) * u128::from(b), from.mask()),
        SMulExtended => wide(&|a, b| (i128::from(from.signed(a)) * i128::from(from.signed(b))) as u128, from.mask()),
        BitCount => each(&|bits| bits.count_ones().into()),
        QuantizeToF16 => each(&|bits| {
            let half = Scalar::float(16);
            let value = half.decode(half.encode(from.decode(bits)));
            from.encode(if value.abs() < half.least_normal() { libm::copysign(0.0, value) } else { value })
        }),
        FmaKHR if from.is_float() => {
            let lanes = args[0].iter().zip(args.get(1)?).zip(args.get(2)?);
            let fused = lanes.map(|((a, b), c)| {
                let bits = crate::semantics::eval::float::eval(crate::ir::Op::FFma, from, [a.bits, b.bits, c.bits, 0]);
                Cell::from_all(bits.unwrap_or(0), [a, b, c])
            });
            Some(fused.collect())
        }
        SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => {
            Some(Cells::from_elem(integer_dot(opcode, args, from, to)?, 1))
        }
        _ => None,
    }
}

fn integer_dot(opcode: spv::Op, args: &[Cells], from: Scalar, to: Scalar) -> Option<Cell> {
    use spv::Op::*;
    let (is_signed, second_is_signed) = (!matches!(opcode, UDot | UDotAccSat), matches!(opcode, SDot | SDotAccSat));
    let number = |scalar: Scalar, bits: u64, signed| if signed { i128::from(scalar.signed(bits)) } else { bits.into() };
    let lanes = |cells: &Cells, signed| match cells.as_slice() {
        &[packed] => unpack(packed, 8, 4).map(|cell| number(Scalar::int(8), cell.bits, signed)).collect::<Vec<_>>(),
        cells => cells.iter().map(|cell| number(from, cell.bits, signed)).collect(),
    };
    let products = lanes(&args[0], is_signed).into_iter().zip(lanes(args.get(1)?, second_is_signed));
    let mut sum = products.fold(0, |sum: i128, (a, b)| sum.wrapping_add(a.wrapping_mul(b)));
    if let Some(start) = args.get(2).and_then(|cells| cells.first()) {
        let (low, high) = if is_signed { (to.sign_bit(), to.sign_bit() - 1) } else { (0, to.mask()) };
        sum = sum.saturating_add(number(to, start.bits, is_signed)).clamp(number(to, low, is_signed), high.into());
    }
    Some(Cell::from_all(sum as u64 & to.mask(), args.iter().flatten()))
}

fn extended(op: spv::GlslStd450Op, args: &[Cells], from: Scalar) -> Option<Cells> {
    use spv::GlslStd450Op::*;
    let x = &args[0];
    let &first = x.first()?;
    let split = |parts: &dyn Fn(f64) -> [u64; 2]| {
        Some(two_results(x.iter().map(|cell| parts(from.decode(cell.bits)).map(|bits| Cell::from_all(bits, [cell])))))
    };
    match op {
        PackDouble2x32 => Some(Cells::from_elem(pack(x.iter().copied(), 32), 1)),
        UnpackDouble2x32 => Some(unpack(first, 32, 2).collect()),
        Modf | ModfStruct => split(&|value| <[f64; 2]>::from(libm::modf(value)).map(|part| from.encode(part))),
        Frexp | FrexpStruct => split(&|value| {
            let (significand, exponent) = libm::frexp(value);
            [from.encode(significand), u64::from(exponent as u32)]
        }),
        MatrixInverse => {
            let size = [2, 3, 4].into_iter().find(|size| size * size == x.len())?;
            let matrix: Vec<f64> = x.iter().map(|cell| from.decode(cell.bits)).collect();
            // As in a GPU, which rounds each product and so loses digits where they cancel.
            let round = |value| from.decode(from.encode(value));
            let (whole, cell) = (determinant(&matrix, &round), |value| Cell::from_all(from.encode(value), x));
            let inverse = |index| cell(cofactor(&matrix, index % size, index / size, &round) / whole);
            let undefined = || Cells::from_elem(Cell::UNDEFINED.after(cell(0.0)), x.len());
            Some(if whole == 0.0 { undefined() } else { (0..x.len()).map(inverse).collect() })
        }
        _ => None,
    }
}
