//! The values that each block parameter can receive.

use crate::ir::{Args, Cfg, Function, Inst};
use crate::support::hash::HashMap;

pub struct Incoming(HashMap<Inst, Args>);

impl Incoming {
    pub fn new(function: &Function, cfg: &Cfg) -> Incoming {
        let mut incoming = HashMap::<Inst, Args>::default();
        for edge in cfg.order().iter().flat_map(|&block| function.blocks[block].terminator.edges()) {
            for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                incoming.entry(param).or_default().push(arg);
            }
        }
        Incoming(incoming)
    }

    /// One value for each edge. `None` for anything but a parameter of a block other than the entry.
    pub fn of(&self, param: Inst) -> Option<&Args> {
        self.0.get(&param)
    }
}
