//! Turns a function into steps. There is no recursion, so every value has one slot for the whole run.

use super::code::{Edge, Index, Lanewise, Move, Position, RawStep, Slot, Step, Stride, Typed, Whole};
use super::layout::{Form, Space};
use super::{Cell, Crew, Fault, Places, Program, atomics, mix, tangled};
use crate::ir::{
    self, Block, Cfg, Decls, Freedoms, Func, Function, Inst, InstData, Op, Operand, Raw, Terminator, Type, Value,
    ValueKind, spv,
};
use cranelift_entity::SecondaryMap;

pub(super) struct Compiler<'p, 'a> {
    pub program: &'p mut Program<'a>,
    places: &'p mut Places,
    decls: &'a Decls,
    function: &'a Function,
    slots: SecondaryMap<Inst, Slot>,
    numbers: SecondaryMap<Block, u32>,
    counters: SecondaryMap<Block, Option<Slot>>,
    /// The open loops: each one's header and merge block.
    loops: Vec<(Block, Block)>,
    block: Block,
}

impl Program<'_> {
    /// The functions that `func` calls must have been compiled.
    pub(super) fn compile(&mut self, func: Func, places: &mut Places) -> Result<(), Fault> {
        let module = self.root.module;
        let function = &module.functions[func];
        let cfg = Cfg::new(function);
        let mut compiler = Compiler {
            program: self,
            places,
            decls: &module.decls,
            function,
            slots: SecondaryMap::new(),
            numbers: SecondaryMap::new(),
            counters: SecondaryMap::new(),
            loops: Vec::new(),
            block: function.entry,
        };
        cfg.order().iter().try_for_each(|&block| compiler.declare(block))?;
        let params = function.params().iter().map(|&param| compiler.typed(param.into())).collect::<Result<_, _>>()?;
        compiler.program.functions.insert(func, (compiler.numbers[function.entry], params));
        for &block in cfg.layout() {
            compiler.loops.retain(|&(_, merge)| merge != block);
            if cfg.is_reachable(block) {
                compiler.block(block)?;
            }
        }
        Ok(())
    }
}

impl Compiler<'_, '_> {
    fn declare(&mut self, block: Block) -> Result<(), Fault> {
        let data = &self.function.blocks[block];
        self.numbers[block] = self.program.blocks.len() as u32;
        self.program.blocks.push(data.terminator != Terminator::Unreachable);
        self.program.starts.push(0);
        if data.merge.continuing().is_some() {
            self.counters[block] = Some(self.program.own(1)?);
        }
        for &param in &data.params {
            self.slots[param] = self.program.own(self.cells(self.function.insts[param].ty))?;
        }
        Ok(())
    }

    fn block(&mut self, block: Block) -> Result<(), Fault> {
        let data = &self.function.blocks[block];
        self.block = block;
        self.program.starts[self.numbers[block] as usize] = self.program.steps.len() as u32;
        self.loops.extend(data.merge.continuing().and(data.merge.block()).map(|merge| (block, merge)));
        for &inst in &data.insts {
            self.slots[inst] = self.instruction(&self.function.insts[inst])?;
        }
        let step = self.terminator(&data.terminator)?;
        self.emit(step);
        Ok(())
    }

    pub fn emit(&mut self, step: Step) {
        self.program.steps.push(step);
    }

    fn cells(&self, ty: Type) -> u32 {
        self.program.layouts[ty].cells
    }

    fn typed(&mut self, value: Value) -> Result<Typed, Fault> {
        let slot = match value.kind() {
            ValueKind::Inst(inst) => self.slots[inst],
            ValueKind::Global(global) => self.program.global(global, self.places)?,
        };
        Ok(Typed { slot, ty: self.function.type_of(self.decls, value) })
    }

    fn all_typed(&mut self, values: &[Value]) -> Result<Vec<Typed>, Fault> {
        values.iter().map(|&value| self.typed(value)).collect()
    }

    pub fn copy(&self, to: Slot, from: Typed) -> Move {
        Move { to, from: from.slot, count: self.cells(from.ty) }
    }

    /// The bits of a value that is the same in every run.
    fn known(&self, value: Typed) -> Option<u64> {
        let cell = self.program.fixed.get(value.slot.0 as usize)?;
        (*cell == Cell::new(cell.bits)).then_some(cell.bits)
    }

