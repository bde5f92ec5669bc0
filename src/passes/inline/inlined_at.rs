//! Tells a debugger where inlined code was called from, by giving its `DebugScope`s a `DebugInlinedAt`.

use crate::ir::{Decls, Global, GlobalKind, Loc, Location, Operand, Raw, spv};
use crate::support::hash::HashMap;

/// The number of `DebugInlinedAt`, whose operands after the set and the number are a line, a scope and perhaps
/// another `DebugInlinedAt`.
const DEBUG_INLINED_AT: u32 = 25;
/// Where the operands of an extended instruction begin.
const FIRST: usize = 2;
/// A longer chain of calls loses its middle, so that the chains take linear space.
const MAX_CHAIN: usize = 16;

/// Maps the positions in a callee to those in one inlined copy of it.
pub struct InlinedAt {
    call: Loc,
    mapped: HashMap<Loc, Loc>,
    /// What each `DebugInlinedAt` of the callee, or the lack of one, becomes.
    chains: HashMap<Option<Global>, Option<Global>>,
}

impl InlinedAt {
    pub fn new(call: Loc) -> InlinedAt {
        InlinedAt { call, mapped: HashMap::default(), chains: HashMap::default() }
    }

    pub fn map(&mut self, decls: &mut Decls, loc: Loc) -> Loc {
        if decls.location(loc).scope.is_none() {
            return loc;
        }
        if let Some(&mapped) = self.mapped.get(&loc) {
            return mapped;
        }
        let mapped =
            self.extend(decls, decls.location(loc).clone()).map_or(loc, |location| decls.intern_location(location));
        self.mapped.insert(loc, mapped);
        mapped
    }

    fn extend(&mut self, decls: &mut Decls, mut location: Location) -> Option<Location> {
        let scope = location.scope.as_mut()?;
        let chain = self.chain(decls, global_at(scope, FIRST + 1), MAX_CHAIN)?;
        scope.operands.truncate(FIRST + 1);
        scope.operands.push(Operand::Global(chain));
        Some(location)
    }

    /// A copy of the chain `inner` that ends at this call.
    fn chain(&mut self, decls: &mut Decls, inner: Option<Global>, depth: usize) -> Option<Global> {
        if let Some(&known) = self.chains.get(&inner) {
            return known;
        }
        let raw = match inner.map(|inner| decls.global_kind(inner)) {
            Some(GlobalKind::Raw(raw)) if depth > 0 => {
                let mut raw = raw.clone();
                let outer = self.chain(decls, global_at(&raw, FIRST + 2), depth - 1)?;
                raw.operands.truncate(FIRST + 2);
                raw.operands.push(Operand::Global(outer));
                Some(raw)
            }
            _ => self.call_site(decls),
        };
        let chain = raw.map(|raw| decls.declare_global(decls.void(), GlobalKind::Raw(raw)));
        self.chains.insert(inner, chain);
        chain
    }

    /// The call's own `DebugInlinedAt`, if it has a scope and a line.
    fn call_site(&self, decls: &Decls) -> Option<Raw> {
        let Location { scope: Some(scope), debug_line, line } = decls.location(self.call) else { return None };
        // `OpenCL.DebugInfo.100` has `OpLine` for its lines, and gives them as literals.
        let line = if decls.is_nonsemantic(scope) {
            debug_line.as_ref()?.operands.get(FIRST + 1)?.clone()
        } else {
            Operand::Literal(line.as_ref().and_then(|line| line.literal(1)).unwrap_or(0))
        };
        let opening = [scope.operands.first()?.clone(), Operand::Literal(DEBUG_INLINED_AT), line];
        let scopes = scope.operands.get(FIRST..).filter(|scopes| !scopes.is_empty())?;
        Some(Raw::new(spv::Op::ExtInst, opening.into_iter().chain(scopes.iter().cloned())))
    }
}

fn global_at(raw: &Raw, index: usize) -> Option<Global> {
    match raw.operands.get(index) {
        Some(&Operand::Global(global)) => Some(global),
        _ => None,
    }
}
