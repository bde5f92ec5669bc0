//! Saves what it can of the debug values in the arms of a branch, for the passes that drop those arms.

use crate::ir::{Block, Cfg, DebugValue, Function, Value};

/// How many records, and how many blocks, are searched on each way into a join.
const MAX_SEARCH: usize = 64;
/// Joins with more ways into them are not searched.
const MAX_WAYS: usize = 8;

/// Passes on the records of an empty block, whose predecessors now lead straight to its successor `next`.
pub fn bypass(function: &mut Function, cfg: &Cfg, block: Block, next: Block) {
    if cfg.predecessors(next) == [block] {
        let records = std::mem::take(&mut function.blocks[block].debug_values);
        function.prepend_debug_values(next, records);
    } else {
        function.forget_debug_values(&[block], next);
    }
}

/// Gives a variable a parameter of `join` as its value, if on every way there it has the value that is passed.
/// Slang describes each assignment and no join, so the variable would be lost with the arms.
pub fn follow_params(function: &mut Function, cfg: &Cfg, join: Block) {
    let (data, ways) = (&function.blocks[join], cfg.predecessors(join));
    if data.params.is_empty() || ways.len() > MAX_WAYS {
        return;
    }
    let mut found: Vec<DebugValue> = Vec::new();
    for record in ways.iter().flat_map(|&from| function.blocks[from].debug_values.iter().rev().take(MAX_SEARCH)) {
        let holds = |index: usize, from: Block| {
            let edge = function.blocks[from].terminator.edges().iter().find(|edge| edge.block == join);
            edge.is_some_and(|edge| value_after(function, cfg, from, record) == Some(edge.args[index]))
        };
        let param = (0..data.params.len().min(MAX_SEARCH)).find(|&index| ways.iter().all(|&from| holds(index, from)));
        let Some(value) = param.map(|index| Value::from(data.params[index])) else { continue };
        let is_said = |other: &DebugValue| other.value == Some(value) && overlaps(other, record);
        if !found.iter().chain(data.debug_values.iter().take(MAX_SEARCH)).any(is_said) {
            found.push(record.part(&[], Some(value)));
        }
    }
    function.prepend_debug_values(join, found);
}

/// The value at the end of `block` of the variable or part that `like` is about, if no join comes between.
fn value_after(function: &Function, cfg: &Cfg, block: Block, like: &DebugValue) -> Option<Value> {
    let only_predecessor = |&block: &Block| if let &[from] = cfg.predecessors(block) { Some(from) } else { None };
    let blocks = std::iter::successors(Some(block), only_predecessor).take(MAX_SEARCH);
    let mut records = blocks.flat_map(|block| function.blocks[block].debug_values.iter().rev()).take(MAX_SEARCH);
    records.find(|record| overlaps(record, like)).filter(|record| record.path == like.path && !record.in_memory)?.value
}

fn overlaps(a: &DebugValue, b: &DebugValue) -> bool {
    a.variable == b.variable && a.path.iter().zip(&b.path).all(|(a, b)| a == b)
}
