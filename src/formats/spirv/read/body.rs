//! The blocks of one function.
//!
//! A block is read when a branch first reaches it. Its dominators have been read by then, so only phis look ahead,
//! and unreachable blocks are never read at all.

use super::{Meaning, Reader};
use crate::formats::spirv::binary::Instruction;
use crate::ir::grammar::Role;
use crate::ir::{
    Args, Block, Builder, Edge, Flags, Func, Function, Inst, Loc, Location, Merge, Op, Terminator, Type, Value, spv,
};
use crate::support::error::Error;
use cranelift_entity::{EntitySet, SecondaryMap};

/// Where a function's parts were in the file.
#[derive(Clone, Default)]
pub struct Offsets {
    function: usize,
    terminators: SecondaryMap<Block, usize>,
    insts: Vec<usize>,
}

impl Offsets {
    pub fn of(&self, block: Option<Block>, inst: Option<Inst>) -> usize {
        let of_inst = inst.and_then(|inst| self.insts.get(inst.as_u32() as usize).copied());
        of_inst.or(block.map(|block| self.terminators[block]).filter(|&at| at != 0)).unwrap_or(self.function)
    }
}

pub(super) struct FunctionReader<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub func: Func,
    pub block: Block,
    pub location: Location,
    pub loc: Loc,
    offsets: Offsets,
    /// Each phi's block and its pairs of value and predecessor.
    phis: Vec<(Block, Instruction<'a>)>,
}

/// `instructions` run from `OpFunction` to just before `OpFunctionEnd`.
pub(super) fn read<'a>(
    reader: &mut Reader<'a>,
    func: Func,
    instructions: &[Instruction<'a>],
) -> Result<Offsets, Error> {
    let entry = reader.module.functions[func].entry;
    reader.module.functions[func].insts.reserve(instructions.len());
    let offsets = Offsets { function: instructions[0].at, ..Offsets::default() };
    let mut body = FunctionReader {
        reader,
        func,
        block: entry,
        location: Location::default(),
        loc: Loc::NONE,
        offsets,
        phis: Vec::new(),
    };
    let mut pieces = instructions.chunk_by(|_, next| next.opcode != spv::Op::Label);
    pieces.next().unwrap_or_default().iter().skip(1).try_for_each(|&inst| body.parameter(inst))?;
    let mut blocks = SecondaryMap::<Block, &[Instruction]>::new();
    for (index, piece) in pieces.enumerate() {
        let block = if index == 0 { entry } else { body.function_mut().add_block() };
        let id = { piece[0] }.word()?;
        body.reader.define(&piece[0], id, Meaning::Label(func, block))?;
        blocks[block] = piece;
    }
    let mut reached = EntitySet::new();
    let mut pending = Vec::from_iter((!blocks[entry].is_empty()).then_some(entry));
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            body.read_block(block, blocks[block])?;
            pending.extend(body.function().blocks[block].terminator.edges().iter().rev().map(|edge| edge.block));
        }
    }
    body.connect_phis(&reached)?;
    Ok(body.offsets)
}

