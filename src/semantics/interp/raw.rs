//! The instructions that the IR only carries. Those that have no model here are seeded functions of their operands,
//! and are logged as effects unless they are known to have none.

use super::access::Order;
use super::code::{RawStep, Slot, Typed};
use super::layout::{Form, Space};
use super::machine::Machine;
use super::{Address, Cell, Cells, Fault, Place, Taint, atomics, images, library, mix};
use crate::ir::{Effect, Scalar, spv};

/// The bits of an address in the log of effects that number the operands of one effect.
pub const OPERAND_BITS: u32 = 16;

/// What the log has for every way of discarding a fragment.
pub const DISCARD: u64 = spv::Op::Kill as u64;

/// Scalars with their types.
pub type Operands = Vec<(Scalar, Cell)>;

impl RawStep {
    pub fn arg(&self, index: usize) -> Result<Typed, Fault> {
        self.args.get(index).copied().ok_or(Fault::unsupported("an instruction that lacks an operand"))
    }

    pub fn discards(&self) -> bool {
        matches!(self.raw.opcode, spv::Op::Kill | spv::Op::TerminateInvocation | spv::Op::DemoteToHelperInvocation)
    }
}

/// A smooth function of the floats among `operands` and a random one of the rest, between 0 and 1.
pub fn smooth(seed: u64, operands: &[(Scalar, Cell)]) -> f64 {
    let unit = |random: u64| (random >> 40) as f64 / (1 << 24) as f64;
    let (mut hash, mut angle) = (seed, 0.0);
    for (index, &(scalar, cell)) in (0..).zip(operands) {
        match scalar.is_float().then(|| scalar.decode(cell.bits)) {
            Some(value) if value.is_finite() => angle += value * (0.5 + 2.0 * unit(mix(seed, index))),
            Some(_) => hash = mix(hash, index),
            None => hash = mix(hash, cell.bits),
        }
    }
    0.5 + 0.49 * libm::sin(angle + std::f64::consts::TAU * unit(mix(hash, 0)))
}

impl Machine<'_, '_> {
    /// The first cell of an operand.
    pub fn scalar_arg(&self, step: &RawStep, index: usize) -> Result<Cell, Fault> {
        Ok(self.value(step.arg(index)?).first().copied().unwrap_or(Cell::UNDEFINED))
    }

    pub fn operands(&self, args: &[Typed]) -> Operands {
        let mut operands = Operands::new();
        for &arg in args {
            match self.program.layouts.shape(arg.ty) {
                Some(shape) => operands.extend(self.value(arg).into_iter().map(|cell| (shape.scalar, cell))),
                None => operands.extend(self.program.layouts.scalars(arg.ty).into_iter().zip(self.value(arg))),
            }
        }
        operands
    }

    pub fn raw(&mut self, step: &RawStep) -> Result<(), Fault> {
        use spv::Op::*;
        self.spend(4)?;
        let result = match step.raw.opcode {
            Load => return self.load(self.scalar_arg(step, 0)?, self.pointee(step.arg(0)?)?.0, step.out),
            Store => return self.store(self.scalar_arg(step, 0)?, self.pointee(step.arg(0)?)?.0, step.arg(1)?),
            CopyMemory => {
                let (space, ty) = self.pointee(step.arg(1)?)?;
                let cells = self.read(self.scalar_arg(step, 1)?, space, ty, Order::Plain)?;
                return self.write_through(step.arg(0)?, &cells);
            }
            CopyLogical | CopyObject | ExpectKHR => self.value(step.arg(0)?),
            ArrayLength => Cells::from_elem(self.array_length(step)?, 1),
            PtrAccessChain if step.args.len() == 2 => Cells::from_elem(self.pointer_step(step)?, 1),
            IsHelperInvocationEXT => Cells::from_elem(Cell::new(self.invocations[self.current].is_helper.into()), 1),
            DemoteToHelperInvocation => return self.exit(step),
            EmitVertex | EmitStreamVertex => return self.emit_vertex(step),
            CooperativeMatrixLoadKHR => self.load_matrix(step)?,
            CooperativeMatrixStoreKHR => return self.store_matrix(step),
            opcode if atomics::is_atomic(opcode) => Cells::from_elem(self.atomic(step)?, 1),
            opcode if images::is_modelled(opcode) => self.image(step)?,
            _ => match library::eval(self, step)? {
                Some(cells) => cells,
                None => self.unmodelled(step)?,
            },
        };
        self.set_value(step.out, result);
        Ok(())
    }

