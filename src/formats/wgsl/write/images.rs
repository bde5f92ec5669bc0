//! Textures and samplers: their types, and the instructions that use them.

use super::body::Body;
use super::operators::Operands;
use super::{Outcome, Writer};
use crate::analysis::descriptors::{compares, handles};
use crate::ir::spv::{self, Decoration, Dim, ImageFormat, ImageOperands};
use crate::ir::{Global, InstData, Op, Operand, Raw, Scalar, Shape, Type, TypeKind, Value};

struct Image {
    texel: Type,
    /// The coordinates without the layer, and the name for them.
    dimensions: (u8, &'static str),
    is_depth: bool,
    is_arrayed: bool,
    is_multisampled: bool,
    /// For a storage image.
    format: Option<ImageFormat>,
}

impl Writer<'_> {
    fn image(&self, variable: Global) -> Outcome<Image> {
        let decls = self.decls;
        let raw = decls.pointer(decls.global_type(variable)).map(|(_, ty)| decls.type_kind(ty));
        let Some(TypeKind::Raw(raw @ Raw { opcode: spv::Op::TypeImage, .. })) = raw else {
            return Err("it has a resource of a kind that WGSL lacks".into());
        };
        let &[Operand::Type(texel), ..] = &raw.operands[..] else { return Err("an image has no texel type".into()) };
        let dimensions = match raw.literal(1).and_then(Dim::from_u32) {
            Some(Dim::Dim1D) => (1, "1d"),
            Some(Dim::Dim2D) => (2, "2d"),
            Some(Dim::Dim3D) => (3, "3d"),
            Some(Dim::DimCube) => (3, "cube"),
            _ => return Err("it has a texel buffer, a subpass input or a rectangle texture".into()),
        };
        Ok(Image {
            texel,
            dimensions,
            is_depth: raw.literal(2) == Some(1) || self.usage.compared.contains(&variable),
            is_arrayed: raw.literal(3) == Some(1),
            is_multisampled: raw.literal(4) == Some(1),
            format: raw.literal(6).and_then(ImageFormat::from_u32).filter(|_| raw.literal(5) == Some(2)),
        })
    }

    pub fn handle_name(&mut self, variable: Global, ty: Type) -> Outcome {
        match self.decls.type_kind(ty) {
            TypeKind::Raw(Raw { opcode: spv::Op::TypeSampler, .. }) => {
                return Ok(
                    if self.usage.compared.contains(&variable) { "sampler_comparison" } else { "sampler" }.into()
                );
            }
            TypeKind::Raw(Raw { opcode: spv::Op::TypeSampledImage, .. }) => {
                return Err("it has a combined image and sampler; declare the two apart, or run `spirv-opt --split-combined-image-sampler --resolve-binding-conflicts` first".into());
            }
            _ => {}
        }
        let (image, notes) = (self.image(variable)?, self.decls.global_notes(variable));
        let (samples, layers) =
            (if image.is_multisampled { "multisampled_" } else { "" }, if image.is_arrayed { "_array" } else { "" });
        let kind = format!("{samples}{}{layers}", image.dimensions.1);
        let texel = self.type_name(image.texel)?;
        Ok(match image.format {
            Some(format) => {
                let access = if notes.has(Decoration::NonWritable) {
                    "read"
                } else if notes.has(Decoration::NonReadable) {
                    "write"
                } else {
                    "read_write"
                };
                // Of WGSL's formats, SPIR-V lacks only this one.
                let is_bgra = format == ImageFormat::Unknown && self.module.is_for_wgsl;
                let format = if is_bgra { "bgra8unorm".into() } else { format_name(format)? };
                format!("texture_storage_{kind}<{format}, {access}>")
            }
            None if image.is_depth => format!("texture_depth_{kind}"),
            None => format!("texture_{kind}<{texel}>"),
        })
    }
}

/// The same sample without the division by the coordinate's next lane.
fn unprojected(opcode: spv::Op) -> spv::Op {
    use spv::Op::*;
    match opcode {
        ImageSampleProjImplicitLod => ImageSampleImplicitLod,
        ImageSampleProjExplicitLod => ImageSampleExplicitLod,
        ImageSampleProjDrefImplicitLod => ImageSampleDrefImplicitLod,
        ImageSampleProjDrefExplicitLod => ImageSampleDrefExplicitLod,
        other => other,
    }
}

