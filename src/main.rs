//! The `eggshade` command.

fn main() -> std::process::ExitCode {
    eggshade::cli::main(std::env::args_os(), None).into()
}
