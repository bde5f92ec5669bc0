//! SPIR-V binaries in and out.
//!
//! rspirv supplies the enumerations and the grammar. Its loader is not used: it refuses capabilities and
//! decorations that it does not know, and panics on some damaged files.

mod binary;
mod capabilities;
mod grammar;
mod opaque;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use binary::words_of;
pub use capabilities::trim as trim_capabilities;
pub use read::read;
#[cfg(feature = "wgsl")]
pub(super) use write::uses;
pub use write::write;

/// Instructions of `NonSemantic.Shader.DebugInfo`.
mod debug_info {
    pub const NONE: u32 = 0;
    pub const SCOPE: u32 = 23;
    pub const NO_SCOPE: u32 = 24;
    pub const DECLARE: u32 = 28;
    pub const VALUE: u32 = 29;
    pub const FUNCTION_DEFINITION: u32 = 101;
    pub const LINE: u32 = 103;
    pub const NO_LINE: u32 = 104;
}

/// The memory operand `Aligned`.
const ALIGNED: u32 = 2;
