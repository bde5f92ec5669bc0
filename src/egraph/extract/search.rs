//! Local search over the choices, under reference counts, so that a shared value is paid for once.
//!
//! Switching one class at a time misses the rewrites that pay only when several users agree, so there are two more moves:
//!
//! - *Evicting* a value switches all its users to choices that do without it. A `normalize` that feeds two dot products
//!   goes only when both take its factor instead.
//! - *Introducing* a value pays for it first, and then offers it to each class that could use it. `x >> a` is worth
//!   computing for the sake of `x >> (a + 1)` and `x >> (a + 2)` together, but not for one of them.

use super::choices::{Choice, Choices};
use egg::Id;
use ordered_float::OrderedFloat;
use smallvec::SmallVec;

/// The most passes over the classes.
const PASSES: [Outlook; 3] = [Outlook::Keeping, Outlook::Replacing, Outlook::Keeping];
/// Flows can grow exponentially. The cap keeps them small enough for an `f32` to tell choices apart.
const MAX_FLOW: f32 = 1e7;
/// A switch that touches more classes than this is abandoned, which keeps the search linear.
const MAX_TRIAL: usize = 256;
/// A value that more classes than this could use is neither evicted nor introduced.
const MAX_USERS: usize = 48;
/// A user that has no way round an evicted value is evicted too, this many levels up.
const EVICTION_DEPTH: u32 = 1;

/// What a dead class assumes when it picks its choice.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outlook {
    /// That the function stays as it is written.
    Original,
    /// That every live value stays, and so costs nothing.
    Keeping,
    /// That a value with one use goes when that use does. `sin(atan2(y, x) + t)` loses its `atan2` only so.
    Replacing,
}

/// A choice for each class, and what that costs.
pub struct State {
    /// By class: the index of its choice. For a dead class, the one that it would take if it became live.
    pub chosen: Vec<u32>,
    pub uses: Vec<u32>,
    pub cost: u64,
    /// Scratch space: classes to visit, and the changes to `uses` since the switch began.
    pending: Vec<Id>,
    log: Vec<(Id, bool)>,
    /// The classes that the current move has switched, each with its former choice.
    switched: Vec<(Id, u32)>,
}

impl State {
    fn is_live(&self, id: Id) -> bool {
        self.uses[usize::from(id)] > 0
    }

    /// Takes back the changes in `log`.
    fn restore_uses(&mut self) {
        for (id, added) in self.log.drain(..) {
            let uses = &mut self.uses[usize::from(id)];
            *uses = if added { *uses - 1 } else { *uses + 1 };
        }
    }
}

pub struct Search<'a> {
    choices: &'a Choices,
    usable: &'a [bool],
    /// Operands first.
    order: &'a [Id],
    roots: &'a [Id],
    /// For each class, those that have a choice which uses it. `starts` has the first entry of each list.
    users: Vec<Id>,
    starts: Vec<u32>,
}

