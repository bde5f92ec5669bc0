//! Reading one kernel. What is read is well formed, but need not be legal on its target.

use super::read::{Fault, Line, Parsed, Scope};
use super::{MIRRORED, converts, usual_type};
use crate::analysis::layout;
use crate::backend::legal::{is_well_ended, result_type};
use crate::backend::{
    Address, BlockData, Declared, Edge, Guard, Inst, Intr, Intrinsic, Kernel, Opcode, Operand, Reg, RegData, Slot,
    SourceOperand, Terminator,
};
use crate::ir::literal::{parse_opcode, parse_scalar, parse_shape};
use crate::ir::{Block, Func, Merge, Op, Scalar, spv};
use crate::support::hash::HashMap;
use crate::target::{Class, Description, op_named};

pub(super) struct KernelReader<'a, 's> {
    scope: &'s mut Scope<'a>,
    kernel: Kernel,
    blocks: HashMap<&'a str, Block>,
    regs: HashMap<&'a str, Reg>,
}

fn is_label(line: &Line) -> bool {
    line.rest().ends_with(':')
}

fn is_reg(word: &str) -> bool {
    word.strip_prefix(['%', 'p', 's']).is_some_and(|number| number.parse::<u32>().is_ok())
}

fn number(word: &str) -> Option<u32> {
    parse_scalar(Scalar::I32, word).map(|bits| bits as u32)
}

/// Items with commas between them.
fn list<'a, T>(line: &mut Line<'a>, mut item: impl FnMut(&mut Line<'a>) -> Parsed<'a, T>) -> Parsed<'a, Vec<T>> {
    let mut items = vec![item(line)?];
    while line.eat(",") {
        items.push(item(line)?);
    }
    Ok(items)
}

/// A list in brackets, which may be empty or left out.
fn bracketed<'a, T>(line: &mut Line<'a>, item: impl FnMut(&mut Line<'a>) -> Parsed<'a, T>) -> Parsed<'a, Vec<T>> {
    if !line.eat("(") || line.eat(")") {
        return Ok(Vec::new());
    }
    let items = list(line, item)?;
    line.expect(")").map(|()| items)
}

fn exit_opcode<'a>(line: &mut Line<'a>) -> Parsed<'a, spv::Op> {
    use spv::Op::{IgnoreIntersectionKHR, Kill, TerminateInvocation, TerminateRayKHR};
    let ends =
        |opcode: &spv::Op| matches!(opcode, Kill | TerminateInvocation | IgnoreIntersectionKHR | TerminateRayKHR);
    line.take("an opcode such as `OpKill`", |word| parse_opcode(word).filter(ends))
}

