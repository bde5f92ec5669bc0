//! Loads and stores at byte offsets, as typed accesses.
//!
//! A known offset becomes an access chain. For any other, a function divides it by strides and compares it with the
//! members' offsets. Where no scalar of the access's width starts, the behaviour is undefined.

use super::Raised;
use super::values::Lanes;
use crate::analysis::layout::{self, MAX_LANES, Placed};
use crate::backend::Resource;
use crate::ir::{Builder, Decls, Func, Function, InstData, Op, Scalar, Terminator, Type, TypeKind, Value};
use crate::support::hash::HashMap;
use cranelift_entity::PrimaryMap;
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;

/// One level of a type's layout.
enum Level {
    Scalar(Scalar),
    /// The stride of each index: one for an array or a vector, two for a matrix.
    Elements(SmallVec<[u32; 2]>, Placed),
    /// The offset, number and type of each member that holds something, by offset.
    Members(Vec<(u32, u32, Placed)>),
}

impl Level {
    fn new(decls: &Decls, placed: Placed) -> Level {
        if let Some(scalar) = layout::scalar(decls, placed.ty) {
            return Level::Scalar(layout::stored(scalar));
        }
        let Some((stride, part)) = placed.elements(decls) else {
            let member =
                |(member, index): (Option<(u32, Placed)>, u32)| member.map(|(offset, part)| (offset, index, part));
            let holds_something = |&(_, _, part): &(u32, u32, Placed)| {
                let is_struct = |ty| matches!(decls.type_kind(ty), TypeKind::Struct { .. } | TypeKind::Array { .. });
                !decls.types_within(part.ty).all(is_struct)
            };
            let mut members: Vec<_> =
                placed.members(decls).into_iter().zip(0..).filter_map(member).filter(holds_something).collect();
            members.sort_by_key(|&(offset, ..)| offset);
            return Level::Members(members);
        };
        match (decls.type_kind(placed.ty), part.elements(decls)) {
            (TypeKind::Matrix { .. }, Some((within, lane))) => Level::Elements(smallvec![stride, within], lane),
            _ => Level::Elements(smallvec![stride], part),
        }
    }
}

/// Splits an offset into one index for each stride. `divide` is called with the largest stride first.
fn indices<T: Copy>(strides: &[u32], mut divide: impl FnMut(u32) -> T) -> SmallVec<[T; 2]> {
    let is_row_major = strides.first() < strides.last();
    let mut strides = SmallVec::<[u32; 2]>::from(strides);
    strides.rotate_left(is_row_major.into());
    let mut indices: SmallVec<[T; 2]> = strides.into_iter().map(|stride| divide(stride.max(1))).collect();
    indices.rotate_left(is_row_major.into());
    indices
}

/// One component of a load or a store.
#[derive(Clone, Copy)]
pub struct Access {
    pub resource: Resource,
    pub bits: u8,
    /// A 32-bit integer.
    pub offset: Value,
    /// What a store writes.
    pub stored: Option<Value>,
}

#[derive(Default)]
pub struct Memory {
    levels: HashMap<Placed, Rc<Level>>,
    /// For each variable and width, the functions that load and that store.
    accessors: HashMap<(Value, u8, bool), Func>,
}

impl Memory {
    /// Appends the access, and returns what it loads.
    pub fn access(
        &mut self,
        builder: &mut Builder,
        functions: &mut PrimaryMap<Func, Function>,
        access: Access,
    ) -> Raised<Value> {
        let root = Value::from(access.resource.global);
        let is_variable = builder.decls.pointer(builder.type_of(root)).is_some();
        match self.locate(builder.decls, access) {
            Some((path, ty)) if is_variable => {
                let path: Vec<Value> = path.iter().map(|&index| builder.number(Scalar::I32, index.into())).collect();
                return Ok(transfer(builder, root, &path, ty, access.stored));
            }
            Some((path, _)) if access.stored.is_none() => return Ok(builder.extract_path(root, &path)),
            _ if !is_variable => return Err("a specialization constant can only be read, at the offset of a part"),
            _ => {}
        }
        let key = (root, access.bits, access.stored.is_some());
        let func = match self.accessors.get(&key) {
            Some(&func) => func,
            None => functions.push(self.accessor(builder.decls, access)?),
        };
        self.accessors.insert(key, func);
        let word = builder.scalar_type(Scalar::int(access.bits));
        let args = std::iter::once(access.offset).chain(access.stored.map(|value| builder.cast(value, word)));
        Ok(builder.push(InstData::new(Op::Call, functions[func].result, args).with_imm(func.as_u32())))
    }

    fn level(&mut self, decls: &Decls, placed: Placed) -> Rc<Level> {
        self.levels.entry(placed).or_insert_with(|| Rc::new(Level::new(decls, placed))).clone()
    }

