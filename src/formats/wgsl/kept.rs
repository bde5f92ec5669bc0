//! Carries through naga's SPIR-V what that would lose, and WGSL output must have again.
//!
//! | In WGSL | naga would | So it passes as | And becomes |
//! |---|---|---|---|
//! | An `override` in a function | give it a value | a private variable | a specialization constant |
//! | One in an array's length or a workgroup's size | give it a value | a length that no other array has | the same |
//! | `discard` | end the invocation, and so break derivatives | a store to a private variable | a demotion |
//! | A direction into a cube map | replace its NaNs, as it will again for the output | that | the direction |
//! | A uniform `matCx2` | split it into members of other names | a storage buffer | a uniform buffer |
//! | A binding that is named and not needed | lose the use | a note | `_ = &binding;` |

use super::initializers::Initializers;
use super::located;
use crate::ir::{
    Cfg, Decoration, Function, Global, GlobalKind, Inst, InstData, Module, Op, Operand, Raw, TypeKind, Value, spv,
};
use crate::passes::edit::{self, Action};
use crate::support::error::Error;
use crate::support::hash::HashMap;
use naga::back::PipelineConstants;
use naga::common::wgsl::TryToWgsl;
use naga::{AddressSpace, ArraySize, Expression, Handle, Literal, Scalar, ScalarKind, Statement, TypeInner};
use std::num::NonZeroU32;
use std::ops::Range;

const OVERRIDE: &str = "eggshade_override_";
const DISCARD: &str = "eggshade_discard";

/// The source, with private variables in place of the open overrides that functions use and of `discard`.
pub fn with_markers(source: &str, module: &naga::Module, given: &PipelineConstants) -> String {
    let (initializers, mut edits) = (Initializers { module, given }, Vec::<(Range<usize>, String)>::new());
    for function in module.functions.iter().map(|(_, it)| it).chain(module.entry_points.iter().map(|it| &it.function)) {
        for (handle, expression) in function.expressions.iter() {
            if let &Expression::Override(named) = expression
                && initializers.is_open(named)
            {
                edits.extend(
                    function
                        .expressions
                        .get_span(handle)
                        .to_range()
                        .map(|range| (range, format!("{OVERRIDE}{}", named.index()))),
                );
            }
        }
        let mut blocks = vec![&function.body];
        while let Some(block) = blocks.pop() {
            for (statement, span) in block.span_iter() {
                match statement {
                    Statement::Block(inner) => blocks.push(inner),
                    Statement::If { accept: first, reject: second, .. }
                    | Statement::Loop { body: first, continuing: second, .. } => blocks.extend([first, second]),
                    Statement::Switch { cases, .. } => blocks.extend(cases.iter().map(|case| &case.body)),
                    Statement::Kill => edits.extend(
                        span.to_range().map(|at| (at.start..at.start + "discard".len(), format!("{DISCARD} = true"))),
                    ),
                    _ => {}
                }
            }
        }
    }
    edits.sort_by_key(|(range, _)| range.start);
    edits.dedup();
    let (mut text, mut done) = (String::new(), 0);
    for (range, marker) in edits {
        text.extend([&source[done..range.start], &marker]);
        done = range.end;
    }
    text += &format!("{}\nvar<private> {DISCARD}: bool;\n", &source[done..]);
    for (named, declared) in module.overrides.iter() {
        let ty = module.types[declared.ty].inner.scalar().and_then(Scalar::try_to_wgsl);
        text.extend(ty.map(|ty| format!("var<private> {OVERRIDE}{}: {ty};\n", named.index())));
    }
    text
}

/// Gives a module that has source lines the text that its author wrote. The markers do not move any line.
pub fn restore_text(module: &mut Module, source: &str) {
    module.sources.retain(|raw| raw.opcode != spv::Op::SourceContinued);
    for operand in
        module.sources.iter_mut().filter(|raw| raw.opcode == spv::Op::Source).flat_map(|raw| &mut raw.operands)
    {
        if let Operand::Text(text) = operand {
            source.clone_into(text);
        }
    }
}

