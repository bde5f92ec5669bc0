//! Names for a function's values that its author will recognise.

use crate::ir::source;
use crate::ir::{Cfg, Datum, Decls, Function, Inst, Kind, Loc, Op, Terminator, TypeKind, Value, ValueKind};
use crate::support::hash::HashMap;
use std::rc::Rc;
use symbolic_expressions::Sexp;

/// What takes a walk over the function to find out about its values.
#[derive(Default)]
pub struct Roles {
    /// What is done with each, such as ", returned".
    purposes: HashMap<Value, String>,
    /// The source variable that debug information gives for each.
    variables: HashMap<Value, String>,
}

pub struct Labels<'a> {
    pub decls: &'a Decls,
    pub function: &'a Function,
    pub roles: Rc<Roles>,
}

impl<'a> Labels<'a> {
    pub fn new(decls: &'a Decls, function: &'a Function, cfg: &Cfg) -> Labels<'a> {
        let (labels, mut roles) = (Labels { decls, function, roles: Rc::default() }, Roles::default());
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for store in block.insts.iter().filter_map(|&inst| function.defined_by(inst.into(), Op::Store)) {
                roles.purposes.insert(store.args[1], format!(", stored to {}", labels.path(store.args[0], 0)));
            }
            let purpose = if let Terminator::Return(_) = block.terminator { ", returned" } else { ", branched on" };
            roles.purposes.extend(block.terminator.operands().iter().map(|&value| (value, purpose.to_owned())));
            for record in block.debug_values.iter().filter(|record| !record.in_memory && record.path.is_empty()) {
                if let Some((inst, name)) = record.value.and_then(Value::inst).zip(source::name(decls, record.variable))
                {
                    roles.variables.entry(inst.into()).or_insert_with(|| name.to_owned());
                }
            }
        }
        Labels { roles: Rc::new(roles), ..labels }
    }

    /// The value, its function, its source line and its purpose.
    pub fn place(&self, inst: Inst) -> String {
        let function = self.function.notes.name.as_deref().map_or(String::new(), |name| format!(" in {}", atom(name)));
        let purpose = self.roles.purposes.get(&inst.into()).map_or("", String::as_str);
        format!("{}{function}{}{purpose}", self.value(inst.into()), self.line(self.function.insts[inst].loc))
    }

    /// `inst`, which is `term`, with its source line.
    pub fn definition(&self, inst: Inst, term: &Sexp) -> String {
        format!("{} = {term}{}", self.value(inst.into()), self.line(self.function.insts[inst].loc))
    }

    /// " (FILE:LINE)", or nothing if the module does not say.
    pub fn line(&self, loc: Loc) -> String {
        let printable = |file: &str| file.replace(char::is_control, "?");
        source::line(self.decls, loc).map_or(String::new(), |(file, line)| format!(" ({}:{line})", printable(file)))
    }

    pub fn value(&self, value: Value) -> String {
        match (self.decls.datum(value), self.function.defined_by(value, Op::Load)) {
            (Some(datum), _) => constant(&datum),
            (_, Some(load)) if self.source_name(value).is_none() => self.path(load.args[0], 0),
            _ if self.decls.is_undef(value) => "undef".into(),
            _ => self.name(value),
        }
    }

    /// The name that the shader has for a value.
    pub fn source_name(&self, value: Value) -> Option<&str> {
        let notes = match value.kind() {
            ValueKind::Inst(inst) => self.function.inst_notes.get(&inst),
            ValueKind::Global(global) => Some(self.decls.global_notes(global)),
        };
        let name = notes.and_then(|notes| notes.name.as_ref()).or(self.roles.variables.get(&value));
        name.map(String::as_str).filter(|name| !name.is_empty())
    }

    fn name(&self, value: Value) -> String {
        match (self.source_name(value), value.kind()) {
            (Some(name), _) => atom(name),
            (_, ValueKind::Inst(inst)) => format!("v{}", inst.as_u32()),
            (_, ValueKind::Global(global)) => format!("g{}", global.as_u32()),
        }
    }

    /// What a pointer leads to, as in `lights[i].color.x`, without its last `skipped` steps.
    pub fn path(&self, pointer: Value, skipped: usize) -> String {
        let Some(access) = self.function.defined_by(pointer, Op::Access) else { return self.name(pointer) };
        let (base, indices) = (access.args[0], &access.args[1..access.args.len().saturating_sub(skipped).max(1)]);
        let mut path = self.name(base);
        let mut whole = self.decls.pointer(self.function.type_of(self.decls, base)).map(|(_, pointee)| pointee);
        for (step, &index) in indices.iter().enumerate() {
            let known = self.decls.scalar_bits(index);
            let members = whole.filter(|&ty| matches!(self.decls.type_kind(ty), TypeKind::Struct { .. }));
            let names = members.into_iter().flat_map(|ty| &self.decls.type_notes(ty).member_names);
            let is_vector = whole.and_then(|ty| self.decls.shape(ty)).is_some_and(|shape| shape.is_vector());
            match (names.into_iter().find(|&&(member, _)| Some(member.into()) == known), known) {
                // The members of a block without an instance name are written on their own.
                (Some((_, name)), _) if step == 0 && self.source_name(base).is_none() => path = atom(name),
                (Some((_, name)), _) => path += &format!(".{}", atom(name)),
                (None, Some(lane @ 0..4)) if is_vector => path += [".x", ".y", ".z", ".w"][lane as usize],
                (None, Some(index)) => path += &format!("[{index}]"),
                (None, None) => path += &format!("[{}]", self.name(index)),
            }
            whole = whole.and_then(|ty| self.decls.part_type(ty, known.unwrap_or(0)));
        }
        path
    }
}

/// A name from the shader, without the characters that are special in a term or a drawing.
fn atom(name: &str) -> String {
    let plain = name.split('(').next().unwrap_or(name).chars().take(60);
    plain.map(|letter| if letter.is_alphanumeric() || "_.'".contains(letter) { letter } else { '_' }).collect()
}

pub fn constant(datum: &Datum) -> String {
    let scalar = datum.shape.scalar;
    let lane = |&bits: &u64| match scalar.kind {
        Kind::Bool => (bits != 0).to_string(),
        Kind::Int => scalar.signed(bits).to_string(),
        Kind::Float if scalar.bits == 64 => format!("{:?}", scalar.decode(bits)),
        Kind::Float => format!("{:?}", scalar.decode(bits) as f32),
    };
    match datum.uniform() {
        Some(bits) => lane(&bits),
        None => format!("[{}]", datum.lanes.iter().map(lane).collect::<Vec<_>>().join(",")),
    }
}

/// An op with its operands, as a rule would spell it.
pub fn term(op: Op, imm: u32, operands: Vec<Sexp>) -> Sexp {
    let lane = op.has_lane().then(|| Sexp::String(imm.to_string()));
    Sexp::List([Sexp::String(op.name().into())].into_iter().chain(operands).chain(lane).collect())
}
