//! Addresses and values in the words of the shader's source.

use super::images::AXES;
use super::layout::Form;
use super::raw::OPERAND_BITS;
use super::{Address, Place, Places, Port, Program};
use crate::ir::{Kind, Scalar, Type, spv};

/// A scalar as a literal. Integers have no sign here, so one just below zero is taken to be negative.
pub fn show(scalar: Scalar, bits: u64) -> String {
    match scalar.kind {
        Kind::Bool => (bits != 0).to_string(),
        Kind::Float if scalar.bits == 64 => format!("{:?}", scalar.decode(bits)),
        Kind::Float => format!("{:?}", scalar.decode(bits) as f32),
        Kind::Int if scalar.bits >= 32 && (-0xffff..0).contains(&scalar.signed(bits)) => {
            scalar.signed(bits).to_string()
        }
        Kind::Int if bits > 0xff_ffff => format!("{bits:#x}"),
        Kind::Int => bits.to_string(),
    }
}

fn port_name(port: Port) -> String {
    match port {
        Port::Location(location) => format!("location({})", location & 0xffff),
        Port::BuiltIn(number) => {
            spv::BuiltIn::from_u32(number).map_or(format!("builtin({number})"), |known| format!("{known:?}"))
        }
        Port::Binding { set, binding } => format!("binding({set}, {binding})"),
        Port::Rank(class, _) => format!("{class:?}"),
        Port::Parameter(index) => format!("parameter({index})"),
        Port::Result => "result".into(),
    }
}

/// `name` followed by `path`. A block may have no name, and then its members stand alone.
fn joined(name: &str, otherwise: String, path: &str) -> String {
    match path.strip_prefix('.') {
        Some(member) if name.is_empty() && !member.starts_with(|first: char| first.is_ascii_digit()) => member.into(),
        _ if name.is_empty() => otherwise + path,
        _ => format!("{name}{path}"),
    }
}

