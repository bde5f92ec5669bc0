//! Dead-code elimination: removes the instructions, parameters, variables and constructs that no effect depends on.
//!
//! Everything is dead until it is marked live. A construct is live if something in it is, a store to a local variable if the
//! variable is, and a `break` or `continue` if its loop or switch is. A loop that may not end is always live.

use crate::analysis::alias::{AliasAnalysis, Object, Region};
use crate::analysis::structure::Structure;
use crate::analysis::trips::Loop;
use crate::ir::{Block, Effect, Inst, Merge, Op, Value};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Context, edit};
use crate::support::lists::Lists;
use cranelift_entity::{EntitySet, SecondaryMap};
use std::rc::Rc;

pub static PASS: Pass = Pass::function("dce", run)
    .also_after(&[Changes::ACCESSES, Changes::BLOCKS, Changes::MOVED, Changes::SHARED])
    .makes(Changes::REMOVED)
    .idempotent();

#[derive(Clone, Copy)]
enum Item {
    Inst(Inst),
    /// The way in which a block ends, and for a header the whole construct.
    Ending(Block),
}

struct Marker<'a, 'b> {
    cx: &'a Context<'b>,
    structure: Rc<Structure>,
    /// The block of each instruction, and the index of each parameter.
    homes: SecondaryMap<Inst, Option<(Block, u32)>>,
    /// The edges to each block with parameters: their source, and their index there.
    arrivals: Lists<Block, (Block, u32)>,
    stores: Lists<Inst, Inst>,
    /// For each header, the blocks that leave for its merge block or continue target.
    exits: Lists<Block, Block>,
    insts: EntitySet<Inst>,
    endings: EntitySet<Block>,
    pending: Vec<Item>,
}

fn run(cx: &mut Context) -> bool {
    let mut marker = Marker {
        structure: cx.structure(),
        homes: SecondaryMap::with_capacity(cx.function.insts.len()),
        arrivals: Lists::new(),
        stores: Lists::new(),
        exits: Lists::new(),
        insts: EntitySet::with_capacity(cx.function.insts.len()),
        endings: EntitySet::new(),
        pending: Vec::new(),
        cx,
    };
    marker.homes.resize(marker.cx.function.insts.len());
    marker.find_roots();
    marker.spread();
    let Marker { insts, endings, .. } = marker;
    let mut changed = edit::retain_params(cx, |param| insts.contains(param));
    // The position after the last construct that was dissolved.
    let mut dissolved = None;
    for &block in cx.cfg.order() {
        let data = &mut cx.function.blocks[block];
        let count = data.insts.len();
        data.insts.retain(|&inst| insts.contains(inst));
        changed |= data.insts.len() != count;
        if let Some(merge) = data.merge.block().filter(|_| !endings.contains(block)) {
            edit::dissolve(cx.function, block, merge.into());
            let start = cx.cfg.position(block) + 1;
            if dissolved < Some(start) {
                let end = if cx.cfg.is_reachable(merge) { cx.cfg.position(merge).max(start) } else { start };
                cx.function.forget_debug_values(&cx.cfg.order()[start..end], merge);
                dissolved = Some(end);
            }
        }
    }
    if dissolved.is_some() {
        cx.invalidate_cfg();
    }
    changed | dissolved.is_some()
}

impl Marker<'_, '_> {
    fn mark(&mut self, value: Value) {
        self.pending.extend(value.inst().filter(|&inst| self.insts.insert(inst)).map(Item::Inst));
    }

    fn mark_ending(&mut self, block: Option<Block>) {
        self.pending.extend(block.filter(|&block| self.endings.insert(block)).map(Item::Ending));
    }

