//! The flags that change a module beyond optimizing it. They are spelled as `spirv-opt` spells them.

use super::constants::Constants;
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
    /// Remove the inputs and outputs that are not used
    #[arg(long)]
    remove_unused_interface_variables: bool,
    /// Remove the capabilities and extensions that are not needed
    #[arg(long)]
    trim_capabilities: bool,
    /// Turn the output of `dxc -spirv -fcgl` into valid SPIR-V
    #[arg(long)]
    legalize_hlsl: bool,
    #[command(flatten)]
    pub constants: Constants,
    /// Fail if the output needs a larger id bound
    #[arg(long, value_name = "N", value_parser = parse_number)]
    max_id_bound: Option<u32>,
}

fn parse_number(text: &str) -> Result<u32, String> {
    let hexadecimal = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    let number = hexadecimal.map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16));
    number.map_err(|_| format!("`{text}` is not a whole number of 32 bits"))
}

impl Edits {
    pub fn add_to(&self, options: Options) -> Options {
        let options = options
            .strip_debug(self.strip_debug)
            .strip_nonsemantic(self.strip_nonsemantic)
            .remove_unused_bindings(self.remove_unused_bindings)
            .remove_unused_interface_variables(self.remove_unused_interface_variables)
            .trim_capabilities(self.trim_capabilities)
            .legalize_hlsl(self.legalize_hlsl);
        let options = self.constants.add_to(options);
        self.max_id_bound.into_iter().fold(options, Options::max_id_bound)
    }
}