fn format_name(format: ImageFormat) -> Outcome {
    let name = format!("{format:?}").to_ascii_lowercase();
    let suffixes = [("ui", "uint"), ("i", "sint"), ("f", "float"), ("snorm", "snorm"), ("", "unorm")];
    match format {
        ImageFormat::Unknown => Err("it has a storage image without a format".into()),
        ImageFormat::R11fG11fB10f => Ok("rg11b10ufloat".into()),
        _ => Ok(suffixes
            .iter()
            .find_map(|(short, long)| Some(format!("{}{long}", name.strip_suffix(short)?)))
            .unwrap_or(name)),
    }
}

impl Body<'_, '_> {
    /// The lanes of a coordinate from `start` on, as signed if they are integers.
    fn lanes(&mut self, vector: Value, start: u8, count: u8) -> Outcome {
        let range = usize::from(start)..usize::from(start + count);
        let shape = self.writer.decls.shape(self.type_of(vector)).ok_or("a coordinate is not a vector")?;
        match self.inlined(vector).filter(|data| data.op == Op::Construct) {
            _ if shape.rows == count => self.with_sign(vector, true),
            Some(data) => {
                let lanes =
                    data.args[range].iter().map(|&lane| self.with_sign(lane, true)).collect::<Outcome<Vec<_>>>()?;
                Ok(if count == 1 { lanes.concat() } else { format!("vec{count}({})", lanes.join(", ")) })
            }
            None => Ok(format!("{}.{}", self.with_sign(vector, true)?, &"xyzw"[range])),
        }
    }

    /// The integer that a float stands for, as a layer or as the level of a depth texture.
    fn whole(&mut self, float: Option<Value>, text: String) -> Outcome {
        match float.and_then(|float| self.inlined(float)).filter(|data| matches!(data.op, Op::SToF | Op::UToF)) {
            Some(conversion) => self.with_sign(conversion.args[0], conversion.op == Op::SToF),
            None => Ok(format!("i32(round({text}))")),
        }
    }

    /// The coordinates, and then the layer if there is one.
    fn position(&mut self, image: &Image, coordinate: Value) -> Outcome<Vec<String>> {
        let (count, decls) = (image.dimensions.0, self.writer.decls);
        let mut position = vec![self.lanes(coordinate, 0, count)?];
        if image.is_arrayed {
            let (layer, lanes) =
                (self.lanes(coordinate, count, 1)?, self.inlined(coordinate).filter(|data| data.op == Op::Construct));
            let is_float = decls.shape(self.type_of(coordinate)).is_some_and(|shape| shape.scalar.is_float());
            position.push(if is_float {
                self.whole(lanes.map(|data| data.args[usize::from(count)]), layer)?
            } else {
                layer
            });
        }
        Ok(position)
    }

