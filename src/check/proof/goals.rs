//! What must hold for the second shader to stand in for the first.

use crate::ir::{Op, Scalar};
use crate::semantics::interp::{Address, Place, Places, Program};
use crate::semantics::symbolic::{Event, Graph, Head, Node, Region, Store, Trace};
use crate::support::hash::HashSet;

/// The most pairs of stores, or of accesses, that are compared.
const MAX_PAIRS: usize = 4_000_000;

#[derive(Clone, Copy)]
pub enum Subject {
    Event(usize),
    Output(Address),
    Memory(Region),
    Stores(Region),
    Extent(u16),
    Loop(usize),
    Sizes,
    Traps,
}

/// Where `guard` holds and `first` is defined, `second` has the same value.
#[derive(Clone, Copy)]
pub struct Goal {
    pub subject: Subject,
    pub guard: Node,
    pub first: Node,
    pub second: Node,
    /// How many of the first shader's traps may be taken not to happen. Those that come later may rest on this goal.
    pub traps: usize,
}

pub struct Goals {
    pub list: Vec<Goal>,
    /// The conditions under which the first shader's behaviour is undefined.
    pub traps: Vec<Node>,
}

impl Goals {
    /// Fails if the shaders' loops and events cannot be paired.
    pub fn new(graph: &mut Graph, traces: &mut [Trace; 2], places: &Places) -> Result<Goals, String> {
        let [first, second] = &*traces;
        if first.loops.len() != second.loops.len() {
            let counts = format!("{} in the first shader and {} in the second", first.loops.len(), second.loops.len());
            return Err(format!("the loops that cannot be unrolled do not pair up: there are {counts}"));
        }
        let types = |event: &Event| event.operands.iter().map(|&node| graph.scalar(node)).collect::<Vec<_>>();
        if let Some((a, b)) =
            first.events.iter().zip(&second.events).find(|(a, b)| a.key != b.key || types(a) != types(b))
        {
            let other = if a.name == b.name { "one on other operands" } else { &b.name };
            return Err(format!(
                "the effects do not pair up: where the first shader has {}, the second has {other}",
                a.name
            ));
        }
        let lengths = first.memory.length().max(second.memory.length());
        let showings = first.events.iter().filter(|event| event.memory.is_some()).count();
        if (lengths * lengths * showings).max(first.extents.len() * second.extents.len() / 16) > MAX_PAIRS {
            return Err("there are too many accesses to memory once calls and loops are written out".into());
        }
        let mut goals = Goals { list: Vec::new(), traps: first.traps.clone() };
        for (number, (a, b)) in first.loops.iter().zip(&second.loops).enumerate() {
            for end in 0..2 {
                goals.add(Subject::Loop(number), Node::TRUE, [a.guards[end], b.guards[end]], a.traps[end]);
            }
        }
        let mut shown = [0; 2];
        for number in 0..traces[0].events.len() {
            let [a, b] = [0, 1].map(|side| &traces[side].events[number]);
            goals.add(Subject::Event(number), Node::TRUE, [a.guard, b.guard], a.traps);
            for (&x, &y) in a.operands.iter().zip(&b.operands) {
                goals.add(Subject::Event(number), a.guard, [x, y], a.traps);
            }
            goals.outputs(graph, [a, b], places)?;
            if let Some(lengths) = a.memory.zip(b.memory).map(<[usize; 2]>::from) {
                goals.memory(graph, traces, number, std::mem::replace(&mut shown, lengths), lengths);
            }
        }
        goals.extents(graph, traces);
        traces[1].traps.iter().for_each(|&trap| goals.never(Subject::Traps, trap));
        traces.iter().flat_map(|trace| &trace.memory.overlaps).for_each(|&it| goals.never(Subject::Sizes, it));
        Ok(goals)
    }

    pub fn add(&mut self, subject: Subject, guard: Node, [first, second]: [Node; 2], traps: usize) {
        if first != second && guard != Node::FALSE {
            self.list.push(Goal { subject, guard, first, second, traps });
        }
    }

    /// `condition` holds only where the first shader's behaviour is undefined.
    fn never(&mut self, subject: Subject, condition: Node) {
        self.add(subject, Node::TRUE, [Node::FALSE, condition], self.traps.len());
    }

    fn outputs(&mut self, graph: &mut Graph, [a, b]: [&Event; 2], places: &Places) -> Result<(), String> {
        for (&address, &node) in a.outputs.iter().chain(b.outputs.iter().filter(|(it, _)| !a.outputs.contains_key(it)))
        {
            let (scalar, place) = (graph.scalar(node), places.place(address.region()));
            let is_input = matches!(place, Place::Input(_));
            let untouched = graph.intern(if is_input { Head::Input(address) } else { Head::Undefined }, scalar, &[]);
            let [first, second] = [a, b].map(|event| event.outputs.get(&address).copied().unwrap_or(untouched));
            if graph.scalar(second).bits != scalar.bits {
                return Err("an output has another size in each shader".into());
            }
            let values = match place.overrides_the_gpu() && !a.outputs.contains_key(&address) {
                true => [Node::TRUE, graph.is_undefined(second)],
                false => [first, graph.cast(second, scalar)],
            };
            self.add(Subject::Output(address), a.guard, values, a.traps);
        }
        Ok(())
    }

