//! Copies functions into their callers, callees first, each cleaned up first if it is copied often.
//!
//! A function is inlined at all its calls or at none, by a budget that is a multiple of the module's size. Ordinary
//! shaders stay far below it; a tree of calls that doubles at each level does not.

use super::inlined_at::InlinedAt;
use super::returns;
use crate::analysis::alias;
use crate::analysis::structure::{MAX_NESTING, Structure};
use crate::ir::{
    Args, Block, Builder, Cfg, Decls, Flags, Func, Function, Inst, InstData, Merge, Modes, Module, Op, Substitution,
    Terminator, Value, spv,
};
use crate::passes::{Body, PassSet, edit};
use cranelift_entity::SecondaryMap;
use std::mem::take;

/// How much code inlining may add, as a multiple of the module's size.
const MAX_GROWTH: usize = 8;
/// How much code it may copy, likewise. This bounds the time taken by long chains of functions that are called once.
const MAX_COPYING: usize = 64;

/// A function that is ready to be copied.
#[derive(Clone)]
struct Callee {
    /// It returns at most once, and from no construct.
    function: Function,
    cfg: Cfg,
    height: u32,
    /// Whether every path and every merge block leads to the return, as they must in a continue construct.
    runs_through: bool,
}

type Callees = SecondaryMap<Func, Option<Box<Callee>>>;

/// `live` are the live functions, callees first.
pub fn run(module: &mut Module, modes: &Modes, live: &[Func], disabled: PassSet) {
    let mut calls = SecondaryMap::<Func, usize>::new();
    let mut total = 0;
    for function in live.iter().map(|&func| &module.functions[func]) {
        let cfg = Cfg::new(function);
        edit::insts(function, &cfg).filter_map(|(.., data)| data.callee()).for_each(|callee| calls[callee] += 1);
        total += size(function, &cfg);
    }
    let (mut growth, mut copying) = (total * MAX_GROWTH, total * MAX_COPYING);
    let mut callees = Callees::new();
    for &func in live {
        let mut body = Body::new(&mut module.decls, &mut module.functions[func], modes, disabled);
        inline_calls(&mut body, &callees);
        if calls[func] == 0 || !may_inline(body.function) {
            continue;
        }
        // An only caller may as well do the work, but merging returns needs values out of variables.
        if calls[func] > 1 || !returns::is_single(&body) {
            body.shrink();
        }
        let Some(callee) = Callee::new(body) else { continue };
        let size = size(&callee.function, &callee.cfg);
        let left = growth.checked_sub(size.saturating_mul(calls[func] - 1));
        if let Some(left) = left.zip(copying.checked_sub(size.saturating_mul(calls[func]))) {
            (growth, copying) = left;
            callees[func] = Some(Box::new(callee));
        }
    }
}

fn size(function: &Function, cfg: &Cfg) -> usize {
    cfg.order().iter().map(|&block| function.blocks[block].insts.len() + 1).sum()
}

/// The decorations of a parameter are lost with it, so one that restricts accesses keeps the function.
fn may_inline(function: &Function) -> bool {
    let notes = function.params().iter().filter_map(|param| function.inst_notes.get(param));
    let is_import = function.notes.has(spv::Decoration::LinkageAttributes)
        && function.blocks[function.entry].terminator == Terminator::Unreachable;
    function.control & spv::FunctionControl::DONT_INLINE.bits() == 0
        && !is_import
        && !notes.into_iter().any(alias::is_volatile)
}

impl Callee {
    fn new(original: Body) -> Option<Callee> {
        let mut function = original.function.clone();
        let mut body = Body { function: &mut function, ..original };
        if !returns::is_single(&body) {
            returns::merge(&mut body)?;
            body.shrink();
        }
        let Body { cfg, .. } = body;
        let goes_on = |&block: &Block| {
            let data = &function.blocks[block];
            !matches!(data.terminator, Terminator::Exit { .. } | Terminator::Unreachable)
                && data.merge.block().is_none_or(|merge| cfg.is_reachable(merge))
        };
        let runs_through = cfg.order().iter().all(goes_on);
        Some(Callee { height: Structure::new(&function, &cfg).height, runs_through, function, cfg })
    }
}

