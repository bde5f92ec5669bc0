//! Decides how each value is written.
//!
//! A value is a `let`, or part of its one user's expression. It is a `var` at the top if it is used outside the braces
//! that it is computed in, as a block parameter always is.

use super::tree::Statement;
use crate::analysis::types;
use crate::ir::{Cfg, Decls, Function, Inst, Op, Value};
use crate::passes::edit;
use crate::support::hash::HashSet;
use cranelift_entity::{EntitySet, SecondaryMap};

/// How many values deep an expression may be.
const MAX_NESTING: u8 = 4;

/// The values that are printed where they are used.
pub fn inlined(decls: &Decls, function: &Function, cfg: &Cfg) -> EntitySet<Inst> {
    let (uses, mut inlined, mut depths) =
        (edit::count_uses(function, cfg), EntitySet::new(), SecondaryMap::<Inst, u8>::new());
    for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
        let users = block.insts.iter().map(|&inst| &function.insts[inst]).filter(|data| data.op != Op::Access);
        let near: HashSet<Value> =
            users.flat_map(|data| data.args.iter().copied()).chain(block.terminator.values()).collect();
        for &inst in &block.insts {
            let data = &function.insts[inst];
            let depth = data.args.iter().filter_map(|arg| arg.inst()).map(|arg| depths[arg]).max().unwrap_or(0);
            let is_expression = data.op.is_numeric()
                && !matches!(data.op, Op::Insert | Op::InsertDyn)
                && data.args.iter().any(|arg| arg.inst().is_some());
            let is_lane = data.op == Op::Extract && depth == 0;
            if data.op != Op::Var && types::is_resource(decls, data.ty) {
                inlined.insert(inst);
            } else if is_expression
                && (is_lane || uses[inst] == 1 && near.contains(&inst.into()) && depth < MAX_NESTING)
            {
                inlined.insert(inst);
                depths[inst] = depth + 1;
            }
            // WGSL takes a layer or a depth texture's level as the integer that was converted for SPIR-V.
            if data.op == Op::Raw
                && data.args.first().is_some_and(|&image| decls.is_handle(function.type_of(decls, image)))
            {
                let is_conversion =
                    |value: &Value| [Op::SToF, Op::UToF].iter().any(|&op| function.defined_by(*value, op).is_some());
                for &arg in &data.args[1..] {
                    let last = function.defined_by(arg, Op::Construct).and_then(|lanes| lanes.args.last().copied());
                    let converted = Some(last.unwrap_or(arg)).filter(is_conversion);
                    inlined
                        .extend(converted.into_iter().flat_map(|converted| [arg, converted]).filter_map(Value::inst));
                }
            }
        }
    }
    inlined
}

/// The values that are used where their `let` would not be visible.
pub fn hoisted(function: &Function, inlined: &EntitySet<Inst>, statements: &[Statement]) -> EntitySet<Inst> {
    let (visible, declared, hoisted) = Default::default();
    let mut scopes = Scopes { function, inlined, visible, declared, hoisted };
    scopes.block(statements);
    scopes.hoisted
}

struct Scopes<'a> {
    function: &'a Function,
    inlined: &'a EntitySet<Inst>,
    /// The values that a `let` has made visible, as a set and in order.
    visible: EntitySet<Inst>,
    declared: Vec<Inst>,
    hoisted: EntitySet<Inst>,
}

impl Scopes<'_> {
    fn block(&mut self, statements: &[Statement]) {
        self.in_braces(|scopes| statements.iter().for_each(|statement| scopes.statement(statement)));
    }

    fn in_braces(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = self.declared.len();
        work(self);
        self.declared.drain(outer..).for_each(|inst| _ = self.visible.remove(inst));
    }

    fn declare(&mut self, inst: Inst) {
        self.declared.extend(self.visible.insert(inst).then_some(inst));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            &Statement::Inst(inst) if !self.inlined.contains(inst) => {
                self.function.insts[inst].args.iter().for_each(|&arg| self.note_use(arg));
                self.declare(inst);
            }
            Statement::Pass(edge) => edge.args.iter().for_each(|&arg| self.note_use(arg)),
            Statement::If(condition, arms) => {
                self.note_use(*condition);
                arms.iter().for_each(|arm| self.block(arm));
            }
            Statement::Switch(selector, cases) => {
                self.note_use(*selector);
                cases.iter().for_each(|(_, case)| self.block(case));
            }
            Statement::Loop(inner) => self.in_braces(|scopes| {
                scopes.function.blocks[inner.header].params.iter().for_each(|&param| scopes.declare(param));
                inner.body.iter().chain(&inner.continuing).for_each(|statement| scopes.statement(statement));
                inner.break_if.iter().for_each(|&(condition, _)| scopes.note_use(condition));
            }),
            _ => {}
        }
    }

    fn note_use(&mut self, value: Value) {
        match value.inst() {
            Some(inst) if self.inlined.contains(inst) => {
                self.function.insts[inst].args.iter().for_each(|&arg| self.note_use(arg))
            }
            Some(inst) if !self.visible.contains(inst) => _ = self.hoisted.insert(inst),
            _ => {}
        }
    }
}
