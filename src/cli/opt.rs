//! `eggshade opt`.

use super::forms::{self, Form};
use super::settings::Settings;
use super::summary::{self, Outcome, Written};
use super::{Exit, Stop, files, tell};
use clap::Args;
use eggshade::{Optimizer, Status};
use indicatif::{ParallelProgressIterator, ProgressBar, ProgressStyle};
use rayon::prelude::*;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Arguments {
    /// A shader, or a folder to search for shaders
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file or folder to write; it may be IN
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The form to write [default: from OUT's extension, or else spirv]
    #[arg(long, value_enum, value_name = "FORM")]
    emit: Option<Form>,
    #[command(flatten)]
    settings: Settings,
    /// Write what happened to each module, as JSON Lines
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Threads for a folder [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print errors and warnings only
    #[arg(short, long)]
    quiet: bool,
}

struct Job {
    /// What the report calls it.
    name: String,
    input: PathBuf,
    output: PathBuf,
    form: Form,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Stop> {
    let optimizer = arguments.settings.optimizer()?;
    let outcomes = if arguments.input.is_dir() {
        folder(arguments, &optimizer)?
    } else if arguments.output.is_dir() && arguments.input.exists() {
        return Err(Stop::usage(files::about(&arguments.output, "this is a folder, but the input is a file")));
    } else {
        let (input, output) = (arguments.input.clone(), arguments.output.clone());
        let form = arguments.emit.or(Form::of(&output)).unwrap_or_default();
        vec![process(&optimizer, Job { name: input.display().to_string(), input, output, form })]
    };
    outcomes.iter().filter_map(Outcome::message).for_each(tell);
    if let Some(path) = &arguments.report {
        files::write(path, summary::json_lines(&outcomes).as_bytes()).map_err(Stop::failure)?;
    }
    if let Some(line) = summary::line(&outcomes).filter(|_| !arguments.quiet) {
        tell(line);
    }
    Ok(if outcomes.iter().all(|outcome| outcome.result.is_ok()) { Exit::Success } else { Exit::Failure })
}

fn folder(arguments: &Arguments, optimizer: &Optimizer) -> Result<Vec<Outcome>, Stop> {
    if arguments.output.is_file() {
        return Err(Stop::usage(files::about(&arguments.output, "this is a file, but the input is a folder")));
    }
    let found = search(&arguments.input, &arguments.output, arguments.emit);
    if found.is_empty() {
        return Err(Stop::failure(files::about(&arguments.input, "there are no .spv or .sir files in this folder")));
    }
    // indicatif draws nothing unless standard error is a terminal.
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} modules").map_err(Stop::failure)?;
    let bar =
        if arguments.quiet { ProgressBar::hidden() } else { ProgressBar::new(found.len() as u64).with_style(style) };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.jobs.map_or(0, NonZeroUsize::get))
        .build()
        .map_err(Stop::failure)?;
    let work = found.into_par_iter().with_max_len(1).progress_with(bar.clone());
    let outcomes =
        pool.install(|| work.map(|job| job.map_or_else(|failed| *failed, |job| process(optimizer, job))).collect());
    bar.finish_and_clear();
    Ok(outcomes)
}

/// The shaders under `root` in order of name, leaving out an output folder that lies inside it.
fn search(root: &Path, output: &Path, emit: Option<Form>) -> Vec<Result<Job, Box<Outcome>>> {
    let name_of = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let real_output = output.canonicalize().ok();
    let is_output = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_type().is_dir() && entry.path().canonicalize().ok() == real_output
    };
    let entries = walkdir::WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_output(entry));
    let is_shader = |entry: &walkdir::DirEntry| !entry.file_type().is_dir() && Form::of(entry.path()).is_some();
    let jobs = entries.filter(|entry| entry.as_ref().map_or(true, is_shader)).map(|entry| match entry {
        Ok(entry) => {
            let name = name_of(entry.path());
            let output = emit.map_or(output.join(&name), |form| output.join(&name).with_extension(form.extension()));
            let form = Form::of(&output).unwrap_or_default();
            Ok(Job { name: name.display().to_string(), output, input: entry.into_path(), form })
        }
        Err(error) => {
            let path = error.path().unwrap_or(root);
            Err(Box::new(Outcome {
                name: name_of(path).display().to_string(),
                path: path.to_owned(),
                result: Err(error.to_string()),
            }))
        }
    });
    jobs.collect()
}

fn process(optimizer: &Optimizer, job: Job) -> Outcome {
    // A panic is a bug of ours, and is reported as one; the other files of a folder still get done.
    let attempt = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| optimize(optimizer, &job)));
    let result = attempt.unwrap_or_else(|_| Err(files::about(&job.input, "internal error, please report it")));
    Outcome { name: job.name, path: job.input, result }
}

fn optimize(optimizer: &Optimizer, job: &Job) -> Result<Written, String> {
    let input = files::read(&job.input)?;
    if job.form != Form::Spirv || Form::of(&job.input) == Some(Form::Ir) {
        return convert(optimizer, job, &input);
    }
    let optimized = eggshade::spirv_words(&input).and_then(|words| optimizer.optimize_spirv(&words));
    let optimized = optimized.map_err(|error| files::about(&job.input, error))?;
    let bytes_before = input.len();
    let output = match optimized.report.status {
        Status::Unchanged => input,
        _ => optimized.words.iter().flat_map(|word| word.to_le_bytes()).collect(),
    };
    files::write(&job.output, &output)?;
    Ok(Written { report: optimized.report, bytes_before, bytes_after: output.len() })
}

/// Optimizes a shader that is not both read and written as SPIR-V, and so cannot be passed on unchanged.
fn convert(optimizer: &Optimizer, job: &Job, input: &[u8]) -> Result<Written, String> {
    let explain = |error| forms::explain(&job.input, &error);
    let mut module = forms::read(&job.input, input).map_err(explain)?;
    let report = optimizer.optimize(&mut module).map_err(explain)?;
    let output = job.form.write(&module).map_err(explain)?;
    files::write(&job.output, &output)?;
    Ok(Written { report, bytes_before: input.len(), bytes_after: output.len() })
}
