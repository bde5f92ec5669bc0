//! Branches and loops. They are built from closures, so that they are always structured.

use super::{Builder, Type, Value, list, misuse};
use crate::ir::{Block, Edge, Merge, Terminator};
use crate::support::error::Error;
use smallvec::smallvec;

impl Builder {
    /// Runs the code of `yes` or of `no`, and gives the values that it gave. Nothing else outlives either arm.
    pub fn branch<const N: usize>(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Builder) -> Result<[Value; N], Error>,
        no: impl FnOnce(&mut Builder) -> Result<[Value; N], Error>,
    ) -> Result<[Value; N], Error> {
        self.leave_loop_header();
        let [first, second, merge] = self.blocks();
        self.head(Merge::Selection { merge, control: 0 });
        self.fork(condition, [first, second])?;
        self.block = first;
        let values = yes(self)?;
        let results = self.params_like(merge, values)?;
        self.jump(merge, &values, &results)?;
        self.block = second;
        let values = no(self)?;
        self.jump(merge, &values, &results)?;
        Ok(results)
    }

    /// A `while` loop over variables that begin as `start`. For as long as `test` holds of them, `body` gives their
    /// next values. The result is their last ones.
    pub fn repeat<const N: usize>(
        &mut self,
        start: [Value; N],
        test: impl FnOnce(&mut Builder, [Value; N]) -> Result<Value, Error>,
        body: impl FnOnce(&mut Builder, [Value; N]) -> Result<[Value; N], Error>,
    ) -> Result<[Value; N], Error> {
        let [header, inside, continuing, merge] = self.blocks();
        let variables = self.params_like(header, start)?;
        self.jump(header, &start, &variables)?;
        self.head(Merge::Loop { merge, continuing, control: smallvec![0] });
        let condition = test(self, variables)?;
        self.fork(condition, [inside, merge])?;
        self.block = inside;
        let next = body(self, variables)?;
        self.go_on_in(continuing);
        self.jump(header, &next, &variables)?;
        self.block = merge;
        Ok(variables)
    }

    fn blocks<const N: usize>(&mut self) -> [Block; N] {
        [(); N].map(|()| self.function_mut().add_block())
    }

    pub(super) fn head(&mut self, merge: Merge) {
        self.module.functions[self.func].blocks[self.block].merge = merge;
    }

    /// A block heads only one construct.
    fn leave_loop_header(&mut self) {
        if self.function().blocks[self.block].merge != Merge::None {
            let [next] = self.blocks();
            self.go_on_in(next);
        }
    }

    fn go_on_in(&mut self, block: Block) {
        self.terminate(Terminator::Jump(block.into()));
        self.block = block;
    }

    fn fork(&mut self, condition: Value, blocks: [Block; 2]) -> Result<(), Error> {
        let ty = self.type_of(condition)?;
        if ty != Type::BOOL {
            return Err(misuse(format!("a condition must be a bool, not {ty}")));
        }
        self.terminate(Terminator::Branch { condition: condition.inner, edges: blocks.map(Edge::from) });
        Ok(())
    }

    fn params_like<const N: usize>(&mut self, block: Block, mut values: [Value; N]) -> Result<[Value; N], Error> {
        for value in &mut values {
            let ty = self.declared_type(*value)?;
            value.inner = self.function_mut().add_param(block, ty).into();
        }
        Ok(values)
    }

    /// Goes on in `block`, whose `params` get `values`.
    fn jump(&mut self, block: Block, values: &[Value], params: &[Value]) -> Result<(), Error> {
        let (found, wanted) = (self.types_of(values)?, self.types_of(params)?);
        if found != wanted {
            return Err(misuse(format!("expected {}, found {}", list(&wanted), list(&found))));
        }
        self.terminate(Terminator::Jump(Edge { block, args: values.iter().map(|value| value.inner).collect() }));
        self.block = block;
        Ok(())
    }
}
