//! From words to a verified [`Module`].

mod annotations;
mod body;
mod composite;
mod declarations;
mod instruction;

use super::binary::{self, Instruction, malformed, unsupported};
use super::grammar::{self, Word};
use super::write::is_narrow_integer;
use crate::ir::{self, Block, Decls, EntryPoint, Func, Function, Global, Module, Operand, Raw, Type, Value, spv};
use crate::passes::legalize::casts;
use crate::support::error::Error;
use annotations::Annotations;
use body::Offsets;
use cranelift_entity::SecondaryMap;

/// What an id stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Meaning {
    Undefined,
    Type(Type),
    FunctionType,
    Global(Global),
    Func(Func),
    Local(Func, Value),
    Label(Func, Block),
    /// A non-semantic instruction that is not kept.
    Dropped,
}

struct Reader<'a> {
    module: Module,
    bound: u32,
    ids: Vec<Meaning>,
    annotations: Annotations<'a>,
    /// Extended instructions, whose operands may be declared after them, and how many types came before each.
    unresolved: Vec<(Global, Instruction<'a>, usize)>,
}

/// Reads words in host order, or in the opposite one.
pub fn read(words: &[u32]) -> Result<Module, Error> {
    if words.first() == Some(&binary::MAGIC.swap_bytes()) {
        return read(&words.iter().map(|word| word.swap_bytes()).collect::<Vec<_>>());
    }
    let header = binary::header(words)?;
    let instructions = binary::instructions(words)?;
    let module =
        Module { version: header.version, generator: header.generator, capabilities: Vec::new(), ..Module::new() };
    let ids = Vec::with_capacity(words.len().min(header.bound as usize));
    let mut reader =
        Reader { module, bound: header.bound, ids, annotations: Annotations::default(), unresolved: Vec::new() };
    let bodies = reader.outline(&instructions, words.len())?;
    let mut offsets = SecondaryMap::<Func, Offsets>::new();
    for (func, body) in bodies {
        offsets[func] = body::read(&mut reader, func, body)?;
    }
    let verified = ir::verify(&reader.module).or_else(|_| {
        casts::insert(&mut reader.module);
        ir::verify(&reader.module)
    });
    verified.map_err(|fault| {
        // Vulkan forbids recursion, but SPIR-V itself does not.
        if fault.is_recursion() {
            return unsupported("a function is recursive");
        }
        let word = fault.func.map_or(binary::HEADER_WORDS, |func| offsets[func].of(fault.block, fault.inst));
        malformed(word, fault.message)
    })?;
    super::opaque::from_calls(&mut reader.module);
    Ok(reader.module)
}

