//! From a verified [`Module`] to words.
//!
//! Functions are written first. Ids are handed out on first use, and whatever gets one is live, so the output has
//! compact ids and no unused declaration, apart from those that reflection can see.

mod body;
mod constants;
mod debug_values;
mod declarations;
mod forward_references;
mod handles;
mod idioms;
mod loop_indices;
mod narrow_constants;
mod nonsemantic;
mod short_circuits;
mod signs;
pub mod uses;

use super::binary::{self, MAGIC, MAX_BOUND, unsupported};
use crate::ir::grammar::Role;
use crate::ir::{
    Cfg, Constraints, Declared, Decls, Decoration, Func, Global, GlobalKind, Modes, Module, Notes, Operand, Raw,
    Terminator, Type, spv,
};
use crate::support::error::Error;
use cranelift_entity::SecondaryMap;
pub(super) use narrow_constants::is_narrow_integer;

/// The instructions of one section of the module.
#[derive(Default)]
struct Section {
    words: Vec<u32>,
    /// Where the instruction being written starts.
    start: usize,
    overflowed: bool,
}

impl Section {
    fn begin(&mut self, opcode: impl Into<u32>) -> &mut Self {
        self.start = self.words.len();
        self.words.push(opcode.into());
        self
    }

    fn extend(&mut self, words: impl IntoIterator<Item = u32>) -> &mut Self {
        self.words.extend(words);
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        binary::push_string(&mut self.words, text);
        self
    }

    /// `args` are the ids that stand for each [`Operand::Arg`].
    fn operands(&mut self, ids: &mut Ids, operands: &[Operand], args: &[u32]) -> &mut Self {
        let mut args = args.iter().copied();
        for operand in operands {
            match *operand {
                Operand::Literal(word) => self.words.push(word),
                Operand::Text(ref text) => binary::push_string(&mut self.words, text),
                Operand::Type(ty) => self.words.push(ids.ty(ty)),
                Operand::Global(global) => self.words.push(ids.global(global)),
                Operand::Func(func) => self.words.push(ids.func(func)),
                Operand::Arg => self.words.extend(args.next()),
            }
        }
        self
    }

    fn end(&mut self) {
        let length = self.words.len() - self.start;
        self.overflowed |= length > usize::from(u16::MAX);
        self.words[self.start] |= (length as u32) << 16;
    }

    fn push(&mut self, opcode: spv::Op, operands: impl IntoIterator<Item = u32>) {
        self.begin(opcode).extend(operands).end();
    }
}

/// The ids given out so far. 0 is none.
#[derive(Default)]
struct Ids {
    last: u32,
    types: SecondaryMap<Type, u32>,
    globals: SecondaryMap<Global, u32>,
    funcs: SecondaryMap<Func, u32>,
    /// For a Workgroup variable that starts as zero, the id of its own `OpConstantNull`.
    nulls: SecondaryMap<Global, u32>,
    /// Declarations that have an id, and whose own operands may not.
    unvisited: Vec<Declared>,
}

impl Ids {
    fn fresh(&mut self) -> u32 {
        self.last += 1;
        self.last
    }

    fn ty(&mut self, ty: Type) -> u32 {
        if self.types[ty] == 0 {
            self.types[ty] = self.fresh();
            self.unvisited.push(Declared::Type(ty));
        }
        self.types[ty]
    }

    fn global(&mut self, global: Global) -> u32 {
        if self.globals[global] == 0 {
            self.globals[global] = self.fresh();
            self.unvisited.push(Declared::Global(global));
        }
        self.globals[global]
    }

    fn func(&mut self, func: Func) -> u32 {
        if self.funcs[func] == 0 {
            self.funcs[func] = self.fresh();
        }
        self.funcs[func]
    }
}

#[derive(Default)]
struct Writer {
    decls: Decls,
    ids: Ids,
    imports: Section,
    entries: Section,
    strings: Section,
    sources: Section,
    names: Section,
    processes: Section,
    annotations: Section,
    declarations: Section,
    function_types: Section,
    code: Section,
    /// The id of each function type, by the ids of its result and parameters.
    signatures: crate::support::hash::HashMap<Vec<u32>, u32>,
    glsl: Option<Global>,
    placement: nonsemantic::Placement,
}

pub fn write(mut module: Module) -> Result<Vec<u32>, Error> {
    if module.entry_points.is_empty() && !module.has_capability(spv::Capability::Linkage) {
        // SPIR-V has no other way to hold functions on their own.
        module.roots().into_iter().for_each(|func| module.export(func));
    }
    super::opaque::to_calls(&mut module);
    forward_references::mark(&mut module);
    let mut funcs = module.call_order();
    funcs.sort_by_key(|&func| (!module.functions[func].is_import(), func));
    let (modes, constraints) = (Modes::new(&module), Constraints::new(&module));
    let placement = nonsemantic::Placement::new(&mut module.decls, &funcs);
    let mut writer = Writer { decls: std::mem::take(&mut module.decls), placement, ..Writer::default() };
    let count = funcs.len();
    for (position, func) in funcs.into_iter().enumerate() {
        let function = &mut module.functions[func];
        let cfg = Cfg::new(function);
        refuse_unwritable(&writer.decls, function, &cfg)?;
        writer.placement.drop_forward_references(&writer.decls, function, &cfg, position);
        handles::copy_sampled_images(&writer.decls, function, &cfg);
        handles::localize(&writer.decls, function, &cfg);
        signs::reconcile(&mut writer.decls, function, &cfg, &modes);
        idioms::restore(&mut writer.decls, function, &cfg, module.version);
        if module.lacks_narrow_constants {
            narrow_constants::widen(&mut writer.decls, function, &cfg);
        }
        short_circuits::protect(&writer.decls, function, &cfg);
        loop_indices::protect(&writer.decls, function, &cfg);
        constants::hide_forbidden(&mut writer.decls, function, &cfg, &constraints);
        body::write(&mut writer, func, function, &cfg, &modes);
        writer.write_late_declarations(position);
    }
    if module.must_validate {
        module.decls = std::mem::take(&mut writer.decls);
        crate::ir::validate(&module).map_err(|fault| Error::Internal { cause: fault.message })?;
        writer.decls = std::mem::take(&mut module.decls);
    }
    writer.finish(&module, count)
}

