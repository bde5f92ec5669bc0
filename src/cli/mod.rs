//! The `eggshade` command, and its flags for programs that have shaders in memory. The bindings for C and Python are
//! built on this.
//!
//! ```
//! # let input = b"entry GLCompute @main LocalSize(1, 1, 1)\nfn @main() {\nreturn\n}";
//! let opt = eggshade::cli::Opt::new(["--float", "strict", "--emit", "spirv"])?;
//! let output = opt.run(input)?;
//! assert_eq!(eggshade::cli::check(["--float", "strict"], input, &output.bytes)?.verdict, "same");
//! # Ok::<(), eggshade::cli::Failure>(())
//! ```

mod check;
mod constants;
mod dropin;
mod edits;
mod embedded;
mod explain;
mod files;
mod folders;
mod forms;
mod hoist;
mod interrupt;
mod job;
mod languages;
mod measure;
mod opt;
mod page;
mod progress;
mod rules;
mod search;
mod settings;
mod summary;
mod targets;
mod validation;

pub use embedded::{Checked, Failure, Opt, Output, check};

use clap::builder::styling::AnsiColor;
use clap::{Parser, Subcommand};
use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;

const EXAMPLES: &str = "\
Examples:
  eggshade opt shader.spv -o out.spv                   optimize a shader; WGSL works too
  eggshade opt shaders -o out --report report.html     a folder, and a page of what was saved
  eggshade -O --strip-debug in.spv -o out.spv          with no command, take the flags of spirv-opt";

/// A SPIR-V shader optimizer built on equality saturation.
#[derive(Parser)]
#[command(name = "eggshade", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Only the flags of the command that is run are built, which spares the start some time.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Optimize a shader, or a folder of them
    #[command(after_help = opt::EXAMPLES, args_override_self = true)]
    Opt(opt::Arguments),
    /// Test or prove that two shaders do the same, with no GPU
    #[command(after_help = check::EXAMPLES)]
    Check(check::Arguments),
    /// Compare shaders on this machine's GPU: the driver's statistics, time and pictures
    #[command(after_help = measure::EXAMPLES)]
    Measure(measure::Arguments),
    #[command(hide = true, name = measure::worker::COMMAND)]
    Worker { folder: std::path::PathBuf },
    /// Show what the rules change in a shader, and why
    #[command(after_help = explain::EXAMPLES)]
    Explain(explain::Arguments),
    /// List, test or prove rewrite rules
    #[command(subcommand, after_help = rules::EXAMPLES)]
    Rules(rules::Command),
    /// List the GPUs that --target knows, or describe one
    #[command(after_help = targets::EXAMPLES)]
    Targets(targets::Arguments),
}

/// How a command ends. The discriminants are the exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success = 0,
    /// A check, test or proof failed, or some file could not be processed.
    Failure = 1,
    Usage = 2,
    /// A check or proof could not decide.
    Undecided = 3,
}

/// What stops a command, and the message that says so.
struct Stop {
    exit: Exit,
    message: String,
}

impl Stop {
    fn failure(message: impl Display) -> Stop {
        Stop { exit: Exit::Failure, message: message.to_string() }
    }

    fn usage(message: impl Display) -> Stop {
        Stop { exit: Exit::Usage, message: message.to_string() }
    }
}

/// glibc gives each large block back to the kernel when it is freed, until it has seen a larger one freed. The passes'
/// tables would be paged in again on every run, which is a tenth of the time for a large module.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}

/// Runs the command with these arguments, of which the first is its name, and returns its exit code.
///
/// It takes over the process: it prints, handles signals, and may start itself again. If it is not the process's own
/// program, `launcher` is the command line that starts it.
pub fn main(arguments: impl IntoIterator<Item = OsString>, launcher: Option<Vec<OsString>>) -> u8 {
    keep_freed_memory();
    launcher.into_iter().for_each(measure::worker::set_launcher);
    let words: Vec<OsString> = arguments.into_iter().collect();
    let first = words.get(1).map(|word| word.to_string_lossy());
    let outcome = if first.is_some_and(|word| !Command::has_subcommand(&word) && dropin::starts(&word)) {
        dropin::run(words.into_iter().skip(1))
    } else {
        Cli::try_parse_from(words.into_iter().map(settings::expand_bare_level))
            .map_or_else(|message| show(&message), |cli| dispatch(cli.command))
    };
    let exit = outcome.unwrap_or_else(|stop| {
        tell(format_args!("error: {}", stop.message));
        stop.exit
    });
    exit as u8
}

fn dispatch(command: Command) -> Result<Exit, Stop> {
    match command {
        Command::Opt(arguments) => opt::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Measure(arguments) => measure::run(&arguments),
        Command::Worker { folder } => measure::worker::serve(&folder),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Rules(command) => rules::run(&command),
        Command::Targets(arguments) => targets::run(&arguments),
    }
}

/// Prints what clap has to say in place of running a command: the help, the version or a usage error.
fn show(message: &clap::Error) -> Result<Exit, Stop> {
    let printed = message.print();
    if message.use_stderr() { Ok(Exit::Usage) } else { reader_may_leave(printed).map(|()| Exit::Success) }
}

/// Writes text for a person to standard output.
fn print(text: impl Display) -> Result<(), Stop> {
    let mut stdout = std::io::stdout().lock();
    reader_may_leave(stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()))
}

/// A failed write to standard output is an error, unless the reader closed the pipe, as `head` does.
fn reader_may_leave(written: std::io::Result<()>) -> Result<(), Stop> {
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Stop::failure(format_args!("<stdout>: cannot write: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error, with its label in colour on a terminal. If that is closed, there is nobody to tell.
fn tell(line: impl Display) {
    let labels = [("error:", AnsiColor::Red), ("warning:", AnsiColor::Yellow), ("note:", AnsiColor::Cyan)];
    // A file's name or contents must not send commands to the terminal.
    let line =
        line.to_string().replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "\u{fffd}");
    let coloured = labels.into_iter().find_map(|(label, colour)| {
        let style = colour.on_default().bold();
        Some(format!("{style}{label}{style:#}{}\n", line.strip_prefix(label)?))
    });
    let _ = anstream::stderr().write_all(coloured.unwrap_or_else(|| format!("{line}\n")).as_bytes());
}
