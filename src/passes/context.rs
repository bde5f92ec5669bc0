//! What a pass is given to work on.

use super::pass::Changes;
use crate::analysis::control_flow::{ControlFlow, FunctionView};
use crate::analysis::structure::Structure;
use crate::egraph::{self, RewriteLog};
use crate::ir::{Decls, Func, Function, InstData, Loops, Modes, Module};
use crate::semantics::FloatMode;
use crate::target::Costs;
use std::cell::RefCell;
use std::rc::Rc;

/// How many instructions unrolling one loop may add. With 0, such loops are left to the driver.
#[derive(Clone, Copy)]
pub struct UnrollGrowth {
    pub usual: usize,
    /// For a loop that the shader asks to have unrolled, if it is more.
    pub on_request: usize,
}

impl UnrollGrowth {
    pub const NONE: UnrollGrowth = UnrollGrowth { usual: 0, on_request: 0 };
}

/// What stays the same for all functions of a module.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub modes: &'a Modes,
    pub costs: &'a Costs,
    pub unroll_growth: UnrollGrowth,
    /// The rules for SPIR-V output. [`Self::for_rules`] gives these settings as they currently apply.
    pub arithmetic: egraph::Settings<'a>,
    pub float: FloatMode,
    pub invariant_position: bool,
    pub log: &'a RefCell<RewriteLog>,
}

impl<'a> Settings<'a> {
    /// What rules may do now. Earlier rewrites can have reduced their freedoms.
    pub fn for_rules(&self) -> egraph::Settings<'a> {
        egraph::Settings { freedoms: self.log.borrow().freedoms(self.float), ..self.arithmetic }
    }
}

/// A function that is being optimized, with its cached analyses.
pub struct Context<'a> {
    pub decls: &'a mut Decls,
    pub function: &'a mut Function,
    pub modes: &'a Modes,
    pub settings: Settings<'a>,
    /// A pass that changes an edge or a merge must call [`Self::invalidate_cfg`].
    pub cfg: ControlFlow,
    /// The size of the workgroups that run the function, if it is known.
    pub workgroup: Option<[u32; 3]>,
    /// How many instructions may still be added to the function. The first pass that adds any sets it.
    pub growth_left: Option<usize>,
    /// The same for instructions that rules add.
    pub rewrite_growth_left: Option<usize>,
    /// What the current pass has changed, if that differs from what it declares.
    pub changes: Changes,
}

impl<'a> Context<'a> {
    pub fn new(decls: &'a mut Decls, function: &'a mut Function, settings: Settings<'a>) -> Context<'a> {
        let cfg = ControlFlow::new(function);
        Context::with_cfg(decls, function, cfg, settings)
    }

    pub fn with_cfg(
        decls: &'a mut Decls,
        function: &'a mut Function,
        cfg: ControlFlow,
        settings: Settings<'a>,
    ) -> Context<'a> {
        let (modes, changes) = (settings.modes, Changes::empty());
        Context {
            decls,
            function,
            modes,
            settings,
            cfg,
            workgroup: None,
            growth_left: None,
            rewrite_growth_left: None,
            changes,
        }
    }

    /// Discards the analyses of the control flow, which the pass has changed.
    pub fn invalidate_cfg(&mut self) {
        self.cfg = ControlFlow::new(self.function);
    }

    pub fn structure(&self) -> Rc<Structure> {
        self.cfg.structure(self.function)
    }

    pub fn loops(&self) -> Rc<Loops> {
        self.cfg.loops(self.function)
    }

    /// What an instruction costs on the target, in the units of its thresholds.
    pub fn price(&self, data: &InstData) -> u32 {
        self.settings.costs.instruction(self.decls, self.function, data)
    }

    pub fn view(&self) -> FunctionView<'_> {
        FunctionView { decls: self.decls, function: self.function, cfg: &self.cfg, modes: self.modes }
    }
}

/// A module that is being optimized as a whole.
pub struct ModuleContext<'a> {
    pub module: &'a mut Module,
    /// The functions that can run, callees first. A pass that removes calls updates it.
    pub live: &'a mut Vec<Func>,
    pub settings: Settings<'a>,
    /// Runs the function passes that the schedule has given to this pass.
    pub clean_up: &'a dyn Fn(&mut Context),
}
