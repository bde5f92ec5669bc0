//! Images and samplers must be loaded and combined in the block that uses them. Passes ignore that; it is made
//! true here, by repeating those instructions in each block.

use crate::ir::{Block, Cfg, Decls, Function, Inst, Op, Value, spv};
use crate::support::hash::HashMap;
use cranelift_entity::SecondaryMap;

/// Real chains are a load, `OpSampledImage`, `OpImage` and a few copies.
const MAX_CHAIN: u32 = 16;

pub fn localize(decls: &Decls, function: &mut Function, cfg: &Cfg) {
    let mut home = SecondaryMap::<Inst, Option<Block>>::new();
    for &block in cfg.order() {
        let mut local = Localizer { function, home: &home, block, copies: HashMap::default(), insts: Vec::new() };
        let insts = std::mem::take(&mut local.function.blocks[block].insts);
        local.insts.reserve(insts.len());
        for &inst in &insts {
            local.localize_operands(inst, 0);
            local.insts.push(inst);
        }
        function.blocks[block].insts = local.insts;
        for inst in insts.into_iter().filter(|&inst| can_repeat(decls, function, inst)) {
            home[inst] = Some(block);
        }
    }
}

fn can_repeat(decls: &Decls, function: &Function, inst: Inst) -> bool {
    let data = &function.insts[inst];
    decls.is_handle(data.ty)
        && match data.op {
            Op::Load => matches!(
                decls.pointer(function.type_of(decls, data.args[0])),
                Some((spv::StorageClass::UniformConstant, _))
            ),
            Op::Copy => true,
            _ => decls.template(data).is_some_and(|raw| matches!(raw.opcode, spv::Op::SampledImage | spv::Op::Image)),
        }
}

struct Localizer<'a> {
    function: &'a mut Function,
    /// The block of each handle that an earlier block defines.
    home: &'a SecondaryMap<Inst, Option<Block>>,
    block: Block,
    copies: HashMap<Inst, Value>,
    insts: Vec<Inst>,
}

impl Localizer<'_> {
    fn localize_operands(&mut self, user: Inst, depth: u32) {
        for index in 0..self.function.insts[user].args.len() {
            let is_foreign = |&inst: &Inst| self.home[inst].is_some_and(|home| home != self.block) && depth < MAX_CHAIN;
            let Some(handle) = self.function.insts[user].args[index].inst().filter(is_foreign) else { continue };
            if !self.copies.contains_key(&handle) {
                let copy = self.function.insts.push(self.function.insts[handle].clone());
                self.localize_operands(copy, depth + 1);
                self.insts.push(copy);
                self.copies.insert(handle, copy.into());
            }
            self.function.insts[user].args[index] = self.copies[&handle];
        }
    }
}
