//! Restores the instructions that the IR spells with `extract`, `construct` and `splat`: shuffles, inserts, vectors
//! times scalars, carries, and extracts of several indices. They come out as `raw` instructions, for the fewest words.

use super::uses::{self, Uses};
use crate::ir::{Args, Cfg, Decls, Function, Inst, InstData, Op, Operand, Raw, Shape, Type, Value, spv};
use cranelift_entity::EntitySet;
use smallvec::SmallVec;

/// From this version on, `OpSelect` chooses between vectors by a scalar.
const SCALAR_CONDITIONS: u32 = 0x0001_0400;
/// A constant matrix in an array in a struct is already deep.
const MAX_PATH: usize = 8;

/// The vector and lane that a scalar is extracted from.
type Source = Option<(Value, u32)>;

struct Restorer<'a> {
    decls: &'a mut Decls,
    function: &'a mut Function,
    /// The values that something other than a vector's `construct` uses.
    needed: EntitySet<Inst>,
    /// The block being rewritten.
    insts: Vec<Inst>,
}

pub fn restore(decls: &mut Decls, function: &mut Function, cfg: &Cfg, version: u32) {
    let mut restorer = Restorer { needed: needed(decls, function, cfg), decls, function, insts: Vec::new() };
    for &block in cfg.order() {
        let insts = std::mem::take(&mut restorer.function.blocks[block].insts);
        restorer.insts.reserve(insts.len());
        for inst in insts {
            restorer.rewrite(inst, version);
            restorer.insts.push(inst);
        }
        restorer.function.blocks[block].insts = std::mem::take(&mut restorer.insts);
    }
    let uses = sweep(function, cfg);
    if join_extracts(decls, function, cfg, &uses) {
        sweep(function, cfg);
    }
}

fn builds_vector(decls: &Decls, data: &InstData) -> bool {
    data.op == Op::Construct && decls.shape(data.ty).is_some_and(Shape::is_vector)
}

fn needed(decls: &Decls, function: &Function, cfg: &Cfg) -> EntitySet<Inst> {
    let mut needed = EntitySet::with_capacity(function.insts.len());
    for &block in cfg.order() {
        let data = &function.blocks[block];
        let users = data.insts.iter().map(|&inst| &function.insts[inst]).filter(|data| !builds_vector(decls, data));
        needed.extend(
            users.flat_map(|data| data.args.iter().copied()).chain(data.terminator.values()).filter_map(Value::inst),
        );
    }
    needed
}

/// Drops the moves that nothing uses, and counts the uses of the rest.
fn sweep(function: &mut Function, cfg: &Cfg) -> Uses {
    uses::sweep(function, cfg, |_, data| matches!(data.op, Op::Extract | Op::Splat | Op::Construct))
}

/// Gives an extract the indices of those that feed it alone.
fn join_extracts(decls: &mut Decls, function: &mut Function, cfg: &Cfg, uses: &Uses) -> bool {
    let mut absorbed = EntitySet::new();
    for &inst in cfg.order().iter().rev().flat_map(|&block| function.blocks[block].insts.iter().rev()) {
        let data = &function.insts[inst];
        if data.op != Op::Extract || absorbed.contains(inst) {
            continue;
        }
        let (mut path, mut from) = (SmallVec::<[u32; MAX_PATH]>::from_slice(&[data.imm]), data.args[0]);
        while let Some(inner) = from
            .inst()
            .filter(|&inner| uses[inner] == 1 && function.insts[inner].op == Op::Extract && path.len() < MAX_PATH)
        {
            absorbed.insert(inner);
            path.insert(0, function.insts[inner].imm);
            from = function.insts[inner].args[0];
        }
        if path.len() > 1 {
            function.insts[inst] = raw(decls, spv::Op::CompositeExtract, data, &[from], &path);
        }
    }
    !absorbed.is_empty()
}

/// A SPIR-V instruction with the type, flags and position of `like`.
fn raw(decls: &mut Decls, opcode: spv::Op, like: &InstData, args: &[Value], literals: &[u32]) -> InstData {
    let operands = args.iter().map(|_| Operand::Arg).chain(literals.iter().map(|&word| Operand::Literal(word)));
    let imm = decls.intern_template(Raw::new(opcode, operands)).as_u32();
    InstData { op: Op::Raw, args: Args::from_slice(args), imm, ..*like }
}

