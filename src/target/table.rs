//! A target's data as a table for people.

use super::data::{Form, Slots};
use super::tuning::Price;
use super::{Class, Description, Row, Space, UNIT, WIDTHS, op_name};
use crate::ir::Op;
use crate::rules::syntax::Declaration;
use std::fmt;

impl Description {
    /// Writes all its data. `~` marks an estimate.
    pub fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.name, self.about)?;
        let features = if self.features.is_empty() { "none".into() } else { self.features.join(", ") };
        writeln!(f, "features: {features}")?;
        if self.has_instructions() {
            table(self, f)?
        } else {
            prices(self, f)?
        }
        thresholds(self, f)
    }
}

fn instructions(Price(price): Price) -> f64 {
    f64::from(price) / f64::from(UNIT)
}

fn prices(target: &Description, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    writeln!(f, "\n{:<22}{:>6}", "op", "price")?;
    for (op, &price) in Op::ALL.iter().zip(&target.prices).filter(|(_, price)| price.0 != UNIT) {
        writeln!(f, "{:<22}{:>6}", op.name(), instructions(price))?;
    }
    writeln!(f, "{:<22}{:>6}", "any other", 1)
}

fn thresholds(target: &Description, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let thresholds = target.thresholds;
    let rows = [
        ("if_convert", instructions(thresholds.if_convert)),
        ("if_convert_divergent", thresholds.if_convert_divergent.into()),
        ("if_convert_on_request", instructions(thresholds.if_convert_on_request)),
        ("speculate", instructions(thresholds.speculate)),
        ("sink_gain", instructions(thresholds.sink_gain)),
        ("uniform_block", instructions(thresholds.uniform_block)),
        ("unroll_growth", thresholds.unroll_growth.into()),
        ("unroll_growth_on_request", thresholds.unroll_growth_on_request.into()),
        ("hoist_loop_size", thresholds.hoist_loop_size.into()),
        ("registers", thresholds.registers.into()),
    ];
    writeln!(f, "\n{:<26}{:>6}", "threshold", "value")?;
    rows.iter().try_for_each(|(name, value)| writeln!(f, "{name:<26}{value:>6}"))
}

fn line(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    count: impl fmt::Display,
    cycles: f64,
    is_estimate: bool,
    rest: &str,
) -> fmt::Result {
    let cycles = format!("{}{cycles}", if is_estimate { "~" } else { "" });
    writeln!(f, "{}", format!("{name:<14}{count:>12}{cycles:>8}  {rest}").trim_end())
}

fn table(target: &Description, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let heading = |f: &mut fmt::Formatter<'_>, name, rest| writeln!(f, "\n{name:<14}instructions  cycles  {rest}");
    heading(f, "op", "takes, by source")?;
    for (&op, bits) in Op::ALL.iter().flat_map(|op| WIDTHS.map(|bits| (op, bits))) {
        if let Some(row) = &target.rows[op as usize][super::description::width_index(bits)] {
            let name = if bits == 32 { op_name(op).to_owned() } else { format!("{} ({bits})", op_name(op)) };
            line(
                f,
                &name,
                row.instructions,
                row.cycles,
                row.estimate,
                &abilities(op.signature().arity().unwrap_or(1), row),
            )?;
        }
    }
    for (declaration, row) in target.declared.iter().zip(&target.declared_rows) {
        let (Declaration { name, sources, result, meaning }, Some(row)) = (declaration, row) else { continue };
        line(f, name, row.instructions, row.cycles, row.estimate, &abilities(sources.len(), row))?;
        let sources: Vec<_> = sources.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        let words: Vec<_> =
            meaning.lines().flat_map(|line| line.split(';').next()).flat_map(str::split_whitespace).collect();
        writeln!(f, "  ({}) -> {result} = {}", sources.join(", "), words.join(" "))?;
    }
    heading(f, "memory", "bytes at once")?;
    for &space in Space::ALL {
        let memory = target.memory(space);
        let widths: Vec<_> = memory.widths.iter().map(|width| width.size.to_string()).collect();
        line(f, space.name(), memory.instructions, memory.cycles.0, memory.estimate, &widths.join(", "))?;
    }
    writeln!(f, "\nintrinsic     instructions  cycles")?;
    for &class in Class::ALL {
        let work = target.work(class);
        line(f, class.name(), work.instructions, work.cycles.0, work.estimate, "")?;
    }
    writeln!(f, "\n~ marks an estimate.")
}

fn abilities(sources: usize, row: &Row) -> String {
    let slots = |name: &str, has: &dyn Fn(usize) -> bool| {
        let slots: String = (0..sources).filter(|&slot| has(slot)).map(|slot| slot.to_string()).collect();
        (!slots.is_empty()).then(|| format!("{name} {slots}"))
    };
    let holds = |slot| row.immediate.iter().any(|(_, slots): &(Form, Slots)| slots.contains(slot));
    let sets = [("neg", row.neg), ("abs", row.abs), ("not", row.not), ("constant", row.constant), ("input", row.input)];
    let mut words: Vec<_> = sets.iter().filter_map(|(name, set)| slots(name, &|slot| set.contains(slot))).collect();
    words.extend(slots("immediate", &holds));
    let flags = [("saturate", row.saturate), ("scale", row.scale != [0, 0]), ("combine", row.combine)];
    words.extend(flags.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| (*name).to_owned()));
    words.join(", ")
}
