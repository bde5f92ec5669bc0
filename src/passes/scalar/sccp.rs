//! Sparse conditional constant propagation (Wegman and Zadeck, 1991), extended to copies.
//!
//! Each value is assumed to equal a constant or an earlier value, until a reachable path shows otherwise. Blocks are
//! visited in layout order, and a loop reaches its fixed point before the code after it is visited, so operands are always
//! evaluated before their users. Branches with one reachable edge are then folded. `simplify-cfg` merges the blocks.

use super::composites;
use crate::analysis::structure::{self, Structure};
use crate::ir::{Args, Block, Builder, Edge, GlobalKind, Inst, InstData, Merge, Op, Substitution, Terminator, Value};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Context, edit};
use crate::semantics::eval::fold_inst;
use crate::support::lists::Lists;
use cranelift_entity::SecondaryMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

pub static PASS: Pass = Pass::function("sccp", run).also_after(&[Changes::BLOCKS, Changes::MOVED]).idempotent();

/// How often a value may turn out to be a copy of something else before it is given up. This bounds the work.
const MAX_REVISIONS: u8 = 4;

/// Something to evaluate in the block at `position`: a parameter, an instruction or the terminator, counted in
/// that order. With no `slot` it is the block's first visit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    position: u32,
    slot: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// What the value is known to be. It has none if it varies, or has not been seen.
    same: Option<Value>,
    home: Option<Block>,
    revisions: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Ways {
    #[default]
    Unseen,
    /// Only the edge with this index is taken.
    One(usize),
    All,
}

struct Solver<'a, 'b> {
    cx: &'a mut Context<'b>,
    structure: Rc<Structure>,
    cells: SecondaryMap<Inst, Cell>,
    /// What must be evaluated again if a cell changes.
    readers: Lists<Inst, Task>,
    ways: SecondaryMap<Block, Ways>,
    /// The edges that are taken to each block: their source, and their index there.
    arrivals: Lists<Block, (Block, u32)>,
    pending: BinaryHeap<Reverse<Task>>,
}

fn run(cx: &mut Context) -> bool {
    let mut solver = Solver {
        structure: cx.structure(),
        cells: SecondaryMap::with_capacity(cx.function.insts.len()),
        ways: SecondaryMap::new(),
        readers: Lists::new(),
        arrivals: Lists::new(),
        pending: BinaryHeap::from([Reverse(Task { position: 0, slot: None })]),
        cx,
    };
    solver.cells.resize(solver.cx.function.insts.len());
    solver.solve();
    let folded = solver.fold_branches();
    solver.replace_values() | folded
}

impl Solver<'_, '_> {
    fn solve(&mut self) {
        while let Some(Reverse(task)) = self.pending.pop() {
            while self.pending.peek() == Some(&Reverse(task)) {
                self.pending.pop();
            }
            let block = self.cx.cfg.order()[task.position as usize];
            let data = &self.cx.function.blocks[block];
            let slots = task.slot.map_or(0..=(data.params.len() + data.insts.len()) as u32, |slot| slot..=slot);
            slots.for_each(|slot| self.evaluate(block, Task { slot: Some(slot), ..task }, slot as usize));
        }
    }

    fn evaluate(&mut self, block: Block, task: Task, slot: usize) {
        let data = &self.cx.function.blocks[block];
        let param = data.params.get(slot).copied();
        let Some(inst) = param.or_else(|| data.insts.get(slot - data.params.len()).copied()) else {
            return self.evaluate_terminator(block, task);
        };
        let is_new = self.cells[inst].home.replace(block).is_none();
        if !is_new && self.cells[inst].same.is_none() {
            return;
        }
        let found = match param {
            _ if self.cx.function.insts[inst].flags.non_uniform => None,
            Some(param) => self.evaluate_param(block, param, slot, task),
            None => self.evaluate_inst(inst, task),
        };
        let cell = &mut self.cells[inst];
        if found != cell.same {
            cell.revisions += 1;
            cell.same = found.filter(|_| cell.revisions <= MAX_REVISIONS);
            let mut readers = self.readers.take(inst);
            self.pending.extend(std::iter::from_fn(|| self.readers.next(&mut readers)).map(Reverse));
        }
    }

