//! How each type, global and function is referred to: by a label, or spelled out where it is used.

use super::live::Live;
use crate::formats::text::lexer::Label;
use crate::ir::{Declared, Decls, Func, Global, GlobalKind, Module, Notes, Type, TypeKind, spv};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;

/// Hands out the labels of one sigil, none twice.
pub struct Labels {
    sigil: char,
    counts: HashMap<Option<String>, u32>,
}

impl Labels {
    pub fn new(sigil: char) -> Labels {
        Labels { sigil, counts: HashMap::default() }
    }

    pub fn next(&mut self, name: Option<&String>) -> String {
        let count = self.counts.entry(name.cloned()).or_default();
        *count += 1;
        Label { sigil: self.sigil, name: name.cloned(), number: *count - 1 }.to_string()
    }
}

/// The labels of a module's live entities. A type or constant without one is spelled out.
#[derive(Default)]
pub struct Names {
    pub types: SecondaryMap<Type, Option<String>>,
    pub globals: SecondaryMap<Global, Option<String>>,
    pub functions: SecondaryMap<Func, Option<String>>,
}

/// What an array or pointer type would be spelled as. Types that are alike in this need labels to stay apart.
#[derive(PartialEq, Eq, Hash)]
enum Spelling {
    Pointer(spv::StorageClass, Type),
    Array(Type, Option<Global>),
    CountedArray(Type, Type, u64),
}

impl Names {
    pub fn new(module: &Module, live: &Live) -> Names {
        let decls = &module.decls;
        let mut alike = HashMap::<Spelling, u32>::default();
        for spelling in live.types.iter().filter_map(|ty| spelling(decls, ty)) {
            *alike.entry(spelling).or_default() += 1;
        }
        let (mut names, mut types, mut globals) = (Names::default(), Labels::new('$'), Labels::new('@'));
        for func in live.functions.iter() {
            names.functions[func] = Some(globals.next(module.functions[func].notes.name.as_ref()));
        }
        for &declared in decls.order() {
            match declared {
                Declared::Type(ty) | Declared::Forward(ty) if live.types.contains(ty) && names.types[ty].is_none() => {
                    let is_plain = match spelling(decls, ty) {
                        Some(spelling) => alike[&spelling] == 1 && declared == Declared::Type(ty),
                        None => decls.shape(ty).is_some() || ty == decls.void(),
                    };
                    let notes = decls.type_notes(ty);
                    names.types[ty] =
                        (!is_plain || *notes != Notes::default()).then(|| types.next(notes.name.as_ref()));
                }
                Declared::Global(global) if live.globals.contains(global) && !is_inline(decls, global) => {
                    names.globals[global] = Some(globals.next(decls.global_notes(global).name.as_ref()));
                }
                _ => {}
            }
        }
        names
    }
}

fn spelling(decls: &Decls, ty: Type) -> Option<Spelling> {
    match *decls.type_kind(ty) {
        TypeKind::Pointer { class, pointee } => Some(Spelling::Pointer(class, pointee)),
        TypeKind::Array { element, length: Some(length) } if is_inline(decls, length) => {
            Some(Spelling::CountedArray(element, decls.global_type(length), decls.scalar_bits(length.into())?))
        }
        TypeKind::Array { element, length } => Some(Spelling::Array(element, length)),
        _ => None,
    }
}

fn is_inline(decls: &Decls, global: Global) -> bool {
    let is_small = match decls.global_kind(global) {
        GlobalKind::Scalar(_) | GlobalKind::Null | GlobalKind::Undef => true,
        GlobalKind::Composite(_) => decls.shape(decls.global_type(global)).is_some(),
        _ => false,
    };
    is_small && *decls.global_notes(global) == Notes::default()
}
