//! Pointers, loads and stores.

use super::code::{Index, Move, Slot, Stride, Typed};
use super::layout::{Form, MatrixLayout, Space};
use super::machine::Machine;
use super::world::size;
use super::{Address, Cell, Cells, Fault, Place, Places, Taint};
use crate::ir::{Scalar, Type};

/// An access to bytes costs about as much as this many other steps.
const BYTES_COST: u64 = 3;

/// Whether an access is ordered with those of other invocations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Plain,
    Atomic,
}

impl Machine<'_, '_> {
    pub fn access(&mut self, base: Slot, space: Space, path: &[Index], out: Slot) -> Result<(), Fault> {
        let mut pointer = self.get(base);
        for &step in path {
            match step {
                Index::Member { offset, matrix } => {
                    pointer = Cell { bits: pointer.bits.wrapping_add(offset), matrix, ..pointer }
                }
                Index::Element { index, count, stride } => {
                    let index = self.get(index);
                    self.rely_on(index, "an undefined index")?;
                    if index.bits >= count {
                        return Err(Fault::undefined("an index out of bounds", index));
                    }
                    pointer.bits = self.element(pointer, space, index.bits, stride)?;
                    pointer.sources |= index.sources;
                }
            }
        }
        self.set(out, pointer);
        Ok(())
    }

    fn element(&mut self, pointer: Cell, space: Space, index: u64, stride: Stride) -> Result<u64, Fault> {
        let stride = match stride {
            Stride::Fixed(stride) => stride,
            Stride::Column(shape) => pointer.matrix.column_stride(shape),
            Stride::Lane(scalar) => pointer.matrix.lane_stride(scalar),
            Stride::Open(stride) => {
                let start = self.address(pointer, space)?;
                let extent = self.outcome.memory.extent(start.region());
                extent.implied = extent.implied.max(start.offset() + (index + 1) * stride);
                stride
            }
            Stride::Descriptor | Stride::OpenDescriptor => {
                let first = self.address(pointer, space)?.region();
                return Ok(Address::new(self.world.places.element(first, index)?, 0).0);
            }
        };
        Ok(pointer.bits.wrapping_add(index.wrapping_mul(stride)))
    }

    /// Where a pointer into bytes, or a handle, points.
    pub fn address(&mut self, pointer: Cell, space: Space) -> Result<Address, Fault> {
        self.outcome.loose |= pointer.taint.contains(Taint::LOOSE);
        let address = match space {
            Space::Physical => Address::new(self.world.places.region(Place::Physical)?, pointer.bits),
            _ => Address(pointer.bits),
        };
        let is_valid = !pointer.is_undefined() && self.world.places.contains(address.region());
        if is_valid { Ok(address) } else { Err(Fault::undefined("an undefined pointer or handle", pointer)) }
    }

    /// The cells that a pointer into cells points to.
    fn target(&mut self, pointer: Cell, space: Space, count: u32) -> Result<Slot, Fault> {
        self.outcome.loose |= pointer.taint.contains(Taint::LOOSE);
        let (slot, program) = (Slot(pointer.bits as u32), self.program);
        let end = if space == Space::Own { program.own_cells as usize } else { program.fixed.len() };
        let is_valid = (slot.0 & Slot::OWN != 0) == (space == Space::Own) && slot.index(0) + count as usize <= end;
        if is_valid && !pointer.is_undefined() {
            Ok(slot)
        } else {
            Err(Fault::undefined("an undefined pointer", pointer))
        }
    }

    fn can_race(&self) -> bool {
        self.outcome.invocations > 1
    }

    pub fn load(&mut self, pointer: Cell, space: Space, out: Typed) -> Result<(), Fault> {
        let count = self.program.layouts[out.ty].cells;
        if space == Space::Own {
            let from = self.target(pointer, space, count)?;
            self.copy(Move { to: out.slot, from, count });
        } else {
            let cells = self.read(pointer, space, out.ty, Order::Plain)?;
            self.set_value(out, cells);
            self.blame_races_on(pointer);
        }
        Ok(())
    }

    pub fn store(&mut self, pointer: Cell, space: Space, value: Typed) -> Result<(), Fault> {
        if space != Space::Own {
            self.write(pointer, space, value.ty, &self.value(value), Order::Plain)?;
            self.blame_races_on(pointer);
            return Ok(());
        }
        let count = self.program.layouts[value.ty].cells;
        let to = self.target(pointer, space, count)?;
        self.copy(Move { to, from: value.slot, count });
        Ok(())
    }

    fn blame_races_on(&mut self, pointer: Cell) {
        self.outcome.has_race |= self.races.has_lost;
        if std::mem::take(&mut self.races.has_lost) && pointer.sources != 0 {
            self.outcome.spoilt.get_or_insert((self.outcome.steps, pointer.sources));
        }
    }

