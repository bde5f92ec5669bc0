//! Images and samplers, and the derivatives of a fragment shader. All images have two dimensions.

use super::descriptors::Descriptors;
use super::dice::Dice;
use super::interface::declare_resource;
use super::program::Generator;
use crate::ir::{Decoration, Global, Op, Operand, Raw, Scalar, Shape, Type, TypeKind, Value, spv};
use spv::ImageOperands;
use spv::StorageClass::{Input, Output, UniformConstant};

/// The binding of the first kind of handle. The buffers come before it.
const FIRST_BINDING: u32 = 5;
/// Texel coordinates are below this, so that reads often meet writes.
const EXTENT: u32 = 2;

/// The kinds of handle. A shader has at most one variable of each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Handle {
    Texture,
    Sampler,
    Combined,
    Storage,
    /// A storage image of integers, for atomics.
    Counters,
}

#[derive(Default)]
pub struct Images {
    variables: [Option<Global>; 5],
    /// A fragment shader's texture coordinate and its colour.
    varyings: Option<[Global; 2]>,
}

impl Generator {
    fn vector_type(&mut self, scalar: Scalar, rows: u8) -> Type {
        self.module.decls.numeric_type(Shape::vector(scalar, rows), true)
    }

    fn handle_type(&mut self, handle: Handle) -> Type {
        let image = |texel: Type, sampled: u32, format: spv::ImageFormat| {
            let literals = [spv::Dim::Dim2D as u32, 0, 0, 0, sampled, format as u32].map(Operand::Literal);
            Raw::new(spv::Op::TypeImage, std::iter::once(Operand::Type(texel)).chain(literals))
        };
        let raw = match handle {
            Handle::Texture => image(self.vector_type(Scalar::F32, 1), 1, spv::ImageFormat::Unknown),
            Handle::Storage => image(self.vector_type(Scalar::F32, 1), 2, spv::ImageFormat::Rgba32f),
            Handle::Counters => image(self.word_type(), 2, spv::ImageFormat::R32ui),
            Handle::Sampler => Raw::new(spv::Op::TypeSampler, []),
            Handle::Combined => Raw::new(spv::Op::TypeSampledImage, [Operand::Type(self.handle_type(Handle::Texture))]),
        };
        self.module.decls.intern_type(TypeKind::Raw(raw))
    }

    /// A pointer to the variable, or to one of its elements if it is an array.
    fn handle_pointer(&mut self, dice: &mut Dice, handle: Handle) -> Value {
        let variable = self.images.variables[handle as usize].unwrap_or_else(|| {
            let (name, indexing) = match handle {
                Handle::Texture => ("texture", Descriptors::SAMPLED),
                Handle::Sampler => ("sampler", Descriptors::SAMPLED),
                Handle::Combined => ("combined", Descriptors::SAMPLED),
                Handle::Storage => ("storage", Descriptors::STORAGE),
                Handle::Counters => ("counters", Descriptors::STORAGE),
            };
            let one = self.handle_type(handle);
            let ty = self.descriptors(one, indexing);
            declare_resource(&mut self.module.decls, UniformConstant, ty, name, FIRST_BINDING + handle as u32)
        });
        self.images.variables[handle as usize] = Some(variable);
        self.descriptor(dice, variable)
    }

    /// A handle that an earlier statement loaded or a caller passed, or a fresh one.
    fn handle(&mut self, dice: &mut Dice, handle: Handle) -> Value {
        let (ty, lots) = (self.handle_type(handle), dice.fork());
        if let Some(known) = dice.chance(60).then(|| self.take_offer(&lots, ty)).flatten() {
            return known;
        }
        let pointer = self.handle_pointer(&mut dice.fork(), handle);
        self.read(pointer)
    }

    /// The type of a handle that a function may take.
    pub fn handle_parameter(&mut self, dice: &mut Dice) -> Type {
        self.handle_type(dice.pick(&[Handle::Texture, Handle::Combined]))
    }

    /// A value for a parameter of such a type.
    pub fn handle_argument(&mut self, dice: &mut Dice, ty: Type) -> Value {
        let handle = if ty == self.handle_type(Handle::Texture) { Handle::Texture } else { Handle::Combined };
        self.handle(dice, handle)
    }

    fn sampled_image(&mut self, dice: &mut Dice) -> Value {
        if dice.chance(50) {
            return self.handle(dice, Handle::Combined);
        }
        let args = [Handle::Texture, Handle::Sampler].map(|handle| self.handle(&mut dice.fork(), handle));
        let ty = self.handle_type(Handle::Combined);
        let combined = self.raw(spv::Op::SampledImage, ty, &args);
        self.inherit_non_uniform(combined, &args)
    }

    fn texel(&mut self, dice: &mut Dice) -> Value {
        let ty = self.vector_type(Scalar::I32, 2);
        let any = self.operand(dice.fork(), ty);
        self.below(dice, any, EXTENT)
    }