    /// What `value` is known to be. `task` is run again if that changes.
    fn read(&mut self, value: Value, task: Task) -> Value {
        let Some((inst, same)) = value.inst().and_then(|inst| Some((inst, self.cells[inst].same?))) else {
            return value;
        };
        if self.readers.latest(inst) != Some(task) {
            self.readers.push(inst, task);
        }
        same
    }

    fn evaluate_param(&mut self, block: Block, param: Inst, index: usize, task: Task) -> Option<Value> {
        let (mut defined, mut undefined) = (None, None);
        let mut arrivals = self.arrivals.start(block);
        while let Some((from, edge)) = self.arrivals.next(&mut arrivals) {
            let arg = self.cx.function.blocks[from].terminator.edges()[edge as usize].args[index];
            if arg == param.into() {
                continue;
            }
            let value = self.read(arg, task);
            if self.cx.decls.is_undef(value) {
                undefined = Some(value);
            } else if *defined.get_or_insert(value) != value {
                return None;
            }
        }
        // A value that arrives on every edge dominates the block. One that stands in for `undef` may not.
        let dominates = |home| home != block && self.cx.cfg.dominates(home, block);
        match defined.and_then(Value::inst) {
            Some(inst) if undefined.is_some() && !self.cells[inst].home.is_some_and(dominates) => None,
            _ => defined.or(undefined),
        }
    }

    fn evaluate_inst(&mut self, inst: Inst, task: Task) -> Option<Value> {
        let InstData { op, ref args, imm, ty, .. } = self.cx.function.insts[inst];
        if !op.is_numeric() && op != Op::Copy {
            return None;
        }
        // Most instructions have nothing to do with constants.
        let is_known = |arg: &Value| arg.inst().is_none_or(|arg| self.cells[arg].same.is_some());
        if !matches!(op, Op::Copy | Op::Extract | Op::Select) && !args.iter().any(is_known) {
            return None;
        }
        let mut args = Args::from_slice(args);
        args.iter_mut().for_each(|arg| *arg = self.read(*arg, task));
        let Context { decls, function, modes, .. } = self.cx;
        let found = match op {
            Op::Copy => Some(args[0]),
            Op::Extract if composites::is_left_to_rules(decls, function, args[0]) => None,
            Op::Extract => {
                let entry = function.entry;
                let part = Builder::new(decls, function, entry).find_part(args[0], imm).ok()?;
                return Some(self.read(part, task));
            }
            Op::Construct if decls.shape(ty).is_none() => {
                let is_constant = |&part: &_| {
                    matches!(
                        decls.global_kind(part),
                        GlobalKind::Scalar(_) | GlobalKind::Composite(_) | GlobalKind::Null
                    )
                };
                let parts = args.iter().map(|arg| arg.global().filter(is_constant)).collect::<Option<_>>()?;
                Some(decls.intern_global(ty, GlobalKind::Composite(parts)).into())
            }
            _ if args.iter().all(|arg| arg.global().is_some()) => fold_inst(decls, modes, &function.insts[inst], &args),
            _ => None,
        };
        let selects_aggregate = op == Op::Select && self.cx.decls.shape(ty).is_none();
        let found = if selects_aggregate { self.selected_aggregate(&args) } else { found }?;
        (self.cx.function.type_of(self.cx.decls, found) == ty).then_some(found)
    }

    /// The result of a `select` of structs, arrays or pointers, which rules cannot describe.
    fn selected_aggregate(&self, args: &Args) -> Option<Value> {
        let condition = || self.cx.decls.scalar_bits(args[0]);
        if args[1] == args[2] { Some(args[1]) } else { Some(args[if condition()? != 0 { 1 } else { 2 }]) }
    }

