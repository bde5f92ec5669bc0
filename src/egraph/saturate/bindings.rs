//! A match in the e-graph, and the evaluation of its rule's guard and computed constants.

use crate::analysis::facts::Facts;
use crate::egraph::analysis::{self, ClassData, EGraph};
use crate::egraph::node::{Head, Mode, Node, shape_code};
use crate::egraph::synonyms::LoadedPart;
use crate::ir::{Datum, Effect, Freedoms, Op, Shape};
use crate::rules::eval::Bindings;
use crate::rules::expr::{Expr, Safety};
use crate::rules::plan::{Plan, Step, plan};
use crate::rules::safety::Candidate;
use crate::rules::syntax::{Index, MAX_SLOTS, Slot, Sort, Term};
use crate::rules::{Rule, RuleId};
use crate::support::hash::HashMap;
use egg::Id;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// The combined modes of the matched nodes, from which new nodes get theirs.
#[derive(Clone, Copy, Debug, Default)]
pub struct MatchedModes {
    /// The mode of the float ops, if there are any.
    pub mode: Option<Mode>,
    /// Whether the root is relaxed.
    pub relaxed: bool,
    /// The nodes differ in decorations or precision. The right side gets the strictest, so it is only a refinement.
    pub mixed: bool,
    /// The latest pin among the nodes.
    pub pin: u32,
}

impl MatchedModes {
    pub fn at(root: &Node) -> MatchedModes {
        MatchedModes { relaxed: root.mode.relaxed, ..MatchedModes::default() }.with(root)
    }

    pub fn with(mut self, node: &Node) -> MatchedModes {
        let (mode, is_move) = (node.mode, node.op().is_some_and(Op::is_move));
        // An identity of integers need not hold at the 16 bits that a relaxed op may run at.
        self.mixed |= if mode.relaxed { !self.relaxed || !is_move && !mode.float } else { self.relaxed && !is_move };
        self.pin = self.pin.max(node.pin());
        match self.mode {
            _ if !mode.float => {}
            None => self.mode = Some(mode),
            // An operand with stricter users can be copied for this one. But a sum that is denied `reassoc`
            // must not be regrouped for any user.
            Some(mut first) if first.is_written_like(mode) => {
                first.granted -= Freedoms::REASSOC - mode.granted;
                self.mode = Some(first);
            }
            Some(first) => (self.mode, self.mixed) = (Some(first.shared(mode)), true),
        }
        self
    }

    pub fn granted(self) -> Freedoms {
        self.mode.map_or(Freedoms::empty(), |mode| mode.granted)
    }
}

#[derive(Clone, Debug)]
pub struct Match {
    pub rule: RuleId,
    pub root: Id,
    /// A class for each value, and an index for each `$i`.
    pub slots: [u32; MAX_SLOTS],
    pub modes: MatchedModes,
    /// Some matched node is undefined for some inputs. Not computed for rules that only add an alternative.
    pub may_be_undefined: bool,
    /// Bit `n` is set if the guard of an exact rule used the bounds of the float in slot `n`.
    pub bounds_used: u16,
    /// The loads that matched as parts of a whole which the left side does not otherwise use.
    pub loaded: Vec<LoadedPart>,
}

impl Match {
    pub fn class(&self, slot: Slot) -> Id {
        Id::from(self.slots[slot] as usize)
    }

    /// The node for a step of the right side, where `is_root` marks the last step. `None` if the op could trap and
    /// no matched node could.
    pub fn node(
        &self,
        egraph: &EGraph,
        (op, index, shape): (Op, Index, Shape),
        args: &[Id],
        is_root: bool,
    ) -> Option<Node> {
        let operand = egraph[args[0]].data.shape;
        let divisor = || egraph[args[1]].data.constant.map(|number| &egraph.analysis.constants[number as usize]);
        let imm = match index {
            Index::Bound(slot) => Some(self.slots[slot]).filter(|&index| index < operand.parts().1.into())?,
            Index::Fixed(index) if op.effect() == Effect::Pure => index,
            _ if op.is_division() && divisor().is_some_and(|by| by.is_safe_divisor(op)) => 0,
            _ => Some(self.modes.pin).filter(|&pin| pin != 0)?,
        };
        let relaxed = self.modes.relaxed && !self.modes.mixed;
        let mut class_mode = egraph[self.root].data.mode;
        let mut mode = Mode::exact(relaxed && op.is_move());
        if crate::egraph::computes_floats(op, operand, shape) {
            mode = self.modes.mode.unwrap_or(Mode::STRICT);
            mode.relaxed = relaxed;
            mode.granted &= class_mode.granted;
        }
        // The root of an equal right side joins the matched class. Any other node starts a class that is no freer.
        if !is_root || self.modes.mixed {
            class_mode.relaxed = mode.relaxed;
            class_mode = if mode.float { mode } else { class_mode };
        }
        Some(Node::new(Head::Op(op), shape, (mode, class_mode), imm, args))
    }
}

/// The classes of a step's operands, padded to four. `ids` has the classes of the earlier steps.
pub fn operands(steps: &[u8], ids: &[Id]) -> [Id; 4] {
    std::array::from_fn(|at| ids[usize::from(steps[at.min(steps.len() - 1)])])
}

/// A cache of the plan of each term for each typing. Typing a term takes longer than building it.
#[derive(Default)]
pub struct Plans<'r>(RefCell<HashMap<TypedTerm, Option<Rc<Plan<'r>>>>>);

