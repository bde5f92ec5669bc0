//! Names and decorations, which SPIR-V states before the things that they describe.

use super::Reader;
use crate::formats::spirv::binary::Instruction;
use crate::ir::{Decoration, Flags, Freedoms, Notes, Operand, spv};
use crate::support::error::Error;
use crate::support::hash::{HashMap, HashSet};
use smallvec::SmallVec;

/// Decoration groups multiply; this bounds what they may expand to.
const MAX_GROUPED: usize = 1 << 20;

/// A name or decoration, less its target and member.
#[derive(Clone, Copy)]
struct Annotation<'a> {
    member: Option<u32>,
    inst: Instruction<'a>,
}

impl Annotation<'_> {
    fn is_name(&self) -> bool {
        matches!(self.inst.opcode, spv::Op::Name | spv::Op::MemberName)
    }
}

#[derive(Default)]
pub struct Annotations<'a> {
    by_target: HashMap<u32, SmallVec<[Annotation<'a>; 1]>>,
    grouped: usize,
}

impl<'a> Annotations<'a> {
    pub fn add(&mut self, mut inst: Instruction<'a>) -> Result<(), Error> {
        use spv::Op::*;
        let target = inst.word()?;
        match inst.opcode {
            DecorationGroup => {}
            GroupDecorate | GroupMemberDecorate => {
                let group: Vec<Annotation> = self.of(target).iter().filter(|note| !note.is_name()).copied().collect();
                while !inst.rest.is_empty() {
                    let to = inst.word()?;
                    let member = (inst.opcode == GroupMemberDecorate).then(|| inst.word()).transpose()?;
                    self.grouped += group.len();
                    if self.grouped > MAX_GROUPED {
                        return Err(inst.error(format!("groups expand to more than {MAX_GROUPED} decorations")));
                    }
                    self.by_target
                        .entry(to)
                        .or_default()
                        .extend(group.iter().map(|&note| Annotation { member, ..note }));
                }
            }
            opcode => {
                let on_member =
                    matches!(opcode, MemberName | MemberDecorate | MemberDecorateString | MemberDecorateIdEXT);
                let member = on_member.then(|| inst.word()).transpose()?;
                self.by_target.entry(target).or_default().push(Annotation { member, inst });
            }
        }
        Ok(())
    }

    fn of(&self, id: u32) -> &[Annotation<'a>] {
        self.by_target.get(&id).map_or(&[], |notes| notes)
    }

    pub fn is_decorated(&self, id: u32) -> bool {
        self.of(id).iter().any(|note| !note.is_name())
    }

    pub fn has(&self, id: u32, kind: spv::Decoration) -> bool {
        self.of(id).iter().any(|note| !note.is_name() && note.inst.rest.first() == Some(&(kind as u32)))
    }
}

impl Reader<'_> {
    pub(super) fn notes(&self, id: u32) -> Result<Notes, Error> {
        let mut notes = Notes::default();
        for &(mut note) in self.annotations.of(id) {
            match note.member {
                _ if !note.is_name() => notes.decorations.push(self.decoration(note)?),
                Some(member) => notes.member_names.push((member, note.inst.string()?)),
                None => notes.name = Some(note.inst.string()?),
            }
        }
        // Groups may give a decoration several times over, which is invalid once they are expanded.
        if self.annotations.grouped > 0 {
            let mut seen = HashSet::default();
            notes.decorations.retain(|decoration| seen.insert(decoration.clone()));
        }
        Ok(notes)
    }

    fn decoration(&self, Annotation { member, mut inst }: Annotation) -> Result<Decoration, Error> {
        let mut decoration = Decoration { member, kind: inst.word()?, operands: Vec::new() };
        if decoration.is(spv::Decoration::LinkageAttributes) {
            decoration.operands.push(Operand::Text(inst.string()?));
        }
        while !inst.rest.is_empty() {
            decoration.operands.push(match inst.opcode {
                spv::Op::DecorateString | spv::Op::MemberDecorateString => Operand::Text(inst.string()?),
                spv::Op::DecorateId | spv::Op::MemberDecorateIdEXT => {
                    inst.word().and_then(|id| self.operand(&inst, id))?
                }
                _ => Operand::Literal(inst.word()?),
            });
        }
        Ok(decoration)
    }

    /// The decorations of an instruction's result: as flags, and those that flags cannot express.
    pub(super) fn flags(&self, id: u32) -> Result<(Flags, Vec<Decoration>), Error> {
        use spv::Decoration::*;
        let (mut flags, mut others) = (Flags::default(), Vec::new());
        for &(mut note) in self.annotations.of(id).iter().filter(|note| !note.is_name()) {
            match note.inst.rest.first().copied().and_then(spv::Decoration::from_u32) {
                Some(NoContraction) => flags.precise = true,
                Some(RelaxedPrecision) => flags.relaxed = true,
                Some(NonUniform) => flags.non_uniform = true,
                Some(FPFastMathMode) => {
                    note.inst.word()?;
                    flags.fast_math = Some(Freedoms::from_fast_math(note.inst.word()?));
                }
                // Promises that a rewrite might break, and that no driver needs.
                Some(NoSignedWrap | NoUnsignedWrap | Uniform | UniformId) => {}
                _ => others.push(self.decoration(note)?),
            }
        }
        Ok((flags, others))
    }
}
