//! If-conversion: replaces short branches by predicated instructions and selects.
//!
//! Selections are visited innermost first, so a converted one becomes part of the arm around it. This file recognizes
//! the shapes and edits the control flow, and [`arms`] writes the straight-line code. A selection is left alone if
//! conversion would add more instructions than its branch, jump and join take.

mod arms;
mod results;

use super::rename::Renames;
use super::{Edge, Guard, Inst, Kernel, Machine, Opcode, Operand, Reg, Regs, Terminator};
use crate::ir::{Block, Cfg, Loops, Merge, Scalar, spv};
use crate::target::Space;
use cranelift_entity::{EntitySet, SecondaryMap};

/// One arm of a selection, as straight-line code.
struct Arm {
    guard: Guard,
    insts: Vec<Inst>,
    /// Whether it has a block of its own.
    has_block: bool,
    end: End,
}

enum End {
    /// At the selection's merge block, with these arguments.
    Joins(Regs),
    /// By a `break` or a `continue` along this edge.
    Leaves(Edge),
    Quits(spv::Op),
}

struct IfConverter<'a> {
    machine: Machine<'a>,
    kernel: &'a mut Kernel,
    renames: Renames,
    /// The number of predecessors of each block.
    entries: SecondaryMap<Block, usize>,
    /// The merge blocks and continue targets.
    claimed: EntitySet<Block>,
    uniform: EntitySet<Reg>,
    /// How often each register is read. It may be too high.
    uses: SecondaryMap<Reg, u32>,
    /// The position of the last block that reads each register.
    last_users: SecondaryMap<Reg, usize>,
    /// The header of the innermost loop around each definition.
    homes: SecondaryMap<Reg, Option<Block>>,
    cfg: &'a Cfg,
    loops: Loops,
    /// The registers that a plain move gives an immediate.
    constants: SecondaryMap<Reg, Option<(Scalar, u64)>>,
}

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    let cfg = kernel.cfg();
    if cfg.order().len() == 1 || machine.target.predication.limit == 0 {
        return;
    }
    let mut converter = IfConverter::new(machine, kernel, &cfg);
    for &block in cfg.order().iter().rev() {
        match converter.kernel.blocks[block].merge {
            Merge::Selection { merge, .. } => _ = converter.selection(block, merge),
            _ => converter.thread(block),
        }
    }
    converter.finish();
}

/// Sets the join flag on the last instruction of each arm, which saves the jump or join after it.
pub(super) fn flag_joins(machine: Machine, kernel: &mut Kernel) {
    if !machine.target.predication.join {
        return;
    }
    for block in kernel.arm_ends(&kernel.cfg()).iter() {
        let can_join = kernel.blocks[block].insts.last().is_some_and(|last| machine.can_join(kernel, last));
        kernel.blocks[block].insts.last_mut().into_iter().for_each(|last| last.join = can_join);
    }
}

