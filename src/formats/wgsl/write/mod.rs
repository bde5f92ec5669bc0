//! From a module without calls to WGSL that both naga and Dawn accept.
//!
//! naga's own writer is not used. It renames what ends in a digit, and neither keeps overrides nor knows Dawn's rules
//! of uniformity.

mod body;
mod declarations;
mod helpers;
mod images;
mod interface;
mod memory;
mod names;
mod operators;
mod prepare;
mod tree;
mod types;
mod uniformity;
mod usage;
mod values;

use super::{parse, unsupported, validate, with_enough_stack};
use crate::ir::{Decls, Global, Module};
use crate::support::error::Error;
use crate::support::hash::HashMap;
use names::Names;
use std::collections::BTreeSet;
use usage::Usage;

/// The error says what WGSL lacks.
type Outcome<T = String> = Result<T, String>;

struct Writer<'a> {
    module: &'a Module,
    decls: &'a Decls,
    usage: Usage,
    names: Names,
    /// What each variable and override is called.
    globals: HashMap<Global, String>,
    types: HashMap<(crate::ir::Type, types::Storage), String>,
    /// `enable` and `diagnostic`.
    directives: BTreeSet<&'static str>,
    structs: String,
    helpers: BTreeSet<&'static str>,
}

pub fn write(mut module: Module) -> Result<String, Error> {
    let refuse = |lack: String| unsupported(format!("WGSL cannot express this module: {lack}"));
    if module.entry_points.is_empty() {
        return Err(refuse("it has no entry point".into()));
    }
    prepare::run(&mut module);
    let (mut text, mut names) = Writer::new(&module, Names::default()).write().map_err(refuse)?;
    if let Some(careful) = names.without_shadowing(&text) {
        (text, names) = Writer::new(&module, careful).write().map_err(refuse)?;
    }
    // This finds what else WebGPU forbids, such as a layout or a use of a resource.
    with_enough_stack(&text, || validate(&text, &parse(&text)?)).map_err(|error| match (names.shadowed(), error) {
        (Some(name), _) => refuse(format!("`{name}` hides a built-in of that name, which the output needs; rename it")),
        (_, Error::Text { cause, excerpt, .. }) => refuse(format!("{cause}, in\n{excerpt}")),
        (_, other) => refuse(other.to_string()),
    })?;
    Ok(text)
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module, names: Names) -> Writer<'a> {
        let (globals, types, directives, structs, helpers) = Default::default();
        Writer {
            module,
            decls: &module.decls,
            usage: Usage::new(module),
            names,
            globals,
            types,
            directives,
            structs,
            helpers,
        }
    }

    fn write(mut self) -> Outcome<(String, Names)> {
        let entries = &self.module.entry_points;
        let names: Vec<String> = entries.iter().map(|entry| self.names.claim_first(&entry.name)).collect();
        let declarations = self.declarations()?;
        let functions = entries.iter().zip(&names).map(|(entry, name)| self.entry_point(entry, name));
        let functions: Vec<String> = functions.collect::<Outcome<_>>()?;
        let lines = |set: BTreeSet<&str>| set.into_iter().map(|line| format!("{line}\n")).collect();
        let parts =
            [lines(self.directives), self.structs, declarations, lines(self.helpers)].into_iter().chain(functions);
        let parts: Vec<String> =
            parts.filter(|part| !part.is_empty()).map(|part| format!("{}\n", part.trim_end())).collect();
        Ok((parts.join("\n"), self.names))
    }
}
