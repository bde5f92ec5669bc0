//! Handles to the things a module is made of.

use cranelift_entity::entity_impl;

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// A type of the module.
    Type "type";
    /// A constant, variable or other value declared outside the functions.
    Global "global";
    /// A function of the module.
    Func "func";
    /// A basic block of a function.
    Block "block";
    /// An instruction or block parameter of a function, and the value that it defines.
    Inst "v";
    /// The opcode and literal operands of an instruction that is carried but not modelled.
    Template "template";
    /// A source position and debug scope.
    Loc "loc";
}

impl Loc {
    /// No known position.
    pub const NONE: Loc = Loc(0);
}

/// An operand: an [`Inst`] of the same function, or a [`Global`], packed into one word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

/// A [`Value`], unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Inst(Inst),
    Global(Global),
}

impl Value {
    const GLOBAL: u32 = 1 << 31;

    /// The inverse of [`Self::to_bits`].
    pub fn from_bits(bits: u32) -> Value {
        Value(bits)
    }

    /// A number that identifies the value within its function.
    pub fn to_bits(self) -> u32 {
        self.0
    }

    pub fn kind(self) -> ValueKind {
        if self.0 & Self::GLOBAL == 0 {
            ValueKind::Inst(Inst(self.0))
        } else {
            ValueKind::Global(Global(self.0 & !Self::GLOBAL))
        }
    }

    pub fn inst(self) -> Option<Inst> {
        (self.0 & Self::GLOBAL == 0).then_some(Inst(self.0))
    }

    pub fn global(self) -> Option<Global> {
        (self.0 & Self::GLOBAL != 0).then_some(Global(self.0 & !Self::GLOBAL))
    }
}

impl From<Inst> for Value {
    fn from(inst: Inst) -> Self {
        Value(inst.0)
    }
}

impl From<Global> for Value {
    fn from(global: Global) -> Self {
        Value(global.0 | Self::GLOBAL)
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind() {
            ValueKind::Inst(inst) => inst.fmt(f),
            ValueKind::Global(global) => global.fmt(f),
        }
    }
}