    /// The invocation's own cells that `pointer` always points to.
    fn known_target(&self, pointer: Typed) -> Option<Slot> {
        let target = self.known(pointer).filter(|_| self.space(pointer) == Ok(Space::Own))? as u32;
        (target & Slot::OWN != 0).then_some(Slot(target))
    }

    fn space(&self, pointer: Typed) -> Result<Space, Fault> {
        Ok(self.program.layouts.pointer(pointer.ty).ok_or(Fault::unsupported("an untyped pointer"))?.0)
    }

    fn position(&self) -> Position {
        let counted = |&(header, _): &(Block, Block)| Some((self.numbers[header], self.counters[header]?));
        Position { loops: self.loops.iter().filter_map(counted).collect(), block: self.numbers[self.block] }
    }

    /// Returns where the result is.
    fn instruction(&mut self, data: &InstData) -> Result<Slot, Fault> {
        if let Some(op) = self.decls.spelled_op(self.function, data) {
            return self.instruction(&InstData { op, imm: 0, ..data.clone() });
        }
        let args = self.all_typed(&data.args)?;
        match data.op {
            Op::Copy => return Ok(args[0].slot),
            Op::Extract => return self.part(args[0], data.imm, data.ty),
            Op::Access => return self.access(&args),
            // The IR only carries a pointer to an element of a cooperative matrix.
            Op::Raw
                if self
                    .decls
                    .template(data)
                    .is_some_and(|raw| matches!(raw.opcode, spv::Op::AccessChain | spv::Op::InBoundsAccessChain)) =>
            {
                return self.access(&args);
            }
            Op::Var => {
                let count = self.program.layouts.pointer(data.ty).map_or(0, |(_, pointee)| self.cells(pointee));
                let slot = self.program.own(count)?;
                self.emit(Step::Clear { slot, count });
                return self.program.fixed(1, Cell::new(slot.0.into()));
            }
            _ => {}
        }
        let count = self.cells(data.ty);
        let out = Typed { slot: self.program.own(count)?, ty: data.ty };
        let step = match data.op {
            Op::Splat | Op::Construct => {
                let parts = if data.op == Op::Splat { count } else { args.len() as u32 };
                for (index, &part) in (0..parts).zip(args.iter().cycle()) {
                    self.emit(Step::Move(self.copy(self.part(out, index, part.ty)?, part)));
                }
                return Ok(out.slot);
            }
            Op::Insert => {
                self.emit(Step::Move(self.copy(out.slot, args[0])));
                Step::Move(self.copy(self.part(out, data.imm, args[1].ty)?, args[1]))
            }
            Op::Select => {
                let (stride, choices) = (u32::from(self.cells(args[0].ty) > 1), [args[2].slot, args[1].slot]);
                let scalar = self.decls.shape(data.ty).map(|shape| shape.scalar).filter(|scalar| scalar.is_float());
                let floats = scalar.map(|scalar| (scalar, self.freedoms(data)));
                Step::Select { condition: args[0].slot, stride, choices, floats, out: out.slot, count }
            }
            Op::Load => match self.known_target(args[0]) {
                Some(from) => Step::Move(Move { to: out.slot, from, count }),
                None => Step::Load { pointer: args[0].slot, space: self.space(args[0])?, out },
            },
            Op::Store => match self.known_target(args[0]) {
                Some(to) => Step::Move(self.copy(to, args[1])),
                None => {
                    let space = self.space(args[0])?;
                    self.program.shares_memory |= matches!(space, Space::Bytes | Space::Physical);
                    Step::Store { pointer: args[0].slot, space, value: args[1] }
                }
            },
            Op::Call => {
                let callee = Func::from_u32(data.imm);
                if self.program.root.module.functions[callee].notes.has(spv::Decoration::LinkageAttributes)
                    && !self.program.blocks[self.program.functions[&callee].0 as usize]
                {
                    return Err(Fault::unsupported("a call of an imported function"));
                }
                let (block, params) = &self.program.functions[&callee];
                let moves = params.iter().zip(args).map(|(param, arg)| self.copy(param.slot, arg)).collect();
                Step::Call {
                    edge: Edge { block: *block, moves, counter: None },
                    out: out.slot,
                    position: self.position(),
                }
            }
            _ => match self.decls.template(data) {
                Some(raw) if self.on_elements(raw, &args, out, data.flags)? => return Ok(out.slot),
                Some(raw) => Step::Raw(self.raw(raw, self.decls.effect(data), args, out, self.freedoms(data))),
                None => self.numeric(data, &args, out.slot)?,
            },
        };
        self.emit(step);
        Ok(out.slot)
    }