/// A term's address, and the packed shapes of its variables and result.
type TypedTerm = (*const Term, u128);

pub struct MatchBindings<'a, 'r> {
    egraph: &'a EGraph,
    rule: &'r Rule,
    found: &'a Match,
    plans: &'a Plans<'r>,
    classes: [Option<&'a ClassData>; MAX_SLOTS],
    pub bounds_used: Cell<u16>,
}

impl<'a, 'r> MatchBindings<'a, 'r> {
    /// `data` looks up a class of `egraph`.
    pub fn new(
        egraph: &'a EGraph,
        rule: &'r Rule,
        found: &'a Match,
        plans: &'a Plans<'r>,
        data: impl Fn(Id) -> &'a ClassData,
    ) -> Self {
        let mut classes = [None; MAX_SLOTS];
        for (slot, (_, sort)) in rule.variables.iter().enumerate() {
            classes[slot] = (*sort != Sort::Lane).then(|| data(found.class(slot)));
        }
        MatchBindings { egraph, rule, found, plans, classes, bounds_used: Cell::new(0) }
    }

    pub fn candidate(&self) -> Candidate<'_, Self> {
        Candidate {
            rule: self.rule,
            bindings: self,
            shape: self.egraph[self.found.root].data.shape,
            is_fast: self.egraph.analysis.is_fast,
            is_relaxed: self.found.modes.relaxed && !self.found.modes.mixed,
        }
    }

    fn data(&self, slot: Slot) -> &ClassData {
        self.classes[slot].expect("the parser rejects queries about a lane index")
    }

    pub fn plan(&self, term: &'r Term, expected: Option<Shape>) -> Option<Rc<Plan<'r>>> {
        let shapes = self.classes[..self.rule.variables.len()].iter().flatten().map(|class| class.shape);
        let typing = shapes.chain(expected).fold(0, |key, shape| key << 8 | u128::from(shape_code(shape)));
        let mut plans = self.plans.0.borrow_mut();
        plans
            .entry((term, typing))
            .or_insert_with(|| plan(term, expected, &|slot| self.shape(slot)).map(Rc::new))
            .clone()
    }

    /// The same `term`, borrowed from the rule's guard so that its plan can be cached.
    fn in_guard(&self, term: &Term) -> Option<&'r Term> {
        fn find<'r>(expr: &'r Expr, term: &Term) -> Option<&'r Term> {
            match expr {
                Expr::Exists(own) => std::ptr::eq(&**own, term).then_some(own),
                Expr::Call(_, args) => args.iter().find_map(|arg| find(arg, term)),
                _ => None,
            }
        }
        find(self.rule.guard.as_ref()?, term)
    }
}

impl Bindings for MatchBindings<'_, '_> {
    fn has_one_lane(&self) -> bool {
        let is_even = |class: &&ClassData| class.constant.is_none() || class.shape.is_scalar() || class.lane.is_some();
        self.classes[..self.rule.variables.len()].iter().flatten().all(is_even)
    }

    fn shape(&self, slot: Slot) -> Shape {
        self.data(slot).shape
    }

    fn constant(&self, slot: Slot) -> Option<&Datum> {
        self.data(slot).constant.map(|number| &self.egraph.analysis.constants[number as usize])
    }

    fn lane(&self, slot: Slot) -> u32 {
        self.found.slots[slot]
    }

    fn facts(&self, slot: Slot) -> Facts {
        let data = self.data(slot);
        // An exact rule needs the bounds to hold after rounding, not only over the reals.
        if !self.rule.needs.intersects(Freedoms::REARRANGE) && data.shape.scalar.is_float() && !data.is_atom {
            if self.egraph.analysis.is_inexact {
                return Facts { hints: data.facts.hints, ..Facts::unknown(data.shape.scalar) };
            }
            self.bounds_used.set(self.bounds_used.get() | 1 << slot);
        }
        data.facts
    }

    fn variation(&self, slot: Slot) -> u8 {
        self.data(slot).variation
    }

    fn is_used_once(&self, slot: Slot) -> bool {
        self.data(slot).uses <= 1
    }

    fn is_relaxed(&self, slot: Slot) -> bool {
        self.data(slot).is_relaxed
    }

    fn same(&self, a: Slot, b: Slot) -> bool {
        self.egraph.find(self.found.class(a)) == self.egraph.find(self.found.class(b))
    }

    fn is_safe(&self, guard: Safety) -> bool {
        self.candidate().satisfies(guard)
    }

    fn exists(&self, term: &Term) -> bool {
        let Some(plan) = self.in_guard(term).and_then(|term| self.plan(term, None)) else { return false };
        let mut ids = SmallVec::<[Id; 8]>::new();
        for (step, shape) in plan.iter() {
            let is_last = ids.len() + 1 == plan.len();
            let id = match step {
                &Step::Variable(slot) => Some(self.found.class(slot)),
                Step::Constant(_) if is_last => return true,
                Step::Constant(expr) => {
                    expr.constant(*shape, self).and_then(|datum| analysis::find_constant(self.egraph, &datum))
                }
                Step::Op(op, index, steps) => {
                    let args = &operands(steps, &ids)[..steps.len()];
                    if is_last && args.iter().all(|&arg| self.egraph[arg].data.constant.is_some()) {
                        return true;
                    }
                    self.found
                        .node(self.egraph, (*op, *index, *shape), args, false)
                        .and_then(|node| self.egraph.lookup(node))
                }
            };
            let Some(id) = id else { return false };
            ids.push(id);
        }
        true
    }
}
