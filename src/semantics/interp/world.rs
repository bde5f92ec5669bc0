//! What lies outside a shader: the places that it can address, and the inputs found there.

use super::{Cell, Fault};
use crate::ir::{Scalar, spv};
use crate::support::hash::HashMap;

/// Stirs two words into one that looks random.
pub fn mix(a: u64, b: u64) -> u64 {
    let mut x = (a.rotate_left(23) ^ b).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 29 ^ a).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 32
}

/// How a variable is matched with its counterpart in another module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Port {
    Location(u32),
    BuiltIn(u32),
    Binding {
        set: u32,
        binding: u32,
    },
    /// For want of anything better: its rank among the undecorated variables of its class.
    Rank(spv::StorageClass, u32),
    Parameter(u32),
    Result,
}

/// A region of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A buffer, image or sampler.
    Resource(Port),
    PushConstants,
    /// A later element of an array of descriptors, or a later level of an image, whose first is the region given.
    Element(u16, u32),
    /// All that physical pointers reach.
    Physical,
    /// Workgroup blocks that are laid over each other.
    Shared,
    Input(Port),
    Output(Port),
    /// The sizes of the resource in the region given.
    Size(u16),
    /// The values between which each channel of the sampled image in the region given lies.
    Contents(u16),
    Specialization(u32),
    /// What each invocation did besides computing: eight bytes for the instruction, then eight for each operand.
    Effects,
}

impl Place {
    /// Whether it is an output that replaces what the GPU would have used.
    pub fn overrides_the_gpu(self) -> bool {
        use spv::BuiltIn::{FragDepth, FragStencilRefEXT, SampleMask};
        [FragDepth, FragStencilRefEXT, SampleMask].map(|it| Place::Output(Port::BuiltIn(it as u32))).contains(&self)
    }
}

/// A region's number, above a 48-bit offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub(in crate::semantics) u64);

impl Address {
    pub fn new(region: u16, offset: u64) -> Address {
        Address(u64::from(region) << 48 | offset & ((1 << 48) - 1))
    }

    pub fn region(self) -> u16 {
        (self.0 >> 48) as u16
    }

    pub fn offset(self) -> u64 {
        self.0 & ((1 << 48) - 1)
    }

    pub(super) fn plus(self, bytes: u64) -> Address {
        Address::new(self.region(), self.offset().wrapping_add(bytes))
    }

    /// The same address in the copy that an invocation has of an input or output.
    pub(super) fn of_invocation(self, invocation: usize) -> Address {
        self.plus((invocation as u64) << 36)
    }

    /// The inverse of [`Self::of_invocation`].
    pub(super) fn split_invocation(self) -> (Address, u64) {
        (Address::new(self.region(), self.offset() & ((1 << 36) - 1)), self.offset() >> 36)
    }
}

/// Inputs that play one role, such as one member of all the elements of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InputGroup {
    pub region: u16,
    pub field: u32,
}

/// Numbers the places and sources, alike for all the programs and runs of one comparison.
#[derive(Default)]
pub struct Places {
    regions: Vec<Place>,
    numbers: HashMap<Place, u16>,
    sources: Vec<InputGroup>,
    masks: HashMap<InputGroup, u32>,
    /// The regions that some run has written, where reads may race.
    written: Vec<bool>,
}

impl Places {
    pub fn region(&mut self, place: Place) -> Result<u16, Fault> {
        if let Some(&region) = self.numbers.get(&place) {
            return Ok(region);
        }
        let region = u16::try_from(self.regions.len()).map_err(|_| Fault::unsupported("over 65,536 resources"))?;
        self.regions.push(place);
        self.written.push(false);
        self.numbers.insert(place, region);
        Ok(region)
    }

    pub fn element(&mut self, region: u16, index: u64) -> Result<u16, Fault> {
        if index == 0 { Ok(region) } else { self.region(Place::Element(region, index as u32)) }
    }

    pub fn place(&self, region: u16) -> Place {
        self.regions[usize::from(region)]
    }

    pub(super) fn contains(&self, region: u16) -> bool {
        usize::from(region) < self.regions.len()
    }

    /// The resource that `region` belongs to, or the first element of its array of descriptors.
    pub(super) fn first(&self, mut region: u16) -> u16 {
        while let Place::Element(first, _) | Place::Contents(first) = self.place(region) {
            region = first;
        }
        region
    }

    /// The bit that stands for `source` in a [`Cell`]. Past 32 sources, they share bits.
    pub fn mask(&mut self, source: InputGroup) -> u32 {
        *self.masks.entry(source).or_insert_with(|| {
            self.sources.push(source);
            1 << (self.sources.len() % 32)
        })
    }

