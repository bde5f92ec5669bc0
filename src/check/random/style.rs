//! What one shader favours. Keeping each to a few types and features makes its statements feed one another.

use super::dice::Dice;
use super::features::Features;
use crate::ir::{Domain, Scalar, Shape, spv};

#[derive(Clone, Debug)]
pub struct Style {
    /// For choices that hold throughout the shader, such as the type of a variable.
    pub dice: Dice,
    pub portable: bool,
    pub version: u32,
    pub features: Features,
    /// Whether it declares `SignedZeroInfNanPreserve`.
    pub preserves: bool,
    /// The weights of control flow and of memory among statements, where arithmetic has 60.
    pub control: u32,
    pub memory: u32,
    /// Percentages: of statements that are `precise`, of integers that are signed, of operands that are constant.
    pub precise: u32,
    pub signed: u32,
    pub constants: u32,
    /// The percentage of computations that follow a rule's pattern.
    pub idioms: u32,
    floats: u32,
    vectors: u32,
    int: Scalar,
    float: Scalar,
    rows: u8,
}

impl Style {
    pub fn new(seed: u64, portable: bool, allows_fragment: bool) -> Style {
        let mut dice = Dice::new(seed);
        let version = 0x0001_0000 | dice.below(7) << 8;
        Style {
            portable,
            version,
            features: match portable {
                true => Features::default(),
                false => Features::new(&mut dice.keyed(0), version, allows_fragment),
            },
            preserves: dice.chance(25) || portable,
            control: dice.pick(&[0, 2, 6, 12]),
            memory: dice.pick(&[0, 3, 12]),
            precise: if portable { 100 } else { dice.pick(&[0, 0, 30, 100]) },
            signed: dice.pick(&[0, 100, 50]),
            constants: dice.pick(&[20, 30, 30, 70]),
            idioms: if portable { 0 } else { dice.pick(&[0, 40, 80]) },
            floats: dice.pick(&[0, 40, 60, 95]),
            vectors: dice.pick(&[0, 30, 80]),
            int: Scalar::int(dice.weighted(&[(6, 32), (1, 8), (1, 16), (1, 64)])),
            float: Scalar::float(dice.weighted(&[(6, 32), (1, 16), (1, 64)])),
            rows: dice.pick(&[2, 3, 4]),
            dice: dice.fork(),
        }
    }

    /// Any scalar of the domain, and most often the shader's own.
    pub fn scalar(&self, dice: &mut Dice, domain: Domain) -> Scalar {
        let (own, other) = match domain {
            Domain::Bool => return Scalar::BOOL,
            Domain::Bits if dice.chance(10) => return Scalar::BOOL,
            Domain::Int | Domain::Bits => (self.int, Scalar::int(dice.pick(&[8, 16, 32, 64]))),
            Domain::Float => (self.float, Scalar::float(dice.pick(&[16, 32, 64]))),
        };
        self.computable(if dice.chance(92) { own } else { other })
    }

    /// `scalar`, or a wider one if the shader can only store that.
    pub fn computable(&self, scalar: Scalar) -> Scalar {
        if self.features.storage_only && matches!(scalar.bits, 8 | 16) { Scalar { bits: 32, ..scalar } } else { scalar }
    }

    /// The storage class of a storage buffer.
    pub fn buffer_class(&self) -> spv::StorageClass {
        if self.features.buffer_blocks { spv::StorageClass::Uniform } else { spv::StorageClass::StorageBuffer }
    }

    pub fn wants_float(&self, dice: &mut Dice) -> bool {
        dice.chance(self.floats)
    }

    pub fn number(&self, dice: &mut Dice) -> Scalar {
        let domain = if self.wants_float(dice) { Domain::Float } else { Domain::Int };
        self.scalar(dice, domain)
    }

    /// The size of a vector.
    pub fn rows(&self, dice: &mut Dice) -> u8 {
        if dice.chance(85) { self.rows } else { dice.pick(&[2, 3, 4]) }
    }

    /// A shape of any kind, whatever the shader favours.
    pub fn any_shape(&self, dice: &mut Dice) -> Shape {
        let (int, float) = (Scalar::int(dice.pick(&[8, 16, 32, 32, 64])), Scalar::float(dice.pick(&[16, 32, 32, 64])));
        let (scalar, rows) = (dice.pick(&[Scalar::BOOL, int, int, float, float]), dice.pick(&[1, 1, 2, 3, 4]));
        let columns = if scalar.is_float() && rows > 1 && dice.chance(30) { self.rows(dice) } else { 1 };
        Shape { scalar: self.computable(scalar), rows, columns }
    }

    pub fn shape(&self, dice: &mut Dice) -> Shape {
        let scalar = if dice.chance(12) { Scalar::BOOL } else { self.number(dice) };
        if !dice.chance(self.vectors) {
            return scalar.into();
        }
        let columns = if scalar.is_float() && dice.chance(12) { self.rows(dice) } else { 1 };
        Shape { scalar, rows: self.rows(dice), columns }
    }
}
