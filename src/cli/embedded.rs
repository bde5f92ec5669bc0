//! `opt` and `check` on shaders in memory. They print nothing, and write no file.

use super::check::{self, Kind};
use super::job::Job;
use super::progress::STACK_BYTES;
use super::{Stop, files, opt, settings, summary, targets};
use clap::{Args, FromArgMatches};
use eggshade::{Optimizer, Report};
use std::ffi::OsString;
use std::path::Path;

/// Why flags or a shader were refused, in the words that the command would print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Failure(String);

/// The flags of `eggshade opt`, ready for any number of shaders. It can be shared between threads.
pub struct Opt {
    arguments: opt::Arguments,
    optimizer: Optimizer,
}

/// What [`Opt::run`] made of a shader.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// What the command would write: SPIR-V, unless `--emit` names another form.
    pub bytes: Vec<u8>,
    /// What happened to the shader.
    pub report: Report,
}

/// What [`check`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checked {
    /// `proved`, `same`, `undecided` or `different`, as in the command's report.
    pub verdict: &'static str,
    /// What the command would print, with any counterexample.
    pub message: String,
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Failure {
        Failure(stop.message)
    }
}

/// Runs `work` with as much stack as the command has, whatever the caller's thread has, and turns a panic into a failure.
fn guarded<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Failure> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| Failure(format!("no thread could be started: {error}")))?;
        thread.join().map_err(|_| Failure("internal error, please report it".into()))
    })
}

/// `operands` stand for the files of the command line.
fn parse<A: Args + FromArgMatches>(
    operands: &[&str],
    flags: impl IntoIterator<Item: Into<OsString>>,
) -> Result<A, Failure> {
    let command = A::augment_args(clap::Command::new("eggshade"))
        .no_binary_name(true)
        .args_override_self(true)
        .disable_help_flag(true);
    let words = operands
        .iter()
        .map(OsString::from)
        .chain(flags.into_iter().map(|flag| settings::expand_bare_level(flag.into())));
    command.try_get_matches_from(words).and_then(|matches| A::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        Failure(text.trim_start_matches("error: ").split("\nUsage:").next().unwrap_or_default().trim_end().into())
    })
}

impl Opt {
    /// Takes one word of the command line in each item, and reads the rule files and the target file that they name.
    pub fn new(flags: impl IntoIterator<Item: Into<OsString>>) -> Result<Opt, Failure> {
        let arguments: opt::Arguments = parse(&["input", "--output", "-"], flags)?;
        if !files::is_standard(&arguments.output) || arguments.report.is_some() || arguments.hoist.names_files() {
            return Err(Failure(
                "leave out --output, --report and --evaluator: the results are returned, not written".into(),
            ));
        }
        Ok(Opt { optimizer: guarded(|| arguments.optimizer())??, arguments })
    }

    /// Likely mistakes in the rule files and the target file.
    pub fn warnings(&self) -> Vec<String> {
        self.optimizer.warnings()
    }

    /// Optimizes a shader in SPIR-V, WGSL or the text IR.
    pub fn run(&self, input: &[u8]) -> Result<Output, Failure> {
        let opt::Arguments { input: name, output, emit, .. } = &self.arguments;
        let job = Job {
            name: files::name(name),
            input: name.clone(),
            output: output.clone(),
            form: emit.unwrap_or_default(),
        };
        let (bytes, report) =
            guarded(|| job.transform(&self.arguments, &self.optimizer, input, false))?.map_err(Failure)?;
        Ok(Output { bytes, report })
    }
}

impl std::fmt::Debug for Opt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.optimizer.options.fmt(f)
    }
}

impl Output {
    /// What the command would warn of, such as a shader that comes back unchanged.
    pub fn warning(&self) -> Option<String> {
        summary::warning(&self.report)
    }

    /// The object that `--report` writes for a module, without `file`.
    pub fn report_json(&self) -> String {
        summary::json(Ok(&self.report)).to_string()
    }
}

/// Tests or proves that `second` may stand in for `first`, with the flags of `eggshade check`.
pub fn check(flags: impl IntoIterator<Item: Into<OsString>>, first: &[u8], second: &[u8]) -> Result<Checked, Failure> {
    let names = ["first", "second"];
    let arguments: check::Arguments = parse(&names, flags)?;
    if arguments.report.is_some() {
        return Err(Failure("leave out --report: the verdict is returned, not written".into()));
    }
    let target = arguments.target.as_deref().map(targets::open).transpose()?;
    match guarded(|| check::judge_bytes(&arguments, names.map(Path::new), [first, second], target.as_ref(), &|_| ()))? {
        check::Finding { kind: Kind::Error, message } => Err(Failure(message)),
        check::Finding { kind, message } => Ok(Checked { verdict: kind.name(), message }),
    }
}
