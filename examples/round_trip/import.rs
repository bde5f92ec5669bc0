//! Takes a function back from eggshade's view. Each SSA value becomes a variable.

use crate::language::{Expression, Function, Operator, Statement, binary};
use eggshade::Op;
use eggshade::view::{self, Constant, Construct, Edge, Instruction, Operand, Terminator};

/// The blocks that end the current construct and its innermost loop.
#[derive(Clone, Copy, Default)]
struct Exits {
    merge: Option<usize>,
    header: Option<usize>,
    after_loop: Option<usize>,
}

struct Importer<'a> {
    blocks: &'a [view::Block],
    variables: usize,
}

pub fn import(function: &view::Function) -> Function {
    let count = |block: &view::Block| block.params.len() + block.instructions.iter().flat_map(|it| &it.results).count();
    let mut importer = Importer { blocks: &function.blocks, variables: function.blocks.iter().map(count).sum() };
    let body = importer.region(0, Exits::default());
    Function { variables: importer.variables, body }
}

impl Importer<'_> {
    /// The code from `block` to the end of the construct that it is in.
    fn region(&mut self, block: usize, exits: Exits) -> Vec<Statement> {
        let (mut code, merge) = match self.blocks[block].construct {
            Some(Construct::Loop { merge, .. }) => {
                let inner = Exits { merge: None, header: Some(block), after_loop: Some(merge) };
                (vec![Statement::Loop(self.block(block, inner))], merge)
            }
            Some(Construct::Selection { merge, .. }) => {
                (self.block(block, Exits { merge: Some(merge), ..exits }), merge)
            }
            _ => return self.block(block, exits),
        };
        code.extend(self.region(merge, exits));
        code
    }

    fn block(&mut self, block: usize, exits: Exits) -> Vec<Statement> {
        let mut code: Vec<Statement> = self.blocks[block].instructions.iter().map(statement).collect();
        match &self.blocks[block].terminator {
            Terminator::Jump(edge) => code.extend(self.edge(edge, exits)),
            Terminator::Branch { condition, if_true, if_false, .. } => {
                code.push(Statement::If(value(condition), self.edge(if_true, exits), self.edge(if_false, exits)))
            }
            Terminator::Return(results) => code.push(Statement::Return(value(&results[0]))),
            Terminator::Unreachable => {}
            other => panic!("nothing in the input leads to {other:?}"),
        }
        code
    }

    /// Sets the target's parameters all at once, by way of new variables, and goes there.
    fn edge(&mut self, edge: &Edge, exits: Exits) -> Vec<Statement> {
        let spare = self.variables..self.variables + edge.arguments.len();
        self.variables = spare.end;
        let saves =
            spare.clone().zip(&edge.arguments).map(|(spare, argument)| Statement::Assign(spare, value(argument)));
        let params = self.blocks[edge.block].params.iter().zip(spare);
        let mut code: Vec<Statement> = saves
            .chain(params.map(|(param, spare)| Statement::Assign(param.number, Expression::Read(spare))))
            .collect();
        match Some(edge.block) {
            to if to == exits.merge => {}
            to if to == exits.header => code.push(Statement::Continue),
            to if to == exits.after_loop => code.push(Statement::Break),
            _ => code.extend(self.region(edge.block, exits)),
        }
        code
    }
}

/// A pointer into the buffer is the index of its word.
fn value(operand: &Operand) -> Expression {
    match operand {
        Operand::Value(value) => Expression::Read(value.number),
        Operand::Constant(Constant::Scalar(scalar)) => Expression::Number(scalar.bits() as u32),
        _ => Expression::Number(0),
    }
}

fn statement(instruction: &Instruction) -> Statement {
    use {Expression::Number, Operator::*};
    let operand = |index: usize| value(&instruction.operands[index]);
    let negated = |truth| binary(Xor, truth, Number(1));
    let result = match instruction.op {
        Op::Store => return Statement::Store(operand(0), operand(1)),
        Op::Load => Expression::Load(Box::new(operand(0))),
        Op::Access => operand(instruction.operands.len() - 1),
        Op::Opaque => binary(Crc, operand(0), operand(1)),
        Op::Select => Expression::Choose(Box::new([0, 1, 2].map(operand))),
        Op::INe => negated(binary(Equal, operand(0), operand(1))),
        Op::ULe => negated(binary(Less, operand(1), operand(0))),
        Op::Not if instruction.results[0].ty.is_bool() => negated(operand(0)),
        Op::Not => binary(Xor, operand(0), Number(u32::MAX)),
        Op::INeg => binary(Subtract, Number(0), operand(0)),
        Op::UClamp => binary(Min, binary(Max, operand(0), operand(1)), operand(2)),
        op => match crate::OPS.iter().find(|&&(_, known)| known == op) {
            Some(&(operator, _)) => binary(operator, operand(0), operand(1)),
            None => panic!("this compiler has no `{op}`"),
        },
    };
    Statement::Assign(instruction.results[0].number, result)
}
