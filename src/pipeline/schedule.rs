//! The lists of passes. To add a pass, add its line here.

use crate::passes::cfg::{defer_scale, dissolve, hoist, if_convert, simplify, sink, speculate};
use crate::passes::compact;
use crate::passes::inline::calls;
use crate::passes::legalize::{casts, operands, resources};
use crate::passes::loops::{exits, unroll};
use crate::passes::memory::{copy_arrays, gvn, localize, mem2reg, narrow_loads, sroa, tables, workgroup};
use crate::passes::pass::Pass;
use crate::passes::scalar::{across, composites, dce, fast_math, merge_params, peephole, sccp, value_ranges};
use Step::{Estimate, Repeat, Run, RunWith, Steps};

pub enum Step {
    /// Runs a pass, unless it is disabled or nothing that it could use has changed since its last run.
    Run(&'static Pass),
    /// Runs a module pass, and gives it function passes to clean up with.
    RunWith(&'static Pass, &'static [Step]),
    Steps(&'static [Step]),
    /// Runs the steps until they change nothing, or this many times.
    Repeat(usize, &'static [Step]),
    /// Records what the function costs. If it has loops, the steps are first run on a copy of it.
    Estimate(&'static [Step]),
}

/// Takes a front end's output to the form that the e-graph needs: no calls, local variables, structs or branches on
/// constants.
pub const PREPARE: &[Step] = &[
    RunWith(&calls::PASS, SHRINK_CALLEE),
    Run(&localize::PASS),
    Steps(CANONICALIZE),
    // A driver would have done the same up to here, and would unroll next. This gives the report's `cost_before`.
    Estimate(&[Repeat(3, &[Run(&unroll::PASS), Steps(CANONICALIZE)])]),
    Steps(SIMPLIFY),
    Run(&workgroup::PASS),
    Run(&exits::PASS),
    Steps(SIMPLIFY),
    // Each turn unrolls one level of nested loops, from the inside.
    Repeat(3, &[Run(&unroll::PASS), Steps(SIMPLIFY)]),
    Run(&speculate::PASS),
    Run(&defer_scale::PASS),
    Steps(SIMPLIFY),
    RunWith(&across::PASS, AFTER_FLOAT_PEEPHOLE),
    RunWith(&peephole::FLOAT_PASS, AFTER_FLOAT_PEEPHOLE),
];

/// Follows the last round of the e-graph, if that made a one-way rewrite.
pub const FLOAT_PEEPHOLE: &[Step] = &[RunWith(&peephole::FLOAT_PASS, AFTER_FLOAT_PEEPHOLE)];

/// [`PREPARE`] as far as its estimate: the work that every driver does too.
pub fn as_a_driver() -> &'static [Step] {
    PREPARE.split_inclusive(|step| matches!(step, Estimate(_))).next().unwrap_or(PREPARE)
}

/// The part of [`SIMPLIFY`] that every driver has.
const CANONICALIZE: &[Step] = &[Repeat(
    8,
    &[
        Run(&sroa::PASS),
        Run(&mem2reg::PASS),
        Run(&compact::PASS),
        Run(&composites::PASS),
        Run(&sccp::PASS),
        Run(&tables::PASS),
        Run(&gvn::PASS),
        Run(&value_ranges::PASS),
        Run(&merge_params::PASS),
        Run(&dce::PASS),
        Run(&compact::PASS),
        Run(&narrow_loads::PASS),
        Run(&dissolve::PASS),
        Run(&simplify::PASS),
    ],
)];

/// Folds what a float rewrite has made constant, and removes what it has left unused.
const AFTER_FLOAT_PEEPHOLE: &[Step] =
    &[Run(&sccp::PASS), Run(&peephole::PASS), Run(&dce::PASS), Run(&dissolve::PASS), Run(&simplify::PASS)];

/// The passes that also run after each round of the e-graph.
pub const SIMPLIFY: &[Step] = &[Repeat(
    8,
    &[
        Run(&sroa::PASS),
        Run(&mem2reg::PASS),
        Run(&composites::PASS),
        Run(&sccp::PASS),
        Run(&peephole::PASS),
        Run(&tables::PASS),
        Run(&copy_arrays::PASS),
        Run(&gvn::PASS),
        Run(&value_ranges::PASS),
        Run(&merge_params::PASS),
        Run(&dce::PASS),
        Run(&compact::PASS),
        Run(&narrow_loads::PASS),
        Run(&dissolve::PASS),
        Run(&simplify::PASS),
        Run(&hoist::PASS),
        Run(&sink::PASS),
        Run(&dce::PASS),
        Run(&if_convert::PASS),
        Run(&simplify::PASS),
    ],
)];

/// One quick round, for a function that is about to be copied into its callers.
pub const SHRINK_CALLEE: &[Step] = &[
    Run(&sroa::PASS),
    Run(&mem2reg::PASS),
    Run(&composites::PASS),
    Run(&sccp::PASS),
    Run(&dce::PASS),
    Run(&dissolve::PASS),
    Run(&simplify::PASS),
    Run(&compact::PASS),
];

/// Follows each turn of inlining or unrolling in [legalization](super::legalize), and takes resources out of variables.
pub const RESOLVE_RESOURCES: &[Step] = &[
    Run(&localize::PASS),
    Repeat(
        64,
        &[
            Run(&casts::PASS),
            Run(&operands::PASS),
            Run(&sroa::PASS),
            Run(&copy_arrays::PASS),
            Run(&resources::PASS),
            Run(&mem2reg::PASS),
            Run(&composites::PASS),
            Run(&sccp::PASS),
            Run(&peephole::PASS),
            Run(&dce::PASS),
            Run(&dissolve::PASS),
            Run(&simplify::PASS),
            Run(&compact::PASS),
        ],
    ),
];

/// Merges the loads from the new block, and removes the work and the branches that they replace.
pub const AFTER_HOISTING: &[Step] = &[
    Run(&peephole::PASS),
    Run(&gvn::PASS),
    Repeat(8, &[Run(&dce::PASS), Run(&dissolve::PASS), Run(&simplify::PASS), Run(&if_convert::PASS)]),
];

/// The last passes before SPIR-V is written.
pub const FINISH: &[Step] = &[Run(&fast_math::PASS)];

/// Takes the place of [`PREPARE`] for a listing at `-O0`. Machine IR has no calls, and no pointers in registers.
pub const PROMOTE_ALL: &[Step] = &[RunWith(&calls::PASS, PROMOTE), Run(&localize::PASS), Steps(PROMOTE)];

/// Takes the place of [`SIMPLIFY`] for a listing at `-O0`.
pub const PROMOTE: &[Step] =
    &[Repeat(8, &[Run(&sroa::PASS), Run(&mem2reg::PASS), Run(&composites::PASS), Run(&dce::PASS)])];

/// The passes that can be disabled, some of them more than once.
pub fn passes() -> Vec<&'static Pass> {
    passes_of(PREPARE)
}

pub fn passes_of(steps: &[Step]) -> Vec<&'static Pass> {
    let passes = |step: &Step| match *step {
        Run(pass) | RunWith(pass, _) => vec![pass],
        Steps(inner) | Repeat(_, inner) | Estimate(inner) => passes_of(inner),
    };
    steps.iter().flat_map(passes).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_released_name_means_one_pass() {
        let released = "inline privates split ssa composites sccp tables forward paths params dce narrow flatten tidy \
                        hoist sink select workgroup exits unroll lift";
        for name in released.split(' ') {
            let meant = super::passes().into_iter().filter(|pass| pass.is_called(name));
            let meant: std::collections::BTreeSet<_> = meant.map(|pass| pass.name).collect();
            assert_eq!(meant.len(), 1, "`{name}` means {meant:?}");
        }
    }
}