    pub fn write_through(&mut self, pointer: Typed, cells: &[Cell]) -> Result<(), Fault> {
        let (space, ty) = self.pointee(pointer)?;
        self.write(self.get(pointer.slot), space, ty, cells, Order::Plain)
    }

    /// The length is an input, and no bound on indices: a buffer is as long as the first shader needs.
    fn array_length(&mut self, step: &RawStep) -> Result<Cell, Fault> {
        let (space, ty) = self.pointee(step.arg(0)?)?;
        let buffer = self.address(self.scalar_arg(step, 0)?, space)?.region();
        self.outcome.memory.extent(buffer).implied = u64::MAX;
        let layouts = &self.program.layouts;
        let last = if let Form::Struct(members) = &layouts[ty].form { members.last() } else { None };
        let Some((start, &Form::Array { stride: Some(stride @ 1..), .. })) =
            last.map(|last| (last.offset, &layouts[last.ty].form))
        else {
            return Err(Fault::unsupported("the length of something other than a runtime array"));
        };
        let size = Address::new(self.world.places.region(Place::Size(buffer))?, 0);
        let bytes = self.world.input_within(size, Scalar::I32, |_| 0, |bytes| (bytes % (1 << 31)).max(start + stride));
        Ok(Cell { bits: (bytes.bits.saturating_sub(start) / stride).max(1), ..bytes })
    }

    fn pointer_step(&mut self, step: &RawStep) -> Result<Cell, Fault> {
        let (pointer, index) = (self.scalar_arg(step, 0)?, self.scalar_arg(step, 1)?);
        let notes = self.program.root.module.decls.type_notes(step.arg(0)?.ty);
        let (Some(stride), (Space::Bytes | Space::Physical, _)) =
            (notes.literal(None, spv::Decoration::ArrayStride), self.pointee(step.arg(0)?)?)
        else {
            return Err(Fault::unsupported("pointer arithmetic outside a buffer"));
        };
        let bytes = self.program.layouts.scalar(step.arg(1)?.ty).signed(index.bits).wrapping_mul(stride.into());
        Ok(Cell { bits: pointer.bits.wrapping_add_signed(bytes), ..pointer }.after(index))
    }

    /// Ends or demotes the invocation. The payload of a task shader is compared as an output, not by its pointer.
    pub fn exit(&mut self, step: &RawStep) -> Result<(), Fault> {
        let mut values = step.args.clone();
        values.retain(|arg| self.program.layouts.pointer(arg.ty).is_none());
        self.log(step, &self.operands(&values))?;
        self.invocations[self.current].is_helper |= step.discards();
        Ok(())
    }

    /// Logs all outputs, in an order that does not depend on the module, and makes them undefined.
    fn emit_vertex(&mut self, step: &RawStep) -> Result<(), Fault> {
        let mut outputs = Vec::new();
        for variable in self.program.variables.iter().filter(|variable| variable.value.slot.0 & Slot::OWN != 0) {
            outputs.extend(
                variable.outputs.iter().map(|leaf| (leaf.address, leaf.scalar, variable.value.slot.plus(leaf.cell))),
            );
        }
        outputs.sort_unstable_by_key(|&(address, ..)| address);
        let mut operands = self.operands(&step.args);
        operands.extend(outputs.iter().map(|&(_, scalar, slot)| (scalar, self.get(slot))));
        outputs.iter().for_each(|&(.., slot)| self.set(slot, Cell::UNDEFINED));
        self.log(step, &operands)
    }

