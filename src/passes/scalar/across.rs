//! Applies the rules that match derivatives, subgroup operations and the coordinates of samples.
//!
//! These instructions depend on which invocations run them, so they are not in the e-graph. A right side may drop one
//! anywhere. It may have one only where the left side's own runs with the same invocations as its root: in one block,
//! with no effect in between.

use super::peephole::{MIN_GROWTH, Peephole, no_facts};
use crate::analysis::uniformity::Variation;
use crate::egraph::{Outcome, Restricted, Restrictions};
use crate::ir::{self, Decls, Effect, Function, Inst, InstData, Op};
use crate::passes::edit::{self, Action};
use crate::passes::pass::Pass;
use crate::passes::{Context, ModuleContext, Settings};
use crate::rules::matcher::Matcher;
use crate::rules::rewrite::{self, Rewrite, Site, Step, WholeFunction};
use crate::rules::syntax::{Index, Pattern};
use crate::rules::{OpSet, Outline, RuleId, across};
use crate::target::UNIT;
use cranelift_entity::SecondaryMap;

pub static PASS: Pass = Pass::module("cross-invocation", run_on_module);

fn run_on_module(context: &mut ModuleContext) {
    let ModuleContext { module, live, settings, clean_up } = context;
    let mut restrictions = None;
    for &func in live.iter() {
        let function = &module.functions[func];
        let mut insts = function.blocks.values().flat_map(|block| &block.insts).map(|&inst| &function.insts[inst]);
        if insts.any(|data| !candidates(settings, &module.decls, function, data).is_empty()) {
            let restrictions =
                restrictions.get_or_insert_with(|| Restrictions::new(module, live, settings.invariant_position));
            let mut cx = Context::new(&mut module.decls, &mut module.functions[func], *settings);
            if run(&mut cx, restrictions.of(func)) {
                clean_up(&mut cx);
            }
        }
    }
}

/// The rules whose outline fits `root`.
fn candidates(settings: &Settings, decls: &Decls, function: &Function, root: &InstData) -> Vec<RuleId> {
    let rules = settings.arithmetic.rules;
    let all = rules.across().iter().filter(|&&(_, outline)| outline.root == root.op || root.op == Op::Raw);
    let mut below = None::<(OpSet, OpSet)>;
    let fits = |&&(id, outline): &&(RuleId, Outline)| {
        let (operands, below) = *below.get_or_insert_with(|| rewrite::outline(function, root));
        operands.covers(outline.operands)
            && below.covers(outline.below)
            && match *rules.rule(id).left.bare() {
                Pattern::Op(Op::Across, Index::Fixed(row), _) => {
                    across::entry(decls, function, root, row).is_some_and(|entry| entry.0 == row)
                }
                _ => root.op != Op::Raw,
            }
    };
    all.filter(fits).map(|&(id, _)| id).collect()
}

fn run(cx: &mut Context, restricted: Restricted) -> bool {
    let variation = Variation::new(cx.decls, cx.function, &cx.cfg, &cx.loops());
    let whole = WholeFunction { variation, uses: edit::count_uses(cx.function, &cx.cfg) };
    let (peephole, runs, settings) = (Peephole::new(cx, Some(restricted)), runs(cx), cx.settings);
    let (allowed, mut growth_left) = (settings.for_rules(), cx.function.insts.len() + MIN_GROWTH);
    let facts = |value, shape| peephole.with_hints(value, no_facts(value, shape));
    edit::rewrite(cx.decls, cx.function, &cx.cfg, |builder, inst| {
        let (decls, function) = (&*builder.decls, &*builder.function);
        let attempt = |id| {
            let compiled @ (rule, program) = allowed.rules.compiled(id);
            let site = Site::across((decls, function, &whole), &function.insts[inst], &facts, rule)?;
            let mut rewrite = site.fast(allowed.is_fast).rewrite(&mut Matcher::default(), compiled)?;
            rewrite.matched.push(inst);
            let obstacle = if !allowed.suits(rule) {
                Outcome::WrongTarget
            } else if !allowed.allows(rule) || !peephole.is_valid(decls, function, rule, &rewrite) {
                Outcome::MissingFreedom
            } else if !stays_in_place(decls, function, &runs, &rewrite) {
                Outcome::WouldMove
            } else if program.only_offers && !is_no_dearer(&settings, (decls, function, &whole), &rewrite) {
                Outcome::Applied
            } else if settings.log.borrow().allowance == 0 || rewrite.steps.len() > growth_left {
                Outcome::Matched
            } else {
                return Some((id, rewrite));
            };
            peephole.record_obstacle(decls, function, (id, &rewrite), obstacle);
            None
        };
        match candidates(&settings, decls, function, &function.insts[inst]).into_iter().find_map(attempt) {
            Some((id, rewrite)) => {
                growth_left -= rewrite.steps.len();
                Action::Replace(peephole.apply(builder, inst, id, &rewrite))
            }
            None => Action::Keep,
        }
    })
}