    /// At an event that shows memory, all that either has stored to must agree. And since the event before, the second
    /// shader may have stored only where the first has, as another invocation may be using any other place.
    fn memory(&mut self, graph: &mut Graph, traces: &mut [Trace; 2], event: usize, from: [usize; 2], to: [usize; 2]) {
        let Event { guard, traps, .. } = traces[0].events[event];
        let is_last = event + 1 == traces[0].events.len();
        let mut seen = HashSet::default();
        for store in [0, 1].map(|side| traces[side].memory.stores(0..to[side])).concat() {
            let (scalar, region) = (graph.scalar(store.value), store.location.region);
            if !(is_last && matches!(region, Region::Shared(_))) && seen.insert((store.guard, store.location, scalar)) {
                let values =
                    [0, 1].map(|side| traces[side].memory.read(graph, to[side], &store.path, store.location, scalar));
                let guard = graph.and(guard, store.guard);
                self.add(Subject::Memory(region), guard, values, traps);
            }
        }
        let [allowed, made] = [0, 1].map(|side| traces[side].memory.stores(from[side]..to[side]));
        for store in made {
            let (size, mut is_allowed) = (graph.scalar(store.value).bits, Node::FALSE);
            let is_twin = |other: &&Store| other.guard == store.guard && other.location == store.location;
            let wide: Vec<&Store> = allowed.iter().filter(|other| graph.scalar(other.value).bits >= size).collect();
            if wide.iter().any(is_twin) {
                continue;
            }
            for other in wide {
                let is_there = other.location.equals(graph, store.location);
                let covers = graph.and(other.guard, is_there);
                is_allowed = graph.or(is_allowed, covers);
            }
            let is_forbidden = graph.not(is_allowed);
            let stray = graph.and(store.guard, is_forbidden);
            self.never(Subject::Stores(store.location.region), stray);
        }
    }

    /// A runtime array is only as long as the first shader needs.
    fn extents(&mut self, graph: &mut Graph, [first, second]: &[Trace; 2]) {
        let mut known: HashSet<_> = first.extents.iter().copied().collect();
        let mut evidence = first.extents.clone();
        evidence.dedup();
        for extent in second.extents.iter().filter(|&&extent| extent.is_access && known.insert(extent)) {
            let mut overruns = extent.guard;
            for other in evidence.iter().filter(|other| other.region == extent.region) {
                let [is_same, reaches] =
                    [(Op::IEq, extent.descriptor, other.descriptor), (Op::ULe, extent.end, other.end)]
                        .map(|(op, a, b)| if a == b { Node::TRUE } else { graph.apply(op, Scalar::BOOL, &[a, b]) });
                let covers = graph.all([other.guard, is_same, reaches]);
                let falls_short = graph.not(covers);
                overruns = graph.and(overruns, falls_short);
            }
            self.never(Subject::Extent(extent.region), overruns);
        }
    }

    /// The goals that do not hold by the form of their terms, each once.
    pub fn unsettled(&self, graph: &Graph) -> Vec<Goal> {
        let (mut seen, traps) = (HashSet::default(), self.traps.iter().copied().collect::<HashSet<_>>());
        let is_open = |goal: &Goal| {
            let is_shared_trap = matches!(goal.subject, Subject::Traps) && traps.contains(&goal.second);
            goal.first != goal.second
                && graph.head(goal.first) != Head::Undefined
                && goal.guard != Node::FALSE
                && !is_shared_trap
        };
        self.list
            .iter()
            .copied()
            .filter(is_open)
            .filter(|it| seen.insert((it.guard, it.first, it.second, it.traps)))
            .collect()
    }
}

impl Goal {
    /// What it says, as a clause.
    pub fn claim(self, [first, second]: &[Program; 2], trace: &Trace, places: &Places) -> String {
        let region = |region| match region {
            Region::Buffer(region) => second.resource_name(places, region, None),
            Region::Shared(_) => "shared memory".into(),
            Region::Payload => "the payload".into(),
        };
        match self.subject {
            Subject::Event(number) if number + 1 == trace.events.len() => "both end in the same way".into(),
            Subject::Event(number) => format!("both reach {} with the same operands", trace.events[number].name),
            Subject::Output(address) => {
                let program = if first.knows(places, address) { first } else { second };
                format!("{} is the same", program.name(places, address, false))
            }
            Subject::Memory(of) => format!("both leave the same in {}", region(of)),
            Subject::Stores(of) => format!("the second shader stores to {} only where the first does", region(of)),
            Subject::Extent(of) => format!("the second shader goes no further into {}", region(Region::Buffer(of))),
            Subject::Loop(number) => format!("loop {} of each shader goes in step", number + 1),
            Subject::Sizes => "no load overlaps a store of another size".into(),
            Subject::Traps => "the second shader adds no undefined behaviour".into(),
        }
    }
}
