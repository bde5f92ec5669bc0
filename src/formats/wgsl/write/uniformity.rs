//! WGSL's uniformity analysis (section 15.2 of the specification), on the statements that will be printed. It errs towards
//! "may differ".
//!
//! Dawn refuses a barrier unless it can see that all invocations reach it together. It trusts a value from workgroup
//! memory only if `workgroupUniformLoad` read it, which in SPIR-V is a load between two barriers.

use super::tree::{Loop, Statement};
use super::{Outcome, Writer};
use crate::ir::spv::{self, BuiltIn, Decoration, StorageClass};
use crate::ir::{Cfg, Effect, Function, Inst, InstData, Op, Value};
use crate::support::hash::{HashMap, HashSet};
use bitflags::bitflags;
use cranelift_entity::EntitySet;

bitflags! {
    /// The ways out of a statement, other than to the next one.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Ways: u8 {
        const BREAK = 1;
        const LEAVE = 1 << 1;
        const CONTINUE = 1 << 2;
        const RETURN = 1 << 3;
    }
}

/// The loads that are to be `workgroupUniformLoad`, and the barriers that those stand for.
pub struct UniformLoads {
    pub loads: HashSet<Inst>,
    pub barriers: HashSet<Inst>,
}

struct Analysis<'a> {
    writer: &'a Writer<'a>,
    function: &'a Function,
    /// Each load between two barriers, and those.
    fenced: HashMap<Inst, [Inst; 2]>,
    /// The values and the local variables that may differ between invocations, and the loops whose trips may.
    varying: EntitySet<Inst>,
    varying_loops: EntitySet<crate::ir::Block>,
    changed: bool,
    has_stray_barrier: bool,
}

pub fn check(writer: &Writer, function: &Function, cfg: &Cfg, body: &[Statement]) -> Outcome<UniformLoads> {
    let (varying, varying_loops, fenced) = Default::default();
    let mut analysis =
        Analysis { writer, function, fenced, varying, varying_loops, changed: false, has_stray_barrier: false };
    for &block in cfg.order() {
        let insts = &function.blocks[block].insts;
        let barriers: Vec<usize> = (0..insts.len()).filter(|&at| analysis.is_barrier(insts[at])).collect();
        analysis.changed |= !barriers.is_empty();
        barriers.windows(2).for_each(|pair| analysis.note_fenced(&insts[pair[0]..=pair[1]]));
    }
    while std::mem::take(&mut analysis.changed) {
        analysis.statements(body, false);
    }
    if analysis.has_stray_barrier {
        return Err("it has a barrier that WebGPU's uniformity analysis cannot see every invocation reach".into());
    }
    let uniform = || analysis.fenced.iter().filter(|&(&load, _)| !analysis.varying.contains(load));
    Ok(UniformLoads {
        loads: uniform().map(|(&load, _)| load).collect(),
        barriers: uniform().flat_map(|(_, &pair)| pair).collect(),
    })
}

