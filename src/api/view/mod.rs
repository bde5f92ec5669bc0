//! A [`Module`] as plain data, to take an optimized function back into your own IR.
//!
//! ```
//! use eggshade::view::{Constant, Operand, Terminator};
//! use eggshade::{Module, Op};
//!
//! let view = Module::from_text("fn @f(%x: f32) -> f32 {\n%y = fmul %x, 2.0\nreturn %y\n}")?.view();
//! let entry = &view.functions[0].blocks[0];
//! let product = &entry.instructions[0];
//! assert_eq!(product.op, Op::FMul);
//! assert_eq!(product.operands, [Operand::Value(entry.params[0]), Operand::Constant(Constant::Scalar(2f32.into()))]);
//! assert_eq!(entry.terminator, Terminator::Return(vec![Operand::Value(product.results[0])]));
//! # Ok::<(), eggshade::Error>(())
//! ```

mod declarations;
mod functions;

pub use super::op::{Construct, Spirv};
pub use super::types::Type;

use super::op::{Effect, Op};
use super::scalar::Scalar;
use crate::ir::{self, Module};
use std::collections::HashMap;
use std::sync::Arc;

/// A copy of a module's live code, and of what that uses.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct View {
    /// Each comes after those that it calls. So a function from the builder is the last.
    pub functions: Vec<Function>,
    /// The global variables, buffers and images that the functions use.
    pub variables: Vec<Variable>,
    definitions: HashMap<Type, Definition>,
}

impl View {
    /// What a type is made of. `None` for a number type.
    pub fn definition(&self, ty: Type) -> Option<&Definition> {
        self.definitions.get(&ty)
    }
}

/// A type that is not a number.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Definition {
    /// An array.
    #[non_exhaustive]
    Array {
        /// The type of each element.
        element: Type,
        /// `None` for a runtime array.
        length: Option<Constant>,
        /// The distance between elements in bytes, in a buffer.
        stride: Option<u32>,
    },
    /// A struct.
    #[non_exhaustive]
    Struct {
        /// The type of each member.
        members: Vec<Type>,
        /// The offset of each member in bytes, in a buffer.
        offsets: Option<Vec<u32>>,
    },
    /// A pointer.
    #[non_exhaustive]
    Pointer {
        /// The memory that it points into.
        storage: Storage,
        /// The type that it points to.
        pointee: Type,
    },
    /// Any other type, such as `TypeImage`.
    Other(Spirv),
}

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Storage {
    /// A variable of a function.
    Local,
    /// A global variable of one invocation.
    Private,
    /// A global variable of a workgroup.
    Shared,
    /// A storage buffer.
    Buffer,
    /// A uniform buffer, or before SPIR-V 1.3 any buffer.
    Uniform,
    /// Push constants.
    PushConstant,
    /// An image, a sampler or an acceleration structure.
    Handle,
    /// An input of the stage.
    Input,
    /// An output of the stage.
    Output,
    /// The SPIR-V storage class with this number.
    Other(u32),
}

/// A global variable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// Its debug name.
    pub name: Option<String>,
    /// The memory that it is in.
    pub storage: Storage,
    /// The type of its contents.
    pub ty: Type,
    /// Its descriptor set and binding.
    pub binding: Option<(u32, u32)>,
    /// The location of an input or output.
    pub location: Option<u32>,
    /// The number of the SPIR-V `BuiltIn` that it is.
    pub built_in: Option<u32>,
    /// Its first value.
    pub initializer: Option<Constant>,
}

/// A function in SSA form, with block parameters in place of phis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its name as an entry point, or else its debug or linkage name.
    pub name: Option<String>,
    /// Whether it is an entry point.
    pub is_entry_point: bool,
    /// The types that it returns.
    pub results: Vec<Type>,
    /// The first is the entry, and its parameters are the function's. Every block comes after those that dominate it.
    /// A merge block or continue target that no path reaches is empty.
    pub blocks: Vec<Block>,
}

/// A basic block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// The values that each edge to it sets.
    pub params: Vec<Value>,
    /// All but its terminator.
    pub instructions: Vec<Instruction>,
    /// The branch, switch or loop that it heads.
    pub construct: Option<Construct>,
    /// How it ends.
    pub terminator: Terminator,
}

/// A parameter or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Value {
    /// The values of a function are numbered from 0, without gaps.
    pub number: usize,
    /// Its type.
    pub ty: Type,
}

