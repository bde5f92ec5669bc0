//! `eggshade measure`.

mod results;
pub mod worker;

pub use results::{Measured, Row, summary};

use super::constants::Constants;
use super::forms::{self, Wgsl};
use super::{Exit, Stop, files, folders, hoist, print, tell};
use crate::device::{self, Answer, Description, Job, Shader};
use clap::Args;
use eggshade::{Level, Optimizer, Options};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const EXAMPLES: &str = "\
Examples:
  eggshade measure in.spv out.spv                      the driver's statistics and the time, side by side
  eggshade measure in.spv out.spv --picture both.png   what two fragment shaders draw, and their difference
  eggshade measure shaders out --json                  each shader of a folder against its namesake

The exit code is 0 whenever it measured, even a regression.";

const TIMEOUT_SECONDS: NonZeroU64 = NonZeroU64::new(60).unwrap();

#[derive(Args)]
pub struct Arguments {
    /// A vertex, fragment or compute shader (SPIR-V, WGSL or text IR), or a folder of them
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The shader to compare it with, or a folder with one of each name
    #[arg(value_name = "B")]
    second: Option<PathBuf>,
    /// The Vulkan device, counting from 0 [default: the first of the best kind]
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// Print one JSON object on a line for each entry point
    #[arg(long)]
    json: bool,
    /// Draw the fragment shaders and their difference, side by side
    #[arg(long, value_name = "FILE.png")]
    picture: Option<PathBuf>,
    /// Give up on compiling or running a pair after so long
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT_SECONDS)]
    timeout: NonZeroU64,
    #[command(flatten)]
    constants: Constants,
}

/// A module as a driver gets it.
pub struct Subject {
    words: Vec<u32>,
    /// The name and the stage of each.
    entry_points: Vec<(String, String)>,
    evaluator: Option<Vec<u32>>,
}

/// One entry point, in one module or in two.
pub struct Pair {
    file: String,
    entry: String,
    stage: String,
    shaders: Vec<Shader>,
}

pub struct Device {
    number: Option<usize>,
    timeout: Duration,
    pub description: Description,
}

impl Subject {
    pub fn read(path: &Path, bytes: &[u8], wgsl: Wgsl, evaluator: Option<Vec<u32>>) -> Result<Subject, String> {
        let mut module = forms::read(path, bytes, wgsl)?;
        let was_illegal = crate::ir::validate(&module).is_err();
        // A driver may do anything with DXC's raw output, so that is legalized and trimmed first.
        let options = wgsl.overrides.add_to(Options::default().level(Level::O0).trim_capabilities(was_illegal));
        let words = match forms::is_spirv(bytes) && !was_illegal && wgsl.overrides.is_empty() {
            true => eggshade::spirv_words(bytes),
            false => Optimizer::new(options).and_then(|it| it.optimize(&mut module)).and_then(|_| module.to_spirv()),
        };
        Ok(Subject {
            words: words.map_err(|error| forms::explain(path, &error))?,
            entry_points: device::entry_points(&module),
            evaluator,
        })
    }

    /// With the evaluator that lies beside it, if one does.
    fn open(path: &Path, constants: &Constants) -> Result<Subject, String> {
        let read = |path: &Path, evaluator| Subject::read(path, &files::read(path)?, Wgsl::with(constants), evaluator);
        let evaluator =
            Some(hoist::beside(path, "spv")).filter(|path| path.is_file()).map(|path| read(&path, None)).transpose()?;
        read(path, evaluator.map(|evaluator| evaluator.words))
    }
}

impl Pair {
    /// One for each entry point of the first subject.
    pub fn all(file: &str, subjects: &[Subject]) -> Result<Vec<Pair>, String> {
        let pair = |own @ (entry, stage): &(String, String)| {
            let shader = |Subject { words, entry_points, evaluator }: &Subject| {
                let only = (entry_points.len() == 1 && entry_points[0].1 == *stage).then_some(0);
                let found = entry_points.iter().position(|other| other == own).or(only);
                let entry =
                    found.ok_or_else(|| format!("{file}: the second shader has no {stage} entry point `{entry}`"))?;
                Ok(Shader { words: words.clone(), entry, evaluator: evaluator.clone() })
            };
            Ok(Pair {
                file: file.into(),
                entry: entry.clone(),
                stage: stage.clone(),
                shaders: subjects.iter().map(shader).collect::<Result<_, String>>()?,
            })
        };
        match &subjects[0].entry_points[..] {
            [] => Err(format!("{file}: there is no entry point")),
            entry_points => entry_points.iter().map(pair).collect(),
        }
    }

    fn open(file: &str, paths: &[&Path], constants: &Constants) -> Result<Vec<Pair>, String> {
        Pair::all(file, &paths.iter().map(|path| Subject::open(path, constants)).collect::<Result<Vec<_>, _>>()?)
    }
}

