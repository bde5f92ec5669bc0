//! The cost model, as extraction applies it to nodes and the report to finished code.

use super::variation::{self, UNIFORM, Variation};
use crate::ir::{Cfg, Datum, Decls, Effect, Func, Function, Inst, InstData, Kind, Loops, Op, Shape};
use crate::target::{Costs, UNIT};
use cranelift_entity::SecondaryMap;

/// The price of an op that the GPU lacks: any way round it is cheaper.
pub const LACKING: u64 = 1 << 24;
/// Calls can nest to an exponential cost, which must not overflow.
const MAX_CALL: u64 = 1 << 32;
/// A constant that needs a move costs this many times as much as one that is encoded.
const MOVED_CONSTANT: u64 = 5;
/// Each loop makes its body weigh this many times as much.
const LOOP_WEIGHT: u64 = 4;

/// The price of one instruction. `args` are those of its operands that are constants, and `saturates` tells whether
/// the first is computed by an instruction that can clamp its own result.
pub fn price(
    costs: &Costs,
    op: Op,
    (operand, result): (Shape, Shape),
    args: &[Option<&Datum>],
    saturates: impl Fn() -> bool,
) -> Option<u32> {
    let is = |at: usize, value: f64| args[at].is_some_and(|datum| datum.floats().all(|lane| lane == value));
    let lanes = result.lanes() as u32;
    let listed = costs.price(op, operand, result)?;
    let as_many = |times: u32, op| Some(times * costs.price(op, operand, result)?);
    let is_power_of_two = |datum: &Datum| datum.lanes.iter().all(|lane| lane.is_power_of_two());
    match (op, args.get(1).copied().flatten()) {
        (Op::FSat, _) if saturates() => Some(0),
        _ if !costs.before_driver || !minds_constants(op) => Some(listed),
        (Op::FClamp | Op::NClamp, _) if is(1, 0.0) && is(2, 1.0) => {
            Some(lanes * if saturates() { UNIT / 8 } else { UNIT })
        }
        // A driver drops the terms that a constant 0 takes out.
        (Op::FMul | Op::Dot | Op::MatVec | Op::VecMat, _) if args.iter().any(Option::is_some) => {
            let by = args.iter().flatten().next()?;
            Some(listed * by.floats().filter(|&lane| lane != 0.0).count().max(1) as u32 / by.lanes.len() as u32)
        }
        (Op::Mix, Some(_)) if args[0].is_some() => Some(as_many(1, Op::FMul)? + lanes * UNIT / 8),
        (Op::FDiv, Some(_)) => as_many(1, Op::FMul),
        (Op::FMod, Some(_)) => as_many(3, Op::FMul),
        (Op::FDiv, None) if is(0, 1.0) => Some(listed.saturating_sub(as_many(1, Op::FMul)?)),
        (Op::UDiv | Op::UMod, Some(by)) if is_power_of_two(by) => Some(as_many(1, Op::And)? + 2),
        (Op::SDiv | Op::SRem | Op::SMod, Some(by)) if is_power_of_two(by) => as_many(4, Op::And),
        (Op::UDiv, Some(_)) => as_many(3, Op::IMul),
        (Op::UMod | Op::SDiv | Op::SRem | Op::SMod, Some(_)) => as_many(5, Op::IMul),
        (Op::IMul, _) if args.iter().flatten().any(|&by| is_power_of_two(by)) => as_many(1, Op::Shl),
        _ => Some(listed),
    }
}

/// Whether [`price`] looks at the constant operands of this op.
fn minds_constants(op: Op) -> bool {
    use Op::*;
    op.is_division() || matches!(op, FClamp | NClamp | FMul | Dot | MatVec | VecMat | FDiv | FMod | IMul | Mix)
}

/// What a price comes to for a value that varies so, inside so many loops.
pub fn weigh(costs: &Costs, price: u64, variation: u8, depth: u8) -> u64 {
    if variation <= UNIFORM && price < LACKING {
        return price * u64::from(costs.uniform_share) / u64::from(UNIT);
    }
    price * LOOP_WEIGHT.pow(variation::loops_kept(variation, depth).into())
}

