//! `eggshade targets`, and the value of `--target`.

use super::{Exit, Stop, print, tell};
use clap::Args;
use eggshade::{Error, Target};
use std::path::Path;

pub const EXAMPLES: &str = "\
Examples:
  eggshade targets                                     the built-in targets
  eggshade targets nv50                                its instructions, costs and operand rules
  eggshade targets my-gpu.toml                         check a target file, and show what it comes to";

#[derive(Args)]
pub struct Arguments {
    /// A built-in target or a target file to describe
    #[arg(value_name = "NAME|FILE")]
    target: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Stop> {
    let line = |name| open(name).map(|target| format!("{name:<9} {}\n", target.about()));
    let text = match &arguments.target {
        Some(name) => format!("{:#}", open_and_warn(name)?),
        None => Target::names().map(line).collect::<Result<_, _>>()?,
    };
    let printable = text.replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}");
    print(printable)?;
    Ok(Exit::Success)
}

/// As [`open`], and prints the likely mistakes in a target file.
pub fn open_and_warn(name: &str) -> Result<Target, Stop> {
    open(name).inspect(|target| target.warnings().iter().for_each(|warning| tell(format_args!("warning: {warning}"))))
}

/// A built-in name wins over a file of that name, which `./` reaches.
pub fn open(name: &str) -> Result<Target, Stop> {
    let path = Path::new(name);
    let is_file = path.is_file() || path.components().count() > 1 || name.ends_with(".toml");
    match Target::named(name) {
        Err(_) if is_file => Target::from_file(path).map_err(Stop::failure),
        Err(error @ Error::Option { .. }) => Err(Stop::usage(error)),
        named => named.map_err(Stop::failure),
    }
}
