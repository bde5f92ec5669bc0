//! Writes a cone in SMT-LIB, with the encoding of ops that rules are proved with.

use super::cone::Cone;
use crate::ir::{Op, Scalar, Shape, Signature};
use crate::semantics::smt::ops::{Encoder, Outcome, Theory, Value};
use crate::semantics::smt::term::{Sort, Term, Terms};
use crate::semantics::smt::{float, ieee, integer};
use crate::semantics::symbolic::{Graph, Head, Node};
use crate::support::hash::HashMap;

/// How much the solver is told about arithmetic. A proof with less holds with more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// Rounded float ops, and products and quotients of two variables, are uninterpreted.
    Opaque,
    /// As [`Theory::Abstract`] has it.
    Abstract,
    /// Only the functions that each library rounds its own way are uninterpreted.
    Exact,
}

pub struct Lowered<'t> {
    pub terms: &'t Terms,
    graph: &'t Graph,
    precision: Precision,
    lanes: HashMap<Node, Outcome<'t>>,
    /// Names are given in order of use, so that questions of one form have one text.
    functions: HashMap<(Head, Scalar, Vec<Scalar>), usize>,
}

/// Whether the op takes more of a circuit than comparing and choosing does.
pub fn is_costly(graph: &Graph, node: Node) -> bool {
    use Op::*;
    let (Head::Op(op), args) = (graph.head(node), graph.args(node)) else { return false };
    match op.signature() {
        Signature::Convert(..) => !matches!(op, BToF | BToI | BMask),
        _ if integer::multiplies(op) => args.iter().all(|&arg| graph.bits(arg).is_none()),
        _ if matches!(op, Select | Bitcast | FNeg | FAbs | FSign | Step | FSat | FSelLt | FSelLe | FSelEq) => false,
        _ => {
            graph.scalar(node).is_float()
                && !matches!(op, FMin | FMax | NMin | NMax | FClamp | NClamp | FMin3 | FMax3 | FMed3)
        }
    }
}

fn is_transcendental(op: Op) -> bool {
    use Op::*;
    matches!(op, Rsqrt | Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan | Atan2)
        || matches!(op, Sinh | Cosh | Tanh | Asinh | Acosh | Atanh)
}

fn sort(scalar: Scalar) -> Sort {
    Theory::Exact.sort(scalar)
}

impl<'t> Lowered<'t> {
    pub fn new(terms: &'t Terms, graph: &'t Graph, cone: &Cone, precision: Precision) -> Self {
        let mut lowered = Lowered { terms, graph, precision, lanes: HashMap::default(), functions: HashMap::default() };
        for (at, &(node, is_unknown)) in cone.0.iter().enumerate() {
            let unknown = || Outcome::of(terms.symbol(format!("v{at}"), sort(graph.scalar(node))));
            let lane = match graph.head(node) {
                _ if is_unknown && graph.may_be_undefined(node) => {
                    unknown().undefined_if(terms.symbol(format!("u{at}"), Sort::Bool))
                }
                _ if is_unknown => unknown(),
                Head::Undefined => unknown().undefined_if(terms.truth(true)),
                Head::Constant(bits) if graph.scalar(node) == Scalar::BOOL => Outcome::of(terms.truth(bits != 0)),
                Head::Constant(bits) => Outcome::of(terms.bits(bits.into(), graph.scalar(node).bits.into())),
                Head::IsUndefined => Outcome::of(lowered.lane(graph.args(node)[0]).undefined),
                Head::Op(op) => lowered.op(node, op),
                Head::Texel { .. } => {
                    Outcome::of(lowered.function(node, lowered.values(node))).undefined_if(lowered.inherited(node))
                }
                _ => {
                    // The result is defined, but nothing is known of an operand that is not.
                    let operand = |(position, &arg): (usize, &Node)| {
                        let Outcome { value, undefined, .. } = lowered.lane(arg);
                        undefined.choose(terms.symbol(format!("v{at}_{position}"), value.sort), value)
                    };
                    let operands = graph.args(node).iter().enumerate().map(operand).collect();
                    Outcome::of(lowered.function(node, operands))
                }
            };
            lowered.lanes.insert(node, lane);
        }
        lowered
    }