    /// Whether the terminator of `block` can lose edges and leave the control flow structured.
    fn can_fold(&self, block: Block) -> bool {
        let (function, nesting) = (&*self.cx.function, self.structure.nesting(block));
        if structure::is_breakable(function, block) {
            !nesting.continuing
        } else {
            !nesting.frozen && !self.structure.has_breaks(block)
        }
    }

    fn evaluate_terminator(&mut self, block: Block, task: Task) {
        let terminator = &self.cx.function.blocks[block].terminator;
        let count = terminator.edges().len();
        let operand = terminator.operands().first().copied().filter(|_| count > 1 && self.can_fold(block));
        let bits = operand.map(|operand| self.read(operand, task)).and_then(|value| self.cx.decls.scalar_bits(value));
        let found = match (&self.cx.function.blocks[block].terminator, bits) {
            (Terminator::Switch { cases, .. }, Some(bits)) => {
                Ways::One(cases.iter().position(|&case| case == bits).map_or(0, |index| index + 1))
            }
            (_, Some(bits)) => Ways::One(usize::from(bits == 0)),
            (_, None) => Ways::All,
        };
        let old = self.ways[block];
        if old == Ways::All || old == found {
            return;
        }
        let new = if old == Ways::Unseen { found } else { Ways::All };
        self.ways[block] = new;
        let is_new = |&edge: &usize| old != Ways::One(edge) && (new == Ways::All || new == Ways::One(edge));
        (0..count).filter(is_new).for_each(|edge| self.take_edge(block, edge));
    }

    fn take_edge(&mut self, from: Block, edge: usize) {
        let to = self.cx.function.blocks[from].terminator.edges()[edge].block;
        let position = self.cx.cfg.position(to) as u32;
        if self.arrivals.latest(to).is_none() {
            self.pending.push(Reverse(Task { position, slot: None }));
        } else if self.ways[to] != Ways::Unseen {
            let params = 0..self.cx.function.blocks[to].params.len() as u32;
            self.pending.extend(params.map(|slot| Reverse(Task { position, slot: Some(slot) })));
        }
        self.arrivals.push(to, (from, edge as u32));
    }

    fn fold_branches(&mut self) -> bool {
        let Context { function, cfg, .. } = self.cx;
        let mut changed = false;
        for &block in cfg.order() {
            let Ways::One(index) = self.ways[block] else { continue };
            let data = &mut function.blocks[block];
            let taken = data.terminator.edges()[index].clone();
            // A loop keeps its back edge for as long as its continue target is reached.
            let is_lost_back_edge =
                |edge: &Edge| edge.block != taken.block && cfg.position(edge.block) <= cfg.position(block);
            if data.terminator.edges().iter().any(is_lost_back_edge) {
                continue;
            }
            match (&data.merge, &mut data.terminator) {
                (Merge::Loop { .. }, terminator) => *terminator = Terminator::Jump(taken),
                (_, Terminator::Switch { cases, edges, .. }) if self.structure.has_breaks(block) => {
                    (*cases, *edges) = (Vec::new(), vec![taken]);
                }
                _ => edit::dissolve(function, block, taken),
            }
            changed = true;
        }
        if changed {
            self.cx.invalidate_cfg();
        }
        changed
    }

    fn replace_values(&mut self) -> bool {
        let mut substitution = Substitution::default();
        let mut changed = false;
        for (inst, same) in self.cells.iter().filter_map(|(inst, cell)| Some((inst, cell.same?))) {
            substitution.set(inst, same);
            changed = true;
        }
        if changed {
            self.cx.function.substitute(self.cx.cfg.order(), &mut substitution);
            edit::retain_params(self.cx, |param| !substitution.replaces(param));
        }
        changed
    }
}
