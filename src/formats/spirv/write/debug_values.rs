//! Spells a debug value as `DebugValue` or `DebugDeclare`.

use super::Writer;
use super::declarations::is_visible;
use crate::formats::spirv::debug_info;
use crate::ir::{DebugValue, Function, GlobalKind, Modes, Operand, Raw, Scalar, Value, spv};

impl Writer {
    /// The instruction for a record that has been placed, and the value for its `Arg`. `None` if it has no spelling.
    pub(super) fn spell_debug_value(
        &mut self,
        function: &Function,
        modes: &Modes,
        record: &DebugValue,
    ) -> Option<(Raw, Value)> {
        let GlobalKind::Raw(variable) = self.decls.global_kind(record.variable) else { return None };
        let (set, _) = variable.extended()?;
        let value = record.value.filter(|&value| self.can_name(function, modes, value));
        // The older set cannot declare a part of a variable.
        if record.in_memory && (value.is_none() || !record.path.is_empty() && !self.decls.is_nonsemantic(variable)) {
            return None;
        }
        let value = value.unwrap_or_else(|| {
            let ty = self.decls.numeric_type(Scalar::I32.into(), false);
            self.decls.undef(ty).into()
        });
        let number = if record.in_memory { debug_info::DECLARE } else { debug_info::VALUE };
        let operands = [
            Operand::Global(set),
            Operand::Literal(number),
            Operand::Global(record.variable),
            Operand::Arg,
            Operand::Global(record.expression),
        ];
        let path = record.path.iter().map(|&index| Operand::Global(self.decls.u32_constant(index)));
        Some((Raw::new(spv::Op::ExtInst, operands.into_iter().chain(path)), value))
    }

    /// Whether debug information may use `value`. It must not keep a variable alive, and SPIR-V limits the users of a
    /// type that can only be stored and of a conversion with a rounding mode.
    fn can_name(&self, function: &Function, modes: &Modes, value: Value) -> bool {
        let decls = &self.decls;
        let is_dead_variable = value.global().is_some_and(|global| {
            matches!(decls.global_kind(global), GlobalKind::Variable { .. })
                && self.ids.globals[global] == 0
                && !is_visible(decls, global)
        });
        let raw = value.inst().and_then(|inst| decls.template(&function.insts[inst]));
        let mut shapes = decls.types_within(function.type_of(decls, value)).filter_map(|ty| decls.shape(ty));
        !is_dead_variable
            && raw.is_none_or(|raw| raw.decorations.is_empty())
            && shapes.all(|shape| shape.scalar.bits >= 32 || modes.computes(shape.scalar))
    }
}
