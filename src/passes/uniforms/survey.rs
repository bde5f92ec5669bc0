//! Finds the values that the evaluator could give the shader, and what each would save.

use super::division;
use super::program::{Id, Source};
use super::translate::Translator;
use crate::analysis::float_safety::FloatSafety;
use crate::analysis::structure;
use crate::analysis::uniform_data::{self, SafeLoads, Words};
use crate::egraph::Restricted;
use crate::ir::spv::{Decoration, StorageClass};
use crate::ir::{Block, BlockData, Cfg, Decls, Freedoms, Func, Function, Global, Inst, InstData, Op, Scalar, Value};
use crate::passes::Settings;
use crate::semantics::FloatMode;
use crate::semantics::geometry::{LaneBuilder, Lanes};
use crate::support::hash::HashMap;
use cranelift_entity::{EntitySet, SecondaryMap};

/// A sine that is multiplied by more than this before it reaches a jump is taken to be part of a hash.
const HASH_FACTOR: f64 = 256.0;

/// An instruction or block parameter that can be replaced with the help of the block.
pub struct Candidate {
    pub func: Func,
    pub inst: Inst,
    /// The steps that give its lanes, with a boolean as 0 or 1. For a division, they give [`division::constants`].
    pub lanes: Lanes<Id>,
    pub is_division: bool,
    /// What it saves beyond the price of those steps, or costs if this is negative.
    pub adjustment: i64,
}

/// How the instructions that stay in the shader use a value.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    #[default]
    None,
    /// Only as a term of sums, which would have a product for free.
    Term,
    Other,
}

pub struct Survey<'a> {
    pub decls: &'a Decls,
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub settings: &'a Settings<'a>,
    pub restricted: Restricted<'a>,
    /// Whether the shader may be given an `OpUMulExtended`.
    pub multiplies_wide: bool,
}

