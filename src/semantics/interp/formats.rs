//! What the type of an image says: its dimensions, and the values that its format can hold.

use super::Program;
use crate::ir::{Operand, Scalar, Type, TypeKind, spv};

#[derive(Clone, Copy)]
pub struct ImageType {
    pub axes: usize,
    pub is_cube: bool,
    is_arrayed: bool,
    format: spv::ImageFormat,
}

/// How a format stores a channel, in so many bits.
#[derive(Clone, Copy)]
enum Channel {
    Unorm(u8),
    Snorm(u8),
    Unsigned(u8),
    Signed(u8),
    Half,
    /// A small float without a sign.
    Positive,
    Whole,
    Missing,
}

impl Program<'_> {
    /// The image behind a handle, or a pointer to one.
    pub fn image_type(&self, mut ty: Type) -> ImageType {
        let decls = &self.root.module.decls;
        let unknown = ImageType { axes: 4, is_cube: false, is_arrayed: false, format: spv::ImageFormat::Unknown };
        loop {
            match decls.type_kind(ty) {
                &TypeKind::Pointer { pointee, .. } if pointee < ty => ty = pointee,
                TypeKind::Raw(raw) if raw.opcode == spv::Op::TypeImage => {
                    let axes = match raw.literal(1).and_then(spv::Dim::from_u32) {
                        Some(spv::Dim::Dim1D | spv::Dim::DimBuffer) => 1,
                        Some(spv::Dim::Dim3D | spv::Dim::DimCube) => 3,
                        _ => 2,
                    };
                    let format = raw.literal(6).and_then(spv::ImageFormat::from_u32).unwrap_or(unknown.format);
                    let is_cube = raw.literal(1) == Some(spv::Dim::DimCube as u32);
                    return ImageType { axes, is_cube, is_arrayed: raw.literal(3) == Some(1), format };
                }
                TypeKind::Raw(raw) => match raw.operands.first() {
                    Some(&Operand::Type(image)) if image < ty => ty = image,
                    _ => return unknown,
                },
                _ => return unknown,
            }
        }
    }
}

impl ImageType {
    /// How many lanes of a coordinate the image uses. Front ends leave any others undefined.
    pub fn lanes(self) -> usize {
        self.axes + usize::from(self.is_arrayed)
    }

    fn channel(self, lane: u64) -> Channel {
        use spv::ImageFormat::*;
        let count = match self.format {
            R32f | R16f | R16 | R8 | R16Snorm | R8Snorm | R32i | R16i | R8i | R32ui | R16ui | R8ui | R64ui | R64i => 1,
            Rg32f | Rg16f | Rg16 | Rg8 | Rg16Snorm | Rg8Snorm | Rg32i | Rg16i | Rg8i | Rg32ui | Rg16ui | Rg8ui => 2,
            R11fG11fB10f => 3,
            _ => 4,
        };
        match self.format {
            _ if lane >= count => Channel::Missing,
            Rgba8 | Rg8 | R8 => Channel::Unorm(8),
            Rgba16 | Rg16 | R16 => Channel::Unorm(16),
            Rgb10A2 => Channel::Unorm(if lane == 3 { 2 } else { 10 }),
            Rgba8Snorm | Rg8Snorm | R8Snorm => Channel::Snorm(8),
            Rgba16Snorm | Rg16Snorm | R16Snorm => Channel::Snorm(16),
            Rgba8ui | Rg8ui | R8ui => Channel::Unsigned(8),
            Rgba16ui | Rg16ui | R16ui => Channel::Unsigned(16),
            Rgb10a2ui => Channel::Unsigned(if lane == 3 { 2 } else { 10 }),
            Rgba8i | Rg8i | R8i => Channel::Signed(8),
            Rgba16i | Rg16i | R16i => Channel::Signed(16),
            Rgba16f | Rg16f | R16f => Channel::Half,
            R11fG11fB10f => Channel::Positive,
            _ => Channel::Whole,
        }
    }

    /// A value near `bits` that a read of this lane can give.
    pub fn readable(self, lane: u64, scalar: Scalar, bits: u64) -> u64 {
        let on_grid = |steps: u64| {
            let value = scalar.decode(self.stored(lane, scalar, bits).unwrap_or(0));
            scalar.encode(libm::round(value * steps as f64) / steps as f64 + 0.0)
        };
        let half =
            |mask: u64| scalar.encode(Scalar::float(16).decode(Scalar::float(16).encode(scalar.decode(bits)) & mask));
        match (self.channel(lane), scalar.is_float()) {
            (Channel::Missing, true) => scalar.encode(f64::from(u8::from(lane == 3))),
            (Channel::Missing, false) => u64::from(lane == 3),
            (Channel::Unorm(width), true) => on_grid(Scalar::int(width).mask()),
            (Channel::Snorm(width), true) => on_grid(Scalar::int(width).sign_bit() - 1),
            (Channel::Half, true) => half(0xffff),
            (Channel::Positive, true) => half(0x7fe0),
            (Channel::Unsigned(width), false) => bits & Scalar::int(width).mask(),
            (Channel::Signed(width), false) => Scalar::int(width).signed(bits & Scalar::int(width).mask()) as u64,
            _ => bits,
        }
    }

    /// What a write of `bits` leaves in this lane, rounding aside. `None` if the format has no such channel.
    pub fn stored(self, lane: u64, scalar: Scalar, bits: u64) -> Option<u64> {
        let clamped = |low: f64| {
            let value = scalar.decode(bits);
            scalar.encode(if value.is_nan() { 0.0 } else { value.clamp(low, 1.0) + 0.0 })
        };
        match (self.channel(lane), scalar.is_float()) {
            (Channel::Missing, _) => None,
            (Channel::Unorm(_), true) => Some(clamped(0.0)),
            (Channel::Snorm(_), true) => Some(clamped(-1.0)),
            _ => Some(bits),
        }
    }
}
