//! The inputs and outputs of a stage, by location.

use super::Outcome;
use super::formats::Number;
use crate::ir::spv::{Decoration, StorageClass};
use crate::ir::{Decls, EntryPoint, Type};
use std::collections::BTreeMap;

const MAX_SLOTS: usize = 256;

/// An input or output that is a scalar or a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slot {
    pub location: u32,
    pub component: u8,
    pub number: Number,
    pub lanes: u8,
}

/// Each location that the slots use, with its type and its number of components.
pub fn locations(slots: &[Slot]) -> BTreeMap<u32, (Number, u8)> {
    let mut locations = BTreeMap::new();
    for slot in slots {
        let (_, lanes) = locations.entry(slot.location).or_insert((slot.number, 0));
        *lanes = (slot.component + slot.lanes).max(*lanes);
    }
    locations
}

/// The inputs or the outputs that are not built in.
pub fn of(decls: &Decls, entry: &EntryPoint, class: StorageClass) -> Outcome<Vec<Slot>> {
    let mut slots = Vec::new();
    for &variable in &entry.interface {
        let notes = decls.global_notes(variable);
        if let Some((_, ty)) = decls
            .pointer(decls.global_type(variable))
            .filter(|&(own, _)| own == class && !notes.has(Decoration::BuiltIn))
        {
            let (mut location, component) =
                (notes.literal(None, Decoration::Location).unwrap_or(0), notes.literal(None, Decoration::Component));
            add_slots(decls, ty, &mut location, component, &mut slots)?;
        }
    }
    Ok(slots)
}

fn add_slots(
    decls: &Decls,
    ty: Type,
    location: &mut u32,
    component: Option<u32>,
    slots: &mut Vec<Slot>,
) -> Outcome<()> {
    match decls.shape(ty).filter(|shape| !shape.is_matrix()).zip(Number::of(decls, ty)) {
        _ if slots.len() > MAX_SLOTS || *location as usize > MAX_SLOTS => {
            return Err("it has too many inputs or outputs".into());
        }
        Some((shape, _)) if shape.scalar.bits == 64 => return Err("it has a 64-bit input or output".into()),
        Some((shape, number)) => {
            slots.push(Slot {
                location: *location,
                component: component.unwrap_or(0).min(3) as u8,
                number,
                lanes: shape.rows,
            });
            *location += 1;
        }
        None => {
            for index in 0..decls.part_count(ty).unwrap_or(0).min(MAX_SLOTS as u64) {
                let stated = |kind| decls.type_notes(ty).literal(Some(index as u32), kind);
                *location = stated(Decoration::Location).unwrap_or(*location);
                if let (Some(part), None) = (decls.part_type(ty, index), stated(Decoration::BuiltIn)) {
                    add_slots(decls, part, location, stated(Decoration::Component).or(component), slots)?;
                }
            }
        }
    }
    Ok(())
}
