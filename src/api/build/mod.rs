//! Building a function, and rewriting the arithmetic of a module.
//!
//! Ops go by their names in the text IR and in rules, such as `"fadd"`.

mod composites;
mod control;
mod dominators;
mod extract;
mod functions;
mod images;
mod layout;
mod memory;
mod rewrite;
#[cfg(test)]
mod tests;

pub use super::op::Effect;
pub use super::types::Type;
pub use functions::Function;
pub use images::Dimension;
pub use rewrite::Instruction;

use super::scalar::Scalar;
use super::types::Form;
use crate::ir::{self, Flags, Func, InstData, Kind, Loc, Module, Op, Shape, spv};
use crate::support::error::Error;
use crate::support::hash::{HashMap, HashSet};
use functions::Body;
use std::sync::atomic::{AtomicU64, Ordering};

/// A parameter, constant, variable or result. It means something only to the [`Builder`] that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: u64,
    /// `None` for a constant or a global variable.
    func: Option<Func>,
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
///
/// A value may be used wherever its definition dominates. Constants and global variables may be used anywhere.
/// Misuse is an [`Error::Build`], and a call that fails appends nothing.
#[derive(Debug)]
pub struct Builder {
    module: Module,
    /// The function that is being built.
    body: Body,
    /// The functions that `begin_function` has interrupted.
    outer: Vec<Body>,
    /// What new instructions get.
    flags: Flags,
    loc: Loc,
    /// Tells this builder's values and types from all others.
    owner: u64,
    /// Whether it works for [`Module::rewrite`].
    is_pass: bool,
    layouts: layout::Layouts,
    images: HashMap<ir::Value, images::Image>,
    bindings: HashSet<(u32, u32)>,
}

fn misuse(cause: impl Into<String>) -> Error {
    Error::Build { cause: cause.into() }
}

/// Numbers.
impl Builder {
    /// Starts a function with this name.
    pub fn new(name: &str) -> Builder {
        let mut module = Module::new();
        let func = functions::declare(&mut module, name);
        Builder::within(module, func, false)
    }

    fn within(module: Module, func: Func, is_pass: bool) -> Builder {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        Builder {
            body: Body::new(&module, func),
            module,
            outer: Vec::new(),
            flags: Flags::default(),
            loc: Loc::NONE,
            owner: OWNERS.fetch_add(1, Ordering::Relaxed),
            is_pass,
            layouts: layout::Layouts::default(),
            images: HashMap::default(),
            bindings: HashSet::default(),
        }
    }

    /// A scalar constant, such as `3u32`, `0.5f32` or `true`. [`Self::construct`] makes larger ones.
    pub fn constant(&mut self, scalar: impl Into<Scalar>) -> Result<Value, Error> {
        let scalar = scalar.into();
        self.filled(scalar.ty(), scalar.bits())
    }

    /// An integer or boolean constant, with the low bits of `bits` in every lane.
    pub fn int(&mut self, ty: Type, bits: u64) -> Result<Value, Error> {
        if ty.is_int() || ty.is_bool() { self.filled(ty, bits) } else { Err(misuse(format!("{ty} holds no integers"))) }
    }

    /// A float constant, with the number nearest to `number` in every lane.
    pub fn float(&mut self, ty: Type, number: f64) -> Result<Value, Error> {
        if !ty.is_float() {
            return Err(misuse(format!("{ty} holds no floats")));
        }
        self.filled(ty, shape_of(ty)?.scalar.encode(number))
    }

    fn filled(&mut self, ty: Type, lane: u64) -> Result<Value, Error> {
        let (declared, shape) = (self.declare(ty)?, shape_of(ty)?);
        let constant = self.module.decls.constant(declared, &vec![lane & shape.scalar.mask(); shape.lanes()]);
        Ok(self.wrap(constant.into()))
    }

