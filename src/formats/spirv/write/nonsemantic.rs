//! Finds the place of each non-semantic instruction that names a function.
//!
//! Such an instruction may not come before the function, and neither may those that use it. It is written right after
//! the last function that it depends on. If one of those is no longer called, it is left out, since a non-semantic
//! instruction must not keep code alive.

use crate::ir::{Cfg, Decls, Func, Function, Global, GlobalKind, Operand, Raw};
use crate::support::hash::HashMap;
use cranelift_entity::{EntitySet, SecondaryMap};

/// The position of a function that is not written.
const NEVER: usize = usize::MAX;

#[derive(Default)]
pub struct Placement {
    /// Of each function, in the order of writing.
    positions: HashMap<Func, usize>,
    /// The position of the function that each of these globals follows.
    follows: SecondaryMap<Global, Option<usize>>,
    /// The same globals, by that position and then in order.
    late: Vec<(usize, Global)>,
}

impl Placement {
    /// `funcs` are the functions in the order of writing.
    pub fn new(decls: &mut Decls, funcs: &[Func]) -> Placement {
        let mut placement = Placement { positions: funcs.iter().copied().zip(0..).collect(), ..Placement::default() };
        let extended = || {
            decls.globals().filter_map(|global| match decls.global_kind(global) {
                GlobalKind::Raw(raw) if raw.extended().is_some() => Some((global, raw)),
                _ => None,
            })
        };
        // Debug information may name a function before it is defined.
        let naming = extended().filter(|(_, raw)| !decls.is_debug_info(raw));
        let mut pending: Vec<_> = naming.filter_map(|(global, raw)| Some((placement.last(raw)?, global))).collect();
        if pending.is_empty() {
            return placement;
        }
        let mut users = HashMap::<Global, Vec<Global>>::default();
        for (user, raw) in extended() {
            for operand in &raw.operands {
                if let &Operand::Global(used) = operand {
                    users.entry(used).or_default().push(user);
                }
            }
        }
        // The latest function comes off the stack first, so the first position that a global gets is its last.
        pending.sort_unstable();
        while let Some((position, global)) = pending.pop() {
            if placement.follows[global].is_none() {
                placement.follows[global] = Some(position);
                placement.late.push((position, global));
                pending.extend(users.get(&global).into_iter().flatten().map(|&user| (position, user)));
            }
        }
        placement.late.sort_unstable();
        placement.after(NEVER).for_each(|global| decls.release(global));
        placement
    }

    /// The position of the last function that `raw` names.
    fn last(&self, raw: &Raw) -> Option<usize> {
        let position = |operand: &Operand| match operand {
            Operand::Func(func) => Some(self.positions.get(func).copied().unwrap_or(NEVER)),
            _ => None,
        };
        raw.operands.iter().filter_map(position).max()
    }

    /// Whether it belongs among the functions, and not among the declarations.
    pub fn is_late(&self, global: Global) -> bool {
        self.follows[global].is_some()
    }

    /// The globals that follow the function at this position.
    pub fn after(&self, position: usize) -> impl Iterator<Item = Global> {
        let rest = &self.late[self.late.partition_point(|&(follows, _)| follows < position)..];
        rest.iter().take_while(move |&&(follows, _)| follows == position).map(|&(_, global)| global)
    }

    /// Drops the non-semantic instructions of the function at `position` that name something written after it, as
    /// inlining can make them do, and those that use them.
    pub fn drop_forward_references(&self, decls: &Decls, function: &mut Function, cfg: &Cfg, position: usize) {
        if self.late.is_empty() && self.positions.len() == 1 {
            return;
        }
        let is_ahead = |raw: &Raw| {
            let is_later = |operand: &_| matches!(operand, &Operand::Global(at) if self.follows[at] >= Some(position));
            self.last(raw) > Some(position) || raw.operands.iter().any(is_later)
        };
        let mut dropped = EntitySet::new();
        for &block in cfg.order() {
            function.blocks[block].insts.retain(|&inst| {
                let data = &function.insts[inst];
                let Some(raw) = decls.template(data).filter(|raw| decls.is_nonsemantic(raw)) else { return true };
                let is_gone = |arg: &crate::ir::Value| {
                    arg.inst().is_some_and(|arg| dropped.contains(arg))
                        || arg.global().is_some_and(|arg| self.follows[arg] >= Some(position))
                };
                let goes = is_ahead(raw) || data.args.iter().any(is_gone);
                !(goes && dropped.insert(inst))
            });
        }
    }
}
