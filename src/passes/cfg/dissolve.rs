//! Turns loops that cannot repeat, and switches with one case, into plain branches.
//!
//! Inlined returns and `do … while (false)` leave such constructs, whose only purpose is to give `break` a target.
//! `if (c) break; rest` becomes `if (!c) rest`: each selection with a break is extended over the code after it, up to
//! the end of the construct. This needs a single path from the selection to that code. Otherwise the construct stays.

use crate::analysis::structure::{self, MAX_NESTING, Structure};
use crate::ir::{Block, Edge, Function, Merge, Terminator, Value};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Context, edit};
use crate::support::hash::HashMap;
use cranelift_entity::EntitySet;

pub static PASS: Pass =
    Pass::function("dissolve", run).alias("flatten").also_after(&[Changes::REMOVED, Changes::BLOCKS]);

/// A chain of more early exits than this stays a chain of breaks, as drivers recurse over nested branches.
const MAX_ADDED_NESTING: u32 = 32;

fn run(cx: &mut Context) -> bool {
    let is_candidate = |&block: &Block| is_one_way(cx, block) || idle_latch(cx, block).is_some();
    if !cx.cfg.order().iter().any(is_candidate) {
        return false;
    }
    let cut = cut_back_edges(cx);
    let structure = cx.structure();
    // What lies before this rank has been changed, and waits for the next run.
    let mut settled = 0;
    for position in 0..cx.cfg.order().len() {
        let header = cx.cfg.order()[position];
        if structure.rank(header) >= settled
            && is_one_way(cx, header)
            && let Some(plan) = Plan::new(cx, &structure, header)
        {
            settled = structure.rank(plan.exit);
            plan.carry_out(cx.function);
        }
    }
    if settled > 0 {
        cx.invalidate_cfg();
    }
    cut || settled > 0
}

fn is_one_way(cx: &Context, header: Block) -> bool {
    let data = &cx.function.blocks[header];
    match (&data.merge, &data.terminator) {
        (&Merge::Loop { continuing, .. }, _) => !cx.cfg.is_reachable(continuing),
        (_, Terminator::Switch { edges, .. }) => edges.len() == 1,
        _ => false,
    }
}

/// The latch of a loop whose back edge is never taken, and the edge that is.
fn idle_latch(cx: &Context, header: Block) -> Option<(Block, Edge)> {
    let latch = structure::latch(&cx.cfg, header)?;
    let Terminator::Branch { condition, edges } = &cx.function.blocks[latch].terminator else { return None };
    let taken = &edges[usize::from(cx.decls.scalar_bits(*condition)? == 0)];
    (taken.block != header).then(|| (latch, taken.clone()))
}

/// Makes the continue construct of such a loop part of its body, unless a nested `continue` needs it.
fn cut_back_edges(cx: &mut Context) -> bool {
    let structure = cx.structure();
    let mut changed = false;
    for position in 0..cx.cfg.order().len() {
        let header = cx.cfg.order()[position];
        let Some((latch, exit)) = idle_latch(cx, header) else { continue };
        let Some(target) = cx.function.blocks[header].merge.continuing() else { continue };
        let is_plain = |&from: &Block| {
            let data = &cx.function.blocks[from];
            let is_outermost =
                from == header || structure.nesting(from).parent == Some(header) && data.merge == Merge::None;
            is_outermost && data.terminator.edges().iter().all(|edge| edge.block == target || edge.block == exit.block)
        };
        if target == header || cx.cfg.predecessors(target).iter().all(is_plain) {
            cx.function.blocks[latch].terminator = Terminator::Jump(exit);
            let stub = cx.function.add_block();
            if let Merge::Loop { continuing, .. } = &mut cx.function.blocks[header].merge {
                *continuing = stub;
            }
            changed = true;
        }
    }
    if changed {
        cx.invalidate_cfg();
    }
    changed
}

/// A block at the outermost level of an arm, where the code to be dissolved goes on.
#[derive(Clone, Copy)]
struct Step {
    block: Block,
    /// The step whose selection it lies in, once all is done.
    within: Option<usize>,
    depth: u32,
    /// Whether it heads a selection that will end where the construct does.
    swallows: bool,
}

struct Plan {
    header: Block,
    /// The construct's merge block.
    exit: Block,
    /// Empty merge blocks that lead only to `exit`, or to one another. An edge to one is as good as a break.
    shortcuts: EntitySet<Block>,
    steps: Vec<Step>,
}

