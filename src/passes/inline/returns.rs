//! Gives a function a single `return`, outside all constructs, so that it can be inlined.
//!
//! The body is wrapped in a construct that runs once, and each return becomes a break from it. `dissolve` later turns most
//! of these into branches. A return from a loop sets a flag, which is tested after each loop that it has to leave.

use crate::analysis::structure::{MAX_NESTING, Structure};
use crate::analysis::types;
use crate::ir::{Block, Builder, Edge, Inst, InstData, Merge, Op, Operand, Raw, Terminator, Type, Value, spv};
use crate::passes::{Context, edit};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;

fn returning_blocks<'a>(cx: &'a Context) -> impl Iterator<Item = Block> + 'a {
    let returns = |&block: &Block| matches!(cx.function.blocks[block].terminator, Terminator::Return(_));
    cx.cfg.order().iter().copied().filter(returns)
}

/// Whether the function returns at most once, and from no construct.
pub fn is_single(cx: &Context) -> bool {
    let structure = cx.structure();
    returning_blocks(cx).all(|block| structure.nesting(block).parent.is_none())
}

struct Wrapper {
    exit: Block,
    result: Option<Slot>,
    /// Whether the function is returning.
    flag: Slot,
    /// For each loop with a return in it, its new merge block, which tests the flag.
    guards: HashMap<Block, Block>,
}

/// Makes [`is_single`] hold. It fails, leaving the function broken, if that takes a value that no variable may hold.
pub fn merge(cx: &mut Context) -> Option<()> {
    let structure = cx.structure();
    let result = Some(cx.function.result).filter(|&ty| ty != cx.decls.void());
    if structure.height >= MAX_NESTING || result.is_some_and(|ty| !can_spill(cx, ty)) {
        return None;
    }
    let (no, yes) = (cx.decls.bool_constant(false), cx.decls.bool_constant(true));
    let mut wrapper = Wrapper {
        exit: cx.function.add_block(),
        result: result.map(|ty| Slot::new(cx, ty)),
        flag: Slot::new(cx, cx.decls.global_type(no)),
        guards: HashMap::default(),
    };
    for block in returning_blocks(cx).collect::<Vec<_>>() {
        let in_loop = structure.nesting(block).in_loop;
        wrapper.guard_loops(cx, &structure, in_loop);
        let edge = wrapper.way_out(cx, in_loop);
        let returned = std::mem::replace(&mut cx.function.blocks[block].terminator, Terminator::Jump(edge));
        if let (Terminator::Return(Some(value)), Some(result)) = (returned, wrapper.result) {
            result.store(cx, block, value);
        }
        if in_loop.is_some() {
            wrapper.flag.store(cx, block, yes.into());
        }
    }
    wrapper.wrap(cx, no.into());
    cx.invalidate_cfg();
    if wrapper.guards.is_empty() { Some(()) } else { spill_undominated(cx) }
}

impl Wrapper {
    /// The edge that a return takes out of the innermost loop, or out of the function's body.
    fn way_out(&self, cx: &mut Context, in_loop: Option<Block>) -> Edge {
        let block = in_loop.map_or(self.exit, |header| self.guards[&header]);
        let params = cx.function.blocks[block].params.iter();
        Edge { block, args: params.map(|&param| cx.decls.undef(cx.function.insts[param].ty).into()).collect() }
    }

    /// Gives this loop and those around it a guard.
    fn guard_loops(&mut self, cx: &mut Context, structure: &Structure, innermost: Option<Block>) {
        let around = std::iter::successors(innermost, |&header| structure.nesting(header).in_loop);
        let unguarded: Vec<Block> = around.take_while(|header| !self.guards.contains_key(header)).collect();
        for &header in unguarded.iter().rev() {
            let leave = self.way_out(cx, structure.nesting(header).in_loop);
            let old = cx.function.blocks[header].merge.block().expect("a loop has a merge block");
            let guard = edit::relay(cx.function, old);
            if let Merge::Loop { merge, .. } = &mut cx.function.blocks[header].merge {
                *merge = guard;
            }
            for &from in cx.cfg.predecessors(old).iter().filter(|&&from| structure.rank(from) < structure.rank(old)) {
                edit::redirect(cx.function, from, old, guard);
            }
            let stay = cx.function.blocks[guard].terminator.edges()[0].clone();
            cx.function.blocks[guard].terminator = if cx.cfg.is_reachable(old) {
                Terminator::Branch { condition: self.flag.load(cx, guard), edges: [leave, stay] }
            } else {
                Terminator::Jump(leave)
            };
            self.guards.insert(header, guard);
        }
    }

