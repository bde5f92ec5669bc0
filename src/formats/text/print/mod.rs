//! Printing a module: its header and declarations here, its functions in [`body`].
//!
//! Labels are numbered in the order of printing, so the text does not show what passes made and dropped again.

mod body;
mod live;
mod names;
mod terms;

use super::lexer::{quoted, word_or_quoted};
use crate::ir::{Declared, Decls, EntryPoint, Global, GlobalKind, Module, Notes, Type, TypeKind, spv};
use live::Live;
use names::Names;
use terms::{enumerant, join};

struct Printer<'a> {
    module: &'a Module,
    decls: &'a Decls,
    names: Names,
}

/// The text of a module. Blank lines part its header, declarations, entry points and functions.
pub fn print(module: &Module) -> String {
    print_keeping(module, &[], &[])
}

/// [`print`], with these globals and functions kept although the module may not use them.
pub fn print_keeping(module: &Module, globals: &[Global], functions: &[crate::ir::Func]) -> String {
    let live = Live::new(module, globals, functions);
    let printer = Printer { module, decls: &module.decls, names: Names::new(module, &live) };
    let mut sections = vec![
        printer.header(),
        module.decls.order().iter().filter_map(|&declared| printer.declaration(declared)).collect(),
        module.entry_points.iter().map(|entry| printer.entry_point(entry)).collect(),
    ];
    sections.extend(live.functions.iter().map(|func| body::print(&printer, func).0));
    sections.retain(|lines| !lines.is_empty());
    if sections.is_empty() {
        // An empty text would not read back.
        sections.push(vec![printer.version()]);
    }
    sections.iter().map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

/// The lines of the functions, each with its position in place of the `at` statements.
#[cfg(feature = "cli")]
pub fn print_located(module: &Module) -> Vec<(crate::ir::Loc, String)> {
    let (live, mut located) = (Live::new(module, &[], &[]), Vec::new());
    let printer = Printer { module, decls: &module.decls, names: Names::new(module, &live) };
    for (lines, marks) in live.functions.iter().map(|func| body::print(&printer, func)) {
        let (mut marks, mut loc) = (marks.into_iter().peekable(), crate::ir::Loc::NONE);
        for (index, line) in lines.into_iter().enumerate() {
            match marks.next_if(|&(at, _)| at == index) {
                Some((_, new)) => loc = new,
                None => located.push((loc, line)),
            }
        }
    }
    located
}

impl Printer<'_> {
    fn version(&self) -> String {
        format!("spirv {}.{}", self.module.version >> 16, (self.module.version >> 8) & 0xff)
    }

    /// Whatever differs from [`Module::new`].
    fn header(&self) -> Vec<String> {
        let (module, plain) = (self.module, Module::new());
        let mut lines = Vec::new();
        if module.version != plain.version {
            lines.push(self.version());
        }
        if module.generator != plain.generator {
            lines.push(format!("generator {:#x}", module.generator));
        }
        if !module.has_capability(spv::Capability::Shader) {
            lines.push("without Shader".into());
        }
        let added = module.capabilities.iter().filter(|capability| !plain.capabilities.contains(capability));
        let added = join(added.map(|&capability| enumerant(capability, spv::Capability::from_u32)));
        lines.extend((!added.is_empty()).then(|| format!("capability {added}")));
        lines.extend(module.extensions.iter().map(|name| format!("extension {}", quoted(name))));
        if module.memory_model != plain.memory_model {
            let addressing = enumerant(module.memory_model[0], spv::AddressingModel::from_u32);
            let memory = enumerant(module.memory_model[1], spv::MemoryModel::from_u32);
            lines.push(format!("memory_model {addressing} {memory}"));
        }
        lines.extend(module.sources.iter().map(|raw| format!("source {}", self.raw(raw))));
        lines
    }

    fn declaration(&self, declared: Declared) -> Option<String> {
        Some(match declared {
            Declared::Forward(ty) => {
                format!("forward {} {:?}", self.names.types[ty].as_ref()?, self.decls.pointer(ty)?.0)
            }
            Declared::Type(ty) => {
                let label = self.names.types[ty].as_ref()?;
                format!("type {label} = {}{}", self.type_definition(ty), self.notes(self.decls.type_notes(ty)))
            }
            Declared::Global(global) => {
                let label = self.names.globals[global].as_ref()?;
                self.global_definition(label, global) + &self.notes(self.decls.global_notes(global))
            }
        })
    }

    fn type_definition(&self, ty: Type) -> String {
        match self.decls.type_kind(ty) {
            TypeKind::Struct { members } => self.structure(members, self.decls.type_notes(ty)),
            TypeKind::Raw(raw) => self.raw(raw),
            _ => self.spelled_type(ty),
        }
    }

    fn structure(&self, members: &[Type], notes: &Notes) -> String {
        let mut names = vec![String::new(); members.len()];
        for (member, name) in &notes.member_names {
            names.get_mut(*member as usize).into_iter().for_each(|slot| *slot = word_or_quoted(name) + ": ");
        }
        let mut lines: Vec<String> = names.into_iter().zip(members).map(|(name, &ty)| name + &self.ty(ty)).collect();
        for decoration in &notes.decorations {
            if let Some(line) = decoration.member.and_then(|member| lines.get_mut(member as usize)) {
                *line += &self.decoration(decoration);
            }
        }
        match lines.as_slice() {
            [] | [_] => format!("struct({})", lines.concat()),
            _ => format!("struct(\n    {},\n)", lines.join(",\n    ")),
        }
    }

    fn global_definition(&self, label: &str, global: Global) -> String {
        let ty = self.decls.global_type(global);
        let typed = if ty == self.decls.void() { label.to_owned() } else { format!("{label}: {}", self.ty(ty)) };
        match self.decls.global_kind(global) {
            GlobalKind::Variable { initializer: None } => format!("var {typed}"),
            &GlobalKind::Variable { initializer: Some(initializer) } => {
                let pointee = self.decls.pointer(ty).map(|(_, pointee)| pointee);
                format!("var {typed} = {}", self.constant(initializer, pointee))
            }
            GlobalKind::Import(name) => format!("import {label} = {}", quoted(name)),
            GlobalKind::Text(text) => format!("string {label} = {}", quoted(text)),
            GlobalKind::Raw(raw) => format!("const {typed} = {}", self.raw(raw)),
            _ => format!("const {typed} = {}", self.bare_constant(global)),
        }
    }

    fn entry_point(&self, entry: &EntryPoint) -> String {
        let mut line = format!("entry {:?} {}", entry.model, self.function_label(entry.func));
        if self.module.functions[entry.func].notes.name.as_ref() != Some(&entry.name) {
            line += &format!(" {}", quoted(&entry.name));
        }
        let interface = join(entry.interface.iter().filter_map(|&global| self.names.globals[global].clone()));
        if !interface.is_empty() {
            line += &format!(" ({interface})");
        }
        for mode in &entry.modes {
            let operands = mode.operands.iter().skip(1).map(|operand| self.operand(operand));
            line += &terms::attribute(mode.literal(0).unwrap_or_default(), spv::ExecutionMode::from_u32, operands);
        }
        line
    }
}
