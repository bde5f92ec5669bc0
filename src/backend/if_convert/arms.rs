//! Writes the arms of one selection as straight-line code.
//!
//! An instruction is predicated where the GPU allows that at no cost. Otherwise it is speculated, which is allowed only
//! if it cannot fault and has no side effect.

use super::{Arm, End, IfConverter};
use crate::backend::{Guard, Inst, Opcode, Operand, Reg, Regs, SourceOperand};
use crate::ir::{Block, Effect, Op, Scalar};
use crate::support::hash::{HashMap, HashSet};
use crate::target::Space;

/// The most instructions of a converted selection. Free instructions count against no other limit, and the searches
/// here are linear in the length.
const MAX_LENGTH: usize = 1024;

pub(super) struct ArmEmitter<'f, 'a> {
    pub converter: &'f mut IfConverter<'a>,
    pub header: Block,
    pub merge: Block,
    pub insts: Vec<Inst>,
    /// How many instructions it has added to those of the arms, less those that have become dead.
    pub added: i64,
    /// Where the second arm starts in `insts`.
    pub middle: usize,
    /// The registers that are written only when the arm that defines them is taken.
    pub guarded: HashSet<Reg>,
    conjunctions: HashMap<(Guard, Guard), Reg>,
}

impl<'f, 'a> ArmEmitter<'f, 'a> {
    pub fn new(converter: &'f mut IfConverter<'a>, header: Block, merge: Block) -> Self {
        let (guarded, conjunctions) = Default::default();
        ArmEmitter { converter, header, merge, insts: Vec::new(), added: 0, middle: 0, guarded, conjunctions }
    }

    /// Returns the code and a value for each parameter of the merge block, or `None` if conversion is illegal or does
    /// not pay.
    pub fn write(mut self, arms: [Arm; 2], limit: u32) -> Option<(Vec<Inst>, Regs)> {
        let flow = &self.converter.machine.target.flow;
        let has_jump = matches!(arms[0].end, End::Joins(_)) && arms.iter().all(|arm| arm.has_block);
        let saved = i64::from(flow.branch) + i64::from(flow.join) + i64::from(flow.jump) * i64::from(has_jump);
        let (condition, mut args) = (arms[0].guard.reg, Vec::new());
        for arm in arms {
            self.middle = self.insts.len();
            let (before, size) = (self.added, arm.insts.iter().map(|inst| self.size(inst)).sum::<i64>());
            arm.insts.into_iter().try_for_each(|inst| self.place(inst, arm.guard))?;
            (size + self.added - before <= limit.into()).then_some(())?;
            match arm.end {
                End::Joins(regs) => args.push(regs),
                End::Quits(opcode) => self.place(Inst::new(Opcode::Exit(opcode), Scalar::I32, [], []), arm.guard)?,
                End::Leaves(_) => return None,
            }
        }
        let values = match &args[..] {
            [yes, no] => self.choose_all(condition, yes, no)?,
            _ => args.pop()?,
        };
        (self.added <= saved).then_some((self.insts, values))
    }

    fn size(&self, inst: &Inst) -> i64 {
        self.converter.machine.cost(self.converter.kernel, inst).0.into()
    }

    /// Appends an instruction that the arms did not have, and gives its result.
    pub fn add(&mut self, opcode: Opcode, ty: Scalar, sources: &[SourceOperand], guard: Option<Guard>) -> Option<Reg> {
        (self.insts.len() < MAX_LENGTH).then_some(())?;
        let (machine, dest) = (self.converter.machine, self.converter.kernel.add_reg(ty.bits));
        let inst = Inst { guard, ..Inst::new(opcode, ty, [dest], sources.iter().copied()) };
        let kernel = &mut *self.converter.kernel;
        let exists = |inst: &Inst| opcode == Opcode::Merge || machine.row(kernel, inst).is_some();
        let orders = inst.orders().into_iter().filter(|inst| exists(inst) && machine.takes_modifiers(kernel, inst));
        let orders: Vec<Inst> = orders.collect();
        let priced = orders.into_iter().map(|inst| (machine.misfits(kernel, &inst).len(), inst));
        let (moves, inst) = priced.min_by_key(|&(moves, _)| moves)?;
        self.added += self.size(&inst) + moves as i64;
        self.insts.push(inst);
        Some(dest)
    }

