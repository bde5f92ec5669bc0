//! Modifier folding: turns negation, `abs`, `not`, saturation and scaling into modifiers of a neighbouring instruction.
//!
//! Instruction selection has counted these ops as free wherever a source takes them. Dead-code elimination removes them
//! afterwards.

use super::{Guard, Inst, Kernel, Machine, Operand, Reg, SourceOperand, Terminator};
use crate::ir::{Block, Op, Scalar};
use cranelift_entity::SecondaryMap;

pub(super) fn run(machine: Machine, kernel: &mut Kernel) {
    let order = kernel.cfg().order().to_vec();
    fold_results(machine, kernel, &order);
    fold_sources(machine, kernel, &order);
}

/// Folds saturation, output scales and the logic after a compare into the instruction that produces their operand. That
/// operand must have no other use.
fn fold_results(machine: Machine, kernel: &mut Kernel, order: &[Block]) {
    let mut uses = kernel.use_counts(order);
    let mut homes = SecondaryMap::<Reg, Option<(Block, usize)>>::new();
    let mut renamed = SecondaryMap::<Reg, Option<Reg>>::new();
    for &block in order {
        for index in 0..kernel.blocks[block].insts.len() {
            kernel.blocks[block].insts[index].map_uses(|reg| renamed[reg].unwrap_or(reg));
            let inst = &kernel.blocks[block].insts[index];
            let (Some(op), &[dest]) = (inst.op(), &inst.dests[..]) else { continue };
            homes[dest] = Some((block, index));
            let producer = |slot: usize| {
                let reg = inst.sources[slot].reg().filter(|&reg| uses[reg] == 1 && inst.sources[slot].is_plain())?;
                homes[reg].map(|(block, index)| (reg, block, index))
            };
            if matches!(op, Op::And | Op::Or | Op::Xor) && inst.ty == Scalar::BOOL {
                let combined = (0..2).rev().find_map(|slot| {
                    let (_, home, at) = producer(slot).filter(|&(_, home, _)| home == block)?;
                    combined(machine, kernel, &kernel.blocks[home].insts[at], inst, inst.sources[1 - slot])
                });
                combined.into_iter().for_each(|combined| kernel.blocks[block].insts[index] = combined);
            } else if let Some((reg, home, at)) = producer(0)
                && let Some(finished) = finished(machine, kernel, &kernel.blocks[home].insts[at], inst)
            {
                kernel.blocks[home].insts[at] = finished;
                (renamed[dest], uses[reg]) = (Some(reg), uses[dest]);
            }
        }
    }
    kernel.map_uses(|reg| renamed[reg].unwrap_or(reg));
}

/// `producer` with `user` folded in as a result modifier, if `user` is an `fsat` or an `fscale`.
fn finished(machine: Machine, kernel: &Kernel, producer: &Inst, user: &Inst) -> Option<Inst> {
    let mut inst = producer.clone();
    match (user.op()?, user.sources.last()?.operand) {
        (Op::FSat, _) => inst.saturate = true,
        (Op::FScale, Operand::Imm(factor)) if !inst.saturate && inst.scale == 0 => {
            let (fraction, exponent) = libm::frexp(user.ty.decode(factor));
            inst.scale = i8::try_from(exponent - 1).ok().filter(|_| fraction == 0.5)?;
        }
        _ => return None,
    }
    machine.takes_modifiers(kernel, &inst).then_some(inst)
}

/// One instruction for `logic`: `compare`, combined with the predicate `other`.
fn combined(machine: Machine, kernel: &Kernel, compare: &Inst, logic: &Inst, other: SourceOperand) -> Option<Inst> {
    let combine = Some((logic.op()?, Guard { reg: other.reg()?, negated: other.not }));
    let inst = Inst { dests: logic.dests.clone(), combine, ..compare.clone() };
    (compare.combine.is_none() && machine.takes_modifiers(kernel, &inst)).then_some(inst)
}

fn fold_sources(machine: Machine, kernel: &mut Kernel, order: &[Block]) {
    // For each result of a negation, `abs` or `not`: the equivalent source with modifiers, and its type.
    let mut forms = SecondaryMap::<Reg, Option<(SourceOperand, Scalar)>>::new();
    for &block in order {
        for index in 0..kernel.blocks[block].insts.len() {
            let mut inst = kernel.blocks[block].insts[index].clone();
            if inst.op().is_none() {
                continue;
            }
            for slot in 0..inst.sources.len() {
                while let Some(folded) = fold_source(machine, kernel, &inst, slot, &forms) {
                    inst = folded;
                }
            }
            if let Some((_, guard)) = &mut inst.combine
                && let Some(reg) = negated(&forms, guard.reg)
            {
                *guard = Guard { reg, negated: !guard.negated };
            }
            forms[inst.dests[0]] = as_source(&inst).map(|source| (source, inst.ty));
            kernel.blocks[block].insts[index] = inst;
        }
        if let Terminator::Branch { condition, edges } = &mut kernel.blocks[block].terminator
            && let Some(reg) = negated(&forms, *condition)
        {
            *condition = reg;
            edges.swap(0, 1);
        }
    }
}

/// The predicate that `reg` is the negation of.
fn negated(forms: &SecondaryMap<Reg, Option<(SourceOperand, Scalar)>>, reg: Reg) -> Option<Reg> {
    forms[reg].filter(|(source, _)| source.not).and_then(|(source, _)| source.reg())
}

fn as_source(inst: &Inst) -> Option<SourceOperand> {
    let plain = SourceOperand::from(inst.dests[0]);
    let outer = match inst.op()? {
        _ if inst.saturate || inst.scale != 0 || inst.guard.is_some() => return None,
        Op::FNeg | Op::INeg => SourceOperand { neg: true, ..plain },
        Op::FAbs | Op::IAbs => SourceOperand { abs: true, ..plain },
        Op::Not => SourceOperand { not: true, ..plain },
        _ => return None,
    };
    compose(outer, inst.sources[0]).filter(|source| source.reg().is_some())
}

/// The modifiers of `outer`, applied after those of `inner`.
fn compose(outer: SourceOperand, inner: SourceOperand) -> Option<SourceOperand> {
    match (outer.abs, inner.not && (outer.abs || outer.neg)) {
        (_, true) => None,
        (true, _) => Some(SourceOperand { operand: inner.operand, ..outer }),
        (false, _) => Some(SourceOperand { neg: outer.neg != inner.neg, not: outer.not != inner.not, ..inner }),
    }
}

fn fold_source(
    machine: Machine,
    kernel: &Kernel,
    inst: &Inst,
    slot: usize,
    forms: &SecondaryMap<Reg, Option<(SourceOperand, Scalar)>>,
) -> Option<Inst> {
    let (inner, _) = forms[inst.sources[slot].reg()?].filter(|&(_, ty)| ty == inst.plain_source_type(slot))?;
    let mut folded = inst.clone();
    folded.sources[slot] = compose(inst.sources[slot], inner)?;
    folded.orders().into_iter().find(|inst| machine.takes_modifiers(kernel, inst))
}