pub fn constant(costs: &Costs, datum: &Datum) -> u64 {
    let scalar = datum.shape.scalar;
    let is_free = |lane: u64| match scalar.kind {
        Kind::Float => [0.0, 1.0].contains(&scalar.decode(lane).abs()),
        _ => (-16..=64).contains(&scalar.signed(lane)),
    };
    let lanes = if datum.uniform().is_some() { &datum.lanes[..1] } else { &datum.lanes[..] };
    lanes.iter().filter(|&&lane| !is_free(lane)).count() as u64 * u64::from(costs.constant)
}

/// What a multiply-add pays for its constant operands. GPUs encode one at most, and move the others to registers.
pub fn fused_constants<'a>(costs: &Costs, operands: impl Iterator<Item = &'a Datum>) -> u64 {
    let (sum, dearest) =
        operands.map(|datum| constant(costs, datum)).fold((0, 0), |(sum, max), each| (sum + each, each.max(max)));
    (sum - dearest) * MOVED_CONSTANT
}

/// The cost of running a function once, in the units of `costs`. `callee` gives that of each function it calls.
pub fn estimate(
    costs: &Costs,
    decls: &Decls,
    (function, cfg, loops): (&Function, &Cfg, &Loops),
    callee: &dyn Fn(Func) -> u64,
) -> u64 {
    let variation = Variation::new(decls, function, cfg, loops);
    let unfused = unfused_uses(costs, function, cfg);
    let mut total = 0;
    for &block in cfg.order() {
        let (data, depth) = (&function.blocks[block], variation::depth(loops, block));
        total += weigh(costs, u64::from(UNIT) * (data.terminator.edges().len().max(1) as u64 - 1), u8::MAX, depth);
        for &inst in &data.insts {
            if !matches!(function.insts[inst].op, Op::FMul | Op::IMul) || unfused[inst] > 0 {
                let data = &function.insts[inst];
                let price = instruction(costs, decls, function, data) + data.callee().map_or(0, callee).min(MAX_CALL);
                total += weigh(costs, price, variation.of(decls, inst.into()), depth);
            }
        }
    }
    total
}

/// How many uses of each instruction are left when every sum has taken in one product.
fn unfused_uses(costs: &Costs, function: &Function, cfg: &Cfg) -> SecondaryMap<Inst, u32> {
    let mut uses = SecondaryMap::<Inst, u32>::with_capacity(function.insts.len());
    let insts =
        || cfg.order().iter().flat_map(|&block| &function.blocks[block].insts).map(|&inst| &function.insts[inst]);
    let exits = cfg.order().iter().flat_map(|&block| function.blocks[block].terminator.values());
    let values = insts().flat_map(|data| data.args.iter().copied()).chain(exits);
    values.filter_map(|value| value.inst()).for_each(|inst| uses[inst] += 1);
    for (sum, fused) in insts().filter_map(|data| Some((data, costs.fused_into(data.op, data.flags)?))) {
        let products = sum.args.iter().filter_map(|arg| arg.inst()).filter(|&arg| function.insts[arg].op == fused);
        if let Some(product) = products.min_by_key(|&product| uses[product]) {
            uses[product] -= 1;
        }
    }
    uses
}

pub fn instruction(costs: &Costs, decls: &Decls, function: &Function, data: &InstData) -> u64 {
    let operand = data.args.first().and_then(|&arg| decls.shape(function.type_of(decls, arg)));
    match (data.op, operand.zip(decls.shape(data.ty))) {
        (op, Some(shapes)) if op.is_numeric() => {
            let is_read = data.args.iter().any(|arg| arg.global().is_some()) && minds_constants(op);
            let constants: [_; 3] = std::array::from_fn(|at| decls.datum(*data.args.get(at).filter(|_| is_read)?));
            let args = constants.each_ref().map(Option::as_ref);
            let source = data.args[0].inst().map(|inst| function.insts[inst].op);
            let saturates = || source.is_some_and(|op| op.is_numeric() && costs.op(op).saturates);
            price(costs, op, shapes, &args, saturates).map_or(u64::from(UNIT) * shapes.1.lanes() as u64, u64::from)
        }
        (Op::Var | Op::Access, _) => 0,
        (op, _) if op.is_move() => 0,
        _ if decls.effect(data) == Effect::Pure => UNIT.into(),
        _ => 2 * u64::from(UNIT),
    }
}
