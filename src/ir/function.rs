//! Functions, blocks and instructions.

use super::{Block, DebugValue, Decls, Flags, Func, Inst, Loc, Notes, Op, Type, Value, ValueKind};
use crate::support::hash::HashMap;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

pub type Args = SmallVec<[Value; 4]>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct InstData {
    pub op: Op,
    /// The void type if there is no result.
    pub ty: Type,
    pub args: Args,
    /// An index, alignment, function or template, as the op says; otherwise 0.
    pub imm: u32,
    pub flags: Flags,
    pub loc: Loc,
}

/// `SmallVec`'s own `clone` goes element by element, which shows in a profile.
impl Clone for InstData {
    fn clone(&self) -> Self {
        InstData { args: Args::from_slice(&self.args), ..*self }
    }
}

impl InstData {
    pub fn new(op: Op, ty: Type, args: impl IntoIterator<Item = Value>) -> InstData {
        InstData { op, ty, args: args.into_iter().collect(), imm: 0, flags: Flags::default(), loc: Loc::NONE }
    }

    pub fn with_imm(self, imm: u32) -> InstData {
        InstData { imm, ..self }
    }

    pub fn callee(&self) -> Option<Func> {
        (self.op == Op::Call).then(|| Func::from_u32(self.imm))
    }
}

/// A way to a block, with a value for each of its parameters.
///
/// Edges from one block to one target carry the same values, since SPIR-V cannot tell them apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub block: Block,
    pub args: Args,
}

impl From<Block> for Edge {
    fn from(block: Block) -> Self {
        Edge { block, args: Args::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// `edges` are taken when the condition is true and false.
    Branch {
        condition: Value,
        edges: [Edge; 2],
    },
    /// `edges[0]` is the default, and `edges[i + 1]` is taken when the selector's bits are `cases[i]`.
    Switch {
        selector: Value,
        cases: Vec<u64>,
        edges: Vec<Edge>,
    },
    Return(Option<Value>),
    /// Ends the invocation, as `OpKill` does. `args` are all of the instruction's operands.
    Exit {
        opcode: super::spv::Op,
        args: Args,
    },
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Switch { edges, .. } => edges,
            _ => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch { edges, .. } => edges,
            Terminator::Switch { edges, .. } => edges,
            _ => &mut [],
        }
    }

    /// The values that it uses itself, leaving out those that its edges pass on.
    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::Branch { condition: value, .. }
            | Terminator::Switch { selector: value, .. }
            | Terminator::Return(Some(value)) => std::slice::from_ref(value),
            Terminator::Exit { args, .. } => args,
            _ => &[],
        }
    }

    /// Its operands, then its edges' arguments.
    pub fn values(&self) -> impl Iterator<Item = Value> + '_ {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    /// Replaces each of [`Self::values`].
    pub fn map_values(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Terminator::Branch { condition: value, .. }
            | Terminator::Switch { selector: value, .. }
            | Terminator::Return(Some(value)) => *value = map(*value),
            Terminator::Exit { args, .. } => args.iter_mut().for_each(|value| *value = map(*value)),
            _ => {}
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(|value| *value = map(*value));
    }
}

/// The construct that a block heads, with SPIR-V's meaning and rules.
///
/// A merge block or continue target that no path reaches is written as a stub, whatever it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Merge {
    #[default]
    None,
    /// `control` is the selection-control mask.
    Selection { merge: Block, control: u32 },
    /// `control` is the loop-control mask, then its literals.
    Loop { merge: Block, continuing: Block, control: SmallVec<[u32; 2]> },
}

impl Merge {
    /// Where the construct ends.
    pub fn block(&self) -> Option<Block> {
        match *self {
            Merge::None => None,
            Merge::Selection { merge, .. } | Merge::Loop { merge, .. } => Some(merge),
        }
    }

    pub fn map_blocks(&mut self, map: impl Fn(Block) -> Block) {
        match self {
            Merge::None => {}
            Merge::Selection { merge, .. } => *merge = map(*merge),
            Merge::Loop { merge, continuing, .. } => (*merge, *continuing) = (map(*merge), map(*continuing)),
        }
    }

