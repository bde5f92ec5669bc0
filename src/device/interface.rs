//! What a pipeline must give an entry point, found by reflection.

use super::formats::{Format, Number};
use super::slots::{self, Slot};
use super::{Outcome, contents};
use crate::analysis::descriptors;
use crate::formats::spirv;
use crate::ir::spv::{self, Capability, Decoration, Dim, ExecutionModel, StorageClass};
use crate::ir::{Cfg, Decls, EntryPoint, Module, Operand, Raw, Type, TypeKind};
use crate::passes::edit;
use crate::passes::interface::{Specialization, unused};
use ash::vk::{self, DescriptorType};
use std::collections::{BTreeMap, BTreeSet};

/// How many descriptors an array without a length has.
const RUNTIME_DESCRIPTORS: u64 = 16;
const MAX_DESCRIPTORS: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Vertex,
    Fragment,
    Compute,
}

/// A descriptor set and a binding in it.
pub type Place = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Image {
    pub format: Format,
    /// `None` for a texel buffer.
    pub view: Option<vk::ImageViewType>,
    pub is_multisampled: bool,
}

#[derive(Clone)]
pub struct Binding {
    pub ty: DescriptorType,
    pub count: u32,
    pub image: Option<Image>,
    pub compares: bool,
    /// What a buffer starts with.
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Interface {
    pub stage: Stage,
    pub name: String,
    pub version: u32,
    pub capabilities: Vec<u32>,
    pub bindings: BTreeMap<Place, Binding>,
    pub push_constants: Vec<u8>,
    pub inputs: Vec<Slot>,
    pub outputs: Vec<Slot>,
    /// The invocations of a workgroup.
    pub workgroup: u64,
    /// What it has that can be compiled, but not run.
    pub obstacle: Option<&'static str>,
}

impl Stage {
    pub fn of(model: ExecutionModel) -> Option<Stage> {
        match model {
            ExecutionModel::Vertex => Some(Stage::Vertex),
            ExecutionModel::Fragment => Some(Stage::Fragment),
            ExecutionModel::GLCompute => Some(Stage::Compute),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        ["vertex", "fragment", "compute"][self as usize]
    }
}

impl Interface {
    pub fn of(words: &[u32], entry: usize) -> Outcome<Interface> {
        let mut module = spirv::read(words).map_err(|error| error.to_string())?;
        // Only now are the lengths of arrays known.
        Specialization { freezes_all: true, ..Default::default() }
            .apply(&mut module)
            .map_err(|error| error.to_string())?;
        let (decls, compared) = (&module.decls, compared(&module, entry)?);
        let entry = module.entry_points.get(entry).ok_or("a module has no entry point")?;
        let mut interface = Interface {
            stage: Stage::of(entry.model).ok_or("only vertex, fragment and compute shaders can be measured")?,
            name: entry.name.clone(),
            version: module.version,
            capabilities: module.capabilities.clone(),
            bindings: BTreeMap::new(),
            push_constants: Vec::new(),
            inputs: slots::of(decls, entry, StorageClass::Input)?,
            outputs: slots::of(decls, entry, StorageClass::Output)?,
            workgroup: workgroup(decls, entry),
            obstacle: module.has_capability(Capability::PhysicalStorageBufferAddresses).then_some("buffer addresses"),
        };
        for variable in BTreeSet::from_iter(unused::used_by(&module, entry.func)) {
            match (decls.pointer(decls.global_type(variable)), decls.global_notes(variable).binding()) {
                (Some((StorageClass::PushConstant, block)), _) => {
                    interface.push_constants = contents::block(decls, block.into(), (u32::MAX, 0))?
                }
                (Some((class, ty)), Some(place)) => {
                    interface.add(place, binding(decls, class, ty, place, compared.contains(&place))?)?
                }
                (
                    Some((StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer, _)),
                    None,
                ) => {
                    return Err("a resource has no binding".into());
                }
                _ => {}
            }
        }
        Ok(interface)
    }

