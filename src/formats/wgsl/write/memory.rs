//! Loads, stores, atomics and barriers, and the parts of composites. A pointer is printed as the reference that it
//! stands for, wherever it is used.

use super::body::Body;
use super::helpers::INVERSES;
use super::operators::Operands;
use super::types::{PADDED, Storage, StoredMatrix};
use super::{Outcome, Writer, usage};
use crate::analysis::locals;
use crate::ir::spv::{self, GlslStd450Op, MemorySemantics};
use crate::ir::{Decls, Inst, InstData, Op, Raw, Type, TypeKind, Value};

/// A reference to memory, or a part of a value.
#[derive(Clone)]
struct Place {
    text: String,
    ty: Type,
    storage: Storage,
    /// False inside a matrix that had to be converted.
    is_writable: bool,
}

enum Index {
    Constant(u64),
    Computed(String),
}

impl Writer<'_> {
    fn part(&self, mut whole: Place, index: Index) -> Outcome<Place> {
        let (decls, number) = (self.decls, if let Index::Constant(number) = index { number } else { 0 });
        if decls.shape(whole.ty).is_some() && whole.storage.matrix.is_some() {
            whole = Place { text: self.read(&whole)?, ty: whole.ty, storage: Storage::default(), is_writable: false };
        }
        let (step, key) = match (decls.type_kind(whole.ty), index) {
            (TypeKind::Struct { .. }, _) => (format!(".{}", self.member_names(whole.ty)[number as usize]), number),
            (TypeKind::Vector { .. }, Index::Constant(lane @ 0..4)) => {
                (format!(".{}", &"xyzw"[lane as usize..][..1]), 0)
            }
            (_, Index::Constant(number)) => (format!("[{number}]"), 0),
            (_, Index::Computed(text)) => (format!("[{text}]"), 0),
        };
        let padding = self.padded_stride(whole.ty, &whole.storage)?.map_or(String::new(), |_| format!(".{PADDED}"));
        let ty = decls.part_type(whole.ty, number).ok_or("it has an access to a type that WGSL lacks")?;
        Ok(Place {
            text: format!("{}{step}{padding}", whole.text),
            ty,
            storage: self.part_storage(whole.ty, &whole.storage, key)?,
            ..whole
        })
    }

    fn read(&self, Place { text, ty, storage, .. }: &Place) -> Outcome {
        match (storage.matrix, self.decls.shape(*ty)) {
            _ if storage.atomics.is_atomic => Ok(format!("atomicLoad(&{text})")),
            _ if !storage.atomics.is_empty() => Err(format!("it reads all of `{text}`, which has atomics")),
            (None, _) => Ok(text.clone()),
            (Some(_), None) => Err(format!("it copies `{text}`, an array of row-major or padded matrices")),
            (Some(StoredMatrix { is_transposed, shape }), Some(own)) => {
                let rows = if is_transposed { own.columns } else { own.rows };
                let columns: Vec<String> =
                    (0..shape.columns).map(|at| format!("{text}[{at}].{}", &"xyzw"[..rows.into()])).collect();
                let narrow = if rows == shape.rows {
                    text.clone()
                } else {
                    format!("mat{}x{rows}({})", shape.columns, columns.join(", "))
                };
                Ok(if is_transposed { format!("transpose({narrow})") } else { narrow })
            }
        }
    }

    /// A value as memory with this storage holds it.
    pub fn to_stored(&self, text: String, ty: Type, storage: &Storage) -> Outcome {
        match (storage.matrix, self.decls.shape(ty)) {
            (None, _) => Ok(text),
            (Some(StoredMatrix { is_transposed: true, shape }), Some(own)) if shape.rows == own.columns => {
                Ok(format!("transpose({text})"))
            }
            _ => Err("it writes a padded matrix, or an array of row-major ones".into()),
        }
    }
}

/// The barriers that give these memory semantics.
pub fn barriers(decls: &Decls, semantics: &[Value]) -> Outcome<Vec<&'static str>> {
    let bits = semantics
        .iter()
        .try_fold(0, |all, &it| Some(all | decls.scalar_bits(it)?))
        .ok_or("it has a barrier that is not constant")?;
    let kinds = [
        (MemorySemantics::UNIFORM_MEMORY, "storageBarrier"),
        (MemorySemantics::IMAGE_MEMORY, "textureBarrier"),
        (MemorySemantics::WORKGROUP_MEMORY, "workgroupBarrier"),
    ];
    let named: Vec<_> =
        kinds.into_iter().filter(|(kind, _)| bits & u64::from(kind.bits()) != 0).map(|(_, name)| name).collect();
    Ok(if named.is_empty() { vec!["workgroupBarrier"] } else { named })
}