    /// The continue target of a loop.
    pub fn continuing(&self) -> Option<Block> {
        match *self {
            Merge::Loop { continuing, .. } => Some(continuing),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockData {
    pub params: Vec<Inst>,
    pub insts: Vec<Inst>,
    pub merge: Merge,
    pub terminator: Terminator,
    /// The terminator's source position.
    pub loc: Loc,
    /// In order.
    pub debug_values: Vec<DebugValue>,
}

impl Default for BlockData {
    fn default() -> Self {
        BlockData {
            params: Vec::new(),
            insts: Vec::new(),
            merge: Merge::None,
            terminator: Terminator::Unreachable,
            debug_values: Vec::new(),
            loc: Loc::NONE,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub notes: Notes,
    /// The function-control mask.
    pub control: u32,
    pub result: Type,
    /// Its parameters are the function's, and nothing branches to it.
    pub entry: Block,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub insts: PrimaryMap<Inst, InstData>,
    /// For parameters of the function and for local variables. Any other value can have only a name, for `explain`.
    pub inst_notes: HashMap<Inst, Notes>,
}

impl Function {
    /// A function with an empty entry block.
    pub fn new(result: Type) -> Function {
        let mut blocks = PrimaryMap::new();
        let entry = blocks.push(BlockData::default());
        Function {
            notes: Notes::default(),
            control: 0,
            result,
            entry,
            blocks,
            insts: PrimaryMap::new(),
            inst_notes: HashMap::default(),
        }
    }

    pub fn params(&self) -> &[Inst] {
        &self.blocks[self.entry].params
    }

    /// Whether it is only declared here, and defined in another module.
    pub fn is_import(&self) -> bool {
        let entry = &self.blocks[self.entry];
        self.notes.has(super::spv::Decoration::LinkageAttributes)
            && entry.insts.is_empty()
            && entry.terminator == Terminator::Unreachable
    }

    /// The name under which it is exported or imported.
    pub fn linkage_name(&self) -> Option<&str> {
        match self.notes.find(None, super::spv::Decoration::LinkageAttributes)?.operands.first()? {
            super::Operand::Text(name) => Some(name),
            _ => None,
        }
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// The caller gives every edge to `block` one more argument.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Inst {
        let param = self.insts.push(InstData::new(Op::Param, ty, []));
        self.blocks[block].params.push(param);
        param
    }

    pub fn append(&mut self, block: Block, data: InstData) -> Inst {
        let inst = self.insts.push(data);
        self.blocks[block].insts.push(inst);
        inst
    }

    pub fn type_of(&self, decls: &Decls, value: Value) -> Type {
        match value.kind() {
            ValueKind::Inst(inst) => self.insts[inst].ty,
            ValueKind::Global(global) => decls.global_type(global),
        }
    }

    /// The edge from `from` to `to`, which must exist.
    pub fn edge_between(&self, from: Block, to: Block) -> &Edge {
        self.blocks[from].terminator.edges().iter().find(|edge| edge.block == to).expect("the blocks are joined")
    }

    /// The instruction that defines `value`, if its op is `op`.
    pub fn defined_by(&self, value: Value, op: Op) -> Option<&InstData> {
        value.inst().map(|inst| &self.insts[inst]).filter(|data| data.op == op)
    }

    /// The variable, parameter or other pointer that `pointer` was reached from through `access` and `copy`.
    pub fn pointer_root(&self, mut pointer: Value) -> Value {
        while let Some(data) = self.defined_by(pointer, Op::Access).or_else(|| self.defined_by(pointer, Op::Copy)) {
            pointer = data.args[0];
        }
        pointer
    }

    /// Applies `substitution` to every use in `blocks`, and drops the instructions that it replaces from them.
    /// Block parameters stay, as their edges still pass arguments.
    pub fn substitute(&mut self, blocks: &[Block], substitution: &mut Substitution) {
        for &block in blocks {
            let data = &mut self.blocks[block];
            data.insts.retain(|&inst| !substitution.replaces(inst));
            for &inst in &data.insts {
                self.insts[inst].args.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            }
            data.terminator.map_values(|value| substitution.resolve(value));
        }
        self.substitute_debug_values(blocks, substitution);
    }
}

/// Values that stand for others. Replacements may be chained, but not in a circle.
#[derive(Clone, Debug, Default)]
pub struct Substitution(SecondaryMap<Inst, Option<Value>>);

impl Substitution {
    pub fn set(&mut self, inst: Inst, by: Value) {
        self.0[inst] = Some(by);
    }

    pub fn replaces(&self, inst: Inst) -> bool {
        self.0[inst].is_some()
    }

    /// The end of the chain that starts at `value`.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        if value.inst().is_some_and(|inst| self.replaces(inst)) { self.follow(value) } else { value }
    }

    fn follow(&mut self, value: Value) -> Value {
        let mut end = value;
        while let Some(next) = end.inst().and_then(|inst| self.0[inst]) {
            end = next;
        }
        let mut at = value;
        while at != end {
            let Some(inst) = at.inst() else { break };
            at = self.0[inst].replace(end).unwrap_or(end);
        }
        end
    }
}
