//! The schedule that turns DXC's raw output into valid SPIR-V. `passes::legalize` says what that takes.
//!
//! It starts with the least that can work, and while faults remain it goes further: the loops around the faults are
//! unrolled, then all loops that ask for it, and then every function is inlined.

use super::manager::PassManager;
use super::{Pipeline, schedule};
use crate::egraph::RewriteLog;
use crate::ir::{self, Func, Modes, Module};
use crate::passes::inline::calls;
use crate::passes::legalize::faults::{self, Fault, Kind};
use crate::passes::legalize::{diagnosis, entry_points, flatten, interlock, non_uniform};
use crate::passes::loops::unroll;
use crate::passes::{Context, UnrollGrowth};
use crate::support::error::Error;
use crate::support::hash::HashSet;
use std::cell::RefCell;

/// How many instructions inlining and unrolling may add for the sake of legality.
const MAX_GROWTH: usize = 1_000_000;
/// How many times loops are unrolled. Each turn does one level of nesting, or one loop whose bound another computes.
const MAX_TURNS: usize = 64;
/// The high half of the generator word in what DXC writes.
const DXC: u32 = 14;

impl Pipeline {
    /// Legalizes the module if it needs that, and notes whether it is then valid.
    pub fn legalize(&self, module: &mut Module, is_requested: bool, log: &RefCell<RewriteLog>) -> Result<(), Error> {
        module.must_validate = ir::validate(module).is_ok();
        let is_hlsl = is_requested || module.generator >> 16 == DXC;
        if is_hlsl {
            entry_points::mark_volatile(module);
        }
        if is_hlsl && !module.must_validate {
            entry_points::complete_interfaces(module);
            module.must_validate = ir::validate(module).is_ok();
        }
        if module.entry_points.is_empty() || module.must_validate && !is_hlsl {
            return Ok(());
        }
        let modes = Modes::legalizing(module);
        // Limits on rewrites, and `explain`, are about the optimization that follows.
        let own_log = RefCell::new(RewriteLog::new(None));
        let manager = PassManager::new(module, self.pass_settings(&modes, UnrollGrowth::NONE, &own_log), &[]);
        let faults = faults::find(module, manager.live(), is_hlsl);
        let has_odd_globals = is_hlsl && flatten::wanted(&module.decls).next().is_some();
        let is_settled = !is_hlsl || module.must_validate && interlock::users(module, manager.live()).is_empty();
        if faults.is_empty() && !has_odd_globals && is_settled {
            return Ok(());
        }
        let mut legalizer = Legalizer { module, manager, faults, is_hlsl, room: MAX_GROWTH };
        legalizer.remove_faults(has_odd_globals)?;
        log.borrow_mut().failure = legalizer.finish()?;
        Ok(())
    }

    /// Leaves only the entry points, so that each use of a pointer or a resource leads back to its variable.
    #[cfg(any(feature = "cli", feature = "wgsl"))]
    pub fn inline_all(&self, module: &mut Module) -> Result<(), Error> {
        let (modes, log) = (Modes::new(module), RefCell::new(RewriteLog::new(None)));
        let mut manager = PassManager::new(module, self.pass_settings(&modes, UnrollGrowth::NONE, &log), &[]);
        let had_room =
            manager.run_module(module, schedule::SHRINK_CALLEE, |cx| calls::inline(cx, &|_| true, &mut { MAX_GROWTH }));
        let reason = || format!("inlining would add more than the limit of {MAX_GROWTH} instructions");
        had_room.then_some(()).ok_or_else(|| Error::Unsupported { reason: reason() })
    }
}

struct Legalizer<'a> {
    module: &'a mut Module,
    manager: PassManager<'a>,
    faults: Vec<Fault>,
    is_hlsl: bool,
    room: usize,
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::Legalize { cause: format!("cannot legalize: {cause}") }
}

fn too_large() -> Error {
    refusal(format_args!("inlining and unrolling would add more than the limit of {MAX_GROWTH} instructions"))
}

