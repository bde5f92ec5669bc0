//! The compact binary form in which a parsed rule is stored until it is first needed.
//!
//! It holds no pointers, so the built-in rules need no relocation when the program starts. The format is private to
//! one build, and is never written to a user's disk.

use super::syntax::Rule;
use crate::ir::{Freedoms, Kind, Op, Scalar, Shape};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Appends `rule` to `code`.
pub fn encode(rule: &Rule, code: &mut Vec<u8>) {
    *code = postcard::to_extend(rule, std::mem::take(code)).expect("every rule can be encoded");
}

/// Decodes the rule at the start of `code`.
pub fn decode(code: &[u8]) -> Rule {
    postcard::from_bytes(code).expect("`encode` wrote it")
}

/// Stores one of the IR's types as plain numbers, which keeps serde out of the IR.
macro_rules! store_as {
    ($type:ty, $encode:expr, $decode:expr) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $encode(*self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Deserialize::deserialize(deserializer).map($decode)
            }
        }
    };
}

store_as!(Op, |op| op as usize, |index: usize| Op::ALL[index]);
store_as!(Freedoms, |freedoms: Freedoms| freedoms.bits(), Freedoms::from_bits_retain);
store_as!(Kind, |kind| kind as usize, |index: usize| [Kind::Bool, Kind::Int, Kind::Float][index]);
store_as!(Scalar, |Scalar { kind, bits }| (kind, bits), |(kind, bits)| Scalar { kind, bits });
store_as!(Shape, |Shape { scalar, rows, columns }| (scalar, rows, columns), |(scalar, rows, columns)| Shape {
    scalar,
    rows,
    columns
});
