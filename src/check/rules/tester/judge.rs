//! Whether a rule holds on one case.

use super::super::case::{Case, Match, show};
use super::super::instance::{Accuracy, Instance, NodeKind};
use super::bounds::allowance;
use super::run::{Arithmetic, Run, convert};
use crate::check::random::dice::Dice;
use crate::ir::{Datum, Freedoms, Op, Scalar, Spelling};

/// How many noisy runs measure the effect of rounding.
const NOISY_RUNS: u64 = 48;
/// A difference is blamed on rounding if it is within this multiple of the largest effect seen.
const MARGIN: f64 = 4.0;

#[derive(Clone, Debug)]
pub enum Finding {
    /// The rule does not apply, or promises nothing here.
    Nothing,
    Agreement,
    Disagreement(Disagreement),
}

#[derive(Clone, Debug)]
pub struct Disagreement {
    left: Option<Datum>,
    right: Option<Datum>,
    remark: &'static str,
}

impl Disagreement {
    /// The case and what each side gives, a line each.
    pub fn describe(&self, instance: &Instance, case: &Case) -> String {
        let names = Run::to_names(instance, case, &mut Arithmetic::Exact);
        let mut lines = Match { instance, case, nodes: &names.values }.describe();
        let scalar = instance.nodes[instance.left].shape.scalar;
        for (name, side) in [("left", &self.left), ("right", &self.right)] {
            let value = side.as_ref().map(|value| format!("gives {}", show(&convert(value, scalar))));
            lines.push(format!("the {name} side {}", value.as_deref().unwrap_or("has undefined behaviour")));
        }
        lines.extend((!self.remark.is_empty()).then(|| self.remark.to_owned()));
        lines.join("\n")
    }
}

pub fn judge(instance: &Instance, case: &Case) -> Finding {
    let finding = match instance.accuracy() {
        Accuracy::Exact => exactly(instance, case),
        Accuracy::Real => as_reals(instance, case),
        Accuracy::Bounded => within_bounds(instance, case),
    };
    finding.unwrap_or(Finding::Nothing)
}

fn start(instance: &Instance, case: &Case, arithmetic: Arithmetic) -> Option<Run> {
    Run::new(instance, case, arithmetic).filter(|run| !run.is_assumed_away(instance))
}

/// Compares two results. `differ` is given a lane that both define, and says what is wrong with it.
fn compare(
    instance: &Instance,
    [left, right]: [&Option<Datum>; 2],
    mut differ: impl FnMut(usize, u64, u64) -> Option<&'static str>,
) -> Finding {
    const LESS_DEFINED: &str = "the right side is undefined where the left is not";
    const MORE_DEFINED: &str = "the left side is undefined where the right is not; `:refines` allows that";
    let is_one_way = instance.is_one_way();
    let remark = match (left, right) {
        (None, Some(_)) if !is_one_way => Some(MORE_DEFINED),
        (None, _) => None,
        (Some(_), None) => Some(LESS_DEFINED),
        (Some(left), Some(right)) => {
            (0..left.lanes.len()).find_map(|lane| match [left, right].map(|side| side.undefined >> lane & 1 == 0) {
                [true, true] => differ(lane, left.lanes[lane], right.lanes[lane]),
                [true, false] => Some(LESS_DEFINED),
                [false, true] if !is_one_way => Some(MORE_DEFINED),
                [false, _] => None,
            })
        }
    };
    match remark {
        Some(remark) => Finding::Disagreement(Disagreement { left: left.clone(), right: right.clone(), remark }),
        None if left.as_ref().is_some_and(|left| (left.undefined.count_ones() as usize) < left.lanes.len()) => {
            Finding::Agreement
        }
        None => Finding::Nothing,
    }
}

/// How two lanes differ, if they do.
fn difference(scalar: Scalar, needs: Freedoms, left: u64, right: u64) -> Option<&'static str> {
    if left == right || !scalar.is_float() {
        return (left != right).then_some("");
    }
    match (scalar.decode(left), scalar.decode(right)) {
        (left, right) if left.is_nan() && right.is_nan() => None,
        (0.0, 0.0) => (!needs.contains(Freedoms::NSZ)).then_some("the zeros differ in sign; `nsz` allows that"),
        _ => Some(""),
    }
}

