//! Printing a listing. Blocks and registers are numbered in the order of printing.

use super::{MIRRORED, VERSION, converts, prefix, usual_type};
use crate::backend::legal::result_type;
use crate::backend::{
    Address, Edge, Guard, Inst, Interface, Kernel, Listing, Opcode, Operand, Reg, Res, SourceOperand, Terminator,
};
use crate::formats::text::print_keeping;
use crate::ir::literal::print_scalar;
use crate::ir::{Block, Cfg, Func, Merge, Scalar};
use crate::target::{Space, op_name};
use cranelift_entity::SecondaryMap;
use std::fmt;

pub fn print(listing: &Listing, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Interface { module, resources, intrinsics } = &listing.interface;
    let globals: Vec<_> = resources.values().map(|resource| resource.global).collect();
    let kernels = listing.kernels.iter().map(|kernel| kernel.func);
    let functions: Vec<_> = intrinsics.values().map(|intrinsic| intrinsic.func).chain(kernels).collect();
    writeln!(f, "lir {VERSION}\ntarget {}\n", listing.target.name())?;
    writeln!(f, "interface\n{}end", print_keeping(module, &globals, &functions))?;
    let names = resource_names(&listing.interface);
    for (res, resource) in resources {
        let name = module.decls.global_notes(resource.global).name.as_deref().unwrap_or_default();
        writeln!(f, "{}resource {} = @{name}", if res.as_u32() == 0 { "\n" } else { "" }, names[res])?;
    }
    for kernel in &listing.kernels {
        writeln!(f, "\n{}", Printer::new(listing, kernel))?;
    }
    if listing.kernels.len() > 1 { writeln!(f, "\n; in all: {}", listing.statistics()) } else { Ok(()) }
}

fn resource_names(interface: &Interface) -> SecondaryMap<Res, String> {
    let mut counts = vec![0; Space::ALL.len()];
    let name = |(res, resource): (Res, &crate::backend::Resource)| {
        counts[resource.space as usize] += 1;
        (res, format!("{}{}", prefix(resource.space), counts[resource.space as usize] - 1))
    };
    interface.resources.iter().map(name).collect()
}

fn join(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

pub struct Printer<'a> {
    listing: &'a Listing,
    kernel: &'a Kernel,
    pub cfg: Cfg,
    resources: SecondaryMap<Res, String>,
    pub blocks: SecondaryMap<Block, usize>,
    pub numbers: SecondaryMap<Reg, u32>,
}

