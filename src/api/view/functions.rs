//! Copies a function into a view.
//!
//! In the IR, several results travel as one [struct](RESULTS). The view takes that apart at each call and return.

use super::declarations::Declarations;
use super::{
    Block, Constant, Construct, Detail, Edge, Effect, Flags, Function, Instruction, Op, Operand, Scalar, Spirv,
    Terminator, Value,
};
use crate::ir::opaque::RESULTS;
use crate::ir::{self, Cfg, Decls, Func, Inst, InstData, Module, Raw, TypeKind, ValueKind};
use cranelift_entity::{EntitySet, SecondaryMap};
use std::collections::HashMap;

struct Copier<'a, 'd> {
    decls: &'a Decls,
    function: &'a ir::Function,
    callees: &'a HashMap<Func, usize>,
    declarations: &'a mut Declarations<'d>,
    blocks: SecondaryMap<ir::Block, usize>,
    operands: SecondaryMap<Inst, Option<Operand>>,
    /// The members of each struct of results that has been taken apart.
    members: HashMap<Inst, Vec<Operand>>,
    /// The values that something other than an `extract` or a return uses.
    used_whole: EntitySet<Inst>,
    values: usize,
    /// Those of the current block.
    instructions: Vec<Instruction>,
}

/// `callees` has the place of each function in the view.
pub fn copy(module: &Module, func: Func, callees: &HashMap<Func, usize>, declarations: &mut Declarations) -> Function {
    let function = &module.functions[func];
    let cfg = Cfg::new(function);
    let mut copier = Copier {
        decls: &module.decls,
        function,
        callees,
        declarations,
        blocks: SecondaryMap::new(),
        operands: SecondaryMap::new(),
        members: HashMap::new(),
        used_whole: used_whole(function, &cfg),
        values: 0,
        instructions: Vec::new(),
    };
    cfg.layout().iter().zip(0..).for_each(|(&block, number)| copier.blocks[block] = number);
    let block = |&block: &ir::Block| if cfg.is_reachable(block) { copier.block(block) } else { Block::default() };
    let blocks = cfg.layout().iter().map(block).collect();
    let entry = module.entry_points.iter().find(|entry| entry.func == func);
    let name = entry.map(|entry| entry.name.as_str()).or(function.notes.name.as_deref()).or(function.linkage_name());
    let results = copier.results(function.result).into_iter().map(|ty| copier.declarations.ty(ty)).collect();
    Function { name: name.map(str::to_owned), is_entry_point: entry.is_some(), results, blocks }
}

fn used_whole(function: &ir::Function, cfg: &Cfg) -> EntitySet<Inst> {
    let mut used = EntitySet::new();
    for data in cfg.order().iter().map(|&block| &function.blocks[block]) {
        let users = data.insts.iter().map(|&inst| &function.insts[inst]).filter(|data| data.op != ir::Op::Extract);
        let passed = data.terminator.edges().iter().flat_map(|edge| &edge.args);
        used.extend(users.flat_map(|data| &data.args).chain(passed).filter_map(|value| value.inst()));
    }
    used
}

impl Copier<'_, '_> {
    /// The types that a function or an instruction of type `ty` gives.
    fn results(&self, ty: ir::Type) -> Vec<ir::Type> {
        match self.decls.type_kind(ty) {
            TypeKind::Void => Vec::new(),
            TypeKind::Struct { members } if self.is_several(ty) => members.clone(),
            _ => vec![ty],
        }
    }

    fn is_several(&self, ty: ir::Type) -> bool {
        self.decls.type_notes(ty).name.as_deref() == Some(RESULTS)
    }

    fn value(&mut self, ty: ir::Type) -> Value {
        self.values += 1;
        Value { number: self.values - 1, ty: self.declarations.ty(ty) }
    }

    fn operand(&mut self, value: ir::Value) -> Operand {
        match value.kind() {
            ValueKind::Inst(inst) => self.operands[inst].clone().expect("a definition dominates its uses"),
            ValueKind::Global(global) => self.declarations.operand(global),
        }
    }

    fn all(&mut self, values: &[ir::Value]) -> Vec<Operand> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn block(&mut self, block: ir::Block) -> Block {
        let data = &self.function.blocks[block];
        let params: Vec<Value> = data.params.iter().map(|&param| self.value(self.function.insts[param].ty)).collect();
        data.params.iter().zip(&params).for_each(|(&param, &value)| self.operands[param] = Some(Operand::Value(value)));
        data.insts.iter().for_each(|&inst| self.instruction(inst));
        let (terminator, construct) = (self.terminator(&data.terminator), Construct::of(&data.merge, &self.blocks));
        Block { params, instructions: std::mem::take(&mut self.instructions), construct, terminator }
    }

