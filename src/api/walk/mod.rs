//! A [`Listing`] as plain data, for tools that walk it. Names and numbers are those that it prints with.

pub mod parts;

use super::op::{Effect, Op};
use super::types::Type;
use crate::backend::{self, Listing};
use crate::formats::listing::Printer;
use crate::ir::{self, Raw, spv};
use parts::*;

impl Listing {
    /// A copy of its code that can be walked.
    pub fn kernels(&self) -> Vec<Kernel> {
        self.kernels
            .iter()
            .map(|kernel| Walker { listing: self, printer: Printer::new(self, kernel), kernel }.kernel())
            .collect()
    }
}

struct Walker<'a> {
    listing: &'a Listing,
    printer: Printer<'a>,
    kernel: &'a backend::Kernel,
}

impl Walker<'_> {
    fn kernel(&self) -> Kernel {
        let cfg = &self.printer.cfg;
        let block = |&at| if cfg.is_reachable(at) { self.block(&self.kernel.blocks[at]) } else { Block::default() };
        let name = self.printer.function(self.kernel.func).into();
        Kernel { name, pool: self.kernel.pool.clone(), blocks: cfg.layout().iter().map(block).collect() }
    }

    fn block(&self, data: &backend::BlockData) -> Block {
        let edges = data.terminator.edges().iter();
        Block {
            params: self.registers(&data.params),
            instructions: data.insts.iter().map(|inst| self.instruction(inst)).collect(),
            reads: self.registers(data.terminator.operands()),
            successors: edges.map(|edge| (self.printer.blocks[edge.block], self.registers(&edge.args))).collect(),
            terminator: match &data.terminator {
                backend::Terminator::Jump(_) => Terminator::Jump,
                backend::Terminator::Branch { .. } => Terminator::Branch,
                backend::Terminator::Switch { cases, .. } => Terminator::Switch(cases.clone()),
                backend::Terminator::Return(_) => Terminator::Return,
                backend::Terminator::Exit(opcode) => Terminator::Exit(self.exit(*opcode)),
                backend::Terminator::Unreachable => Terminator::Unreachable,
            },
            construct: Construct::of(&data.merge, &self.printer.blocks),
        }
    }

    fn exit(&self, opcode: spv::Op) -> Spirv {
        Spirv::of(&self.listing.interface.module.decls, &Raw::new(opcode, []))
    }

    fn opcode(&self, inst: &backend::Inst) -> Opcode {
        match (inst.opcode, inst.declared) {
            (_, Some(it)) => Opcode::Declared(self.listing.target.data().declared[it.number as usize].name.clone()),
            (backend::Opcode::Alu(op), _) => Opcode::Op(Op::of(op)),
            (backend::Opcode::Load(_), _) => Opcode::Load,
            (backend::Opcode::Store(_), _) => Opcode::Store,
            (backend::Opcode::Intrinsic(intrinsic), _) => {
                Opcode::Intrinsic(self.intrinsic(&self.listing.interface.intrinsics[intrinsic]))
            }
            (backend::Opcode::Merge, _) => Opcode::Merge,
            (backend::Opcode::Exit(spv::Op::Return), _) => Opcode::Return,
            (backend::Opcode::Exit(opcode), _) => Opcode::Exit(self.exit(opcode)),
        }
    }

    fn intrinsic(&self, intrinsic: &backend::Intrinsic) -> Intrinsic {
        let module = &self.listing.interface.module;
        let core = backend::Intrinsic::core(module, intrinsic.func);
        let raw = core.and_then(|data| module.decls.template(data));
        let is_opaque = raw.is_some_and(|raw| module.decls.opaque(raw).is_some());
        Intrinsic {
            name: self.printer.function(intrinsic.func).into(),
            op: if is_opaque { Op::Opaque } else { core.map_or(Op::Copy, |data| Op::of(data.op)) },
            instruction: raw.map(|raw| Spirv::of(&module.decls, raw)),
            effect: Effect::of(intrinsic.effect),
            params: intrinsic.params.iter().copied().map(unsigned).collect(),
            results: intrinsic.results.iter().copied().map(unsigned).collect(),
        }
    }

    fn instruction(&self, inst: &backend::Inst) -> Instruction {
        let predicate = |guard: backend::Guard| backend::SourceOperand { not: guard.negated, ..guard.reg.into() };
        let address = inst.address().map(|address| backend::Operand::Memory(address).into());
        let combined = inst.combine.map(|(_, guard)| predicate(guard));
        let sources = address.into_iter().chain(inst.sources.iter().copied()).chain(combined);
        Instruction {
            mnemonic: self.printer.mnemonic(inst),
            destinations: self.registers(&inst.dests),
            sources: sources.map(|source| self.source(source)).collect(),
            guard: inst.guard.map(|guard| self.source(predicate(guard))),
            text: self.printer.inst(inst),
            opcode: self.opcode(inst),
            ty: unsigned(inst.ty),
            reversed: inst.reversed,
            scale: inst.scale,
            saturate: inst.saturate,
            combine: inst.combine.map(|(op, _)| Op::of(op)),
            join: inst.join,
        }
    }

    fn source(&self, backend::SourceOperand { operand, abs, neg, not }: backend::SourceOperand) -> Source {
        let operand = match operand {
            backend::Operand::Reg(reg) => Operand::Register(self.register(reg)),
            backend::Operand::Imm(bits) => Operand::Immediate(bits),
            backend::Operand::Pool(word) => Operand::Pool(word),
            backend::Operand::Memory(address) => Operand::Memory {
                resource: self.printer.resource(address.resource).into(),
                index: address.index.map(|index| self.register(index)),
                offset: address.offset,
            },
        };
        Source { operand, abs, neg, not }
    }

    fn register(&self, reg: backend::Reg) -> Register {
        let data = self.kernel.regs[reg];
        Register { number: self.printer.numbers[reg], bits: data.bits, scalar: data.scalar }
    }

    fn registers(&self, regs: &[backend::Reg]) -> Vec<Register> {
        regs.iter().map(|&reg| self.register(reg)).collect()
    }
}