/// The text IR can spell ops that only a GPU has, and code that goes on after an abort.
fn refuse_unwritable(decls: &Decls, function: &crate::ir::Function, cfg: &Cfg) -> Result<(), Error> {
    for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
        for (count, data) in (1..).zip(block.insts.iter().map(|&inst| &function.insts[inst])) {
            if data.op.is_machine() {
                return Err(unsupported(format!("SPIR-V has no `{}`", data.op)));
            }
            if let Some(raw) = decls.template(data).filter(|raw| raw.role() == Some(Role::Exit))
                && (count < block.insts.len() || block.terminator != Terminator::Unreachable)
            {
                return Err(unsupported(format!("Op{} must be followed by `unreachable`", raw.name())));
            }
        }
    }
    Ok(())
}

impl Writer {
    /// `functions` is how many have been written.
    fn finish(mut self, module: &Module, functions: usize) -> Result<Vec<u32>, Error> {
        for raw in &module.sources {
            let section = if raw.opcode == spv::Op::ModuleProcessed { &mut self.processes } else { &mut self.sources };
            section.begin(raw.opcode).operands(&mut self.ids, &raw.operands, &[]).end();
        }
        let modes = self.execution_modes(module);
        self.write_declarations();
        if self.ids.funcs.values().filter(|&&id| id != 0).count() > functions {
            return Err(unsupported("a declaration or a source line names a function that is never run"));
        }
        for entry in &module.entry_points {
            let interface = entry.interface.iter().map(|&global| self.ids.globals[global]).filter(|&id| id != 0);
            let head = [entry.model as u32, self.ids.funcs[entry.func]];
            self.entries.begin(spv::Op::EntryPoint).extend(head).string(&entry.name).extend(interface).end();
        }
        let mut head = Section::default();
        head.extend([MAGIC, module.version, module.generator, self.ids.last + 1, 0]);
        module.capabilities.iter().for_each(|&capability| head.push(spv::Op::Capability, [capability]));
        module.extensions.iter().for_each(|name| head.begin(spv::Op::Extension).string(name).end());
        self.imports.push(spv::Op::MemoryModel, module.memory_model);
        let Writer {
            imports,
            entries,
            strings,
            sources,
            names,
            processes,
            annotations,
            declarations,
            function_types,
            code,
            ..
        } = self;
        let sections = [
            head,
            imports,
            entries,
            modes,
            strings,
            sources,
            names,
            processes,
            annotations,
            declarations,
            function_types,
            code,
        ];
        if self.ids.last >= MAX_BOUND || sections.iter().any(|section| section.overflowed) {
            return Err(unsupported(
                "the result would be past SPIR-V's limits on ids or on the length of an instruction",
            ));
        }
        Ok(sections.map(|section| section.words).concat())
    }

    fn execution_modes(&mut self, module: &Module) -> Section {
        let (mut section, mut done) = (Section::default(), cranelift_entity::EntitySet::new());
        for entry in module.entry_points.iter().filter(|entry| done.insert(entry.func)) {
            for raw in &entry.modes {
                section
                    .begin(raw.opcode)
                    .extend([self.ids.func(entry.func)])
                    .operands(&mut self.ids, &raw.operands, &[])
                    .end();
            }
        }
        section
    }

    fn glsl(&mut self) -> u32 {
        let import = || self.decls.intern_global(self.decls.void(), GlobalKind::Import(Decls::GLSL.to_owned()));
        self.ids.global(*self.glsl.get_or_insert_with(import))
    }

    /// An extended instruction with no result of its own, as debug information is.
    fn debug_instruction(&mut self, raw: &Raw, args: &[u32]) {
        let head = [self.ids.ty(self.decls.void()), self.ids.fresh()];
        self.code.begin(raw.number()).extend(head).operands(&mut self.ids, &raw.operands, args).end();
    }
}

fn annotate(names: &mut Section, annotations: &mut Section, ids: &mut Ids, id: u32, notes: &Notes) {
    if let Some(name) = &notes.name {
        names.begin(spv::Op::Name).extend([id]).string(name).end();
    }
    for (member, name) in &notes.member_names {
        names.begin(spv::Op::MemberName).extend([id, *member]).string(name).end();
    }
    notes.decorations.iter().for_each(|decoration| decorate(annotations, ids, id, decoration));
}

fn decorate(annotations: &mut Section, ids: &mut Ids, id: u32, decoration: &Decoration) {
    use spv::Op::*;
    let opcodes = match decoration.operands.first() {
        None | Some(Operand::Literal(_)) => [Decorate, MemberDecorate],
        Some(_) if decoration.is(spv::Decoration::LinkageAttributes) => [Decorate, MemberDecorate],
        Some(Operand::Text(_)) => [DecorateString, MemberDecorateString],
        Some(_) => [DecorateId, MemberDecorateIdEXT],
    };
    annotations.begin(opcodes[usize::from(decoration.member.is_some())]).extend([id]).extend(decoration.member);
    annotations.extend([decoration.kind]).operands(ids, &decoration.operands, &[]).end();
}
