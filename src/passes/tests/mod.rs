//! Random structured programs must do the same before and after any choice of passes.
//! What each pass achieves is shown by the files in `tests/files/flow`.

mod generate;
mod machine;

use super::{Pass, PassSet, prepare};
use crate::formats::text;
use crate::ir::{Modes, Module, verify};
use generate::Random;

const PROGRAMS: u64 = 300;
const RUNS: usize = 6;

fn outcomes(module: &Module, seed: u64) -> Vec<Vec<u64>> {
    let mut random = Random::new(seed);
    (0..RUNS).map(|_| machine::run(module, (0..generate::WORDS).map(|_| random.below(5) as u64).collect())).collect()
}

#[test]
fn passes_keep_what_random_programs_do() {
    let programs = std::env::var("EGGSHADE_FLOW_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap());
    for seed in 0..programs {
        let mut random = Random::new(seed);
        let source = generate::program(&mut random);
        let mut module = text::parse(&source).unwrap_or_else(|error| panic!("{error}\n{source}"));
        let (modes, expected) = (Modes::new(&module), outcomes(&module, seed));
        // Passes that were left out then meet code that the others have optimized.
        let left_out: Vec<Pass> = Pass::ALL.iter().copied().filter(|_| random.below(4) == 0).collect();
        for disabled in [left_out.iter().copied().collect(), PassSet::default()] {
            let attempt = std::panic::catch_unwind(|| {
                let mut module = module.clone();
                prepare(&mut module, &modes, disabled);
                assert_eq!(verify(&module), Ok(()));
                assert_eq!(outcomes(&module, seed), expected, "{}", text::print(&module));
                module
            });
            module = attempt
                .unwrap_or_else(|_| panic!("seed {seed}, first without {left_out:?}:\n{}", text::print(&module)));
        }
    }
}
