//! A [`Listing`] as plain data, for tools that walk it. Names and numbers are those that it prints with.

use crate::backend::{self, Listing};
use crate::formats::listing::Printer;

/// The code of one entry point or function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name in the listing.
    pub name: String,
    /// The words of its constant pool.
    pub pool: Vec<u32>,
    /// `blocks[n]` prints as `bn`. The first is the entry, and its parameters are the kernel's.
    pub blocks: Vec<Block>,
}

/// A basic block. One that no path reaches is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// The registers that each edge to it sets.
    pub params: Vec<Register>,
    /// All but its terminator.
    pub instructions: Vec<Instruction>,
    /// What its terminator reads: a condition, a selector, or the results that it returns.
    pub reads: Vec<Register>,
    /// Each block that may follow, with the values of its parameters. A branch has its true edge first, and a switch
    /// its default.
    pub successors: Vec<(usize, Vec<Register>)>,
}

/// One instruction of the GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// The opcode with its suffixes, such as `ffma.sat`.
    pub mnemonic: String,
    /// The registers that it writes.
    pub destinations: Vec<Register>,
    /// The address of a load or store, then the values that it reads, then a predicate that it combines with.
    pub sources: Vec<Source>,
    /// The predicate under which it runs.
    pub guard: Option<Source>,
    /// Its line in the listing.
    pub text: String,
}

/// A virtual register, written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Register {
    /// Its number among the general, the predicate or the scalar registers.
    pub number: u32,
    /// Its width. A predicate has one bit.
    pub bits: u8,
    /// Whether it holds one value for all invocations.
    pub scalar: bool,
}

/// An operand with its modifiers, which apply in the order of these fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// What is read.
    pub operand: Operand,
    /// Takes the absolute value.
    pub abs: bool,
    /// Negates it.
    pub neg: bool,
    /// Inverts its bits.
    pub not: bool,
}

/// Where a value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand {
    /// A register.
    Register(Register),
    /// These bits.
    Immediate(u64),
    /// This word of [`Kernel::pool`].
    Pool(u32),
    /// The memory at `index + offset` bytes into a resource.
    #[non_exhaustive]
    Memory {
        /// The resource's name in the listing.
        resource: String,
        /// The part of the address that varies.
        index: Option<Register>,
        /// The part that does not.
        offset: u32,
    },
}

impl Listing {
    /// A copy of its code that can be walked.
    pub fn kernels(&self) -> Vec<Kernel> {
        self.kernels.iter().map(|kernel| Walker { printer: Printer::new(self, kernel), kernel }.kernel()).collect()
    }
}

struct Walker<'a> {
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

#[cfg(test)]
mod tests {
    use super::Operand;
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