impl Plan {
    fn new(cx: &Context, structure: &Structure, header: Block) -> Option<Plan> {
        let (function, cfg) = (&*cx.function, &cx.cfg);
        let exit = function.blocks[header].merge.block()?;
        let is_inside = |block: Block| (structure.rank(header)..structure.rank(exit)).contains(&structure.rank(block));
        let breaks: Vec<u32> = cfg.predecessors(exit).iter().map(|&from| structure.rank(from)).collect();
        let has_break = |start: Block, end: Block| {
            let next = breaks.partition_point(|&rank| rank < structure.rank(start));
            breaks.get(next).is_some_and(|&rank| rank < structure.rank(end))
        };
        let mut plan = Plan { header, exit, shortcuts: EntitySet::new(), steps: Vec::new() };
        let mut pending = vec![Step { block: header, within: None, depth: 0, swallows: false }];
        while let Some(mut step) = pending.pop() {
            let data = &function.blocks[step.block];
            let mut targets: Vec<Block> = data.terminator.edges().iter().map(|edge| edge.block).collect();
            match data.merge.block().filter(|_| step.block != header) {
                Some(merge) if !has_break(step.block, merge) => {
                    pending.extend(cfg.is_reachable(merge).then_some(Step { block: merge, ..step }));
                    continue;
                }
                Some(merge) => {
                    let falls_through =
                        |&arm: &Block| arm != merge && is_inside(arm) && cfg.predecessors(arm).len() > 1;
                    if data.merge.continuing().is_some()
                        || structure.has_breaks(step.block)
                        || targets.iter().any(falls_through)
                    {
                        return None;
                    }
                    if cfg.predecessors(merge).len() > 1 {
                        plan.add_shortcut(function, merge)?;
                    }
                    step.swallows = true;
                }
                None => step.swallows = targets.len() > 1 && targets.contains(&exit),
            }
            let mut inner = Step { swallows: false, ..step };
            if step.swallows {
                (inner.within, inner.depth) = (Some(plan.steps.len()), step.depth + 1);
            }
            if inner.depth > MAX_ADDED_NESTING || structure.height + inner.depth > MAX_NESTING {
                return None;
            }
            plan.steps.push(step);
            targets.sort_unstable();
            targets.dedup();
            let onward = targets.into_iter().filter(|&block| is_inside(block) && !plan.shortcuts.contains(block));
            pending.extend(onward.map(|block| Step { block, ..inner }));
        }
        Some(plan)
    }

    fn add_shortcut(&mut self, function: &Function, block: Block) -> Option<()> {
        let data = &function.blocks[block];
        let Terminator::Jump(edge) = &data.terminator else { return None };
        let leads_out = edge.block == self.exit || self.shortcuts.contains(edge.block);
        (leads_out && data.insts.is_empty() && data.merge == Merge::None).then(|| _ = self.shortcuts.insert(block))
    }

    /// The edge to the exit that `edge` amounts to.
    fn follow_shortcuts(&self, function: &Function, mut edge: Edge) -> Edge {
        let mut passed = HashMap::<Value, Value>::default();
        while self.shortcuts.contains(edge.block) {
            let data = &function.blocks[edge.block];
            passed.extend(data.params.iter().map(|&param| param.into()).zip(edge.args));
            edge = data.terminator.edges()[0].clone();
            edge.args.iter_mut().for_each(|arg| *arg = passed.get(arg).copied().unwrap_or(*arg));
        }
        edge
    }

    fn carry_out(&self, function: &mut Function) {
        function.forget_debug_values(&self.shortcuts.iter().collect::<Vec<_>>(), self.exit);
        let header = &mut function.blocks[self.header];
        header.merge = Merge::None;
        if let Terminator::Switch { edges, .. } = &header.terminator {
            header.terminator = Terminator::Jump(edges[0].clone());
        }
        // Where the breaks in each step go.
        let mut ends: Vec<Block> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let mut end = step.within.map_or(self.exit, |within| ends[within]);
            if step.swallows {
                end = edit::relay(function, end);
                let control =
                    if let Merge::Selection { control, .. } = function.blocks[step.block].merge { control } else { 0 };
                function.blocks[step.block].merge = Merge::Selection { merge: end, control };
            }
            ends.push(end);
            edit::redirect(function, step.block, self.exit, end);
            // An edge through a shortcut gets a block of its own, as its values may differ from a break's.
            let mut terminator = std::mem::take(&mut function.blocks[step.block].terminator);
            let mut arm = None;
            for edge in terminator.edges_mut().iter_mut().filter(|edge| self.shortcuts.contains(edge.block)) {
                let onward = Edge { block: end, ..self.follow_shortcuts(function, edge.clone()) };
                let arm = *arm.get_or_insert_with(|| function.add_block());
                function.blocks[arm].terminator = Terminator::Jump(onward);
                *edge = arm.into();
            }
            function.blocks[step.block].terminator = terminator;
        }
    }
}