impl<'a> FunctionReader<'_, 'a> {
    pub fn function(&self) -> &Function {
        &self.reader.module.functions[self.func]
    }

    pub fn function_mut(&mut self) -> &mut Function {
        &mut self.reader.module.functions[self.func]
    }

    pub fn builder(&mut self, flags: Flags) -> Builder<'_> {
        let module = &mut self.reader.module;
        Builder {
            loc: self.loc,
            flags,
            ..Builder::new(&mut module.decls, &mut module.functions[self.func], self.block)
        }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function().type_of(&self.reader.module.decls, value)
    }

    pub fn value_of(&self, inst: &Instruction, id: u32) -> Result<Value, Error> {
        match self.reader.meaning(id) {
            Meaning::Global(global) => Ok(global.into()),
            Meaning::Local(func, value) if func == self.func => Ok(value),
            _ => Err(self.reader.misuse(inst, id, "a value of this function")),
        }
    }

    pub fn value(&self, inst: &mut Instruction) -> Result<Value, Error> {
        inst.word().and_then(|id| self.value_of(inst, id))
    }

    /// All the remaining operands.
    pub fn values(&self, inst: Instruction) -> Result<Args, Error> {
        inst.rest.iter().map(|&id| self.value_of(&inst, id)).collect()
    }

    pub fn define(&mut self, inst: &Instruction, id: u32, value: Value) -> Result<(), Error> {
        self.reader.define(inst, id, Meaning::Local(self.func, value))
    }

    /// Keeps the name and decorations of a parameter or variable.
    pub fn attach_notes(&mut self, id: u32, to: Inst) -> Result<(), Error> {
        let notes = self.reader.notes(id)?;
        if notes != Default::default() {
            self.function_mut().inst_notes.insert(to, notes);
        }
        Ok(())
    }

    fn label(&self, inst: &mut Instruction) -> Result<Block, Error> {
        let id = inst.word()?;
        match self.reader.meaning(id) {
            Meaning::Label(func, block) if func == self.func => Ok(block),
            _ => Err(self.reader.misuse(inst, id, "a label of this function")),
        }
    }

    fn parameter(&mut self, mut inst: Instruction) -> Result<(), Error> {
        match inst.opcode {
            spv::Op::FunctionParameter => {
                let (ty, id, entry) = (self.reader.ty(&mut inst)?, inst.word()?, self.block);
                let param = self.function_mut().add_param(entry, ty);
                self.offsets.insts.push(inst.at);
                self.attach_notes(id, param)?;
                self.define(&inst, id, param.into())
            }
            spv::Op::Line | spv::Op::NoLine | spv::Op::ExtInst => Ok(()),
            _ => Err(inst.error("it comes before the function's first label")),
        }
    }

    fn read_block(&mut self, block: Block, instructions: &[Instruction<'a>]) -> Result<(), Error> {
        (self.block, self.location, self.loc) = (block, Location::default(), Loc::NONE);
        self.function_mut().blocks[block].insts.reserve(instructions.len());
        let mut rest = instructions[1..].iter();
        while let Some(&inst) = rest.next() {
            let is_exit = inst.role() == Some(Role::Exit);
            if is_exit {
                self.instruction(inst)?;
                self.offsets.insts.push(inst.at);
            }
            if let Some(terminator) = self.terminator(inst)?.or(is_exit.then_some(Terminator::Unreachable)) {
                self.offsets.terminators[block] = inst.at;
                let loc = self.loc;
                let data = &mut self.function_mut().blocks[block];
                (data.terminator, data.loc) = (terminator, loc);
                let stray =
                    rest.find(|inst| !matches!(inst.opcode, spv::Op::Line | spv::Op::NoLine | spv::Op::ExtInst));
                return stray.map_or(Ok(()), |inst| Err(inst.error("it follows the end of a block")));
            }
            match inst.opcode {
                spv::Op::Phi => self.phi(inst)?,
                spv::Op::SelectionMerge | spv::Op::LoopMerge => {
                    self.function_mut().blocks[block].merge = self.merge(inst)?
                }
                _ => self.instruction(inst)?,
            }
            let count = self.function().insts.len();
            self.offsets.insts.resize(count, inst.at);
        }
        Err(instructions[0].error("the block does not end in a branch or a return"))
    }

    fn merge(&self, mut inst: Instruction) -> Result<Merge, Error> {
        let merge = self.label(&mut inst)?;
        if inst.opcode == spv::Op::SelectionMerge {
            return Ok(Merge::Selection { merge, control: inst.word()? });
        }
        let (continuing, mask) = (self.label(&mut inst)?, inst.word()?);
        Ok(Merge::Loop { merge, continuing, control: [mask].iter().chain(inst.rest).copied().collect() })
    }

    fn terminator(&self, mut inst: Instruction) -> Result<Option<Terminator>, Error> {
        use spv::Op::*;
        let edge = |inst: &mut Instruction| self.label(inst).map(Edge::from);
        Ok(Some(match inst.opcode {
            Branch => Terminator::Jump(edge(&mut inst)?),
            BranchConditional => {
                Terminator::Branch { condition: self.value(&mut inst)?, edges: [edge(&mut inst)?, edge(&mut inst)?] }
            }
            Switch => {
                let selector = self.value(&mut inst)?;
                let shape = self.reader.module.decls.shape(self.type_of(selector));
                let scalar = shape.ok_or_else(|| inst.error("the selector is not an integer"))?.scalar;
                let (mut cases, mut edges) = (Vec::new(), vec![edge(&mut inst)?]);
                while !inst.rest.is_empty() {
                    let (low, high) = (inst.word()?, if scalar.bits == 64 { inst.word()? } else { 0 });
                    cases.push((u64::from(high) << 32 | u64::from(low)) & scalar.mask());
                    edges.push(edge(&mut inst)?);
                }
                Terminator::Switch { selector, cases, edges }
            }
            Return => Terminator::Return(None),
            ReturnValue => Terminator::Return(Some(self.value(&mut inst)?)),
            Unreachable => Terminator::Unreachable,
            opcode @ (Kill | TerminateInvocation | IgnoreIntersectionKHR | TerminateRayKHR | EmitMeshTasksEXT) => {
                Terminator::Exit { opcode, args: self.values(inst)? }
            }
            _ => return Ok(None),
        }))
    }

    fn phi(&mut self, mut inst: Instruction<'a>) -> Result<(), Error> {
        let (ty, id, block) = (self.reader.ty(&mut inst)?, inst.word()?, self.block);
        if block == self.function().entry {
            return Err(inst.error("the first block has no predecessors"));
        }
        let (flags, _) = self.reader.flags(id)?;
        let param = self.function_mut().add_param(block, ty);
        self.function_mut().insts[param].flags = Flags { non_uniform: false, precise: false, ..flags };
        self.phis.push((block, inst));
        let value =
            if flags.non_uniform { self.builder(flags).op(Op::Copy, ty, &[param.into()]) } else { param.into() };
        self.define(&inst, id, value)
    }

    /// Turns each phi's entries into arguments of the edges that lead to it.
    fn connect_phis(&mut self, reached: &EntitySet<Block>) -> Result<(), Error> {
        let phis = std::mem::take(&mut self.phis);
        let mut passed = crate::support::hash::HashMap::<(Block, Block), Args>::default();
        for group in phis.chunk_by(|a, b| a.0 == b.0) {
            for (index, &(block, mut inst)) in group.iter().enumerate() {
                while !inst.rest.is_empty() {
                    let (id, from) = (inst.word()?, self.label(&mut inst)?);
                    if reached.contains(from) {
                        let args = passed.entry((from, block)).or_default();
                        if args.len() == index {
                            args.push(self.value_of(&inst, id)?);
                        }
                    }
                }
            }
        }
        for (from, data) in self.function_mut().blocks.iter_mut().filter(|_| !passed.is_empty()) {
            for edge in data.terminator.edges_mut() {
                edge.args = passed.get(&(from, edge.block)).cloned().unwrap_or_default();
            }
        }
        Ok(())
    }
}
