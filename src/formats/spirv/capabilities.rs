//! `--trim-capabilities`: removes the capabilities that a module is known not to need.
//!
//! The grammar says what each opcode and operand needs. A capability is removed only if that, with the few cases
//! here, is the whole truth about it. Any other stays.

use super::binary::{self, HEADER_WORDS, unsupported};
use crate::ir::Module;
use crate::support::error::Error;
use crate::support::hash::{HashMap, HashSet};
use rspirv::binary::{Consumer, ParseAction, parse_words};
use rspirv::dr::{self, Operand};
use rspirv::spirv::{Capability, Dim, GlslStd450Op, ImageFormat, Op, StorageClass};

use Capability::*;

/// Those that are needed only where the grammar says so.
const BY_GRAMMAR: &[Capability] = &[
    ClipDistance,
    ComputeDerivativeGroupLinearKHR,
    ComputeDerivativeGroupQuadsKHR,
    CullDistance,
    DemoteToHelperInvocation,
    DerivativeControl,
    DrawParameters,
    FragmentBarycentricKHR,
    FragmentShaderPixelInterlockEXT,
    FragmentShaderSampleInterlockEXT,
    FragmentShaderShadingRateInterlockEXT,
    FragmentShadingRateKHR,
    GroupNonUniform,
    GroupNonUniformArithmetic,
    GroupNonUniformBallot,
    GroupNonUniformClustered,
    GroupNonUniformPartitionedEXT,
    GroupNonUniformQuad,
    GroupNonUniformShuffle,
    GroupNonUniformShuffleRelative,
    GroupNonUniformVote,
    ImageGatherExtended,
    ImageQuery,
    MinLod,
    MultiView,
    QuadControlKHR,
    RayQueryKHR,
    RayQueryPositionFetchKHR,
    RayTracingPositionFetchKHR,
    ShaderClockKHR,
    SparseResidency,
    StencilExportEXT,
    StorageImageExtendedFormats,
];

/// Those that only a scalar type of this opcode and width can need.
const BY_TYPE: &[(Op, u32, &[Capability])] = &[
    (Op::TypeInt, 8, &[Int8, StorageBuffer8BitAccess, UniformAndStorageBuffer8BitAccess, StoragePushConstant8]),
    (Op::TypeInt, 16, &[Int16]),
    (Op::TypeInt, 16, STORAGE_16),
    (Op::TypeInt, 64, &[Int64, Int64Atomics]),
    (Op::TypeFloat, 16, &[Float16]),
    (Op::TypeFloat, 16, STORAGE_16),
    (Op::TypeFloat, 64, &[Float64]),
];

const STORAGE_16: &[Capability] =
    &[StorageBuffer16BitAccess, UniformAndStorageBuffer16BitAccess, StoragePushConstant16];

/// Those that [`Needs::note`] has a case for.
const BY_CASE: &[Capability] = &[
    Geometry,
    InterpolationFunction,
    StorageInputOutput16,
    StorageImageReadWithoutFormat,
    StorageImageWriteWithoutFormat,
];

fn is_understood(capability: Capability) -> bool {
    let by_type = BY_TYPE.iter().flat_map(|&(.., capabilities)| capabilities);
    BY_GRAMMAR.iter().chain(BY_CASE).chain(by_type).any(|&known| known == capability)
}

#[derive(Default)]
struct Needs {
    /// One capability of each list must be declared.
    choices: HashSet<Vec<Capability>>,
    /// The same for extensions.
    extensions: HashSet<Vec<&'static str>>,
    /// The ids of the storage images that state no format, and of their types.
    unformatted: HashSet<u32>,
    /// The ids of the types that hold a 16-bit number.
    narrow: HashSet<u32>,
    sets: HashMap<u32, String>,
}

