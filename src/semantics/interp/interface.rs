//! Inputs and outputs: how each is matched between modules, filled at the start and collected at the end.

use super::code::{Move, Slot, Typed};
use super::layout::Form;
use super::machine::{Machine, SUBGROUP_SIZE};
use super::{Address, Cell, Fault, Place, Places, Port, Program, mix};
use crate::ir::{Global, Notes, Scalar, Type, spv};
use crate::support::hash::HashMap;

/// A variable that is kept in cells.
pub struct Variable {
    pub name: String,
    pub value: Typed,
    initializer: Option<Slot>,
    pub inputs: Vec<Leaf>,
    pub outputs: Vec<Leaf>,
}

/// One scalar of an input or output.
#[derive(Clone, Copy)]
pub struct Leaf {
    pub cell: u32,
    pub scalar: Scalar,
    pub address: Address,
}

/// Which ways a variable faces.
#[derive(Clone, Copy)]
struct Faces {
    input: bool,
    output: bool,
}

/// The port that `notes` give a variable or member, and its first component.
fn stated_port(notes: &Notes, member: Option<u32>) -> Option<(Port, u32)> {
    use spv::Decoration::{BuiltIn, Component, Index, Location};
    let number = |kind| notes.literal(member, kind);
    let location = number(Location).map(|location| Port::Location(location ^ number(Index).unwrap_or(0) << 16));
    Some((number(BuiltIn).map(Port::BuiltIn).or(location)?, number(Component).unwrap_or(0)))
}

impl Program<'_> {
    pub fn has_output(&self, region: u16) -> bool {
        self.variables.iter().flat_map(|variable| &variable.outputs).any(|leaf| leaf.address.region() == region)
    }

    pub(super) fn connect_variable(
        &mut self,
        global: Global,
        class: spv::StorageClass,
        value: Typed,
        initializer: Option<Slot>,
        places: &mut Places,
    ) -> Result<(), Fault> {
        use spv::StorageClass::*;
        let notes = self.root.module.decls.global_notes(global);
        let faces = match class {
            Private | Workgroup => Faces { input: false, output: false },
            _ => Faces { input: class != Output, output: class != Input },
        };
        let port = match stated_port(notes, None) {
            Some((Port::Location(location), _)) if faces.input && faces.output => (Port::Rank(class, !location), 0),
            None if faces.input || faces.output => (self.rank(global, class), 0),
            port => port.unwrap_or((Port::Result, 0)),
        };
        let name = notes.name.clone().unwrap_or_default();
        self.connect(
            Variable { name, value, initializer, inputs: Vec::new(), outputs: Vec::new() },
            port,
            faces,
            places,
        )
    }

    /// Connects the outputs that only have an initializer, or else the parameters and the result.
    pub(super) fn connect_root(&mut self, places: &mut Places) -> Result<(), Fault> {
        let (decls, function) = (&self.root.module.decls, &self.root.module.functions[self.root.func]);
        for &global in self.root.entry.map_or(&[][..], |entry| &entry.interface) {
            if matches!(decls.pointer(decls.global_type(global)), Some((spv::StorageClass::Output, _))) {
                self.global(global, places)?;
            }
        }
        let variable = |name: &str, value, initializer| Variable {
            name: name.into(),
            value,
            initializer,
            inputs: Vec::new(),
            outputs: Vec::new(),
        };
        let params = self.functions[&self.root.func].1.clone();
        for ((index, mut value), inst) in (0..).zip(params).zip(function.params()) {
            let name = function.inst_notes.get(inst).and_then(|notes| notes.name.as_deref()).unwrap_or_default();
            let pointee = self.layouts.pointer(value.ty).filter(|(space, _)| *space == super::layout::Space::Own);
            if let Some((_, ty)) = pointee {
                let slot = self.own(self.layouts[ty].cells)?;
                let pointer = self.fixed(1, Cell::new(slot.0.into()))?;
                self.variables.push(variable(name, value, Some(pointer)));
                value = Typed { slot, ty };
            }
            let faces = Faces { input: true, output: pointee.is_some() };
            self.connect(variable(name, value, None), (Port::Parameter(index), 0), faces, places)?;
        }
        self.result.slot = self.own(self.layouts[self.result.ty].cells)?;
        self.connect(variable("", self.result, None), (Port::Result, 0), Faces { input: false, output: true }, places)
    }

    fn connect(
        &mut self,
        mut variable: Variable,
        port: (Port, u32),
        faces: Faces,
        places: &mut Places,
    ) -> Result<(), Fault> {
        let mut ports = Vec::new();
        if faces.input || faces.output {
            self.ports(variable.value.ty, 0, port, &mut ports);
        }
        let mut used = HashMap::<Port, u64>::default();
        for (cell, scalar, (port, component)) in ports {
            let next = used.entry(port).or_insert(component.into());
            let mut leaf = |place| Ok(Leaf { cell, scalar, address: Address::new(places.region(place)?, *next * 8) });
            variable.inputs.extend(faces.input.then(|| leaf(Place::Input(port))).transpose()?);
            variable.outputs.extend(faces.output.then(|| leaf(Place::Output(port))).transpose()?);
            *next += 1;
        }
        self.variables.push(variable);
        Ok(())
    }

    /// Lists each scalar in `ty` with its cell and its port.
    fn ports(&self, ty: Type, cell: u32, port: (Port, u32), found: &mut Vec<(u32, Scalar, (Port, u32))>) {
        match &self.layouts[ty].form {
            &Form::Numeric(shape) => {
                found.extend((0..shape.lanes() as u32).map(|lane| (cell + lane, shape.scalar, port)))
            }
            &Form::Array { element, count, .. } => (0..count.unwrap_or(0) as u32)
                .for_each(|index| self.ports(element, cell + self.layouts.part_cell(ty, index), port, found)),
            Form::Struct(members) => {
                for (index, member) in (0..).zip(members) {
                    let stated = stated_port(self.root.module.decls.type_notes(ty), Some(index));
                    self.ports(member.ty, cell + member.cell, stated.unwrap_or(port), found);
                }
            }
            Form::Pointer { .. } | Form::Opaque => found.push((cell, Scalar::int(64), port)),
            Form::Void => {}
        }
    }
}

