//! Code sinking: replaces like instructions at the end of all arms by one instruction after the join.
//!
//! `c ? x / a : y / b` becomes `(c ? x : y) / (c ? a : b)`, and two stores to one array become one. A *column* is one value
//! from each arm. The join either receives a column as a block parameter, or computes it from the columns of its operands,
//! whichever is cheaper. Every path runs the same operations as before, so loads and pinned instructions may move.

use crate::analysis::alias::AliasAnalysis;
use crate::analysis::{descriptors, structure, types};
use crate::ir::spv::{self, StorageClass};
use crate::ir::{Args, Block, Effect, Flags, Inst, InstData, Op, Substitution, Terminator, TypeKind, Value};
use crate::passes::pass::{Changes, Pass};
use crate::passes::{Context, edit};
use crate::support::hash::HashMap;
use crate::target::UNIT;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub static PASS: Pass = Pass::function("sink", run).also_after(&[Changes::REMOVED, Changes::BLOCKS, Changes::MOVED]);

/// How many instructions at the end of an arm are looked at.
const MAX_TAIL: usize = 96;
/// How many columns are priced for one parameter or store.
const MAX_COLUMNS: u32 = 64;

/// How a column's value comes to be in the join.
enum Plan {
    /// All arms have the same one, or the join receives it anyway.
    Shared(Value),
    Passed(Args),
    /// It is computed as this instruction of the first arm is, from these operands.
    Computed(Inst, Vec<Plan>),
}

impl Plan {
    /// Whether the join needs new parameters.
    fn passes_values(&self) -> bool {
        match self {
            Plan::Shared(_) => false,
            Plan::Passed(_) => true,
            Plan::Computed(_, operands) => operands.iter().any(Plan::passes_values),
        }
    }
}

struct Sinker<'a, 'b> {
    cx: &'a mut Context<'b>,
    aliases: AliasAnalysis,
    uses: SecondaryMap<Inst, u32>,
    substitution: Substitution,
    /// The instructions that may leave the current arms. A load that a store may change says how many follow it.
    movable: HashMap<Inst, Option<usize>>,
    /// How many stores of each arm move along with the current column.
    stores_moved: usize,
    columns_left: u32,
    /// The parameters of the current join that stay, by their columns.
    received: HashMap<Args, Value>,
}

fn run(cx: &mut Context) -> bool {
    let joins: Vec<Block> = cx.cfg.order().iter().copied().filter(|&block| is_join(cx, block)).collect();
    if joins.is_empty() {
        return false;
    }
    let uses = edit::count_uses(cx.function, &cx.cfg);
    let (aliases, substitution, movable, received) = Default::default();
    let mut sinker = Sinker { cx, aliases, uses, substitution, movable, stores_moved: 0, columns_left: 0, received };
    let changed = joins.into_iter().fold(false, |changed, join| sinker.sink_into(join) | changed);
    if changed {
        let mut substitution = sinker.substitution;
        cx.function.substitute(cx.cfg.order(), &mut substitution);
        edit::retain_params(cx, |param| !substitution.replaces(param));
    }
    changed
}

/// Whether `block` is reached from several blocks that jump to it.
fn is_join(cx: &Context, block: Block) -> bool {
    let is_arm = |&from: &Block| matches!(cx.function.blocks[from].terminator, Terminator::Jump(_));
    let arms = cx.cfg.predecessors(block);
    arms.len() > 1 && arms.iter().all(is_arm) && structure::latch(&cx.cfg, block).is_none()
}

/// The price of passing so many scalars to a block.
fn moves(lanes: usize) -> i64 {
    lanes as i64 * i64::from(UNIT)
}

