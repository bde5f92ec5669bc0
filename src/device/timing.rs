//! Times shaders in turn, and tells a difference from noise.

use super::Outcome;
use super::interface::{Interface, Stage};
use serde::{Deserialize, Serialize};

/// The work of a run grows until it takes this long, which hides the cost of submitting it.
const RUN_SECONDS: f64 = 0.002;
/// Between these numbers of rounds, timing stops when it has taken so long.
const ROUNDS: [usize; 2] = [11, 41];
const BUDGET_SECONDS: f64 = 1.0;
/// The chance that noise alone puts the true median of the ratio beyond one end of its interval.
const RISK: f64 = 0.001;
/// Two pipelines of the same code can differ by this much for as long as they live, for where they lie in memory.
const LEAST_DIFFERENCE: f64 = 0.02;

/// A vertex shader draws so many vertices in each instance.
pub const VERTICES: u32 = 192;
pub const MAX_SIDE: u32 = 1024;
const MAX_REPEATS: u32 = 256;

/// The work of one run: a square of pixels, instances or workgroups, so many times.
#[derive(Clone, Copy)]
pub struct Load {
    pub side: u32,
    pub repeats: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Times {
    /// In each run.
    pub invocations: u64,
    pub rounds: usize,
    /// For each shader, the microseconds of a run, with their quartiles.
    pub microseconds: Vec<Spread>,
    /// The second shader's time over the first's in the same round, with the confidence interval of its median.
    pub ratio: Option<Spread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    Faster,
    NoDifference,
    Slower,
}

impl Load {
    fn doubled(self, stage: Stage) -> Option<Load> {
        let most = if stage == Stage::Fragment { MAX_SIDE } else { 128 };
        let repeated = (self.repeats < MAX_REPEATS).then_some(Load { repeats: 2 * self.repeats, ..self });
        if self.side < most { Some(Load { side: 2 * self.side, ..self }) } else { repeated }
    }
}

impl Spread {
    /// The ends leave out so many values each.
    fn of(mut values: Vec<f64>, outside: usize) -> Spread {
        values.sort_by(f64::total_cmp);
        Spread { low: values[outside], median: values[values.len() / 2], high: values[values.len() - 1 - outside] }
    }

    /// The median of ratios, with a confidence interval that assumes nothing about their distribution.
    fn of_ratios(ratios: Vec<f64>) -> Spread {
        let count = ratios.len();
        // Each lies below the true median like a coin that shows heads.
        let (mut outside, mut exactly) = (0, 0.5f64.powi(count as i32));
        let mut at_most = exactly;
        loop {
            exactly *= (count - outside) as f64 / (outside + 1) as f64;
            at_most += exactly;
            if at_most > RISK {
                return Spread::of(ratios, outside);
            }
            outside += 1;
        }
    }

    /// What a ratio of times shows.
    pub fn trend(self) -> Trend {
        match self {
            Spread { high, .. } if high < 1.0 - LEAST_DIFFERENCE => Trend::Faster,
            Spread { low, .. } if low > 1.0 + LEAST_DIFFERENCE => Trend::Slower,
            _ => Trend::NoDifference,
        }
    }
}

/// `run` gives the seconds that one of the shaders takes.
pub fn race(shaders: usize, interface: &Interface, run: impl Fn(usize, Load) -> Outcome<f64>) -> Outcome<Times> {
    let mut load = Load { side: if interface.stage == Stage::Fragment { 16 } else { 1 }, repeats: 1 };
    // A driver may finish compiling on the first run.
    (0..shaders).try_for_each(|which| run(which, load).map(drop))?;
    let slowest = |load| {
        (0..shaders).try_fold(0.0f64, |most, which| Ok::<_, String>(most.max(run(which, load)?.min(run(which, load)?))))
    };
    while let Some(more) = load.doubled(interface.stage)
        && slowest(load)? < RUN_SECONDS
    {
        load = more;
    }
    let (mut seconds, mut rounds, start) = (vec![Vec::new(); shaders], 0, std::time::Instant::now());
    while rounds < ROUNDS[0] || rounds < ROUNDS[1] && start.elapsed().as_secs_f64() < BUDGET_SECONDS {
        for which in (0..shaders).map(|turn| (turn + rounds) % shaders) {
            seconds[which].push(run(which, load)?);
        }
        rounds += 1;
    }
    let each = [VERTICES.into(), 1, interface.workgroup][interface.stage as usize];
    Ok(Times {
        invocations: each.saturating_mul(u64::from(load.side).pow(2) * u64::from(load.repeats)),
        rounds,
        microseconds: seconds
            .iter()
            .map(|runs| Spread::of(runs.iter().map(|it| 1e6 * it).collect(), rounds / 4))
            .collect(),
        ratio: seconds
            .get(1)
            .map(|second| Spread::of_ratios(second.iter().zip(&seconds[0]).map(|(b, a)| b / a).collect())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ratios that are spread evenly about a median.
    fn ratios(count: u8, median: f64, step: f64) -> Spread {
        Spread::of_ratios((0..count).rev().map(|at| median + step * (f64::from(at) - f64::from(count / 2))).collect())
    }

    #[test]
    fn the_interval_follows_the_binomial_distribution() {
        assert_eq!(ratios(11, 5.0, 1.0), Spread { low: 0.0, median: 5.0, high: 10.0 });
        assert_eq!(ratios(41, 20.0, 1.0), Spread { low: 10.0, median: 20.0, high: 30.0 });
    }

    #[test]
    fn only_a_difference_beyond_the_noise_counts() {
        assert_eq!(ratios(41, 1.1, 0.001).trend(), Trend::Slower);
        assert_eq!(ratios(41, 0.9, 0.001).trend(), Trend::Faster);
        assert_eq!(ratios(41, 1.1, 0.02).trend(), Trend::NoDifference);
        assert_eq!(ratios(41, 1.01, 0.0).trend(), Trend::NoDifference);
    }
}
