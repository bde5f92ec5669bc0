//! Random cases in which a rule applies.
//!
//! Few random constants satisfy a guard. So a failing case is changed one variable at a time until it passes, and
//! later cases are a random walk from there.

use super::super::case::{Case, Match, tightest};
use super::super::instance::{Accuracy, Instance, NodeKind};
use super::run::{Arithmetic, Run};
use super::values::{self, Floats};
use crate::analysis::facts::Facts;
use crate::check::random::dice::Dice;
use crate::ir::{Datum, Freedoms};
use crate::rules::expr::{Expr, Function, Number, Query};
use crate::rules::syntax::{Index, Slot, Sort};

pub struct Sampler<'a> {
    instance: &'a Instance<'a>,
    /// The variables that take any value.
    free: Vec<Slot>,
    analysed: Vec<Slot>,
    /// The numbers that the rule mentions.
    literals: Vec<Number>,
    /// Each constant or lane of one that the guard compares, and the expression that it is compared with.
    equations: Vec<(Slot, Option<Index>, &'a Expr)>,
    /// How many changes a search may try.
    patience: usize,
    last: Option<Case>,
}

impl<'a> Sampler<'a> {
    pub fn new(instance: &'a Instance<'a>, patience: usize) -> Sampler<'a> {
        let (mut literals, mut equations) = (Vec::new(), Vec::new());
        instance.walk(&mut |expr| match expr {
            &Expr::Literal(number) => literals.push(number),
            Expr::Call(Function::Eq | Function::Le | Function::Ge, sides) => {
                for (one, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
                    match *one {
                        Expr::Constant(slot) | Expr::Query(Query::Signed, slot) => equations.push((slot, None, other)),
                        Expr::Part(slot, index) => equations.push((slot, Some(index), other)),
                        _ => {}
                    }
                }
            }
            _ => {}
        });
        for node in &instance.nodes {
            if let NodeKind::Literal(_, number) = node.kind {
                literals.push(number);
            }
        }
        let free = (0..instance.slots.len()).filter(|&slot| instance.is_free(slot)).collect();
        let analysed = instance.analysed().into_iter().map(|(_, slot)| slot).collect();
        Sampler { instance, free, analysed, literals, equations, patience, last: None }
    }

    /// A case in which the rule applies, unless none is found.
    pub fn next(&mut self, dice: &mut Dice) -> Option<Case> {
        let floats = match self.instance.accuracy() {
            Accuracy::Real => dice.pick(&[Floats::Moderate, Floats::Positive]),
            _ => dice.weighted(&[(6, Floats::All), (1, Floats::Moderate), (1, Floats::Positive)]),
        };
        let mut case = self.fresh(floats, dice);
        if self.shortfall(&case) > 0 {
            case = match self.last.take() {
                None => self.search(case, self.patience, floats, dice)?,
                Some(last) if dice.chance(12) => self.search(case, self.patience / 8, floats, dice).unwrap_or(last),
                Some(last) => self.walk(last, floats, dice),
            };
        }
        self.last = Some(case.clone());
        self.add_an_infinity(&mut case, dice);
        Some(case)
    }

    fn fresh(&self, floats: Floats, dice: &mut Dice) -> Case {
        let mut case = Case::new(self.instance);
        let first = dice.below(self.free.len().max(1) as u32) as usize;
        for &slot in self.free[first..].iter().chain(&self.free[..first]) {
            self.redraw(&mut case, slot, floats, dice);
        }
        self.redraw_knowledge(&mut case, floats, dice);
        case
    }

    /// How many of the conditions and the constants fail.
    fn shortfall(&self, case: &Case) -> usize {
        let instance = self.instance;
        let run = Run::to_names(instance, case, &mut Arithmetic::Exact);
        let matched = Match { instance, case, nodes: &run.values };
        let failed = instance.conditions().iter().filter(|condition| !condition.holds(&matched)).count()
            + instance.aliases.iter().filter(|&&(a, b)| run.values[a] != run.values[b]).count();
        let mut right = instance.nodes[instance.left + 1..].iter();
        let is_stuck = failed > 0
            || right
                .any(|it| matches!(it.kind, NodeKind::Computed(expr) if expr.constant(it.shape, &matched).is_none()));
        failed + usize::from(is_stuck)
    }

    /// Hill-climbs from `case` until the rule applies. It keeps all lanes equal, which makes that likelier unless the
    /// guard tells them apart.
    fn search(&self, mut case: Case, patience: usize, floats: Floats, dice: &mut Dice) -> Option<Case> {
        let levelled = if self.instance.reads_single_lanes() { 0 } else { case.values.len() };
        let level = |case: &mut Case| {
            case.values[..levelled].iter_mut().for_each(|it| *it = Datum::splat(it.shape, it.lanes[0]))
        };
        level(&mut case);
        let mut shortfall = self.shortfall(&case);
        for _ in 0..patience {
            if shortfall == 0 {
                break;
            }
            let mut changed = case.clone();
            self.change(&mut changed, floats, dice);
            level(&mut changed);
            let now = self.shortfall(&changed);
            if now <= shortfall || dice.chance(4) {
                (case, shortfall) = (changed, now);
            }
        }
        (shortfall == 0).then(|| self.walk(case, floats, dice))
    }

    /// Takes a few random steps from `case`, keeping only those after which the rule still applies.
    fn walk(&self, mut case: Case, floats: Floats, dice: &mut Dice) -> Case {
        for _ in 0..2 * self.free.len() + 1 {
            let mut changed = case.clone();
            self.change(&mut changed, floats, dice);
            if self.shortfall(&changed) == 0 {
                case = changed;
            }
        }
        case
    }

    fn change(&self, case: &mut Case, floats: Floats, dice: &mut Dice) {
        if self.free.is_empty() || dice.chance(20) {
            return self.redraw_knowledge(case, floats, dice);
        }
        let slot = dice.pick(&self.free);
        let before = case.values[slot].clone();
        self.redraw(case, slot, floats, dice);
        if dice.chance(40) {
            let lane = dice.below(before.lanes.len() as u32) as usize;
            let drawn = std::mem::replace(&mut case.values[slot], before).lanes[lane];
            case.values[slot].lanes[lane] = drawn;
        }
        if !self.equations.is_empty() && dice.chance(50) {
            let (slot, index, other) = dice.pick(&self.equations);
            let run = Run::to_names(self.instance, case, &mut Arithmetic::Exact);
            let matched = Match { instance: self.instance, case, nodes: &run.values };
            if let Some(value) = other.constant(self.instance.shapes[slot], &matched) {
                let only = index.map(|index| case.part(index) as usize);
                for lane in (0..value.lanes.len()).filter(|&lane| only.is_none_or(|only| only == lane)) {
                    case.values[slot].lanes[lane] = value.lanes[lane];
                }
            }
        }
    }

    fn redraw(&self, case: &mut Case, slot: Slot, floats: Floats, dice: &mut Dice) {
        let shape = self.instance.shapes[slot];
        if self.instance.sort(slot) == Sort::Lane {
            case.values[slot].lanes[0] = dice.below(shape.parts().1.into()).into();
            return;
        }
        let (other, is_splat) = (dice.pick(&self.free), dice.chance(25));
        if case.values[other].shape == shape && self.instance.sort(other) != Sort::Lane && dice.chance(6) {
            case.values[slot] = case.values[other].clone();
            return;
        }
        for lane in 0..shape.lanes() {
            case.values[slot].lanes[lane] = match lane {
                1.. if is_splat => case.values[slot].lanes[0],
                _ => values::lane(shape.scalar, floats, self.kin(case, lane, dice), dice),
            };
        }
    }

    fn kin(&self, case: &Case, lane: usize, dice: &mut Dice) -> Option<Number> {
        if !self.literals.is_empty() && dice.chance(40) {
            return Some(dice.pick(&self.literals));
        }
        let value = &case.values[dice.pick(&self.free)];
        Some(Number::of_lane(value.shape.scalar, value.lanes[lane % value.lanes.len()]))
    }

    /// Changes the hints, and how much the analyses know.
    fn redraw_knowledge(&self, case: &mut Case, floats: Floats, dice: &mut Dice) {
        case.hints = dice.next() | dice.next();
        case.variations.iter_mut().for_each(|variation| *variation = dice.below(4) as u8);
        for &slot in &self.analysed {
            let scalar = self.instance.shapes[slot].scalar;
            let kin = (!self.literals.is_empty()).then(|| dice.pick(&self.literals));
            let other = tightest(&Datum::splat(scalar.into(), values::lane(scalar, floats, kin, dice)));
            let unknown = Facts::unknown(scalar);
            case.widenings[slot] = match dice.below(10) {
                0..3 => Some(other),
                3 => Some(Facts { zeros: 0, ones: 0, ..other }),
                4 => Some(Facts { zeros: other.zeros, ones: other.ones, ..unknown }),
                _ => None,
            };
        }
    }

    /// Sometimes gives a NaN or an infinity to a rule that is judged over the reals.
    fn add_an_infinity(&self, case: &mut Case, dice: &mut Dice) {
        if self.instance.accuracy() != Accuracy::Real || self.free.is_empty() || !dice.chance(10) {
            return;
        }
        let choices = [(f64::NAN, Freedoms::NNAN), (f64::INFINITY, Freedoms::NINF), (-f64::INFINITY, Freedoms::NINF)];
        let ((special, freedom), slot) = (dice.pick(&choices), dice.pick(&self.free));
        let value = &mut case.values[slot];
        if value.shape.scalar.is_float() && !self.instance.rule.needs.contains(freedom) {
            value.lanes[dice.below(value.shape.lanes() as u32) as usize] = value.shape.scalar.encode(special);
        }
    }
}
