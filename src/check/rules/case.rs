//! Values for a rule's variables, and the bindings through which its guard sees them.

use super::instance::Instance;
use crate::analysis::facts::{Facts, FloatRange};
use crate::analysis::float_safety::hints::Hints;
use crate::ir::literal::print_scalar;
use crate::ir::{Datum, Kind, Scalar, Shape};
use crate::rules::eval::Bindings;
use crate::rules::expr::{Expr, Number, Query, Safety};
use crate::rules::syntax::{Index, Slot, Sort, Term};

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// The value of each variable. A `$i` has an integer. The entry for an `is` name is unused.
    pub values: Vec<Datum>,
    /// For each variable, facts to join with those of its value, to model an imprecise analysis.
    pub widenings: Vec<Option<Facts>>,
    pub variations: Vec<u8>,
    /// A bit for each of [`Instance::hints`].
    pub hints: u64,
}

impl Case {
    /// The case in which everything is 0.
    pub fn new(instance: &Instance) -> Case {
        let count = instance.shapes.len();
        let shape = |slot| if instance.sort(slot) == Sort::Lane { Scalar::I32.into() } else { instance.shapes[slot] };
        let values = (0..count).map(|slot| Datum::splat(shape(slot), 0)).collect();
        Case { values, widenings: vec![None; count], variations: vec![0; count], hints: 0 }
    }

    /// The lane or column that an index stands for.
    pub fn part(&self, index: Index) -> u32 {
        match index {
            Index::Fixed(part) => part,
            Index::Bound(slot) => self.values[slot].lanes[0] as u32,
        }
    }
}

/// A case as a guard sees it.
pub struct Match<'a> {
    pub instance: &'a Instance<'a>,
    pub case: &'a Case,
    /// The values of the first nodes: enough for the `is` names. `None` is undefined behaviour.
    pub nodes: &'a [Option<Datum>],
}

impl Match<'_> {
    fn value(&self, slot: Slot) -> Option<&Datum> {
        match self.instance.slots[slot] {
            Some(node) if !self.instance.is_free(slot) => self.nodes[node].as_ref().filter(|it| it.undefined == 0),
            _ => Some(&self.case.values[slot]),
        }
    }

    fn hint(&self, is_wanted: impl Fn(&Expr) -> bool) -> bool {
        self.instance
            .hints
            .iter()
            .copied()
            .position(is_wanted)
            .is_some_and(|bit| self.case.hints >> (bit % 64) & 1 == 1)
    }

    /// The variables and the facts about them, a line each.
    pub fn describe(&self) -> Vec<String> {
        let (instance, mut lines) = (self.instance, Vec::new());
        for (slot, (name, sort)) in instance.rule.variables.iter().enumerate() {
            let value = &self.case.values[slot];
            match sort {
                Sort::Lane => lines.push(format!("{name} = {}", value.lanes[0])),
                _ if instance.is_free(slot) => lines.push(format!("{name}: {} = {}", value.shape, show(value))),
                _ => {}
            }
        }
        for (query, slot) in instance.analysed() {
            let answer = match Expr::Query(query, slot).at(0, self) {
                Some(Number::Bool(truth)) => truth.to_string(),
                Some(Number::Int(int)) if int > 0xffff => format!("{int:#x}"),
                Some(Number::Int(int)) => int.to_string(),
                Some(Number::Real(real)) => format!("{real:?}"),
                None => continue,
            };
            lines.push(format!("({} {}) = {answer}", query.name(), instance.rule.variables[slot].0));
        }
        lines
    }
}

