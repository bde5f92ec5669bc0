//! The instructions that the IR only carries: unknown functions if they have no effect, and else events.

use super::memory::Written;
use super::state::{EXIT_CELLS, Register, State, Value};
use super::{Event, Executor, Extent, Head, Node, Obstacle, Region};
use crate::ir::{Effect, Op, Scalar, Type, spv};
use crate::semantics::interp::code::{Move, RawStep, Slot, Typed};
use crate::semantics::interp::layout::{Form, Space};
use crate::semantics::interp::{Address, is_derivative, mix};
use std::collections::BTreeMap;

/// Whether others may read or write buffers and shared memory at this instruction.
fn synchronizes(opcode: spv::Op) -> bool {
    use spv::Op::*;
    !matches!(opcode, ExtInst | ImageWrite | SetMeshOutputsEXT)
        && !matches!(opcode, EmitVertex | EmitStreamVertex | EndPrimitive | EndStreamPrimitive)
}

impl Executor<'_> {
    pub(super) fn pointee(&self, pointer: Typed) -> Result<(Space, Type), Obstacle> {
        self.program.layouts.pointer(pointer.ty).ok_or(Obstacle("an untyped pointer"))
    }

    pub(super) fn raw(&mut self, state: &mut State, step: &RawStep) -> Result<(), Obstacle> {
        use spv::Op::*;
        let discarded = self.number(state, self.register(Register::Discarded), Scalar::BOOL)?;
        let result = match step.raw.opcode {
            CopyLogical | CopyObject | ExpectKHR => {
                let count = self.program.layouts[step.out.ty].cells;
                return self.copy(state, &[Move { to: step.out.slot, from: step.arg(0)?.slot, count }]);
            }
            CopyMemory if step.raw.operands.len() == 2 => {
                let [(to_space, to), (from_space, from)] = [self.pointee(step.arg(0)?)?, self.pointee(step.arg(1)?)?];
                let nodes = self.load(state, step.arg(1)?.slot, from_space, from)?;
                return self.store(state, step.arg(0)?.slot, to_space, to, &nodes);
            }
            DemoteToHelperInvocation => {
                state.set_numbers(self.register(Register::Discarded), [Node::TRUE]);
                return Ok(());
            }
            IsHelperInvocationEXT => {
                let was_helper = self.graph.intern(Head::Across(step.fingerprint), Scalar::BOOL, &[]);
                vec![self.graph.or(was_helper, discarded)]
            }
            ArrayLength => vec![self.array_length(state, step)?],
            opcode if is_derivative(opcode) => self
                .numbers(state, step.arg(0)?)?
                .into_iter()
                .map(|lane| self.derivative(state, opcode, lane))
                .collect(),
            _ if step.effect == Effect::Effectful => self.event(state, step, discarded)?,
            _ => match self.image(state, step)? {
                Some(result) => result,
                None => self.unknown(state, step, discarded)?,
            },
        };
        state.set_numbers(step.out.slot, result);
        Ok(())
    }

    fn unknown(&mut self, state: &State, step: &RawStep, discarded: Node) -> Result<Vec<Node>, Obstacle> {
        let mut operands =
            step.args.iter().map(|&arg| self.numbers(state, arg)).collect::<Result<Vec<_>, _>>()?.concat();
        let (head, key): (fn(u64) -> Head, _) = match step.effect {
            Effect::Pure | Effect::Pinned => (Head::Function, step.fingerprint),
            Effect::Convergent => {
                operands.extend([state.guard(), discarded]);
                (Head::Across, mix(step.fingerprint, self.open_loop.map_or(0, |it| u64::from(it) + 1)))
            }
            _ => return Err(Obstacle("an instruction that reads memory or other invocations in an unknown way")),
        };
        let scalars = self.program.layouts.scalars(step.out.ty);
        let key = mix(key, scalars.len() as u64);
        Ok((0..)
            .zip(scalars)
            .map(|(lane, scalar)| self.graph.intern(head(mix(key, lane)), scalar, &operands))
            .collect())
    }

    fn array_length(&mut self, state: &State, step: &RawStep) -> Result<Node, Obstacle> {
        let (layouts, (_, ty)) = (&self.program.layouts, self.pointee(step.arg(0)?)?);
        let last = if let Form::Struct(members) = &layouts[ty].form { members.last() } else { None };
        let Some((start, &Form::Array { stride: Some(stride @ 1..), .. })) =
            last.map(|it| (it.offset, &layouts[it.ty].form))
        else {
            return Err(Obstacle("the length of something other than a runtime array"));
        };
        let (region, descriptor) = self.resource(state, step.arg(0)?.slot)?;
        let key = [region.into(), start, stride].into_iter().fold(step.raw.opcode as u64, mix);
        let length = self.graph.intern(Head::Function(key), Scalar::I32, &[descriptor]);
        let length = self.graph.with_constant(Op::UMin, length, (1 << 31) / stride);
        let bytes = self.graph.with_constant(Op::IMul, length, stride);
        let end = self.graph.with_constant(Op::IAdd, bytes, start);
        self.trace.extents.push(Extent { guard: Node::TRUE, region, descriptor, end, is_access: false });
        Ok(length)
    }

    fn event(&mut self, state: &mut State, step: &RawStep, discarded: Node) -> Result<Vec<Node>, Obstacle> {
        use spv::Op::*;
        let (layouts, opcode, number) = (&self.program.layouts, step.raw.opcode, self.trace.events.len() as u32);
        let (mut key, mut operands, mut targets) = (step.fingerprint, vec![discarded], Vec::new());
        for &arg in &step.args {
            match layouts.pointer(arg.ty).filter(|_| !matches!(self.get(state, arg.slot), Value::Number(_))) {
                Some((space @ (Space::Own | Space::Handles), ty)) => {
                    operands.extend(self.load(state, arg.slot, space, ty)?);
                    let class = self.program.root.module.decls.pointer(arg.ty).map(|(class, _)| class);
                    targets.extend(
                        (space == Space::Own && class != Some(spv::StorageClass::Input)).then_some((arg.slot, ty)),
                    );
                }
                Some((space, ty)) => {
                    for (scalar, location) in self.locations(state, arg.slot, space, ty)? {
                        let region = match location.region {
                            Region::Buffer(region) => region.into(),
                            Region::Shared(rank) => 1 << 32 | u64::from(rank),
                            Region::Payload => 2 << 32,
                        };
                        key = mix(mix(key, region), scalar.bits.into());
                        operands.extend([location.descriptor, location.offset]);
                    }
                }
                None => operands.extend(self.numbers(state, arg)?),
            }
        }
        let shows_outputs = matches!(opcode, EmitVertex | EmitStreamVertex | ControlBarrier | ReportIntersectionKHR);
        let outputs = if shows_outputs { self.outputs(state)? } else { BTreeMap::new() };
        let memory = synchronizes(opcode).then(|| self.trace.memory.length());
        let (name, guard, traps) = (format!("Op{}", step.raw.name()), state.guard(), self.trace.traps.len());
        self.trace.events.push(Event { name, key, guard, operands, outputs, memory, traps });
        if synchronizes(opcode) {
            self.trace.memory.refresh(&state.path, guard, number, Written { is_all: true, ..Written::default() });
        }
        if synchronizes(opcode) || opcode == ImageWrite {
            state.set_numbers(self.register(Register::Epoch), [self.graph.word(u64::from(number) + 1)]);
        }
        for (slot, address, scalar) in self.output_cells().filter(|_| shows_outputs && opcode != ReportIntersectionKHR)
        {
            let left = self.graph.intern(Head::Result { event: number, part: !address.0 }, scalar, &[]);
            state.set(slot, if opcode == ControlBarrier { Value::Number(left) } else { Value::Undefined });
        }
        let mut parts = 0..;
        let mut results = |executor: &mut Self, ty| -> Vec<Node> {
            let result = |(scalar, part)| executor.graph.intern(Head::Result { event: number, part }, scalar, &[]);
            layouts.scalars(ty).into_iter().zip(&mut parts).map(result).collect()
        };
        for (slot, ty) in targets {
            let left = results(self, ty);
            self.store(state, slot, Space::Own, ty, &left)?;
        }
        Ok(results(self, step.out.ty))
    }

    /// Adds an event at which memory is compared, and returns its number.
    pub(super) fn show_memory(&mut self, state: &State, name: &str) -> u32 {
        let (memory, traps) = (Some(self.trace.memory.length()), self.trace.traps.len());
        let (guard, outputs) = (state.guard(), BTreeMap::new());
        self.trace.events.push(Event {
            name: name.into(),
            key: 0,
            guard,
            operands: Vec::new(),
            outputs,
            memory,
            traps,
        });
        self.trace.events.len() as u32 - 1
    }

    /// The outputs that are in the invocation's own cells.
    pub(super) fn output_cells(&self) -> impl Iterator<Item = (Slot, Address, Scalar)> + use<> {
        let variables = self.program.variables.iter().filter(|variable| variable.value.slot.0 & Slot::OWN != 0);
        let cells = variables
            .flat_map(|it| it.outputs.iter().map(|leaf| (it.value.slot.plus(leaf.cell), leaf.address, leaf.scalar)));
        cells.collect::<Vec<_>>().into_iter()
    }

    fn outputs(&mut self, state: &State) -> Result<BTreeMap<Address, Node>, Obstacle> {
        let mut outputs = BTreeMap::new();
        for (slot, address, scalar) in self.output_cells() {
            self.spend(1)?;
            if outputs.insert(address, self.number(state, slot, scalar)?).is_some() {
                return Err(Obstacle("two outputs in one place"));
            }
        }
        Ok(outputs)
    }

    pub(super) fn exit(&mut self, mut state: State, step: &RawStep) -> Result<(), Obstacle> {
        if step.discards() {
            state.set_numbers(self.register(Register::Discarded), [Node::TRUE]);
        } else {
            let mut words = vec![self.graph.word(step.raw.opcode as u64)];
            for &arg in step.args.iter().filter(|arg| self.program.layouts.pointer(arg.ty).is_none()) {
                words.extend(self.numbers(&state, arg)?);
            }
            if words.len() > EXIT_CELLS as usize {
                return Err(Obstacle("an unknown way to end"));
            }
            state.set_numbers(self.register(Register::Exit), words);
        }
        self.ended.push(state);
        Ok(())
    }

    pub(super) fn finish(&mut self, state: &State) -> Result<(), Obstacle> {
        let discarded = self.number(state, self.register(Register::Discarded), Scalar::BOOL)?;
        let mut operands = vec![discarded];
        for cell in 0..EXIT_CELLS {
            operands.push(self.number(state, self.register(Register::Exit).plus(cell), Scalar::I32)?);
        }
        let mut outputs = self.outputs(state)?;
        for output in outputs.values_mut() {
            let undefined = self.graph.undefined(self.graph.scalar(*output));
            *output = self.graph.select(discarded, undefined, *output);
        }
        let (memory, traps) = (Some(self.trace.memory.length()), self.trace.traps.len());
        self.trace.events.push(Event {
            name: "the end".into(),
            key: 1,
            guard: state.guard(),
            operands,
            outputs,
            memory,
            traps,
        });
        Ok(())
    }
}
