//! The built-in inputs, which take only the values that a GPU could give them.

use super::machine::{Machine, SUBGROUP_SIZE};
use super::{Address, Cell, Fault, Place, Port};
use crate::ir::{Scalar, spv};

/// The most workgroups along an axis that every GPU allows.
const MAX_WORKGROUPS: u64 = 0xffff;

/// A value near `bits` that a built-in can have, if it does not depend on others.
pub fn possible(built_in: spv::BuiltIn, scalar: Scalar, bits: u64) -> u64 {
    use spv::BuiltIn::*;
    match built_in {
        PointCoord | TessCoord | SamplePosition | BaryCoordKHR | BaryCoordNoPerspKHR if scalar.is_float() => {
            let size = scalar.decode(bits).abs();
            scalar.encode(if size <= 1.0 {
                size
            } else if size.is_finite() {
                size % 1.0
            } else {
                0.0
            })
        }
        _ if scalar != Scalar::I32 => bits,
        VertexIndex | InstanceIndex | BaseInstance | DrawIndex | PrimitiveId | InstanceId | Layer | LaunchIdKHR => {
            bits & 0x7fff_ffff
        }
        LaunchSizeKHR => (bits & 0x7fff_ffff).max(1),
        InstanceCustomIndexKHR | RayGeometryIndexKHR => bits & 0xff_ffff,
        ViewIndex | ViewportIndex | SampleId | InvocationId | DeviceIndex => bits % 32,
        PatchVertices => bits.clamp(1, 32),
        _ => bits,
    }
}

impl Machine<'_, '_> {
    /// A free choice of `lane` of a built-in, from which related ones follow.
    fn chosen(
        &mut self,
        built_in: spv::BuiltIn,
        lane: u64,
        scalar: Scalar,
        possible: impl FnOnce(u64) -> u64,
    ) -> Result<Cell, Fault> {
        let region = self.world.places.region(Place::Input(Port::BuiltIn(built_in as u32)))?;
        Ok(self.world.input_within(Address::new(region, lane * 8), scalar, |_| lane as u32, possible))
    }

    /// The workgroups of one run are neighbours along the first axis.
    fn workgroup_id(&mut self, lane: u64, workgroup: usize) -> Result<Cell, Fault> {
        let first = self.chosen(spv::BuiltIn::WorkgroupId, lane, Scalar::I32, |id| id % (MAX_WORKGROUPS - 1))?;
        Ok(Cell { bits: first.bits + if lane == 0 { workgroup as u64 } else { 0 }, ..first })
    }

    /// The built-ins whose values are bound by rules.
    pub fn built_in(&mut self, built_in: spv::BuiltIn, lane: u64, scalar: Scalar) -> Result<Option<Cell>, Fault> {
        use spv::BuiltIn::*;
        let sizes =
            self.program.workgroup.map_or([self.invocations.len() as u64, 1, 1], |axes| axes.map(|axis| axis.bits));
        let (axis, total, width) = (lane.min(2) as usize, sizes.iter().product::<u64>(), SUBGROUP_SIZE as u64);
        let with = |cell: Cell, bits| Cell { bits, ..cell };
        let below = |count: u64| ((1u128 << count) - 1).checked_shr(32 * lane as u32).unwrap_or(0) as u64;
        Ok(Some(match built_in {
            WorkgroupId => self.workgroup_id(lane, self.workgroup)?,
            NumWorkgroups => {
                let last = self.workgroup_id(lane, self.settings.workgroups - 1)?;
                let possible = |count: u64| count.clamp(last.bits + 1, MAX_WORKGROUPS);
                self.chosen(NumWorkgroups, lane, Scalar::I32, possible)?.after(last)
            }
            GlobalInvocationId => {
                let (id, local) = (self.workgroup_id(lane, self.workgroup)?, self.local_index(total)?);
                with(id, id.bits * sizes[axis] + along(local.bits, sizes, axis)).after(local)
            }
            LocalInvocationId => self.local_index(total).map(|index| with(index, along(index.bits, sizes, axis)))?,
            LocalInvocationIndex => self.local_index(total)?,
            WorkgroupSize => Cell::new(sizes[axis]),
            SubgroupSize => Cell::new(width),
            NumSubgroups => Cell::new(total.div_ceil(width)),
            SubgroupId => self.local_index(total).map(|index| with(index, index.bits / width))?,
            SubgroupLocalInvocationId
            | SubgroupEqMask
            | SubgroupLtMask
            | SubgroupLeMask
            | SubgroupGtMask
            | SubgroupGeMask => {
                let index = self.local_index(total)?;
                let id = index.bits % width;
                with(
                    index,
                    match built_in {
                        SubgroupEqMask => below(id + 1) & !below(id),
                        SubgroupLtMask => below(id),
                        SubgroupLeMask => below(id + 1),
                        SubgroupGtMask => below(width) & !below(id + 1),
                        SubgroupGeMask => below(width) & !below(id),
                        _ => id,
                    },
                )
            }
            HelperInvocation => Cell::new(0),
            FragCoord if scalar.is_float() => {
                let possible = |bits| {
                    let value = Some(scalar.decode(bits).abs()).filter(|value| value.is_finite()).unwrap_or(0.0);
                    scalar.encode(match lane {
                        0 | 1 => libm::floor(value % 4096.0) + 0.5,
                        2 if value > 1.0 => value % 1.0,
                        2 => value,
                        _ => value.max(1.0 / 1024.0),
                    })
                };
                let corner = self.chosen(FragCoord, lane, scalar, possible)?;
                let along = if lane < 2 { self.current >> lane & 1 } else { 0 };
                with(corner, scalar.encode(scalar.decode(corner.bits) + along as f64))
            }
            _ => return Ok(None),
        }))
    }

    /// When only part of the workgroup runs, an input says which.
    fn local_index(&mut self, total: u64) -> Result<Cell, Fault> {
        let count = self.invocations.len() as u64;
        let possible = |index: u64| index / count % (total / count) * count;
        let first = match count < total {
            true => self.chosen(spv::BuiltIn::LocalInvocationIndex, 0, Scalar::I32, possible)?,
            false => Cell::new(0),
        };
        Ok(Cell { bits: first.bits + self.current as u64, ..first })
    }
}

/// One coordinate of the invocation with this index.
fn along(index: u64, sizes: [u64; 3], axis: usize) -> u64 {
    index / sizes[..axis].iter().product::<u64>() % sizes[axis]
}
