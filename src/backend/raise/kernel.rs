//! Turns one kernel into an IR function.

use super::Raised;
use super::access::{Access, Memory};
use super::values::Lanes;
use crate::backend::legal::result_type;
use crate::backend::{Address, Edge, Guard, Inst, Interface, Kernel, Opcode, Operand, Reg, Terminator};
use crate::ir::{self, Args, Block, Builder, Effect, Func, Function, InstData, Merge, Module, Op, Scalar, Value};
use crate::support::hash::HashMap;
use cranelift_entity::{PrimaryMap, SecondaryMap};

struct Raiser<'a> {
    interface: &'a Interface,
    kernel: &'a Kernel,
    builder: Builder<'a>,
    functions: &'a mut PrimaryMap<Func, Function>,
    memory: &'a mut Memory,
    /// The IR value of each register, with the type that its definition gave it.
    values: SecondaryMap<Reg, Option<Value>>,
    /// The casts made so far, by the block that has them.
    casts: HashMap<(Block, Reg, Scalar), Value>,
}

/// The function keeps the numbers of the kernel's blocks.
pub fn raise(interface: &Interface, kernel: &Kernel, module: &mut Module, memory: &mut Memory) -> Raised<Function> {
    let declared = &interface.module.functions[kernel.func];
    let mut function = Function {
        notes: declared.notes.clone(),
        entry: kernel.entry,
        blocks: kernel.blocks.keys().map(|_| ir::BlockData::default()).collect(),
        ..Function::new(declared.result)
    };
    let builder = Builder::new(&mut module.decls, &mut function, kernel.entry);
    let (functions, values, casts) = (&mut module.functions, SecondaryMap::new(), HashMap::default());
    let mut raiser = Raiser { interface, kernel, builder, functions, memory, values, casts };
    raiser.parameters(declared);
    kernel.cfg().order().iter().try_for_each(|&block| raiser.block(block))?;
    Ok(function)
}

