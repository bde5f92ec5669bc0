//! What an instruction's decorations allow and forbid.

use bitflags::bitflags;

bitflags! {
    /// Ways in which a float operation may depart from IEEE 754.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Freedoms: u8 {
        /// No operand or result is a NaN.
        const NNAN = 1;
        /// No operand or result is infinite.
        const NINF = 1 << 1;
        /// The sign of a zero does not matter.
        const NSZ = 1 << 2;
        /// A division may be a multiplication by the reciprocal.
        const RECIP = 1 << 3;
        /// A product need not be rounded.
        const CONTRACT = 1 << 4;
        /// Sums and products may be regrouped and distributed.
        const REASSOC = 1 << 5;
        /// Identities of real functions hold.
        const APPROX = 1 << 6;
    }
}

impl Freedoms {
    /// What `SignedZeroInfNanPreserve` takes away.
    pub const FINITE: Freedoms = Self::NNAN.union(Self::NINF).union(Self::NSZ);
    /// What `NoContraction` takes away.
    pub const REARRANGE: Freedoms = Self::FINITE.complement();

    /// The freedom with this lower-case name.
    pub fn named(name: &str) -> Option<Freedoms> {
        Self::all().iter_names().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, freedom)| freedom)
    }

    /// The lower-case names of the members.
    pub fn names(self) -> impl Iterator<Item = String> {
        self.iter_names().map(|(name, _)| name.to_ascii_lowercase())
    }

    /// From the operand of `FPFastMathMode` or `FPFastMathDefault`.
    pub fn from_fast_math(mask: u32) -> Freedoms {
        const FAST: u32 = 0x10;
        if mask & FAST != 0 { Self::all() } else { Self::from_bits_truncate((mask & 0xf | (mask >> 12) & 0x70) as u8) }
    }

    /// The operand of `FPFastMathMode`.
    pub fn to_fast_math(self) -> u32 {
        u32::from(self.bits() & 0xf) | u32::from(self.bits() & 0x70) << 12
    }
}

/// The decorations of an instruction that passes understand. They are part of its identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flags {
    /// `NoContraction`.
    pub precise: bool,
    /// `RelaxedPrecision`. It may be dropped, and never added.
    pub relaxed: bool,
    /// `NonUniform`. Among numeric values only a `copy` carries it, and that copy is never removed.
    pub non_uniform: bool,
    /// `FPFastMathMode`, which overrides the module's default.
    pub fast_math: Option<Freedoms>,
}

impl Flags {
    /// The freedoms of an instruction with these flags, where the module's default is `default`.
    pub fn freedoms(self, default: Freedoms) -> Freedoms {
        let mut granted = self.fast_math.unwrap_or(default);
        // `AllowReassoc` alone permits only associativity. Our `reassoc` also distributes, so it needs `AllowTransform`.
        if !granted.contains(Freedoms::APPROX) {
            granted -= Freedoms::REASSOC;
        }
        if self.precise { granted - Freedoms::REARRANGE } else { granted }
    }
}
