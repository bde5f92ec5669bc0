//! What fragment shaders draw, side by side with their difference.

use super::formats::Format;
use serde::{Deserialize, Serialize};

/// The width and height of each image.
pub const SIDE: u32 = 256;
/// The difference is drawn this much brighter than it is.
const GAIN: f64 = 16.0;
const NOT_A_NUMBER: [f64; 4] = [1.0, 0.0, 1.0, 1.0];

#[derive(Serialize, Deserialize)]
pub struct Picture {
    pub width: u32,
    pub height: u32,
    /// Red, green and blue, row by row.
    pub pixels: Vec<u8>,
    /// In any channel of any pixel, if there are two images. It is infinite where only one has a number.
    pub largest_difference: Option<f64>,
}

/// One channel is drawn as grey, and integers as fractions of 255.
fn decode(format: Format, texel: &[u8]) -> [f64; 4] {
    let (scalar, mut colour) = (format.channel.scalar, [0.0; 4]);
    for (channel, bytes) in colour.iter_mut().zip(texel.chunks(format.channel.bytes())) {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        *channel = if scalar.is_float() { scalar.decode(bits) } else { bits as f64 / 255.0 };
    }
    if format.channels == 1 { [colour[0]; 4] } else { colour }
}

fn distance(one: f64, other: f64) -> f64 {
    match (one - other).abs() {
        _ if one == other || one.is_nan() && other.is_nan() => 0.0,
        apart if apart.is_nan() => f64::INFINITY,
        apart => apart,
    }
}

impl Picture {
    /// Each image is the texels of a colour target.
    pub fn of(images: &[(Format, Vec<u8>)]) -> Picture {
        let decoded = |(format, bytes): &(Format, Vec<u8>)| {
            bytes.chunks(format.bytes()).map(|texel| decode(*format, texel)).collect()
        };
        let (mut panels, mut largest_difference): (Vec<Vec<[f64; 4]>>, _) =
            (images.iter().map(decoded).collect(), None);
        if let [first, second] = &panels[..] {
            let apart: Vec<f64> = first
                .iter()
                .zip(second)
                .map(|(one, other)| (0..4).map(|at| distance(one[at], other[at])).fold(0.0, f64::max))
                .collect();
            largest_difference = apart.iter().copied().reduce(f64::max);
            panels.push(apart.into_iter().map(|apart| [GAIN * apart; 4]).collect());
        }
        let rows = (0..SIDE as usize)
            .flat_map(|row| panels.iter().map(move |panel| &panel[row * SIDE as usize..][..SIDE as usize]));
        let shown =
            rows.flatten().map(|&colour| if colour[..3].iter().any(|it| it.is_nan()) { NOT_A_NUMBER } else { colour });
        let pixels = shown
            .flat_map(|[red, green, blue, _]| [red, green, blue].map(|level| (255.0 * level).round() as u8))
            .collect();
        Picture { width: SIDE * panels.len() as u32, height: SIDE, pixels, largest_difference }
    }
}
