//! Rebuilds a scalarized function so that every value is one scalar.
//!
//! A composite becomes a list of lanes, so `construct`, `extract` and `insert` disappear. Pointers and handles have no
//! lanes: each is recomputed where it is used, as an [address](super::address) or inside an
//! [intrinsic](super::intrinsics).

use super::scalarize::Lanes;
use super::{Unit, Writer, copies, unsupported};
use crate::analysis::layout;
use crate::ir::spv::StorageClass;
use crate::ir::{
    Block, BlockData, Cfg, Decls, Effect, Flags, Freedoms, Function, Global, GlobalKind, Inst, InstData, Op, Scalar,
    Terminator, Type, TypeKind, Value, ValueKind,
};
use crate::support::error::Error;
use crate::support::hash::{HashMap, HashSet};
use cranelift_entity::SecondaryMap;
use std::ops::Range;

/// A function's values may have this many lanes in all.
const MAX_TOTAL: usize = 1 << 24;

pub(super) struct Splitter<'a> {
    pub unit: &'a mut Unit,
    pub source: &'a Function,
    pub denied: &'a dyn Fn(Inst) -> Freedoms,
    pub out: Function,
    block: Block,
    lanes: SecondaryMap<Inst, Option<Lanes>>,
    total: usize,
    /// The private variable that takes the place of each local one.
    variables: HashMap<Inst, Global>,
    /// The loads of whole arrays that are emitted together with their store.
    copied: HashSet<Inst>,
    /// For each struct type, where its members lie in memory.
    pub member_offsets: HashMap<Type, Vec<Option<(u32, layout::Placed)>>>,
    /// For each struct type, the first lane of each member, and then the number of lanes.
    member_lanes: HashMap<Type, Vec<usize>>,
}

pub(super) fn split(unit: &mut Unit, source: &Function, denied: &dyn Fn(Inst) -> Freedoms) -> Result<Function, Error> {
    let (cfg, result) = (Cfg::new(source), flat_type(&mut unit.interface.module.decls, source.result)?);
    let blocks = source.blocks.keys().map(|_| BlockData::default()).collect();
    let out = Function { entry: source.entry, blocks, ..Function::new(result) };
    let (lanes, variables) = (SecondaryMap::new(), HashMap::default());
    let copied = copies::loads(&unit.interface.module.decls, source, &cfg);
    let mut splitter = Splitter {
        unit,
        source,
        denied,
        out,
        block: source.entry,
        lanes,
        total: 0,
        variables,
        copied,
        member_offsets: HashMap::default(),
        member_lanes: HashMap::default(),
    };
    cfg.order().iter().try_for_each(|&block| splitter.block(block))?;
    Ok(splitter.out)
}

pub(super) fn scalars(decls: &Decls, ty: Type) -> Result<Vec<Scalar>, Error> {
    layout::lanes(decls, ty).ok_or_else(|| {
        unsupported(match decls.type_kind(ty) {
            TypeKind::Pointer { .. } => {
                "linear IR cannot hold a pointer that is a parameter or is chosen at run time".into()
            }
            TypeKind::Raw(raw) => format!("linear IR cannot hold a value of Op{:?} in registers", raw.opcode),
            _ => format!(
                "linear IR cannot hold a value that is not a fixed number of scalars, at most {}; if its length is a \
                 specialization constant, freeze that",
                layout::MAX_LANES
            ),
        })
    })
}

/// A type with the same lanes and no nesting: nothing, a scalar, or a struct of scalars.
pub(super) fn flat_type(decls: &mut Decls, ty: Type) -> Result<Type, Error> {
    let scalars = scalars(decls, ty)?;
    let members: Vec<Type> = scalars.iter().map(|&scalar| decls.numeric_type(scalar.into(), false)).collect();
    Ok(match *members.as_slice() {
        [] => decls.void(),
        [only] => only,
        _ if decls.shape(ty).is_some_and(|shape| shape.is_vector()) => {
            decls.intern_type(TypeKind::Vector { element: members[0], count: members.len() as u8 })
        }
        _ => decls.intern_type(TypeKind::Struct { members }),
    })
}

