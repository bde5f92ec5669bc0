//! Whether the target has registers to spare for a value that a pass would keep live for longer.

use super::Context;
use crate::analysis::pressure::Pressure;
use crate::ir::Block;

/// The spare registers of one function, during one run of a pass. The analysis is run when it is first needed.
#[derive(Default)]
pub struct Room(Option<Pressure>);

impl Room {
    /// Takes so many `registers` in the blocks from `first` to `last` in layout order, if all of them have those free.
    pub fn take(&mut self, cx: &Context, (first, last): (Block, Block), registers: u32) -> bool {
        let pressure = self.0.get_or_insert_with(|| Pressure::new(cx.decls, cx.function, &cx.cfg, &cx.loops()));
        let blocks = &cx.cfg.order()[cx.cfg.position(first)..=cx.cfg.position(last)];
        pressure.reserve(blocks, registers, cx.settings.costs.thresholds.registers.into())
    }
}
