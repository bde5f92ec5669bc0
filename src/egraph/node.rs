//! The e-graph's language.

use crate::ir::{Flags, Freedoms, Op, Shape};
use crate::rules::RuleId;
use egg::Id;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head {
    /// A value from the skeleton: `imm` is its number.
    Leaf,
    /// `imm` is the number of its bits.
    Constant,
    /// `imm` is the index of an `extract`, or the pin of a pinned op.
    Op(Op),
}

/// How exactly a node is computed. It is part of the node's identity, so code in different modes shares nothing
/// by accident. The default is the mode of moves and of integer ops, which are always exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Whether it computes on floats. Nothing but `relaxed` is set otherwise.
    pub float: bool,
    pub relaxed: bool,
    precise: bool,
    /// Whether `own` comes from a decoration.
    decorated: bool,
    /// What the module grants the instruction.
    own: Freedoms,
    /// What is left of that under `--float` and the restrictions of its users.
    pub granted: Freedoms,
}

impl Mode {
    /// For float ops that a rule makes out of integer ones.
    pub const STRICT: Mode = Mode {
        float: true,
        relaxed: false,
        precise: false,
        decorated: false,
        own: Freedoms::empty(),
        granted: Freedoms::empty(),
    };

    pub fn exact(relaxed: bool) -> Mode {
        Mode { relaxed, ..Mode::default() }
    }

    pub fn of_floats(flags: Flags, default: Freedoms, denied: Freedoms) -> Mode {
        // An identity of the reals can turn an infinity into a NaN or the reverse, so code that keeps them gets none.
        let own = flags.freedoms(default);
        let keeps_special_values = !own.contains(Freedoms::NNAN | Freedoms::NINF);
        let denied = if keeps_special_values { denied | Freedoms::REASSOC | Freedoms::APPROX } else { denied };
        Mode {
            float: true,
            relaxed: flags.relaxed,
            precise: flags.precise,
            decorated: flags.fast_math.is_some(),
            own: flags.fast_math.unwrap_or(default),
            granted: own - denied,
        }
    }

    pub fn flags(self) -> Flags {
        let fast_math = self.decorated.then_some(self.own);
        Flags { precise: self.precise, relaxed: self.relaxed, non_uniform: false, fast_math }
    }

    /// Whether the two differ at most in what their users deny them. A copy of an operand made for one user would
    /// then have that user's mode.
    pub fn is_written_like(self, other: Mode) -> bool {
        Mode { granted: other.granted, ..self } == other
    }

    /// What two float modes have in common.
    pub fn shared(self, other: Mode) -> Mode {
        Mode {
            float: true,
            relaxed: self.relaxed && other.relaxed,
            precise: self.precise || other.precise,
            decorated: self.decorated || other.decorated,
            own: self.own & other.own,
            granted: self.granted & other.granted,
        }
    }

    fn bits(self) -> u64 {
        let marks = [self.float, self.relaxed, self.precise, self.decorated];
        let freedoms = u64::from(self.own.bits()) << 8 | u64::from(self.granted.bits());
        marks.into_iter().fold(freedoms, |bits, mark| bits << 1 | u64::from(mark))
    }
}

/// Nodes that differ only in the order of a commutative op's operands are equal, as are nodes of different origin.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub head: Head,
    pub shape: Shape,
    pub mode: Mode,
    pub imm: u32,
    arity: u8,
    commutes: bool,
    /// The head, the shape and the mode, packed.
    tag: u64,
    args: [Id; 4],
    /// The rule that made it. `None` for the function's own instructions.
    pub rule: Option<RuleId>,
    /// The iteration that first sees it.
    pub round: u8,
}

impl Node {
    pub fn new(head: Head, shape: Shape, mode: Mode, imm: u32, operands: &[Id]) -> Node {
        let mut args = [Id::from(0); 4];
        args[..operands.len()].copy_from_slice(operands);
        let commutes = matches!(head, Head::Op(op) if op.is_commutative());
        let number = match head {
            Head::Leaf => 0,
            Head::Constant => 1,
            Head::Op(op) => 2 + op as u64,
        };
        let tag = number << 32 | u64::from(shape_code(shape)) << 24 | mode.bits();
        Node { head, shape, mode, imm, arity: operands.len() as u8, commutes, tag, args, rule: None, round: 0 }
    }

    pub fn op(&self) -> Option<Op> {
        if let Head::Op(op) = self.head { Some(op) } else { None }
    }

    pub fn args(&self) -> &[Id] {
        &self.args[..self.arity.into()]
    }

    /// The number of the place where it is known to be safe to run, or 0 if it is safe anywhere.
    pub fn pin(&self) -> u32 {
        if self.op().is_some_and(|op| op != Op::Extract) { self.imm } else { 0 }
    }

    /// Its identity. Sorting by it groups nodes by op.
    #[inline]
    fn key(&self) -> (u64, u64, u64, u32) {
        let word = |at: usize| usize::from(self.args[at]) as u64;
        let (a, b) = if self.commutes && word(0) > word(1) { (word(1), word(0)) } else { (word(0), word(1)) };
        (self.tag, a << 32 | b, word(2) << 32 | word(3), self.imm)
    }
}

/// A different byte for each shape.
pub fn shape_code(Shape { scalar, rows, columns }: Shape) -> u8 {
    (u8::from(scalar.is_float()) << 3 | scalar.bits.trailing_zeros() as u8) << 4 | (rows - 1) << 2 | (columns - 1)
}

impl PartialEq for Node {
    fn eq(&self, other: &Node) -> bool {
        self.tag == other.tag && self.key() == other.key()
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // egg's hasher carries little from high bits to low ones, so the words are mixed first.
        let (tag, first, last, imm) = self.key();
        let mix = |hash: u64, word: u64| {
            let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        };
        state.write_u64([tag, first, last ^ u64::from(imm) << 16].into_iter().fold(0, mix));
    }
}

impl Ord for Node {
    fn cmp(&self, other: &Node) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Node {
    fn partial_cmp(&self, other: &Node) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl egg::Language for Node {
    /// egg's index of classes by op serves only its own matcher, so this keeps it as cheap as can be.
    type Discriminant = ();

    fn discriminant(&self) {}

    fn matches(&self, _: &Node) -> bool {
        true
    }

    fn children(&self) -> &[Id] {
        self.args()
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args[..self.arity.into()]
    }
}
