//! `eggshade check`, and the `--verify` flag of `opt`.

use super::settings::Float;
use super::{Exit, Stop, files, forms, opt};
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
    target: Option<PathBuf>,
    /// The seed of the inputs
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// The most cases to compare for each entry point; the work done grows with it [default: 256]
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
    let [first, second] = read_both(arguments).map_err(Stop::failure)?;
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

fn read_both(arguments: &Arguments) -> Result<[Module; 2], String> {
    let open = |path: &PathBuf| match path.to_str().map(Target::named) {
        Some(Ok(target)) => Ok(target),
        _ => Target::from_file(path).map_err(|error| error.to_string()),
    };
    let target = arguments.target.as_ref().map(open).transpose()?;
    let both = [read(&arguments.first, target.as_ref())?, read(&arguments.second, target.as_ref())?];
    // A source is judged with the expansions that the listing's GPU needs, such as a reciprocal for a division.
    let expand = |target: Target, module, path| target.expand(&module).map_err(|error| forms::explain(path, &error));
    Ok(match both {
        [(first, None), (second, Some(target))] => [expand(target, first, &arguments.first)?, second],
        [(first, Some(target)), (second, None)] => [first, expand(target, second, &arguments.second)?],
        [(first, _), (second, _)] => [first, second],
    })
}

/// A shader in any form. A listing must be legal, and comes with its target.
fn read(path: &Path, target: Option<&Target>) -> Result<(Module, Option<Target>), String> {
    let bytes = files::read(path)?;
    let is_named = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lir"));
    let text = (!forms::is_spirv(&bytes)).then(|| files::decode(&bytes));
    let Some(text) = text.filter(|text| is_named || Listing::is_text(text)) else {
        return Ok((forms::read(path, &bytes, &[])?, None));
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
    let output =
        Optimizer::new(edits).and_then(|editor| editor.optimize(&mut input)).and_then(|_| Module::read(output));
    let output = output.map_err(|error| format!("--verify could not read the result: {error}"))?;
    let check = Checker::new().float(arguments.settings.float.into()).check(&input, &output);
    match check.verdict {
        Verdict::Same => Ok(None),
        Verdict::Different(_) => Err(format!("the result failed --verify and was not written; it is {check}")),
        _ => Ok(Some(format!("--verify {check}"))),
    }
}
