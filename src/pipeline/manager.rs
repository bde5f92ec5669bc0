//! The pass manager: runs a schedule, skips the passes that have nothing to do, and keeps each function's analyses.

use super::schedule::Step;
use crate::analysis::control_flow::{ControlFlow, FunctionView};
use crate::analysis::ranges::{self, InitialRanges};
use crate::egraph::{self, Restricted};
use crate::ir::{self, Func, Module};
use crate::passes::pass::{Changes, Pass, Run};
use crate::passes::{Context, ModuleContext, Settings};
use crate::target::Estimate;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// Serves one module. While it is in use, nothing else may change the module's control flow.
pub struct PassManager<'a> {
    pub settings: Settings<'a>,
    /// The names given to `--disable`.
    disabled: &'a [String],
    live: Vec<Func>,
    /// The module is a library whose functions do not call each other, so all arguments come from outside.
    has_defined_params: bool,
    control_flow: SecondaryMap<Func, Option<ControlFlow>>,
    /// What the last [`Step::Estimate`] found.
    estimates: SecondaryMap<Func, Estimate>,
    pub skips_estimates: bool,
}

impl<'a> PassManager<'a> {
    pub fn new(module: &Module, settings: Settings<'a>, disabled: &'a [String]) -> PassManager<'a> {
        let live = module.call_order();
        PassManager {
            settings,
            disabled,
            has_defined_params: module.entry_points.is_empty()
                && live.iter().all(|&func| module.callees(func).is_empty()),
            live,
            control_flow: SecondaryMap::new(),
            estimates: SecondaryMap::new(),
            skips_estimates: false,
        }
    }

    /// The functions that can run, callees first.
    pub fn live(&self) -> &[Func] {
        &self.live
    }

    pub fn control_flow(&mut self, module: &Module, func: Func) -> &ControlFlow {
        self.control_flow[func].get_or_insert_with(|| ControlFlow::new(&module.functions[func]))
    }

    /// Runs `steps` on a module. Each function goes through a whole stretch of function passes before the next one.
    pub fn run(&mut self, module: &mut Module, steps: &[Step]) {
        for stretch in steps.chunk_by(|a, b| module_pass(a).is_none() && module_pass(b).is_none()) {
            match module_pass(&stretch[0]) {
                Some((pass, _, _)) if is_disabled(pass, self.disabled) => {}
                Some((pass, run, clean_up)) => {
                    self.run_module(module, clean_up, run);
                    debug_assert!(
                        self.settings.modes.is_legalizing || ir::verify(module).is_ok(),
                        "after `{}`: {:?}",
                        pass.name,
                        ir::verify(module)
                    );
                }
                None => self.live.clone().into_iter().for_each(|func| _ = self.run_on(module, func, stretch)),
            }
        }
    }

    /// Runs the code of a module pass, which gets these steps to clean up with.
    pub fn run_module<T>(
        &mut self,
        module: &mut Module,
        clean_up: &[Step],
        run: impl FnOnce(&mut ModuleContext) -> T,
    ) -> T {
        let clean_up = &|cx: &mut Context| _ = FunctionRun::new(self.disabled).steps(cx, clean_up);
        self.control_flow.clear();
        run(&mut ModuleContext { module, live: &mut self.live, settings: self.settings, clean_up })
    }

    /// Runs function passes on one function, and returns what they changed.
    pub fn run_on(&mut self, module: &mut Module, func: Func, steps: &[Step]) -> Changes {
        let (workgroup, is_fragment) = (ranges::workgroup_size(module, func), module.is_fragment(func));
        let function = &mut module.functions[func];
        let cfg = self.control_flow[func].take().unwrap_or_else(|| ControlFlow::new(function));
        let mut cx = Context { workgroup, ..Context::with_cfg(&mut module.decls, function, cfg, self.settings) };
        let mut run =
            FunctionRun { is_fragment, skips_estimates: self.skips_estimates, ..FunctionRun::new(self.disabled) };
        let changes = run.steps(&mut cx, steps);
        if let Some(estimate) = run.estimate {
            self.estimates[func] = estimate;
        }
        self.control_flow[func] = Some(cx.cfg);
        changes
    }

    /// The cost of the module at the last [`Step::Estimate`], in simple scalar instructions.
    pub fn estimate(&self, module: &Module) -> f64 {
        self.settings.costs.total(&self.live, &module.roots(), &self.estimates)
    }

    /// Runs one round of the e-graph on a function, which keeps its control flow. Returns whether it may have changed.
    pub fn optimize_arithmetic(
        &mut self,
        module: &mut Module,
        func: Func,
        restricted: Restricted,
        settings: &egraph::Settings,
    ) -> bool {
        let (log, has_defined_params) = (&mut self.settings.log.borrow_mut(), self.has_defined_params);
        let cfg = self.control_flow(module, func);
        let view = FunctionView { decls: &module.decls, function: &module.functions[func], cfg, modes: settings.modes };
        let ranges = InitialRanges::new(&view, ranges::workgroup_size(module, func));
        let known = (cfg, &ranges, has_defined_params);
        egraph::optimize(&mut module.decls, &mut module.functions[func], known, restricted, settings, log)
    }
}