fn exactly(instance: &Instance, case: &Case) -> Option<Finding> {
    let scalar = instance.nodes[instance.left].shape.scalar;
    let differ = |_, left, right| difference(scalar, instance.rule.needs, left, right);
    let folded = start(instance, case, Arithmetic::Exact)?;
    let contrary = instance.depends_on_driver().then(|| start(instance, case, Arithmetic::Contrary)).flatten();
    let between = |left: &Run, right: &Run| {
        compare(instance, [&left.values[instance.left], &right.values[instance.right]], differ)
    };
    let finding = between(&folded, &folded);
    let (Finding::Agreement, Some(contrary)) = (&finding, &contrary) else { return Some(finding) };
    // Where the right side only replaces the left, it may give what the left gives on either driver.
    let [as_folded, as_contrary] = [&folded, contrary].map(|run| run.values[instance.left].as_ref());
    let either = |lane: usize, left, right| {
        let is_excused =
            instance.is_one_way() && as_folded.is_some_and(|it| differ(lane, it.lanes[lane], right).is_none());
        let remark =
            "that is on a driver whose `fmin`, `fmax` and `fclamp` keep a NaN, and whose `round` takes ties up";
        differ(lane, left, right).filter(|_| !is_excused).map(|_| remark)
    };
    Some(compare(instance, [&as_contrary.cloned(), &contrary.values[instance.right]], either))
}

/// Runs with random rounding errors added.
fn noisy_runs(instance: &Instance, case: &Case) -> Vec<Run> {
    (0..NOISY_RUNS).filter_map(|seed| Run::new(instance, case, Arithmetic::Noisy(Dice::new(seed)))).collect()
}

/// How far rounding moves a lane of `node`. It is infinite if a truth, an integer or the lane's being defined changes.
fn spread(plain: &Run, noisy: &[Run], node: usize, lane: usize) -> f64 {
    let read = |run: &Run| {
        let value = run.values[node].as_ref().filter(|value| value.undefined >> lane & 1 == 0)?;
        Some((value.shape.scalar, value.lanes[lane]))
    };
    let distance = |run: &Run| match (read(plain), read(run)) {
        (plain, moved) if plain == moved => 0.0,
        (Some((scalar, plain)), Some((_, moved))) if scalar.is_float() && !run.is_out_of_range => {
            Some((scalar.decode(plain) - scalar.decode(moved)).abs()).filter(|it| !it.is_nan()).unwrap_or(f64::INFINITY)
        }
        _ => f64::INFINITY,
    };
    noisy.iter().map(distance).fold(0.0, f64::max)
}

fn as_reals(instance: &Instance, case: &Case) -> Option<Finding> {
    let run = start(instance, case, Arithmetic::Wide).filter(|run| !run.is_out_of_range)?;
    let (sides, scalar) = ([instance.left, instance.right], instance.nodes[instance.left].shape.scalar);
    let results = sides.map(|side| &run.values[side]);
    let left_side = run.values[..=instance.left].iter().flatten();
    if left_side
        .filter(|value| value.shape.scalar.is_float())
        .any(|value| !value.floats().all(f64::is_finite) && value.undefined == 0)
    {
        return keeps_the_infinite(instance, results);
    }
    let mut noisy = None;
    let mut noise = |lane| {
        let noisy = noisy.get_or_insert_with(|| noisy_runs(instance, case));
        sides.iter().map(|&side| spread(&run, noisy, side, lane)).sum::<f64>()
    };
    let finding = compare(instance, results, |lane, left, right| {
        let (a, b) = (f64::from_bits(left), f64::from_bits(right));
        let excess = if scalar.is_float() { (a - b).abs() - MARGIN * scalar.epsilon() * a.abs() } else { 1.0 };
        (left != right && (excess.is_nan() || excess > 0.0) && excess.min(f64::MAX) > MARGIN * noise(lane))
            .then_some("")
    });
    match &finding {
        Finding::Disagreement(found) if !found.remark.is_empty() => {
            // At the edge of a domain, rounding decides whether there is a value. At a pole it does not.
            let is_rounded =
                |value: &Datum| value.shape.scalar.is_float() && value.floats().any(|it| it != f64::from(it as f32));
            let lanes = instance.nodes[instance.left].shape.lanes();
            let is_chance =
                run.values.iter().flatten().any(is_rounded) && (0..lanes).any(|lane| noise(lane).is_infinite());
            (!is_chance).then_some(finding)
        }
        _ => Some(finding),
    }
}

