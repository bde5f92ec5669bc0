//! Repeats the instructions that give a handle or a pointer wherever a use is too far from them.
//!
//! SPIR-V requires an image, sampler or acceleration structure to be loaded and combined in the block that uses it.
//! naga also needs an access chain to be in a construct that encloses its uses: otherwise it passes the pointer
//! through a local variable, which is invalid. Passes ignore both rules.

use super::uses;
use crate::analysis::structure::Structure;
use crate::ir::{Block, Cfg, Decls, Function, Inst, InstData, Merge, Op, Type, TypeKind, Value, spv};
use crate::support::hash::{HashMap, HashSet};
use cranelift_entity::{EntitySet, SecondaryMap};

/// Real chains are an access chain, a load, `OpSampledImage`, `OpImage` and a few copies.
const MAX_CHAIN: u32 = 16;

/// Only image instructions and copies may use the result of `OpSampledImage`. Any other user gets a copy of it.
pub fn copy_sampled_images(decls: &Decls, function: &mut Function, cfg: &Cfg) {
    let is_sampled = |data: &InstData| decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::SampledImage);
    let blocks = || cfg.order().iter().map(|&block| &function.blocks[block]);
    let insts = blocks().flat_map(|block| &block.insts).map(|&inst| &function.insts[inst]);
    let args = insts.filter(|data| !matches!(data.op, Op::Raw | Op::Copy)).flat_map(|data| data.args.iter().copied());
    let used = args.chain(blocks().flat_map(|block| block.terminator.values())).filter_map(Value::inst);
    let misused: HashSet<Inst> = used.filter(|&inst| is_sampled(&function.insts[inst])).collect();
    for &block in cfg.order().iter().filter(|_| !misused.is_empty()) {
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            if misused.contains(&inst) {
                let data = function.insts[inst].clone();
                let original = function.append(block, data.clone());
                function.insts[inst] = InstData { op: Op::Copy, args: [original.into()][..].into(), imm: 0, ..data };
            }
            function.blocks[block].insts.push(inst);
        }
    }
}

pub fn localize(decls: &Decls, function: &mut Function, cfg: &Cfg) {
    if cfg.order().len() == 1 {
        return;
    }
    let structure = Structure::new(function, cfg);
    let (mut ends, mut repeated) = (SecondaryMap::with_default(u32::MAX), EntitySet::new());
    for &block in cfg.order() {
        let (rank, copies) = (structure.rank(block), HashMap::default());
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut local = Localizer { function, ends: &ends, rank, copies, insts: Vec::with_capacity(insts.len()) };
        for &inst in &insts {
            local.localize_operands(inst, 0);
            local.insts.push(inst);
        }
        repeated.extend(local.copies.into_keys());
        function.blocks[block].insts = local.insts;
        for inst in insts {
            if is_repeatable_handle(decls, function, inst) {
                ends[inst] = rank + 1;
            } else if is_access_chain(decls, function, inst) {
                ends[inst] = end_of_scope(function, &structure, block);
            }
        }
    }
    if !repeated.is_empty() {
        uses::sweep(function, cfg, |inst, _| repeated.contains(inst));
    }
}

/// The rank of the first block after the innermost construct or loop body that holds `block`.
fn end_of_scope(function: &Function, structure: &Structure, block: Block) -> u32 {
    let heads_loop = function.blocks[block].merge.continuing().is_some();
    let header = if heads_loop { Some(block) } else { structure.nesting(block).parent };
    match header.map(|header| &function.blocks[header].merge) {
        Some(&Merge::Loop { continuing, .. }) if !heads_loop && structure.rank(block) < structure.rank(continuing) => {
            structure.rank(continuing)
        }
        merge => merge.and_then(Merge::block).map_or(u32::MAX, |merge| structure.rank(merge)),
    }
}

fn is_access_chain(decls: &Decls, function: &Function, inst: Inst) -> bool {
    let data = &function.insts[inst];
    matches!(data.op, Op::Access | Op::Copy)
        && decls.pointer(data.ty).is_some_and(|(class, _)| class != spv::StorageClass::PhysicalStorageBuffer)
}

fn is_repeatable_handle(decls: &Decls, function: &Function, inst: Inst) -> bool {
    use spv::Op::*;
    let data = &function.insts[inst];
    if !decls.is_acceleration_structure(data.ty) && !decls.is_handle(data.ty) {
        return false;
    }
    match (data.op, decls.template(data).map(|raw| raw.opcode)) {
        (Op::Load, _) | (_, Some(Load)) => {
            data.args.first().is_some_and(|&pointer| holds_descriptors(decls, function.type_of(decls, pointer)))
        }
        (Op::Copy | Op::Extract, _) | (_, Some(SampledImage | Image | CompositeExtract)) => true,
        (_, opcode) => matches!(opcode, Some(ConvertUToImageNV | ConvertUToSamplerNV | ConvertUToSampledImageNV)),
    }
}

/// Whether a typed or untyped pointer leads to handles that the shader cannot change.
fn holds_descriptors(decls: &Decls, pointer: Type) -> bool {
    use spv::StorageClass::{self, *};
    let class = match decls.type_kind(pointer) {
        &TypeKind::Pointer { class, .. } => Some(class),
        TypeKind::Raw(raw) => raw.literal(0).and_then(StorageClass::from_u32),
        _ => None,
    };
    matches!(class, Some(UniformConstant | TileImageEXT | TileAttachmentQCOM))
}

struct Localizer<'a> {
    function: &'a mut Function,
    /// For each value of an earlier block, the rank of the first block that may not use it.
    ends: &'a SecondaryMap<Inst, u32>,
    rank: u32,
    copies: HashMap<Inst, Value>,
    insts: Vec<Inst>,
}

impl Localizer<'_> {
    fn localize_operands(&mut self, user: Inst, depth: u32) {
        for index in 0..self.function.insts[user].args.len() {
            let is_too_far = |&inst: &Inst| self.ends[inst] <= self.rank && depth < MAX_CHAIN;
            let Some(far) = self.function.insts[user].args[index].inst().filter(is_too_far) else { continue };
            if !self.copies.contains_key(&far) {
                let copy = self.function.insts.push(self.function.insts[far].clone());
                self.localize_operands(copy, depth + 1);
                self.insts.push(copy);
                self.copies.insert(far, copy.into());
            }
            self.function.insts[user].args[index] = self.copies[&far];
        }
    }
}
