//! The nodes of the e-graph.

use crate::ir::{Flags, Freedoms, Op, Shape};
use crate::rules::RuleId;
use egg::Id;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head {
    /// A value from the skeleton. `imm` is its index among the leaves.
    Leaf,
    /// `imm` is its index among the constants.
    Constant,
    /// `imm` is the op's [index](Op::has_index), or the pin of a pinned op.
    Op(Op),
}

/// A node's precision and fast-math flags. Nodes with different modes are different nodes. The default is the mode of
/// moves and integer ops, which are always exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Whether it computes on floats. If not, only `relaxed` can be set.
    pub float: bool,
    pub relaxed: bool,
    precise: bool,
    /// Whether `own` comes from a decoration.
    decorated: bool,
    /// The freedoms that the module gives the instruction.
    own: Freedoms,
    /// Those that remain under `--float` and the restrictions from its users.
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
        // Identities of real numbers can turn an infinity into a NaN or the reverse.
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

    /// Whether the two have the same decorations, and differ at most in the restrictions from their users.
    pub fn is_written_like(self, other: Mode) -> bool {
        Mode { granted: other.granted, ..self } == other
    }

    /// The stricter of two float modes in every respect.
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

    /// The mode in 20 bits.
    fn bits(self) -> u64 {
        let marks = [self.float, self.relaxed, self.precise, self.decorated];
        let freedoms = u64::from(self.own.bits()) << 8 | u64::from(self.granted.bits());
        marks.into_iter().fold(freedoms, |bits, mark| bits << 1 | u64::from(mark))
    }
}

/// Equality ignores `rule`, `round` and the order of a commutative op's operands.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub head: Head,
    pub shape: Shape,
    /// How the op is computed.
    pub mode: Mode,
    /// The mode of its class: the freedoms that were allowed in deriving any of the members. Moves and integer ops have
    /// one too. It is part of the node's identity, so congruence can never merge classes with different modes.
    pub class_mode: Mode,
    pub imm: u32,
    arity: u8,
    commutes: bool,
    /// The head, the shape and both modes, packed.
    tag: u64,
    args: [Id; 4],
    /// The rule that made it. `None` for the function's own instructions.
    pub rule: Option<RuleId>,
    /// The iteration in which it is new.
    pub round: u8,
}

impl Node {
    /// A leaf or a constant.
    pub fn atom(head: Head, shape: Shape, imm: u32) -> Node {
        Node::new(head, shape, (Mode::default(), Mode::default()), imm, &[])
    }

    pub fn new(head: Head, shape: Shape, (mode, class_mode): (Mode, Mode), imm: u32, operands: &[Id]) -> Node {
        let mut args = [Id::from(0); 4];
        args[..operands.len()].copy_from_slice(operands);
        let commutes = matches!(head, Head::Op(op) if op.is_commutative());
        let number = match head {
            Head::Leaf => 0,
            Head::Constant => 1,
            Head::Op(op) => 2 + op as u64,
        };
        let tag = number << 48 | u64::from(shape_code(shape)) << 40 | mode.bits() << 20 | class_mode.bits();
        Node {
            head,
            shape,
            mode,
            class_mode,
            imm,
            arity: operands.len() as u8,
            commutes,
            tag,
            args,
            rule: None,
            round: 0,
        }
    }

    pub fn op(&self) -> Option<Op> {
        if let Head::Op(op) = self.head { Some(op) } else { None }
    }

    pub fn args(&self) -> &[Id] {
        &self.args[..self.arity.into()]
    }

    /// For an op that can trap, the number of the place where the source ran it. 0 if it is safe anywhere.
    pub fn pin(&self) -> u32 {
        if self.op().is_some_and(|op| !op.has_index()) { self.imm } else { 0 }
    }

    /// The node's identity. Sorting by it puts leaves first, then constants, then each op's nodes together.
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
        // egg's hasher does not spread high bits to low ones, so the words are mixed first.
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
    /// egg indexes classes by this for its own matcher. We do not use that, so the index is kept trivial.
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
