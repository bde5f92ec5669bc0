//! Data races. A read that races with a write gives an undefined value, and so do two writes that disagree.
//!
//! A read may come before the write that it races with. Such races are noted, and the run is made again.

use super::access::Order;
use super::machine::SUBGROUP_SIZE;
use crate::support::hash::HashMap;

/// Who made the accesses that no barrier has ordered yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Who {
    One(u16),
    Subgroup(u16),
    #[default]
    Many,
}

impl Who {
    fn subgroup(self) -> Option<u16> {
        match self {
            Who::One(invocation) => Some(invocation / SUBGROUP_SIZE as u16),
            Who::Subgroup(subgroup) => Some(subgroup),
            Who::Many => None,
        }
    }

    fn and(self, other: Who) -> Who {
        match self.subgroup() {
            _ if self == other => self,
            Some(subgroup) if other.subgroup() == Some(subgroup) => Who::Subgroup(subgroup),
            _ => Who::Many,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Access {
    who: Who,
    /// 0 for never.
    time: u32,
}

/// The latest accesses to one cell or byte.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stamp {
    write: Access,
    read: Access,
    /// Whether the write was atomic. Atomics race only with plain accesses.
    is_atomic: bool,
}

/// For a location and the time of the barrier before: who wrote it after someone else had read it. The time is
/// 0 if the reader was in another workgroup.
#[derive(Default)]
pub struct LateWrites(HashMap<(u64, u32), Who>);

pub struct Races<'a> {
    late: &'a mut LateWrites,
    /// Whether a read has been let through that should not have been.
    pub must_repeat: bool,
    /// Whether some value has been lost to a race.
    pub has_lost: bool,
    now: u32,
    /// When the workgroup, and each subgroup, last met at a barrier.
    workgroup: u32,
    subgroups: Vec<u32>,
    /// When this workgroup started. No barrier orders what was done before.
    start: u32,
}

impl<'a> Races<'a> {
    pub fn new(late: &'a mut LateWrites, invocations: usize) -> Races<'a> {
        Races {
            late,
            must_repeat: false,
            has_lost: false,
            now: 1,
            start: 1,
            workgroup: 1,
            subgroups: vec![1; invocations.div_ceil(SUBGROUP_SIZE)],
        }
    }

    /// A number that grows at each barrier of the workgroup.
    pub fn phase(&self) -> u32 {
        self.workgroup
    }

    pub fn workgroup_barrier(&mut self) {
        self.now += 1;
        self.workgroup = self.now;
    }

    pub fn next_workgroup(&mut self) {
        self.workgroup_barrier();
        self.start = self.now;
    }

    pub fn subgroup_barrier(&mut self, invocation: usize) {
        self.now += 1;
        self.subgroups[invocation / SUBGROUP_SIZE] = self.now;
    }

    /// Whether `earlier` was made in another workgroup.
    fn is_foreign(&self, earlier: Access) -> bool {
        (1..self.start).contains(&earlier.time)
    }

    /// Whether `earlier` was made by someone else, with no barrier since.
    fn is_unordered(&self, earlier: Access, who: Who) -> bool {
        let met = who.subgroup().filter(|_| who.subgroup() == earlier.who.subgroup());
        let barrier = met.map_or(0, |subgroup| self.subgroups[usize::from(subgroup)]).max(self.workgroup);
        self.is_foreign(earlier) || earlier.who != who && earlier.time >= barrier
    }

    fn joined(&self, earlier: Access, who: Who) -> Access {
        Access { who: if self.is_unordered(earlier, who) { earlier.who.and(who) } else { who }, time: self.now }
    }

    /// Returns whether the read gives an undefined value.
    pub fn read(&mut self, stamp: &mut Stamp, location: u64, invocation: usize) -> bool {
        let who = Who::One(invocation as u16);
        stamp.read = self.joined(stamp.read, who);
        // What several have written is either agreed on or undefined already.
        let follows =
            (stamp.is_atomic || matches!(stamp.write.who, Who::One(_))) && self.is_unordered(stamp.write, who);
        let precedes = |time| self.late.0.get(&(location, time)).is_some_and(|&writer| writer != who);
        let is_lost = follows || !self.late.0.is_empty() && (precedes(self.workgroup) || precedes(0));
        self.has_lost |= is_lost;
        is_lost
    }

    /// Returns whether the location becomes undefined. `changes` says whether the value is a new one.
    pub fn write(&mut self, stamp: &mut Stamp, location: u64, invocation: usize, order: Order, changes: bool) -> bool {
        let (who, is_atomic) = (Who::One(invocation as u16), order == Order::Atomic);
        let contested = self.is_unordered(stamp.write, who) && !(is_atomic && stamp.is_atomic);
        if changes && self.is_unordered(stamp.read, who) {
            let key = (location, if self.is_foreign(stamp.read) { 0 } else { self.workgroup });
            let writers = self.late.0.get(&key).map_or(who, |earlier| earlier.and(who));
            self.must_repeat |= self.late.0.insert(key, writers) != Some(writers);
        }
        if changes || contested {
            (stamp.write, stamp.is_atomic) = (self.joined(stamp.write, who), is_atomic);
        }
        self.has_lost |= changes && contested;
        changes && contested
    }
}
