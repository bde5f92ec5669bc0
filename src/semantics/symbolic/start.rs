//! The constants and the variables as an invocation finds them.

use super::pointers::Pointer;
use super::state::{EXIT_CELLS, Register, State, Value};
use super::{Executor, Head, Node, Obstacle};
use crate::ir::{Global, GlobalKind, Op, Raw, Scalar, TypeKind, spv};
use crate::semantics::interp::code::{Move, Slot};
use crate::semantics::interp::constants::{globals, numeric_op};
use crate::semantics::interp::interface::Leaf;
use crate::semantics::interp::layout::Space;
use crate::semantics::interp::{Address, Place, Port, Program};

/// The sources of the specialization constants that the size of a type or of the workgroup depends on.
pub fn sizing_constants(program: &Program) -> u32 {
    let decls = &program.root.module.decls;
    let sizes = decls.types().flat_map(|ty| match decls.type_kind(ty) {
        TypeKind::Array { length, .. } => Vec::from_iter(*length),
        TypeKind::Raw(raw) => globals(raw).collect(),
        _ => Vec::new(),
    });
    let cells = sizes.filter_map(|size| program.fixed.get(program.globals[size]?.0 as usize));
    cells.chain(program.workgroup.iter().flatten()).fold(0, |all, cell| all | cell.sources)
}

