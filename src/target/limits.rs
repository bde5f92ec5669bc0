//! The sections of a target file that govern flattening and constant promotion. By default a GPU has neither.

use super::data::{Class, Cycles};
use super::op_named;
use crate::ir::Op;
use serde::Deserialize;

/// An op or a class of intrinsics, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Named {
    Op(Op),
    Class(Class),
}

impl TryFrom<String> for Named {
    type Error = String;

    fn try_from(name: String) -> Result<Named, String> {
        let class = Class::ALL.iter().find(|class| class.name() == name).map(|&class| Named::Class(class));
        let named = op_named(&name).map(Named::Op).or(class);
        named.ok_or_else(|| format!("`{name}` is neither an op on single lanes nor a class of intrinsics"))
    }
}

/// How branches can be avoided.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Predication {
    /// The most instructions that an arm may have to be flattened.
    pub limit: u8,
    /// The same, when all invocations take the same arm. Left out, it is `limit`.
    pub uniform_limit: Option<u8>,
    /// Single instructions can be predicated. Otherwise both arms run, and selects choose their results.
    pub guards: bool,
    /// What cannot be predicated even so.
    pub unguarded: Vec<Named>,
    /// A discard can be predicated.
    pub discard: bool,
    /// So can the end of the shader.
    pub finish: bool,
    /// Instructions have a join flag.
    pub join: bool,
}

/// Where constants go that no instruction can hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Promotion {
    /// The words of the constant file, which promoted immediates share with uniforms.
    pub file_words: u16,
    /// The same for a compute shader. Left out, it is `file_words`.
    pub compute_file_words: Option<u16>,
    /// The size of a register whose every element can be read as a broadcast.
    pub register_bytes: u8,
    /// Values take the first free slot, and those of one block free theirs after it.
    pub reuse_slots: bool,
    /// A 16-bit float takes a whole word of such a register.
    pub padded_halves: bool,
    /// Both immediates of a `select` are promoted, for a register allocator to choose between.
    pub both_sides: bool,
    /// The 32-bit float ops that issue alongside another instruction unless they hold an immediate.
    pub co_issue: Vec<Named>,
    /// How many such ops must want a value for it to be promoted.
    pub co_issue_uses: u8,
    /// What an immediate costs each of them. It is an estimate.
    pub co_issue_cycles: Cycles,
}
