//! A driver's figures for a shader, under names that are the same for every driver.

use super::Outcome;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The drivers' names for each figure, in lower case. Those that one driver reports are added up.
const INSTRUCTIONS: &[&str] = &["instructions", "instruction count"];
const REGISTERS: &[&str] =
    &["vgprs", "registers used", "register count", "number of gprs", "max live registers", "numusedvgprs"];
const SPILLS: &[&str] = &["spilled sgprs", "spilled vgprs", "spills", "spill count", "spills to memory"];

/// One machine program that was compiled from the shader.
pub struct Executable {
    pub lanes: u32,
    pub statistics: BTreeMap<String, f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub instructions: Option<u64>,
    pub registers: Option<u64>,
    pub spills: Option<u64>,
    /// How many invocations run together.
    pub lanes: u32,
    /// Everything that the driver reported, under its own names.
    pub all: BTreeMap<String, f64>,
}

impl Figures {
    /// Intel compiles a shader at several widths, of which the narrowest is there to compare most often.
    pub(super) fn of(executables: Vec<Executable>) -> Outcome<Figures> {
        let narrowest = executables.into_iter().min_by_key(|executable| executable.lanes);
        let Executable { lanes, statistics: all } = narrowest.ok_or("the driver gave no statistics")?;
        let sum = |names: &[&str]| {
            let named = all.iter().filter(|(name, _)| names.contains(&&*name.to_lowercase()));
            named.map(|(_, &value)| value as u64).reduce(u64::saturating_add)
        };
        Ok(Figures { instructions: sum(INSTRUCTIONS), registers: sum(REGISTERS), spills: sum(SPILLS), lanes, all })
    }
}
