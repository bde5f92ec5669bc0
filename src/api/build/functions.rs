//! Parameters, results, calls and opaque operations.

use super::control::Construct;
use super::dominators::Dominators;
use super::{Builder, Effect, Type, Value, check_name, misuse, verified};
use crate::ir::opaque::Opaque;
use crate::ir::spv::StorageClass;
use crate::ir::{self, Block, Func, Inst, InstData, Module, Op, Terminator};
use crate::support::error::Error;

/// One of SPIR-V's limits.
const MAX_ARGUMENTS: usize = 255;

/// A function that can be [called](Builder::call). It means something only to the [`Builder`] that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    owner: u64,
    func: Func,
    results: usize,
}

/// The state of a function that is being built.
#[derive(Debug)]
pub(super) struct Body {
    pub func: Func,
    /// Where instructions are appended.
    pub block: Block,
    /// Whether any path reaches that block.
    pub is_reachable: bool,
    pub dominators: Dominators,
    /// The constructs around that block, innermost last.
    pub open: Vec<Construct>,
    /// New local variables, which go to the start of the entry block at the end.
    pub locals: Vec<Inst>,
    /// The types that it returns, once a reachable return has settled them.
    results: Option<Vec<ir::Type>>,
}

impl Body {
    pub fn new(module: &Module, func: Func) -> Body {
        let block = module.functions[func].entry;
        let dominators = Dominators::new(block);
        Body { func, block, is_reachable: true, dominators, open: Vec::new(), locals: Vec::new(), results: None }
    }
}

pub(super) fn declare(module: &mut Module, name: &str) -> Func {
    let mut function = ir::Function::new(module.decls.void());
    function.notes.name = Some(name.into());
    module.functions.push(function)
}

/// Functions.
///
/// A function has any number of results. Every return that can be reached must give the same types.
impl Builder {
    /// Gives the function one more parameter: a number, an array, a struct, or a [pointer](Self::pointer) to a local
    /// variable of the caller.
    pub fn param(&mut self, ty: Type) -> Result<Value, Error> {
        self.refuse_in_pass("add parameters")?;
        let (ty, entry) = (self.declare(ty)?, self.function().entry);
        if !matches!(self.module.decls.pointer(ty), Some((StorageClass::Function, _))) {
            self.layout(ty)?;
        }
        let param = self.function_mut().add_param(entry, ty);
        Ok(self.wrap(param.into()))
    }

    /// Returns `results` from the middle of the function.
    pub fn early_return(&mut self, results: &[Value]) -> Result<(), Error> {
        self.refuse_in_pass("return")?;
        let values = self.data(results)?;
        if !self.body.is_reachable {
            return Ok(());
        }
        let types = self.inner_types(&values);
        self.body.results.iter().try_for_each(|wanted| self.expect_types(&types, wanted))?;
        let ty = self.set_results(types)?;
        self.leave_loop_header();
        let result = match values[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(self.append(InstData::new(Op::Construct, ty, values)).inner),
        };
        self.terminate(Terminator::Return(result));
        self.begin_unreachable();
        Ok(())
    }

    /// Returns `result`, and gives a module that has only this function and those that it calls.
    pub fn finish(self, result: Value) -> Result<Module, Error> {
        self.finish_with(&[result])
    }

    /// [`Self::finish`] for any number of results.
    pub fn finish_with(mut self, results: &[Value]) -> Result<Module, Error> {
        if !self.outer.is_empty() {
            return Err(misuse("the last `begin_function` has had no `end_function`"));
        }
        check_name(self.function().notes.name.as_deref().unwrap_or_default())?;
        self.end_body(results)?;
        if self.module.functions.len() > 1 {
            // Otherwise the functions that it calls would be kept for their own sake.
            self.module.export(self.body.func);
        }
        verified(self.module)
    }

    /// Sets the current function aside and begins another, which can be called once it has ended. The two share
    /// constants, types and global variables, and no other values.
    ///
    /// ```
    /// # use eggshade::build::{Builder, Type};
    /// let mut b = Builder::new("f");
    /// b.begin_function("divmod")?;
    /// let (x, y) = (b.param(Type::U32)?, b.param(Type::U32)?);
    /// let results = [b.op("udiv", &[x, y])?, b.op("umod", &[x, y])?];
    /// let divmod = b.end_function(&results)?;
    ///
    /// let arguments = [b.param(Type::U32)?, b.constant(10u32)?];
    /// let digits = b.call(divmod, &arguments)?;
    /// b.finish(digits[1])?;
    /// # Ok::<(), eggshade::Error>(())
    /// ```
    pub fn begin_function(&mut self, name: &str) -> Result<(), Error> {
        self.refuse_in_pass("add functions")?;
        check_name(name)?;
        let func = declare(&mut self.module, name);
        self.outer.push(std::mem::replace(&mut self.body, Body::new(&self.module, func)));
        Ok(())
    }

    /// Returns `results`, and goes back to the function that was set aside.
    pub fn end_function(&mut self, results: &[Value]) -> Result<Function, Error> {
        if self.outer.is_empty() {
            return Err(misuse("no `begin_function` is open: the first function ends with `finish`"));
        }
        self.end_body(results)?;
        let (func, results) = (self.body.func, self.body.results.as_ref().map_or(0, Vec::len));
        self.outer.pop().into_iter().for_each(|outer| self.body = outer);
        Ok(Function { owner: self.owner, func, results })
    }

