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

/// The name and the text of each source file that the module holds, in `OpSource` or `DebugSource`.
#[cfg(feature = "cli")]
pub fn files(module: &super::Module) -> Vec<(&str, String)> {
    const DEBUG_SOURCE: u32 = 35;
    const DEBUG_SOURCE_CONTINUED: u32 = 102;
    let (decls, mut files) = (&module.decls, Vec::<(&str, String)>::new());
    let constants = decls
        .globals()
        .filter_map(|global| if let GlobalKind::Raw(raw) = decls.global_kind(global) { Some(raw) } else { None });
    for raw in module.sources.iter().chain(constants.filter(|raw| decls.is_debug_info(raw))) {
        let string = |index: usize| match raw.operands.get(index)? {
            Operand::Text(string) => Some(string.as_str()),
            _ => text(decls, global(raw, index)?),
        };
        let continued = match (raw.opcode, raw.extended().map(|(_, number)| number)) {
            (super::spv::Op::Source, _) | (_, Some(DEBUG_SOURCE)) => {
                files.extend(string(2).zip(string(3).map(String::from)));
                None
            }
            (super::spv::Op::SourceContinued, _) => string(0),
            (_, Some(DEBUG_SOURCE_CONTINUED)) => string(2),
            _ => None,
        };
        files.last_mut().into_iter().for_each(|(_, text)| text.extend(continued));
    }
    files
}

fn global(raw: &Raw, index: usize) -> Option<Global> {
    if let Operand::Global(global) = *raw.operands.get(index)? { Some(global) } else { None }
}

fn text(decls: &Decls, global: Global) -> Option<&str> {
    if let GlobalKind::Text(text) = decls.global_kind(global) { Some(text) } else { None }
}
