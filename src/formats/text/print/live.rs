//! Which functions and declarations are worth printing.
//!
//! Those that live code names, and those that can be seen from outside: resources, interface variables,
//! specialization constants, decorated constants and debug information.

use crate::analysis::debug_values;
use crate::ir::{Cfg, Func, Global, GlobalKind, Loc, Module, Notes, Operand, Raw, Type, TypeKind, Value, spv};
use cranelift_entity::EntitySet;

#[derive(Default)]
pub struct Live {
    pub types: EntitySet<Type>,
    pub globals: EntitySet<Global>,
    pub functions: EntitySet<Func>,
}

enum Item {
    Type(Type),
    Global(Global),
    Func(Func),
}

struct LiveMarker<'a> {
    module: &'a Module,
    pending: Vec<Item>,
    locations: EntitySet<Loc>,
}

impl Live {
    pub fn new(module: &Module, globals: &[Global], functions: &[Func]) -> Live {
        let mut search = LiveMarker { module, pending: Vec::new(), locations: EntitySet::new() };
        search.pending.extend(module.roots().iter().chain(functions).copied().map(Item::Func));
        search.pending.extend(globals.iter().copied().map(Item::Global));
        search.pending.extend(module.decls.globals().filter(|&global| is_visible(module, global)).map(Item::Global));
        let modes = module.entry_points.iter().flat_map(|entry| &entry.modes);
        modes.chain(&module.sources).for_each(|raw| search.raw(raw));
        let mut live = Live::default();
        while let Some(item) = search.pending.pop() {
            match item {
                Item::Type(ty) if live.types.insert(ty) => search.ty(ty),
                Item::Global(global) if live.globals.insert(global) => search.global(global),
                Item::Func(func) if live.functions.insert(func) => search.function(func),
                _ => {}
            }
        }
        live
    }
}

fn is_visible(module: &Module, global: Global) -> bool {
    let (decls, notes) = (&module.decls, module.decls.global_notes(global));
    match decls.global_kind(global) {
        _ if decls.is_released(global) => false,
        GlobalKind::Variable { .. } => {
            let is_private = matches!(decls.pointer(decls.global_type(global)), Some((spv::StorageClass::Private, _)));
            !is_private || notes.has(spv::Decoration::LinkageAttributes)
        }
        GlobalKind::Raw(_) => true,
        _ => !notes.decorations.is_empty(),
    }
}

impl LiveMarker<'_> {
    fn ty(&mut self, ty: Type) {
        self.notes(self.module.decls.type_notes(ty));
        match *self.module.decls.type_kind(ty) {
            TypeKind::Void | TypeKind::Bool | TypeKind::Int { .. } | TypeKind::Float { .. } => {}
            TypeKind::Vector { element: part, .. }
            | TypeKind::Matrix { column: part, .. }
            | TypeKind::Pointer { pointee: part, .. } => self.pending.push(Item::Type(part)),
            TypeKind::Array { element, length } => {
                self.pending.push(Item::Type(element));
                self.pending.extend(length.map(Item::Global));
            }
            TypeKind::Struct { ref members } => self.pending.extend(members.iter().copied().map(Item::Type)),
            TypeKind::Raw(ref raw) => self.raw(raw),
        }
    }

    fn global(&mut self, global: Global) {
        let decls = &self.module.decls;
        self.notes(decls.global_notes(global));
        self.pending.push(Item::Type(decls.global_type(global)));
        match decls.global_kind(global) {
            GlobalKind::Composite(parts) => self.pending.extend(parts.iter().copied().map(Item::Global)),
            GlobalKind::Variable { initializer } => self.pending.extend(initializer.map(Item::Global)),
            GlobalKind::Raw(raw) => self.raw(raw),
            _ => {}
        }
    }

    fn function(&mut self, func: Func) {
        let function = &self.module.functions[func];
        self.notes(&function.notes);
        self.pending.push(Item::Type(function.result));
        let cfg = Cfg::new(function);
        for (_, record) in debug_values::place(&self.module.decls, function, &cfg).values().flatten() {
            self.values([record.variable.into(), record.expression.into()].into_iter().chain(record.value));
            self.location(record.loc);
        }
        for &block in cfg.order() {
            let block = &function.blocks[block];
            for inst in block.params.iter().chain(&block.insts) {
                let data = &function.insts[*inst];
                self.pending.push(Item::Type(data.ty));
                self.pending.extend(data.callee().map(Item::Func));
                self.values(data.args.iter().copied());
                self.module.decls.template(data).into_iter().for_each(|raw| self.raw(raw));
                function.inst_notes.get(inst).into_iter().for_each(|notes| self.notes(notes));
            }
            block.insts.iter().for_each(|&inst| self.location(function.insts[inst].loc));
            self.values(block.terminator.values());
            self.location(block.loc);
        }
    }

    fn values(&mut self, values: impl Iterator<Item = Value>) {
        self.pending.extend(values.filter_map(Value::global).map(Item::Global));
    }

    fn location(&mut self, loc: Loc) {
        if self.locations.insert(loc) {
            let location = self.module.decls.location(loc);
            [&location.line, &location.debug_line, &location.scope].into_iter().flatten().for_each(|raw| self.raw(raw));
        }
    }

    fn notes(&mut self, notes: &Notes) {
        notes.decorations.iter().for_each(|decoration| self.operands(&decoration.operands));
        if let Some((raw, loc)) = &notes.debug {
            self.raw(raw);
            self.location(*loc);
        }
    }

    fn raw(&mut self, raw: &Raw) {
        self.operands(&raw.operands);
        raw.decorations.iter().for_each(|decoration| self.operands(&decoration.operands));
    }

    fn operands(&mut self, operands: &[Operand]) {
        self.pending.extend(operands.iter().filter_map(|operand| match *operand {
            Operand::Type(ty) => Some(Item::Type(ty)),
            Operand::Global(global) => Some(Item::Global(global)),
            Operand::Func(func) => Some(Item::Func(func)),
            _ => None,
        }));
    }
}
