//! Appending instructions to a block.

use super::{Block, Decls, Flags, Function, InstData, Loc, Op, Type, Value};

/// Appends to the end of one block. Composite operations come out in the IR's normal form, and those that only
/// undo one another add no instruction. Operands must be well typed.
pub struct Builder<'a> {
    pub decls: &'a mut Decls,
    pub function: &'a mut Function,
    pub block: Block,
    /// The position given to new instructions.
    pub loc: Loc,
    /// The flags given to new instructions, other than the `extract`s that an `insert` needs.
    pub flags: Flags,
}

impl<'a> Builder<'a> {
    pub fn new(decls: &'a mut Decls, function: &'a mut Function, block: Block) -> Builder<'a> {
        Builder { decls, function, block, loc: Loc::NONE, flags: Flags::default() }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.decls, value)
    }

    /// Appends exactly this instruction, with the builder's position and flags.
    pub fn push(&mut self, data: InstData) -> Value {
        self.function.append(self.block, InstData { loc: self.loc, flags: self.flags, ..data }).into()
    }

    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.push(InstData::new(op, ty, args.iter().copied()))
    }

    /// The type of part `index` of a composite value.
    fn part_type(&self, composite: Value, index: u32) -> Type {
        self.decls.part_type(self.type_of(composite), index.into()).expect("the operand is a composite")
    }

    /// Part `index` of `composite`, if some value already holds it; otherwise the simplest composite that has it.
    pub fn find_part(&mut self, mut composite: Value, index: u32) -> Result<Value, Value> {
        /// Longer chains of inserts are not searched, so that filling and reading an array stays linear.
        const CHAIN: usize = 64;
        for _ in 0..CHAIN {
            let Some(inst) = composite.inst() else { break };
            let data = &self.function.insts[inst];
            match data.op {
                Op::Construct => return Ok(data.args[index as usize]),
                Op::Splat => return Ok(data.args[0]),
                Op::Insert if data.imm == index => return Ok(data.args[1]),
                Op::Insert => composite = data.args[0],
                _ => break,
            }
        }
        composite.global().and_then(|global| self.decls.constant_part(global, index)).map(Value::from).ok_or(composite)
    }

    pub fn extract(&mut self, composite: Value, index: u32) -> Value {
        let ty = self.part_type(composite, index);
        self.find_part(composite, index)
            .unwrap_or_else(|from| self.push(InstData::new(Op::Extract, ty, [from]).with_imm(index)))
    }

    /// `composite` with part `index` replaced.
    pub fn insert(&mut self, composite: Value, index: u32, part: Value) -> Value {
        let ty = self.type_of(composite);
        let Some(shape) = self.decls.shape(ty).filter(|shape| shape.is_vector()) else {
            return self.push(InstData::new(Op::Insert, ty, [composite, part]).with_imm(index));
        };
        let flags = std::mem::take(&mut self.flags);
        let lane = |lane| if lane == index { part } else { self.extract(composite, lane) };
        let lanes: super::Args = (0..u32::from(shape.rows)).map(lane).collect();
        self.flags = flags;
        self.construct(ty, &lanes)
    }

    /// The part of `composite` that `path` leads to.
    pub fn extract_path(&mut self, composite: Value, path: &[u32]) -> Value {
        path.iter().fold(composite, |composite, &index| self.extract(composite, index))
    }

    /// `composite` with the part that `path` leads to replaced.
    pub fn insert_path(&mut self, composite: Value, path: &[u32], part: Value) -> Value {
        let flags = std::mem::take(&mut self.flags);
        let mut levels = super::Args::new();
        let mut level = composite;
        for (depth, &index) in path.iter().enumerate() {
            levels.push(level);
            if depth + 1 < path.len() {
                level = self.extract(level, index);
            }
        }
        self.flags = flags;
        levels.iter().zip(path).rev().fold(part, |part, (&level, &index)| self.insert(level, index, part))
    }

    /// A composite from exactly its parts.
    pub fn construct(&mut self, ty: Type, parts: &[Value]) -> Value {
        let is_vector = self.decls.shape(ty).is_some_and(|shape| shape.is_vector());
        if is_vector && parts.iter().all(|&part| part == parts[0]) {
            return self.op(Op::Splat, ty, &parts[..1]);
        }
        self.op(Op::Construct, ty, parts)
    }
}
