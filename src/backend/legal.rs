//! The legality checker. It knows a GPU only through its target's data.
//!
//! The stages call [`Machine::admits`] before they change an instruction, and [`Machine::check`] verifies every
//! finished kernel.

use super::{Address, Inst, Kernel, Machine, Opcode, Operand, Reg};
use crate::ir::{Block, Op, Scalar, Signature};
use crate::target::{Row, Space};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// `Err` says why the GPU cannot encode an instruction.
pub type Legality = Result<(), &'static str>;

/// The first illegal instruction of a kernel. An `index` one past the block's last instruction means its terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Illegal {
    pub block: Block,
    pub index: usize,
    pub cause: &'static str,
}

pub(super) fn require(condition: bool, cause: &'static str) -> Legality {
    if condition { Ok(()) } else { Err(cause) }
}

/// The distinct operands of one instruction that count against a limit.
#[derive(Default)]
struct OperandCounts {
    seen: SmallVec<[Operand; 4]>,
    constants: u8,
    immediates: u8,
    inputs: u8,
    index: Option<Reg>,
}

impl<'a> Machine<'a> {
    /// The target's data for an op at the width of `inst`.
    pub fn row(&self, kernel: &Kernel, inst: &Inst) -> Option<&'a Row> {
        if let Some(declared) = inst.declared {
            return self.target.declared_row(declared.number);
        }
        let widest = inst.dests.iter().map(|&dest| kernel.regs[dest].bits).fold(inst.ty.bits, u8::max);
        self.target.row(inst.op()?, widest)
    }

    pub fn space(&self, address: Address) -> Space {
        self.interface.resources[address.resource].space
    }

    /// Whether the GPU has an instruction with the modifiers of `inst`, whatever its operands are.
    pub fn takes_modifiers(&self, kernel: &Kernel, inst: &Inst) -> bool {
        match (inst.op(), self.row(kernel, inst)) {
            (Some(op), Some(row)) => admits_modifiers(row, op, inst).is_ok(),
            _ => inst.sources.iter().all(|source| source.is_plain()) && is_bare(inst),
        }
    }

    /// Whether an access with an index can add its offset.
    pub fn takes_offset(&self, address: Address) -> bool {
        address.index.is_none() || address.offset <= self.target.memory(self.space(address)).indexed_offset
    }

    /// Whether the GPU can encode `inst`. The offset of an access is not checked, since legalization can always add it
    /// to the index.
    pub fn admits(&self, kernel: &Kernel, inst: &Inst) -> Legality {
        self.admits_marks(inst)?;
        let has_immediate = inst.sources.iter().any(|source| match source.operand {
            Operand::Imm(bits) => bits != 0 || !self.target.operands.zero_register,
            _ => false,
        });
        let may_hold_one = inst.guard.is_none() || self.target.operands.predicated_immediates;
        require(may_hold_one || !has_immediate, "an instruction with an immediate cannot be predicated")?;
        if let Opcode::Alu(op) = inst.opcode {
            let row = self.row(kernel, inst).ok_or("the target has no such op at this width")?;
            admits_modifiers(row, op, inst)?;
            return self.admits_sources(kernel, row, inst);
        }
        require(is_bare(inst) && inst.sources.iter().all(|source| source.is_plain()), "only an op takes modifiers")?;
        inst.address().map_or(Ok(()), |address| self.admits_access(inst, address))?;
        let mut sources = inst.sources.iter().enumerate();
        require(
            sources.all(|(slot, source)| self.takes(kernel, inst, slot, source.operand)),
            "the source must be a register",
        )
    }

    /// Whether a store, an intrinsic or a `merge` can have `operand` in this slot.
    fn takes(&self, kernel: &Kernel, inst: &Inst, slot: usize, operand: Operand) -> bool {
        match (inst.opcode, operand) {
            (_, Operand::Reg(reg)) => !(kernel.regs[reg].scalar && self.target.operands.scalar_registers),
            (Opcode::Intrinsic(intrinsic), Operand::Imm(index)) => {
                slot < self.interface.intrinsics[intrinsic].descriptors
                    && index < self.target.operands.descriptors.into()
            }
            (Opcode::Store(to), _) if !self.target.memory(self.space(to)).stores_constants => false,
            (Opcode::Store(_), Operand::Memory(from)) => self.space(from) == Space::Constant && self.reaches(from),
            (Opcode::Store(_), Operand::Imm(_)) => true,
            _ => false,
        }
    }

    fn admits_access(&self, inst: &Inst, address: Address) -> Legality {
        require(inst.sources.is_empty() || !self.space(address).is_read_only(), "this memory cannot be written")?;
        require(self.has_width(address, inst.ty.bits, inst.components()), "no access has this size and alignment")
    }

    /// Whether an op can read `address` itself.
    pub fn reaches(&self, address: Address) -> bool {
        let memory = self.target.memory(self.space(address));
        let limit = if address.index.is_some() { memory.indexed_operand_offset } else { memory.operand_offset };
        limit.is_some_and(|limit| address.offset <= limit) && !self.interface.resources[address.resource].volatile
    }

    fn admits_sources(&self, kernel: &Kernel, row: &Row, inst: &Inst) -> Legality {
        let (limits, mut counts) = (&self.target.operands, OperandCounts::default());
        for (slot, source) in inst.sources.iter().enumerate() {
            let ty = inst.plain_source_type(slot);
            let counter = match source.operand {
                Operand::Reg(reg) => {
                    let on_bus = kernel.regs[reg].scalar || ty == Scalar::BOOL && inst.ty != Scalar::BOOL;
                    if !(limits.scalar_registers && on_bus) {
                        continue;
                    }
                    None
                }
                Operand::Imm(0) if limits.zero_register && ty != Scalar::BOOL => continue,
                Operand::Imm(bits) => {
                    let forms = row.immediate.iter().filter(|(form, slots)| {
                        slots.contains(slot) && form.holds(ty, bits) && !(form.no_saturate && inst.saturate)
                    });
                    let is_free = forms
                        .map(|(form, _)| form.free)
                        .max()
                        .filter(|_| ty != Scalar::BOOL || inst.op() == Some(Op::Copy));
                    if is_free.ok_or("the source cannot hold this immediate")? {
                        continue;
                    }
                    Some(&mut counts.immediates)
                }
                Operand::Pool(word) => {
                    require((word as usize) < kernel.pool.len(), "the pool has no such word")?;
                    require(row.constant.contains(slot), "the source cannot be a constant")?;
                    Some(&mut counts.constants)
                }
                Operand::Memory(address) => {
                    self.admits_memory(row, slot, ty, address)?;
                    if let Some(index) = address.index {
                        require(*counts.index.get_or_insert(index) == index, "an instruction has one index at most")?;
                    }
                    Some(if self.space(address) == Space::Constant {
                        &mut counts.constants
                    } else {
                        &mut counts.inputs
                    })
                }
            };
            if !counts.seen.contains(&source.operand) {
                counts.seen.push(source.operand);
                counter.into_iter().for_each(|count| *count += 1);
            }
        }
        require(counts.constants <= limits.constants, "it has too many constant operands")?;
        require(counts.immediates <= limits.immediates, "it has too many immediates")?;
        require(counts.inputs <= limits.inputs, "it has too many input operands")?;
        require(counts.seen.len() <= limits.total.into(), "too many of its sources are not ordinary registers")?;
        let is_mixed = counts.immediates > 0 && counts.constants + counts.inputs > 0;
        require(!(is_mixed && limits.immediate_excludes_memory), "an immediate excludes memory operands")
    }

    fn admits_memory(&self, row: &Row, slot: usize, ty: Scalar, address: Address) -> Legality {
        let slots = if self.space(address) == Space::Constant { row.constant } else { row.input };
        require(slots.contains(slot), "the source cannot be in this memory")?;
        let narrows =
            ty == Scalar::float(16) && self.target.operands.narrows_constants && self.space(address) == Space::Constant;
        require((ty.bits >= 32 || narrows) && address.is_aligned(4), "a memory operand is made of whole words")?;
        require(self.reaches(address), "an operand cannot reach this address")?;
        let takes_index = row.indexed.contains(slot) && !(address.offset == 0 && row.offset_needed.contains(slot));
        require(address.index.is_none() || takes_index, "the source cannot have this index")
    }

    /// Whether every instruction is legal, and every register is defined once, before its uses and at their width.
    pub fn check(&self, kernel: &Kernel) -> Result<(), Illegal> {
        let cfg = kernel.cfg();
        let mut homes = SecondaryMap::<Reg, Option<Block>>::new();
        for &block in cfg.order() {
            let data = &kernel.blocks[block];
            let at = |index| move |cause| Illegal { block, index, cause };
            let define = |homes: &mut SecondaryMap<Reg, Option<Block>>, regs: &[Reg]| {
                require(regs.iter().all(|&reg| homes[reg].replace(block).is_none()), "a register is defined twice")
            };
            let reaches = |home: Option<Block>| home.is_some_and(|home| cfg.dominates(home, block));
            define(&mut homes, &data.params).map_err(at(0))?;
            for (index, inst) in data.insts.iter().enumerate() {
                let is_local = |source: &super::SourceOperand| match source.operand {
                    Operand::Memory(Address { index: Some(reg), .. }) => homes[reg] == Some(block),
                    _ => true,
                };
                let indices_are_local = !self.target.operands.local_index || inst.sources.iter().all(is_local);
                require(inst.uses().all(|reg| reaches(homes[reg])), "a register is used where it is not defined")
                    .and_then(|()| require(indices_are_local, "an index must be set in the block that uses it"))
                    .and_then(|()| self.interface.is_well_formed(kernel, inst))
                    .and_then(|()| self.admits(kernel, inst))
                    .and_then(|()| {
                        require(inst.address().is_none_or(|at| self.takes_offset(at)), "the offset is too large")
                    })
                    .and_then(|()| define(&mut homes, &inst.dests))
                    .map_err(at(index))?;
            }
            require(
                data.terminator.uses().all(|reg| reaches(homes[reg])),
                "a register is used where it is not defined",
            )
            .and_then(|()| is_well_ended(kernel, block))
            .map_err(at(data.insts.len()))?;
        }
        self.check_joins(kernel, &cfg).and_then(|()| self.check_constants(kernel, &cfg))
    }
}

