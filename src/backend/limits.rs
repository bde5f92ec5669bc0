//! The part of the legality checker for wide accesses, predicates, join flags and promoted constants.

use super::legal::{Illegal, Legality, require};
use super::{Address, Inst, Kernel, Machine, Opcode, Operand, Reg, Res, Terminator};
use crate::analysis::layout;
use crate::ir::{Block, Cfg, Merge, Op, Scalar, spv};
use crate::support::hash::HashMap;
use crate::target::{Named, Space};
use cranelift_entity::{EntitySet, SecondaryMap};

impl Machine<'_> {
    /// Whether one access can cover `components` components of `bits` each.
    pub fn has_width(&self, address: Address, bits: u8, components: u32) -> bool {
        let (memory, bytes) = (self.target.memory(self.space(address)), components * u32::from(bits / 8));
        // The index moves the access by any multiple of its alignment.
        let span = memory.line.min(address.align);
        components == 1
            || memory.widths.iter().any(|width| width.size == bytes && address.is_aligned(width.align))
                && (span == 0 || address.offset % span + bytes <= span)
                && (address.index.is_none() || bytes <= memory.indexed_width)
                && (bits >= 32 || components <= memory.narrow_components.into())
    }

    /// Whether the GPU can predicate such an instruction, whatever its operands.
    pub fn can_guard(&self, opcode: Opcode) -> bool {
        let predication = &self.target.predication;
        let is_allowed = |named| predication.guards && !predication.unguarded.contains(&named);
        match opcode {
            Opcode::Alu(op) => is_allowed(Named::Op(op)),
            Opcode::Intrinsic(intrinsic) => is_allowed(Named::Class(self.interface.intrinsics[intrinsic].class)),
            Opcode::Load(_) | Opcode::Store(_) => predication.guards,
            Opcode::Exit(spv::Op::Return) => predication.finish,
            Opcode::Exit(_) => predication.discard,
            Opcode::Merge => false,
        }
    }

    /// Whether `inst` can have a join flag. It must be unpredicated, have a short latency, and be a real instruction.
    pub fn can_join(&self, kernel: &Kernel, inst: &Inst) -> bool {
        let is_quick = match inst.opcode {
            Opcode::Alu(_) => true,
            Opcode::Load(address) | Opcode::Store(address) => {
                self.space(address) != Space::Varying && inst.bytes() <= 4
            }
            _ => false,
        };
        self.target.predication.join && inst.guard.is_none() && is_quick && self.cost(kernel, inst).0 > 0
    }

    /// Whether an immediate keeps `inst` from issuing alongside another instruction.
    pub fn misses_co_issue(&self, inst: &Inst) -> bool {
        let is_listed = |op| self.target.promotion.co_issue.contains(&Named::Op(op));
        let holds_one = inst.sources.iter().any(|source| matches!(source.operand, Operand::Imm(_)));
        inst.ty == Scalar::F32 && inst.slot.is_none() && holds_one && inst.op().is_some_and(is_listed)
    }

    /// The bytes of a register that a promoted constant takes, and the alignment of the first.
    pub fn slot_bytes(&self, ty: Scalar) -> u8 {
        if ty == Scalar::float(16) && self.target.promotion.padded_halves { 4 } else { ty.bits.max(16) / 8 }
    }

    /// Checks the guard and the constant slot of `inst`, as far as that is possible without looking at other
    /// instructions.
    pub(super) fn admits_marks(&self, inst: &Inst) -> Legality {
        require(inst.guard.is_none() || self.can_guard(inst.opcode), "the instruction cannot be predicated")?;
        require(inst.opcode != Opcode::Merge || self.target.predication.guards, "the target has no predication")?;
        let Some(slot) = inst.slot else { return Ok(()) };
        let is_load = inst.op() == Some(Op::Copy) && matches!(inst.sources[0].operand, Operand::Imm(_));
        require(is_load && inst.guard.is_none(), "only a plain move of an immediate has a slot")?;
        let (bytes, size) = (self.slot_bytes(inst.ty), self.target.promotion.register_bytes);
        let fits = slot.byte.is_multiple_of(bytes) && slot.byte.checked_add(bytes).is_some_and(|end| end <= size);
        require(fits, "no register has such a slot")
    }

    /// Checks that join flags are only on the last instruction of an arm.
    pub(super) fn check_joins(&self, kernel: &Kernel, cfg: &Cfg) -> Result<(), Illegal> {
        let arms = kernel.arm_ends(cfg);
        for &block in cfg.order() {
            let insts = &kernel.blocks[block].insts;
            let is_misplaced = |&(index, inst): &(usize, &Inst)| {
                inst.join && !(index + 1 == insts.len() && arms.contains(block) && self.can_join(kernel, inst))
            };
            if let Some((index, _)) = insts.iter().enumerate().find(is_misplaced) {
                return Err(Illegal { block, index, cause: "the instruction cannot have a join flag" });
            }
        }
        Ok(())
    }

    /// Checks that the pool fits the constant file, and that two constants share a slot only if each is used within one
    /// block and those blocks differ.
    pub(super) fn check_constants(&self, kernel: &Kernel, cfg: &Cfg) -> Result<(), Illegal> {
        if !kernel.pool.is_empty() && kernel.pool.len() > self.pool_capacity(kernel, cfg) {
            return Err(Illegal { block: kernel.entry, index: 0, cause: "the constant file has no room for the pool" });
        }
        let mut last_user = SecondaryMap::<Reg, Option<Block>>::new();
        for &block in cfg.order() {
            let data = &kernel.blocks[block];
            data.insts
                .iter()
                .flat_map(Inst::uses)
                .chain(data.terminator.uses())
                .for_each(|reg| last_user[reg] = Some(block));
        }
        // For each byte in use: the block of the latest constant there, or `None` if that constant outlives its block.
        let mut owners = HashMap::<(u32, u8), Option<Block>>::default();
        for &block in cfg.order() {
            for (index, inst) in kernel.blocks[block].insts.iter().enumerate() {
                let Some(slot) = inst.slot else { continue };
                let stays = last_user[inst.dests[0]].is_none_or(|user| user == block);
                let is_local = stays && self.target.promotion.reuse_slots;
                let mut takes = |byte| match owners.insert((slot.register, byte), is_local.then_some(block)) {
                    Some(owner) => is_local && owner.is_some_and(|owner| owner != block),
                    None => true,
                };
                if !(slot.byte..slot.byte + self.slot_bytes(inst.ty)).all(&mut takes) {
                    return Err(Illegal { block, index, cause: "the slot holds another value" });
                }
            }
        }
        Ok(())
    }

    /// The number of words that uniforms leave free in the constant file. Each buffer takes the `vec4`s from the first
    /// to the last that an op reads. An indexed read takes the rest of the buffer too, if all of it is within an
    /// operand's reach.
    pub fn pool_capacity(&self, kernel: &Kernel, cfg: &Cfg) -> usize {
        let (promotion, module) = (&self.target.promotion, &self.interface.module);
        let mut spans = HashMap::<Res, (u32, u32, bool)>::default();
        let insts = cfg.order().iter().flat_map(|&block| &kernel.blocks[block].insts);
        for source in insts.flat_map(|inst| &inst.sources) {
            if let Operand::Memory(address) = source.operand
                && self.space(address) == Space::Constant
            {
                let (first, last, is_indexed) = spans.entry(address.resource).or_insert((u32::MAX, 0, false));
                (*first, *last) = (address.offset.min(*first), address.offset.max(*last));
                *is_indexed |= address.index.is_some();
            }
        }
        let end = |resource: Res| {
            let leaves =
                layout::Placed::from(self.interface.resources[resource].ty(&module.decls)).leaves(&module.decls)?;
            let reach = self.target.memory(Space::Constant).operand_offset;
            leaves.iter().map(|&(offset, _)| offset).max().filter(|&last| Some(last) <= reach)
        };
        let words = |(&resource, &(first, last, is_indexed)): (&Res, &(u32, u32, bool))| {
            let last = is_indexed.then(|| end(resource)).flatten().map_or(last, |end| end.max(last));
            4 * (last / 16 - first / 16 + 1) as usize
        };
        let is_compute =
            |entry: &crate::ir::EntryPoint| entry.func == kernel.func && entry.model == spv::ExecutionModel::GLCompute;
        let size = promotion.compute_file_words.filter(|_| module.entry_points.iter().any(is_compute));
        usize::from(size.unwrap_or(promotion.file_words)).saturating_sub(spans.iter().map(words).sum())
    }
}

impl Kernel {
    /// The blocks that jump to where the arms of a two-way selection meet.
    pub(super) fn arm_ends(&self, cfg: &Cfg) -> EntitySet<Block> {
        let mut ends = EntitySet::new();
        for data in cfg.order().iter().map(|&block| &self.blocks[block]) {
            if let (&Merge::Selection { merge, .. }, Terminator::Branch { .. }) = (&data.merge, &data.terminator) {
                let is_end = |&&from: &&Block| {
                    matches!(self.blocks[from].terminator, Terminator::Jump(_))
                        && cfg.position(from) < cfg.position(merge)
                };
                ends.extend(cfg.predecessors(merge).iter().filter(is_end).copied());
            }
        }
        ends
    }
}
