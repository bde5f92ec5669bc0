//! Copies functions into their callers.
//!
//! A function with several calls is done bottom-up: its own calls are inlined first, and it is simplified before it is
//! copied. It is inlined at all its calls or at none, within a budget that is a multiple of the module's size. Ordinary
//! shaders stay far below that; a tree of calls that doubles at each level does not.
//!
//! A function with one call is done top-down: it is copied as it is, and its calls are then inlined in the copy. So each
//! function of a long chain is copied once, where bottom-up it would be copied once for every function above it.

use super::inlined_at::InlinedAt;
use super::returns;
use crate::analysis::alias;
use crate::analysis::control_flow::ControlFlow;
use crate::analysis::structure::MAX_NESTING;
use crate::ir::{
    Args, Block, Builder, Cfg, Decls, Flags, Func, Function, Inst, Op, Substitution, Terminator, Value, spv,
};
use crate::passes::ModuleContext;
use crate::passes::pass::Pass;
use crate::passes::{Context, edit};
use crate::support::hash::HashSet;
use cranelift_entity::SecondaryMap;
use spv::StorageClass as Class;
use std::mem::take;

pub static PASS: Pass = Pass::module("inline", run);

/// How much code inlining may add, as a multiple of the module's size.
const MAX_GROWTH: usize = 8;

/// A function that is ready to be copied.
#[derive(Clone)]
struct Callee {
    /// It returns at most once, and from no construct.
    function: Function,
    cfg: ControlFlow,
    height: u32,
    /// Whether every path and every merge block leads to the return, as they must in a continue construct.
    runs_through: bool,
    /// Whether it has one call, and so is inlined top-down.
    is_top_down: bool,
    /// The blocks whose calls are still to be inlined in the copy.
    sites: Vec<Site>,
}

/// A block that holds calls.
#[derive(Clone, Copy)]
struct Site {
    block: Block,
    /// How many constructs surround its calls.
    depth: u32,
    /// Whether it lies in a continue construct.
    is_continuing: bool,
}

#[derive(Default)]
struct Callees {
    ready: SecondaryMap<Func, Option<Box<Callee>>>,
    /// Functions with one call that could not be inlined. Their own calls are still to be done.
    left: Vec<Func>,
}

fn run(context: &mut ModuleContext) {
    inline(context, &|_| false, &mut 0);
}

/// The `required` functions are inlined despite `DontInline`, and take their growth from `room` instead of the usual
/// budget. Returns whether there was enough of it.
pub fn inline(context: &mut ModuleContext, required: &dyn Fn(Func) -> bool, room: &mut usize) -> bool {
    let ModuleContext { module, live, settings, clean_up } = context;
    if live.len() == 1 {
        return true;
    }
    let mut calls = SecondaryMap::<Func, usize>::new();
    let mut total = 0;
    for function in live.iter().map(|&func| &module.functions[func]) {
        let cfg = Cfg::new(function);
        edit::insts(function, &cfg).filter_map(|(.., data)| data.callee()).for_each(|callee| calls[callee] += 1);
        total += size(function, &cfg);
    }
    // A function that is used in some other way stays, so copying it adds code as a further call would.
    let mut uses = SecondaryMap::<Func, usize>::new();
    let named = live.iter().flat_map(|&func| module.callees(func));
    module.roots().into_iter().chain(named).for_each(|func| uses[func] += 1);
    let (mut growth, mut had_room) = (total * MAX_GROWTH, true);
    let mut callees = Callees::default();
    for &func in live.iter() {
        let mut cx = Context::new(&mut module.decls, &mut module.functions[func], *settings);
        let is_allowed = required(func) || cx.function.control & spv::FunctionControl::DONT_INLINE.bits() == 0;
        let is_wanted = calls[func] > 0 && is_allowed && may_inline(cx.function);
        let is_top_down = is_wanted && uses[func] == 1;
        if !is_top_down {
            inline_calls(&mut cx, &mut callees);
        }
        if !is_wanted {
            continue;
        }
        // An only caller may as well do the work, but merging returns needs values out of variables.
        if !is_top_down || !returns::is_single(&cx) {
            clean_up(&mut cx);
        }
        let Some(callee) = Callee::new(cx, is_top_down, clean_up) else {
            callees.left.extend(is_top_down.then_some(func));
            continue;
        };
        let budget = if required(func) { &mut *room } else { &mut growth };
        if let Some(rest) = budget.checked_sub(size(&callee.function, &callee.cfg).saturating_mul(uses[func] - 1)) {
            *budget = rest;
            callees.ready[func] = Some(Box::new(callee));
        } else {
            had_room &= !required(func);
        }
    }
    while let Some(func) = callees.left.pop() {
        inline_calls(&mut Context::new(&mut module.decls, &mut module.functions[func], *settings), &mut callees);
    }
    **live = module.call_order();
    // No later pass needs to spend time on the functions that are no longer called.
    let kept: HashSet<Func> = live.iter().copied().collect();
    for func in module.functions.keys().filter(|func| !kept.contains(func)) {
        module.functions[func] = Function::new(module.functions[func].result);
    }
    had_room
}

