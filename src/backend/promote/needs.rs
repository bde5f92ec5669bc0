//! Finds the immediates that have to leave their instructions, and which promoted values could stand for each.
//!
//! Each candidate is tried on the legality checker, so nothing here depends on a particular GPU.

use super::Home;
use crate::backend::{Inst, Kernel, Machine, Operand, RegData};
use crate::ir::{Block, Cfg, Op, Scalar};
use crate::support::hash::HashMap;

/// A constant to promote. Uses with the same width and bits share it, whatever their types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value {
    pub width: u8,
    pub bits: u64,
}

/// How an instruction can read a promoted value in place of an immediate.
pub struct Way {
    pub value: Value,
    pub slot: usize,
    negated: bool,
    /// The instruction with its sources in another order, or with another type.
    form: Option<Inst>,
}

impl Way {
    /// Rewrites `inst` for this way, except for the operand itself.
    pub fn prepare(&self, inst: &mut Inst) {
        self.form.iter().for_each(|form| inst.clone_from(form));
        inst.sources[self.slot].neg = self.negated;
    }
}

/// An immediate that has to leave its instruction, with the ways to replace it. They are in order of preference: the
/// exact value, the negated integer, the negated float.
pub struct Need {
    pub block: Block,
    pub index: usize,
    pub ways: Vec<Way>,
    /// The immediate is legal and only prevents co-issue, so it is replaced only if its value is promoted anyway.
    pub is_optional: bool,
}

impl Need {
    /// The values of its ways, each once.
    pub fn choices(&self) -> Vec<Value> {
        let is_new = |&(index, way): &(usize, &Way)| self.ways[..index].iter().all(|other| other.value != way.value);
        self.ways.iter().enumerate().filter(is_new).map(|(_, way)| way.value).collect()
    }
}

struct Finder<'a> {
    machine: Machine<'a>,
    kernel: &'a mut Kernel,
    home: Home,
    /// Placeholder operands for legality checks: the promoted value of each source, and a value that gets its own move.
    promoted: [Operand; 4],
    moved: Operand,
}

pub fn find(machine: Machine, kernel: &mut Kernel, cfg: &Cfg, home: Home) -> Vec<Need> {
    let (words, moved) = (kernel.pool.len(), Operand::Reg(kernel.add_reg(32)));
    kernel.pool.extend([0; 4]);
    let promoted = [0, 1, 2, 3].map(|slot| match home {
        Home::File => Operand::Pool(words as u32 + slot),
        Home::Slots => Operand::Reg(kernel.regs.push(RegData { bits: 32, scalar: true })),
    });
    let (mut finder, mut needs) = (Finder { machine, kernel, home, promoted, moved }, Vec::new());
    for &block in cfg.order() {
        for index in 0..finder.kernel.blocks[block].insts.len() {
            finder.visit(block, index, &mut needs);
        }
    }
    kernel.pool.truncate(words);
    keep_gainful(&mut needs, machine.target.promotion.co_issue_uses.into());
    needs
}

/// Drops the needs that cannot be met. An optional need becomes required if at least `enough` of them want the same
/// value.
fn keep_gainful(needs: &mut Vec<Need>, enough: usize) {
    let mut wanted = HashMap::<Value, usize>::default();
    for way in needs.iter().filter(|need| need.is_optional).flat_map(|need| &need.ways) {
        *wanted.entry(way.value).or_default() += 1;
    }
    let is_gainful = |way: &Way| wanted[&way.value] >= enough;
    for need in needs.iter_mut().filter(|need| need.is_optional && need.ways.iter().any(is_gainful)) {
        need.ways.retain(is_gainful);
        need.is_optional = false;
    }
    needs.retain(|need| !need.ways.is_empty());
}

fn immediate(inst: &Inst, slot: usize) -> Option<u64> {
    if let Operand::Imm(bits) = inst.sources[slot].operand { Some(bits) } else { None }
}

/// The value whose negation is `bits`. `None` if a `neg` modifier would not give exactly `bits`, or if the value is its
/// own negation.
fn negation(ty: Scalar, bits: u64) -> Option<u64> {
    let negated = if ty.is_float() { bits ^ ty.sign_bit() } else { bits.wrapping_neg() & ty.mask() };
    (negated != bits && (!ty.is_float() || is_ordinary(ty, bits))).then_some(negated)
}

/// Whether a float op keeps these bits: it may quieten a NaN, and flush a denormal.
fn is_ordinary(ty: Scalar, bits: u64) -> bool {
    let size = ty.decode(bits).abs();
    size == 0.0 || size >= ty.least_normal()
}

