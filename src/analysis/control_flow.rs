//! The analyses of one function's control flow. Each is computed when first needed, and kept until an edge changes.

use super::structure::Structure;
use crate::ir::{Cfg, Decls, Function, Loops, Modes};
use std::cell::OnceCell;
use std::ops::Deref;
use std::rc::Rc;

/// A [`Cfg`], with the analyses that depend on nothing else. They are handed out as snapshots, so a pass can keep one
/// while it edits the function.
#[derive(Clone)]
pub struct ControlFlow {
    cfg: Cfg,
    structure: OnceCell<Rc<Structure>>,
    loops: OnceCell<Rc<Loops>>,
}

impl ControlFlow {
    pub fn new(function: &Function) -> ControlFlow {
        ControlFlow { cfg: Cfg::new(function), structure: OnceCell::new(), loops: OnceCell::new() }
    }

    pub fn structure(&self, function: &Function) -> Rc<Structure> {
        self.structure.get_or_init(|| Rc::new(Structure::new(function, &self.cfg))).clone()
    }

    pub fn loops(&self, function: &Function) -> Rc<Loops> {
        self.loops.get_or_init(|| Rc::new(Loops::new(function, &self.cfg))).clone()
    }
}

impl Deref for ControlFlow {
    type Target = Cfg;

    fn deref(&self) -> &Cfg {
        &self.cfg
    }
}

/// What an analysis reads of a function.
#[derive(Clone, Copy)]
pub struct FunctionView<'a> {
    pub decls: &'a Decls,
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub modes: &'a Modes,
}
