//! Opaque operations: those that a caller of the library has and eggshade lacks.
//!
//! One is a raw `OpExtInst`, from an instruction set of its own that is named `eggshade.EFFECT.NAME`. So it needs no
//! case in any pass, in the interpreter or in the text IR.

use super::{Decls, Effect, GlobalKind, Operand, Raw, Template, spv};

const PREFIX: &str = "eggshade.";

const EFFECTS: [(Effect, &str); 6] = [
    (Effect::Pure, "pure"),
    (Effect::Pinned, "pinned"),
    (Effect::Derivative, "derivative"),
    (Effect::Reads, "reads"),
    (Effect::Convergent, "convergent"),
    (Effect::Effectful, "effectful"),
];

/// The name of a struct type that stands for several results of a function or an opaque operation.
pub const RESULTS: &str = "eggshade.results";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opaque<'a> {
    pub name: &'a str,
    pub effect: Effect,
}

impl<'a> Opaque<'a> {
    /// The inverse of [`Self::full_name`].
    pub fn parse(full_name: &'a str) -> Option<Opaque<'a>> {
        let (word, name) = full_name.strip_prefix(PREFIX)?.split_once('.')?;
        EFFECTS.iter().find(|&&(_, known)| known == word).map(|&(effect, _)| Opaque { name, effect })
    }

    pub fn full_name(self) -> String {
        format!("{PREFIX}{}.{}", EFFECTS[self.effect as usize].1, self.name)
    }
}

impl Decls {
    /// The opaque operation that this template stands for, if it does.
    pub fn opaque(&self, raw: &Raw) -> Option<Opaque<'_>> {
        Opaque::parse(self.import_name(raw.extended()?.0)?)
    }

    pub fn opaque_template(&mut self, opaque: Opaque, operands: usize) -> Template {
        let set = self.intern_global(self.void(), GlobalKind::Import(opaque.full_name()));
        let head = [Operand::Global(set), Operand::Literal(0)];
        let operands = head.into_iter().chain(std::iter::repeat_n(Operand::Arg, operands));
        self.intern_template(Raw::new(spv::Op::ExtInst, operands))
    }
}
