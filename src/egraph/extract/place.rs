//! Writes the chosen terms back into the function.
//!
//! A value is computed where the original computed it, and a new one just before its first use, since drivers are
//! sensitive to register pressure. What does not change in a small loop moves in front of it, while the loop has
//! registers to spare. The graph knows no signs, so
//! integer types are inferred again here, with casts where a type must be exact.

use crate::analysis::pressure::{self, Pressure};
use crate::analysis::structure;
use crate::analysis::uniformity::UNIFORM;
use crate::egraph::extract::{Extraction, Path};
use crate::egraph::import::{Point, Skeleton};
use crate::egraph::node::{Head, Node};
use crate::egraph::view::View;
use crate::ir::{Args, Block, Cfg, Decls, Function, Inst, InstData, Kind, Loc, Loops, Op, Type, Value};
use crate::support::hash::HashMap;
use crate::target::Costs;
use cranelift_entity::{EntitySet, SecondaryMap};
use egg::Id;

/// How long a chain of values may be that the original did not compute.
const MAX_DEPTH: usize = 200;

/// A value, and the block that computes it.
type Placed = (Value, Block);

pub struct Placer<'a> {
    decls: &'a mut Decls,
    source: &'a Function,
    cfg: &'a Cfg,
    loops: &'a Loops,
    view: &'a View<'a>,
    skeleton: &'a Skeleton,
    extraction: &'a Extraction,
    function: Function,
    /// By class: where it was last computed.
    values: Vec<Option<Placed>>,
    /// By class: the type that the original last gave it.
    types: Vec<Option<Type>>,
    /// By class: how an instruction that absorbs it reads it.
    absorbed: Vec<Path>,
    /// The last cast of each integer to the other sign.
    casts: HashMap<Value, Placed>,
    /// The instructions that stand for nodes.
    written: EntitySet<Inst>,
    loop_sizes: SecondaryMap<Block, usize>,
    /// Nothing is hoisted out of a larger loop.
    max_loop_size: usize,
    /// That of the source, with the values that have been hoisted. It is computed when the first one is.
    pressure: Option<Pressure>,
    max_registers: u32,
    here: Point,
    loc: Loc,
    /// The class being computed in place of an instruction, whose handle it may take.
    replacing: Option<(Id, Inst)>,
}

/// The function with the chosen terms. `None` if one of them cannot be computed where it is needed.
pub fn place(
    decls: &mut Decls,
    (source, cfg, loops): (&Function, &Cfg, &Loops),
    view: &View,
    skeleton: &Skeleton,
    extraction: &Extraction,
    costs: &Costs,
) -> Option<Function> {
    let mut placer = Placer {
        decls,
        source,
        cfg,
        loops,
        view,
        skeleton,
        extraction,
        function: source.clone(),
        values: vec![None; view.len()],
        types: vec![None; view.len()],
        absorbed: vec![Path::default(); view.len()],
        casts: HashMap::default(),
        written: EntitySet::with_capacity(source.insts.len()),
        loop_sizes: loop_sizes(source, cfg, loops),
        max_loop_size: costs.thresholds.hoist_loop_size.into(),
        pressure: None,
        max_registers: costs.thresholds.registers.into(),
        here: Point { position: 0, block: source.entry },
        loc: Loc::NONE,
        replacing: None,
    };
    placer.prepare();
    cfg.order().iter().try_for_each(|&block| placer.block(block))?;
    placer.sweep();
    Some(placer.function)
}

/// By header: the instructions in each loop and in those inside it, moves aside.
fn loop_sizes(function: &Function, cfg: &Cfg, loops: &Loops) -> SecondaryMap<Block, usize> {
    let mut sizes = SecondaryMap::<Block, usize>::new();
    for &block in cfg.order().iter().rev() {
        let Some(header) = loops.header(block) else { continue };
        sizes[header] +=
            function.blocks[block].insts.iter().filter(|&&inst| !function.insts[inst].op.is_move()).count();
        if let Some(outer) = cfg.idom(block).and_then(|before| loops.header(before)).filter(|_| block == header) {
            sizes[outer] += sizes[header];
        }
    }
    sizes
}