impl Raiser<'_> {
    fn parameters(&mut self, declared: &Function) {
        let mut lanes = Vec::new();
        for old in declared.params() {
            let param = self.builder.function.add_param(self.kernel.entry, declared.insts[*old].ty);
            self.builder.function.inst_notes.extend(declared.inst_notes.get(old).map(|notes| (param, notes.clone())));
            lanes.extend(self.builder.split(param.into()));
        }
        self.define(&self.kernel.blocks[self.kernel.entry].params, &lanes);
    }

    fn define(&mut self, regs: &[Reg], values: &[Value]) {
        regs.iter().zip(values).for_each(|(&reg, &value)| self.values[reg] = Some(value));
    }

    fn add_params(&mut self, block: Block, regs: &[Reg]) {
        for &reg in regs {
            let ty = self.builder.scalar_type(Scalar::untyped(self.kernel.regs[reg].bits));
            self.values[reg] = Some(self.builder.function.add_param(block, ty).into());
        }
    }

    fn block(&mut self, block: Block) -> Raised<()> {
        let data = &self.kernel.blocks[block];
        self.builder.block = block;
        if block != self.kernel.entry {
            self.add_params(block, &data.params);
        }
        let mut merge = data.merge.clone();
        // Guards split a block, and a loop's header has to stay the target of its back edge.
        if let Merge::Loop { continuing, .. } = &mut merge {
            let body = self.builder.function.add_block();
            *continuing = if *continuing == block { body } else { *continuing };
            self.builder.function.blocks[block].merge = std::mem::take(&mut merge);
            self.builder.end(ir::Terminator::Jump(body.into()));
            self.builder.block = body;
        }
        data.insts.iter().try_for_each(|inst| self.inst(inst))?;
        let terminator = self.terminator(&data.terminator)?;
        self.builder.function.blocks[self.builder.block].merge = merge;
        self.builder.end(terminator);
        Ok(())
    }

    fn read(&mut self, reg: Reg, scalar: Scalar) -> Raised<Value> {
        let value = self.values[reg].ok_or("a register is used where it is not defined")?;
        let cast = self.casts.entry((self.builder.block, reg, scalar));
        Ok(*cast.or_insert_with(|| self::cast(&mut self.builder, value, scalar)))
    }

    fn read_all(&mut self, regs: &[Reg]) -> Raised<Args> {
        regs.iter().map(|&reg| self.read(reg, Scalar::untyped(self.kernel.regs[reg].bits))).collect()
    }

    fn terminator(&mut self, terminator: &Terminator) -> Raised<ir::Terminator> {
        let edge = |edge: &Edge| Ok(ir::Edge { block: edge.block, args: self.read_all(&edge.args)? });
        let mut edges = terminator.edges().iter().map(edge).collect::<Raised<Vec<_>>>()?;
        let (operands, result) = (self.read_all(terminator.operands())?, self.builder.function.result);
        Ok(match terminator {
            Terminator::Jump(_) => ir::Terminator::Jump(edges.remove(0)),
            Terminator::Branch { .. } => {
                ir::Terminator::Branch { condition: operands[0], edges: [edges.remove(0), edges.remove(0)] }
            }
            Terminator::Switch { cases, .. } => {
                ir::Terminator::Switch { selector: operands[0], cases: cases.clone(), edges }
            }
            Terminator::Return(_) if result == self.builder.decls.void() => ir::Terminator::Return(None),
            Terminator::Return(_) => ir::Terminator::Return(Some(self.builder.gather(result, &operands))),
            &Terminator::Exit(opcode) => ir::Terminator::Exit { opcode, args: Args::new() },
            Terminator::Unreachable => ir::Terminator::Unreachable,
        })
    }

    fn inst(&mut self, inst: &Inst) -> Raised<()> {
        match inst.guard {
            Some(guard) if self.is_harmless(inst) => {
                let (condition, value) = (self.holds(guard)?, self.compute(inst)?);
                let ty = self.builder.type_of(value);
                let args = [condition, value, self.builder.decls.undef(ty).into()];
                self.values[inst.dests[0]] = Some(self.builder.op(Op::Select, ty, &args));
            }
            None if !matches!(inst.opcode, Opcode::Exit(_)) => self.perform(inst)?,
            guard => self.branch_around(inst, guard)?,
        }
        Ok(())
    }

    /// Whether running `inst` when its guard is off, or undefined, could not be noticed.
    fn is_harmless(&self, inst: &Inst) -> bool {
        let is_safe = |operand| match operand {
            Operand::Memory(address) => self.interface.is_always_there(address),
            _ => true,
        };
        let is_pure = inst.opcode == Opcode::Merge || inst.op().is_some_and(|op| op.effect() == Effect::Pure);
        is_pure && inst.sources.iter().all(|source| is_safe(source.operand))
    }

    fn branch_around(&mut self, inst: &Inst, guard: Option<Guard>) -> Raised<()> {
        let condition = guard.map_or(Ok(self.builder.number(Scalar::BOOL, 1)), |guard| self.holds(guard))?;
        let undefined = |&dest: &Reg| {
            let ty = self.builder.scalar_type(Scalar::untyped(self.kernel.regs[dest].bits));
            self.builder.decls.undef(ty).into()
        };
        let skipped: Args = inst.dests.iter().map(undefined).collect();
        let (inner, merge) = self.builder.only_if(condition, true, &skipped);
        self.builder.block = inner;
        self.perform(inst)?;
        let terminator = match inst.opcode {
            Opcode::Exit(ir::spv::Op::Return) => ir::Terminator::Return(None),
            Opcode::Exit(opcode) => ir::Terminator::Exit { opcode, args: Args::new() },
            _ => ir::Terminator::Jump(ir::Edge { block: merge, args: self.read_all(&inst.dests)? }),
        };
        self.builder.end(terminator);
        self.builder.block = merge;
        self.add_params(merge, &inst.dests);
        Ok(())
    }

    fn holds(&mut self, guard: Guard) -> Raised<Value> {
        let value = self.read(guard.reg, Scalar::BOOL)?;
        Ok(if guard.negated { self.builder.apply(Op::Not, Scalar::BOOL, &[value]) } else { value })
    }

    /// Emits the effect of `inst`, ignoring its guard.
    fn perform(&mut self, inst: &Inst) -> Raised<()> {
        let results = match inst.opcode {
            Opcode::Alu(_) | Opcode::Merge => vec![self.compute(inst)?],
            Opcode::Load(address) | Opcode::Store(address) => {
                let (stored, size) = (self.sources(inst)?, u32::from(inst.ty.bits / 8));
                let component = |index: u32| {
                    let offset = address.offset.wrapping_add(index.wrapping_mul(size));
                    self.access(Address { offset, ..address }, inst.ty.bits, stored.get(index as usize).copied())
                };
                (0..inst.components()).map(component).collect::<Raised<_>>()?
            }
            Opcode::Intrinsic(intrinsic) => {
                let (func, sources) = (self.interface.intrinsics[intrinsic].func, self.sources(inst)?);
                let callee = &self.interface.module.functions[func];
                let pass = |(&param, value): (&ir::Inst, Value)| self.builder.cast(value, callee.insts[param].ty);
                let call = InstData::new(Op::Call, callee.result, callee.params().iter().zip(sources).map(pass));
                let result = self.builder.push(call.with_imm(func.as_u32()));
                self.builder.split(result)
            }
            Opcode::Exit(_) => Vec::new(),
        };
        self.define(&inst.dests, &results);
        Ok(())
    }

    fn access(&mut self, address: Address, bits: u8, stored: Option<Value>) -> Raised<Value> {
        let mut offset = self.builder.number(Scalar::I32, address.offset.into());
        if let Some(index) = address.index {
            let args = [self.read(index, Scalar::I32)?, offset];
            offset = self.builder.apply(Op::IAdd, Scalar::I32, &args);
        }
        let access = Access { resource: self.interface.resources[address.resource], bits, offset, stored };
        self.memory.access(&mut self.builder, self.functions, access)
    }

    /// The result of an op or a `merge`.
    fn compute(&mut self, inst: &Inst) -> Raised<Value> {
        let (op, mut args) = (inst.op().unwrap_or(Op::Select), self.sources(inst)?);
        if inst.reversed && args.len() >= 2 {
            args.swap(0, 1);
        }
        let ty = result_type(op, inst.ty, self.kernel.regs[inst.dests[0]].bits);
        let data = InstData::new(op, self.builder.scalar_type(ty), args);
        let mut value = self.builder.push(data.with_imm(inst.declared.map_or(0, |declared| declared.number)));
        if inst.scale != 0 {
            let factor = self.builder.number(ty, ty.encode(libm::exp2(inst.scale.into())));
            value = self.builder.apply(Op::FMul, ty, &[value, factor]);
        }
        if inst.saturate {
            value = self.builder.apply(Op::FSat, ty, &[value]);
        }
        if let Some((op, guard)) = inst.combine {
            let other = self.holds(guard)?;
            value = self.builder.apply(op, ty, &[value, other]);
        }
        Ok(value)
    }

    fn sources(&mut self, inst: &Inst) -> Raised<Args> {
        (0..inst.sources.len()).map(|slot| self.source(inst, slot)).collect()
    }

    fn source(&mut self, inst: &Inst, slot: usize) -> Raised<Value> {
        let (source, ty) = (inst.sources[slot], self.interface.source_type(inst, slot));
        let value = match source.operand {
            Operand::Reg(reg) => self.read(reg, ty)?,
            Operand::Imm(bits) => self.builder.number(ty, bits),
            Operand::Memory(address) if ty == Scalar::float(16) => {
                let word = self.access(address, 32, None)?;
                let float = cast(&mut self.builder, word, Scalar::F32);
                self.builder.apply(Op::FConvert, ty, &[float])
            }
            Operand::Memory(address) => {
                let loaded = self.access(address, crate::analysis::layout::stored(ty).bits, None)?;
                cast(&mut self.builder, loaded, ty)
            }
            Operand::Pool(word) => {
                let word = u64::from(self.kernel.pool[word as usize]);
                self.builder
                    .number(ty, if ty == Scalar::float(16) { ty.encode(Scalar::F32.decode(word)) } else { word })
            }
        };
        let (abs, neg) = if ty.is_float() { (Op::FAbs, Op::FNeg) } else { (Op::IAbs, Op::INeg) };
        let modifiers = [(source.abs, abs), (source.neg, neg), (source.not, Op::Not)];
        Ok(modifiers
            .into_iter()
            .filter(|&(is_set, _)| is_set)
            .fold(value, |value, (_, op)| self.builder.apply(op, ty, &[value])))
    }
}

fn cast(builder: &mut Builder, value: Value, to: Scalar) -> Value {
    let ty = builder.scalar_type(to);
    builder.cast(value, ty)
}