impl Executor<'_> {
    pub(super) fn start(&mut self) -> Result<State, Obstacle> {
        let program = self.program;
        self.constants()?;
        let mut state = State::new(program.own_cells);
        let zero = self.graph.word(0);
        state.set_numbers(self.register(Register::Discarded), [Node::FALSE]);
        state.set_numbers(self.register(Register::Epoch), [zero]);
        state.set_numbers(self.register(Register::Exit), [zero; EXIT_CELLS as usize]);
        for variable in program.variables.iter().filter(|variable| variable.value.slot.0 & Slot::OWN != 0) {
            let (slot, count) = (variable.value.slot, program.layouts[variable.value.ty].cells);
            self.spend(count as usize)?;
            match variable.initializer {
                Some(from) => self.copy(&mut state, &[Move { to: slot, from, count }])?,
                None => (0..count).for_each(|cell| state.set(slot.plus(cell), Value::Undefined)),
            }
            // In these stages an output that one invocation leaves alone holds what another has written.
            use spv::ExecutionModel::{MeshEXT, MeshNV, TessellationControl};
            let is_shared = variable.initializer.is_none()
                && matches!(program.root.model(), Some(MeshEXT | MeshNV | TessellationControl));
            for leaf in variable.inputs.iter().chain(variable.outputs.iter().filter(|_| is_shared)) {
                state.set_numbers(slot.plus(leaf.cell), [self.input(leaf)?]);
            }
        }
        Ok(state)
    }

    fn constants(&mut self) -> Result<(), Obstacle> {
        let (program, decls) = (self.program, &self.program.root.module.decls);
        self.spend(program.fixed.len())?;
        // The cells that are not those of a constant hold pointers, or are shared memory, which is never read here.
        self.fixed = program.fixed.iter().map(|cell| Pointer::to(cell.bits)).collect();
        for &(slot, scalar) in &program.numbers {
            self.fixed[slot.0 as usize] =
                Value::Number(self.graph.constant(scalar, program.fixed[slot.0 as usize].bits));
        }
        for global in decls.globals() {
            let (Some(slot), ty) = (program.globals[global], decls.global_type(global)) else { continue };
            let (first, kind) = (slot.0 as usize, decls.global_kind(global));
            if matches!(kind, GlobalKind::Variable { .. }) {
                if matches!(program.layouts.pointer(ty), Some((Space::Bytes, _))) && !self.is_read_only(global) {
                    self.writable.push(Address(program.fixed[first].bits).region());
                }
                continue;
            }
            let scalars = program.layouts.scalars(ty);
            let cells = &program.fixed[first..][..scalars.len()];
            let values = match kind {
                _ if cells.iter().all(|cell| cell.sources & !self.settings.pinned == 0) => {
                    let value = |(cell, scalar): (&crate::semantics::interp::Cell, Scalar)| match cell.is_undefined() {
                        true => Value::Undefined,
                        false => Value::Number(self.graph.constant(scalar, cell.bits)),
                    };
                    Some(cells.iter().zip(scalars).map(value).collect())
                }
                GlobalKind::Raw(raw) => self.specialized(global, raw),
                GlobalKind::Composite(parts) => self.joined(parts.iter().copied()),
                _ => None,
            };
            let values = values.filter(|values| values.len() == cells.len());
            self.fixed.splice(first..first + cells.len(), values.unwrap_or(vec![Value::Unknown; cells.len()]));
        }
        Ok(())
    }

    fn is_read_only(&self, variable: Global) -> bool {
        use spv::Decoration::{Block, NonWritable};
        let decls = &self.program.root.module.decls;
        let Some((class, mut ty)) = decls.pointer(decls.global_type(variable)) else { return false };
        while let &TypeKind::Array { element, .. } = decls.type_kind(ty) {
            ty = element;
        }
        let (notes, members) = (decls.type_notes(ty), decls.part_count(ty).unwrap_or(0) as u32);
        class == spv::StorageClass::PushConstant
            || class == spv::StorageClass::Uniform && notes.has(Block)
            || decls.global_notes(variable).has(NonWritable)
            || members > 0 && (0..members).all(|member| notes.find(Some(member), NonWritable).is_some())
    }

    /// The cells of earlier constants.
    fn joined(&self, parts: impl Iterator<Item = Global>) -> Option<Vec<Value>> {
        let cells = |part: Global| {
            let count = self.program.layouts[self.program.root.module.decls.global_type(part)].cells;
            Some(&self.fixed[self.program.globals[part]?.0 as usize..][..count as usize])
        };
        Some(parts.map(cells).collect::<Option<Vec<_>>>()?.concat())
    }

    /// A constant that depends on specialization.
    fn specialized(&mut self, global: Global, raw: &Raw) -> Option<Vec<Value>> {
        use spv::Op::*;
        let decls = &self.program.root.module.decls;
        let (ty, mut args) = (decls.global_type(global), globals(raw).collect::<Vec<_>>());
        match (raw.opcode, raw.literal(0).and_then(spv::Op::from_u32)) {
            (SpecConstant | SpecConstantTrue | SpecConstantFalse, _) => {
                let id = decls.global_notes(global).literal(None, spv::Decoration::SpecId)?;
                let head = Head::Specialization(Address::new(self.places.region(Place::Specialization(id)).ok()?, 0));
                Some(vec![Value::Number(self.graph.intern(head, self.program.layouts.scalar(ty), &[]))])
            }
            (SpecConstantComposite | ConstantComposite, _) => self.joined(args.into_iter()),
            (SpecConstantOp, Some(CompositeExtract)) if decls.shape(decls.global_type(*args.first()?))?.is_vector() => {
                Some(vec![self.joined(args.into_iter())?.get(raw.literal(1)? as usize)?.clone()])
            }
            (SpecConstantOp, Some(opcode)) => {
                let (op, shape) = (numeric_op(decls, opcode, &mut args, ty)?, decls.shape(ty)?);
                let operands: Vec<_> = args.iter().map(|&arg| self.joined([arg].into_iter())).collect::<Option<_>>()?;
                let lane = |lane: usize| {
                    let node = |cells: &Vec<Value>| {
                        if let Value::Number(node) = cells[lane % cells.len()] { Some(node) } else { None }
                    };
                    let nodes: Vec<Node> = operands.iter().map(node).collect::<Option<_>>()?;
                    Some(Value::Number(self.graph.apply(op, shape.scalar, &nodes)))
                };
                op.signature().is_lanewise().then(|| (0..shape.lanes()).map(lane).collect())?
            }
            _ => None,
        }
    }

    /// Of the built-ins, only the ids of an invocation are bound by rules here. The others may be anything.
    fn input(&mut self, leaf: &Leaf) -> Result<Node, Obstacle> {
        use spv::BuiltIn::*;
        let built_in = match self.places.place(leaf.address.region()) {
            Place::Input(Port::BuiltIn(number)) if leaf.scalar == Scalar::I32 => spv::BuiltIn::from_u32(number),
            _ => None,
        };
        let axis = (leaf.address.offset() as usize / 8).min(2);
        Ok(match built_in.zip(self.program.workgroup_size()) {
            Some((LocalInvocationIndex, sizes)) => self.local_index(sizes)?,
            Some((LocalInvocationId, sizes)) => self.local_id(sizes, axis)?,
            Some((GlobalInvocationId, sizes)) => {
                let (group, local) = (self.chosen(WorkgroupId, axis)?, self.local_id(sizes, axis)?);
                let first = self.graph.with_constant(Op::IMul, group, sizes[axis]);
                self.graph.same(Op::IAdd, &[first, local])
            }
            Some((WorkgroupSize, sizes)) => self.graph.word(sizes[axis]),
            _ => self.graph.intern(Head::Input(leaf.address), leaf.scalar, &[]),
        })
    }

    fn chosen(&mut self, built_in: spv::BuiltIn, lane: usize) -> Result<Node, Obstacle> {
        let region = self.places.region(Place::Input(Port::BuiltIn(built_in as u32)))?;
        Ok(self.graph.intern(Head::Input(Address::new(region, 8 * lane as u64)), Scalar::I32, &[]))
    }

    fn local_index(&mut self, sizes: [u64; 3]) -> Result<Node, Obstacle> {
        let total = sizes.into_iter().try_fold(1, u64::checked_mul).filter(|total| (1..1 << 32).contains(total));
        let last = total.ok_or(Obstacle("a workgroup size that no GPU has"))? - 1;
        let index = self.chosen(spv::BuiltIn::LocalInvocationIndex, 0)?;
        Ok(if last == 0 { self.graph.word(0) } else { self.graph.with_constant(Op::UMin, index, last) })
    }

    fn local_id(&mut self, sizes: [u64; 3], axis: usize) -> Result<Node, Obstacle> {
        let index = self.local_index(sizes)?;
        let along = self.graph.with_constant(Op::UDiv, index, sizes[..axis].iter().product());
        Ok(match sizes[axis] {
            1 => self.graph.word(0),
            _ if sizes[axis + 1..].iter().all(|&size| size == 1) => along,
            size => self.graph.with_constant(Op::UMod, along, size),
        })
    }
}
