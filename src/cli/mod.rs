//! The command line. It calls only the library's public API.

mod files;
mod forms;
mod opt;
mod settings;
mod summary;

use clap::{Parser, Subcommand};
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

/// A SPIR-V shader optimizer built on equality saturation.
#[derive(Parser)]
#[command(name = "eggshade", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Optimize a shader, or a folder of them
    Opt(opt::Arguments),
}

/// How a command ends. The discriminants are the exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success = 0,
    /// A check, test or proof failed, or some file could not be processed.
    Failure = 1,
    Usage = 2,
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

pub fn run() -> ExitCode {
    let outcome = match Cli::parse_from(std::env::args_os().map(settings::expand_bare_level)).command {
        Command::Opt(arguments) => opt::run(&arguments),
    };
    let exit = outcome.unwrap_or_else(|stop| {
        tell(format_args!("error: {}", stop.message));
        stop.exit
    });
    ExitCode::from(exit as u8)
}

/// Writes a line to standard error. If that is closed, there is nobody to tell.
fn tell(line: impl Display) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
