//! Wraps an instruction that linear IR does not model in a function from scalars to scalars.

use super::lanes::{Splitter, flat_type, scalars};
use super::scalarize::Lanes;
use super::{Writer, unsupported};
use crate::analysis::layout;
use crate::ir::spv::{self, StorageClass};
use crate::ir::{Function, InstData, Loc, Op, Operand, Raw, Scalar, Terminator, Type, Value};
use crate::support::error::Error;
use crate::target::Class;

/// The most instructions that may compute a pointer or handle, and the deepest nesting of a composite.
const MAX_STEPS: usize = 256;

/// An intrinsic under construction, and the arguments of its call.
struct Wrapper {
    function: Function,
    args: Lanes,
    steps: usize,
}

impl Splitter<'_> {
    pub fn call_intrinsic(&mut self, data: &InstData) -> Result<Lanes, Error> {
        let ty = flat_type(&mut self.unit.interface.module.decls, data.ty)?;
        let mut wrapper = Wrapper { function: Function::new(ty), args: Lanes::new(), steps: 0 };
        let value = self.copy(&mut wrapper, data)?;
        let result = self.inside(&mut wrapper).flatten(value, ty);
        let entry = wrapper.function.entry;
        wrapper.function.blocks[entry].terminator = Terminator::Return(result);
        let name = self.decls().template(data).map_or(data.op.name().to_owned(), |raw| self.decls().raw_name(raw));
        let lanes = scalars(self.decls(), ty)?.len() as u32;
        let func = self.unit.intrinsic(wrapper.function, &name);
        let mut writer = self.writer();
        let call = writer.builder.push(InstData::new(Op::Call, ty, wrapper.args).with_imm(func.as_u32()));
        Ok((0..lanes).map(|lane| if lanes == 1 { call } else { writer.builder.extract(call, lane) }).collect())
    }

    fn inside<'w>(&'w mut self, wrapper: &'w mut Wrapper) -> Writer<'w> {
        let entry = wrapper.function.entry;
        Writer::new(&mut self.unit.interface.module.decls, &mut wrapper.function, entry)
    }

    /// Repeats an instruction of the source in the wrapper.
    fn copy(&mut self, wrapper: &mut Wrapper, data: &InstData) -> Result<Value, Error> {
        wrapper.steps += 1;
        if wrapper.steps > MAX_STEPS {
            return Err(unsupported("a pointer or handle is derived in too many steps for linear IR"));
        }
        let pointer = self.decls().pointer(data.ty);
        let has_coordinates = matches!(Class::of(self.decls(), data), Class::Texture | Class::Image);
        let chooses = data.op == Op::Access && matches!(pointer, Some((StorageClass::UniformConstant, _)));
        let mut copy = InstData { loc: Loc::NONE, ..data.clone() };
        for (position, arg) in copy.args.iter_mut().enumerate() {
            *arg = self.operand(wrapper, *arg, chooses && position > 0 || has_coordinates && position == 1)?;
        }
        if let Some((StorageClass::Function, pointee)) = pointer {
            copy.ty = self.unit.interface.module.decls.pointer_type(StorageClass::Private, pointee);
        }
        let entry = wrapper.function.entry;
        Ok(wrapper.function.append(entry, copy).into())
    }

    /// Makes `value` available inside the wrapper, as new parameters or by copying its definition. A constant is built
    /// into the intrinsic, unless `is_source` says that the GPU reads it from a register.
    fn operand(&mut self, wrapper: &mut Wrapper, value: Value, is_source: bool) -> Result<Value, Error> {
        let ty = self.source.type_of(self.decls(), value);
        let has_lanes = ty != self.decls().void() && layout::lanes(self.decls(), ty).is_some();
        if let Some(global) = self.variable(value).filter(|_| !(has_lanes && is_source)) {
            return Ok(global.into());
        }
        if let Some(data) = value.inst().filter(|_| !has_lanes).map(|inst| &self.source.insts[inst]) {
            return self.copy(wrapper, data);
        }
        let lanes = self.lanes(value)?;
        wrapper.args.extend(lanes);
        let mut writer = self.inside(wrapper);
        let rebuilt = writer.parameters(ty, 0)?;
        let Some(copy) = self.source.defined_by(value, Op::Copy).filter(|copy| copy.flags.non_uniform) else {
            return Ok(rebuilt);
        };
        let mut writer = self.inside(wrapper);
        writer.builder.flags = copy.flags;
        Ok(writer.builder.op(Op::Copy, ty, &[rebuilt]))
    }
}

impl Writer<'_> {
    /// A value of type `ty`, made of new parameters.
    fn parameters(&mut self, ty: Type, depth: usize) -> Result<Value, Error> {
        if let Some(scalar) = layout::scalar(self.builder.decls, ty) {
            let is_address = self.builder.decls.pointer(ty).is_some();
            let lane = self.ty(scalar);
            let param = self.builder.function.add_param(self.builder.block, lane).into();
            return Ok(if is_address { self.cast(spv::Op::ConvertUToPtr, ty, param) } else { self.retype(param, ty) });
        }
        if depth > MAX_STEPS {
            return Err(unsupported("a type is nested too deeply for linear IR"));
        }
        let decls = &*self.builder.decls;
        let parts: Vec<Type> =
            (0..decls.part_count(ty).unwrap_or(0)).filter_map(|at| decls.part_type(ty, at)).collect();
        let parts: Lanes = parts.into_iter().map(|part| self.parameters(part, depth + 1)).collect::<Result<_, _>>()?;
        Ok(self.builder.op(Op::Construct, ty, &parts))
    }

    fn cast(&mut self, opcode: spv::Op, ty: Type, value: Value) -> Value {
        let template = self.builder.decls.intern_template(Raw::new(opcode, [Operand::Arg]));
        self.builder.push(InstData::new(Op::Raw, ty, [value]).with_imm(template.as_u32()))
    }

    /// `value` as its [`flat_type`].
    fn flatten(&mut self, value: Value, flat: Type) -> Option<Value> {
        if flat == self.builder.decls.void() || self.builder.type_of(value) == flat {
            return Some(value).filter(|_| flat != self.builder.decls.void());
        }
        let (mut lanes, mut pending) = (Lanes::new(), vec![value]);
        while let Some(value) = pending.pop() {
            let ty = self.builder.type_of(value);
            match (layout::scalar(self.builder.decls, ty), self.builder.decls.pointer(ty)) {
                (Some(_), Some(_)) => {
                    let address = self.ty(Scalar::int(64));
                    lanes.push(self.cast(spv::Op::ConvertPtrToU, address, value));
                }
                (Some(scalar), None) => {
                    let ty = self.ty(scalar);
                    lanes.push(self.retype(value, ty));
                }
                _ => {
                    let count = self.builder.decls.part_count(ty).unwrap_or(0) as u32;
                    pending.extend((0..count).rev().map(|index| self.builder.extract(value, index)));
                }
            }
        }
        Some(if let [only] = *lanes { only } else { self.builder.op(Op::Construct, flat, &lanes) })
    }
}
