//! Printing the parts of a statement: types, constants, raw operands and attributes.
//!
//! An attribute is printed with a space before it, so that none at all is the empty string.

use super::Printer;
use crate::formats::text::lexer::quoted;
use crate::ir::literal::{default_scalar, extended_names, print_scalar};
use crate::ir::{
    Decoration, Flags, Func, Global, GlobalKind, Kind, Loc, Notes, Operand, Raw, Scalar, Type, TypeKind, spv,
};
use std::fmt::Debug;

pub fn join(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// The name of an enumerant, or its number if it is newer than the grammar.
pub fn enumerant<T: Debug>(number: u32, lookup: fn(u32) -> Option<T>) -> String {
    lookup(number).map_or_else(|| number.to_string(), |known| format!("{known:?}"))
}

/// A decoration or an execution mode.
pub fn attribute<T: Debug>(
    number: u32,
    lookup: fn(u32) -> Option<T>,
    operands: impl Iterator<Item = String>,
) -> String {
    let Some(known) = lookup(number) else {
        return format!(" Unknown({})", join(std::iter::once(number.to_string()).chain(operands)));
    };
    let operands = join(operands);
    if operands.is_empty() { format!(" {known:?}") } else { format!(" {known:?}({operands})") }
}

pub fn flags(flags: Flags) -> String {
    let words = [(flags.precise, " precise"), (flags.relaxed, " relaxed"), (flags.non_uniform, " nonuniform")];
    let words: String = words.into_iter().filter_map(|(set, word)| set.then_some(word)).collect();
    words + &flags.fast_math.map_or_else(String::new, |freedoms| format!(" fast({})", join(freedoms.names())))
}

impl Printer<'_> {
    pub fn function_label(&self, func: Func) -> String {
        self.names.functions[func].clone().unwrap_or_default()
    }

    pub fn ty(&self, ty: Type) -> String {
        let label = self.names.types[ty].as_ref().filter(|_| self.decls.shape(ty).is_none());
        label.cloned().unwrap_or_else(|| self.spelled_type(ty))
    }

    /// A type that is neither a struct nor raw, without the help of its own label.
    pub fn spelled_type(&self, ty: Type) -> String {
        match *self.decls.type_kind(ty) {
            TypeKind::Pointer { class, pointee } => format!("*{class:?} {}", self.ty(pointee)),
            TypeKind::Array { element, length: None } => format!("[{}]", self.ty(element)),
            TypeKind::Array { element, length: Some(length) } => {
                let ty = self.decls.global_type(length);
                let is_u32 = *self.decls.type_kind(ty) == TypeKind::Int { bits: 32, signed: false };
                let length = if is_u32 { self.constant(length, Some(ty)) } else { self.typed_constant(length) };
                format!("[{length} x {}]", self.ty(element))
            }
            _ => self.decls.numeric_name(ty).unwrap_or_else(|| "void".into()),
        }
    }

    /// A global, in a place that gives a bare constant the type `hint`, or else its default type.
    pub fn constant(&self, global: Global, hint: Option<Type>) -> String {
        if let Some(label) = &self.names.globals[global] {
            return label.clone();
        }
        let (ty, bare) = (self.decls.global_type(global), self.bare_constant(global));
        let is_default =
            |scalar: Scalar| default_scalar(&bare) == scalar && (scalar.kind != Kind::Int || self.decls.is_signed(ty));
        let scalar = self.decls.scalar_bits(global.into()).and(self.decls.shape(ty)).map(|shape| shape.scalar);
        let is_implied = hint.map_or_else(|| scalar.is_some_and(is_default), |hint| hint == ty);
        if is_implied { bare } else { format!("{} {bare}", self.ty(ty)) }
    }

    /// A global, in a place where a bare number would be a literal word.
    pub fn typed_constant(&self, global: Global) -> String {
        self.constant(global, Some(self.decls.void()))
    }

    /// The value of a constant without its type. A vector of one number is written as that number.
    pub fn bare_constant(&self, global: Global) -> String {
        let ty = self.decls.global_type(global);
        match (self.decls.global_kind(global), self.decls.shape(ty)) {
            (&GlobalKind::Scalar(bits), Some(shape)) => print_scalar(shape.scalar, self.decls.is_signed(ty), bits),
            (GlobalKind::Composite(parts), shape) => {
                let is_number = |&part: &Global| {
                    self.decls.scalar_bits(part.into()).is_some() && self.names.globals[part].is_none()
                };
                let mut texts: Vec<_> =
                    parts.iter().map(|&part| self.constant(part, Some(self.decls.global_type(part)))).collect();
                let is_splat =
                    shape.is_some() && parts.iter().all(is_number) && texts.iter().all(|text| *text == texts[0]);
                if is_splat { texts.swap_remove(0) } else { format!("({})", join(texts)) }
            }
            (GlobalKind::Null, _) => "null".into(),
            _ => "undef".into(),
        }
    }

    pub fn operand(&self, operand: &Operand) -> String {
        match *operand {
            Operand::Literal(word) => print_scalar(Scalar::I32, false, word.into()),
            Operand::Text(ref text) => quoted(text),
            Operand::Type(ty) => self.ty(ty),
            Operand::Global(global) => self.typed_constant(global),
            Operand::Func(func) => self.function_label(func),
            Operand::Arg => "self".into(),
        }
    }

    /// The operands of `raw`, each as `spell` has it, but an extended instruction by its name.
    pub fn operands(&self, raw: &Raw, spell: impl FnMut(&Operand) -> String) -> String {
        let mut operands: Vec<String> = raw.operands.iter().map(spell).collect();
        if let Some((set, number)) = raw.extended()
            && let Some(set) = self.decls.import_name(set)
            && let Some((_, name)) = extended_names(set).find(|&(known, _)| known == number)
        {
            operands[1] = name.into();
        }
        join(operands)
    }

    fn fixed_operands(&self, raw: &Raw) -> String {
        self.operands(raw, |operand| self.operand(operand))
    }

    pub fn raw(&self, raw: &Raw) -> String {
        format!("Op{} {}", raw.name(), self.fixed_operands(raw)).trim_end().to_owned()
    }

    pub fn decoration(&self, decoration: &Decoration) -> String {
        let operands = decoration.operands.iter().map(|operand| match *operand {
            Operand::Literal(word) if decoration.is(spv::Decoration::BuiltIn) => {
                enumerant(word, spv::BuiltIn::from_u32)
            }
            _ => self.operand(operand),
        });
        attribute(decoration.kind, spv::Decoration::from_u32, operands)
    }

    /// All but the name, which the label gives, and what belongs to members.
    pub fn notes(&self, notes: &Notes) -> String {
        let own = notes.decorations.iter().filter(|decoration| decoration.member.is_none());
        let debug =
            notes.debug.iter().map(|(raw, loc)| format!(" debug({}){}", self.fixed_operands(raw), self.location(*loc)));
        own.map(|decoration| self.decoration(decoration)).chain(debug).collect()
    }

    pub fn location(&self, loc: Loc) -> String {
        let location = self.decls.location(loc);
        let parts = [("line", &location.line), ("debug_line", &location.debug_line), ("scope", &location.scope)];
        parts
            .iter()
            .filter_map(|(word, raw)| Some(format!(" {word}({})", self.fixed_operands(raw.as_ref()?))))
            .collect()
    }
}
