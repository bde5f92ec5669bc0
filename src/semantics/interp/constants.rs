//! Lays out the types and evaluates the constants, which depend on each other through specialization.

use super::{Cell, Cells, Fault, Program, World};
use crate::ir::{Datum, Declared, Global, GlobalKind, Op, Operand, Raw, Spelling, Type, TypeKind, spv};
use crate::semantics::eval::eval;
use crate::support::hash::HashMap;

impl Program<'_> {
    pub(super) fn declare(&mut self, world: &mut World) -> Result<(), Fault> {
        let decls = &self.root.module.decls;
        let defaults = self.defaults();
        for &declared in decls.order() {
            match declared {
                Declared::Type(ty) | Declared::Forward(ty) => {
                    let count = match *decls.type_kind(ty) {
                        TypeKind::Array { length: Some(length), .. } => {
                            Some(self.cells_of(length).and_then(|cells| cells.first()).map_or(0, |cell| cell.bits))
                        }
                        _ => None,
                    };
                    self.layouts.add(decls, ty, count);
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
                *default = stated_default(raw).max(*default);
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
                    let mut cell = Cell::new(stated_default(raw) & scalar.mask());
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
        if let Some(cells) = cells {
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
        use spv::Op::*;
        let decls = &self.root.module.decls;
        let shape_of = |global| decls.shape(decls.global_type(global));
        let result = decls.shape(ty)?;
        let mirrored = [
            (UGreaterThan, Op::ULt),
            (UGreaterThanEqual, Op::ULe),
            (SGreaterThan, Op::SLt),
            (SGreaterThanEqual, Op::SLe),
        ];
        let spells = |op: &Op| match op.spelling() {
            Spelling::Core(core) => core == opcode,
            Spelling::Logic(int, logical) => int == opcode || logical == opcode,
            _ => false,
        };
        let op = match mirrored.iter().find(|(greater, _)| *greater == opcode) {
            Some(&(_, less)) => {
                args.reverse();
                less
            }
            None if matches!(opcode, UConvert | SConvert) && shape_of(*args.first()?)?.scalar > result.scalar => {
                Op::Trunc
            }
            None => Op::ALL.iter().copied().find(spells).filter(|op| op.is_numeric())?,
        };
        let datum = |&arg| {
            let cells = self.cells_of(arg)?;
            Some(Datum::new(shape_of(arg)?, cells.iter().map(|cell| cell.bits)))
        };
        let data: Vec<Datum> = args.iter().map(datum).collect::<Option<_>>()?;
        let shapes: Vec<_> = data.iter().map(|datum| datum.shape).collect();
        op.signature().admits(&shapes, 0, result).then_some(())?;
        let origin = Cell::from_all(0, &self.joined(args.into_iter())?);
        let value = eval(op, 0, result, &data.iter().collect::<Vec<_>>()).ok();
        let lane = |lane: usize| match &value {
            Some(value) if value.undefined >> lane & 1 == 0 => Cell::new(value.lanes[lane]),
            _ => Cell::UNDEFINED,
        };
        Some((0..result.lanes()).map(|index| lane(index).after(origin)).collect())
    }
}

fn stated_default(raw: &Raw) -> u64 {
    let word = |index| u64::from(raw.literal(index).unwrap_or(0));
    if raw.opcode == spv::Op::SpecConstantTrue { 1 } else { word(1) << 32 | word(0) }
}

fn globals(raw: &Raw) -> impl Iterator<Item = Global> + '_ {
    raw.operands.iter().filter_map(|operand| if let &Operand::Global(global) = operand { Some(global) } else { None })
}
