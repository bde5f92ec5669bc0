//! What a shader uses besides arithmetic, control flow, variables and plain buffers.
//!
//! Where several invocations run together, every value that later statements may use is the same in all of them.
//! Control flow is therefore uniform, and a barrier or a derivative is valid anywhere. A value that differs between
//! invocations is only ever stored as a result.

use super::dice::Dice;

/// The percentage of shaders that use no feature, which leaves all their statements to arithmetic and control flow.
const PLAIN: u32 = 35;
/// The percentage of the other shaders that use any one feature.
const SHARE: u32 = 35;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// A compute shader of one invocation, without shared memory.
    #[default]
    Compute,
    /// A compute shader with shared memory and barriers, and this many invocations.
    Workgroup(u32),
    /// A fragment shader, which may discard.
    Fragment { derivatives: bool },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    pub stage: Stage,
    pub images: bool,
    pub atomics: bool,
    /// Whether images and scratch buffers come in arrays.
    pub descriptor_arrays: bool,
    /// Whether it has a buffer of 8-bit and 16-bit values.
    pub narrow_storage: bool,
    /// Whether it lacks the capabilities for arithmetic on those.
    pub storage_only: bool,
    pub spec_constants: bool,
    /// Whether its storage buffers are `BufferBlock`s, as before SPIR-V 1.3.
    pub buffer_blocks: bool,
    pub maximal_reconvergence: bool,
    pub debug_info: bool,
}

impl Features {
    pub fn new(dice: &mut Dice, version: u32, allows_fragment: bool) -> Features {
        if dice.chance(PLAIN) {
            return Features::default();
        }
        let (workgroup, fragment) =
            (Stage::Workgroup(dice.pick(&[1, 2, 4])), Stage::Fragment { derivatives: dice.chance(50) });
        let narrow_storage = dice.chance(SHARE);
        Features {
            stage: dice.weighted(&[(4, Stage::Compute), (3, workgroup), (3 * u32::from(allows_fragment), fragment)]),
            images: dice.chance(SHARE),
            atomics: dice.chance(SHARE),
            descriptor_arrays: dice.chance(SHARE),
            narrow_storage,
            storage_only: narrow_storage && dice.chance(75),
            spec_constants: dice.chance(SHARE / 2),
            buffer_blocks: dice.chance(SHARE) && version < 0x0001_0400,
            maximal_reconvergence: dice.chance(SHARE),
            debug_info: dice.chance(SHARE),
        }
    }

    /// These features less the one numbered `which`, or `None` if there is no such number.
    pub fn without(mut self, which: usize) -> Option<Features> {
        match which {
            0 => self.stage = Stage::Compute,
            1 => self.debug_info = false,
            2 => self.descriptor_arrays = false,
            3 => self.atomics = false,
            4 => self.images = false,
            5 => self.spec_constants = false,
            6 => self.maximal_reconvergence = false,
            _ => return None,
        }
        Some(self)
    }

    /// The size of a workgroup. Each of its invocations has its own results.
    pub fn invocations(&self) -> u32 {
        if let Stage::Workgroup(size) = self.stage { size } else { 1 }
    }

    /// Whether one invocation runs alone, so that it can write a buffer or an image without a race.
    pub fn is_alone(&self) -> bool {
        self.invocations() == 1 && self.stage != Stage::Fragment { derivatives: true }
    }
}
