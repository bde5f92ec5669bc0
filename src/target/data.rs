//! The sections of a target file. `docs/targets.md` documents every field.

use crate::ir::{Kind, Scalar};
use serde::Deserialize;

/// A set of source positions, written as a list of numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Vec<u8>")]
pub struct Slots(u8);

impl Slots {
    pub fn contains(self, slot: usize) -> bool {
        slot < 8 && self.0 >> slot & 1 != 0
    }
}

impl TryFrom<Vec<u8>> for Slots {
    type Error = String;

    fn try_from(slots: Vec<u8>) -> Result<Slots, String> {
        slots.into_iter().try_fold(Slots(0), |set, slot| match slot {
            0..4 => Ok(Slots(set.0 | 1 << slot)),
            _ => Err(format!("there is no source {slot}: they are numbered from 0 to 3")),
        })
    }
}

/// A number of cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Cycles(pub f64);

impl TryFrom<f64> for Cycles {
    type Error = &'static str;

    fn try_from(cycles: f64) -> Result<Cycles, Self::Error> {
        (0.0..=10_000.0).contains(&cycles).then_some(Cycles(cycles)).ok_or("the number must be from 0 to 10000")
    }
}

/// The size and the alignment, in bytes, of an access of several components.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "[u32; 2]")]
pub struct Width {
    pub size: u32,
    pub align: u32,
}

impl TryFrom<[u32; 2]> for Width {
    type Error = &'static str;

    fn try_from([size, align]: [u32; 2]) -> Result<Width, Self::Error> {
        let is_possible = size > 0 && align.is_power_of_two();
        is_possible.then_some(Width { size, align }).ok_or("the size must be above 0, and the alignment a power of two")
    }
}

/// What a GPU's instruction for one op at one width costs and accepts. Sources are numbered as in the IR.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// Cycles to issue.
    pub cycles: f64,
    /// How many machine instructions it stands for.
    pub instructions: u16,
    pub neg: Slots,
    pub abs: Slots,
    pub not: Slots,
    /// At most one source may be negated.
    pub one_neg: bool,
    pub saturate: bool,
    /// The least and greatest power of two by which it can scale its result.
    pub scale: [i8; 2],
    /// Sources 0 and 1 can be given in the other order: a mirrored compare, a reversed subtraction.
    pub reversible: bool,
    /// A compare that can combine its result with a predicate.
    pub combine: bool,
    /// Where a word of a constant buffer may stand.
    pub constant: Slots,
    /// Where a word of an input or of shared memory may stand.
    pub input: Slots,
    /// Where a memory operand may have an index, if the space allows it.
    pub indexed: Slots,
    /// Where an indexed memory operand needs an offset other than 0.
    pub offset_needed: Slots,
    /// Where an immediate of each form may stand.
    pub immediate: Vec<(Form, Slots)>,
    pub estimate: bool,
}

/// A set of values that an instruction can hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Form {
    /// Every value of so many bits or fewer.
    pub bits: u8,
    /// The least and greatest integer.
    pub integers: Option<[i64; 2]>,
    /// These floats, rounded to the operand's width.
    pub floats: Vec<f64>,
    /// Floats that have only so many high bits.
    pub high_bits: u8,
    /// Floats that a 16-bit float holds exactly.
    pub halves: bool,
    /// It counts against no limit.
    pub free: bool,
    /// An instruction that holds one cannot saturate.
    pub no_saturate: bool,
}

impl Form {
    pub fn holds(&self, ty: Scalar, value: u64) -> bool {
        if ty.bits <= self.bits {
            return true;
        }
        if ty.kind != Kind::Float {
            return self.integers.is_some_and(|[least, greatest]| (least..=greatest).contains(&ty.signed(value)));
        }
        let half = Scalar::float(16);
        self.floats.iter().any(|&float| ty.encode(float) == value)
            || self.high_bits != 0 && value.trailing_zeros() >= u32::from(ty.bits.saturating_sub(self.high_bits))
            || self.halves && ty.encode(half.decode(half.encode(ty.decode(value)))) == value
    }
}

/// Limits on the operands of any one instruction. Equal operands count once.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Operands {
    /// Immediates, memory operands and scalar registers together.
    pub total: u8,
    pub constants: u8,
    pub immediates: u8,
    pub inputs: u8,
    pub immediate_excludes_memory: bool,
    /// Zero is a register, for every op.
    pub zero_register: bool,
    /// Loads of constants at a fixed address go to scalar registers.
    pub scalar_registers: bool,
    /// An index may be used only in the block that computes it.
    pub local_index: bool,
    /// An op on 16-bit floats can read a 32-bit constant, and narrows it.
    pub narrows_constants: bool,
    /// Texture and sampler indices below this are part of the instruction.
    pub descriptors: u32,
    /// Whether an instruction with an immediate can be predicated.
    pub predicated_immediates: bool,
}

