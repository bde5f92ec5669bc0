//! The other stage that a vertex or fragment shader needs to form a pipeline.

use super::Outcome;
use super::slots::Slot;
use crate::formats::{spirv, text};
use std::fmt::Write;

/// How each lane of a varying follows the picture's x and y, and where it starts. The first two are texture coordinates.
const SLOPES: [[f32; 3]; 4] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.25, -0.25, 0.5], [0.0, 0.0, 1.0]];

#[derive(Default)]
struct Partner {
    declarations: String,
    interface: Vec<String>,
    body: String,
    has_narrow_slots: bool,
}

fn scalar_name(slot: &Slot) -> String {
    let letter = if slot.number.scalar.is_float() {
        'f'
    } else if slot.number.is_signed {
        'i'
    } else {
        'u'
    };
    format!("{letter}{}", slot.number.scalar.bits)
}

impl Partner {
    fn declare(&mut self, name: &str, rest: &str) {
        self.interface.push(format!("@{name}"));
        let _ = writeln!(self.declarations, "var @{name}: {rest}");
    }

    fn declare_slot(&mut self, index: usize, slot: &Slot, class: &str, more: &str) {
        let (scalar, lanes) =
            (scalar_name(slot), if slot.lanes > 1 { format!("x{}", slot.lanes) } else { String::new() });
        self.declare(
            &format!("slot{index}"),
            &format!("*{class} {scalar}{lanes} Location({}) Component({}) {more}", slot.location, slot.component),
        );
        self.has_narrow_slots |= slot.number.scalar.bits == 16;
    }

    fn finish(self, model: &str, modes: &str) -> Outcome<Vec<u32>> {
        let Partner { declarations, interface, body, has_narrow_slots } = self;
        let capabilities = if has_narrow_slots { "capability Float16, Int16, StorageInputOutput16" } else { "" };
        let entry = format!("entry {model} @main({}) {modes}", interface.join(", "));
        let source = format!("spirv 1.3\n{capabilities}\n{declarations}{entry}\nfn @main() {{\n{body}return\n}}");
        text::parse(&source).and_then(spirv::write).map_err(|error| format!("no partner stage could be made: {error}"))
    }
}

/// Covers the viewport with one triangle. No two lanes are equal and none is constant, so linking can merge none.
pub fn vertex_shader(outputs: &[Slot]) -> Outcome<Vec<u32>> {
    let mut partner = Partner::default();
    partner.declare("vertex", "*Input u32 BuiltIn(VertexIndex)");
    partner.declare("position", "*Output f32x4 BuiltIn(Position)");
    partner.body +=
        "%vertex = load @vertex\n%twice = shl %vertex, u32 1\n%right = and %twice, 2\n%down = and %vertex, 2
        %x: f32 = utof %right\n%y: f32 = utof %down\n%across = ffma %x, 2.0, -1.0\n%along = ffma %y, 2.0, -1.0
        %position = construct %across, %along, f32 0.5, f32 1.0\nstore @position, %position\n";
    for (index, slot) in outputs.iter().enumerate() {
        partner.declare_slot(index, slot, "Output", "");
        let (scalar, mut lanes) = (scalar_name(slot), Vec::new());
        for lane in slot.component..slot.component + slot.lanes {
            let (name, [x, y, start]) = (format!("%lane{index}_{lane}"), SLOPES[usize::from(lane % 4)]);
            // An integer is taken from the first vertex, and a 0 would hide whatever it multiplies.
            let start = if slot.number.scalar.is_float() { start } else { start + 1.0 };
            let tilt = (1 + 4 * slot.location + u32::from(lane)) as f32 / 8192.0;
            let conversion = match slot.number {
                number if number.scalar.is_float() => {
                    if number.scalar.bits == 32 {
                        "copy"
                    } else {
                        "fconvert"
                    }
                }
                number => {
                    if number.is_signed {
                        "ftos"
                    } else {
                        "ftou"
                    }
                }
            };
            let _ = writeln!(
                partner.body,
                "{name}_x = ffma %x, {:?}, {start:?}\n{name}_y = ffma %y, {:?}, {name}_x\n{name}: {scalar} = {conversion} {name}_y",
                x + tilt,
                y + tilt
            );
            lanes.push(name);
        }
        let op = if slot.lanes > 1 { "construct" } else { "copy" };
        let _ = writeln!(partner.body, "%slot{index} = {op} {}\nstore @slot{index}, %slot{index}", lanes.join(", "));
    }
    partner.finish("Vertex", "")
}

/// Writes the sum of all its inputs, so that none of them is dead.
pub fn fragment_shader(inputs: &[Slot]) -> Outcome<Vec<u32>> {
    let (mut partner, mut sum) = (Partner::default(), "f32 0.0".to_owned());
    partner.declare("colour", "*Output f32x4 Location(0)");
    for (index, slot) in inputs.iter().enumerate() {
        let scalar = slot.number.scalar;
        partner.declare_slot(index, slot, "Input", if scalar.is_float() { "" } else { "Flat" });
        let conversion = if !scalar.is_float() {
            "utof"
        } else if scalar.bits == 32 {
            "copy"
        } else {
            "fconvert"
        };
        let _ = writeln!(partner.body, "%slot{index} = load @slot{index}");
        for lane in 0..slot.lanes {
            let (name, part) = (
                format!("%lane{index}_{lane}"),
                if slot.lanes > 1 { format!("extract %slot{index}, {lane}") } else { format!("copy %slot{index}") },
            );
            let _ = writeln!(
                partner.body,
                "{name} = {part}\n{name}_float: f32 = {conversion} {name}\n{name}_sum = fadd {sum}, {name}_float"
            );
            sum = format!("{name}_sum");
        }
    }
    let _ = writeln!(partner.body, "%colour: f32x4 = splat {sum}\nstore @colour, %colour");
    partner.finish("Fragment", "OriginUpperLeft")
}
