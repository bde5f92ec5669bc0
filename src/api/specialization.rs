//! Specialization constants, set and frozen for one call.

use super::scalar::Scalar;
use crate::ir::Module;
use crate::passes::interface::{self, SpecValue};
use crate::support::error::Error;

/// Values for specialization constants, and which of them to freeze. Give it to
/// [`Optimizer::optimize_spirv_with`](crate::Optimizer::optimize_spirv_with) or [`Module::specialize`].
///
/// Constants are named by their `SpecId`. An id that a module lacks is ignored, so one list serves every shader of a
/// pipeline.
///
/// ```
/// use eggshade::Specialization;
///
/// // Constant 0 becomes a plain 64. Constant 1 gets a new default, and a pipeline can still change it.
/// let variant = Specialization::new().set(0, 64).freeze(0).set(1, 0.5);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Specialization(pub(super) interface::Specialization);

impl Specialization {
    /// Changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a constant's default.
    ///
    /// A boolean needs a `bool`. An integer takes any integer that it can hold. A float takes any float, rounded to
    /// its width, unless that overflows. Anything else is an [`Error::Option`] when the module is specialized.
    pub fn set(mut self, id: u32, value: impl Into<Scalar>) -> Self {
        let Scalar { lane, signed, bits } = value.into();
        self.0.defaults.insert(id, SpecValue::Number { scalar: lane, signed, bits });
        self
    }

    /// Turns a constant into a plain one, which can be folded. It has the value that was [set](Self::set), or else the
    /// module's default.
    pub fn freeze(mut self, id: u32) -> Self {
        self.0.frozen.insert(id);
        self
    }

    /// [Freezes](Self::freeze) every constant.
    pub fn freeze_all(mut self) -> Self {
        self.0.freezes_all = true;
        self
    }
}

impl Module {
    /// Sets and freezes specialization constants. After an error the module is as it was.
    pub fn specialize(&mut self, specialization: &Specialization) -> Result<(), Error> {
        let mut module = self.clone();
        specialization.0.apply(&mut module)?;
        *self = module;
        Ok(())
    }
}
