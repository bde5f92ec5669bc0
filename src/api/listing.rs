//! The methods of [`Listing`] that read or print its text.

use crate::backend::Listing;
use crate::formats::listing;
use crate::support::error::Error;
use crate::support::text::without_bom;
use crate::target::Target;
use std::fmt;

impl Listing {
    /// Reads a listing for a built-in target.
    pub fn from_text(text: &str) -> Result<Listing, Error> {
        listing::read(without_bom(text), None)
    }

    /// Reads a listing for `target`, which must have the name that the listing states.
    pub fn from_text_for(text: &str, target: &Target) -> Result<Listing, Error> {
        listing::read(without_bom(text), Some(target))
    }

    /// Whether `text` starts as a listing does.
    pub fn is_text(text: &str) -> bool {
        listing::is_listing(without_bom(text))
    }

    /// Checks each instruction against the target's data. The error shows the first that the GPU does not have.
    pub fn check_legality(&self) -> Result<(), Error> {
        self.kernels.iter().try_for_each(|kernel| {
            self.machine().check(kernel).map_err(|illegal| {
                let line = listing::Printer::new(self, kernel).line(illegal.block, illegal.index);
                Error::Unsupported {
                    reason: format!("`{line}` is illegal on {}: {}", self.target.name(), illegal.cause),
                }
            })
        })
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        listing::print(self, f)
    }
}