impl Finder<'_> {
    fn visit(&mut self, block: Block, index: usize, needs: &mut Vec<Need>) {
        let (machine, inst) = (self.machine, &self.kernel.blocks[block].insts[index]);
        let immediates =
            |inst: &Inst| (0..inst.sources.len()).filter(|&slot| immediate(inst, slot).is_some()).collect();
        if inst.op().is_none() || inst.slot.is_some() || Vec::is_empty(&immediates(inst)) {
            return;
        }
        let orders: Vec<Inst> =
            inst.orders().into_iter().filter(|inst| machine.takes_modifiers(self.kernel, inst)).collect();
        let mut forms: Vec<_> = orders.into_iter().map(|inst| (machine.misfits(self.kernel, &inst), inst)).collect();
        let Some(fewest) = forms.iter().map(|(slots, _)| slots.len()).min() else { return };
        forms.retain(|(slots, _)| slots.len() == fewest);
        let mut push = |ways: Vec<Way>, is_optional| needs.push(Need { block, index, ways, is_optional });
        let is_typed_pair = |inst: &Inst| inst.op() == Some(Op::Select) && Vec::len(&immediates(inst)) == 2;
        let wants_both = machine.target.promotion.both_sides && is_typed_pair(&forms[0].1);
        if fewest == 1 && !wants_both {
            let mut ways: Vec<Way> = forms.iter().flat_map(|(slots, inst)| self.single_ways(inst, slots[0])).collect();
            ways.sort_by_key(|way| {
                (way.negated, way.negated && way.form.as_ref().is_some_and(|form| form.ty.is_float()))
            });
            self.kernel.blocks[block].insts[index] = forms.swap_remove(0).1;
            return push(ways, false);
        }
        let is_optional = fewest == 0 && self.home == Home::Slots && machine.misses_co_issue(&forms[0].1);
        let served = |(slots, inst): (Vec<usize>, Inst)| {
            let slots = if is_optional || wants_both { immediates(&inst) } else { slots };
            (self.joint_ways(&inst, &slots), inst)
        };
        // `max_by_key` returns the last of equals, so reversing prefers the original order.
        let (groups, inst) =
            forms.into_iter().rev().map(served).max_by_key(|(groups, _)| groups.len()).expect("one is left");
        self.kernel.blocks[block].insts[index] = inst;
        groups.into_iter().for_each(|ways| push(ways, is_optional));
    }

    /// The ways for an instruction with one illegal immediate. A `select` without modifiers only moves bits, so it may
    /// switch between float and integer to get the other kind of negation.
    fn single_ways(&self, inst: &Inst, slot: usize) -> Vec<Way> {
        let mut forms = vec![inst.clone()];
        let is_plain = || inst.sources[1..].iter().all(|source| source.is_plain()) && !inst.saturate && inst.scale == 0;
        if inst.op() == Some(Op::Select) && slot > 0 && inst.ty.bits >= 32 && is_plain() {
            let (bits, other) = (inst.ty.bits, immediate(inst, 3 - slot));
            let ty = if inst.ty.is_float() { Scalar::int(bits) } else { Scalar::float(bits) };
            if !ty.is_float() || other.is_some_and(|other| is_ordinary(ty, other)) {
                forms.push(Inst { ty, ..inst.clone() });
            }
        }
        let ways = |form: &Inst| {
            let ways = self.ways(&mut form.clone(), slot).into_iter().filter(|way| way.negated || form.ty == inst.ty);
            ways.map(|way| Way { form: Some(form.clone()), ..way }).collect::<Vec<_>>()
        };
        forms.iter().flat_map(ways).collect()
    }

    /// The ways for each of `slots` that can be promoted together with those before it.
    fn joint_ways(&self, inst: &Inst, slots: &[usize]) -> Vec<Vec<Way>> {
        let mut trial = inst.clone();
        slots.iter().for_each(|&slot| trial.sources[slot].operand = self.moved);
        let ways = |&slot: &usize| {
            trial.sources[slot] = inst.sources[slot];
            self.ways(&mut trial, slot)
        };
        slots.iter().map(ways).filter(|ways| !ways.is_empty()).collect()
    }

    /// The exact and the negated way for one source. Leaves the most restrictive legal form of it in `trial`, so that
    /// later sources are checked against that.
    fn ways(&self, trial: &mut Inst, slot: usize) -> Vec<Way> {
        let (ty, bits) = (trial.plain_source_type(slot), immediate(trial, slot));
        let mut ways = Vec::new();
        for (negated, bits) in [(false, bits), (true, bits.and_then(|bits| negation(ty, bits)))] {
            let before = std::mem::replace(&mut trial.sources[slot], self.promoted[slot].into());
            trial.sources[slot].neg = negated;
            match bits.and_then(|bits| self.value(ty, bits)) {
                Some(value) if self.machine.admits(self.kernel, trial).is_ok() => {
                    ways.push(Way { value, slot, negated, form: None });
                }
                _ => trial.sources[slot] = before,
            }
        }
        if ways.is_empty() {
            trial.sources[slot].operand = self.moved;
        }
        ways
    }

    /// What has to be promoted for a source of type `ty` to read `bits`.
    fn value(&self, ty: Scalar, bits: u64) -> Option<Value> {
        match self.home {
            _ if ty == Scalar::BOOL => None,
            Home::File if ty == Scalar::float(16) => {
                is_ordinary(ty, bits).then(|| Value { width: 32, bits: Scalar::F32.encode(ty.decode(bits)) })
            }
            Home::File => (ty.bits <= 32).then_some(Value { width: 32, bits }),
            Home::Slots => {
                let forms = &self.machine.target.row(Op::Copy, ty.bits)?.immediate;
                forms.iter().any(|(form, _)| form.bits >= ty.bits).then_some(Value { width: ty.bits, bits })
            }
        }
    }
}
