//! Chooses between the values that the two arms give a parameter of the merge block.

use super::IfConverter;
use super::arms::ArmEmitter;
use crate::backend::{Guard, Opcode, Operand, Reg, Regs, SourceOperand};
use crate::ir::{Op, Scalar};
use crate::support::hash::{HashMap, HashSet};

impl ArmEmitter<'_, '_> {
    pub fn choose_all(&mut self, condition: Reg, yes: &[Reg], no: &[Reg]) -> Option<Regs> {
        let pairs = || yes.iter().zip(no).map(|(&yes, &no)| [yes, no]);
        let mut passed = HashMap::<Reg, u32>::default();
        pairs().collect::<HashSet<_>>().into_iter().flatten().for_each(|reg| *passed.entry(reg).or_default() += 1);
        let mut chosen = HashMap::default();
        let choose = |sides: [Reg; 2]| match chosen.get(&sides) {
            _ if sides[0] == sides[1] => Some(sides[0]),
            Some(&value) => Some(value),
            None => {
                let is_spare = sides.map(|reg| passed[&reg] == 1 && reg != condition && self.dies_here(reg));
                self.choose(condition, sides, is_spare).inspect(|&value| _ = chosen.insert(sides, value))
            }
        };
        pairs().map(choose).collect()
    }

    /// Emits the choice between two values. A side is spare if this is its last use, so that it can share a register
    /// with the result. A `merge` is then free, provided that the other side is written only under its arm's guard.
    fn choose(&mut self, condition: Reg, sides: [Reg; 2], is_spare: [bool; 2]) -> Option<Reg> {
        let (machine, ty) = (self.converter.machine, Scalar::untyped(self.converter.kernel.regs[sides[0]].bits));
        let guards = [false, true].map(|negated| Guard { reg: condition, negated });
        let is_own = [0, 1].map(|side| is_spare[side] && self.guarded.contains(&sides[side]));
        let replaces = |side: usize| is_spare[1 - side] && self.can_overwrite(sides[1 - side], sides[side]);
        let is_free = |side: usize| is_own[side] && (is_own[1 - side] || replaces(side));
        if is_free(0) || is_free(1) {
            return self.add(Opcode::Merge, ty, &[condition, sides[0], sides[1]].map(SourceOperand::from), None);
        }
        if ty == Scalar::BOOL {
            return self.choose_predicate(guards, sides);
        }
        if machine.target.row(Op::Select, ty.bits).is_some() {
            let constants = sides.map(|reg| self.converter.constants[reg]);
            let [yes, no] =
                [0, 1].map(|side| constants[side].map_or(Operand::Reg(sides[side]), |(_, bits)| Operand::Imm(bits)));
            sides.iter().for_each(|&reg| self.drop_constant(reg));
            let ty = constants.into_iter().flatten().next().map_or(ty, |(ty, _)| ty);
            return self.add(Opcode::Alu(Op::Select), ty, &[condition.into(), yes.into(), no.into()], None);
        }
        machine.can_guard(Opcode::Alu(Op::Copy)).then_some(())?;
        let kept = (0..2).find(|&side| is_spare[side]);
        let mut sources = [condition, sides[0], sides[1]].map(SourceOperand::from);
        for side in (0..2).filter(|&side| Some(side) != kept) {
            sources[1 + side] = self.add(Opcode::Alu(Op::Copy), ty, &[sides[side].into()], Some(guards[side]))?.into();
        }
        self.add(Opcode::Merge, ty, &sources, None)
    }

    fn choose_predicate(&mut self, guards: [Guard; 2], sides: [Reg; 2]) -> Option<Reg> {
        let holds = |side: usize| Guard { reg: sides[side], negated: false };
        let known = |side: usize| match self.converter.constants[sides[side]] {
            _ if sides[side] == guards[0].reg => Some((side, side == 0)),
            constant => constant.map(|(_, bits)| (side, bits != 0)),
        };
        let Some((side, value)) = known(0).or_else(|| known(1)) else {
            let [yes, no] = [self.conjoin(guards[0], holds(0))?, self.conjoin(guards[1], holds(1))?];
            return self.logic(Op::Or, [yes, no].map(|reg| Guard { reg, negated: false }));
        };
        self.drop_constant(sides[side]);
        match value {
            true => self.logic(Op::Or, [guards[side], holds(1 - side)]),
            false => self.conjoin(guards[1 - side], holds(1 - side)),
        }
    }

    /// Credits the move that gives `reg` a constant, if this parameter was its only use and it is now dead.
    fn drop_constant(&mut self, reg: Reg) {
        self.added -= i64::from(self.converter.constants[reg].is_some() && self.converter.uses[reg] == 1);
    }

    fn position(&self, reg: Reg) -> Option<usize> {
        self.insts.iter().position(|inst| inst.dests.contains(&reg))
    }

    /// Whether nothing reads `reg` from the merge block on, not even in another iteration of a loop.
    fn dies_here(&self, reg: Reg) -> bool {
        let IfConverter { cfg, loops, homes, last_users, kernel, .. } = &*self.converter;
        last_users[reg] < cfg.position(self.merge)
            && homes[reg] == loops.header(self.header)
            && !kernel.regs[reg].scalar
    }

    /// Whether the predicated instruction that defines `new` can reuse the register of `old`. For that, `old` must be
    /// computed before it, and not be read after it in the same arm.
    fn can_overwrite(&self, old: Reg, new: Reg) -> bool {
        let Some(at) = self.position(new).filter(|&at| self.insts[at].opcode != Opcode::Merge) else { return false };
        let rest = &self.insts[at + 1..if at < self.middle { self.middle } else { self.insts.len() }];
        self.position(old).is_none_or(|before| before < at)
            && !rest.iter().any(|inst| inst.uses().any(|used| used == old))
    }
}
