//! What the IR carries without modelling: SPIR-V instructions, decorations, names and source positions.

use super::grammar::{Role, Row};
use super::{Effect, Func, Global, Type, spv};

/// An operand of a [`Raw`] instruction or of a [`Decoration`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Literal(u32),
    Text(String),
    Type(Type),
    Global(Global),
    Func(Func),
    /// In a template: the next of the instruction's arguments. Every value that it uses is one.
    Arg,
}

/// A SPIR-V instruction, less its result and result type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Raw {
    /// `Nop` if rspirv does not know the instruction.
    pub opcode: spv::Op,
    /// Its grammar, if that is newer than rspirv's.
    pub newer: Option<&'static Row>,
    pub operands: Vec<Operand>,
    /// In a template: decorations of the result that [`Flags`](super::Flags) has no place for.
    pub decorations: Vec<Decoration>,
}

impl Raw {
    pub fn new(opcode: spv::Op, operands: impl IntoIterator<Item = Operand>) -> Raw {
        Raw { opcode, newer: None, operands: operands.into_iter().collect(), decorations: Vec::new() }
    }

    /// The instruction with this opcode, as yet without operands.
    pub fn numbered(number: u32) -> Option<Raw> {
        let newer = Row::numbered(number);
        let opcode = spv::Op::from_u32(number).or(newer.map(|_| spv::Op::Nop))?;
        Some(Raw { newer, ..Raw::new(opcode, []) })
    }

    /// Its opcode in a binary.
    pub fn number(&self) -> u32 {
        self.newer.map_or(self.opcode as u32, |row| row.number)
    }

    /// The name of its opcode, without the `Op`.
    pub fn name(&self) -> String {
        self.newer.map_or_else(|| format!("{:?}", self.opcode), |row| row.name.into())
    }

    pub fn role(&self) -> Option<Role> {
        self.newer.map(|row| row.role)
    }

    pub fn is_constant(&self) -> bool {
        self.opcode.is_constant() || self.role() == Some(Role::Constant)
    }

    /// The default of a scalar specialization constant.
    pub fn default_bits(&self) -> Option<u64> {
        match self.opcode {
            spv::Op::SpecConstantFalse => Some(0),
            spv::Op::SpecConstantTrue => Some(1),
            spv::Op::SpecConstant => Some(u64::from(self.literal(0)?) | u64::from(self.literal(1).unwrap_or(0)) << 32),
            _ => None,
        }
    }

    pub fn literal(&self, index: usize) -> Option<u32> {
        match self.operands.get(index) {
            Some(&Operand::Literal(word)) => Some(word),
            _ => None,
        }
    }

    /// The instruction set and the number of an extended instruction.
    pub fn extended(&self) -> Option<(Global, u32)> {
        match (self.opcode, self.operands.as_slice()) {
            (
                spv::Op::ExtInst | spv::Op::ExtInstWithForwardRefsKHR,
                &[Operand::Global(set), Operand::Literal(number), ..],
            ) => Some((set, number)),
            _ => None,
        }
    }

    /// The mask of an image instruction, which is its only literal.
    pub fn image_operands(&self) -> spv::ImageOperands {
        let mask = (0..self.operands.len()).find_map(|index| self.literal(index));
        spv::ImageOperands::from_bits_retain(mask.unwrap_or(0))
    }

    /// The position among an instruction's values of its texel offset, if it has one of these kinds.
    pub fn texel_offset(&self, kinds: spv::ImageOperands) -> Option<usize> {
        use spv::{ImageOperands as Mask, Op::*};
        let accesses = [(ImageSampleImplicitLod, ImageWrite), (ImageSparseSampleImplicitLod, ImageSparseDrefGather)];
        accesses.iter().find(|&&(first, last)| (first as u32..=last as u32).contains(&(self.opcode as u32)))?;
        let mask = Some(self.image_operands()).filter(|mask| mask.intersects(kinds))?;
        let earlier = [(Mask::BIAS, 1), (Mask::LOD, 1), (Mask::GRAD, 2)].into_iter();
        let values: usize = earlier.filter(|&(bit, _)| mask.contains(bit)).map(|(_, count)| count).sum();
        Some(self.operands.iter().position(|operand| *operand != Operand::Arg)? + values)
    }

