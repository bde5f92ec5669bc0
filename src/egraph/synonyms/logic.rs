//! `&&` and `||`, which if-conversion leaves as selects, as `and` and `or`.

use super::definedness::Definedness;
use crate::egraph::FunctionInfo;
use crate::egraph::analysis::EGraph;
use crate::egraph::import::Skeleton;
use crate::egraph::node::{Head, Node};
use crate::ir::Op;
use egg::Id;

pub fn add(egraph: &mut EGraph, skeleton: &Skeleton, info: &FunctionInfo) {
    let mut definedness = Definedness::new(info, skeleton);
    for &(inst, select) in &skeleton.boolean_selects {
        let (id, args) = (skeleton.classes[inst].expect("it is in the graph"), &info.function.insts[inst].args);
        let condition = select.args()[0];
        let known = |arm: usize| truth(egraph, select.args()[arm], condition, arm == 1).map(|truth| (arm, truth));
        let Some((arm, truth)) = known(2).or_else(|| known(1)) else { continue };
        // The select hides an undefined value in the arm that it does not take, but `and` and `or` would not.
        if egraph[id].data.is_atom || !definedness.follows(egraph, args[3 - arm], args[0]) {
            continue;
        }
        let node = |op, args: &[Id]| Node::new(Head::Op(op), select.shape, (select.mode, select.class_mode), 0, args);
        let first = match negated(egraph, condition) {
            _ if truth == (arm == 1) => condition,
            Some(positive) => positive,
            None => add_below(egraph, node(Op::Not, &[condition]), id),
        };
        let synonym = node(if truth { Op::Or } else { Op::And }, &[first, select.args()[3 - arm]]);
        egraph.analysis.synonyms.push((id, synonym));
    }
}

/// The value of an arm, if it is known given the value of the condition.
fn truth(egraph: &EGraph, arm: Id, condition: Id, holds: bool) -> Option<bool> {
    match egraph[arm].data.constant {
        Some(number) => egraph.analysis.constants[number as usize].uniform().map(|bits| bits != 0),
        None if arm == condition => Some(holds),
        None => (negated(egraph, condition) == Some(arm)).then_some(!holds),
    }
}

fn negated(egraph: &EGraph, id: Id) -> Option<Id> {
    egraph[id].nodes.iter().find(|node| node.op() == Some(Op::Not)).map(|node| node.args()[0])
}

/// Adds a node of one operand, as if `user` had it as an operand.
fn add_below(egraph: &mut EGraph, node: Node, user: Id) -> Id {
    let (before, user, operand) = (egraph.nodes().len(), egraph[user].data, egraph[node.args()[0]].data);
    let id = egraph.add(node);
    let class = &mut egraph[id].data;
    if usize::from(id) >= before && !class.is_atom {
        (class.rank, class.depth) = (operand.rank.midpoint(user.rank), user.depth);
    }
    id
}