    pub fn lane(&self, node: Node) -> Outcome<'t> {
        self.lanes[&node]
    }

    /// Whether a condition is defined and true.
    pub fn holds(&self, node: Node) -> Term<'t> {
        self.lane(node).value & !self.lane(node).undefined
    }

    /// Whether `second` cannot stand for `first`.
    pub fn differs(&self, first: Node, second: Node) -> Term<'t> {
        let (a, b) = (self.lane(first), self.lane(second));
        let mut is_same = a.value.equals(b.value);
        if self.graph.scalar(first).is_float() {
            is_same = is_same | ieee::is_nan(a.value) & ieee::is_nan(b.value);
        }
        !a.undefined & (b.undefined | !is_same)
    }

    fn values(&self, node: Node) -> Vec<Term<'t>> {
        self.graph.args(node).iter().map(|&arg| self.lane(arg).value).collect()
    }

    fn inherited(&self, node: Node) -> Term<'t> {
        self.terms.any(self.graph.args(node).iter().map(|&arg| self.lane(arg).undefined))
    }

    fn function(&mut self, node: Node, operands: Vec<Term<'t>>) -> Term<'t> {
        let (graph, next) = (self.graph, self.functions.len());
        let types = graph.args(node).iter().map(|&arg| graph.scalar(arg)).collect();
        let number = *self.functions.entry((graph.head(node), graph.scalar(node), types)).or_insert(next);
        self.terms.function(format!("f{number}"), &operands, sort(graph.scalar(node)))
    }

    fn op(&mut self, node: Node, op: Op) -> Outcome<'t> {
        let (graph, args, values) = (self.graph, self.graph.args(node), self.values(node));
        let (from, theory) = (
            graph.scalar(args[0]),
            if self.precision == Precision::Abstract { Theory::Abstract } else { Theory::Exact },
        );
        let encoder = Encoder { terms: self.terms, theory, contrary: false };
        let is_opaque = is_transcendental(op) || self.precision == Precision::Opaque && is_costly(graph, node);
        let (value, undefined) = match op {
            Op::Bitcast => (if from.is_float() { ieee::quiet(values[0]) } else { values[0] }, self.inherited(node)),
            _ if is_opaque && from.is_float() && graph.scalar(node) == from => {
                let [a, b, c] = [0, 1, 2].map(|at| encoder.float(values[at.min(values.len() - 1)]));
                (values[0], self.inherited(node) | float::is_outside_domain(op, a, b, c))
            }
            _ => {
                let value = |&arg| Value {
                    shape: Shape::vector(graph.scalar(arg), 1),
                    lanes: vec![self.lane(arg)],
                    traps: self.terms.truth(false),
                };
                let operands: Vec<Value> = args.iter().map(value).collect();
                let shape = Shape::vector(graph.scalar(node), 1);
                let result =
                    encoder.encode(op, &|_| self.terms.truth(false), shape, &operands.iter().collect::<Vec<_>>());
                (result.lanes[0].value, result.lanes[0].undefined | result.traps)
            }
        };
        if !is_opaque {
            return Outcome::of(value).undefined_if(undefined & !self.is_decided(op, args));
        }
        let result = self.function(node, values.clone());
        if op.is_commutative() && values[0] != values[1] {
            let swapped = [values[1], values[0]].into_iter().chain(values[2..].iter().copied()).collect();
            self.terms.assume(result.equals(self.function(node, swapped)));
        }
        Outcome::of(result).undefined_if(undefined)
    }

    /// Whether a defined operand of an `and` or an `or` decides it.
    fn is_decided(&self, op: Op, args: &[Node]) -> Term<'t> {
        let decides = |&arg: &Node| {
            let Outcome { value, undefined, .. } = self.lane(arg);
            let value = if op == Op::And { value } else { !value };
            !undefined & if value.sort == Sort::Bool { !value } else { value.is_zero() }
        };
        self.terms.any(args.iter().filter(|_| matches!(op, Op::And | Op::Or)).map(decides))
    }
}