impl Legalizer<'_> {
    fn remove_faults(&mut self, has_odd_globals: bool) -> Result<(), Error> {
        let required = self.involved();
        self.inline(&|func| has_odd_globals || required.contains(&func))?;
        if has_odd_globals {
            // Their indices must be constants too.
            for _ in 0..MAX_TURNS {
                if !self.unroll(false)? {
                    break;
                }
            }
        }
        self.unroll_as_needed()?;
        if !self.faults.is_empty() && self.manager.live().len() > self.module.roots().len() {
            self.inline(&|_| true)?;
            self.unroll_as_needed()?;
        }
        Ok(())
    }

    /// The functions that have a fault or an interlock, those that a faulty call calls, and all their callers.
    fn involved(&self) -> HashSet<Func> {
        let (module, live) = (&*self.module, self.manager.live());
        let callees = self.faults.iter().filter_map(|fault| module.functions[fault.func].insts[fault.inst].callee());
        let mut involved: HashSet<Func> =
            self.faults.iter().map(|fault| fault.func).chain(callees).chain(interlock::users(module, live)).collect();
        for &func in live {
            if module.callees(func).iter().any(|callee| involved.contains(callee)) {
                involved.insert(func);
            }
        }
        involved
    }

    fn inline(&mut self, required: &dyn Fn(Func) -> bool) -> Result<(), Error> {
        let had_room = self
            .manager
            .run_module(self.module, schedule::SHRINK_CALLEE, |cx| calls::inline(cx, required, &mut self.room));
        had_room.then(|| self.resolve()).ok_or_else(too_large)
    }

    fn resolve(&mut self) {
        self.manager.run(self.module, schedule::RESOLVE_RESOURCES);
        self.faults = faults::find(self.module, self.manager.live(), self.is_hlsl);
    }

    fn unroll_as_needed(&mut self) -> Result<(), Error> {
        for _ in 0..MAX_TURNS {
            if self.faults.is_empty() || !self.unroll(true)? && !self.unroll(false)? {
                break;
            }
        }
        Ok(())
    }

    /// Unrolls one level of the loops that ask for it, or of those that also hold a fault. Returns whether there were any.
    fn unroll(&mut self, only_faulty: bool) -> Result<bool, Error> {
        let faulty: HashSet<_> = self.faults.iter().map(|fault| (fault.func, fault.block)).collect();
        let changed = self.manager.run_module(self.module, &[], |context| {
            context.live.iter().try_fold(false, |changed, &func| {
                let mut cx =
                    Context::new(&mut context.module.decls, &mut context.module.functions[func], context.settings);
                let wanted = |blocks: &[_]| !only_faulty || blocks.iter().any(|&block| faulty.contains(&(func, block)));
                Some(unroll::requested(&mut cx, &mut self.room, wanted)? || changed)
            })
        });
        if changed.ok_or_else(too_large)? {
            self.resolve();
        }
        Ok(changed == Some(true))
    }

    /// Refuses a module that still has faults. Returns a warning about one that only some devices can run.
    fn finish(mut self) -> Result<Option<String>, Error> {
        let worst = self
            .faults
            .iter()
            .min_by_key(|fault| &fault.kind)
            .map(|fault| (&fault.kind, diagnosis::describe(self.module, fault)));
        let warning = match worst {
            Some((Kind::Offset, warning)) => Some(warning),
            Some((_, cause)) => return Err(refusal(cause)),
            None => None,
        };
        self.manager.run_module(self.module, &[], |context| {
            let (module, live) = (&mut *context.module, &context.live[..]);
            if self.is_hlsl {
                flatten::run(module, live).map_err(refusal)?;
                for func in interlock::users(module, live) {
                    let is_entry = module.entry_points.iter().any(|entry| entry.func == func);
                    let joined = is_entry.then(|| {
                        interlock::join(&mut Context::new(
                            &mut module.decls,
                            &mut module.functions[func],
                            context.settings,
                        ))
                    });
                    joined.flatten().ok_or_else(|| {
                        refusal("the accesses to rasterizer ordered views cannot be put in one interlock")
                    })?;
                }
            }
            non_uniform::spread(module, live);
            Ok(())
        })?;
        release_holders(self.module);
        ir::verify(self.module).map_err(|fault| Error::Internal { cause: fault.message })?;
        match ir::validate(self.module) {
            Err(fault) if self.is_hlsl => return Err(refusal(fault.message)),
            outcome => self.module.must_validate = outcome.is_ok(),
        }
        Ok(warning)
    }
}

/// Marks the private variables that held resources as gone. Nothing uses them any more.
fn release_holders(module: &mut Module) {
    let validator = ir::Validator::new(module);
    let is_holder = |&global: &_| {
        let variable = module.decls.pointer(module.decls.global_type(global));
        variable.is_some_and(|(class, ty)| class == ir::spv::StorageClass::Private && validator.holds_resource(ty))
    };
    let holders: Vec<_> = module.decls.globals().filter(is_holder).collect();
    holders.into_iter().for_each(|global| module.decls.release(global));
}
