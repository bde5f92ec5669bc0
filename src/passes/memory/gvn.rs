//! Global value numbering, with load forwarding and dead-store elimination.
//!
//! An instruction is replaced by a duplicate that dominates it, and a load by the value that its memory is known to hold.
//! A store is removed if its block overwrites it before any read.
//!
//! One walk in layout order is enough. Every path from a block to one that it dominates stays between the two in that
//! order, except for loops around the second. So a known value stays valid until the walk meets a write that may overlap
//! it, provided that all the writes of a loop are counted at its header.

use crate::analysis::alias::{AliasAnalysis, Index, Path, Place, Region};
use crate::analysis::{structure, types};
use crate::ir::{Block, Builder, Cfg, Decls, Effect, Function, Inst, InstData, Loc, Loops, Modes, Op, Value, spv};
use crate::passes::Context;
use crate::passes::edit::{self, Action};
use crate::passes::pass::{Changes, Pass};
use crate::support::hash::HashMap;
use cranelift_entity::EntitySet;
use std::rc::Rc;

pub static PASS: Pass = Pass::function("gvn", run).alias("forward").also_after(&[Changes::ACCESSES, Changes::MOVED]);

/// How many writes to a region are looked past. Beyond that a fact is forgotten, which keeps the pass linear.
const MAX_LOOKBACK: usize = 64;

/// What a place held at some time.
#[derive(Clone, Copy)]
struct KnownValue {
    value: Value,
    block: Block,
    time: u32,
    /// Whether it comes from a load that may have lost precision.
    relaxed: bool,
}

/// The writes that the sweep has met.
#[derive(Default)]
struct History {
    now: u32,
    writes: HashMap<Region, Vec<(u32, Place)>>,
    /// When all but the local variables were last written.
    barrier: u32,
    /// When everything was last written.
    wipe: u32,
}

impl History {
    fn write(&mut self, place: Place) {
        self.now += 1;
        match place.object.region {
            Region::Unknown => self.wipe = self.now,
            region => self.writes.entry(region).or_default().push((self.now, place)),
        }
    }

    fn is_unchanged(&self, place: &Place, since: u32) -> bool {
        let region = place.object.region;
        let limit = if matches!(region, Region::Local(_)) { self.wipe } else { self.wipe.max(self.barrier) };
        let writes = self.writes.get(&region).map_or(&[][..], Vec::as_slice);
        let mut later = writes.iter().rev().take_while(|&&(time, _)| time > since).enumerate();
        region == Region::ReadOnly
            || since >= limit && later.all(|(count, (_, write))| count < MAX_LOOKBACK && !write.may_overlap(place))
    }
}

struct Numbering<'a> {
    cfg: &'a Cfg,
    modes: &'a Modes,
    loops: Rc<Loops>,
    aliases: AliasAnalysis,
    history: History,
    facts: HashMap<(Value, Path), KnownValue>,
    /// The latest of each kind of instruction. Derivatives are told apart by their loop and by `demotions`.
    duplicates: HashMap<(InstData, Option<Block>, u32), (Inst, Block)>,
    /// How many instructions that may demote the invocation have been met.
    demotions: u32,
    /// The position of the first block whose loop, if it heads one, has not been met.
    next_block: usize,
    /// The latest stores of this block that nothing has read.
    unread: Vec<(Inst, Place)>,
    overwritten: EntitySet<Inst>,
    /// Whether a value has become known that other passes may make use of.
    revealed: bool,
}