/// What an instruction or a terminator reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// A value of the same function.
    Value(Value),
    /// A constant.
    Constant(Constant),
    /// A pointer of this type to this entry of [`View::variables`].
    Variable(Type, usize),
}

impl Operand {
    /// Its type. An integer op takes operands of either sign, whatever that of its result is.
    pub fn ty(&self) -> Type {
        match self {
            Operand::Value(value) => value.ty,
            Operand::Constant(constant) => constant.ty(),
            Operand::Variable(ty, _) => *ty,
        }
    }
}

/// A value that does not change while the shader runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constant {
    /// A boolean, integer or float.
    Scalar(Scalar),
    /// The lanes of a vector, the columns of a matrix, the elements of an array or the members of a struct.
    Composite(Type, Arc<[Constant]>),
    /// An array or struct of zeros, or a null pointer.
    Zero(Type),
    /// Any value of this type.
    Undefined(Type),
    /// A specialization constant, with its `SpecId` and its default.
    Specialization(Option<u32>, Scalar),
    /// Any other, with its operands, such as a `SpecConstantOp`.
    Other(Type, Arc<(Spirv, Vec<Constant>)>),
}

impl Constant {
    /// Its type.
    pub fn ty(&self) -> Type {
        match self {
            Constant::Scalar(scalar) | Constant::Specialization(_, scalar) => scalar.ty(),
            Constant::Composite(ty, _) | Constant::Zero(ty) | Constant::Undefined(ty) | Constant::Other(ty, _) => *ty,
        }
    }
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// What it does.
    pub op: Op,
    /// What the op leaves open.
    pub detail: Option<Detail>,
    /// In the order of the text IR.
    pub operands: Vec<Operand>,
    /// Only a call or an opaque operation has several.
    pub results: Vec<Value>,
    /// What a later pass may do with it.
    pub effect: Effect,
    /// Its decorations.
    pub flags: Flags,
}

/// The part of an instruction that is neither its op nor an operand.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// The part that [`Op::Extract`] takes or [`Op::Insert`] replaces.
    Index(u32),
    /// The alignment that a load or store states.
    Alignment(u32),
    /// The entry of [`View::functions`] that [`Op::Call`] calls.
    Callee(usize),
    /// The name of an [`Op::Opaque`].
    Opaque(String),
    /// The instruction behind an [`Op::Raw`].
    Spirv(Spirv),
}

/// The decorations of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Flags {
    /// `NoContraction`: it must not be fused or regrouped.
    pub precise: bool,
    /// `RelaxedPrecision`: 16 bits are enough.
    pub relaxed: bool,
    /// `NonUniform`: it may differ between invocations, though it selects a descriptor.
    pub non_uniform: bool,
    /// The operand of SPIR-V's `FPFastMathMode`.
    pub fast_math: Option<u32>,
}

/// The end of a block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Terminator {
    /// Goes on in another block.
    Jump(Edge),
    /// Takes one of two edges.
    #[non_exhaustive]
    Branch {
        /// A boolean.
        condition: Operand,
        /// Taken if it holds.
        if_true: Edge,
        /// Taken if it does not.
        if_false: Edge,
    },
    /// Takes the edge of the case that equals the selector.
    #[non_exhaustive]
    Switch {
        /// An integer.
        selector: Operand,
        /// Values of the selector's type.
        cases: Vec<(Scalar, Edge)>,
        /// Taken if none does.
        default: Edge,
    },
    /// Returns these results.
    Return(Vec<Operand>),
    /// Ends the invocation with an instruction such as `Kill`, which has these operands.
    Exit(Spirv, Vec<Operand>),
    /// No run gets here.
    #[default]
    Unreachable,
}

/// A way to a block.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// An entry of [`Function::blocks`].
    pub block: usize,
    /// A value for each of its parameters.
    pub arguments: Vec<Operand>,
}

impl Module {
    /// A copy of the module that can be walked.
    pub fn view(&self) -> View {
        let (order, mut declarations) = (self.call_order(), declarations::Declarations::new(&self.decls));
        let numbers: HashMap<ir::Func, usize> = order.iter().copied().zip(0..).collect();
        let functions = order.iter().map(|&func| functions::copy(self, func, &numbers, &mut declarations)).collect();
        View { functions, definitions: declarations.definitions(), variables: declarations.variables }
    }
}