impl Splitter<'_> {
    pub fn decls(&self) -> &Decls {
        &self.unit.interface.module.decls
    }

    pub fn writer(&mut self) -> Writer<'_> {
        Writer::new(&mut self.unit.interface.module.decls, &mut self.out, self.block)
    }

    fn block(&mut self, block: Block) -> Result<(), Error> {
        let data = &self.source.blocks[block];
        self.block = block;
        for &param in &data.params {
            let scalars = scalars(self.decls(), self.source.insts[param].ty)?;
            let lane = |scalar| {
                let ty = self.writer().ty(scalar);
                Value::from(self.out.add_param(block, ty))
            };
            self.lanes[param] = Some(scalars.into_iter().map(lane).collect());
        }
        for &inst in &data.insts {
            self.lanes[inst] = self.instruction(inst)?;
        }
        self.out.blocks[block].merge = data.merge.clone();
        self.out.blocks[block].terminator = self.terminator(data.terminator.clone())?;
        Ok(())
    }

    fn terminator(&mut self, mut terminator: Terminator) -> Result<Terminator, Error> {
        for edge in terminator.edges_mut() {
            edge.args = self.all_lanes(&edge.args)?;
        }
        match &mut terminator {
            Terminator::Branch { condition: value, .. } | Terminator::Switch { selector: value, .. } => {
                *value = self.lanes(*value)?[0];
            }
            Terminator::Return(result) => {
                let (lanes, ty) = (self.all_lanes(result.as_slice())?, self.out.result);
                *result = if lanes.len() > 1 {
                    Some(self.writer().builder.construct(ty, &lanes))
                } else {
                    lanes.first().copied()
                };
            }
            Terminator::Exit { opcode, args } if !args.is_empty() => {
                return Err(unsupported(format!("linear IR has no Op{opcode:?}")));
            }
            _ => {}
        }
        Ok(terminator)
    }

    pub fn lanes(&mut self, value: Value) -> Result<Lanes, Error> {
        let lanes = match value.kind() {
            ValueKind::Inst(inst) => match &self.lanes[inst] {
                Some(lanes) => lanes.clone(),
                None => return scalars(self.decls(), self.source.insts[inst].ty).map(|_| Lanes::new()),
            },
            ValueKind::Global(global) => self.constant(global)?,
        };
        self.total += lanes.len();
        if self.total > MAX_TOTAL {
            Err(unsupported("the function's values have too many lanes for linear IR"))
        } else {
            Ok(lanes)
        }
    }

    fn all_lanes(&mut self, values: &[Value]) -> Result<Lanes, Error> {
        values.iter().try_fold(Lanes::new(), |mut all, &value| {
            all.extend(self.lanes(value)?);
            Ok(all)
        })
    }

    /// An undefined value is zero, and a specialization constant is loaded.
    fn constant(&mut self, global: Global) -> Result<Lanes, Error> {
        scalars(self.decls(), self.decls().global_type(global))?;
        let (mut lanes, mut pending) = (Lanes::new(), vec![global]);
        while let Some(global) = pending.pop() {
            let ty = self.decls().global_type(global);
            let bits = match self.decls().global_kind(global) {
                GlobalKind::Composite(parts) => {
                    pending.extend(parts.iter().rev());
                    continue;
                }
                GlobalKind::Raw(_) => {
                    lanes.extend(self.specialization(global)?);
                    continue;
                }
                &GlobalKind::Scalar(bits) => bits,
                _ => 0,
            };
            lanes.extend(scalars(self.decls(), ty)?.into_iter().map(|scalar| self.writer().constant(scalar, bits)));
        }
        Ok(lanes)
    }

    /// The global variable at the root of a pointer. For a local variable, that is the private one that replaces it.
    pub fn variable(&self, root: Value) -> Option<Global> {
        root.global().or_else(|| self.variables.get(&root.inst()?).copied())
    }

    /// `None` for a pointer or handle.
    fn instruction(&mut self, inst: Inst) -> Result<Option<Lanes>, Error> {
        let data = &self.source.insts[inst];
        if self.decls().shape(data.ty).is_none() && layout::lanes(self.decls(), data.ty).is_none() {
            return self.defer(inst, data).map(|()| None);
        }
        Ok(Some(match data.op {
            Op::Call => {
                let callee =
                    data.callee().and_then(|callee| self.unit.interface.module.functions[callee].notes.name.as_ref());
                return Err(unsupported(format!(
                    "linear IR has no calls, and {} could not be inlined: it is too large, is imported, has a volatile \
                     parameter, or ends the invocation from a loop's continue construct",
                    callee.map_or("a function".into(), |name| format!("`{}`", name.escape_debug()))
                )));
            }
            Op::Copy | Op::Construct => self.all_lanes(&data.args)?,
            Op::Splat => Lanes::from_elem(self.lanes(data.args[0])?[0], scalars(self.decls(), data.ty)?.len()),
            Op::Extract | Op::Insert => self.part(data)?,
            Op::Store if data.args[1].inst().is_some_and(|load| self.copied.contains(&load)) => {
                self.call_intrinsic(data)?
            }
            Op::Load | Op::Store => match self.access(inst, data)? {
                Some(lanes) => lanes,
                None => self.call_intrinsic(data)?,
            },
            op if op.is_numeric() && !op.signature().is_intrinsic() => self.lanewise(data)?,
            _ => self.call_intrinsic(data)?,
        }))
    }

    fn defer(&mut self, inst: Inst, data: &InstData) -> Result<(), Error> {
        let decls = &mut self.unit.interface.module.decls;
        if let (Op::Var, Some((_, pointee))) = (data.op, decls.pointer(data.ty)) {
            let ty = decls.pointer_type(StorageClass::Private, pointee);
            let global = decls.declare_global(ty, GlobalKind::Variable { initializer: None });
            decls.global_notes_mut(global).name =
                self.source.inst_notes.get(&inst).and_then(|notes| notes.name.clone());
            self.variables.insert(inst, global);
            return Ok(());
        }
        let from = data.args.first().and_then(|&arg| decls.pointer(self.source.type_of(decls, arg)));
        let is_descriptor = data.op == Op::Load && matches!(from, Some((StorageClass::UniformConstant, _)));
        let can_wait = is_descriptor || self.copied.contains(&inst) || decls.effect(data) <= Effect::Pinned;
        if can_wait { Ok(()) } else { scalars(decls, data.ty).map(drop) }
    }

    /// The lanes of a value of type `whole` that hold its part `index`.
    fn lane_range(&mut self, whole: Type, index: usize) -> Result<Range<usize>, Error> {
        let decls = &self.unit.interface.module.decls;
        let TypeKind::Struct { members } = decls.type_kind(whole) else {
            let size = decls.part_type(whole, 0).map_or(Ok(0), |ty| scalars(decls, ty).map(|all| all.len()))?;
            return Ok(size * index..size * (index + 1));
        };
        let starts = self.member_lanes.entry(whole).or_insert_with(|| vec![0]);
        for &member in members.iter().take(index + 1).skip(starts.len() - 1) {
            starts.push(starts[starts.len() - 1] + scalars(decls, member)?.len());
        }
        Ok(starts[index]..starts[index + 1])
    }

    /// An `extract` or `insert`.
    fn part(&mut self, data: &InstData) -> Result<Lanes, Error> {
        let range = self.lane_range(self.source.type_of(self.decls(), data.args[0]), data.imm as usize)?;
        let known = data.args[0].inst().and_then(|inst| self.lanes[inst].as_ref()?.get(range.clone()));
        if let Some(part) = known.filter(|_| data.op == Op::Extract) {
            return Ok(part.into());
        }
        let mut lanes = self.lanes(data.args[0])?;
        let part = lanes.get_mut(range).ok_or_else(|| unsupported("a constant index is out of bounds"))?;
        if data.op == Op::Extract {
            return Ok((&*part).into());
        }
        part.copy_from_slice(&self.lanes(data.args[1])?);
        Ok(lanes)
    }

    /// An op on single lanes, or a `select` or `bitcast` of any number.
    fn lanewise(&mut self, data: &InstData) -> Result<Lanes, Error> {
        if !data.op.signature().is_lanewise() && data.op != Op::Bitcast {
            return Err(Error::Internal { cause: format!("`{}` was not split into lanes", data.op) });
        }
        let args: Vec<Lanes> = data.args.iter().map(|&arg| self.lanes(arg)).collect::<Result<_, _>>()?;
        let scalars = scalars(self.decls(), data.ty)?;
        let mut writer = self.writer();
        writer.builder.flags = Flags { non_uniform: false, ..data.flags };
        let lane = |(lane, scalar): (usize, Scalar)| {
            let args: Lanes = args.iter().map(|arg| arg[lane % arg.len()]).collect();
            if data.op == Op::Bitcast && writer.scalar(args[0]) == scalar {
                return args[0];
            }
            let ty = writer.ty(scalar);
            writer.builder.push(InstData::new(data.op, ty, args).with_imm(data.imm))
        };
        Ok(scalars.into_iter().enumerate().map(lane).collect())
    }
}