impl Body<'_, '_> {
    fn index(&mut self, index: Value) -> Outcome<Index> {
        self.writer
            .decls
            .scalar_bits(index)
            .map_or_else(|| self.value(index).map(Index::Computed), |bits| Ok(Index::Constant(bits)))
    }

    /// What `pointer` points to, or with `member` that member of it.
    fn place(&mut self, pointer: Value, member: Option<u32>) -> Outcome<Place> {
        let (decls, (root, path)) = (self.writer.decls, locals::path(self.function, pointer));
        let lack = "it has a pointer that is chosen at run time";
        let (text, (ty, storage, is_bare)) = match (root.inst(), root.global()) {
            (Some(variable), _) if self.function.insts[variable].op == Op::Var => {
                (self.name(variable)?, (decls.pointer(self.type_of(root)).ok_or(lack)?.1, Storage::default(), false))
            }
            (_, Some(global)) => (self.writer.globals.get(&global).ok_or(lack)?.clone(), self.writer.contents(global)?),
            _ => return Err(lack.into()),
        };
        let mut indices = path.iter().map(|&index| self.index(index)).collect::<Outcome<Vec<_>>>()?;
        indices.extend(member.map(|member| Index::Constant(member.into())));
        let start = Place { text, ty, storage, is_writable: true };
        indices.into_iter().skip(is_bare.into()).try_fold(start, |place, index| self.writer.part(place, index))
    }

    fn of_value(&self, text: String, ty: Type) -> Place {
        Place { text, ty, storage: Storage::default(), is_writable: true }
    }

    pub fn load(&mut self, inst: Inst) -> Outcome {
        let place = self.place(self.function.insts[inst].args[0], None)?;
        if self.uniform.loads.contains(&inst) {
            Ok(format!("workgroupUniformLoad(&{})", place.text))
        } else {
            self.writer.read(&place)
        }
    }

    pub fn store(&mut self, data: &InstData) -> Outcome<()> {
        let (place, value) = (self.place(data.args[0], None)?, self.value(data.args[1])?);
        self.write(place, value)
    }

    fn write(&mut self, place: Place, value: String) -> Outcome<()> {
        let decls = self.writer.decls;
        if !place.is_writable {
            return Err("it writes a part of a row-major or padded matrix".into());
        } else if place.storage.atomics.is_atomic {
            self.line(format_args!("atomicStore(&{}, {value});", place.text));
        } else if place.storage.atomics.is_empty() {
            let value = self.writer.to_stored(value, place.ty, &place.storage)?;
            self.line(format_args!("{} = {};", place.text, super::body::bare(&value)));
        } else {
            // Atomics can only be written one by one.
            let (copy, count) = (
                self.variable(place.ty, None)?,
                decls.part_count(place.ty).ok_or("it writes an array of unknown length")?,
            );
            self.line(format_args!("{copy} = {value};"));
            let write_part = |body: &mut Self, index: &dyn Fn() -> Index| {
                let part = body.writer.read(&body.writer.part(body.of_value(copy.clone(), place.ty), index())?)?;
                body.write(body.writer.part(place.clone(), index())?, part)
            };
            if let TypeKind::Struct { .. } = decls.type_kind(place.ty) {
                return (0..count).try_for_each(|member| write_part(self, &|| Index::Constant(member)));
            }
            let at = self.writer.names.numbered("v");
            self.braces(format_args!("for (var {at} = 0u; {at} < {count}u; {at}++)"), |body| {
                write_part(body, &|| Index::Computed(at.clone()))
            })?;
        }
        Ok(())
    }

    pub fn extract(&mut self, data: &InstData) -> Outcome {
        let whole = self.value(data.args[0])?;
        self.writer.read(
            &self.writer.part(self.of_value(whole, self.type_of(data.args[0])), Index::Constant(data.imm.into()))?,
        )
    }

    /// Changes a copy of the composite, and returns the name of that.
    pub fn insert(&mut self, data: &InstData) -> Outcome {
        let (copy, whole, part) = (self.variable(data.ty, None)?, self.value(data.args[0])?, self.value(data.args[1])?);
        self.line(format_args!("{copy} = {whole};"));
        let index = if data.op == Op::Insert { Index::Constant(data.imm.into()) } else { self.index(data.args[2])? };
        self.write(self.writer.part(self.of_value(copy.clone(), data.ty), index)?, part).map(|()| copy)
    }