    /// The index path to the scalar at a constant offset, and its type.
    fn locate(&mut self, decls: &Decls, access: Access) -> Option<(Vec<u32>, Type)> {
        let mut offset = decls.scalar_bits(access.offset)? as u32;
        let (mut path, mut placed) = (Vec::new(), Placed::from(access.resource.ty(decls)));
        loop {
            placed = match &*self.level(decls, placed) {
                Level::Scalar(scalar) => {
                    return (offset == 0 && scalar.bits == access.bits).then_some((path, placed.ty));
                }
                Level::Elements(strides, part) => {
                    let mut ty = placed.ty;
                    for index in indices(strides, |stride| (offset / stride, offset %= stride).0) {
                        decls.part_count(ty).is_none_or(|count| u64::from(index) < count).then_some(())?;
                        ty = decls.part_type(ty, 0)?;
                        path.push(index);
                    }
                    *part
                }
                Level::Members(members) => {
                    let &(start, index, part) = members[..members.partition_point(|at| at.0 <= offset)].last()?;
                    offset -= start;
                    path.push(index);
                    part
                }
            };
        }
    }

    /// Builds the function for accesses at a run-time offset. Its parameters are the offset and, for a store, the
    /// value.
    fn accessor(&mut self, decls: &mut Decls, access: Access) -> Raised<Function> {
        let [word, data] = [32, access.bits].map(|bits| decls.numeric_type(Scalar::int(bits).into(), false));
        let mut function = Function::new(if access.stored.is_some() { decls.void() } else { data });
        let entry = function.entry;
        let offset = Value::from(function.add_param(entry, word));
        let stored = access.stored.map(|_| function.add_param(entry, data).into());
        // Each entry has a block to fill, the type and path reached, the remaining offset, and the range of members
        // that may hold it.
        let mut pending = vec![(entry, Placed::from(access.resource.ty(decls)), Vec::new(), offset, None)];
        let builder = &mut Builder::new(decls, &mut function, entry);
        while let Some((block, placed, mut path, mut offset, range)) = pending.pop() {
            if builder.function.blocks.len() > 4 * MAX_LANES {
                return Err("a variable that is indexed has too many members");
            }
            builder.block = block;
            match &*self.level(builder.decls, placed) {
                Level::Scalar(scalar) if scalar.bits == access.bits => {
                    let is_start = with_number(builder, Op::IEq, offset, 0);
                    builder.block = builder.only_if(is_start, true, &[]).0;
                    let loaded = transfer(builder, access.resource.global.into(), &path, placed.ty, stored);
                    let result = stored.is_none().then(|| builder.cast(loaded, data));
                    builder.end(Terminator::Return(result));
                }
                Level::Scalar(_) => {}
                Level::Elements(strides, part) => {
                    path.extend(indices(strides, |stride| {
                        let index = with_number(builder, Op::UDiv, offset, stride);
                        offset = with_number(builder, Op::UMod, offset, stride);
                        index
                    }));
                    pending.push((block, *part, path, offset, None));
                }
                Level::Members(members) => match range.unwrap_or((0, members.len())) {
                    (first, end) if first == end => {}
                    (first, end) if first + 1 == end => {
                        let (start, index, part) = members[first];
                        path.push(builder.number(Scalar::I32, index.into()));
                        pending.push((block, part, path, with_number(builder, Op::ISub, offset, start), None));
                    }
                    (first, end) => {
                        let middle = first.midpoint(end);
                        let is_low = with_number(builder, Op::ULt, offset, members[middle].0);
                        let (low, high) = builder.only_if(is_low, true, &[]);
                        pending.push((low, placed, path.clone(), offset, Some((first, middle))));
                        pending.push((high, placed, path, offset, Some((middle, end))));
                    }
                },
            }
        }
        Ok(function)
    }
}

fn with_number(builder: &mut Builder, op: Op, value: Value, number: u32) -> Value {
    let args = [value, builder.number(Scalar::I32, number.into())];
    builder.apply(op, if matches!(op, Op::IEq | Op::ULt) { Scalar::BOOL } else { Scalar::I32 }, &args)
}

/// Loads or stores the scalar of type `ty` that `path` leads to.
fn transfer(builder: &mut Builder, root: Value, path: &[Value], ty: Type, stored: Option<Value>) -> Value {
    let (class, _) = builder.decls.pointer(builder.type_of(root)).expect("it is a variable");
    let pointer_type = builder.decls.pointer_type(class, ty);
    let pointer = if path.is_empty() { root } else { builder.op(Op::Access, pointer_type, &[&[root], path].concat()) };
    let Some(value) = stored else { return builder.op(Op::Load, ty, &[pointer]) };
    let value = builder.cast(value, ty);
    builder.op(Op::Store, builder.decls.void(), &[pointer, value])
}
