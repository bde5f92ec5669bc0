//! How a pass declares itself to the pass manager.
//!
//! A pass says what kinds of change it makes, and after what kinds it may find new work. The manager skips it until
//! such a change has happened.

use super::{Context, ModuleContext};
use bitflags::bitflags;

bitflags! {
    /// Kinds of change to a function.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Changes: u8 {
        /// Values were replaced by others. Every pass runs again after this.
        const VALUES = 1;
        /// Instructions, parameters or whole constructs were removed.
        const REMOVED = 1 << 1;
        /// Loads and pointers were added or merged.
        const ACCESSES = 1 << 2;
        /// Blocks were merged or bypassed.
        const BLOCKS = 1 << 3;
        /// Instructions moved to other blocks.
        const MOVED = 1 << 4;
        /// Duplicate instructions were merged.
        const SHARED = 1 << 5;
        /// Block parameters became `select`s, which the e-graph can see through.
        const SELECTS = 1 << 6;
    }
}

/// The code of a pass.
#[derive(Clone, Copy)]
pub enum Run {
    /// Returns whether it made the changes that the pass declares.
    Function(fn(&mut Context) -> bool),
    /// Afterwards no analysis of any function is kept.
    Module(fn(&mut ModuleContext)),
}

pub struct Pass {
    /// What `--disable` calls it.
    pub name: &'static str,
    alias: Option<&'static str>,
    pub run: Run,
    /// The changes after which it may find new work.
    pub triggers: Changes,
    pub changes: Changes,
    /// Whether a second run in a row would find nothing.
    pub is_idempotent: bool,
    /// Whether the output would be wrong without it.
    pub is_required: bool,
}

impl Pass {
    pub const fn function(name: &'static str, run: fn(&mut Context) -> bool) -> Pass {
        Pass::new(name, Run::Function(run))
    }

    pub const fn module(name: &'static str, run: fn(&mut ModuleContext)) -> Pass {
        Pass::new(name, Run::Module(run))
    }

    const fn new(name: &'static str, run: Run) -> Pass {
        let values = Changes::VALUES;
        Pass { name, alias: None, run, triggers: values, changes: values, is_idempotent: false, is_required: false }
    }

    /// An earlier name, which `--disable` still takes.
    pub const fn alias(self, alias: &'static str) -> Pass {
        Pass { alias: Some(alias), ..self }
    }

    /// The changes, beside [`Changes::VALUES`], after which it should run again.
    pub const fn also_after(self, changes: &[Changes]) -> Pass {
        match changes {
            [] => self,
            [first, rest @ ..] => Pass { triggers: self.triggers.union(*first), ..self }.also_after(rest),
        }
    }

    /// The changes that it makes, if they are less than [`Changes::VALUES`].
    pub const fn makes(self, changes: Changes) -> Pass {
        Pass { changes, ..self }
    }

    pub const fn idempotent(self) -> Pass {
        Pass { is_idempotent: true, ..self }
    }

    /// Makes it a pass that cannot be disabled.
    pub const fn required(self) -> Pass {
        Pass { is_required: true, ..self }
    }

    /// Whether `--disable` means this pass by `name`.
    pub fn is_called(&self, name: &str) -> bool {
        !self.is_required && (self.name == name || self.alias == Some(name))
    }
}