    /// Appends an op on numbers whose operands decide its type.
    pub fn op(&mut self, op: &str, operands: &[Value]) -> Result<Value, Error> {
        let (op, types) = (numeric_op(op)?, self.types_of(operands)?);
        if op.signature().needs_result() {
            return Err(misuse(format!("`{op}` needs the type of its result: use `convert`")));
        }
        let shape = shapes_of(&types).and_then(|shapes| op.signature().result(&shapes));
        let shape = shape.ok_or_else(|| cannot_take(op, &types))?;
        let is_alike = |ty: &&Type| ty.shape().is_some_and(|own| own.scalar == shape.scalar);
        let signed = types.iter().find(is_alike).is_some_and(|ty| ty.is_signed());
        self.arithmetic(op, Type::number(shape, signed), operands)
    }

    /// Appends any op on numbers, with a result of type `ty`.
    pub fn op_with_type(&mut self, op: &str, operands: &[Value], ty: Type) -> Result<Value, Error> {
        self.arithmetic(numeric_op(op)?, ty, operands)
    }

    /// Appends a conversion, `bitcast` or `splat` that gives `ty`.
    pub fn convert(&mut self, op: &str, operand: Value, ty: Type) -> Result<Value, Error> {
        self.op_with_type(op, &[operand], ty)
    }

    /// Sets whether the float arithmetic that follows is `precise`, and so is only rewritten exactly.
    pub fn set_precise(&mut self, precise: bool) {
        self.flags.precise = precise;
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Result<Type, Error> {
        Ok(self.public(self.inner_type(self.own(value)?)))
    }

    fn arithmetic(&mut self, op: Op, ty: Type, operands: &[Value]) -> Result<Value, Error> {
        let (declared, shape, types) = (self.declare(ty)?, shape_of(ty)?, self.types_of(operands)?);
        // Whatever only moves a value keeps its sign.
        let keeps_sign = matches!(op, Op::Select | Op::Splat | Op::Construct);
        let changes_sign = types.iter().any(|from| from.is_int() && from.is_signed() != ty.is_signed());
        let fits = shapes_of(&types).is_some_and(|shapes| op.signature().admits(&shapes, 0, shape));
        if !fits || (keeps_sign && changes_sign) {
            return Err(cannot_take(op, &types));
        }
        let is_float = ty.is_float() || types.first().is_some_and(|first| first.is_float());
        let flags = if is_float && !op.is_move() && op != Op::Select { self.flags } else { Flags::default() };
        Ok(self.append(InstData { flags, ..InstData::new(op, declared, self.operands(operands)?) }))
    }
}

/// Between the caller's values and types and the module's.
impl Builder {
    /// The instruction must be well typed, with [`Self::operands`] as its arguments.
    fn append(&mut self, data: InstData) -> Value {
        let (block, loc) = (self.body.block, self.loc);
        let inst = self.function_mut().append(block, InstData { loc, ..data });
        self.body.dominators.define(inst);
        self.wrap(inst.into())
    }

    fn function(&self) -> &ir::Function {
        &self.module.functions[self.body.func]
    }

    fn function_mut(&mut self) -> &mut ir::Function {
        &mut self.module.functions[self.body.func]
    }

    fn wrap(&self, inner: ir::Value) -> Value {
        Value { owner: self.owner, func: inner.inst().map(|_| self.body.func), inner }
    }

    fn own(&self, value: Value) -> Result<ir::Value, Error> {
        if value == self.wrap(value.inner) {
            Ok(value.inner)
        } else {
            Err(misuse("the value belongs to another function"))
        }
    }

    /// A value that is about to be used.
    fn operand(&self, value: Value) -> Result<ir::Value, Error> {
        let inner = self.own(value)?;
        if self.body.is_reachable && inner.inst().is_some_and(|inst| !self.body.dominators.is_available(inst)) {
            return Err(misuse("a value is used on a path that does not define it: pass it out of its arm or loop"));
        }
        Ok(inner)
    }

