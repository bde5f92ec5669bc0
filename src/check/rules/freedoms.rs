//! Checks that a rule names the freedom that it uses.
//!
//! The tester and the prover treat `recip`, `contract`, `reassoc` and `approx` alike, so this compares the forms of the
//! two sides instead. It reports only the clear cases.

use super::instance::{Accuracy, Instance, NodeKind};
use crate::ir::{Freedoms, Op};
use crate::rules::expr::{Expr, Number};
use crate::rules::syntax::{Claim, Slot, Sort};

/// A warning, if the rule uses a freedom that it does not name.
pub fn misnamed(instance: &Instance) -> Option<String> {
    let is_unknown = |op: Op| op.is_machine() && !matches!(op, Op::Mad | Op::MadZ);
    if instance.accuracy() != Accuracy::Real || instance.rule.claim == Claim::Lowers || instance.ops().any(is_unknown) {
        return None;
    }
    let (needs, (used, what)) = (instance.rule.needs, used(instance)?);
    let list = |freedoms: Freedoms| freedoms.names().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" and ");
    (!needs.contains(used)).then(|| {
        let named = list(needs & Freedoms::REARRANGE);
        format!("it {what}, which needs {}, but it names {named}; correct its `:needs`", list(used))
    })
}

/// The freedoms that the rule clearly uses, and what it does with them.
fn used(instance: &Instance) -> Option<(Freedoms, &'static str)> {
    let sides = |opened| [instance.left, instance.right].map(|side| Forms::new(instance, side, opened));
    let [left, right] = sides(Freedoms::empty());
    if left.functions() != right.functions() {
        return Some((Freedoms::APPROX, "uses an identity of real functions"));
    }
    let candidates = [
        (Freedoms::empty(), "is exact"),
        (Freedoms::CONTRACT, "fuses a product and a sum, or splits them"),
        (Freedoms::RECIP, "exchanges a division and a reciprocal"),
        (Freedoms::CONTRACT | Freedoms::RECIP, "fuses a reciprocal into a sum"),
    ];
    let are_alike = |&(opened, _): &(Freedoms, _)| {
        let [left, right] = sides(opened);
        left.root == right.root
    };
    let is_arithmetic = |op: Op| op.is_move() || matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNeg);
    let regroups = instance.ops().all(is_arithmetic).then_some((Freedoms::REASSOC, "regroups sums or products"));
    candidates.into_iter().find(are_alike).or(regroups)
}

/// An expression, without its signs, the order of its commutative operands and the values of its constants.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    One,
    Constant,
    Variable(Slot),
    /// The op's number, and its operands.
    Op(usize, Vec<Form>),
}

/// One side of a rule.
struct Forms {
    root: Form,
    /// Each use of a function such as `sqrt` or `sin`.
    calls: Vec<Form>,
}

impl Forms {
    /// With `contract` in `opened`, a fused op is a product and a sum. With `recip`, a quotient is a product.
    fn new(instance: &Instance, root: usize, opened: Freedoms) -> Forms {
        let mut calls = Vec::new();
        Forms { root: form(instance, root, opened, &mut calls), calls }
    }

    /// The op of each distinct call.
    fn functions(mut self) -> Vec<usize> {
        self.calls.sort();
        self.calls.dedup();
        self.calls.iter().filter_map(|call| if let Form::Op(op, _) = call { Some(*op) } else { None }).collect()
    }
}

fn form(instance: &Instance, node: usize, opened: Freedoms, calls: &mut Vec<Form>) -> Form {
    use Op::*;
    let (op, args) = match instance.nodes[node].kind {
        NodeKind::Literal(_, Number::Real(1.0)) | NodeKind::Computed(Expr::Literal(Number::Real(1.0))) => {
            return Form::One;
        }
        NodeKind::Variable(slot) if instance.sort(slot) == Sort::Value => return Form::Variable(slot),
        NodeKind::Op(op, _, ref args) => (op, args),
        _ => return Form::Constant,
    };
    let args: Vec<Form> = args.iter().map(|&arg| form(instance, arg, opened, calls)).collect();
    let result = match (op, &args[..]) {
        (FNeg, [a]) => a.clone(),
        (FSub, _) => apply(FAdd, args),
        (FFma | Mad | MadZ, [a, b, c]) if opened.contains(Freedoms::CONTRACT) => {
            apply(FAdd, vec![apply(FMul, vec![a.clone(), b.clone()]), c.clone()])
        }
        (FDiv, [a, b]) if opened.contains(Freedoms::RECIP) => apply(FMul, vec![a.clone(), apply(Rcp, vec![b.clone()])]),
        _ => apply(op, args),
    };
    let is_function = matches!(op, Sqrt | Rsqrt | Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Tan | Asin | Acos | Atan)
        || matches!(op, Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh);
    calls.extend(is_function.then(|| result.clone()));
    result
}

fn apply(op: Op, mut args: Vec<Form>) -> Form {
    if matches!(op, Op::FAdd | Op::FMul) {
        args.sort();
    }
    match &args[..] {
        [Form::One, other] if op == Op::FMul => other.clone(),
        _ if args.iter().all(|arg| *arg <= Form::Constant) => Form::Constant,
        _ => Form::Op(op as usize, args),
    }
}
