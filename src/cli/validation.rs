//! The flags that add checks of the input and the output. They are spelled as `spirv-opt` spells them.

use clap::Args;
use clap::builder::PossibleValuesParser;
use eggshade::Module;

/// Each environment, and the minor version of the newest SPIR-V that it takes.
const ENVIRONMENTS: [(&str, u32); 18] = [
    ("vulkan1.0", 0),
    ("vulkan1.1", 3),
    ("vulkan1.1spv1.4", 4),
    ("vulkan1.2", 5),
    ("vulkan1.3", 6),
    ("vulkan1.4", 6),
    ("spv1.0", 0),
    ("spv1.1", 1),
    ("spv1.2", 2),
    ("spv1.3", 3),
    ("spv1.4", 4),
    ("spv1.5", 5),
    ("spv1.6", 6),
    ("opengl4.0", 0),
    ("opengl4.1", 0),
    ("opengl4.2", 0),
    ("opengl4.3", 0),
    ("opengl4.5", 0),
];

#[derive(Args)]
#[command(next_help_heading = "Checking")]
pub struct Validation {
    /// Fail if the SPIR-V is too new for this environment, such as vulkan1.2 or spv1.5
    #[arg(long, value_name = "ENV", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(ENVIRONMENTS.map(|(name, _)| name)))]
    target_env: Option<String>,
    /// Do not check --target-env. The input is verified regardless
    #[arg(long)]
    skip_validation: bool,
    /// Read the SPIR-V output back and verify it before writing it
    #[arg(long)]
    validate_after_all: bool,
}

impl Validation {
    /// Checks a whole module. `is_ours` is false for one that was passed on unchanged, and so cannot be read.
    pub fn check(&self, spirv: &[u8], is_ours: bool) -> Result<(), String> {
        let environment = ENVIRONMENTS.iter().find(|(name, _)| Some(*name) == self.target_env.as_deref());
        if environment.is_none() && !self.validate_after_all {
            return Ok(());
        }
        let words = eggshade::spirv_words(spirv).map_err(|error| error.to_string())?;
        let minor = words.get(1).map_or(0, |version| version >> 8 & 0xff);
        if let Some((name, newest)) = environment.filter(|(_, newest)| minor > *newest && !self.skip_validation) {
            return Err(format!("this is SPIR-V 1.{minor}, and {name} takes nothing newer than 1.{newest}"));
        }
        if self.validate_after_all && is_ours {
            Module::from_spirv(&words).map_err(|error| format!("the output does not verify: {error}"))?;
        }
        Ok(())
    }
}