impl<'a> IfConverter<'a> {
    fn new(machine: Machine<'a>, kernel: &'a mut Kernel, cfg: &'a Cfg) -> IfConverter<'a> {
        let (mut claimed, mut uniform) = (EntitySet::new(), EntitySet::new());
        let (mut homes, mut constants) = (SecondaryMap::new(), SecondaryMap::new());
        let (loops, mut last_users) = (Loops::of_graph(kernel, cfg), SecondaryMap::new());
        for (position, &block) in cfg.order().iter().enumerate() {
            let data = &kernel.blocks[block];
            data.insts
                .iter()
                .flat_map(Inst::uses)
                .chain(data.terminator.uses())
                .for_each(|reg| last_users[reg] = position);
            claimed.extend(data.merge.block().into_iter().chain(data.merge.continuing().filter(|&to| to != block)));
            data.params.iter().for_each(|&param| homes[param] = loops.header(block));
            for inst in &data.insts {
                inst.dests.iter().for_each(|&dest| homes[dest] = loops.header(block));
                if is_uniform(machine, inst, &uniform) {
                    uniform.extend(inst.dests.iter().copied());
                }
                if let (&[dest], &[super::SourceOperand { operand: Operand::Imm(bits), .. }]) =
                    (&*inst.dests, &*inst.sources)
                {
                    constants[dest] =
                        (*inst == Inst::mov(inst.ty, dest, Operand::Imm(bits))).then_some((inst.ty, bits));
                }
            }
        }
        let entries = cfg.order().iter().map(|&block| (block, cfg.predecessors(block).len())).collect();
        let (renames, uses) = (Renames::new(machine, kernel), kernel.use_counts(cfg.order()));
        IfConverter {
            machine,
            kernel,
            renames,
            entries,
            claimed,
            uniform,
            uses,
            last_users,
            homes,
            cfg,
            loops,
            constants,
        }
    }

    /// Whether only one block leads to `block`, and no construct begins or ends there.
    fn is_plain(&self, block: Block) -> bool {
        let data = &self.kernel.blocks[block];
        self.entries[block] == 1 && !self.claimed.contains(block) && data.merge == Merge::None && data.params.is_empty()
    }

    /// The arm that starts at `edge`. `None` if it branches or has more than `limit` instructions.
    fn arm(&mut self, guard: Guard, mut edge: Edge, merge: Block, mut limit: u32) -> Option<Arm> {
        let (mut insts, mut has_block) = (Vec::new(), false);
        let end = loop {
            if edge.block == merge {
                break End::Joins(edge.args.iter().map(|&arg| self.renames.resolve(arg)).collect());
            } else if self.claimed.contains(edge.block) {
                break End::Leaves(edge);
            } else if !self.is_plain(edge.block) {
                return None;
            }
            let data = &self.kernel.blocks[edge.block];
            for inst in &data.insts {
                limit = limit.checked_sub(self.machine.cost(self.kernel, inst).0)?;
                insts.push(inst.clone());
            }
            has_block = true;
            match &data.terminator {
                Terminator::Jump(next) => edge = next.clone(),
                &Terminator::Exit(opcode) => break End::Quits(opcode),
                Terminator::Return(lanes) if lanes.is_empty() => break End::Quits(spv::Op::Return),
                _ => return None,
            }
        };
        insts.iter_mut().for_each(|inst| inst.map_uses(|reg| self.renames.resolve(reg)));
        Some(Arm { guard, insts, has_block, end })
    }

    /// `None` if the selection stays as it is.
    fn selection(&mut self, header: Block, merge: Block) -> Option<()> {
        let Terminator::Branch { condition, edges } = self.kernel.blocks[header].terminator.clone() else {
            return None;
        };
        let (reg, predication) = (self.renames.resolve(condition), &self.machine.target.predication);
        let limit = predication.uniform_limit.filter(|_| self.uniform.contains(reg)).unwrap_or(predication.limit);
        let mut arm =
            |side: usize| self.arm(Guard { reg, negated: side == 1 }, edges[side].clone(), merge, limit.into());
        let arms = [arm(0)?, arm(1)?];
        let joining = arms.iter().filter(|arm| matches!(arm.end, End::Joins(_))).count();
        let leaving = arms.iter().enumerate().find_map(|(side, arm)| match &arm.end {
            End::Leaves(edge) => Some((side, edge.clone())),
            _ => None,
        });
        self.kernel.blocks[header].terminator = match leaving {
            _ if joining == 0 => return None,
            Some((side, _)) if !arms[side].insts.is_empty() => return None,
            Some((side, edge)) => {
                let mut edges = edges;
                edges[side] = edge;
                Terminator::Branch { condition, edges }
            }
            None => Terminator::Jump(Edge { block: merge, args: self.flatten(header, merge, arms, limit.into())? }),
        };
        self.kernel.blocks[header].merge = Merge::None;
        self.entries[merge] = self.entries[merge].saturating_sub(joining - 1).max(1);
        self.claimed.remove(merge);
        Some(())
    }

    /// Appends the arms to the header, and returns the arguments that the merge block still needs.
    fn flatten(&mut self, header: Block, merge: Block, arms: [Arm; 2], limit: u32) -> Option<Regs> {
        let (insts, values) = arms::ArmEmitter::new(self, header, merge).write(arms, limit)?;
        for inst in &insts {
            inst.dests.iter().for_each(|&dest| self.homes[dest] = self.loops.header(header));
        }
        self.kernel.blocks[header].insts.extend(insts);
        if self.kernel.blocks[merge].merge.continuing().is_some() {
            return Some(values);
        }
        for (param, value) in std::mem::take(&mut self.kernel.blocks[merge].params).into_iter().zip(values) {
            let bits = self.kernel.regs[param].bits;
            let copy = self.renames.define(self.kernel, Scalar::untyped(bits), param, Operand::Reg(value));
            self.kernel.blocks[header].insts.extend(copy);
            self.uses[value] += self.uses[param];
            self.last_users[value] = self.last_users[value].max(self.last_users[param]);
        }
        Some(Regs::new())
    }

    /// Jump threading: redirects a branch that heads no selection past an empty block that only jumps. The block stays
    /// for its other predecessors.
    fn thread(&mut self, block: Block) {
        let Terminator::Branch { edges, .. } = &self.kernel.blocks[block].terminator else { return };
        let shortcut = |side: usize| {
            let (through, other) = (&self.kernel.blocks[edges[side].block], edges[1 - side].block);
            let Terminator::Jump(next) = &through.terminator else { return None };
            let is_empty = through.insts.is_empty() && through.params.is_empty() && through.merge == Merge::None;
            let leaves =
                self.claimed.contains(next.block) && self.kernel.blocks[next.block].merge.continuing().is_none();
            let is_idle = is_empty && !self.claimed.contains(edges[side].block);
            (is_idle && leaves && next.block != other).then(|| (side, next.clone()))
        };
        if let Some((side, next)) = shortcut(0).or_else(|| shortcut(1)) {
            self.entries[next.block] += 1;
            self.kernel.blocks[block].terminator.edges_mut()[side] = next;
        }
    }

    /// Merges each block with its successor, where that is now their only edge.
    fn finish(self) {
        let IfConverter { kernel, renames, claimed, .. } = self;
        renames.apply(kernel);
        let cfg = kernel.cfg();
        for &block in cfg.order() {
            while let (Merge::None, Terminator::Jump(edge)) =
                (&kernel.blocks[block].merge, &kernel.blocks[block].terminator)
                && edge.args.is_empty()
                && cfg.predecessors(edge.block).len() == 1
                && !claimed.contains(edge.block)
                && kernel.blocks[edge.block].merge.continuing().is_none()
            {
                let next = edge.block;
                let (next, data) = (std::mem::take(&mut kernel.blocks[next]), &mut kernel.blocks[block]);
                data.insts.extend(next.insts);
                (data.merge, data.terminator) = (next.merge, next.terminator);
            }
        }
    }
}

/// Whether `inst` reads only immediates, constant buffers and what is computed from those.
fn is_uniform(machine: Machine, inst: &Inst, uniform: &EntitySet<Reg>) -> bool {
    let operands = inst.sources.iter().filter_map(|source| match source.operand {
        Operand::Memory(address) => Some(address),
        _ => None,
    });
    !matches!(inst.opcode, Opcode::Intrinsic(_))
        && operands.chain(inst.address()).all(|address| machine.space(address) == Space::Constant)
        && inst.uses().all(|reg| uniform.contains(reg))
}
