//! Tracks the latest access to each place in a block, to tell how far another access may move.

use crate::analysis::alias::{AliasAnalysis, alias_sets};
use crate::backend::{Address, Inst, Interface, Opcode, Operand, Reg, Res};
use crate::ir::Effect;
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;

pub struct Aliases<'a> {
    pub interface: &'a Interface,
    /// The alias set of each writable resource.
    sets: SecondaryMap<Res, usize>,
}

impl Aliases<'_> {
    pub fn new(interface: &Interface) -> Aliases<'_> {
        let (decls, mut memory) = (&interface.module.decls, AliasAnalysis::default());
        let writable = interface.resources.iter().filter(|(_, resource)| !resource.space.is_read_only());
        let (resources, objects): (Vec<_>, Vec<_>) =
            writable.map(|(res, resource)| (res, memory.variable(decls, resource.global))).unzip();
        Aliases { interface, sets: resources.into_iter().zip(alias_sets(&objects)).collect() }
    }

    /// The address of a load or store that is not volatile.
    pub fn movable(&self, inst: &Inst) -> Option<Address> {
        inst.address().filter(|address| !self.interface.resources[address.resource].volatile)
    }

    fn is_read_only(&self, address: Address) -> bool {
        self.interface.resources[address.resource].space.is_read_only()
    }
}

/// Two accesses with one base overlap exactly if their offsets do.
pub type Base = (Res, Option<Reg>);

pub fn base(address: Address) -> Base {
    (address.resource, address.index)
}

/// The instructions that a [`History`] notes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    Reads,
    Writes,
    Both,
}

/// The accesses of one block so far. Times count from 1, and 0 means never.
pub struct History<'a> {
    aliases: &'a Aliases<'a>,
    watch: Watch,
    /// The time of the last exit. No access may cross it: a load would run for an invocation that has ended, and a
    /// store would be lost.
    exit: usize,
    /// The last instruction that may have touched any writable memory.
    fence: usize,
    /// For each alias set: the base and time of its latest access, and the time of its latest access with a different
    /// base.
    sets: HashMap<usize, (Base, usize, usize)>,
    bytes: HashMap<(Base, u32), usize>,
}

impl<'a> History<'a> {
    pub fn new(aliases: &'a Aliases, watch: Watch) -> History<'a> {
        History { aliases, watch, exit: 0, fence: 0, sets: HashMap::default(), bytes: HashMap::default() }
    }

    pub fn note(&mut self, inst: &Inst, time: usize) {
        let (interface, sees_reads) = (self.aliases.interface, self.watch != Watch::Writes);
        for (slot, source) in inst.sources.iter().enumerate().filter(|_| sees_reads) {
            if let Operand::Memory(address) = source.operand {
                self.touch(address, u32::from(interface.source_type(inst, slot).bits / 8), time);
            }
        }
        match (inst.opcode, self.aliases.movable(inst)) {
            (Opcode::Load(_), Some(address)) if sees_reads => self.touch(address, inst.bytes(), time),
            (Opcode::Store(_), Some(address)) if self.watch != Watch::Reads => self.touch(address, inst.bytes(), time),
            (_, Some(_)) => {}
            (Opcode::Exit(_), _) => self.exit = time,
            (Opcode::Intrinsic(call), _) if sees_reads && interface.intrinsics[call].effect == Effect::Reads => {
                self.fence = time;
            }
            _ if interface.has_effect(inst) => self.fence = time,
            _ => {}
        }
    }

    fn touch(&mut self, address: Address, size: u32, time: usize) {
        if self.aliases.is_read_only(address) {
            return;
        }
        let (latest, when, other) =
            self.sets.entry(self.aliases.sets[address.resource]).or_insert((base(address), 0, 0));
        if *latest != base(address) {
            (*latest, *other) = (base(address), *when);
        }
        *when = time;
        self.bytes.extend(bytes(address, size).map(|byte| (byte, time)));
    }

    /// The time of the latest noted instruction that an access of `size` bytes cannot pass.
    pub fn latest(&self, address: Address, size: u32) -> usize {
        if self.aliases.is_read_only(address) {
            return self.exit;
        }
        let set = self.sets.get(&self.aliases.sets[address.resource]);
        let aliased = set.map_or(0, |&(latest, when, other)| if latest == base(address) { other } else { when });
        let overlapping = bytes(address, size).filter_map(|byte| self.bytes.get(&byte).copied());
        overlapping.chain([self.exit, self.fence]).fold(aliased, usize::max)
    }
}

fn bytes(address: Address, size: u32) -> impl Iterator<Item = (Base, u32)> {
    (0..size).map(move |byte| (base(address), address.offset.wrapping_add(byte)))
}
