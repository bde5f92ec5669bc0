//! `eggshade check`, and the `--verify` flag of `opt`.

use super::constants::Constants;
use super::forms::{Form, Wgsl};
use super::settings::Float;
use super::{Exit, Stop, files, folders, forms, hoist, opt, print, progress, targets};
use clap::Args;
use eggshade::hoist::Evaluator;
use eggshade::{Checker, Level, Listing, Module, Optimizer, Options, Proof, Target, Verdict};
use std::fmt::Display;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

pub const EXAMPLES: &str = "\
Examples:
  eggshade check in.spv out.spv                        may out.spv stand in for in.spv?
  eggshade check a.wgsl b.spv --float strict           floats must be equal too
  eggshade check a.spv a.lir                           is the listing legal, and does it do the same?
  eggshade check a.spv b.spv --cases 5000 --seed 7     look longer, and elsewhere
  eggshade check a.spv b.spv --prove --float strict    prove it for all inputs, with z3
  eggshade check a.spv b.spv --evaluator b.evaluator.spv   after --hoist-uniforms
  eggshade check shaders out --report checks.jsonl     each shader of a folder against its namesake

Exit codes: 0 no difference found (with --prove: proved), 1 different, 3 could not decide";

#[derive(Args)]
pub struct Arguments {
    /// The shader that says what is right (SPIR-V, WGSL, text IR or linear IR), or a folder of them
    #[arg(value_name = "A")]
    pub first: PathBuf,
    /// The shader that should do the same, or a folder with one of each name
    #[arg(value_name = "B")]
    pub second: PathBuf,
    /// How far float results may move
    #[arg(long, value_enum, default_value_t, value_name = "MODE")]
    float: Float,
    /// Ask the z3 solver for a proof, or for a difference that testing misses; a proof needs --float strict
    #[arg(long)]
    prove: bool,
    /// The target file of a listing whose GPU is not built in
    #[arg(long, value_name = "FILE")]
    pub target: Option<String>,
    /// The compute shader that fills B's hoisted uniforms; in a folder, each B's is found beside it
    #[arg(long, value_name = "FILE.spv")]
    evaluator: Option<PathBuf>,
    /// The seed of the inputs
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// The most cases to compare for each entry point; the work done grows with it [default: 1024]
    #[arg(long, value_name = "N")]
    cases: Option<NonZeroU32>,
    /// Print every input of a counterexample, however many
    #[arg(long)]
    all_inputs: bool,
    /// Write the verdict on each pair, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Threads for folders [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    constants: Constants,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Stop> {
    if files::is_standard(&arguments.first) && files::is_standard(&arguments.second) {
        return Err(Stop::usage("only one of the shaders can come from standard input"));
    }
    let Arguments { first, second, report, .. } = arguments;
    if let Some(path) = report.as_ref().filter(|&path| [first, second].contains(&path) && !files::is_standard(path)) {
        return Err(Stop::usage(format_args!("--report {} would overwrite a shader", path.display())));
    }
    let target = arguments.target.as_deref().map(targets::open_and_warn).transpose()?;
    let findings = match [first, second].map(|path| !files::is_standard(path) && path.is_dir()) {
        [true, true] if arguments.evaluator.is_some() => {
            return Err(Stop::usage(
                "leave out --evaluator for folders: each NAME.evaluator.spv is found beside its shader",
            ));
        }
        [true, true] => folders::check(arguments, target.as_ref())?,
        [false, false] => {
            let finding = progress::watch(|done| judge(arguments, [first, second], target.as_ref(), done));
            vec![(files::name(first), finding)]
        }
        _ => return Err(Stop::usage("give two shaders or two folders, not one of each")),
    };
    if let Some(path) = report {
        let lines: String = findings.iter().map(|(name, finding)| finding.json_line(name)).collect();
        files::write(path, lines.as_bytes()).map_err(Stop::failure)?;
    }
    match findings.as_slice() {
        _ if first.is_dir() && !files::is_standard(first) => folders::summarize(&findings)?,
        [(_, Finding { kind: Kind::Error, message })] => return Err(Stop::failure(message)),
        _ => print(format_args!("{}\n", findings[0].1.message))?,
    }
    Ok(match findings.iter().map(|(_, finding)| finding.kind).max() {
        Some(Kind::Different | Kind::Error) => Exit::Failure,
        Some(Kind::Undecided) => Exit::Undecided,
        _ => Exit::Success,
    })
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Proved,
    Same,
    Undecided,
    Different,
    Error,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["proved", "same", "undecided", "different", "error"][self as usize]
    }
}