impl Restorer<'_> {
    fn rewrite(&mut self, inst: Inst, version: u32) {
        let data = &self.function.insts[inst];
        if matches!(data.op, Op::UAddCarry | Op::USubBorrow) {
            return self.carry(inst);
        }
        if !matches!(data.op, Op::FMul | Op::Select | Op::Construct)
            || !self.decls.shape(data.ty).is_some_and(Shape::is_vector)
        {
            return;
        }
        let data = data.clone();
        let rewritten = match data.op {
            Op::FMul => [(0, 1), (1, 0)].into_iter().find_map(|(vector, scalar)| {
                let scalar = self.unsplat(data.args[scalar])?;
                Some(raw(self.decls, spv::Op::VectorTimesScalar, &data, &[data.args[vector], scalar], &[]))
            }),
            Op::Select => self
                .unsplat(data.args[0])
                .filter(|_| version >= SCALAR_CONDITIONS)
                .map(|condition| InstData { args: Args::from_slice(&[condition, data.args[1], data.args[2]]), ..data }),
            _ => Some(self.vector(data)),
        };
        if let Some(rewritten) = rewritten {
            self.function.insts[inst] = rewritten;
        }
    }

    /// A carry or a borrow is the second of two results.
    fn carry(&mut self, inst: Inst) {
        let data = self.function.insts[inst].clone();
        let opcode = if data.op == Op::UAddCarry { spv::Op::IAddCarry } else { spv::Op::ISubBorrow };
        let ty = self.decls.intern_type(crate::ir::TypeKind::Struct { members: vec![data.ty; 2] });
        let pair =
            raw(self.decls, opcode, &InstData { ty, flags: Default::default(), ..data.clone() }, &data.args, &[]);
        let pair = self.function.insts.push(pair);
        self.insts.push(pair);
        self.function.insts[inst] =
            InstData { op: Op::Extract, args: Args::from_slice(&[pair.into()]), imm: 1, ..data };
    }

    /// The scalar in every lane of `vector`.
    fn unsplat(&mut self, vector: Value) -> Option<Value> {
        match vector.global() {
            Some(global) => {
                self.decls.datum(vector)?.uniform().and_then(|_| self.decls.constant_part(global, 0)).map(Value::from)
            }
            None => self.function.defined_by(vector, Op::Splat).map(|splat| splat.args[0]),
        }
    }

    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.decls, value)
    }

    fn rows(&self, vector: Value) -> u32 {
        self.decls.shape(self.type_of(vector)).filter(|shape| shape.is_vector()).map_or(0, |shape| shape.rows.into())
    }

    fn source(&self, lane: Value) -> Source {
        self.function
            .defined_by(lane, Op::Extract)
            .map(|data| (data.args[0], data.imm))
            .filter(|&(from, _)| self.rows(from) != 0)
    }

    /// How many extracts would go if these lanes were read from their vectors directly.
    fn spared(&self, lanes: &[Value]) -> usize {
        lanes
            .iter()
            .filter(|&&lane| self.source(lane).is_some() && lane.inst().is_some_and(|inst| !self.needed.contains(inst)))
            .count()
    }

    fn vector(&mut self, data: InstData) -> InstData {
        let lanes = &data.args;
        if self.spared(lanes) == 0 {
            return data;
        }
        let sources: SmallVec<[Source; 4]> = lanes.iter().map(|&lane| self.source(lane)).collect();
        if let Some(shuffle) = self.shuffle(&data, &sources).or_else(|| self.insert(&data, &sources)) {
            return shuffle;
        }
        let (mut parts, mut start) = (Args::new(), 0);
        for run in sources.chunk_by(|a, b| a.zip(*b).is_some_and(|(a, b)| a.0 == b.0)) {
            let lanes = &lanes[start..start + run.len()];
            start += run.len();
            match run[0] {
                Some((from, _)) if (0..self.rows(from)).map(|lane| Some((from, lane))).eq(run.iter().copied()) => {
                    parts.push(from)
                }
                Some(_) if self.spared(lanes) > 1 => parts.push(self.swizzle(&data, run)),
                _ => parts.extend_from_slice(lanes),
            }
        }
        raw(self.decls, spv::Op::CompositeConstruct, &data, &parts, &[])
    }

    /// A shuffle, if every lane comes from one of two vectors.
    fn shuffle(&mut self, like: &InstData, sources: &[Source]) -> Option<InstData> {
        let (first, _) = sources[0]?;
        let second = sources.iter().flatten().map(|&(from, _)| from).find(|&from| from != first).unwrap_or(first);
        let index = |source: &Source| match (*source)? {
            (from, lane) if from == first => Some(lane),
            (from, lane) => (from == second).then(|| self.rows(first) + lane),
        };
        let indices: SmallVec<[u32; 4]> = sources.iter().map(index).collect::<Option<_>>()?;
        Some(raw(self.decls, spv::Op::VectorShuffle, like, &[first, second], &indices))
    }

    /// An insert, if all lanes but one stay where they are in one vector.
    fn insert(&mut self, data: &InstData, sources: &[Source]) -> Option<InstData> {
        let bases = sources.iter().flatten().map(|&(from, _)| from).filter(|&from| self.type_of(from) == data.ty);
        let (base, lane) = bases.into_iter().find_map(|base| {
            let mut others = (0..).zip(sources).filter(|&(lane, &source)| source != Some((base, lane)));
            others.next().filter(|_| others.next().is_none()).map(|(lane, _)| (base, lane))
        })?;
        Some(raw(self.decls, spv::Op::CompositeInsert, data, &[data.args[lane as usize], base], &[lane]))
    }

    /// A new shuffle for a run of lanes from one vector.
    fn swizzle(&mut self, whole: &InstData, run: &[Source]) -> Value {
        let element = self.decls.part_type(whole.ty, 0).expect("it is a vector");
        let ty = self.decls.intern_type(crate::ir::TypeKind::Vector { element, count: run.len() as u8 });
        let shuffle = self.shuffle(&InstData { ty, ..whole.clone() }, run).expect("the lanes have one source");
        let inst = self.function.insts.push(shuffle);
        self.insts.push(inst);
        inst.into()
    }
}
