//! Lays out the types and evaluates the constants, which depend on each other through specialization.

use super::layout::Tile;
use super::{Cell, Cells, Fault, Program, World};
use crate::ir::{Datum, Declared, Decls, Global, GlobalKind, Op, Operand, Raw, Type, TypeKind, spelling, spv};
use crate::semantics::eval::eval;
use crate::support::hash::HashMap;

impl Program<'_> {
    pub(super) fn declare(&mut self, world: &mut World) -> Result<(), Fault> {
        let decls = &self.root.module.decls;
        let defaults = self.defaults();
        for &declared in decls.order() {
            match declared {
                Declared::Type(ty) | Declared::Forward(ty) => {
                    let number = |global| self.cells_of(global).and_then(<[_]>::first).map_or(0, |cell| cell.bits);
                    match decls.type_kind(ty) {
                        &TypeKind::Array { length, .. } => self.layouts.add(decls, ty, length.map(number)),
                        TypeKind::Raw(raw) if raw.opcode == spv::Op::TypeCooperativeMatrixKHR => {
                            let sizes: Vec<u64> = globals(raw).map(|size| number(size) & 0xffff).collect();
                            match (raw.operands.first(), sizes.as_slice()) {
                                (Some(&Operand::Type(element)), &[_, rows, columns, ..])
                                    if decls.shape(element).is_some() =>
                                {
                                    self.layouts.add_tile(decls, ty, Tile { element, rows, columns })
                                }
                                _ => self.layouts.add(decls, ty, None),
                            }
                        }
                        _ => self.layouts.add(decls, ty, None),
                    }
                }
                Declared::Global(global) => self.constant(global, &defaults, world)?,
            }
        }
        Ok(())
    }

    /// The default for each specialization id. Front ends declare a workgroup size that is also a named constant
    /// twice, once with a default of 1; the shader works only with the other.
    fn defaults(&self) -> HashMap<u32, u64> {
        let decls = &self.root.module.decls;
        let mut defaults = HashMap::default();
        for global in decls.globals() {
            if let GlobalKind::Raw(raw) = decls.global_kind(global)
                && let Some(id) = decls.global_notes(global).literal(None, spv::Decoration::SpecId)
            {
                let default = defaults.entry(id).or_insert(0);
                *default = raw.default_bits().unwrap_or(0).max(*default);
            }
        }
        defaults
    }

    fn cells_of(&self, global: Global) -> Option<&[Cell]> {
        let count = self.layouts[self.root.module.decls.global_type(global)].cells;
        Some(&self.fixed[self.globals[global]?.0 as usize..][..count as usize])
    }

    /// Leaves `global` without a slot if it is not a constant that can be evaluated.
    fn constant(&mut self, global: Global, defaults: &HashMap<u32, u64>, world: &mut World) -> Result<(), Fault> {
        use spv::Op::*;
        let decls = &self.root.module.decls;
        let (ty, kind) = (decls.global_type(global), decls.global_kind(global));
        if matches!(kind, GlobalKind::Variable { .. }) {
            return Ok(());
        }
        let count = self.layouts[ty].cells;
        let slot = self.fixed(count, if *kind == GlobalKind::Undef { Cell::UNDEFINED } else { Cell::new(0) })?;
        let cells = match kind {
            &GlobalKind::Scalar(bits) => Some(Cells::from_elem(Cell::new(bits), 1)),
            GlobalKind::Composite(parts) => self.joined(parts.iter().copied()),
            GlobalKind::Raw(raw) => match raw.opcode {
                SpecConstant | SpecConstantTrue | SpecConstantFalse => {
                    let scalar = self.layouts.scalar(ty);
                    let mut cell = Cell::new(raw.default_bits().unwrap_or(0) & scalar.mask());
                    if let Some(id) = decls.global_notes(global).literal(None, spv::Decoration::SpecId) {
                        let default = defaults[&id] & scalar.mask();
                        cell = world.specialization(id, scalar, default)?;
                        self.specialization.push((id, scalar, default, cell));
                    }
                    Some(Cells::from_elem(cell, 1))
                }
                SpecConstantComposite | ConstantComposite => self.joined(globals(raw)),
                ConstantCompositeReplicateEXT | SpecConstantCompositeReplicateEXT => {
                    self.joined(globals(raw)).map(|part| part.iter().copied().cycle().take(count as usize).collect())
                }
                SpecConstantOp => self.operation(raw, ty),
                _ => None,
            },
            _ => Some(Cells::new()),
        };
        if let Some(mut cells) = cells {
            if let (Some(_), &[element]) = (self.layouts[ty].tile, cells.as_slice()) {
                cells.resize(count as usize, element);
            }
            self.fixed[slot.0 as usize..].iter_mut().zip(cells).for_each(|(to, cell)| *to = cell);
            self.globals[global] = Some(slot);
        }
        Ok(())
    }

    fn joined(&self, parts: impl Iterator<Item = Global>) -> Option<Cells> {
        let mut cells = Cells::new();
        for part in parts {
            let part = self.cells_of(part)?;
            cells.extend_from_slice(if part.is_empty() { &[Cell::UNDEFINED] } else { part });
        }
        Some(cells)
    }

    fn operation(&self, raw: &Raw, ty: Type) -> Option<Cells> {
        use spv::Op::*;
        let decls = &self.root.module.decls;
        let opcode = spv::Op::from_u32(raw.literal(0)?)?;
        let args: Vec<Global> = globals(raw).collect();
        let literals = (1..raw.operands.len()).filter_map(|index| raw.literal(index));
        let start_in = |whole: Global| {
            let step = |(ty, cell): (Type, usize), index: u32| {
                Some((decls.part_type(ty, index.into())?, cell + self.layouts.part_cell(ty, index) as usize))
            };
            literals.clone().try_fold((decls.global_type(whole), 0), step).map(|(_, cell)| cell)
        };
        match (opcode, args.as_slice()) {
            (CompositeExtract, &[whole]) => Some(self.cells_of(whole)?.get(start_in(whole)?..)?.into()),
            (CompositeInsert, &[part, whole]) => {
                let (mut cells, part) = (Cells::from(self.cells_of(whole)?), self.cells_of(part)?);
                cells.get_mut(start_in(whole)?..)?.get_mut(..part.len())?.copy_from_slice(part);
                Some(cells)
            }
            (VectorShuffle, _) => {
                let lanes = self.joined(args.into_iter())?;
                Some(literals.map(|index| lanes.get(index as usize).copied().unwrap_or(Cell::UNDEFINED)).collect())
            }
            (Select, &[condition, yes, no]) if self.cells_of(condition)?.len() == 1 => {
                let condition = self.cells_of(condition)?[0];
                let chosen = self.cells_of(if condition.bits != 0 { yes } else { no })?;
                Some(chosen.iter().map(|cell| cell.after(condition)).collect())
            }
            _ => self.arithmetic(opcode, args, ty),
        }
    }

    fn arithmetic(&self, opcode: spv::Op, mut args: Vec<Global>, ty: Type) -> Option<Cells> {
        let decls = &self.root.module.decls;
        let shape_of = |global| decls.shape(decls.global_type(global));
        let (op, result) = (numeric_op(decls, opcode, &mut args, ty)?, decls.shape(ty)?);
        let datum = |&arg| {
            let cells = self.cells_of(arg)?;
            Some(Datum::new(shape_of(arg)?, cells.iter().map(|cell| cell.bits)))
        };
        let data: Vec<Datum> = args.iter().map(datum).collect::<Option<_>>()?;
        let origin = Cell::from_all(0, &self.joined(args.into_iter())?);
        let value = eval(op, 0, result, &data.iter().collect::<Vec<_>>()).ok();
        let lane = |lane: usize| match &value {
            Some(value) if value.undefined >> lane & 1 == 0 => Cell::new(value.lanes[lane]),
            _ => Cell::UNDEFINED,
        };
        Some((0..result.lanes()).map(|index| lane(index).after(origin)).collect())
    }
}

/// The op that an `OpSpecConstantOp` of type `ty` applies. Its operands are put in the op's order.
pub fn numeric_op(decls: &Decls, opcode: spv::Op, args: &mut [Global], ty: Type) -> Option<Op> {
    let result = decls.shape(ty)?;
    let shapes: Vec<_> = args.iter().map(|&arg| decls.shape(decls.global_type(arg))).collect::<Option<_>>()?;
    let op = match spelling::mirrored(opcode) {
        Some(less) => {
            args.reverse();
            less
        }
        None if matches!(opcode, spv::Op::UConvert | spv::Op::SConvert) && shapes.first()?.scalar > result.scalar => {
            Op::Trunc
        }
        None => spelling::core_op(opcode)?,
    };
    (op.is_numeric() && op.signature().admits(&shapes, 0, result)).then_some(op)
}

pub fn globals(raw: &Raw) -> impl Iterator<Item = Global> + '_ {
    raw.operands.iter().filter_map(|operand| if let &Operand::Global(global) = operand { Some(global) } else { None })
}