impl Default for Operands {
    fn default() -> Self {
        Operands {
            total: 4,
            constants: 4,
            immediates: 4,
            inputs: 4,
            immediate_excludes_memory: false,
            zero_register: false,
            scalar_registers: false,
            local_index: false,
            narrows_constants: false,
            descriptors: 0,
            predicated_immediates: true,
        }
    }
}

macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
        pub enum $name { $($(#[$each])* #[serde(rename = $text)] $variant,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }
        }
    };
}

named! {
    /// A kind of memory.
    Space {
        /// Uniform buffers, push constants and specialization constants.
        Constant "constant",
        /// The inputs of a stage other than the fragment stage.
        Input "input",
        /// A fragment shader's inputs, which are interpolated.
        Varying "varying",
        /// Built-in inputs.
        System "system",
        /// The outputs of a stage other than the fragment stage.
        Output "output",
        /// A fragment shader's outputs.
        Color "color",
        /// An invocation's own arrays.
        Local "local",
        Shared "shared",
        /// Storage buffers.
        Global "global",
    }
}

impl Space {
    pub fn is_read_only(self) -> bool {
        matches!(self, Space::Constant | Space::Input | Space::Varying | Space::System)
    }
}

named! {
    /// What kind of work an intrinsic does.
    Class {
        Texture "texture",
        /// A read or write of a storage image, or a query.
        Image "image",
        Derivative "derivative",
        Atomic "atomic",
        Barrier "barrier",
        /// Emits a vertex or ends a primitive.
        Emit "emit",
        Subgroup "subgroup",
        /// A load or store through a pointer that has no byte offset.
        Pointer "pointer",
        /// Arithmetic that has no op, such as packing.
        Math "math",
        Other "other",
    }
}

/// How one [`Space`] is accessed. Any single component can be loaded and stored.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Memory {
    pub widths: Vec<Width>,
    /// The most bytes of such an access if it has an index.
    pub indexed_width: u32,
    /// It stays within one aligned span of so many bytes. With 0 it need not.
    pub line: u32,
    /// The most components that it may have if they are narrower than a word.
    pub narrow_components: u8,
    /// Machine instructions for an access, for each of its components, and for an index.
    pub instructions: u8,
    pub per_component: u8,
    pub per_index: u8,
    /// Machine instructions, once for each variable that is accessed.
    pub per_variable: u8,
    pub cycles: Cycles,
    /// An op can read it directly, at offsets up to this.
    pub operand_offset: Option<u32>,
    /// Such an operand may have an index, with offsets up to this.
    pub indexed_operand_offset: Option<u32>,
    /// The greatest offset that an access with an index can add to it.
    pub indexed_offset: u32,
    /// A store can take an immediate or a constant.
    pub stores_constants: bool,
    pub estimate: bool,
}

impl Default for Memory {
    fn default() -> Self {
        Memory {
            widths: Vec::new(),
            indexed_width: u32::MAX,
            line: 0,
            narrow_components: 1,
            instructions: 1,
            per_component: 0,
            per_index: 0,
            per_variable: 0,
            cycles: Cycles(1.0),
            operand_offset: None,
            indexed_operand_offset: None,
            indexed_offset: u32::MAX,
            stores_constants: false,
            estimate: false,
        }
    }
}

/// What the intrinsics of one [`Class`] cost.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Work {
    pub instructions: u8,
    /// Machine instructions for each source.
    pub per_source: u8,
    /// Machine instructions for each result that is used.
    pub per_result: u8,
    pub cycles: Cycles,
    pub estimate: bool,
}

impl Default for Work {
    fn default() -> Self {
        Work { instructions: 1, per_source: 0, per_result: 0, cycles: Cycles(1.0), estimate: false }
    }
}

/// The machine instructions that control flow takes.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flow {
    /// A conditional branch, or one case of a switch.
    pub branch: u8,
    /// A jump to any block but the next.
    pub jump: u8,
    /// Where the arms of a selection meet.
    pub join: u8,
    /// Entering and leaving a loop.
    #[serde(rename = "loop")]
    pub repeat: u8,
    /// Discarding a fragment.
    pub exit: u8,
    /// Starting and ending a shader.
    pub frame: u8,
    /// For each of those instructions.
    pub cycles: Cycles,
    /// How many instructions of the IR unrolling one loop may add.
    pub unroll: u16,
    /// SPIR-V output keeps all its loops.
    pub driver_unrolls: bool,
    pub estimate: bool,
}

impl Default for Flow {
    fn default() -> Self {
        Flow {
            branch: 1,
            jump: 1,
            join: 0,
            repeat: 0,
            exit: 1,
            frame: 0,
            unroll: 0,
            driver_unrolls: false,
            cycles: Cycles(1.0),
            estimate: false,
        }
    }
}