fn inline_calls(body: &mut Body, callees: &Callees) {
    let callee_of = |data: &InstData| callees[data.callee()?].as_deref();
    if !edit::insts(body.function, &body.cfg).any(|(.., data)| callee_of(data).is_some()) {
        return;
    }
    let structure = Structure::new(body.function, &body.cfg);
    let mut results = Substitution::default();
    let mut vars = Vec::new();
    for &block in body.cfg.order() {
        let (data, nesting) = (&body.function.blocks[block], structure.nesting(block));
        let is_continuing = nesting.continuing || data.merge.continuing() == Some(block);
        let fits =
            |callee: &&Callee| (callee.runs_through || !is_continuing) && nesting.depth + callee.height < MAX_NESTING;
        if !data.insts.iter().any(|&inst| callee_of(&body.function.insts[inst]).filter(fits).is_some()) {
            continue;
        }
        let first =
            if data.merge.continuing().is_some() { edit::split_loop_header(body.function, block) } else { block };
        let ending = body.function.add_block();
        edit::move_ending(body.function, first, ending);
        let mut debug_values = body.function.take_debug_values(first);
        let insts = take(&mut body.function.blocks[first].insts);
        debug_values.pass(body.function, first, None);
        let mut builder = Builder::new(body.decls, body.function, first);
        for inst in insts {
            match callee_of(&builder.function.insts[inst]).filter(fits) {
                Some(callee) => results.set(inst, copy_in(&mut builder, callee, inst, &mut vars)),
                None => builder.function.blocks[builder.block].insts.push(inst),
            }
            debug_values.pass(builder.function, builder.block, Some(inst));
        }
        let last = builder.block;
        debug_values.finish(body.function, last);
        edit::move_ending(body.function, ending, last);
    }
    edit::open_with(body.function, vars);
    body.refresh();
    body.function.substitute(body.cfg.order(), &mut results);
    debug_assert_eq!(crate::ir::verify_alone(body.decls, body.function), Ok(()), "after `inline`");
}

/// Appends the body of `callee` in place of `call`, and leaves the builder where it returns. Gives the result.
fn copy_in(builder: &mut Builder, callee: &Callee, call_inst: Inst, vars: &mut Vec<Inst>) -> Value {
    let (source, call) = (&callee.function, builder.function.insts[call_inst].clone());
    builder.loc = call.loc;
    let pass = |(param, &arg)| {
        let non_uniform = source.inst_notes.get(param).is_some_and(|notes| notes.has(spv::Decoration::NonUniform));
        let non_uniform = non_uniform || source.insts[*param].flags.non_uniform;
        edit::keep_non_uniform(builder, arg, Flags { non_uniform, ..Flags::default() })
    };
    let args: Args = source.params().iter().zip(&call.args).map(pass).collect();
    let (decls, function): (&mut Decls, &mut Function) = (builder.decls, builder.function);
    let mut inlined_at = InlinedAt::new(call.loc);
    // All of these are set before they are read.
    let mut blocks = SecondaryMap::with_default(builder.block);
    callee.cfg.layout()[1..].iter().for_each(|&block| blocks[block] = function.add_block());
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
            if let Some(notes) = source.inst_notes.get(&inst).filter(|_| op == Op::Var) {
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
        match &mut merge {
            Merge::None => {}
            Merge::Selection { merge, .. } => *merge = blocks[*merge],
            Merge::Loop { merge, continuing, .. } => (*merge, *continuing) = (blocks[*merge], blocks[*continuing]),
        }
        let (loc, target) = (inlined_at.map(decls, data.loc), &mut function.blocks[copy]);
        (target.merge, target.terminator, target.loc) = (merge, terminator, loc);
    }
    // If the callee never returns, the rest of the caller's block goes where nothing leads.
    let (last, result) = returned.unwrap_or_else(|| (function.add_block(), None));
    (builder.block, builder.loc) = (last, call.loc);
    match result {
        Some(result) => edit::keep_non_uniform(builder, result, call.flags),
        // Nothing that is reachable uses it, so any value serves.
        None => builder.decls.bool_constant(false).into(),
    }
}
