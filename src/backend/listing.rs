//! A whole module in linear IR.

use super::{Interface, Kernel, Machine, Stage, Statistics, stages};
use crate::target::Target;

/// The linear IR of a module for one GPU. It prints as a `.lir` file.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Always a GPU, never `generic`.
    pub(crate) target: Target,
    pub(crate) interface: Interface,
    pub(crate) kernels: Vec<Kernel>,
}

impl Listing {
    /// The GPU that it is for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The figures of all its kernels together.
    pub fn statistics(&self) -> Statistics {
        self.kernels.iter().map(|kernel| self.machine().statistics(kernel)).fold(Statistics::default(), Statistics::and)
    }

    pub(crate) fn machine(&self) -> Machine<'_> {
        Machine { target: self.target.description().expect("a listing is for a GPU"), interface: &self.interface }
    }

    /// Runs the stages that follow selection.
    pub(crate) fn run_stages(&mut self, disabled: &[Stage]) {
        let mut kernels = std::mem::take(&mut self.kernels);
        kernels.iter_mut().for_each(|kernel| stages::run(self.machine(), kernel, disabled));
        self.kernels = kernels;
    }
}
