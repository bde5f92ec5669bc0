//! Expressions shaped like the left side of a built-in rule, or nearly so.
//!
//! Chance alone seldom builds a pattern of four ops with a repeated operand, and a rule that never fires is not
//! tested. The near misses test that a rule fires only where it should.

use super::dice::Dice;
use super::program::Generator;
use crate::ir::{Op, Shape, Type, Value};
use crate::rules::syntax::{Index, MAX_SLOTS, Pattern, Rule, Sort, fits};
use crate::rules::{RuleId, RuleSet, built_in};
use std::sync::LazyLock;

/// How often to guess at the shapes of a pattern before giving up on it.
const GUESSES: usize = 40;
/// The percentage of a pattern's parts that are changed.
const MISSES: u32 = 3;

static RULES: LazyLock<(RuleSet, Vec<RuleId>)> = LazyLock::new(|| {
    let rules = RuleSet::new(built_in::PORTABLE.clone());
    let ids = rules.ids().collect();
    (rules, ids)
});

/// One use of a pattern.
struct Instance<'a> {
    rule: &'a Rule,
    /// The shape of each part that is still to be emitted, in preorder.
    shapes: std::vec::IntoIter<Shape>,
    values: [Option<Value>; MAX_SLOTS],
    signed: bool,
    /// Whether its ops differ in being `precise`.
    is_mixed: bool,
}

impl Generator {
    pub fn idiom(&mut self, dice: &mut Dice) -> Option<Value> {
        let rule = RULES.0.rule(dice.pick(&RULES.1));
        let shapes = (0..GUESSES).find_map(|guess| {
            let shape = if guess < GUESSES / 4 { self.style.shape(dice) } else { self.style.any_shape(dice) };
            let mut shapes = Vec::new();
            self.guess_shapes(dice, &rule.left, shape, &mut [None; MAX_SLOTS], &mut shapes).map(|()| shapes.into_iter())
        })?;
        let (signed, is_mixed) = (dice.chance(self.style.signed), dice.chance(15));
        Some(self.instantiate(
            dice,
            &rule.left,
            &mut Instance { rule, shapes, values: [None; MAX_SLOTS], signed, is_mixed },
        ))
    }

    /// Adds the shape of each part of `pattern` to `shapes`, unless the first guess at them is ill-typed.
    fn guess_shapes(
        &self,
        dice: &mut Dice,
        pattern: &Pattern,
        shape: Shape,
        variables: &mut [Option<Shape>],
        shapes: &mut Vec<Shape>,
    ) -> Option<()> {
        shapes.push(shape);
        let mut binds = |slot: usize| (*variables[slot].get_or_insert(shape) == shape).then_some(());
        match pattern {
            &Pattern::Variable(slot) => binds(slot),
            Pattern::Literal(number) => number.as_literal(shape.scalar).map(drop),
            Pattern::Typed(named, _) if !fits(*named, shape) => None,
            Pattern::Typed(_, inner) => self.guess_shapes(dice, inner, shape, variables, shapes),
            Pattern::Named(slot, inner) => {
                binds(*slot).and_then(|()| self.guess_shapes(dice, inner, shape, variables, shapes))
            }
            &Pattern::Op(op, index, ref args) => {
                let least = if let Index::Fixed(index) = index { index } else { 0 };
                let operands = self.operand_shapes(dice, op, shape)?;
                if op.is_machine() || operands.len() != args.len() || !op.signature().admits(&operands, least, shape) {
                    return None;
                }
                args.iter()
                    .zip(operands)
                    .try_for_each(|(arg, shape)| self.guess_shapes(dice, arg, shape, variables, shapes))
            }
        }
    }

    fn instantiate(&mut self, dice: &mut Dice, pattern: &Pattern, instance: &mut Instance) -> Value {
        let shape = instance.shapes.next().expect("every part has a shape");
        let (ty, misses) = (self.module.decls.numeric_type(shape, instance.signed), dice.chance(MISSES));
        match *pattern {
            Pattern::Variable(slot) => {
                let value = match (instance.values[slot], instance.rule.variables[slot].1) {
                    (Some(known), _) if !misses => known,
                    (_, Sort::Constant) => self.constant(&mut dice.fork(), ty).into(),
                    // A level or two of ops gives a guard some facts to go by.
                    _ => self.expression(dice.fork(), ty, self.step.depth - 1, None),
                };
                *instance.values[slot].insert(value)
            }
            Pattern::Literal(number) => match number.as_literal(shape.scalar).filter(|_| !misses) {
                Some(lane) => self.splat(ty, lane),
                None => self.constant(&mut dice.fork(), ty).into(),
            },
            Pattern::Typed(_, ref inner) => self.instantiate(dice, inner, instance),
            Pattern::Named(slot, ref inner) => {
                let value = self.instantiate(dice, inner, instance);
                *instance.values[slot].insert(value)
            }
            Pattern::Op(op, index, ref patterns) => {
                let value = self.instantiate_op(dice, (op, index, ty), patterns, instance);
                // Later statements may share a part of the pattern, which makes the rewrite less of a gain.
                if dice.chance(10) {
                    self.offer(dice, value);
                }
                value
            }
        }
    }

    fn instantiate_op(
        &mut self,
        dice: &mut Dice,
        (op, index, ty): (Op, Index, Type),
        patterns: &[Pattern],
        instance: &mut Instance,
    ) -> Value {
        let unbound = |pattern: &Pattern| match *pattern {
            Pattern::Variable(slot) => instance.values[slot].is_none().then_some(slot),
            _ => None,
        };
        let fresh: Vec<Option<usize>> = patterns.iter().map(unbound).collect();
        let mut args: Vec<Value> = patterns.iter().map(|pattern| self.instantiate(dice, pattern, instance)).collect();
        if op == Op::Extract {
            let any = dice.below(self.shape(self.type_of(args[0])).parts().1.into());
            return self.extract(args[0], if let Index::Fixed(index) = index { index } else { any });
        }
        // Guarding any other operand would spoil the pattern.
        if fresh.iter().any(Option::is_some) && dice.chance(80) {
            let mut guarded = args.clone();
            self.guard(dice, op, ty, &mut guarded);
            for (position, slot) in fresh.into_iter().enumerate().filter_map(|(position, slot)| Some((position, slot?)))
            {
                args[position] = *instance.values[slot].insert(guarded[position]);
            }
        }
        if op.is_commutative() && dice.chance(50) {
            args.swap(0, 1);
        }
        self.flags.precise ^= instance.is_mixed && dice.chance(50);
        self.op(op, ty, &args)
    }
}