    pub fn read(&mut self, pointer: Cell, space: Space, ty: Type, order: Order) -> Result<Cells, Fault> {
        let layouts = &self.program.layouts;
        let count = layouts[ty].cells;
        if count > super::program::MAX_CELLS {
            return Err(Fault::unsupported("a copy of over two million scalars"));
        }
        self.spend(u64::from(count) * if matches!(space, Space::Own | Space::Shared) { 1 } else { BYTES_COST })?;
        let mut cells = Cells::from_elem(Cell::UNDEFINED, count as usize);
        match space {
            Space::Own | Space::Shared => {
                let (start, workgroup) = (self.target(pointer, space, count)?.index(self.base), self.workgroup);
                let (can_race, who) =
                    (space == Space::Shared && order == Order::Plain && self.can_race(), self.number());
                for (at, cell) in (start..).zip(&mut cells) {
                    if !(can_race && self.races.read(&mut self.stamps[at], shared_location(workgroup, at), who)) {
                        *cell = self.cells[at];
                    }
                }
            }
            Space::Handles if matches!(layouts[ty].form, Form::Opaque) => cells.fill(pointer),
            Space::Handles => {
                for (index, cell) in (0..).zip(&mut cells) {
                    *cell = Cell { bits: self.element(pointer, space, index, Stride::Descriptor)?, ..pointer };
                }
            }
            Space::Bytes | Space::Physical => {
                let address = self.address(pointer, space)?;
                layouts.leaves(ty, (0, 0), pointer.matrix, &mut |leaf, cell, offset| {
                    cells[cell as usize] = self.read_scalar(address.plus(offset), layouts.scalar(leaf), order);
                });
            }
        }
        Ok(cells)
    }

    pub fn write(&mut self, pointer: Cell, space: Space, ty: Type, cells: &[Cell], order: Order) -> Result<(), Fault> {
        let layouts = &self.program.layouts;
        if cells.len() != layouts[ty].cells as usize {
            return Err(Fault::unsupported("a store of a value of another type"));
        }
        match space {
            Space::Own | Space::Shared => {
                let start = self.target(pointer, space, cells.len() as u32)?.index(self.base);
                let workgroup = self.workgroup;
                let (can_race, who) = (space == Space::Shared && self.can_race(), self.number());
                for (at, &cell) in (start..).zip(cells) {
                    let changes = self.cells[at].bits != cell.bits || self.cells[at].after(cell).is_undefined();
                    let lost = can_race
                        && self.races.write(&mut self.stamps[at], shared_location(workgroup, at), who, order, changes);
                    self.cells[at] = if lost { Cell::UNDEFINED } else { cell };
                }
                self.spend(cells.len() as u64)
            }
            Space::Handles => Err(Fault::undefined("a store to a descriptor", pointer)),
            Space::Bytes | Space::Physical => {
                let address = self.address(pointer, space)?;
                layouts.leaves(ty, (0, 0), pointer.matrix, &mut |leaf, cell, offset| {
                    self.write_scalar(address.plus(offset), layouts.scalar(leaf), cells[cell as usize], order);
                });
                self.spend(cells.len() as u64 * BYTES_COST)
            }
        }
    }

    pub fn read_scalar(&mut self, address: Address, scalar: Scalar, order: Order) -> Cell {
        self.note_access(address, scalar);
        let program = self.program;
        let field = |places: &Places| {
            let resource = program.resource(places, address.region());
            resource.map_or(0, |(_, ty)| program.layouts.locate(ty, address.offset(), |_, _| ()) as u32)
        };
        let (is_written, who) = (self.world.places.is_written(address.region()), self.number());
        let can_race = is_written && order == Order::Plain && self.can_race();
        if can_race && self.outcome.memory.races(address, scalar, &mut self.races, who) {
            return Cell::UNDEFINED;
        }
        self.outcome.memory.read(self.world, address, scalar, field)
    }

    pub fn write_scalar(&mut self, address: Address, scalar: Scalar, cell: Cell, order: Order) {
        if self.invocations[self.current].is_helper {
            return;
        }
        // Reads are watched only in regions that are known to be written.
        let was_read = self.outcome.memory.extent(address.region()).accessed != 0;
        self.races.must_repeat |= self.world.places.mark_written(address.region()) && was_read && self.can_race();
        self.note_access(address, scalar);
        let who = self.number();
        let racer = self.can_race().then_some((&mut self.races, who, order));
        self.outcome.memory.write(address, scalar, Cell { matrix: MatrixLayout::NONE, ..cell }, racer);
    }

    fn note_access(&mut self, address: Address, scalar: Scalar) {
        let extent = self.outcome.memory.extent(address.region());
        extent.accessed = extent.accessed.max(address.offset() + size(scalar));
    }

    /// The space and the pointee of a pointer operand.
    pub fn pointee(&self, pointer: Typed) -> Result<(Space, Type), Fault> {
        self.program.layouts.pointer(pointer.ty).ok_or(Fault::unsupported("an untyped pointer"))
    }
}

/// Names a cell of a workgroup's shared memory, unlike any address.
fn shared_location(workgroup: usize, cell: usize) -> u64 {
    !((workgroup as u64) << 32 | cell as u64)
}
