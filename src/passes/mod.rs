//! The passes that need control flow, and the order in which they run.
//!
//! [`prepare`] takes a module from a front end's form to what the e-graph wants: no calls, no local variables, no
//! structs, no branches on constants. [`cleanup`] follows a round of the e-graph. Each pass has a file, takes about
//! linear time and reports whether it changed anything; debug builds verify the function after every change.

mod cfg;
mod debug_values;
pub mod edit;
mod inline;
pub mod interface;
mod loops;
mod memory;
mod pass;
mod price;
mod scalar;

use crate::ir::{Cfg, Decls, Function, Modes, Module};
use crate::support::hash::HashSet;
use cfg::{dissolve, hoist, if_convert, simplify, sink, speculate};
use loops::{exits, unroll};
use memory::{copy_arrays, gvn, localize, mem2reg, narrow_loads, sroa, tables, workgroup};
pub use pass::{Pass, PassSet};
pub use scalar::fast_math;
use scalar::{composites, dce, merge_params, sccp, value_ranges};

/// One change can expose another without end; after this many rounds the rest is left.
const MAX_ROUNDS: usize = 8;

/// Everything that comes before the e-graph.
pub fn prepare(module: &mut Module, modes: &Modes, disabled: PassSet) {
    let mut live = module.call_order();
    if live.len() > 1 && !disabled.contains(Pass::Inline) {
        inline::calls::run(module, modes, &live, disabled);
        live = module.call_order();
        // Nothing need spend time on the functions that are no longer called.
        let kept: HashSet<_> = live.iter().copied().collect();
        for func in module.functions.keys().filter(|&func| !kept.contains(&func)) {
            module.functions[func] = Function::new(module.functions[func].result);
        }
    }
    if !disabled.contains(Pass::Privates) {
        localize::run(module, &live);
    }
    debug_assert_eq!(crate::ir::verify(module), Ok(()), "after inlining and localizing private variables");
    for func in live {
        let workgroup = workgroup::size(module, func);
        Body { workgroup, ..Body::new(&mut module.decls, &mut module.functions[func], modes, disabled) }.prepare();
    }
}

/// Unrolls the loops that [`prepare`] left to a driver, where that adds at most `max_growth` instructions for each.
pub fn unroll_further(module: &mut Module, modes: &Modes, disabled: PassSet, max_growth: usize) {
    for func in module.call_order().into_iter().filter(|_| max_growth > unroll::MAX_GROWTH) {
        Body::new(&mut module.decls, &mut module.functions[func], modes, disabled).unroll(max_growth);
    }
}

/// Simplifies a function after a round of the e-graph. Returns whether another round may find something new.
pub fn cleanup(decls: &mut Decls, function: &mut Function, modes: &Modes, disabled: PassSet) -> bool {
    Body::new(decls, function, modes, disabled).simplify()
}

/// A function under work.
pub struct Body<'a> {
    decls: &'a mut Decls,
    function: &'a mut Function,
    modes: &'a Modes,
    /// Whoever changes an edge or a merge calls [`Self::refresh`].
    cfg: Cfg,
    disabled: PassSet,
    /// The passes that may find something to do.
    due: PassSet,
    /// The size of the workgroups that run it, if that is known.
    workgroup: Option<[u32; 3]>,
}

impl<'a> Body<'a> {
    fn new(decls: &'a mut Decls, function: &'a mut Function, modes: &'a Modes, disabled: PassSet) -> Body<'a> {
        Body { cfg: Cfg::new(function), decls, function, modes, disabled, due: PassSet::ALL, workgroup: None }
    }

    fn refresh(&mut self) {
        self.cfg = Cfg::new(self.function);
    }

    /// Runs `pass`, unless it is turned off or nothing that it could use has changed since its last run.
    fn run(&mut self, pass: Pass, run: impl FnOnce(&mut Body) -> bool) -> bool {
        let changed = self.due.remove(pass) && !self.disabled.contains(pass) && run(self);
        if changed {
            debug_assert_eq!(crate::ir::verify_alone(self.decls, self.function), Ok(()), "after `{pass}`");
            self.due.extend(pass.wakes());
        }
        changed
    }

    fn unroll(&mut self, max_growth: usize) {
        let mut budget = unroll::budget(self, max_growth);
        for _ in 0..unroll::MAX_LEVELS {
            if !self.run(Pass::Unroll, |body| unroll::run(body, max_growth, &mut budget)) {
                break;
            }
            self.simplify();
        }
    }

    /// Simplifies, and runs the passes that need constants to be known but do not gain from the e-graph.
    fn prepare(&mut self) {
        self.simplify();
        if self.run(Pass::Workgroup, workgroup::run) | self.run(Pass::Exits, exits::run) {
            self.simplify();
        }
        self.unroll(unroll::MAX_GROWTH);
        if self.run(Pass::Lift, speculate::run) {
            self.simplify();
        }
    }

    /// Runs all passes until they settle. Returns whether the e-graph would see other values than before.
    fn simplify(&mut self) -> bool {
        let mut revealed = false;
        for _ in 0..MAX_ROUNDS {
            revealed |= self.promote() | self.fold();
            self.run(Pass::Tables, tables::run);
            revealed |= self.run(Pass::CopyArrays, copy_arrays::run);
            revealed |= self.run(Pass::Forward, gvn::run);
            revealed |= self.run(Pass::Paths, value_ranges::run);
            revealed |= self.run(Pass::Params, merge_params::run);
            self.run(Pass::Dce, dce::run);
            revealed |= self.run(Pass::Narrow, narrow_loads::run);
            self.reshape();
            self.run(Pass::Hoist, hoist::run);
            if self.run(Pass::Sink, sink::run) {
                revealed = true;
                self.run(Pass::Dce, dce::run);
            }
            revealed |= self.run(Pass::Select, if_convert::run);
            self.run(Pass::Tidy, simplify::run);
        }
        revealed
    }

    /// One quick round, for a function that is about to be copied into its callers.
    fn shrink(&mut self) {
        self.due = PassSet::ALL;
        self.promote();
        self.fold();
        self.run(Pass::Dce, dce::run);
        self.reshape();
    }

    fn promote(&mut self) -> bool {
        self.run(Pass::Split, sroa::run) | self.run(Pass::Ssa, mem2reg::run)
    }

    fn fold(&mut self) -> bool {
        self.run(Pass::Composites, composites::run) | self.run(Pass::Sccp, sccp::run)
    }

    fn reshape(&mut self) {
        self.run(Pass::Flatten, dissolve::run);
        self.run(Pass::Tidy, simplify::run);
    }
}
