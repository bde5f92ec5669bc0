//! The intermediate representation: typed SSA over a structured control-flow graph.
//!
//! A [`Module`] owns its [`Decls`] (types, constants and global variables) and its [`Function`]s. Entities are
//! 32-bit indices into arenas, and nothing is ever removed from an arena: an instruction is dead when no reachable
//! block lists it, a block when no path leads to it, a function or a declaration when nothing live names it.
//!
//! The forms are fewer than SPIR-V's, so that one rule covers more programs. The writer restores the idioms:
//!
//! - `a > b` is `b < a`, and the logical operations are the bitwise ones on one bit;
//! - a vector is only ever built from scalars (`construct`, `splat`), so shuffles and inserts are `extract`s and a
//!   `construct`, and a vector times a scalar is `fmul` by a `splat`;
//! - `extract` and `insert` take one index;
//! - a variable's initializer is a store;
//! - an image or sampler may be used outside the block that loaded it.

pub mod across;
mod builder;
mod cfg;
mod constraints;
mod debug_values;
mod decls;
mod entities;
mod flags;
mod function;
pub mod grammar;
pub mod literal;
mod loops;
mod modes;
mod module;
mod op;
pub mod opaque;
mod raw;
mod shape;
mod signature;
pub mod source;
pub mod spelling;
mod verify;

pub use builder::Builder;
pub use cfg::{Cfg, Graph, reachable};
pub use constraints::Constraints;
pub use debug_values::{DebugValue, Declarations};
pub use decls::{Declared, Decls, GlobalKind, TypeKind};
pub use entities::{Block, Func, Global, Inst, Loc, Template, Type, Value, ValueKind};
pub use flags::{Flags, Freedoms};
pub use function::{Args, BlockData, Edge, Function, InstData, Merge, Substitution, Terminator};
pub use loops::Loops;
pub use modes::Modes;
pub use module::{EntryPoint, Module};
pub(crate) use op::with_ops;
pub use op::{Effect, Op, Spelling};
pub use raw::{Decoration, Location, Notes, Operand, Raw};
pub use shape::{Datum, Kind, Scalar, Shape};
pub use signature::{Domain, Signature};
pub use verify::{Validator, VerifyError, exists_for, validate, verify, verify_alone};

/// SPIR-V's enumerations, which the IR borrows for whatever it only carries along.
pub use rspirv::spirv as spv;
