//! Translates a scalarized function to a kernel. Each op becomes one instruction, and its constants become immediates.

use super::Unit;
use crate::analysis::layout;
use crate::backend::{
    Address, BlockData, Declared, Edge, Inst, Kernel, Opcode, Operand, Regs, SourceOperand, Terminator,
};
use crate::ir::{self, Block, Cfg, Decls, Func, Function, InstData, Op, Scalar, Value};
use crate::support::hash::HashMap;
use crate::target::{Description, Space};
use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};

type Operands = SmallVec<[(Operand, Scalar); 1]>;

struct Emitter<'a> {
    unit: &'a Unit,
    target: &'a Description,
    decls: &'a Decls,
    function: &'a Function,
    kernel: Kernel,
    block: Block,
    /// The lanes of each value. Only the result of a call and the value that a kernel returns can have several.
    values: SecondaryMap<ir::Inst, Operands>,
}

pub(super) fn kernel(unit: &Unit, target: &Description, func: Func) -> Kernel {
    let (decls, function) = (&unit.interface.module.decls, &unit.interface.module.functions[func]);
    let blocks = function.blocks.keys().map(|_| BlockData::default()).collect();
    let kernel = Kernel { entry: function.entry, blocks, ..Kernel::new(func) };
    let mut emitter =
        Emitter { unit, target, decls, function, kernel, block: function.entry, values: SecondaryMap::new() };
    Cfg::new(function).order().iter().for_each(|&block| emitter.block(block));
    emitter.kernel
}