    /// Calls `function`, and gives its results. A pointer argument must be a whole local variable or a parameter.
    pub fn call(&mut self, function: Function, arguments: &[Value]) -> Result<Vec<Value>, Error> {
        if function.owner != self.owner {
            return Err(misuse("the function belongs to another builder"));
        }
        let (args, callee) = (self.arguments(arguments)?, &self.module.functions[function.func]);
        let params: Vec<_> = callee.params().iter().map(|&param| callee.insts[param].ty).collect();
        self.expect_types(&self.inner_types(&args), &params)?;
        let call = InstData::new(Op::Call, callee.result, args).with_imm(function.func.as_u32());
        Ok(self.append_with_results(call, function.results))
    }

    /// Appends an operation that you have and eggshade lacks, and gives its results, which have the types `results`.
    ///
    /// The optimizer knows only its `effect`, and takes two for the same operation if they agree in name, effect and
    /// types. It comes back in a [view](crate::view) as [`Op::Opaque`](crate::Op::Opaque), and in a listing as an
    /// intrinsic. In SPIR-V it is a call of an imported function named `eggshade.EFFECT.NAME`.
    ///
    /// An operand may be an image. With [`Effect::Reads`] or [`Effect::Effectful`] it may also be a pointer into a
    /// storage buffer or shared memory, or to a whole local or private variable.
    ///
    /// ```
    /// # use eggshade::build::{Builder, Effect, Type};
    /// # let mut b = Builder::new("f");
    /// # let x = b.param(Type::F32.vector(2))?;
    /// let noise = b.opaque("noise", Effect::Pure, &[x], &[Type::F32])?;
    /// b.opaque("barrier", Effect::Effectful, &[], &[])?;
    /// # b.finish_with(&noise)?;
    /// # Ok::<(), eggshade::Error>(())
    /// ```
    pub fn opaque(
        &mut self,
        name: &str,
        effect: Effect,
        operands: &[Value],
        results: &[Type],
    ) -> Result<Vec<Value>, Error> {
        check_name(name)?;
        if results.is_empty() && effect != Effect::Effectful {
            return Err(misuse(format!("`{name}` has no results, so it must be `Effectful` to do anything")));
        }
        let mut args = self.arguments(operands)?;
        for &arg in args.iter().filter(|arg| !self.images.contains_key(arg)) {
            match (self.module.decls.pointer(self.inner_type(arg)), effect) {
                (Some((StorageClass::Uniform, _)), _) => {
                    return Err(misuse(format!(
                        "`{name}` cannot take a pointer into a uniform buffer: load the value"
                    )));
                }
                (None, _) | (_, Effect::Reads | Effect::Effectful) => {}
                _ => return Err(misuse(format!("`{name}` takes a pointer, so it must be `Reads` or `Effectful`"))),
            }
        }
        let types = results.iter().map(|&ty| self.sized(ty)).collect::<Result<Vec<_>, _>>()?;
        let ty = self.results_type(types)?;
        args.iter_mut().for_each(|arg| *arg = self.handle(*arg));
        let template = self.module.decls.opaque_template(Opaque { name, effect: effect.inner() }, args.len());
        Ok(self.append_with_results(InstData::new(Op::Raw, ty, args).with_imm(template.as_u32()), results.len()))
    }
}

impl Builder {
    fn end_body(&mut self, results: &[Value]) -> Result<(), Error> {
        self.check_all_ended()?;
        self.early_return(results)?;
        if self.body.results.is_none() {
            // It never returns.
            let types = self.inner_types(&self.data(results)?);
            self.set_results(types)?;
        }
        self.place_locals();
        Ok(())
    }

    pub(super) fn place_locals(&mut self) {
        let (locals, function) = (std::mem::take(&mut self.body.locals), self.function_mut());
        function.blocks[function.entry].insts.splice(..0, locals);
    }

    /// Settles what the function returns, and gives its type in the module.
    fn set_results(&mut self, types: Vec<ir::Type>) -> Result<ir::Type, Error> {
        let ty = self.results_type(types.clone())?;
        (self.function_mut().result, self.body.results) = (ty, Some(types));
        Ok(ty)
    }

    /// Appends an instruction whose type is the [`Self::results_type`] of so many results.
    fn append_with_results(&mut self, data: InstData, count: usize) -> Vec<Value> {
        let whole = self.append(data);
        if count == 1 {
            return vec![whole];
        }
        (0..count as u32).map(|index| self.part(whole.inner, index)).collect()
    }

    /// The operands of a call, by SPIR-V's rules.
    fn arguments(&self, values: &[Value]) -> Result<ir::Args, Error> {
        if values.len() > MAX_ARGUMENTS {
            return Err(misuse(format!("there are more than {MAX_ARGUMENTS} arguments")));
        }
        let args = self.operands(values)?;
        let is_part_of_variable = |&arg: &ir::Value| {
            let class = self.module.decls.pointer(self.inner_type(arg)).map(|(class, _)| class);
            matches!(class, Some(StorageClass::Function | StorageClass::Private))
                && self.function().defined_by(arg, Op::Access).is_some()
        };
        if args.iter().any(is_part_of_variable) {
            return Err(misuse("an argument points to part of a local or private variable: pass the whole variable"));
        }
        Ok(args)
    }
}