    /// `a op b` on predicates, with a `not` for each negation that the op cannot take.
    pub fn logic(&mut self, op: Op, mut sides: [Guard; 2]) -> Option<Reg> {
        loop {
            let sources = sides.map(|side| SourceOperand { not: side.negated, ..side.reg.into() });
            if let Some(reg) = self.add(Opcode::Alu(op), Scalar::BOOL, &sources, None) {
                return Some(reg);
            }
            let side = sides.iter_mut().find(|side| side.negated)?;
            let reg = self.add(Opcode::Alu(Op::Not), Scalar::BOOL, &[side.reg.into()], None)?;
            *side = Guard { reg, negated: false };
        }
    }

    /// A predicate for `outer && inner`. If a compare in this arm computes `inner`, it can often combine with `outer`
    /// itself, since its result is unused where `outer` is false.
    pub fn conjoin(&mut self, outer: Guard, inner: Guard) -> Option<Reg> {
        if let Some(&reg) = self.conjunctions.get(&(outer, inner)) {
            return Some(reg);
        }
        let (machine, kernel) = (self.converter.machine, &*self.converter.kernel);
        let combined = self.insts.iter().position(|inst| inst.dests[..] == [inner.reg]).and_then(|index| {
            let inst = &self.insts[index];
            let is_free = !inner.negated && inst.guard == Some(outer) && inst.combine.is_none() && inst.op().is_some();
            let combined = Inst { guard: None, combine: Some((Op::And, outer)), ..inst.clone() };
            (is_free && self.is_harmless(inst) && machine.takes_modifiers(kernel, &combined))
                .then_some((index, combined))
        });
        let reg = match combined {
            Some((index, combined)) => {
                self.insts[index] = combined;
                self.guarded.remove(&inner.reg);
                inner.reg
            }
            None => self.logic(Op::And, [outer, inner])?,
        };
        self.conjunctions.insert((outer, inner), reg);
        Some(reg)
    }

    fn place(&mut self, mut inst: Inst, guard: Guard) -> Option<()> {
        let (machine, is_harmless) = (self.converter.machine, self.is_harmless(&inst));
        if inst.opcode == Opcode::Merge {
            let is_guarded = |source: &SourceOperand| source.reg().is_some_and(|reg| self.guarded.contains(&reg));
            if inst.sources[1..].iter().all(is_guarded) {
                self.guarded.insert(inst.dests[0]);
            }
        } else if let Some(inner) = inst.guard {
            inst.guard = Some(Guard { reg: self.conjoin(guard, inner)?, negated: false });
        } else if machine.can_guard(inst.opcode) && !self.is_convergent(&inst) {
            let guarded = Inst { guard: Some(guard), ..inst.clone() };
            let [before, after] = [&inst, &guarded].map(|inst| machine.misfits(self.converter.kernel, inst).len());
            if after <= before || !is_harmless {
                self.added += after as i64 - before as i64;
                inst = guarded;
            }
        } else if !is_harmless {
            return None;
        }
        self.guarded.extend(inst.dests.iter().filter(|_| inst.guard.is_some()));
        self.insts.push(inst);
        Some(())
    }

    fn is_convergent(&self, inst: &Inst) -> bool {
        let intrinsics = &self.converter.machine.interface.intrinsics;
        matches!(inst.opcode, Opcode::Intrinsic(intrinsic) if intrinsics[intrinsic].effect == Effect::Convergent)
    }

    /// Whether `inst` can be speculated. A load from a uniform buffer cannot, since the bound range may be too short. A
    /// constant operand can, since it comes from a constant file or bank, which does not fault.
    fn is_harmless(&self, inst: &Inst) -> bool {
        let machine = self.converter.machine;
        let is_safe = |source: &SourceOperand| match source.operand {
            Operand::Memory(address) => machine.interface.is_always_there(address),
            _ => true,
        };
        let is_pure = match inst.opcode {
            Opcode::Alu(op) => op.effect() == Effect::Pure,
            Opcode::Load(address) => {
                machine.space(address) != Space::Constant && machine.interface.is_always_there(address)
            }
            Opcode::Intrinsic(intrinsic) => machine.interface.intrinsics[intrinsic].effect == Effect::Pure,
            Opcode::Merge => true,
            Opcode::Store(_) | Opcode::Exit(_) => false,
        };
        is_pure && inst.sources.iter().all(is_safe)
    }
}
