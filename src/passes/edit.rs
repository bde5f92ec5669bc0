//! The edits that passes share. Those that touch control flow keep it structured.

use super::Context;
use crate::ir::{
    Args, Block, Builder, Cfg, Decls, Edge, Flags, Function, Inst, InstData, Merge, Notes, Op, Substitution,
    Terminator, Type, Value, spv,
};
use cranelift_entity::SecondaryMap;
use std::mem::take;

/// What becomes of an instruction in [`rewrite`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Keep,
    /// Nothing uses it, or nothing will by the end of the pass.
    Drop,
    Replace(Value),
}

/// Visits every instruction in order, with its operands up to date and a builder that inserts before it.
/// Returns whether any was dropped or replaced.
pub fn rewrite(
    decls: &mut Decls,
    function: &mut Function,
    cfg: &Cfg,
    mut visit: impl FnMut(&mut Builder, Inst) -> Action,
) -> bool {
    let mut substitution = Substitution::default();
    let mut builder = Builder::new(decls, function, cfg.order()[0]);
    let mut changed = false;
    let mut insts = Vec::new();
    for &block in cfg.order() {
        builder.block = block;
        let mut debug_values = builder.function.take_debug_values(block);
        insts.append(&mut builder.function.blocks[block].insts);
        debug_values.pass(builder.function, block, None);
        for inst in insts.drain(..) {
            let data = &mut builder.function.insts[inst];
            if changed {
                data.args.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            }
            (builder.loc, builder.flags) = (data.loc, Flags::default());
            let action = visit(&mut builder, inst);
            match action {
                Action::Keep => builder.function.blocks[block].insts.push(inst),
                Action::Drop => {}
                Action::Replace(by) => substitution.set(inst, by),
            }
            changed |= action != Action::Keep;
            debug_values.pass(builder.function, block, Some(inst));
        }
        debug_values.finish(builder.function, block);
        if changed {
            builder.function.blocks[block].terminator.map_values(|value| substitution.resolve(value));
        }
    }
    if changed {
        function.substitute_debug_values(cfg.order(), &mut substitution);
    }
    changed
}

/// Every instruction of the reachable blocks, in order.
pub fn insts<'a>(function: &'a Function, cfg: &'a Cfg) -> impl Iterator<Item = (Block, Inst, &'a InstData)> {
    let in_block =
        move |&block| function.blocks[block].insts.iter().map(move |&inst| (block, inst, &function.insts[inst]));
    cfg.order().iter().flat_map(in_block)
}

/// The block of every instruction and parameter.
pub fn homes(function: &Function, cfg: &Cfg) -> SecondaryMap<Inst, Option<Block>> {
    let mut homes = SecondaryMap::new();
    homes.resize(function.insts.len());
    for &block in cfg.order() {
        let data = &function.blocks[block];
        data.params.iter().chain(&data.insts).for_each(|&inst| homes[inst] = Some(block));
    }
    homes
}

pub fn count_uses(function: &Function, cfg: &Cfg) -> SecondaryMap<Inst, u32> {
    let mut uses = SecondaryMap::new();
    uses.resize(function.insts.len());
    let operands = insts(function, cfg).flat_map(|(.., data)| data.args.iter().copied());
    let passed = cfg.order().iter().flat_map(|&block| function.blocks[block].terminator.values());
    operands.chain(passed).filter_map(Value::inst).for_each(|inst| uses[inst] += 1);
    uses
}

/// A pointer to the part of `base` that `path` leads to, as one `access`. It is `NonUniform` if `base` is.
pub fn access(builder: &mut Builder, base: Value, path: &[Value]) -> Value {
    if path.is_empty() {
        return base;
    }
    let (class, whole) = builder.decls.pointer(builder.type_of(base)).expect("the base is a pointer");
    let step = |ty, &index| builder.decls.part_type(ty, builder.decls.scalar_bits(index).unwrap_or(0));
    let part = path.iter().try_fold(whole, step).expect("the path leads through composites");
    let mut data = InstData::new(Op::Access, builder.decls.pointer_type(class, part), [base]);
    if let Some(inner) = builder.function.defined_by(base, Op::Access) {
        data.args = inner.args.clone();
    }
    data.args.extend_from_slice(path);
    data.flags.non_uniform = base.inst().is_some_and(|base| builder.function.insts[base].flags.non_uniform);
    data.loc = builder.loc;
    builder.function.append(builder.block, data).into()
}

