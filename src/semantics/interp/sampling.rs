//! The one form to which every way of spelling a sample is brought, and what sampled images hold.
//!
//! Each channel of an image lies between two inputs, and is exactly one or the other in flat regions. In between it is
//! a smooth seeded function of the coordinates, so that a small error in those gives a small error in the texel.

use super::atomics::combine;
use super::code::{RawStep, Typed};
use super::layout::Space;
use super::machine::Machine;
use super::raw::{Operands, origin, smooth};
use super::{Address, Cell, Cells, Fault, Place, Program, Taint, cautious, mix};
use crate::ir::{Op, Scalar, spv};

/// How far the smooth function is stretched about a half before it is clamped. The rest of the image is flat.
const CONTRAST: f64 = 1.125;
/// Stands for a texel that is not finite.
const BRIGHTEST: f64 = 65504.0;
/// A layer is rounded and clamped. Few devices have a later one.
const LAST_LAYER: f64 = 2047.0;

/// The image operands of an instruction. A constant offset and a computed one are the same here.
#[derive(Clone, Copy, Default)]
pub struct ImageOperands {
    pub bias: Option<Typed>,
    pub lod: Option<Typed>,
    pub gradients: Option<[Typed; 2]>,
    pub offset: Option<Typed>,
    pub offsets: Option<Typed>,
    pub sample: Option<Typed>,
    pub min_lod: Option<Typed>,
}

impl ImageOperands {
    /// `fixed` operands come before them.
    pub fn of(step: &RawStep, fixed: usize) -> ImageOperands {
        use spv::ImageOperands as Mask;
        let mask = step.raw.image_operands();
        let mut rest = step.args.iter().copied().skip(fixed);
        let mut take = |flags: Mask| mask.intersects(flags).then(|| rest.next()).flatten();
        let (bias, lod) = (take(Mask::BIAS), take(Mask::LOD));
        let gradients = take(Mask::GRAD).zip(take(Mask::GRAD)).map(<[Typed; 2]>::from);
        let (offset, constant_offsets) = (take(Mask::CONST_OFFSET | Mask::OFFSET), take(Mask::CONST_OFFSETS));
        let (sample, min_lod) = (take(Mask::SAMPLE), take(Mask::MIN_LOD));
        let offsets = constant_offsets.or(step.args.last().copied().filter(|_| mask.contains(Mask::OFFSETS)));
        ImageOperands { bias, lod, gradients, offset, offsets, sample, min_lod }
    }
}

/// What chooses the level of detail.
#[derive(Clone, Copy)]
pub enum Level {
    /// The derivatives of the coordinates, which count as gradients.
    Derivatives,
    Gradients([Typed; 2]),
    Given(Typed),
    Base,
}

/// What a sample gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    Texel,
    Comparison,
    Gather,
    GatherComparison,
    LevelQuery,
}

/// A sample, gather or query of the level.
pub struct Sampling {
    pub filter: Filter,
    pub coordinates: Typed,
    /// The lanes of the coordinates that count, and how many of those are not a layer.
    pub lanes: usize,
    pub axes: usize,
    /// Whether the coordinates and the reference are divided by the next lane.
    pub is_projective: bool,
    /// Whether only the direction of the first three lanes counts. Explicit gradients are in their scale.
    is_direction: bool,
    pub reference: Option<Typed>,
    pub component: Option<Typed>,
    pub level: Level,
    /// The other operands, each with the type and the number of the zeros that stand for it if it is missing.
    pub adjustments: [(Option<Typed>, Scalar, usize); 4],
}