    fn find_roots(&mut self) {
        let Context { decls, function, cfg, .. } = self.cx;
        let mut aliases = AliasAnalysis::default();
        for &block in cfg.order() {
            let data = &function.blocks[block];
            (0..).zip(&data.params).for_each(|(index, &param)| self.homes[param] = Some((block, index)));
            for &inst in &data.insts {
                self.homes[inst] = Some((block, 0));
                let data = &function.insts[inst];
                let is_root = match (data.op, decls.effect(data)) {
                    (Op::Load, _) => {
                        !decls.is_handle(data.ty) && aliases.object(decls, function, data.args[0]).volatile
                    }
                    (Op::Store, _) => match aliases.object(decls, function, data.args[0]) {
                        Object { region: Region::Local(var), volatile: false, .. } => {
                            self.stores.push(var, inst);
                            false
                        }
                        _ => true,
                    },
                    (Op::Raw, Effect::Reads) if decls.template(data).and_then(|raw| decls.opaque(raw)).is_none() => {
                        let image = data.args.first().and_then(|&image| function.defined_by(image, Op::Load));
                        image.is_none_or(|load| {
                            function.pointer_root(load.args[0]).inst().is_some()
                                || aliases.object(decls, function, load.args[0]).volatile
                        })
                    }
                    (_, effect) => effect == Effect::Effectful,
                };
                if is_root {
                    self.mark(inst.into());
                }
            }
            self.note_ending(block);
        }
        for &header in cfg.order() {
            if Loop::new(&self.cx.view(), header).is_some_and(|of| of.counter_bits(&self.cx.view()).is_none()) {
                self.mark_ending(Some(header));
            }
        }
    }

    fn note_ending(&mut self, block: Block) {
        let edges = self.cx.function.blocks[block].terminator.edges();
        if edges.is_empty() {
            self.mark_ending(Some(block));
        }
        for (index, edge) in (0..).zip(edges) {
            if !edge.args.is_empty() {
                self.arrivals.push(edge.block, (block, index));
            }
            let is_forward = self.structure.rank(edge.block) > self.structure.rank(block);
            let owners = [self.structure.merge_of(edge.block), self.structure.continue_of(edge.block)];
            owners.into_iter().flatten().filter(|_| is_forward).for_each(|owner| self.exits.push(owner, block));
        }
        // Any other branch that heads no construct lives with the one around it.
        if edges.len() > 1 && self.cx.function.blocks[block].merge == Merge::None {
            match self.structure.nesting(block).parent {
                Some(parent) => self.exits.push(parent, block),
                None => self.mark_ending(Some(block)),
            }
        }
    }

    fn spread(&mut self) {
        let function = &*self.cx.function;
        while let Some(item) = self.pending.pop() {
            match item {
                Item::Inst(inst) => self.spread_from(inst),
                Item::Ending(block) => {
                    function.blocks[block].terminator.operands().iter().for_each(|&operand| self.mark(operand));
                    self.mark_ending(self.structure.nesting(block).parent);
                    let mut exits = self.exits.start(block);
                    while let Some(exit) = self.exits.next(&mut exits) {
                        self.mark_ending(Some(exit));
                    }
                }
            }
        }
    }

    fn spread_from(&mut self, inst: Inst) {
        let function = &*self.cx.function;
        let (data, (block, index)) = (&function.insts[inst], self.homes[inst].expect("a used value is defined"));
        data.args.iter().for_each(|&arg| self.mark(arg));
        let heads_loop = matches!(function.blocks[block].merge, Merge::Loop { .. });
        self.mark_ending(if heads_loop { Some(block) } else { self.structure.nesting(block).parent });
        match data.op {
            Op::Var => {
                let mut stores = self.stores.start(inst);
                while let Some(store) = self.stores.next(&mut stores) {
                    self.mark(store.into());
                }
            }
            Op::Param => {
                let mut arrivals = self.arrivals.start(block);
                while let Some((from, edge)) = self.arrivals.next(&mut arrivals) {
                    self.mark(function.blocks[from].terminator.edges()[edge as usize].args[index as usize]);
                    self.mark_ending(Some(from));
                }
            }
            _ => {}
        }
    }
}