impl Emitter<'_> {
    fn block(&mut self, block: Block) {
        let data = &self.function.blocks[block];
        self.block = block;
        self.kernel.blocks[block].params = data.params.iter().flat_map(|&param| self.define(param)).collect();
        data.insts.iter().for_each(|&inst| self.instruction(inst));
        self.kernel.blocks[block].terminator = self.terminator(&data.terminator);
        self.kernel.blocks[block].merge = data.merge.clone();
    }

    fn scalars(&self, ty: ir::Type) -> SmallVec<[Scalar; 4]> {
        match layout::scalar(self.decls, ty) {
            Some(scalar) => smallvec![scalar],
            None => layout::lanes(self.decls, ty).expect("every value has lanes").into(),
        }
    }

    /// New registers for the lanes of `inst`.
    fn define(&mut self, inst: ir::Inst) -> Regs {
        let scalars = self.scalars(self.function.insts[inst].ty);
        let regs: Regs = scalars.iter().map(|scalar| self.kernel.add_reg(scalar.bits)).collect();
        self.values[inst] = regs.iter().map(|&reg| Operand::Reg(reg)).zip(scalars).collect();
        regs
    }

    fn lanes(&self, value: Value) -> Operands {
        let Some(global) = value.global() else { return self.values[value.inst().expect("it is no global")].clone() };
        match self.decls.global_kind(global) {
            ir::GlobalKind::Composite(parts) => parts.iter().flat_map(|&part| self.lanes(part.into())).collect(),
            _ => {
                let bits = Operand::Imm(self.decls.scalar_bits(value).unwrap_or(0));
                self.scalars(self.decls.global_type(global)).into_iter().map(|scalar| (bits, scalar)).collect()
            }
        }
    }

    fn sources(&self, values: &[Value]) -> SmallVec<[SourceOperand; 3]> {
        values.iter().map(|&value| self.lanes(value)[0].0.into()).collect()
    }

    /// The lanes of `values`, with constants moved to registers.
    fn regs(&mut self, values: &[Value]) -> Regs {
        let lanes: Operands = values.iter().flat_map(|&value| self.lanes(value)).collect();
        let reg = |(operand, scalar): (Operand, Scalar)| {
            SourceOperand::from(operand).reg().unwrap_or_else(|| {
                let reg = self.kernel.add_reg(scalar.bits);
                self.kernel.blocks[self.block].insts.push(Inst::mov(scalar, reg, operand));
                reg
            })
        };
        lanes.into_iter().map(reg).collect()
    }

    fn address(&self, pointer: Value) -> Address {
        let access = self.function.defined_by(pointer, Op::Access).expect("a pointer leads into a view");
        let view = self.unit.viewed[&access.args[0].global().expect("a view is a global")];
        let mut address = Address { resource: view.resource, index: None, align: Address::MAX_ALIGN, offset: 0 };
        for source in self.sources(&access.args[1..]) {
            match source.operand {
                Operand::Imm(bytes) => address.offset = address.offset.wrapping_add(bytes as u32),
                _ => (address.index, address.align) = (source.reg(), view.align),
            }
        }
        address
    }

    fn instruction(&mut self, inst: ir::Inst) {
        let data: &InstData = &self.function.insts[inst];
        let scalar =
            |emitter: &Self, at: usize| emitter.scalars(emitter.function.type_of(emitter.decls, data.args[at]))[0];
        let (opcode, ty, sources) = match data.op {
            Op::Access => return,
            op if op.is_move() => return self.values[inst] = self.moved(data),
            Op::Load => (Opcode::Load(self.address(data.args[0])), Scalar::int(self.scalars(data.ty)[0].bits), &[][..]),
            Op::Store => (Opcode::Store(self.address(data.args[0])), scalar(self, 1), &data.args[1..]),
            Op::Call => {
                (Opcode::Intrinsic(self.unit.intrinsics[&Func::from_u32(data.imm)]), Scalar::I32, &data.args[..])
            }
            Op::Declared => (Opcode::Alu(Op::Declared), self.scalars(data.ty)[0], &data.args[..]),
            op => (Opcode::Alu(op), scalar(self, usize::from(op == Op::Select)), &data.args[..]),
        };
        let declared = (data.op == Op::Declared).then(|| Declared::new(self.target, data.imm));
        let inst = Inst { declared, ..Inst::new(opcode, ty, self.define(inst), self.sources(sources)) };
        if let Opcode::Load(Address { resource, index: None, .. }) = opcode {
            let is_constant = self.unit.interface.resources[resource].space == Space::Constant;
            self.kernel.regs[inst.dests[0]].scalar = is_constant && self.target.operands.scalar_registers;
        }
        self.kernel.blocks[self.block].insts.push(inst);
    }

    /// The lanes of an instruction that only moves them.
    fn moved(&self, data: &InstData) -> Operands {
        let mut lanes: Operands = data.args.iter().flat_map(|&arg| self.lanes(arg)).collect();
        if data.op == Op::Extract {
            lanes = smallvec![lanes[data.imm as usize]];
        }
        lanes.iter().cycle().map(|&(operand, _)| operand).zip(self.scalars(data.ty)).collect()
    }

    fn terminator(&mut self, terminator: &ir::Terminator) -> Terminator {
        let operands = self.regs(terminator.operands());
        // Edges to one block carry the same values, and so must carry the same registers.
        let mut args = HashMap::<Block, Regs>::default();
        let edge = |edge: &ir::Edge| Edge {
            block: edge.block,
            args: args.entry(edge.block).or_insert_with(|| self.regs(&edge.args)).clone(),
        };
        let mut edges: Vec<Edge> = terminator.edges().iter().map(edge).collect();
        match terminator {
            ir::Terminator::Jump(_) => Terminator::Jump(edges.remove(0)),
            ir::Terminator::Branch { .. } => {
                Terminator::Branch { condition: operands[0], edges: [edges.remove(0), edges.remove(0)] }
            }
            ir::Terminator::Switch { cases, .. } => {
                Terminator::Switch { selector: operands[0], cases: cases.clone(), edges }
            }
            ir::Terminator::Return(_) => Terminator::Return(operands),
            &ir::Terminator::Exit { opcode, .. } => Terminator::Exit(opcode),
            ir::Terminator::Unreachable => Terminator::Unreachable,
        }
    }
}
