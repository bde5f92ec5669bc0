//! The verifier: everything that a pass may take for granted about a module.
//!
//! It runs on every input, so it takes linear time and trusts only that handles belong to their arenas.
//! [`declarations`] checks types, constants and entry points, [`structure`] the shape of the control flow, and
//! [`values`] dominance and types. Unreachable blocks are not checked, nor is what a raw instruction means.
//! [`validity`] has the further rules that optimized SPIR-V must keep.

mod declarations;
mod structure;
#[cfg(test)]
mod tests;
mod typing;
mod validity;
mod values;

use super::{Block, Cfg, Declared, Decls, Func, Function, Inst, Module};
use cranelift_entity::SecondaryMap;
use typing::Typing;
pub use validity::{Validator, exists_for, validate};

const RECURSION: &str = "the function is recursive";

/// A broken rule, and the place as far as it is known. A block without an instruction means its terminator.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", self.place())]
pub struct VerifyError {
    pub func: Option<Func>,
    pub block: Option<Block>,
    pub inst: Option<Inst>,
    /// The type or global at fault, outside any function.
    pub declared: Option<Declared>,
    pub message: String,
}

impl VerifyError {
    fn new(message: impl Into<String>) -> VerifyError {
        VerifyError { func: None, block: None, inst: None, declared: None, message: message.into() }
    }

    fn in_block(block: Block, message: impl Into<String>) -> VerifyError {
        VerifyError { block: Some(block), ..VerifyError::new(message) }
    }

    /// Whether all is sound but that a function calls itself.
    pub fn is_recursion(&self) -> bool {
        self.message == RECURSION
    }

    fn place(&self) -> String {
        let parts = [self.func.map(|func| func.to_string()), self.block.map(|block| block.to_string())];
        parts.into_iter().chain([self.inst.map(|inst| inst.to_string())]).flatten().map(|part| part + ": ").collect()
    }
}

/// The outcome of a check whose caller knows the place.
type Check = Result<(), String>;

/// Returns the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
use ensure;

pub fn verify(module: &Module) -> Result<(), VerifyError> {
    declarations::check(module)?;
    module.functions.keys().try_for_each(|func| verify_function(module, func))?;
    check_calls(module)
}

/// Checks one function of a module whose declarations are sound.
fn verify_function(module: &Module, func: Func) -> Result<(), VerifyError> {
    check_body(Typing { decls: &module.decls, module: Some(module), function: &module.functions[func] })
        .map_err(|error| VerifyError { func: Some(func), ..error })
}

/// Checks a function apart from its module: all but its calls, and what takes a version or a capability.
pub fn verify_alone(decls: &Decls, function: &Function) -> Result<(), VerifyError> {
    check_body(Typing { decls, module: None, function })
}

fn check_body(typing: Typing) -> Result<(), VerifyError> {
    let cfg = Cfg::new(typing.function);
    // Dominators are only right once the structure is.
    structure::check(typing.function, &cfg).and_then(|()| values::check(typing, &cfg))
}

/// Refuses recursion among the live functions.
fn check_calls(module: &Module) -> Result<(), VerifyError> {
    #[derive(Clone, Copy, Default)]
    enum Visit {
        #[default]
        New,
        Running,
        Done,
    }
    let mut visits = SecondaryMap::<Func, Visit>::new();
    let mut stack: Vec<(Func, bool)> = module.roots().into_iter().map(|func| (func, false)).collect();
    while let Some((func, finished)) = stack.pop() {
        match visits[func] {
            _ if finished => visits[func] = Visit::Done,
            Visit::Done => {}
            Visit::Running => {
                return Err(VerifyError { func: Some(func), ..VerifyError::new(RECURSION) });
            }
            Visit::New => {
                visits[func] = Visit::Running;
                stack.push((func, true));
                stack.extend(module.callees(func).into_iter().map(|callee| (callee, false)));
            }
        }
    }
    Ok(())
}
