//! Textures and storage images.

use super::{Builder, Type, Value, misuse};
use crate::ir::spv::{self, Capability, ImageOperands, StorageClass};
use crate::ir::{self, InstData, Op, Operand, Raw, TypeKind};
use crate::support::error::Error;

/// The shape of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dimension {
    /// One coordinate.
    D1,
    /// Two coordinates.
    D2,
    /// Three coordinates.
    D3,
    /// Three coordinates: a direction to sample in, or the position and face of a texel.
    Cube,
    /// Three coordinates, of which the last is the layer.
    D2Array,
}

impl Dimension {
    fn coordinates(self) -> u8 {
        match self {
            Dimension::D1 => 1,
            Dimension::D2 => 2,
            Dimension::D3 | Dimension::Cube | Dimension::D2Array => 3,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Image {
    dimension: Dimension,
    texel: Type,
    /// Its `OpTypeImage`.
    ty: ir::Type,
    is_texture: bool,
}

/// Images.
///
/// A texel is a vector of four `f32`, `i32` or `u32`. In a [view](crate::view), each of these operations is a load of
/// the image's variable, and then the SPIR-V instruction that is named here.
impl Builder {
    /// A texture with its sampler. `channel` is `F32`, `I32` or `U32`.
    pub fn texture(&mut self, set: u32, binding: u32, dimension: Dimension, channel: Type) -> Result<Value, Error> {
        self.image(set, binding, dimension, channel, true)
    }

    /// An image that is read and written texel by texel. `channel` is `F32`, `I32` or `U32`.
    pub fn storage_image(
        &mut self,
        set: u32,
        binding: u32,
        dimension: Dimension,
        channel: Type,
    ) -> Result<Value, Error> {
        self.image(set, binding, dimension, channel, false)
    }

    /// Samples a texture at `f32` coordinates. With an `f32` level of detail it is `ImageSampleExplicitLod`. Without,
    /// it is `ImageSampleImplicitLod`, which takes derivatives.
    pub fn sample(&mut self, texture: Value, coordinates: Value, level: Option<Value>) -> Result<Value, Error> {
        let image = self.image_of(texture, Some(true))?;
        let coordinates = self.lanes(coordinates, Type::F32, image.dimension.coordinates(), "coordinates")?;
        let level = level.map(|level| self.lanes(level, Type::F32, 1, "level")).transpose()?;
        let opcode = if level.is_some() { spv::Op::ImageSampleExplicitLod } else { spv::Op::ImageSampleImplicitLod };
        let (handle, mask) = (self.handle(texture.inner), level.map(|_| ImageOperands::LOD.bits()));
        self.spirv(opcode, Some(image.texel), &[handle, coordinates], mask, level.as_slice())
    }

    /// Reads one texel of a texture, at 32-bit integer coordinates and level: `Image`, then `ImageFetch`.
    pub fn fetch(&mut self, texture: Value, coordinates: Value, level: Value) -> Result<Value, Error> {
        let image = self.image_of(texture, Some(true))?;
        if image.dimension == Dimension::Cube {
            return Err(misuse("a cube texture can only be sampled"));
        }
        let coordinates = self.lanes(coordinates, Type::I32, image.dimension.coordinates(), "coordinates")?;
        let (level, handle) = (self.lanes(level, Type::I32, 1, "level")?, self.without_sampler(texture, image)?);
        let mask = Some(ImageOperands::LOD.bits());
        self.spirv(spv::Op::ImageFetch, Some(image.texel), &[handle, coordinates], mask, &[level])
    }

    /// Reads one texel of a storage image, at 32-bit integer coordinates: `ImageRead`.
    pub fn read_image(&mut self, storage_image: Value, coordinates: Value) -> Result<Value, Error> {
        let image = self.image_of(storage_image, Some(false))?;
        let coordinates = self.lanes(coordinates, Type::I32, image.dimension.coordinates(), "coordinates")?;
        self.module.add_capability(Capability::StorageImageReadWithoutFormat);
        let handle = self.handle(storage_image.inner);
        self.spirv(spv::Op::ImageRead, Some(image.texel), &[handle, coordinates], None, &[])
    }

    /// Writes one texel of a storage image, at 32-bit integer coordinates: `ImageWrite`.
    pub fn write_image(&mut self, storage_image: Value, coordinates: Value, texel: Value) -> Result<(), Error> {
        let image = self.image_of(storage_image, Some(false))?;
        let coordinates = self.lanes(coordinates, Type::I32, image.dimension.coordinates(), "coordinates")?;
        let (texel, wanted) = (self.operand(texel)?, self.declare(image.texel)?);
        self.expect_types(&[self.inner_type(texel)], &[wanted])?;
        self.module.add_capability(Capability::StorageImageWriteWithoutFormat);
        let handle = self.handle(storage_image.inner);
        self.spirv(spv::Op::ImageWrite, None, &[handle, coordinates, texel], None, &[]).map(drop)
    }

    /// The size of a storage image (`ImageQuerySize`), or of a texture's first level (`Image`, then
    /// `ImageQuerySizeLod`). It has a `u32` for each coordinate, but only two for a cube.
    pub fn image_size(&mut self, image: Value) -> Result<Value, Error> {
        let known = self.image_of(image, None)?;
        let lanes = if known.dimension == Dimension::Cube { 2 } else { known.dimension.coordinates() };
        let (ty, handle) = (Some(Type::U32.vector(lanes)), self.without_sampler(image, known)?);
        self.module.add_capability(Capability::ImageQuery);
        if known.is_texture {
            let level = self.constant(0u32)?.inner;
            self.spirv(spv::Op::ImageQuerySizeLod, ty, &[handle, level], None, &[])
        } else {
            self.spirv(spv::Op::ImageQuerySize, ty, &[handle], None, &[])
        }
    }
}

impl Builder {
    fn image(
        &mut self,
        set: u32,
        binding: u32,
        dimension: Dimension,
        channel: Type,
        is_texture: bool,
    ) -> Result<Value, Error> {
        if ![Type::F32, Type::I32, Type::U32].contains(&channel) {
            return Err(misuse(format!("an image's channels must be f32, i32 or u32, not {channel}")));
        }
        let dim = match dimension {
            Dimension::D1 => spv::Dim::Dim1D,
            Dimension::D2 | Dimension::D2Array => spv::Dim::Dim2D,
            Dimension::D3 => spv::Dim::Dim3D,
            Dimension::Cube => spv::Dim::DimCube,
        };
        let (is_array, usage) = (dimension == Dimension::D2Array, if is_texture { 1 } else { 2 });
        // It holds no depths, and has one sample and no stated format.
        let literals = [dim as u32, 0, is_array.into(), 0, usage, 0].map(Operand::Literal);
        let operands = std::iter::once(Operand::Type(self.declare(channel)?)).chain(literals);
        let decls = &mut self.module.decls;
        let ty = decls.intern_type(TypeKind::Raw(Raw::new(spv::Op::TypeImage, operands)));
        let sampled = Raw::new(spv::Op::TypeSampledImage, [Operand::Type(ty)]);
        let pointee = if is_texture { decls.intern_type(TypeKind::Raw(sampled)) } else { ty };
        let variable = self.resource(set, binding, StorageClass::UniformConstant, pointee)?;
        if dimension == Dimension::D1 {
            self.module.add_capability(if is_texture { Capability::Sampled1D } else { Capability::Image1D });
        }
        self.images.insert(variable.inner, Image { dimension, texel: channel.vector(4), ty, is_texture });
        Ok(variable)
    }

    /// `is_texture` says which kind of image is wanted, if only one will do.
    fn image_of(&self, value: Value, is_texture: Option<bool>) -> Result<Image, Error> {
        let image = self.images.get(&self.own(value)?).filter(|image| is_texture != Some(!image.is_texture));
        image.copied().ok_or_else(|| match is_texture {
            Some(true) => misuse("the value is not a texture"),
            Some(false) => misuse("the value is not a storage image"),
            None => misuse("the value is not an image"),
        })
    }

    /// An operand of so many lanes like `lane`. Integers may have either sign.
    fn lanes(&self, value: Value, lane: Type, count: u8, what: &str) -> Result<ir::Value, Error> {
        let (found, wanted) = (self.type_of(value)?, lane.vector(count));
        if found.shape() != wanted.shape() {
            return Err(misuse(format!("the {what} must be {wanted}, not {found}")));
        }
        self.operand(value)
    }

    /// Loads `value` if it is an image's variable. Any other value is returned as it is.
    pub(super) fn handle(&mut self, value: ir::Value) -> ir::Value {
        match self.module.decls.pointer(self.inner_type(value)) {
            Some((StorageClass::UniformConstant, ty)) => self.append(InstData::new(Op::Load, ty, [value])).inner,
            _ => value,
        }
    }

    fn without_sampler(&mut self, variable: Value, image: Image) -> Result<ir::Value, Error> {
        let handle = self.handle(variable.inner);
        if !image.is_texture {
            return Ok(handle);
        }
        Ok(self.spirv(spv::Op::Image, Some(self.public(image.ty)), &[handle], None, &[])?.inner)
    }
}