impl Sinker<'_, '_> {
    /// Works from the end of the arms, so each new piece of code goes before the last.
    fn sink_into(&mut self, join: Block) -> bool {
        let arms: SmallVec<[Block; 2]> = self.cx.cfg.predecessors(join).into();
        self.movable.clear();
        self.received.clear();
        let stores: SmallVec<[Args; 2]> = arms.iter().map(|&arm| self.survey(arm)).collect();
        let mut code = Vec::new();
        self.stores_moved = 0;
        for (index, param) in self.cx.function.blocks[join].params.clone().into_iter().enumerate() {
            let passed = |&arm: &Block| self.cx.function.blocks[arm].terminator.edges()[0].args[index];
            let column: Args = arms.iter().map(passed).map(|value| self.substitution.resolve(value)).collect();
            let InstData { ty, flags, .. } = self.cx.function.insts[param];
            let lanes = self.cx.decls.shape(ty).map_or(1, |shape| shape.lanes());
            if let Some(plan) = self.plan(&column, moves(lanes)).filter(|_| !flags.non_uniform) {
                let value = self.carry_out(join, &plan, &mut code);
                self.substitution.set(param, value);
                value.inst().into_iter().for_each(|inst| self.uses[inst] = self.uses[param]);
            } else if flags == Flags::default() {
                self.received.insert(column, param.into());
            }
        }
        while let Some(column) = stores.iter().map(|arm| arm.get(self.stores_moved).copied()).collect::<Option<Args>>()
        {
            self.stores_moved += 1;
            // A driver keeps a local array in registers if it can, and then a store to it is free while a parameter is not.
            let function = &*self.cx.function;
            let is_local = function
                .defined_by(column[0], Op::Store)
                .is_some_and(|store| function.defined_by(function.pointer_root(store.args[0]), Op::Var).is_some());
            let Some(plan) = self.plan(&column, 0).filter(|plan| !is_local || !plan.passes_values()) else { break };
            let later = std::mem::take(&mut code);
            self.carry_out(join, &plan, &mut code);
            code.extend(later);
            for (&arm, &store) in arms.iter().zip(&column) {
                let insts = &mut self.cx.function.blocks[arm].insts;
                insts.remove(insts.iter().rposition(|&inst| store == inst.into()).expect("the store is in its arm"));
            }
        }
        let changed = !code.is_empty();
        self.cx.function.blocks[join].insts.splice(..0, code);
        changed
    }

    /// Notes what may leave `arm`, and gives the stores that may, the last first.
    fn survey(&mut self, arm: Block) -> Args {
        let Context { decls, function, modes, .. } = &*self.cx;
        // Whether something has been met that no earlier store may pass.
        let (mut stores, mut is_shut) = (Args::new(), false);
        let mut effects = 0;
        for &inst in function.blocks[arm].insts.iter().rev().take(MAX_TAIL) {
            let data = &function.insts[inst];
            let object =
                matches!(data.op, Op::Load | Op::Store).then(|| self.aliases.object(decls, function, data.args[0]));
            match (data.op, decls.effect(data), object) {
                (.., Some(object)) if object.volatile => (is_shut, effects) = (true, usize::MAX),
                (_, effect, object) if descriptors::is_tangled(decls, modes, function, inst) => {
                    if effect == Effect::Effectful {
                        effects = usize::MAX;
                    }
                    is_shut |= effect >= Effect::Reads && !object.is_some_and(|object| object.is_constant());
                }
                (Op::Load, _, Some(object)) => {
                    is_shut |= !object.is_constant();
                    self.movable.insert(inst, (!object.is_constant()).then_some(effects));
                }
                (Op::Store, ..) if !is_shut => {
                    stores.push(inst.into());
                    self.movable.insert(inst, None);
                    effects += 1;
                }
                (_, Effect::Pure | Effect::Pinned, _) => _ = self.movable.insert(inst, None),
                (_, Effect::Effectful, _) => (is_shut, effects) = (true, usize::MAX),
                (_, effect, _) => is_shut |= effect == Effect::Reads,
            }
        }
        stores
    }

    /// A way to compute `column` in the join, if that pays. `saved` is what passing it costs.
    fn plan(&mut self, column: &[Value], saved: i64) -> Option<Plan> {
        self.columns_left = MAX_COLUMNS;
        let least = i64::from(self.cx.settings.costs.thresholds.sink_gain.0);
        let pays = |(plan, gain): &(Plan, i64)| gain + saved >= least || gain + saved > 0 && !plan.passes_values();
        self.compute(column, true).filter(pays).map(|(plan, _)| plan)
    }

    /// The best way to compute `column`, and its gain. It is `owned` if nothing else needs what uses it.
    fn compute(&mut self, column: &[Value], mut owned: bool) -> Option<(Plan, i64)> {
        self.columns_left = self.columns_left.checked_sub(1)?;
        let insts: SmallVec<[Inst; 4]> = column.iter().map(|value| value.inst()).collect::<Option<_>>()?;
        let first = self.cx.function.insts[insts[0]].clone();
        let is_alike = |inst: &Inst| {
            let data = &self.cx.function.insts[*inst];
            (data.op, data.ty, data.imm, data.flags, data.args.len())
                == (first.op, first.ty, first.imm, first.flags, first.args.len())
                && self.movable.get(inst).map_or(matches!(data.op, Op::FNeg | Op::FAbs), |stores| {
                    stores.is_none_or(|count| count == self.stores_moved)
                })
        };
        if first.flags.non_uniform || !insts.iter().all(is_alike) {
            return None;
        }
        owned &= insts.iter().all(|&inst| self.uses[inst] <= 1);
        let price = i64::from(self.cx.price(&first));
        let mut gain = if owned { price * (insts.len() as i64 - 1) } else { -price };
        let mut operands = Vec::with_capacity(first.args.len());
        for position in 0..first.args.len() {
            let operand = |&inst: &Inst| self.substitution.resolve(self.cx.function.insts[inst].args[position]);
            let column: Args = insts.iter().map(operand).collect();
            let (plan, more) = self.provide(&first, position, column, owned)?;
            operands.push(plan);
            gain += more;
        }
        Some((Plan::Computed(insts[0], operands), gain))
    }

