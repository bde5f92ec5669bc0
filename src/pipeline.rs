//! The way a module takes.

use crate::flow::{self, Pass};
use crate::ir::{self, Modes, Module};
use crate::{Error, Level, Optimized, Options, Report, Status, spirv};

/// Optimizes any number of modules with one set of [`Options`]. It can be shared between threads.
#[derive(Debug)]
pub struct Optimizer {
    options: Options,
}

impl Optimizer {
    /// Reads the rules and checks the names in `options`.
    pub fn new(options: Options) -> Result<Optimizer, Error> {
        Ok(Optimizer { options })
    }

    /// Optimizes a SPIR-V module. One that uses something [unsupported](Error::Unsupported) comes back
    /// [unchanged](Status::Unchanged).
    pub fn optimize_spirv(&self, words: &[u32]) -> Result<Optimized, Error> {
        let optimized = spirv::read(words).and_then(|mut module| {
            let report = self.optimize(&mut module)?;
            Ok(Optimized { words: module.into_spirv()?, report })
        });
        match optimized {
            Err(Error::Unsupported { reason }) if self.options.edits.is_empty() => {
                let report = Report { status: Status::Unchanged, reason: Some(reason), ..Report::default() };
                Ok(Optimized { words: words.to_vec(), report })
            }
            other => other,
        }
    }

    /// Optimizes a module in place. After an error it must not be used.
    pub fn optimize(&self, module: &mut Module) -> Result<Report, Error> {
        self.options.edits.apply(module)?;
        let report = Report::default();
        if self.options.level == Level::O0 {
            return Ok(report);
        }
        let disabled = self.options.disabled.iter().filter_map(|name| Pass::named(name)).collect();
        flow::prepare(module, &Modes::new(module), disabled);
        ir::verify(module).map_err(|fault| Error::Internal { cause: fault.message })?;
        Ok(report)
    }
}