impl Bindings for Match<'_> {
    fn shape(&self, slot: Slot) -> Shape {
        self.instance.shapes[slot]
    }

    fn constant(&self, slot: Slot) -> Option<&Datum> {
        (self.instance.sort(slot) == Sort::Constant).then(|| &self.case.values[slot])
    }

    fn lane(&self, slot: Slot) -> u32 {
        self.case.values[slot].lanes[0] as u32
    }

    fn facts(&self, slot: Slot) -> Facts {
        let tightest = self.value(slot).map_or(Facts::unknown(self.shape(slot).scalar), tightest);
        let facts = self.case.widenings[slot].map_or(tightest, |wider| join(&tightest, &wider));
        let is_risky = self.hint(|hint| *hint == Expr::Query(Query::IsRisky, slot));
        Facts { hints: if is_risky { Hints::RISKY } else { Hints::empty() }, ..facts }
    }

    fn variation(&self, slot: Slot) -> u8 {
        self.case.variations[slot]
    }

    fn is_used_once(&self, slot: Slot) -> bool {
        self.hint(|hint| *hint == Expr::Query(Query::IsUsedOnce, slot))
    }

    fn is_relaxed(&self, slot: Slot) -> bool {
        let (scalar, half) = (self.shape(slot).scalar, Scalar::float(16));
        let fits = |value: &Datum| value.floats().all(|lane| lane.is_nan() || half.decode(half.encode(lane)) == lane);
        self.hint(|hint| *hint == Expr::Query(Query::IsRelaxed, slot))
            && (!scalar.is_float() || scalar.bits == 32 && self.value(slot).is_some_and(fits))
    }

    fn same(&self, a: Slot, b: Slot) -> bool {
        let is_equal = self.value(a).is_some() && self.value(a) == self.value(b);
        is_equal && self.hint(|hint| *hint == Expr::Same(a, b))
    }

    fn is_safe(&self, guard: Safety) -> bool {
        self.hint(|hint| *hint == Expr::Safety(guard))
    }

    fn exists(&self, term: &Term) -> bool {
        self.hint(|hint| matches!(hint, Expr::Exists(other) if **other == *term))
    }
}

/// The most precise facts about a value. Bounds say nothing about a NaN, so its range is empty.
pub fn tightest(value: &Datum) -> Facts {
    let facts = Facts::of_constant(value);
    if !value.shape.scalar.is_float() || facts.float.number {
        return facts;
    }
    let float = FloatRange {
        lo: value.floats().fold(f64::INFINITY, f64::min),
        hi: value.floats().fold(f64::NEG_INFINITY, f64::max),
        whole: value.floats().all(|lane| lane.is_nan() || lane == libm::trunc(lane)),
        number: false,
    };
    Facts { float, ..facts }
}

/// The facts that hold for a value that satisfies either `a` or `b`.
fn join(a: &Facts, b: &Facts) -> Facts {
    Facts {
        zeros: a.zeros & b.zeros,
        ones: a.ones & b.ones,
        unsigned: (a.unsigned.0.min(b.unsigned.0), a.unsigned.1.max(b.unsigned.1)),
        signed: (a.signed.0.min(b.signed.0), a.signed.1.max(b.signed.1)),
        float: FloatRange {
            lo: a.float.lo.min(b.float.lo),
            hi: a.float.hi.max(b.float.hi),
            whole: a.float.whole && b.float.whole,
            number: a.float.number && b.float.number,
        },
        hints: a.hints.join(b.hints),
    }
}

/// A value in plain numbers. An integer with its top bit set is shown both ways.
pub fn show(value: &Datum) -> String {
    let scalar = value.shape.scalar;
    let lane = |(index, &bits): (usize, &u64)| match print_scalar(scalar, false, bits) {
        _ if value.undefined >> index & 1 == 1 => "undefined".to_owned(),
        text if scalar.kind == Kind::Int && scalar.signed(bits) < 0 => format!("{text} ({})", scalar.signed(bits)),
        text if scalar.is_float() && text.starts_with("0x") => format!("nan ({text})"),
        text => text,
    };
    let lanes = value.lanes.iter().enumerate().map(lane).collect::<Vec<_>>().join(", ");
    if value.shape.is_scalar() { lanes } else { format!("[{lanes}]") }
}