impl Program<'_> {
    /// What the shader calls the scalar at `address`. Invocations are told apart if `several` ran.
    pub fn name(&self, places: &Places, address: Address, several: bool) -> String {
        let (own, invocation) = address.split_invocation();
        let whose = if several { format!(" of invocation {invocation}") } else { String::new() };
        let name = match places.place(address.region()) {
            Place::Input(port) if invocation == 0 => self.interface_name(own, port),
            Place::Input(port) | Place::Output(port) => self.interface_name(own, port) + &whose,
            Place::Effects => match (own.offset() >> OPERAND_BITS, own.offset() % (1 << OPERAND_BITS) / 8) {
                (effect, 0) => format!("effect {}{whose}", effect + 1),
                (effect, operand) => format!("operand {operand} of effect {}{whose}", effect + 1),
            },
            Place::Physical => format!("memory at {:#x}", address.offset()),
            Place::Specialization(id) => {
                let decls = &self.root.module.decls;
                let mut notes = decls.globals().map(|global| decls.global_notes(global));
                let named = notes
                    .find(|notes| notes.name.is_some() && notes.literal(None, spv::Decoration::SpecId) == Some(id));
                named.and_then(|notes| notes.name.clone()).unwrap_or(format!("constant_id({id})"))
            }
            Place::Size(region) => {
                let axis =
                    ["size", "height", "depth", "layers", "levels", "samples"].get(address.offset() as usize / 4);
                format!("{} of {}", axis.unwrap_or(&"size"), self.resource_name(places, region, None))
            }
            Place::Contents(image) => {
                let (channel, end) = (
                    address.offset() / 16,
                    if address.offset().is_multiple_of(16) { "one end" } else { "the other end" },
                );
                format!("{}{} at {end}", self.resource_name(places, image, None), lane_name(channel))
            }
            _ => self.resource_name(places, address.region(), Some(address.offset())),
        };
        name.chars().flat_map(|letter| letter.is_control().then_some('?').or(Some(letter))).collect()
    }

    /// Whether `address` is where the log of effects has an instruction, rather than an operand.
    pub fn is_instruction(places: &Places, address: Address) -> bool {
        places.place(address.region()) == Place::Effects && address.offset().is_multiple_of(1 << OPERAND_BITS)
    }

    /// The value at `address` as a literal, or the instruction that it stands for in the log of effects.
    pub fn show_at(&self, places: &Places, address: Address, scalar: Scalar, bits: u64) -> String {
        if !Self::is_instruction(places, address) {
            return show(scalar, bits);
        }
        let raw = crate::ir::Raw::numbered(bits as u32 & 0xffff).filter(|_| bits != 0);
        raw.map_or("nothing".into(), |raw| format!("Op{}", raw.name()))
    }

    pub(super) fn selector(&self, ty: Type, index: u64) -> String {
        match self.layouts[ty].form {
            Form::Struct(ref members) => {
                let names = &self.root.module.decls.type_notes(ty).member_names;
                let name = names.iter().find(|(member, name)| u64::from(*member) == index && !name.is_empty());
                // Front ends wrap a buffer's type in a struct of their own.
                let unnamed = if members.len() == 1 { String::new() } else { format!(".{index}") };
                name.map_or(unnamed, |(_, name)| format!(".{name}"))
            }
            Form::Numeric(shape) if shape.is_matrix() => {
                format!("[{}][{}]", index / u64::from(shape.rows), index % u64::from(shape.rows))
            }
            Form::Numeric(shape) if shape.is_scalar() => String::new(),
            Form::Numeric(_) => lane_name(index),
            _ => format!("[{index}]"),
        }
    }

    fn interface_name(&self, address: Address, port: Port) -> String {
        let found = self.variables.iter().find_map(|variable| {
            let leaf = variable.inputs.iter().chain(&variable.outputs).find(|leaf| leaf.address == address)?;
            Some((variable, leaf.cell))
        });
        let Some((variable, mut cell)) = found else {
            let is_scalar = port == Port::BuiltIn(spv::BuiltIn::LocalInvocationIndex as u32);
            return port_name(port) + &if is_scalar { String::new() } else { lane_name(address.offset() / 8) };
        };
        let (mut ty, mut path) = (variable.value.ty, String::new());
        loop {
            let (index, part) = match &self.layouts[ty].form {
                Form::Struct(members) => {
                    let index = members.partition_point(|member| member.cell <= cell) - 1;
                    (index as u32, members[index].ty)
                }
                &Form::Array { element, .. } => (cell / self.layouts.part_cell(ty, 1), element),
                _ => return joined(&variable.name, port_name(port), &(path + &self.selector(ty, cell.into()))),
            };
            path += &self.selector(ty, index.into());
            (cell, ty) = (cell - self.layouts.part_cell(ty, index), part);
        }
    }

    /// Whether the shader has a variable for `address`.
    pub fn knows(&self, places: &Places, address: Address) -> bool {
        let own = address.split_invocation().0;
        let mut leaves = self.variables.iter().flat_map(|variable| variable.inputs.iter().chain(&variable.outputs));
        self.resource(places, address.region()).is_some() || leaves.any(|leaf| leaf.address == own)
    }

    /// What the shader calls a resource, or the scalar at `offset` in it.
    pub fn resource_name(&self, places: &Places, region: u16, offset: Option<u64>) -> String {
        let otherwise = match places.place(places.first(region)) {
            Place::Resource(port) => port_name(port),
            _ => "push_constants".into(),
        };
        let mut path = match places.place(region) {
            Place::Element(_, index) if index >= 1 << 16 => format!(".level({})", index >> 16),
            Place::Element(_, index) => format!("[{index}]"),
            _ => String::new(),
        };
        let Some((global, ty)) = self.resource(places, region) else {
            return format!(
                "{otherwise}{path}{}",
                offset.map(|offset| format!(" at byte {offset}")).unwrap_or_default()
            );
        };
        let decls = &self.root.module.decls;
        match offset {
            Some(offset)
                if matches!(
                    self.layouts.pointer(decls.global_type(global)),
                    Some((super::layout::Space::Handles, _))
                ) =>
            {
                let [x, y, z] = AXES.map(|(start, bits)| offset >> start & ((1 << bits) - 1));
                path += &format!("[{x}, {y}, {z}]{}", lane_name(offset / 8 % 4));
            }
            Some(offset) => drop(self.layouts.locate(ty, offset, |ty, index| path += &self.selector(ty, index))),
            None => {}
        }
        joined(decls.global_notes(global).name.as_deref().unwrap_or_default(), otherwise, &path)
    }
}

fn lane_name(lane: u64) -> String {
    [".x", ".y", ".z", ".w"].get(lane as usize).map_or(format!("[{lane}]"), |&name| name.into())
}
