//! `--hoist-uniforms`: moves the work that depends only on uniforms and push constants out of the shader.
//!
//! The e-graph has already been told that such work is free, and has found the forms that have most of it. Here
//! [`survey`] translates that work into a [`Program`], [`choose`] picks the results that are worth a place in a new
//! uniform [`block`], and the shader is made to read them from there. [`link`] puts the two together again, for checking.

pub mod block;
mod choose;
mod division;
mod link;
mod program;
mod survey;
mod translate;

pub use link::link;
pub use program::{Program, Source, Step};

use super::{Settings, edit};
use crate::egraph::Restrictions;
use crate::ir::{
    Builder, Cfg, Func, Global, Inst, InstData, Module, Op, Scalar, Shape, Substitution, Type, Value, spv,
};
use crate::support::error::Error;
use crate::support::hash::HashMap;
use block::Layout;
use survey::{Candidate, Survey};
use translate::Translator;

/// Where the block goes, and how large it may be. Give it to [`Options::hoist_uniforms`](crate::Options::hoist_uniforms).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Hoisting {
    binding: Option<(u32, u32)>,
    max_bytes: usize,
}

impl Default for Hoisting {
    fn default() -> Self {
        Hoisting { binding: None, max_bytes: 512 }
    }
}

impl Hoisting {
    /// Puts the block here. By default it goes in set 0, at a binding from 900 up that depends on the stage.
    pub fn binding(self, set: u32, binding: u32) -> Self {
        Hoisting { binding: Some((set, binding)), ..self }
    }

    /// Sets the most bytes that the block may have, 512 by default. The values that save the least are left out.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        // Every Vulkan device can bind this much.
        Hoisting { max_bytes: max_bytes.min(16 << 10), ..self }
    }
}

/// The block that a module has been given, and how to fill it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hoisted {
    pub binding: (u32, u32),
    pub program: Program,
}

/// Hoists from each entry point, and leaves dead code behind. `None` if there is too little to pay for a block.
///
/// naga cannot read `OpUMulExtended`, so only a module that has one, or that `is_for_one_gpu`, is given any.
pub fn hoist(
    module: &mut Module,
    live: &[Func],
    settings: &Settings,
    (hoisting, is_for_one_gpu): (Hoisting, bool),
) -> Result<Option<Hoisted>, Error> {
    let decls = &module.decls;
    if decls.types().any(|ty| decls.type_notes(ty).name.as_deref() == Some(block::NAME)) {
        let cause = "this module's uniform work has been hoisted already; start from the original".into();
        return Err(Error::Option { cause });
    }
    if module.entry_points.is_empty() {
        return Ok(None);
    }
    let binding = block::binding(module, hoisting.binding)?;
    let restrictions = Restrictions::new(module, live, settings.invariant_position);
    let entries = live.iter().copied().filter(|&func| module.entry_points.iter().any(|entry| entry.func == func));
    let entries: Vec<(Func, Cfg)> = entries.map(|func| (func, Cfg::new(&module.functions[func]))).collect();
    let (mut to, mut candidates) = (Translator::default(), Vec::new());
    for (func, cfg) in &entries {
        let (function, restricted) = (&module.functions[*func], restrictions.of(*func));
        let is_wide =
            |(.., data): (_, _, &InstData)| decls.template(data).is_some_and(|raw| raw.opcode == spv::Op::UMulExtended);
        let multiplies_wide = is_for_one_gpu || edit::insts(function, cfg).any(is_wide);
        let survey = Survey { decls, function, cfg, settings, restricted, multiplies_wide };
        candidates.extend(survey.candidates(*func, &mut to));
    }
    let Some((chosen, layout)) = choose::choose(&to.program, candidates, settings.costs, hoisting.max_bytes) else {
        return Ok(None);
    };
    let hoisted = Hoisted { binding, program: to.program.filling(&layout.words()) };
    let reader = Reader { variable: declare(module, &hoisted, &chosen).into(), program: &to.program, layout };
    for (func, cfg) in &entries {
        let chosen = chosen.iter().filter(|it| it.func == *func).map(|it| (it.inst, it)).collect();
        reader.replace(Builder::new(&mut module.decls, &mut module.functions[*func], cfg.order()[0]), cfg, &chosen);
    }
    Ok(Some(hoisted))
}

