//! `eggshade explain`.

use super::constants::Constants;
use super::forms::{Form, Wgsl};
use super::settings::Settings;
use super::{Exit, Stop, files, forms, print};
use clap::Args;
use eggshade::Error;
use std::path::PathBuf;

pub const EXAMPLES: &str = "\
Examples:
  eggshade explain shader.spv                                each changed expression, its rules and its saving
  eggshade explain shader.spv --rules my.rules --rule mine   why `mine` did not fire, or did not win
  eggshade explain shader.spv --dot 2 | dot -Tsvg > 2.svg    the e-graph of the second change
  eggshade explain shader.spv --target rdna2 --emit linear   the changes on the way to that GPU's listing";

#[derive(Args)]
pub struct Arguments {
    /// The shader (SPIR-V, WGSL or text IR)
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Say what became of this rule
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Draw the e-graph of the changed value with this number, for Graphviz
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "1", conflicts_with = "rule")]
    dot: Option<usize>,
    /// The output whose run is explained; `linear` adds instruction selection and lowering
    #[arg(long, value_enum, default_value_t, value_name = "FORM")]
    emit: Form,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    constants: Constants,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Stop> {
    let (path, constants) = (&arguments.input, &arguments.constants);
    let optimizer =
        arguments.settings.optimizer_with(|options| constants.add_to(options)).inspect(super::settings::warn)?;
    let bytes = files::read(path).map_err(Stop::failure)?;
    constants.warn_of_unknown_names(&[&bytes]);
    let module = forms::read(path, &bytes, Wgsl::with(constants)).map_err(Stop::failure)?;
    let text = match (&arguments.rule, arguments.dot, arguments.emit == Form::Linear) {
        (Some(name), _, false) => optimizer.explain_rule(&module, name),
        (Some(name), _, true) => optimizer.explain_listing_rule(&module, name),
        (_, Some(number), false) => optimizer.explain_graph(&module, number),
        (_, Some(number), true) => optimizer.explain_listing_graph(&module, number),
        (.., false) => optimizer.explain(&module),
        (.., true) => optimizer.explain_listing(&module),
    };
    let text = text.map_err(|error| match error {
        Error::Option { .. } => Stop::usage(error),
        _ => Stop::failure(format_args!("{}: {error}", path.display())),
    })?;
    print(text)?;
    Ok(Exit::Success)
}
