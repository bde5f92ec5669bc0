//! Parsing a module: the order of the work, the header and the entry points.
//!
//! Declarations are read first and in order, then the signatures, then all that may name any of them.

mod body;
mod declarations;
mod terms;

use super::lexer::{Cursor, Label, Token, tokenize};
use super::{Fault, Parsed, VERSION};
use crate::ir::{
    Block, Declared, EntryPoint, Func, Function, Global, Inst, Module, Operand, Raw, Type, Value, VerifyError, spv,
    verify,
};
use crate::support::error::Error;
use crate::support::hash::HashMap;

/// What a label stands for.
#[derive(Clone, Copy)]
enum Entity {
    Type(Type),
    /// A pointer type that `forward` has announced.
    Forward(Type),
    Global(Global),
    Func(Func),
}

/// Where things stand in the text, for the verifier's findings.
#[derive(Default)]
struct Places {
    /// For each statement, how many declarations came before it, and its offset.
    statements: Vec<(usize, usize)>,
    functions: HashMap<Func, usize>,
    terminators: HashMap<(Func, Block), usize>,
    insts: HashMap<(Func, Inst), usize>,
}

struct Parser<'a> {
    module: Module,
    cursor: Cursor<'a>,
    entities: HashMap<&'a Label, Entity>,
    /// The values of the function at hand, with their types.
    locals: HashMap<&'a Label, (Value, Type)>,
    /// How many types and constants are open around the cursor.
    depth: u32,
    /// Whether an unknown global may yet be declared further down. If so, `saw_unknown` notes that one was named.
    tolerates_unknown: bool,
    saw_unknown: bool,
    places: Places,
}

/// The statements of one function.
struct FunctionText<'a> {
    header: Cursor<'a>,
    body: Vec<Cursor<'a>>,
    /// The closing brace.
    end: Cursor<'a>,
}

/// Reads and verifies a module.
pub fn parse(text: &str) -> Result<Module, Error> {
    tokenize(text).and_then(|tokens| parse_statements(Cursor::statements(&tokens))).map_err(|fault| fault.locate(text))
}

fn parse_statements<'a>(mut statements: impl Iterator<Item = Cursor<'a>>) -> Parsed<Module> {
    let first = statements.next().ok_or_else(|| Fault::new(0, "the text is empty"))?;
    let (outside, sources) = split(std::iter::once(first).chain(statements))?;
    let mut parser = Parser {
        module: Module::new(),
        cursor: first,
        entities: HashMap::default(),
        locals: HashMap::default(),
        depth: 0,
        tolerates_unknown: false,
        saw_unknown: false,
        places: Places::default(),
    };
    let (late, early): (Vec<_>, Vec<_>) = outside.iter().partition(|line| line.is_at("entry") || line.is_at("source"));
    let funcs: Vec<Func> = sources.iter().map(|source| parser.announce(source.header)).collect::<Parsed<_>>()?;
    parser.declarations(&early)?;
    let params = funcs.iter().zip(&sources).map(|(&func, source)| parser.signature(func, source.header));
    let params: Vec<_> = params.collect::<Parsed<_>>()?;
    late.into_iter().try_for_each(|line| parser.statement(line, Parser::outer_statement))?;
    for ((&func, source), params) in funcs.iter().zip(&sources).zip(params) {
        parser.locals = params;
        body::parse(&mut parser, func, source)?;
    }
    verify(&parser.module).map_err(|error| Fault::new(parser.offset_of(&error), error.message))?;
    Ok(parser.module)
}

/// The statements outside the functions, and the functions.
fn split<'a>(mut statements: impl Iterator<Item = Cursor<'a>>) -> Parsed<(Vec<Cursor<'a>>, Vec<FunctionText<'a>>)> {
    let (mut outside, mut sources) = (Vec::new(), Vec::new());
    while let Some(header) = statements.next() {
        if !header.is_at("fn") {
            outside.push(header);
            continue;
        }
        let mut body = Vec::new();
        let end = loop {
            match statements.next().filter(|line| !line.is_at("fn")) {
                Some(line) if line.is_at("}") => break line,
                Some(line) => body.push(line),
                None => return Err(header.fault("this function has no closing `}` on a line of its own")),
            }
        };
        end.advanced().finish()?;
        sources.push(FunctionText { header, body, end });
    }
    Ok((outside, sources))
}

impl<'a> Parser<'a> {
    /// Moves to the start of a statement.
    fn begin(&mut self, line: Cursor<'a>) {
        self.cursor = line;
        self.places.statements.push((self.module.decls.order().len(), line.offset()));
    }

