//! Computing uniform work once for each draw, instead of once for each invocation.
//!
//! With [`Options::hoist_uniforms`](crate::Options::hoist_uniforms), a shader reads such values from one new uniform
//! block. The application fills that block with the [`Evaluator`] whenever the shader's own uniforms change.
//!
//! ```
//! use eggshade::hoist::Hoisting;
//! use eggshade::{Module, Optimizer, Options};
//!
//! let mut module = Module::from_text(
//!     "type $Push = struct(angle: f32 Offset(0)) Block
//!      var @push: *PushConstant $Push
//!      var @shade: *Output f32 Location(0)
//!      entry Fragment @main(@shade) OriginUpperLeft
//!      fn @main() {
//!          %at = access @push, 0
//!          %angle = load %at
//!          %slope = tan %angle
//!          store @shade, %slope
//!          return
//!      }",
//! )?;
//! let report = Optimizer::new(Options::default().hoist_uniforms(Hoisting::default()))?.optimize(&mut module)?;
//! let evaluator = report.evaluator.expect("a tangent is worth hoisting");
//! assert_eq!((evaluator.set(), evaluator.binding()), (0, 916));
//!
//! let block = evaluator.evaluate(&[&0.5f32.to_le_bytes()])?;
//! assert!((f32::from_le_bytes([block[0], block[1], block[2], block[3]]) - 0.5463).abs() < 1e-4);
//! # Ok::<(), eggshade::Error>(())
//! ```

use crate::formats::evaluator;
use crate::ir::Module;
use crate::passes::uniforms::{self, Hoisted};
use crate::support::error::Error;

pub use crate::passes::uniforms::{Hoisting, Source};

/// Computes the hoisted block of one module from its [sources](Self::sources). It is defined on any bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evaluator(pub(super) Hoisted);

/// One 32-bit value of the block. The bytes between fields are padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// In bytes from the start of the block.
    pub offset: usize,
    /// Whether it is a float rather than an integer.
    pub is_float: bool,
}

impl Evaluator {
    /// The descriptor set in which the shader expects the block.
    pub fn set(&self) -> u32 {
        self.0.binding.0
    }

    /// The block's binding in that set.
    pub fn binding(&self) -> u32 {
        self.0.binding.1
    }

    /// The block's size in bytes, a multiple of 16.
    pub fn size(&self) -> usize {
        4 * self.0.program.words.len()
    }

    /// The values in the block, by offset.
    pub fn fields(&self) -> Vec<Field> {
        let program = &self.0.program;
        let field = |(index, word): (usize, &Option<_>)| {
            Some(Field { offset: 4 * index, is_float: program.scalar((*word)?).is_float() })
        };
        program.words.iter().enumerate().filter_map(field).collect()
    }

    /// What it reads: uniform blocks by set and binding, and then any push constants.
    pub fn sources(&self) -> &[Source] {
        &self.0.program.sources
    }

    /// The bytes of the block, given those of each source, in order and from its start.
    pub fn evaluate(&self, sources: &[&[u8]]) -> Result<Vec<u8>, Error> {
        let wanted = self.sources();
        let short = wanted.iter().zip(sources).position(|(source, bytes)| bytes.len() < source.size);
        let cause = match short {
            _ if sources.len() != wanted.len() => {
                format!("the evaluator has {} sources, and was given {}", wanted.len(), sources.len())
            }
            Some(at) => format!("source {at} needs {} bytes, and has {}", wanted[at].size, sources[at].len()),
            None => return Ok(self.0.program.run(sources)),
        };
        Err(Error::Option { cause })
    }

    /// A compute shader of one invocation, called `main`. It has the sources where the shader has them, and writes
    /// the block as a storage buffer at the block's own set and binding.
    pub fn to_module(&self) -> Module {
        evaluator::shader(&self.0)
    }

    /// A C99 header that defines `NAME_evaluate`, with a pointer for each source and one for the block. Whatever
    /// cannot be in an identifier is replaced in `name`.
    pub fn to_c(&self, name: &str) -> String {
        evaluator::c_header(&self.0, name)
    }
}

impl Module {
    /// This module with the work of its evaluator put back in, so that a [`Checker`](crate::Checker) can compare the
    /// two together with the original. The result is for checking, and need not be valid SPIR-V.
    pub fn with_evaluator(&self, evaluator: &Module) -> Result<Module, Error> {
        uniforms::link(self, evaluator)
    }
}
