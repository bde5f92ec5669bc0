//! Makes [`Costs`] from the data of a target file.

use super::{Absorbs, Costs, OpCosts};
use crate::ir::{Op, Scalar, Shape};
use crate::rules::plan::{Step, plan};
use crate::rules::syntax::{Claim, Index, Pattern, Sort};
use crate::rules::{Rule, RuleSet, typing};
use crate::support::hash::HashMap;
use crate::target::data::{Row, Slots};
use crate::target::{Description, Target, UNIT};
use std::ops::ControlFlow;
use std::sync::Arc;

/// No lane costs more, so that the price of a whole matrix product cannot overflow.
const MAX_PRICE: u32 = 10_000 * UNIT;

impl Description {
    /// The costs for choosing this GPU's instructions. An integer op that it lacks costs what its expansion does.
    /// A float op that it lacks has no price, as those are expanded before any choice is made.
    pub fn machine_costs(self: &Arc<Self>, rules: &RuleSet) -> Costs {
        let mut pricer = Pricer { target: self, rules, known: HashMap::default() };
        let costs = |&op: &Op| {
            let mut prices = [1, 16, 32, 64].map(|bits| self.price(op, bits));
            if prices[2].is_none() && op.signature().is_lanewise() && !is_on_floats(op) && is_expanded_late(op) {
                prices[2] = pricer.price(op);
            }
            let row = self.row(op, 32).or(self.row(op, 1));
            let kinds = (is_on_floats(op) && op != Op::SToF || op == Op::Select, !is_on_floats(op) || op == Op::SToF);
            let absorbs = [0, 1, 2, 3].map(|slot| absorbs(op, row, slot, kinds));
            OpCosts { prices, absorbs, saturates: row.is_some_and(|row| row.saturate) }
        };
        let declared = self.declared.iter().zip(&self.declared_rows).map(|(declaration, row)| {
            let is_float = |slot: usize| declaration.sources.get(slot).is_some_and(|(_, ty)| ty.is_float());
            let absorbs =
                [0, 1, 2, 3].map(|slot| absorbs(Op::Declared, row.as_ref(), slot, (is_float(slot), !is_float(slot))));
            let prices = [row.as_ref().map(|row| self.row_price(row)); 4];
            OpCosts { prices, absorbs, saturates: row.as_ref().is_some_and(|row| row.saturate) }
        });
        let ops = Op::ALL.iter().map(costs).chain(declared).collect();
        let native = Op::ALL.iter().filter(|&&op| self.row(op, 32).is_some()).map(|op| op.name()).chain(self.own());
        let features =
            self.features.iter().map(String::as_str).chain(native).chain(IMPLIED).map(str::to_owned).collect();
        Costs {
            ops,
            expands_vector_ops: false,
            reduces_strength: false,
            fuses_floats: false,
            fuses_integers: false,
            uniform_share: self.uniform_share(),
            hoists: false,
            target: self.clone(),
            features,
            delay: 0,
            thresholds: self.thresholds,
        }
    }

    /// The costs for SPIR-V that this GPU's driver will compile. A 32-bit op costs what its instruction or its
    /// expansion by `rules` does, and any other what `[prices]` says.
    pub fn portable_costs(self: &Arc<Self>, rules: &RuleSet) -> Costs {
        let listed = |&op: &Op| {
            let price = self.prices[op as usize].0;
            let is_product = op == Op::IMul || op.is_division();
            let wide = if is_product { self.overheads.wide_multiply } else { self.overheads.wide };
            OpCosts {
                prices: [price, price, price, price * u32::from(wide)].map(|price| Some(price.min(MAX_PRICE))),
                absorbs: Default::default(),
                saturates: !op.is_move() && op != Op::Select,
            }
        };
        let mut costs = Costs {
            ops: Op::ALL.iter().map(listed).collect(),
            expands_vector_ops: true,
            reduces_strength: true,
            fuses_floats: true,
            fuses_integers: self.row(Op::IMad, 32).is_some(),
            uniform_share: self.uniform_share(),
            hoists: false,
            target: self.clone(),
            features: self.features.clone(),
            delay: u32::from(self.delay_slots) * UNIT,
            thresholds: self.thresholds,
        };
        if !self.has_instructions() {
            return costs;
        }
        let mut pricer = Pricer { target: self, rules, known: HashMap::default() };
        let is_priced = |op: &&Op| op.signature().is_lanewise() && !op.is_machine() && Absorbs::of(**op).is_empty();
        for &op in Op::ALL.iter().filter(is_priced) {
            let listed = &mut costs.ops[op as usize];
            // The driver fuses and saturates these expansions, which the pricer takes op by op.
            let is_fused = matches!(op, Op::Mix | Op::SmoothStep | Op::FMod | Op::FRem) && self.row(op, 32).is_none();
            listed.prices[2] = pricer.price(op).filter(|_| !is_fused).or(listed.prices[2]);
            listed.saturates = self.row(op, 32).map_or(listed.saturates, |row| row.saturate);
        }
        costs
    }

    /// Whether the `:target` of a rule holds for instruction selection.
    pub fn suits(&self, rule: &Rule) -> bool {
        let has = |name: &str| {
            IMPLIED.contains(&name)
                || self.has(name)
                || self.own().any(|own| own == name)
                || Op::named(name).is_some_and(|op| self.row(op, 32).is_some())
        };
        rule.target.holds(&has)
    }

    /// The names that `(has …)` can sensibly ask about: the ops, and the features of this and the built-in targets.
    pub fn known_features(&self) -> Vec<String> {
        let built_in = Target::names().filter_map(|name| Target::named(name).ok());
        let listed = built_in.flat_map(|target| target.data().features.clone()).chain(self.features.clone());
        listed.chain(Op::ALL.iter().map(|op| op.name()).chain(IMPLIED).map(str::to_owned)).collect()
    }

