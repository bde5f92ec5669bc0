//! Images, apart from [sampling](super::sampling). Texels are memory, and sizes are inputs.
//!
//! A handle is the address of its resource. A sampled image has its sampler's region as the offset.

use super::access::Order;
use super::code::RawStep;
use super::layout::Space;
use super::machine::Machine;
use super::sampling::ImageOperands;
use super::{Address, Cell, Cells, Fault, Place};
use crate::ir::{Scalar, spv};

/// Where each coordinate of a texel starts in its offset, and how many bits it keeps. A channel takes eight bytes.
pub const AXES: [(u32, u32); 3] = [(5, 18), (23, 14), (37, 11)];

pub fn is_modelled(opcode: spv::Op) -> bool {
    use spv::Op::*;
    (SampledImage as u32..=ImageQuerySamples as u32).contains(&(opcode as u32)) || opcode == ImageTexelPointer
}

impl Machine<'_, '_> {
    pub fn image(&mut self, step: &RawStep) -> Result<Cells, Fault> {
        use spv::Op::*;
        let handle = self.scalar_arg(step, 0)?;
        let image = self.address(handle, Space::Handles)?.region();
        let one = |address: Address| Cells::from_elem(Cell { bits: address.0, ..handle }, 1);
        let layouts = &self.program.layouts;
        let (scalar, lanes) = (layouts.scalar(step.out.ty), u64::from(layouts[step.out.ty].cells));
        let ty = self.program.image_type(step.arg(0)?.ty);
        Ok(match step.raw.opcode {
            SampledImage => {
                let sampler = self.address(self.scalar_arg(step, 1)?, Space::Handles)?;
                one(Address::new(image, u64::from(sampler.region()) + 1))
            }
            Image => one(Address::new(image, 0)),
            ImageTexelPointer => {
                one(self.texel(step, image, ImageOperands { sample: Some(step.arg(2)?), ..Default::default() })?)
            }
            ImageFetch | ImageRead => {
                let texel = self.texel(step, image, ImageOperands::of(step, 2))?;
                self.spend(3 * lanes)?;
                let channel = |lane| {
                    let address = texel.plus(8 * lane);
                    self.world.input_within(address, scalar, |_| 0, |bits| ty.readable(lane, scalar, bits));
                    self.read_scalar(address, scalar, Order::Plain)
                };
                (0..lanes).map(channel).collect()
            }
            ImageWrite => {
                let texel = self.texel(step, image, ImageOperands::of(step, 3))?;
                for (lane, (scalar, cell)) in (0..4).zip(self.operands(&[step.arg(2)?])) {
                    if let Some(bits) = ty.stored(lane, scalar, cell.bits) {
                        self.write_scalar(texel.plus(8 * lane), scalar, Cell { bits, ..cell }, Order::Plain);
                    }
                }
                Cells::new()
            }
            ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels | ImageQuerySamples => self.measure(step, image)?,
            _ => self.sample(step, false)?,
        })
    }

    /// The address of the texel that the second operand names.
    fn texel(&mut self, step: &RawStep, image: u16, given: ImageOperands) -> Result<Address, Fault> {
        let mut coordinates = self.operands(&[step.arg(1)?]);
        coordinates.truncate(self.program.image_type(step.arg(0)?.ty).lanes());
        for ((scalar, coordinate), (of, by)) in coordinates.iter_mut().zip(self.operands(given.offset.as_slice())) {
            *coordinate = Cell::from_all(
                coordinate.bits.wrapping_add_signed(of.signed(by.bits)) & scalar.mask(),
                [&*coordinate, &by],
            );
        }
        let mut offset = 0;
        for ((_, coordinate), (start, bits)) in coordinates.into_iter().zip(AXES) {
            self.rely_on(coordinate, "an undefined texel coordinate")?;
            // Folded rather than cut, so that texels far apart seldom meet.
            offset |= ((coordinate.bits ^ (coordinate.bits >> bits).wrapping_mul(0x2f35)) & ((1 << bits) - 1)) << start;
        }
        let mut level = 0;
        for (_, cell) in self.operands(given.lod.or(given.sample).as_slice()) {
            self.rely_on(cell, "an undefined image level")?;
            level = cell.bits % 251;
        }
        // An image has no end to read past.
        let region = self.world.places.element(image, if level == 0 { 0 } else { level << 16 })?;
        self.outcome.memory.extent(region).implied = u64::MAX;
        Ok(Address::new(region, offset))
    }

    fn measure(&mut self, step: &RawStep, image: u16) -> Result<Cells, Fault> {
        let sizes = self.world.places.region(Place::Size(image))?;
        let level = if step.args.len() > 1 { self.scalar_arg(step, 1)? } else { Cell::new(0) };
        let (first, most) = match step.raw.opcode {
            spv::Op::ImageQueryLevels => (4, 15),
            spv::Op::ImageQuerySamples => (5, 8),
            _ => (0, 1 << 14),
        };
        let lanes = first..first + u64::from(self.program.layouts[step.out.ty].cells);
        let size = |lane| {
            let size = Address::new(sizes, lane * 4);
            let size = self.world.input_within(size, Scalar::I32, |_| lane as u32, |size| size.clamp(1, most));
            Cell { bits: (size.bits >> level.bits.min(31)).max(1), ..size }.after(level)
        };
        Ok(lanes.map(size).collect())
    }
}