impl super::Interface {
    /// Whether `inst` has the operands that its opcode needs, on any target.
    pub fn is_well_formed(&self, kernel: &Kernel, inst: &Inst) -> Legality {
        let bits = |reg: Reg| kernel.regs[reg].bits;
        let dests_are = |width: u8| inst.dests.iter().all(|&dest| bits(dest) == width);
        let shape = (inst.dests.len(), inst.sources.len());
        let fits = match inst.opcode {
            Opcode::Alu(Op::Copy) => shape == (1, 1) && dests_are(inst.ty.bits),
            Opcode::Alu(op) => shape.0 == 1 && is_typed(op, inst, bits(inst.dests[0])),
            Opcode::Merge => shape == (1, 3) && dests_are(inst.ty.bits),
            Opcode::Load(_) => shape.0 > 0 && shape.1 == 0 && inst.ty.bits >= 8 && dests_are(inst.ty.bits),
            Opcode::Store(_) => shape.0 == 0 && shape.1 > 0 && inst.ty.bits >= 8,
            Opcode::Exit(_) => shape == (0, 0),
            Opcode::Intrinsic(intrinsic) => {
                let intrinsic = &self.intrinsics[intrinsic];
                let widths = intrinsic.results.iter().map(|result| result.bits);
                shape.1 == intrinsic.params.len() && inst.dests.iter().map(|&dest| bits(dest)).eq(widths)
            }
        };
        require(fits, "its operands do not fit the opcode")?;
        let is_index = |address: Address| address.index.is_none_or(|index| bits(index) == 32);
        let sources_fit = inst.sources.iter().enumerate().all(|(slot, source)| match source.operand {
            Operand::Reg(reg) => bits(reg) == self.source_type(inst, slot).bits,
            Operand::Memory(address) => is_index(address),
            Operand::Pool(word) => (word as usize) < kernel.pool.len(),
            Operand::Imm(_) => true,
        });
        let guards = inst.guard.into_iter().chain(inst.combine.map(|(_, guard)| guard));
        let others_fit = inst.address().is_none_or(is_index) && guards.into_iter().all(|guard| bits(guard.reg) == 1);
        require(sources_fit && others_fit, "a register has the wrong width")
    }
}