    /// Whether an op may reach linear IR. Beside those with an instruction, a `select` can be two moves, and an
    /// `fscale` a multiply.
    pub fn computes(&self, op: Op, bits: u8) -> bool {
        self.price(op, bits).is_some()
    }

    /// The names of the declared instructions that the GPU has.
    fn own(&self) -> impl Iterator<Item = &str> {
        self.declared.iter().zip(&self.declared_rows).filter(|(_, row)| row.is_some()).map(|(it, _)| it.name.as_str())
    }

    /// The mean of the instruction count and the cycles, both relative to a move.
    fn row_price(&self, row: &Row) -> u32 {
        let mov = self.row(Op::Copy, 32).map_or(1.0, |mov| mov.cycles.max(1e-3));
        ((f64::from(row.instructions) + row.cycles / mov).min(1e4) * f64::from(UNIT / 2)) as u32
    }

    fn price(&self, op: Op, bits: u8) -> Option<u32> {
        let price = |row: &Row| self.row_price(row);
        match (op, self.row(op, bits)) {
            (_, Some(row)) => Some(price(row)),
            (Op::Select, None) if bits > 1 => self.row(Op::Copy, bits).map(|mov| 2 * price(mov)),
            (Op::FScale, None) => {
                self.row(Op::FMul, bits).map(|mul| if mul.scale == [0, 0] { price(mul) } else { UNIT / 4 })
            }
            _ => None,
        }
    }

    fn uniform_share(&self) -> u32 {
        ((self.uniform_price * f64::from(UNIT)) as u32).clamp(1, UNIT)
    }
}

/// Every GPU can multiply out a high half, if only by an expansion, and code for one is not for a driver.
const IMPLIED: [&str; 2] = ["mulhi", "machine"];

fn is_on_floats(op: Op) -> bool {
    use crate::ir::Domain::Float;
    use crate::ir::Signature::{Compare, Convert, Same, Test};
    matches!(op.signature(), Same(Float, _) | Compare(Float) | Convert(Float, _) | Convert(_, Float) | Test)
}

/// Whether an integer op can be in the source. The others come only from rules that ask for the instruction.
fn is_expanded_late(op: Op) -> bool {
    !op.is_machine() || matches!(op, Op::UMulHi | Op::SMulHi)
}

/// `floats` and `integers` say what the source may be.
fn absorbs(op: Op, row: Option<&Row>, slot: usize, (floats, integers): (bool, bool)) -> Absorbs {
    // The arms of a `select` can always change places.
    let mut absorbs = if op == Op::Select && slot == 0 { Absorbs::NOT } else { Absorbs::empty() };
    let Some(row) = row else { return absorbs };
    let either = |slots: Slots| slots.contains(slot) || op.is_commutative() && slot < 2 && slots.contains(1 - slot);
    for (modifier, slots, applies) in [
        (Absorbs::FNEG, row.neg, floats),
        (Absorbs::FABS, row.abs, floats),
        (Absorbs::INEG, row.neg, integers),
        (Absorbs::IABS, row.abs, integers),
        (Absorbs::NOT, row.not, integers),
    ] {
        if applies && either(slots) {
            absorbs |= modifier;
        }
    }
    absorbs
}

/// Finds what 32-bit ops cost by way of the rules that lower them.
struct Pricer<'a> {
    target: &'a Description,
    rules: &'a RuleSet,
    known: HashMap<Op, Option<u32>>,
}

impl Pricer<'_> {
    fn price(&mut self, op: Op) -> Option<u32> {
        if let Some(price) = self.target.price(op, 32).or(op.is_move().then_some(0)) {
            return Some(price);
        }
        if let Some(&known) = self.known.get(&op) {
            return known;
        }
        // An op that comes up again in its own expansion has no price.
        self.known.insert(op, None);
        let (target, rules) = (self.target, self.rules);
        let is_general = |rule: &&Rule| {
            let Pattern::Op(_, _, args) = &rule.left else { return false };
            let takes_any =
                rule.variables.len() == args.len() && rule.variables.iter().all(|(_, sort)| *sort == Sort::Value);
            rule.claim == Claim::Lowers && takes_any && rule.guard.is_none() && target.suits(rule)
        };
        let mut candidates = rules.starting_with(op).iter().map(|&(id, _)| rules.rule(id)).filter(is_general);
        let price = candidates.find_map(|rule| self.expansion(rule));
        self.known.insert(op, price);
        price
    }

    fn expansion(&mut self, rule: &Rule) -> Option<u32> {
        let is_word = |shape: &Shape| [Scalar::I32, Scalar::F32, Scalar::BOOL].map(Shape::from).contains(shape);
        let mut steps = None;
        _ = typing::each_typing(rule, &mut |typing| {
            let is_plain =
                typing.patterns.iter().all(is_word) && typing.patterns.iter().any(|shape| shape.scalar.bits == 32);
            let shapes = |slot: usize| typing.variables[slot].unwrap_or(typing.patterns[0]);
            steps = is_plain.then(|| plan(&rule.right, Some(typing.patterns[0]), &shapes)).flatten();
            if steps.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        steps?.iter().try_fold(0u32, |sum, (step, _)| match *step {
            // A negation is nearly always absorbed. It keeps a small price, so that a native form wins a tie.
            Step::Op(op, ..) if !Absorbs::of(op).is_empty() => Some(sum + 1),
            Step::Op(Op::Declared, Index::Fixed(number), _) => {
                Some((sum + self.target.row_price(self.target.declared_row(number)?)).min(MAX_PRICE))
            }
            Step::Op(op, ..) => Some((sum + self.price(op)?).min(MAX_PRICE)),
            _ => Some(sum),
        })
    }
}
