//! Uses what the branches on the way to a block have decided.
//!
//! Below `if (i < 64)`, a second test of `i` against 64 or 100 is decided, and `min(i, 255)` is `i`. Integers and
//! booleans have a [`Range`], and pairs of compared values a set of possible orders. Both narrow along the edges of
//! the dominator tree. The e-graph cannot do this, since its facts hold wherever a value is used.

use super::range::{self, Domain, Orders, Range};
use crate::ir::spv::{BuiltIn, Decoration};
use crate::ir::{Block, Inst, InstData, Kind, Op, Scalar, Substitution, Terminator, Value};
use crate::passes::Body;
use crate::support::hash::HashMap;
use cranelift_entity::{EntitySet, SecondaryMap};
use std::mem::take;

/// How many levels of `and`, `or` and `not` a condition is taken apart.
const MAX_DEPTH: u32 = 4;

type Pair = (Value, Value, Domain);

/// What was known before an edge was taken.
enum Undo {
    Range(Inst, Option<Range>),
    Orders(Pair, Orders),
}

struct Walk<'a, 'b> {
    body: &'a mut Body<'b>,
    ranges: SecondaryMap<Inst, Option<Range>>,
    orders: HashMap<Pair, Orders>,
    log: Vec<Undo>,
    substitution: Substitution,
    /// The values that are replaced, or have been known to be a constant somewhere.
    is_settled: EntitySet<Inst>,
    changed: bool,
}

pub fn run(body: &mut Body) -> bool {
    if body.cfg.order().len() == 1 && body.workgroup.is_none() {
        return false;
    }
    let mut blocks = body.cfg.order().to_vec();
    blocks.sort_unstable_by_key(|&block| body.cfg.subtree(block).start);
    let (ranges, orders, log, substitution) = Default::default();
    let mut walk = Walk { body, ranges, orders, log, substitution, is_settled: EntitySet::new(), changed: false };
    // Where each open subtree ends, and how long the log was before it.
    let mut open: Vec<(u32, usize)> = Vec::new();
    for block in blocks {
        let subtree = walk.body.cfg.subtree(block);
        while let Some((_, length)) = open.pop_if(|&mut (end, _)| end <= subtree.start) {
            walk.forget(length);
        }
        open.push((subtree.end, walk.log.len()));
        walk.enter(block);
        walk.visit(block);
    }
    walk.changed
}

impl Walk<'_, '_> {
    fn forget(&mut self, length: usize) {
        for undo in self.log.drain(length..).rev() {
            match undo {
                Undo::Range(inst, range) => self.ranges[inst] = range,
                Undo::Orders(pair, orders) => _ = self.orders.insert(pair, orders),
            }
        }
    }

    fn scalar(&self, value: Value) -> Option<Scalar> {
        let shape = self.body.decls.shape(self.body.function.type_of(self.body.decls, value))?;
        (shape.is_scalar() && shape.scalar.kind != Kind::Float && self.body.modes.computes(shape.scalar))
            .then_some(shape.scalar)
    }

    /// `None` unless it is an integer or a boolean.
    fn range(&self, value: Value) -> Option<Range> {
        let scalar = self.scalar(value)?;
        let known =
            value.inst().map_or_else(|| self.body.decls.scalar_bits(value).map(Range::of), |inst| self.ranges[inst]);
        Some(known.unwrap_or(Range::all(scalar)))
    }

    /// Learns from the only edge to `block`.
    fn enter(&mut self, block: Block) {
        let &[from] = self.body.cfg.predecessors(block) else { return };
        match self.body.function.blocks[from].terminator {
            Terminator::Branch { condition, edges: [ref taken, ref other] } if taken.block != other.block => {
                self.assume(condition, taken.block == block, MAX_DEPTH)
            }
            _ => {}
        }
    }

    fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        self.narrow(condition, Range::of(holds.into()));
        let Some(data) = condition.inst().filter(|_| depth > 0).map(|inst| &self.body.function.insts[inst]) else {
            return;
        };
        match (data.op, data.args.as_slice()) {
            (Op::Not, &[operand]) => self.assume(operand, !holds, depth - 1),
            (Op::And | Op::Or, &[a, b]) if holds == (data.op == Op::And) => {
                [a, b].into_iter().for_each(|operand| self.assume(operand, holds, depth - 1))
            }
            // The operands of a relaxed comparison may have been cut short.
            (op, &[a, b]) if !data.flags.relaxed => {
                let Some((domain, orders)) = range::comparison(op) else { return };
                self.order(a, b, domain, if holds { orders } else { domain.orders() - orders });
            }
            _ => {}
        }
    }

    fn order(&mut self, a: Value, b: Value, domain: Domain, orders: Orders) {
        if self.body.decls.is_undef(a) || self.body.decls.is_undef(b) {
            return;
        }
        for (a, b, orders) in [(a, b, orders), (b, a, orders.mirrored())] {
            let known = self.orders.entry((a, b, domain)).or_insert(domain.orders());
            self.log.push(Undo::Orders((a, b, domain), *known));
            *known &= orders;
            if let (Some(scalar), Some(own), Some(other)) = (self.scalar(a), self.range(a), self.range(b)) {
                self.narrow(a, own.given(scalar, domain, orders, other));
            }
        }
    }

    fn narrow(&mut self, value: Value, range: Range) {
        if let Some(inst) = value.inst() {
            self.log.push(Undo::Range(inst, self.ranges[inst]));
            self.set(inst, range);
        }
    }

    fn set(&mut self, inst: Inst, range: Range) {
        self.is_settled.extend(range.single().map(|_| inst));
        self.ranges[inst] = Some(range);
    }

    fn visit(&mut self, block: Block) {
        let mut insts = take(&mut self.body.function.blocks[block].insts);
        insts.retain(|&inst| {
            for index in 0..self.body.function.insts[inst].args.len() {
                let arg = self.body.function.insts[inst].args[index];
                if arg.inst().is_some_and(|arg| self.is_settled.contains(arg)) {
                    self.body.function.insts[inst].args[index] = self.best(arg);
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
        self.body.function.blocks[block].insts = insts;
        let mut terminator = take(&mut self.body.function.blocks[block].terminator);
        // A number that an edge passes on is in a register already, and a constant would need a move.
        terminator.map_values(|value| match self.scalar(value) {
            Some(Scalar::BOOL) => self.best(value),
            _ => self.substitution.resolve(value),
        });
        self.body.function.blocks[block].terminator = terminator;
    }

    /// What to use for `value` here: a constant, if only one is possible.
    fn best(&mut self, value: Value) -> Value {
        let value = self.substitution.resolve(value);
        let Some((inst, bits)) = value.inst().and_then(|inst| Some((inst, self.ranges[inst]?.single()?))) else {
            return value;
        };
        self.changed = true;
        self.body.decls.constant(self.body.function.insts[inst].ty, &[bits]).into()
    }

    /// Finds the range of `inst`. Returns the operand that it leaves unchanged, if there is one.
    fn evaluate(&mut self, inst: Inst) -> Option<Value> {
        let (scalar, data) = (self.scalar(inst.into())?, &self.body.function.insts[inst]);
        if data.flags.relaxed || data.flags.non_uniform {
            return None;
        }
        let found = match (data.op, data.args.as_slice()) {
            (Op::Load | Op::Extract, _) => self.invocations(data).map(|count| Range::below(count.into())),
            (Op::Select, &[_, a, b]) => Some(self.range(a)?.union(self.range(b)?)),
            (Op::Bitcast | Op::ZExt, &[a]) => self.range(a),
            (op, &[a, b]) => match range::comparison(op) {
                Some((domain, orders)) => self.decide(a, b, domain, orders).map(|holds| Range::of(holds.into())),
                None => {
                    let ranges = [self.range(a)?, self.range(b)?];
                    let same = range::unchanged_operand(op, scalar, ranges).map(|index| data.args[index]);
                    if same.is_some_and(|same| self.body.function.type_of(self.body.decls, same) == data.ty) {
                        return same;
                    }
                    range::binary(op, scalar, ranges)
                }
            },
            _ => None,
        };
        self.set(inst, found?);
        None
    }

    /// Whether `a` and `b` are sure to be, or sure not to be, in one of these orders.
    fn decide(&self, a: Value, b: Value, domain: Domain, orders: Orders) -> Option<bool> {
        let mut possible = self.orders.get(&(a, b, domain)).copied().unwrap_or(domain.orders());
        if let (Some(scalar), Some(a), Some(b)) = (self.scalar(a), self.range(a), self.range(b)) {
            possible &= a.orders(scalar, domain, b);
        }
        if orders.contains(possible) { Some(true) } else { (!orders.intersects(possible)).then_some(false) }
    }

    /// How many values it can have, if it reads the invocation's index or a lane of its id within the workgroup.
    fn invocations(&self, data: &InstData) -> Option<u32> {
        let (size, decls, function) = (self.body.workgroup?, &*self.body.decls, &*self.body.function);
        let (var, lane) = match function.defined_by(data.args[0], Op::Access) {
            _ if data.op == Op::Extract => {
                (function.defined_by(data.args[0], Op::Load)?.args[0], Some(data.imm.into()))
            }
            Some(access) => (access.args[0], Some(decls.scalar_bits(*access.args.get(1)?)?)),
            None => (data.args[0], None),
        };
        match (BuiltIn::from_u32(decls.global_notes(var.global()?).literal(None, Decoration::BuiltIn)?)?, lane) {
            (BuiltIn::LocalInvocationIndex, None) => Some(size.iter().product()),
            (BuiltIn::LocalInvocationId, Some(lane)) => size.get(usize::try_from(lane).ok()?).copied(),
            _ => None,
        }
    }
}
