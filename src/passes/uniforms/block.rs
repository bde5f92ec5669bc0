//! The new uniform block: where each value lies in it, and how it is declared.

use super::program::{Id, Program, Step};
use crate::ir::spv::{self, ExecutionModel, StorageClass};
use crate::ir::{Decls, Decoration, Global, GlobalKind, Module, Scalar, Shape, Type, TypeKind};
use crate::support::error::Error;
use crate::support::hash::HashMap;

/// The name of the block's type, in a module that has names.
pub const NAME: &str = "eggshade_hoisted";
/// The default binding of a vertex shader's block. WebGPU allows bindings up to 999.
const FIRST_BINDING: u32 = 900;
/// How far apart the stages' defaults are, so that each has free bindings after it.
const BINDINGS_PER_STAGE: u32 = 4;

/// The steps that have a word: first the floats, and then from a multiple of 16 bytes on the integers.
#[derive(Clone, Default)]
pub struct Layout {
    lists: [Vec<Id>; 2],
    /// The list of each step, and its index there.
    places: HashMap<Id, (usize, usize)>,
}

impl Layout {
    /// In bytes. A block is bound in multiples of 16.
    pub fn size(&self) -> usize {
        self.lists.iter().map(|list| 16 * list.len().div_ceil(4)).sum()
    }

    /// Gives a word to each of `steps` that is not a constant, if they all fit in so many bytes.
    pub fn add(&mut self, program: &Program, steps: &[Id], max_bytes: usize) -> bool {
        let before = self.lists.each_ref().map(Vec::len);
        for &id in steps.iter().filter(|&&id| !matches!(program.steps[id].0, Step::Constant(_))) {
            let list = usize::from(!program.scalar(id).is_float());
            self.places.entry(id).or_insert_with(|| {
                self.lists[list].push(id);
                (list, self.lists[list].len() - 1)
            });
        }
        let fits = self.size() <= max_bytes;
        for (list, length) in self.lists.iter_mut().zip(before).filter(|_| !fits) {
            list.drain(length..).for_each(|id| _ = self.places.remove(&id));
        }
        fits
    }

    /// The index of the word that holds a step.
    pub fn word(&self, id: Id) -> Option<u32> {
        let &(list, index) = self.places.get(&id)?;
        Some((list * self.lists[0].len().next_multiple_of(4) + index) as u32)
    }

    pub fn words(&self) -> Vec<Option<Id>> {
        let padded = |list: &Vec<Id>| {
            (0..list.len().next_multiple_of(4)).map(|index| list.get(index).copied()).collect::<Vec<_>>()
        };
        self.lists.iter().flat_map(padded).collect()
    }
}

/// The block's members: a vector of four floats or integers for every 16 bytes.
pub fn members(program: &Program) -> impl Iterator<Item = (u32, Shape)> {
    let scalar = |words: &[Option<Id>]| words[0].map_or(Scalar::I32, |id| program.scalar(id));
    (0..).step_by(16).zip(program.words.chunks(4).map(move |words| Shape::vector(scalar(words), 4)))
}

/// A struct with members at these offsets. `kind` is `Block` or `BufferBlock`.
pub fn declare_type(decls: &mut Decls, kind: spv::Decoration, members: impl Iterator<Item = (u32, Shape)>) -> Type {
    let (offsets, members): (Vec<u32>, Vec<Type>) =
        members.map(|(offset, shape)| (offset, decls.numeric_type(shape, false))).unzip();
    let ty = decls.declare_type(TypeKind::Struct { members });
    let offsets = (0..).zip(offsets).map(|(member, at)| Decoration::new(Some(member), spv::Decoration::Offset, &[at]));
    decls.type_notes_mut(ty).decorations = offsets.chain([Decoration::new(None, kind, &[])]).collect();
    ty
}

/// A buffer at this set and binding, or without one the push constants.
pub fn declare_variable(decls: &mut Decls, ty: Type, binding: Option<(u32, u32)>) -> Global {
    let pointer = decls.pointer_type(binding.map_or(StorageClass::PushConstant, |_| StorageClass::Uniform), ty);
    let variable = decls.declare_global(pointer, GlobalKind::Variable { initializer: None });
    if let Some((set, binding)) = binding {
        let places = [(spv::Decoration::DescriptorSet, set), (spv::Decoration::Binding, binding)];
        decls.global_notes_mut(variable).decorations =
            places.map(|(kind, at)| Decoration::new(None, kind, &[at])).into();
    }
    variable
}

/// The set and binding for the block: the one that is `wanted`, or the first free one from its stage's default on.
pub fn binding(module: &Module, wanted: Option<(u32, u32)>) -> Result<(u32, u32), Error> {
    let decls = &module.decls;
    let holder = |place| decls.globals().find(|&global| decls.global_notes(global).binding() == Some(place));
    if let Some(place @ (set, binding)) = wanted {
        let Some(holder) = holder(place) else { return Ok(place) };
        let name = decls.global_notes(holder).name.as_ref().filter(|name| !name.is_empty());
        let by = name.map_or(String::new(), |name| format!(" by `{}`", name.escape_debug()));
        let cause = format!("set {set}, binding {binding} is taken{by}; choose another for the hoisted uniforms");
        return Err(Error::Option { cause });
    }
    use ExecutionModel::*;
    let stage = match module.entry_points[0].model {
        Vertex => 0,
        TessellationControl => 1,
        TessellationEvaluation => 2,
        Geometry => 3,
        Fragment => 4,
        GLCompute | Kernel => 5,
        TaskEXT | TaskNV => 6,
        MeshEXT | MeshNV => 7,
        ray => 8 + ray as u32 - RayGenerationKHR as u32,
    };
    let mut places = (FIRST_BINDING + BINDINGS_PER_STAGE * stage..).map(|binding| (0, binding));
    Ok(places.find(|&place| holder(place).is_none()).expect("a module has fewer variables than there are bindings"))
}
