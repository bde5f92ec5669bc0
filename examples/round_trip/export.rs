//! Hands a function to eggshade's builder. Variables become locals, which eggshade turns into SSA values.

use crate::language::{BUFFER_WORDS, Expression, Function, Operator, Statement};
use eggshade::build::{Builder, Effect, Type, Value};
use eggshade::{Error, Module};

struct Exporter {
    builder: Builder,
    locals: Vec<Value>,
    words: Value,
}

pub fn export(function: &Function) -> Result<Module, Error> {
    let mut builder = Builder::new("f");
    let array = builder.array(Type::U32, BUFFER_WORDS as u32)?;
    let buffer = builder.buffer(0, 0, &[array])?;
    let (words, zero, mut locals) = (builder.member(buffer, 0)?, builder.constant(0u32)?, Vec::new());
    for variable in 0..function.variables {
        let first = if variable < 2 { builder.param(Type::U32)? } else { zero };
        locals.push(builder.local(Type::U32)?);
        builder.store(locals[variable], first)?;
    }
    let mut exporter = Exporter { builder, locals, words };
    exporter.statements(&function.body)?;
    exporter.builder.finish(zero)
}

impl Exporter {
    fn statements(&mut self, statements: &[Statement]) -> Result<(), Error> {
        statements.iter().try_for_each(|statement| match statement {
            Statement::Assign(variable, value) => {
                let value = self.value(value)?;
                self.builder.store(self.locals[*variable], value)
            }
            Statement::Store(index, value) => {
                let (word, value) = (self.word(index)?, self.value(value)?);
                self.builder.store(word, value)
            }
            Statement::If(condition, yes, no) => {
                let condition = self.truth(condition)?;
                self.builder.begin_if(condition)?;
                self.statements(yes)?;
                self.builder.begin_else(&[])?;
                self.statements(no)?;
                self.builder.end_if(&[]).map(drop)
            }
            Statement::Loop(body) => {
                self.builder.begin_loop(&[])?;
                self.statements(body)?;
                self.builder.end_loop(&[]).map(drop)
            }
            Statement::Break => self.builder.break_loop(&[]),
            Statement::Continue => self.builder.continue_loop(&[]),
            Statement::Return(value) => {
                let value = self.value(value)?;
                self.builder.early_return(&[value])
            }
        })
    }

    fn word(&mut self, index: &Expression) -> Result<Value, Error> {
        let index = self.value(index)?;
        self.builder.access(self.words, &[index])
    }

    fn truth(&mut self, condition: &Expression) -> Result<Value, Error> {
        let operands = [self.value(condition)?, self.builder.constant(0u32)?];
        self.builder.op("ine", &operands)
    }

    fn value(&mut self, expression: &Expression) -> Result<Value, Error> {
        match expression {
            Expression::Number(number) => self.builder.constant(*number),
            Expression::Read(variable) => self.builder.load(self.locals[*variable]),
            Expression::Load(index) => self.word(index).and_then(|word| self.builder.load(word)),
            Expression::Choose(operands) => {
                let operands = [self.truth(&operands[0])?, self.value(&operands[1])?, self.value(&operands[2])?];
                self.builder.op("select", &operands)
            }
            Expression::Binary(operator, operands) => {
                let operands = [self.value(&operands[0])?, self.value(&operands[1])?];
                self.binary(*operator, operands)
            }
        }
    }

    fn binary(&mut self, operator: Operator, [a, mut b]: [Value; 2]) -> Result<Value, Error> {
        let builder = &mut self.builder;
        let Some(&(_, op)) = crate::OPS.iter().find(|&&(known, _)| known == operator) else {
            return Ok(builder.opaque("crc", Effect::Pure, &[a, b], &[Type::U32])?[0]);
        };
        // eggshade leaves a shift by 32 or more undefined.
        if matches!(operator, Operator::ShiftLeft | Operator::ShiftRight) {
            let mask = builder.constant(31u32)?;
            b = builder.op("and", &[b, mask])?;
        }
        let result = builder.op(op.name(), &[a, b])?;
        if builder.type_of(result)? != Type::BOOL {
            return Ok(result);
        }
        let operands = [result, builder.constant(1u32)?, builder.constant(0u32)?];
        builder.op("select", &operands)
    }
}