impl Placer<'_> {
    fn class(&self, inst: Inst) -> Option<Id> {
        self.skeleton.classes[inst].map(|id| self.view.find(id))
    }

    fn prepare(&mut self) {
        for &inst in self.cfg.order().iter().flat_map(|&block| &self.source.blocks[block].insts) {
            if let Some(id) = self.class(inst) {
                self.types[usize::from(id)] = Some(self.source.insts[inst].ty);
            }
        }
        for (id, choice) in self.view.ids.iter().filter_map(|&id| Some((id, self.extraction.choice(id)?))) {
            for (&arg, path) in self.view[id].nodes[choice.member as usize].args().iter().zip(choice.paths) {
                self.absorbed[usize::from(arg)] = self.absorbed[usize::from(arg)].max(path);
            }
        }
    }

    fn block(&mut self, block: Block) -> Option<()> {
        let data = &self.source.blocks[block];
        self.here = Point { position: self.here.position + 1, block };
        self.function.blocks[block].insts.clear();
        for &inst in &data.insts {
            self.loc = self.source.insts[inst].loc;
            if let Some(id) = self.class(inst) {
                // Nothing is lost if this fails: whatever needs the value asks again.
                self.replacing = Some((id, inst));
                let path =
                    if self.extraction.choice(id).is_some() { Path::default() } else { self.absorbed[usize::from(id)] };
                if !self.view[id].data.is_atom {
                    self.value(id, path, None, 0);
                }
                self.replacing = None;
            } else {
                for index in 0..self.source.insts[inst].args.len() {
                    let is_index = self.source.insts[inst].op == Op::Access;
                    self.function.insts[inst].args[index] =
                        self.operand(self.source.insts[inst].args[index], is_index)?;
                }
                self.function.blocks[block].insts.push(inst);
            }
            self.here.position += 1;
        }
        self.loc = data.loc;
        let values: Args = data.terminator.values().map(|value| self.operand(value, false)).collect::<Option<_>>()?;
        let mut values = values.into_iter();
        self.function.blocks[block].terminator.map_values(|old| values.next().unwrap_or(old));
        self.update_debug_values(block);
        Some(())
    }

    /// Makes each debug value name what now stands for its class. Nothing is computed for a debugger.
    fn update_debug_values(&mut self, block: Block) {
        for (index, record) in self.source.blocks[block].debug_values.iter().enumerate() {
            let Some(id) = record.value.and_then(Value::inst).and_then(|inst| self.class(inst)) else { continue };
            let signed = record.value.map(|old| self.decls.is_signed(self.source.type_of(self.decls, old)));
            let is_atom = self.view[id].data.is_atom;
            let placed =
                if is_atom { self.value(id, Path::default(), signed, 0) } else { self.values[usize::from(id)] };
            if let Some((value, _)) = placed {
                self.function.blocks[block].debug_values[index].value = Some(value);
            }
        }
    }

    /// What the skeleton uses in place of `old`. An index of 32 bits means the same with either sign.
    fn operand(&mut self, old: Value, is_index: bool) -> Option<Value> {
        let Some(id) = old.inst().and_then(|inst| self.class(inst)) else { return Some(old) };
        let signed = self.decls.is_signed(self.source.type_of(self.decls, old));
        let placed = self.value(id, Path::default(), Some(signed), 0)?;
        Some(if is_index && self.view[id].data.shape.scalar.bits == 32 {
            placed.0
        } else {
            self.cast(placed, signed).0
        })
    }

    fn is_available(&self, point: Point) -> bool {
        point.position <= self.here.position && self.cfg.dominates(point.block, self.here.block)
    }

    /// The value of a class here, read through `path` unless it is at hand. `signed` is the sign that its user wants.
    fn value(&mut self, id: Id, path: Path, signed: Option<bool>, depth: usize) -> Option<Placed> {
        if let Some(placed) =
            self.values[usize::from(id)].filter(|&(_, block)| self.cfg.dominates(block, self.here.block))
        {
            return Some(placed);
        }
        let nodes = self.view[id].nodes;
        let (node, paths) = match path {
            _ if self.view[id].data.is_atom => (&nodes[0], Default::default()),
            [0, _] => self.extraction.choice(id).map(|choice| (&nodes[choice.member as usize], choice.paths))?,
            [step, next] => (&nodes[usize::from(step) - 1], [[next, 0], [0, 0], [0, 0], [0, 0]]),
        };
        match node.head {
            Head::Leaf => {
                let (value, point) = self.skeleton.leaves[node.imm as usize];
                self.is_available(point).then_some((value, point.block))
            }
            Head::Constant => {
                let ty = self.decls.numeric_type(node.shape, signed.unwrap_or(false));
                let lanes = &self.view.egraph.analysis.constants[node.imm as usize].lanes;
                Some((self.decls.constant(ty, lanes).into(), self.source.entry))
            }
            Head::Op(_) if depth == MAX_DEPTH => None,
            Head::Op(op) => {
                let signed = self.types[usize::from(id)].map(|ty| self.decls.is_signed(ty)).or(signed);
                let placed = self.compute(id, op, node, paths, signed, depth + 1)?;
                self.values[usize::from(id)] = Some(placed);
                Some(placed)
            }
        }
    }

    fn compute(
        &mut self,
        id: Id,
        op: Op,
        node: &Node,
        paths: [Path; 4],
        signed: Option<bool>,
        depth: usize,
    ) -> Option<Placed> {
        let pin = node.pin().checked_sub(1).map(|pin| self.skeleton.pins[pin as usize]);
        pin.is_none_or(|pin| self.is_available(pin)).then_some(())?;
        let mut signed = if matches!(op, Op::UDiv | Op::UMod | Op::ZExt | Op::FToU) { Some(false) } else { signed };
        let mut args = smallvec::SmallVec::<[Placed; 4]>::new();
        for (&arg, path) in node.args().iter().zip(paths) {
            let placed = self.value(arg, path, signed, depth)?;
            if signed.is_none() && self.view[arg].data.shape.scalar.kind == Kind::Int && placed.0.inst().is_some() {
                signed = Some(self.is_signed(placed.0));
            }
            args.push(placed);
        }
        let signed = if op == Op::Extract { self.is_signed(args[0].0) } else { signed.unwrap_or(false) };
        if node.shape.scalar.kind == Kind::Int && matches!(op, Op::Select | Op::Splat | Op::Construct | Op::Insert) {
            for arg in &mut args[usize::from(op == Op::Select)..] {
                *arg = self.cast(*arg, signed);
            }
        }
        let ty = match self.types[usize::from(id)] {
            Some(ty) if node.shape.scalar.kind != Kind::Int || self.decls.is_signed(ty) == signed => ty,
            _ => self.decls.numeric_type(node.shape, signed),
        };
        let imm = if op.has_index() { node.imm } else { 0 };
        let mut data = InstData {
            op,
            ty,
            args: args.iter().map(|arg| arg.0).collect(),
            imm,
            flags: node.mode.flags(),
            loc: self.loc,
        };
        let needs = args.iter().map(|arg| arg.1).chain(pin.map(|pin| pin.block));
        let is_free = op.is_move() || self.view[id].data.variation <= UNIFORM;
        let registers = if is_free { 0 } else { pressure::registers(self.decls, ty) };
        let block = self.hoist(needs.max_by_key(|&block| self.cfg.position(block))?, registers);
        if op == Op::Insert && node.shape.is_vector() {
            data = self.insert_as_construct(data, block);
        }
        let handle = self.replacing.take_if(|&mut (replaced, _)| replaced == id).map(|(_, inst)| inst);
        Some(self.write(data, block, handle))
    }

    /// A function has no `insert` into a vector.
    fn insert_as_construct(&mut self, insert: InstData, block: Block) -> InstData {
        let (whole, part) = (insert.args[0], insert.args[1]);
        let (ty, count) = (self.function.type_of(self.decls, part), self.decls.part_count(insert.ty).unwrap_or(0));
        let extract = |lane| InstData { loc: insert.loc, ..InstData::new(Op::Extract, ty, [whole]).with_imm(lane) };
        let lane = |lane| if lane == insert.imm { part } else { self.write(extract(lane), block, None).0 };
        InstData { op: Op::Construct, args: (0..count as u32).map(lane).collect(), imm: 0, ..insert }
    }

    /// The block for a value that can be computed from block `earliest` on, and takes so many `registers`.
    fn hoist(&mut self, earliest: Block, registers: u32) -> Block {
        let mut block = self.here.block;
        while let Some(header) =
            self.loops.header(block).filter(|&header| self.loop_sizes[header] <= self.max_loop_size)
            && let Some(before) = self.cfg.idom(header)
            && self.cfg.dominates(earliest, before)
            && (registers == 0 || self.reserve(header, registers))
        {
            block = before;
        }
        block
    }

    /// Sets registers aside for the whole of a loop, if it has them to spare.
    fn reserve(&mut self, header: Block, registers: u32) -> bool {
        let Placer { source, cfg, loops, .. } = *self;
        let pressure = self.pressure.get_or_insert_with(|| Pressure::new(self.decls, source, cfg, loops));
        let last = structure::latch(cfg, header).unwrap_or(header);
        pressure.reserve(&cfg.order()[cfg.position(header)..=cfg.position(last)], registers, self.max_registers)
    }

    fn write(&mut self, data: InstData, block: Block, handle: Option<Inst>) -> Placed {
        let inst = match handle {
            Some(inst) => {
                self.function.insts[inst] = data;
                inst
            }
            None => self.function.insts.push(data),
        };
        self.function.blocks[block].insts.push(inst);
        self.written.insert(inst);
        (inst.into(), block)
    }

    fn is_signed(&self, value: Value) -> bool {
        self.decls.is_signed(self.function.type_of(self.decls, value))
    }

    fn cast(&mut self, (value, block): Placed, signed: bool) -> Placed {
        let shape = self.decls.shape(self.function.type_of(self.decls, value));
        let Some(shape) = shape.filter(|shape| shape.scalar.kind == Kind::Int && self.is_signed(value) != signed)
        else {
            return (value, block);
        };
        let ty = self.decls.numeric_type(shape, signed);
        if let Some(datum) = self.decls.datum(value) {
            return (self.decls.constant(ty, &datum.lanes).into(), block);
        }
        if let Some(&cast) = self.casts.get(&value).filter(|&&(_, block)| self.cfg.dominates(block, self.here.block)) {
            return cast;
        }
        let block = self.hoist(block, 0);
        let cast = self.write(InstData { loc: self.loc, ..InstData::new(Op::Bitcast, ty, [value]) }, block, None);
        self.casts.insert(value, cast);
        cast
    }

    /// Drops what was computed at its old place but is no longer used from there.
    fn sweep(&mut self) {
        let Function { blocks, insts, .. } = &mut self.function;
        let mut used = SecondaryMap::<Inst, bool>::with_capacity(insts.len());
        for &block in self.cfg.order().iter().rev() {
            let data = &mut blocks[block];
            data.terminator.values().filter_map(Value::inst).for_each(|inst| used[inst] = true);
            for &inst in data.insts.iter().rev() {
                used[inst] |= !self.written.contains(inst);
                if used[inst] {
                    insts[inst].args.iter().filter_map(|arg| arg.inst()).for_each(|arg| used[arg] = true);
                }
            }
            data.insts.retain(|&inst| used[inst]);
        }
    }
}
