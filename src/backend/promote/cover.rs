//! The fewest values such that each need has one of its choices among them: a minimum hitting set.
//!
//! That is NP-hard, but needs that share no value are independent, and the groups that remain are small. Each starts
//! from the usual greedy answer, which a search with a budget of steps then improves, so the result is never worse.

use crate::support::hash::{HashMap, HashSet};
use std::hash::Hash;

/// A set of needs. A group with more distinct needs than this has bits keeps its greedy answer.
type Mask = u128;
/// The steps of the search, for each need of its group. It proves the minimum for groups of a few dozen.
const STEPS_PER_NEED: usize = 64;

/// Each need lists its choices, the preferred one first. None is empty.
pub fn fewest<T: Copy + Ord + Hash>(needs: &[Vec<T>]) -> Vec<T> {
    let mut chosen: Vec<T> =
        needs.iter().filter(|need| need.iter().all(|&value| value == need[0])).map(|need| need[0]).collect();
    chosen.sort_unstable();
    chosen.dedup();
    let mut seen = HashSet::default();
    let is_open = |need: &&[T]| need.iter().all(|value| chosen.binary_search(value).is_err());
    let open: Vec<&[T]> = needs.iter().map(Vec::as_slice).filter(is_open).filter(|&need| seen.insert(need)).collect();
    chosen.extend(groups(&open).iter().flat_map(|group| solve(group)));
    chosen
}

fn users<T: Copy + Eq + Hash>(needs: &[&[T]]) -> HashMap<T, Vec<usize>> {
    let mut users = HashMap::<T, Vec<usize>>::default();
    for (index, need) in needs.iter().enumerate() {
        need.iter().for_each(|&value| users.entry(value).or_default().push(index));
    }
    users
}

/// The needs that are linked by shared values, each group in the order of `needs`.
fn groups<'a, T: Copy + Eq + Hash>(needs: &[&'a [T]]) -> Vec<Vec<&'a [T]>> {
    let (mut users, mut is_seen, mut groups) = (users(needs), vec![false; needs.len()], Vec::new());
    for start in 0..needs.len() {
        let (mut group, mut pending) = (Vec::new(), vec![start]);
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut is_seen[index], true) {
                group.push(index);
                pending.extend(needs[index].iter().filter_map(|value| users.remove(value)).flatten());
            }
        }
        group.sort_unstable();
        groups.extend((!group.is_empty()).then(|| group.iter().map(|&index| needs[index]).collect()));
    }
    groups
}

fn solve<T: Copy + Ord + Hash>(needs: &[&[T]]) -> Vec<T> {
    let users = users(needs);
    // The first is the classic method: a plain use takes the least of its values, which is the absolute one.
    let by_order = greedy(needs, |need| if need.len() == 2 { need[0].min(need[1]) } else { need[0] });
    let by_uses = greedy(needs, |need| *need.iter().rev().max_by_key(|value| users[value].len()).expect("not empty"));
    let best = if by_order.len() < by_uses.len() { by_order } else { by_uses };
    if best.len() == 1 || needs.len() > Mask::BITS as usize {
        return best;
    }
    let masks =
        users.iter().map(|(&value, users)| (value, users.iter().fold(0, |mask, index| mask | 1 << index))).collect();
    let mut search = BranchAndBound { needs, masks, best, taken: Vec::new(), steps: STEPS_PER_NEED * needs.len() };
    search.extend(Mask::MAX >> (Mask::BITS as usize - needs.len()));
    search.best
}

/// Serves the needs with the fewest choices first, each by `pick` unless it is served already.
fn greedy<T: Copy + Eq + Hash>(needs: &[&[T]], pick: impl Fn(&[T]) -> T) -> Vec<T> {
    let (mut sorted, mut chosen, mut is_chosen) = (needs.to_vec(), Vec::new(), HashSet::default());
    sorted.sort_by_key(|need| need.len() > 2);
    for need in sorted {
        if !need.iter().any(|value| is_chosen.contains(value)) {
            chosen.push(pick(need));
            is_chosen.insert(pick(need));
        }
    }
    chosen
}

/// The search for a smaller cover of one group than `best`.
struct BranchAndBound<'a, T> {
    needs: &'a [&'a [T]],
    /// The needs that each value serves.
    masks: HashMap<T, Mask>,
    best: Vec<T>,
    taken: Vec<T>,
    steps: usize,
}

impl<T: Copy + Eq + Hash> BranchAndBound<'_, T> {
    fn extend(&mut self, open: Mask) {
        if self.steps == 0 || self.taken.len() + self.lower_bound(open) >= self.best.len() {
            return;
        }
        if open == 0 {
            return self.best.clone_from(&self.taken);
        }
        self.steps -= 1;
        let need = self.needs[open.trailing_zeros() as usize];
        let mut choices: Vec<(T, Mask)> = need.iter().map(|&value| (value, self.masks[&value] & open)).collect();
        choices.sort_by_key(|&(_, served)| served.count_zeros());
        for (rank, &(value, served)) in choices.iter().enumerate() {
            // A value that serves no more than an earlier one cannot do better.
            if choices[..rank].iter().all(|&(_, earlier)| served & !earlier != 0) {
                self.taken.push(value);
                self.extend(open & !served);
                self.taken.pop();
            }
        }
    }

    /// The size of a set of open needs of which no two share a value.
    fn lower_bound(&self, mut open: Mask) -> usize {
        let mut count = 0;
        while open != 0 {
            self.needs[open.trailing_zeros() as usize].iter().for_each(|value| open &= !self.masks[value]);
            count += 1;
        }
        count
    }
}