    fn log(&mut self, step: &RawStep, operands: &[(Scalar, Cell)]) -> Result<(), Fault> {
        let invocation = &mut self.invocations[self.current];
        if invocation.is_helper {
            return Ok(());
        }
        if operands.len() >= 1 << (OPERAND_BITS - 3) || invocation.effects >= 1 << 20 {
            return Err(Fault::unsupported("too many effects, or one with too many operands"));
        }
        let start = Address::new(self.world.places.region(Place::Effects)?, invocation.effects << OPERAND_BITS);
        invocation.effects += 1;
        let entry = [(Scalar::int(64), Cell::new(if step.discards() { DISCARD } else { step.fingerprint }))];
        let start = start.of_invocation(self.number());
        for (index, &(scalar, cell)) in (0..).zip(entry.iter().chain(operands)) {
            self.outcome.memory.write(start.plus(8 * index), scalar, cell, None);
        }
        self.spend(4 * operands.len() as u64)
    }

    pub fn unmodelled(&mut self, step: &RawStep) -> Result<Cells, Fault> {
        let layouts = &self.program.layouts;
        if layouts.pointer(step.out.ty).is_some() {
            return Err(Fault::unsupported("an instruction that makes a pointer in an unknown way"));
        }
        // Pointers into cells differ between modules, so what they point to stands for them.
        let (mut operands, mut targets) = (Operands::new(), Vec::new());
        for &arg in &step.args {
            match layouts.pointer(arg.ty) {
                Some((space @ (Space::Own | Space::Shared), ty)) => {
                    let cells = self.read(self.get(arg.slot), space, ty, Order::Atomic)?;
                    operands.extend(layouts.scalars(ty).into_iter().zip(cells));
                    let class = self.program.root.module.decls.pointer(arg.ty).map(|(class, _)| class);
                    targets.extend((class != Some(spv::StorageClass::Input)).then_some((arg, space, ty)));
                }
                _ => operands.extend(self.operands(&[arg])),
            }
        }
        let mut seed = mix(self.world.seed(), step.fingerprint);
        if step.effect == Effect::Effectful {
            self.log(step, &operands)?;
            // The log has the operands, so the results need to follow only the history.
            seed = mix(seed, self.invocations[self.current].effects);
            operands.clear();
            for (index, (pointer, space, ty)) in (1..).zip(targets) {
                let cells = invent(mix(seed, index), &layouts.scalars(ty), &[]);
                self.write(self.get(pointer.slot), space, ty, &cells, Order::Atomic)?;
            }
        }
        Ok(invent(seed, &layouts.scalars(step.out.ty), &operands))
    }
}

/// Scalars of these types that depend on `seed` and on every operand. Most integers are small, to serve as indices.
pub fn invent(seed: u64, scalars: &[Scalar], operands: &[(Scalar, Cell)]) -> Cells {
    let origin = origin(operands);
    let lane = |(index, &scalar): (u64, &Scalar)| {
        let value = smooth(mix(seed, index), operands);
        let small = (value * 16.0) as u64;
        let integer = if seed.is_multiple_of(4) { mix(seed, small) } else { small };
        let bits = if scalar.is_float() { scalar.encode(value) } else { integer & scalar.mask() };
        Cell::new(bits).after(origin)
    };
    (0..).zip(scalars).map(lane).collect()
}

/// The taint and the sources of a seeded function of `operands`.
pub fn origin(operands: &[(Scalar, Cell)]) -> Cell {
    let origin = Cell::from_all(0, operands.iter().map(|(_, cell)| cell));
    let has_nan = operands.iter().any(|&(scalar, cell)| scalar.is_float() && !scalar.decode(cell.bits).is_finite());
    Cell { taint: origin.taint | if has_nan { Taint::LOOSE } else { Taint::empty() }, ..origin }
}