    fn wrap(&self, cx: &mut Context, no: Value) {
        let is_switch = |&block: &Block| matches!(cx.function.blocks[block].terminator, Terminator::Switch { .. });
        let has_switch = cx.cfg.order().iter().any(is_switch);
        let (entry, header, first) = (cx.function.entry, cx.function.add_block(), cx.function.add_block());
        edit::move_ending(cx.function, entry, first);
        edit::dissolve(cx.function, entry, header.into());
        // A switch is the smaller wrapper, but a break from within another switch would not reach its end.
        let ending = if has_switch {
            let control = smallvec::smallvec![0];
            (
                Merge::Loop { merge: self.exit, continuing: cx.function.add_block(), control },
                Terminator::Jump(first.into()),
            )
        } else {
            let selector = cx.decls.u32_constant(0).into();
            let switch = Terminator::Switch { selector, cases: Vec::new(), edges: vec![first.into()] };
            (Merge::Selection { merge: self.exit, control: 0 }, switch)
        };
        let data = &mut cx.function.blocks[header];
        (data.merge, data.terminator) = ending;
        cx.function.blocks[self.exit].terminator =
            Terminator::Return(self.result.map(|result| result.load(cx, self.exit)));
        self.flag.store(cx, entry, no);
        edit::open_with(cx.function, self.result.into_iter().chain([self.flag]).map(|slot| slot.var));
    }
}

/// A new local variable for values of one type.
#[derive(Clone, Copy)]
struct Slot {
    var: Inst,
    ty: Type,
    /// The variable's own type. It has no explicit layout where SPIR-V forbids one.
    stored: Type,
}

impl Slot {
    fn new(cx: &mut Context, ty: Type) -> Slot {
        let stored = if cx.modes.has_logical_copies() { types::without_layout(cx.decls, ty) } else { ty };
        Slot { var: edit::new_var(cx.decls, cx.function, stored), ty, stored }
    }

    fn store(self, cx: &mut Context, block: Block, value: Value) {
        let mut builder = Builder::new(cx.decls, cx.function, block);
        let value = copy_as(&mut builder, value, self.stored);
        edit::store(&mut builder, self.var.into(), value);
    }

    fn load(self, cx: &mut Context, block: Block) -> Value {
        let mut builder = Builder::new(cx.decls, cx.function, block);
        let value = builder.op(Op::Load, self.stored, &[self.var.into()]);
        copy_as(&mut builder, value, self.ty)
    }
}

/// `value` as a type that differs from its own at most in layout.
fn copy_as(builder: &mut Builder, value: Value, ty: Type) -> Value {
    if builder.type_of(value) == ty {
        return value;
    }
    let template = builder.decls.intern_template(Raw::new(spv::Op::CopyLogical, [Operand::Arg]));
    builder.push(InstData::new(Op::Raw, ty, [value]).with_imm(template.as_u32()))
}

fn can_spill(cx: &Context, ty: Type) -> bool {
    types::is_made_of(cx.decls, ty, |leaf| types::is_register(cx.decls, cx.modes, leaf))
}

/// Passes through a variable each value that the new edges out of loops have cut off from a use.
fn spill_undominated(cx: &mut Context) -> Option<()> {
    let mut homes = SecondaryMap::<Inst, Option<Block>>::new();
    let mut spills: HashMap<Inst, Slot> = HashMap::default();
    let mut vars = Vec::new();
    let mut is_possible = true;
    for block in cx.cfg.order().to_vec() {
        let data = &mut cx.function.blocks[block];
        data.params.iter().chain(&data.insts).for_each(|&inst| homes[inst] = Some(block));
        let (insts, mut terminator) = (std::mem::take(&mut data.insts), std::mem::take(&mut data.terminator));
        let mut reloaded = HashMap::default();
        let mut reach = |cx: &mut Context, value: Value| {
            let Some((inst, home)) = value.inst().and_then(|inst| Some((inst, homes[inst]?))) else { return value };
            if cx.cfg.dominates(home, block) {
                return value;
            }
            let slot = *spills.entry(inst).or_insert_with(|| {
                let ty = cx.function.insts[inst].ty;
                is_possible &= can_spill(cx, ty)
                    && !cx.function.insts[inst].flags.non_uniform
                    && !types::is_only_for_stores(cx.decls, cx.function, value);
                let slot = Slot::new(cx, ty);
                slot.store(cx, home, value);
                vars.push(slot.var);
                slot
            });
            *reloaded.entry(inst).or_insert_with(|| slot.load(cx, block))
        };
        for inst in insts {
            let args = cx.function.insts[inst].args.clone();
            cx.function.insts[inst].args = args.into_iter().map(|arg| reach(cx, arg)).collect();
            cx.function.blocks[block].insts.push(inst);
        }
        terminator.map_values(|value| reach(cx, value));
        cx.function.blocks[block].terminator = terminator;
    }
    edit::open_with(cx.function, vars);
    is_possible.then_some(())
}
