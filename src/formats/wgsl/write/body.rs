//! Prints the statements of an entry point.

use super::operators::{self, Operands};
use super::tree::{self, Loop, Statement};
use super::uniformity::{self, UniformLoads};
use super::{Outcome, Writer, values};
use crate::ir::{Cfg, Function, Inst, InstData, Op, Type, Value, spv};
use crate::support::hash::HashMap;
use cranelift_entity::EntitySet;

pub struct Body<'w, 'a> {
    pub writer: &'w mut Writer<'a>,
    pub function: &'a Function,
    pub uniform: UniformLoads,
    /// The semantics of the memory barriers that wait for a control barrier to carry them.
    pub fences: Vec<Value>,
    /// The values that are printed where they are used.
    inlined: EntitySet<Inst>,
    hoisted: EntitySet<Inst>,
    names: HashMap<Inst, String>,
    /// For a parameter of a loop, the variable that holds its value for the next trip.
    carried: HashMap<Inst, String>,
    /// The local variables that still have the zeros that they start with.
    fresh: EntitySet<Inst>,
    /// The flag that the innermost loop is left by from inside a switch, once it has one.
    leaving: Option<String>,
    returned: &'w str,
    declarations: String,
    text: String,
    depth: usize,
}

/// The inside of the function's braces. `returned` is the statement that returns from it.
pub fn print<'a>(writer: &mut Writer<'a>, function: &'a Function, returned: &str) -> Outcome {
    let cfg = Cfg::new(function);
    let mut statements = tree::nest(function, &cfg)?;
    let uniform = uniformity::check(writer, function, &cfg, &statements)?;
    statements.pop_if(|last| matches!(last, Statement::Return));
    if returned != "return;" && !tree::always_returns(&statements) {
        statements.push(Statement::Return);
    }
    let inlined = values::inlined(writer.decls, function, &cfg);
    let hoisted = values::hoisted(function, &inlined, &statements);
    let (fences, names, carried, fresh, leaving, declarations, text) = Default::default();
    let mut body = Body {
        writer,
        function,
        uniform,
        fences,
        inlined,
        hoisted,
        names,
        carried,
        fresh,
        leaving,
        returned,
        declarations,
        text,
        depth: 1,
    };
    body.statements(&statements)?;
    Ok(body.declarations + &body.text)
}

