//! Parsing the parts of a statement: types, constants, raw operands and attributes.

use super::{Entity, Parser};
use crate::formats::text::Parsed;
use crate::formats::text::lexer::Token;
use crate::ir::literal::{default_scalar, extended_names, parse_instruction, parse_opcode, parse_scalar, parse_shape};
use crate::ir::{
    Decoration, Flags, Freedoms, Func, Global, GlobalKind, Loc, Location, Notes, Operand, Raw, Scalar, Shape, Type,
    TypeKind, spv,
};
use std::str::FromStr;

/// How deeply the types and constants of one statement may nest. The verifier allows types a little less.
const MAX_DEPTH: u32 = 260;

/// The spelling of a number or a boolean.
fn scalar_text<'a>(token: &Token<'a>) -> Option<&'a str> {
    match *token {
        Token::Number(text) | Token::Word(text @ ("true" | "false" | "inf" | "nan")) => Some(text),
        _ => None,
    }
}

fn starts_bare_constant(token: &Token) -> bool {
    scalar_text(token).is_some() || matches!(token, Token::Mark("(") | Token::Word("undef" | "null"))
}

pub fn starts_type(token: &Token) -> bool {
    match token {
        Token::Word(word) => *word == "void" || parse_shape(word).is_some(),
        Token::Label(label) => label.sigil == '$',
        _ => matches!(token, Token::Mark("*" | "[")),
    }
}

pub fn starts_operand(token: &Token) -> bool {
    let is_plain = matches!(token, Token::Label(_) | Token::Text(_) | Token::Mark("&") | Token::Word("self"));
    is_plain || starts_type(token) || starts_bare_constant(token)
}