impl Machine<'_, '_> {
    /// Fills the variables of the current invocation.
    pub fn start(&mut self) -> Result<(), Fault> {
        for variable in &self.program.variables {
            let (slot, count) = (variable.value.slot, self.program.layouts[variable.value.ty].cells);
            if slot.0 & Slot::OWN == 0 && self.current != 0 {
                continue;
            }
            match variable.initializer {
                Some(from) => self.copy(Move { to: slot, from, count }),
                None => self.clear(slot, count),
            }
            for leaf in &variable.inputs {
                let cell = self.input(leaf)?;
                self.set(slot.plus(leaf.cell), cell);
            }
            self.spend(variable.inputs.len() as u64)?;
        }
        Ok(())
    }

    /// Collects the outputs of all invocations.
    pub fn finish(&mut self) -> Result<(), Fault> {
        for invocation in 0..self.invocations.len() {
            self.switch_to(invocation);
            let is_seen = |variable: &&Variable| invocation == 0 || variable.value.slot.0 & Slot::OWN != 0;
            for variable in self.program.variables.iter().filter(is_seen) {
                for leaf in &variable.outputs {
                    let cell = self.get(variable.value.slot.plus(leaf.cell));
                    // An output that was never set is no result, not even an undefined one.
                    if cell != Cell::UNDEFINED && !self.invocations[invocation].is_helper {
                        self.outcome.memory.write(leaf.address.of_invocation(invocation), leaf.scalar, cell, None);
                    }
                }
                self.spend(variable.outputs.len() as u64)?;
            }
        }
        Ok(())
    }

    fn input(&mut self, leaf: &Leaf) -> Result<Cell, Fault> {
        let lane = leaf.address.offset() / 8;
        if let Place::Input(Port::BuiltIn(number)) = self.world.places.place(leaf.address.region())
            && let Some(built_in) = spv::BuiltIn::from_u32(number)
            && let Some(cell) = self.built_in(built_in, lane, leaf.scalar)?
        {
            return Ok(Cell { bits: cell.bits & leaf.scalar.mask(), ..cell });
        }
        if self.program.root.model() != Some(spv::ExecutionModel::Fragment) {
            return Ok(self.world.input(leaf.address.of_invocation(self.current), leaf.scalar, |_| 0));
        }
        let mut cell = self.world.input(leaf.address, leaf.scalar, |_| 0);
        if leaf.scalar.is_float() && self.current != 0 {
            // A gentle slope across the quad.
            let slope = |axis| (mix(self.world.seed(), leaf.address.0 + axis) % 17) as f64 / 256.0 - 1.0 / 32.0;
            let rise = (self.current & 1) as f64 * slope(0) + (self.current >> 1 & 1) as f64 * slope(1);
            cell.bits = leaf.scalar.encode(leaf.scalar.decode(cell.bits) + rise);
        }
        Ok(cell)
    }

