//! Carries a scalar factor through a block parameter, so that the rules can combine it with what follows the join.
//!
//! If an arm passes `v * s`, it passes `v` and `s` instead, an arm without a factor passes 1, and the join multiplies. That
//! is exact. It is done where two arms had a factor, or where every user of the parameter can take the factor over.

use crate::analysis::structure;
use crate::ir::{Block, Builder, Flags, Function, Inst, InstData, Op, Substitution, Value};
use crate::passes::pass::Pass;
use crate::passes::{Context, edit};
use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

pub static PASS: Pass = Pass::function("defer-scale", run);

/// A vector and its factor.
type Scaled = (Value, Value);

fn run(cx: &mut Context) -> bool {
    let (mut users, mut substitution, mut changed) = (None, Substitution::default(), false);
    for position in 1..cx.cfg.order().len() {
        let join = cx.cfg.order()[position];
        for index in 0..cx.function.blocks[join].params.len() {
            let (function, param) = (&*cx.function, cx.function.blocks[join].params[index]);
            let passed = || cx.cfg.predecessors(join).iter().map(|&from| function.edge_between(from, join).args[index]);
            if function.insts[param].flags != Flags::default()
                || !passed().any(|value| scaled(function, value).is_some())
                || structure::latch(&cx.cfg, join).is_some()
                || !cx.decls.shape(function.insts[param].ty).is_some_and(|shape| cx.modes.computes(shape.scalar))
            {
                continue;
            }
            let Users { counts, need_product } = users.get_or_insert_with(|| Users::new(cx));
            let is_own = |value: Value| value.inst().is_some_and(|inst| counts[inst] == 1);
            let factors: SmallVec<[Option<Scaled>; 2]> =
                passed().map(|value| scaled(function, value).filter(|_| is_own(value))).collect();
            if factors.iter().flatten().count() > usize::from(need_product.contains(param)) {
                defer(cx, (join, index), &factors, &mut substitution);
                changed = true;
            }
        }
    }
    if changed {
        cx.function.substitute(cx.cfg.order(), &mut substitution);
        edit::retain_params(cx, |param| !substitution.replaces(param));
    }
    changed
}

/// The two operands of a plain product of a vector and a scalar.
fn scaled(function: &Function, value: Value) -> Option<Scaled> {
    let product = function.defined_by(value, Op::FMul).filter(|data| data.flags == Flags::default())?;
    let split =
        |side: usize| Some((product.args[1 - side], function.defined_by(product.args[side], Op::Splat)?.args[0]));
    split(1).or_else(|| split(0))
}

struct Users {
    counts: SecondaryMap<Inst, u32>,
    /// The values with a user that cannot take a factor over.
    need_product: EntitySet<Inst>,
}

impl Users {
    fn new(cx: &Context) -> Users {
        let (function, mut need_product) = (&*cx.function, EntitySet::new());
        for block in cx.cfg.order().iter().rev().map(|&block| &function.blocks[block]) {
            need_product.extend(block.terminator.values().filter_map(Value::inst));
            for &inst in block.insts.iter().rev() {
                let data = &function.insts[inst];
                let takes_factor = match data.op {
                    Op::Dot | Op::Length | Op::Normalize => true,
                    Op::FMul => scaled(function, inst.into()).is_some() || !need_product.contains(inst),
                    Op::Extract | Op::Construct | Op::MatVec | Op::VecMat | Op::Cross => !need_product.contains(inst),
                    _ => false,
                };
                need_product.extend(data.args.iter().filter(|_| !takes_factor).filter_map(|arg| arg.inst()));
            }
        }
        Users { counts: edit::count_uses(function, &cx.cfg), need_product }
    }
}

/// Gives the join a vector and a factor in place of one parameter. `factors` has an entry for each predecessor.
fn defer(cx: &mut Context, (join, index): (Block, usize), factors: &[Option<Scaled>], substitution: &mut Substitution) {
    let old = cx.function.blocks[join].params[index];
    let InstData { ty, loc, .. } = cx.function.insts[old];
    let lane = cx.decls.part_type(ty, 0).expect("it is a vector");
    let one = cx.decls.shape(lane).expect("it is a float").scalar.encode(1.0);
    let one = cx.decls.constant(lane, &[one]).into();
    for (&from, &factor) in cx.cfg.predecessors(join).iter().zip(factors) {
        for edge in cx.function.blocks[from].terminator.edges_mut().iter_mut().filter(|edge| edge.block == join) {
            let (vector, factor) = factor.unwrap_or((edge.args[index], one));
            edge.args.extend([vector, factor]);
        }
    }
    let [vector, factor] = [ty, lane].map(|ty| cx.function.add_param(join, ty).into());
    let mut builder = Builder { loc, ..Builder::new(cx.decls, cx.function, join) };
    let splat = builder.op(Op::Splat, ty, &[factor]);
    substitution.set(old, builder.op(Op::FMul, ty, &[vector, splat]));
    cx.function.blocks[join].insts.rotate_right(2);
}
