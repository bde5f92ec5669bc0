//! Runs both sides of a rule on one case.

use super::super::case::{Case, Match};
use super::super::instance::{Instance, Node, NodeKind};
use crate::check::random::dice::Dice;
use crate::ir::{Datum, Freedoms, Op, Scalar, Shape};
use crate::semantics::eval::eval;
use smallvec::SmallVec;

const WIDE: Scalar = Scalar::float(64);

/// How ops are computed.
#[derive(Clone, Debug)]
pub enum Arithmetic {
    /// As in folding.
    Exact,
    /// With the other result that SPIR-V allows: `fmin`, `fmax` and `fclamp` keep a NaN, and `round` takes ties
    /// away from zero.
    Contrary,
    /// Every float is an `f64`, standing in for a real number.
    Wide,
    /// Wide, and each operand is off by a rounding or two of its own type. It shows how much rounding can matter.
    Noisy(Dice),
    /// At the rule's own width, with each rounded result off by a rounding. Unlike `Noisy`, it leaves the variables
    /// alone, so a difference of two of them stays accurate.
    Rough(Dice),
}

/// The value of each node. `None` is undefined behaviour, of the node or of one that it is computed from.
pub struct Run {
    pub values: Vec<Option<Datum>>,
    /// For each node, the lanes that came out infinite, and as NaN, at a pole: a real number has no value there.
    poles: Vec<(usize, Datum)>,
    /// Some result was too large or too small for an `f64` to model a real number.
    pub is_out_of_range: bool,
}

impl Run {
    /// Runs both sides, unless the rule does not apply.
    pub fn new(instance: &Instance, case: &Case, mut arithmetic: Arithmetic) -> Option<Run> {
        let mut run = Run::to_names(instance, case, &mut arithmetic);
        let is_twin = |&(a, b): &(usize, usize)| run.values[a] == run.values[b];
        let matched = Match { instance, case, nodes: &run.values };
        if !instance.aliases.iter().all(is_twin) || instance.rule.guard.as_ref().is_some_and(|it| !it.holds(&matched)) {
            return None;
        }
        run.extend(instance, case, instance.nodes.len(), &mut arithmetic).then_some(run)
    }

    /// The value of the left side, whether or not the rule applies.
    pub fn left_side(instance: &Instance, case: &Case, mut arithmetic: Arithmetic) -> Option<Datum> {
        let mut run = Run { values: Vec::new(), poles: Vec::new(), is_out_of_range: false };
        run.extend(instance, case, instance.left + 1, &mut arithmetic);
        run.values.pop()?
    }

    /// Runs as much of the left side as the guard can see.
    pub fn to_names(instance: &Instance, case: &Case, arithmetic: &mut Arithmetic) -> Run {
        let values = Vec::with_capacity(instance.nodes.len());
        let mut run = Run { values, poles: Vec::new(), is_out_of_range: false };
        let names = (0..instance.slots.len()).filter(|&slot| !instance.is_free(slot));
        let last =
            names.filter_map(|slot| instance.slots[slot]).chain(instance.aliases.iter().map(|twin| twin.1)).max();
        run.extend(instance, case, last.map_or(0, |last| last + 1), arithmetic);
        run
    }

    /// Returns whether every constant has a value.
    fn extend(&mut self, instance: &Instance, case: &Case, end: usize, arithmetic: &mut Arithmetic) -> bool {
        let is_wide = matches!(arithmetic, Arithmetic::Wide | Arithmetic::Noisy(_));
        let leaf = |datum: Datum| Some(if is_wide { convert(&datum, WIDE) } else { datum });
        for node in &instance.nodes[self.values.len()..end] {
            let value = match node.kind {
                NodeKind::Variable(slot) => leaf(case.values[slot].clone()),
                NodeKind::Literal(bits, _) => leaf(Datum::splat(node.shape, bits)),
                NodeKind::Computed(expr) => {
                    let constant = expr.constant(node.shape, &Match { instance, case, nodes: &self.values });
                    let Some(constant) = constant else { return false };
                    leaf(constant)
                }
                NodeKind::Op(op, index, ref args) => {
                    let typed = |&arg: &usize| Some((self.values[arg].clone()?, instance.nodes[arg].shape.scalar));
                    let args: Option<SmallVec<[_; 4]>> = args.iter().map(typed).collect();
                    args.and_then(|mut args| self.apply(op, case.part(index), node, &mut args, arithmetic))
                }
            };
            self.values.push(value);
        }
        true
    }

    /// `args` are the operands, each with the type that it has in the rule.
    fn apply(
        &mut self,
        op: Op,
        part: u32,
        node: &Node,
        args: &mut [(Datum, Scalar)],
        arithmetic: &mut Arithmetic,
    ) -> Option<Datum> {
        let is_wide = matches!(arithmetic, Arithmetic::Wide | Arithmetic::Noisy(_));
        let rounds_terms = matches!(arithmetic, Arithmetic::Rough(_)) && rounds_terms(op, node.shape, args);
        for (arg, scalar) in args.iter_mut() {
            match arithmetic {
                _ if op == Op::Bitcast => *arg = convert(arg, *scalar),
                Arithmetic::Noisy(dice) if !op.is_move() => disturb(arg, *scalar, 2, dice),
                Arithmetic::Rough(dice) if rounds_terms => disturb(arg, *scalar, 1, dice),
                _ => {}
            }
        }
        let args: SmallVec<[&Datum; 4]> = args.iter().map(|(arg, _)| arg).collect();
        let shape = if is_wide && op != Op::Bitcast { widened(node.shape) } else { node.shape };
        let mut result = eval(op, part, shape, &args).ok()?;
        if is_wide {
            result = convert(&result, WIDE);
            self.mind_the_reals(op, &args, &mut result);
        } else if matches!(arithmetic, Arithmetic::Contrary) {
            choose_otherwise(op, &args, &mut result);
        } else if let Arithmetic::Rough(dice) = arithmetic
            && rounds(op)
        {
            disturb(&mut result, node.shape.scalar, 1, dice);
        }
        Some(result)
    }