enum Initial {
    Bits(u32),
    Computed(Option<String>),
}

struct Constant {
    /// `None` for an expression, which is not declared.
    name: Option<String>,
    id: Option<u16>,
    scalar: Scalar,
    initial: Initial,
}

#[derive(Default)]
pub struct Kept {
    constants: Vec<Constant>,
    /// Which of those each open override is, by its index in naga's module.
    overrides: HashMap<usize, usize>,
    /// Which one each stand-in length is.
    lengths: HashMap<u64, usize>,
    /// Which ones an entry point has in place of its workgroup's size.
    sizes: Vec<(String, [Option<usize>; 3])>,
    uniforms: Vec<String>,
    /// The name of an entry point, and of a binding that it uses.
    uses: Vec<(String, String)>,
    comparison_samplers: Vec<String>,
}

impl Kept {
    /// Takes the open overrides out of the declarations of a module that was read [`with_markers`].
    pub fn take_from(source: &str, module: &mut naga::Module, given: &PipelineConstants) -> Result<Kept, Error> {
        let (mut kept, initializers) = (Kept::default(), Initializers { module, given });
        let refuse = |handle| {
            let cause = "WGSL output cannot keep an override here: give it a value with --set-spec-const-default-value";
            located(source, Some(module.global_expressions.get_span(handle)), cause.into())
        };
        let print = |handle| initializers.print(handle).ok_or_else(|| refuse(handle));
        if let Some(init) =
            module.global_variables.iter().filter_map(|(_, it)| it.init).find(|&it| initializers.uses_open(it))
        {
            return Err(refuse(init));
        }
        for (named, declared) in module.overrides.iter().filter(|&(named, _)| initializers.is_open(named)) {
            let number = declared
                .init
                .filter(|_| declared.name.is_some())
                .and_then(|init| bits(&module.global_expressions[init]));
            let initial = number.map_or_else(
                || declared.init.map(print).transpose().map(Initial::Computed),
                |bits| Ok(Initial::Bits(bits)),
            )?;
            let scalar = module.types[declared.ty].inner.scalar().unwrap_or(Scalar::U32);
            kept.overrides.insert(named.index(), kept.constants.len());
            kept.constants.push(Constant { name: declared.name.clone(), id: declared.id, scalar, initial });
        }
        for entry in &module.entry_points {
            let Some(extents) =
                entry.workgroup_size_overrides.filter(|it| it.iter().flatten().any(|&it| initializers.uses_open(it)))
            else {
                continue;
            };
            let mut size = [None; 3];
            for (slot, extent) in size.iter_mut().zip(extents) {
                let Some(extent) = extent else { continue };
                if let Expression::Override(named) = module.global_expressions[extent]
                    && let Some(&own) = kept.overrides.get(&named.index())
                {
                    *slot = Some(own);
                    continue;
                }
                *slot = Some(kept.constants.len());
                let initial = Initial::Computed(Some(format!("u32({})", print(extent)?)));
                kept.constants.push(Constant { name: None, id: None, scalar: Scalar::U32, initial });
            }
            kept.sizes.push((entry.name.clone(), size));
        }
        for entry in
            module.entry_points.iter_mut().filter(|entry| kept.sizes.iter().any(|(name, _)| *name == entry.name))
        {
            entry.workgroup_size_overrides = None;
        }
        kept.replace_lengths(module);
        for (_, variable) in module.global_variables.iter_mut() {
            if variable.space == AddressSpace::Uniform && has_two_rows(&module.types, variable.ty) {
                variable.space = AddressSpace::Storage { access: naga::StorageAccess::LOAD };
                kept.uniforms.extend(variable.name.clone());
            }
        }
        Ok(kept)
    }

