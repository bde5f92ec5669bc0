//! The generated inputs. Floats are between 0.05 and 1 and integers between 1 and 8, which keeps most loops short and
//! most divisions finite. A number depends on its place alone.

use super::Outcome;
use super::formats::{Format, Number};
use crate::analysis::layout::{self, Placed};
use crate::ir::{Decls, Scalar, TypeKind};
use std::hash::{DefaultHasher, Hash, Hasher};

/// How far an array without a length reaches.
const RUNTIME_ARRAY_BYTES: u32 = 256 << 10;
const MAX_BUFFER_BYTES: usize = 32 << 20;

/// A number from 0 up to 1.
fn chance(place: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    place.hash(&mut hasher);
    (hasher.finish() >> 40) as f64 / f64::from(1 << 24)
}

fn put(bytes: &mut Vec<u8>, offset: usize, scalar: Scalar, chance: f64) {
    let bits = if scalar.is_float() { scalar.encode(0.05 + 0.95 * chance) } else { 1 + (8.0 * chance) as u64 };
    put_bits(bytes, offset, scalar, bits);
}

fn put_bits(bytes: &mut Vec<u8>, offset: usize, scalar: Scalar, bits: u64) {
    let size = usize::from(layout::stored(scalar).bits / 8);
    bytes.resize(bytes.len().max((offset + size).next_multiple_of(4)), 0);
    bytes[offset..offset + size].copy_from_slice(&bits.to_le_bytes()[..size]);
}

/// The bytes of a block. `place` tells it from others of the same type.
pub fn block(decls: &Decls, block: Placed, place: (u32, u32)) -> Outcome<Vec<u8>> {
    let (mut bytes, mut pending) = (vec![0; 4], vec![(0, block)]);
    let unknown = "a buffer has no known layout";
    while let Some((offset, placed)) = pending.pop() {
        if offset > MAX_BUFFER_BYTES || pending.len() > MAX_BUFFER_BYTES {
            return Err(format!("a buffer is past the limit of {} MiB", MAX_BUFFER_BYTES >> 20));
        } else if let Some(scalar) = layout::scalar(decls, placed.ty) {
            put(&mut bytes, offset, scalar, chance((place, offset)));
        } else if let TypeKind::Struct { .. } = decls.type_kind(placed.ty) {
            let members: Vec<_> = placed.members(decls).into_iter().collect::<Option<_>>().ok_or(unknown)?;
            pending.extend(members.into_iter().map(|(within, member)| (offset + within as usize, member)));
        } else {
            let (stride, element) = placed.elements(decls).ok_or(unknown)?;
            let count = decls.part_count(placed.ty).unwrap_or(RUNTIME_ARRAY_BYTES.div_ceil(stride.max(1)).into());
            let indices = 0..count.min(MAX_BUFFER_BYTES as u64 + 2) as usize;
            pending.extend(indices.map(|index| (offset + index * stride as usize, element)));
        }
    }
    Ok(bytes)
}

/// So many vertices with four numbers of each kind.
pub fn vertices(attributes: &[Number], count: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for number in (0..count).flat_map(|_| attributes).flat_map(|&number| [number; 4]) {
        let offset = bytes.len().next_multiple_of(number.bytes());
        bytes.resize(offset + number.bytes(), 0);
        put(&mut bytes, offset, number.scalar, chance(offset));
        bytes.truncate(offset + number.bytes());
    }
    bytes
}

/// Checks that fade from corner to corner, so that a picture shows where it was sampled.
pub fn texels(format: Format, width: usize, rows: usize, place: (u32, u32)) -> Vec<u8> {
    let (mut bytes, scalar) = (Vec::new(), format.channel.scalar);
    for (y, x) in (0..rows).flat_map(|y| (0..width).map(move |x| (y, x))) {
        let (fade, is_light) = ((x + y % width) as f64 / (2 * width) as f64, (x / 8 + y / 8) % 2 == 0);
        for channel in 0..usize::from(format.channels) {
            let tint = chance((place, channel));
            let level =
                0.25 * tint + 0.45 * if tint < 0.5 { fade } else { 1.0 - fade } + if is_light { 0.3 } else { 0.0 };
            let offset = (y * width + x) * format.bytes() + channel * format.channel.bytes();
            match format.is_normalized {
                true => put_bits(
                    &mut bytes,
                    offset,
                    scalar,
                    (level * (scalar.mask() >> u8::from(format.channel.is_signed)) as f64) as u64,
                ),
                false => put(&mut bytes, offset, scalar, level),
            }
        }
    }
    bytes
}
