//! Steers a case to where the operands of a comparison meet, as in `x + 1000 == 77777`, which chance seldom does.
//!
//! One input is taken to move the operands in proportion. That is so for sums, multiples and quotients; the solver of
//! [`Checker::prove`](super::Checker::prove) sees through the rest.

use super::inputs::Case;
use super::search::{Search, Searching};
use super::trial::{Judgement, Trial};
use crate::ir::Scalar;
use crate::semantics::interp::{Input, Probe};
use crate::support::hash::HashMap;

/// One case is steered at this many comparisons in turn, so that several hold at once.
const CHAIN: usize = 6;
/// A comparison is given up after this many tries.
const MAX_TRIES: u32 = 12;
/// The steps by which an integer is moved, until the operands move. A shift or a division hides a small one.
const STEPS: [u64; 3] = [1, 1 << 12, 1 << 24];
/// How often the secant method is applied.
const ROUNDS: usize = 4;

/// A comparison: the shader that has it, and its site there.
type Site = (usize, (usize, u32));

impl Search<'_, '_> {
    /// Runs about `trials` trials.
    pub fn steer(&mut self, trials: u32) -> Searching<()> {
        let allowance = self.allowance(trials);
        let mut tries = HashMap::<Site, u32>::default();
        while self.is_within(allowance) {
            let Some(mut case) = self.useful_case() else { break };
            let (mut trial, mut is_idle) = (self.probe(&case)?, true);
            for _ in 0..CHAIN {
                let open = |&&(side, probe): &&(usize, Probe)| {
                    gap(probe) != 0.0 && tries.get(&(side, probe.site)).is_none_or(|&tries| tries < MAX_TRIES)
                };
                let (open, salt): (Vec<_>, _) =
                    (trial.probes.iter().filter(open).copied().collect(), self.below(1 << 16));
                let urgency = |&(index, (side, probe)): &(usize, (usize, Probe))| {
                    let is_covered = side == 0 && self.has_gone_both_ways(probe.site.0);
                    (tries.get(&(side, probe.site)).copied().unwrap_or(0) + 2 * u32::from(is_covered), index ^ salt)
                };
                let Some((_, (side, probe))) = open.into_iter().enumerate().min_by_key(urgency) else { break };
                *tries.entry((side, probe.site)).or_default() += 1;
                is_idle = false;
                if let Some(met) = self.meet(&case, &trial, side, probe)? {
                    (case, trial) = met;
                }
                if !self.is_within(allowance) {
                    break;
                }
            }
            if is_idle && self.below(4) == 0 {
                break;
            }
        }
        Ok(())
    }

    fn probe(&mut self, case: &Case) -> Searching<Trial> {
        self.pair.is_probing = true;
        let trial = self.attempt(case, false);
        self.pair.is_probing = false;
        trial
    }

    /// `case` with one more input set, so that the operands of `probe` are equal.
    fn meet(&mut self, case: &Case, trial: &Trial, side: usize, probe: Probe) -> Searching<Option<(Case, Trial)>> {
        let mut inputs = trial.inputs.clone();
        inputs.retain(|input| {
            input.sources & probe.sources != 0
                && input.scalar != Scalar::BOOL
                && case.last_given() != Some(input.address)
        });
        let is_operand = |input: &&Input| input.scalar == probe.scalar && probe.operands.contains(&input.bits);
        let operands: Vec<Input> = inputs.iter().filter(is_operand).copied().collect();
        let among = if operands.is_empty() || self.below(4) == 0 { inputs } else { operands };
        if among.is_empty() {
            return Ok(None);
        }
        // The probe is of the first invocation and the first trip of a loop, whose inputs were read first.
        let reach = self.below(among.len()) + 1;
        let input = among[self.below(reach)];
        let mut moved = |bits: u64| {
            let case = case.giving(input.address, bits & input.scalar.mask());
            let trial = self.probe(&case)?;
            let again = trial.probes.iter().find(|(of, other)| (*of, other.site) == (side, probe.site)).map(|it| it.1);
            Searching::Ok((again, case, trial))
        };
        let nearby = match input.scalar.is_float() {
            true => vec![input.scalar.encode(1.5 * input.scalar.decode(input.bits) + 1.0)],
            false => STEPS.iter().map(|&step| input.bits.wrapping_add(step) & input.scalar.mask()).collect(),
        };
        let (mut from, mut to) = ((input.bits, probe), None);
        for bits in nearby {
            match moved(bits)?.0 {
                Some(after) if gap(after) == gap(probe) => continue,
                Some(after) => to = Some((bits, after)),
                None if input.scalar != probe.scalar || input.scalar.is_float() => {}
                // The input also decides whether the comparison runs. That is for the next link of the chain to mend.
                None => {
                    let (_, case, trial) =
                        moved(input.bits.wrapping_add(probe.operands[1]).wrapping_sub(probe.operands[0]))?;
                    return Ok(Some((case, trial)));
                }
            }
            break;
        }
        let flipped = (input.scalar == probe.scalar).then_some(input.bits ^ probe.operands[0] ^ probe.operands[1]);
        for round in 0..=ROUNDS {
            let secant =
                to.filter(|to| round < ROUNDS && gap(to.1) != gap(from.1)).map(|to| root(input.scalar, from, to));
            let Some(bits) = secant.or(flipped).map(|bits| bits & input.scalar.mask()) else { break };
            let (again, case, trial) = moved(bits)?;
            let tolerance = if probe.scalar.is_float() { gap(probe).abs() / 1024.0 } else { 0.0 };
            if again.is_some_and(|again| gap(again).abs() <= tolerance) {
                // An ordering may go the other way only just past the point.
                moved(bits.wrapping_add(1))?;
                moved(bits.wrapping_sub(1))?;
                return Ok((!matches!(trial.judgement, Judgement::Void(_))).then_some((case, trial)));
            }
            let Some(earlier) = to.filter(|_| secant.is_some()) else { break };
            (from, to) = (earlier, again.map(|again| (bits, again)));
        }
        Ok(None)
    }
}

/// The first operand less the second.
fn gap(Probe { scalar, operands: [a, b], .. }: Probe) -> f64 {
    if scalar.is_float() {
        scalar.decode(a) - scalar.decode(b)
    } else {
        scalar.signed(a.wrapping_sub(b) & scalar.mask()) as f64
    }
}

/// The value of an input at which the gap closes, if it goes on as between these two values.
fn root(scalar: Scalar, (from, before): (u64, Probe), (to, after): (u64, Probe)) -> u64 {
    let share = gap(before) / (gap(before) - gap(after));
    if scalar.is_float() {
        return scalar.encode(scalar.decode(from) + (scalar.decode(to) - scalar.decode(from)) * share);
    }
    let step = scalar.signed(to.wrapping_sub(from) & scalar.mask());
    let [before_gap, after_gap] = [before, after].map(|probe| probe.operands[0].wrapping_sub(probe.operands[1]));
    let slope = after_gap.wrapping_sub(before_gap);
    if step != 1 || slope % 2 == 0 || before.scalar.is_float() {
        return from.wrapping_add_signed(libm::round(step as f64 * share) as i64);
    }
    // A product may wrap, but an odd factor has an inverse, which Newton's method finds.
    let inverse = (0..6).fold(slope, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(slope.wrapping_mul(inverse))));
    from.wrapping_sub(before_gap.wrapping_mul(inverse))
}