    /// Notes what WebGPU makes the layout of a pipeline from.
    pub fn note_bindings(&mut self, module: &naga::Module, info: &naga::valid::ModuleInfo) {
        for (handle, variable) in module.global_variables.iter().filter(|(_, it)| it.binding.is_some()) {
            let name = variable.name.clone().unwrap_or_default();
            let users =
                module.entry_points.iter().enumerate().filter(|&(at, _)| !info.get_entry_point(at)[handle].is_empty());
            self.uses.extend(users.map(|(_, entry)| (entry.name.clone(), name.clone())));
            if module.types[variable.ty].inner == (TypeInner::Sampler { comparison: true }) {
                self.comparison_samplers.push(name);
            }
        }
    }

    fn replace_lengths(&mut self, module: &mut naga::Module) {
        let arrays = module
            .types
            .iter()
            .filter_map(|(ty, it)| if let TypeInner::Array { size, .. } = it.inner { Some((ty, size)) } else { None });
        let arrays: Vec<_> = arrays.collect();
        let is_free = |&length: &NonZeroU32| arrays.iter().all(|&(_, size)| size != ArraySize::Constant(length));
        let mut free = (1 << 16..).filter_map(NonZeroU32::new).filter(is_free);
        for &(handle, size) in &arrays {
            if let ArraySize::Pending(named) = size
                && let (Some(&constant), Some(length)) = (self.overrides.get(&named.index()), free.next())
            {
                let mut ty = module.types[handle].clone();
                if let TypeInner::Array { size, .. } = &mut ty.inner {
                    *size = ArraySize::Constant(length);
                }
                module.types.replace(handle, ty);
                self.lengths.insert(length.get().into(), constant);
            }
        }
    }

    /// Puts it all back into the module that was read from naga's SPIR-V.
    pub fn restore(self, module: &mut Module) {
        module.is_for_wgsl = true;
        let constants: Vec<Global> = self.constants.into_iter().map(|constant| constant.declare(module)).collect();
        let decls = &mut module.decls;
        for ty in decls.types() {
            if let Some(&constant) = decls.part_count(ty).and_then(|length| self.lengths.get(&length)) {
                decls.set_array_length(ty, constants[constant]);
            }
        }
        for (name, size) in self.sizes {
            let modes =
                module.entry_points.iter_mut().filter(|entry| entry.name == name).flat_map(|entry| &mut entry.modes);
            for mode in modes.filter(|mode| mode.literal(0) == Some(spv::ExecutionMode::LocalSize as u32)) {
                let extent = |axis: usize| {
                    size[axis]
                        .map_or_else(|| decls.u32_constant(mode.literal(1 + axis).unwrap_or(1)), |at| constants[at])
                };
                let extents: Vec<Operand> = (0..3).map(extent).map(Operand::Global).collect();
                *mode = Raw::new(
                    spv::Op::ExecutionModeId,
                    [Operand::Literal(spv::ExecutionMode::LocalSizeId as u32)].into_iter().chain(extents),
                );
            }
        }
        let (mut loaded, mut moved, mut discard) = (HashMap::default(), HashMap::default(), None);
        for global in decls.globals() {
            let Some(name) = decls.global_notes(global).name.clone() else { continue };
            let named = name.strip_prefix(OVERRIDE).and_then(|index| self.overrides.get(&index.parse().ok()?));
            loaded.extend(named.map(|&at| (global, constants[at])));
            discard = discard.or((name == DISCARD).then_some(global));
            if let Some((_, block)) = decls.pointer(decls.global_type(global)).filter(|_| self.uniforms.contains(&name))
            {
                let pointer = decls.pointer_type(spv::StorageClass::Uniform, block);
                let uniform = decls.declare_global(pointer, GlobalKind::Variable { initializer: None });
                *decls.global_notes_mut(uniform) = std::mem::take(decls.global_notes_mut(global));
                moved.insert(global, uniform);
            }
        }
        let is_binding = |&global: &Global| decls.global_notes(global).binding().is_some();
        let bindings: HashMap<&str, Global> = decls
            .globals()
            .filter(is_binding)
            .filter_map(|it| Some((decls.global_notes(it).name.as_deref()?, it)))
            .collect();
        let entries: HashMap<&str, _> = module.entry_points.iter().map(|entry| (&*entry.name, entry.func)).collect();
        module.static_uses = self
            .uses
            .iter()
            .filter_map(|(entry, name)| Some((*entries.get(&**entry)?, *bindings.get(&**name)?)))
            .collect();
        module.comparison_samplers =
            self.comparison_samplers.iter().filter_map(|name| bindings.get(&**name).copied()).collect();
        let demotion = decls.intern_template(Raw::new(spv::Op::DemoteToHelperInvocation, []));
        for function in module.functions.values_mut() {
            let cfg = Cfg::new(function);
            edit::rewrite(decls, function, &cfg, |builder, inst| {
                if let Some(direction) = direction_with_nans(builder.function, inst) {
                    builder.function.insts[inst].args[1] = direction;
                }
                let data = &mut builder.function.insts[inst];
                let Some(first) = data.args.first().and_then(|arg| arg.global()) else { return Action::Keep };
                match (data.op, loaded.get(&first)) {
                    (Op::Load, Some(&constant)) => return Action::Replace(constant.into()),
                    (Op::Store, _) if Some(first) == discard => {
                        *data = InstData {
                            loc: data.loc,
                            ..InstData::new(Op::Raw, data.ty, []).with_imm(demotion.as_u32())
                        }
                    }
                    _ => data.args[0] = moved.get(&first).copied().unwrap_or(first).into(),
                }
                Action::Keep
            });
            edit::retype_pointers(decls, function, &cfg);
        }
    }
}