/// The verdict on one pair of shaders.
pub struct Finding {
    pub kind: Kind,
    pub message: String,
}

impl Finding {
    pub fn error(message: String) -> Finding {
        Finding { kind: Kind::Error, message }
    }

    /// `shows_all` lists every input of a counterexample.
    fn of(
        checker: Checker,
        [first, second]: &[Module; 2],
        proves: bool,
        shows_all: bool,
        progress: &dyn Fn(f64),
    ) -> Finding {
        let text = |it: &dyn Display| if shows_all { format!("{it:#}") } else { it.to_string() };
        if !proves {
            let check = checker.check_with_progress(first, second, progress);
            let kind = match check.verdict {
                Verdict::Same => Kind::Same,
                Verdict::Different(_) => Kind::Different,
                _ => Kind::Undecided,
            };
            return Finding { kind, message: text(&check) };
        }
        match checker.prove(first, second) {
            Ok(proof @ Proof::Proved { .. }) => Finding { kind: Kind::Proved, message: text(&proof) },
            Ok(proof @ Proof::Different(_)) => Finding { kind: Kind::Different, message: text(&proof) },
            Ok(proof) => Finding { kind: Kind::Undecided, message: text(&proof) },
            Err(error) => Finding::error(error.to_string()),
        }
    }

    fn json_line(&self, name: &str) -> String {
        format!("{}\n", serde_json::json!({ "file": name, "verdict": self.kind.name(), "message": self.message }))
    }
}

pub fn judge(arguments: &Arguments, paths: [&Path; 2], target: Option<&Target>, progress: &dyn Fn(f64)) -> Finding {
    let bytes = match paths.map(files::read) {
        [Ok(first), Ok(second)] => [first, second],
        [Err(message), _] | [_, Err(message)] => return Finding::error(message),
    };
    // In a folder, a name may be meant for other files.
    if paths[0] == arguments.first {
        arguments.constants.warn_of_unknown_names(&[&bytes[0], &bytes[1]]);
    }
    judge_bytes(arguments, paths, [&bytes[0], &bytes[1]], target, progress)
}

/// [`judge`], for files that are already read.
pub fn judge_bytes(
    arguments: &Arguments,
    paths: [&Path; 2],
    bytes: [&[u8]; 2],
    target: Option<&Target>,
    progress: &dyn Fn(f64),
) -> Finding {
    let checker = Checker::new().float(arguments.float.into()).seed(arguments.seed);
    let checker = arguments.cases.map_or(checker, |cases| checker.cases(cases.get()));
    let read_and_check = |is_for_wgsl| {
        let check = |modules| Finding::of(checker, &modules, arguments.prove, arguments.all_inputs, progress);
        read_both(arguments, paths, bytes, target, is_for_wgsl).map_or_else(Finding::error, check)
    };
    let finding = read_and_check(false);
    // SPIR-V may lack the bounds checks that WGSL implies. Where it stays in bounds they do nothing, so it is enough
    // for it to agree with the WGSL as that is written.
    let is_translation = forms::is_spirv(bytes[0])
        && !forms::is_spirv(bytes[1])
        && Form::of(paths[1]).is_none_or(|form| form == Form::Wgsl);
    let as_written = (finding.kind == Kind::Different && is_translation).then(|| read_and_check(true));
    as_written.filter(|finding| finding.kind != Kind::Error).unwrap_or(finding)
}