    /// An instruction that has no op: an expression, or if it has no result a statement on each line.
    pub fn raw(&mut self, inst: Inst, raw: &Raw) -> Outcome {
        use spv::Op::*;
        let (decls, data) = (self.writer.decls, &self.function.insts[inst]);
        let glsl = raw.extended().filter(|&(set, _)| decls.import_name(set) == Some(Decls::GLSL));
        let function = match (raw.opcode, glsl.and_then(|(_, number)| GlslStd450Op::from_u32(number))) {
            (AtomicLoad, _) => return self.load(inst),
            (opcode, _) if usage::is_atomic(opcode) => return self.atomic(opcode, data),
            (ControlBarrier, _) if self.uniform.barriers.contains(&inst) && self.fences.is_empty() => {
                return Ok(std::string::String::new());
            }
            (ControlBarrier, _) if decls.scalar_bits(data.args[0]) == Some(spv::Scope::Workgroup as u64) => {
                self.fences.push(data.args[2]);
                return Ok(barriers(decls, &std::mem::take(&mut self.fences))?
                    .iter()
                    .map(|name| format!("{name}()\n"))
                    .collect());
            }
            (MemoryBarrier, _) => {
                self.fences.push(data.args[1]);
                return Ok(std::string::String::new());
            }
            (ArrayLength, _) => return Ok(format!("arrayLength(&{})", self.place(data.args[0], raw.literal(1))?.text)),
            (_, Some(op @ (GlslStd450Op::ModfStruct | GlslStd450Op::FrexpStruct))) => {
                let (name, second) = if op == GlslStd450Op::ModfStruct { ("modf", "whole") } else { ("frexp", "exp") };
                let call = format!("{name}({})", self.value(data.args[0])?);
                let second = format!(
                    "{}({call}.{second})",
                    self.writer.type_name(decls.part_type(data.ty, 1).unwrap_or(data.ty))?
                );
                return self.writer.construct(data.ty, vec![format!("{call}.fract"), second]);
            }
            (_, Some(GlslStd450Op::MatrixInverse)) => {
                let shape = decls.shape(data.ty).filter(|shape| shape.scalar.bits == 32);
                let found = shape.and_then(|shape| INVERSES.get(usize::from(shape.rows).checked_sub(2)?));
                let (name, helper) = found.ok_or("it inverts a matrix that is not of 32-bit floats")?;
                self.writer.helpers.insert(helper);
                name
            }
            (QuantizeToF16, _) => "quantizeToF16",
            (DPdx, _) => "dpdx",
            (DPdy, _) => "dpdy",
            (Fwidth, _) => "fwidth",
            (DPdxFine, _) => "dpdxFine",
            (DPdyFine, _) => "dpdyFine",
            (FwidthFine, _) => "fwidthFine",
            (DPdxCoarse, _) => "dpdxCoarse",
            (DPdyCoarse, _) => "dpdyCoarse",
            (FwidthCoarse, _) => "fwidthCoarse",
            _ => return self.image_instruction(raw, data),
        };
        self.allow_derivatives(data);
        Ok(format!("{function}({})", self.value(data.args[0])?))
    }

    /// SPIR-V allows a derivative in any control flow, and optimizing can hide from WGSL that it is uniform.
    pub fn allow_derivatives(&mut self, data: &InstData) {
        let has_branches = !self.function.blocks[self.function.entry].terminator.edges().is_empty();
        if has_branches && self.writer.decls.effect(data) == crate::ir::Effect::Derivative {
            self.writer.directives.insert("diagnostic(off, derivative_uniformity);");
        }
    }

    fn atomic(&mut self, opcode: spv::Op, data: &InstData) -> Outcome {
        use spv::Op::*;
        let place = self.place(data.args[0], None)?;
        let (signed, pointer) = (self.writer.decls.is_signed(place.ty), place.text);
        let operand = match opcode {
            AtomicIIncrement | AtomicIDecrement => "1".into(),
            _ => self.with_sign(data.args[data.args.len() - 1], signed)?,
        };
        let name = match (opcode, signed) {
            (AtomicStore, _) => "Store",
            (AtomicExchange, _) => "Exchange",
            (AtomicIAdd | AtomicIIncrement, _) => "Add",
            (AtomicISub | AtomicIDecrement, _) => "Sub",
            (AtomicSMin, true) | (AtomicUMin, false) => "Min",
            (AtomicSMax, true) | (AtomicUMax, false) => "Max",
            (AtomicAnd, _) => "And",
            (AtomicOr, _) => "Or",
            (AtomicXor, _) => "Xor",
            (AtomicCompareExchange, _) => {
                // WGSL's may fail although the values are equal.
                let (new, old, result) = (
                    self.with_sign(data.args[4], signed)?,
                    self.variable(place.ty, None)?,
                    self.writer.names.numbered("v"),
                );
                self.braces("loop", |body| {
                    body.line(format_args!("let {result} = atomicCompareExchangeWeak(&{pointer}, {operand}, {new});"));
                    body.line(format_args!("{old} = {result}.old_value;"));
                    body.line(format_args!("if {result}.exchanged || {old} != {operand} {{ break; }}"));
                    Ok(())
                })?;
                return Ok(old);
            }
            _ => return Err(format!("it has Op{opcode:?} on an integer of the other sign")),
        };
        Ok(format!("atomic{name}(&{pointer}, {operand})"))
    }
}