    /// Specialization can leave an array too short for an index that is part of an instruction.
    pub fn part(&self, whole: Typed, index: u32, part: Type) -> Result<Slot, Fault> {
        let cell = self.program.layouts.part_cell(whole.ty, index);
        let fits = cell.saturating_add(self.cells(part)) <= self.cells(whole.ty);
        let fault = Fault { sources: u32::MAX, ..Fault::undefined("an index out of bounds", Cell::UNDEFINED) };
        if fits { Ok(whole.slot.plus(cell)) } else { Err(fault) }
    }

    /// None for an instruction that has nothing to do with floats.
    fn freedoms(&self, data: &InstData) -> Freedoms {
        let types = data.args.first().map(|&arg| self.function.type_of(self.decls, arg)).into_iter().chain([data.ty]);
        let float = types.filter_map(|ty| self.decls.shape(ty)).find(|shape| shape.scalar.is_float());
        float.map_or(Freedoms::empty(), |shape| data.flags.freedoms(self.program.modes.freedoms(shape.scalar)))
    }

    fn numeric(&mut self, data: &InstData, args: &[Typed], out: Slot) -> Result<Step, Fault> {
        let shape = |ty| self.decls.shape(ty).ok_or(Fault::unsupported("arithmetic on an unknown type"));
        let (op, result, freedoms) = (data.op, shape(data.ty)?, self.freedoms(data));
        if !op.signature().is_lanewise() {
            let args = args.iter().map(|arg| Ok((arg.slot, shape(arg.ty)?))).collect::<Result<_, _>>()?;
            return Ok(Step::Whole(Whole { op, result, args, out, freedoms }));
        }
        let (from, goal) = (shape(args[0].ty)?.scalar, self.new_goal());
        let args = args.iter().map(|arg| (arg.slot, u32::from(self.cells(arg.ty) > 1))).collect();
        Ok(Step::Lanewise(Lanewise { op, from, result, args, out, freedoms, goal }))
    }

    /// The first of the two goals of a lanewise step.
    pub fn new_goal(&mut self) -> u32 {
        self.program.lanewise_steps += 1;
        2 * (self.program.lanewise_steps - 1)
    }

    fn access(&mut self, args: &[Typed]) -> Result<Slot, Fault> {
        let space = self.space(args[0])?;
        let in_cells = matches!(space, Space::Own | Space::Shared);
        let layouts = &self.program.layouts;
        let mut at = layouts.pointer(args[0].ty).map(|(_, pointee)| pointee);
        let mut target = self.known_target(args[0]);
        let mut path = Vec::new();
        for &index in &args[1..] {
            let (ty, known) = (at.ok_or(Fault::unsupported("a pointer into an unknown type"))?, self.known(index));
            let element = |count: u64, stride| {
                let stride = if in_cells { Stride::Fixed(layouts.part_cell(ty, 1).into()) } else { stride };
                Index::Element { index: index.slot, count, stride }
            };
            let step = match &layouts[ty].form {
                Form::Struct(members) => {
                    let member = &members[known.unwrap_or(0) as usize];
                    Index::Member {
                        offset: if in_cells { member.cell.into() } else { member.offset },
                        matrix: member.matrix,
                    }
                }
                &Form::Numeric(shape) if shape.is_matrix() => element(shape.columns.into(), Stride::Column(shape)),
                &Form::Numeric(shape) => element(shape.rows.into(), Stride::Lane(shape.scalar)),
                &Form::Array { count, stride, .. } => match (count, stride.filter(|_| space != Space::Handles)) {
                    (None, _) if in_cells => return Err(Fault::unsupported("a runtime array outside a buffer")),
                    (Some(count), None) => element(count, Stride::Descriptor),
                    (None, None) => element(1 << 10, Stride::OpenDescriptor),
                    (Some(count), Some(stride)) => element(count, Stride::Fixed(stride)),
                    (None, Some(stride)) => element((1 << 31) / stride.max(1), Stride::Open(stride)),
                },
                _ => return Err(Fault::unsupported("a pointer into an unknown type")),
            };
            let inside = known.filter(|&known| !matches!(step, Index::Element { count, .. } if known >= count));
            target = target.zip(inside).map(|(slot, index)| slot.plus(layouts.part_cell(ty, index as u32)));
            at = self.decls.part_type(ty, known.unwrap_or(0)).or(layouts[ty].tile.map(|tile| tile.element));
            path.push(step);
        }
        if let Some(target) = target {
            return self.program.fixed(1, Cell::new(target.0.into()));
        }
        let out = self.program.own(1)?;
        self.emit(Step::Access { base: args[0].slot, space, path: path.into(), out });
        Ok(out)
    }

