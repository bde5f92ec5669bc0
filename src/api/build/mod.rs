//! Building a function by hand, and rewriting the arithmetic of a module.
//!
//! Ops go by their names in the text IR and in rules, such as `"fadd"`.

mod control;
mod extract;
mod rewrite;
#[cfg(test)]
mod tests;
mod types;

pub use rewrite::Instruction;
pub use types::Type;

use crate::ir::{self, Block, Flags, Func, Function, InstData, Kind, Loc, Module, Op, Shape, Terminator};
use crate::support::error::Error;
use std::sync::atomic::{AtomicU64, Ordering};

/// A parameter, constant or result. It means something only to the [`Builder`] that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: u64,
    inner: ir::Value,
}

/// Appends instructions to a function: a new one, or one that [`Module::rewrite`] is going through.
///
/// ```
/// use eggshade::build::{Builder, Type};
///
/// let mut builder = Builder::new("square");
/// let x = builder.param(Type::F32)?;
/// let square = builder.op("fmul", &[x, x])?;
/// let function = builder.finish(square)?;
/// assert_eq!(function.to_text(), "fn @square(%0: f32) -> f32 {\n    %1 = fmul %0, %0\n    return %1\n}\n");
/// # Ok::<(), eggshade::Error>(())
/// ```
#[derive(Debug)]
pub struct Builder {
    module: Module,
    func: Func,
    block: Block,
    /// What new instructions get.
    flags: Flags,
    loc: Loc,
    /// Tells this function's values from all others.
    owner: u64,
}

fn misuse(cause: impl Into<String>) -> Error {
    Error::Build { cause: cause.into() }
}

impl Builder {
    /// Starts a function with this name.
    pub fn new(name: &str) -> Builder {
        let mut module = Module::new();
        let mut function = Function::new(module.decls.void());
        function.notes.name = Some(name.into());
        let func = module.functions.push(function);
        Builder::within(module, func)
    }

    fn within(module: Module, func: Func) -> Builder {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        let (block, owner) = (module.functions[func].entry, OWNERS.fetch_add(1, Ordering::Relaxed));
        Builder { module, func, block, flags: Flags::default(), loc: Loc::NONE, owner }
    }

    /// Gives the function one more parameter.
    pub fn param(&mut self, ty: Type) -> Result<Value, Error> {
        let (ty, entry) = (ty.declare(&mut self.module)?, self.function().entry);
        let param = self.function_mut().add_param(entry, ty);
        Ok(self.wrap(param.into()))
    }

    /// An integer or boolean constant, with the low bits of `bits` in every lane.
    pub fn int(&mut self, ty: Type, bits: u64) -> Result<Value, Error> {
        if ty.is_float() { Err(misuse(format!("{ty} holds no integers"))) } else { self.constant(ty, bits) }
    }

    /// A float constant, with the number nearest to `number` in every lane.
    pub fn float(&mut self, ty: Type, number: f64) -> Result<Value, Error> {
        if !ty.is_float() {
            return Err(misuse(format!("{ty} holds no floats")));
        }
        self.constant(ty, ty.shape.scalar.encode(number))
    }

    fn constant(&mut self, ty: Type, lane: u64) -> Result<Value, Error> {
        let declared = ty.declare(&mut self.module)?;
        let constant = self.module.decls.constant(declared, &vec![lane & ty.shape.scalar.mask(); ty.shape.lanes()]);
        Ok(self.wrap(constant.into()))
    }

    /// Appends an op whose operands decide its type.
    pub fn op(&mut self, op: &str, operands: &[Value]) -> Result<Value, Error> {
        let (op, types) = (numeric_op(op)?, self.types_of(operands)?);
        if op.signature().needs_result() {
            return Err(misuse(format!("`{op}` needs the type of its result: use `convert`")));
        }
        let shapes: Vec<Shape> = types.iter().map(|ty| ty.shape).collect();
        let shape = op.signature().result(&shapes).ok_or_else(|| cannot_take(op, &types))?;
        let signed = types.iter().find(|ty| ty.shape.scalar == shape.scalar).is_some_and(|ty| ty.signed);
        self.append(op, Type { shape, signed }, operands, 0)
    }

