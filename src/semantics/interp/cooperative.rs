//! Cooperative matrices. Each invocation of a subgroup holds an equal run of the elements, counted row by row, as an
//! array. A GPU may share them out in any other way, so a shader cannot rely on this one.

use super::access::Order;
use super::code::{Lanewise, Move, RawStep, Slot, Step, Typed};
use super::compile::Compiler;
use super::layout::{Form, Space, Tile};
use super::machine::{Machine, SUBGROUP_SIZE};
use super::world::size;
use super::{Cell, Cells, Fault, Taint};
use crate::ir::{Flags, Freedoms, Op, Operand, Raw, Scalar, Shape, Type, spelling, spv};

/// A step on the elements of a matrix takes at most this many.
const LANES_PER_STEP: u32 = 128;

impl Compiler<'_, '_> {
    /// Compiles `raw` if it only concerns the elements that one invocation holds. Returns whether it did.
    pub fn on_elements(&mut self, raw: &Raw, args: &[Typed], out: Typed, flags: Flags) -> Result<bool, Fault> {
        use spv::Op::*;
        let layouts = &self.program.layouts;
        let (first, result) = (args.first().and_then(|arg| layouts[arg.ty].tile), layouts[out.ty].tile);
        let count = layouts[out.ty].cells;
        match (raw.opcode, first, result, raw.operands.as_slice()) {
            (CooperativeMatrixLengthKHR, _, _, &[Operand::Type(ty)]) => {
                let from = self.program.fixed_number(Scalar::I32, layouts[ty].cells.into())?;
                self.emit(Step::Move(Move { to: out.slot, from, count: 1 }));
            }
            (CompositeConstruct, None, Some(_), [_]) => {
                (0..count).for_each(|lane| self.emit(Step::Move(self.copy(out.slot.plus(lane), args[0]))))
            }
            (CompositeExtract, Some(_), _, &[_, Operand::Literal(index)]) => {
                let from = self.part(args[0], index, out.ty)?;
                self.emit(Step::Move(Move { to: out.slot, from, count: 1 }));
            }
            (CompositeInsert, None, Some(_), &[_, _, Operand::Literal(index)]) if args.len() == 2 => {
                self.emit(Step::Move(self.copy(out.slot, args[1])));
                self.emit(Step::Move(self.copy(self.part(out, index, args[0].ty)?, args[0])));
            }
            (opcode, Some(first), Some(result), _) if layouts[args[0].ty].cells == count => {
                let [from, to] = [first, result].map(|tile| layouts.scalar(tile.element));
                let op = match opcode {
                    MatrixTimesScalar => Some(if to.is_float() { Op::FMul } else { Op::IMul }),
                    UConvert | SConvert if to < from => Some(Op::Trunc),
                    _ => spelling::core_op(opcode),
                };
                let shapes = vec![Shape::vector(from, 1); args.len()];
                let fits = |op: &Op| op.signature().admits(&shapes, 0, Shape::vector(to, 1));
                let Some(op) = op.filter(fits).filter(|op| op.signature().is_lanewise()) else { return Ok(false) };
                let float = [from, to].into_iter().find(|scalar| scalar.is_float());
                let freedoms =
                    float.map_or(Freedoms::empty(), |scalar| flags.freedoms(self.program.modes.freedoms(scalar)));
                let strides: Vec<u32> = args.iter().map(|arg| layouts[arg.ty].tile.is_some().into()).collect();
                for start in (0..count).step_by(LANES_PER_STEP as usize) {
                    let result = Shape::vector(to, (count - start).min(LANES_PER_STEP) as u8);
                    let part = |(arg, &stride): (&Typed, &u32)| (arg.slot.plus(start * stride), stride);
                    let (args, goal) = (args.iter().zip(&strides).map(part).collect(), self.new_goal());
                    let out = out.slot.plus(start);
                    self.emit(Step::Lanewise(Lanewise { op, from, result, args, out, freedoms, goal }));
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// The rows and the columns of a matrix in memory.
struct Grid {
    pointer: Cell,
    space: Space,
    /// The type of the scalars that the pointer points to.
    stored: Scalar,
    tile: Tile,
    element: Scalar,
    /// The bytes from one row to the next, and from one column to the next.
    strides: [u64; 2],
}

impl Machine<'_, '_> {
    fn tile(&self, ty: Type) -> Result<Tile, Fault> {
        self.program.layouts[ty].tile.ok_or(Fault::unsupported("a cooperative matrix of an unknown kind"))
    }

    /// The row and the column of each element that the current invocation holds.
    fn held(&self, ty: Type) -> Result<impl Iterator<Item = [u64; 2]> + use<>, Fault> {
        let (Tile { rows, columns, .. }, count) = (self.tile(ty)?, u64::from(self.program.layouts[ty].cells));
        if self.invocations.len() < SUBGROUP_SIZE {
            return Err(partial_subgroup());
        }
        let first = (self.current % SUBGROUP_SIZE) as u64 * count;
        Ok((first..(first + count).min(rows * columns)).map(move |index| [index / columns, index % columns]))
    }

    /// The operands from `layout` on are the layout and the stride.
    fn grid(&mut self, step: &RawStep, matrix: Type, layout: usize) -> Result<Grid, Fault> {
        let (layouts, (space, pointee)) = (&self.program.layouts, self.pointee(step.arg(0)?)?);
        let (tile, stride) = (self.tile(matrix)?, self.scalar_arg(step, layout + 1)?);
        self.rely_on(stride, "an undefined stride")?;
        let (element, far) = (layouts.scalar(tile.element), (stride.bits & 0xffff_ffff) * layouts[pointee].bytes);
        let strides = match (self.scalar_arg(step, layout)?.bits, &layouts[pointee].form) {
            (0, Form::Numeric(_)) => [far, size(element)],
            (1, Form::Numeric(_)) => [size(element), far],
            _ => return Err(Fault::unsupported("a cooperative matrix in a vendor's layout")),
        };
        let pointer = self.scalar_arg(step, 0)?;
        let pointer = Cell { sources: pointer.sources | stride.sources, ..pointer };
        Ok(Grid { pointer, space, stored: layouts.scalar(pointee), tile, element, strides })
    }

    /// A pointer to the scalar that holds an element, and the bit at which the element starts in it.
    fn locate(&self, grid: &Grid, [row, column]: [u64; 2]) -> Result<(Cell, u64), Fault> {
        let (bytes, unit) = (row * grid.strides[0] + column * grid.strides[1], size(grid.stored));
        if grid.space != Space::Shared {
            return Ok((Cell { bits: grid.pointer.bits.wrapping_add(bytes), ..grid.pointer }, 0));
        }
        if unit < size(grid.element) {
            return Err(Fault::unsupported("a cooperative matrix in shared memory of a narrower type"));
        }
        let cell = grid.pointer.bits + bytes / unit;
        let variable = self.program.variable_at(Slot(grid.pointer.bits as u32));
        if variable.is_none_or(|it| cell >= u64::from(it.value.slot.0 + self.program.layouts[it.value.ty].cells)) {
            return Err(Fault::undefined("an index out of bounds", grid.pointer));
        }
        Ok((Cell { bits: cell, ..grid.pointer }, bytes % unit * 8))
    }

    pub fn load_matrix(&mut self, step: &RawStep) -> Result<Cells, Fault> {
        let (grid, mut cells) = (self.grid(step, step.out.ty, 1)?, Cells::new());
        for position in self.held(step.out.ty)? {
            let (pointer, shift) = self.locate(&grid, position)?;
            let cell = self.read(pointer, grid.space, grid.tile.element, Order::Plain)?[0];
            cells.push(Cell { bits: cell.bits >> shift & grid.element.mask(), ..cell });
        }
        Ok(cells)
    }

    pub fn store_matrix(&mut self, step: &RawStep) -> Result<(), Fault> {
        let matrix = step.arg(1)?;
        let grid = self.grid(step, matrix.ty, 2)?;
        if grid.space == Space::Shared && size(grid.stored) != size(grid.element) {
            return Err(Fault::unsupported("a cooperative matrix stored to shared memory of another type"));
        }
        for (position, cell) in self.held(matrix.ty)?.zip(self.value(matrix)) {
            self.write(self.locate(&grid, position)?.0, grid.space, grid.tile.element, &[cell], Order::Plain)?;
        }
        Ok(())
    }

    /// The current invocation's part of `a * b + c`. Floats are summed in double precision, and rounded once.
    pub fn multiply_add(&mut self, step: &RawStep, subgroup: &[usize]) -> Result<Cells, Fault> {
        if subgroup.len() < SUBGROUP_SIZE {
            return Err(partial_subgroup());
        }
        let layouts = &self.program.layouts;
        let matrices = [step.arg(0)?, step.arg(1)?, step.arg(2)?];
        let tiles = [self.tile(matrices[0].ty)?, self.tile(matrices[1].ty)?, self.tile(matrices[2].ty)?];
        let [a, b, c] = tiles;
        if (a.columns, a.rows, b.columns) != (b.rows, c.rows, c.columns) {
            return Err(Fault { sources: u32::MAX, ..Fault::undefined("matrices that do not fit", Cell::UNDEFINED) });
        }
        // Bits 0 to 3 say which of the operands and the result are signed, and bit 4 that the sum saturates.
        let has = |bit: usize| step.raw.literal(3).unwrap_or(0) >> bit & 1 != 0;
        let element = |operand: usize, row: u64, column: u64| {
            let (Typed { slot, ty }, index) = (matrices[operand], row * tiles[operand].columns + column);
            let (count, scalar) = (u64::from(layouts[ty].cells), layouts.scalar(tiles[operand].element));
            let base = self.base_of(subgroup[(index / count) as usize]);
            let cell = self.cells[slot.plus((index % count) as u32).index(base)];
            let whole = if has(operand) { i128::from(scalar.signed(cell.bits)) } else { cell.bits.into() };
            (cell, whole, if scalar.is_float() { scalar.decode(cell.bits) } else { whole as f64 })
        };
        let (to, mut cells) = (layouts.scalar(self.tile(step.out.ty)?.element), Cells::new());
        for [row, column] in self.held(matrices[2].ty)? {
            let (mut cell, mut whole, mut real) = element(2, row, column);
            for inner in 0..a.columns {
                let (x, y) = (element(0, row, inner), element(1, inner, column));
                (cell, real) = (cell.after(x.0).after(y.0), real + x.2 * y.2);
                whole = whole.wrapping_add(x.1.wrapping_mul(y.1));
            }
            let (low, high) = if has(3) { (-i128::from(to.sign_bit()), to.sign_bit() - 1) } else { (0, to.mask()) };
            let whole = if has(4) { whole.clamp(low, high.into()) } else { whole };
            let bits = if to.is_float() { to.encode(real) } else { whole as u64 & to.mask() };
            let is_free = to.is_float() && !self.granted(self.program.modes.freedoms(to)).is_empty();
            cell.taint.set(Taint::INEXACT, is_free);
            cell.taint |= if is_free && !to.decode(bits).is_finite() { Taint::LOOSE } else { Taint::empty() };
            cells.push(Cell::from_all(bits, [&cell]));
        }
        self.spend(cells.len() as u64 * a.columns / 2)?;
        Ok(cells)
    }
}

fn partial_subgroup() -> Fault {
    Fault { sources: u32::MAX, ..Fault::undefined("a cooperative matrix in part of a subgroup", Cell::UNDEFINED) }
}
