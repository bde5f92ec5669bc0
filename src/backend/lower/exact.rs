//! Expands the float ops that must be computed as written, before anything is folded.
//!
//! Folding `precise asinh(c)` gives another value than the GPU's expansion of `asinh` gives at run time. With the
//! expansion first, such an op has one value whether or not its operands turn out to be constants.

use super::scalarize::scalarize_if;
use super::{Expander, Reach};
use crate::ir::{Flags, Freedoms, Modes, Module};
use crate::target::Description;

/// Expands each float op of `module` that `target` lacks and that may not be rearranged.
pub fn expand_exact_floats(expander: &mut Expander, target: &Description, module: &mut Module, modes: &Modes) {
    let is_exact = |flags: Flags, scalar| !flags.freedoms(modes.freedoms(scalar)).intersects(Freedoms::REARRANGE);
    for func in module.call_order() {
        let (decls, function) = (&mut module.decls, &mut module.functions[func]);
        let mut is_needed = false;
        scalarize_if(decls, function, |writer, data| {
            let shapes = writer.builder.decls.shape(data.ty).zip(data.args.first().and_then(|&arg| writer.shape(arg)));
            let is_expanded = shapes.is_some_and(|(result, operand)| {
                is_exact(data.flags, result.scalar)
                    && data.op.is_numeric()
                    && !data.op.is_move()
                    && !target.computes(data.op, result.scalar.bits.max(operand.scalar.bits))
            });
            is_needed |= is_expanded;
            is_expanded
        });
        if is_needed {
            let freedoms = |_, flags, scalar| if is_exact(flags, scalar) { Freedoms::empty() } else { Freedoms::all() };
            let (before, applied) = (function.clone(), expander.applied.len());
            // An op without an expansion may yet be folded or turn out dead. If not, the later expansion reports it.
            if expander.run(decls, function, Reach::ExactFloats, &freedoms).is_err() {
                *function = before;
                expander.applied.truncate(applied);
            }
        }
    }
}