fn size(function: &Function, cfg: &Cfg) -> usize {
    cfg.order().iter().map(|&block| function.blocks[block].insts.len() + 1).sum()
}

/// The decorations of a parameter are lost with it, so one that restricts accesses keeps the function.
fn may_inline(function: &Function) -> bool {
    let notes = function.params().iter().filter_map(|param| function.inst_notes.get(param));
    let is_import = function.notes.has(spv::Decoration::LinkageAttributes)
        && function.blocks[function.entry].terminator == Terminator::Unreachable;
    !is_import && !notes.into_iter().any(alias::is_volatile)
}

impl Callee {
    fn new(original: Context, is_top_down: bool, clean_up: &dyn Fn(&mut Context)) -> Option<Callee> {
        let mut function = original.function.clone();
        let mut cx = Context { function: &mut function, ..original };
        if !returns::is_single(&cx) {
            returns::merge(&mut cx)?;
            clean_up(&mut cx);
        }
        let Context { cfg, .. } = cx;
        let goes_on = |&block: &Block| {
            let data = &function.blocks[block];
            !matches!(data.terminator, Terminator::Exit { .. } | Terminator::Unreachable)
                && data.merge.block().is_none_or(|merge| cfg.is_reachable(merge))
        };
        let runs_through = cfg.order().iter().all(goes_on);
        let sites = if is_top_down { sites(&function, &cfg) } else { Vec::new() };
        Some(Callee { height: cfg.structure(&function).height, runs_through, is_top_down, sites, function, cfg })
    }
}

/// The blocks with calls, last first.
fn sites(function: &Function, cfg: &ControlFlow) -> Vec<Site> {
    let mut blocks: Vec<Block> =
        edit::insts(function, cfg).filter_map(|(block, _, data)| data.callee().and(Some(block))).collect();
    blocks.dedup();
    if blocks.is_empty() {
        return Vec::new();
    }
    let structure = cfg.structure(function);
    let site = |block| {
        let (nesting, continuing) = (structure.nesting(block), function.blocks[block].merge.continuing());
        let depth = nesting.depth + u32::from(continuing.is_some());
        Site { block, depth, is_continuing: nesting.continuing || continuing == Some(block) }
    };
    blocks.into_iter().rev().map(site).collect()
}

impl Site {
    fn admits(self, callee: &Callee) -> bool {
        (callee.runs_through || !self.is_continuing) && self.depth + callee.height < MAX_NESTING
    }

    /// Where `inner`, a site of a callee, lies once the callee is copied here. `block` is its copy.
    fn holding(self, inner: Site, block: Block) -> Site {
        Site { block, depth: self.depth + inner.depth, is_continuing: self.is_continuing || inner.is_continuing }
    }
}

fn inline_calls(cx: &mut Context, callees: &mut Callees) {
    let mut pending = sites(cx.function, &cx.cfg);
    let mut results = Substitution::default();
    let mut vars = Vec::new();
    let mut changed = false;
    while let Some(site @ Site { block, .. }) = pending.pop() {
        let data = &cx.function.blocks[block];
        let mut has_work = false;
        for func in data.insts.iter().filter_map(|&inst| cx.function.insts[inst].callee()) {
            // This is the only chance for a function with one call, since copies of that call are not in the budget.
            let refused = callees.ready[func].take_if(|callee| callee.is_top_down && !site.admits(callee));
            callees.left.extend(refused.and(Some(func)));
            has_work |= callees.ready[func].as_ref().is_some_and(|callee| site.admits(callee));
        }
        if !has_work {
            continue;
        }
        changed = true;
        let first = if data.merge.continuing().is_some() { edit::split_loop_header(cx.function, block) } else { block };
        let ending = cx.function.add_block();
        edit::move_ending(cx.function, first, ending);
        let mut debug_values = cx.function.take_debug_values(first);
        let insts = take(&mut cx.function.blocks[first].insts);
        debug_values.pass(cx.function, first, None);
        let mut builder = Builder::new(cx.decls, cx.function, first);
        for inst in insts {
            let func = builder.function.insts[inst].callee();
            match func.and_then(|func| Some((func, callees.ready[func].as_deref()?))) {
                Some((func, callee)) if site.admits(callee) => {
                    let note_site = |inner, block| pending.push(site.holding(inner, block));
                    results.set(inst, copy_in(&mut builder, callee, inst, &mut vars, note_site));
                    callees.ready[func].take_if(|callee| callee.is_top_down);
                }
                _ => builder.function.blocks[builder.block].insts.push(inst),
            }
            debug_values.pass(builder.function, builder.block, Some(inst));
        }
        let last = builder.block;
        debug_values.finish(cx.function, last);
        edit::move_ending(cx.function, ending, last);
    }
    if !changed {
        return;
    }
    edit::open_with(cx.function, vars);
    cx.invalidate_cfg();
    cx.function.substitute(cx.cfg.order(), &mut results);
    debug_assert_eq!(crate::ir::verify_alone(cx.decls, cx.function), Ok(()), "after `inline`");
}

