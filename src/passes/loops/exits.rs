//! Removes the exits that a loop is proved never to take.
//!
//! Most are the guards with which WGSL compilers make every loop finite: a second counter that ends the loop after
//! 2⁶⁴ trips. If a 32-bit counter ends the loop, the guard never triggers.

use super::guards;
use crate::analysis::control_flow::FunctionView;
use crate::analysis::incoming::Incoming;
use crate::analysis::trips::{Exit, Loop};
use crate::ir::Terminator;
use crate::passes::Context;
use crate::passes::pass::Pass;
use smallvec::SmallVec;

pub static PASS: Pass = Pass::function("dead-exits", run).alias("exits");

fn run(cx: &mut Context) -> bool {
    let (mut changed, mut incoming) = (false, None);
    for position in 0..cx.cfg.order().len() {
        let Some(of) = Loop::new(&cx.view(), cx.cfg.order()[position]).filter(|of| of.exits.len() > 1) else {
            continue;
        };
        let incoming = incoming.get_or_insert_with(|| Incoming::new(cx.function, &cx.cfg));
        for exit in idle_exits(&cx.view(), incoming, &of) {
            let stay = cx.decls.bool_constant(!exit.leaves_when).into();
            if let Terminator::Branch { condition, .. } = &mut cx.function.blocks[exit.block].terminator {
                changed |= std::mem::replace(condition, stay) != stay;
            }
        }
    }
    changed
}

fn idle_exits(view: &FunctionView, incoming: &Incoming, of: &Loop) -> SmallVec<[Exit; 2]> {
    if of.counter_bits(view).is_some_and(|bits| bits <= 32)
        && let Some(&exit) = of.exits.iter().find(|exit| guards::outlasts_32_bits(view, incoming, of, exit))
    {
        return smallvec::smallvec![exit];
    }
    of.course(view).filter(|course| course.is_exact).map(|course| course.idle).unwrap_or_default()
}
