//! The ranges of the integers that no arithmetic defines: loop counters and invocation ids.
//!
//! Value-range propagation and the e-graph both start from these, and derive the rest with [`super::facts::transfer`].

use super::control_flow::FunctionView;
use super::facts::Facts;
use super::trips::Loop;
use crate::ir::spv::{self, BuiltIn, Decoration};
use crate::ir::{Decls, Func, Global, Inst, InstData, Module, Op, Operand};
use crate::support::hash::HashMap;

/// No device runs more invocations in a workgroup than this.
const MAX_INVOCATIONS: u32 = 1 << 16;
/// A ballot has this many bits, so no subgroup is larger.
const MAX_SUBGROUP_SIZE: u32 = 128;

/// The size of the workgroups that run `func`, if it is fixed and `func` is nothing but one compute entry point.
pub fn workgroup_size(module: &Module, func: Func) -> Option<[u32; 3]> {
    let decls = &module.decls;
    let mut entries = module.entry_points.iter().filter(|entry| entry.func == func);
    let entry = entries.next().filter(|entry| entry.model == spv::ExecutionModel::GLCompute)?;
    let number = |operand: &Operand| match *operand {
        Operand::Literal(word) => Some(word),
        Operand::Global(global) => decls.scalar_bits(global.into()).map(|bits| bits as u32),
        _ => None,
    };
    let size: Vec<u32> = match decls.globals().find(|&global| is_built_in(decls, global, BuiltIn::WorkgroupSize)) {
        Some(global) => decls.datum(global.into())?.lanes.iter().map(|&lane| lane as u32).collect(),
        None => {
            let mut modes =
                entry.modes(spv::ExecutionMode::LocalSize).chain(entry.modes(spv::ExecutionMode::LocalSizeId));
            modes.next()?.operands[1..].iter().map(number).collect::<Option<_>>()?
        }
    };
    let count = size.iter().try_fold(1u32, |count, &extent| count.checked_mul(extent))?;
    size.try_into().ok().filter(|_| entries.next().is_none() && (1..=MAX_INVOCATIONS).contains(&count))
}

fn is_built_in(decls: &Decls, global: Global, built_in: BuiltIn) -> bool {
    decls.global_notes(global).literal(None, Decoration::BuiltIn) == Some(built_in as u32)
}

/// The facts of one function's loop counters and invocation ids.
pub struct InitialRanges {
    counters: HashMap<Inst, Facts>,
    workgroup: Option<[u32; 3]>,
}

impl InitialRanges {
    /// `workgroup` is the function's [`workgroup_size`].
    pub fn new(view: &FunctionView, workgroup: Option<[u32; 3]>) -> InitialRanges {
        let loops = view.cfg.order().iter().filter_map(|&header| Loop::new(view, header));
        InitialRanges { counters: loops.flat_map(|of| of.counter_ranges(view)).collect(), workgroup }
    }

    /// What is known about every lane of `inst`, if it is a counter or reads an id.
    pub fn of(&self, view: &FunctionView, inst: Inst) -> Option<Facts> {
        let data = Some(&view.function.insts[inst]).filter(|data| !data.flags.relaxed)?;
        match data.op {
            Op::Param => self.counters.get(&inst).copied(),
            Op::Load | Op::Extract => {
                let scalar = view.decls.shape(data.ty).filter(|shape| !shape.scalar.is_float())?.scalar;
                Facts::unknown(scalar).within(scalar, (0, i128::from(self.id_count(view, data)?) - 1))
            }
            _ => None,
        }
    }

    /// How many values there are of the id that `data` reads, whole or in part.
    fn id_count(&self, view: &FunctionView, data: &InstData) -> Option<u32> {
        match id(view, data)? {
            (BuiltIn::LocalInvocationIndex, None) => Some(self.workgroup?.iter().product()),
            (BuiltIn::LocalInvocationId, Some(lane)) => self.workgroup?.get(lane).copied(),
            (BuiltIn::LocalInvocationId, None) => self.workgroup?.into_iter().max(),
            (BuiltIn::SubgroupLocalInvocationId, None) => Some(MAX_SUBGROUP_SIZE),
            _ => None,
        }
    }
}

/// A built-in input, or one of its lanes.
pub type Id = (BuiltIn, Option<usize>);

/// The built-in that `data` reads at full precision, if it does.
pub fn id(&FunctionView { decls, function, .. }: &FunctionView, data: &InstData) -> Option<Id> {
    let (variable, lane) = match data.op {
        _ if data.flags.relaxed => return None,
        Op::Extract => {
            let load = function.defined_by(data.args[0], Op::Load).filter(|load| !load.flags.relaxed)?;
            (load.args[0], Some(data.imm as usize))
        }
        Op::Load => match function.defined_by(data.args[0], Op::Access) {
            Some(access) => (access.args[0], Some(usize::try_from(decls.scalar_bits(*access.args.get(1)?)?).ok()?)),
            None => (data.args[0], None),
        },
        _ => return None,
    };
    Some((BuiltIn::from_u32(decls.global_notes(variable.global()?).literal(None, Decoration::BuiltIn)?)?, lane))
}
