//! The methods of [`Target`] that need its rules and the back end.

use crate::check::Rule;
use crate::pipeline::audit;
use crate::support::error::Error;
use crate::target::Target;
use std::fmt;

impl Target {
    /// The likely mistakes in the target's files, each with its file and place: unknown features, entries that can have
    /// no effect, 32-bit ops that nothing lowers, and lowerings that fail a test. A built-in target has none.
    pub fn warnings(&self) -> Vec<String> {
        audit::warnings(self.data(), &[]).iter().map(Error::to_string).collect()
    }

    /// The rules of the files that the target names, to test or prove.
    pub fn rules(&self) -> Result<Vec<Rule>, Error> {
        let files = self.data().rules.iter().map(|(name, text)| Rule::parse_for(name, text, self));
        Ok(files.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// The name, or with `{:#}` a table of all its data in which `~` marks an estimate.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() {
            return f.write_str(self.name());
        }
        self.data().write_table(f)?;
        let lacking = self.description().map_or(Vec::new(), audit::all_unlowered);
        if !lacking.is_empty() {
            writeln!(f, "\nNo instruction computes these, and no rule lowers them:")?;
        }
        lacking.chunk_by(|one, other| one.0 == other.0).try_for_each(|ops| {
            writeln!(
                f,
                "{:<6}{}",
                ops[0].0.to_string(),
                ops.iter().map(|(_, op)| op.name()).collect::<Vec<_>>().join(" ")
            )
        })
    }
}
