//! The sections of a target file that guide the optimizer's choices. `generic.toml` gives every field its default.

use super::data::Cycles;
use serde::Deserialize;

/// The price of one simple scalar instruction.
pub const UNIT: u32 = 64;

/// A price. A file gives it in simple scalar instructions, and it is held in parts of a [`UNIT`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Cycles")]
pub struct Price(pub u32);

impl From<Cycles> for Price {
    fn from(Cycles(instructions): Cycles) -> Price {
        Price((instructions * f64::from(UNIT)) as u32)
    }
}

/// The prices that do not belong to one op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Overheads {
    /// For using a scalar constant that is not small enough to be free. It is paid once for each function.
    pub constant: Price,
    /// For each such constant of a multiply-add after the first, which has to be moved to a register.
    pub moved_constant: Price,
    /// For a load, a store or an intrinsic, with the wait for its result.
    pub access: Price,
    /// How many times its listed price an op costs at 64 bits.
    pub wide: u8,
    /// The same for integer multiplication and division.
    pub wide_multiply: u8,
}

/// How far the passes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Thresholds {
    /// The most that all arms of a branch may cost together, for if-conversion to replace it with selects.
    pub if_convert: Price,
    /// How many times that much where the condition varies between invocations, so that both arms often run anyway.
    pub if_convert_divergent: u8,
    /// The most where the shader asks for flattening.
    pub if_convert_on_request: Price,
    /// The most work that speculation may add to one block.
    pub speculate: Price,
    /// The least saving for which code is sunk out of the arms of a branch.
    pub sink_gain: Price,
    /// The least saving for which `--hoist-uniforms` adds a block.
    pub uniform_block: Price,
    /// How many instructions of the IR unrolling one loop may add to SPIR-V output.
    pub unroll_growth: u16,
    /// The same where the shader asks for unrolling.
    pub unroll_growth_on_request: u16,
    /// Invariant values are hoisted only out of loops of at most this many instructions of the IR, since each holds a
    /// register throughout the loop.
    pub hoist_loop_size: u16,
    /// No pass lengthens the life of a value where the live ones would then need more 32-bit registers than this.
    pub registers: u16,
}