impl<'a> Body<'_, 'a> {
    pub fn line(&mut self, text: impl std::fmt::Display) {
        self.text += &format!("{:1$}{text}\n", "", 4 * self.depth);
    }

    /// A new variable at the top of the function.
    pub fn variable(&mut self, ty: Type, wanted: Option<&str>) -> Outcome {
        let name = match wanted {
            Some(wanted) => self.writer.names.claim(&format!("{wanted}_")),
            None => self.writer.names.numbered("v"),
        };
        self.declarations += &format!("    var {name}: {};\n", self.writer.type_name(ty)?);
        Ok(name)
    }

    /// The name of a value, or of a local variable.
    pub fn name(&mut self, inst: Inst) -> Outcome {
        if !self.names.contains_key(&inst) {
            let (data, notes) = (&self.function.insts[inst], self.function.inst_notes.get(&inst));
            let name = match self.writer.decls.pointer(data.ty) {
                Some((_, ty)) if data.op == Op::Var => {
                    self.variable(ty, notes.and_then(|notes| notes.name.as_deref()))?
                }
                _ if self.hoisted.contains(inst) => self.variable(data.ty, None)?,
                _ => self.writer.names.numbered("v"),
            };
            self.names.insert(inst, name);
        }
        Ok(self.names[&inst].clone())
    }

    pub fn define(&mut self, inst: Inst, expression: &str) -> Outcome<()> {
        let (name, word) = (self.name(inst)?, if self.hoisted.contains(inst) { "" } else { "let " });
        self.line(format_args!("{word}{name} = {};", bare(expression)));
        Ok(())
    }

    /// The instruction behind a value that is printed where it is used.
    pub fn inlined(&self, value: Value) -> Option<&'a InstData> {
        value.inst().filter(|&inst| self.inlined.contains(inst)).map(|inst| &self.function.insts[inst])
    }

    /// Prints `opening`, and then what `inside` prints, in braces.
    pub fn braces(
        &mut self,
        opening: impl std::fmt::Display,
        inside: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<()> {
        self.fresh.clear();
        self.line(format_args!("{opening} {{"));
        self.depth += 1;
        inside(self)?;
        self.depth -= 1;
        self.line("}");
        Ok(())
    }

    fn statements(&mut self, statements: &[Statement]) -> Outcome<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.fences.is_empty().then_some(()).ok_or_else(|| "it has a memory barrier without a control barrier".into())
    }

    fn condition(&mut self, condition: Value, holds: bool) -> Outcome {
        self.value(condition).map(|text| if holds { bare(&text).into() } else { format!("!{text}") })
    }

    fn statement(&mut self, statement: &Statement) -> Outcome<()> {
        match statement {
            &Statement::Inst(inst) if self.inlined.contains(inst) => {}
            &Statement::Inst(inst) => self.instruction(inst)?,
            Statement::Pass(edge) => {
                let block = &self.function.blocks[edge.block];
                for (&param, &arg) in block.params.iter().zip(&edge.args) {
                    self.hoisted.extend(block.merge.continuing().is_none().then_some(param));
                    let to = if block.merge.continuing().is_some() { self.carrier(param)? } else { self.name(param)? };
                    if !self.writer.decls.is_undef(arg) {
                        let value = self.value(arg)?;
                        self.line(format_args!("{to} = {};", bare(&value)));
                    }
                }
            }
            Statement::If(_, [yes, no]) if yes.is_empty() && no.is_empty() => {}
            Statement::If(condition, [yes, no]) => {
                let (first, second) = if yes.is_empty() { (no, yes) } else { (yes, no) };
                let condition = self.condition(*condition, !yes.is_empty())?;
                self.braces(format_args!("if {condition}"), |body| body.statements(first))?;
                if !second.is_empty() {
                    self.text.truncate(self.text.len() - 4 * self.depth - "}\n".len());
                    self.braces("} else", |body| body.statements(second))?;
                }
            }
            Statement::Switch(selector, cases) => self.switch(*selector, cases)?,
            Statement::Loop(inner) => self.repeat(inner)?,
            Statement::Break => self.line("break;"),
            Statement::Leave => {
                let flag = self.leaving.get_or_insert_with(|| self.writer.names.numbered("leave")).clone();
                self.line(format_args!("{flag} = true;"));
                self.line("break;");
            }
            Statement::Continue => self.line("continue;"),
            Statement::Return => self.line(self.returned),
            Statement::Discard => self.line("discard;"),
        }
        Ok(())
    }

    fn carrier(&mut self, param: Inst) -> Outcome {
        if !self.carried.contains_key(&param) {
            let name = self.variable(self.function.insts[param].ty, None)?;
            self.carried.insert(param, name);
        }
        Ok(self.carried[&param].clone())
    }

    fn switch(&mut self, selector: Value, cases: &[(Vec<Option<u64>>, Vec<Statement>)]) -> Outcome<()> {
        let selector = self.with_sign(selector, false)?;
        self.braces(format_args!("switch {}", bare(&selector)), |body| {
            cases.iter().try_for_each(|(labels, case)| {
                let labels: Vec<String> =
                    labels.iter().map(|label| label.map_or("default".into(), |bits| format!("{bits}u"))).collect();
                body.braces(format_args!("case {}:", labels.join(", ")), |body| body.statements(case))
            })
        })?;
        if let Some(flag) = self.leaving.clone() {
            self.line(format_args!("if {flag} {{ break; }}"));
        }
        Ok(())
    }

    fn repeat(&mut self, Loop { header, body: statements, continuing, break_if }: &Loop) -> Outcome<()> {
        let (outer, start) = (self.leaving.take(), self.text.len());
        self.braces("loop", |body| {
            for &param in &body.function.blocks[*header].params {
                let carried = body.carrier(param)?;
                body.define(param, &carried)?;
            }
            body.statements(statements)?;
            if continuing.is_empty() && break_if.is_none() {
                return Ok(());
            }
            let leaving = body.leaving.take();
            body.braces("continuing", |body| {
                body.statements(continuing)?;
                let condition = break_if.map(|(condition, holds)| body.condition(condition, holds)).transpose()?;
                condition.into_iter().for_each(|condition| body.line(format_args!("break if {condition};")));
                Ok(())
            })?;
            body.leaving = leaving;
            Ok(())
        })?;
        if let Some(flag) = std::mem::replace(&mut self.leaving, outer) {
            self.text.insert_str(start, &format!("{:1$}var {flag} = false;\n", "", 4 * self.depth));
        }
        Ok(())
    }

    fn instruction(&mut self, inst: Inst) -> Outcome<()> {
        let (decls, data) = (self.writer.decls, &self.function.insts[inst]);
        let expression = match (data.op, decls.template(data)) {
            (Op::Var, _) => return Ok(_ = self.fresh.insert(inst)),
            (Op::Store, _) => {
                let is_fresh =
                    self.function.pointer_root(data.args[0]).inst().is_some_and(|variable| self.fresh.remove(variable));
                let is_idle = is_fresh && data.args[1].global().is_some_and(|value| self.writer.is_zero(value));
                return if is_idle { Ok(()) } else { self.store(data) };
            }
            (Op::Copy, _) if data.args[0].global().is_some() => {
                self.hoisted.insert(inst);
                self.expression(data)?
            }
            (Op::Load, _) => self.load(inst)?,
            (Op::Insert | Op::InsertDyn, _) => self.insert(data)?,
            (Op::Call, _) => return Err("it calls a function that cannot be inlined".into()),
            (_, Some(raw)) if decls.is_nonsemantic(raw) => return Ok(()),
            (_, Some(raw)) if raw.opcode == spv::Op::DemoteToHelperInvocation => {
                return self.statement(&Statement::Discard);
            }
            (_, Some(raw)) => match self.raw(inst, raw)? {
                statement if data.ty == decls.void() => {
                    statement.lines().for_each(|line| self.line(format_args!("{line};")));
                    return Ok(());
                }
                expression => expression,
            },
            _ => self.expression(data)?,
        };
        self.define(inst, &expression)
    }

    fn expression(&mut self, data: &InstData) -> Outcome {
        match data.op {
            Op::Copy => self.value(data.args[0]),
            Op::Extract => self.extract(data),
            Op::Construct => {
                let parts = data
                    .args
                    .iter()
                    .map(|&part| self.value(part).map(|text| bare(&text).to_owned()))
                    .collect::<Outcome<_>>()?;
                self.writer.construct(data.ty, parts)
            }
            _ if data.op.is_numeric() => operators::print(self, data),
            _ => Err("it keeps a pointer or a resource as a value".into()),
        }
    }
}

/// An expression without the parentheses around all of it. Those around a comparison stay, since in a list its `<`
/// could open a template.
pub fn bare(text: &str) -> &str {
    let mut depth = 0;
    let closes_early = |letter: char| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth < 0
    };
    let inner = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    inner.filter(|inner| !inner.contains(" < ") && !inner.chars().any(closes_early)).unwrap_or(text)
}

impl<'a> Operands<'a> for Body<'_, 'a> {
    fn writer(&mut self) -> &mut Writer<'a> {
        self.writer
    }

    fn type_of(&self, value: Value) -> Type {
        self.function.type_of(self.writer.decls, value)
    }

    fn value(&mut self, value: Value) -> Outcome {
        match (value.inst(), self.inlined(value)) {
            (_, Some(data)) => self.expression(data),
            (Some(inst), None) => self.name(inst),
            (None, None) => self.writer.value(value),
        }
    }
}