    /// Reads a whole statement with `read`.
    fn statement<T>(&mut self, line: Cursor<'a>, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.begin(line);
        let result = read(self)?;
        self.cursor.finish()?;
        Ok(result)
    }

    fn offset_of(&self, error: &VerifyError) -> usize {
        let places = &self.places;
        let in_function = |func| {
            let inst = error.inst.and_then(|inst| places.insts.get(&(func, inst)));
            let terminator = error.block.and_then(|block| places.terminators.get(&(func, block)));
            inst.or(terminator).or(places.functions.get(&func)).copied()
        };
        let declaration = |declared: Declared| {
            let index = self.module.decls.order().iter().position(|&other| other == declared)?;
            places.statements.iter().rfind(|&&(before, _)| before <= index).map(|&(_, offset)| offset)
        };
        error.func.and_then(in_function).or(error.declared.and_then(declaration)).unwrap_or(0)
    }

    fn define(&mut self, at: Cursor<'a>, label: &'a Label, entity: Entity) -> Parsed<()> {
        match self.entities.insert(label, entity) {
            Some(_) => Err(at.fault(format!("`{label}` is defined twice"))),
            None => Ok(()),
        }
    }

    /// Makes a function known by its label.
    fn announce(&mut self, header: Cursor<'a>) -> Parsed<Func> {
        let func = self.module.functions.push(Function::new(self.module.decls.void()));
        let label = header.advanced().label('@')?;
        self.places.functions.insert(func, header.offset());
        self.define(header.advanced(), label, Entity::Func(func))?;
        Ok(func)
    }

    /// Any statement outside a function but a declaration.
    fn outer_statement(&mut self) -> Parsed<()> {
        let start = self.cursor;
        match self.cursor.word("a declaration", Some)? {
            "sir" => {
                let version = self.number()?;
                if version != VERSION {
                    return Err(
                        start.fault(format!("this is version {version} of the format; only {VERSION} is known"))
                    );
                }
            }
            "spirv" => self.module.version = self.cursor.take("a version from 1.0 to 1.6", spirv_version)?,
            "generator" => self.module.generator = self.number()?,
            "capability" => {
                let read = |parser: &mut Self| parser.enumerant("a capability", |known: spv::Capability| known as u32);
                let added = self.separated(read)?;
                self.module.capabilities.extend(added.into_iter().filter(|&one| one != spv::Capability::Shader as u32));
            }
            "without" => {
                self.cursor.expect("Shader")?;
                self.module.capabilities.retain(|&capability| capability != spv::Capability::Shader as u32);
            }
            "extension" => self.module.extensions.push(self.cursor.text()?),
            "memory_model" => {
                self.module.memory_model = [
                    self.enumerant("an addressing model", |known: spv::AddressingModel| known as u32)?,
                    self.enumerant("a memory model", |known: spv::MemoryModel| known as u32)?,
                ];
            }
            "source" => {
                let raw = self.raw()?;
                self.module.sources.push(raw);
            }
            "entry" => self.entry_point()?,
            _ => return Err(start.expected("a declaration")),
        }
        Ok(())
    }

    fn entry_point(&mut self) -> Parsed<()> {
        let model = self.cursor.word("an execution model such as `GLCompute`", |word| word.parse().ok())?;
        let func = self.function()?;
        let name = match (self.cursor.peek(), &self.module.functions[func].notes.name) {
            (Token::Text(_), _) | (_, None) => self.cursor.text()?,
            (_, Some(name)) => name.clone(),
        };
        let interface = if self.cursor.is_at("(") { self.bracketed(Self::global)? } else { Vec::new() };
        let mut modes = Vec::new();
        while *self.cursor.peek() != Token::End {
            let (mode, operands) = self.attribute("an execution mode", |known: spv::ExecutionMode| known as u32)?;
            let has_ids = operands.iter().any(|operand| !matches!(operand, Operand::Literal(_) | Operand::Text(_)));
            let opcode = if has_ids { spv::Op::ExecutionModeId } else { spv::Op::ExecutionMode };
            modes.push(Raw::new(opcode, std::iter::once(Operand::Literal(mode)).chain(operands)));
        }
        self.module.entry_points.push(EntryPoint { model, func, name, interface, modes });
        Ok(())
    }
}

fn spirv_version(token: &Token) -> Option<u32> {
    let Token::Number(text) = token else { return None };
    let minor: u32 = text.strip_prefix("1.")?.parse().ok()?;
    (minor <= 6).then_some(1 << 16 | minor << 8)
}