/// Appends the body of `callee` in place of `call`, and leaves the builder where it returns. Gives the result.
/// `note_site` is told each of the callee's sites, with its copy.
fn copy_in(
    builder: &mut Builder,
    callee: &Callee,
    call_inst: Inst,
    vars: &mut Vec<Inst>,
    mut note_site: impl FnMut(Site, Block),
) -> Value {
    // A block with calls is gone through again, so it must hold none of the caller's code.
    let is_apart = !callee.sites.is_empty();
    if is_apart {
        start_block(builder);
    }
    let (source, call) = (&callee.function, builder.function.insts[call_inst].clone());
    builder.loc = call.loc;
    let pass = |(param, &arg)| {
        let non_uniform = source.inst_notes.get(param).is_some_and(|notes| notes.has(spv::Decoration::NonUniform));
        let non_uniform = non_uniform || source.insts[*param].flags.non_uniform;
        // Such a pointer chooses no descriptor, and a copy of it could not be passed on to another function.
        let class = builder.decls.pointer(builder.type_of(arg)).map(|(class, _)| class);
        let non_uniform = non_uniform && !matches!(class, Some(Class::Function | Class::Private | Class::Workgroup));
        edit::keep_non_uniform(builder, arg, Flags { non_uniform, ..Flags::default() })
    };
    let args: Args = source.params().iter().zip(&call.args).map(pass).collect();
    let (decls, function): (&mut Decls, &mut Function) = (builder.decls, builder.function);
    let mut inlined_at = InlinedAt::new(call.loc);
    // All of these are set before they are read.
    let mut blocks = SecondaryMap::with_default(builder.block);
    callee.cfg.layout()[1..].iter().for_each(|&block| blocks[block] = function.add_block());
    callee.sites.iter().for_each(|&site| note_site(site, blocks[site.block]));
    let mut values = SecondaryMap::with_default(Value::from(call_inst));
    values.resize(source.insts.len());
    source.params().iter().zip(args).for_each(|(&param, arg)| values[param] = arg);
    let mut returned = None;
    for &block in callee.cfg.order() {
        let (data, copy) = (&source.blocks[block], blocks[block]);
        let params = if block == source.entry { &[][..] } else { &data.params };
        let start = if data.debug_values.is_empty() { None } else { function.anchor(copy) };
        for &inst in params.iter().chain(&data.insts) {
            let mut data = source.insts[inst].clone();
            data.args.iter_mut().for_each(|arg| *arg = arg.inst().map_or(*arg, |arg| values[arg]));
            data.loc = inlined_at.map(decls, data.loc);
            let (op, new) = (data.op, function.insts.push(data));
            values[inst] = new.into();
            match op {
                Op::Param => function.blocks[copy].params.push(new),
                Op::Var => vars.push(new),
                _ => function.blocks[copy].insts.push(new),
            }
            if let Some(notes) = source.inst_notes.get(&inst) {
                function.inst_notes.insert(new, notes.clone());
            }
        }
        for mut record in data.debug_values.iter().cloned() {
            // A debug value may name an instruction that has been dropped, and so has no copy.
            let copy_of = |inst: Inst| Some(values[inst]).filter(|&value| value != call_inst.into());
            record.value = record.value.and_then(|value| value.inst().map_or(Some(value), copy_of));
            record.after = record.after.and_then(copy_of).and_then(Value::inst).or(start);
            record.loc = inlined_at.map(decls, record.loc);
            function.blocks[copy].debug_values.push(record);
        }
        let mut terminator = data.terminator.clone();
        terminator.map_values(|value| value.inst().map_or(value, |inst| values[inst]));
        terminator.edges_mut().iter_mut().for_each(|edge| edge.block = blocks[edge.block]);
        if let Terminator::Return(value) = terminator {
            returned = Some((copy, value));
            continue;
        }
        let mut merge = data.merge.clone();
        merge.map_blocks(|block| blocks[block]);
        let (loc, target) = (inlined_at.map(decls, data.loc), &mut function.blocks[copy]);
        (target.merge, target.terminator, target.loc) = (merge, terminator, loc);
    }
    // If the callee never returns, the rest of the caller's block goes where nothing leads.
    let (last, result) = returned.unwrap_or_else(|| (function.add_block(), None));
    (builder.block, builder.loc) = (last, call.loc);
    if is_apart {
        start_block(builder);
    }
    match result {
        Some(result) => edit::keep_non_uniform(builder, result, call.flags),
        // Nothing that is reachable uses it, so any value serves.
        None => builder.decls.bool_constant(false).into(),
    }
}

/// Ends the builder's block with a jump to a new one.
fn start_block(builder: &mut Builder) {
    let next = builder.function.add_block();
    builder.function.blocks[builder.block].terminator = Terminator::Jump(next.into());
    builder.block = next;
}