    /// The best way to give `user` its operand at `position`.
    fn provide(&mut self, user: &InstData, position: usize, column: Args, owned: bool) -> Option<(Plan, i64)> {
        if column.iter().all(|&value| value == column[0]) {
            return Some((Plan::Shared(column[0]), 0));
        }
        if !self.may_vary(user, position, &column) {
            return None;
        }
        if let Some(&param) = self.received.get(&column) {
            return Some((Plan::Shared(param), 0));
        }
        let computed = self.compute(&column, owned);
        let passed = self.price_of_passing(user, &column).map(|price| (Plan::Passed(column), -price));
        computed.into_iter().chain(passed).max_by_key(|&(_, gain)| gain)
    }

    fn price_of_passing(&self, user: &InstData, column: &[Value]) -> Option<i64> {
        let Context { decls, function, modes, .. } = &*self.cx;
        let ty = function.type_of(decls, column[0]);
        let fits = |&value: &Value| {
            function.type_of(decls, value) == ty
                && value.inst().is_none_or(|inst| !function.insts[inst].flags.non_uniform)
                && !types::is_only_for_stores(decls, function, value)
        };
        // A constant needs a register of its own, and a product can no longer be fused with its sum.
        let product = self.cx.settings.costs.fused_into(user.op, user.flags);
        let is_dearer = |&value: &Value| {
            value.global().is_some() || product.is_some_and(|op| function.defined_by(value, op).is_some())
        };
        let shape = decls.shape(ty).filter(|shape| !shape.is_matrix() && types::is_register(decls, modes, ty))?;
        column.iter().all(fits).then(|| moves(shape.lanes()) * (1 + i64::from(column.iter().any(is_dearer))))
    }

    /// Whether an operand may come to differ between invocations. Descriptors, members and offsets of texels may not.
    fn may_vary(&mut self, user: &InstData, position: usize, column: &[Value]) -> bool {
        let Context { decls, function, .. } = &*self.cx;
        match user.op {
            Op::Access => {
                let Some((class, whole)) = decls.pointer(function.type_of(decls, user.args[0])) else { return false };
                let step = |ty, &index| decls.part_type(ty, decls.scalar_bits(index).unwrap_or(0));
                let indexed = user.args.get(1..position).and_then(|path| path.iter().try_fold(whole, step));
                matches!(class, StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::Workgroup)
                    && user.args[0].global().is_some()
                    && indexed.is_some_and(|ty| matches!(decls.type_kind(ty), TypeKind::Array { .. }))
                    && position > self.aliases.object(decls, function, user.args[0]).descriptors
                    && column.iter().all(|index| index.inst().is_some())
            }
            Op::Raw => {
                let fetches = [spv::Op::ImageFetch, spv::Op::ImageSampleExplicitLod];
                position == 1 && decls.template(user).is_some_and(|raw| fetches.contains(&raw.opcode))
            }
            // A driver divides by a constant, or raises to one, more cheaply.
            op if op.is_division() || op == Op::Pow => position == 0 || column.iter().all(|arg| arg.inst().is_some()),
            _ => true,
        }
    }

    /// Appends the instructions of `plan` to `code`, and gives its value.
    fn carry_out(&mut self, join: Block, plan: &Plan, code: &mut Vec<Inst>) -> Value {
        match plan {
            &Plan::Shared(value) => value,
            Plan::Passed(column) => {
                let Context { decls, function, cfg, .. } = self.cx;
                for (&arm, &value) in cfg.predecessors(join).iter().zip(column) {
                    function.blocks[arm].terminator.edges_mut()[0].args.push(value);
                }
                function.add_param(join, function.type_of(decls, column[0])).into()
            }
            Plan::Computed(like, operands) => {
                let args = operands.iter().map(|operand| self.carry_out(join, operand, code)).collect();
                let insts = &mut self.cx.function.insts;
                let inst = insts.push(InstData { args, ..insts[*like].clone() });
                code.push(inst);
                inst.into()
            }
        }
    }
}
