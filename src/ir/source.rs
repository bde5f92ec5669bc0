//! Reads source positions and variable names out of a module's debug information.

use super::{Decls, Global, GlobalKind, Loc, Operand, Raw};

/// The file and line of a position, from its `OpLine` or `DebugLine`.
pub fn line(decls: &Decls, loc: Loc) -> Option<(&str, u64)> {
    let location = decls.location(loc);
    let plain = |raw: &Raw| Some((text(decls, global(raw, 0)?)?, raw.literal(1)?.into()));
    let extended = |raw: &Raw| Some((name(decls, global(raw, 2)?)?, decls.scalar_bits(global(raw, 3)?.into())?));
    let line = location.line.as_ref().and_then(plain).or_else(|| location.debug_line.as_ref().and_then(extended));
    line.filter(|&(_, number)| number > 0)
}

/// The name of a `DebugSource` or a `DebugLocalVariable`: its first operand, after the instruction's set and number.
pub fn name(decls: &Decls, of: Global) -> Option<&str> {
    let GlobalKind::Raw(raw) = decls.global_kind(of) else { return None };
    text(decls, global(raw, 2)?)
}

fn global(raw: &Raw, index: usize) -> Option<Global> {
    if let Operand::Global(global) = *raw.operands.get(index)? { Some(global) } else { None }
}

fn text(decls: &Decls, global: Global) -> Option<&str> {
    if let GlobalKind::Text(text) = decls.global_kind(global) { Some(text) } else { None }
}
