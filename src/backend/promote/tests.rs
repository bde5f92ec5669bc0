use super::cover::fewest;
use crate::backend::tests::{after, listing};
use crate::backend::{legalize, promote};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// A use of small whole numbers, as floats unless it is `Fixed`.
#[derive(Clone, Copy, Debug)]
enum Use {
    /// In a source that takes no negation.
    Fixed(i32),
    Negatable(i32),
    /// A select, which needs either side.
    Either(i32, i32),
}

impl Use {
    fn choices(self) -> Vec<i32> {
        match self {
            Use::Fixed(a) => vec![a],
            Use::Negatable(a) => vec![a, -a],
            Use::Either(a, b) => vec![a, b, -a, -b],
        }
    }

    fn line(self, index: usize) -> String {
        let inst = match self {
            Use::Fixed(a) => format!("ushr %{index}, {:#x}, %1", (a as f32).to_bits()),
            Use::Negatable(a) => format!("ffma %{index}, %0, %0, {a}.0"),
            Use::Either(a, b) => format!("select.f32 %{index}, p0, {a}.0, {b}.0"),
        };
        format!("{inst}\nst g0[{}], %{index}\n", 4 * index)
    }
}

/// The greedy method: values that cannot be negated, then the absolute values of the others, then one for each select
/// that has neither side yet.
fn greedy(uses: &[Use]) -> usize {
    let (mut uses, mut values) = (uses.to_vec(), Vec::new());
    uses.sort_by_key(|one| one.choices().len());
    for one in uses {
        if !one.choices().iter().any(|choice| values.contains(choice)) {
            values.push(if let Use::Fixed(a) = one { a } else { one.choices()[0].abs() });
        }
    }
    values.len()
}

fn promoted(uses: &[Use]) -> usize {
    let lines: String = uses.iter().zip(3..).map(|(one, index)| one.line(index)).collect();
    let code = format!("b0:\nld %0, c0[0]\nld %2, c1[0]\nand %1, %2, 7\nflt p0, %0, 0.5\n{lines}return");
    let output = after(&listing("compute", "gen8", &code), &[promote::run, legalize::run]).unwrap();
    let statistics = output.statistics();
    let moves = output.to_string().matches("mov").count();
    assert_eq!(moves as u64, statistics.promoted, "every constant is a promoted one:\n{output}");
    moves
}

fn uses(greatest: i32, most: usize) -> impl Strategy<Value = Vec<Use>> {
    let value = || (1..=greatest, any::<bool>()).prop_map(|(size, is_negative)| if is_negative { -size } else { size });
    let one = prop_oneof![
        1 => value().prop_map(Use::Fixed),
        1 => value().prop_map(Use::Negatable),
        6 => (value(), value()).prop_map(|(a, b)| Use::Either(a, b)),
    ];
    proptest::collection::vec(one, 1..=most)
}

fn choices(uses: &[Use]) -> Vec<Vec<u32>> {
    uses.iter().map(|one| one.choices().into_iter().map(|value| (value as f32).to_bits()).collect()).collect()
}

#[test]
fn one_value_serves_the_selects_for_which_the_greedy_method_loads_three() {
    let [a, b, c, d] = [1, 2, 3, 4];
    let uses = [Use::Either(a, b), Use::Either(c, b), Use::Either(b, d)];
    assert_eq!((promoted(&uses), greedy(&uses)), (1, 3));
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_listing_never_loads_more_than_the_greedy_method(uses in uses(12, 24)) {
        prop_assert!(promoted(&uses) <= greedy(&uses));
    }

    #[test]
    fn nor_does_a_group_that_is_too_large_to_search(uses in uses(300, 600)) {
        let (needs, values) = (choices(&uses), fewest(&choices(&uses)));
        prop_assert!(needs.iter().all(|need| need.iter().any(|value| values.contains(value))));
        prop_assert!(values.len() <= greedy(&uses));
    }

    #[test]
    fn a_small_cover_is_the_least_of_all(uses in uses(6, 12)) {
        let bit = |value: i32| 1u32 << (value + 6);
        let masks: Vec<u32> = uses.iter().map(|one| one.choices().into_iter().fold(0, |mask, value| mask | bit(value))).collect();
        let covers = (0..1u32 << 13).filter(|set| masks.iter().all(|mask| mask & set != 0));
        prop_assert_eq!(Some(fewest(&choices(&uses)).len() as u32), covers.map(u32::count_ones).min());
    }
}
