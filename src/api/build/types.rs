//! The types that a [`Builder`](super::Builder) works with.

use super::misuse;
use crate::ir::{self, Decls, Kind, Module, Scalar, Shape, spv};
use crate::support::error::Error;
use std::fmt;

/// A scalar, vector or matrix type. It prints as in the text IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub(super) shape: Shape,
    pub(super) signed: bool,
}

macro_rules! scalars {
    ($($name:ident $text:literal $scalar:expr, $signed:literal;)*) => {$(
        #[doc = concat!("`", $text, "`.")]
        pub const $name: Type = Type { shape: Shape::vector($scalar, 1), signed: $signed };
    )*};
}

impl Type {
    scalars! {
        BOOL "bool" Scalar::BOOL, false;
        I8 "i8" Scalar::int(8), true;
        I16 "i16" Scalar::int(16), true;
        I32 "i32" Scalar::int(32), true;
        I64 "i64" Scalar::int(64), true;
        U8 "u8" Scalar::int(8), false;
        U16 "u16" Scalar::int(16), false;
        U32 "u32" Scalar::int(32), false;
        U64 "u64" Scalar::int(64), false;
        F16 "f16" Scalar::float(16), false;
        F32 "f32" Scalar::float(32), false;
        F64 "f64" Scalar::float(64), false;
    }

    /// A vector of 2 to 4 of this type's scalars.
    pub const fn vector(self, lanes: u8) -> Type {
        self.matrix(lanes, 1)
    }

    /// A matrix of this type's floats, with 2 to 4 rows and columns.
    pub const fn matrix(self, rows: u8, columns: u8) -> Type {
        Type { shape: Shape { rows, columns, ..self.shape }, ..self }
    }

    /// The width of one lane. A boolean has one bit.
    pub fn bits(self) -> u32 {
        self.shape.scalar.bits.into()
    }

    /// Whether its lanes are floats.
    pub fn is_float(self) -> bool {
        self.shape.scalar.is_float()
    }

    pub(super) fn of(decls: &Decls, ty: ir::Type) -> Option<Type> {
        Some(Type { shape: decls.shape(ty)?, signed: decls.is_signed(ty) })
    }

    /// This type in `module`, which gets the capability for it.
    pub(super) fn declare(self, module: &mut Module) -> Result<ir::Type, Error> {
        let Shape { scalar, rows, columns } = self.shape;
        let is_sized = (1..=4).contains(&rows) && (1..=4).contains(&columns);
        if !is_sized || (columns > 1 && (rows == 1 || !scalar.is_float())) {
            return Err(misuse(format!("there is no type {self}")));
        }
        let needed = match (scalar.kind, scalar.bits) {
            (Kind::Int, 8) => Some(spv::Capability::Int8),
            (Kind::Int, 16) => Some(spv::Capability::Int16),
            (Kind::Int, 64) => Some(spv::Capability::Int64),
            (Kind::Float, 16) => Some(spv::Capability::Float16),
            (Kind::Float, 64) => Some(spv::Capability::Float64),
            _ => None,
        };
        let missing = needed.filter(|&capability| !module.has_capability(capability));
        module.capabilities.extend(missing.map(|capability| capability as u32));
        Ok(module.decls.numeric_type(self.shape, self.signed))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.shape.to_string();
        f.write_str(&if self.signed { name } else { name.replacen('i', "u", 1) })
    }
}
