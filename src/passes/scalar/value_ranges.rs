//! Value-range propagation: uses what the branches on the way to a block have decided.
//!
//! Below `if (i < 64)`, a second test of `i` against 64 or 100 is decided, and `min(i, 255)` is `i`. Integers and
//! booleans have [`Facts`], and pairs of compared values a set of possible orders. Both narrow along the edges of
//! the dominator tree. The e-graph cannot do this, since its facts must hold wherever a value is used.

use super::peephole::{Peephole, no_facts};
use crate::analysis::facts::order::{self, Domain, Orders};
use crate::analysis::facts::{self, Facts, Known};
use crate::analysis::ranges::InitialRanges;
use crate::ir::{Block, Datum, Inst, Kind, Op, Scalar, Shape, Substitution, Terminator, Value};
use crate::passes::Context;
use crate::passes::pass::Pass;
use crate::support::hash::HashMap;
use cranelift_entity::EntitySet;
use smallvec::SmallVec;
use std::mem::take;

pub static PASS: Pass = Pass::function("value-ranges", run).alias("paths").idempotent();

/// How many levels of `and`, `or` and `not` a condition is taken apart.
const MAX_DEPTH: u32 = 4;

type Pair = (Value, Value, Domain);

/// What was known before an edge was taken.
enum Undo {
    Range(Inst, Option<Facts>),
    Orders(Pair, Orders),
}

struct Propagation<'a, 'b> {
    cx: &'a mut Context<'b>,
    initial: InitialRanges,
    peephole: Peephole<'b>,
    ranges: HashMap<Inst, Facts>,
    orders: HashMap<Pair, Orders>,
    log: Vec<Undo>,
    substitution: Substitution,
    /// The values that are replaced, or have been known to be a constant somewhere.
    is_settled: EntitySet<Inst>,
    changed: bool,
}

fn run(cx: &mut Context) -> bool {
    if cx.cfg.order().len() == 1 && cx.workgroup.is_none() {
        return false;
    }
    let mut blocks = cx.cfg.order().to_vec();
    blocks.sort_unstable_by_key(|&block| cx.cfg.subtree(block).start);
    let (ranges, orders, log, substitution) = Default::default();
    let initial = InitialRanges::new(&cx.view(), cx.workgroup);
    let peephole = Peephole::new(cx, None);
    let mut propagation = Propagation {
        cx,
        initial,
        peephole,
        ranges,
        orders,
        log,
        substitution,
        is_settled: EntitySet::new(),
        changed: false,
    };
    // Where each open subtree ends, and how long the log was before it.
    let mut open: Vec<(u32, usize)> = Vec::new();
    for block in blocks {
        let subtree = propagation.cx.cfg.subtree(block);
        while let Some((_, length)) = open.pop_if(|&mut (end, _)| end <= subtree.start) {
            propagation.forget(length);
        }
        open.push((subtree.end, propagation.log.len()));
        propagation.enter(block);
        propagation.visit(block);
    }
    propagation.changed
}

impl Propagation<'_, '_> {
    fn forget(&mut self, length: usize) {
        for undo in self.log.drain(length..).rev() {
            match undo {
                Undo::Range(inst, Some(range)) => _ = self.ranges.insert(inst, range),
                Undo::Range(inst, None) => _ = self.ranges.remove(&inst),
                Undo::Orders(pair, orders) => _ = self.orders.insert(pair, orders),
            }
        }
    }

    fn scalar(&self, value: Value) -> Option<Scalar> {
        let shape = self.cx.decls.shape(self.cx.function.type_of(self.cx.decls, value))?;
        (shape.is_scalar() && shape.scalar.kind != Kind::Float && self.cx.modes.computes(shape.scalar))
            .then_some(shape.scalar)
    }

    /// `None` unless it is an integer or a boolean.
    fn range(&self, value: Value) -> Option<Facts> {
        let scalar = self.scalar(value)?;
        let constant = || Some(Facts::of_constant(&self.cx.decls.datum(value)?));
        let known = value.inst().map_or_else(constant, |inst| self.ranges.get(&inst).copied());
        Some(known.unwrap_or_else(|| Facts::unknown(scalar)))
    }

    /// Learns from the only edge to `block`.
    fn enter(&mut self, block: Block) {
        let &[from] = self.cx.cfg.predecessors(block) else { return };
        match self.cx.function.blocks[from].terminator {
            Terminator::Branch { condition, edges: [ref taken, ref other] } if taken.block != other.block => {
                self.assume(condition, taken.block == block, MAX_DEPTH)
            }
            _ => {}
        }
    }

    fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        self.narrow(condition, truth(holds));
        let Some(data) = condition.inst().filter(|_| depth > 0).map(|inst| &self.cx.function.insts[inst]) else {
            return;
        };
        match (data.op, data.args.as_slice()) {
            (Op::Not, &[operand]) => self.assume(operand, !holds, depth - 1),
            (Op::And | Op::Or, &[a, b]) if holds == (data.op == Op::And) => {
                [a, b].into_iter().for_each(|operand| self.assume(operand, holds, depth - 1))
            }
            // The operands of a relaxed comparison may have been cut short.
            (op, &[a, b]) if !data.flags.relaxed => {
                let Some((domain, orders)) = order::comparison(op) else { return };
                self.order(a, b, domain, if holds { orders } else { domain.orders() - orders });
            }
            _ => {}
        }
    }

    fn order(&mut self, a: Value, b: Value, domain: Domain, orders: Orders) {
        if self.cx.decls.is_undef(a) || self.cx.decls.is_undef(b) {
            return;
        }
        for (a, b, orders) in [(a, b, orders), (b, a, orders.mirrored())] {
            let known = self.orders.entry((a, b, domain)).or_insert(domain.orders());
            self.log.push(Undo::Orders((a, b, domain), *known));
            *known &= orders;
            if let (Some(scalar), Some(own), Some(other)) = (self.scalar(a), self.range(a), self.range(b)) {
                self.narrow(a, own.given(scalar, domain, orders, &other));
            }
        }
    }

    fn narrow(&mut self, value: Value, range: Facts) {
        if let Some(inst) = value.inst() {
            self.log.push(Undo::Range(inst, self.ranges.get(&inst).copied()));
            self.set(inst, range);
        }
    }

    fn set(&mut self, inst: Inst, range: Facts) {
        self.is_settled.extend((range.unsigned.0 == range.unsigned.1).then_some(inst));
        self.ranges.insert(inst, range);
    }

    fn visit(&mut self, block: Block) {
        for index in 0..self.cx.function.blocks[block].params.len() {
            let param = self.cx.function.blocks[block].params[index];
            if let Some(range) = self.initial.of(&self.cx.view(), param) {
                self.set(param, range);
            }
        }
        let mut insts = take(&mut self.cx.function.blocks[block].insts);
        insts.retain(|&inst| {
            for index in 0..self.cx.function.insts[inst].args.len() {
                let arg = self.cx.function.insts[inst].args[index];
                if arg.inst().is_some_and(|arg| self.is_settled.contains(arg)) {
                    self.cx.function.insts[inst].args[index] = self.best(arg);
                }
            }
            let same = self.evaluate(inst);
            if let Some(same) = same {
                self.substitution.set(inst, same);
                self.is_settled.insert(inst);
                self.changed = true;
            }
            same.is_none()
        });
        self.cx.function.blocks[block].insts = insts;
        let mut terminator = take(&mut self.cx.function.blocks[block].terminator);
        // A number that an edge passes on is in a register already, and a constant would need a move.
        terminator.map_values(|value| match self.scalar(value) {
            Some(Scalar::BOOL) => self.best(value),
            _ => self.substitution.resolve(value),
        });
        self.cx.function.blocks[block].terminator = terminator;
    }

    /// What to use for `value` here: a constant, if only one is possible.
    fn best(&mut self, value: Value) -> Value {
        let value = self.substitution.resolve(value);
        let Some(inst) = value.inst() else { return value };
        let Some(&Facts { unsigned: (bits, _), .. }) =
            self.ranges.get(&inst).filter(|range| range.unsigned.0 == range.unsigned.1)
        else {
            return value;
        };
        self.changed = true;
        self.cx.decls.constant(self.cx.function.insts[inst].ty, &[bits]).into()
    }

    /// Finds the range of `inst`. Returns the operand that it leaves unchanged, if there is one.
    fn evaluate(&mut self, inst: Inst) -> Option<Value> {
        let (scalar, data) = (self.scalar(inst.into())?, &self.cx.function.insts[inst]);
        if data.flags.relaxed || data.flags.non_uniform {
            return None;
        }
        let found = match (data.op, order::comparison(data.op)) {
            (Op::Load | Op::Extract, _) => self.initial.of(&self.cx.view(), inst)?,
            (_, Some((domain, orders))) => truth(self.decide(data.args[0], data.args[1], domain, orders)?),
            (op, None) if op.is_numeric() => {
                // Most instructions have no operand that anything is known about.
                let is_known = |arg: &Value| arg.inst().is_none_or(|arg| self.ranges.contains_key(&arg));
                data.args.iter().any(is_known).then_some(())?;
                let operands = data.args.iter().map(|&arg| Some((self.scalar(arg)?, self.range(arg)?)));
                let operands: SmallVec<[_; 4]> = operands.collect::<Option<_>>()?;
                let facts = |value: Value, shape: Shape| {
                    value.inst().and_then(|inst| self.ranges.get(&inst).copied()).unwrap_or(no_facts(value, shape))
                };
                if let Some(same) = self.peephole.equal_value(self.cx, inst, &facts) {
                    return Some(same);
                }
                let known = operands.iter().enumerate();
                let known = known.map(|(identity, (scalar, facts))| Known { shape: (*scalar).into(), facts, identity });
                facts::transfer(op, scalar.into(), &known.collect::<SmallVec<[_; 4]>>())
            }
            _ => return None,
        };
        if found != Facts::unknown(scalar) {
            self.set(inst, found);
        }
        None
    }

    /// Whether `a` and `b` are sure to be, or sure not to be, in one of these orders.
    fn decide(&self, a: Value, b: Value, domain: Domain, orders: Orders) -> Option<bool> {
        let mut possible = self.orders.get(&(a, b, domain)).copied().unwrap_or(domain.orders());
        if let (Some(a), Some(b)) = (self.range(a), self.range(b)) {
            possible &= a.orders(domain, &b);
        }
        if orders.contains(possible) { Some(true) } else { (!orders.intersects(possible)).then_some(false) }
    }
}

fn truth(holds: bool) -> Facts {
    Facts::of_constant(&Datum::splat(Scalar::BOOL.into(), holds.into()))
}