    /// Several variables may share a binding. The first decides what a buffer holds.
    fn add(&mut self, place: Place, mut new: Binding) -> Outcome<()> {
        use DescriptorType as Type;
        match new.ty {
            Type::INPUT_ATTACHMENT => self.obstacle = Some("input attachments"),
            Type::ACCELERATION_STRUCTURE_KHR => self.obstacle = Some("acceleration structures"),
            _ => {}
        }
        if let Some(old) = self.bindings.remove(&place) {
            let samples =
                |it: &Binding| matches!(it.ty, Type::SAMPLER | Type::SAMPLED_IMAGE | Type::COMBINED_IMAGE_SAMPLER);
            let ty = match (old.ty, new.ty) {
                _ if old.image.zip(new.image).is_some_and(|(old, new)| old != new) => None,
                (old, new) if old == new => Some(old),
                (Type::UNIFORM_BUFFER, Type::STORAGE_BUFFER) | (Type::STORAGE_BUFFER, Type::UNIFORM_BUFFER) => {
                    Some(Type::STORAGE_BUFFER)
                }
                _ => (samples(&old) && samples(&new)).then_some(Type::COMBINED_IMAGE_SAMPLER),
            };
            let ty =
                ty.ok_or_else(|| format!("set {}, binding {} has resources of different kinds", place.0, place.1))?;
            let (count, image, compares) =
                (old.count.max(new.count), old.image.or(new.image), old.compares || new.compares);
            new = Binding { ty, count, image, compares, bytes: extended(old.bytes, &new.bytes) };
        }
        self.bindings.insert(place, new);
        Ok(())
    }

