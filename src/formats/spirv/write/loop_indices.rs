//! Keeps a loop's loads ahead of the update of their index in the source code that SPIRV-Cross makes of our output.
//!
//! SPIRV-Cross assigns a loop's phis one after the other, and prints a load inside its user. It overlooks that an
//! access chain reads a phi, so `sum += a[i]; i++;` comes out as `i++; sum += a[i];` if the phi of `i` is the earlier
//! one. The result of `OpCopyObject` gets a variable of its own, so the next value of `sum` is copied first.

use super::short_circuits::copy_of;
use crate::ir::{Block, Cfg, Decls, Function, Inst, Op};
use crate::support::hash::{HashMap, HashSet};

pub fn protect(decls: &Decls, function: &mut Function, cfg: &Cfg) {
    let continuing = |&block: &Block| Some((block, function.blocks[block].merge.continuing()?));
    let loops: Vec<(Block, Block)> = cfg.order().iter().filter_map(continuing).collect();
    if loops.is_empty() {
        return;
    }
    let Indexing { indices, readers } = Indexing::new(decls, function, cfg, &loops);
    for (header, continuing) in loops {
        let Some(first) = function.blocks[header].params.iter().position(|param| indices.contains(param)) else {
            continue;
        };
        for &latch in cfg.predecessors(header).iter().filter(|&&from| cfg.dominates(header, from)) {
            let mut terminator = function.blocks[latch].terminator.clone();
            for edge in terminator.edges_mut().iter_mut().filter(|edge| edge.block == header) {
                for arg in &mut edge.args[first + 1..] {
                    if let Some(next) = arg.inst()
                        && readers.get(&next).is_some_and(|&home| home == latch || latch != continuing)
                    {
                        *arg = function.append(latch, copy_of(function, next)).into();
                    }
                }
            }
            function.blocks[latch].terminator = terminator;
        }
    }
}

#[derive(Default)]
struct Indexing {
    /// The parameters of loops that an access chain reads.
    indices: HashSet<Inst>,
    /// The values that may be printed with such an access chain inside them, each with its block.
    readers: HashMap<Inst, Block>,
}

impl Indexing {
    fn new(decls: &Decls, function: &Function, cfg: &Cfg, loops: &[(Block, Block)]) -> Self {
        let params: HashSet<Inst> =
            loops.iter().flat_map(|&(header, _)| &function.blocks[header].params).copied().collect();
        let continuing: HashSet<Block> = loops.iter().map(|&(_, continuing)| continuing).collect();
        let is_pointer = |inst: Inst| decls.pointer(function.insts[inst].ty).is_some();
        let mut found = Self::default();
        for &block in cfg.order() {
            // What a continue block takes from another block has a variable, unless it is a pointer.
            let reaches = |arg: Inst, home: Block| home == block || is_pointer(arg) || !continuing.contains(&block);
            for &inst in &function.blocks[block].insts {
                let data = &function.insts[inst];
                let args = || data.args.iter().filter_map(|arg| arg.inst());
                let mut reads = args().any(|arg| found.readers.get(&arg).is_some_and(|&home| reaches(arg, home)));
                if is_pointer(inst) {
                    for param in args().filter(|arg| params.contains(arg)) {
                        found.indices.insert(param);
                        reads = true;
                    }
                } else if data.op == Op::Copy {
                    continue;
                }
                if reads {
                    found.readers.insert(inst, block);
                }
            }
        }
        found
    }
}