    /// A free choice of `lane` of a built-in, from which related ones follow.
    fn chosen(&mut self, built_in: spv::BuiltIn, lane: u64, scalar: Scalar) -> Result<Cell, Fault> {
        let region = self.world.places.region(Place::Input(Port::BuiltIn(built_in as u32)))?;
        Ok(self.world.input(Address::new(region, lane * 8), scalar, |_| lane as u32))
    }

    /// The built-ins whose values are bound by rules.
    fn built_in(&mut self, built_in: spv::BuiltIn, lane: u64, scalar: Scalar) -> Result<Option<Cell>, Fault> {
        use spv::BuiltIn::*;
        let sizes =
            self.program.workgroup.map_or([self.invocations.len() as u64, 1, 1], |axes| axes.map(|axis| axis.bits));
        let (axis, total, width) = (lane.min(2) as usize, sizes.iter().product::<u64>(), SUBGROUP_SIZE as u64);
        let with = |cell: Cell, bits| Cell { bits, ..cell };
        let below = |count: u64| ((1u128 << count) - 1).checked_shr(32 * lane as u32).unwrap_or(0) as u64;
        Ok(Some(match built_in {
            WorkgroupId => self.chosen(WorkgroupId, lane, Scalar::I32).map(|id| with(id, id.bits % 0xffff))?,
            NumWorkgroups => {
                let (id, count) =
                    (self.chosen(WorkgroupId, lane, Scalar::I32)?, self.chosen(NumWorkgroups, lane, Scalar::I32)?);
                with(count, count.bits.clamp(id.bits % 0xffff + 1, 0xffff)).after(id)
            }
            GlobalInvocationId => {
                let (id, local) = (self.chosen(WorkgroupId, lane, Scalar::I32)?, self.local_index(total)?);
                with(id, id.bits % 0xffff * sizes[axis] + along(local.bits, sizes, axis)).after(local)
            }
            LocalInvocationId => self.local_index(total).map(|index| with(index, along(index.bits, sizes, axis)))?,
            LocalInvocationIndex => self.local_index(total)?,
            WorkgroupSize => Cell::new(sizes[axis]),
            SubgroupSize => Cell::new(width),
            NumSubgroups => Cell::new(total.div_ceil(width)),
            SubgroupId => self.local_index(total).map(|index| with(index, index.bits / width))?,
            SubgroupLocalInvocationId
            | SubgroupEqMask
            | SubgroupLtMask
            | SubgroupLeMask
            | SubgroupGtMask
            | SubgroupGeMask => {
                let index = self.local_index(total)?;
                let id = index.bits % width;
                with(
                    index,
                    match built_in {
                        SubgroupEqMask => below(id + 1) & !below(id),
                        SubgroupLtMask => below(id),
                        SubgroupLeMask => below(id + 1),
                        SubgroupGtMask => below(width) & !below(id + 1),
                        SubgroupGeMask => below(width) & !below(id),
                        _ => id,
                    },
                )
            }
            HelperInvocation => Cell::new(0),
            FragCoord if scalar.is_float() => {
                let cell = self.chosen(FragCoord, lane, scalar)?;
                let value = Some(scalar.decode(cell.bits).abs()).filter(|value| value.is_finite()).unwrap_or(0.0);
                with(
                    cell,
                    scalar.encode(match lane {
                        0 | 1 => libm::floor(value % 4096.0) + 0.5 + (self.current >> lane & 1) as f64,
                        2 => value % 1.0,
                        _ => value.max(1.0 / 1024.0),
                    }),
                )
            }
            _ => return Ok(None),
        }))
    }

    /// When only part of the workgroup runs, an input says which.
    fn local_index(&mut self, total: u64) -> Result<Cell, Fault> {
        let count = self.invocations.len() as u64;
        let first =
            if count < total { self.chosen(spv::BuiltIn::LocalInvocationIndex, 0, Scalar::I32)? } else { Cell::new(0) };
        Ok(Cell { bits: first.bits / count % (total / count) * count + self.current as u64, ..first })
    }
}

/// One coordinate of the invocation with this index.
fn along(index: u64, sizes: [u64; 3], axis: usize) -> u64 {
    index / sizes[..axis].iter().product::<u64>() % sizes[axis]
}
