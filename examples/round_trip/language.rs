//! The IR of a small compiler, and its interpreter. Every value is a `u32`, and a truth is 0 or 1.

/// An index into a function's variables. The first two are its parameters.
pub type Variable = usize;

pub const BUFFER_WORDS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Min,
    Max,
    Less,
    Equal,
    /// An instruction that eggshade does not know.
    Crc,
}

#[derive(Clone, Debug)]
pub enum Expression {
    Number(u32),
    Read(Variable),
    /// A word of the buffer.
    Load(Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    Choose(Box<[Expression; 3]>),
}

#[derive(Clone, Debug)]
pub enum Statement {
    Assign(Variable, Expression),
    /// The index of a word, and its new value.
    Store(Expression, Expression),
    If(Expression, Vec<Statement>, Vec<Statement>),
    Loop(Vec<Statement>),
    Break,
    Continue,
    Return(Expression),
}

#[derive(Clone, Debug)]
pub struct Function {
    pub variables: usize,
    pub body: Vec<Statement>,
}

pub fn binary(operator: Operator, a: Expression, b: Expression) -> Expression {
    Expression::Binary(operator, Box::new([a, b]))
}

enum Exit {
    Break,
    Continue,
    Return(u32),
}

struct Machine<'a> {
    variables: Vec<u32>,
    buffer: &'a mut [u32; BUFFER_WORDS],
}

impl Function {
    pub fn run(&self, arguments: [u32; 2], buffer: &mut [u32; BUFFER_WORDS]) -> Option<u32> {
        let mut variables = vec![0; self.variables];
        variables[..2].copy_from_slice(&arguments);
        if let Err(Exit::Return(result)) = (Machine { variables, buffer }).run(&self.body) {
            Some(result)
        } else {
            None
        }
    }
}

impl Machine<'_> {
    fn run(&mut self, statements: &[Statement]) -> Result<(), Exit> {
        for statement in statements {
            match statement {
                Statement::Assign(variable, value) => self.variables[*variable] = self.value(value),
                Statement::Store(index, value) => self.buffer[self.value(index) as usize] = self.value(value),
                Statement::If(condition, yes, no) => self.run(if self.value(condition) != 0 { yes } else { no })?,
                Statement::Loop(body) => loop {
                    match self.run(body) {
                        Ok(()) | Err(Exit::Continue) => {}
                        Err(Exit::Break) => break,
                        Err(exit) => return Err(exit),
                    }
                },
                Statement::Break => return Err(Exit::Break),
                Statement::Continue => return Err(Exit::Continue),
                Statement::Return(value) => return Err(Exit::Return(self.value(value))),
            }
        }
        Ok(())
    }

    fn value(&self, expression: &Expression) -> u32 {
        match expression {
            Expression::Number(number) => *number,
            Expression::Read(variable) => self.variables[*variable],
            Expression::Load(index) => self.buffer[self.value(index) as usize],
            Expression::Choose(operands) => self.value(&operands[if self.value(&operands[0]) != 0 { 1 } else { 2 }]),
            Expression::Binary(operator, operands) => {
                let [a, b] = operands.each_ref().map(|operand| self.value(operand));
                match operator {
                    Operator::Add => a.wrapping_add(b),
                    Operator::Subtract => a.wrapping_sub(b),
                    Operator::Multiply => a.wrapping_mul(b),
                    Operator::And => a & b,
                    Operator::Or => a | b,
                    Operator::Xor => a ^ b,
                    Operator::ShiftLeft => a.wrapping_shl(b),
                    Operator::ShiftRight => a.wrapping_shr(b),
                    Operator::Min => a.min(b),
                    Operator::Max => a.max(b),
                    Operator::Less => (a < b).into(),
                    Operator::Equal => (a == b).into(),
                    Operator::Crc => (0..32).fold(a ^ b, |crc, _| crc >> 1 ^ ((crc & 1) * 0xedb8_8320)),
                }
            }
        }
    }
}