    /// The sources that `mask` may stand for.
    pub fn sources(&self, mask: u32) -> impl Iterator<Item = InputGroup> + '_ {
        (1..).zip(&self.sources).filter(move |(rank, _)| mask >> (rank % 32) & 1 != 0).map(|(_, &source)| source)
    }

    pub(super) fn is_written(&self, region: u16) -> bool {
        self.written[usize::from(region)]
    }

    /// Returns whether that is news.
    pub(super) fn mark_written(&mut self, region: u16) -> bool {
        !std::mem::replace(&mut self.written[usize::from(region)], true)
    }
}

/// Chooses the inputs.
pub trait Inputs {
    fn value(&self, place: Place, source: InputGroup, address: Address, scalar: Scalar) -> u64;

    /// The value of specialization constant `id`, unless it keeps its default.
    fn specialization(&self, id: u32, source: InputGroup, scalar: Scalar, default: u64) -> Option<u64>;

    /// Decides what images hold and what unmodelled instructions return.
    fn seed(&self) -> u64;

    /// Whether the floats were chosen to make rounding errors large.
    fn is_ill_conditioned(&self) -> bool {
        false
    }

    /// Whether more invocations run than the shaders need, so that those which share memory meet.
    fn is_crowded(&self) -> bool {
        false
    }
}

/// An input that was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub address: Address,
    pub scalar: Scalar,
    pub bits: u64,
    /// The bit of its [`InputGroup`].
    pub sources: u32,
}

#[derive(Clone, Copy, Default)]
struct Word {
    bytes: [u8; 4],
    known: [bool; 4],
    sources: u32,
}

/// One choice of all inputs, made as they are needed.
pub struct World<'a> {
    pub places: &'a mut Places,
    inputs: &'a dyn Inputs,
    words: HashMap<u64, Word>,
    /// In the order in which they were first read.
    pub read: Vec<Input>,
}

/// How many bytes a scalar takes in memory.
pub fn size(scalar: Scalar) -> u64 {
    u64::from(scalar.bits).div_ceil(8)
}

impl<'a> World<'a> {
    pub fn new(places: &'a mut Places, inputs: &'a dyn Inputs) -> World<'a> {
        World { places, inputs, words: HashMap::default(), read: Vec::new() }
    }

    pub(super) fn seed(&self) -> u64 {
        self.inputs.seed()
    }

    /// The input at `address`. `field` tells its role, and is asked only if the input is new.
    pub(super) fn input(&mut self, address: Address, scalar: Scalar, field: impl FnOnce(&Places) -> u32) -> Cell {
        self.input_within(address, scalar, field, |bits| bits)
    }

    /// An input that only some values are possible for. `possible` makes one of any value, and keeps one that is.
    pub(super) fn input_within(
        &mut self,
        address: Address,
        scalar: Scalar,
        field: impl FnOnce(&Places) -> u32,
        possible: impl FnOnce(u64) -> u64,
    ) -> Cell {
        if let Some(cell) = self.recall(address, scalar) {
            return cell;
        }
        let source = InputGroup { region: self.places.first(address.region()), field: field(self.places) };
        let bits = self.inputs.value(self.places.place(source.region), source, address, scalar);
        let bits = possible(bits & scalar.mask()) & scalar.mask();
        let sources = self.places.mask(source);
        let mut cell = Cell { sources, ..Cell::new(0) };
        for index in 0..size(scalar) {
            let at = address.plus(index).0;
            let (word, byte) = (self.words.entry(at / 4).or_default(), (at % 4) as usize);
            if !std::mem::replace(&mut word.known[byte], true) {
                word.bytes[byte] = (bits >> (8 * index)) as u8;
                word.sources |= sources;
            }
            cell.bits |= u64::from(word.bytes[byte]) << (8 * index) & scalar.mask();
        }
        self.read.push(Input { address, scalar, bits: cell.bits, sources });
        cell
    }

    fn recall(&self, address: Address, scalar: Scalar) -> Option<Cell> {
        let mut cell = Cell::new(0);
        let mut word = self.words.get(&(address.0 / 4))?;
        for index in 0..size(scalar) {
            let at = address.plus(index).0;
            let byte = (at % 4) as usize;
            if byte == 0 && index > 0 {
                word = self.words.get(&(at / 4))?;
            }
            word.known[byte].then_some(())?;
            cell.bits |= u64::from(word.bytes[byte]) << (8 * index) & scalar.mask();
            cell.sources |= word.sources;
        }
        Some(cell)
    }

    /// The value of a specialization constant.
    pub(super) fn specialization(&mut self, id: u32, scalar: Scalar, default: u64) -> Result<Cell, Fault> {
        let source = InputGroup { region: self.places.region(Place::Specialization(id))?, field: 0 };
        let chosen = self.inputs.specialization(id, source, scalar, default).map(|bits| bits & scalar.mask());
        let (address, sources) = (Address::new(source.region, 0), self.places.mask(source));
        let input = chosen.map(|bits| Input { address, scalar, bits, sources });
        self.read.extend(input.filter(|input| !self.read.contains(input)));
        Ok(Cell { sources, ..Cell::new(chosen.unwrap_or(default)) })
    }
}