impl Needs {
    fn note(&mut self, inst: dr::Instruction) {
        self.choices.insert(inst.class.capabilities.to_vec());
        self.extensions.insert(inst.class.extensions.to_vec());
        for operand in &inst.operands {
            self.extensions.extend(operand.required_extensions().into_iter().map(|name| vec![name]));
            match operand {
                // The bits of a mask each have their own needs.
                Operand::ImageOperands(_) | Operand::MemoryAccess(_) => {
                    operand.required_capabilities().into_iter().for_each(|it| self.need(it))
                }
                _ => {
                    // The grammar lets others stand in for `Geometry`, as for `PrimitiveId`. Vulkan does not always.
                    let choice = operand.required_capabilities();
                    self.choices.extend(choice.contains(&Geometry).then(|| vec![Geometry]));
                    self.choices.insert(choice);
                }
            }
        }
        if inst.result_type.is_some_and(|ty| self.unformatted.contains(&ty)) {
            self.unformatted.extend(inst.result_id);
        }
        use GlslStd450Op::{InterpolateAtCentroid, InterpolateAtOffset};
        match (inst.class.opcode, &inst.operands[..]) {
            (opcode @ (Op::TypeInt | Op::TypeFloat), &[Operand::LiteralBit32(bits), ..]) => {
                let rows = BY_TYPE.iter().filter(|row| (row.0, row.1) == (opcode, bits));
                rows.flat_map(|row| row.2).for_each(|&it| self.need(it));
                if bits == 16 {
                    self.narrow.extend(inst.result_id);
                    let own = if opcode == Op::TypeInt { Int16 } else { Float16 };
                    self.choices.insert([&[own, StorageInputOutput16], STORAGE_16].concat());
                }
            }
            (Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeStruct, parts) => {
                let is_narrow = parts.iter().filter_map(Operand::id_ref_any).any(|part| self.narrow.contains(&part));
                self.narrow.extend(inst.result_id.filter(|_| is_narrow));
            }
            (
                Op::TypePointer,
                [Operand::StorageClass(StorageClass::Input | StorageClass::Output), Operand::IdRef(to)],
            ) if self.narrow.contains(to) => self.need(StorageInputOutput16),
            (Op::TypeImage, &[_, Operand::Dim(dim), _, _, _, _, Operand::ImageFormat(ImageFormat::Unknown), ..]) => {
                self.unformatted.extend(inst.result_id.filter(|_| dim != Dim::DimSubpassData));
            }
            (Op::ImageRead | Op::ImageSparseRead, [Operand::IdRef(image), ..]) if self.unformatted.contains(image) => {
                self.need(StorageImageReadWithoutFormat)
            }
            (Op::ImageWrite, [Operand::IdRef(image), ..]) if self.unformatted.contains(image) => {
                self.need(StorageImageWriteWithoutFormat)
            }
            (Op::ExtInstImport, [Operand::LiteralString(name)]) => {
                self.sets.extend(inst.result_id.map(|id| (id, name.clone())))
            }
            (Op::ExtInst, [Operand::IdRef(set), Operand::LiteralExtInstInteger(number), ..]) => {
                let is_glsl = self.sets.get(set).is_some_and(|name| name == crate::ir::Decls::GLSL);
                let interpolates = (InterpolateAtCentroid as u32..=InterpolateAtOffset as u32).contains(number);
                if is_glsl && interpolates || self.sets.get(set).is_some_and(|name| name.contains("explicit_vertex")) {
                    self.need(InterpolationFunction);
                }
            }
            _ => {}
        }
    }

    fn need(&mut self, capability: Capability) {
        self.choices.insert(vec![capability]);
    }

    /// Whether something needs this capability, and no other capability that is needed anyway serves it.
    fn includes(&self, capability: Capability, declared: &[Capability]) -> bool {
        let stays = |other: &Capability| {
            declared.contains(other) && (!is_understood(*other) || self.choices.contains(&[*other][..]))
        };
        let is_open = |choice: &Vec<Capability>| choice.len() == 1 || !choice.iter().any(stays);
        self.choices.iter().any(|choice| choice.contains(&capability) && is_open(choice))
    }
}

impl Consumer for Needs {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, inst: dr::Instruction) -> ParseAction {
        self.note(inst);
        ParseAction::Continue
    }
}

pub fn trim(module: &mut Module) -> Result<(), Error> {
    // Only what is written counts. A capability may be newer than the grammar, so those are not parsed.
    let words = super::write(module.clone())?;
    let start = binary::instructions(&words)?
        .iter()
        .find(|inst| inst.opcode != Op::Capability)
        .map_or(words.len(), |inst| inst.at);
    let mut needs = Needs::default();
    parse_words([&words[..HEADER_WORDS], &words[start..]].concat(), &mut needs)
        .map_err(|error| unsupported(format!("the needs of an instruction are not known ({error})")))?;

    let implied = |capability| Operand::Capability(capability).required_capabilities();
    let mut declared: Vec<Capability> =
        module.capabilities.iter().filter_map(|&number| Capability::from_u32(number)).collect();
    let mut next = 0;
    while let Some(&capability) = declared.get(next) {
        declared.extend(implied(capability).into_iter().filter(|it| !declared.contains(it)).collect::<Vec<_>>());
        next += 1;
    }
    let (kept, removed): (Vec<_>, Vec<_>) =
        declared.iter().partition(|&&it| !is_understood(it) || needs.includes(it, &declared));
    module.capabilities.retain(|&number| removed.iter().all(|&it: &Capability| it as u32 != number));
    // What only a removed capability declared must now be stated.
    let is_implied_by =
        |list: &[Capability], capability| list.iter().any(|&other| implied(other).contains(&capability));
    let orphans = kept.iter().filter(|&&it| is_implied_by(&removed, it) && !is_implied_by(&kept, it));
    orphans.for_each(|&it| module.add_capability(it));

    let extensions = |list: &[Capability]| -> HashSet<&str> {
        list.iter().flat_map(|&it| Operand::Capability(it).required_extensions()).collect()
    };
    let (lost, wanted) = (extensions(&removed), extensions(&kept));
    let stays = |name: &&str| wanted.contains(name) && module.extensions.iter().any(|own| own == name);
    let needed: HashSet<&str> =
        needs.extensions.iter().filter(|choice| !choice.iter().any(stays)).flatten().copied().collect();
    module.extensions.retain(|name| !lost.contains(&**name) || wanted.contains(&**name) || needed.contains(&**name));
    Ok(())
}
