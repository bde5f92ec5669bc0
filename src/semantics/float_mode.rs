//! The float modes.

/// How far float results may move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FloatMode {
    /// A result that is finite and accurate stays so. Only its last few bits may move.
    #[default]
    Default,
    /// Results keep their bits: only rewrites that are exact in IEEE 754 are made.
    Strict,
    /// Results may move as far as Vulkan lets a driver move them.
    Fast,
}
