//! Buffers and shared memory, as a log of stores. Each entry has the condition under which it happens.

use super::{Graph, Head, Node};
use crate::ir::{Op, Scalar};
use crate::support::hash::HashSet;
use std::collections::BTreeSet;

/// Regions do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Region {
    Buffer(u16),
    /// A variable in shared memory, by the order of first use. Each scalar takes eight bytes.
    Shared(u32),
    Payload,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location {
    pub region: Region,
    /// The index in an array of descriptors, or 0.
    pub descriptor: Node,
    pub offset: Node,
    /// Whether nothing writes to the region while the shader runs.
    pub is_constant: bool,
}

#[derive(Clone)]
pub struct Store {
    pub path: Vec<Node>,
    pub guard: Node,
    pub location: Location,
    pub value: Node,
}

/// Some regions, or all.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Written {
    pub is_all: bool,
    pub regions: BTreeSet<Region>,
}

impl Written {
    pub fn is_empty(&self) -> bool {
        *self == Written::default()
    }
}

enum Entry {
    Store(Store),
    /// The regions get unknown contents.
    Refresh {
        path: Vec<Node>,
        guard: Node,
        event: u32,
        written: Written,
    },
}

#[derive(Default)]
pub struct Memory {
    log: Vec<Entry>,
    /// The conditions under which a read overlaps a store of another size. Its value is right only if none holds.
    pub overlaps: Vec<Node>,
}

#[derive(Clone, Copy)]
pub struct Checkpoint([usize; 2]);

impl Memory {
    pub fn length(&self) -> usize {
        self.log.len()
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint([self.log.len(), self.overlaps.len()])
    }

    pub(super) fn restore(&mut self, Checkpoint([log, overlaps]): Checkpoint) {
        self.log.truncate(log);
        self.overlaps.truncate(overlaps);
    }

    pub(super) fn store(&mut self, store: Store) {
        self.log.push(Entry::Store(store));
    }

    pub(super) fn refresh(&mut self, path: &[Node], guard: Node, event: u32, written: Written) {
        self.log.push(Entry::Refresh { path: path.into(), guard, event, written });
    }

    /// Returns whether `all` has grown.
    pub(super) fn add_written_since(&self, Checkpoint([start, _]): Checkpoint, all: &mut Written) -> bool {
        let before = all.clone();
        for entry in &self.log[start..] {
            match entry {
                Entry::Store(store) => all.regions.extend([store.location.region]),
                Entry::Refresh { written, .. } => all.is_all |= written.is_all,
            }
        }
        *all != before
    }

    pub fn stores(&self, entries: std::ops::Range<usize>) -> Vec<Store> {
        let store = |entry: &Entry| if let Entry::Store(store) = entry { Some(store.clone()) } else { None };
        self.log[entries].iter().filter_map(store).collect()
    }

    /// The value at `location` after the first `length` entries, given the conditions in `path`.
    pub fn read(
        &mut self,
        graph: &mut Graph,
        length: usize,
        path: &[Node],
        location: Location,
        scalar: Scalar,
    ) -> Node {
        let known: HashSet<Node> = path.iter().copied().collect();
        let contents = |graph: &mut Graph, epoch| {
            let head = Head::Memory { region: location.region, epoch };
            let bits = graph.intern(head, Scalar::untyped(scalar.bits), &[location.descriptor, location.offset]);
            graph.cast(bits, scalar)
        };
        let happens = |graph: &mut Graph, path: &[Node], guard| match path {
            _ if path.iter().all(|condition| known.contains(condition)) => Node::TRUE,
            _ if path.iter().any(|&condition| known.contains(&graph.not(condition))) => Node::FALSE,
            _ => guard,
        };
        let mut choices = Vec::new();
        for entry in self.log[..length].iter().rev() {
            let choice = match entry {
                Entry::Store(store) if store.location.region == location.region => {
                    let (happens, stored) = (happens(graph, &store.path, store.guard), graph.scalar(store.value));
                    let meets = meets(graph, store.location, location, stored.bits.max(scalar.bits));
                    let hits = graph.and(happens, meets);
                    if stored.bits != scalar.bits {
                        let overlap = graph.all(path.iter().copied().chain([hits]));
                        self.overlaps.extend(Some(overlap).filter(|&overlap| overlap != Node::FALSE));
                        continue;
                    }
                    (hits, graph.cast(store.value, scalar))
                }
                Entry::Refresh { path, guard, event, written }
                    if written.is_all && !location.is_constant || written.regions.contains(&location.region) =>
                {
                    (happens(graph, path, *guard), contents(graph, event + 1))
                }
                _ => continue,
            };
            choices.push(choice);
            if choice.0 == Node::TRUE {
                break;
            }
        }
        let initial = contents(graph, 0);
        choices.into_iter().rev().fold(initial, |earlier, (hits, value)| graph.select(hits, value, earlier))
    }
}

impl Location {
    pub fn equals(self, graph: &mut Graph, other: Location) -> Node {
        if self.region == other.region { meets(graph, self, other, 8) } else { Node::FALSE }
    }
}

/// Whether two aligned scalars of one region overlap, of which the larger has so many bits.
fn meets(graph: &mut Graph, a: Location, b: Location, bits: u8) -> Node {
    let split = |offset| match graph.under(Op::IAdd, offset) {
        Some(&[base, constant]) if graph.bits(constant).is_some() => (Some(base), graph.bits(constant)),
        _ => graph.bits(offset).map_or((Some(offset), Some(0)), |bits| (None, Some(bits))),
    };
    let (size, (base, x), (other_base, y)) = (u64::from(bits.div_ceil(8)), split(a.offset), split(b.offset));
    let offsets = match x.zip(y).filter(|_| base == other_base).map(|(x, y)| x.abs_diff(y)) {
        Some(0) => Node::TRUE,
        Some(distance) if distance >= size => Node::FALSE,
        _ => {
            let [a, b] = [a, b].map(|location| graph.with_constant(Op::UShr, location.offset, size.ilog2().into()));
            graph.test(Op::IEq, a, b)
        }
    };
    let descriptors =
        if a.descriptor == b.descriptor { Node::TRUE } else { graph.test(Op::IEq, a.descriptor, b.descriptor) };
    graph.and(offsets, descriptors)
}