    fn operands(&self, values: &[Value]) -> Result<ir::Args, Error> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn inner_type(&self, value: ir::Value) -> ir::Type {
        self.function().type_of(&self.module.decls, value)
    }

    fn inner_types(&self, values: &[ir::Value]) -> Vec<ir::Type> {
        values.iter().map(|&value| self.inner_type(value)).collect()
    }

    fn types_of(&self, values: &[Value]) -> Result<Vec<Type>, Error> {
        values.iter().map(|&value| self.type_of(value)).collect()
    }

    fn public(&self, ty: ir::Type) -> Type {
        Type::of(&self.module.decls, ty, Some(self.owner))
    }

    /// The module's own form of `ty`. The module gets the capability for it.
    fn declare(&mut self, ty: Type) -> Result<ir::Type, Error> {
        let (shape, signed) = match ty.0 {
            Form::Number { shape, signed } => (shape, signed),
            Form::Declared { ty, owner, .. } if owner.0 == Some(self.owner) => return Ok(ty),
            Form::Declared { .. } => return Err(misuse(format!("the type {ty} was not made by this builder"))),
            Form::Invalid => return Err(misuse("a vector or matrix can only hold numbers")),
        };
        let Shape { scalar, rows, columns } = shape;
        let is_sized = (1..=4).contains(&rows) && (1..=4).contains(&columns);
        if !is_sized || (columns > 1 && (rows == 1 || !scalar.is_float())) {
            return Err(misuse(format!("there is no type {ty}")));
        }
        match (scalar.kind, scalar.bits) {
            (Kind::Int, 8) => self.module.add_capability(spv::Capability::Int8),
            (Kind::Int, 16) => self.module.add_capability(spv::Capability::Int16),
            (Kind::Int, 64) => self.module.add_capability(spv::Capability::Int64),
            (Kind::Float, 16) => self.module.add_capability(spv::Capability::Float16),
            (Kind::Float, 64) => self.module.add_capability(spv::Capability::Float64),
            _ => {}
        }
        Ok(self.module.decls.numeric_type(shape, signed))
    }

    fn expect_types(&self, found: &[ir::Type], wanted: &[ir::Type]) -> Result<(), Error> {
        let listed = |types: &[ir::Type]| list(&types.iter().map(|&ty| self.public(ty)).collect::<Vec<_>>());
        if found == wanted {
            Ok(())
        } else {
            Err(misuse(format!("expected {}, found {}", listed(wanted), listed(found))))
        }
    }

    fn refuse_in_pass(&self, what: &str) -> Result<(), Error> {
        if self.is_pass { Err(misuse(format!("a pass cannot {what}"))) } else { Ok(()) }
    }
}

fn numeric_op(name: &str) -> Result<Op, Error> {
    match Op::named(name) {
        Some(op @ (Op::Extract | Op::Insert)) => Err(misuse(format!("`{op}` needs an index: use `Builder::{op}`"))),
        Some(op) if op.is_numeric() && !op.is_machine() => Ok(op),
        _ => Err(misuse(format!("`{name}` is not an op on numbers that SPIR-V has"))),
    }
}

fn shape_of(ty: Type) -> Result<Shape, Error> {
    ty.shape().ok_or_else(|| misuse(format!("{ty} is not a scalar, vector or matrix")))
}

fn shapes_of(types: &[Type]) -> Option<Vec<Shape>> {
    types.iter().map(|ty| ty.shape()).collect()
}

fn cannot_take(op: Op, types: &[Type]) -> Error {
    misuse(format!("`{op}` cannot take {}", list(types)))
}

fn list(types: &[Type]) -> String {
    format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

/// SPIR-V ends a string at its first NUL.
fn check_name(name: &str) -> Result<(), Error> {
    if name.contains('\0') { Err(misuse(format!("the name {name:?} holds a NUL"))) } else { Ok(()) }
}

fn verified(module: Module) -> Result<Module, Error> {
    ir::verify(&module).map_err(|fault| misuse(fault.message))?;
    Ok(module)
}
