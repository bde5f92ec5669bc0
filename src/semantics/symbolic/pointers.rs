//! Pointers, loads and stores.

use super::memory::{Location, Store};
use super::state::{Register, State, Value};
use super::{Executor, Extent, Head, Node, Obstacle, Region};
use crate::ir::{Op, Scalar, Type};
use crate::semantics::interp::Address;
use crate::semantics::interp::code::{Index, Slot, Stride};
use crate::semantics::interp::layout::{Form, MatrixLayout, Space};
use std::rc::Rc;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Pointer {
    /// Where it points if all the indices are 0: a slot or an address, as in the interpreter.
    bits: u64,
    /// Each index that is not a constant, with its stride and its bound.
    indices: Vec<(Node, u64, u64)>,
    matrix: MatrixLayout,
    descriptor: Option<Node>,
    /// The end of the element of a runtime array that it points into.
    end: Option<Node>,
}

impl Pointer {
    pub fn to(bits: u64) -> Value {
        Value::Pointer(Rc::new(Pointer { bits, ..Pointer::default() }))
    }
}

impl Executor<'_> {
    fn pointer(&self, state: &State, slot: Slot, space: Space) -> Result<Rc<Pointer>, Obstacle> {
        match self.get(state, slot) {
            _ if space == Space::Physical => Err(Obstacle("a buffer device address")),
            Value::Pointer(pointer) => Ok(pointer),
            _ => Err(Obstacle("a pointer that depends on a branch")),
        }
    }

    pub(super) fn access(
        &mut self,
        state: &mut State,
        base: Slot,
        space: Space,
        path: &[Index],
        out: Slot,
    ) -> Result<(), Obstacle> {
        let mut pointer = Rc::unwrap_or_clone(self.pointer(state, base, space)?);
        for &step in path {
            let (index, count, stride) = match step {
                Index::Member { offset, matrix } => {
                    (pointer.bits, pointer.matrix) = (pointer.bits.wrapping_add(offset), matrix);
                    continue;
                }
                Index::Element { index, count, stride } => (self.number(state, index, Scalar::I32)?, count, stride),
            };
            self.check_index(state, index, Some(count).filter(|_| !matches!(stride, Stride::OpenDescriptor)));
            let index = self.graph.resize(index, 32);
            let bytes = match stride {
                Stride::Fixed(stride) | Stride::Open(stride) => stride,
                Stride::Column(shape) => pointer.matrix.column_stride(shape),
                Stride::Lane(scalar) => pointer.matrix.lane_stride(scalar),
                Stride::Descriptor | Stride::OpenDescriptor => match pointer.descriptor.replace(index) {
                    None => continue,
                    Some(_) => return Err(Obstacle("an array of arrays of descriptors")),
                },
            };
            match self.graph.bits(index) {
                // Past the end the behaviour is undefined, so any element will do.
                Some(known) => pointer.bits += known.min(count.saturating_sub(1)) * bytes,
                None => pointer.indices.push((index, bytes, count)),
            }
            if matches!(stride, Stride::Open(_)) {
                pointer.end = Some(self.offset(&pointer, Address(pointer.bits).offset() + bytes, 1));
            }
        }
        state.set(out, Value::Pointer(Rc::new(pointer)));
        Ok(())
    }

    /// `start`, plus `scale` times what the indices add.
    fn offset(&mut self, pointer: &Pointer, start: u64, scale: u64) -> Node {
        let mut sum = self.graph.word(0);
        for &(index, stride, _) in &pointer.indices {
            let term = self.graph.with_constant(Op::IMul, index, stride * scale);
            sum = self.graph.same(Op::IAdd, &[sum, term]);
        }
        self.graph.with_constant(Op::IAdd, sum, start)
    }

    /// The slots that a pointer into the invocation's own cells may point to, each with its condition.
    fn targets(&mut self, pointer: &Pointer, cells: usize) -> Result<Vec<(Node, Slot)>, Obstacle> {
        let mut targets = vec![(Node::TRUE, Slot(pointer.bits as u32))];
        for &(index, stride, count) in &pointer.indices {
            self.spend(targets.len() * count as usize * cells)?;
            let mut inner = Vec::new();
            for (outer, slot) in targets {
                for element in 0..count {
                    let is_there = self.graph.with_constant(Op::IEq, index, element);
                    inner.push((self.graph.and(outer, is_there), slot.plus((element * stride) as u32)));
                }
            }
            targets = inner;
        }
        Ok(targets)
    }

    /// The type and the place of each scalar of a `ty` in a buffer or in shared memory.
    pub(super) fn locations(
        &mut self,
        state: &State,
        slot: Slot,
        space: Space,
        ty: Type,
    ) -> Result<Vec<(Scalar, Location)>, Obstacle> {
        let (pointer, layouts) = (self.pointer(state, slot, space)?, &self.program.layouts);
        self.spend(layouts[ty].cells as usize * (1 + self.trace.memory.length() / 4))?;
        let descriptor = pointer.descriptor.unwrap_or(self.graph.word(0));
        let mut leaves = Vec::new();
        layouts.leaves(ty, (0, 0), pointer.matrix, &mut |leaf, cell, bytes| {
            leaves.push((layouts.scalar(leaf), if space == Space::Shared { 8 * u64::from(cell) } else { bytes }))
        });
        if leaves.len() != layouts[ty].cells as usize {
            return Err(Obstacle("an empty struct in memory"));
        }
        let (region, start, scale) = match space {
            Space::Shared => {
                self.shared_region(Slot(pointer.bits as u32)).map(|(region, cell)| (region, 8 * cell, 8))?
            }
            _ => (Region::Buffer(Address(pointer.bits).region()), Address(pointer.bits).offset(), 1),
        };
        if let (Some(end), Region::Buffer(region)) = (pointer.end, region) {
            self.trace.extents.push(Extent { guard: state.guard(), region, descriptor, end, is_access: true });
        }
        let is_constant = matches!(region, Region::Buffer(region) if !self.writable.contains(&region));
        let locate = |(scalar, bytes)| {
            (scalar, Location { region, descriptor, offset: self.offset(&pointer, start + bytes, scale), is_constant })
        };
        Ok(leaves.into_iter().map(locate).collect())
    }

    /// The region of a cell of shared memory, and its number there.
    fn shared_region(&mut self, slot: Slot) -> Result<(Region, u64), Obstacle> {
        let variable = self.program.variable_at(slot).ok_or(Obstacle("an empty array in shared memory"))?;
        let first = variable.value.slot.0;
        if variable.initializer.is_some() {
            return Err(Obstacle("shared memory with an initializer"));
        }
        let is_payload = !variable.inputs.is_empty() || !variable.outputs.is_empty();
        if !is_payload && !self.shared.contains(&first) {
            self.shared.push(first);
        }
        let rank = self.shared.iter().position(|&other| other == first);
        Ok((rank.map_or(Region::Payload, |rank| Region::Shared(rank as u32)), (slot.0 - first).into()))
    }

    /// The region of a buffer or a resource, and its index in an array of descriptors.
    pub(super) fn resource(&mut self, state: &State, slot: Slot) -> Result<(u16, Node), Obstacle> {
        let pointer = self.pointer(state, slot, Space::Handles)?;
        Ok((Address(pointer.bits).region(), pointer.descriptor.unwrap_or(self.graph.word(0))))
    }

    pub(super) fn load(&mut self, state: &State, slot: Slot, space: Space, ty: Type) -> Result<Vec<Node>, Obstacle> {
        let layouts = &self.program.layouts;
        match space {
            Space::Own => {
                let pointer = self.pointer(state, slot, space)?;
                let (targets, mut nodes) = (self.targets(&pointer, layouts[ty].cells as usize)?, Vec::new());
                let (&(_, first), others) = targets.split_first().ok_or(Obstacle("an empty array"))?;
                for (cell, scalar) in (0..).zip(layouts.scalars(ty)) {
                    let mut node = self.number(state, first.plus(cell), scalar)?;
                    for &(is_there, target) in others {
                        let there = self.number(state, target.plus(cell), scalar)?;
                        node = self.graph.select(is_there, there, node);
                    }
                    nodes.push(node);
                }
                Ok(nodes)
            }
            Space::Handles if matches!(layouts[ty].form, Form::Opaque) => {
                let (region, index) = self.resource(state, slot)?;
                Ok(vec![self.graph.intern(Head::Handle(region), Scalar::int(64), &[index])])
            }
            Space::Handles => Err(Obstacle("a copy of an array of descriptors")),
            _ => {
                let (locations, memory) = (self.locations(state, slot, space, ty)?, &mut self.trace.memory);
                let read = |(scalar, location)| memory.read(self.graph, memory.length(), &state.path, location, scalar);
                Ok(locations.into_iter().map(read).collect())
            }
        }
    }

    pub(super) fn store(
        &mut self,
        state: &mut State,
        slot: Slot,
        space: Space,
        ty: Type,
        nodes: &[Node],
    ) -> Result<(), Obstacle> {
        if space == Space::Own {
            let pointer = self.pointer(state, slot, space)?;
            for (is_there, target) in self.targets(&pointer, nodes.len())? {
                for (cell, &node) in (0..).zip(nodes) {
                    let value = self.choose(is_there, Value::Number(node), state.get(target.plus(cell)).clone());
                    state.set(target.plus(cell), value);
                }
            }
            return Ok(());
        }
        let discarded = self.number(state, self.register(Register::Discarded), Scalar::BOOL)?;
        let is_alive = self.graph.not(discarded);
        let path: Vec<Node> = state.path.iter().copied().chain(Some(is_alive).filter(|&it| it != Node::TRUE)).collect();
        let guard = self.graph.and(state.guard(), is_alive);
        for ((_, location), &value) in self.locations(state, slot, space, ty)?.into_iter().zip(nodes) {
            self.trace.memory.store(Store { path: path.clone(), guard, location, value });
        }
        Ok(())
    }
}
