//! Chooses between the values that the two arms give a parameter of the merge block.

use super::arms::Writer;
use crate::ir::{Op, Scalar};
use crate::linear::{Guard, Opcode, Operand, Reg, Regs, Source};

impl Writer<'_, '_> {
    pub fn choose_all(&mut self, condition: Reg, yes: &[Reg], no: &[Reg]) -> Option<Regs> {
        let mut chosen = crate::hash::HashMap::default();
        let choose = |(&yes, &no): (&Reg, &Reg)| match chosen.get(&(yes, no)) {
            _ if yes == no => Some(yes),
            Some(&value) => Some(value),
            None => self.choose(condition, [yes, no]).inspect(|&value| _ = chosen.insert((yes, no), value)),
        };
        yes.iter().zip(no).map(choose).collect()
    }

    fn choose(&mut self, condition: Reg, sides: [Reg; 2]) -> Option<Reg> {
        let (machine, ty) = (self.flattener.machine, Scalar::untyped(self.flattener.kernel.regs[sides[0]].bits));
        let guards = [false, true].map(|negated| Guard { reg: condition, negated });
        let is_own =
            sides.map(|reg| self.guarded.contains(&reg) && self.flattener.uses[reg] <= self.uses_here(reg) + 1);
        let is_free =
            |side: usize| is_own[side] && (is_own[1 - side] || self.can_overwrite(sides[1 - side], sides[side]));
        if is_free(0) || is_free(1) {
            return self.add(Opcode::Merge, ty, &[condition, sides[0], sides[1]].map(Source::from), None);
        }
        if ty == Scalar::BOOL {
            return self.choose_predicate(guards, sides);
        }
        if machine.target.row(Op::Select, ty.bits).is_some() {
            let constants = sides.map(|reg| self.flattener.constants[reg]);
            let [yes, no] =
                [0, 1].map(|side| constants[side].map_or(Operand::Reg(sides[side]), |(_, bits)| Operand::Imm(bits)));
            sides.iter().for_each(|&reg| self.drop_constant(reg));
            let ty = constants.into_iter().flatten().next().map_or(ty, |(ty, _)| ty);
            return self.add(Opcode::Alu(Op::Select), ty, &[condition.into(), yes.into(), no.into()], None);
        }
        machine.can_guard(Opcode::Alu(Op::Copy)).then_some(())?;
        // A move at the end may overwrite the other side, if nothing else needs that.
        let is_spare = |reg: Reg| self.is_local(reg) && self.flattener.uses[reg] <= self.uses_here(reg) + 1;
        let kept = (0..2).find(|&side| is_own[side]).or_else(|| (0..2).find(|&side| is_spare(sides[side])));
        let mut sources = [condition, sides[0], sides[1]].map(Source::from);
        for side in (0..2).filter(|&side| Some(side) != kept) {
            sources[1 + side] = self.add(Opcode::Alu(Op::Copy), ty, &[sides[side].into()], Some(guards[side]))?.into();
        }
        self.add(Opcode::Merge, ty, &sources, None)
    }

    fn choose_predicate(&mut self, guards: [Guard; 2], sides: [Reg; 2]) -> Option<Reg> {
        let holds = |side: usize| Guard { reg: sides[side], negated: false };
        let known = |side: usize| match self.flattener.constants[sides[side]] {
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

    /// Counts the move that gives `reg` a constant as gone, if it was only for this parameter.
    fn drop_constant(&mut self, reg: Reg) {
        self.added -= i64::from(self.flattener.constants[reg].is_some() && self.flattener.uses[reg] == 1);
    }

    fn position(&self, reg: Reg) -> Option<usize> {
        self.insts.iter().position(|inst| inst.dests.contains(&reg))
    }

    fn is_local(&self, reg: Reg) -> bool {
        self.flattener.homes[reg] == Some(self.header) || self.position(reg).is_some()
    }

    fn uses_here(&self, reg: Reg) -> u32 {
        self.insts.iter().flat_map(|inst| inst.uses()).filter(|&used| used == reg).count() as u32
    }

    /// Whether the guarded instruction that defines `new` can write to the register of `old`: `old` is computed before
    /// it, in the same iteration of any loop, and is not read after it on that path.
    fn can_overwrite(&self, old: Reg, new: Reg) -> bool {
        let Some(at) = self.position(new).filter(|&at| self.insts[at].opcode != Opcode::Merge) else { return false };
        let rest = &self.insts[at + 1..if at < self.middle { self.middle } else { self.insts.len() }];
        self.is_local(old)
            && !self.flattener.kernel.regs[old].scalar
            && self.position(old).is_none_or(|before| before < at)
            && self.flattener.uses[old] <= self.uses_here(old) + 1
            && !rest.iter().any(|inst| inst.uses().any(|used| used == old))
    }
}
