//! Builds terms in a normal form, so that most of two related shaders comes out as the same term.
//!
//! A proof trusts these identities, so there are few. The solver is asked about all others.

use super::{Graph, Head, Node};
use crate::ir::{Op, Scalar};
use crate::semantics::eval::one_lane;

impl Graph {
    /// A term with any head.
    pub fn build(&mut self, head: Head, scalar: Scalar, args: &[Node]) -> Node {
        match head {
            Head::Op(op) => self.apply(op, scalar, args),
            Head::IsUndefined => self.is_undefined(args[0]),
            _ => self.intern(head, scalar, args),
        }
    }

    pub fn is_undefined(&mut self, node: Node) -> Node {
        match self.head(node) {
            Head::Undefined => Node::TRUE,
            _ if self.may_be_undefined(node) => self.intern(Head::IsUndefined, Scalar::BOOL, &[node]),
            _ => Node::FALSE,
        }
    }

    pub fn not(&mut self, a: Node) -> Node {
        self.same(Op::Not, &[a])
    }

    pub fn and(&mut self, a: Node, b: Node) -> Node {
        let excludes = |a, b| self.under(Op::Not, a) == Some(&[b]);
        match (a.min(b), a.max(b)) {
            (Node::FALSE, _) => Node::FALSE,
            (Node::TRUE, other) => other,
            (a, b) if a == b => a,
            (a, b) if excludes(b, a) => Node::FALSE,
            (a, b) => self.intern(Head::Op(Op::And), Scalar::BOOL, &[a, b]),
        }
    }

    pub fn or(&mut self, a: Node, b: Node) -> Node {
        let (a, b) = (self.not(a), self.not(b));
        let neither = self.and(a, b);
        self.not(neither)
    }

    pub fn all(&mut self, conditions: impl IntoIterator<Item = Node>) -> Node {
        conditions.into_iter().fold(Node::TRUE, |all, condition| self.and(all, condition))
    }

    pub fn test(&mut self, op: Op, a: Node, b: Node) -> Node {
        self.apply(op, Scalar::BOOL, &[a, b])
    }

    /// An op whose result has the type of its first operand.
    pub fn same(&mut self, op: Op, args: &[Node]) -> Node {
        self.apply(op, self.scalar(args[0]), args)
    }

    /// `op` on `a` and a constant of its type.
    pub fn with_constant(&mut self, op: Op, a: Node, bits: u64) -> Node {
        let constant = self.constant(self.scalar(a), bits);
        let is_test = matches!(op.signature(), crate::ir::Signature::Compare(_));
        if is_test { self.test(op, a, constant) } else { self.same(op, &[a, constant]) }
    }

    pub fn select(&mut self, condition: Node, yes: Node, no: Node) -> Node {
        let arm = |arm: Node, position: usize| {
            self.under(Op::Select, arm).filter(|inner| inner[0] == condition).map_or(arm, |inner| inner[position])
        };
        match (condition, arm(yes, 1), arm(no, 2)) {
            (Node::TRUE, ..) => yes,
            (Node::FALSE, ..) => no,
            (_, yes, no) if yes == no => yes,
            (_, Node::TRUE, no) => self.or(condition, no),
            (_, yes, Node::FALSE) => self.and(condition, yes),
            (_, yes, no) if yes == Node::FALSE || no == Node::TRUE || self.under(Op::Not, condition).is_some() => {
                let opposite = self.not(condition);
                self.select(opposite, no, yes)
            }
            (_, yes, no) => self.intern(Head::Op(Op::Select), self.scalar(yes), &[condition, yes, no]),
        }
    }

    /// The same bits as another type of their size.
    pub fn cast(&mut self, node: Node, scalar: Scalar) -> Node {
        match (self.head(node), self.args(node)) {
            _ if self.scalar(node) == scalar => node,
            (Head::Constant(bits), _) => self.constant(scalar, bits),
            (Head::Undefined, _) => self.undefined(scalar),
            (Head::Op(Op::Bitcast), &[original]) if scalar.is_float() || !self.normalizes_floats => original,
            _ => self.intern(Head::Op(Op::Bitcast), scalar, &[node]),
        }
    }

    /// An integer cut to this width, or extended with zeros.
    pub fn resize(&mut self, node: Node, bits: u8) -> Node {
        match self.scalar(node).bits.cmp(&bits) {
            std::cmp::Ordering::Equal => node,
            order => self.apply(if order.is_lt() { Op::ZExt } else { Op::Trunc }, Scalar::int(bits), &[node]),
        }
    }

