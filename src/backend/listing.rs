//! A whole module in linear IR.

use super::{Interface, Kernel, Machine, Stage, Statistics, stages, text};
use crate::Target;
use crate::support::error::Error;
use std::fmt;

/// The linear IR of a module for one GPU. It prints as a `.lir` file.
#[derive(Clone, Debug)]
pub struct Listing {
    /// Never the generic one.
    pub(super) target: Target,
    pub(super) interface: Interface,
    pub(super) kernels: Vec<Kernel>,
}

impl Listing {
    /// Reads a listing for a built-in target.
    pub fn from_text(text: &str) -> Result<Listing, Error> {
        text::read(text, None)
    }

    /// Reads a listing for `target`, which must have the name that the listing states.
    pub fn from_text_for(text: &str, target: &Target) -> Result<Listing, Error> {
        text::read(text, Some(target))
    }

    /// Whether `text` starts as a listing does.
    pub fn is_text(text: &str) -> bool {
        text::is_listing(text)
    }

    /// The GPU that it is for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The figures of all its kernels together.
    pub fn statistics(&self) -> Statistics {
        self.kernels.iter().map(|kernel| self.machine().statistics(kernel)).fold(Statistics::default(), Statistics::and)
    }

    /// Checks each instruction against the target's data. The error shows the first that the GPU does not have.
    pub fn check_legality(&self) -> Result<(), Error> {
        self.kernels.iter().try_for_each(|kernel| {
            self.machine().check(kernel).map_err(|illegal| {
                let line = text::Printer::new(self, kernel).line(illegal.block, illegal.index);
                Error::Unsupported {
                    reason: format!("`{line}` is illegal on {}: {}", self.target.name(), illegal.cause),
                }
            })
        })
    }

    pub(super) fn machine(&self) -> Machine<'_> {
        Machine { target: self.target.description().expect("a listing is for a GPU"), interface: &self.interface }
    }

    /// Runs the stages that follow selection.
    pub(crate) fn run_stages(&mut self, disabled: &[Stage]) {
        let mut kernels = std::mem::take(&mut self.kernels);
        kernels.iter_mut().for_each(|kernel| stages::run(self.machine(), kernel, disabled));
        self.kernels = kernels;
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::print(self, f)
    }
}
