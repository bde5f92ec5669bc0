//! Rasterizer ordered views. DXC puts an interlock around each access to one, and an invocation must begin and end its
//! interlock exactly once. So they become one that covers them all, outside all control flow.

use crate::ir::{Block, Cfg, Decls, Func, Function, Inst, Module, Terminator, spv};
use crate::passes::inline::returns;
use crate::passes::{Context, edit};

/// Each instruction that begins or ends an interlock, in order.
fn marks(decls: &Decls, function: &Function, cfg: &Cfg) -> Vec<(Block, Inst)> {
    let is_mark = |opcode| matches!(opcode, spv::Op::BeginInvocationInterlockEXT | spv::Op::EndInvocationInterlockEXT);
    let marks =
        edit::insts(function, cfg).filter(|(.., data)| decls.template(data).is_some_and(|raw| is_mark(raw.opcode)));
    marks.map(|(block, inst, _)| (block, inst)).collect()
}

/// Those of the `live` functions that have an interlock, in a module that orders its fragments.
pub fn users(module: &Module, live: &[Func]) -> Vec<Func> {
    let modes = spv::ExecutionMode::PixelInterlockOrderedEXT as u32
        ..=spv::ExecutionMode::ShadingRateInterlockUnorderedEXT as u32;
    let is_ordered = module
        .entry_points
        .iter()
        .flat_map(|entry| &entry.modes)
        .any(|mode| mode.literal(0).is_some_and(|mode| modes.contains(&mode)));
    let has_marks =
        |&func: &Func| !marks(&module.decls, &module.functions[func], &Cfg::new(&module.functions[func])).is_empty();
    live.iter().copied().filter(|_| is_ordered).filter(has_marks).collect()
}

/// Joins the interlocks of an entry point.
pub fn join(cx: &mut Context) -> Option<()> {
    if !returns::is_single(cx) {
        returns::merge(cx)?;
    }
    let (marks, structure) = (marks(cx.decls, cx.function, &cx.cfg), cx.structure());
    let (&(first_block, begin), &(last_block, end)) = (marks.first()?, marks.last()?);
    let function = &mut *cx.function;
    // The header of the outermost construct around a block. A loop's header is inside its own.
    let outermost = |function: &Function, block: Block| {
        let around = std::iter::successors(structure.nesting(block).parent, |&header| structure.nesting(header).parent);
        around.last().or(function.blocks[block].merge.continuing().and(Some(block)))
    };
    let (before, after) = (outermost(function, first_block), outermost(function, last_block));
    for &(block, mark) in
        marks.iter().filter(|&&(_, mark)| !(mark == begin && before.is_none() || mark == end && after.is_none()))
    {
        function.blocks[block].insts.retain(|&inst| inst != mark);
    }
    if let Some(header) = before {
        let is_loop = function.blocks[header].merge.continuing().is_some();
        let start = if is_loop { cx.cfg.idom(header)? } else { header };
        function.blocks[start].insts.push(begin);
    }
    if let Some(header) = after {
        let mut merge = function.blocks[header].merge.block()?;
        if function.blocks[merge].merge.continuing().is_some() {
            let relay = edit::relay(function, merge);
            let earlier =
                cx.cfg.predecessors(merge).iter().filter(|&&from| structure.rank(from) < structure.rank(merge));
            earlier.for_each(|&from| edit::redirect(function, from, merge, relay));
            function.blocks[header].merge.map_blocks(|block| if block == merge { relay } else { block });
            merge = relay;
        }
        function.blocks[merge].insts.insert(0, end);
    }
    cx.invalidate_cfg();
    end_before_discards(cx);
    Some(())
}

/// An invocation that is discarded inside the interlock must end it too.
fn end_before_discards(cx: &mut Context) {
    let &[(first, _), (last, end)] = &marks(cx.decls, cx.function, &cx.cfg)[..] else { return };
    for &block in cx.cfg.order() {
        let is_inside = cx.cfg.dominates(first, block) && !cx.cfg.dominates(last, block);
        if is_inside && matches!(cx.function.blocks[block].terminator, Terminator::Exit { .. }) {
            cx.function.append(block, cx.function.insts[end].clone());
        }
    }
}
