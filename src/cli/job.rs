//! The way one file takes, from reading it to writing the result.

use super::files;
use super::forms::{self, Form, Wgsl};
use super::opt::Arguments;
use super::page::Listings;
use super::summary::{Outcome, Written};
use eggshade::{Module, Optimizer, Report, Status};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

pub struct Job {
    /// What the report calls it.
    pub name: String,
    pub input: PathBuf,
    pub output: PathBuf,
    pub form: Form,
}

impl Job {
    pub fn run(self, arguments: &Arguments, optimizer: &Optimizer) -> Outcome {
        // A panic is a bug of ours, and is reported as one; the other files of a folder still get done.
        let attempt = catch_unwind(AssertUnwindSafe(|| self.attempt(arguments, optimizer)));
        let result = attempt.unwrap_or_else(|_| Err(files::about(&self.input, "internal error, please report it")));
        Outcome { name: self.name, path: self.input, result }
    }

    fn attempt(&self, arguments: &Arguments, optimizer: &Optimizer) -> Result<Written, String> {
        let input = files::read(&self.input)?;
        // In a folder, a name may be meant for other files.
        if self.input == arguments.input {
            arguments.edits.constants.warn_of_unknown_names(&[&input]);
        }
        let (output, mut report) = if self.form == Form::Spirv && forms::is_spirv(&input) {
            self.keep_form(optimizer, &input)?
        } else {
            self.convert(optimizer, self.read(arguments, &input)?)?
        };
        let is_optimized = report.status == Status::Optimized;
        if self.form == Form::Spirv {
            arguments.validation.check(&output, is_optimized).map_err(|cause| files::about(&self.input, cause))?;
        }
        if arguments.verify.is_some() && is_optimized {
            let doubt =
                super::check::verify(arguments, self.read(arguments, &input)?, (&output, report.evaluator.as_ref()));
            let doubt = doubt.map_err(|cause| files::about(&self.input, cause))?;
            report.reason = [report.reason, doubt].into_iter().flatten().reduce(|one, other| format!("{one}; {other}"));
        }
        arguments.hoist.write(report.evaluator.as_ref(), &self.input, &self.output)?;
        files::write_from(Some(&self.input), &self.output, &output)?;
        let listings =
            if is_optimized && arguments.wants_page() { self.list(arguments, &input, &output) } else { None };
        // Sizes compare only within one form.
        let bytes = (self.form == Form::Spirv && forms::is_spirv(&input)).then_some([input.len(), output.len()]);
        Ok(Written { report, bytes, listings })
    }

    fn read(&self, arguments: &Arguments, input: &[u8]) -> Result<Module, String> {
        forms::read(&self.input, input, Wgsl::with(&arguments.edits.constants))
    }

    /// SPIR-V in and out, which lets a module that is declined be passed on unchanged.
    fn keep_form(&self, optimizer: &Optimizer, input: &[u8]) -> Result<(Vec<u8>, Report), String> {
        let optimized = eggshade::spirv_words(input).and_then(|words| optimizer.optimize_spirv(&words));
        let optimized = optimized.map_err(|error| forms::explain(&self.input, &error))?;
        let output = match optimized.report.status {
            Status::Unchanged => input.to_vec(),
            _ => forms::spirv_bytes(&optimized.words),
        };
        Ok((output, optimized.report))
    }

    fn convert(&self, optimizer: &Optimizer, module: Module) -> Result<(Vec<u8>, Report), String> {
        self.form.produce(optimizer, module).map_err(|error| forms::explain(&self.input, &error))
    }

    fn list(&self, arguments: &Arguments, input: &[u8], output: &[u8]) -> Option<Listings> {
        let after = if self.form == Form::Spirv {
            Module::read(output).ok()?.to_text()
        } else {
            eggshade::decode_text(output).into_owned()
        };
        Some(Listings::new(&self.read(arguments, input).ok()?.to_text(), &after))
    }
}
