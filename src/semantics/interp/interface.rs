//! Inputs and outputs: how each is matched between modules, filled at the start and collected at the end.

use super::built_ins::possible;
use super::code::{Move, Slot, Typed};
use super::layout::Form;
use super::machine::Machine;
use super::{Address, Cell, Fault, Place, Places, Port, Program, mix};
use crate::ir::{Global, Notes, Scalar, Type, spv};
use crate::support::hash::HashMap;

/// A variable that is kept in cells.
pub struct Variable {
    pub name: String,
    pub value: Typed,
    pub initializer: Option<Slot>,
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
            // What a shader passes to another is compared where it does so.
            Private | Workgroup | RayPayloadKHR | CallableDataKHR => Faces { input: false, output: false },
            TaskPayloadWorkgroupEXT => {
                let is_task = self.root.model() == Some(spv::ExecutionModel::TaskEXT);
                Faces { input: !is_task, output: is_task }
            }
            _ => Faces { input: class != Output, output: class != Input },
        };
        let port = match stated_port(notes, None) {
            // An entry point has only one of each.
            _ if matches!(
                class,
                IncomingRayPayloadKHR | IncomingCallableDataKHR | HitAttributeKHR | TaskPayloadWorkgroupEXT
            ) =>
            {
                (Port::Rank(class, 0), 0)
            }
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
            // What is both keeps its value in a shader that does not mention it, as a buffer does.
            let output = if faces.input { Place::Input(port) } else { Place::Output(port) };
            variable.outputs.extend(faces.output.then(|| leaf(output)).transpose()?);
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
        let built_in = match self.world.places.place(leaf.address.region()) {
            Place::Input(Port::BuiltIn(number)) => spv::BuiltIn::from_u32(number),
            _ => None,
        };
        if let Some(cell) = built_in.map(|built_in| self.built_in(built_in, lane, leaf.scalar)).transpose()?.flatten() {
            return Ok(Cell { bits: cell.bits & leaf.scalar.mask(), ..cell });
        }
        let is_fragment = self.program.root.model() == Some(spv::ExecutionModel::Fragment);
        let address = leaf.address.of_invocation(if is_fragment { 0 } else { self.current });
        let possible = |bits| built_in.map_or(bits, |built_in| possible(built_in, leaf.scalar, bits));
        let mut cell = self.world.input_within(address, leaf.scalar, |_| 0, possible);
        if is_fragment && leaf.scalar.is_float() && self.current != 0 {
            // A gentle slope across the quad.
            let slope = |axis| (mix(self.world.seed(), leaf.address.0 + axis) % 17) as f64 / 256.0 - 1.0 / 32.0;
            let rise = (self.current & 1) as f64 * slope(0) + (self.current >> 1 & 1) as f64 * slope(1);
            cell.bits = leaf.scalar.encode(leaf.scalar.decode(cell.bits) + rise);
        }
        Ok(cell)
    }
}
