//! Decides the exits that a loop is proved never to take.
//!
//! Mostly these are the guards by which WGSL compilers make every loop finite: a second counter that gives up after
//! 2⁶⁴ trips. If a counter of 32 bits ends the loop, the guard is never reached.

use super::guards;
use crate::analysis::control_flow::FunctionView;
use crate::analysis::trips::{Exit, Loop};
use crate::ir::Terminator;
use crate::passes::Body;
use crate::passes::pass::Pass;
use smallvec::SmallVec;

pub static PASS: Pass = Pass::function("dead-exits", run).alias("exits");

fn run(body: &mut Body) -> bool {
    let mut changed = false;
    for position in 0..body.cfg.order().len() {
        let Some(of) = Loop::new(&body.view(), body.cfg.order()[position]).filter(|of| of.exits.len() > 1) else {
            continue;
        };
        for exit in idle_exits(&body.view(), &of) {
            let stay = body.decls.bool_constant(!exit.leaves_when).into();
            if let Terminator::Branch { condition, .. } = &mut body.function.blocks[exit.block].terminator {
                changed |= std::mem::replace(condition, stay) != stay;
            }
        }
    }
    changed
}

fn idle_exits(body: &FunctionView, of: &Loop) -> SmallVec<[Exit; 2]> {
    if of.counter_bits(body).is_some_and(|bits| bits <= 32)
        && let Some(&exit) = of.exits.iter().find(|exit| guards::outlasts_32_bits(body, of, exit))
    {
        return smallvec::smallvec![exit];
    }
    of.course(body).filter(|course| course.is_exact).map(|course| course.idle).unwrap_or_default()
}