    fn raw(&mut self, raw: &Raw, effect: ir::Effect, args: Vec<Typed>, out: Typed, freedoms: Freedoms) -> Box<RawStep> {
        let of_text = |text: &str| text.bytes().fold(0, |hash, byte| mix(hash, byte.into()));
        let of_operand = |operand: &Operand| match operand {
            &Operand::Literal(word) => word.into(),
            Operand::Text(text) => of_text(text),
            &Operand::Global(global) => match self.decls.global_kind(global) {
                ir::GlobalKind::Import(text) | ir::GlobalKind::Text(text) => of_text(text),
                _ => 0,
            },
            _ => 0,
        };
        let fingerprint = raw.operands.iter().map(of_operand).fold(0, mix) << 16 | u64::from(raw.number());
        let glsl = raw.extended().filter(|&(set, _)| self.decls.import_name(set) == Some(Decls::GLSL));
        let glsl = glsl.and_then(|(_, number)| spv::GlslStd450Op::from_u32(number));
        let crew = tangled::crew(raw.opcode);
        let moves_matrix = matches!(raw.opcode, spv::Op::CooperativeMatrixLoadKHR | spv::Op::CooperativeMatrixStoreKHR);
        self.program.crew = self.program.crew.max(crew.or(moves_matrix.then_some(Crew::Subgroup)).unwrap_or_default());
        let writes = matches!(raw.opcode, spv::Op::Store | spv::Op::CopyMemory | spv::Op::ImageWrite);
        self.program.shares_memory |= writes || atomics::is_atomic(raw.opcode);
        let position = crew.map(|_| self.position());
        Box::new(RawStep { raw: raw.clone(), glsl, effect, fingerprint, args, out, freedoms, position })
    }

    fn edge(&mut self, edge: &ir::Edge) -> Result<Edge, Fault> {
        let (params, args) = (&self.function.blocks[edge.block].params, self.all_typed(&edge.args)?);
        let moves = params.iter().zip(args).map(|(&param, arg)| self.copy(self.slots[param], arg)).collect();
        let block = self.numbers[edge.block];
        let counter = self.counters[edge.block].map(|slot| (slot, block <= self.numbers[self.block]));
        if let Some((_, true)) = counter {
            self.program.latches.insert(block, self.numbers[self.block]);
        }
        Ok(Edge { block, moves, counter })
    }

    fn terminator(&mut self, terminator: &Terminator) -> Result<Step, Fault> {
        let mut edges = terminator.edges().iter().map(|edge| self.edge(edge)).collect::<Result<Vec<_>, _>>()?;
        let args = self.all_typed(terminator.operands())?;
        Ok(match terminator {
            Terminator::Jump(_) => Step::Jump(edges.remove(0)),
            Terminator::Branch { .. } => {
                Step::Switch { selector: args[0].slot, cases: [(0, 1)].into(), edges: edges.into() }
            }
            Terminator::Switch { cases, .. } => {
                let mut cases: Vec<_> = cases.iter().copied().zip(1..).collect();
                cases.sort_unstable();
                Step::Switch { selector: args[0].slot, cases: cases.into(), edges: edges.into() }
            }
            Terminator::Return(None) => Step::Return { value: Slot::default(), count: 0 },
            Terminator::Return(Some(_)) => Step::Return { value: args[0].slot, count: self.cells(args[0].ty) },
            &Terminator::Exit { opcode, .. } => {
                let out = Typed { slot: Slot::default(), ty: self.decls.void() };
                Step::Exit(self.raw(&Raw::new(opcode, []), ir::Effect::Effectful, args, out, Freedoms::empty()))
            }
            Terminator::Unreachable => Step::Unreachable,
        })
    }
}
