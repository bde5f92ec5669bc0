//! Finding out whether two shaders agree.

mod random;

pub use random::RandomModules;
