//! Shrinks a counterexample, and describes it with the shader's own names.

use super::Counterexample;
use super::inputs::Listed;
use super::mismatch::Mismatch;
use super::search::Found;
use super::trial::{Difference, Judgement, Pair};
use crate::semantics::interp::{Cell, DISCARD, Input, Place, Places, Program, show};
use proptest::num::u64::BinarySearch;
use proptest::strategy::ValueTree;

struct Shrinker<'p, 'a> {
    pair: &'p mut Pair<'a>,
    found: Found,
    /// The inputs that are not 0.
    inputs: Vec<Input>,
    /// Shrinking stops when `pair` has spent this many steps.
    deadline: u64,
}

/// Spends about `budget` steps.
pub fn shrink(pair: &mut Pair, found: Found, budget: u64) -> Counterexample {
    let inputs = given(&pair.places, &found.trial.inputs);
    let mut shrinker = Shrinker { deadline: pair.spent + budget, pair, found, inputs };
    if std::mem::take(&mut shrinker.found.is_crowded) {
        shrinker.found.is_crowded = !shrinker.attempt(shrinker.inputs.clone());
    }
    shrinker.drop_inputs();
    (0..shrinker.inputs.len()).for_each(|index| shrinker.simplify(index));
    shrinker.drop_inputs();
    shrinker.describe()
}

/// The inputs that are not 0, and the specialization constants that are set.
fn given(places: &Places, inputs: &[Input]) -> Vec<Input> {
    let is_set = |input: &Input| matches!(places.place(input.address.region()), Place::Specialization(_));
    inputs.iter().copied().filter(|input| input.bits != 0 || is_set(input)).collect()
}

impl Shrinker<'_, '_> {
    /// Keeps `inputs` if the shaders still differ on them.
    fn attempt(&mut self, inputs: Vec<Input>) -> bool {
        let listed = Listed::new(self.found.seed, self.found.is_crowded, &inputs);
        let trial = self.pair.trial(&listed, 2 * self.found.trial.steps + 1000);
        self.pair.spent += inputs.len() as u64;
        let Judgement::Differ(difference) = trial.judgement else { return false };
        (self.found.difference, self.found.trial, self.inputs) = (difference, trial, inputs);
        true
    }

    fn has_time(&self) -> bool {
        self.pair.spent < self.deadline
    }

    fn drop_inputs(&mut self) {
        let mut count = self.inputs.len();
        while count > 0 {
            let mut end = self.inputs.len();
            while end > 0 && self.has_time() {
                let start = end.saturating_sub(count);
                self.attempt([&self.inputs[..start], &self.inputs[end..]].concat());
                end = start;
            }
            count = (count / 2).min(self.inputs.len());
        }
    }

    fn try_value(&mut self, index: usize, bits: u64) -> bool {
        let mut inputs = self.inputs.clone();
        std::mem::replace(&mut inputs[index].bits, bits) == bits || self.attempt(inputs)
    }

    fn simplify(&mut self, index: usize) {
        let Input { scalar, bits, .. } = self.inputs[index];
        if scalar.is_float() {
            let rounded = |scale: f64| libm::round(scalar.decode(bits) * scale) / scale;
            for value in [1.0, -1.0, 2.0, 0.5, rounded(1.0), rounded(10.0), rounded(1000.0)] {
                if !self.has_time() || self.try_value(index, scalar.encode(value)) {
                    return;
                }
            }
        } else if self.has_time() && !self.try_value(index, 1) {
            let mut tree = BinarySearch::new(bits);
            let mut goes_on = tree.simplify();
            while goes_on && self.has_time() {
                goes_on = if self.try_value(index, tree.current()) { tree.simplify() } else { tree.complicate() };
            }
        }
    }

    fn describe(mut self) -> Counterexample {
        // The programs must be specialized as the counterexample has them.
        self.attempt(self.inputs.clone());
        let (places, several) = (&self.pair.places, self.found.trial.invocations > 1);
        let programs: Vec<_> = self.pair.programs.iter().flatten().collect();
        let name = |address| {
            let knows = programs.iter().find(|program| program.knows(places, address));
            knows.or(programs.first()).map(|program| program.name(places, address, several)).unwrap_or_default()
        };
        let difference = match self.found.difference {
            Difference::Value(Mismatch { address, values, .. })
                if Program::is_instruction(places, address) && values.iter().any(|cell| cell.bits == DISCARD) =>
            {
                let which = if values[0].bits == DISCARD { "first" } else { "second" };
                format!("only the {which} shader discards the fragment")
            }
            kind @ (Difference::Value(mismatch) | Difference::Loss(mismatch)) => {
                let value = |cell: Cell| match programs.first().filter(|_| !cell.is_undefined()) {
                    Some(program) => program.show_at(places, mismatch.address, mismatch.scalar, cell.bits),
                    None => "undefined".into(),
                };
                let [first, second] = mismatch.values.map(value);
                let remark = if first == second { " with other operands" } else { "" };
                let cause = match kind {
                    Difference::Loss(_) => ", which has lost the result",
                    _ if mismatch.values[1].is_undefined() && self.found.trial.has_race => ", which has a data race",
                    _ => "",
                };
                let name = name(mismatch.address);
                format!("{name} is {first} in the first shader and {second}{remark} in the second{cause}")
            }
            Difference::Fault(cause) => {
                let race = if self.found.trial.has_race { ", after a data race" } else { "" };
                format!("only the second shader has {cause}{race}")
            }
            Difference::Overrun(region) => {
                let name =
                    programs.last().map(|program| program.resource_name(places, region, None)).unwrap_or_default();
                format!("the second shader reads further into {name} than the first needs it to go")
            }
            Difference::WorkgroupSize => "the workgroup sizes differ".into(),
        };
        // These are the values that the shaders saw, which for a built-in may not be the ones that were asked for.
        let mut inputs = given(places, &self.found.trial.inputs);
        inputs.sort_by_key(|input| input.address);
        let inputs = inputs.iter().map(|input| (name(input.address), show(input.scalar, input.bits))).collect();
        Counterexample { entry_point: String::new(), difference, inputs, seed: 0, was_run: true }
    }
}
