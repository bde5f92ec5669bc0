//! The opcode for a non-semantic declaration that names a later one. DXC's raw output lacks it for a struct with methods.

use crate::ir::{GlobalKind, Module, Operand, spv};

const EXTENSION: &str = "SPV_KHR_relaxed_extended_instruction";

pub fn mark(module: &mut Module) {
    for global in module.decls.globals() {
        let is_raw =
            |named| matches!(module.decls.global_kind(named), GlobalKind::Raw(raw) if raw.extended().is_some());
        let is_later =
            |operand: &Operand| matches!(*operand, Operand::Global(named) if named > global && is_raw(named));
        let is_unmarked = matches!(module.decls.global_kind(global), GlobalKind::Raw(raw)
            if raw.opcode == spv::Op::ExtInst && raw.operands.iter().any(is_later) && module.decls.is_nonsemantic(raw));
        if is_unmarked
            && !module.decls.is_released(global)
            && let GlobalKind::Raw(raw) = module.decls.global_kind_mut(global)
        {
            raw.opcode = spv::Op::ExtInstWithForwardRefsKHR;
            if !module.extensions.iter().any(|name| name == EXTENSION) {
                module.extensions.push(EXTENSION.into());
            }
        }
    }
}
