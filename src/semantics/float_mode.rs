//! The float modes.

/// How far float results may move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FloatMode {
    /// Take the freedoms that the module gives a driver, and no more.
    #[default]
    Default,
    /// Take none: only rewrites that are exact in IEEE 754.
    Strict,
}
