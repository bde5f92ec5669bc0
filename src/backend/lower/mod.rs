//! Lowering from the IR to machine IR.
//!
//! First [`scalarize`] splits arithmetic into single lanes, and [`expand`] replaces the ops that the GPU lacks. Then
//! [`lanes`] splits all other values into scalars, turns access chains into byte offsets, and wraps what is left in
//! intrinsics. The result is still IR, on which the e-graph selects instructions. Last, [`emit`] translates it to
//! machine IR.

mod address;
mod copies;
mod emit;
mod exact;
mod expand;
mod intrinsics;
mod lanes;
mod scalarize;
mod unit;
mod widen;

use crate::ir::{Block, Builder, Cfg, Decls, Flags, Function, Inst, InstData, Op, Scalar, Substitution, Type, Value};
use crate::support::error::Error;
use crate::support::hash::HashMap;
pub use exact::expand_exact_floats;
pub use expand::{Expander, Reach};
pub use scalarize::scalarize;
pub use unit::Unit;

fn unsupported(reason: impl Into<String>) -> Error {
    Error::Unsupported { reason: reason.into() }
}

/// Appends instructions on single lanes to a block, sharing equal ones.
pub(super) struct Writer<'a> {
    pub(super) builder: Builder<'a>,
    known: HashMap<InstData, Value>,
}

impl<'a> Writer<'a> {
    fn new(decls: &'a mut Decls, function: &'a mut Function, block: Block) -> Writer<'a> {
        Writer { builder: Builder::new(decls, function, block), known: HashMap::default() }
    }

    fn ty(&mut self, scalar: Scalar) -> Type {
        self.builder.decls.numeric_type(scalar.into(), false)
    }

    /// The scalar of a numeric value.
    fn scalar(&self, value: Value) -> Scalar {
        self.builder.decls.shape(self.builder.type_of(value)).expect("the value is numeric").scalar
    }

    fn constant(&mut self, scalar: Scalar, bits: u64) -> Value {
        let ty = self.ty(scalar);
        self.builder.decls.constant(ty, &[bits & scalar.mask()]).into()
    }

    fn word(&mut self, word: u32) -> Value {
        self.constant(Scalar::I32, word.into())
    }

    fn op(&mut self, op: Op, result: Scalar, args: &[Value]) -> Value {
        let ty = self.ty(result);
        let mut data = InstData::new(op, ty, args.iter().copied());
        if op == Op::Select {
            data.args[1..].iter_mut().for_each(|arm| *arm = self.retype(*arm, ty));
        }
        self.shared(data)
    }

    /// An op whose result has the type of its last operand.
    fn same(&mut self, op: Op, args: &[Value]) -> Value {
        self.op(op, self.scalar(args[args.len() - 1]), args)
    }

    fn shared(&mut self, data: InstData) -> Value {
        let data = InstData { flags: self.builder.flags, ..data };
        *self.known.entry(data).or_insert_with_key(|data| self.builder.push(data.clone()))
    }

    /// An integer at another width.
    fn resize(&mut self, value: Value, bits: u8, extension: Op) -> Value {
        match self.scalar(value).bits {
            from if from == bits => value,
            from => self.op(if from < bits { extension } else { Op::Trunc }, Scalar::int(bits), &[value]),
        }
    }

    /// `value` with exactly this type, which differs from its own in sign at most.
    fn retype(&mut self, value: Value, ty: Type) -> Value {
        if self.builder.type_of(value) == ty { value } else { self.shared(InstData::new(Op::Bitcast, ty, [value])) }
    }
}

/// Calls `replace` on each instruction. It may append other instructions and return the value that takes its place.
/// Returns whether any was replaced.
pub(super) fn rewrite(
    decls: &mut Decls,
    function: &mut Function,
    mut replace: impl FnMut(&mut Writer, Inst, &InstData) -> Result<Option<Value>, Error>,
) -> Result<bool, Error> {
    let (cfg, mut substitution, mut changed) = (Cfg::new(function), Substitution::default(), false);
    for &block in cfg.order() {
        let insts = std::mem::take(&mut function.blocks[block].insts);
        let mut writer = Writer::new(decls, function, block);
        for inst in insts {
            let data = &mut writer.builder.function.insts[inst];
            data.args.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            let data = data.clone();
            writer.builder.flags = Flags { non_uniform: false, ..data.flags };
            match replace(&mut writer, inst, &data)? {
                Some(value) => {
                    substitution.set(inst, writer.retype(value, data.ty));
                    changed = true;
                }
                None => writer.builder.function.blocks[block].insts.push(inst),
            }
        }
    }
    function.substitute(cfg.order(), &mut substitution);
    Ok(changed)
}
