//! Names for a function's values that its author will recognise.

use crate::ir::{Cfg, Datum, Decls, Function, Inst, Kind, Op, Terminator, TypeKind, Value, ValueKind};
use crate::support::hash::HashMap;
use std::rc::Rc;
use symbolic_expressions::Sexp;

/// What is done with a value, such as ", returned".
pub type Purposes = Rc<HashMap<Value, String>>;

pub struct Labels<'a> {
    pub decls: &'a Decls,
    pub function: &'a Function,
    pub purposes: Purposes,
}

impl<'a> Labels<'a> {
    pub fn new(decls: &'a Decls, function: &'a Function, cfg: &Cfg) -> Labels<'a> {
        let (labels, mut purposes) = (Labels { decls, function, purposes: Rc::default() }, HashMap::default());
        for block in cfg.order().iter().map(|&block| &function.blocks[block]) {
            for store in block.insts.iter().filter_map(|&inst| function.defined_by(inst.into(), Op::Store)) {
                purposes.insert(store.args[1], format!(", stored to {}", labels.path(store.args[0])));
            }
            let purpose = if let Terminator::Return(_) = block.terminator { ", returned" } else { ", branched on" };
            purposes.extend(block.terminator.operands().iter().map(|&value| (value, purpose.to_owned())));
        }
        Labels { purposes: Rc::new(purposes), ..labels }
    }

    /// The function, the value and its purpose.
    pub fn place(&self, inst: Inst) -> String {
        let function = self.function.notes.name.as_deref().map_or(String::new(), |name| format!(" in {}", atom(name)));
        format!("{}{function}{}", self.value(inst.into()), self.purposes.get(&inst.into()).map_or("", String::as_str))
    }

    pub fn value(&self, value: Value) -> String {
        match (self.decls.datum(value), self.function.defined_by(value, Op::Load)) {
            (Some(datum), _) => constant(&datum),
            (_, Some(load)) => self.path(load.args[0]),
            _ if self.decls.is_undef(value) => "undef".into(),
            _ => self.name(value),
        }
    }

    fn name(&self, value: Value) -> String {
        let (notes, number) = match value.kind() {
            ValueKind::Inst(inst) => (self.function.inst_notes.get(&inst), format!("v{}", inst.as_u32())),
            ValueKind::Global(global) => (Some(self.decls.global_notes(global)), format!("g{}", global.as_u32())),
        };
        notes.and_then(|notes| notes.name.as_deref()).filter(|name| !name.is_empty()).map_or(number, atom)
    }

    /// What a pointer leads to, as in `lights[v3].color`.
    fn path(&self, pointer: Value) -> String {
        let Some(access) = self.function.defined_by(pointer, Op::Access) else { return self.name(pointer) };
        let mut path = self.name(access.args[0]);
        let mut whole =
            self.decls.pointer(self.function.type_of(self.decls, access.args[0])).map(|(_, pointee)| pointee);
        for &index in &access.args[1..] {
            let known = self.decls.scalar_bits(index);
            let members = whole.filter(|&ty| matches!(self.decls.type_kind(ty), TypeKind::Struct { .. }));
            let names = members.into_iter().flat_map(|ty| &self.decls.type_notes(ty).member_names);
            match (names.into_iter().find(|&&(member, _)| Some(member.into()) == known), known) {
                (Some((_, name)), _) => path += &format!(".{}", atom(name)),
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
    plain.map(|letter| if letter.is_alphanumeric() || "_.".contains(letter) { letter } else { '_' }).collect()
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
    let lane = (op == Op::Extract).then(|| Sexp::String(imm.to_string()));
    Sexp::List([Sexp::String(op.name().into())].into_iter().chain(operands).chain(lane).collect())
}
