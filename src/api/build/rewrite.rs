//! The hook for users' own passes.

use super::dominators::Dominators;
use super::{Builder, Type, Value, misuse, verified};
use crate::ir::{Block, Cfg, Datum, Flags, Inst, Merge, Module, Op, Substitution};
use crate::support::error::Error;

/// An op on numbers, as a pass sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// Its name in the text IR.
    pub op: &'static str,
    /// The type of its result.
    pub ty: Type,
    /// In the order of the text IR.
    pub operands: Vec<Value>,
    /// The part that an `extract` takes.
    pub index: Option<u32>,
    /// Whether it is `precise` (`NoContraction`).
    pub precise: bool,
}

impl Module {
    /// Shows `pass` each op on numbers, after those that it uses. If the pass gives a value, that replaces the op.
    ///
    /// The builder appends just before the op, with its source position and float flags. It cannot return, or add
    /// parameters, functions or global variables. Gives the number of ops replaced. The result is verified, and
    /// after an error the module is as it was.
    pub fn rewrite(
        &mut self,
        mut pass: impl FnMut(&mut Builder, &Instruction) -> Result<Option<Value>, Error>,
    ) -> Result<usize, Error> {
        let (mut module, mut replaced) = (self.clone(), 0);
        for func in self.call_order() {
            let mut builder = Builder::within(module, func, true);
            let mut substitution = Substitution::default();
            for &block in Cfg::new(builder.function()).order() {
                replaced += builder.rewrite_block(block, &mut substitution, &mut pass)?;
            }
            builder.place_locals();
            let cfg = Cfg::new(builder.function());
            builder.function_mut().substitute(cfg.order(), &mut substitution);
            module = builder.module;
        }
        *self = verified(Module { must_validate: false, ..module })?;
        Ok(replaced)
    }
}

impl Builder {
    /// The op on numbers that gives `value`, if one does.
    pub fn definition(&self, value: Value) -> Option<Instruction> {
        let data = &self.function().insts[self.own(value).ok()?.inst()?];
        let operands: Vec<Value> = data.args.iter().map(|&arg| self.wrap(arg)).collect();
        let ty = self.public(data.ty);
        let has_numbers = ty.is_number() && self.types_of(&operands).ok()?.iter().all(|ty| ty.is_number());
        let is_numeric = data.op.is_numeric() && has_numbers;
        let index = (data.op == Op::Extract).then_some(data.imm);
        is_numeric.then(|| Instruction { op: data.op.name(), ty, operands, index, precise: data.flags.precise })
    }

    /// The bits of an integer or boolean constant whose lanes are all the same, zero-extended.
    pub fn as_int(&self, value: Value) -> Option<u64> {
        self.datum(value).filter(|datum| !datum.shape.scalar.is_float())?.uniform()
    }

    /// The number in a float constant whose lanes are all the same.
    pub fn as_float(&self, value: Value) -> Option<f64> {
        let datum = self.datum(value).filter(|datum| datum.shape.scalar.is_float())?;
        Some(datum.shape.scalar.decode(datum.uniform()?))
    }

    fn datum(&self, value: Value) -> Option<Datum> {
        self.module.decls.datum(self.own(value).ok()?)
    }

    /// Empties `block` and fills it again. If the pass adds control flow, the block's end moves to the last new one.
    fn rewrite_block(
        &mut self,
        block: Block,
        substitution: &mut Substitution,
        pass: &mut impl FnMut(&mut Builder, &Instruction) -> Result<Option<Value>, Error>,
    ) -> Result<usize, Error> {
        let data = &mut self.function_mut().blocks[block];
        let (insts, terminator) = (std::mem::take(&mut data.insts), std::mem::take(&mut data.terminator));
        let selection = matches!(data.merge, Merge::Selection { .. }).then(|| std::mem::take(&mut data.merge));
        let mut replaced = 0;
        self.body.block = block;
        for inst in insts {
            let args = &mut self.function_mut().insts[inst].args;
            args.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            if let Some(value) = self.replacement(inst, pass)? {
                substitution.set(inst, value.inner);
                replaced += 1;
            } else {
                let is_variable = self.function().insts[inst].op == Op::Var;
                let home = if is_variable { block } else { self.body.block };
                self.function_mut().blocks[home].insts.push(inst);
            }
        }
        self.terminate(terminator);
        selection.into_iter().for_each(|merge| self.head(merge));
        Ok(replaced)
    }

    fn replacement(
        &mut self,
        inst: Inst,
        pass: &mut impl FnMut(&mut Builder, &Instruction) -> Result<Option<Value>, Error>,
    ) -> Result<Option<Value>, Error> {
        let Some(instruction) = self.definition(self.wrap(inst.into())) else { return Ok(None) };
        let data = &self.function().insts[inst];
        (self.flags, self.loc) = (Flags { relaxed: false, non_uniform: false, ..data.flags }, data.loc);
        self.body.dominators = Dominators::new(self.body.block);
        let owner = self.owner;
        let value = pass(self, &instruction)?;
        if self.owner != owner {
            return Err(misuse("a pass cannot replace its builder"));
        }
        self.check_all_ended()?;
        if !self.body.is_reachable {
            return Err(misuse("a pass cannot add a loop that has no break"));
        }
        let Some(value) = value else { return Ok(None) };
        self.operand(value)?;
        match (self.type_of(value)?, instruction.ty) {
            (found, wanted) if found == wanted => Ok(Some(value)),
            (found, wanted) if found.shape() == wanted.shape() => self.convert("bitcast", value, wanted).map(Some),
            (found, wanted) => Err(misuse(format!("{found} cannot replace the {wanted} of `{}`", instruction.op))),
        }
    }
}