/// Returns whether a load has been replaced by a known value. Merged duplicates are reported as the lesser change.
fn run(cx: &mut Context) -> bool {
    let Context { decls, function, cfg, modes, .. } = cx;
    let mut numbering = Numbering {
        cfg,
        modes,
        loops: cfg.loops(function),
        aliases: AliasAnalysis::default(),
        history: History::default(),
        facts: HashMap::default(),
        duplicates: HashMap::default(),
        demotions: 0,
        next_block: 0,
        unread: Vec::new(),
        overwritten: EntitySet::new(),
        revealed: false,
    };
    numbering.duplicates.reserve(cfg.order().iter().map(|&block| function.blocks[block].insts.len()).sum());
    let insts = (0..)
        .zip(cfg.order())
        .flat_map(|(position, &block)| function.blocks[block].insts.iter().map(move |&inst| (position, inst)));
    let effects: Vec<(usize, Inst)> =
        insts.filter(|&(_, inst)| decls.effect(&function.insts[inst]) >= Effect::Convergent).collect();
    let replaced = edit::rewrite(decls, function, cfg, |builder, inst| {
        numbering.enter(builder, &effects);
        numbering.visit(builder, inst)
    });
    if !numbering.overwritten.is_empty() {
        cfg.order()
            .iter()
            .for_each(|&block| function.blocks[block].insts.retain(|&inst| !numbering.overwritten.contains(inst)));
    }
    if replaced || !numbering.overwritten.is_empty() {
        cx.changes |= Changes::SHARED;
    }
    numbering.revealed
}