    pub fn image_instruction(&mut self, raw: &Raw, data: &InstData) -> Outcome {
        use spv::Op::{
            ImageDrefGather, ImageFetch, ImageGather, ImageQueryLevels, ImageQuerySamples, ImageQuerySize,
            ImageQuerySizeLod,
        };
        use spv::Op::{ImageRead, ImageSampleExplicitLod, ImageSampleImplicitLod, ImageWrite};
        let (decls, opcode, mask) = (self.writer.decls, unprojected(raw.opcode), raw.image_operands());
        let lack = || match decls.raw_name(raw) {
            name if name.starts_with("GroupNonUniform") => {
                "it has subgroup operations, which naga and Dawn do not accept in one spelling".into()
            }
            name => format!("it has `{name}`"),
        };
        let [variable, sampler] = data
            .args
            .first()
            .filter(|&&first| decls.is_handle(self.type_of(first)))
            .map_or([None; 2], |&first| handles(decls, self.function, first));
        let (image, texture) =
            variable.map(|it| (self.writer.image(it), self.writer.globals[&it].clone())).ok_or_else(lack)?;
        let image = image?;
        if matches!(opcode, ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels | ImageQuerySamples) {
            return self.query(opcode, data, &image, &texture);
        }
        let fixed = if compares(opcode) || matches!(opcode, ImageGather | ImageWrite) { 3 } else { 2 };
        let known = ImageOperands::BIAS
            | ImageOperands::LOD
            | ImageOperands::GRAD
            | ImageOperands::CONST_OFFSET
            | ImageOperands::SAMPLE;
        if !(known | ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND).contains(mask) || data.args.len() < fixed
        {
            return Err(format!("{} with the operands {mask:?}", lack()));
        }
        let mut rest = data.args[fixed..].iter().copied();
        let mut take = |bit| mask.contains(bit).then(|| rest.next()).flatten();
        let [bias, level, across, down, offset, sample] = [
            ImageOperands::BIAS,
            ImageOperands::LOD,
            ImageOperands::GRAD,
            ImageOperands::GRAD,
            ImageOperands::CONST_OFFSET,
            ImageOperands::SAMPLE,
        ]
        .map(&mut take);
        let (mut args, mut offset) =
            (self.position(&image, data.args[1])?, offset.map(|it| self.with_sign(it, true)).transpose()?);
        let divisor = (opcode != raw.opcode).then(|| self.lanes(data.args[1], image.dimensions.0, 1)).transpose()?;
        let projection = divisor.map_or(String::new(), |divisor| format!(" / {divisor}"));
        args[0] += &projection;
        args.splice(
            ..0,
            [texture]
                .into_iter()
                .chain(sampler.filter(|_| opcode != ImageFetch).map(|it| self.writer.globals[&it].clone())),
        );
        let is_zero = |level: Value| decls.scalar_bits(level) == Some(0);
        let (name, further) = match (opcode, level) {
            (ImageSampleImplicitLod, _) => (if bias.is_some() { "SampleBias" } else { "Sample" }, vec![bias]),
            (ImageSampleExplicitLod, None) => ("SampleGrad", vec![across, down]),
            (ImageSampleExplicitLod, Some(level)) if image.is_depth => {
                let text = self.value(level)?;
                args.push(self.whole(Some(level), text)?);
                ("SampleLevel", vec![])
            }
            (ImageSampleExplicitLod, _) => ("SampleLevel", vec![level]),
            (spv::Op::ImageSampleDrefImplicitLod, _) if bias.is_none() => ("SampleCompare", vec![Some(data.args[2])]),
            (spv::Op::ImageSampleDrefExplicitLod, Some(level)) if is_zero(level) => {
                ("SampleCompareLevel", vec![Some(data.args[2])])
            }
            (ImageDrefGather, _) => ("GatherCompare", vec![Some(data.args[2])]),
            (ImageGather, _) => {
                args.splice(..0, (!image.is_depth).then(|| self.value(data.args[2])).transpose()?);
                ("Gather", vec![])
            }
            (ImageFetch | ImageRead, _) => {
                args[1] = offset.take().map_or(args[1].clone(), |offset| format!("{} + {offset}", args[1]));
                args.extend((opcode == ImageFetch && level.or(sample).is_none()).then(|| "0".into()));
                ("Load", vec![level.or(sample)])
            }
            (ImageWrite, _) => {
                let rows = decls.shape(self.type_of(data.args[2])).map_or(4, |shape| shape.rows);
                let texel = self.with_sign(data.args[2], decls.is_signed(image.texel))?;
                args.push(if rows == 4 {
                    texel
                } else {
                    format!("vec4({texel}{})", ", 0".repeat(4 - usize::from(rows)))
                });
                return Ok(format!("textureStore({})", args.join(", ")));
            }
            _ => return Err(lack()),
        };
        for value in further.into_iter().flatten() {
            args.push(self.value(value)? + if compares(opcode) { &projection } else { "" });
        }
        self.allow_derivatives(data);
        let call = format!("texture{name}({})", args.into_iter().chain(offset).collect::<Vec<_>>().join(", "));
        let (shape, is_scalar) =
            (decls.shape(data.ty).ok_or_else(lack)?, image.is_depth && !name.starts_with("Gather"));
        let call = match (is_scalar, shape.rows) {
            (true, 1) | (false, 4) => call,
            (true, rows) => format!("vec{rows}({call})"),
            (false, rows) => format!("{call}.{}", &"xyzw"[..rows.into()]),
        };
        self.writer.cast(call, shape, decls.is_signed(image.texel), decls.is_signed(data.ty))
    }

    fn query(&mut self, opcode: spv::Op, data: &InstData, image: &Image, texture: &str) -> Outcome {
        let decls = self.writer.decls;
        let shape = decls.shape(data.ty).unwrap_or(Shape::from(Scalar::I32));
        let level = data
            .args
            .get(1)
            .map(|&level| self.value(level))
            .transpose()?
            .map_or(String::new(), |level| format!(", {level}"));
        let text = match opcode {
            spv::Op::ImageQueryLevels => format!("textureNumLevels({texture})"),
            spv::Op::ImageQuerySamples => format!("textureNumSamples({texture})"),
            _ if image.is_arrayed => format!("vec3(textureDimensions({texture}{level}), textureNumLayers({texture}))"),
            _ => format!("textureDimensions({texture}{level})"),
        };
        self.writer.cast(text, shape, false, decls.is_signed(data.ty))
    }
}