impl Analysis<'_> {
    fn opcode(&self, data: &InstData) -> Option<spv::Op> {
        self.writer.decls.template(data).map(|raw| raw.opcode)
    }

    fn is_barrier(&self, inst: Inst) -> bool {
        self.opcode(&self.function.insts[inst]) == Some(spv::Op::ControlBarrier)
    }

    fn class(&self, data: &InstData) -> Option<StorageClass> {
        let decls = self.writer.decls;
        Some(decls.pointer(self.function.type_of(decls, *data.args.first()?))?.0)
    }

    /// `insts` start and end with a barrier.
    fn note_fenced(&mut self, insts: &[Inst]) {
        let (decls, function, barriers) = (self.writer.decls, self.function, [insts[0], insts[insts.len() - 1]]);
        let is_plain = |barrier: &Inst| {
            super::memory::barriers(decls, &function.insts[*barrier].args[2..])
                .is_ok_and(|it| it == ["workgroupBarrier"])
        };
        let is_shared = |&&inst: &&Inst| {
            let data = &function.insts[inst];
            let is_own = !matches!(self.class(data), Some(StorageClass::Workgroup | StorageClass::StorageBuffer));
            decls.effect(data) > Effect::Pinned
                && !(matches!(data.op, Op::Load | Op::Store) && is_own && !self.is_buffer_access(data))
        };
        let mut shared = insts[1..insts.len() - 1].iter().filter(is_shared);
        if let (Some(&load), None) = (shared.next(), shared.next())
            && let data = &function.insts[load]
            && (data.op == Op::Load || self.opcode(data) == Some(spv::Op::AtomicLoad))
            && self.class(data) == Some(StorageClass::Workgroup)
            && barriers.iter().all(is_plain)
        {
            self.fenced.insert(load, barriers);
        }
    }

    fn is_buffer_access(&self, data: &InstData) -> bool {
        self.function.pointer_root(data.args[0]).global().is_some_and(|root| self.writer.is_writable_buffer(root))
    }

    fn varies(&self, value: Value) -> bool {
        value.inst().is_some_and(|inst| self.varying.contains(inst))
    }

    fn mark(&mut self, inst: Inst, varies: bool) {
        self.changed |= varies && self.varying.insert(inst);
    }

    /// Returns whether control may vary afterwards, and the other ways out.
    fn statements(&mut self, statements: &[Statement], mut varies: bool) -> (bool, Ways) {
        let mut all = Ways::empty();
        for statement in statements {
            let (inside, ways) = self.statement(statement, varies);
            // Invocations come together again only after a statement that has no other way out.
            varies |= inside && !ways.is_empty();
            all |= ways;
        }
        (varies, all)
    }

    fn statement(&mut self, statement: &Statement, varies: bool) -> (bool, Ways) {
        let arms = |analysis: &mut Self, chooser: Value, arms: &mut dyn Iterator<Item = &Vec<Statement>>| {
            let varies = varies || analysis.varies(chooser);
            arms.map(|arm| analysis.statements(arm, varies))
                .fold((varies, Ways::empty()), |all, arm| (all.0 | arm.0, all.1 | arm.1))
        };
        match statement {
            &Statement::Inst(inst) => self.instruction(inst, varies),
            Statement::Pass(edge) => {
                let params = &self.function.blocks[edge.block].params;
                params.iter().zip(&edge.args).for_each(|(&param, &arg)| self.mark(param, varies || self.varies(arg)));
            }
            Statement::If(condition, both) => return arms(self, *condition, &mut both.iter()),
            Statement::Switch(selector, cases) => {
                let (varies, ways) = arms(self, *selector, &mut cases.iter().map(|(_, case)| case));
                return (varies, ways - Ways::BREAK);
            }
            Statement::Loop(inner) => return self.repeat(inner, varies),
            Statement::Break => return (varies, Ways::BREAK),
            Statement::Leave => return (varies, Ways::LEAVE),
            Statement::Continue => return (varies, Ways::CONTINUE),
            Statement::Return => return (varies, Ways::RETURN),
            Statement::Discard => {}
        }
        (varies, Ways::empty())
    }

    fn repeat(&mut self, Loop { header, body, continuing, break_if }: &Loop, varies: bool) -> (bool, Ways) {
        let varies = varies || self.varying_loops.contains(*header);
        self.function.blocks[*header].params.iter().for_each(|&param| self.mark(param, varies));
        let (varies, ways) = self.statements(body, varies);
        let varies =
            self.statements(continuing, varies).0 || break_if.is_some_and(|(condition, _)| self.varies(condition));
        self.changed |= varies && self.varying_loops.insert(*header);
        (varies, ways & Ways::RETURN)
    }

    fn instruction(&mut self, inst: Inst, control_varies: bool) {
        let (decls, data) = (self.writer.decls, &self.function.insts[inst]);
        let varies = control_varies || data.args.iter().any(|&arg| self.varies(arg));
        let root = data.args.first().map(|&pointer| self.function.pointer_root(pointer));
        self.has_stray_barrier |= control_varies && self.is_barrier(inst);
        let own = match (data.op, self.class(data)) {
            _ if self.fenced.contains_key(&inst) => false,
            (Op::Store, _) => {
                return root.and_then(Value::inst).into_iter().for_each(|variable| self.mark(variable, varies));
            }
            (Op::Var, _) | (Op::Load, Some(StorageClass::Function)) => false,
            (Op::Load, Some(StorageClass::Input)) => {
                let built_in = root
                    .and_then(Value::global)
                    .and_then(|it| decls.global_notes(it).literal(None, Decoration::BuiltIn));
                !matches!(built_in.and_then(BuiltIn::from_u32), Some(BuiltIn::WorkgroupId | BuiltIn::NumWorkgroups))
            }
            (Op::Load, Some(StorageClass::Workgroup | StorageClass::Private | StorageClass::Output)) => true,
            (Op::Load, _) => self.is_buffer_access(data),
            _ => decls.effect(data) > Effect::Pinned,
        };
        self.mark(inst, varies || own);
    }
}