    fn instruction(&mut self, inst: Inst) {
        let data = &self.function.insts[inst];
        let taken_apart = data.args.first().and_then(|whole| self.members.get(&whole.inst()?));
        if let (ir::Op::Extract, Some(members)) = (data.op, taken_apart) {
            return self.operands[inst] = Some(members[data.imm as usize].clone());
        }
        let (operands, detail) = (self.all(&data.args), self.detail(data));
        if data.op == ir::Op::Construct && self.is_several(data.ty) {
            return self.take_apart(inst, operands);
        }
        let op = if matches!(detail, Some(Detail::Opaque(_))) { Op::Opaque } else { Op::of(data.op) };
        let is_several = matches!(op, Op::Opaque | Op::Call) && self.is_several(data.ty);
        let types = if self.is_several(data.ty) && !is_several { vec![data.ty] } else { self.results(data.ty) };
        let results: Vec<Value> = types.into_iter().map(|ty| self.value(ty)).collect();
        let given: Vec<Operand> = results.iter().copied().map(Operand::Value).collect();
        let ir::Flags { precise, relaxed, non_uniform, fast_math } = data.flags;
        let flags = Flags { precise, relaxed, non_uniform, fast_math: fast_math.map(ir::Freedoms::to_fast_math) };
        let effect = Effect::of(self.decls.effect(data));
        self.instructions.push(Instruction { op, detail, operands, results, effect, flags });
        if is_several { self.take_apart(inst, given) } else { self.operands[inst] = given.into_iter().next() }
    }

    /// Notes the members of the struct that `inst` gives, and puts it together only if it is needed.
    fn take_apart(&mut self, inst: Inst, members: Vec<Operand>) {
        if self.used_whole.contains(inst) {
            self.operands[inst] =
                Some(self.add_move(Op::Construct, None, members.clone(), self.function.insts[inst].ty));
        }
        self.members.insert(inst, members);
    }

    fn add_move(&mut self, op: Op, detail: Option<Detail>, operands: Vec<Operand>, ty: ir::Type) -> Operand {
        let (value, flags) = (self.value(ty), Flags::default());
        self.instructions.push(Instruction { op, detail, operands, results: vec![value], effect: Effect::Pure, flags });
        Operand::Value(value)
    }

    fn detail(&self, data: &InstData) -> Option<Detail> {
        match data.op {
            ir::Op::Extract | ir::Op::Insert => Some(Detail::Index(data.imm)),
            ir::Op::Load | ir::Op::Store if data.imm != 0 => Some(Detail::Alignment(data.imm)),
            ir::Op::Call => data.callee().map(|callee| Detail::Callee(self.callees[&callee])),
            _ => self.decls.template(data).map(|raw| match self.decls.opaque(raw) {
                Some(opaque) => Detail::Opaque(opaque.name.to_owned()),
                None => Detail::Spirv(Spirv::of(self.decls, raw)),
            }),
        }
    }

    fn edge(&mut self, edge: &ir::Edge) -> Edge {
        Edge { block: self.blocks[edge.block], arguments: self.all(&edge.args) }
    }

    fn terminator(&mut self, terminator: &ir::Terminator) -> Terminator {
        match terminator {
            ir::Terminator::Jump(edge) => Terminator::Jump(self.edge(edge)),
            ir::Terminator::Branch { condition, edges: [yes, no] } => Terminator::Branch {
                condition: self.operand(*condition),
                if_true: self.edge(yes),
                if_false: self.edge(no),
            },
            ir::Terminator::Switch { selector, cases, edges } => {
                let (selector, default) = (self.operand(*selector), self.edge(&edges[0]));
                let label = |&bits| Scalar::from_bits(selector.ty(), bits).expect("a selector is an integer");
                let cases = cases.iter().map(label).zip(edges[1..].iter().map(|edge| self.edge(edge))).collect();
                Terminator::Switch { selector, cases, default }
            }
            ir::Terminator::Return(result) => {
                Terminator::Return(result.map_or(Vec::new(), |result| self.returned(result)))
            }
            ir::Terminator::Exit { opcode, args } => {
                Terminator::Exit(Spirv::of(self.decls, &Raw::new(*opcode, [])), self.all(args))
            }
            ir::Terminator::Unreachable => Terminator::Unreachable,
        }
    }

    fn returned(&mut self, value: ir::Value) -> Vec<Operand> {
        if let Some(members) = value.inst().and_then(|inst| self.members.get(&inst)) {
            return members.clone();
        }
        match self.operand(value) {
            whole if !self.is_several(self.function.result) => vec![whole],
            Operand::Constant(Constant::Composite(_, parts)) => parts.iter().cloned().map(Operand::Constant).collect(),
            whole => {
                let members = (0..).zip(self.results(self.function.result));
                members
                    .map(|(at, ty)| self.add_move(Op::Extract, Some(Detail::Index(at)), vec![whole.clone()], ty))
                    .collect()
            }
        }
    }
}