/// The result type of `op` on operands of type `ty`, when its destination has `bits` bits.
pub fn result_type(op: Op, ty: Scalar, bits: u8) -> Scalar {
    match op.signature() {
        Signature::Compare(_) | Signature::Test => Scalar::BOOL,
        Signature::Convert(_, crate::ir::Domain::Float) => Scalar::float(bits),
        Signature::Convert(..) | Signature::Widen | Signature::Narrow => Scalar::int(bits),
        _ => ty,
    }
}

fn is_typed(op: Op, inst: &Inst, bits: u8) -> bool {
    let args: SmallVec<[_; 4]> = (0..inst.sources.len()).map(|slot| inst.plain_source_type(slot).into()).collect();
    let result = result_type(op, inst.ty, bits);
    let exists = result == Scalar::BOOL || bits >= if result.is_float() { 16 } else { 8 };
    let may_reverse = args.len() >= 2 && args[0] == args[1];
    let is_whole = inst.arity() == Some(args.len());
    exists
        && is_whole
        && result.bits == bits
        && op.signature().admits(&args, 0, result.into())
        && (may_reverse || !inst.reversed)
}

fn is_bare(inst: &Inst) -> bool {
    !(inst.reversed || inst.saturate) && inst.scale == 0 && inst.combine.is_none()
}

