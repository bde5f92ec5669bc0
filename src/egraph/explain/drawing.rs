//! Draws the part of an e-graph below one class, in Graphviz's language.

use super::changes::Change;
use crate::egraph::extract::Extraction;
use crate::egraph::node::Node;
use crate::egraph::view::View;
use crate::support::hash::HashSet;
use egg::Id;
use std::fmt::Write;

/// More classes than this cannot be read on one page. The nearest to the root are drawn.
const MAX_CLASSES: usize = 60;

/// Each class is a box around its members, and the chosen members are filled.
pub fn draw(view: &View, extraction: &Extraction, root: Id, caption: &dyn Fn(&Node) -> String) -> String {
    let (mut classes, mut seen, mut next) = (vec![root], HashSet::from_iter([root]), 0);
    while let Some(&id) = classes.get(next) {
        let operands = view[id].nodes.iter().flat_map(Node::args).copied();
        let room = MAX_CLASSES - classes.len();
        classes.extend(operands.filter(|&arg| seen.insert(arg)).take(room));
        next += 1;
    }
    let (mut dot, mut edges) = ("digraph egraph {\n  compound=true\n  node [shape=box]\n".to_owned(), String::new());
    for &id in &classes {
        let _ = writeln!(dot, "  subgraph cluster_{id} {{\n    style=dotted\n    label=\"{}\"", view[id].data.shape);
        for (member, node) in (0..).zip(view[id].nodes) {
            let is_chosen = extraction.choice(id).is_some_and(|choice| choice.member == member);
            let fill = if is_chosen { ", style=filled, fillcolor=lightblue" } else { "" };
            let _ = writeln!(dot, "    n{id}_{member} [label={:?}{fill}]", caption(node));
            for (position, arg) in node.args().iter().enumerate().filter(|(_, arg)| classes.contains(arg)) {
                let _ = writeln!(edges, "  n{id}_{member} -> n{arg}_0 [lhead=cluster_{arg}, taillabel={position}]");
            }
        }
        dot += "  }\n";
    }
    dot + &edges + "}\n"
}

/// Draws a rewrite that a pass made as one class, whose members are the term before and the chosen term after.
pub fn draw_rewrite(Change { before, after, .. }: &Change) -> String {
    format!(
        "digraph egraph {{\n  node [shape=box]\n  subgraph cluster_0 {{\n    style=dotted\n    \
         before [label={before:?}]\n    after [label={after:?}, style=filled, fillcolor=lightblue]\n  }}\n}}\n"
    )
}