impl<'a> Reader<'a> {
    /// Reads all that is outside the functions, and returns their bodies.
    fn outline<'b>(
        &mut self,
        all: &'b [Instruction<'a>],
        end: usize,
    ) -> Result<Vec<(Func, &'b [Instruction<'a>])>, Error> {
        use spv::Op::*;
        let (mut bodies, mut late, mut has_memory_model) = (Vec::new(), Vec::new(), false);
        let mut rest = all;
        while let Some(&(mut inst)) = rest.first() {
            let mut length = 1;
            match inst.opcode {
                _ if inst.newer.is_some() => self.declare(inst)?,
                Nop | Line | NoLine => {}
                // The values and labels inside functions do not outlive optimization.
                ExtInst if !bodies.is_empty() && self.names_any(inst, &[Meaning::Undefined, Meaning::Dropped]) => {
                    self.drop_nonsemantic(inst)?
                }
                Capability => self.module.capabilities.push(inst.word()?),
                Extension => self.module.extensions.push(inst.string()?),
                MemoryModel => (self.module.memory_model, has_memory_model) = ([inst.word()?, inst.word()?], true),
                EntryPoint | ExecutionMode | ExecutionModeId => late.push(inst),
                Source | SourceContinued | SourceExtension | ModuleProcessed => late.push(inst),
                Name | MemberName => self.annotations.add(inst)?,
                opcode if opcode.is_annotation() => self.annotations.add(inst)?,
                Function => {
                    let last = rest.iter().position(|inst| inst.opcode == FunctionEnd);
                    length += last.ok_or_else(|| malformed(end, "the file ends inside a function"))?;
                    bodies.push((self.declare_function(inst)?, &rest[..length - 1]));
                }
                _ => self.declare(inst)?,
            }
            rest = &rest[length..];
        }
        if self.module.has_capability(spv::Capability::Kernel) {
            return Err(unsupported("OpenCL kernels are not optimized, only shaders"));
        }
        late.into_iter().try_for_each(|inst| self.read_late(inst))?;
        if !has_memory_model {
            return Err(malformed(end, "the file ends without an OpMemoryModel"));
        }
        if self.module.entry_points.is_empty() && !self.module.has_capability(spv::Capability::Linkage) {
            return Err(malformed(end, "the file ends without an OpEntryPoint"));
        }
        self.finish_declarations()?;
        let decls = &self.module.decls;
        self.module.lacks_narrow_constants =
            !decls.globals().any(|global| is_narrow_integer(decls, decls.global_type(global)));
        Ok(bodies)
    }

    /// The name of the extended instruction set with this id, or an empty one.
    fn set_name(&self, id: Option<&u32>) -> &str {
        match id.map(|&id| self.meaning(id)) {
            Some(Meaning::Global(set)) => self.module.decls.import_name(set).unwrap_or_default(),
            _ => "",
        }
    }

    /// Whether a whole `OpExtInst` is non-semantic, and has an operand with one of these meanings.
    fn names_any(&self, inst: Instruction, meanings: &[Meaning]) -> bool {
        self.set_name(inst.rest.get(2)).starts_with("NonSemantic.")
            && inst.rest.iter().skip(4).any(|&id| meanings.contains(&self.meaning(id)))
    }

    fn drop_nonsemantic(&mut self, mut inst: Instruction) -> Result<(), Error> {
        let (_, id) = (inst.word()?, inst.word()?);
        self.define(&inst, id, Meaning::Dropped)
    }

    fn declare_function(&mut self, mut inst: Instruction) -> Result<Func, Error> {
        let (result, id, control) = (self.ty(&mut inst)?, inst.word()?, inst.word()?);
        if self.meaning(inst.word()?) != Meaning::FunctionType {
            return Err(inst.error("its last operand is not a function type"));
        }
        let func = self.module.functions.push(Function { control, ..Function::new(result) });
        self.define(&inst, id, Meaning::Func(func))?;
        Ok(func)
    }

    /// The instructions that come early but name what is declared later.
    fn read_late(&mut self, mut inst: Instruction) -> Result<(), Error> {
        match inst.opcode {
            spv::Op::EntryPoint => {
                let number = inst.word()?;
                let model = spv::ExecutionModel::from_u32(number)
                    .ok_or_else(|| inst.error(format!("{number} is not a stage")))?;
                let (func, name) = (self.func(&mut inst)?, inst.string()?);
                let interface = (0..inst.rest.len()).map(|_| self.global(&mut inst)).collect::<Result<_, _>>()?;
                self.module.entry_points.push(EntryPoint { model, func, name, interface, modes: Vec::new() });
            }
            spv::Op::ExecutionMode | spv::Op::ExecutionModeId => {
                let func = self.func(&mut inst)?;
                let mut raw = Raw::new(inst.opcode, [Operand::Literal(inst.word()?)]);
                for &word in inst.rest {
                    let is_id = inst.opcode == spv::Op::ExecutionModeId;
                    raw.operands.push(if is_id { self.operand(&inst, word)? } else { Operand::Literal(word) });
                }
                let entries = self.module.entry_points.iter_mut().filter(|entry| entry.func == func);
                entries.for_each(|entry| entry.modes.push(raw.clone()));
            }
            _ => {
                let raw = self.raw(inst)?;
                self.module.sources.push(raw);
            }
        }
        Ok(())
    }

    fn meaning(&self, id: u32) -> Meaning {
        self.ids.get(id as usize).copied().unwrap_or(Meaning::Undefined)
    }

    fn define(&mut self, inst: &Instruction, id: u32, meaning: Meaning) -> Result<(), Error> {
        if id == 0 || id >= self.bound {
            return Err(inst.error(format!("id {id} is outside the header's bound of {}", self.bound)));
        }
        if self.ids.len() <= id as usize {
            self.ids.resize(id as usize + 1, Meaning::Undefined);
        }
        match std::mem::replace(&mut self.ids[id as usize], meaning) {
            Meaning::Undefined => Ok(()),
            _ => Err(inst.error(format!("id {id} is defined twice"))),
        }
    }

    fn misuse(&self, inst: &Instruction, id: u32, wanted: &str) -> Error {
        match self.meaning(id) {
            Meaning::Undefined => inst.error(format!("id {id} is not defined here")),
            _ => inst.error(format!("id {id} is not {wanted}")),
        }
    }

    fn ty(&self, inst: &mut Instruction) -> Result<Type, Error> {
        let id = inst.word()?;
        match self.meaning(id) {
            Meaning::Type(ty) => Ok(ty),
            _ => Err(self.misuse(inst, id, "a type")),
        }
    }

    fn global(&self, inst: &mut Instruction) -> Result<Global, Error> {
        let id = inst.word()?;
        match self.meaning(id) {
            Meaning::Global(global) => Ok(global),
            _ => Err(self.misuse(inst, id, "a constant or a global variable")),
        }
    }

    fn func(&self, inst: &mut Instruction) -> Result<Func, Error> {
        let id = inst.word()?;
        match self.meaning(id) {
            Meaning::Func(func) => Ok(func),
            _ => Err(self.misuse(inst, id, "a function")),
        }
    }

    /// An id that is declared outside the functions.
    fn operand(&self, inst: &Instruction, id: u32) -> Result<Operand, Error> {
        match self.meaning(id) {
            Meaning::Type(ty) => Ok(Operand::Type(ty)),
            Meaning::Global(global) => Ok(Operand::Global(global)),
            Meaning::Func(func) => Ok(Operand::Func(func)),
            _ => Err(self.misuse(inst, id, "a declaration")),
        }
    }

    /// The remaining operands of an instruction that names only declarations.
    fn raw(&self, inst: Instruction) -> Result<Raw, Error> {
        self.raw_with(inst, |id| self.operand(&inst, id))
    }

    fn raw_with(
        &self,
        inst: Instruction,
        mut resolve: impl FnMut(u32) -> Result<Operand, Error>,
    ) -> Result<Raw, Error> {
        let is_opencl = inst.opcode == spv::Op::ExtInst && self.set_name(inst.rest.first()) == Decls::OPENCL_DEBUG_INFO;
        let words = if is_opencl { grammar::opencl_debug_operands(inst)? } else { grammar::operands(inst)? };
        let operands = words.into_iter().map(|word| match word {
            Word::Id(id) => resolve(id),
            Word::Literal(word) => Ok(Operand::Literal(word)),
            Word::Text(text) => Ok(Operand::Text(text)),
        });
        Ok(Raw { operands: operands.collect::<Result<_, _>>()?, ..inst.head() })
    }
}