impl Constant {
    fn declare(self, module: &mut Module) -> Global {
        let (decls, bits) = (&mut module.decls, 8 * self.scalar.width);
        let ty = decls.intern_type(match self.scalar.kind {
            ScalarKind::Bool => TypeKind::Bool,
            ScalarKind::Float => TypeKind::Float { bits },
            kind => TypeKind::Int { bits, signed: kind == ScalarKind::Sint },
        });
        let number = if let Initial::Bits(bits) = self.initial { bits } else { 0 };
        let raw = match self.scalar.kind {
            ScalarKind::Bool => {
                Raw::new(if number == 0 { spv::Op::SpecConstantFalse } else { spv::Op::SpecConstantTrue }, [])
            }
            _ => Raw::new(spv::Op::SpecConstant, [Operand::Literal(number)]),
        };
        let global = decls.declare_global(ty, GlobalKind::Raw(raw));
        let notes = decls.global_notes_mut(global);
        notes.name = self.name;
        notes.decorations.extend(self.id.map(|id| Decoration::new(None, spv::Decoration::SpecId, &[id.into()])));
        if let Initial::Computed(text) = self.initial {
            module.computed_overrides.push((global, text));
        }
        global
    }
}

/// The coordinate of an image instruction from before naga replaced its NaNs. WGSL itself has no test for those.
fn direction_with_nans(function: &Function, inst: Inst) -> Option<Value> {
    let data = Some(&function.insts[inst]).filter(|data| data.op == Op::Raw)?;
    let select = function.defined_by(*data.args.get(1)?, Op::Select)?;
    Some(function.defined_by(select.args[0], Op::IsNan)?.args[0]).filter(|&tested| tested == select.args[2])
}

fn bits(expression: &Expression) -> Option<u32> {
    match *expression {
        Expression::Literal(Literal::Bool(truth)) => Some(truth.into()),
        Expression::Literal(Literal::U32(number)) => Some(number),
        Expression::Literal(Literal::I32(number)) => Some(number as u32),
        Expression::Literal(Literal::F32(number)) => Some(number.to_bits()),
        Expression::Literal(Literal::F16(number)) => Some(number.to_bits().into()),
        _ => None,
    }
}

/// Whether it has a matrix of two rows at any level.
fn has_two_rows(types: &naga::UniqueArena<naga::Type>, ty: Handle<naga::Type>) -> bool {
    match &types[ty].inner {
        TypeInner::Matrix { rows, .. } => *rows == naga::VectorSize::Bi,
        TypeInner::Array { base, .. } => has_two_rows(types, *base),
        TypeInner::Struct { members, .. } => members.iter().any(|member| has_two_rows(types, member.ty)),
        _ => false,
    }
}