fn unsigned(scalar: ir::Scalar) -> Type {
    Type::number(scalar.into(), false)
}

#[cfg(test)]
mod tests {
    use super::parts::Operand;
    use crate::{Level, Module, Optimizer, Options, RandomModules, Target};
    use proptest::strategy::{Strategy, ValueTree};
    use proptest::test_runner::TestRunner;
    use std::collections::HashSet;

    fn compile(module: &Module) -> Result<crate::Listing, crate::support::error::Error> {
        let options = Options::default().level(Level::O1).target(Target::named("rdna2")?);
        Ok(Optimizer::new(options)?.compile(module)?.listing)
    }

    #[test]
    fn a_walk_has_the_lines_of_the_listing_and_reads_only_what_is_written() {
        let mut runner = TestRunner::deterministic();
        let mut listings = std::iter::repeat_with(|| RandomModules::new().new_tree(&mut runner).unwrap().current())
            .take(40)
            .filter_map(|module| compile(&module).ok());
        let listing = listings.find(|listing| listing.to_string().contains("branch")).unwrap();
        let (text, mut written) = (listing.to_string(), HashSet::new());
        let mut rest = text.as_str();
        for (number, block) in listing.kernels()[0].blocks.iter().enumerate() {
            rest = rest.split_once(&format!("\nb{number}")).unwrap().1;
            written.extend(block.params.iter().copied());
            for instruction in &block.instructions {
                rest = rest.split_once(&instruction.text).unwrap().1;
                for source in instruction.sources.iter().chain(&instruction.guard) {
                    assert!(!matches!(&source.operand, Operand::Register(read) if !written.contains(read)));
                }
                assert!(instruction.destinations.iter().all(|&register| written.insert(register)));
            }
            assert!(block.reads.iter().all(|register| written.contains(register)));
            for (next, _) in &block.successors {
                assert!(rest.lines().nth(1).unwrap().contains(&format!("b{next}")));
            }
        }
        assert!(!written.is_empty());
    }
}
