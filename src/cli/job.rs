//! The way one file takes, from reading it to writing the result.

use super::forms::{self, Form, Wgsl};
use super::measure::{Pair, Subject};
use super::opt::Arguments;
use super::page::Diff;
use super::summary::{Outcome, Written};
use super::{check, files, progress};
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
        let (input, is_alone) = (files::read(&self.input)?, self.input == arguments.input);
        // In a folder, a name may be meant for other files.
        if is_alone {
            arguments.edits.constants.warn_of_unknown_names(&[&input]);
        }
        let (output, report) = self.transform(arguments, optimizer, &input, is_alone)?;
        let is_optimized = report.status == Status::Optimized;
        let pairs = if is_optimized && arguments.measure {
            self.pairs(arguments, &input, &output, &report)?
        } else {
            Vec::new()
        };
        arguments.hoist.write(report.evaluator.as_ref(), &self.input, &self.output)?;
        files::write_from(Some(&self.input), &self.output, &output)?;
        let diff = if is_optimized && arguments.wants_page() {
            self.diff(arguments, optimizer, &input, &output)
        } else {
            None
        };
        // Sizes compare only within one form.
        let bytes = self.keeps_form(&input).then_some([input.len(), output.len()]);
        Ok(Written { report, bytes, diff, pairs, measured: Vec::new() })
    }

    /// All but the reading and the writing.
    pub fn transform(
        &self,
        arguments: &Arguments,
        optimizer: &Optimizer,
        input: &[u8],
        shows_progress: bool,
    ) -> Result<(Vec<u8>, Report), String> {
        let wgsl = Wgsl::with(&arguments.edits.constants);
        let (output, mut report) = if self.keeps_form(input) {
            self.optimize_spirv(optimizer, input)?
        } else {
            let module = forms::read(&self.input, input, wgsl.for_output(self.form))?;
            self.form.produce(optimizer, module).map_err(|error| forms::explain(&self.input, &error))?
        };
        let is_optimized = report.status == Status::Optimized;
        if self.form == Form::Spirv {
            arguments.validation.check(&output, is_optimized).map_err(|cause| files::about(&self.input, cause))?;
        }
        if arguments.verify.is_some() && is_optimized {
            // WGSL that was made from another form has no checks of its own to compare with.
            let is_for_wgsl = forms::is_spirv(input) || Form::of(&self.input) == Some(Form::Ir);
            let original = (forms::read(&self.input, input, wgsl)?, Wgsl { is_for_wgsl, ..wgsl });
            let verify =
                |done: &dyn Fn(f64)| check::verify(arguments, original, (&output, report.evaluator.as_ref()), done);
            let doubt = if shows_progress { progress::watch(verify) } else { verify(&|_| ()) };
            let doubt = doubt.map_err(|cause| files::about(&self.input, cause))?;
            report.reason = [report.reason, doubt].into_iter().flatten().reduce(|one, other| format!("{one}; {other}"));
        }
        Ok((output, report))
    }

    fn keeps_form(&self, input: &[u8]) -> bool {
        self.form == Form::Spirv && forms::is_spirv(input)
    }

    /// SPIR-V in and out, which lets a module that is declined be passed on unchanged.
    fn optimize_spirv(&self, optimizer: &Optimizer, input: &[u8]) -> Result<(Vec<u8>, Report), String> {
        let optimized = eggshade::spirv_words(input).and_then(|words| optimizer.optimize_spirv(&words));
        let optimized = optimized.map_err(|error| forms::explain(&self.input, &error))?;
        let output = match optimized.report.status {
            Status::Unchanged => input.to_vec(),
            _ => forms::spirv_bytes(&optimized.words),
        };
        Ok((output, optimized.report))
    }

    fn pairs(&self, arguments: &Arguments, input: &[u8], output: &[u8], report: &Report) -> Result<Vec<Pair>, String> {
        let (wgsl, name) = (Wgsl::with(&arguments.edits.constants), self.input.with_extension(self.form.extension()));
        let evaluator = report.evaluator.as_ref().map(|evaluator| evaluator.to_module().to_spirv()).transpose();
        let evaluator = evaluator.map_err(|error| files::about(&self.input, error))?;
        Pair::all(
            &self.name,
            &[Subject::read(&self.input, input, wgsl, None)?, Subject::read(&name, output, wgsl, evaluator)?],
        )
    }

    fn diff(&self, arguments: &Arguments, optimizer: &Optimizer, input: &[u8], output: &[u8]) -> Option<Diff> {
        let wgsl = Wgsl { has_lines: true, ..Wgsl::with(&arguments.edits.constants).for_output(self.form) };
        let before = forms::read(&self.input, input, wgsl).ok()?;
        if self.form == Form::Linear {
            return Some(Diff::with_listing(&before, &eggshade::decode_text(output)));
        } else if self.keeps_form(input) {
            return Some(Diff::new(&before, &Module::read(output).ok()?));
        }
        // The output itself has no source lines.
        let mut after = before.clone();
        optimizer.optimize(&mut after).ok().map(|_| Diff::new(&before, &after))
    }
}
