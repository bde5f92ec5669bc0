//! Gives a WGSL module's `override` declarations their values.

use super::{causes, invalid, located};
use crate::ir::Scalar;
use crate::passes::interface::values;
use crate::support::error::Error;
use crate::support::hash::{HashMap, HashSet};
use naga::back::PipelineConstants;
use naga::back::pipeline_constants::PipelineConstantError;
use naga::{AddressSpace, ArraySize, GlobalVariable, Handle, Module, Override, ScalarKind, Span, Type, TypeInner};

/// A value that was given for an override.
#[derive(Clone, Debug)]
pub enum Given {
    /// Converted to the override's type as WebGPU does it.
    Number(f64),
    /// Read as the override's type, like the default of a specialization constant.
    Text(String),
}

/// What naga calls an override: its id, or else its name.
pub fn key(declared: &Override) -> String {
    declared.id.map(|id| id.to_string()).or_else(|| declared.name.clone()).unwrap_or_default()
}

/// The last value given for each override, under its id or its name. Other keys are ignored.
pub fn constants(module: &Module, given: &[(String, Given)]) -> Result<PipelineConstants, Error> {
    let mut constants = PipelineConstants::default();
    for (_, declared) in module.overrides.iter() {
        let key = key(declared);
        let number = match given.iter().rfind(|(name, _)| *name == key || declared.name.as_ref() == Some(name)) {
            None => continue,
            Some((_, Given::Number(number))) => *number,
            Some((name, Given::Text(text))) => {
                let scalar = module.types[declared.ty].inner.scalar();
                scalar.and_then(|scalar| parse(scalar, text)).ok_or_else(|| Error::Option {
                    cause: format!("override {name} cannot be `{text}`, which is not a value of its type"),
                })?
            }
        };
        constants.insert(key, number);
    }
    Ok(constants)
}

fn parse(naga::Scalar { kind, width }: naga::Scalar, text: &str) -> Option<f64> {
    let scalar = match kind {
        ScalarKind::Bool => Scalar::BOOL,
        ScalarKind::Float => Scalar::float(8 * width),
        _ => Scalar::int(8 * width),
    };
    let typed = values::parse(scalar, kind == ScalarKind::Sint, text).map(|bits| match kind {
        ScalarKind::Float => scalar.decode(bits),
        ScalarKind::Sint => scalar.signed(bits) as f64,
        _ => bits as f64,
    });
    // WebGPU gives every override as a float, so `3.0` may stand for an integer.
    typed.or_else(|| text.parse().ok().filter(|number: &f64| number.fract() == 0.0))
}

/// Declares in `applied` the resources of `original` that naga removed as unused when it applied the overrides.
/// The pipeline's layout may count on them.
pub fn restore_resources(original: &Module, applied: &mut Module) {
    let kept: HashSet<_> = applied.global_variables.iter().map(|(_, variable)| variable.name.clone()).collect();
    let mut copies = HashMap::default();
    for (_, variable) in original.global_variables.iter().filter(|(_, variable)| !kept.contains(&variable.name)) {
        if (variable.binding.is_some() || variable.space == AddressSpace::Immediate)
            && let Some(ty) = copy_type(original, variable.ty, applied, &mut copies)
        {
            applied.global_variables.append(GlobalVariable { ty, ..variable.clone() }, Span::UNDEFINED);
        }
    }
}

/// Fails for a binding array whose length is an override, since an unused override may have no value.
fn copy_type(
    from: &Module,
    ty: Handle<Type>,
    to: &mut Module,
    copies: &mut HashMap<Handle<Type>, Handle<Type>>,
) -> Option<Handle<Type>> {
    if let Some(&copy) = copies.get(&ty) {
        return Some(copy);
    }
    let mut copy = from.types[ty].clone();
    match &mut copy.inner {
        TypeInner::BindingArray { size: ArraySize::Pending(_), .. } => return None,
        TypeInner::Array { base, .. } | TypeInner::BindingArray { base, .. } => {
            *base = copy_type(from, *base, to, copies)?
        }
        TypeInner::Struct { members, .. } => {
            for member in members {
                member.ty = copy_type(from, member.ty, to, copies)?;
            }
        }
        _ => {}
    }
    let copy = to.types.insert(copy, Span::UNDEFINED);
    copies.insert(ty, copy);
    Some(copy)
}

pub fn explain(source: &str, module: &Module, error: PipelineConstantError) -> Error {
    match error {
        PipelineConstantError::MissingValue(missing) => {
            let found = module.overrides.iter().find(|(_, declared)| key(declared) == missing);
            let cause = format!(
                "this override has no value: give it a default, or add --set-spec-const-default-value {missing}:VALUE"
            );
            located(source, found.map(|(handle, _)| module.overrides.get_span(handle)), cause)
        }
        PipelineConstantError::ValidationError(error) => invalid(source, &error),
        other => Error::Option { cause: format!("an override cannot take its value: {}", causes(&other)) },
    }
}