impl Survey<'_> {
    /// Adds the function's uniform work to `to`. Returns the part of it that other instructions use.
    pub fn candidates(&self, func: Func, to: &mut Translator) -> Vec<Candidate> {
        let (function, costs, known) = (self.function, self.settings.costs, self.translate(to));
        let price = |op: Op| i64::from(costs.op(op).prices[2].unwrap_or(0));
        let is_known = |value: &Value| value.inst().is_some_and(|inst| known.contains_key(&inst));
        let (mut uses, mut candidates) = (SecondaryMap::<Inst, Use>::new(), Vec::new());
        let mut note =
            |value: &Value, how: Use| value.inst().into_iter().for_each(|inst| uses[inst] = uses[inst].max(how));
        for block in self.cfg.order().iter().map(|&block| &function.blocks[block]) {
            for &inst in block.insts.iter().filter(|inst| !known.contains_key(inst)) {
                let (data, mut args) = (&function.insts[inst], &function.insts[inst].args[..]);
                let divisor = args.get(1).and_then(|arg| known.get(&arg.inst()?)).filter(|lanes| lanes.len() == 1);
                let adjustment = price(Op::UDiv) - division::OPS.map(price).iter().sum::<i64>();
                if let (Op::UDiv | Op::UMod, Some(divisor), true) = (data.op, divisor, self.multiplies_wide)
                    && adjustment > 0
                {
                    let lanes = division::constants(to, divisor[0])[..].into();
                    candidates.push(Candidate { func, inst, lanes, is_division: true, adjustment });
                    args = if data.op == Op::UDiv { &args[..1] } else { args };
                }
                let is_sum = costs.fused_into(data.op, data.flags) == Some(Op::FMul);
                args.iter().for_each(|arg| note(arg, if is_sum { Use::Term } else { Use::Other }));
            }
            // A branch that decides nothing but uniform values goes with them.
            if !self.only_chooses(block, &is_known) {
                block.terminator.operands().iter().for_each(|value| note(value, Use::Other));
            }
            for edge in block.terminator.edges() {
                let passed = function.blocks[edge.block].params.iter().zip(&edge.args);
                passed.filter(|(param, _)| !known.contains_key(param)).for_each(|(_, arg)| note(arg, Use::Other));
            }
        }
        for block in self.cfg.order().iter().map(|&block| &function.blocks[block]) {
            for &inst in block.params.iter().chain(&block.insts).filter(|&&inst| uses[inst] != Use::None) {
                let Some(mut lanes) = known.get(&inst).cloned() else { continue };
                let is_fused = function.insts[inst].op == Op::FMul && uses[inst] == Use::Term;
                let mut each = if is_fused { price(Op::FMul) } else { 0 };
                if to.program.scalar(lanes[0]) == Scalar::BOOL {
                    let (one, zero) = (to.word(1), to.word(0));
                    lanes.iter_mut().for_each(|lane| *lane = to.same(Op::Select, &[*lane, one, zero]));
                    each = price(Op::Select) + price(Op::INe);
                }
                candidates.push(Candidate {
                    func,
                    inst,
                    adjustment: -each * lanes.len() as i64,
                    lanes,
                    is_division: false,
                });
            }
        }
        candidates
    }

    /// Whether `header` opens a selection with plain arms, in which all values and results are known.
    fn only_chooses(&self, header: &BlockData, is_known: &impl Fn(&Value) -> bool) -> bool {
        let (blocks, Some(merge)) = (&self.function.blocks, header.merge.block()) else { return false };
        let is_idle = |&inst: &Inst| is_known(&inst.into()) || self.function.insts[inst].op == Op::Access;
        let is_empty = |arm: Block| {
            arm == merge
                || blocks[arm].insts.iter().all(is_idle)
                    && blocks[arm].terminator.edges().iter().map(|edge| edge.block).eq([merge])
        };
        header.terminator.edges().iter().all(|edge| is_empty(edge.block))
            && blocks[merge].params.iter().all(|&param| is_known(&param.into()))
    }

    /// The lanes of each value that the evaluator can compute.
    fn translate(&self, to: &mut Translator) -> HashMap<Inst, Lanes<Id>> {
        let Survey { decls, function, cfg, .. } = *self;
        let (mut loads, safety) = (SafeLoads::new(decls, function, cfg), FloatSafety::new(decls, function, cfg));
        let (mut known, magnified) = (HashMap::<Inst, Lanes<Id>>::default(), self.magnified());
        for &block in cfg.order() {
            let choice = structure::choice(function, cfg, block);
            let selects = function.blocks[block].params.iter().enumerate().filter_map(|(index, &param)| {
                let (condition, arms) = choice?;
                let [yes, no] = arms.map(|arm| function.edge_between(arm, block).args[index]);
                Some((
                    param,
                    InstData { op: Op::Select, args: [condition, yes, no][..].into(), ..function.insts[param] },
                ))
            });
            let insts = function.blocks[block].insts.iter().map(|&inst| (inst, function.insts[inst].clone()));
            for (inst, data) in selects.chain(insts) {
                let lanes = if data.op == Op::Load {
                    loads.words(decls, function, &data).and_then(|words| self.inputs(to, words))
                } else if uniform_data::is_evaluable(decls, &data) && self.may_move(inst, &data, (&safety, &magnified))
                {
                    self.compute(to, &known, &data)
                } else {
                    None
                };
                known.extend(lanes.map(|lanes| (inst, lanes)));
            }
        }
        known
    }

    /// The values that are multiplied by a large constant, as the sine in a hash is.
    fn magnified(&self) -> EntitySet<Inst> {
        let is_large = |&arg: &Value| {
            let datum = self.decls.datum(arg).filter(|datum| datum.shape.scalar.is_float());
            datum.is_some_and(|datum| datum.floats().any(|lane| lane.abs() > HASH_FACTOR))
        };
        let mut magnified = EntitySet::new();
        for &inst in self.cfg.order().iter().rev().flat_map(|&block| self.function.blocks[block].insts.iter().rev()) {
            let data = &self.function.insts[inst];
            let is_product = matches!(data.op, Op::FMul | Op::FFma | Op::Dot);
            if is_product && data.args.iter().any(is_large) || data.op.is_numeric() && magnified.contains(inst) {
                magnified.extend(data.args.iter().filter_map(|arg| arg.inst()));
            }
        }
        magnified
    }

    fn inputs(&self, to: &mut Translator, Words { variable, lanes }: Words) -> Option<Lanes<Id>> {
        let source = source(self.decls, variable)?;
        Some(lanes.into_iter().map(|(offset, scalar)| to.input(source.clone(), offset, scalar)).collect())
    }

    fn compute(&self, to: &mut Translator, known: &HashMap<Inst, Lanes<Id>>, data: &InstData) -> Option<Lanes<Id>> {
        let Survey { decls, function, .. } = *self;
        let mut lanes = |&arg: &Value| match arg.inst() {
            Some(inst) => known.get(&inst).cloned(),
            None => {
                let datum = decls.datum(arg).filter(|datum| matches!(datum.shape.scalar.bits, 1 | 32))?;
                Some(datum.lanes.iter().map(|&bits| to.constant(datum.shape.scalar, bits as u32)).collect())
            }
        };
        let args: Vec<Lanes<Id>> = data.args.iter().map(&mut lanes).collect::<Option<_>>()?;
        let shapes = (decls.shape(function.type_of(decls, data.args[0]))?, decls.shape(data.ty)?);
        (data.op != Op::Raw || args.len() == 1 && shapes.0 == shapes.1).then_some(())?;
        Some(to.op((data.op, data.imm), shapes, &args))
    }

    /// Whether the float mode lets another processor compute `data`, with functions of its own and without fusion.
    fn may_move(&self, inst: Inst, data: &InstData, (safety, magnified): (&FloatSafety, &EntitySet<Inst>)) -> bool {
        use Op::*;
        let is_float = |ty| self.decls.shape(ty).is_some_and(|shape| shape.scalar.is_float());
        if data.op.keeps_bits() || !is_float(data.ty) && !is_float(self.function.type_of(self.decls, data.args[0])) {
            return true;
        }
        let (modes, sensitive) = (self.settings.modes, safety.denied(inst, data.op));
        let granted = data.flags.freedoms(modes.freedoms(Scalar::F32));
        let is_hashed = |inst| matches!(data.op, Sin | Cos | Tan) && magnified.contains(inst);
        let is_free = modes.computes(Scalar::F32)
            && granted == Freedoms::all()
            && !self.restricted.denied(inst).contains(Freedoms::CONTRACT);
        is_free
            && match self.settings.float {
                FloatMode::Fast => true,
                FloatMode::Strict => {
                    matches!(
                        data.op,
                        FAdd | FSub | FMul | FNeg | FAbs | FSign | Floor | Ceil | FTrunc | RoundEven | Step
                    ) || matches!(data.op, FMin | FMax | NMin | NMax | FClamp | NClamp | UToF | SToF | FToU | FToS)
                        || !is_float(data.ty)
                }
                // A hash must give the same bits wherever it is computed.
                FloatMode::Default => {
                    !sensitive.contains(Freedoms::CONTRACT) && (sensitive.is_empty() || !is_hashed(inst))
                }
            }
    }
}

/// `None` for a uniform block without a binding.
fn source(decls: &Decls, variable: Global) -> Option<Source> {
    let (notes, (class, block)) = (decls.global_notes(variable), decls.pointer(decls.global_type(variable))?);
    let binding = match class {
        StorageClass::PushConstant => None,
        _ => Some((notes.literal(None, Decoration::DescriptorSet)?, notes.literal(None, Decoration::Binding)?)),
    };
    let mut names = [&notes.name, &decls.type_notes(block).name].into_iter().flatten();
    Some(Source { binding, name: names.find(|name| !name.is_empty()).cloned(), size: 0 })
}