/// Numbers the stretches of code within which the active invocations stay the same, from 1.
fn runs(cx: &Context) -> SecondaryMap<Inst, u32> {
    let (mut runs, mut run) = (SecondaryMap::new(), 0);
    for &block in cx.cfg.order() {
        run += 1;
        for &inst in &cx.function.blocks[block].insts {
            let data = &cx.function.insts[inst];
            run += u32::from(data.op != Op::Store && cx.decls.effect(data) == Effect::Effectful);
            runs[inst] = run;
        }
    }
    runs
}

/// Whether each instruction of the right side that involves other invocations has one of its kind to take the place of.
fn stays_in_place(decls: &Decls, function: &Function, runs: &SecondaryMap<Inst, u32>, rewrite: &Rewrite) -> bool {
    let root = rewrite.matched[rewrite.matched.len() - 1];
    let old = || rewrite.matched.iter().filter(|&&inst| function.insts[inst].op == Op::Raw);
    let row = |index: u32| &ir::across::TABLE[index as usize];
    rewrite.steps.iter().all(|(step, _)| {
        let &Step::Op(Op::Across, new, ref operands) = step else { return true };
        let is_alike = |&inst: &Inst| {
            across::entry(decls, function, &function.insts[inst], new).is_some_and(|(index, args)| {
                let is_constant = |&step: &u8| matches!(rewrite.steps[usize::from(step)].0, Step::Constant(_));
                let is_kept =
                    |&step: &u8| args.get(1).is_some_and(|&id| rewrite.steps[usize::from(step)].0 == Step::Value(id));
                // A broadcast needs an invocation that is the same for all.
                let has_fixed_id = row(new).opcode != ir::spv::Op::GroupNonUniformBroadcast
                    || operands.get(1).is_some_and(|id| is_constant(id) || index == new && is_kept(id));
                row(index).capability == row(new).capability && has_fixed_id
            })
        };
        old().any(is_alike) && old().all(|&inst| runs[inst] == runs[root])
    })
}

/// Whether the right side costs no more than the matched instructions that would be left unused.
fn is_no_dearer(
    settings: &Settings,
    (decls, function, whole): (&Decls, &Function, &WholeFunction),
    rewrite: &Rewrite,
) -> bool {
    let (root, costs) = (rewrite.matched[rewrite.matched.len() - 1], settings.costs);
    let old = rewrite.matched.iter().filter(|&&inst| inst == root || whole.uses[inst] == 1).map(|&inst| {
        let data = &function.insts[inst];
        let lanes = decls.shape(data.ty).map_or(1, |shape| shape.lanes() as u32);
        if data.op == Op::Raw { lanes * UNIT } else { costs.instruction(decls, function, data) }
    });
    let new = rewrite.steps.iter().map(|(step, shape)| match *step {
        Step::Op(Op::Across, row, _) if ir::across::TABLE[row as usize].is_sample() => {
            decls.shape(function.insts[root].ty).map(|shape| shape.lanes() as u32 * UNIT)
        }
        Step::Op(Op::Across, ..) => Some(shape.lanes() as u32 * UNIT),
        Step::Op(op, _, ref operands) => {
            costs.price(op, (rewrite.steps[usize::from(operands[0])].1, *shape), &[None; 4], || false)
        }
        _ => Some(0),
    });
    new.sum::<Option<u32>>().is_some_and(|new| new <= old.sum())
}