    /// The resources that all of them need, and the inputs and outputs of the first `subjects`.
    pub fn union(all: &[Interface], subjects: usize) -> Outcome<Interface> {
        let mut union = all[0].clone();
        for (index, other) in all.iter().enumerate().skip(1) {
            other.bindings.iter().try_for_each(|(&place, binding)| union.add(place, binding.clone()))?;
            union.push_constants = extended(union.push_constants, &other.push_constants);
            for (own, others) in [(&mut union.inputs, &other.inputs), (&mut union.outputs, &other.outputs)] {
                let is_new = |slot: &&Slot| {
                    index < subjects
                        && own.iter().all(|it| (it.location, it.component) != (slot.location, slot.component))
                };
                own.extend(others.iter().filter(is_new).copied().collect::<Vec<_>>());
            }
        }
        Ok(union)
    }
}

fn extended(mut bytes: Vec<u8>, longer: &[u8]) -> Vec<u8> {
    bytes.extend(longer.get(bytes.len()..).unwrap_or_default());
    bytes
}

/// The images and samplers of depth comparisons.
fn compared(module: &Module, entry: usize) -> Outcome<BTreeSet<Place>> {
    let module = module.inlined().map_err(|error| error.to_string())?;
    let Some(function) = module.entry_points.get(entry).map(|entry| &module.functions[entry.func]) else {
        return Ok(BTreeSet::new());
    };
    let (decls, cfg) = (&module.decls, Cfg::new(function));
    let comparisons = edit::insts(function, &cfg)
        .filter(|(.., data)| decls.template(data).is_some_and(|raw| descriptors::compares(raw.opcode)));
    let variables = comparisons.flat_map(|(.., data)| descriptors::handles(decls, function, data.args[0]));
    Ok(variables.filter_map(|variable| decls.global_notes(variable?).binding()).collect())
}

fn binding(decls: &Decls, class: StorageClass, mut ty: Type, place: Place, compares: bool) -> Outcome<Binding> {
    let mut count = 1u64;
    while let &TypeKind::Array { element, .. } = decls.type_kind(ty) {
        (count, ty) = (count.saturating_mul(decls.part_count(ty).unwrap_or(RUNTIME_DESCRIPTORS)), element);
    }
    if count > MAX_DESCRIPTORS {
        return Err(format!("an array is past the limit of {MAX_DESCRIPTORS} descriptors"));
    }
    let plain = |ty| Binding { ty, count: count as u32, image: None, compares, bytes: Vec::new() };
    let with_image = |(ty, image)| Binding { image: Some(image), ..plain(ty) };
    match decls.type_kind(ty) {
        TypeKind::Struct { .. } => {
            let is_storage = class == StorageClass::StorageBuffer || decls.type_notes(ty).has(Decoration::BufferBlock);
            let kind = if is_storage { DescriptorType::STORAGE_BUFFER } else { DescriptorType::UNIFORM_BUFFER };
            Ok(Binding { bytes: contents::block(decls, ty.into(), place)?, ..plain(kind) })
        }
        TypeKind::Raw(Raw { opcode: spv::Op::TypeSampler, .. }) => Ok(plain(DescriptorType::SAMPLER)),
        _ if decls.is_acceleration_structure(ty) => Ok(plain(DescriptorType::ACCELERATION_STRUCTURE_KHR)),
        _ => image(decls, ty, compares).map(with_image).ok_or_else(|| "a resource is of an unknown kind".into()),
    }
}

fn image(decls: &Decls, ty: Type, compares: bool) -> Option<(DescriptorType, Image)> {
    use vk::ImageViewType as View;
    let TypeKind::Raw(raw) = decls.type_kind(ty) else { return None };
    let &[Operand::Type(inner), ..] = &raw.operands[..] else { return None };
    if raw.opcode == spv::Op::TypeSampledImage {
        let (ty, image) = image(decls, inner, compares)?;
        return Some((if image.view.is_some() { DescriptorType::COMBINED_IMAGE_SAMPLER } else { ty }, image));
    }
    let (dimension, is_arrayed, is_storage) =
        (Dim::from_u32(raw.literal(1)?)?, raw.literal(3)? == 1, raw.literal(5)? == 2);
    let (ty, view) = match (dimension, is_storage) {
        (Dim::DimBuffer, true) => (DescriptorType::STORAGE_TEXEL_BUFFER, None),
        (Dim::DimBuffer, false) => (DescriptorType::UNIFORM_TEXEL_BUFFER, None),
        (Dim::DimSubpassData, _) => (DescriptorType::INPUT_ATTACHMENT, Some(View::TYPE_2D)),
        _ => {
            let views = match dimension {
                Dim::Dim1D => [View::TYPE_1D, View::TYPE_1D_ARRAY],
                Dim::Dim3D => [View::TYPE_3D; 2],
                Dim::DimCube => [View::CUBE, View::CUBE_ARRAY],
                _ => [View::TYPE_2D, View::TYPE_2D_ARRAY],
            };
            (
                if is_storage { DescriptorType::STORAGE_IMAGE } else { DescriptorType::SAMPLED_IMAGE },
                Some(views[usize::from(is_arrayed)]),
            )
        }
    };
    let texel = Number::of(decls, inner)?;
    let format = match Format::stated(spv::ImageFormat::from_u32(raw.literal(6)?)?) {
        _ if compares => Format::SHADOW,
        Some(stated) => stated,
        None if texel.scalar.is_float() && !is_storage => Format::COLOUR,
        None => Format::plain(texel, 4).ok()?,
    };
    Some((ty, Image { format, view, is_multisampled: raw.literal(4)? == 1 }))
}

fn workgroup(decls: &Decls, entry: &EntryPoint) -> u64 {
    let extent = |extent: &Operand| match *extent {
        Operand::Global(global) => decls.scalar_bits(global.into()),
        Operand::Literal(number) => Some(number.into()),
        _ => None,
    };
    entry.workgroup_size(decls).iter().flatten().filter_map(extent).fold(1, u64::saturating_mul)
}