    /// Appends a conversion, `bitcast` or `splat` that gives `ty`.
    pub fn convert(&mut self, op: &str, operand: Value, ty: Type) -> Result<Value, Error> {
        self.append(numeric_op(op)?, ty, &[operand], 0)
    }

    /// A lane of a vector, or a column of a matrix.
    pub fn extract(&mut self, composite: Value, index: u32) -> Result<Value, Error> {
        let whole = self.type_of(composite)?;
        let (shape, count) = whole.shape.parts();
        if whole.shape.is_scalar() || index >= count.into() {
            return Err(misuse(format!("{whole} has no part {index}")));
        }
        self.append(Op::Extract, Type { shape, ..whole }, &[composite], index)
    }

    /// Sets whether the float arithmetic that follows is `precise`, and so is only rewritten exactly.
    pub fn set_precise(&mut self, precise: bool) {
        self.flags.precise = precise;
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Result<Type, Error> {
        Type::of(&self.module.decls, self.declared_type(value)?).ok_or_else(|| misuse("the value is not a number"))
    }

    /// Returns `result`, and gives a module that has only this function.
    pub fn finish(mut self, result: Value) -> Result<Module, Error> {
        self.function_mut().result = self.declared_type(result)?;
        self.terminate(Terminator::Return(Some(result.inner)));
        verified(self.module)
    }

    fn append(&mut self, op: Op, ty: Type, operands: &[Value], imm: u32) -> Result<Value, Error> {
        let (declared, types) = (ty.declare(&mut self.module)?, self.types_of(operands)?);
        let shapes: Vec<Shape> = types.iter().map(|ty| ty.shape).collect();
        // Whatever only moves a value keeps its sign.
        let keeps_sign = matches!(op, Op::Select | Op::Splat | Op::Construct | Op::Extract);
        let changes_sign = types.iter().any(|from| from.shape.scalar.kind == Kind::Int && from.signed != ty.signed);
        if !op.signature().admits(&shapes, imm, ty.shape) || (keeps_sign && changes_sign) {
            return Err(cannot_take(op, &types));
        }
        let is_float = ty.is_float() || types[0].is_float();
        let flags = if is_float && !op.is_move() && op != Op::Select { self.flags } else { Flags::default() };
        let args = operands.iter().map(|operand| operand.inner);
        let (block, data) = (self.block, InstData { imm, flags, loc: self.loc, ..InstData::new(op, declared, args) });
        let inst = self.function_mut().append(block, data);
        Ok(self.wrap(inst.into()))
    }

    fn terminate(&mut self, terminator: Terminator) {
        self.module.functions[self.func].blocks[self.block].terminator = terminator;
    }

    fn function(&self) -> &Function {
        &self.module.functions[self.func]
    }

    fn function_mut(&mut self) -> &mut Function {
        &mut self.module.functions[self.func]
    }

    fn wrap(&self, inner: ir::Value) -> Value {
        Value { owner: self.owner, inner }
    }

    fn own(&self, value: Value) -> Result<ir::Value, Error> {
        if value.owner == self.owner { Ok(value.inner) } else { Err(misuse("the value belongs to another function")) }
    }

    fn declared_type(&self, value: Value) -> Result<ir::Type, Error> {
        Ok(self.function().type_of(&self.module.decls, self.own(value)?))
    }

    fn types_of(&self, values: &[Value]) -> Result<Vec<Type>, Error> {
        values.iter().map(|&value| self.type_of(value)).collect()
    }
}

fn numeric_op(name: &str) -> Result<Op, Error> {
    match Op::named(name) {
        Some(Op::Extract) => Err(misuse("`extract` needs an index: use `Builder::extract`")),
        Some(op) if op.is_numeric() && !op.is_machine() => Ok(op),
        _ => Err(misuse(format!("`{name}` is not an op on numbers that SPIR-V has"))),
    }
}

fn cannot_take(op: Op, types: &[Type]) -> Error {
    misuse(format!("`{op}` cannot take {}", list(types)))
}

fn list(types: &[Type]) -> String {
    format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

fn verified(module: Module) -> Result<Module, Error> {
    ir::verify(&module).map_err(|fault| misuse(fault.message))?;
    Ok(module)
}
