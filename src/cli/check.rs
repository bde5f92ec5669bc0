//! `eggshade check`, and the `--verify` flag of `opt`.

use super::constants::Constants;
use super::forms::Wgsl;
use super::settings::Float;
use super::{Exit, Stop, files, forms, opt, print, targets};
use clap::Args;
use eggshade::{Checker, Level, Listing, Module, Optimizer, Options, Target, Verdict};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

pub const EXAMPLES: &str = "\
Examples:
  eggshade check in.spv out.spv                        may out.spv stand in for in.spv?
  eggshade check a.wgsl b.spv --float strict           floats must be equal too
  eggshade check a.spv a.lir                           is the listing legal, and does it do the same?
  eggshade check a.spv b.spv --cases 5000 --seed 7     look longer, and elsewhere

Exit codes: 0 no difference found, 1 different, 3 could not decide";

#[derive(Args)]
pub struct Arguments {
    /// The shader that says what is right (SPIR-V, WGSL, text IR or linear IR)
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The shader that should do the same
    #[arg(value_name = "B")]
    second: PathBuf,
    /// How far float results may move
    #[arg(long, value_enum, default_value_t, value_name = "MODE")]
    float: Float,
    /// The target file of a listing whose GPU is not built in
    #[arg(long, value_name = "FILE")]
    target: Option<String>,
    /// The seed of the inputs
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// The most cases to compare for each entry point; the work done grows with it [default: 1024]
    #[arg(long, value_name = "N")]
    cases: Option<NonZeroU32>,
    /// Print every input of a counterexample, however many
    #[arg(long)]
    all_inputs: bool,
    #[command(flatten)]
    constants: Constants,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Stop> {
    if files::is_standard(&arguments.first) && files::is_standard(&arguments.second) {
        return Err(Stop::usage("only one of the shaders can come from standard input"));
    }
    let target = arguments.target.as_deref().map(targets::open_and_warn).transpose()?;
    let [first, second] = read_both(arguments, target.as_ref()).map_err(Stop::failure)?;
    let checker = Checker::new().float(arguments.float.into()).seed(arguments.seed);
    let check = arguments.cases.map_or(checker, |cases| checker.cases(cases.get())).check(&first, &second);
    print(if arguments.all_inputs { format!("{check:#}\n") } else { format!("{check}\n") })?;
    Ok(match check.verdict {
        Verdict::Same => Exit::Success,
        Verdict::Different(_) => Exit::Failure,
        _ => Exit::Undecided,
    })
}

fn read_both(arguments: &Arguments, target: Option<&Target>) -> Result<[Module; 2], String> {
    let Arguments { first, second, constants, .. } = arguments;
    let bytes = [files::read(first)?, files::read(second)?];
    constants.warn_of_unknown_names(&[&bytes[0], &bytes[1]]);
    let read = |path, bytes, wgsl| {
        let (mut module, gpu) = read(path, bytes, target, wgsl)?;
        if gpu.is_none() && constants.values().next().is_some() {
            edit(&mut module, constants.add_to(Options::default())).map_err(|cause| files::about(path, cause))?;
        }
        Ok::<_, String>((module, gpu))
    };
    // WGSL cannot state a point size, so what another compiler made of it need not write one.
    let wgsl = Wgsl::with(constants);
    comparable(read(first, &bytes[0], Wgsl { point_size: false, ..wgsl })?, read(second, &bytes[1], wgsl)?)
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

/// A shader in any form. A listing must be legal.
fn read(path: &Path, bytes: &[u8], target: Option<&Target>, wgsl: Wgsl) -> Result<Shader, String> {
    let is_named = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lir"));
    let text = (!forms::is_spirv(bytes)).then(|| eggshade::decode_text(bytes));
    let Some(text) = text.filter(|text| is_named || Listing::is_text(text)) else {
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
pub fn verify(arguments: &opt::Arguments, mut input: Module, output: &[u8]) -> Result<Option<String>, String> {
    // What the user asked to have changed, such as a specialization constant, is no difference.
    edit(&mut input, arguments.edits.add_to(Options::default()))?;
    let target = targets::open(&arguments.settings.target).map_err(|stop| stop.message)?;
    let name = Path::new("--verify could not read the result");
    let output = read(name, output, Some(&target), Wgsl::with(&arguments.edits.constants))?;
    let [input, output] = comparable((input, None), output)?;
    let check = Checker::new().float(arguments.settings.float.into()).check(&input, &output);
    match check.verdict {
        Verdict::Same => Ok(None),
        Verdict::Different(_) => Err(format!("the result failed --verify and was not written; it is {check}")),
        _ => Ok(Some(format!("--verify {check}"))),
    }
}
