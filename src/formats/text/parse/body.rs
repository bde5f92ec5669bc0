//! Parsing a function. Its blocks and their parameters are made first, so that edges may lead forwards.

use super::terms::{starts_operand, starts_type};
use super::{FunctionText, Parser};
use crate::formats::text::Parsed;
use crate::formats::text::infer::{self, Inferred};
use crate::formats::text::lexer::{Cursor, Label, Token};
use crate::ir::{
    Args, Block, DebugValue, Edge, Func, Inst, InstData, Loc, Merge, Notes, Op, Operand, Raw, Scalar, Terminator, Type,
    Value, spv,
};
use crate::support::hash::HashMap;

type Locals<'a> = HashMap<&'a Label, (Value, Type)>;

/// Signatures and values.
impl<'a> Parser<'a> {
    /// Reads the first line of a function, and gives its parameters.
    pub fn signature(&mut self, func: Func, header: Cursor<'a>) -> Parsed<Locals<'a>> {
        self.statement(header.advanced(), |parser| {
            let mut notes = Notes { name: parser.cursor.label('@')?.name.clone(), ..Notes::default() };
            parser.params(func, parser.module.functions[func].entry)?;
            if parser.cursor.eat("->") {
                parser.module.functions[func].result = parser.ty()?;
            }
            parser.module.functions[func].control = parser.control()?[0];
            parser.notes(&mut notes)?;
            parser.module.functions[func].notes = notes;
            parser.cursor.expect("{")
        })?;
        Ok(std::mem::take(&mut self.locals))
    }

    fn params(&mut self, func: Func, block: Block) -> Parsed<()> {
        let param = |parser: &mut Self| {
            let (at, label) = (parser.cursor, parser.cursor.label('%')?);
            parser.cursor.expect(":")?;
            let ty = parser.ty()?;
            let param = parser.module.functions[func].add_param(block, ty);
            parser.finish_inst(func, param, (at, Some(label)), block == parser.module.functions[func].entry)
        };
        self.bracketed(param).map(drop)
    }

    /// Reads the attributes that end an instruction or a parameter, and binds its label.
    fn finish_inst(
        &mut self,
        func: Func,
        inst: Inst,
        (at, label): (Cursor<'a>, Option<&'a Label>),
        has_notes: bool,
    ) -> Parsed<()> {
        self.module.functions[func].insts[inst].flags = self.flags()?;
        if has_notes {
            let mut notes = Notes { name: label.and_then(|label| label.name.clone()), ..Notes::default() };
            self.notes(&mut notes)?;
            // The older spelling of `debug_declare`.
            if let Some((raw, loc)) = notes.debug.take()
                && let [_, _, Operand::Global(variable), _, Operand::Global(expression), ..] = raw.operands[..]
            {
                let (function, value, path) = (&mut self.module.functions[func], Some(inst.into()), Default::default());
                let record = DebugValue { variable, expression, path, value, in_memory: true, loc, after: None };
                function.append_debug_value(function.entry, record);
            }
            self.module.functions[func].inst_notes.extend((notes != Notes::default()).then_some((inst, notes)));
        } else if let Some(name) = label.and_then(|label| label.name.clone())
            && self.module.functions[func].insts[inst].op != Op::Param
        {
            self.module.functions[func].inst_notes.insert(inst, Notes { name: Some(name), ..Notes::default() });
        }
        self.places.insts.insert((func, inst), at.offset());
        let ty = self.module.functions[func].insts[inst].ty;
        match label.filter(|label| self.locals.insert(label, (inst.into(), ty)).is_some()) {
            Some(label) => Err(at.fault(format!("`{label}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn is_at_local(&self) -> bool {
        matches!(self.cursor.peek(), Token::Label(label) if label.sigil == '%')
    }

    fn value(&mut self, hint: Option<Type>) -> Parsed<(Value, Type)> {
        if !self.is_at_local() {
            let global = self.constant(hint)?;
            return Ok((global.into(), self.module.decls.global_type(global)));
        }
        let (at, label) = (self.cursor, self.cursor.label('%')?);
        self.locals.get(label).copied().ok_or_else(|| at.fault(format!("`{label}` is not defined before this")))
    }

    /// Passes over an operand, and gives its type if it is a name.
    fn skip_value(&mut self) -> Parsed<Option<Type>> {
        match self.cursor.peek() {
            Token::Label(label) if label.sigil != '$' => return Ok(Some(self.value(None)?.1)),
            token if starts_type(token) => _ = self.ty()?,
            token if !starts_operand(token) => return Err(self.cursor.expected("a value")),
            _ => {}
        }
        let mut depth = 0;
        loop {
            depth += i32::from(self.cursor.is_at("(")) - i32::from(self.cursor.is_at(")"));
            self.cursor.advance();
            if depth <= 0 || *self.cursor.peek() == Token::End {
                return Ok(None);
            }
        }
    }

    /// An instruction's operands and immediate, and the operands' types.
    ///
    /// A constant may take its type from what follows it, so the list is read twice.
    fn operation(&mut self, op: Op, stated: Option<Type>) -> Parsed<(InstData, Vec<Type>)> {
        let mut data = InstData::new(op, self.module.decls.void(), []);
        let skip = |parser: &mut Self| Ok((parser.cursor, parser.skip_value()?));
        let mut operands = if op == Op::Call {
            data.imm = self.function()?.as_u32();
            self.bracketed(skip)?
        } else {
            self.separated(skip)?
        };
        if matches!(op, Op::Load | Op::Store) && self.cursor.eat("align") {
            self.cursor.expect("(")?;
            data.imm = self.number()?;
            self.cursor.expect(")")?;
        }
        let end = self.cursor;
        if let Some((index, _)) = operands.pop_if(|_| op.has_lane()) {
            self.cursor = index;
            data.imm = self.number()?;
        }
        let mut known: Vec<Option<Type>> = operands.iter().map(|&(_, ty)| ty).collect();
        for (index, (start, _)) in operands.into_iter().enumerate() {
            self.cursor = start;
            let (value, ty) = self.value(infer::operand(&self.module, (op, data.imm), index, &known, stated))?;
            data.args.push(value);
            known[index] = Some(ty);
        }
        self.cursor = end;
        Ok((data, known.into_iter().flatten().collect()))
    }

    fn raw_inst(&mut self, ty: Type) -> Parsed<InstData> {
        let (named, mut args) = (self.raw_name()?, Args::new());
        let operands = self.operands(|parser| {
            if parser.is_at_local() {
                args.push(parser.value(None)?.0);
                return Ok(Operand::Arg);
            }
            let is_fixed = parser.cursor.eat("&");
            Ok(match parser.operand()? {
                Operand::Global(global) if !is_fixed && parser.module.decls.import_name(global).is_none() => {
                    args.push(global.into());
                    Operand::Arg
                }
                other => other,
            })
        })?;
        let raw = Raw { operands, decorations: self.decorations(None)?, ..named };
        Ok(InstData::new(Op::Raw, ty, args).with_imm(self.module.decls.intern_template(raw).as_u32()))
    }

    /// What follows the `=` of an instruction.
    fn inst_data(&mut self, stated: Option<Type>) -> Parsed<InstData> {
        if self.is_at_opcode() {
            return self.raw_inst(stated.unwrap_or(self.module.decls.void()));
        }
        let at = self.cursor;
        let op = self.cursor.word("an op", |word| Op::named(word).filter(|op| !matches!(op, Op::Param | Op::Raw)))?;
        let (data, inferred) = match (op, stated) {
            (Op::Var, Some(ty)) => return Ok(InstData::new(op, ty, [])),
            (Op::Var, None) => {
                let pointee = self.ty()?;
                (InstData::new(op, pointee, []), Some(Inferred::Pointer(spv::StorageClass::Function, pointee)))
            }
            (Op::Construct, Some(ty)) if !starts_operand(self.cursor.peek()) => return Ok(InstData::new(op, ty, [])),
            _ => {
                let (data, types) = self.operation(op, stated)?;
                let inferred = infer::result(&self.module, &data, &types);
                (data, inferred)
            }
        };
        let ty = match stated.map(Inferred::Known).or(inferred) {
            Some(Inferred::Known(ty)) => ty,
            Some(Inferred::Numeric(shape, signed)) => self.module.decls.numeric_type(shape, signed),
            Some(Inferred::Pointer(class, pointee)) => self.module.decls.pointer_type(class, pointee),
            None if op.signature().needs_result() || op == Op::Construct => {
                return Err(at.fault(format!("`{op}` needs its result's type here, as in `%x: f32x2 = {op} …`")));
            }
            None => return Err(at.fault(format!("`{op}` cannot take these operands"))),
        };
        Ok(InstData { ty, ..data })
    }
}

struct FunctionParser<'a, 'p> {
    parser: &'p mut Parser<'a>,
    func: Func,
    blocks: HashMap<&'a str, Block>,
    /// The position that the last `at` statement set.
    loc: Loc,
}

pub fn parse<'a>(parser: &mut Parser<'a>, func: Func, source: &FunctionText<'a>) -> Parsed<()> {
    let mut open = Some(parser.module.functions[func].entry);
    let mut body = FunctionParser { parser, func, blocks: HashMap::default(), loc: Loc::NONE };
    source.body.iter().filter(|line| line.ends_with(":")).try_for_each(|&line| body.declare_block(line))?;
    let unfinished = |line: Cursor| line.fault("the block before this has no terminator");
    for &line in &source.body {
        body.parser.begin(line);
        match (open, line.ends_with(":")) {
            (Some(_), true) => return Err(unfinished(line)),
            (None, true) => open = Some(body.block()?),
            (None, false) => return Err(line.expected("a block's label after a terminator")),
            (Some(block), false) => {
                open = body.statement(block)?;
                body.parser.cursor.finish()?;
            }
        }
    }
    if open.is_some() { Err(unfinished(source.end)) } else { Ok(()) }
}

impl<'a> FunctionParser<'a, '_> {
    fn declare_block(&mut self, line: Cursor<'a>) -> Parsed<()> {
        let block = self.parser.module.functions[self.func].add_block();
        self.parser.statement(line, |parser| {
            let name = parser.cursor.word("a block's label", Some)?;
            if self.blocks.insert(name, block).is_some() {
                return Err(line.fault(format!("`{name}` is defined twice")));
            }
            if parser.cursor.is_at("(") {
                parser.params(self.func, block)?;
            }
            parser.cursor.expect(":")
        })
    }

    fn block(&mut self) -> Parsed<Block> {
        self.parser.cursor.word("a block of this function", |name| self.blocks.get(name).copied())
    }

    /// Reads a statement of `block`, and gives the block back unless that has ended it.
    fn statement(&mut self, block: Block) -> Parsed<Option<Block>> {
        let offset = self.parser.cursor.offset();
        if self.parser.cursor.eat("at") {
            self.loc = self.parser.location()?;
        } else if self.parser.cursor.is_at("debug_value") || self.parser.cursor.is_at("debug_declare") {
            self.debug_value(block)?;
        } else if let Some(terminator) = self.terminator()? {
            let merge = self.merge()?;
            let data = &mut self.parser.module.functions[self.func].blocks[block];
            (data.terminator, data.merge, data.loc) = (terminator, merge, self.loc);
            self.parser.places.terminators.insert((self.func, block), offset);
            return Ok(None);
        } else {
            self.inst(block)?;
        }
        Ok(Some(block))
    }

    fn debug_value(&mut self, block: Block) -> Parsed<()> {
        let parser = &mut *self.parser;
        let in_memory = parser.cursor.is_at("debug_declare");
        parser.cursor.advance();
        let variable = parser.global()?;
        parser.cursor.expect(",")?;
        let expression = parser.global()?;
        let value = if parser.cursor.eat(",") { Some(parser.value(None)?.0) } else { None };
        let path =
            if parser.cursor.eat("part") { parser.bracketed(Parser::number)?.into() } else { Default::default() };
        let record = DebugValue { variable, expression, path, value, in_memory, loc: self.loc, after: None };
        parser.module.functions[self.func].append_debug_value(block, record);
        Ok(())
    }

    fn inst(&mut self, block: Block) -> Parsed<()> {
        let parser = &mut *self.parser;
        let (at, mut label, mut stated) = (parser.cursor, None, None);
        if parser.is_at_local() {
            label = Some(parser.cursor.label('%')?);
            stated = if parser.cursor.eat(":") { Some(parser.ty()?) } else { None };
            parser.cursor.expect("=")?;
        }
        let data = InstData { loc: self.loc, ..parser.inst_data(stated)? };
        let is_var = data.op == Op::Var;
        let inst = parser.module.functions[self.func].append(block, data);
        parser.finish_inst(self.func, inst, (at, label), is_var)
    }

    fn edge(&mut self) -> Parsed<Edge> {
        let (func, block) = (self.func, self.block()?);
        let mut indices = 0..;
        let arg = |parser: &mut Parser<'a>| {
            let function = &parser.module.functions[func];
            let param = indices.next().and_then(|index: usize| function.blocks[block].params.get(index));
            Ok(parser.value(param.map(|&param| function.insts[param].ty))?.0)
        };
        let args = if self.parser.cursor.is_at("(") { self.parser.bracketed(arg)? } else { Vec::new() };
        Ok(Edge { block, args: args.into() })
    }

    /// An edge that follows these words and marks.
    fn edge_after(&mut self, tokens: &[&str]) -> Parsed<Edge> {
        tokens.iter().try_for_each(|token| self.parser.cursor.expect(token))?;
        self.edge()
    }

    fn terminator(&mut self) -> Parsed<Option<Terminator>> {
        let parser = &mut *self.parser;
        Ok(Some(if parser.cursor.eat("jump") {
            Terminator::Jump(self.edge()?)
        } else if parser.cursor.eat("branch") {
            let condition = parser.value(None)?.0;
            Terminator::Branch { condition, edges: [self.edge_after(&[","])?, self.edge_after(&[","])?] }
        } else if parser.cursor.eat("switch") {
            self.switch()?
        } else if parser.cursor.eat("return") {
            let result = Some(parser.module.functions[self.func].result).filter(|&ty| ty != parser.module.decls.void());
            Terminator::Return(if starts_operand(parser.cursor.peek()) { Some(parser.value(result)?.0) } else { None })
        } else if parser.cursor.eat("exit") {
            let (opcode, has_args) = (parser.opcode()?, starts_operand(parser.cursor.peek()));
            let args = if has_args { parser.separated(|parser| Ok(parser.value(None)?.0))? } else { Vec::new() };
            Terminator::Exit { opcode, args: args.into() }
        } else if parser.cursor.eat("unreachable") {
            Terminator::Unreachable
        } else {
            return Ok(None);
        }))
    }

    fn switch(&mut self) -> Parsed<Terminator> {
        let (selector, ty) = self.parser.value(None)?;
        let scalar = self.parser.module.decls.shape(ty).map_or(Scalar::I32, |shape| shape.scalar);
        let (mut cases, mut edges) = (Vec::new(), vec![self.edge_after(&[",", "default", ":"])?]);
        while self.parser.cursor.eat(",") {
            cases.push(self.parser.scalar(scalar)?);
            edges.push(self.edge_after(&[":"])?);
        }
        Ok(Terminator::Switch { selector, cases, edges })
    }

    fn merge(&mut self) -> Parsed<Merge> {
        if !self.parser.cursor.eat("merge") {
            return Ok(Merge::None);
        }
        let merge = self.block()?;
        Ok(if self.parser.cursor.eat("continue") {
            Merge::Loop { merge, continuing: self.block()?, control: self.parser.control()?.into() }
        } else {
            Merge::Selection { merge, control: self.parser.control()?[0] }
        })
    }
}