    /// What a core instruction can do. Whatever is not listed is effectful.
    pub(super) fn core_effect(&self) -> Effect {
        use spv::Op::*;
        if let Some(Role::Inst(effect)) = self.role() {
            return effect;
        }
        let is_image_access = (ImageSampleImplicitLod as u32..=ImageRead as u32).contains(&(self.opcode as u32));
        let image_operands = if is_image_access { self.image_operands().bits() } else { 0 };
        match self.opcode {
            _ if image_operands & SYNCHRONIZED_TEXEL != 0 => Effect::Effectful,
            _ if image_operands & spv::ImageOperands::BIAS.bits() != 0 => Effect::Derivative,
            CopyLogical | IAddCarry | ISubBorrow | UMulExtended | SMulExtended | QuantizeToF16 | FmaKHR => Effect::Pure,
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => Effect::Pure,
            Bitcast | ConvertUToPtr | ConvertPtrToU | ImageSparseTexelsResident => Effect::Pure,
            CompositeConstruct | CompositeExtract | CompositeInsert | VectorShuffle => Effect::Pure,
            SampledImage | Image | ArrayLength | ImageTexelPointer => Effect::Pinned,
            ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels | ImageQuerySamples => Effect::Pinned,
            ImageFetch | ImageGather | ImageDrefGather | ImageSampleExplicitLod | ImageSampleDrefExplicitLod => {
                Effect::Pinned
            }
            ImageSampleProjExplicitLod | ImageSampleProjDrefExplicitLod => Effect::Pinned,
            ImageSampleImplicitLod | ImageSampleDrefImplicitLod | ImageQueryLod => Effect::Derivative,
            ImageSampleProjImplicitLod | ImageSampleProjDrefImplicitLod => Effect::Derivative,
            DPdx | DPdy | Fwidth | DPdxFine | DPdyFine | FwidthFine | DPdxCoarse | DPdyCoarse | FwidthCoarse => {
                Effect::Derivative
            }
            ImageRead => Effect::Reads,
            other if (GroupNonUniformElect as u32..=GroupNonUniformQuadSwap as u32).contains(&(other as u32)) => {
                Effect::Convergent
            }
            _ => Effect::Effectful,
        }
    }
}

/// The image operands `MakeTexelAvailable`, `MakeTexelVisible`, `NonPrivateTexel` and `VolatileTexel`.
const SYNCHRONIZED_TEXEL: u32 = 0xf00;

/// What an instruction of `GLSL.std.450` can do.
pub(super) fn glsl_effect(number: u32) -> Effect {
    use spv::GlslStd450Op::*;
    match spv::GlslStd450Op::from_u32(number) {
        None | Some(Modf | Frexp | InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset) => {
            Effect::Effectful
        }
        Some(_) => Effect::Pure,
    }
}

/// One decoration of an entity, or of one of a struct's members.
///
/// It is written with `OpDecorateId` if an operand is an entity, and with `OpDecorateString` if one is text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Decoration {
    pub member: Option<u32>,
    /// A [`spv::Decoration`], or one newer than the grammar.
    pub kind: u32,
    pub operands: Vec<Operand>,
}

impl Decoration {
    pub fn new(member: Option<u32>, kind: spv::Decoration, literals: &[u32]) -> Decoration {
        Decoration {
            member,
            kind: kind as u32,
            operands: literals.iter().map(|&word| Operand::Literal(word)).collect(),
        }
    }

    pub fn is(&self, kind: spv::Decoration) -> bool {
        self.kind == kind as u32
    }

    /// The first operand, if it is a number.
    pub fn literal(&self) -> Option<u32> {
        match self.operands.first() {
            Some(&Operand::Literal(word)) => Some(word),
            _ => None,
        }
    }
}

/// The names and decorations of a type, global, function, parameter or local variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    pub name: Option<String>,
    pub member_names: Vec<(u32, String)>,
    pub decorations: Vec<Decoration>,
    /// Set on the variables that lowering makes: the indices of an `access` are byte offsets that add up, and other
    /// such variables may cover the same bytes.
    pub byte_addressed: bool,
    /// A function's `DebugFunctionDefinition`, with `Arg` for the function itself.
    pub debug: Option<(Raw, super::Loc)>,
}

impl Notes {
    /// The decoration of this kind on `member`, or on the entity as a whole.
    pub fn find(&self, member: Option<u32>, kind: spv::Decoration) -> Option<&Decoration> {
        self.decorations.iter().find(|decoration| decoration.is(kind) && decoration.member == member)
    }

    /// Whether the entity as a whole has this decoration.
    pub fn has(&self, kind: spv::Decoration) -> bool {
        self.find(None, kind).is_some()
    }

    /// The first operand of such a decoration, as of `Binding` or `BuiltIn`.
    pub fn literal(&self, member: Option<u32>, kind: spv::Decoration) -> Option<u32> {
        self.find(member, kind)?.literal()
    }

    /// A resource's descriptor set and binding.
    pub fn binding(&self) -> Option<(u32, u32)> {
        Some((
            self.literal(None, spv::Decoration::DescriptorSet).unwrap_or(0),
            self.literal(None, spv::Decoration::Binding)?,
        ))
    }
}

/// The debug instructions in force at an instruction. They count as neither uses nor size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// `OpLine`.
    pub line: Option<Raw>,
    /// `DebugLine`.
    pub debug_line: Option<Raw>,
    /// `DebugScope`.
    pub scope: Option<Raw>,
}