    fn mind_the_reals(&mut self, op: Op, args: &[&Datum], result: &mut Datum) {
        if !result.shape.scalar.is_float() {
            return;
        }
        let ieee = result.clone();
        let is_finite = args.iter().all(|arg| !arg.shape.scalar.is_float() || arg.floats().all(f64::is_finite));
        for (lane, value) in ieee.floats().enumerate().filter(|(lane, _)| ieee.undefined >> lane & 1 == 0) {
            let operand = |position: usize| WIDE.decode(args[position].lanes[lane]);
            let (is_pole, is_positive) = match op {
                Op::FDiv => (operand(1) == 0.0, false),
                Op::Rcp => (operand(0) == 0.0, false),
                Op::Rsq | Op::Lg2 => (operand(0) <= 0.0, false),
                Op::Exp | Op::Exp2 | Op::Ex2 => (false, true),
                Op::Pow => (false, operand(0) != 0.0),
                _ => (false, false),
            };
            result.undefined |= u16::from(is_pole) << lane;
            let is_ordinary = (1e-100..1e100).contains(&value.abs()) || value == 0.0 && !is_positive;
            self.is_out_of_range |= is_finite && !is_pole && !is_ordinary;
        }
        if result.undefined != ieee.undefined {
            self.poles.push((self.values.len(), ieee));
        }
    }

    /// Whether the left side meets a NaN or an infinity that the rule's freedoms rule out.
    pub fn is_assumed_away(&self, instance: &Instance) -> bool {
        let needs = instance.rule.needs;
        let is_excluded = |lane: f64| {
            lane.is_nan() && needs.contains(Freedoms::NNAN) || lane.is_infinite() && needs.contains(Freedoms::NINF)
        };
        needs.intersects(Freedoms::NNAN | Freedoms::NINF)
            && instance.assumed_floats().any(|at| {
                let pole = self.poles.iter().find(|(node, _)| *node == at).map(|(_, ieee)| ieee);
                pole.or(self.values[at].as_ref()).is_some_and(|value| value.floats().any(is_excluded))
            })
    }
}

fn widened(shape: Shape) -> Shape {
    if shape.scalar.is_float() { shape.of(WIDE) } else { shape }
}

/// A float value at another width. Other values stay as they are.
pub fn convert(value: &Datum, to: Scalar) -> Datum {
    if !value.shape.scalar.is_float() || value.shape.scalar == to {
        return value.clone();
    }
    Datum { undefined: value.undefined, ..Datum::new(value.shape.of(to), value.floats().map(|lane| to.encode(lane))) }
}

/// Moves each lane by up to `reach` roundings of type `scalar`.
fn disturb(value: &mut Datum, scalar: Scalar, reach: u32, dice: &mut Dice) {
    if scalar.is_float() {
        let held = value.shape.scalar;
        for lane in &mut value.lanes {
            let roundings = f64::from(dice.below(2 * reach + 1)) - f64::from(reach);
            *lane = held.encode(held.decode(*lane) * (1.0 + roundings * scalar.epsilon()));
        }
    }
}

fn rounds(op: Op) -> bool {
    use Op::*;
    let is_exact = matches!(op, FNeg | FAbs | FSign | Floor | Ceil | FTrunc | Round | RoundEven | Step);
    !is_exact && !op.keeps_bits() && !matches!(op, FMin | FMax | NMin | NMax | FClamp | NClamp | FSat)
}

/// Whether the op adds up terms that it has rounded, on these operands. A driver may round the product in `ffma`, and
/// has its own formula for `determinant`.
fn rounds_terms(op: Op, shape: Shape, args: &[(Datum, Scalar)]) -> bool {
    use Op::*;
    let at = |scalar: Scalar| {
        let args: SmallVec<[Datum; 4]> = args.iter().map(|(arg, _)| convert(arg, scalar)).collect();
        let result = eval(op, 0, shape.of(scalar), &args.iter().collect::<SmallVec<[_; 4]>>());
        result.map(|result| convert(&result, WIDE))
    };
    let sums =
        matches!(op, Dot | Cross | Reflect | Refract | FaceForward | MatVec | VecMat | MatMul | Mix | FMod | FRem);
    matches!(op, FFma | Mad | MadZ | Determinant) || sums && (shape.scalar == WIDE || at(shape.scalar) != at(WIDE))
}

fn choose_otherwise(op: Op, args: &[&Datum], result: &mut Datum) {
    let scalar = result.shape.scalar;
    for (index, lane) in result.lanes.iter_mut().enumerate().filter(|(index, _)| result.undefined >> index & 1 == 0) {
        let mut operands = args.iter().map(|arg| scalar.decode(arg.lanes[index]));
        match op {
            Op::FMin | Op::FMax | Op::FClamp if operands.clone().any(f64::is_nan) => *lane = scalar.encode(f64::NAN),
            Op::Round => *lane = operands.next().map_or(*lane, |operand| scalar.encode(libm::round(operand))),
            _ => {}
        }
    }
}
