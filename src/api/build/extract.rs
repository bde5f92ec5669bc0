//! Taking one function out of a module.

use crate::ir::{Cfg, Func, Module, Terminator, spv};
use crate::support::error::Error;

impl Module {
    /// A module that has only the function with this name, and what that uses. It keeps this one's float modes.
    ///
    /// The name is an entry point's or a debug name, with or without the signature that glslang adds to it.
    pub fn function(&self, name: &str) -> Result<Module, Error> {
        let mut module = self.clone();
        module.entry_points.retain(|entry| entry.name == name);
        let root = match module.entry_points.first() {
            Some(entry) => entry.func,
            None => self.function_named(name)?,
        };
        for (_, function) in module.functions.iter_mut().filter(|&(func, _)| func != root) {
            let is_defined = |&block| function.blocks[block].terminator != Terminator::Unreachable;
            if Cfg::new(function).order().iter().any(is_defined) {
                function.notes.decorations.retain(|decoration| !decoration.is(spv::Decoration::LinkageAttributes));
            }
        }
        if module.entry_points.is_empty() {
            module.former_entry_points.extend(self.entry_points.iter().cloned());
            module.export(root);
        }
        Ok(module)
    }

    fn function_named(&self, name: &str) -> Result<Func, Error> {
        let names =
            || self.functions.iter().filter_map(|(func, function)| Some((func, function.notes.name.as_deref()?)));
        let mut found: Vec<(Func, &str)> = names().filter(|&(_, full)| full == name).collect();
        if found.is_empty() {
            found.extend(names().filter(|(_, full)| full.split('(').next() == Some(name)));
        }
        let listed = |names: Vec<(Func, &str)>| names.iter().map(|(_, name)| format!(" `{name}`")).collect::<String>();
        let cause = match found[..] {
            [(func, _)] => return Ok(func),
            [] if names().next().is_none() => format!("no function is named `{name}`: the module has no debug names"),
            [] => format!("no function is named `{name}`; there are{}", listed(names().collect())),
            _ => format!("several functions are named `{name}`:{}", listed(found)),
        };
        Err(Error::Option { cause })
    }
}
