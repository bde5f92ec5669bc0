//! The form in which a function is run: a flat list of steps on numbered cells.

use super::layout::{MatrixLayout, Space};
use crate::ir::{Effect, Freedoms, Op, Raw, Scalar, Shape, Type, spv};
use smallvec::SmallVec;

/// The first cell of a value: among those that all invocations share, or among each one's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot(pub u32);

impl Slot {
    pub const OWN: u32 = 1 << 31;

    pub fn plus(self, cells: u32) -> Slot {
        Slot(self.0 + cells)
    }

    /// Its index, for an invocation whose own cells start at `base`.
    pub fn index(self, base: usize) -> usize {
        if self.0 & Self::OWN == 0 { self.0 as usize } else { base + (self.0 & !Self::OWN) as usize }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Typed {
    pub slot: Slot,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub to: Slot,
    pub from: Slot,
    pub count: u32,
}

#[derive(Debug)]
pub struct Edge {
    /// The target's number among all blocks, which is also its goal.
    pub block: u32,
    /// Done all at once.
    pub moves: Box<[Move]>,
    /// The iteration count of the loop that the target heads, and whether this is the back edge.
    pub counter: Option<(Slot, bool)>,
}

/// Where a step is in its function, for telling which invocations meet there.
#[derive(Debug)]
pub struct Position {
    /// The loops around it from the outermost: each one's header and iteration count.
    pub loops: Box<[(u32, Slot)]>,
    pub block: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Stride {
    Fixed(u64),
    /// That of a runtime array.
    Open(u64),
    Column(Shape),
    Lane(Scalar),
    Descriptor,
    /// That of a runtime array of descriptors.
    OpenDescriptor,
}

#[derive(Clone, Copy, Debug)]
pub enum Index {
    Member { offset: u64, matrix: MatrixLayout },
    Element { index: Slot, count: u64, stride: Stride },
}

#[derive(Debug)]
pub struct Lanewise {
    pub op: Op,
    pub from: Scalar,
    pub result: Shape,
    /// Each operand, and 1 if it has lanes or 0 if it stands for all.
    pub args: SmallVec<[(Slot, u32); 4]>,
    pub out: Slot,
    pub freedoms: Freedoms,
    /// The first of two goals: one for each way that the op can go.
    pub goal: u32,
}

#[derive(Debug)]
pub struct Whole {
    pub op: Op,
    pub result: Shape,
    pub args: SmallVec<[(Slot, Shape); 3]>,
    pub out: Slot,
    pub freedoms: Freedoms,
}

#[derive(Debug)]
pub struct RawStep {
    pub raw: Raw,
    pub glsl: Option<spv::GlslStd450Op>,
    pub effect: Effect,
    /// The same for the same instruction in another module. The opcode is in the low 16 bits.
    pub fingerprint: u64,
    pub args: Vec<Typed>,
    pub out: Typed,
    pub freedoms: Freedoms,
    /// Set if it needs other invocations.
    pub position: Option<Position>,
}

#[derive(Debug)]
pub enum Step {
    Lanewise(Lanewise),
    Whole(Whole),
    Move(Move),
    /// `stride` is 1 if each cell has its own condition, or else 0.
    Select {
        condition: Slot,
        stride: u32,
        choices: [Slot; 2],
        /// If it chooses floats: their type, and its freedoms, by which the sign of a zero may be free.
        floats: Option<(Scalar, Freedoms)>,
        out: Slot,
        count: u32,
    },
    /// Makes a variable undefined.
    Clear {
        slot: Slot,
        count: u32,
    },
    Access {
        base: Slot,
        space: Space,
        path: Box<[Index]>,
        out: Slot,
    },
    Load {
        pointer: Slot,
        space: Space,
        out: Typed,
    },
    Store {
        pointer: Slot,
        space: Space,
        value: Typed,
    },
    Raw(Box<RawStep>),
    Call {
        edge: Edge,
        out: Slot,
        position: Position,
    },
    Jump(Edge),
    /// `cases` is sorted, and gives an index into `edges`. The first edge is the default.
    Switch {
        selector: Slot,
        cases: Box<[(u64, u32)]>,
        edges: Box<[Edge]>,
    },
    Return {
        value: Slot,
        count: u32,
    },
    Exit(Box<RawStep>),
    Unreachable,
}
