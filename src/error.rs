//! What can go wrong.

/// Why a module, a rule file or an option could not be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is not well-formed SPIR-V, or is past one of the limits.
    #[error("word {word}: {cause}")]
    #[non_exhaustive]
    Spirv {
        /// Where the fault is, in 32-bit words from the start.
        word: usize,
        /// What is wrong there.
        cause: String,
    },
    /// The input may be valid, but uses something that eggshade cannot carry along safely.
    #[error("{reason}")]
    #[non_exhaustive]
    Unsupported {
        /// What that is.
        reason: String,
    },
    /// An option names something that does not exist.
    #[error("{cause}")]
    #[non_exhaustive]
    Option {
        /// Which option, and what it could have been.
        cause: String,
    },
    /// eggshade caught a fault of its own, and withheld the result.
    #[error("internal error, please report it: {cause}")]
    #[non_exhaustive]
    Internal {
        /// The check that failed.
        cause: String,
    },
}
