//! Code hoisting: moves what both arms of a branch compute above the branch.
//!
//! An instruction at the start of one arm moves to the header if the other arm starts with the same instruction, or if
//! the merge block does and every invocation reaches it. The instruction already ran on every path, so loads may move too.

use crate::analysis::alias::AliasAnalysis;
use crate::analysis::structure::{self, Structure};
use crate::analysis::{descriptors, pressure};
use crate::ir::{Block, Effect, Inst, InstData, Loc, Merge, Op, Substitution, Terminator, Value};
use crate::passes::pass::{Changes, Pass};
use crate::passes::room::Room;
use crate::passes::{Context, edit};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub static PASS: Pass = Pass::function("hoist", run)
    .also_after(&[Changes::REMOVED, Changes::BLOCKS, Changes::MOVED])
    .makes(Changes::MOVED)
    .idempotent();

/// Only so many instructions at the start of a block are looked at. Those further on would be kept in registers
/// for long.
const MAX_LEAD: usize = 96;
/// A longer selection is not searched for ways out.
const MAX_BLOCKS: usize = 16;

struct Hoister<'a, 'b> {
    cx: &'a mut Context<'b>,
    aliases: AliasAnalysis,
    homes: SecondaryMap<Inst, Option<Block>>,
    substitution: Substitution,
    /// What the other way computes from values that the header has.
    duplicates: HashMap<InstData, Inst>,
    room: Room,
}

fn run(cx: &mut Context) -> bool {
    if cx.cfg.order().len() == 1 {
        return false;
    }
    let structure = cx.structure();
    let homes = edit::homes(cx.function, &cx.cfg);
    let (aliases, substitution, duplicates, room) = Default::default();
    let mut hoister = Hoister { cx, aliases, homes, substitution, duplicates, room };
    let mut changed = false;
    // Inner branches go first: their header is the start of an outer arm.
    for position in (0..hoister.cx.cfg.order().len()).rev() {
        let header = hoister.cx.cfg.order()[position];
        for (arm, other) in pairs(hoister.cx, &structure, header) {
            changed |= hoister.hoist(header, arm, other);
        }
    }
    if changed {
        hoister.cx.function.substitute(hoister.cx.cfg.order(), &mut hoister.substitution);
    }
    changed
}

/// Pairs of blocks of which every invocation that leaves `header` runs at least one, with no effect on the way.
fn pairs(cx: &Context, structure: &Structure, header: Block) -> SmallVec<[(Block, Block); 3]> {
    let data = &cx.function.blocks[header];
    let (&Merge::Selection { merge, .. }, Terminator::Branch { edges, .. }) = (&data.merge, &data.terminator) else {
        return SmallVec::new();
    };
    let is_arm = |&block: &Block| cx.cfg.predecessors(block) == [header] && !structure.is_merge_or_continue(block);
    let arms: SmallVec<[Block; 2]> = edges.iter().map(|edge| edge.block).filter(is_arm).collect();
    let mut pairs = SmallVec::new();
    if let [first, second] = arms[..] {
        pairs.extend((first != second).then_some((first, second)));
    }
    if runs_through(cx, header, merge) {
        pairs.extend(arms.into_iter().map(|arm| (arm, merge)));
    }
    pairs
}

/// Whether a short selection has no effect, no loop and no way out but its merge block.
fn runs_through(cx: &Context, header: Block, merge: Block) -> bool {
    let Context { decls, function, cfg, .. } = cx;
    if !cfg.is_reachable(merge) || structure::latch(cfg, merge).is_some() {
        return false;
    }
    let inside = cfg.position(header)..cfg.position(merge);
    let is_plain = |position: usize| {
        let data = &function.blocks[cfg.order()[position]];
        let edges = data.terminator.edges();
        let is_harmless = |&inst: &Inst| decls.effect(&function.insts[inst]) < Effect::Effectful;
        !edges.is_empty()
            && edges.iter().all(|edge| (position + 1..=inside.end).contains(&cfg.position(edge.block)))
            && (position == inside.start || data.insts.iter().all(is_harmless))
    };
    inside.len() <= MAX_BLOCKS && inside.clone().all(is_plain)
}

impl Hoister<'_, '_> {
    /// Moves to `header` what both `arm` and `other` open with.
    fn hoist(&mut self, header: Block, arm: Block, other: Block) -> bool {
        let (mut waiting, mut candidates) = (self.movable(other), self.movable(arm));
        let mut changed = false;
        self.duplicates.clear();
        // Each turn frees the users of what it moves.
        loop {
            waiting.retain(|&inst| self.key(header, inst).map(|key| self.duplicates.insert(key, inst)).is_none());
            let count = candidates.len();
            candidates.retain(|&inst| {
                let Some(duplicate) = self.key(header, inst).and_then(|key| self.duplicates.remove(&key)) else {
                    return true;
                };
                let data = &self.cx.function.insts[inst];
                let registers = if data.op.is_move() { 0 } else { pressure::registers(self.cx.decls, data.ty) };
                if registers > 0 && !self.room.take(self.cx, (arm, arm), registers) {
                    return true;
                }
                self.substitution.set(duplicate, inst.into());
                self.homes[inst] = Some(header);
                false
            });
            if candidates.len() == count {
                break;
            }
            changed = true;
        }
        if changed {
            // They keep their order, which suits the driver's registers best.
            let blocks = &mut self.cx.function.blocks;
            let moved: Vec<Inst> = blocks[arm].insts.extract_if(.., |inst| self.homes[*inst] != Some(arm)).collect();
            blocks[header].insts.extend(moved);
        }
        changed
    }

    /// The instructions at the start of `block` that could as well run before it, if their operands did.
    fn movable(&mut self, block: Block) -> Vec<Inst> {
        let Context { decls, function, modes, .. } = &*self.cx;
        let (mut movable, mut has_stored) = (Vec::new(), false);
        for &inst in function.blocks[block].insts.iter().take(MAX_LEAD) {
            let data = &function.insts[inst];
            match (data.op, decls.effect(data)) {
                _ if self.substitution.replaces(inst) => {}
                (Op::Load, _) => {
                    let object = self.aliases.object(decls, function, data.args[0]);
                    if object.volatile {
                        break;
                    }
                    movable.extend((!has_stored || object.is_constant()).then_some(inst));
                }
                (Op::Store, _) => has_stored = true,
                (_, Effect::Pure | Effect::Pinned) => movable.push(inst),
                (_, Effect::Effectful) => break,
                _ => {}
            }
        }
        movable.retain(|&inst| !descriptors::is_tangled(decls, modes, function, inst));
        movable
    }

    /// What `inst` computes, if its operands are all there at the end of `header`.
    fn key(&mut self, header: Block, inst: Inst) -> Option<InstData> {
        let data = &mut self.cx.function.insts[inst];
        data.args.iter_mut().for_each(|arg| *arg = self.substitution.resolve(*arg));
        let is_there = |arg: &Value| {
            arg.inst().is_none_or(|arg| self.homes[arg].is_some_and(|home| self.cx.cfg.dominates(home, header)))
        };
        data.args.iter().all(is_there).then(|| InstData { loc: Loc::NONE, ..data.clone() })
    }
}
