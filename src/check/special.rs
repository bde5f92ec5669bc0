//! The special floats that real content is full of, and that random ones never hit.

use crate::semantics::interp::{Address, mix};

/// The kind of content that one case imitates. Harm often takes two inputs of one kind, so a case has only one.
#[derive(Clone, Copy)]
enum Theme {
    /// Masks, axes, and the ends of ranges.
    Exact,
    /// Positions that are far from the origin and near each other.
    Far,
    /// The same, as 4×4 matrices.
    Translations,
    /// Large values beside small ones, within the range of a half.
    Sizes,
    /// The corners of a lattice.
    Whole,
}

/// The input at `address` in the special case with this seed, or `None` to leave it as it was. `role` is the same for
/// inputs that play one role. `constants` are those of the shaders, and include 0.
pub fn float(seed: u64, role: u64, address: Address, constants: &[f64]) -> Option<f64> {
    use Theme::*;
    let pick = |choices: &[f64], random: u64| choices[(random % choices.len() as u64) as usize];
    let theme = [Exact, Exact, Exact, Far, Translations, Sizes, Sizes, Whole][(mix(seed, 0) % 8) as usize];
    let own = mix(seed, mix(address.region().into(), address.offset()));
    // An array of floats may hold values with different roles.
    let role = if mix(seed, 1).is_multiple_of(4) { mix(own, 0) } else { mix(seed, role) };
    let unit = ((own >> 11) + 1) as f64 / (1u64 << 53) as f64;
    let far = pick(&[1e4, 1e5, 1e6], mix(seed, 2)) * pick(&[1.0, -1.0], mix(role, 1)) + (own % 9) as f64;
    Some(match (mix(role, 0) % 8, theme) {
        (0, _) => return None,
        (1 | 2, _) => unit,
        (3, Exact) if mix(seed, 3).is_multiple_of(2) => pick(constants, own),
        (3, Exact) => pick(&[0.0, 1.0], mix(role, 1)),
        (_, Exact) => pick(&[0.0, 0.0, 0.0, 1.0, 1.0, -1.0, 0.5, 1.0 - unit / 65536.0, unit], own),
        (_, Far) => far,
        (_, Translations) => match address.offset() / 4 % 16 {
            12..15 => far,
            lane => f64::from(u8::from(lane % 5 == 0)),
        },
        (_, Sizes) => {
            let scale = pick(&[0.001, 0.01, 0.1, 30.0, 100.0, 300.0, 1000.0, 5000.0, 40_000.0], mix(role, 1));
            scale * (0.5 + unit) * pick(&[1.0, 1.0, 1.0, -1.0], mix(role, 2))
        }
        (_, Whole) => (own % 200) as f64,
    })
}