impl<'a> Search<'a> {
    pub fn new(choices: &'a Choices, usable: &'a [bool], order: &'a [Id], roots: &'a [Id]) -> Search<'a> {
        let mut search = Search { choices, usable, order, roots, users: Vec::new(), starts: Vec::new() };
        let (mut pairs, mut starts) = (Vec::new(), vec![0; choices.ranges.len() + 1]);
        let mut last_user = vec![None; choices.ranges.len()];
        for &id in order {
            for at in search.options(id).flat_map(|(_, choice)| &choice.operands).map(|&arg| usize::from(arg)) {
                if last_user[at].replace(id) != Some(id) {
                    starts[at] += 1;
                    pairs.push((at, id));
                }
            }
        }
        // A counting sort, which leaves each list in `order`.
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        search.users.resize(pairs.len(), Id::from(0));
        for (at, id) in pairs.into_iter().rev() {
            starts[at] -= 1;
            search.users[starts[at] as usize] = id;
        }
        Search { starts, ..search }
    }

    fn users(&self, id: Id) -> &[Id] {
        &self.users[self.starts[usize::from(id)] as usize..self.starts[usize::from(id) + 1] as usize]
    }

    pub fn options(&self, id: Id) -> impl Iterator<Item = (usize, &'a Choice)> + use<'a> {
        let usable = self.usable;
        self.choices.of(id).filter(move |&(index, _)| usable[index])
    }

    fn chosen(&self, state: &State, id: Id) -> &'a Choice {
        &self.choices.all[state.chosen[usize::from(id)] as usize]
    }

    /// Gives each dead class the choice with the least flow: its cost, with the flows of the operands that are not
    /// paid for already.
    fn choose(&self, chosen: &mut [u32], uses: &[u32], outlook: Outlook) {
        let mut flows = vec![0f32; chosen.len()];
        for &id in self.order {
            let at = usize::from(id);
            let flow = |choice: &Choice| {
                choice.operands.iter().fold(choice.cost as f32, |sum, &arg| sum + flows[usize::from(arg)])
            };
            if uses[at] > 0 {
                if uses[at] == 1 && outlook == Outlook::Replacing {
                    flows[at] = flow(&self.choices.all[chosen[at] as usize]).min(MAX_FLOW);
                }
                continue;
            }
            let key = |(index, choice): (usize, &Choice)| {
                (outlook == Outlook::Original && !choice.is_original, OrderedFloat(flow(choice)), index)
            };
            let Some((_, least, index)) = self.options(id).map(key).min() else { continue };
            chosen[at] = index as u32;
            flows[at] = least.0.min(MAX_FLOW + self.choices.all[index].cost as f32);
        }
    }

    /// The choices that are nearest to the function as it is.
    pub fn original(&self) -> State {
        let (mut chosen, uses) = (vec![0; self.choices.ranges.len()], vec![0; self.choices.ranges.len()]);
        self.choose(&mut chosen, &uses, Outlook::Original);
        let (pending, log, switched) = Default::default();
        let mut state = State { chosen, uses, cost: 0, pending, log, switched };
        state.cost = self.shift(&mut state, self.roots, true, usize::MAX).unwrap_or(u64::MAX);
        state
    }

    /// Adds or removes one use of each of `ids`. Returns the cost of the classes that became live or dead.
    fn shift(&self, state: &mut State, ids: &[Id], adds: bool, limit: usize) -> Option<u64> {
        let mut cost = 0;
        state.pending.clear();
        state.pending.extend_from_slice(ids);
        while let Some(id) = state.pending.pop() {
            let uses = &mut state.uses[usize::from(id)];
            *uses = if adds { *uses + 1 } else { *uses - 1 };
            state.log.push((id, adds));
            if *uses == u32::from(adds) {
                let choice = self.chosen(state, id);
                cost += choice.cost;
                state.pending.extend_from_slice(&choice.operands);
            }
            if state.log.len() > limit {
                return None;
            }
        }
        Some(cost)
    }

    /// Switches a live class to another choice, if `accepts` agrees, given the uses and the total cost that result.
    fn switch(
        &self,
        state: &mut State,
        (id, index): (Id, usize),
        limit: usize,
        accepts: impl FnOnce(&[u32], u64) -> bool,
    ) -> bool {
        let (old, new) = (self.chosen(state, id), &self.choices.all[index]);
        state.log.clear();
        let added = self.shift(state, &new.operands, true, limit);
        let freed = added.and_then(|_| self.shift(state, &old.operands, false, limit));
        let cost = added.zip(freed).map(|(added, freed)| state.cost + added + new.cost - freed - old.cost);
        let Some(cost) = cost.filter(|&cost| accepts(&state.uses, cost)) else {
            state.restore_uses();
            return false;
        };
        state.cost = cost;
        state.switched.push((id, std::mem::replace(&mut state.chosen[usize::from(id)], index as u32)));
        true
    }

    /// Takes each `wanted` choice of a live class that is cheaper.
    fn improve_class(&self, state: &mut State, id: Id, wanted: impl Fn(&Choice) -> bool) -> bool {
        let mut improved = false;
        for (index, choice) in self.options(id) {
            let before = state.cost;
            improved |= state.chosen[usize::from(id)] as usize != index
                && wanted(choice)
                && self.switch(state, (id, index), MAX_TRIAL, |_, cost| cost < before);
        }
        improved
    }

    /// Takes back the switches of the current move, last first.
    fn undo(&self, state: &mut State) {
        while let Some((id, index)) = state.switched.pop() {
            self.switch(state, (id, index as usize), usize::MAX, |_, _| true);
            state.switched.pop();
        }
    }

    /// Lets the users of the switched classes adapt, since what was deferred to them may be deferred further.
    fn follow_up(&self, state: &mut State) {
        let mut next = 0;
        while let Some(&(id, _)) = state.switched.get(next).filter(|_| next < MAX_USERS) {
            for &user in self.users(id).iter().take(MAX_USERS) {
                if state.is_live(user) && self.chosen(state, user).operands.contains(&id) {
                    self.improve_class(state, user, |_| true);
                }
            }
            next += 1;
        }
    }

    /// Makes a live value dead, if all its users have a way round it and that is cheaper.
    fn evict(&self, state: &mut State, value: Id) -> bool {
        let before = state.cost;
        state.switched.clear();
        if self.has_ways_round(state, value, EVICTION_DEPTH) && self.go_round(state, value, EVICTION_DEPTH) {
            self.follow_up(state);
        }
        if state.cost >= before {
            self.undo(state);
        }
        state.cost < before
    }

    /// The live users of a value, each once for every operand that it is.
    fn live_users(&self, state: &State, value: Id) -> SmallVec<[Id; 8]> {
        let live = self.users(value).iter().take(MAX_USERS).filter(|&&user| state.is_live(user));
        live.flat_map(|&user| {
            self.chosen(state, user).operands.iter().filter(move |&&arg| arg == value).map(move |_| user)
        })
        .collect()
    }

    /// Whether each user has a choice that does without the value, or within so many more steps can be evicted itself.
    fn has_ways_round(&self, state: &State, value: Id, depth: u32) -> bool {
        let users = self.live_users(state, value);
        let has_way = |&user: &Id| {
            self.options(user).any(|(_, choice)| !choice.operands.contains(&value))
                || depth > 0 && self.has_ways_round(state, user, depth - 1)
        };
        users.len() == state.uses[usize::from(value)] as usize && users.iter().all(has_way)
    }

    /// Switches each user to its cheapest way round the value. Returns whether that has made the value dead.
    fn go_round(&self, state: &mut State, value: Id, depth: u32) -> bool {
        let at = usize::from(value);
        for user in self.live_users(state, value) {
            let (uses_before, mut best) = (state.uses[at], None);
            if !state.is_live(user) || !self.chosen(state, user).operands.contains(&value) {
                continue;
            }
            for (index, _) in self.options(user).filter(|(_, choice)| !choice.operands.contains(&value)) {
                self.switch(state, (user, index), MAX_TRIAL, |uses, cost| {
                    if uses[at] < uses_before && best.is_none_or(|(least, _)| cost < least) {
                        best = Some((cost, index));
                    }
                    false
                });
            }
            let is_done = match best {
                Some((_, index)) => self.switch(state, (user, index), MAX_TRIAL, |_, _| true),
                None => depth > 0 && self.go_round(state, user, depth - 1),
            };
            if !is_done {
                return false;
            }
        }
        !state.is_live(value)
    }

    /// Makes a dead value live, if its users save more by it than it costs.
    fn introduce(&self, state: &mut State, value: Id) -> bool {
        let users = self.users(value);
        if users.iter().filter(|&&user| state.is_live(user)).nth(1).is_none() {
            return false;
        }
        let before = state.cost;
        state.log.clear();
        let Some(price) = self.shift(state, &[value], true, MAX_TRIAL) else {
            state.restore_uses();
            return false;
        };
        state.cost += price;
        state.switched.clear();
        for &user in users {
            if state.is_live(user) {
                self.improve_class(state, user, |choice| choice.operands.contains(&value));
            }
        }
        // The use that was added above keeps the value paid for until this point.
        if state.cost >= before {
            self.undo(state);
        }
        state.cost -= self.shift(state, &[value], false, usize::MAX).unwrap_or(0);
        state.cost < before
    }

    /// Searches until no move helps.
    pub fn improve(&self, state: &mut State) {
        let mut has_work = true;
        for outlook in PASSES {
            if !has_work && outlook == Outlook::Keeping {
                break;
            }
            let State { chosen, uses, .. } = state;
            self.choose(chosen, uses, outlook);
            let mut improved = false;
            for &id in self.order {
                if state.is_live(id) && self.choices.ranges[usize::from(id)].len() > 1 {
                    state.switched.clear();
                    improved |= self.improve_class(state, id, |_| true);
                }
            }
            for &id in if has_work || improved { self.order } else { &[] } {
                if (2..=MAX_USERS).contains(&self.users(id).len()) && !self.chosen(state, id).operands.is_empty() {
                    improved |= if state.is_live(id) { self.evict(state, id) } else { self.introduce(state, id) };
                }
            }
            has_work = improved;
        }
    }
}
