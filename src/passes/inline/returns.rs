//! Gives a function one `return`, outside all constructs, so that it can be inlined.
//!
//! The body is wrapped in a construct that runs once, and each return becomes a break from it; `flatten` then makes
//! branches of most. A return from a loop sets a flag, which is tested after each loop that it has to leave.

use crate::analysis::structure::{MAX_NESTING, Structure};
use crate::analysis::types;
use crate::ir::{Block, Builder, Edge, Inst, InstData, Merge, Op, Operand, Raw, Terminator, Type, Value, spv};
use crate::passes::{Body, edit};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;

fn returning_blocks<'a>(body: &'a Body) -> impl Iterator<Item = Block> + 'a {
    let returns = |&block: &Block| matches!(body.function.blocks[block].terminator, Terminator::Return(_));
    body.cfg.order().iter().copied().filter(returns)
}

/// Whether the function returns at most once, and from no construct.
pub fn is_single(body: &Body) -> bool {
    let structure = body.structure();
    returning_blocks(body).all(|block| structure.nesting(block).parent.is_none())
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
pub fn merge(body: &mut Body) -> Option<()> {
    let structure = body.structure();
    let result = Some(body.function.result).filter(|&ty| ty != body.decls.void());
    if structure.height >= MAX_NESTING || result.is_some_and(|ty| !can_spill(body, ty)) {
        return None;
    }
    let (no, yes) = (body.decls.bool_constant(false), body.decls.bool_constant(true));
    let mut wrapper = Wrapper {
        exit: body.function.add_block(),
        result: result.map(|ty| Slot::new(body, ty)),
        flag: Slot::new(body, body.decls.global_type(no)),
        guards: HashMap::default(),
    };
    for block in returning_blocks(body).collect::<Vec<_>>() {
        let in_loop = structure.nesting(block).in_loop;
        wrapper.guard_loops(body, &structure, in_loop);
        let edge = wrapper.way_out(body, in_loop);
        let returned = std::mem::replace(&mut body.function.blocks[block].terminator, Terminator::Jump(edge));
        if let (Terminator::Return(Some(value)), Some(result)) = (returned, wrapper.result) {
            result.store(body, block, value);
        }
        if in_loop.is_some() {
            wrapper.flag.store(body, block, yes.into());
        }
    }
    wrapper.wrap(body, no.into());
    body.refresh();
    if wrapper.guards.is_empty() { Some(()) } else { spill_undominated(body) }
}

impl Wrapper {
    /// The edge that a return takes out of the innermost loop, or out of the function's body.
    fn way_out(&self, body: &mut Body, in_loop: Option<Block>) -> Edge {
        let block = in_loop.map_or(self.exit, |header| self.guards[&header]);
        let params = body.function.blocks[block].params.iter();
        Edge { block, args: params.map(|&param| body.decls.undef(body.function.insts[param].ty).into()).collect() }
    }

    /// Gives this loop and those around it a guard.
    fn guard_loops(&mut self, body: &mut Body, structure: &Structure, innermost: Option<Block>) {
        let around = std::iter::successors(innermost, |&header| structure.nesting(header).in_loop);
        let unguarded: Vec<Block> = around.take_while(|header| !self.guards.contains_key(header)).collect();
        for &header in unguarded.iter().rev() {
            let leave = self.way_out(body, structure.nesting(header).in_loop);
            let old = body.function.blocks[header].merge.block().expect("a loop has a merge block");
            let guard = edit::relay(body.function, old);
            if let Merge::Loop { merge, .. } = &mut body.function.blocks[header].merge {
                *merge = guard;
            }
            for &from in body.cfg.predecessors(old).iter().filter(|&&from| structure.rank(from) < structure.rank(old)) {
                edit::redirect(body.function, from, old, guard);
            }
            let stay = body.function.blocks[guard].terminator.edges()[0].clone();
            body.function.blocks[guard].terminator = if body.cfg.is_reachable(old) {
                Terminator::Branch { condition: self.flag.load(body, guard), edges: [leave, stay] }
            } else {
                Terminator::Jump(leave)
            };
            self.guards.insert(header, guard);
        }
    }

    fn wrap(&self, body: &mut Body, no: Value) {
        let is_switch = |&block: &Block| matches!(body.function.blocks[block].terminator, Terminator::Switch { .. });
        let has_switch = body.cfg.order().iter().any(is_switch);
        let (entry, header, first) = (body.function.entry, body.function.add_block(), body.function.add_block());
        edit::move_ending(body.function, entry, first);
        edit::dissolve(body.function, entry, header.into());
        // A switch is the smaller wrapper, but a break from within another switch would not reach its end.
        let ending = if has_switch {
            let control = smallvec::smallvec![0];
            (
                Merge::Loop { merge: self.exit, continuing: body.function.add_block(), control },
                Terminator::Jump(first.into()),
            )
        } else {
            let selector = body.decls.u32_constant(0).into();
            let switch = Terminator::Switch { selector, cases: Vec::new(), edges: vec![first.into()] };
            (Merge::Selection { merge: self.exit, control: 0 }, switch)
        };
        let data = &mut body.function.blocks[header];
        (data.merge, data.terminator) = ending;
        body.function.blocks[self.exit].terminator =
            Terminator::Return(self.result.map(|result| result.load(body, self.exit)));
        self.flag.store(body, entry, no);
        edit::open_with(body.function, self.result.into_iter().chain([self.flag]).map(|slot| slot.var));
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
    fn new(body: &mut Body, ty: Type) -> Slot {
        let stored = if body.modes.has_logical_copies() { types::without_layout(body.decls, ty) } else { ty };
        Slot { var: edit::new_var(body.decls, body.function, stored), ty, stored }
    }

    fn store(self, body: &mut Body, block: Block, value: Value) {
        let mut builder = Builder::new(body.decls, body.function, block);
        let value = copy_as(&mut builder, value, self.stored);
        edit::store(&mut builder, self.var.into(), value);
    }

    fn load(self, body: &mut Body, block: Block) -> Value {
        let mut builder = Builder::new(body.decls, body.function, block);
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

fn can_spill(body: &Body, ty: Type) -> bool {
    types::is_made_of(body.decls, ty, |leaf| types::is_register(body.decls, body.modes, leaf))
}

/// Passes through a variable each value that the new edges out of loops have cut off from a use.
fn spill_undominated(body: &mut Body) -> Option<()> {
    let mut homes = SecondaryMap::<Inst, Option<Block>>::new();
    let mut spills: HashMap<Inst, Slot> = HashMap::default();
    let mut vars = Vec::new();
    let mut is_possible = true;
    for block in body.cfg.order().to_vec() {
        let data = &mut body.function.blocks[block];
        data.params.iter().chain(&data.insts).for_each(|&inst| homes[inst] = Some(block));
        let (insts, mut terminator) = (std::mem::take(&mut data.insts), std::mem::take(&mut data.terminator));
        let mut reloaded = HashMap::default();
        let mut reach = |body: &mut Body, value: Value| {
            let Some((inst, home)) = value.inst().and_then(|inst| Some((inst, homes[inst]?))) else { return value };
            if body.cfg.dominates(home, block) {
                return value;
            }
            let slot = *spills.entry(inst).or_insert_with(|| {
                let ty = body.function.insts[inst].ty;
                is_possible &= can_spill(body, ty)
                    && !body.function.insts[inst].flags.non_uniform
                    && !types::is_only_for_stores(body.decls, body.function, value);
                let slot = Slot::new(body, ty);
                slot.store(body, home, value);
                vars.push(slot.var);
                slot
            });
            *reloaded.entry(inst).or_insert_with(|| slot.load(body, block))
        };
        for inst in insts {
            let args = body.function.insts[inst].args.clone();
            body.function.insts[inst].args = args.into_iter().map(|arg| reach(body, arg)).collect();
            body.function.blocks[block].insts.push(inst);
        }
        terminator.map_values(|value| reach(body, value));
        body.function.blocks[block].terminator = terminator;
    }
    edit::open_with(body.function, vars);
    is_possible.then_some(())
}