impl<'a, 's> KernelReader<'a, 's> {
    /// `lines` start with `kernel`.
    pub fn read(scope: &'s mut Scope<'a>, lines: &[Line<'a>], others: &[Kernel]) -> Parsed<'a, Kernel> {
        let mut line = lines[0];
        line.expect("kernel")?;
        line.expect("@")?;
        let is_new = |func: &Func| others.iter().all(|other| other.func != *func);
        let func =
            line.take("a function that has no kernel yet", |name| scope.functions.get(name).copied().filter(is_new))?;
        line.finish()?;
        let mut reader =
            KernelReader { scope, kernel: Kernel::new(func), blocks: HashMap::default(), regs: HashMap::default() };
        let first =
            lines.iter().position(is_label).ok_or_else(|| Fault(lines[0].rest(), "the kernel has no block".into()))?;
        for mut line in lines[1..first].iter().copied() {
            line.expect("pool")?;
            reader.kernel.pool.extend(list(&mut line, |line| line.take("a 32-bit word", number))?);
            line.finish()?;
        }
        let sections: Vec<_> = lines[first..].chunk_by(|_, next| !is_label(next)).collect();
        reader.kernel.blocks = sections.iter().map(|_| BlockData::default()).collect();
        let blocks: Vec<(Block, &[Line])> = reader.kernel.blocks.keys().zip(sections).collect();
        blocks.iter().try_for_each(|&(block, lines)| reader.label(block, lines[0]))?;
        blocks.iter().try_for_each(|&(block, lines)| reader.block(block, lines))?;
        reader.check_signature(&blocks)?;
        Ok(reader.kernel)
    }

    /// The entry block's parameters and what is returned must be the lanes of the function's.
    fn check_signature(&self, blocks: &[(Block, &[Line<'a>])]) -> Parsed<'a, ()> {
        let (module, kernel) = (&self.scope.interface.module, &self.kernel);
        let function = &module.functions[kernel.func];
        let fit = |regs: &[Reg], types: &[crate::ir::Type]| {
            let lanes: Option<Vec<_>> = types.iter().map(|&ty| layout::lanes(&module.decls, ty)).collect();
            lanes.is_some_and(|lanes| {
                lanes.concat().iter().map(|lane| lane.bits).eq(regs.iter().map(|&reg| kernel.regs[reg].bits))
            })
        };
        let params: Vec<_> = function.params().iter().map(|&param| function.insts[param].ty).collect();
        let misfit = |line: &Line<'a>| Err(Fault(line.rest(), "this does not fit the function's signature".into()));
        if !fit(&kernel.blocks[kernel.entry].params, &params) {
            return misfit(&blocks[0].1[0]);
        }
        blocks.iter().try_for_each(|&(block, lines)| match &kernel.blocks[block].terminator {
            Terminator::Return(regs) if !fit(regs, &[function.result]) => misfit(&lines[lines.len() - 1]),
            _ => Ok(()),
        })
    }

    fn label(&mut self, block: Block, mut line: Line<'a>) -> Parsed<'a, ()> {
        let name = line.next();
        if self.blocks.insert(name, block).is_some() {
            return Err(Fault(name, format!("there is already a block `{name}`")));
        }
        self.kernel.blocks[block].params = bracketed(&mut line, |line| {
            let name = line.take("a register", |word| is_reg(word).then_some(word))?;
            let usual = if name.starts_with('p') { 1 } else { 32 };
            let width = |word: &str| word.parse().ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64));
            self.define(name, if line.eat(":") { line.take("a width", width)? } else { usual })
        })?;
        line.expect(":")?;
        line.finish()
    }

    fn block(&mut self, block: Block, lines: &[Line<'a>]) -> Parsed<'a, ()> {
        let [_, insts @ .., last] = lines else { return Err(Fault(lines[0].rest(), "the block is empty".into())) };
        for line in insts {
            let inst = self.inst(&mut { *line })?;
            self.scope
                .interface
                .is_well_formed(&self.kernel, &inst)
                .map_err(|cause| Fault(line.rest(), cause.into()))?;
            self.kernel.blocks[block].insts.push(inst);
        }
        let mut line = *last;
        self.kernel.blocks[block].terminator = self.terminator(&mut line)?;
        if line.eat("merge") {
            let merge = self.target(&mut line)?;
            self.kernel.blocks[block].merge = match line.eat("continue") {
                true => Merge::Loop { merge, continuing: self.target(&mut line)?, control: [0].into_iter().collect() },
                false => Merge::Selection { merge, control: 0 },
            };
        }
        line.finish()?;
        is_well_ended(&self.kernel, block).map_err(|cause| Fault(last.rest(), cause.into()))
    }

    fn define(&mut self, name: &'a str, bits: u8) -> Parsed<'a, Reg> {
        if name.starts_with('p') != (bits == 1) {
            return Err(Fault(name, "predicates, and no other registers, are named like `p0`".into()));
        }
        let reg = self.kernel.regs.push(RegData { bits, scalar: name.starts_with('s') });
        self.regs.insert(name, reg).map_or(Ok(reg), |_| Err(Fault(name, format!("`{name}` is defined twice"))))
    }

    fn reg(&self, line: &mut Line<'a>) -> Parsed<'a, Reg> {
        line.take("a register that is defined above", |name| self.regs.get(name).copied())
    }

    fn guard(&self, line: &mut Line<'a>) -> Parsed<'a, Guard> {
        Ok(Guard { negated: line.eat("!"), reg: self.reg(line)? })
    }

    fn target(&self, line: &mut Line<'a>) -> Parsed<'a, Block> {
        let is_later = |&block: &Block| block != self.kernel.entry;
        line.take("a block other than the first", |name| self.blocks.get(name).copied().filter(is_later))
    }

    fn edge(&self, line: &mut Line<'a>) -> Parsed<'a, Edge> {
        Ok(Edge { block: self.target(line)?, args: bracketed(line, |line| self.reg(line))?.into() })
    }

    fn terminator(&self, line: &mut Line<'a>) -> Parsed<'a, Terminator> {
        let start = *line;
        let comma_edge = |line: &mut Line<'a>| line.expect(",").and_then(|()| self.edge(line));
        Ok(match line.next() {
            "jump" => Terminator::Jump(self.edge(line)?),
            "branch" => {
                Terminator::Branch { condition: self.reg(line)?, edges: [comma_edge(line)?, comma_edge(line)?] }
            }
            "switch" => {
                let selector = self.reg(line)?;
                [",", "default", ":"].into_iter().try_for_each(|word| line.expect(word))?;
                let (mut cases, mut edges) = (Vec::new(), vec![self.edge(line)?]);
                while line.eat(",") {
                    cases.push(
                        line.take("a case", |word| parse_scalar(Scalar::int(self.kernel.regs[selector].bits), word))?,
                    );
                    line.expect(":")?;
                    edges.push(self.edge(line)?);
                }
                Terminator::Switch { selector, cases, edges }
            }
            "return" if line.rest().is_empty() => Terminator::Return(Default::default()),
            "return" => Terminator::Return(list(line, |line| self.reg(line))?.into()),
            "exit" => Terminator::Exit(exit_opcode(line)?),
            "unreachable" => Terminator::Unreachable,
            _ => return Err(start.expected("a terminator at the end of the block")),
        })
    }

    fn address(&self, line: &mut Line<'a>) -> Parsed<'a, Address> {
        let resource = line.take("a resource", |name| self.scope.resources.get(name).copied())?;
        let mut address = Address { resource, index: None, align: Address::MAX_ALIGN, offset: 0 };
        line.expect("[")?;
        if is_reg(line.peek()) {
            address.index = Some(self.reg(line)?);
            line.expect(":")?;
            address.align = line.take("a power of two", |word| number(word).filter(|align| align.is_power_of_two()))?;
            line.expect("+")?;
        }
        address.offset = line.take("an offset", number)?;
        line.expect("]").map(|()| address)
    }

    fn source(&self, line: &mut Line<'a>, ty: Scalar) -> Parsed<'a, SourceOperand> {
        let (not, neg, abs) = (line.eat("!") || line.eat("~"), line.eat("-"), line.eat("|"));
        let operand = match line.peek() {
            word if is_reg(word) => Operand::Reg(self.reg(line)?),
            word if self.scope.resources.contains_key(word) => Operand::Memory(self.address(line)?),
            "k" => {
                ["k", "["].into_iter().try_for_each(|word| line.expect(word))?;
                let offset = line.take("a multiple of 4", |word| number(word).filter(|offset| offset % 4 == 0))?;
                line.expect("]")?;
                Operand::Pool(offset / 4)
            }
            _ => {
                let bits =
                    |word| parse_scalar(ty, &format!("{}{word}", if neg { "-" } else { "" })).filter(|_| !not && !abs);
                return Ok(Operand::Imm(line.take(&format!("an operand of type {ty}"), bits)?).into());
            }
        };
        if abs {
            line.expect("|")?;
        }
        Ok(SourceOperand { operand, abs, neg, not })
    }

    fn intrinsic(&mut self, line: &mut Line<'a>) -> Parsed<'a, Intr> {
        line.expect("@")?;
        let Scope { interface, functions, intrinsics, .. } = &mut *self.scope;
        line.take("a function from scalars to scalars", |name| {
            let func = *functions.get(name)?;
            if let Some(&known) = intrinsics.get(&func) {
                return Some(known);
            }
            let added = interface.intrinsics.push(Intrinsic::new(&interface.module, func)?);
            intrinsics.insert(func, added);
            Some(added)
        })
    }

    fn inst(&mut self, line: &mut Line<'a>) -> Parsed<'a, Inst> {
        let guard = if line.eat("@") { Some(self.guard(line)?) } else { None };
        let word = line.next();
        let mnemonic = Mnemonic::parse(word, self.scope.target.data())
            .ok_or_else(|| Fault(word, format!("`{word}` is not an instruction")))?;
        let (mut inst, mut dests) = (Inst { guard, ..mnemonic.inst }, Vec::new());
        let has_many = !matches!(mnemonic.kind, "op" | "merge");
        while is_reg(line.peek()) && (has_many || dests.is_empty()) {
            dests.push(line.next());
            line.expect(",")?;
        }
        let mut widths =
            vec![inst.op().map_or(inst.ty, |op| result_type(op, inst.ty, mnemonic.result)).bits; dests.len()];
        match mnemonic.kind {
            "ld" => inst.opcode = Opcode::Load(self.address(line)?),
            "quit" if line.eat("OpReturn") => inst.opcode = Opcode::Exit(spv::Op::Return),
            "quit" => inst.opcode = Opcode::Exit(exit_opcode(line)?),
            "intrinsic" => {
                let intrinsic = self.intrinsic(line)?;
                let Intrinsic { params, results, .. } = &self.scope.interface.intrinsics[intrinsic];
                let mut types = params.iter().copied();
                inst.opcode = Opcode::Intrinsic(intrinsic);
                inst.sources = bracketed(line, |line| self.source(line, types.next().unwrap_or(Scalar::I32)))?.into();
                widths.iter_mut().zip(results).for_each(|(width, result)| *width = result.bits);
            }
            kind => {
                if kind == "st" {
                    inst.opcode = Opcode::Store(self.address(line)?);
                    line.expect(",")?;
                }
                self.sources(line, &mut inst, mnemonic.combine)?;
            }
        }
        if line.eat("at") {
            inst.slot = Some(line.take("a slot such as `r0.4`", |word| {
                let (register, byte) = word.strip_prefix('r')?.split_once('.')?;
                Some(Slot { register: register.parse().ok()?, byte: byte.parse().ok()? })
            })?);
        }
        line.finish()?;
        inst.dests =
            dests.into_iter().zip(widths).map(|(name, bits)| self.define(name, bits)).collect::<Parsed<_>>()?;
        Ok(inst)
    }

    fn sources(&self, line: &mut Line<'a>, inst: &mut Inst, combine: Option<Op>) -> Parsed<'a, ()> {
        loop {
            inst.sources.push(self.source(line, inst.plain_source_type(inst.sources.len()))?);
            if let Some(op) = combine.filter(|_| Some(inst.sources.len()) == inst.arity()) {
                line.expect(",")?;
                inst.combine = Some((op, self.guard(line)?));
            }
            if !line.eat(",") {
                return Ok(());
            }
        }
    }
}

/// What an opcode and its suffixes say.
struct Mnemonic<'a> {
    /// `op`, `intrinsic`, or the opcode itself.
    kind: &'a str,
    /// It has no operands yet, and the opcode only of an op or a `merge`.
    inst: Inst,
    /// The width of a conversion's result.
    result: u8,
    combine: Option<Op>,
}

impl<'a> Mnemonic<'a> {
    fn parse(word: &'a str, target: &Description) -> Option<Mnemonic<'a>> {
        let mut parts = word.split('.');
        let name = parts.next()?;
        let mirrored = MIRRORED.iter().find(|&&(_, known)| known == name).map(|&(op, _)| op);
        let declared = (0..).zip(&target.declared).find(|(_, declaration)| declaration.name == name);
        let op = declared.map(|_| Op::Declared).or(mirrored).or_else(|| op_named(name));
        let kind = match name {
            _ if op.is_some() => "op",
            "ld" | "st" | "merge" | "quit" => name,
            _ => Class::ALL.iter().any(|class| class.name() == name).then_some("intrinsic")?,
        };
        let mut inst = Inst::new(op.map_or(Opcode::Merge, Opcode::Alu), usual_type(op), [], []);
        let (mut types, mut combine) = (Vec::new(), None);
        inst.reversed = mirrored.is_some();
        for part in parts {
            let power =
                |factor: &str| factor.parse::<u128>().ok().filter(|n| n.is_power_of_two()).map(|n| n.ilog2() as i8);
            match part {
                "rev" => inst.reversed = true,
                "sat" => inst.saturate = true,
                "join" => inst.join = true,
                "and" | "or" | "xor" => combine = Op::named(part),
                _ if part.starts_with('x') => inst.scale = power(&part[1..])?,
                _ if part.starts_with('d') => inst.scale = -power(&part[1..])?,
                _ => types.push(parse_shape(part).filter(|(shape, _)| shape.is_scalar())?.0.scalar),
            }
        }
        if let Some((number, declaration)) = declared {
            types.is_empty().then_some(())?;
            (inst.declared, inst.ty) = (Some(Declared::new(target, number)), declaration.result);
        }
        let result = match (types.as_slice(), converts(op)) {
            ([], _) | ([_], false) => 32,
            ([result, _], true) => result.bits,
            _ => return None,
        };
        inst.ty = types.last().copied().unwrap_or(inst.ty);
        Some(Mnemonic { kind, inst, result, combine })
    }
}