/// Rearranging may turn an infinity into a NaN, but it takes `nnan` and `ninf` to turn either into a number.
fn keeps_the_infinite(instance: &Instance, results: [&Option<Datum>; 2]) -> Option<Finding> {
    let [Some(left), Some(right)] = results else { return None };
    if !left.shape.scalar.is_float() || left.undefined | right.undefined != 0 {
        return None;
    }
    let finding = compare(instance, results, |_, left, right| {
        let remark = "only one side is finite; a rule that assumes finite values needs `nnan` and `ninf`";
        (f64::from_bits(left).is_finite() != f64::from_bits(right).is_finite()).then_some(remark)
    });
    matches!(finding, Finding::Disagreement(_)).then_some(finding)
}

fn within_bounds(instance: &Instance, case: &Case) -> Option<Finding> {
    let (run, ideal) = (start(instance, case, Arithmetic::Exact)?, Run::new(instance, case, Arithmetic::Wide)?);
    let NodeKind::Op(op, _, ref args) = instance.nodes[instance.left].kind else { return None };
    let scalar = instance.nodes[instance.left].shape.scalar;
    let is_wild =
        |float: f64, scalar: Scalar| !float.is_finite() || float != 0.0 && float.abs() < scalar.least_normal();
    let floats = run.values[..instance.left].iter().flatten().filter(|value| value.shape.scalar.is_float());
    let is_denormal = |value: &Datum| value.floats().any(|it| it.is_finite() && is_wild(it, value.shape.scalar));
    // Vulkan promises infinities, NaNs and the sign of zero for the basic ops alone, and denormals for none.
    let is_basic = matches!(op.spelling(), Spelling::Core(_)) && !matches!(op, Op::FRem | Op::FMod);
    if floats.clone().any(|value| is_denormal(value) || !is_basic && !value.floats().all(f64::is_finite)) {
        return None;
    }
    let needs = if is_basic { instance.rule.needs } else { Freedoms::NSZ };
    let is_nested = args.iter().any(|&arg| matches!(instance.nodes[arg].kind, NodeKind::Op(op, ..) if !op.is_move()));
    let mut noisy = None;
    let results = [&run.values[instance.left], &run.values[instance.right]];
    Some(compare(instance, results, |lane, left, right| {
        let remark = difference(scalar, needs, left, right)?;
        let (rounded, actual) = (scalar.decode(left), scalar.decode(right));
        let wanted = f64::from_bits(ideal.values[instance.left].as_ref()?.lanes[lane]);
        let operand = |&arg: &usize| {
            let value = ideal.values[arg].as_ref().filter(|value| value.shape.scalar.is_float());
            value.map_or(0.0, |value| f64::from_bits(value.lanes[lane % value.lanes.len()]))
        };
        let operands: Vec<f64> = args.iter().map(operand).collect();
        if !remark.is_empty() || !operands.iter().all(|operand| operand.is_finite()) {
            return Some(remark);
        }
        let stated = allowance(op, scalar, &operands);
        let mut allowed = stated.unwrap_or(MARGIN * scalar.epsilon() * wanted.abs());
        if stated.is_none() || is_nested {
            allowed +=
                MARGIN * spread(&ideal, noisy.get_or_insert_with(|| noisy_runs(instance, case)), instance.left, lane);
        }
        let may_overflow = !rounded.is_finite() || !scalar.decode(scalar.encode(wanted.abs() + allowed)).is_finite();
        let is_near = (actual - wanted).abs() <= allowed + scalar.least_normal();
        (!is_near && !may_overflow).then_some("that is outside the error that Vulkan allows")
    }))
}
