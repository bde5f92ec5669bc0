//! Expands the two pseudo-ops that instruction selection may use although the GPU lacks them.

use super::{Guard, Inst, Kernel, Machine, Opcode, Operand, SourceOperand};
use crate::ir::Op;

/// An `fscale` that was not folded becomes a multiply. A `select` that the GPU lacks becomes two moves.
pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    for &block in kernel.cfg().order() {
        let (insts, mut out) = (std::mem::take(&mut kernel.blocks[block].insts), Vec::new());
        for inst in insts {
            match inst.op() {
                Some(Op::FScale) => out.push(Inst { opcode: Opcode::Alu(Op::FMul), ..inst }),
                Some(Op::Select) if machine.row(kernel, &inst).is_none() => moves(kernel, &inst, &mut out),
                _ => out.push(inst),
            }
        }
        kernel.blocks[block].insts = out;
    }
}

/// Moves one value unconditionally, and overwrites it with a predicated move of the other. An immediate goes in the
/// first move, since some GPUs cannot predicate one.
fn moves(kernel: &mut Kernel, select: &Inst, out: &mut Vec<Inst>) {
    let (condition, mut arms) = (select.sources[0], [select.sources[1].operand, select.sources[2].operand]);
    let Some(reg) = condition.reg() else {
        return out.push(Inst::mov(
            select.ty,
            select.dests[0],
            arms[usize::from(condition.operand == Operand::Imm(0))],
        ));
    };
    let guarded = usize::from(matches!(arms[0], Operand::Imm(_)));
    for arm in [1 - guarded, guarded] {
        let dest = kernel.add_reg(select.ty.bits);
        let guard = (arm == guarded).then_some(Guard { reg, negated: arm == 1 });
        out.push(Inst { guard, ..Inst::mov(select.ty, dest, arms[arm]) });
        arms[arm] = Operand::Reg(dest);
    }
    out.push(Inst::new(
        Opcode::Merge,
        select.ty,
        [select.dests[0]],
        [condition, SourceOperand::from(arms[0]), arms[1].into()],
    ));
}
