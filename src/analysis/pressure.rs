//! Register pressure: how many 32-bit registers the live values of each block need, at most.
//!
//! A value counts as live from its definition to its last use in layout order, and to the end of any loop that uses it
//! but does not define it. So a value that one arm needs is also counted in the arms before it, as it is on a GPU whose
//! invocations diverge. Uniform values are left out, since GPUs keep them in other registers or load them again.

use super::uniformity::{UNIFORM, Variation};
use crate::ir::{Block, Cfg, Decls, Function, Inst, Loops, Op, Type, Value};
use cranelift_entity::SecondaryMap;

pub struct Pressure {
    peaks: SecondaryMap<Block, u32>,
}

/// The registers that a value of this type takes. Conditions take none, since they are masks.
pub fn registers(decls: &Decls, ty: Type) -> u32 {
    decls.shape(ty).map_or(0, |shape| (shape.lanes() as u32 * u32::from(shape.scalar.bits) + 24) / 32)
}

impl Pressure {
    pub fn new(decls: &Decls, function: &Function, cfg: &Cfg, loops: &Loops) -> Pressure {
        // Each instruction, parameter and terminator has a position. These are the first of each block and its last.
        let (mut spans, mut count) = (SecondaryMap::<Block, (u32, u32)>::new(), 0);
        let mut born = SecondaryMap::<Inst, u32>::new();
        born.resize(function.insts.len());
        for &block in cfg.order() {
            let (data, start) = (&function.blocks[block], count);
            for &inst in data.params.iter().chain(&data.insts) {
                born[inst] = count;
                count += 1;
            }
            spans[block] = (start, count);
            count += 1;
        }
        let outer = |&header: &Block| loops.header(cfg.idom(header)?);
        let (mut dies, mut loop_ends) = (born.clone(), SecondaryMap::<Block, u32>::new());
        for &block in cfg.order().iter().rev() {
            let around = || std::iter::successors(loops.header(block), outer);
            for header in around() {
                if loop_ends[header] != 0 {
                    break;
                }
                loop_ends[header] = spans[block].1;
            }
            let loop_start = loops.header(block).map_or(0, |header| spans[header].0);
            let note_use = |dies: &mut SecondaryMap<Inst, u32>, value: Value, at: u32| {
                let Some(inst) = value.inst() else { return };
                let mut end = at;
                if loop_start > born[inst] {
                    let outermost = around().take_while(|&header| spans[header].0 > born[inst]).last();
                    end = end.max(outermost.map_or(0, |header| loop_ends[header]));
                }
                let dies = &mut dies[inst];
                *dies = end.max(*dies);
            };
            function.blocks[block].terminator.values().for_each(|value| note_use(&mut dies, value, spans[block].1));
            for &inst in function.blocks[block].insts.iter().rev() {
                // A move takes no register of its own, and keeps its operands' for as long as it is needed.
                let data = &function.insts[inst];
                let at = if data.op.is_move() || data.op == Op::Access { dies[inst] } else { born[inst] };
                data.args.iter().for_each(|&arg| note_use(&mut dies, arg, at));
            }
        }
        let variation = Variation::new(decls, function, cfg, loops);
        let (mut freed, mut live, mut peaks) = (vec![0; count as usize], 0, SecondaryMap::<Block, u32>::new());
        for &block in cfg.order() {
            let data = &function.blocks[block];
            peaks[block] = live;
            for &inst in data.params.iter().chain(&data.insts) {
                let data = &function.insts[inst];
                if !data.op.is_move() && variation.of(decls, inst.into()) > UNIFORM {
                    live += registers(decls, data.ty);
                    freed[dies[inst] as usize] += registers(decls, data.ty);
                }
                live -= freed[born[inst] as usize];
                peaks[block] = peaks[block].max(live);
            }
            live -= freed[spans[block].1 as usize];
        }
        Pressure { peaks }
    }

    /// The most registers that any of these blocks needs.
    pub fn peak(&self, blocks: &[Block]) -> u32 {
        blocks.iter().map(|&block| self.peaks[block]).max().unwrap_or(0)
    }

    /// Keeps a further value of so many `registers` live throughout `blocks`, if they then need no more than `limit`.
    pub fn reserve(&mut self, blocks: &[Block], registers: u32, limit: u32) -> bool {
        let fits = registers == 0 || self.peak(blocks) + registers <= limit;
        blocks.iter().filter(|_| fits).for_each(|&block| self.peaks[block] += registers);
        fits
    }
}
