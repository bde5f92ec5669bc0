//! Evaluates terms on sample inputs. That only suggests what to prove, and what not to try.

use crate::ir::{Kind, Op, Scalar};
use crate::semantics::eval::one_lane;
use crate::semantics::interp::mix;
use crate::semantics::symbolic::{Graph, Head, Node};
use std::hash::BuildHasher;

pub const SAMPLES: usize = 16;

/// A term's value in each sample. Where it is undefined, the bits still depend on the operands.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Signature {
    pub bits: [u64; SAMPLES],
    pub undefined: u16,
    /// A bit for each of the inputs that the term is made of. Many share one.
    pub support: u64,
}

impl Signature {
    /// An unknown value, which differs for each `seed`.
    pub fn drawn(scalar: Scalar, seed: u64) -> Signature {
        let bits = std::array::from_fn(|sample| draw(scalar, mix(seed, sample as u64), sample));
        Signature { bits, undefined: 0, support: 1 << (seed % 64) }
    }

    /// Whether `second` has this value wherever it is defined.
    pub fn allows(&self, second: &Signature) -> bool {
        let agrees = |sample: usize| self.undefined >> sample & 1 != 0 || self.bits[sample] == second.bits[sample];
        second.undefined & !self.undefined == 0 && (0..SAMPLES).all(agrees)
    }

    /// The one value that it has wherever it is defined, if so.
    pub fn constant(&self) -> Option<u64> {
        let mut defined =
            (0..SAMPLES).filter(|sample| self.undefined >> sample & 1 == 0).map(|sample| self.bits[sample]);
        defined.next().filter(|&first| defined.all(|bits| bits == first))
    }
}

/// Most samples stay inside the domains of functions and the bounds of arrays.
fn draw(scalar: Scalar, random: u64, sample: usize) -> u64 {
    let unit = ((random >> 11) + 1) as f64 / (1u64 << 53) as f64;
    let float = |scalar: Scalar| scalar.encode([unit, unit, 2.0 * unit - 1.0, 8.0 * unit - 2.0][sample % 4]);
    match scalar.kind {
        Kind::Bool => random & 1,
        Kind::Float => float(scalar),
        // Memory has no type, so its words must also serve as floats.
        Kind::Int if sample < 10 && scalar.bits >= 16 => float(Scalar::float(scalar.bits)),
        Kind::Int => (random >> 8) % [2, 3, 4, 4, 16, 200][sample % 6],
    }
}

fn canonical(scalar: Scalar, bits: u64) -> u64 {
    if scalar.is_float() && scalar.decode(bits).is_nan() { scalar.encode(f64::NAN) } else { bits & scalar.mask() }
}

pub fn evaluate<'s>(graph: &Graph, node: Node, of: impl Fn(Node) -> &'s Signature) -> Signature {
    let (head, scalar) = (graph.head(node), graph.scalar(node));
    let args: smallvec::SmallVec<[&Signature; 4]> = graph.args(node).iter().map(|&arg| of(arg)).collect();
    let seed = crate::support::hash::HashMap::<(), ()>::default().hasher().hash_one(head);
    let mut result = match head {
        Head::Constant(bits) => return Signature { bits: [canonical(scalar, bits); SAMPLES], ..Signature::default() },
        Head::Undefined => return Signature { undefined: u16::MAX, ..Signature::default() },
        Head::Op(_) | Head::IsUndefined => Signature::default(),
        _ if args.is_empty() => return Signature::drawn(scalar, mix(seed, 0)),
        Head::Memory { .. } => Signature { support: 1 << (mix(seed, args[1].bits[0]) % 64), ..Signature::default() },
        _ => Signature { support: 1 << (mix(seed, 0) % 64), ..Signature::default() },
    };
    result.support |= args.iter().fold(0, |all, arg| all | arg.support);
    for sample in 0..SAMPLES {
        let (bits, is_undefined) =
            (|at: usize| args[at].bits[sample], |at: usize| args[at].undefined >> sample & 1 != 0);
        let inherits = (0..args.len()).any(is_undefined);
        let unknown = || draw(scalar, (0..args.len()).map(bits).fold(mix(seed, sample as u64), mix), sample);
        let (bits, is_undefined) = match head {
            Head::IsUndefined => (inherits.into(), false),
            Head::Op(Op::Select) => {
                let chosen = if bits(0) != 0 { 1 } else { 2 };
                (bits(chosen), is_undefined(0) || is_undefined(chosen))
            }
            Head::Op(Op::Bitcast) => (bits(0), inherits),
            Head::Op(op) => {
                let decisive = [(Op::And, 0), (Op::Or, scalar.mask())];
                let is_decided = (0..args.len()).any(|at| !is_undefined(at) && decisive.contains(&(op, bits(at))));
                let lanes = std::array::from_fn(|at| if at < args.len() { bits(at) } else { 0 });
                let value = one_lane(op, graph.scalar(graph.args(node)[0]), scalar, lanes);
                (value.unwrap_or_else(|_| unknown()), value.is_err() || inherits && !is_decided)
            }
            _ => (unknown(), inherits && matches!(head, Head::Texel { .. })),
        };
        result.bits[sample] = canonical(scalar, bits);
        result.undefined |= u16::from(is_undefined) << sample;
    }
    result
}

/// An unknown value that is often at the edge of its type, or at or beside one of `constants`.
pub fn awkward(scalar: Scalar, seed: u64, constants: &[u64], may_be_undefined: bool) -> Signature {
    let mut signature = Signature::drawn(scalar, seed);
    for (sample, bits) in (0..).zip(&mut signature.bits) {
        let random = mix(!seed, sample);
        let pick = |count: usize| (random >> 16) as usize % count;
        let edge = match scalar.kind {
            Kind::Float => {
                scalar.encode([0.0, 0.0, 1.0, f64::INFINITY, f64::NAN, scalar.decode(1), 6e4, 1e38][pick(8)])
            }
            _ => [0, 1, 2, scalar.sign_bit() - 1][pick(4)],
        };
        *bits = canonical(
            scalar,
            match random % 8 {
                0 | 1 if !constants.is_empty() => {
                    constants[pick(constants.len())].wrapping_add([0, 0, 1, u64::MAX][(random >> 8) as usize % 4])
                }
                2 => edge,
                3 => edge ^ scalar.sign_bit(),
                4 => mix(random, 0),
                _ => *bits,
            },
        );
        signature.undefined |= u16::from(may_be_undefined && random >> 60 == 0) << sample;
    }
    signature
}