impl Sampling {
    pub fn of(program: &Program, step: &RawStep) -> Result<Sampling, Fault> {
        use spv::Op::*;
        let opcode = step.raw.opcode;
        let filter = match opcode {
            ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod => Filter::Comparison,
            ImageSampleProjDrefImplicitLod | ImageSampleProjDrefExplicitLod => Filter::Comparison,
            ImageGather => Filter::Gather,
            ImageDrefGather => Filter::GatherComparison,
            ImageQueryLod => Filter::LevelQuery,
            _ => Filter::Texel,
        };
        let has_third = !matches!(filter, Filter::Texel | Filter::LevelQuery);
        let (third, given) = (step.args.get(2).copied(), ImageOperands::of(step, 2 + usize::from(has_third)));
        let image = program.image_type(step.arg(0)?.ty);
        let level = match (given.gradients, given.lod) {
            (Some(gradients), _) => Level::Gradients(gradients),
            (_, Some(lod)) => Level::Given(lod),
            _ if step.position.is_some() => Level::Derivatives,
            _ => Level::Base,
        };
        let projective = ImageSampleProjImplicitLod as u32..=ImageSampleProjDrefExplicitLod as u32;
        Ok(Sampling {
            filter,
            coordinates: step.arg(1)?,
            lanes: image.lanes(),
            axes: image.axes,
            is_projective: projective.contains(&(opcode as u32)),
            is_direction: image.is_cube && given.gradients.is_none(),
            reference: third.filter(|_| matches!(filter, Filter::Comparison | Filter::GatherComparison)),
            component: third.filter(|_| filter == Filter::Gather),
            level,
            adjustments: [
                (given.bias, Scalar::F32, 1),
                (given.min_lod, Scalar::F32, 1),
                (given.offset, Scalar::I32, image.axes),
                (given.offsets, Scalar::I32, 0),
            ],
        })
    }

    /// Samples with one key are one function of their operands.
    pub fn key(&self) -> u64 {
        let level = match self.level {
            Level::Derivatives | Level::Gradients(_) => 0,
            Level::Given(_) => 1,
            Level::Base => 2,
        };
        mix(self.filter as u64, level)
    }
}

impl Machine<'_, '_> {
    /// The coordinates of `invocation` and then its reference, both after projection.
    fn projected(&mut self, step: &RawStep, sampling: &Sampling, invocation: usize) -> Operands {
        let typed = |value: Typed| {
            let scalar = self.program.layouts.scalar(value.ty);
            self.value_in(invocation, value).into_iter().map(move |cell| (scalar, cell))
        };
        let divisor = typed(sampling.coordinates).nth(sampling.lanes).filter(|_| sampling.is_projective);
        let reference = sampling.reference.into_iter().flat_map(typed);
        let mut operands: Operands = typed(sampling.coordinates).take(sampling.lanes).chain(reference).collect();
        if let Some(direction) = operands.get_mut(..3).filter(|_| sampling.is_direction) {
            onto_cube(direction);
        }
        if let Some((scalar, layer)) = operands.get_mut(sampling.axes).filter(|_| sampling.lanes > sampling.axes) {
            layer.bits = scalar.encode(scalar.decode(layer.bits).round_ties_even().clamp(0.0, LAST_LAYER) + 0.0);
        }
        let Some((scalar, divisor)) = divisor else { return operands };
        let freedoms = self.granted(step.freedoms);
        for (_, cell) in operands.iter_mut().filter(|(of, _)| *of == scalar) {
            let unexpected = [*cell, divisor].map(|operand| cautious::of_operand(Op::FDiv, scalar, scalar, operand));
            *cell = combine(Op::FDiv, scalar, *cell, divisor);
            cell.taint |= unexpected.into_iter().filter(|_| self.settings.cautious).collect();
            // The division may be a product with the reciprocal.
            if !freedoms.is_empty() {
                cell.bits = self.disturb(scalar, cell.bits, freedoms, true);
                cell.taint |= Taint::INEXACT;
            }
        }
        operands
    }

    /// Without a whole quad the level is undefined. Shipped shaders do that and get by, so the texel is only loose.
    fn gradients(&mut self, step: &RawStep, sampling: &Sampling, is_quad_whole: bool) -> Operands {
        let mut gradients = Operands::new();
        for axis in [1, 2].into_iter().filter(|_| is_quad_whole) {
            let [from, to] = [self.current & !axis, self.current | axis].map(|it| self.projected(step, sampling, it));
            let slope = |((scalar, to), (_, from))| (scalar, combine(Op::FSub, scalar, to, from));
            gradients.extend(to.into_iter().zip(from).take(sampling.axes).map(slope));
        }
        if is_quad_whole && gradients.iter().all(|(_, cell)| !cell.is_undefined()) {
            return gradients;
        }
        let taint = if self.settings.reference { Taint::LOOSE } else { Taint::empty() };
        vec![(Scalar::I32, Cell { taint, ..Cell::new(1) })]
    }