/// Gives each `access` and `copy` of a pointer the storage class of its base. Returns whether any had another.
pub fn retype_pointers(decls: &mut Decls, function: &mut Function, cfg: &Cfg) -> bool {
    let mut changed = false;
    for &inst in cfg.order().iter().flat_map(|&block| &function.blocks[block].insts) {
        let data = &function.insts[inst];
        if let (Op::Access | Op::Copy, Some((own, pointee))) = (data.op, decls.pointer(data.ty))
            && let Some((class, _)) = decls.pointer(function.type_of(decls, data.args[0]))
            && class != own
        {
            function.insts[inst].ty = decls.pointer_type(class, pointee);
            changed = true;
        }
    }
    changed
}

pub fn store(builder: &mut Builder, pointer: Value, value: Value) -> Value {
    builder.op(Op::Store, builder.decls.void(), &[pointer, value])
}

/// `value`, in place of an instruction with these flags: behind a `copy` if that was `NonUniform`.
pub fn keep_non_uniform(builder: &mut Builder, value: Value, flags: Flags) -> Value {
    if !flags.non_uniform {
        return value;
    }
    builder.flags = Flags { non_uniform: true, ..Flags::default() };
    builder.op(Op::Copy, builder.type_of(value), &[value])
}

/// Gives a value a name for `explain` to show, unless it has one. Only a traced run does this: its output is not written.
pub fn name(function: &mut Function, value: Value, name: String) {
    if let Some(inst) = value.inst() {
        function.inst_notes.entry(inst).or_insert(Notes { name: Some(name), ..Notes::default() });
    }
}

/// A new local variable, which the caller gives to [`open_with`].
pub fn new_var(decls: &mut Decls, function: &mut Function, ty: Type) -> Inst {
    function.insts.push(InstData::new(Op::Var, decls.pointer_type(spv::StorageClass::Function, ty), []))
}

/// Puts these instructions at the start of the function, after which all variables still come first.
pub fn open_with(function: &mut Function, insts: impl IntoIterator<Item = Inst>) {
    let entry = &mut function.blocks[function.entry].insts;
    entry.splice(..0, insts);
    entry.sort_by_key(|&inst| function.insts[inst].op != Op::Var);
}

/// Drops the block parameters that are not wanted, with their arguments. Those of the function stay.
pub(super) fn retain_params(cx: &mut Context, wanted: impl Fn(Inst) -> bool) -> bool {
    let blocks = &mut cx.function.blocks;
    let joins = &cx.cfg.order()[1..];
    if joins.iter().all(|&block| blocks[block].params.iter().all(|&param| wanted(param))) {
        return false;
    }
    for &block in cx.cfg.order() {
        let mut terminator = take(&mut blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let mut params = blocks[edge.block].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| wanted(param)));
        }
        blocks[block].terminator = terminator;
    }
    joins.iter().for_each(|&block| blocks[block].params.retain(|&param| wanted(param)));
    true
}

/// Makes the edges from `from` to `old` lead to `new`, which takes the same parameters.
pub fn redirect(function: &mut Function, from: Block, old: Block, new: Block) {
    let edges = function.blocks[from].terminator.edges_mut();
    edges.iter_mut().filter(|edge| edge.block == old).for_each(|edge| edge.block = new);
}

/// A new block that only passes its parameters on to `target`.
pub fn relay(function: &mut Function, target: Block) -> Block {
    let block = function.add_block();
    let mut args = Args::new();
    for index in 0..function.blocks[target].params.len() {
        let param = function.insts.push(function.insts[function.blocks[target].params[index]].clone());
        function.blocks[block].params.push(param);
        args.push(param.into());
    }
    function.blocks[block].terminator = Terminator::Jump(Edge { block: target, args });
    block
}

/// Makes `block` a plain block that jumps along `edge`. No inner block may leave for the merge block that it had.
pub fn dissolve(function: &mut Function, block: Block, edge: Edge) {
    function.blocks[block].merge = Merge::None;
    function.blocks[block].terminator = Terminator::Jump(edge);
}

/// Gives `to` the terminator of `from`, and the construct that it heads.
pub fn move_ending(function: &mut Function, from: Block, to: Block) {
    let source = &mut function.blocks[from];
    let ending = (take(&mut source.merge), take(&mut source.terminator), source.loc);
    let target = &mut function.blocks[to];
    (target.merge, target.terminator, target.loc) = ending;
}

/// Moves the instructions and terminator of a loop's header to a new block that follows it, where constructs may open.
pub fn split_loop_header(function: &mut Function, header: Block) -> Block {
    let rest = function.add_block();
    move_ending(function, header, rest);
    function.move_insts(header, rest);
    let mut merge = take(&mut function.blocks[rest].merge);
    if let Merge::Loop { continuing, .. } = &mut merge
        && *continuing == header
    {
        *continuing = rest;
    }
    function.blocks[header].merge = merge;
    function.blocks[header].terminator = Terminator::Jump(rest.into());
    rest
}
