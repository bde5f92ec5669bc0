//! Pairs the values that the two shaders' loops carry.
//!
//! All values of one loop and type start in one class, which is split until its members are equal in the samples on
//! entry, and again after a trip that they began equal. Each class then becomes one symbol, and goals say that its
//! members are indeed equal at both points.

use super::goals::{Goals, Subject};
use super::simulate::{Signature, evaluate};
use crate::semantics::interp::mix;
use crate::semantics::symbolic::{Carried, Graph, Head, Node, Trace};
use crate::support::hash::HashMap;

#[derive(Clone, Copy)]
struct Member {
    side: usize,
    of_loop: usize,
    carried: Carried,
    /// The member that stands for its class.
    leader: usize,
}

/// Adds the goals, and returns the symbol that stands for each carried value.
pub fn pair(graph: &Graph, traces: &[Trace; 2], goals: &mut Goals) -> HashMap<Node, Head> {
    let (mut members, live) = live_members(graph, traces, goals);
    let index: HashMap<Node, usize> = members.iter().enumerate().map(|(at, it)| (it.carried.symbol, at)).collect();
    let mut signatures = vec![Signature::default(); if members.is_empty() { 0 } else { graph.nodes().len() }];
    while !members.is_empty() {
        for &node in &live {
            signatures[node.index()] = match index.get(&node) {
                Some(&at) => Signature::drawn(graph.scalar(node), mix(members[at].leader as u64, 1)),
                None => evaluate(graph, node, |arg| &signatures[arg.index()]),
            };
        }
        if !split(&mut members, &signatures) {
            break;
        }
    }
    for member in &members {
        let (leader, of_loop) = (members[member.leader], &traces[0].loops[member.of_loop]);
        for end in 0..2 {
            let [own, led] = [member, &leader].map(|it| it.carried.values[end]);
            let values = if member.side == 0 { [own, led] } else { [led, own] };
            goals.add(Subject::Loop(member.of_loop), of_loop.guards[end], values, of_loop.traps[end]);
        }
    }
    let undefined = maybe_undefined(graph, &live, &members, &index);
    let head = |member: &Member| {
        let (of_loop, cell) = (member.of_loop as u32, member.leader as u32);
        (member.carried.symbol, Head::Carried { side: 0, of_loop, cell, is_defined: !undefined[member.leader] })
    };
    members.iter().map(head).collect()
}

/// The carried values that a goal depends on, the second shader's first, and all the terms that they and goals use.
fn live_members(graph: &Graph, traces: &[Trace; 2], goals: &Goals) -> (Vec<Member>, Vec<Node>) {
    let mut all = Vec::new();
    for (side, trace) in traces.iter().enumerate().rev() {
        for (of_loop, summary) in trace.loops.iter().enumerate() {
            all.extend(summary.carried.iter().map(|&carried| Member { side, of_loop, carried, leader: 0 }));
        }
    }
    let mut is_live = vec![false; graph.nodes().len()];
    let guards = traces[0].loops.iter().flat_map(|summary| summary.guards).chain(goals.traps.iter().copied());
    graph.mark(goals.list.iter().flat_map(|goal| [goal.guard, goal.first, goal.second]).chain(guards), &mut is_live);
    loop {
        let values = all.iter().filter(|it| is_live[it.carried.symbol.index()]).flat_map(|it| it.carried.values);
        let new: Vec<Node> = values.filter(|value| !is_live[value.index()]).collect();
        if new.is_empty() {
            break;
        }
        graph.mark(new, &mut is_live);
    }
    all.retain(|member| is_live[member.carried.symbol.index()]);
    let mut leaders = HashMap::default();
    for (at, member) in all.iter_mut().enumerate() {
        member.leader = *leaders.entry((member.of_loop, graph.scalar(member.carried.symbol))).or_insert(at);
    }
    (all, graph.nodes().filter(|node| is_live[node.index()]).collect())
}

/// Returns whether any class was split. A value of the first shader may be less defined than its leader.
fn split(members: &mut [Member], signatures: &[Signature]) -> bool {
    let (mut parts, mut has_split) = (HashMap::<usize, Vec<usize>>::default(), false);
    for at in 0..members.len() {
        let member = members[at];
        let follows = |&leader: &usize, is_exact: bool| {
            let [own, led] = [at, leader].map(|it| members[it].carried.values.map(|value| &signatures[value.index()]));
            (0..2).all(|end| own[end].allows(led[end]) && (!is_exact || led[end].allows(own[end])))
        };
        let leaders = parts.entry(member.leader).or_default();
        let lenient = || leaders.iter().find(|&it| member.side == 0 && members[*it].side == 1 && follows(it, false));
        let leader = leaders.iter().find(|it| follows(it, true)).or_else(lenient).copied();
        leaders.extend(leader.is_none().then_some(at));
        members[at].leader = leader.unwrap_or(at);
        has_split |= members[at].leader != member.leader;
    }
    has_split
}

/// For each leader, whether its value may be undefined in some trip.
fn maybe_undefined(graph: &Graph, live: &[Node], members: &[Member], index: &HashMap<Node, usize>) -> Vec<bool> {
    let (mut of_members, mut of_nodes) = (vec![false; members.len()], vec![false; graph.nodes().len()]);
    loop {
        for &node in live {
            let inherits = graph.args(node).iter().any(|arg| of_nodes[arg.index()]);
            of_nodes[node.index()] = match index.get(&node) {
                Some(&at) => of_members[members[at].leader],
                None => graph.can_be_undefined(graph.head(node), graph.args(node), inherits),
            };
        }
        let next: Vec<bool> =
            members.iter().map(|it| it.carried.values.iter().any(|value| of_nodes[value.index()])).collect();
        if std::mem::replace(&mut of_members, next) == of_members {
            return of_members;
        }
    }
}