/// Lists, numbers and labels.
impl Parser<'_> {
    /// One or more items, with commas between them.
    pub fn separated<T>(&mut self, mut read: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![read(self)?];
        while self.cursor.eat(",") && !self.cursor.is_at(")") {
            items.push(read(self)?);
        }
        Ok(items)
    }

    /// Any number of items in round brackets.
    pub fn bracketed<T>(&mut self, read: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.cursor.expect("(")?;
        let items = if self.cursor.is_at(")") { Vec::new() } else { self.separated(read)? };
        self.cursor.expect(")")?;
        Ok(items)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.cursor.fault(format!("this is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Parsed<u64> {
        self.cursor.take(&format!("a value that fits {scalar}"), |token| parse_scalar(scalar, scalar_text(token)?))
    }

    pub fn number(&mut self) -> Parsed<u32> {
        self.scalar(Scalar::I32).map(|word| word as u32)
    }

    /// An enumerant, by name or by number.
    pub fn enumerant<T: FromStr>(&mut self, what: &str, number: fn(T) -> u32) -> Parsed<u32> {
        match self.cursor.peek() {
            Token::Number(_) => self.number(),
            _ => self.cursor.word(what, |word| word.parse().ok().map(number)),
        }
    }

    /// What the next label stands for, if `pick` accepts it as `what`.
    fn entity<T>(&mut self, sigil: char, what: &str, pick: fn(Entity) -> Option<T>) -> Parsed<T> {
        let (at, label) = (self.cursor, self.cursor.label(sigil)?);
        let &entity =
            self.entities.get(label).ok_or_else(|| at.fault(format!("`{label}` is not declared before this")))?;
        pick(entity).ok_or_else(|| at.fault(format!("`{label}` is not {what}")))
    }

    pub fn function(&mut self) -> Parsed<Func> {
        self.entity('@', "a function", |entity| if let Entity::Func(func) = entity { Some(func) } else { None })
    }

    pub fn global(&mut self) -> Parsed<Global> {
        self.entity('@', "a value", |entity| if let Entity::Global(global) = entity { Some(global) } else { None })
    }
}

/// Types and constants.
impl Parser<'_> {
    pub fn storage_class(&mut self) -> Parsed<spv::StorageClass> {
        self.cursor.word("a storage class such as `Function`", |word| word.parse().ok())
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        if !matches!(self.cursor.peek(), Token::Label(_)) {
            let kind = self.nested(Self::type_kind)?;
            return Ok(self.module.decls.intern_type(kind));
        }
        self.entity('$', "a type", |entity| match entity {
            Entity::Type(ty) | Entity::Forward(ty) => Some(ty),
            _ => None,
        })
    }

    /// A type that is spelled out.
    pub fn type_kind(&mut self) -> Parsed<TypeKind> {
        if self.cursor.eat("void") {
            return Ok(TypeKind::Void);
        }
        if self.cursor.eat("*") {
            return Ok(TypeKind::Pointer { class: self.storage_class()?, pointee: self.ty()? });
        }
        if self.cursor.eat("[") {
            let kind = self.array()?;
            self.cursor.expect("]")?;
            return Ok(kind);
        }
        let (shape, signed) = self.cursor.word("a type", parse_shape)?;
        let ty = self.module.decls.numeric_type(shape, signed);
        Ok(self.module.decls.type_kind(ty).clone())
    }

    fn array(&mut self) -> Parsed<TypeKind> {
        let length = if starts_type(self.cursor.peek()) {
            let ty = self.ty()?;
            if !starts_bare_constant(self.cursor.peek()) {
                return Ok(TypeKind::Array { element: ty, length: None });
            }
            self.bare_constant(ty)?
        } else if starts_bare_constant(self.cursor.peek()) {
            let ty = self.module.decls.numeric_type(Scalar::I32.into(), false);
            self.bare_constant(ty)?
        } else {
            self.global()?
        };
        self.cursor.expect("x")?;
        Ok(TypeKind::Array { element: self.ty()?, length: Some(length) })
    }

    /// A global or a constant. Unless it states its type, it has the type `hint`, or else its default type.
    pub fn constant(&mut self, hint: Option<Type>) -> Parsed<Global> {
        let ty = match (self.cursor.peek(), hint) {
            (token, _) if starts_type(token) => self.ty()?,
            (Token::Label(_), _) => return self.global(),
            (token, _) if !starts_bare_constant(token) => return Err(self.cursor.expected("a value")),
            (_, Some(hint)) => hint,
            (_, None) => self.default_type()?,
        };
        self.bare_constant(ty)
    }

    /// The type of the number, or the vector of numbers, that comes next.
    fn default_type(&mut self) -> Parsed<Type> {
        let mut ahead = self.cursor;
        let is_vector = ahead.eat("(");
        let first = scalar_text(ahead.peek());
        let mut rows = 1;
        while is_vector && rows < 4 && ahead.advanced().is_at(",") {
            (ahead, rows) = (ahead.advanced().advanced(), rows + 1);
        }
        let first = first.ok_or_else(|| self.cursor.fault("this constant needs its type before it"))?;
        Ok(self.module.decls.numeric_type(Shape::vector(default_scalar(first), rows), true))
    }

    fn bare_constant(&mut self, ty: Type) -> Parsed<Global> {
        let kind = self.nested(|parser| parser.constant_kind(ty))?;
        Ok(self.module.decls.intern_global(ty, kind))
    }

    /// The value of a constant of type `ty`.
    pub fn constant_kind(&mut self, ty: Type) -> Parsed<GlobalKind> {
        if self.cursor.eat("undef") {
            return Ok(GlobalKind::Undef);
        }
        if self.cursor.is_at("(") {
            let mut indices = 0..;
            let part = |parser: &mut Self| {
                let part = indices.next().and_then(|index| parser.module.decls.part_type(ty, index));
                let part = part.ok_or_else(|| parser.cursor.fault("the constant's type has no such part"))?;
                parser.constant(Some(part))
            };
            return self.bracketed(part).map(GlobalKind::Composite);
        }
        let global = match self.module.decls.shape(ty) {
            _ if self.cursor.eat("null") => self.module.decls.zero(ty),
            Some(shape) => {
                let lane = self.scalar(shape.scalar)?;
                self.module.decls.constant(ty, &vec![lane; shape.lanes()])
            }
            None => return Err(self.cursor.expected("`null`, `undef` or the parts in brackets")),
        };
        Ok(self.module.decls.global_kind(global).clone())
    }
}