fn declare(module: &mut Module, hoisted: &Hoisted, chosen: &[Candidate]) -> Global {
    let has_names = module.functions.values().any(|function| function.notes.name.is_some());
    let decls = &mut module.decls;
    let ty = block::declare_type(decls, spv::Decoration::Block, block::members(&hoisted.program));
    let variable = block::declare_variable(decls, ty, Some(hoisted.binding));
    if has_names {
        let members = (0..hoisted.program.words.len() as u32 / 4).map(|member| (member, format!("words{member}")));
        decls.type_notes_mut(ty).member_names = members.collect();
        decls.type_notes_mut(ty).name = Some(block::NAME.into());
        decls.global_notes_mut(variable).name = Some("hoisted".into());
    }
    if module.lists_all_variables() {
        let users = module.entry_points.iter_mut().filter(|entry| chosen.iter().any(|it| it.func == entry.func));
        users.for_each(|entry| entry.interface.push(variable));
    }
    variable
}

/// Makes the shader read values from the block.
struct Reader<'a> {
    variable: Value,
    program: &'a Program,
    layout: Layout,
}

impl Reader<'_> {
    fn replace(&self, mut builder: Builder, cfg: &Cfg, chosen: &HashMap<Inst, &Candidate>) {
        let mut substitution = Substitution::default();
        for &block in cfg.order() {
            builder.block = block;
            let data = &mut builder.function.blocks[block];
            let (params, insts) = (data.params.clone(), std::mem::take(&mut data.insts));
            for inst in params.iter().copied().chain(insts) {
                if let Some(candidate) = chosen.get(&inst) {
                    substitution.set(inst, self.value(&mut builder, candidate));
                }
                if builder.function.insts[inst].op != Op::Param {
                    builder.function.blocks[block].insts.push(inst);
                }
            }
        }
        builder.function.substitute(cfg.order(), &mut substitution);
    }

    fn value(&self, builder: &mut Builder, candidate: &Candidate) -> Value {
        let data = builder.function.insts[candidate.inst].clone();
        builder.loc = data.loc;
        let lanes: Vec<Value> = candidate.lanes.iter().map(|&id| self.word(builder, id)).collect();
        if candidate.is_division {
            return division::divide(builder, &data, [lanes[0], lanes[1], lanes[2]]);
        }
        assemble(builder, data.ty, &lanes)
    }

    fn word(&self, builder: &mut Builder, id: program::Id) -> Value {
        let (step, scalar) = &self.program.steps[id];
        let ty = builder.decls.numeric_type((*scalar).into(), false);
        if let &Step::Constant(bits) = step {
            return builder.decls.constant(ty, &[bits.into()]).into();
        }
        let word = self.layout.word(id).expect("it was given a word");
        let member = builder.decls.u32_constant(word / 4).into();
        let pointer = edit::access(builder, self.variable, &[member]);
        let vector = builder.decls.numeric_type(Shape::vector(*scalar, 4), false);
        let vector = builder.op(Op::Load, vector, &[pointer]);
        builder.extract(vector, word % 4)
    }
}

/// A value of type `ty` from a word for each of its lanes.
fn assemble(builder: &mut Builder, ty: Type, words: &[Value]) -> Value {
    if let Some((part, count)) = builder.decls.part_type(ty, 0).zip(builder.decls.part_count(ty)) {
        let parts = words.chunks(words.len() / count as usize).map(|words| assemble(builder, part, words));
        let parts: Vec<Value> = parts.collect();
        return builder.construct(ty, &parts);
    }
    if builder.decls.shape(ty) == Some(Scalar::BOOL.into()) {
        let zero = builder.decls.u32_constant(0).into();
        return builder.op(Op::INe, ty, &[words[0], zero]);
    }
    cast(builder, words[0], ty)
}

/// An integer as one of another sign.
fn cast(builder: &mut Builder, value: Value, ty: Type) -> Value {
    if builder.type_of(value) == ty { value } else { builder.op(Op::Bitcast, ty, &[value]) }
}
