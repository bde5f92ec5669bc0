//! Hash-consed terms on scalars. A term's value may be undefined, and the NaNs of a float type are all one value.

use super::Region;
use crate::ir::{Op, Scalar};
use crate::semantics::interp::Address;
use crate::support::hash::HashMap;
use smallvec::SmallVec;

/// A term. Its operands have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(u32);

impl Node {
    pub const FALSE: Node = Node(0);
    pub const TRUE: Node = Node(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Constant(u64),
    Undefined,
    /// A lanewise op or a bitcast. An `and` or an `or` is defined if one operand decides it.
    Op(Op),
    IsUndefined,
    Input(Address),
    Specialization(Address),
    /// What an event returns or leaves behind.
    Result {
        event: u32,
        part: u64,
    },
    /// A value at the start of a trip of a loop.
    Carried {
        side: u8,
        of_loop: u32,
        cell: u32,
        is_defined: bool,
    },
    /// `descriptor, offset`: what memory held at the start, or after the event with this number plus one.
    Memory {
        region: Region,
        epoch: u32,
    },
    /// `index`: an image, sampler or other resource.
    Handle(u16),
    /// `image, sampler`.
    SampledImage,
    /// An unknown function of a handle and more. It is undefined if they are.
    Texel {
        key: u64,
        channel: Option<u8>,
    },
    /// Any other unknown function of its operands.
    Function(u64),
    /// It depends on the operands' values in other invocations too, so only the same terms give the same result.
    Across(u64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Entry {
    head: Head,
    scalar: Scalar,
    args: SmallVec<[Node; 3]>,
}

#[derive(Clone, Copy)]
struct Facts {
    may_be_undefined: bool,
    is_uniform: bool,
}

pub struct Graph {
    entries: Vec<(Entry, Facts)>,
    index: HashMap<Entry, Node>,
    /// Whether float arithmetic is brought to a normal form. Otherwise a float that was only moved keeps its bits.
    pub(super) normalizes_floats: bool,
}

impl Graph {
    pub fn for_execution() -> Graph {
        let mut graph = Graph { entries: Vec::new(), index: HashMap::default(), normalizes_floats: false };
        graph.constant(Scalar::BOOL, 0);
        graph.constant(Scalar::BOOL, 1);
        graph
    }

    pub fn for_comparison() -> Graph {
        Graph { normalizes_floats: true, ..Graph::for_execution() }
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node> + ExactSizeIterator + use<> {
        (0..self.entries.len() as u32).map(Node)
    }

    pub fn head(&self, node: Node) -> Head {
        self.entries[node.index()].0.head
    }

    pub fn scalar(&self, node: Node) -> Scalar {
        self.entries[node.index()].0.scalar
    }

    pub fn args(&self, node: Node) -> &[Node] {
        &self.entries[node.index()].0.args
    }

    pub fn may_be_undefined(&self, node: Node) -> bool {
        self.entries[node.index()].1.may_be_undefined
    }

    /// Whether all invocations have the same value.
    pub fn is_uniform(&self, node: Node) -> bool {
        self.entries[node.index()].1.is_uniform
    }

    pub fn bits(&self, node: Node) -> Option<u64> {
        if let Head::Constant(bits) = self.head(node) { Some(bits) } else { None }
    }

    /// The operands, if `node` applies `op`.
    pub fn under(&self, op: Op, node: Node) -> Option<&[Node]> {
        (self.head(node) == Head::Op(op)).then(|| self.args(node))
    }

    /// The term just as it is given.
    pub fn intern(&mut self, head: Head, scalar: Scalar, args: &[Node]) -> Node {
        let entry = Entry { head, scalar, args: args.into() };
        if let Some(&node) = self.index.get(&entry) {
            return node;
        }
        let inherits = args.iter().any(|&arg| self.may_be_undefined(arg));
        let may_be_undefined = self.can_be_undefined(head, args, inherits);
        let is_uniform = match head {
            Head::Input(_) | Head::Result { .. } | Head::Carried { .. } | Head::Across(_) | Head::Undefined => false,
            _ => args.iter().all(|&arg| self.is_uniform(arg)),
        };
        let node = Node(self.entries.len() as u32);
        self.entries.push((entry.clone(), Facts { may_be_undefined, is_uniform }));
        self.index.insert(entry, node);
        node
    }

    /// `inherits` says whether an operand may be undefined.
    pub fn can_be_undefined(&self, head: Head, args: &[Node], inherits: bool) -> bool {
        use Op::*;
        let constants = || Some([self.bits(args[args.len() - 2])?, self.bits(args[args.len() - 1])?]);
        match head {
            Head::Undefined => true,
            Head::Carried { is_defined, .. } => !is_defined,
            Head::Op(_) | Head::Texel { .. } if inherits => true,
            Head::Op(Shl | UShr | SShr) => self.bits(args[1]).is_none_or(|by| by >= self.scalar(args[0]).bits.into()),
            Head::Op(FClamp | NClamp) => constants()
                .is_none_or(|[low, high]| self.scalar(args[0]).decode(low) > self.scalar(args[0]).decode(high)),
            Head::Op(UDiv | UMod) => self.bits(args[1]).is_none_or(|divisor| divisor == 0),
            Head::Op(SDiv | SRem | SMod | UClamp | SClamp | UBfe | SBfe | Bfi | FToU | FToS | FRem | FMod) => true,
            Head::Op(SmoothStep | Sqrt | Rsqrt | Log | Log2 | Pow | Asin | Acos | Atan2 | Acosh | Atanh) => true,
            _ => false,
        }
    }

    pub fn constant(&mut self, scalar: Scalar, bits: u64) -> Node {
        self.intern(Head::Constant(bits & scalar.mask()), scalar, &[])
    }

    pub fn word(&mut self, bits: u64) -> Node {
        self.constant(Scalar::I32, bits)
    }

    pub fn undefined(&mut self, scalar: Scalar) -> Node {
        self.intern(Head::Undefined, scalar, &[])
    }

    /// Marks the terms that `roots` are made of.
    pub fn mark(&self, roots: impl IntoIterator<Item = Node>, marks: &mut [bool]) {
        let mut open: Vec<Node> = roots.into_iter().collect();
        while let Some(node) = open.pop() {
            if !std::mem::replace(&mut marks[node.index()], true) {
                open.extend(self.args(node));
            }
        }
    }
}
