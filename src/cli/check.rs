//! `eggshade check`, and the `--verify` flag of `opt`.

use super::settings::Float;
use super::{Exit, Stop, files, forms, opt, targets};
use clap::Args;
use eggshade::{Checker, Level, Listing, Module, Optimizer, Options, Target, Verdict};
use std::io::Write;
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
}

pub fn run(arguments: &Arguments) -> Result<Exit, Stop> {
    if files::is_standard(&arguments.first) && files::is_standard(&arguments.second) {
        return Err(Stop::usage("only one of the shaders can come from standard input"));
    }
    let [first, second] = read_both(arguments)?;
    let checker = Checker::new().float(arguments.float.into()).seed(arguments.seed);
    let check = arguments.cases.map_or(checker, |cases| checker.cases(cases.get())).check(&first, &second);
    let text = if arguments.all_inputs { format!("{check:#}\n") } else { format!("{check}\n") };
    // The exit code has the answer even if nobody reads this.
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(match check.verdict {
        Verdict::Same => Exit::Success,
        Verdict::Different(_) => Exit::Failure,
        _ => Exit::Undecided,
    })
}

fn read_both(arguments: &Arguments) -> Result<[Module; 2], Stop> {
    let target = arguments.target.as_deref().map(targets::open).transpose()?;
    let read = |path| read(path, &files::read(path)?, target.as_ref());
    let both = read(&arguments.first).and_then(|first| comparable(first, read(&arguments.second)?));
    both.map_err(Stop::failure)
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
fn read(path: &Path, bytes: &[u8], target: Option<&Target>) -> Result<Shader, String> {
    let is_named = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lir"));
    let text = (!forms::is_spirv(bytes)).then(|| files::decode(bytes));
    let Some(text) = text.filter(|text| is_named || Listing::is_text(text)) else {
        return Ok((forms::read(path, bytes, &[])?, None));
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
    let edits = arguments.edits.add_to(Options::default().level(Level::O0));
    Optimizer::new(edits).and_then(|editor| editor.optimize(&mut input)).map_err(|error| error.to_string())?;
    let target = targets::open(&arguments.settings.target).map_err(|stop| stop.message)?;
    let output = read(Path::new("--verify could not read the result"), output, Some(&target))?;
    let [input, output] = comparable((input, None), output)?;
    let check = Checker::new().float(arguments.settings.float.into()).check(&input, &output);
    match check.verdict {
        Verdict::Same => Ok(None),
        Verdict::Different(_) => Err(format!("the result failed --verify and was not written; it is {check}")),
        _ => Ok(Some(format!("--verify {check}"))),
    }
}
