//! Which nodes can give an undefined result.

use super::analysis::EGraph;
use super::node::Node;
use crate::ir::{Op, Signature};

/// Whether `node` has no defined result, or has a pole, for some values of its operands.
pub fn may_be_undefined(egraph: &EGraph, node: &Node) -> bool {
    use Op::*;
    let Some(op) = node.op() else { return false };
    let (args, bits) = (node.args(), u64::from(node.shape.scalar.bits));
    let facts = |at: usize| &egraph[args[at]].data.facts;
    let divisor = || egraph[args[1]].data.constant.map(|number| &egraph.analysis.constants[number as usize]);
    match op {
        Shl | UShr | SShr => facts(1).unsigned.1 >= bits,
        FClamp | NClamp => facts(1).float.hi > facts(2).float.lo,
        UClamp => facts(1).unsigned.1 > facts(2).unsigned.0,
        SClamp => facts(1).signed.1 > facts(2).signed.0,
        FDiv | FMod | FRem => facts(1).float.lo <= 0.0 && facts(1).float.hi >= 0.0,
        SmoothStep | Sqrt | Rsqrt | Log | Log2 | Pow | Asin | Acos | Atan2 | Acosh | Atanh => true,
        Normalize | Rcp | Rsq | Lg2 | Ldexp | Declared => true,
        _ if op.is_division() => divisor().is_none_or(|divisor| !divisor.is_safe_divisor(op)),
        _ if matches!(op.signature(), Signature::BitField(_)) => {
            facts(args.len() - 2).unsigned.1.saturating_add(facts(args.len() - 1).unsigned.1) > bits
        }
        _ => node.pin() != 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::egraph::node::{Head, Mode};
    use crate::ir::{Datum, Scalar, Shape};
    use crate::semantics::eval::eval;

    fn edge_values(shape: Shape) -> [Datum; 5] {
        [0, 1, -1, 2, 1000].map(|number: i32| {
            let bits = if shape.scalar.is_float() { shape.scalar.encode(number.into()) } else { number as u64 };
            Datum::splat(shape, bits & shape.scalar.mask())
        })
    }

    /// Every list of `count` of these items.
    fn lists<T: Clone>(items: &[T], count: usize) -> Vec<Vec<T>> {
        let extend = |list: &Vec<T>| {
            items.iter().map(|item| [&list[..], std::slice::from_ref(item)].concat()).collect::<Vec<_>>()
        };
        (0..count).fold(vec![Vec::new()], |lists, _| lists.iter().flat_map(extend).collect())
    }

    #[test]
    fn no_op_that_evaluates_to_an_undefined_value_is_left_out() {
        let shapes = [Scalar::int(32).into(), Scalar::F32.into(), Shape::vector(Scalar::F32, 2)];
        let mut found = 0;
        for (&op, arity) in Op::ALL.iter().filter_map(|op| Some((op, op.signature().arity()?))) {
            for operands in lists(&shapes, arity) {
                let Some(shape) = op.signature().result(&operands) else { continue };
                let values: Vec<_> = operands.iter().copied().map(edge_values).collect();
                let is_undefined = |picks: &Vec<usize>| {
                    let args: Vec<&Datum> = picks.iter().zip(&values).map(|(&pick, values)| &values[pick]).collect();
                    eval(op, 0, shape, &args).is_ok_and(|result| result.undefined != 0)
                };
                if lists(&[0, 1, 2, 3, 4], arity).iter().any(is_undefined) {
                    let mut egraph = EGraph::default();
                    let leaf = |(index, &shape)| egraph.add(Node::atom(Head::Leaf, shape, index));
                    let args: Vec<_> = (0..).zip(&operands).map(leaf).collect();
                    let node = Node::new(Head::Op(op), shape, (Mode::default(), Mode::default()), 0, &args);
                    assert!(may_be_undefined(&egraph, &node), "`{op}` can be undefined");
                    found += 1;
                }
            }
        }
        assert!(found > 20, "only {found} typings were undefined on the edge values");
    }
}
