//! The flags that change a module beyond optimizing it. They are spelled as `spirv-opt` spells them.

use clap::Args;
use eggshade::Options;

#[derive(Args)]
#[command(next_help_heading = "Changing the module")]
pub struct Edits {
    /// Remove names, source lines and debug information
    #[arg(long)]
    strip_debug: bool,
    /// Remove NonSemantic instructions and HLSL's reflection decorations
    #[arg(long)]
    strip_nonsemantic: bool,
    /// Remove the buffers, images and samplers that are not used
    #[arg(long)]
    remove_unused_bindings: bool,
    /// Set the defaults of specialization constants or WGSL overrides, as in "0:64 3:true"
    #[arg(long = "set-spec-const-default-value", value_name = "ID:VALUE ...", value_parser = parse_defaults)]
    defaults: Vec<Defaults>,
    /// Turn specialization constants into plain ones
    #[arg(long)]
    freeze_spec_const: bool,
    /// Fail if the output needs a larger id bound
    #[arg(long, value_name = "N", value_parser = parse_number)]
    max_id_bound: Option<u32>,
}

#[derive(Clone)]
struct Defaults(Vec<(u32, String)>);

fn parse_number(text: &str) -> Result<u32, String> {
    let number = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
    number.map_err(|_| format!("`{text}` is not a whole number of 32 bits"))
}

fn parse_defaults(text: &str) -> Result<Defaults, String> {
    let pairs = text.split_whitespace().map(|pair| match pair.split_once(':') {
        Some((id, value)) if !value.is_empty() => Ok((parse_number(id)?, value.to_owned())),
        _ => Err(format!("`{pair}` is not ID:VALUE")),
    });
    pairs.collect::<Result<_, _>>().map(Defaults)
}

impl Edits {
    /// The value given for each id, in the order given.
    pub fn defaults(&self) -> impl Iterator<Item = (u32, &str)> {
        self.defaults.iter().flat_map(|list| &list.0).map(|(id, value)| (*id, value.as_str()))
    }

    pub fn add_to(&self, options: Options) -> Options {
        let options = options
            .strip_debug(self.strip_debug)
            .strip_nonsemantic(self.strip_nonsemantic)
            .remove_unused_bindings(self.remove_unused_bindings)
            .freeze_spec_constants(self.freeze_spec_const);
        let options = self.defaults().fold(options, |options, (id, value)| options.spec_constant(id, value));
        self.max_id_bound.into_iter().fold(options, Options::max_id_bound)
    }
}
