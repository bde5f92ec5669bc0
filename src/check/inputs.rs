//! The inputs of one test case. A shader may read any number of inputs, so a case does not store values. It stores a
//! seed, and a style (a distribution) for each source of inputs, such as one member of a buffer. Each value is computed
//! from those on demand.

use super::special;
use crate::ir::{Kind, Module, Op, Scalar, Terminator, spv};
use crate::semantics::interp::{Address, Input, InputGroup, Inputs, Place, Port, mix};
use crate::support::hash::HashMap;
use proptest::prelude::*;

#[derive(Clone, Copy, Debug)]
pub enum Ints {
    /// From `low` to `high`, both included.
    Between {
        low: i64,
        high: i64,
    },
    PowerOfTwo,
    /// At or beside a constant that the shader compares or masks with.
    Mentioned,
    Edge,
    Any,
}

#[derive(Clone, Copy, Debug)]
pub enum Floats {
    Between {
        low: f64,
        high: f64,
    },
    /// Multiples of a half, which tie and cancel.
    Round,
    /// At or beside a constant that the shader compares with.
    Mentioned,
    /// Now and then a zero, a denormal, a huge number, an infinity or a NaN.
    Edge,
}

/// The distribution from which the inputs of one source are drawn.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    ints: Ints,
    floats: Floats,
    salt: u64,
}

fn ints() -> impl Strategy<Value = Ints> + Clone {
    prop_oneof![
        2 => Just(Ints::Between { low: 0, high: 0 }),
        1 => Just(Ints::Between { low: 1, high: 1 }),
        4 => (0..5).prop_map(|bits| Ints::Between { low: 0, high: 1i64 << bits }),
        5 => (1..6).prop_map(|bits| Ints::Between { low: 1, high: 1i64 << bits }),
        3 => (4..13).prop_map(|bits| Ints::Between { low: 1i64 << (bits - 1), high: 1i64 << bits }),
        1 => (12..25).prop_map(|bits| Ints::Between { low: 0, high: 1i64 << bits }),
        1 => (2..8).prop_map(|bits| Ints::Between { low: -1i64 << bits, high: 1i64 << bits }),
        1 => Just(Ints::PowerOfTwo),
        2 => Just(Ints::Mentioned),
        1 => Just(Ints::Edge),
        2 => Just(Ints::Any),
    ]
}

fn floats() -> impl Strategy<Value = Floats> + Clone {
    let scale = || prop_oneof![Just(0.0625), Just(2.0), Just(4.0), Just(16.0), Just(512.0)];
    prop_oneof![
        5 => Just(Floats::Between { low: 0.0, high: 1.0 }),
        3 => Just(Floats::Between { low: -1.0, high: 1.0 }),
        3 => scale().prop_map(|high| Floats::Between { low: 0.0, high }),
        2 => scale().prop_map(|high| Floats::Between { low: -high, high }),
        1 => Just(Floats::Round),
        1 => Just(Floats::Mentioned),
        1 => Just(Floats::Edge),
    ]
}

pub fn styles() -> impl Strategy<Value = Style> + Clone {
    (ints(), floats(), any::<u64>()).prop_map(|(ints, floats, salt)| Style { ints, floats, salt })
}

/// Styles that seldom lead out of bounds, out of a function's domain or into a long loop.
pub fn tame_styles() -> impl Strategy<Value = Style> {
    let ints = prop::sample::select(&[(0, 0), (0, 1), (1, 1), (0, 3), (1, 2), (1, 4), (8, 24), (200, 300)][..]);
    let floats =
        prop::sample::select(&[(0.0, 1.0), (0.0, 0.0625), (0.5, 1.0), (1.0, 4.0), (-1.0, 0.0), (64.0, 512.0)][..]);
    (ints, floats, any::<u64>()).prop_map(|(ints, floats, salt)| Style {
        ints: Ints::Between { low: ints.0, high: ints.1 },
        floats: Floats::Between { low: floats.0, high: floats.1 },
        salt,
    })
}

#[derive(Clone, Debug)]
pub struct Case {
    seed: u64,
    /// Each source gets one of these styles, unless `own` has one for it.
    palette: Vec<Style>,
    own: Vec<(InputGroup, Style)>,
    /// Whether some specialization constants leave their defaults.
    specialized: bool,
    /// If most floats are special, their seed.
    special: Option<u64>,
    /// Inputs that have these values, whatever their style.
    given: Vec<(Address, u64)>,
}

