//! The type of a value, as the builder, the view and a listing name it.

use crate::ir::{self, Decls, Kind, Scalar, Shape, TypeKind};
use std::fmt;
use std::hash::{Hash, Hasher};

/// The type of a value.
///
/// A *number* type is a scalar, vector or matrix. It is the same in every module, and prints as in the text IR.
/// Any other type, such as an array, a struct or a pointer, means something only in the module that it came from:
/// [`View::definition`](crate::view::View::definition) says what it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(pub(super) Form);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Number {
        shape: Shape,
        signed: bool,
    },
    Declared {
        ty: ir::Type,
        noun: Noun,
        owner: Owner,
    },
    /// A vector or matrix of something other than numbers.
    Invalid,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Noun {
    Array,
    Struct,
    Pointer,
    Other,
}

/// The builder that gave a type. It serves only to catch misuse, so a view's type still equals the builder's.
#[derive(Clone, Copy, Eq)]
pub(super) struct Owner(pub Option<u64>);

impl PartialEq for Owner {
    fn eq(&self, _: &Owner) -> bool {
        true
    }
}

impl Hash for Owner {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

macro_rules! scalars {
    ($($name:ident $text:literal $scalar:expr, $signed:literal;)*) => {$(
        #[doc = concat!("`", $text, "`.")]
        pub const $name: Type = Type::number(Shape::vector($scalar, 1), $signed);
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
        match self.0 {
            Form::Number { shape, signed } => Type::number(Shape { rows, columns, ..shape }, signed),
            _ => Type(Form::Invalid),
        }
    }

    /// The type of one lane of a vector or matrix. Any other type is returned as it is.
    pub fn scalar(self) -> Type {
        if self.is_number() { self.vector(1) } else { self }
    }

    /// The width of one lane. A boolean has one bit, and a type that is not a number has 0.
    pub fn bits(self) -> u32 {
        self.shape().map_or(0, |shape| shape.scalar.bits.into())
    }

    /// The lanes of a vector, or of each column of a matrix. A scalar has 1, and a type that is not a number has 0.
    pub fn rows(self) -> u8 {
        self.shape().map_or(0, |shape| shape.rows)
    }

    /// The columns of a matrix. A scalar or vector has 1, and a type that is not a number has 0.
    pub fn columns(self) -> u8 {
        self.shape().map_or(0, |shape| shape.columns)
    }

    /// Whether it is a scalar, vector or matrix.
    pub fn is_number(self) -> bool {
        self.shape().is_some()
    }

    /// Whether its lanes are booleans.
    pub fn is_bool(self) -> bool {
        self.has_lanes_of(Kind::Bool)
    }

    /// Whether its lanes are integers.
    pub fn is_int(self) -> bool {
        self.has_lanes_of(Kind::Int)
    }

    /// Whether its lanes are signed integers. Arithmetic ignores this: the op says how it reads its operands.
    pub fn is_signed(self) -> bool {
        matches!(self.0, Form::Number { signed: true, .. })
    }

    /// Whether its lanes are floats.
    pub fn is_float(self) -> bool {
        self.has_lanes_of(Kind::Float)
    }

    fn has_lanes_of(self, kind: Kind) -> bool {
        self.shape().is_some_and(|shape| shape.scalar.kind == kind)
    }

    pub(super) const fn number(shape: Shape, signed: bool) -> Type {
        Type(Form::Number { shape, signed })
    }

    pub(super) fn shape(self) -> Option<Shape> {
        if let Form::Number { shape, .. } = self.0 { Some(shape) } else { None }
    }

    /// `owner` is the builder that may be given it again, if there is one.
    pub(super) fn of(decls: &Decls, ty: ir::Type, owner: Option<u64>) -> Type {
        if let Some(shape) = decls.shape(ty) {
            return Type::number(shape, decls.is_signed(ty));
        }
        let noun = match decls.type_kind(ty) {
            TypeKind::Array { .. } => Noun::Array,
            TypeKind::Struct { .. } => Noun::Struct,
            TypeKind::Pointer { .. } => Noun::Pointer,
            _ => Noun::Other,
        };
        Type(Form::Declared { ty, noun, owner: Owner(owner) })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Form::Number { shape, signed: true } => write!(f, "{shape}"),
            Form::Number { shape, .. } => f.write_str(&shape.to_string().replacen('i', "u", 1)),
            Form::Declared { ty, noun, .. } => {
                let noun = match noun {
                    Noun::Array => "array",
                    Noun::Struct => "struct",
                    Noun::Pointer => "pointer",
                    Noun::Other => "type",
                };
                write!(f, "{noun}#{}", ty.as_u32())
            }
            Form::Invalid => f.write_str("vector of non-numbers"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
