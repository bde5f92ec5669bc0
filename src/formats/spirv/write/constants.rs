//! Passes each constant operand that a validator or translator would refuse through a local variable.
//!
//! The value stays the same, so the shader still does what it did if the instruction ever runs.

use crate::ir::{Builder, Cfg, Constraints, Decls, Function, InstData, Op, spv};

pub fn hide_forbidden(decls: &mut Decls, function: &mut Function, cfg: &Cfg, constraints: &Constraints) {
    let mut variables = Vec::new();
    for &block in cfg.order() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        function.blocks[block].insts.reserve(insts.len());
        for inst in insts {
            for position in constraints.violations(decls, function, &function.insts[inst]) {
                let (constant, loc) = (function.insts[inst].args[position], function.insts[inst].loc);
                let (ty, void) = (function.type_of(decls, constant), decls.void());
                let pointer_type = decls.pointer_type(spv::StorageClass::Function, ty);
                let variable = function.insts.push(InstData::new(Op::Var, pointer_type, []));
                variables.push(variable);
                let mut builder = Builder { loc, ..Builder::new(decls, function, block) };
                builder.op(Op::Store, void, &[variable.into(), constant]);
                function.insts[inst].args[position] = builder.op(Op::Load, ty, &[variable.into()]);
            }
            function.blocks[block].insts.push(inst);
        }
    }
    function.blocks[function.entry].insts.splice(..0, variables);
}