pub fn cases() -> impl Strategy<Value = Case> {
    (
        any::<u64>(),
        prop::collection::vec(prop_oneof![3 => styles(), 1 => tame_styles()], 1..4),
        prop::bool::weighted(0.2),
    )
        .prop_map(|(seed, palette, specialized)| Case {
            seed,
            palette,
            own: Vec::new(),
            specialized,
            special: None,
            given: Vec::new(),
        })
}

impl Case {
    /// This case with special floats. Its integers stay, so it is likely to reach the same code.
    pub fn with_special_floats(&self, seed: u64) -> Case {
        Case { special: Some(seed), ..self.clone() }
    }

    pub fn giving(&self, address: Address, bits: u64) -> Case {
        Case { given: self.given.iter().copied().chain([(address, bits)]).collect(), ..self.clone() }
    }

    pub fn last_given(&self) -> Option<Address> {
        self.given.last().map(|&(address, _)| address)
    }

    pub fn restyle(&mut self, source: InputGroup, style: Style) {
        self.own.retain(|&(other, _)| other != source);
        self.own.push((source, style));
    }

    fn own_style(&self, source: InputGroup) -> Option<Style> {
        self.own.iter().find(|&&(other, _)| other == source).map(|&(_, style)| style)
    }

    fn random(&self, source: InputGroup) -> u64 {
        mix(self.seed, u64::from(source.region) << 32 | u64::from(source.field))
    }

    fn common_style(&self, source: InputGroup) -> Style {
        self.palette[self.random(source) as usize % self.palette.len()]
    }
}

/// The constants that the shaders test values against.
#[derive(Default)]
pub struct TestedConstants {
    ints: Vec<u64>,
    floats: Vec<f64>,
    /// The finite floats that any instruction uses.
    all_floats: Vec<f64>,
}

impl TestedConstants {
    pub fn new(modules: [&Module; 2]) -> TestedConstants {
        let mut mentions = TestedConstants { ints: vec![0], floats: vec![0.0], all_floats: vec![0.0] };
        for (module, function) in
            modules.iter().flat_map(|module| module.functions.values().map(move |function| (module, function)))
        {
            let is_test =
                |op: Op| matches!(op.signature(), crate::ir::Signature::Compare(_)) || matches!(op, Op::And | Op::Step);
            let tests = function.insts.values().filter(|data| is_test(data.op));
            for datum in tests.flat_map(|data| &data.args).filter_map(|&arg| module.decls.datum(arg)) {
                match datum.shape.scalar.kind {
                    Kind::Float => mentions.floats.extend(datum.floats()),
                    _ => mentions.ints.extend(&datum.lanes),
                }
            }
            let used = function.insts.values().flat_map(|data| &data.args).filter_map(|&arg| module.decls.datum(arg));
            for datum in used.filter(|datum| datum.shape.scalar.is_float()) {
                mentions.all_floats.extend(datum.floats().filter(|lane| lane.is_finite()));
            }
            for block in function.blocks.values() {
                if let Terminator::Switch { cases, .. } = &block.terminator {
                    mentions.ints.extend(cases);
                }
            }
        }
        mentions.ints.sort_unstable();
        mentions.ints.dedup();
        for floats in [&mut mentions.floats, &mut mentions.all_floats] {
            floats.sort_unstable_by(f64::total_cmp);
            floats.dedup();
        }
        mentions
    }
}

fn pick<T: Copy>(choices: &[T], random: u64) -> T {
    choices[(random % choices.len() as u64) as usize]
}

impl Style {
    /// This style, with integers that keep a loop short.
    pub fn brief(self) -> Style {
        Style { ints: Ints::Between { low: 1, high: 2 + (self.salt % 3) as i64 }, ..self }
    }

    fn draw(self, scalar: Scalar, seed: u64, mentions: &TestedConstants) -> u64 {
        let random = mix(seed, self.salt);
        match scalar.kind {
            Kind::Bool => random & 1,
            Kind::Int => self.int(scalar, random, mentions),
            Kind::Float => scalar.encode(self.float(scalar, random, mentions)),
        }
    }

    fn int(self, scalar: Scalar, random: u64, mentions: &TestedConstants) -> u64 {
        let nudge = pick(&[0, 0, 0, 0, 1, u64::MAX], random >> 32);
        match self.ints {
            Ints::Between { low, high } => (random % (high - low + 1) as u64).wrapping_add_signed(low),
            Ints::PowerOfTwo => 1 << (random % 11),
            Ints::Mentioned => pick(&mentions.ints, random).wrapping_add(nudge),
            Ints::Edge => {
                pick(&[0, scalar.sign_bit(), 1 << (scalar.bits / 2), scalar.bits.into()], random).wrapping_add(nudge)
            }
            Ints::Any => random,
        }
    }

