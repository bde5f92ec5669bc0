//! Shuffles, inserts and the other instructions that the IR spells with `extract`, `construct` and `splat`.

use super::body::FunctionReader;
use super::declarations::check_parts;
use crate::formats::spirv::binary::Instruction;
use crate::ir::{Args, Flags, Op, Scalar, Type, TypeKind, Value, spv};
use crate::support::error::Error;

/// The shuffle index of a lane that has no value.
const UNDEFINED_LANE: u32 = u32::MAX;

impl FunctionReader<'_, '_> {
    /// `None` if a type is involved that is only carried.
    pub fn composite(&mut self, mut inst: Instruction, ty: Type, flags: Flags) -> Result<Option<Value>, Error> {
        use spv::Op::*;
        let is_vector = self.shape(ty).is_some_and(|shape| shape.is_vector());
        if inst.opcode != CompositeExtract && self.is_carried(ty) {
            return Ok(None);
        }
        match inst.opcode {
            CompositeExtract => {
                let composite = self.value(&mut inst)?;
                let is_modelled = self.follow(&inst, self.type_of(composite))?.is_some();
                Ok(is_modelled.then(|| self.builder(flags).extract_path(composite, inst.rest)))
            }
            CompositeInsert => {
                let (part, composite) = (self.value(&mut inst)?, self.value(&mut inst)?);
                match self.follow(&inst, self.type_of(composite))? {
                    Some(place) if place != self.type_of(part) => Err(inst.error("the part does not fit its place")),
                    place => Ok(place.map(|_| self.builder(flags).insert_path(composite, inst.rest, part))),
                }
            }
            CompositeConstruct => {
                let parts = self.values(inst)?;
                let parts = if is_vector { self.lanes(&parts) } else { parts };
                self.construct(&inst, ty, &parts, flags).map(Some)
            }
            VectorShuffle => self.shuffle(inst, ty, flags),
            _ => {
                let mut args = self.values(inst)?;
                let (op, scalar) = if inst.opcode == Select { (Op::Select, 0) } else { (Op::FMul, 1) };
                let from =
                    args.get(scalar).and_then(|&arg| self.shape(self.type_of(arg))).filter(|shape| shape.is_scalar());
                if let (Some(from), Some(shape), true) = (from, self.shape(ty), is_vector) {
                    args[scalar] = self.splat(
                        args[scalar],
                        from.scalar,
                        shape.rows,
                        Flags { relaxed: flags.relaxed && op == Op::FMul, ..Flags::default() },
                    );
                }
                Ok(Some(self.builder(flags).op(op, ty, &args)))
            }
        }
    }

    fn splat(&mut self, value: Value, scalar: Scalar, rows: u8, flags: Flags) -> Value {
        let decls = &mut self.reader.module.decls;
        let ty = decls.numeric_type(crate::ir::Shape::vector(scalar, rows), false);
        match decls.scalar_bits(value) {
            Some(bits) => decls.constant(ty, &[bits; 4][..rows.into()]).into(),
            None => self.builder(flags).op(Op::Splat, ty, &[value]),
        }
    }

    fn is_carried(&self, ty: Type) -> bool {
        matches!(self.reader.module.decls.type_kind(ty), TypeKind::Raw(_))
    }

    /// The type that the remaining operands lead to from `ty`, unless they lead into a carried one.
    fn follow(&self, inst: &Instruction, mut ty: Type) -> Result<Option<Type>, Error> {
        let decls = &self.reader.module.decls;
        for &index in inst.rest {
            if self.is_carried(ty) {
                return Ok(None);
            }
            let in_range = decls.part_count(ty).is_none_or(|count| u64::from(index) < count);
            ty = decls
                .part_type(ty, index.into())
                .filter(|_| in_range)
                .ok_or_else(|| inst.error(format!("there is no part {index}")))?;
        }
        Ok(Some(ty))
    }

    /// These values, with each vector replaced by its scalars.
    fn lanes(&mut self, values: &[Value]) -> Args {
        let mut lanes = Args::new();
        for &value in values {
            match self.shape(self.type_of(value)).filter(|shape| shape.is_vector()) {
                Some(shape) => {
                    lanes.extend((0..shape.rows).map(|lane| self.builder(Flags::default()).extract(value, lane.into())))
                }
                None => lanes.push(value),
            }
        }
        lanes
    }

    fn construct(&mut self, inst: &Instruction, ty: Type, parts: &[Value], flags: Flags) -> Result<Value, Error> {
        let decls = &self.reader.module.decls;
        if matches!(decls.type_kind(ty), TypeKind::Array { .. }) && decls.part_count(ty).is_none() {
            return Err(crate::formats::spirv::binary::unsupported(
                "an array whose length is a specialization constant is constructed",
            ));
        }
        check_parts(decls, inst, ty, parts.iter().map(|&part| self.type_of(part)))?;
        Ok(self.builder(flags).construct(ty, parts))
    }

    fn shuffle(&mut self, mut inst: Instruction, ty: Type, flags: Flags) -> Result<Option<Value>, Error> {
        let sources = [self.value(&mut inst)?, self.value(&mut inst)?];
        if sources.iter().any(|&source| self.is_carried(self.type_of(source))) {
            return Ok(None);
        }
        let rows = |ty| self.shape(ty).filter(|shape| shape.is_vector()).map(|shape| u32::from(shape.rows));
        let (Some(first), Some(second), Some(_)) =
            (rows(self.type_of(sources[0])), rows(self.type_of(sources[1])), rows(ty))
        else {
            return Err(inst.error("it shuffles something other than vectors"));
        };
        let mut lanes = Args::new();
        for (position, &index) in inst.rest.iter().enumerate().take(5) {
            let earlier = inst.rest[..position].iter().position(|&other| other == index);
            let mut builder = self.builder(Flags::default());
            lanes.push(match earlier {
                Some(earlier) => lanes[earlier],
                None if index < first => builder.extract(sources[0], index),
                None if index < first + second => builder.extract(sources[1], index - first),
                None if index == UNDEFINED_LANE => {
                    builder.decls.undef(builder.decls.part_type(ty, 0).unwrap_or(ty)).into()
                }
                None => return Err(inst.error(format!("there is no lane {index}"))),
            });
        }
        self.construct(&inst, ty, &lanes, flags).map(Some)
    }
}
