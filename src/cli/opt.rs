//! `eggshade opt`.

use super::edits::Edits;
use super::forms::Form;
use super::hoist::Hoist;
use super::job::Job;
use super::languages::{self, Language};
use super::measure::Device;
use super::search::search;
use super::settings::{self, Settings};
use super::summary::{self, Outcome};
use super::validation::Validation;
use super::{Exit, Stop, files, page, progress, tell};
use clap::{Args, ValueEnum};
use eggshade::Optimizer;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

pub const EXAMPLES: &str = "\
Examples:
  eggshade opt shader.spv -o shader.spv                optimize in place
  eggshade opt shader.wgsl -o - --emit ir              read the result
  eggshade opt shaders -o out --report report.html     a folder, and a page of what was saved
  eggshade opt in.spv -o out.spv --float strict        keep every float result exact";

#[derive(Args)]
pub struct Arguments {
    /// A shader (SPIR-V, WGSL or text IR), a folder to search for shaders, or - for standard input
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    /// The file or folder to write, or - for standard output; it may be IN
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// The form to write [default: from OUT's extension, or else spirv]
    #[arg(long, value_enum, value_name = "FORM")]
    pub emit: Option<Form>,
    /// Write what happened to each module: a page if FILE ends in .html, or else JSON Lines
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Add to the report what `eggshade measure` finds for each module, with pictures in a page
    #[arg(long, requires = "report")]
    pub measure: bool,
    /// The Vulkan device for --measure, counting from 0 [default: the first of the best kind]
    #[arg(long, value_name = "N", requires = "measure")]
    device: Option<usize>,
    /// Threads for a folder [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Check each result against its input, as `eggshade check` does, before writing it
    #[arg(long, value_enum, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "test")]
    pub verify: Option<Verify>,
    /// Print errors and warnings only
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten, next_help_heading = "Optimizing")]
    pub settings: Settings,
    #[command(flatten)]
    pub edits: Edits,
    #[command(flatten)]
    pub hoist: Hoist,
    #[command(flatten)]
    pub validation: Validation,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Verify {
    /// On generated inputs
    Test,
    /// As `check --prove` does; a proof needs --float strict
    Prove,
}

impl Arguments {
    pub fn optimizer(&self) -> Result<Optimizer, Stop> {
        if self.emit.or(Form::of(&self.output)) == Some(Form::Linear) {
            if self.settings.target == "generic" {
                return Err(Stop::usage(
                    "linear IR is for one GPU: add --target, with a name that `eggshade targets` lists",
                ));
            } else if self.hoist.is_on() {
                return Err(Stop::usage(
                    "--hoist-uniforms is for SPIR-V: write that first, and make the listing from it",
                ));
            } else if self.measure {
                return Err(Stop::usage("no GPU can run linear IR: leave out --measure"));
            }
        }
        let estimates = !self.quiet || self.report.is_some();
        self.settings.optimizer_with(|options| self.hoist.add_to(self.edits.add_to(options)).estimate_costs(estimates))
    }

    pub fn wants_page(&self) -> bool {
        let extension = self.report.as_ref().and_then(|path| path.extension());
        extension.is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"))
    }
}

pub fn run(arguments: &Arguments) -> Result<Exit, Stop> {
    let Arguments { input, output, report, .. } = arguments;
    if let Some(path) = report.as_ref().filter(|&path| path == output || path == input && !files::is_standard(path)) {
        return Err(Stop::usage(format_args!("--report {} would overwrite the input or the output", path.display())));
    }
    let is_folder = !files::is_standard(input) && input.is_dir();
    let others: Vec<&Path> = [input, output].into_iter().chain(report).map(PathBuf::as_path).collect();
    arguments.hoist.check_names(output, is_folder, &others)?;
    let optimizer = arguments.optimizer().inspect(settings::warn)?;
    let device = arguments.measure.then(|| Device::open(arguments.device)).transpose()?;
    let mut outcomes =
        if is_folder { folder(arguments, &optimizer)? } else { vec![file(arguments)?.run(arguments, &optimizer)] };
    if let Some(device) = &device {
        // One at a time, and after all else, so that the times are of an idle machine.
        let written: Vec<_> = outcomes.iter_mut().filter_map(|outcome| outcome.result.as_mut().ok()).collect();
        progress::in_parallel(written, NonZeroUsize::new(1), arguments.quiet, |written| {
            written.measured =
                written.pairs.drain(..).map(|pair| device.measure(pair, arguments.wants_page())).collect();
        })?;
    }
    outcomes.iter().filter_map(Outcome::message).for_each(tell);
    if let Some(path) = report {
        let text = if arguments.wants_page() {
            page::render(&outcomes, arguments, &optimizer, device.as_ref())
        } else {
            summary::json_lines(&outcomes)
        };
        files::write(path, text.as_bytes()).map_err(Stop::failure)?;
    }
    if !arguments.quiet {
        summary::line(&outcomes, arguments.hoist.is_on()).into_iter().for_each(tell);
    }
    Ok(if outcomes.iter().all(|outcome| outcome.result.is_ok()) { Exit::Success } else { Exit::Failure })
}

fn file(Arguments { input, output, emit, .. }: &Arguments) -> Result<Job, Stop> {
    let form = emit.or(Form::of(output)).unwrap_or_default();
    if files::is_standard(output) {
        if form == Form::Spirv && std::io::stdout().is_terminal() {
            return Err(Stop::usage("SPIR-V is binary, and standard output is a terminal: add --emit ir to read it"));
        }
    } else if output.is_dir() && input.exists() {
        return Err(Stop::usage(files::about(output, "this is a folder, but the input is a file")));
    } else if Language::named(output).is_some() && Form::of(output).is_none() {
        // Most likely a source file that is about to be lost.
        return Err(Stop::usage(files::about(
            output,
            "eggshade cannot write this language: name a .spv, .wgsl or .sir file",
        )));
    } else if output != input && Form::of(output).map_or(languages::names_another_format(output), |named| named != form)
    {
        let (description, extension) = (form.description(), form.extension());
        let cause = format!("the output is {description}, whatever this name suggests: end the name in .{extension}");
        tell(format_args!("warning: {}", files::about(output, cause)));
    }
    Ok(Job { name: files::name(input), input: input.clone(), output: output.clone(), form })
}

fn folder(arguments: &Arguments, optimizer: &Optimizer) -> Result<Vec<Outcome>, Stop> {
    let Arguments { input, output, .. } = arguments;
    if files::is_standard(output) || output.exists() && !output.is_dir() {
        return Err(Stop::usage(format_args!("{}: this is not a folder, but the input is one", output.display())));
    }
    let found = search(input, output, arguments.emit);
    if found.jobs.is_empty() {
        return Err(Stop::failure(files::about(input, "there are no .spv, .wgsl or .sir files in this folder")));
    }
    if found.compiled > 0 {
        let (passed, taken) = if arguments.emit == Some(Form::Wgsl) { ("SPIR-V", ".wgsl") } else { ("WGSL", ".spv") };
        tell(format_args!("note: {passed} files passed over for a {taken} of the same name: {}", found.compiled));
    }
    let run = |job: Result<Job, Box<Outcome>>| job.map_or_else(|failed| *failed, |job| job.run(arguments, optimizer));
    progress::in_parallel(found.jobs, arguments.jobs, arguments.quiet, run)
}