    fn float(self, scalar: Scalar, random: u64, mentions: &TestedConstants) -> f64 {
        let unit = ((random >> 11) + 1) as f64 / (1u64 << 53) as f64;
        match self.floats {
            Floats::Between { low, high } => low + (high - low) * unit,
            Floats::Round => pick(&[0.0, 0.5, 1.0, 1.0, 2.0, 3.0, -0.5, -1.0, -2.0], random),
            Floats::Mentioned => {
                pick(&mentions.floats, random) + pick(&[0.0, 0.0, unit / 8.0, -unit / 8.0], random >> 32)
            }
            Floats::Edge => {
                let (denormal, largest) = (scalar.decode(1), scalar.decode(scalar.encode(f64::INFINITY) - 1));
                let size = pick(
                    &[0.0, 0.0, 1.0, denormal, largest, f64::INFINITY, f64::NAN, unit, unit, unit, 1.0 / unit],
                    random,
                );
                if random >> 32 & 1 == 0 { size } else { -size }
            }
        }
    }
}

/// A case as the interpreter's inputs.
pub struct Drawn<'a> {
    pub case: &'a Case,
    pub mentions: &'a TestedConstants,
    pub is_crowded: bool,
}

impl Inputs for Drawn<'_> {
    fn value(&self, place: Place, source: InputGroup, address: Address, scalar: Scalar) -> u64 {
        if let Some(&(_, bits)) = self.case.given.iter().rfind(|&&(given, _)| given == address) {
            return bits;
        }
        let seed = mix(self.case.seed, mix(address.region().into(), address.offset()));
        let special = self.case.special.filter(|_| scalar.is_float());
        if let Some(value) = special
            .and_then(|special| special::float(special, self.case.random(source), address, &self.mentions.all_floats))
        {
            return scalar.encode(value);
        }
        let style = match (self.case.own_style(source), place) {
            (Some(style), _) => style,
            // Most kernels do nothing in a workgroup far from the first.
            (_, Place::Input(Port::BuiltIn(number))) if number == spv::BuiltIn::WorkgroupId as u32 => {
                return pick(&[0, 0, 0, 0, 1, 2], seed);
            }
            // Most likely a pointer, which should not overlap others.
            _ if scalar == Scalar::int(64) && place == Place::PushConstants => return seed >> 48 << 28,
            _ => self.case.common_style(source),
        };
        style.draw(scalar, seed, self.mentions)
    }

    fn specialization(&self, _: u32, source: InputGroup, scalar: Scalar, default: u64) -> Option<u64> {
        let random = self.case.random(source);
        let common = (self.case.specialized && random >> 32 & 1 == 0).then(|| self.case.common_style(source));
        let style = self.case.own_style(source).or(common)?;
        match (scalar.kind, mix(random, style.salt) % 8) {
            (_, 0 | 1) => None,
            (Kind::Bool, _) => Some(!default),
            (Kind::Int, 2) => Some(default.wrapping_mul(2)),
            (Kind::Int, 3) => Some(default / 2),
            (Kind::Int, 4) => Some(default.wrapping_add(1)),
            _ => Some(style.draw(scalar, random, self.mentions)),
        }
    }

    fn seed(&self) -> u64 {
        self.case.special.unwrap_or(self.case.seed)
    }

    fn is_ill_conditioned(&self) -> bool {
        self.case.special.is_some()
    }

    fn is_crowded(&self) -> bool {
        self.is_crowded
    }
}

/// Inputs given one by one. All others are 0, or keep their defaults.
pub struct Listed {
    seed: u64,
    is_crowded: bool,
    values: HashMap<(u16, u64), u64>,
}

impl Listed {
    pub fn new(seed: u64, is_crowded: bool, inputs: &[Input]) -> Listed {
        Listed {
            seed,
            is_crowded,
            values: inputs.iter().map(|input| ((input.address.region(), input.address.offset()), input.bits)).collect(),
        }
    }
}

impl Inputs for Listed {
    fn value(&self, _: Place, _: InputGroup, address: Address, _: Scalar) -> u64 {
        self.values.get(&(address.region(), address.offset())).copied().unwrap_or(0)
    }

    fn specialization(&self, _: u32, source: InputGroup, _: Scalar, _: u64) -> Option<u64> {
        self.values.get(&(source.region, 0)).copied()
    }

    fn seed(&self) -> u64 {
        self.seed
    }

    fn is_crowded(&self) -> bool {
        self.is_crowded
    }
}