impl Numbering<'_> {
    /// Catches up with the builder's block. `effects` are the instructions that may write, by their block's position.
    fn enter(&mut self, builder: &Builder, effects: &[(usize, Inst)]) {
        while self.next_block <= self.cfg.position(builder.block) {
            let (start, header) = (self.next_block, self.cfg.order()[self.next_block]);
            if let Some(latch) = structure::latch(self.cfg, header) {
                let inside = &effects[effects.partition_point(|&(position, _)| position < start)..];
                let inside = inside.iter().take_while(|&&(position, _)| position <= self.cfg.position(latch));
                inside.for_each(|&(_, inst)| self.note_writes(builder.decls, builder.function, inst));
            }
            self.unread.clear();
            self.next_block += 1;
        }
    }

    fn note_writes(&mut self, decls: &Decls, function: &Function, inst: Inst) {
        let data = &function.insts[inst];
        if data.op == Op::Store {
            return self.history.write(self.aliases.place(decls, function, data.args[0]));
        }
        self.history.now += 1;
        self.history.barrier = self.history.now;
        for &pointer in data.args.iter().filter(|&&arg| decls.pointer(function.type_of(decls, arg)).is_some()) {
            self.history.write(Place { path: Path::new(), ..self.aliases.place(decls, function, pointer) });
        }
    }

    fn visit(&mut self, builder: &mut Builder, inst: Inst) -> Action {
        let data = &builder.function.insts[inst];
        let is_demotion =
            builder.decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::DemoteToHelperInvocation);
        match (data.op, builder.decls.effect(data)) {
            (Op::Var, _) => Action::Keep,
            (Op::Load, _) => self.load(builder, inst),
            (Op::Store, _) => self.store(builder, inst),
            (_, Effect::Pure | Effect::Pinned) => self.share(builder, inst, None, 0),
            (_, Effect::Derivative) => self.share(builder, inst, self.loops.header(builder.block), self.demotions),
            _ if is_demotion && self.share(builder, inst, None, 0) != Action::Keep => Action::Drop,
            (op, effect) => {
                self.demotions += u32::from(is_demotion || op == Op::Call);
                self.unread.clear();
                if effect != Effect::Reads {
                    self.note_writes(builder.decls, builder.function, inst);
                }
                Action::Keep
            }
        }
    }

    fn share(&mut self, builder: &Builder, inst: Inst, in_loop: Option<Block>, demotions: u32) -> Action {
        let key = InstData { loc: Loc::NONE, ..builder.function.insts[inst].clone() };
        let duplicate = self.duplicates.entry((key, in_loop, demotions)).or_insert((inst, builder.block));
        if duplicate.0 != inst && self.cfg.dominates(duplicate.1, builder.block) {
            return Action::Replace(duplicate.0.into());
        }
        *duplicate = (inst, builder.block);
        Action::Keep
    }

    /// What the first `depth` steps of `place` held when it was last seen, if `place` has not changed since.
    fn recall(&self, place: &Place, depth: usize, block: Block) -> Option<KnownValue> {
        let fact = self.facts.get(&(place.root, Path::from_slice(&place.path[..depth])))?;
        (self.cfg.dominates(fact.block, block) && self.history.is_unchanged(place, fact.time)).then_some(*fact)
    }

    fn load(&mut self, builder: &mut Builder, inst: Inst) -> Action {
        let InstData { ref args, flags, ty, .. } = builder.function.insts[inst];
        let place = self.aliases.place(builder.decls, builder.function, args[0]);
        // A handle cannot change, though its image may be volatile.
        if place.object.region == Region::ReadOnly && builder.decls.is_handle(ty)
            || place.is_constant() && flags.non_uniform
        {
            return self.share(builder, inst, None, 0);
        }
        if place.object.volatile || place.object.region == Region::Unknown {
            self.unread.clear();
            return Action::Keep;
        }
        for depth in (0..=place.path.len()).rev() {
            let Some(fact) = self.recall(&place, depth, builder.block).filter(|fact| flags.relaxed || !fact.relaxed)
            else {
                continue;
            };
            let Some(value) = self.part_of(builder, fact.value, &place.path[depth..]) else { continue };
            let is_loaded = builder.function.defined_by(value, Op::Load).is_some();
            self.revealed |= !is_loaded || matches!(place.object.region, Region::Local(_));
            self.facts.insert(
                (place.root, place.path),
                KnownValue {
                    value,
                    time: self.history.now,
                    block: if value == fact.value { fact.block } else { builder.block },
                    ..fact
                },
            );
            return Action::Replace(edit::keep_non_uniform(builder, value, flags));
        }
        self.unread.retain(|(_, stored)| !stored.may_overlap(&place));
        let fact =
            KnownValue { value: inst.into(), block: builder.block, time: self.history.now, relaxed: flags.relaxed };
        self.facts.insert((place.root, place.path), fact);
        Action::Keep
    }

    /// The part of `whole` that `path` leads to, if it can be had without the memory that holds `whole`.
    fn part_of(&self, builder: &mut Builder, whole: Value, path: &[Index]) -> Option<Value> {
        if path.is_empty() {
            return Some(whole);
        }
        let (decls, mut ty) = (&*builder.decls, builder.type_of(whole));
        let mut constant = smallvec::SmallVec::<[u32; 4]>::new();
        for &index in path {
            let Index::Constant(bits) = index else { return None };
            constant.push(u32::try_from(bits).ok().filter(|_| Some(bits) < decls.part_count(ty))?);
            ty = decls.part_type(ty, bits)?;
        }
        let computes = |leaf| decls.shape(leaf).is_none_or(|shape| self.modes.computes(shape.scalar));
        types::is_made_of(decls, ty, computes).then(|| builder.extract_path(whole, &constant))
    }

    fn store(&mut self, builder: &mut Builder, inst: Inst) -> Action {
        let args = &builder.function.insts[inst].args;
        let (place, value) = (self.aliases.place(builder.decls, builder.function, args[0]), args[1]);
        if place.object.volatile || place.object.region == Region::Unknown {
            self.unread.clear();
            self.history.write(place);
            return Action::Keep;
        }
        if self.recall(&place, place.path.len(), builder.block).is_some_and(|fact| fact.value == value && !fact.relaxed)
        {
            return Action::Drop;
        }
        for (earlier, _) in self.unread.extract_if(.., |(_, earlier)| place.covers(earlier)) {
            self.overwritten.insert(earlier);
        }
        if self.unread.len() == MAX_LOOKBACK {
            self.unread.remove(0);
        }
        self.unread.push((inst, place.clone()));
        self.history.write(place.clone());
        if types::is_only_for_stores(builder.decls, builder.function, value) {
            return Action::Keep;
        }
        self.facts.insert(
            (place.root, place.path),
            KnownValue { value, block: builder.block, time: self.history.now, relaxed: false },
        );
        Action::Keep
    }
}
