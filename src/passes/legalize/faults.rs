//! Finds what still keeps a module from being legal.

use super::{casts, operands, origin};
use crate::analysis::types;
use crate::ir::spv::{self, StorageClass};
use crate::ir::{Block, Cfg, Func, Function, Inst, InstData, Module, Op, Validator, Value};

/// The causes come before their effects: a choice explains the variable that holds it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A block parameter or a `select` holds a resource.
    Choice,
    /// An array of separate resources has an index that is not a constant.
    Index,
    /// A resource is used, and was never set.
    Unassigned,
    /// An interpolation or an image atomic is not of a global.
    Indirect,
    /// A call passes or returns what it may not.
    Call,
    /// A variable or a composite holds a resource.
    Held,
    /// Another rule of `spirv-val` is broken.
    Invalid(String),
    /// A texel offset is not a constant. Some devices allow that.
    Offset,
}

pub struct Fault {
    pub kind: Kind,
    pub func: Func,
    pub block: Block,
    pub inst: Inst,
}

/// The faults of the `live` functions. Unless it `is_thorough`, only those that concern resources.
pub fn find(module: &Module, live: &[Func], is_thorough: bool) -> Vec<Fault> {
    let (validator, mut faults) = (Validator::new(module), Vec::new());
    for &func in live {
        let function = &module.functions[func];
        let finder = Finder { module, function, validator: &validator, is_thorough };
        for &block in Cfg::new(function).order() {
            let data = &function.blocks[block];
            let params = if block == function.entry { &[][..] } else { &data.params };
            for &inst in params.iter().chain(&data.insts) {
                faults.extend(finder.kind(inst).map(|kind| Fault { kind, func, block, inst }));
            }
        }
    }
    faults
}

struct Finder<'a> {
    module: &'a Module,
    function: &'a Function,
    validator: &'a Validator<'a>,
    is_thorough: bool,
}

impl Finder<'_> {
    fn kind(&self, inst: Inst) -> Option<Kind> {
        let (decls, function) = (&self.module.decls, self.function);
        let data @ InstData { op, ty, args, .. } = &function.insts[inst];
        let gives_resource = self.validator.holds_resource(*ty);
        let is_unassigned =
            |&arg: &Value| decls.is_undef(arg) && self.validator.holds_resource(function.type_of(decls, arg));
        let is_cast = |&arg: &Value| casts::source(decls, function, arg).is_some();
        Some(match op {
            Op::Param | Op::Select if gives_resource => Kind::Choice,
            Op::Call if gives_resource || args.iter().any(|arg| is_cast(arg) || self.is_holder(*arg)) => Kind::Call,
            Op::Access if self.is_holder(args[0]) && args[1..].iter().any(|index| index.inst().is_some()) => {
                Kind::Index
            }
            Op::Load | Op::Store if self.is_holder(args[0]) => Kind::Held,
            Op::Raw if is_cast(&inst.into()) => Kind::Held,
            Op::Raw if origin::is_element(decls, data) => Kind::Index,
            Op::Raw if operands::lacks_global(decls, function, data) => Kind::Indirect,
            Op::Construct | Op::Insert | Op::Extract if gives_resource => Kind::Held,
            Op::Raw | Op::Access | Op::Load | Op::Store if args.iter().any(is_unassigned) => Kind::Unassigned,
            _ if !self.is_thorough => return None,
            _ => match self.validator.check_inst(function, data) {
                Err(rule) => Kind::Invalid(rule),
                Ok(()) => {
                    let is_gather = |opcode| {
                        use spv::Op::*;
                        matches!(opcode, ImageGather | ImageDrefGather | ImageSparseGather | ImageSparseDrefGather)
                    };
                    operands::variable_offset(decls, data)
                        .filter(|_| decls.template(data).is_some_and(|raw| !is_gather(raw.opcode)))?;
                    Kind::Offset
                }
            },
        })
    }

    /// Whether it points to a local or private variable, or to a part of one, that holds a resource.
    fn is_holder(&self, pointer: Value) -> bool {
        let decls = &self.module.decls;
        let ty = self.function.type_of(decls, pointer);
        match decls.pointer(ty) {
            Some((StorageClass::Function | StorageClass::Private, pointee)) => self.validator.holds_resource(pointee),
            _ => types::is_aggregate(decls, ty) && self.validator.holds_resource(ty),
        }
    }
}
