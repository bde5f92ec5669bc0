//! Checks of a function's values: each is defined once and before its uses, and terminators pass the right ones.

use super::typing::{self, Typing};
use super::{Check, VerifyError, ensure};
use crate::ir::{Block, Cfg, Edge, Function, Inst, Kind, Op, Scalar, Terminator, Value, spv};
use cranelift_entity::SecondaryMap;

struct Walk<'a> {
    typing: Typing<'a>,
    function: &'a Function,
    cfg: &'a Cfg,
    /// The block of each definition so far. Blocks follow their dominators, so every use finds its own here.
    homes: SecondaryMap<Inst, Option<Block>>,
    /// The latest edge to each block, and where it starts.
    arrivals: SecondaryMap<Block, Option<(Block, &'a Edge)>>,
}

pub(super) fn check(typing: Typing, cfg: &Cfg) -> Result<(), VerifyError> {
    let function = typing.function;
    let homes = SecondaryMap::with_capacity(function.insts.len());
    let mut walk = Walk { typing, function, cfg, homes, arrivals: SecondaryMap::new() };
    for &block in cfg.order() {
        let data = &function.blocks[block];
        let at = |inst| move |message| VerifyError { inst, ..VerifyError::in_block(block, message) };
        for &param in &data.params {
            walk.check_param(block, param).map_err(at(Some(param)))?;
        }
        for &inst in &data.insts {
            walk.check_inst(block, inst).map_err(at(Some(inst)))?;
        }
        walk.check_terminator(block, &data.terminator).map_err(at(None))?;
    }
    Ok(())
}

impl<'a> Walk<'a> {
    fn define(&mut self, block: Block, inst: Inst) -> Check {
        ensure!(self.homes[inst].replace(block).is_none(), "the instruction is listed twice");
        Ok(())
    }

    fn check_use(&self, block: Block, value: Value) -> Check {
        let dominates = |inst| self.homes[inst].is_some_and(|home| home == block || self.cfg.dominates(home, block));
        ensure!(value.inst().is_none_or(dominates), "an operand's definition does not dominate this use");
        Ok(())
    }

    fn check_param(&mut self, block: Block, param: Inst) -> Check {
        let data = &self.function.insts[param];
        ensure!(data.op == Op::Param && data.args.is_empty(), "`{}` stands among a block's parameters", data.op);
        ensure!(data.ty != self.typing.decls.void(), "a parameter is void");
        if self.cfg.predecessors(block).len() > 1 {
            typing::check_choice(self.typing.module, data.ty)?;
        }
        self.define(block, param)
    }

    fn check_inst(&mut self, block: Block, inst: Inst) -> Check {
        let data = &self.function.insts[inst];
        ensure!(data.op != Op::Var || block == self.function.entry, "`var` stands outside the entry block");
        data.args.iter().try_for_each(|&arg| self.check_use(block, arg))?;
        self.typing.check(data)?;
        self.define(block, inst)
    }

    fn check_terminator(&mut self, block: Block, terminator: &'a Terminator) -> Check {
        let decls = self.typing.decls;
        terminator.values().try_for_each(|value| self.check_use(block, value))?;
        let has_void = terminator.operands().iter().any(|&value| self.typing.type_of(value) == decls.void());
        ensure!(!has_void, "an operand has no value");
        match *terminator {
            Terminator::Branch { condition, .. } => {
                let is_bool = self.typing.shape_of(condition) == Some(Scalar::BOOL.into());
                ensure!(is_bool, "a branch's condition is not a bool");
            }
            Terminator::Switch { selector, ref cases, ref edges } => {
                let shape = self.typing.shape_of(selector).filter(|shape| shape.is_scalar());
                let scalar = shape.map(|shape| shape.scalar).filter(|scalar| scalar.kind == Kind::Int);
                check_cases(scalar.ok_or("a switch's selector is not an integer")?, cases, edges)?;
            }
            Terminator::Return(value) => {
                let ty = value.map_or(decls.void(), |value| self.typing.type_of(value));
                ensure!(ty == self.function.result, "what is returned is not of the function's result type");
            }
            Terminator::Exit { opcode, ref args } => check_exit(opcode, args.len())?,
            Terminator::Jump(_) | Terminator::Unreachable => {}
        }
        terminator.edges().iter().try_for_each(|edge| self.check_edge(block, edge))
    }

    fn check_edge(&mut self, from: Block, edge: &'a Edge) -> Check {
        let params = &self.function.blocks[edge.block].params;
        let (given, wanted) = (edge.args.len(), params.len());
        ensure!(given == wanted, "an edge passes {given} values to a block that takes {wanted}");
        for (position, (&arg, &param)) in (1..).zip(edge.args.iter().zip(params)) {
            let fits = self.typing.type_of(arg) == self.function.insts[param].ty;
            ensure!(fits, "value {position} of an edge is not of the parameter's type");
        }
        if wanted > 0 {
            let twin = self.arrivals[edge.block].replace((from, edge)).filter(|&(source, _)| source == from);
            ensure!(twin.is_none_or(|(_, twin)| twin == edge), "two edges to one block pass different values");
        }
        Ok(())
    }
}

fn check_cases(selector: Scalar, cases: &[u64], edges: &[Edge]) -> Check {
    ensure!(edges.len() == cases.len() + 1, "a switch needs one edge for each case, and a default");
    let mut sorted = cases.to_vec();
    sorted.sort_unstable();
    ensure!(sorted.last().is_none_or(|&case| case <= selector.mask()), "a case does not fit the selector's type");
    ensure!(sorted.windows(2).all(|pair| pair[0] != pair[1]), "a switch lists a case twice");
    Ok(())
}

fn check_exit(opcode: spv::Op, operands: usize) -> Check {
    use spv::Op::*;
    let wanted = match opcode {
        Kill | TerminateInvocation | IgnoreIntersectionKHR | TerminateRayKHR => 0..=0,
        EmitMeshTasksEXT => 3..=4,
        _ => return Err(format!("Op{opcode:?} does not end an invocation")),
    };
    ensure!(wanted.contains(&operands), "Op{opcode:?} cannot take {operands} operands");
    Ok(())
}
