//! The forms in which the evaluator of a hoisted block is handed to an application.

mod c;
mod shader;

pub use c::c_header;
pub use shader::shader;
