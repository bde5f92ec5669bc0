//! Other ways to write a value, so that a rule matches however a front end happened to write it.
//!
//! A *synonym* is a node that patterns match as if it were a member of a class. It is not in the e-graph, so it is never
//! extracted, and the code changes only if a rule fires.
//!
//! | The function has | A pattern also sees |
//! |---|---|
//! | `(select p x false)`, from `p && x` | `(and p x)`, and likewise `or` |
//! | A load of one lane of a vector | `(extract v i)` |
//! | A vector made of `x` and the other lanes of `v` | `(insert v x i)` |
//! | A constant vector or matrix, or a `splat` | `(construct a b c)` |

mod definedness;
mod lanes;
mod logic;

pub use lanes::LoadedPart;

use super::analysis::{self, EGraph};
use super::import::Skeleton;
use super::node::{Head, Mode, Node};
use super::{FunctionInfo, Settings};
use crate::ir::{Datum, Op, Shape};
use crate::rules::Wants;
use egg::Id;
use smallvec::SmallVec;

/// Adds the synonyms of a function's values, once they are all in the graph.
pub fn add(egraph: &mut EGraph, skeleton: &mut Skeleton, info: &FunctionInfo, settings: &Settings) {
    logic::add(egraph, skeleton, info);
    if settings.rules.wants.includes(Wants::LOADED_PARTS) {
        lanes::add(egraph, skeleton, info);
    }
    if settings.rules.wants.includes(Wants::INSERTS) {
        add_inserts(egraph);
    }
}

fn add_inserts(egraph: &mut EGraph) {
    let is_vector = |(_, node): &(usize, Node)| node.op() == Some(Op::Construct) && node.shape.is_vector();
    let vectors: Vec<(usize, Node)> = egraph.nodes().iter().copied().enumerate().filter(is_vector).collect();
    for (id, vector) in vectors {
        let source = |(lane, &part): (u32, &Id)| {
            let extract = egraph[part].iter().find(|node| node.op() == Some(Op::Extract) && node.imm == lane)?;
            Some(extract.args()[0]).filter(|&whole| egraph[whole].data.shape == vector.shape)
        };
        let sources: SmallVec<[Option<Id>; 4]> = (0..).zip(vector.args()).map(source).collect();
        for (lane, &part) in vector.args().iter().enumerate() {
            let whole = sources[(lane + 1) % sources.len()];
            if let Some(whole) = whole.filter(|_| (0..sources.len()).all(|at| (sources[at] == whole) == (at != lane))) {
                add_move(egraph, id.into(), (Op::Insert, vector.shape, lane as u32), &[whole, part]);
            }
        }
    }
}

/// Gives the class of a constant vector or matrix its synonym.
pub fn split_constant(egraph: &mut EGraph, id: Id, number: u32) {
    let Datum { shape, lanes, .. } = egraph.analysis.constants[number as usize].clone();
    let part = shape.parts().0;
    let constant = |lanes: &[u64]| analysis::add_constant(egraph, Datum::new(part, lanes.iter().copied()));
    let parts: SmallVec<[Id; 4]> = lanes.chunks(part.lanes()).map(constant).collect();
    add_move(egraph, id, (Op::Construct, shape, 0), &parts);
}

fn add_move(egraph: &mut EGraph, id: Id, (op, shape, lane): (Op, Shape, u32), args: &[Id]) {
    let mut node = Node::new(Head::Op(op), shape, (Mode::default(), Mode::default()), lane, args);
    node.round = egraph.analysis.round;
    egraph.analysis.synonyms.push((id, node));
}