impl<'a> Printer<'a> {
    pub fn new(listing: &'a Listing, kernel: &'a Kernel) -> Printer<'a> {
        let cfg = kernel.cfg();
        let blocks = cfg.layout().iter().copied().zip(0..).collect();
        let (mut numbers, mut counts) = (SecondaryMap::new(), [0; 3]);
        for data in cfg.order().iter().map(|&block| &kernel.blocks[block]) {
            for &reg in data.params.iter().chain(data.insts.iter().flat_map(|inst| &inst.dests)) {
                let count = &mut counts[file(kernel, reg)];
                numbers[reg] = std::mem::replace(count, *count + 1);
            }
        }
        Printer { listing, kernel, cfg, resources: resource_names(&listing.interface), blocks, numbers }
    }

    /// Instruction `index` of `block`, or its terminator if it has no more.
    pub fn line(&self, block: Block, index: usize) -> String {
        let data = &self.kernel.blocks[block];
        data.insts
            .get(index)
            .map_or_else(|| self.terminator(&data.terminator) + &self.merge(&data.merge), |inst| self.inst(inst))
    }

    pub fn resource(&self, resource: Res) -> &str {
        &self.resources[resource]
    }

    pub fn function(&self, func: Func) -> &'a str {
        self.listing.interface.module.functions[func].notes.name.as_deref().unwrap_or_default()
    }

    pub fn reg(&self, reg: Reg) -> String {
        format!("{}{}", ["%", "p", "s"][file(self.kernel, reg)], self.numbers[reg])
    }

    fn regs(&self, regs: &[Reg]) -> String {
        join(regs.iter().map(|&reg| self.reg(reg)))
    }

    fn guard(&self, guard: Guard) -> String {
        format!("{}{}", if guard.negated { "!" } else { "" }, self.reg(guard.reg))
    }

    fn address(&self, address: Address) -> String {
        let index = address.index.map(|index| format!("{}:{}+", self.reg(index), address.align));
        format!("{}[{}{:#x}]", self.resources[address.resource], index.unwrap_or_default(), address.offset)
    }

    fn source(&self, source: &SourceOperand, ty: Scalar) -> String {
        let operand = match source.operand {
            Operand::Imm(bits) => {
                let bits = source.modify(ty, bits);
                return print_scalar(ty, (-0xffff..0).contains(&ty.signed(bits)), bits);
            }
            Operand::Reg(reg) => self.reg(reg),
            Operand::Memory(address) => self.address(address),
            Operand::Pool(word) => format!("k[{:#x}]", 4 * word),
        };
        let not = if ty == Scalar::BOOL { "!" } else { "~" };
        let (not, neg) = (if source.not { not } else { "" }, if source.neg { "-" } else { "" });
        if source.abs { format!("{not}{neg}|{operand}|") } else { format!("{not}{neg}{operand}") }
    }

    /// The opcode with all its suffixes.
    pub fn mnemonic(&self, inst: &Inst) -> String {
        let mirrored = MIRRORED.iter().find(|&&(op, _)| inst.reversed && inst.op() == Some(op));
        let declared = inst.declared.map(|it| self.listing.target.data().declared[it.number as usize].name.as_str());
        let mut words = vec![match inst.opcode {
            Opcode::Alu(op) => declared.or(mirrored.map(|&(_, name)| name)).unwrap_or(op_name(op)).to_owned(),
            Opcode::Load(_) => "ld".into(),
            Opcode::Store(_) => "st".into(),
            Opcode::Intrinsic(intrinsic) => self.listing.interface.intrinsics[intrinsic].class.name().into(),
            Opcode::Merge => "merge".into(),
            Opcode::Exit(_) => "quit".into(),
        }];
        let converted = inst.op().zip(inst.dests.first()).filter(|_| converts(inst.op()));
        let result = converted.map(|(op, &dest)| result_type(op, inst.ty, self.kernel.regs[dest].bits));
        if inst.ty != usual_type(inst.op()) && declared.is_none() || result.is_some_and(|result| result.bits != 32) {
            words.extend(result.into_iter().chain([inst.ty]).map(|ty| ty.to_string()));
        }
        words.extend((inst.reversed && mirrored.is_none()).then(|| "rev".into()));
        let (way, power) = (if inst.scale < 0 { "d" } else { "x" }, inst.scale.unsigned_abs());
        words.extend((power != 0).then(|| format!("{way}{}", 1u128 << power.min(127))));
        words.extend(inst.saturate.then(|| "sat".into()));
        words.extend(inst.combine.map(|(op, _)| op.name().into()));
        words.extend(inst.join.then(|| "join".into()));
        words.join(".")
    }

    pub fn inst(&self, inst: &Inst) -> String {
        let interface = &self.listing.interface;
        let sources = inst.sources.iter().enumerate();
        let sources = sources.map(|(slot, source)| self.source(source, interface.source_type(inst, slot)));
        let mut operands: Vec<String> = inst.dests.iter().map(|&dest| self.reg(dest)).collect();
        operands.extend(inst.address().map(|address| self.address(address)));
        match inst.opcode {
            Opcode::Intrinsic(intrinsic) => {
                operands.push(format!("@{}({})", self.function(interface.intrinsics[intrinsic].func), join(sources)));
            }
            Opcode::Exit(opcode) => operands.push(format!("Op{opcode:?}")),
            _ => operands.extend(sources),
        }
        operands.extend(inst.combine.map(|(_, guard)| self.guard(guard)));
        let guard = inst.guard.map(|guard| format!("@{} ", self.guard(guard))).unwrap_or_default();
        let slot = inst.slot.map(|slot| format!(" at r{}.{}", slot.register, slot.byte)).unwrap_or_default();
        format!("{guard}{} {}{slot}", self.mnemonic(inst), join(operands))
    }

    fn edge(&self, edge: &Edge) -> String {
        let args = if edge.args.is_empty() { String::new() } else { format!("({})", self.regs(&edge.args)) };
        format!("b{}{args}", self.blocks[edge.block])
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        match terminator {
            Terminator::Jump(edge) => format!("jump {}", self.edge(edge)),
            Terminator::Branch { condition, edges: [yes, no] } => {
                format!("branch {}, {}, {}", self.reg(*condition), self.edge(yes), self.edge(no))
            }
            Terminator::Switch { selector, cases, edges } => {
                let labels = std::iter::once("default".to_owned()).chain(cases.iter().map(u64::to_string));
                let ways = labels.zip(edges).map(|(label, edge)| format!("{label}: {}", self.edge(edge)));
                format!("switch {}, {}", self.reg(*selector), join(ways))
            }
            Terminator::Return(regs) => format!("return {}", self.regs(regs)).trim_end().to_owned(),
            Terminator::Exit(opcode) => format!("exit Op{opcode:?}"),
            Terminator::Unreachable => "unreachable".into(),
        }
    }

    fn merge(&self, merge: &Merge) -> String {
        let part = |word, block: Option<Block>| block.map(|block| format!(" {word} b{}", self.blocks[block]));
        part("merge", merge.block()).into_iter().chain(part("continue", merge.continuing())).collect()
    }

    fn label(&self, block: Block) -> String {
        let param = |&param: &Reg| match self.kernel.regs[param].bits {
            1 | 32 => self.reg(param),
            bits => format!("{}:{bits}", self.reg(param)),
        };
        let params = join(self.kernel.blocks[block].params.iter().map(param));
        format!("b{}{}:", self.blocks[block], if params.is_empty() { params } else { format!("({params})") })
    }
}

/// General, predicate or scalar.
fn file(kernel: &Kernel, reg: Reg) -> usize {
    if kernel.regs[reg].bits == 1 { 1 } else { 2 * usize::from(kernel.regs[reg].scalar) }
}

impl fmt::Display for Printer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel @{}", self.function(self.kernel.func))?;
        for words in self.kernel.pool.chunks(4) {
            writeln!(f, "pool {}", join(words.iter().map(|word| format!("{word:#010x}"))))?;
        }
        for &block in self.cfg.layout() {
            if self.cfg.is_reachable(block) {
                writeln!(f, "{}", self.label(block))?;
                (0..=self.kernel.blocks[block].insts.len())
                    .try_for_each(|at| writeln!(f, "    {}", self.line(block, at)))?;
            } else {
                writeln!(f, "b{}:\n    unreachable", self.blocks[block])?;
            }
        }
        write!(f, "; {}", self.listing.machine().statistics(self.kernel))
    }
}