    pub fn texel_pointer(&mut self, dice: &mut Dice) -> Value {
        let args = [self.handle_pointer(&mut dice.fork(), Handle::Counters), self.texel(dice), self.word(0)];
        let word = self.word_type();
        let ty = self.module.decls.pointer_type(spv::StorageClass::Image, word);
        let pointer = self.raw(spv::Op::ImageTexelPointer, ty, &args);
        self.inherit_non_uniform(pointer, &args[..1])
    }

    /// An instruction that gives a texel. `extras` are the values that `mask` announces.
    fn look_up(&mut self, opcode: spv::Op, args: &[Value], mask: ImageOperands, extras: &[Value]) -> Value {
        let mut operands = vec![Operand::Arg; args.len() + extras.len()];
        if !mask.is_empty() {
            operands.insert(args.len(), Operand::Literal(mask.bits()));
        }
        let ty = self.vector_type(Scalar::F32, 4);
        self.push_raw(Raw::new(opcode, operands), ty, &[args, extras].concat())
    }

    fn sample(&mut self, dice: &mut Dice) -> Value {
        let (float, pair) = (self.vector_type(Scalar::F32, 1), self.vector_type(Scalar::F32, 2));
        let (at, level) = (self.operand(dice.fork(), pair), self.operand(dice.fork(), float));
        let offsets = self.vector_type(Scalar::I32, 2);
        let offset = self.splat(offsets, dice.pick(&[0, 1, u64::MAX]));
        let (component, image) = (self.word(dice.below(4)), self.sampled_image(dice));
        let (lod, shifted) = (ImageOperands::LOD, ImageOperands::CONST_OFFSET);
        match dice.below(4) {
            0 => self.look_up(spv::Op::ImageGather, &[image, at, component], shifted, &[offset]),
            1 => self.look_up(spv::Op::ImageSampleExplicitLod, &[image, at], lod | shifted, &[level, offset]),
            _ => self.look_up(spv::Op::ImageSampleExplicitLod, &[image, at], lod, &[level]),
        }
    }

    /// A statement that loads a handle for later ones, or samples, fetches, reads, writes or measures an image.
    pub fn use_image(&mut self, dice: &mut Dice) {
        let own = &mut dice.fork();
        let value = match dice.below(8) {
            0 => self.handle(own, dice.pick(&[Handle::Texture, Handle::Combined, Handle::Storage])),
            1 => {
                let (args, level) = ([self.handle(own, Handle::Texture), self.texel(own)], self.word(own.below(2)));
                self.look_up(spv::Op::ImageFetch, &args, ImageOperands::LOD, &[level])
            }
            2 => {
                self.capability(spv::Capability::ImageQuery);
                let (args, ty) = ([self.handle(own, Handle::Texture), self.word(0)], self.vector_type(Scalar::I32, 2));
                self.raw(spv::Op::ImageQuerySizeLod, ty, &args)
            }
            3 | 4 => {
                let args = [self.handle(own, Handle::Storage), self.texel(own)];
                let old = self.look_up(spv::Op::ImageRead, &args, ImageOperands::empty(), &[]);
                if self.style.features.is_alone() && own.chance(70) {
                    let new = self.operand(own.fork(), self.type_of(old));
                    self.raw(spv::Op::ImageWrite, self.module.decls.void(), &[args[0], args[1], new]);
                }
                old
            }
            _ => self.sample(own),
        };
        let takes_lane = self.module.decls.shape(self.type_of(value)).is_some() && dice.chance(60);
        let value = if takes_lane { self.extract(value, dice.below(2)) } else { value };
        self.offer(dice, value);
    }

    /// Declares a fragment shader's input and output, at the start of the entry point.
    pub fn open_fragment(&mut self) {
        let [input, output] = [(Input, 2), (Output, 4)].map(|(class, rows)| {
            let ty = self.vector_type(Scalar::F32, rows);
            let variable = self.variable(class, ty, None);
            let location = Decoration::new(None, spv::Decoration::Location, &[0]);
            self.module.decls.global_notes_mut(variable).decorations.push(location);
            variable
        });
        let black = self.float(self.pointer(output.into()).1, 0.0);
        self.write(output.into(), black);
        self.images.varyings = Some([input, output]);
    }

    /// Adds a derivative, or a sample at an implicit level, to a fragment shader's colour.
    pub fn shade(&mut self, dice: &mut Dice) {
        let [input, output] = self.images.varyings.expect("it is a fragment shader").map(Value::from);
        let (pair, colour) = (self.pointer(input).1, self.pointer(output).1);
        let factors = [self.read(input), self.operand(dice.fork(), pair)];
        let at = self.op(Op::FMul, pair, &factors);
        let value = if dice.chance(30) {
            let slope = self.raw(dice.pick(&[spv::Op::DPdx, spv::Op::DPdy, spv::Op::Fwidth]), pair, &[at]);
            let lane = self.extract(slope, 0);
            self.op(Op::Splat, colour, &[lane])
        } else {
            let image = self.sampled_image(dice);
            self.look_up(spv::Op::ImageSampleImplicitLod, &[image, at], ImageOperands::empty(), &[])
        };
        let terms = [self.read(output), value];
        let sum = self.op(Op::FAdd, colour, &terms);
        self.write(output, sum);
    }
}
