//! Parsing the declarations of types, constants and variables.
//!
//! Each follows what it is made of. Only decorations and raw constants may name a global further down: such a
//! statement is read a second time once all are known.

use super::{Entity, Parser};
use crate::formats::text::Parsed;
use crate::formats::text::lexer::{Cursor, Token};
use crate::ir::{GlobalKind, Notes, Type, TypeKind};

impl<'a> Parser<'a> {
    pub fn declarations(&mut self, lines: &[Cursor<'a>]) -> Parsed<()> {
        let mut unfinished = Vec::new();
        self.tolerates_unknown = true;
        for &line in lines {
            self.statement(line, Self::declaration)?;
            unfinished.extend(std::mem::take(&mut self.saw_unknown).then_some(line));
        }
        self.tolerates_unknown = false;
        unfinished.into_iter().try_for_each(|line| self.statement(line, Self::declaration))
    }

    fn declaration(&mut self) -> Parsed<()> {
        let read = match self.cursor.peek() {
            Token::Word("forward") => Self::forward_pointer,
            Token::Word("type") => Self::type_declaration,
            Token::Word("const" | "var" | "import" | "string") => Self::global_declaration,
            _ => return self.outer_statement(),
        };
        read(self)
    }

    fn forward_pointer(&mut self) -> Parsed<()> {
        self.cursor.advance();
        let (at, label) = (self.cursor, self.cursor.label('$')?);
        let class = self.storage_class()?;
        let ty = self.module.decls.declare_forward_pointer(class);
        self.define(at, label, Entity::Forward(ty))
    }

    fn type_declaration(&mut self) -> Parsed<()> {
        self.cursor.advance();
        let (at, label) = (self.cursor, self.cursor.label('$')?);
        self.cursor.expect("=")?;
        let mut notes = Notes { name: label.name.clone(), ..Notes::default() };
        let kind = self.type_definition(&mut notes)?;
        self.notes(&mut notes)?;
        let decls = &mut self.module.decls;
        let ty = match (self.entities.get(label).copied(), kind) {
            (Some(Entity::Type(ty)), _) if !self.tolerates_unknown => ty,
            (Some(Entity::Forward(ty)), TypeKind::Pointer { class, pointee }) => {
                if decls.pointer(ty).is_none_or(|(announced, _)| announced != class) {
                    return Err(at.fault(format!("`{label}` was announced with another storage class")));
                }
                decls.complete_pointer(ty, pointee);
                ty
            }
            (Some(_), _) => return Err(at.fault(format!("`{label}` is defined twice"))),
            (None, kind @ (TypeKind::Struct { .. } | TypeKind::Array { .. } | TypeKind::Pointer { .. })) => {
                decls.declare_type(kind)
            }
            (None, kind @ TypeKind::Raw(_)) if !notes.decorations.is_empty() => decls.declare_type(kind),
            (None, kind) => decls.intern_type(kind),
        };
        *decls.type_notes_mut(ty) = notes;
        self.entities.insert(label, Entity::Type(ty));
        Ok(())
    }

    fn type_definition(&mut self, notes: &mut Notes) -> Parsed<TypeKind> {
        if self.cursor.eat("struct") {
            let mut indices = 0..;
            let members = self.bracketed(|parser| parser.member(indices.next().unwrap_or_default(), notes))?;
            return Ok(TypeKind::Struct { members });
        }
        if !self.is_at_opcode() {
            return self.type_kind();
        }
        let tolerated = std::mem::take(&mut self.tolerates_unknown);
        let raw = self.raw()?;
        self.tolerates_unknown = tolerated;
        Ok(TypeKind::Raw(raw))
    }

    fn member(&mut self, index: u32, notes: &mut Notes) -> Parsed<Type> {
        if self.cursor.advanced().is_at(":") {
            let name = self.cursor.text().or_else(|_| self.cursor.word("a name", |word| Some(word.to_owned())))?;
            notes.member_names.push((index, name));
            self.cursor.advance();
        }
        let ty = self.ty()?;
        notes.decorations.extend(self.decorations(Some(index))?);
        Ok(ty)
    }

    fn global_declaration(&mut self) -> Parsed<()> {
        let keyword = self.cursor.word("a declaration", Some)?;
        let (at, label) = (self.cursor, self.cursor.label('@')?);
        let is_typed = matches!(keyword, "const" | "var") && self.cursor.eat(":");
        let ty = if is_typed { self.ty()? } else { self.module.decls.void() };
        let kind = self.global_definition(keyword, ty)?;
        let mut notes = Notes { name: label.name.clone(), ..Notes::default() };
        self.notes(&mut notes)?;
        let decls = &mut self.module.decls;
        if let (Some(&Entity::Global(global)), false) = (self.entities.get(label), self.tolerates_unknown) {
            *decls.global_kind_mut(global) = kind;
            *decls.global_notes_mut(global) = notes;
            return Ok(());
        }
        let is_shared = match kind {
            GlobalKind::Import(_) => true,
            GlobalKind::Variable { .. } | GlobalKind::Raw(_) | GlobalKind::Text(_) => false,
            _ => notes == Notes::default(),
        };
        let global = if is_shared { decls.intern_global(ty, kind) } else { decls.declare_global(ty, kind) };
        *decls.global_notes_mut(global) = notes;
        self.define(at, label, Entity::Global(global))
    }

    fn global_definition(&mut self, keyword: &str, ty: Type) -> Parsed<GlobalKind> {
        if keyword == "var" {
            let pointee = self.module.decls.pointer(ty).map(|(_, pointee)| pointee);
            let initializer = if self.cursor.eat("=") { Some(self.constant(pointee)?) } else { None };
            return Ok(GlobalKind::Variable { initializer });
        }
        self.cursor.expect("=")?;
        match keyword {
            "import" => self.cursor.text().map(GlobalKind::Import),
            "string" => self.cursor.text().map(GlobalKind::Text),
            _ if self.is_at_opcode() => self.raw().map(GlobalKind::Raw),
            _ => self.constant_kind(ty),
        }
    }
}