    pub fn apply(&mut self, op: Op, scalar: Scalar, args: &[Node]) -> Node {
        let is_logic = scalar == Scalar::BOOL;
        let negated = |graph: &mut Graph, op, a, b| {
            let opposite = graph.test(op, a, b);
            graph.not(opposite)
        };
        match (op, args) {
            (Op::Select, &[condition, yes, no]) => return self.select(condition, yes, no),
            (Op::Bitcast, &[a]) => return self.cast(a, scalar),
            (Op::And, &[a, b]) if is_logic => return self.and(a, b),
            (Op::Or, &[a, b]) if is_logic => return self.or(a, b),
            (Op::Xor, &[a, b]) if is_logic => return negated(self, Op::IEq, a, b),
            (Op::INe, &[a, b]) => return negated(self, Op::IEq, a, b),
            (Op::ULe, &[a, b]) => return negated(self, Op::ULt, b, a),
            (Op::SLe, &[a, b]) => return negated(self, Op::SLt, b, a),
            (Op::FUNe, &[a, b]) => return negated(self, Op::FEq, a, b),
            (Op::FUEq, &[a, b]) => return negated(self, Op::FNe, a, b),
            (Op::FULt, &[a, b]) => return negated(self, Op::FLe, b, a),
            (Op::FULe, &[a, b]) => return negated(self, Op::FLt, b, a),
            (Op::Not | Op::FNeg, &[a]) if self.under(op, a).is_some() => return self.args(a)[0],
            _ => {}
        }
        if !matches!(op, Op::And | Op::Or) && args.iter().any(|&arg| self.head(arg) == Head::Undefined) {
            return self.undefined(scalar);
        }
        if args.iter().all(|&arg| self.bits(arg).is_some()) {
            let lanes = std::array::from_fn(|index| args.get(index).and_then(|&arg| self.bits(arg)).unwrap_or(0));
            return match one_lane(op, self.scalar(args[0]), scalar, lanes) {
                Ok(bits) => self.constant(scalar, bits),
                Err(_) => self.undefined(scalar),
            };
        }
        let mut args: smallvec::SmallVec<[Node; 4]> = args.into();
        if op.is_commutative() {
            args[..2].sort_unstable_by_key(|&arg| (self.bits(arg).is_some(), arg));
        }
        let simpler = match (op, args.get(1).and_then(|&arg| self.bits(arg))) {
            (Op::IAdd | Op::ISub | Op::Or | Op::Xor | Op::Shl | Op::UShr | Op::SShr, Some(0)) => Some(args[0]),
            (Op::IMul | Op::UDiv, Some(1)) => Some(args[0]),
            (Op::ISub, Some(bits)) => Some(self.with_constant(Op::IAdd, args[0], bits.wrapping_neg())),
            (Op::Shl, Some(by)) if by < scalar.bits.into() => Some(self.with_constant(Op::IMul, args[0], 1 << by)),
            _ if self.normalizes_floats && scalar.is_float() => self.normal_float(op, scalar, &args),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(Head::Op(op), scalar, &args))
    }

    /// The value without its sign, if it has one to give.
    fn without_sign(&mut self, node: Node) -> Option<Node> {
        let has_sign = self.bits(node).is_some_and(|bits| bits & self.scalar(node).sign_bit() != 0);
        (has_sign || self.under(Op::FNeg, node).is_some()).then(|| self.same(Op::FNeg, &[node]))
    }

    /// A constant operand of a sum or a product is the second.
    fn normal_float(&mut self, op: Op, scalar: Scalar, args: &[Node]) -> Option<Node> {
        let &[a, b] = args else { return None };
        let constant = self.bits(b).map(|bits| scalar.decode(bits));
        match op {
            Op::FSub => {
                let negated = self.same(Op::FNeg, &[b]);
                return Some(self.same(Op::FAdd, &[a, negated]));
            }
            Op::FAdd if a == b => return Some(self.with_constant(Op::FMul, a, scalar.encode(2.0))),
            Op::FAdd => return (self.bits(b) == Some(scalar.sign_bit())).then_some(a),
            Op::FMul | Op::FDiv => {}
            _ => return None,
        }
        if let Some(positive) = self.without_sign(a).map(|a| [a, b]).or_else(|| Some([a, self.without_sign(b)?])) {
            let result = self.same(op, &positive);
            return Some(self.same(Op::FNeg, &[result]));
        }
        let constant = constant?;
        let has_exact_inverse =
            libm::frexp(constant).0 == 0.5 && scalar.decode(scalar.encode(1.0 / constant)) * constant == 1.0;
        match op {
            _ if constant == 1.0 => Some(a),
            Op::FDiv if has_exact_inverse => Some(self.with_constant(Op::FMul, a, scalar.encode(1.0 / constant))),
            _ => None,
        }
    }
}
