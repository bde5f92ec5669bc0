//! Prints parts of a rule, and finds the part of a guard that fails.

use crate::rules::Rule;
use crate::rules::eval::Bindings;
use crate::rules::expr::{Expr, Function, Number, Safety};
use crate::rules::syntax::{Index, Pattern, Slot};

/// The first condition of `guard` that does not hold, with the facts that it asks about.
pub fn failure(guard: &Expr, rule: &Rule, bindings: &impl Bindings) -> String {
    if let Expr::Call(Function::And, conditions) = guard
        && let Some(failed) = conditions.iter().find(|condition| !condition.holds(bindings))
    {
        return failure(failed, rule, bindings);
    }
    let mut facts = Vec::new();
    guard.walk(&mut |part| {
        let is_fact = !std::ptr::eq(part, guard) && matches!(part, Expr::Query(..));
        let fact = part.at(0, bindings).filter(|_| is_fact);
        let fact = fact.map(|value| format!("{} is {}", expr(part, rule), number(value)));
        facts.extend(fact.filter(|fact| !facts.contains(fact)));
    });
    let verdict = if guard.at(0, bindings).is_some() { "is false" } else { "has no value" };
    let because = if facts.is_empty() { "" } else { ", because " };
    format!("{} {verdict}{because}{}", expr(guard, rule), facts.join(" and "))
}

pub fn pattern(part: &Pattern, rule: &Rule) -> String {
    match *part {
        Pattern::Variable(slot) => name(slot, rule),
        Pattern::Literal(literal) => number(literal),
        Pattern::Typed(shape, ref inner) => list("as", [shape.to_string(), pattern(inner, rule)]),
        Pattern::Named(slot, ref inner) => list("is", [name(slot, rule), pattern(inner, rule)]),
        Pattern::Op(op, index, ref args) => {
            let lane = op.has_lane().then(|| lane(index, rule));
            list(op.name(), args.iter().map(|arg| pattern(arg, rule)).chain(lane))
        }
    }
}

fn expr(part: &Expr, rule: &Rule) -> String {
    match *part {
        Expr::Literal(literal) => number(literal),
        Expr::Constant(slot) | Expr::Lane(slot) => name(slot, rule),
        Expr::Part(slot, index) => list("extract", [name(slot, rule), lane(index, rule)]),
        Expr::Query(query, slot) => list(query.name(), [name(slot, rule)]),
        Expr::Call(function, ref args) => {
            list(Function::NAMES[function as usize], args.iter().map(|arg| expr(arg, rule)))
        }
        Expr::Same(a, b) => list("same", [name(a, rule), name(b, rule)]),
        Expr::Exists(_) => "(exists ...)".into(),
        Expr::Safety(guard) => {
            let head = match guard {
                Safety::Fast => "fast",
                Safety::Accurate => "accurate",
                Safety::Finite(_) => "finite",
                Safety::Direction(_) => "direction",
                Safety::Projection(_) => "projection",
            };
            list(head, guard.variable().map(|slot| name(slot, rule)))
        }
    }
}

pub fn name(slot: Slot, rule: &Rule) -> String {
    rule.variables[slot].0.clone()
}

fn lane(index: Index, rule: &Rule) -> String {
    match index {
        Index::Bound(slot) => name(slot, rule),
        Index::Fixed(lane) => lane.to_string(),
    }
}

fn number(number: Number) -> String {
    match number {
        Number::Bool(truth) => truth.to_string(),
        Number::Int(int) => int.to_string(),
        Number::Real(real) => format!("{real:?}"),
    }
}

fn list(head: &str, items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().fold(format!("({head}"), |text, item| text + " " + &item) + ")"
}
