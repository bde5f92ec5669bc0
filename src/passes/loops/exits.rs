//! Decides the exits that a loop is proved never to take.
//!
//! Mostly these are the guards by which WGSL compilers make every loop finite: a second counter that gives up after
//! 2⁶⁴ trips. Next to a counter of 32 bits that ends the loop anyway, it is idle.

use super::trips::{Exit, Loop};
use crate::ir::{Op, Terminator, Value};
use crate::passes::Body;
use smallvec::SmallVec;

pub fn run(body: &mut Body) -> bool {
    let mut changed = false;
    for position in 0..body.cfg.order().len() {
        let Some(of) = Loop::new(body, body.cfg.order()[position]).filter(|of| of.exits.len() > 1) else { continue };
        for exit in idle_exits(body, &of) {
            let stay = body.decls.bool_constant(!exit.leaves_when).into();
            if let Terminator::Branch { condition, .. } = &mut body.function.blocks[exit.block].terminator {
                changed |= std::mem::replace(condition, stay) != stay;
            }
        }
    }
    changed
}

fn idle_exits(body: &Body, of: &Loop) -> SmallVec<[Exit; 2]> {
    if of.counter_bits(body).is_some_and(|bits| bits <= 32)
        && let Some(&exit) = of.exits.iter().find(|exit| long_countdown(body, of, exit).is_some())
    {
        return smallvec::smallvec![exit];
    }
    of.course(body).filter(|course| course.is_exact).map(|course| course.idle).unwrap_or_default()
}

/// Whether `exit` waits for a pair of words, high then low, to count down from at least 2³³ to zero.
fn long_countdown(body: &Body, of: &Loop, exit: &Exit) -> Option<()> {
    let operands =
        |value, op| body.function.defined_by(value, op).filter(|data| !data.flags.relaxed).map(|data| &data.args);
    let is = |value: Value, bits| body.decls.datum(value).is_some_and(|datum| datum.uniform() == Some(bits));
    let tested_for_zero = |value| {
        let args = operands(value, Op::IEq)?;
        if is(args[0], 0) { Some(args[1]) } else { is(args[1], 0).then_some(args[0]) }
    };
    let pair = tested_for_zero(operands(exit.condition, Op::All).filter(|_| exit.leaves_when)?[0])?;
    let (first, next) = of.recurrence(body, pair)?;
    let first = body.decls.datum(first?)?;
    let step = operands(next, Op::ISub).filter(|args| args[0] == pair)?[1];
    let &[borrow, one] = operands(step, Op::Construct)?.as_slice() else { return None };
    let borrow = operands(borrow, Op::Select)?;
    let low = body.function.defined_by(tested_for_zero(borrow[0])?, Op::Extract)?;
    let counts_down = (low.args[0], low.imm) == (pair, 1) && is(one, 1) && is(borrow[1], 1) && is(borrow[2], 0);
    (counts_down && first.shape.scalar.bits == 32 && first.lanes[0] >= 2).then_some(())
}
