//! Images. Sampling is a smooth seeded function of all its operands; texels are memory, and sizes are inputs.
//!
//! A handle is the address of its resource. A sampled image has its sampler's region as the offset.

use super::access::Order;
use super::code::RawStep;
use super::layout::Space;
use super::machine::Machine;
use super::raw::{Operands, invent};
use super::{Address, Cell, Cells, Fault, Place, mix};
use crate::ir::{Scalar, TypeKind, spv};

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
        Ok(match step.raw.opcode {
            SampledImage => {
                let sampler = self.address(self.scalar_arg(step, 1)?, Space::Handles)?;
                one(Address::new(image, u64::from(sampler.region()) + 1))
            }
            Image => one(Address::new(image, 0)),
            ImageTexelPointer => one(self.texel(step, image, 2)?),
            ImageFetch | ImageRead => {
                let texel = self.texel(step, image, 2)?;
                self.spend(3 * lanes)?;
                (0..lanes).map(|lane| self.read_scalar(texel.plus(8 * lane), scalar, Order::Plain)).collect()
            }
            ImageWrite => {
                let texel = self.texel(step, image, 3)?;
                for (lane, (scalar, cell)) in (0..4).zip(self.operands(&[step.arg(2)?])) {
                    self.write_scalar(texel.plus(8 * lane), scalar, cell, Order::Plain);
                }
                Cells::new()
            }
            ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels | ImageQuerySamples => self.measure(step, image)?,
            _ => self.sample(step, Operands::new())?,
        })
    }

    /// The address of the texel that the second operand names. Operands from `rest` on choose a level or a sample.
    fn texel(&mut self, step: &RawStep, image: u16, rest: usize) -> Result<Address, Fault> {
        let coordinates = self.value(step.arg(1)?);
        let mut offset = 0;
        for (&coordinate, (start, bits)) in coordinates.iter().take(self.dimensions(step)?).zip(AXES) {
            self.rely_on(coordinate, "an undefined texel coordinate")?;
            // Folded rather than cut, so that texels far apart seldom meet.
            offset |= ((coordinate.bits ^ (coordinate.bits >> bits).wrapping_mul(0x2f35)) & ((1 << bits) - 1)) << start;
        }
        let mut level = 0;
        for (_, cell) in self.operands(step.args.get(rest..).unwrap_or_default()) {
            self.rely_on(cell, "an undefined image level")?;
            level = (level * 31 + cell.bits % 251) % 251;
        }
        // An image has no end to read past.
        let region = self.world.places.element(image, if level == 0 { 0 } else { level << 16 })?;
        self.outcome.memory.extent(region).implied = u64::MAX;
        Ok(Address::new(region, offset))
    }

    /// How many lanes of a coordinate the image uses. Front ends leave any others undefined.
    fn dimensions(&self, step: &RawStep) -> Result<usize, Fault> {
        use crate::ir::Operand;
        let decls = &self.program.root.module.decls;
        let mut ty = step.arg(0)?.ty;
        loop {
            match decls.type_kind(ty) {
                &TypeKind::Pointer { pointee, .. } if pointee < ty => ty = pointee,
                TypeKind::Raw(raw) if raw.opcode == spv::Op::TypeImage => {
                    let axes = match raw.literal(1).and_then(spv::Dim::from_u32) {
                        Some(spv::Dim::Dim1D | spv::Dim::DimBuffer) => 1,
                        Some(spv::Dim::Dim3D | spv::Dim::DimCube) => 3,
                        _ => 2,
                    };
                    return Ok(axes + usize::from(raw.literal(3) == Some(1)));
                }
                TypeKind::Raw(raw) => match raw.operands.first() {
                    Some(&Operand::Type(image)) if image < ty => ty = image,
                    _ => return Ok(4),
                },
                _ => return Ok(4),
            }
        }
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
            let size = self.world.input(Address::new(sizes, lane * 4), Scalar::I32, |_| lane as u32);
            Cell { bits: (size.bits.min(most) >> level.bits.min(31)).max(1), ..size }.after(level)
        };
        Ok(lanes.map(size).collect())
    }

    /// The lanes of the coordinate that count.
    pub fn coordinate_lanes(&self, step: &RawStep) -> Result<usize, Fault> {
        use spv::Op::*;
        let is_projective = (ImageSampleProjImplicitLod as u32..=ImageSampleProjDrefExplicitLod as u32)
            .contains(&(step.raw.opcode as u32));
        Ok(self.dimensions(step)? + usize::from(is_projective))
    }

    /// `slopes` are the derivatives of the coordinate, where those choose the level.
    pub fn sample(&mut self, step: &RawStep, slopes: Operands) -> Result<Cells, Fault> {
        let mut operands = self.operands(&[step.arg(1)?]);
        operands.truncate(self.coordinate_lanes(step)?);
        operands.extend(self.operands(&step.args[2..]));
        operands.extend(slopes);
        operands.extend(self.operands(&step.args[..1]));
        self.spend(16)?;
        let scalars = self.program.layouts.scalars(step.out.ty);
        Ok(invent(mix(self.world.seed(), step.fingerprint), &scalars, &operands, self.world.contrast()))
    }
}
