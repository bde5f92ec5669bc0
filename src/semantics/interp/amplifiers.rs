//! The ops that can turn a rounding error into any error, as in `fract(sin(x) * 43758.5)`.
//!
//! Noise before one would excuse every difference after it. So where the second shader has clearly not just rounded
//! the operand differently, the noise stops there.

use super::code::Lanewise;
use super::machine::Machine;
use crate::ir::{Op, Scalar};
use crate::support::hash::HashMap;

const AMPLIFIERS: [Op; 5] = [Op::Fract, Op::Floor, Op::FMod, Op::Sin, Op::Cos];
/// From this size on, the operand of a `fract` is taken for a hash.
const HASH_SIZE: f64 = 64.0;
/// Noise explains a hash of the second shader that is this many times as far off as the noise has gone.
const REACH: f64 = 16.0;

/// One lane of an amplifier, as it ran.
#[derive(Clone, Copy)]
pub struct Amplified {
    site: u32,
    op: Op,
    scalar: Scalar,
    operands: [u64; 2],
}

impl Amplified {
    fn size(self) -> f64 {
        self.scalar.decode(self.operands[0]).abs()
    }
}

#[derive(Clone, Copy)]
enum Hold {
    Free,
    /// The second shader has the same operands.
    Exactly,
    /// The nearest hash of the second shader is this far off.
    Within(f64),
}

/// How to hold each amplifier of the first shader in runs with noise, in the order in which they ran.
#[derive(Default)]
pub struct Pins(Vec<(Amplified, Hold)>);

impl Pins {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, hold)| matches!(hold, Hold::Free))
    }

    pub fn new(first: &[Amplified], second: &[Amplified]) -> Pins {
        let counts = |op: Op| [first, second].map(|all| all.iter().filter(|it| it.op == op).count());
        // The second shader may have computed one value in two ways.
        if AMPLIFIERS.map(counts).iter().any(|[first, second]| second > first) {
            return Pins::default();
        }
        // One of two uses of a value may have been rounded differently, so the second must have it just as often.
        let mut surplus = HashMap::<_, i64>::default();
        for (all, change) in [(first, 1), (second, -1)] {
            all.iter().for_each(|it| *surplus.entry((it.op, it.operands)).or_default() += change);
        }
        let mut hashes: Vec<f64> = second.iter().filter(|it| it.op == Op::Fract).map(|it| it.size()).collect();
        hashes.sort_unstable_by(f64::total_cmp);
        let has_all_hashes = counts(Op::Fract)[0] == hashes.len();
        let hold = |it: Amplified| match it.size() {
            // Round numbers meet by chance.
            size if surplus[&(it.op, it.operands)] == 0 && (size * 4.0).fract() != 0.0 => Hold::Exactly,
            size if it.op == Op::Fract && size >= HASH_SIZE && has_all_hashes => {
                let above = hashes.partition_point(|&hash| hash < size);
                let nearest = hashes[above.saturating_sub(1)..].iter().take(2).map(|hash| (hash - size).abs());
                Hold::Within(nearest.fold(f64::INFINITY, f64::min))
            }
            _ => Hold::Free,
        };
        Pins(first.iter().map(|&it| (it, hold(it))).collect())
    }
}

impl Machine<'_, '_> {
    /// Records an amplifier in a run without noise, and in one with noise puts back the operands that are held.
    /// Returns whether they must stay as they are.
    pub fn amplify(&mut self, step: &Lanewise, lanes: &mut [u64; 4]) -> bool {
        if !AMPLIFIERS.contains(&step.op) || !self.settings.freedoms || self.settings.cautious {
            return false;
        }
        let own = Amplified { site: step.goal, op: step.op, scalar: step.from, operands: [lanes[0], lanes[1]] };
        if self.settings.noise.is_none() {
            self.outcome.amplified.push(own);
            return false;
        }
        let Some(&(plain, hold)) = self.pins.0.get(self.pins_used).filter(|(plain, _)| plain.site == own.site) else {
            // The noise has led the run another way.
            self.pins_used = usize::MAX;
            return false;
        };
        self.pins_used += 1;
        let is_held = match hold {
            Hold::Free => false,
            Hold::Exactly => true,
            Hold::Within(distance) => REACH * (own.size() - plain.size()).abs() < distance,
        };
        if is_held {
            lanes[..2].copy_from_slice(&plain.operands);
        }
        matches!(hold, Hold::Exactly)
    }
}
