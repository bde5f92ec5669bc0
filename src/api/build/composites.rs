//! Putting vectors, matrices, arrays and structs together, and taking them apart.

use super::{Builder, Type, Value, list, misuse};
use crate::ir::{self, GlobalKind, InstData, Op};
use crate::support::error::Error;

/// Composite values.
impl Builder {
    /// The zero of a number, array or struct type.
    pub fn zero(&mut self, ty: Type) -> Result<Value, Error> {
        let ty = self.sized(ty)?;
        let zero = self.module.decls.zero(ty);
        Ok(self.wrap(zero.into()))
    }

    /// A value of a number, array or struct type that the optimizer may choose.
    pub fn undefined(&mut self, ty: Type) -> Result<Value, Error> {
        let ty = self.sized(ty)?;
        let undefined = self.module.decls.undef(ty);
        Ok(self.wrap(undefined.into()))
    }

    /// A vector from its lanes, a matrix from its columns, an array from its elements or a struct from its members.
    /// If all the parts are constants, so is the result.
    pub fn construct(&mut self, ty: Type, parts: &[Value]) -> Result<Value, Error> {
        let (whole, args) = (self.sized(ty)?, self.operands(parts)?);
        let decls = &self.module.decls;
        let fits = |(index, part): (u64, ir::Type)| decls.part_type(whole, index) == Some(part);
        if decls.part_count(whole) != Some(args.len() as u64) || !(0..).zip(self.inner_types(&args)).all(fits) {
            return Err(misuse(format!("{ty} cannot be made of {}", list(&self.types_of(parts)?))));
        }
        let constants = args.iter().map(|&arg| arg.global().filter(|_| !decls.is_undef(arg)));
        Ok(match constants.collect::<Option<Vec<_>>>() {
            Some(constants) => {
                let constant = self.module.decls.intern_global(whole, GlobalKind::Composite(constants));
                self.wrap(constant.into())
            }
            None => self.append(InstData::new(Op::Construct, whole, args)),
        })
    }

    /// A lane of a vector, a column of a matrix, an element of an array or a member of a struct.
    pub fn extract(&mut self, composite: Value, index: u32) -> Result<Value, Error> {
        let composite = self.operand(composite)?;
        self.part_type(self.inner_type(composite), index.into())?;
        Ok(self.part(composite, index))
    }

    /// `composite` with the part that [`Self::extract`] would give replaced.
    pub fn insert(&mut self, composite: Value, index: u32, part: Value) -> Result<Value, Error> {
        let (composite, part) = (self.operand(composite)?, self.operand(part)?);
        let ty = self.inner_type(composite);
        self.expect_types(&[self.inner_type(part)], &[self.part_type(ty, index.into())?])?;
        let Some(vector) = self.module.decls.shape(ty).filter(|shape| shape.is_vector()) else {
            return Ok(self.append(InstData::new(Op::Insert, ty, [composite, part]).with_imm(index)));
        };
        let lane = |lane| if lane == index { part } else { self.part(composite, lane).inner };
        let lanes: ir::Args = (0..vector.rows.into()).map(lane).collect();
        Ok(self.append(InstData::new(Op::Construct, ty, lanes)))
    }
}

impl Builder {
    /// The type of a part. Any index is in range for a runtime array.
    pub(super) fn part_type(&self, whole: ir::Type, index: u64) -> Result<ir::Type, Error> {
        let decls = &self.module.decls;
        let part = decls.part_type(whole, index).filter(|_| decls.part_count(whole).is_none_or(|count| index < count));
        part.ok_or_else(|| misuse(format!("{} has no part {index}", self.public(whole))))
    }

    /// Extracts a part that is known to exist.
    pub(super) fn part(&mut self, composite: ir::Value, index: u32) -> Value {
        let ty = self.module.decls.part_type(self.inner_type(composite), index.into()).expect("the part exists");
        self.append(InstData::new(Op::Extract, ty, [composite]).with_imm(index))
    }
}
