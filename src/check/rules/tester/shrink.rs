//! Shrinks a failing case, one lane at a time.

use super::super::case::Case;
use crate::ir::{Datum, Scalar};
use proptest::strategy::ValueTree;

pub const MAX_SHRINKS: u32 = 4000;

/// The plainest case that can be reached from `case` and still fails, and its failure. `None` if `case` does not fail.
pub fn plainest<T>(case: Case, failure: impl Fn(&Case) -> Option<T>) -> Option<(Case, T)> {
    let mut found = (case.clone(), failure(&case)?);
    let (mut shrinker, mut failed) = (Shrinker::new(case), true);
    for _ in 0..MAX_SHRINKS {
        if !if failed { shrinker.simplify() } else { shrinker.complicate() } {
            break;
        }
        failed = false;
        if let Some(failure) = failure(&shrinker.current()) {
            (found, failed) = ((shrinker.current(), failure), true);
        }
    }
    Some(found)
}

/// A case, and the plainer ones that have not been tried.
pub struct Shrinker {
    /// The plainest case known to fail, unless `trial` does.
    kept: Case,
    trial: Option<Case>,
    untried: Option<Vec<Case>>,
}

impl Shrinker {
    pub fn new(case: Case) -> Shrinker {
        Shrinker { kept: case, trial: None, untried: None }
    }
}

impl ValueTree for Shrinker {
    type Value = Case;

    fn current(&self) -> Case {
        self.trial.as_ref().unwrap_or(&self.kept).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(failed) = self.trial.take() {
            (self.kept, self.untried) = (failed, None);
        }
        self.complicate()
    }

    fn complicate(&mut self) -> bool {
        self.trial = self.untried.get_or_insert_with(|| plainer_cases(&self.kept)).pop();
        self.trial.is_some()
    }
}

/// The largest simplification comes last.
fn plainer_cases(case: &Case) -> Vec<Case> {
    let mut cases = Vec::new();
    for (slot, value) in case.values.iter().enumerate() {
        let mut add = |value: Datum| {
            cases.push(case.clone());
            cases.last_mut().expect("it was just pushed").values[slot] = value;
        };
        for (lane, &bits) in value.lanes.iter().enumerate() {
            for plainer in plainer_lanes(value.shape.scalar, bits) {
                let mut changed = value.clone();
                changed.lanes[lane] = plainer;
                add(changed);
            }
        }
    }
    for slot in (0..case.widenings.len()).filter(|&slot| case.widenings[slot].is_some()) {
        let mut certain = case.clone();
        certain.widenings[slot] = None;
        cases.insert(0, certain);
    }
    cases.reverse();
    cases
}

/// The plainest comes first.
fn plainer_lanes(scalar: Scalar, bits: u64) -> Vec<u64> {
    let mut lanes = if scalar.is_float() {
        let value = scalar.decode(bits);
        let rounded = [1.0, 2.0, 10.0, 1000.0].map(|scale| libm::round(value * scale) / scale);
        let plain = [0.0, 1.0, 2.0, 3.0, -1.0, value.abs(), libm::trunc(value / 2.0), value];
        plain.into_iter().chain(rounded).map(|value| scalar.encode(value)).collect::<Vec<_>>()
    } else {
        let (signed, highest) = (scalar.signed(bits), bits.checked_ilog2().map_or(0, |log| 1 << log));
        let nearer = [0, 1, 2, -1, signed / 2, signed - signed / 4, signed - signed.signum()].map(|it| it as u64);
        let sparser = [highest, bits ^ highest, bits & bits.wrapping_sub(1)];
        nearer.into_iter().chain(sparser).map(|bits| bits & scalar.mask()).collect()
    };
    lanes.retain(|&lane| complexity(scalar, lane) < complexity(scalar, bits));
    lanes
}

/// Every shrinking step lowers this, so shrinking terminates.
fn complexity(scalar: Scalar, bits: u64) -> (usize, u64, bool) {
    if scalar.is_float() {
        let magnitude = bits & !scalar.sign_bit();
        let length = if magnitude == 0 { 0 } else { crate::ir::literal::print_scalar(scalar, false, magnitude).len() };
        (length, magnitude, bits != magnitude)
    } else {
        (0, scalar.signed(bits).unsigned_abs(), scalar.signed(bits) < 0)
    }
}
