//! Prints the expressions that WGSL evaluates when a pipeline is created, such as the default of an `override`.

use super::overrides::key;
use naga::back::{PipelineConstants, binary_operation_str};
use naga::common::wgsl::TryToWgsl;
use naga::{Expression, Handle, Literal, Module, Override, TypeInner, UnaryOperator};

#[derive(Clone, Copy)]
pub struct Initializers<'a> {
    pub module: &'a Module,
    pub given: &'a PipelineConstants,
}

impl Initializers<'_> {
    /// Whether its value is still open. naga makes a nameless override of an array's length.
    pub fn is_open(self, handle: Handle<Override>) -> bool {
        let declared = &self.module.overrides[handle];
        match declared.name {
            Some(_) => !self.given.contains_key(&key(declared)),
            None => declared.init.is_some_and(|init| self.uses_open(init)),
        }
    }

    pub fn uses_open(self, handle: Handle<Expression>) -> bool {
        match self.module.global_expressions[handle] {
            Expression::Override(named) => self.is_open(named),
            ref other => operands(other).into_iter().any(|operand| self.uses_open(operand)),
        }
    }

    /// `None` for a matrix, an array or a struct.
    pub fn print(self, handle: Handle<Expression>) -> Option<String> {
        let (module, expression) = (self.module, &self.module.global_expressions[handle]);
        let parts: Vec<String> = operands(expression).into_iter().map(|it| self.print(it)).collect::<Option<_>>()?;
        let scalar =
            |ty| if let TypeInner::Scalar(scalar) = module.types[ty].inner { scalar.try_to_wgsl() } else { None };
        Some(match *expression {
            Expression::Literal(Literal::Bool(truth)) => truth.to_string(),
            Expression::Literal(Literal::U32(number)) => format!("{number}u"),
            Expression::Literal(Literal::I32(number)) => format!("i32({number})"),
            Expression::Literal(Literal::F32(number)) => format!("{}f", decimal(number)),
            Expression::Literal(Literal::F16(number)) => format!("{:?}h", number.to_f32()),
            Expression::Constant(named) => self.print(module.constants[named].init)?,
            Expression::ZeroValue(ty) => format!("{}()", scalar(ty)?),
            Expression::Override(named) => {
                let declared = &module.overrides[named];
                match (&declared.name, self.given.get(&key(declared))) {
                    (None, _) => self.print(declared.init?)?,
                    (_, Some(number)) => format!("{}({number:?})", scalar(declared.ty)?),
                    (Some(name), None) => name.clone(),
                }
            }
            Expression::Unary { op: UnaryOperator::Negate, .. } => format!("(- {})", parts[0]),
            Expression::Unary { op: UnaryOperator::LogicalNot, .. } => format!("(!{})", parts[0]),
            Expression::Unary { op: UnaryOperator::BitwiseNot, .. } => format!("(~{})", parts[0]),
            Expression::Binary { op, .. } => format!("({} {} {})", parts[0], binary_operation_str(op), parts[1]),
            Expression::Select { .. } => format!("select({})", parts.join(", ")),
            Expression::Math { fun, .. } => format!("{}({})", fun.try_to_wgsl()?, parts.join(", ")),
            Expression::As { target, .. } => format!("{}({})", target.try_to_wgsl()?, parts[0]),
            Expression::Bitcast { ty, .. } => format!("bitcast<{}>({})", scalar(ty)?, parts[0]),
            Expression::Splat { size, .. } => format!("vec{}({})", size as u8, parts[0]),
            Expression::Compose { ty, .. } => {
                let TypeInner::Vector { size, .. } = module.types[ty].inner else { return None };
                format!("vec{}({})", size as u8, parts.join(", "))
            }
            Expression::AccessIndex { index, .. } => format!("{}[{index}]", parts[0]),
            _ => return None,
        })
    }
}

/// The shortest digits of the largest float stand for a number above it, which Dawn refuses.
pub fn decimal(number: f32) -> String {
    if number.abs() == f32::MAX { format!("{:?}", f64::from(number)) } else { format!("{number:?}") }
}

/// In the order in which WGSL writes them.
fn operands(expression: &Expression) -> Vec<Handle<Expression>> {
    match *expression {
        Expression::Unary { expr, .. }
        | Expression::As { expr, .. }
        | Expression::Bitcast { expr, .. }
        | Expression::Splat { value: expr, .. } => vec![expr],
        Expression::AccessIndex { base, .. } | Expression::Swizzle { vector: base, .. } => vec![base],
        Expression::Binary { left, right, .. } | Expression::Access { base: left, index: right } => vec![left, right],
        Expression::Select { condition, accept, reject } => vec![reject, accept, condition],
        Expression::Math { arg, arg1, arg2, arg3, .. } => [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect(),
        Expression::Compose { ref components, .. } => components.clone(),
        _ => Vec::new(),
    }
}
