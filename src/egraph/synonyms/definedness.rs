//! Whether a value may be undefined, as the second operand of `d != 0 && n / d > 1` is when the first is false.

use crate::analysis::alias::{AliasAnalysis, Region};
use crate::egraph::FunctionInfo;
use crate::egraph::analysis::EGraph;
use crate::egraph::import::Skeleton;
use crate::egraph::undefined::may_be_undefined;
use crate::ir::{Block, GlobalKind, Inst, Op, Signature, Value, ValueKind, spv};
use crate::support::hash::{HashMap, HashSet};
use smallvec::SmallVec;

/// A value that depends on more values than this counts as possibly undefined, which keeps the work linear.
const MAX_STEPS: usize = 256;
/// How many of the values behind a condition are considered.
const MAX_IMPLIED: usize = 8;

pub struct Definedness<'a> {
    info: &'a FunctionInfo<'a>,
    skeleton: &'a Skeleton,
    aliases: AliasAnalysis,
    /// The block and position of each block parameter, and the values that are stored to buffers. Found when needed.
    params: Option<HashMap<Inst, (Block, usize)>>,
    stored: Option<Vec<Value>>,
}

impl<'a> Definedness<'a> {
    pub fn new(info: &'a FunctionInfo, skeleton: &'a Skeleton) -> Self {
        Definedness { info, skeleton, aliases: AliasAnalysis::default(), params: None, stored: None }
    }

    /// Whether `value` is known to be defined whenever `condition` is. No rule may have been applied to `egraph`.
    pub fn follows(&mut self, egraph: &EGraph, value: Value, condition: Value) -> bool {
        let implied = self.implied_by(condition);
        // The flag is set past a block parameter or memory, where a value may be that of an earlier trip of a loop.
        let (mut pending, mut seen, mut sources) = (vec![(value, false)], HashSet::default(), Vec::new());
        for _ in 0..MAX_STEPS {
            let Some((value, is_earlier)) = pending.pop() else { return true };
            if !is_earlier && implied.contains(&value) || !seen.insert((value, is_earlier)) {
                continue;
            }
            if self.sources(egraph, value, &mut sources).is_none() {
                return false;
            }
            let is_carried = |inst| matches!(self.info.function.insts[inst].op, Op::Param | Op::Load);
            let is_earlier = is_earlier || value.inst().is_some_and(is_carried);
            pending.extend(sources.drain(..).map(|source| (source, is_earlier)));
        }
        false
    }

    /// Scalars that are defined if `condition` is. `and`, `or` and `imul` say nothing, since a zero can decide them.
    fn implied_by(&self, condition: Value) -> SmallVec<[Value; MAX_IMPLIED]> {
        use Op::*;
        let is_scalar = |value: &Value| self.info.shape(*value).is_some_and(|shape| shape.is_scalar());
        let (mut implied, mut next): (SmallVec<[Value; MAX_IMPLIED]>, usize) =
            (Some(condition).into_iter().filter(is_scalar).collect(), 0);
        while let Some(&value) = implied.get(next).filter(|_| next < MAX_IMPLIED) {
            let data = value.inst().map(|inst| &self.info.function.insts[inst]);
            let operands: &[Value] = match data.map(|data| (data.op, &data.args[..])) {
                Some((Select, args)) => &args[..1],
                Some((Not | Bitcast | INeg | IAbs | IAdd | ISub | FNeg | FAbs | FAdd | FSub, args)) => args,
                Some((op, args)) if matches!(op.signature(), Signature::Compare(_) | Signature::Test) => args,
                _ => &[],
            };
            implied.extend(operands.iter().copied().filter(is_scalar));
            next += 1;
        }
        implied
    }

    /// Adds the values that must be defined for `value` to be. `None` if that is not enough.
    fn sources(&mut self, egraph: &EGraph, value: Value, sources: &mut Vec<Value>) -> Option<()> {
        let FunctionInfo { decls, function, cfg, .. } = *self.info;
        let inst = match value.kind() {
            ValueKind::Inst(inst) => inst,
            ValueKind::Global(global) => {
                return match decls.global_kind(global) {
                    GlobalKind::Undef => None,
                    GlobalKind::Composite(parts) => {
                        sources.extend(parts.iter().take(MAX_STEPS).map(|&part| Value::from(part)));
                        Some(())
                    }
                    _ => Some(()),
                };
            }
        };
        let data = &function.insts[inst];
        match data.op {
            Op::Param => {
                let (block, at) = *self.params.get_or_insert_with(|| params(self.info)).get(&inst)?;
                (block != function.entry || self.info.has_defined_params).then_some(())?;
                let from = cfg.predecessors(block).iter().take(MAX_STEPS);
                sources.extend(from.map(|&from| function.edge_between(from, block).args[at]));
            }
            Op::Load => match self.aliases.object(decls, function, data.args[0]).region {
                Region::ReadOnly => {}
                Region::Buffers => {
                    let stored = self.stored.get_or_insert_with(|| stored_to_buffers(self.info, &mut self.aliases));
                    sources.extend(stored.iter().take(MAX_STEPS));
                }
                _ => return None,
            },
            op => {
                let is_total = match (self.skeleton.classes[inst], decls.template(data)) {
                    _ if op.keeps_bits() => true,
                    // An op that can trap has a defined result wherever it may run.
                    (Some(id), _) => egraph[id].iter().all(|node| node.pin() != 0 || !may_be_undefined(egraph, node)),
                    (_, Some(raw)) => raw.opcode == spv::Op::SampledImage || raw.name().starts_with("ImageSample"),
                    _ => false,
                };
                is_total.then_some(())?;
                sources.extend(data.args.iter().take(MAX_STEPS));
            }
        }
        Some(())
    }
}

fn params(&FunctionInfo { function, cfg, .. }: &FunctionInfo) -> HashMap<Inst, (Block, usize)> {
    let of_block =
        |&block: &Block| function.blocks[block].params.iter().enumerate().map(move |(at, &param)| (param, (block, at)));
    cfg.order().iter().flat_map(of_block).collect()
}

fn stored_to_buffers(
    &FunctionInfo { decls, function, cfg, .. }: &FunctionInfo,
    aliases: &mut AliasAnalysis,
) -> Vec<Value> {
    let insts = cfg.order().iter().flat_map(|&block| &function.blocks[block].insts);
    let stores = insts.filter_map(|&inst| function.defined_by(inst.into(), Op::Store));
    let to_buffers = stores.filter(|store| aliases.object(decls, function, store.args[0]).region == Region::Buffers);
    to_buffers.map(|store| store.args[1]).collect()
}