impl Device {
    pub fn open(number: Option<usize>) -> Result<Device, Stop> {
        let timeout = Duration::from_secs(TIMEOUT_SECONDS.get());
        let Answer::Described(description) = worker::ask(&Job::Describe, number, timeout).map_err(Stop::failure)?
        else {
            return Err(Stop::failure("internal error, please report it"));
        };
        if !description.has_statistics {
            tell(format_args!(
                "note: {} lacks VK_KHR_pipeline_executable_properties, so there are times but no statistics",
                description.name
            ));
        }
        Ok(Device { number, timeout, description })
    }

    pub fn measure(&self, Pair { file, entry, stage, shaders }: Pair, draws: bool) -> Measured {
        let (device, is_pair) = (self.description.name.clone(), shaders.len() == 2);
        let mut measured = Measured { file, entry, stage, device, is_pair, ..Measured::default() };
        let compile = self.description.has_statistics.then(|| Job::Compile(shaders.clone()));
        for job in compile.into_iter().chain([Job::Run { shaders, draws }]) {
            match worker::ask(&job, self.number, self.timeout) {
                Ok(Answer::Compiled(figures)) => measured.figures = figures,
                Ok(Answer::Ran(times, picture)) => (measured.times, measured.picture) = (Some(times), picture),
                Ok(Answer::Described(_)) => {}
                Err(message) => return Measured { error: Some(message), ..measured },
            }
        }
        measured
    }
}

pub fn run(arguments: &Arguments) -> Result<Exit, Stop> {
    let paths: Vec<&Path> = [&arguments.first].into_iter().chain(&arguments.second).map(PathBuf::as_path).collect();
    let folders = paths.iter().filter(|path| !files::is_standard(path) && path.is_dir()).count();
    if folders != 0 && folders != paths.len() {
        return Err(Stop::usage("give two shaders or two folders, not one of each"));
    } else if paths.iter().filter(|path| files::is_standard(path)).count() == 2 {
        return Err(Stop::usage("only one of the shaders can come from standard input"));
    }
    match &arguments.picture {
        Some(_) if folders > 0 => {
            return Err(Stop::usage(
                "--picture is for one shader; for a folder, `opt --measure --report FILE.html` draws them all",
            ));
        }
        Some(picture) if files::is_standard(picture) || paths.iter().any(|path| files::is_same(path, picture)) => {
            return Err(Stop::usage(files::about(picture, "give the picture a file of its own")));
        }
        Some(picture) if picture.extension().is_some_and(|it| !it.eq_ignore_ascii_case("png")) => {
            tell(format_args!("warning: {}", files::about(picture, "the picture is a PNG, so give it that extension")));
        }
        _ => {}
    }
    let pairs = (folders == 0)
        .then(|| Pair::open(&files::name(paths[0]), &paths, &arguments.constants))
        .transpose()
        .map_err(Stop::failure)?;
    if arguments.picture.is_some() && pairs.iter().flatten().all(|pair| pair.stage != "fragment") {
        return Err(Stop::usage(files::about(paths[0], "--picture needs a fragment shader")));
    }
    let device = Device { timeout: Duration::from_secs(arguments.timeout.get()), ..Device::open(arguments.device)? };
    if !arguments.json {
        print(format_args!("{}\n", device.description.name))?;
    }
    let measure = |pairs: Vec<Pair>| {
        let all = pairs.into_iter().map(|pair| device.measure(pair, arguments.picture.is_some()));
        all.map(|measured| show(&measured, arguments.json).map(|()| measured))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|stop| stop.message)
    };
    let results = match pairs {
        Some(pairs) => vec![measure(pairs)],
        None => {
            let each = |name: &str, found: [&Path; 2]| {
                Pair::open(name, &found[..paths.len()], &arguments.constants).and_then(measure)
            };
            let results = folders::each_pair([paths[0], paths[paths.len() - 1]], NonZeroUsize::new(1), each)?;
            results.into_iter().map(|(_, result)| result.flatten()).collect()
        }
    };
    let errors = results
        .iter()
        .filter_map(|result| result.as_ref().err())
        .inspect(|message| tell(format_args!("error: {message}")))
        .count();
    let all: Vec<&Measured> = results.iter().flatten().flatten().collect();
    if let Some(path) = &arguments.picture {
        let picture = all
            .iter()
            .find_map(|measured| measured.png())
            .ok_or_else(|| Stop::failure(files::about(path, "nothing could be drawn")))?;
        files::write(path, &picture).map_err(Stop::failure)?;
    }
    if folders > 0 && !arguments.json {
        print(format_args!("\n{}\n", summary(&all)))?;
    }
    Ok(if errors == 0 && all.iter().any(|measured| measured.has_any()) { Exit::Success } else { Exit::Failure })
}

fn show(measured: &Measured, is_json: bool) -> Result<(), Stop> {
    if let Some(cause) = &measured.error {
        let what = if measured.has_any() { "not timed" } else { "not measured" };
        tell(format_args!("warning: {}: {what}: {cause}", measured.title()));
    }
    match is_json {
        true => print(format_args!("{}\n", measured.json())),
        false if measured.has_any() => print(format_args!("\n{measured}")),
        false => Ok(()),
    }
}
