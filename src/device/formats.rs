//! Vulkan's formats for attributes, colour targets and images.

use super::Outcome;
use crate::ir::spv::ImageFormat;
use crate::ir::{Decls, Scalar, Type};
use ash::vk;

/// A scalar type, with the sign of an integer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Number {
    pub scalar: Scalar,
    pub is_signed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub vulkan: vk::Format,
    pub channel: Number,
    pub channels: u8,
    /// Whether its integers stand for fractions.
    pub is_normalized: bool,
}

impl Number {
    pub const F32: Number = Number { scalar: Scalar::F32, is_signed: false };

    /// That of a scalar or a vector.
    pub fn of(decls: &Decls, ty: Type) -> Option<Number> {
        Some(Number { scalar: decls.shape(ty)?.scalar, is_signed: decls.is_signed(ty) })
    }

    pub fn bytes(self) -> usize {
        usize::from(self.scalar.bits / 8)
    }
}

impl Format {
    /// These two can be sampled on every device.
    pub const COLOUR: Format = Format::normalized(vk::Format::R8G8B8A8_UNORM, 8, 4);
    pub const SHADOW: Format = Format::normalized(vk::Format::D16_UNORM, 16, 1);
    pub const DEPTH: Format =
        Format { vulkan: vk::Format::D32_SFLOAT, channel: Number::F32, channels: 1, is_normalized: false };

    const fn normalized(vulkan: vk::Format, bits: u8, channels: u8) -> Format {
        Format {
            vulkan,
            channel: Number { scalar: Scalar::int(bits), is_signed: false },
            channels,
            is_normalized: true,
        }
    }

    /// The format that holds so many numbers as they are.
    pub fn plain(channel: Number, channels: u8) -> Outcome<Format> {
        // Vulkan numbers the unsigned, signed and float formats in turn, and those with one more channel follow.
        let (first, step) = match channel.scalar.bits {
            8 => (vk::Format::R8_UINT, 7),
            16 => (vk::Format::R16_UINT, 7),
            32 => (vk::Format::R32_UINT, 3),
            _ => (vk::Format::R64_UINT, 3),
        };
        let kind = if channel.scalar.is_float() { 2 } else { channel.is_signed.into() };
        let vulkan = match (channel.scalar.bits, channels) {
            (8, 4) => vk::Format::from_raw(vk::Format::R8G8B8A8_UINT.as_raw() + kind),
            (_, 1..=4) => vk::Format::from_raw(first.as_raw() + kind + step * i32::from(channels - 1)),
            _ => return Err(format!("a location has {channels} components")),
        };
        Ok(Format { vulkan, channel, channels, is_normalized: false })
    }

    /// The format that a storage image states.
    pub fn stated(format: ImageFormat) -> Option<Format> {
        use ImageFormat::*;
        let plain = |scalar, is_signed, channels| Format::plain(Number { scalar, is_signed }, channels).ok();
        let float = |bits, channels| plain(Scalar::float(bits), false, channels);
        let signed = |bits, channels| plain(Scalar::int(bits), true, channels);
        let unsigned = |bits, channels| plain(Scalar::int(bits), false, channels);
        // UNORM and SNORM stand four places before UINT and SINT.
        let fractions = |whole: Option<Format>| {
            whole.map(|it| Format { vulkan: vk::Format::from_raw(it.vulkan.as_raw() - 4), is_normalized: true, ..it })
        };
        let packed = |vulkan| unsigned(32, 1).map(|word| Format { vulkan, ..word });
        match format {
            Unknown => None,
            Rgba32f => float(32, 4),
            Rg32f => float(32, 2),
            R32f => float(32, 1),
            Rgba16f => float(16, 4),
            Rg16f => float(16, 2),
            R16f => float(16, 1),
            R64i => signed(64, 1),
            Rgba32i => signed(32, 4),
            Rg32i => signed(32, 2),
            R32i => signed(32, 1),
            Rgba16i => signed(16, 4),
            Rg16i => signed(16, 2),
            R16i => signed(16, 1),
            Rgba8i => signed(8, 4),
            Rg8i => signed(8, 2),
            R8i => signed(8, 1),
            R64ui => unsigned(64, 1),
            Rgba32ui => unsigned(32, 4),
            Rg32ui => unsigned(32, 2),
            R32ui => unsigned(32, 1),
            Rgba16ui => unsigned(16, 4),
            Rg16ui => unsigned(16, 2),
            R16ui => unsigned(16, 1),
            Rgba8ui => unsigned(8, 4),
            Rg8ui => unsigned(8, 2),
            R8ui => unsigned(8, 1),
            Rgba16 => fractions(unsigned(16, 4)),
            Rg16 => fractions(unsigned(16, 2)),
            R16 => fractions(unsigned(16, 1)),
            Rgba8 => fractions(unsigned(8, 4)),
            Rg8 => fractions(unsigned(8, 2)),
            R8 => fractions(unsigned(8, 1)),
            Rgba16Snorm => fractions(signed(16, 4)),
            Rg16Snorm => fractions(signed(16, 2)),
            R16Snorm => fractions(signed(16, 1)),
            Rgba8Snorm => fractions(signed(8, 4)),
            Rg8Snorm => fractions(signed(8, 2)),
            R8Snorm => fractions(signed(8, 1)),
            R11fG11fB10f => packed(vk::Format::B10G11R11_UFLOAT_PACK32),
            Rgb10A2 => packed(vk::Format::A2B10G10R10_UNORM_PACK32),
            Rgb10a2ui => packed(vk::Format::A2B10G10R10_UINT_PACK32),
        }
    }

    pub fn bytes(self) -> usize {
        self.channel.bytes() * usize::from(self.channels)
    }

    pub fn is_depth(self) -> bool {
        self == Format::SHADOW || self == Format::DEPTH
    }
}
