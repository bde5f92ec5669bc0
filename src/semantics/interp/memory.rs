//! What a run has written where others can see it, byte by byte.

use super::access::Order;
use super::races::{Races, Stamp};
use super::world::size;
use super::{Address, Cell, Place, Places, Taint, World};
use crate::ir::Scalar;
use crate::support::hash::HashMap;

#[derive(Clone, Copy, Default)]
struct Byte {
    value: u8,
    taint: Taint,
    /// If it was written: the type of the scalar that it is part of, and which part.
    part: Option<(Scalar, u8)>,
    stamp: Stamp,
}

#[derive(Clone, Copy, Default)]
struct Word {
    bytes: [Byte; 4],
    sources: u32,
}

/// How much of a buffer a run needed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// The end of the last byte accessed.
    pub accessed: u64,
    /// The end of the last element of a runtime array that was indexed; all of it, if its length was asked.
    pub implied: u64,
}

#[derive(Default)]
pub struct Memory {
    words: HashMap<u64, Word>,
    /// By region.
    pub extents: Vec<Extent>,
}

/// The invocation that makes an access, if the access can race.
pub(super) type Racer<'r, 'a> = Option<(&'r mut Races<'a>, usize, Order)>;

impl Memory {
    pub(super) fn extent(&mut self, region: u16) -> &mut Extent {
        if self.extents.len() <= usize::from(region) {
            self.extents.resize(usize::from(region) + 1, Extent::default());
        }
        &mut self.extents[usize::from(region)]
    }

    pub(super) fn write(&mut self, address: Address, scalar: Scalar, cell: Cell, mut racer: Racer) {
        for (start, parts) in pieces(address, scalar) {
            let word = self.words.entry(start / 4).or_default();
            word.sources = cell.sources;
            for (at, part) in (start..).zip(parts) {
                let byte = &mut word.bytes[(at % 4) as usize];
                let value = (cell.bits >> (8 * part)) as u8;
                let changes =
                    byte.part.is_none() || byte.value != value || (byte.taint | cell.taint).contains(Taint::UNDEFINED);
                let lost = racer
                    .as_mut()
                    .is_some_and(|(races, who, order)| races.write(&mut byte.stamp, at, *who, *order, changes));
                (byte.value, byte.taint) = if lost { (0, Taint::UNDEFINED) } else { (value, cell.taint) };
                byte.part = Some((scalar, part));
            }
        }
    }

    /// Notes a read, and returns whether it races.
    pub(super) fn races(&mut self, address: Address, scalar: Scalar, races: &mut Races, who: usize) -> bool {
        let mut racy = false;
        for (start, parts) in pieces(address, scalar) {
            let word = self.words.entry(start / 4).or_default();
            for (at, _) in (start..).zip(parts) {
                racy |= races.read(&mut word.bytes[(at % 4) as usize].stamp, at, who);
            }
        }
        racy
    }

    /// The scalar at `address`: what was written, over what was there before. `field` is as for [`World::input`].
    pub(super) fn read(
        &self,
        world: &mut World,
        address: Address,
        scalar: Scalar,
        field: impl FnOnce(&Places) -> u32,
    ) -> Cell {
        let (mut cell, mut written) = (Cell::new(0), 0);
        for (start, parts) in pieces(address, scalar) {
            let Some(word) = self.words.get(&(start / 4)) else { continue };
            for (at, part) in (start..).zip(parts) {
                let byte = &word.bytes[(at % 4) as usize];
                if byte.part.is_some() {
                    written |= 0xff << (8 * part);
                    cell.bits |= u64::from(byte.value) << (8 * part);
                    cell.taint |= byte.taint;
                    cell.sources |= word.sources;
                }
            }
        }
        let before = match world.places.place(address.region()) {
            _ if scalar.mask() & !written == 0 => Cell::new(0),
            Place::Effects => Cell::new(0),
            Place::Output(_) | Place::Shared => Cell::UNDEFINED,
            _ => world.input(address, scalar, field),
        };
        Cell { bits: (cell.bits | before.bits & !written) & scalar.mask(), ..cell }.after(before)
    }

    /// The scalar at `address` when the run had ended.
    pub fn result(&self, world: &mut World, address: Address, scalar: Scalar) -> Cell {
        self.read(world, address, scalar, |_| 0)
    }

    /// Whether every byte of the scalar at `address` was written.
    pub fn has_written(&self, address: Address, scalar: Scalar) -> bool {
        let is_written =
            |at: u64| self.words.get(&(at / 4)).is_some_and(|word| word.bytes[(at % 4) as usize].part.is_some());
        (0..size(scalar)).all(|index| is_written(address.plus(index).0))
    }

    /// The scalars that were written and outlive the run, in order. Some may be partly overwritten.
    pub fn written(&self, places: &Places) -> Vec<(Address, Scalar)> {
        let mut scalars = Vec::new();
        for (&index, word) in
            self.words.iter().filter(|(index, _)| places.place(Address(*index * 4).region()) != Place::Shared)
        {
            for (at, byte) in (index * 4..).zip(&word.bytes) {
                let start = byte.part.map(|(scalar, part)| (Address(at).plus(u64::from(part).wrapping_neg()), scalar));
                scalars.extend(start.filter(|start| scalars.last() != Some(start)));
            }
        }
        scalars.sort_unstable();
        scalars.dedup();
        scalars
    }
}

/// The bytes of a scalar, word by word: the address of the first, and their numbers.
fn pieces(address: Address, scalar: Scalar) -> impl Iterator<Item = (u64, std::ops::Range<u8>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (first, start) = (done, address.plus(done).0);
        done = size(scalar).min(done + 4 - start % 4);
        (first < done).then_some((start, first as u8..done as u8))
    })
}