    pub fn sample(&mut self, step: &RawStep, is_quad_whole: bool) -> Result<Cells, Fault> {
        let sampling = Sampling::of(self.program, step)?;
        let mut operands = self.projected(step, &sampling, self.current);
        for (given, scalar, count) in sampling.adjustments {
            operands.extend(given.map_or_else(|| vec![(scalar, Cell::new(0)); count], |given| self.operands(&[given])));
        }
        operands.extend(match sampling.level {
            Level::Derivatives => self.gradients(step, &sampling, is_quad_whole),
            Level::Gradients(gradients) => self.operands(&gradients),
            Level::Given(lod) => self.operands(&[lod]),
            Level::Base => Operands::new(),
        });
        let handle = self.scalar_arg(step, 0)?;
        operands.push((Scalar::int(64), handle));
        self.spend(24)?;
        let image = self.address(handle, Space::Handles)?.region();
        let component = sampling.component.map(|component| self.get(component.slot).bits % 4);
        let seed = mix(mix(self.world.seed(), sampling.key()), component.unwrap_or(0));
        let origin = origin(&operands);
        let mut texel = Cells::new();
        for (lane, scalar) in (0..).zip(self.program.layouts.scalars(step.out.ty)) {
            let [low, high] = match sampling.filter {
                Filter::Texel | Filter::Gather => self.channel(image, component.unwrap_or(lane), scalar)?,
                _ if scalar.is_float() => [0.0, 1.0].map(|end| Cell::new(scalar.encode(end))),
                _ => [0, 1].map(Cell::new),
            };
            let share = ((smooth(mix(seed, lane), &operands) - 0.5) * CONTRAST + 0.5).clamp(0.0, 1.0);
            texel.push(Cell::from_all(blend(scalar, low.bits, high.bits, share), [&origin, &low, &high]));
        }
        Ok(texel)
    }

    /// The two values between which a channel of an image lies.
    fn channel(&mut self, image: u16, channel: u64, scalar: Scalar) -> Result<[Cell; 2], Fault> {
        let region = self.world.places.region(Place::Contents(image))?;
        let finite = |bits| match scalar.is_float() && !scalar.decode(bits).is_finite() {
            true => scalar.encode(BRIGHTEST),
            false => bits,
        };
        // Alpha plays another role than the colours.
        let role = if channel == 3 { 2 } else { 1 };
        Ok(Address::of_contents(region, channel).map(|end| self.world.input_within(end, scalar, |_| role, finite)))
    }
}

impl Address {
    /// Where the two ends of a channel are, in a region of [`Place::Contents`].
    pub fn of_contents(region: u16, channel: u64) -> [Address; 2] {
        [0, 8].map(|end| Address::new(region, 16 * channel + end))
    }
}

/// Scales a direction so that its largest lane is 1 or −1.
fn onto_cube(direction: &mut [(Scalar, Cell)]) {
    let size = direction.iter().map(|(scalar, cell)| scalar.decode(cell.bits).abs()).fold(0.0, f64::max);
    if size > 0.0 && size.is_finite() {
        direction.iter_mut().for_each(|(scalar, cell)| cell.bits = scalar.encode(scalar.decode(cell.bits) / size));
    }
}

fn blend(scalar: Scalar, low: u64, high: u64, share: f64) -> u64 {
    match share {
        _ if low == high || share == 0.0 => low,
        1.0 => high,
        _ if scalar.is_float() => scalar.encode(scalar.decode(low) * (1.0 - share) + scalar.decode(high) * share),
        _ => {
            low.wrapping_add_signed((scalar.signed(high.wrapping_sub(low) & scalar.mask()) as f64 * share) as i64)
                & scalar.mask()
        }
    }
}