/// Raw instructions and attributes.
impl Parser<'_> {
    pub fn is_at_opcode(&self) -> bool {
        matches!(self.cursor.peek(), Token::Word(word) if word.starts_with("Op"))
    }

    pub fn opcode(&mut self) -> Parsed<spv::Op> {
        self.cursor.word("the name of a SPIR-V instruction", parse_opcode)
    }

    /// The name of a raw instruction, which the caller gives its operands.
    pub fn raw_name(&mut self) -> Parsed<Raw> {
        self.cursor.word("the name of a SPIR-V instruction", parse_instruction)
    }

    /// A raw instruction that uses no local value.
    pub fn raw(&mut self) -> Parsed<Raw> {
        let named = self.raw_name()?;
        Ok(Raw { operands: self.operands(Self::operand)?, ..named })
    }

    /// Any number of operands. After an instruction set, its instruction may be given by name.
    pub fn operands(&mut self, mut read: impl FnMut(&mut Self) -> Parsed<Operand>) -> Parsed<Vec<Operand>> {
        if !starts_operand(self.cursor.peek()) {
            return Ok(Vec::new());
        }
        let mut set = None;
        self.separated(|parser| {
            let names = set.take().and_then(|set| parser.module.decls.import_name(set)).map(extended_names);
            if let (Some(mut names), Token::Word(word)) = (names, parser.cursor.peek())
                && word.starts_with(char::is_uppercase)
            {
                let named = |word| names.find(|&(_, name)| name == word).map(|(number, _)| Operand::Literal(number));
                return parser.cursor.word("an instruction of this set", named);
            }
            let operand = read(parser)?;
            set = if let Operand::Global(global) = operand { Some(global) } else { None };
            Ok(operand)
        })
    }

    pub fn operand(&mut self) -> Parsed<Operand> {
        match self.cursor.peek() {
            Token::Number(_) => self.number().map(Operand::Literal),
            Token::Text(_) => self.cursor.text().map(Operand::Text),
            Token::Label(label) if label.sigil == '@' => match self.entities.get(label) {
                Some(Entity::Func(_)) => self.function().map(Operand::Func),
                None if self.tolerates_unknown => {
                    self.saw_unknown = true;
                    self.cursor.advance();
                    Ok(Operand::Literal(0))
                }
                _ => self.global().map(Operand::Global),
            },
            token if starts_type(token) => {
                let ty = self.ty()?;
                let has_value = starts_bare_constant(self.cursor.peek());
                if has_value { self.bare_constant(ty).map(Operand::Global) } else { Ok(Operand::Type(ty)) }
            }
            _ => Err(self.cursor.expected("a number, a string, a type, a typed constant or a global")),
        }
    }

    /// A decoration or an execution mode: its number and its operands.
    pub fn attribute<T: FromStr>(&mut self, what: &str, number: fn(T) -> u32) -> Parsed<(u32, Vec<Operand>)> {
        let at = self.cursor;
        let known = if self.cursor.eat("Unknown") { None } else { Some(self.enumerant(what, number)?) };
        let operand = |parser: &mut Self| match parser.cursor.peek() {
            Token::Word(_) if at.is_at("BuiltIn") => {
                parser.enumerant("a built-in", |known: spv::BuiltIn| known as u32).map(Operand::Literal)
            }
            _ => parser.operand(),
        };
        let mut operands = if self.cursor.is_at("(") { self.bracketed(operand)? } else { Vec::new() };
        match (known, operands.first()) {
            (Some(known), _) => Ok((known, operands)),
            (None, Some(&Operand::Literal(unknown))) => Ok((unknown, operands.split_off(1))),
            _ => Err(at.fault("`Unknown` needs a number as its first operand")),
        }
    }

    pub fn decorations(&mut self, member: Option<u32>) -> Parsed<Vec<Decoration>> {
        let mut decorations = Vec::new();
        while matches!(self.cursor.peek(), Token::Word(word) if word.starts_with(char::is_uppercase)) {
            let (kind, operands) = self.attribute("a decoration", |known: spv::Decoration| known as u32)?;
            decorations.push(Decoration { member, kind, operands });
        }
        Ok(decorations)
    }

    /// `word(operands)`, which stands for an instruction with this opcode.
    fn debug_instruction(&mut self, word: &str, opcode: spv::Op) -> Parsed<Option<Raw>> {
        if !self.cursor.eat(word) {
            return Ok(None);
        }
        self.cursor.expect("(")?;
        let is_self = |parser: &mut Self| word == "debug" && parser.cursor.eat("self");
        let operands = self.operands(|parser| if is_self(parser) { Ok(Operand::Arg) } else { parser.operand() })?;
        self.cursor.expect(")")?;
        Ok(Some(Raw::new(opcode, operands)))
    }

    pub fn location(&mut self) -> Parsed<Loc> {
        let location = Location {
            line: self.debug_instruction("line", spv::Op::Line)?,
            debug_line: self.debug_instruction("debug_line", spv::Op::ExtInst)?,
            scope: self.debug_instruction("scope", spv::Op::ExtInst)?,
        };
        Ok(self.module.decls.intern_location(location))
    }

    pub fn notes(&mut self, notes: &mut Notes) -> Parsed<()> {
        notes.decorations.extend(self.decorations(None)?);
        if let Some(raw) = self.debug_instruction("debug", spv::Op::ExtInst)? {
            notes.debug = Some((raw, self.location()?));
        }
        Ok(())
    }

    pub fn flags(&mut self) -> Parsed<Flags> {
        let mut flags = Flags::default();
        loop {
            if self.cursor.eat("precise") {
                flags.precise = true;
            } else if self.cursor.eat("relaxed") {
                flags.relaxed = true;
            } else if self.cursor.eat("nonuniform") {
                flags.non_uniform = true;
            } else if self.cursor.eat("fast") {
                let freedoms =
                    self.bracketed(|parser| parser.cursor.word("a freedom such as `nnan`", Freedoms::named))?;
                flags.fast_math = Some(freedoms.into_iter().collect());
            } else {
                return Ok(flags);
            }
        }
    }

    /// The words of `control(…)`, or a single 0 without it.
    pub fn control(&mut self) -> Parsed<Vec<u32>> {
        let words = if self.cursor.eat("control") { self.bracketed(Self::number)? } else { Vec::new() };
        Ok(if words.is_empty() { vec![0] } else { words })
    }
}
