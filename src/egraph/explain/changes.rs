//! Describes what one round of the e-graph changed, in the syntax of the rule language.

use super::drawing;
use super::labels::{self, Labels};
use crate::egraph::explain::Trace;
use crate::egraph::extract::Extraction;
use crate::egraph::import::Skeleton;
use crate::egraph::node::{Head, Node};
use crate::egraph::view::View;
use crate::egraph::{FunctionInfo, Settings};
use crate::ir::{Inst, Op, Shape, Value};
use crate::rules::RuleId;
use crate::support::hash::{HashMap, HashSet};
use crate::target::UNIT;
use egg::Id;
use std::collections::BTreeSet;
use symbolic_expressions::Sexp;

/// A term shows this many ops at most, and names the values below them.
const MAX_OPS: usize = 40;
/// An operand that is the same before and after is spelled out if it has no more ops than this.
const MAX_CONTEXT: usize = 3;

/// One expression that was rewritten.
#[derive(Clone, Debug)]
pub struct Change {
    /// The function, the value, and what the value is for.
    pub place: String,
    pub before: String,
    pub after: String,
    /// Empty if it was only constant-folded.
    pub rules: BTreeSet<RuleId>,
    /// In simple scalar instructions.
    pub saved: f64,
}

/// The rules that replaced each class by another form, rather than offer one.
pub type Replaced = HashMap<Id, Vec<RuleId>>;

pub struct Explainer<'a> {
    pub(super) info: &'a FunctionInfo<'a>,
    pub(super) settings: &'a Settings<'a>,
    pub(super) view: &'a View<'a>,
    pub(super) skeleton: &'a Skeleton,
    extraction: &'a Extraction,
    pub(super) labels: Labels<'a>,
    /// The first instruction of each class that has one.
    pub(super) firsts: HashMap<Id, Inst>,
    /// The members that are in the result as part of another instruction, such as the product of a multiply-add.
    pub(super) absorbed: HashMap<Id, &'a Node>,
    /// The instructions and the classes whose cost is already part of a change's saving.
    counted: (HashSet<Inst>, HashSet<Id>),
}

/// What is gathered while one side of a change is spelled out.
#[derive(Default)]
struct Side {
    ops: usize,
    cost: u64,
    classes: Vec<Id>,
    rules: BTreeSet<RuleId>,
}

fn absorbed_members<'a>(view: &View<'a>, extraction: &Extraction) -> HashMap<Id, &'a Node> {
    let mut absorbed = HashMap::default();
    for (id, choice) in view.ids.iter().filter_map(|&id| Some((id, extraction.choice(id)?))) {
        for (&(mut operand), path) in view[id].nodes[choice.member as usize].args().iter().zip(choice.paths) {
            for member in path.into_iter().map_while(|step| step.checked_sub(1)) {
                let node = &view[operand].nodes[usize::from(member)];
                absorbed.insert(operand, node);
                operand = node.args()[0];
            }
        }
    }
    absorbed
}

impl<'a> Explainer<'a> {
    pub fn new(
        info: &'a FunctionInfo,
        settings: &'a Settings,
        view: &'a View,
        skeleton: &'a Skeleton,
        extraction: &'a Extraction,
    ) -> Self {
        let labels = Labels::new(info.decls, info.function, info.cfg);
        let (firsts, counted) = Default::default();
        let absorbed = absorbed_members(view, extraction);
        let mut explainer = Explainer { info, settings, view, skeleton, extraction, labels, firsts, absorbed, counted };
        for (inst, id) in explainer.originals() {
            explainer.firsts.entry(id).or_insert(inst);
        }
        explainer
    }

    /// Adds to `trace`. `is_kept` says whether the extracted code replaced the function.
    pub fn record(&mut self, trace: &mut Trace, is_kept: bool) {
        let mut replaced = Replaced::default();
        for (id, rule) in trace.applied.drain(..).filter(|&(_, rule)| !self.settings.rules.compiled(rule).1.only_offers)
        {
            replaced.entry(self.view.find(id)).or_default().push(rule);
        }
        for (inst, id) in self.originals().into_iter().filter(|_| is_kept) {
            if self.member(id).is_some() && !self.is_chosen(inst, id) {
                if trace.drawn == Some(trace.changes.len()) {
                    trace.drawing = Some(drawing::draw(self.view, self.extraction, id, &|node| self.caption(node)));
                }
                trace.changes.push(self.change(inst, id, &replaced));
            }
        }
        self.record_findings(trace, &replaced, is_kept);
    }