fn read_both(
    arguments: &Arguments,
    [first, second]: [&Path; 2],
    bytes: [&[u8]; 2],
    target: Option<&Target>,
    is_for_wgsl: bool,
) -> Result<[Module; 2], String> {
    let constants = &arguments.constants;
    let read = |path, bytes, wgsl| {
        let (mut module, gpu) = read(path, bytes, target, wgsl)?;
        if gpu.is_none() && constants.values().next().is_some() {
            edit(&mut module, constants.add_to(Options::default())).map_err(|cause| files::about(path, cause))?;
        }
        Ok::<_, String>((module, gpu))
    };
    // WGSL cannot state a point size, so what another compiler made of it need not write one.
    let wgsl = Wgsl::with(constants);
    let original = read(first, bytes[0], Wgsl { point_size: false, ..wgsl })?;
    let (mut module, gpu) = read(second, bytes[1], Wgsl { is_for_wgsl, ..wgsl })?;
    let found = (first != arguments.first).then(|| hoist::only_beside(second, first)).flatten();
    if let Some(path) = arguments.evaluator.as_ref().or(found.as_ref()) {
        let evaluator = forms::read(path, &files::read(path)?, wgsl)?;
        module = module.with_evaluator(&evaluator).map_err(|error| files::about(path, error))?;
    }
    comparable(original, (module, gpu))
}

/// Makes the changes that `options` ask for, without optimizing.
fn edit(module: &mut Module, options: Options) -> Result<(), String> {
    let edited = Optimizer::new(options.level(Level::O0)).and_then(|editor| editor.optimize(module));
    edited.map(drop).map_err(|error| error.to_string())
}

/// A shader, and its GPU if it was a listing.
type Shader = (Module, Option<Target>);

/// A source that is compared with a listing is run with that GPU's expansions.
fn comparable(first: Shader, second: Shader) -> Result<[Module; 2], String> {
    let both = match (first, second) {
        ((source, None), (listing, Some(gpu))) => gpu.expand(&source).map(|source| [source, listing]),
        ((listing, Some(gpu)), (source, None)) => gpu.expand(&source).map(|source| [listing, source]),
        ((first, _), (second, _)) => Ok([first, second]),
    };
    both.map_err(|error| error.to_string())
}

pub fn is_named_listing(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lir"))
}

/// A shader in any form. A listing must be legal.
fn read(path: &Path, bytes: &[u8], target: Option<&Target>, wgsl: Wgsl) -> Result<Shader, String> {
    let text = (!forms::is_spirv(bytes)).then(|| eggshade::decode_text(bytes));
    let Some(text) = text.filter(|text| is_named_listing(path) || Listing::is_text(text)) else {
        return Ok((forms::read(path, bytes, wgsl)?, None));
    };
    let listing = target.map_or_else(|| Listing::from_text(&text), |target| Listing::from_text_for(&text, target));
    let raise = |listing: Listing| {
        listing.check_legality()?;
        Ok((listing.to_module()?, Some(listing.target().clone())))
    };
    listing.and_then(raise).map_err(|error| forms::explain(path, &error))
}

/// Checks `output`, as it is about to be written, against `input`. Returns a warning if that could not be decided.
pub fn verify(
    arguments: &opt::Arguments,
    (mut input, wgsl): (Module, Wgsl),
    (output, evaluator): (&[u8], Option<&Evaluator>),
    progress: &dyn Fn(f64),
) -> Result<Option<String>, String> {
    // What the user asked to have changed, such as a specialization constant, is no difference.
    edit(&mut input, arguments.edits.add_to(Options::default()))?;
    let target = targets::open(&arguments.settings.target).map_err(|stop| stop.message)?;
    let name = Path::new("--verify could not read the result");
    let mut output = read(name, output, Some(&target), wgsl)?;
    if let Some(evaluator) = evaluator {
        let written = evaluator.to_module().to_spirv().and_then(|words| Module::from_spirv(&words));
        output.0 = written.and_then(|it| output.0.with_evaluator(&it)).map_err(|error| files::about(name, error))?;
    }
    let modules = comparable((input, None), output)?;
    let (checker, proves) =
        (Checker::new().float(arguments.settings.float.into()), arguments.verify == Some(opt::Verify::Prove));
    let Finding { kind, message } = Finding::of(checker, &modules, proves, false, progress);
    match kind {
        Kind::Proved | Kind::Same => Ok(None),
        Kind::Undecided => Ok(Some(format!("--verify {message}"))),
        Kind::Different => Err(format!("the result failed --verify and was not written; it is {message}")),
        Kind::Error => Err(message),
    }
}