fn admits_modifiers(row: &Row, op: Op, inst: &Inst) -> Legality {
    for (slot, source) in inst.sources.iter().enumerate() {
        let ty = inst.plain_source_type(slot);
        require(!source.neg || row.neg.contains(slot) && ty != Scalar::BOOL, "the source cannot be negated")?;
        require(!source.abs || row.abs.contains(slot) && ty != Scalar::BOOL, "the source takes no `abs`")?;
        require(!source.not || row.not.contains(slot) && !ty.is_float(), "the source takes no `not`")?;
    }
    let negated = inst.sources.iter().filter(|source| source.neg).count();
    require(negated < 2 || !row.one_neg, "only one source can be negated")?;
    let gives_float = result_type(op, inst.ty, 32).is_float();
    require(!inst.saturate || row.saturate && gives_float, "the op cannot saturate")?;
    let scales = gives_float && (row.scale[0]..=row.scale[1]).contains(&inst.scale);
    require(inst.scale == 0 || scales, "the op cannot scale its result by this")?;
    require(!inst.reversed || row.reversible, "the op has no reversed form")?;
    require(inst.combine.is_none() || row.combine, "the op cannot combine its result with a predicate")
}

/// Whether the terminator of `block` has registers of the widths that it and its targets need.
pub fn is_well_ended(kernel: &Kernel, block: Block) -> Legality {
    let terminator = &kernel.blocks[block].terminator;
    let bits = |reg: &Reg| kernel.regs[*reg].bits;
    let passes = |edge: &super::Edge| edge.args.iter().map(bits).eq(kernel.blocks[edge.block].params.iter().map(bits));
    require(terminator.edges().iter().all(passes), "the arguments do not fit the block's parameters")?;
    let fits = match terminator {
        super::Terminator::Branch { condition, .. } => bits(condition) == 1,
        super::Terminator::Switch { selector, .. } => bits(selector) > 1,
        _ => true,
    };
    require(fits, "a register has the wrong width")
}
