//! Global resources of shapes that Vulkan has no descriptors for: structs, and arrays of more than one dimension.
//!
//! Each member of a struct becomes a variable of its own, at the bindings that DXC has left free after the struct's. An
//! array becomes one of a single dimension, in row-major order.

use super::diagnosis;
use crate::analysis::{locals, types};
use crate::ir::spv::{self, StorageClass};
use crate::ir::{
    Builder, Cfg, Decls, Func, Global, GlobalKind, InstData, Module, Notes, Op, Operand, Type, TypeKind, Value,
};
use crate::passes::edit::{self, Action};
use crate::support::hash::HashMap;

/// The most variables that one struct or array of structs may become.
const MAX_VARIABLES: usize = 4096;

/// What becomes of a variable, or of a part of one.
enum Part {
    Split(Vec<Part>),
    /// The new variable, and the lengths of the old dimensions. That of a runtime array is 0.
    Whole(Global, Vec<u32>),
}

/// The lengths of the arrays that `ty` is, from the outside, and the type of their elements.
fn dimensions(decls: &Decls, mut ty: Type) -> (Vec<u32>, Type) {
    let mut lengths = Vec::new();
    while let &TypeKind::Array { element, .. } = decls.type_kind(ty) {
        lengths.push(decls.part_count(ty).unwrap_or(0) as u32);
        ty = element;
    }
    (lengths, ty)
}

fn is_split(decls: &Decls, class: StorageClass, ty: Type) -> bool {
    class == StorageClass::UniformConstant
        && types::is_aggregate(decls, dimensions(decls, ty).1)
        && types::holds_resource(decls, ty)
}

/// The variables that need flattening.
pub fn wanted(decls: &Decls) -> impl Iterator<Item = Global> {
    decls.globals().filter(|&global| {
        let variable = decls
            .pointer(decls.global_type(global))
            .filter(|_| decls.global_notes(global).has(spv::Decoration::Binding));
        variable.is_some_and(|(class, ty)| is_split(decls, class, ty) || dimensions(decls, ty).0.len() > 1)
    })
}

/// The error says which variable is in the way.
pub fn run(module: &mut Module, live: &[Func]) -> Result<(), String> {
    let (decls, mut parts) = (&mut module.decls, HashMap::default());
    for old in wanted(decls).collect::<Vec<_>>() {
        let (class, ty) = decls.pointer(decls.global_type(old)).expect("it is a variable");
        let mut splitter = Splitter { notes: decls.global_notes(old).clone(), class, made: Vec::new(), bindings: 0 };
        let part = splitter.split(decls, ty, splitter.notes.name.clone().unwrap_or_default());
        let too_large = || {
            format!(
                "{} must have a fixed size, of at most {MAX_VARIABLES} resources and arrays",
                diagnosis::name(decls, old)
            )
        };
        parts.insert(Value::from(old), part.ok_or_else(too_large)?);
        for entry in module.entry_points.iter_mut().filter(|entry| entry.interface.contains(&old)) {
            entry.interface.retain(|&listed| listed != old);
            entry.interface.extend(&splitter.made);
        }
        decls.release(old);
        decls.global_notes_mut(old).decorations.clear();
    }
    let mut stuck = None;
    for &func in live.iter().filter(|_| !parts.is_empty()) {
        let function = &mut module.functions[func];
        edit::rewrite(decls, function, &Cfg::new(function), |builder, inst| {
            let data = &builder.function.insts[inst];
            if matches!(data.op, Op::Access | Op::Copy)
                && parts.contains_key(&builder.function.pointer_root(inst.into()))
            {
                return Action::Drop;
            }
            for at in 0..data.args.len() {
                let (root, path) = locals::path(builder.function, builder.function.insts[inst].args[at]);
                match parts.get(&root).map(|part| access(builder, part, &path)) {
                    Some(Some(pointer)) => builder.function.insts[inst].args[at] = pointer,
                    Some(None) => stuck = stuck.or(root.global()),
                    None => {}
                }
            }
            Action::Keep
        });
    }
    stuck.map_or(Ok(()), |old| {
        Err(format!(
            "{} is an array of structs with resources, so its index must be a constant; use an [unroll] loop without break, continue or return",
            diagnosis::name(decls, old)
        ))
    })
}

struct Splitter {
    notes: Notes,
    class: StorageClass,
    made: Vec<Global>,
    /// How many the earlier parts have taken. As in DXC, an array takes one for each element.
    bindings: u32,
}

impl Splitter {
    fn split(&mut self, decls: &mut Decls, ty: Type, name: String) -> Option<Part> {
        if is_split(decls, self.class, ty) {
            let count = decls.part_count(ty).filter(|&count| count <= MAX_VARIABLES as u64)?;
            let part = |index: u64| {
                let member = decls.type_notes(ty).member_names.iter().find(|(member, _)| u64::from(*member) == index);
                let name = member.map_or_else(|| format!("{name}[{index}]"), |(_, member)| format!("{name}.{member}"));
                let part = decls.part_type(ty, index)?;
                self.split(decls, part, name)
            };
            return (0..count).map(part).collect::<Option<_>>().map(Part::Split);
        }
        let (lengths, element) = dimensions(decls, ty);
        let count = lengths.iter().try_fold(1u32, |product, &length| product.checked_mul(length))?;
        (self.made.len() < MAX_VARIABLES && !lengths.iter().skip(1).any(|&length| length == 0)).then_some(())?;
        let length = (count > 0).then(|| decls.u32_constant(count));
        let flat = if lengths.len() > 1 { decls.declare_type(TypeKind::Array { element, length }) } else { ty };
        let pointer = decls.pointer_type(self.class, flat);
        let variable = decls.declare_global(pointer, GlobalKind::Variable { initializer: None });
        let mut notes = Notes { name: self.notes.name.as_ref().and(Some(name)), ..self.notes.clone() };
        for binding in notes.decorations.iter_mut().filter(|decoration| decoration.is(spv::Decoration::Binding)) {
            binding.operands = vec![Operand::Literal(binding.literal()?.checked_add(self.bindings)?)];
        }
        *decls.global_notes_mut(variable) = notes;
        self.bindings = self.bindings.checked_add(count.max(1))?;
        self.made.push(variable);
        Some(Part::Whole(variable, lengths))
    }
}

/// The pointer that `path` now leads to.
fn access(builder: &mut Builder, part: &Part, path: &[Value]) -> Option<Value> {
    match part {
        Part::Split(parts) => {
            let index = builder.decls.scalar_bits(*path.first()?)?;
            access(builder, parts.get(index as usize)?, &path[1..])
        }
        &Part::Whole(variable, ref lengths) if lengths.len() < 2 => Some(edit::access(builder, variable.into(), path)),
        Part::Whole(variable, lengths) => {
            let (indices, rest) = path.split_at_checked(lengths.len())?;
            let mut flat = indices[0];
            for (&index, &length) in indices.iter().zip(lengths).skip(1) {
                let length = builder.decls.u32_constant(length).into();
                let ty = builder.type_of(length);
                let row = builder.op(Op::IMul, ty, &[flat, length]);
                flat = builder.push(InstData::new(Op::IAdd, ty, [row, index]));
            }
            Some(edit::access(builder, (*variable).into(), &[&[flat], rest].concat()))
        }
    }
}
