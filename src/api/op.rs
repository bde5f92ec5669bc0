//! What views and listings have in common: ops, effects, SPIR-V instructions and constructs.

use crate::ir::{self, Decls, Merge, Operand, Raw};
use cranelift_entity::SecondaryMap;
use std::fmt;

macro_rules! public_ops {
    ($($op:ident $name:literal)*) => {
        /// What an instruction of a [view](crate::view) or a [listing](crate::listing) does.
        ///
        /// The manual's page on the text IR gives the meaning of each, under its [name](Op::name). Those from
        /// [`Op::Declared`] on belong to some GPU, and appear only in listings.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Op {
            /// An operation made by [`Builder::opaque`](crate::build::Builder::opaque).
            Opaque,
            $(#[doc = concat!("`", $name, "`.")] $op,)*
        }

        impl Op {
            /// Its name in the text IR, in rules and for [`Builder::op`](crate::build::Builder::op).
            pub fn name(self) -> &'static str {
                match self {
                    Op::Opaque => "opaque",
                    $(Op::$op => $name,)*
                }
            }

            pub(super) fn of(op: ir::Op) -> Op {
                match op {
                    $(ir::Op::$op => Op::$op,)*
                }
            }
        }
    };
}

ir::with_ops!(public_ops);

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What an instruction does besides computing its results, and so what the optimizer may do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Effect {
    /// Equal operands give equal results, in any invocation, and it is safe to run anywhere. It may be merged with a
    /// duplicate, removed if unused, and run on any path.
    Pure,
    /// Like `Pure`, but it is never run on a path that did not run it, as for a division.
    Pinned,
    /// It also depends on its neighbours in a quad. It may be replaced by a duplicate that dominates it, and removed
    /// if unused, but it stays in its control flow.
    Derivative,
    /// It also depends on memory, and writes none. It may be removed if unused, and does not move past a write.
    Reads,
    /// It also depends on which invocations run it, as a subgroup operation does. It may only be removed if unused.
    Convergent,
    /// It stays where it is. It may read and write global memory, and the local variables that it is given.
    Effectful,
}

impl Effect {
    pub(super) fn of(effect: ir::Effect) -> Effect {
        match effect {
            ir::Effect::Pure => Effect::Pure,
            ir::Effect::Pinned => Effect::Pinned,
            ir::Effect::Derivative => Effect::Derivative,
            ir::Effect::Reads => Effect::Reads,
            ir::Effect::Convergent => Effect::Convergent,
            ir::Effect::Effectful => Effect::Effectful,
        }
    }

    pub(super) fn inner(self) -> ir::Effect {
        match self {
            Effect::Pure => ir::Effect::Pure,
            Effect::Pinned => ir::Effect::Pinned,
            Effect::Derivative => ir::Effect::Derivative,
            Effect::Reads => ir::Effect::Reads,
            Effect::Convergent => ir::Effect::Convergent,
            Effect::Effectful => ir::Effect::Effectful,
        }
    }
}

/// A SPIR-V instruction that eggshade carries without modelling it, less its values and types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Spirv {
    /// Its opcode.
    pub opcode: u32,
    /// The name of its opcode without the `Op`, or its name in `GLSL.std.450`.
    pub name: String,
    /// The instruction set of an `ExtInst`.
    pub set: Option<String>,
    /// Its operands that are numbers, such as the mask of image operands. An `ExtInst` starts with its number.
    pub literals: Vec<u32>,
}

impl Spirv {
    pub(super) fn of(decls: &Decls, raw: &Raw) -> Spirv {
        let literal = |operand: &Operand| if let Operand::Literal(word) = *operand { Some(word) } else { None };
        Spirv {
            opcode: raw.number(),
            name: decls.raw_name(raw),
            set: raw.extended().and_then(|(set, _)| decls.import_name(set)).map(str::to_owned),
            literals: raw.operands.iter().filter_map(literal).collect(),
        }
    }
}

/// A piece of structured control flow, with SPIR-V's rules. Blocks go by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Construct {
    /// A branch or a switch. An arm ends at `merge`, or breaks, continues or returns.
    #[non_exhaustive]
    Selection {
        /// Where the arms meet again.
        merge: usize,
    },
    /// A loop, whose variables are its header's parameters.
    #[non_exhaustive]
    Loop {
        /// Where a break leads.
        merge: usize,
        /// Where a continue leads. Only a path through it returns to the header. It may be the header itself.
        continuing: usize,
    },
}

impl Construct {
    pub(super) fn of(merge: &Merge, numbers: &SecondaryMap<ir::Block, usize>) -> Option<Construct> {
        match *merge {
            Merge::None => None,
            Merge::Selection { merge, .. } => Some(Construct::Selection { merge: numbers[merge] }),
            Merge::Loop { merge, continuing, .. } => {
                Some(Construct::Loop { merge: numbers[merge], continuing: numbers[continuing] })
            }
        }
    }
}