    fn class(&self, inst: Inst) -> Option<Id> {
        self.skeleton.classes[inst].map(|id| self.view.find(id))
    }

    fn originals(&self) -> Vec<(Inst, Id)> {
        let insts = self.info.cfg.order().iter().flat_map(|&block| &self.info.function.blocks[block].insts);
        insts.filter_map(|&inst| Some((inst, self.class(inst)?))).collect()
    }

    /// The member that stands for a class in the result, if any does.
    pub(super) fn member(&self, id: Id) -> Option<&'a Node> {
        let chosen = self.extraction.choice(id).map(|choice| &self.view[id].nodes[choice.member as usize]);
        chosen.or_else(|| self.absorbed.get(&id).copied())
    }

    /// Whether the result still computes class `id` as `inst` does.
    fn is_chosen(&self, inst: Inst, id: Id) -> bool {
        let data = &self.info.function.insts[inst];
        let is_cast = data.op == Op::Bitcast && self.info.shape(data.args[0]) == Some(self.view[id].data.shape);
        let has = |node: &Node, arg: &Value| {
            arg.inst().and_then(|arg| self.class(arg)).is_none_or(|id| node.args().contains(&id))
        };
        let is_same = |node: &Node| {
            node.rule.is_none() && node.op() == Some(data.op) && data.args.iter().all(|arg| has(node, arg))
        };
        is_cast || self.member(id).is_some_and(is_same)
    }

    fn change(&mut self, inst: Inst, id: Id, replaced: &Replaced) -> Change {
        let (mut old, mut new) = (Side::default(), Side::default());
        let before = self.before(inst, &mut old, false);
        // If the value is now an earlier value, any change to that one is listed separately.
        let after = match self.firsts[&id] {
            first if first != inst && !self.view[id].data.is_atom => self.context(first.into()),
            _ => self.after(id, self.member(id).expect("it is live"), &mut new),
        };
        new.rules.extend(old.classes.iter().chain(&new.classes).filter_map(|id| replaced.get(id)).flatten());
        let saved = (old.cost as f64 - new.cost as f64) / f64::from(UNIT);
        Change {
            place: self.labels.place(inst),
            before: before.to_string(),
            after: after.to_string(),
            rules: new.rules,
            saved,
        }
    }

    /// Uniform work counts at the target's price for it. Loops are left out.
    fn weigh(&self, id: Option<Id>, price: u64) -> u64 {
        id.map_or(price, |id| self.settings.costs.weigh(price, self.view[id].data.variation, 0))
    }

    /// An instruction, with those of its operands that the result no longer computes.
    fn before(&mut self, inst: Inst, side: &mut Side, is_fused: bool) -> Sexp {
        let FunctionInfo { decls, function, .. } = *self.info;
        let data = &function.insts[inst];
        if self.counted.0.insert(inst) && !is_fused {
            side.cost += self.weigh(self.class(inst), self.settings.costs.instruction(decls, function, data).into());
        }
        side.ops += 1;
        side.classes.extend(self.class(inst));
        let mut product = self.settings.costs.fused_into(data.op, data.flags);
        let operands = data.args.iter().map(|&arg| {
            let is_gone = |&arg: &Inst| self.class(arg).is_some_and(|id| self.extraction.choice(id).is_none());
            match arg.inst().filter(|arg| side.ops < MAX_OPS && is_gone(arg)) {
                Some(arg) => {
                    let is_fused = product.take_if(|op| *op == function.insts[arg].op).is_some();
                    self.before(arg, side, is_fused)
                }
                None => self.context(arg),
            }
        });
        labels::term(data.op, data.imm, operands.collect())
    }

    /// A chosen member, with those of its operands that are new or that it absorbs.
    fn after(&mut self, id: Id, node: &'a Node, side: &mut Side) -> Sexp {
        let Some(op) = node.op() else { return self.atom(node) };
        let choice = self
            .extraction
            .choice(id)
            .filter(|choice| std::ptr::eq(&self.view[id].nodes[choice.member as usize], node));
        if choice.is_some() && self.counted.1.insert(id) {
            let price = crate::egraph::extract::price(self.view, self.settings.costs, op, node).unwrap_or(UNIT);
            side.cost += self.weigh(Some(id), price.into());
        }
        side.ops += 1;
        side.classes.push(id);
        side.rules.extend(node.rule);
        let paths = choice.map_or_else(Default::default, |choice| choice.paths);
        let operands = node.args().iter().zip(paths).map(|(&arg, [step, _])| {
            let absorbed = step.checked_sub(1).map(|member| &self.view[arg].nodes[usize::from(member)]);
            match (self.firsts.get(&arg), self.extraction.choice(arg).and(self.member(arg)), absorbed) {
                (Some(&first), Some(_), _) if !self.view[arg].data.is_atom => self.context(first.into()),
                (_, Some(node), _) | (_, _, Some(node)) if side.ops < MAX_OPS => self.after(arg, node, side),
                _ => Sexp::String("...".into()),
            }
        });
        labels::term(op, node.imm, operands.collect())
    }

    /// A value that a change only uses: spelled out if it is short, has no name and has not changed itself.
    fn context(&self, value: Value) -> Sexp {
        self.spell(value, &mut { MAX_CONTEXT }).unwrap_or_else(|| Sexp::String(self.labels.value(value)))
    }

    fn spell(&self, value: Value, ops: &mut usize) -> Option<Sexp> {
        let Some((inst, id)) = value.inst().and_then(|inst| Some((inst, self.class(inst)?))) else {
            return Some(Sexp::String(self.labels.value(value)));
        };
        if self.labels.source_name(value).is_some() || self.member(id).is_some() && !self.is_chosen(inst, id) {
            return Some(Sexp::String(self.labels.value(value)));
        }
        *ops = ops.checked_sub(1)?;
        let data = &self.info.function.insts[inst];
        Some(labels::term(data.op, data.imm, data.args.iter().map(|&arg| self.spell(arg, ops)).collect::<Option<_>>()?))
    }

    fn atom(&self, node: &Node) -> Sexp {
        Sexp::String(match node.head {
            Head::Constant => labels::constant(&self.view.egraph.analysis.constants[node.imm as usize]),
            _ => self.leaf(self.skeleton.leaves[node.imm as usize].0, node.shape),
        })
    }

    /// A placeholder has the value of a load of one of its parts.
    fn leaf(&self, value: Value, shape: Shape) -> String {
        let nesting = |shape: Shape| usize::from(!shape.is_scalar()) + usize::from(shape.is_matrix());
        match (self.info.function.defined_by(value, Op::Load), self.info.shape(value)) {
            (Some(load), Some(part)) if part != shape => self.labels.path(load.args[0], nesting(shape) - nesting(part)),
            _ => self.labels.value(value),
        }
    }

    fn caption(&self, node: &Node) -> String {
        let Some(op) = node.op() else { return self.atom(node).to_string() };
        let lane = if op.has_lane() { format!(" {}", node.imm) } else { String::new() };
        let rule = node.rule.map_or(String::new(), |rule| format!("\n{}", self.settings.rules.rule(rule).name));
        format!("{op}{lane}{rule}")
    }

    /// A node, with its operands named or spelled out.
    pub(super) fn node(&self, node: &Node) -> Sexp {
        self.node_within(node, 2)
    }

    fn node_within(&self, node: &Node, depth: usize) -> Sexp {
        let Some(op) = node.op() else { return self.atom(node) };
        let operand = |&arg: &Id| match self.view.find(arg) {
            id if self.view[id].data.is_atom || self.firsts.contains_key(&id) => self.operand(id),
            _ if depth == 0 => Sexp::String("...".into()),
            id => self.node_within(&self.view[id].nodes[0], depth - 1),
        };
        labels::term(op, node.imm, node.args().iter().map(operand).collect())
    }

    /// A class, by its name if it has one or is long.
    pub(super) fn operand(&self, id: Id) -> Sexp {
        let id = self.view.find(id);
        match self.firsts.get(&id) {
            Some(&first) if !self.view[id].data.is_atom => self.context(first.into()),
            _ => self.node(&self.view[id].nodes[0]),
        }
    }

    /// A class, with its op shown even if it has a name.
    pub(super) fn opened(&self, id: Id) -> Sexp {
        let nodes = self.view[self.view.find(id)].nodes;
        self.node(nodes.iter().find(|node| node.rule.is_none()).unwrap_or(&nodes[0]))
    }

    /// A class as the function computes it, or else as a rule made it.
    pub(super) fn site(&self, id: Id) -> String {
        let Some(&inst) = self.firsts.get(&id) else { return format!("{}, which a rule made", self.opened(id)) };
        let data = &self.info.function.insts[inst];
        let term = labels::term(data.op, data.imm, data.args.iter().map(|&arg| self.context(arg)).collect());
        self.labels.definition(inst, &term)
    }
}