/// A module pass, its code, and the steps that it cleans up with.
type ModuleStep = (&'static Pass, fn(&mut ModuleContext), &'static [Step]);

fn module_pass(step: &Step) -> Option<ModuleStep> {
    match *step {
        Step::Run(pass @ &Pass { run: Run::Module(run), .. }) => Some((pass, run, &[])),
        Step::RunWith(pass @ &Pass { run: Run::Module(run), .. }, clean_up) => Some((pass, run, clean_up)),
        _ => None,
    }
}

fn is_disabled(pass: &Pass, disabled: &[String]) -> bool {
    disabled.iter().any(|name| pass.is_called(name))
}

/// One function on its way through a list of steps.
struct FunctionRun<'a> {
    disabled: &'a [String],
    /// The passes that have run, and that no change has given new work since.
    settled: SmallVec<[&'static Pass; 24]>,
    is_fragment: bool,
    skips_estimates: bool,
    estimate: Option<Estimate>,
}

impl<'a> FunctionRun<'a> {
    fn new(disabled: &'a [String]) -> FunctionRun<'a> {
        FunctionRun { disabled, settled: SmallVec::new(), is_fragment: false, skips_estimates: false, estimate: None }
    }

    fn steps(&mut self, cx: &mut Context, steps: &[Step]) -> Changes {
        let run = |step: &Step| match *step {
            Step::Run(pass) | Step::RunWith(pass, _) => self.pass(cx, pass),
            Step::Estimate(inner) => {
                self.estimate = (!self.skips_estimates).then(|| self.estimate_after(cx, inner));
                Changes::empty()
            }
            Step::Steps(inner) => self.steps(cx, inner),
            Step::Repeat(times, inner) => {
                (0..times).map(|_| self.steps(cx, inner)).take_while(|changes| !changes.is_empty()).collect()
            }
        };
        steps.iter().map(run).collect()
    }

    fn estimate_after(&self, cx: &mut Context, steps: &[Step]) -> Estimate {
        let estimate = |cx: &Context| cx.settings.costs.estimate(&cx.view(), &cx.loops(), self.is_fragment);
        let loops = cx.loops();
        if steps.is_empty() || cx.cfg.order().iter().all(|&block| loops.depth(block) == 0) {
            return estimate(cx);
        }
        let (mut function, workgroup) = (cx.function.clone(), cx.workgroup);
        let mut copy = Context { workgroup, ..Context::with_cfg(cx.decls, &mut function, cx.cfg.clone(), cx.settings) };
        FunctionRun { settled: self.settled.clone(), ..FunctionRun::new(self.disabled) }.steps(&mut copy, steps);
        estimate(&copy)
    }

    fn pass(&mut self, cx: &mut Context, pass: &'static Pass) -> Changes {
        if self.settled.iter().any(|&settled| std::ptr::eq(settled, pass)) || is_disabled(pass, self.disabled) {
            return Changes::empty();
        }
        let Run::Function(run) = pass.run else { unreachable!("`{}` is scheduled among function passes", pass.name) };
        let declared = if run(cx) { pass.changes } else { Changes::empty() };
        let changes = declared | std::mem::replace(&mut cx.changes, Changes::empty());
        if !changes.is_empty() {
            debug_assert_eq!(ir::verify_alone(cx.decls, cx.function), Ok(()), "after `{}`", pass.name);
            cx.settings.log.borrow_mut().trace.iter_mut().for_each(|trace| trace.note_pass(pass.name));
            self.settled.retain(|settled| !settled.triggers.intersects(changes));
        }
        if pass.is_idempotent || !pass.triggers.intersects(changes) {
            self.settled.push(pass);
        }
        changes
    }
}
